"""The gain of a two-way split and whether it is allowed, from one sum per layer."""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, log1p, log2

from fasttree._kernels.structs cimport COUNTS, DEVIANCE, ENTROPY, MEANS, WEIGHTS, Layer, Node


cdef enum:
    # Small nodes are most nodes, and their counts fit a table that stays in cache.
    TABLE_SIZE = 1024
    LAST_SERIES_POWER = 8

# Below this, the closed form of the deviance cancels, and its series is exact to float64.
cdef double MAX_SERIES_EXCESS = 2.0 ** -7
# What rounding can leave of a sum of zeros, for each row, or take from a prediction, as a share of it.
cdef double ROUNDING = 4 * DBL_EPSILON

cdef double TABLE[TABLE_SIZE]
TABLE[0] = 0
cdef int count
for count in range(1, TABLE_SIZE):
    TABLE[count] = count * log2(count)


cdef double x_log2_x(double x) noexcept nogil:
    if x < <double>TABLE_SIZE and x == <int>x:
        return TABLE[<int>x]
    return x * log2(x)


cdef double relative_deviance(double excess) noexcept nogil:
    """Half the Poisson deviance of 1 + excess from 1."""
    cdef double series = 0
    cdef int power
    if fabs(excess) >= MAX_SERIES_EXCESS:
        return 1 if excess <= -1 else (1 + excess) * log1p(excess) - excess
    for power in range(LAST_SERIES_POWER, 1, -1):
        series = 1.0 / (power * (power - 1)) - excess * series
    return series * excess * excess


cdef double rows_in(const Tally* tally, const double* sums) noexcept nogil:
    return weight_in(tally, sums) if tally.kind == COUNTS else sums[0]


cdef double weight_in(const Tally* tally, const double* sums) noexcept nogil:
    cdef double weight = 0
    cdef int64_t k
    if tally.kind == COUNTS or tally.kind == WEIGHTS:
        for k in range(tally.first_scored, tally.n_layers):
            weight += sums[k]
        return weight
    return sums[0 if tally.weight_layer == NULL else tally.n_layers - 1]


cdef double deviance_gain(const Tally* tally, const double* left, double left_weight) noexcept nogil:
    cdef double right_weight = tally.weight - left_weight, gain = 0, right, shift
    cdef const Layer* layer
    cdef int64_t k
    for k in range(tally.first_scored, tally.first_scored + tally.n_scored):
        layer = &tally.layers[k]
        if layer.mean == 0:
            continue
        right = layer.total - left[k]
        if tally.needs_positive_means and (
            left[k] + layer.centre * left_weight <= left[0] * ROUNDING
            or right + layer.centre * right_weight <= (tally.n_rows - left[0]) * ROUNDING
        ):
            return -1
        shift = (left[k] * right_weight - right * left_weight) / (tally.weight * layer.mean)
        gain += layer.mean * (
            left_weight * relative_deviance(shift / left_weight)
            + right_weight * relative_deviance(-shift / right_weight)
        )
    return gain


cdef double split_gain(const Tally* tally, const double* left) noexcept nogil:
    """The fall in weighted impurity when `left` goes one way, or -1 if a child is not allowed."""
    cdef double left_weight = weight_in(tally, left)
    cdef double right_weight = tally.weight - left_weight
    cdef double left_rows = left_weight if tally.kind == COUNTS else left[0]
    cdef const Layer* layers = tally.layers
    cdef double total = 0, difference
    cdef int64_t k

    if not leaves_enough(tally, left_rows, left_weight):
        return -1
    if tally.criterion == DEVIANCE:
        return deviance_gain(tally, left, left_weight)
    if tally.criterion == ENTROPY:
        for k in range(tally.first_scored, tally.first_scored + tally.n_scored):
            total += x_log2_x(left[k]) + x_log2_x(layers[k].total - left[k])
        return max(0.0, tally.impurity + (total - (x_log2_x(left_weight) + x_log2_x(right_weight))))

    # From the difference of the children's means, which unlike a difference of impurities cannot cancel.
    for k in range(tally.first_scored, tally.first_scored + tally.n_scored):
        difference = left[k] * right_weight - (layers[k].total - left[k]) * left_weight
        total += difference * difference
    return total / (left_weight * right_weight * tally.weight)


cdef bint keeps_order(const Tally* tally, int direction, double left, double right, double* middle) noexcept nogil:
    """Whether children with these predictions, in the node's scale, meet a monotonic constraint."""
    cdef const Node* node = tally.node
    if (right - left) * direction < 0:
        return False
    if tally.kind == MEANS:
        left = node.scale.centres[0] + left / node.scale.target
        right = node.scale.centres[0] + right / node.scale.target
    middle[0] = min(max(left / 2 + right / 2, node.lower), node.upper)
    return (
        min(left, right) >= node.lower - ROUNDING * fabs(node.lower)
        and max(left, right) <= node.upper + ROUNDING * fabs(node.upper)
    )


cdef bint sums_keep_order(const Tally* tally, int direction, const double* left, double* middle) noexcept nogil:
    cdef double left_weight = weight_in(tally, left), left_sum = left[tally.first_scored]
    cdef double right_sum = tally.layers[tally.first_scored].total - left_sum
    return keeps_order(tally, direction, left_sum / left_weight, right_sum / (tally.weight - left_weight), middle)
