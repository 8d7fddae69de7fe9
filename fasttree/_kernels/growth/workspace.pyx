"""What a thread needs around the search: spare histograms and helpers."""

from libc.stdlib cimport free

from fasttree._kernels.base.buffers cimport allocate, append, release, release_all
from fasttree._kernels.base.structs cimport Pulse
from fasttree._kernels.counting.histogram cimport stored_bytes


cdef enum:
    # A subtree keeps about one histogram alive for each halving of its rows.
    MAX_FREE_HISTOGRAMS = 16


cdef int call_team(void* team, int64_t n_tasks) except -1 with gil:
    (<object>team)(n_tasks)
    return 0


cdef int spread(Workspace* space, Step step, int64_t n_tasks) except -1 nogil:
    if n_tasks == 1:
        return step(space, space, 0, 1)
    space.step = step
    return call_team(space.team, n_tasks)


cdef char* take_histogram(Workspace* space) except NULL nogil:
    if space.free_histograms.size == 0:
        return <char*>allocate(stored_bytes(space.job))
    space.free_histograms.size -= sizeof(char*)
    return (<char**>(space.free_histograms.block + space.free_histograms.size))[0]


cdef int return_histogram(Workspace* space, char** histogram) except -1 nogil:
    """Take over histogram[0], if there is one, and set it to NULL."""
    if histogram[0] == NULL:
        return 0
    if space.free_histograms.size < MAX_FREE_HISTOGRAMS * sizeof(char*):
        (<char**>append(&space.free_histograms, sizeof(char*)))[0] = histogram[0]
    else:
        free(histogram[0])
    histogram[0] = NULL
    return 0


cdef void release_workspace(Workspace* space) noexcept nogil:
    cdef size_t i
    for i in range(space.free_histograms.size // sizeof(char*)):
        free((<char**>space.free_histograms.block)[i])
    release(&space.free_histograms)
    release(&space.results)
    release_all(&space.tally_memory, sizeof(TallyMemory))
    release(&space.sample.memory)
    release_all(&space.packed_memory, sizeof(PackedMemory))
    release_all(&space.ranked_memory, sizeof(PackedMemory))
    release_all(&space.scratch, sizeof(Scratch) - sizeof(Pulse))
