from fasttree._kernels.levels cimport Levels
from fasttree._kernels.structs cimport Scratch, Tally


cdef double best_subset(const Tally* tally, const Levels* levels, double to_beat, Scratch* scratch) except -2 nogil
cdef double best_single(const Tally* tally, const Levels* levels, Scratch* scratch) except -2 nogil
