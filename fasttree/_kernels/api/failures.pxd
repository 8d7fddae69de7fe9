# Kernels raise MemoryError, and the C API returns a code. An entry point hands its work to `guarded`.

from cpython.exc cimport PyErr_Clear

from fasttree.engine cimport FASTTREE_NO_MEMORY

# It takes a struct of the entry point's arguments, and returns a status.
ctypedef int (*Work)(void* call) except -1 nogil
ctypedef int (*UncheckedWork)(void* call) noexcept nogil


cdef inline int forget_error() noexcept with gil:
    PyErr_Clear()
    return FASTTREE_NO_MEMORY


cdef inline int guarded(Work work, void* call) noexcept nogil:
    """`try` needs the GIL, so the cast keeps Cython from looking for the exception."""
    cdef int status = (<UncheckedWork><void*>work)(call)
    return forget_error() if status == -1 else status
