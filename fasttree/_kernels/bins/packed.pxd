from libc.stdint cimport int32_t, int64_t, uint8_t

from fasttree._kernels.bins.matrix cimport FeatureGroup
from fasttree._kernels.common.types cimport row_t


cdef struct Run:
    # Rows that are counted in one go, with one or two values each. Those are multiples of the quantum.
    const double* first
    const double* second  # Or NULL.
    int64_t n
    # Rows that are to be counted next. Their codes are fetched meanwhile, one for each of these.
    const row_t* next_rows
    int64_t n_next


cdef void copy_band(
    const FeatureGroup* band, int64_t n_groups, const row_t* rows, int64_t n, uint8_t* codes
) noexcept nogil
cdef void fit_run(Run* run) noexcept nogil
cdef void add_run(
    const FeatureGroup* group, const uint8_t* codes, const Run* run, int sign, int32_t* counts, double* first_sums,
    double* second_sums
) noexcept nogil
