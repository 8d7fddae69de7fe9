from libc.stdint cimport int32_t, int64_t

from fasttree._kernels.bins.matrix cimport FeatureGroup
from fasttree._kernels.common.types cimport row_t


cdef enum:
    # Groups that one pass over the rows counts. Four count planes of 256 bins fill a 32 KB level 1 cache.
    BAND_GROUPS = 4


cdef void add_rows(
    const FeatureGroup* band, int64_t n_groups, char** planes, const row_t* rows, const double* values, int64_t n,
    int sign
) noexcept nogil
cdef void add_rows_and_values(
    const FeatureGroup* group, int32_t* counts, double* sums, const row_t* rows, const double* values, int64_t n,
    int sign
) noexcept nogil


cdef inline bint may_join_band(const FeatureGroup* group) noexcept nogil:
    """Whether it can be counted along with the group before it. Wide groups come last, so none follows one."""
    return not group.is_wide


cdef inline bint may_pair(const FeatureGroup* group) noexcept nogil:
    """Whether add_rows_and_values takes it."""
    return not group.is_wide and group.lane_codes == NULL
