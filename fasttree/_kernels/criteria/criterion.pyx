"""The criteria, a file for each, and what they share. Their float64 gains decide every split."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, M_LN2, M_LOG2E, fabs, isfinite, log, log1p, sqrt
from libc.string cimport strcmp

from fasttree._kernels.common.sorting cimport sort_by_key
from fasttree._kernels.common.workspace cimport poll, take, take_zeros
from fasttree._kernels.histogram.occupied cimport sums_of

# What rounding can leave of a sum of zeros, for each row, or take from a prediction, as a share of it.
cdef double ROUNDING = 4 * DBL_EPSILON
# Below this share of the node's impurity, what a split leaves of it is rounding.
cdef double LEAST_IMPURITY = 2.0 ** -36
# Rough cycles to screen one cut in a group: for each channel without and with logarithms, and for two classes in all.
cdef double SCREEN_COST = 3
cdef double LOG_SCREEN_COST = 12
cdef double TWO_CLASS_COST = 5

cdef enum:
    # The two-class screen's formula cancels, and past this many rows its error outgrows the bound.
    MAX_TWO_CLASS_ROWS = 1 << 22
    # From this many classes, screening every class at each cut costs more than sweeping a bin's rows first.
    MIN_SWEPT_CLASSES = 12

include "squares.pxi"
include "poisson.pxi"
include "entropy.pxi"
include "absolute.pxi"
include "chance.pxi"


cdef const Criterion* find_criterion(const char* name, bint has_classes) noexcept nogil:
    """NULL if there is none of that name. Several outputs of classes come as one-hot numbers, without `has_classes`."""
    if strcmp(name, "gini") == 0 or strcmp(name, "squared_error") == 0:
        return &SQUARED_ERROR
    if strcmp(name, "entropy") == 0:
        return &CLASS_ENTROPY if has_classes else &ONE_HOT_ENTROPY
    if strcmp(name, "plain_log_entropy") == 0:
        return &PLAIN_LOG_ENTROPY
    if strcmp(name, "gain_ratio") == 0:
        return &GAIN_RATIO
    if strcmp(name, "poisson") == 0:
        return &POISSON
    return &ABSOLUTE_ERROR if strcmp(name, "absolute_error") == 0 else NULL


cdef double gain_by_excesses(const NodeStats* stats, const double* sums, double weight) noexcept nogil:
    """A `branch_gain` for any criterion that has an `excess_gain`."""
    cdef double gain = 0
    cdef int64_t k
    for k in range(stats.first_scored, stats.first_scored + stats.n_scored):
        gain += stats.criterion.excess_gain(stats, k, excess_of(stats, k, sums[k], weight), weight)
    return gain


cdef inline bint may_screen_two_classes(const NodeStats* stats) noexcept nogil:
    return has_class_counts(stats) and stats.n_scored == 2 and stats.n_rows <= MAX_TWO_CLASS_ROWS


cdef bint keeps_order(const NodeStats* stats, int direction, double left, double right, double* middle) noexcept nogil:
    """Whether children with these predictions, in the node's scale, meet a monotonic constraint."""
    cdef double lower = stats.limits.lower, upper = stats.limits.upper
    if (right - left) * direction < 0:
        return False
    if not stats.channels.by_class and stats.criterion.custom == NULL:
        left = stats.scale.centres[0] + left / stats.scale.target
        right = stats.scale.centres[0] + right / stats.scale.target
    middle[0] = min(max(left / 2 + right / 2, lower), upper)
    return min(left, right) >= lower - ROUNDING * fabs(lower) and max(left, right) <= upper + ROUNDING * fabs(upper)


cdef bint values_keep_order(const NodeStats* stats, int direction, const double* left, double* middle) noexcept nogil:
    """Under a caller's criterion, whose values are in the caller's units."""
    cdef double sides[2 * MAX_SUMS]
    cdef double left_value, right_value
    fill_sides(stats, left + stats.first_scored, 1, sides)
    return (
        call_value(stats.criterion.custom, sides, &left_value)
        and call_value(stats.criterion.custom, sides + stats.n_scored, &right_value)
        and isfinite(left_value - right_value)
        and keeps_order(stats, direction, left_value, right_value, middle)
    )


cdef bint sums_keep_order(const NodeStats* stats, int direction, const double* left, double* middle) noexcept nogil:
    if stats.criterion.custom != NULL:
        return values_keep_order(stats, direction, left, middle)
    cdef double left_weight = weight_in(stats, left), left_sum = left[stats.first_scored]
    cdef double right_sum = scored_channels(stats).total - left_sum
    cdef double l2 = scaled_l2(stats), right_weight = stats.weight - left_weight
    return keeps_order(stats, direction, left_sum / (left_weight + l2), right_sum / (right_weight + l2), middle)


cdef double likelihood_gain(const NodeStats* stats, const double* sums) noexcept nogil:
    """A branch's part of what weigh_split takes."""
    if stats.channels.by_class:
        return negative_entropy(stats, sums, weight_in(stats, sums))
    return branch_gain(stats, sums)


cdef double weigh_split(const NodeStats* stats, double gain, int64_t n_branches) noexcept nogil:
    """The log likelihood, up to a constant, less a penalty for each branch. It is infinite if each has one class."""
    cdef double left_over, penalty = (1 + 0.5 * count_dimensions(stats)) * log(stats.n_rows) * n_branches
    if stats.channels.by_class:
        left_over = -gain / stats.weight
        return -left_over * M_LN2 * stats.n_rows - penalty if left_over > LEAST_IMPURITY else INFINITY
    left_over = max(1 - gain / stats.impurity, LEAST_IMPURITY)
    return -0.5 * stats.n_rows * stats.n_scored * log(left_over) - penalty


cdef inline double class_term(bint is_quadratic, double count) noexcept nogil:
    return count * count if is_quadratic else x_log2_x(count)


cdef bint may_gain(
    const NodeStats* stats, double* left, const Keyed* items, int64_t n_items, double gain
) noexcept nogil:
    """False only if no cut among these rows comes near the gain. It uses up `left`, the sums before the first row.

    A row changes one class, so with many classes each cut takes far fewer steps here than in the screen.
    """
    cdef const Channel* classes = stats.channels.at
    cdef bint is_quadratic = stats.criterion.is_quadratic
    cdef double score, right, n_right, left_terms = 0, right_terms = 0, n_left = weight_in(stats, left)
    cdef double least_score = gain + stats.screen.unsplit_score - stats.screen.error
    cdef int64_t i, k, half, length
    cdef bint is_sum_of_terms = is_quadratic or (stats.criterion.is_entropy and not stats.criterion.is_ratio)
    if not (is_sum_of_terms and has_class_counts(stats) and stats.n_scored >= MIN_SWEPT_CLASSES):
        return True
    for k in range(stats.n_scored):
        left_terms += class_term(is_quadratic, left[k])
        right_terms += class_term(is_quadratic, classes[k].total - left[k])
    for i in range(n_items - 1):
        k, length = 0, stats.n_scored
        while length > 1:
            half = length >> 1
            k, length = k + half * (classes[k + half].start <= items[i].index), length - half
        right = classes[k].total - left[k]
        left_terms += class_term(is_quadratic, left[k] + 1) - class_term(is_quadratic, left[k])
        right_terms += class_term(is_quadratic, right - 1) - class_term(is_quadratic, right)
        left[k], n_left, n_right = left[k] + 1, n_left + 1, stats.n_rows - n_left - 1
        if is_quadratic:
            score = left_terms / n_left + right_terms / n_right
        else:
            score = left_terms + right_terms - x_log2_x(n_left) - x_log2_x(n_right)
        if score >= least_score:
            return True
    return False
