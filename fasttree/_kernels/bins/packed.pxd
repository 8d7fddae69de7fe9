from libc.stdint cimport int32_t, int64_t

from fasttree._kernels.bins.matrix cimport FeatureGroup
from fasttree._kernels.common.types cimport row_t


cdef struct Run:
    # Rows that are counted in one go, with one or two values each. Those are multiples of the quantum.
    const row_t* rows
    const double* first
    const double* second  # Or NULL.
    int64_t n


cdef void fit_run(Run* run) noexcept nogil
cdef void add_run(
    const FeatureGroup* group, const Run* run, int sign, int32_t* counts, double* first_sums, double* second_sums
) noexcept nogil
