from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from fasttree._kernels.base.sorting cimport Keyed
from fasttree._kernels.base.structs cimport ABSOLUTE, Group, Job, Planes, Scratch, Tally


cdef struct Levels:
    # The categories, bins or values of one feature that a node has, in order. If any rows miss it, they are
    # the last level. It lives in the scratch space.
    int64_t n
    bint has_missing
    double* sums  # sums[level][layer]
    const uint32_t* codes  # NULL for a coarse feature, which has a level for each value.
    double* lowest  # Each level's extreme values, for a numeric feature.
    double* highest
    const uint32_t* row_levels  # Each row's level, under absolute error.
    # Outputs of a search: for two children, 1 for the levels of one and 0 for the other's; or else branch numbers.
    uint8_t* sides
    int32_t* branches
    int64_t n_branches


cdef int gather_levels(
    const Job* job, const Tally* tally, const Group* group, const Planes* planes, int lane, Scratch* scratch,
    Levels* levels
) except -1 nogil
cdef bint has_one_level(const Job* job, const Tally* tally, const Group* group, int lane) noexcept nogil


cdef inline bint is_worth_counting(const Tally* tally, const Group* group) noexcept nogil:
    """Whether to count the whole group into planes, for gather_levels to read."""
    return not group.is_coarse and tally.criterion != ABSOLUTE and tally.n_rows >= group.n_codes * tally.n_layers


cdef inline double* sums_of(const Tally* tally, const Levels* levels, int64_t level) noexcept nogil:
    return levels.sums + level * tally.n_layers


cdef inline void list_in_order(const Levels* levels, bint missing_first, Keyed* order) noexcept nogil:
    cdef int64_t i
    for i in range(levels.n):
        order[i].index = i - missing_first if i >= missing_first else levels.n - 1
