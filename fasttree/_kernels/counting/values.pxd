from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, isinf, nextafter, rint
from libc.stdint cimport int64_t, uint8_t, uint32_t

from fasttree._kernels.base.sorting cimport Keyed
from fasttree._kernels.base.structs cimport Group, Job, Node, Scratch, Split, row_t


cdef enum:
    # Where bins choose the feature, one whose rows lie within this many bins still goes by its values.
    MAX_OPENED_BINS = 4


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
cdef int read_narrow_codes(
    const Group* group, int lane, const row_t* rows, int64_t n_rows, Scratch* scratch, Found* found
) except -1 nogil
cdef int read_source(const Job* job, int64_t feature, const row_t* rows, Scratch* scratch, Found* found) except -1 nogil
cdef int read_bin_tops(const Group* group, int lane, const row_t* rows, Scratch* scratch, Found* found) except -1 nogil
cdef int read_lane(
    const Job* job, const Group* group, int lane, const row_t* rows, int64_t n_rows, Scratch* scratch, Found* found
) except -1 nogil
cdef Keyed* sort_found(const Found* found, Scratch* scratch, int64_t* n_known) except NULL nogil
cdef void cut_at(const Group* group, double threshold, Split* split) noexcept nogil
cdef int place_threshold(
    const Job* job, const Node* node, uint32_t next_code, Scratch* scratch, double* threshold
) except -1 nogil


cdef inline double tidied(double value, double magnitude) noexcept nogil:
    """A short decimal in the value's place, if one is within the rounding of numbers of this magnitude."""
    # A short decimal has at most nine places, and the fifteen digits that float64 always keeps.
    cdef double scale = 1e9, limit = 1e6
    cdef double tidy = rint(value * scale) / scale if fabs(value) < limit else value
    return tidy if fabs(tidy - value) <= DBL_EPSILON * magnitude else value


cdef inline double midway(double low, double high) noexcept nogil:
    """A threshold t with low <= t < high, finite wherever one exists."""
    if isinf(low):
        return 0 if isinf(high) else nextafter(high, low)
    # Halfway from 0.1 to 0.2 comes out as 0.15000000000000002.
    cdef double middle = low / 2 + high / 2, tidy = tidied(middle, max(fabs(low), fabs(high)))
    return tidy if low <= tidy < high else middle if low <= middle < high else low
