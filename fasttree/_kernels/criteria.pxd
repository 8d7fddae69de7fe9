# The float64 gains that decide every split. Vector code only screens candidates for them.

from libc.math cimport NAN
from libc.stdint cimport int64_t

from fasttree._kernels.structs cimport Split, Tally


cdef double x_log2_x(double x) noexcept nogil
cdef double relative_deviance(double excess) noexcept nogil
cdef double rows_in(const Tally* tally, const double* sums) noexcept nogil
cdef double weight_in(const Tally* tally, const double* sums) noexcept nogil
cdef double split_gain(const Tally* tally, const double* left) noexcept nogil
cdef bint keeps_order(const Tally* tally, int direction, double left, double right, double* middle) noexcept nogil
cdef bint sums_keep_order(const Tally* tally, int direction, const double* left, double* middle) noexcept nogil


cdef inline Split no_split() noexcept nogil:
    return Split(-1.0, 0, 0, 0, 0, False, False, NAN, 0)


cdef inline bint beats(const Tally* tally, const Split* split, const Split* best) noexcept nogil:
    if split.gain < 0 or best.gain < 0:
        return split.gain >= 0
    return split.gain > best.gain + tally.tie or (
        split.gain >= best.gain - tally.tie and split.order < best.order
    )


cdef inline int64_t tie_order(int64_t rank, int64_t known_left_rows, bint missing_left) noexcept nogil:
    """The earlier feature, then the lower threshold, then missing values on the right."""
    return rank << 32 | known_left_rows << 1 | missing_left


cdef inline int direction_of(const Tally* tally, int64_t feature) noexcept nogil:
    return 0 if tally.directions == NULL else tally.directions[feature]


cdef inline bint leaves_enough(const Tally* tally, double left_rows, double left_weight) noexcept nogil:
    return (
        min(left_rows, tally.n_rows - left_rows) >= tally.min_rows
        and min(left_weight, tally.weight - left_weight) >= tally.min_weight
    )
