from libc.stdint cimport int64_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memset

from fasttree._kernels.base.buffers cimport append
from fasttree._kernels.base.structs cimport Job, Node, row_t
from fasttree._kernels.counting.summary cimport Summary
from fasttree._kernels.growth.workspace cimport Workspace


cdef enum:
    # The least work, in cells counted or bins scored, that repays waking another thread.
    MIN_TASK_CELLS = 1 << 18
    # What partitioning a row, and searching a cell that no histogram holds, cost in those units.
    PARTITION_CELLS = 4
    UNSTORED_CELLS = 8


cdef int search_node(Workspace* space, Node* node) except -1 nogil
cdef int log_node(Workspace* space, Node* node, const Summary* summary, int64_t n_rows) except -1 nogil
cdef int choose_split(Workspace* space, Node* node, double gain_unit) except -1 nogil
cdef int search_features(Workspace* space, Node* node) except -1 nogil
cdef int count_node(Workspace* space, Node* node) except -1 nogil


cdef inline void release_split(Node* node) noexcept nogil:
    free(node.levels)
    free(node.segments)
    node.levels, node.segments, node.n_levels, node.n_segments = NULL, NULL, 0, 0


cdef inline int64_t n_tasks_for(const Workspace* space, int64_t cells) noexcept nogil:
    return 1 if space.team == NULL else max(1, min(space.n_threads, cells // MIN_TASK_CELLS))


cdef inline void* new_results(Workspace* space, size_t size) except NULL nogil:
    space.results.size = 0
    return memset(append(&space.results, size), 0, size)


cdef inline bint may_split(const Job* job, const Node* node) noexcept nogil:
    return node.depth < job.max_depth and node.stop - node.start >= job.min_rows_to_split


cdef inline int64_t count_rows(const Job* job, const Node* node) noexcept nogil:
    """Those that differ: a bootstrap lists some more than once."""
    cdef const row_t* rows = job.rows
    cdef int64_t i
    cdef uint32_t n_repeats = 0
    for i in range(node.start + 1, node.stop if job.repeats_rows else 0):
        n_repeats += rows[i] == rows[i - 1]
    return node.stop - node.start - n_repeats
