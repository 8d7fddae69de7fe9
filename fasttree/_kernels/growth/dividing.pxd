from libc.stdint cimport int64_t

from fasttree._kernels.base.structs cimport Node
from fasttree._kernels.growth.workspace cimport Workspace


cdef int partition_node(Workspace* space, Node* node, Node* children, double* threshold) except -1 nogil
cdef int record_division(Workspace* space, Node* node, Node* children, double threshold) except -1 nogil
cdef int divide_node(Workspace* space, Node* node, int64_t min_kept_rows, Node* children) except -1 nogil
