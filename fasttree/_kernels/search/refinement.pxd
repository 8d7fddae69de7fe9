from libc.stdint cimport int32_t

from fasttree._kernels.base.structs cimport Job, Node, Scratch, Tally


cdef int refine_split(
    const Job* job, const Tally* tally, const int32_t* drawn, Scratch* scratch, Node* node
) except -1 nogil
