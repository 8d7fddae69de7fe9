from fasttree._kernels.base.structs cimport Group, Job, Scratch, Split, Tally
from fasttree._kernels.counting.levels cimport Levels


cdef int search_absolute(
    const Job* job, const Tally* tally, const Group* group, Scratch* scratch, Split* best
) except -1 nogil
cdef double absolute_gain_of_levels(const Tally* tally, const Levels* levels, Scratch* scratch) except -2 nogil
cdef double best_absolute_levels(
    const Tally* tally, const Levels* levels, bint one_vs_rest, Scratch* scratch
) except -2 nogil
cdef double best_absolute_cut(
    const Tally* tally, const Levels* levels, double to_improve, Scratch* scratch
) except -2 nogil
