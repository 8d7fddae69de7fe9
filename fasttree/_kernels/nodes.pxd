from libc.stdint cimport int64_t
from libc.stdlib cimport free

from fasttree._kernels.structs cimport Node
from fasttree._kernels.workspace cimport Workspace


cdef int search_features(Workspace* space, Node* node) except -1 nogil
cdef int search_node(Workspace* space, Node* node) except -1 nogil
cdef int divide_node(Workspace* space, Node* node, int64_t min_kept_rows, Node* children) except -1 nogil


cdef inline void release_split(Node* node) noexcept nogil:
    free(node.levels)
    free(node.segments)
    node.levels, node.segments, node.n_levels, node.n_segments = NULL, NULL, 0, 0
