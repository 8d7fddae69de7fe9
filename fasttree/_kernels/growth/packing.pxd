from libc.stdint cimport int64_t

from fasttree._kernels.base.buffers cimport Buffer
from fasttree._kernels.base.structs cimport Job, Node


cdef struct PackedMemory:
    Buffer groups
    Buffer narrow
    Buffer wide
    Buffer labels
    Buffer targets
    Buffer weights
    Buffer rows
    Buffer origins
    Buffer bins


cdef bint is_worth_packing(const Job* job, const Node* node) noexcept nogil
cdef int pack_node(const Job* job, Node* node, PackedMemory* memory, Job* packed) except -1 nogil
