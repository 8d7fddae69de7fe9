from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, isinf, nextafter, rint
from libc.stdint cimport int64_t, uint8_t, uint32_t

from fasttree._kernels.sorting cimport Keyed
from fasttree._kernels.structs cimport Group, Job, Node, Scratch, Split, row_t


cdef struct Found:
    # Some of a node's rows, in their order, in one feature. It lives in the scratch space.
    int64_t n
    const uint32_t* positions  # Among the node's rows. NULL if all are here.
    const uint8_t* codes  # NULL for a wide group.
    const double* values  # NaN where missing.


cdef double value_at(const Job* job, int64_t feature, row_t row) noexcept nogil
cdef int read_bins(
    const Job* job,
    const Group* group,
    int lane,
    const row_t* rows,
    int64_t n_rows,
    const uint8_t* open_lanes,
    Scratch* scratch,
    Found* found,
) except -1 nogil
cdef int read_lane(
    const Job* job, const Group* group, int lane, const row_t* rows, int64_t n_rows, Scratch* scratch, Found* found
) except -1 nogil
cdef Keyed* sort_found(const Found* found, Scratch* scratch, int64_t* n_known) except NULL nogil
cdef void cut_at(const Group* group, double threshold, Split* split) noexcept nogil
cdef int place_threshold(
    const Job* job, const Node* node, uint32_t next_code, Scratch* scratch, double* threshold
) except -1 nogil


cdef inline double midway(double low, double high) noexcept nogil:
    """A threshold t with low <= t < high, finite wherever one exists."""
    # A short decimal has at most nine places, and the fifteen digits that float64 always keeps.
    cdef double tidy_scale = 1e9, tidy_limit = 1e6
    if isinf(low):
        return 0 if isinf(high) else nextafter(high, low)
    cdef double middle = low / 2 + high / 2
    # Halfway from 0.1 to 0.2 comes out as 0.15000000000000002. Take a short decimal that is as near as that.
    cdef double tidy = rint(middle * tidy_scale) / tidy_scale if fabs(middle) < tidy_limit else middle
    if fabs(tidy - middle) <= DBL_EPSILON * max(fabs(low), fabs(high)) and low <= tidy < high:
        return tidy
    return middle if low <= middle < high else low
