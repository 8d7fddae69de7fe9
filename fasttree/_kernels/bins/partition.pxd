from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, isinf, isnan, nextafter, rint
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.stdlib cimport free

from fasttree._kernels.bins.matrix cimport BinMatrix
from fasttree._kernels.common.types cimport row_t
from fasttree._kernels.common.workspace cimport Scratch


cdef struct Segment:
    # The values with lower < x <= upper, or the category `upper`. NaN is no lower limit.
    double lower
    double upper
    int32_t branch


cdef struct Rule:
    # Which branch a row takes: by a threshold, unless there are `categories` or `segments`. Those are owned.
    int32_t feature
    int32_t n_branches
    int32_t missing_branch  # -1 if the node has no missing value.
    bint missing_left  # Where there are no segments.
    uint32_t code  # The last bin that goes left, or that the threshold cuts.
    bint cuts_bin  # The rows of that bin go by their values, and the threshold is final.
    double threshold  # NaN if it is to be midway to the next bin that the node has.
    uint32_t* categories  # Those that go the other way from missing values, in order.
    Segment* segments  # In order.
    int64_t n_listed


cdef void cut_at(const BinMatrix* matrix, double threshold, Rule* rule) noexcept nogil
cdef int64_t partition(
    const BinMatrix* matrix, const Rule* rule, row_t* rows, row_t* spare, int64_t n, Scratch scratch, int64_t* sizes
) except -1 nogil
cdef int64_t partition_by_codes(
    const BinMatrix* matrix, const Rule* rule, const uint32_t* codes, row_t* rows, row_t* spare, int64_t n,
    int64_t* sizes
) noexcept nogil
cdef int partition_weighted(
    const BinMatrix* matrix, const Rule* rule, const uint32_t* branch_of, row_t* rows, double* weights, int64_t n,
    Scratch scratch, int64_t* sizes
) except -1 nogil
cdef int64_t route_codes(
    const BinMatrix* matrix, const Rule* rule, const uint32_t* codes, int64_t n, int32_t* branches
) noexcept nogil
cdef int place_threshold(
    const BinMatrix* matrix, int64_t next_code, const row_t* rows, int64_t n, Scratch scratch, Rule* rule
) except -1 nogil


cdef inline bint has_threshold(const Rule* rule) noexcept nogil:
    return rule.categories == NULL and rule.segments == NULL


cdef inline void send_missing(Rule* rule, bint has_missing, bint goes_left) noexcept nogil:
    rule.missing_left, rule.missing_branch = goes_left, 1 - goes_left if has_missing else -1


cdef inline void release_rule(Rule* rule) noexcept nogil:
    if not has_threshold(rule):
        free(rule.categories)
        free(rule.segments)
        rule.categories, rule.segments, rule.n_listed = NULL, NULL, 0


cdef inline int32_t branch_of_value(const Rule* rule, double value) noexcept nogil:
    """By segments."""
    cdef const Segment* segment = rule.segments
    cdef int64_t half, length = rule.n_listed
    while length > 1:
        half = length >> 1
        segment += half * (segment[half - 1].upper < value)
        length -= half
    return max(rule.missing_branch, 0) if isnan(value) else segment.branch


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
