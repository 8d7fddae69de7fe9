from libc.stdint cimport int64_t

from fasttree._kernels.base.structs cimport Group, Job, Scratch, Split, Tally
from fasttree._kernels.counting.levels cimport Levels


cdef int draw_thresholds(
    const Job* job, const Tally* tally, const Group* group, Scratch* scratch, Split* best
) except -1 nogil
cdef double draw_levels(
    const Job* job, const Tally* tally, int64_t feature, const Levels* levels, Scratch* scratch
) except -2 nogil
cdef int draw_cuts(
    const Job* job, const Tally* tally, int64_t feature, double low, double high, int64_t n, Scratch* scratch,
    double* cuts
) except -1 nogil
