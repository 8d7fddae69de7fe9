# Growable memory that needs the GIL only to report that it ran out.

from libc.stdlib cimport free, malloc, realloc
from libc.string cimport memset

from fasttree._kernels.common.compiler cimport fenced


cdef extern from "Python.h" nogil:
    void* PyGILState_GetThisThreadState()
    int PyGILState_Ensure()
    void* PyEval_SaveThread()


cdef enum:
    CACHE_LINE = 64


cdef struct Buffer:
    char* block
    size_t size  # Bytes appended so far; `reserve` leaves it at 0.
    size_t capacity


cdef inline int raise_memory_error(size_t size) except -1 with gil:
    raise MemoryError(f"fasttree could not allocate {size:,} bytes")


cdef inline int out_of_memory(size_t size) except -1 nogil:
    """A thread that C started gets a Python state to carry the error up. The C API's `guarded` ends it."""
    if PyGILState_GetThisThreadState() == NULL:
        PyGILState_Ensure()
        PyEval_SaveThread()
    return raise_memory_error(size)


cdef inline void* allocate(size_t size) except NULL nogil:
    cdef void* block = malloc(size + 1)
    if block == NULL:
        out_of_memory(size)
    return block


cdef inline char* aligned(const char* block) noexcept nogil:
    return <char*>((<size_t>block + CACHE_LINE - 1) & ~<size_t>(CACHE_LINE - 1))


cdef inline void release(Buffer* buffer) noexcept nogil:
    free(buffer.block)
    buffer[0] = Buffer(NULL, 0, 0)


cdef inline void* reserve(Buffer* buffer, size_t size) except NULL nogil:
    """Memory on a cache line's boundary. Growing it loses its contents."""
    if size + CACHE_LINE > buffer.capacity:
        release(buffer)
        buffer.block = <char*>allocate(size + CACHE_LINE)
        buffer.capacity = size + CACHE_LINE
    return fenced(aligned(buffer.block), size, buffer.block + buffer.capacity)


cdef inline void* reserve_zeros(Buffer* buffer, size_t size) except NULL nogil:
    """Memory that starts as zeros, for a user who puts back what it changes."""
    if size + CACHE_LINE > buffer.capacity:
        memset(reserve(buffer, size), 0, size)
    return fenced(aligned(buffer.block), size, buffer.block + buffer.capacity)


cdef inline void* append(Buffer* buffer, size_t size) except NULL nogil:
    """Room for `size` more bytes at the end. Earlier contents stay, but may move."""
    cdef size_t capacity = 2 * (buffer.size + size) + CACHE_LINE
    cdef char* block
    if buffer.size + size >= buffer.capacity:
        block = <char*>realloc(buffer.block, capacity)
        if block == NULL:
            out_of_memory(capacity)
        buffer.block = block
        buffer.capacity = capacity
    buffer.size += size
    return fenced(buffer.block + buffer.size - size, size, buffer.block + buffer.capacity)
