from libc.stdint cimport int64_t, uint8_t, uint32_t

from fasttree._kernels.structs cimport Scratch, Tally


cdef struct Levels:
    # The categories present in a node, in order. Missing values, if there are any, are the last level.
    int64_t n
    const uint32_t* codes
    const double* sums  # sums[level][layer]
    const uint32_t* row_levels  # Each row's level, under absolute error.
    bint has_missing
    uint8_t* sides  # Output: 1 for the levels of one child, 0 for the other's.


cdef double best_subset(const Tally* tally, const Levels* levels, double to_beat, Scratch* scratch) except -2 nogil
cdef double best_single(const Tally* tally, const Levels* levels, Scratch* scratch) except -2 nogil
