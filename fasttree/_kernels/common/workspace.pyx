"""What a thread brings to a kernel: scratch memory, a check for interrupts, and other threads to help it."""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdlib cimport free

from fasttree._kernels.common.buffers cimport aligned, allocate, release


cdef enum:
    # Each chunk is at least twice the one before, between these sizes.
    MIN_CHUNK_BYTES = 1 << 15
    MAX_DOUBLED_BYTES = 1 << 20


cdef inline char* start_of(const Chunk* chunk) noexcept nogil:
    return aligned(<char*>(chunk + 1))


cdef inline size_t room_in(const Chunk* chunk) noexcept nogil:
    return 0 if chunk.end == NULL else chunk.end - start_of(chunk)


cdef void free_chunks_after(Chunk* last) noexcept nogil:
    cdef Chunk* chunk
    while last.next != NULL:
        chunk = last.next
        last.next = chunk.next
        free(chunk)


cdef int add_chunk(Scratch* scratch, size_t size) except -1 nogil:
    """Move on to the next chunk, and replace it if it is too small.

    No later chunk is in use. They go with it, or each would stay as large as anything that ever fell to it.
    """
    cdef Chunk* last = scratch.chunk
    cdef Chunk* chunk = last.next
    if chunk == NULL or room_in(chunk) < size:
        free_chunks_after(last)
        size = max(size, <size_t>MIN_CHUNK_BYTES, min(2 * room_in(last), <size_t>MAX_DOUBLED_BYTES))
        chunk = <Chunk*>allocate(sizeof(Chunk) + CACHE_LINE + size)
        chunk[0] = Chunk(NULL, start_of(chunk) + size, last.space)
        last.next = chunk
    scratch.chunk, scratch.top = chunk, start_of(chunk)
    return 0


cdef void release_workspace(Workspace* space) noexcept nogil:
    free_chunks_after(&space.chunks)
    release(&space.zeros)
    release(&space.list)


cdef int ask_token(void* token) except -1 with gil:
    (<object>token).check()
    return PyErr_CheckSignals()


cdef int check_for_stop(Workspace* space) except -1 nogil:
    space.unpolled_cells = 0
    return 0 if space.token == NULL else ask_token(space.token)


cdef int call_team(void* team, int64_t n_tasks) except -1 with gil:
    (<object>team)(n_tasks)
    return 0


cdef int run_tasks(Task task, void* shared, Scratch scratch, int64_t n_tasks) except -1 nogil:
    """Run the tasks and wait for them all. More than one needs a team, and a task may not start others."""
    cdef Workspace* space = scratch.chunk.space
    if n_tasks == 1:
        return task(shared, scratch, 0, 1)
    space.task, space.shared, space.lead_scratch = task, shared, scratch
    return call_team(space.team, n_tasks)


cdef class Worker:
    """One thread's handle on the kernels.

    A team is a function that lends it other threads: `team(n)` must call `worker.help(lead, task, n)` for each of n
    tasks, where `lead` is the worker that asked, and `worker` is that of the thread which takes the task.
    """

    def __init__(self, token, int64_t n_threads=1):
        self.token, self.space.token, self.space.n_threads = token, <void*>token, n_threads

    def __dealloc__(self):
        release_workspace(&self.space)

    cdef Scratch begin(self, team) noexcept:
        self.space.team = NULL if team is None else <void*>team
        return empty_scratch(&self.space)

    def help(self, Worker lead not None, int64_t task, int64_t n_tasks):
        cdef Scratch scratch = self.space.lead_scratch if lead is self else empty_scratch(&self.space)
        with nogil:
            lead.space.task(lead.space.shared, scratch, task, n_tasks)
