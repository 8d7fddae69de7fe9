# The float64 gains that decide every split. Vector code only screens candidates for them.

from libc.stdint cimport int64_t

from fasttree._kernels.structs cimport Split, Tally


cdef double x_log2_x(double x) noexcept nogil
cdef double rows_in(const Tally* tally, const double* sums) noexcept nogil
cdef double weight_in(const Tally* tally, const double* sums) noexcept nogil
cdef double split_gain(const Tally* tally, const double* left) noexcept nogil


cdef inline Split no_split() noexcept nogil:
    return Split(-1.0, 0, 0, 0, 0, False, False)


cdef inline bint beats(const Tally* tally, const Split* split, const Split* best) noexcept nogil:
    if split.gain < 0 or best.gain < 0:
        return split.gain >= 0
    return split.gain > best.gain + tally.tie or (
        split.gain >= best.gain - tally.tie and split.order < best.order
    )


cdef inline int64_t tie_order(int64_t rank, int64_t code, bint missing_left) noexcept nogil:
    """The earlier feature, then the lower threshold, then missing values on the right."""
    return rank << 32 | code << 1 | missing_left
