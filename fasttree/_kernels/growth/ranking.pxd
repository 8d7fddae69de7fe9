from fasttree._kernels.base.structs cimport Job, Node, Scratch
from fasttree._kernels.growth.packing cimport PackedMemory


cdef bint is_worth_ranking(const Job* job, const Node* node) noexcept nogil
cdef int rank_node(const Job* job, Node* node, PackedMemory* memory, Scratch* scratch, Job* ranked) except -1 nogil
