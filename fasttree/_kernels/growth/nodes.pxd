from libc.stdint cimport int64_t
from libc.stdlib cimport free
from libc.string cimport memset

from fasttree._kernels.base.buffers cimport append
from fasttree._kernels.base.structs cimport Job, Node
from fasttree._kernels.growth.workspace cimport Workspace


cdef enum:
    # The least work, in cells counted or bins scored, that repays waking another thread.
    MIN_TASK_CELLS = 1 << 18
    # What partitioning a row, and searching a cell that no histogram holds, cost in those units.
    PARTITION_CELLS = 4
    UNSTORED_CELLS = 8


cdef int search_node(Workspace* space, Node* node) except -1 nogil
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
