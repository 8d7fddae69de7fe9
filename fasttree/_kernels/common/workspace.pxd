from libc.stdint cimport int64_t
from libc.string cimport memset

from fasttree._kernels.common.buffers cimport CACHE_LINE, Buffer, reserve_zeros
from fasttree._kernels.common.compiler cimport FENCE_BYTES, fenced, is_rare


cdef enum:
    # Work is measured in cells: the time that adding one code to a histogram takes.
    SCORED_CELLS = 4  # Scoring one class or output in float64.
    MOVED_CELLS = 4  # Partitioning one row.
    # Between a few and a few hundred milliseconds, depending on the method.
    CELLS_PER_POLL = 1 << 24
    # The least that repays waking another thread.
    MIN_TASK_CELLS = 1 << 18


cdef struct Chunk:
    Chunk* next
    char* end  # Of the memory that follows it.
    Workspace* space


cdef struct Scratch:
    # A place on a thread's stack of memory. A function that gets one by value gives back all that it took when it
    # returns. One that gets a pointer leaves what it took to its caller. Two words travel in registers.
    char* top
    Chunk* chunk


ctypedef int (*Task)(void* shared, Scratch scratch, int64_t task, int64_t n_tasks) except -1 nogil


cdef struct Workspace:
    # What one thread keeps from call to call. It starts as zeros.
    Chunk chunks  # An empty one, which the others follow.
    Buffer zeros
    Buffer list  # For one list at a time whose length is not known ahead: a group's best cuts.
    void* token  # A CancelToken, or NULL if nothing may stop the work.
    int64_t unpolled_cells
    # While other threads are at hand: a Python callable that runs n tasks on them, and what they are to do.
    void* team
    int64_t n_threads
    Task task
    void* shared
    Scratch lead_scratch  # Where this thread's own tasks go on from.


cdef class Worker:
    cdef Workspace space
    cdef object token
    cdef Scratch begin(self, team) noexcept


cdef int add_chunk(Scratch* scratch, size_t size) except -1 nogil
cdef void release_workspace(Workspace* space) noexcept nogil
cdef int check_for_stop(Workspace* space) except -1 nogil
cdef int run_tasks(Task task, void* shared, Scratch scratch, int64_t n_tasks) except -1 nogil


cdef inline Scratch empty_scratch(Workspace* space) noexcept nogil:
    space.chunks.space = space
    return Scratch(NULL, &space.chunks)


cdef inline void* take(Scratch* scratch, size_t size) except NULL nogil:
    """Memory on a cache line's boundary."""
    cdef size_t room = (size + FENCE_BYTES + CACHE_LINE) & ~<size_t>(CACHE_LINE - 1)
    if is_rare(room > <size_t>(scratch.chunk.end - scratch.top)):
        add_chunk(scratch, room)
    scratch.top += room
    return fenced(scratch.top - room, size, scratch.top)


cdef inline void* take_zeros(Scratch* scratch, size_t size) except NULL nogil:
    return memset(take(scratch, size), 0, size)


cdef inline void* borrow_zeros(Scratch scratch, size_t size) except NULL nogil:
    """Zeros that need no clearing. The borrower puts back what it changes before it polls or can otherwise fail."""
    return reserve_zeros(&scratch.chunk.space.zeros, size)


cdef inline int poll(Scratch scratch, int64_t cells) except -1 nogil:
    """Long loops report their work here, so that Ctrl-C or another thread's failure can stop them."""
    scratch.chunk.space.unpolled_cells += cells
    return check_for_stop(scratch.chunk.space) if scratch.chunk.space.unpolled_cells >= CELLS_PER_POLL else 0


cdef inline bint has_team(Scratch scratch) noexcept nogil:
    return scratch.chunk.space.team != NULL


cdef inline int64_t count_tasks(Scratch scratch, int64_t cells) noexcept nogil:
    return max(1, min(scratch.chunk.space.n_threads, cells // MIN_TASK_CELLS)) if has_team(scratch) else 1
