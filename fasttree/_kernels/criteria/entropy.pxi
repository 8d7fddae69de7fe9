# The entropy of classes in bits, and gain ratio.

cdef double ROUGH_LOG_ERROR = 1.6e-5

cdef int count
for count in range(1, TABLE_SIZE):
    X_LOG2_X[count] = count * log2(count)


cdef double entropy_split_gain(const NodeStats* stats, const double* left, double left_weight) noexcept nogil:
    cdef double total = 0
    cdef int64_t k
    for k in range(stats.first_scored, stats.channels.n):
        total += x_log2_x(left[k]) + x_log2_x(stats.channels.at[k].total - left[k])
    return max(0.0, stats.impurity + (total - (x_log2_x(left_weight) + x_log2_x(stats.weight - left_weight))))


cdef inline double negative_entropy(const NodeStats* stats, const double* sums, double weight) noexcept nogil:
    """Times the weight."""
    cdef double total = 0
    cdef int64_t k
    for k in range(stats.first_scored, stats.channels.n):
        total += x_log2_x(sums[k])
    return total - x_log2_x(weight)


cdef double entropy_branch_gain(const NodeStats* stats, const double* sums, double weight) noexcept nogil:
    # Terms of x log x cancel, which would show in the gain ratio of a branch that weighs next to nothing.
    if stats.criterion.is_ratio and not has_class_counts(stats):
        return gain_by_excesses(stats, sums, weight)
    return negative_entropy(stats, sums, weight) + weight * (stats.impurity / stats.weight)


cdef double entropy_excess_gain(const NodeStats* stats, int64_t channel, double excess, double weight) noexcept nogil:
    return deviance_from(weight * (stats.channels.at[channel].total / stats.weight), excess) * M_LOG2E


cdef double entropy_most_gain(const NodeStats* stats, const FeatureHistogram* bins) noexcept nogil:
    cdef double total = 0
    cdef int64_t bin
    for bin in range(bins.n):
        total += negative_entropy(stats, sums_of(bins, bin), weight_in(stats, sums_of(bins, bin)))
    return total - stats.screen.unsplit_score


cdef double entropy_impurity(double share) noexcept nogil:
    return -x_log2_x(share)


cdef inline double rough_log_error(const NodeStats* stats) noexcept nogil:
    """What the screen's polynomial logarithm can do to a score, twice over."""
    return 4 * ROUGH_LOG_ERROR * stats.weight


cdef inline double bound_entropy_by_gini(double one, double other) noexcept nogil:
    """For each unit of Gini gain, a branch gains the most entropy if it holds the commoner class alone."""
    cdef double rare = min(one, other), common = max(one, other), total = one + other
    return log1p(rare / common) * M_LOG2E * total * total / (2 * rare * rare)


cdef double prepare_entropy(NodeStats* stats) noexcept nogil:
    cdef const Channel* channels = scored_channels(stats)
    cdef Screen* screen = &stats.screen
    cdef double total = 0, magnitude = fabs(x_log2_x(stats.weight)) + stats.weight * (1 + log2(stats.n_scored))
    cdef int64_t k
    for k in range(stats.n_scored):
        total += x_log2_x(channels[k].total)
    stats.impurity = x_log2_x(stats.weight) - total
    screen.offset = screen.unsplit_score = -stats.impurity
    screen.error = magnitude * float32_error(stats) + rough_log_error(stats)
    if stats.n_scored == 2 and not stats.criterion.is_ratio:
        screen.entropy_per_gini = bound_entropy_by_gini(channels[0].total, channels[1].total)
    screen.is_two_class = (
        screen.entropy_per_gini > 0 and stats.limits.monotonic_cst == NULL and may_screen_two_classes(stats)
    )
    screen.cost = TWO_CLASS_COST if screen.is_two_class else (stats.n_scored + 1) * LOG_SCREEN_COST
    return magnitude


cdef Hurdle entropy_hurdle(const NodeStats* stats, double gain) noexcept nogil:
    cdef double per_gini = stats.screen.entropy_per_gini
    cdef double slack = rough_log_error(stats) + 2 * float32_error(stats) * stats.weight * (2 + log2(stats.n_scored))
    # The squares bound is much the cheaper, and with two classes it rules out most bins first.
    cdef Hurdle hurdle = squares_hurdle(stats, gain / per_gini if per_gini > 0 else 0)
    if stats.criterion.is_ratio and gain > 0:
        hurdle.ratio, gain = gain, gain * x_log2_x(stats.weight) - stats.screen.entropy_error
    hurdle.has_entropy_score, hurdle.entropy_score = True, gain + stats.screen.unsplit_score - slack
    return hurdle


cdef Criterion CLASS_ENTROPY
CLASS_ENTROPY.split_gain, CLASS_ENTROPY.branch_gain = entropy_split_gain, entropy_branch_gain
CLASS_ENTROPY.excess_gain, CLASS_ENTROPY.most_gain = entropy_excess_gain, entropy_most_gain
CLASS_ENTROPY.class_impurity = entropy_impurity
CLASS_ENTROPY.prepare, CLASS_ENTROPY.hurdle, CLASS_ENTROPY.screen = prepare_entropy, entropy_hurdle, ENTROPY
CLASS_ENTROPY.is_additive = CLASS_ENTROPY.is_entropy = True


cdef double branch_information(double weight, double rest) noexcept nogil:
    """A branch's part of the split information, times the node's weight."""
    return weight * log1p(rest / weight) * M_LOG2E


cdef double ratio_split_gain(const NodeStats* stats, const double* left, double left_weight) noexcept nogil:
    return split_gain_by_excesses(stats, left, left_weight) / split_information(left_weight, stats.weight - left_weight)


cdef double prepare_ratio(NodeStats* stats) noexcept nogil:
    cdef Screen* screen = &stats.screen
    prepare_entropy(stats)
    screen.entropy_error, screen.error, screen.offset, screen.gives_limits = screen.error, float32_error(stats), 0, True
    return 1


cdef Criterion GAIN_RATIO = CLASS_ENTROPY
GAIN_RATIO.split_gain, GAIN_RATIO.most_gain, GAIN_RATIO.prepare = ratio_split_gain, NULL, prepare_ratio
GAIN_RATIO.is_ratio = True


cdef inline double x_log_x(double x) noexcept nogil:
    return x * log(x) if x > 0 else 0


cdef double plain_log_split_gain(const NodeStats* stats, const double* left, double left_weight) noexcept nogil:
    """As a textbook computes it, with libm's log for each class on each side. It is the yardstick for the screen."""
    cdef double total = 0
    cdef int64_t k
    for k in range(stats.first_scored, stats.channels.n):
        total += x_log_x(left[k]) + x_log_x(stats.channels.at[k].total - left[k])
    total -= x_log_x(left_weight) + x_log_x(stats.weight - left_weight)
    return max(0.0, stats.impurity + total * M_LOG2E)


cdef Criterion PLAIN_LOG_ENTROPY = CLASS_ENTROPY
PLAIN_LOG_ENTROPY.split_gain, PLAIN_LOG_ENTROPY.screen = plain_log_split_gain, NO_SCREEN
PLAIN_LOG_ENTROPY.excess_gain = NULL
