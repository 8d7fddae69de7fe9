from libc.stdint cimport int64_t

from fasttree._kernels.common.structs cimport Node, Planes, Tally
from fasttree._kernels.c45.vertices cimport Bench, Rows, Vertex
from fasttree._kernels.growth.workspace cimport Workspace


cdef int load_tally(Workspace* space, const Rows* rows, double weight, Node* node) except -1 nogil
cdef int give_histogram(Workspace* space, Vertex* vertex) except -1 nogil
cdef int count_planes(
    Workspace* space, const Tally* tally, const Vertex* vertex, bint is_blank, int64_t g, Planes* planes
) except -1 nogil
cdef int pass_histogram(Bench* bench, Vertex* vertex) except -1 nogil
