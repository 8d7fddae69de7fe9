from libc.stdint cimport int64_t

from fasttree._kernels.structs cimport Node
from fasttree._kernels.workspace cimport Workspace


cdef int search_node(Workspace* space, Node* node) except -1 nogil
cdef int divide_node(Workspace* space, Node* node, int64_t min_kept_rows, Node* left, Node* right) except -1 nogil
