"""The gain of a split and whether it is allowed, from one sum per layer."""

from libc.float cimport DBL_EPSILON
from libc.math cimport M_LOG2E, fabs, log1p

from fasttree._kernels.base.structs cimport DEVIANCE, MEANS, SQUARES, Layer, Node


cdef enum:
    LAST_SERIES_POWER = 8

# Below this, the closed form of the deviance cancels, and its series is exact to float64.
cdef double MAX_SERIES_EXCESS = 2.0 ** -7
# What rounding can leave of a sum of zeros, for each row, or take from a prediction, as a share of it.
cdef double ROUNDING = 4 * DBL_EPSILON

TABLE[0] = 0
cdef int count
for count in range(1, TABLE_SIZE):
    TABLE[count] = count * log2(count)


cdef double relative_deviance(double excess) noexcept nogil:
    """Half the Poisson deviance of 1 + excess from 1."""
    cdef double series = 0
    cdef int power
    if fabs(excess) >= MAX_SERIES_EXCESS:
        return 1 if excess <= -1 else (1 + excess) * log1p(excess) - excess
    for power in range(LAST_SERIES_POWER, 1, -1):
        series = 1.0 / (power * (power - 1)) - excess * series
    return series * excess * excess


cdef double surprise(double weight, double rest) noexcept nogil:
    """A branch's part of the split information, times the node's weight."""
    return weight * log1p(rest / weight) * M_LOG2E


cdef double excess_gain(const Tally* tally, int64_t layer, double excess, double weight) noexcept nogil:
    """One layer's part of a branch's gain. It rises with the size of the excess, and falls with the weight.

    For the sake of bounds, it goes on rising past the least excess that so little weight can have.
    """
    if tally.criterion == SQUARES:
        return excess * excess / weight
    cdef bint is_entropy = tally.criterion == ENTROPY
    cdef const Layer* own = &tally.layers[layer]
    cdef double expected = weight * (own.total / tally.weight if is_entropy else own.mean)
    if expected == 0:
        return 0
    return (-excess if -excess > expected else expected * relative_deviance(excess / expected)) * (
        M_LOG2E if is_entropy else 1
    )


cdef inline bint is_positive(const Layer* layer, double total, double weight, double n_rows) noexcept nogil:
    return layer.mean == 0 or total + layer.centre * weight > n_rows * ROUNDING


cdef bint has_positive_means(const Tally* tally, const double* sums, double weight) noexcept nogil:
    cdef int64_t k
    for k in range(tally.first_scored, tally.first_scored + tally.n_scored):
        if not is_positive(&tally.layers[k], sums[k], weight, sums[0]):
            return False
    return True


cdef double deviance_gain(const Tally* tally, const double* left, double left_weight) noexcept nogil:
    """Also entropy's gain, in a form that does not cancel."""
    cdef double right_weight = tally.weight - left_weight, gain = 0, right, excess
    cdef const Layer* layer
    cdef int64_t k
    for k in range(tally.first_scored, tally.first_scored + tally.n_scored):
        layer = &tally.layers[k]
        right = layer.total - left[k]
        if tally.needs_positive_means and not (
            is_positive(layer, left[k], left_weight, left[0])
            and is_positive(layer, right, right_weight, tally.n_rows - left[0])
        ):
            return -1
        excess = (left[k] * right_weight - right * left_weight) / tally.weight
        gain += excess_gain(tally, k, excess, left_weight) + excess_gain(tally, k, -excess, right_weight)
    return gain


cdef double split_gain(const Tally* tally, const double* left) noexcept nogil:
    """The fall in weighted impurity, or the gain ratio, when `left` goes one way; -1 if a child is not allowed."""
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
    if tally.is_ratio:
        return deviance_gain(tally, left, left_weight) / split_information(left_weight, right_weight)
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
