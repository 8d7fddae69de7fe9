from fasttree._kernels.base.structs cimport Scratch, Tally
from fasttree._kernels.counting.levels cimport Levels


cdef double best_subset(const Tally* tally, const Levels* levels, double to_beat, Scratch* scratch) except -2 nogil
cdef double best_cut(
    const Tally* tally, const Levels* levels, double to_improve, double to_beat, Scratch* scratch
) except -2 nogil
cdef double best_single(const Tally* tally, const Levels* levels, Scratch* scratch) except -2 nogil
