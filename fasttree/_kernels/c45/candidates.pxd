from fasttree._kernels.common.structs cimport Tally
from fasttree._kernels.c45.vertices cimport Bench, Test
from fasttree._kernels.counting.levels cimport Levels


cdef struct Candidate:
    # What one feature offers a node.
    bint is_valid
    bint is_spent  # It has one value at most.
    double gain
    double ratio
    Test test  # Of a numeric feature, with the threshold midway between the node's own values.


cdef int score_category(Bench* bench, const Tally* tally, const Levels* levels, Candidate* candidate) except -1 nogil
cdef int score_cuts(Bench* bench, const Tally* tally, const Levels* levels, Candidate* candidate) except -1 nogil
