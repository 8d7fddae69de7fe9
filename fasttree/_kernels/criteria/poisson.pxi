# Half the Poisson deviance. On one-hot labels it is their entropy, in nats.

cdef enum:
    LAST_SERIES_POWER = 8

# Below this, the closed form of the deviance cancels, and its series is exact to float64.
cdef double MAX_SERIES_EXCESS = 2.0 ** -7
# As a share of the impurity: twice the rough deviance's 0.2%, and more for means far from their centre.
cdef double DEVIANCE_SCREEN_ERROR = 2.0 ** -6
# An output whose scaled sum is below this is mostly rounding beside the others. Its mean is set to 0, to leave it out.
cdef double MIN_DEVIANCE_SUM = 2.0 ** -40


cdef double relative_deviance(double excess) noexcept nogil:
    """That of 1 + excess from 1."""
    cdef double series = 0
    cdef int power
    if fabs(excess) >= MAX_SERIES_EXCESS:
        return 1 if excess <= -1 else (1 + excess) * log1p(excess) - excess
    for power in range(LAST_SERIES_POWER, 1, -1):
        series = 1.0 / (power * (power - 1)) - excess * series
    return series * excess * excess


cdef inline double deviance_from(double expected, double excess) noexcept nogil:
    """For the sake of bounds, it goes on rising past the least excess that there can be."""
    if expected == 0:
        return 0
    return -excess if -excess > expected else expected * relative_deviance(excess / expected)


cdef double deviance_excess_gain(const NodeStats* stats, int64_t channel, double excess, double weight) noexcept nogil:
    return deviance_from(weight * stats.channels.at[channel].mean, excess)


cdef double split_gain_by_excesses(const NodeStats* stats, const double* left, double left_weight) noexcept nogil:
    cdef double excess, left_gain, gain = 0, right_weight = stats.weight - left_weight
    cdef const Criterion* criterion = stats.criterion
    cdef int64_t k
    for k in range(stats.first_scored, stats.first_scored + stats.n_scored):
        excess = (left[k] * right_weight - (stats.channels.at[k].total - left[k]) * left_weight) / stats.weight
        left_gain = criterion.excess_gain(stats, k, excess, left_weight)
        gain += left_gain + criterion.excess_gain(stats, k, -excess, right_weight)
    return gain


cdef bint has_positive_means(const NodeStats* stats, const double* sums, double weight, bint of_rest) noexcept nogil:
    """Of the rows that have these sums, or of the node's others."""
    cdef double total, n_rows = stats.n_rows - sums[0] if of_rest else sums[0]
    cdef const Channel* channel
    cdef int64_t k
    weight = stats.weight - weight if of_rest else weight
    for k in range(stats.first_scored, stats.first_scored + stats.n_scored):
        channel = &stats.channels.at[k]
        total = channel.total - sums[k] if of_rest else sums[k]
        if channel.mean != 0 and not total + channel.centre * weight > n_rows * ROUNDING:
            return False
    return True


cdef double add_deviances(const NodeStats* stats, const double* targets, double mean) noexcept nogil:
    if mean <= 0:
        return 0
    # Counts and one-hot labels are mostly 0 or 1, which need no logarithm of their own.
    cdef double target, total = 0, at_one = relative_deviance((1 - mean) / mean)
    cdef int64_t i
    for i in range(stats.n_rows):
        target = targets[i]
        total += (1 if stats.weight_channel == NULL else stats.weight_channel.values[i] * stats.scale.weight) * (
            1 if target == 0 else at_one if target == 1 else relative_deviance((target - mean) / mean)
        )
    return total * mean


cdef double prepare_deviance(NodeStats* stats) noexcept nogil:
    cdef Channel* channels = scored_channels(stats)
    cdef int64_t k
    for k in range(stats.n_scored):
        if channels[k].mean * stats.weight < MIN_DEVIANCE_SUM:
            channels[k].mean = 0
    stats.screen.error = stats.impurity * DEVIANCE_SCREEN_ERROR
    stats.screen.cost = (stats.n_scored + 1) * LOG_SCREEN_COST
    return stats.impurity


cdef Hurdle deviance_hurdle(const NodeStats* stats, double gain) noexcept nogil:
    """A split gains at most what it takes off the squared error, over the mean."""
    cdef double least_mean = INFINITY
    cdef int64_t k
    for k in range(stats.n_scored):
        if scored_channels(stats)[k].mean > 0:
            least_mean = min(least_mean, scored_channels(stats)[k].mean)
    return squares_hurdle(stats, gain * least_mean)


cdef Criterion ONE_HOT_ENTROPY
ONE_HOT_ENTROPY.split_gain, ONE_HOT_ENTROPY.branch_gain = split_gain_by_excesses, gain_by_excesses
ONE_HOT_ENTROPY.excess_gain, ONE_HOT_ENTROPY.target_impurity = deviance_excess_gain, add_deviances
ONE_HOT_ENTROPY.prepare, ONE_HOT_ENTROPY.hurdle, ONE_HOT_ENTROPY.screen = prepare_deviance, deviance_hurdle, DEVIANCE
ONE_HOT_ENTROPY.is_additive = True

cdef Criterion POISSON = ONE_HOT_ENTROPY
POISSON.needs_positive_means = True
