from libc.stdint cimport int64_t

from fasttree._kernels.base.structs cimport Group, Job, Scratch, Tally
from fasttree._kernels.counting.levels cimport Levels


cdef enum:
    # The best subset of this many categories gains no more by chance than a numeric feature's best cut does.
    FREE_CATEGORIES = 3


cdef double search_categories(
    const Job* job, const Tally* tally, const Group* group, int lane, Levels* levels, double to_beat, Scratch* scratch
) except -2 nogil
cdef int64_t find_boundary(
    const Job* job, const Tally* tally, int64_t n_categories, const Levels* levels
) noexcept nogil
