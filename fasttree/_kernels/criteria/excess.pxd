# What bounds a gain by the excesses of one side alone, so that a search can pass over most sparse features.
#
# If that side weighs w of the node's W, squared error gains |excess|² / w × W / (W - w).

from libc.math cimport INFINITY, M_LOG2E, fabs, log2
from libc.stdint cimport int32_t, int64_t

from fasttree._kernels.criteria.criterion cimport DEVIANCE, ENTROPY, NodeStats, divisor_of, scored_channels, x_log2_x
from fasttree._kernels.histogram.histogram cimport Channel


cdef enum:
    # Past this, the squares bound of entropy lets through so many cuts that following the entropy itself is quicker.
    MAX_GAIN_PER_SQUARE = 32


cdef struct GainBound:
    # No split scores more than the first times its gain in squared error, nor the second times the weight of a side.
    double per_square
    double per_weight


cdef inline const double* row_weights(const NodeStats* stats) noexcept nogil:
    """By position, in the node's scale. NULL if all are 1."""
    if stats.channels.by_class:
        return scored_channels(stats).values
    if stats.weight_channel == NULL:
        return NULL
    return stats.weight_channel.values


cdef inline void add_weights(
    const NodeStats* stats, const double* sums, const int32_t* places, int64_t n, double* weights
) noexcept nogil:
    """Add weight_in of sums[place][channel] for each of n places."""
    cdef int64_t i, k, n_channels = stats.channels.n
    if stats.channels.by_class:
        sums += stats.first_scored
    elif stats.weight_channel != NULL:
        sums += n_channels - 1
    for k in range(stats.n_scored if stats.channels.by_class else 1):
        for i in range(n):
            weights[i] += sums[places[i] * n_channels + k]


cdef inline GainBound bound_gains(const NodeStats* stats) noexcept nogil:
    """A deviance is below Pearson's statistic. A row gains the most entropy if it is of the rarest class."""
    cdef const Channel* channels = scored_channels(stats)
    cdef double mean, least = INFINITY
    cdef int64_t k
    if stats.criterion.is_quadratic or stats.criterion.has_hessians:  # l2 only lowers a gain.
        return GainBound(1, INFINITY)
    if stats.criterion.is_ratio or stats.criterion.screen not in (ENTROPY, DEVIANCE):
        return GainBound(INFINITY, INFINITY)
    for k in range(stats.n_scored):
        mean = channels[k].total / stats.weight if stats.channels.by_class else channels[k].mean
        least = min(least, mean) if mean > 0 else least
    if stats.channels.by_class:
        return GainBound(stats.screen.entropy_per_gini or M_LOG2E / least, M_LOG2E - log2(least))
    return GainBound(1 / least if least < INFINITY else INFINITY, INFINITY)


cdef inline double hurdle_for(const NodeStats* stats, GainBound bound, double score) noexcept nogil:
    """The gain in squared error that it takes to tie with a score, less a share for rounding."""
    return max(score - 2 * stats.tie, 0) / bound.per_square * (1 - 2.0 ** -20)


cdef inline double least_weight(const NodeStats* stats, GainBound bound, double radius, double score) noexcept nogil:
    """The weight that a side needs for that, if no row is farther than `radius` from the means."""
    cdef double hurdle = hurdle_for(stats, bound, score)
    if hurdle == 0:
        return 0
    return hurdle * max(stats.weight / (radius * radius * stats.weight + hurdle), bound.per_square / bound.per_weight)


cdef inline bint follows_entropy(const NodeStats* stats, GainBound bound) noexcept nogil:
    return stats.criterion.is_entropy and bound.per_square > <double>MAX_GAIN_PER_SQUARE


cdef inline double entropy_step(double total, double before, double weight) noexcept nogil:
    """What a class's terms change by when some of its weight joins a side."""
    return x_log2_x(before + weight) - x_log2_x(before) + (x_log2_x(total - before - weight) - x_log2_x(total - before))


cdef inline bint entropy_may_tie(
    const NodeStats* stats, double steps, int64_t n_steps, double weight, double unsplit, double score
) noexcept nogil:
    """From the sum of a side's steps, each of which has its rounding. `unsplit` is x log x of the node's weight."""
    cdef double gain = steps + unsplit - x_log2_x(weight) - x_log2_x(stats.weight - weight)
    cdef double rounding = (n_steps + 8) * 2.0 ** -46 * (fabs(unsplit) + 32 * stats.weight)
    return not gain + rounding < (score - 2 * stats.tie) * divisor_of(stats, weight)


cdef inline void complete_sums(const NodeStats* stats, double n_rows, double weight, double* sums) noexcept nogil:
    """Fill in the channels that are not scored."""
    if stats.first_scored:
        sums[0] = n_rows
    if stats.weight_channel != NULL:
        sums[stats.channels.n - 1] = weight
