from libc.stdint cimport int64_t

from fasttree._kernels.base.structs cimport Job, Node, Scratch, Tally
from fasttree._kernels.counting.levels cimport Levels


cdef double best_shape(
    const Job* job, const Tally* tally, int64_t feature, Levels* levels, bint is_categorical, double to_beat,
    Scratch* scratch
) except -2 nogil
cdef int list_segments(
    const Job* job, const Tally* tally, const Levels* levels, Scratch* scratch, Node* node
) except -1 nogil
