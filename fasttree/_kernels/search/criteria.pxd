# The float64 gains that decide every split. Vector code only screens candidates for them.

from libc.math cimport NAN, log2
from libc.stdint cimport int64_t

from fasttree._kernels.base.structs cimport COUNTS, ENTROPY, WEIGHTS, Split, Tally


cdef enum:
    # Counts below this take x log x from a table. Small nodes are most nodes, and they touch little of it.
    TABLE_SIZE = 1 << 14

cdef double TABLE[TABLE_SIZE]

cdef double relative_deviance(double excess) noexcept nogil
cdef double surprise(double weight, double rest) noexcept nogil
cdef double excess_gain(const Tally* tally, int64_t layer, double excess, double weight) noexcept nogil
cdef bint has_positive_means(const Tally* tally, const double* sums, double weight) noexcept nogil
cdef double split_gain(const Tally* tally, const double* left) noexcept nogil
cdef bint keeps_order(const Tally* tally, int direction, double left, double right, double* middle) noexcept nogil
cdef bint sums_keep_order(const Tally* tally, int direction, const double* left, double* middle) noexcept nogil


cdef inline double x_log2_x(double x) noexcept nogil:
    if x < <double>TABLE_SIZE and x == <int>x:
        return TABLE[<int>x]
    return x * log2(x)


cdef inline double weight_in(const Tally* tally, const double* sums) noexcept nogil:
    cdef double weight = 0
    cdef int64_t k
    if tally.kind == COUNTS or tally.kind == WEIGHTS:
        for k in range(tally.first_scored, tally.n_layers):
            weight += sums[k]
        return weight
    return sums[0 if tally.weight_layer == NULL else tally.n_layers - 1]


cdef inline double rows_in(const Tally* tally, const double* sums) noexcept nogil:
    return weight_in(tally, sums) if tally.kind == COUNTS else sums[0]


cdef inline double split_information(double left_weight, double right_weight) noexcept nogil:
    return surprise(left_weight, right_weight) + surprise(right_weight, left_weight)


cdef inline double information_of(const Tally* tally, double left_weight) noexcept nogil:
    return split_information(left_weight, tally.weight - left_weight) if tally.is_ratio else 1


cdef inline double excess_of(const Tally* tally, int64_t layer, double total, double weight) noexcept nogil:
    """How far some rows' sum in a layer is above what their weight would have at the node's mean."""
    return (total * tally.weight - tally.layers[layer].total * weight) / tally.weight


cdef inline double branch_gain(const Tally* tally, const double* sums) noexcept nogil:
    """One branch's part of a split's gain, whatever the other branches are."""
    cdef double gain = 0, weight = weight_in(tally, sums)
    cdef int64_t k
    # Terms of x log x cancel, which would show in the gain ratio of a branch that weighs next to nothing.
    if tally.criterion == ENTROPY and (tally.kind == COUNTS or not tally.is_ratio):
        for k in range(tally.first_scored, tally.n_layers):
            gain += x_log2_x(sums[k])
        return gain - x_log2_x(weight) + weight * (tally.impurity / tally.weight)
    for k in range(tally.first_scored, tally.first_scored + tally.n_scored):
        gain += excess_gain(tally, k, excess_of(tally, k, sums[k], weight), weight)
    return gain


cdef inline bint is_legal_branch(const Tally* tally, const double* sums) noexcept nogil:
    cdef double weight = weight_in(tally, sums)
    return (
        (weight if tally.kind == COUNTS else sums[0]) >= tally.min_rows
        and weight >= tally.min_weight
        and (not tally.needs_positive_means or has_positive_means(tally, sums, weight))
    )


cdef inline Split no_split() noexcept nogil:
    return Split(-1.0, 1, 0, 0, 0, 0, False, False, False, NAN, 0)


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
