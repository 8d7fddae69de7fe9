# Categories are ordered by their targets' means, and judged by their targets' variance. Statistics of unknown meaning
# have neither. In their place stands each row's influence: how far it moves the node's value, to first order. That is
# linear in the statistics, so a category's follows from its sums. For a mean, it is the target itself.

cdef enum:
    # A value of more numbers is judged by so many, evenly spaced.
    MAX_INFLUENCES = 8

# The step by which slopes are measured, in a sum's units.
cdef double SLOPE_STEP = 2.0 ** -24


cdef inline int64_t spaced(int64_t i, int64_t n_chosen, int64_t n) noexcept nogil:
    return (2 * i + 1) * n // (2 * n_chosen)


cdef int measure_slopes(const NodeStats* stats, int64_t n_chosen, Scratch scratch, double* slopes) except -1 nogil:
    """slopes[chosen output][statistic], which come in as zeros, and stay so wherever the value fails."""
    cdef const Custom* custom = stats.criterion.custom
    cdef double* sums = <double*>take(&scratch, custom.n_sums * sizeof(double))
    cdef double* before = <double*>take(&scratch, 2 * custom.n_outputs * sizeof(double))
    cdef double* after = before + custom.n_outputs
    cdef double total, rise
    cdef int64_t j, k
    for k in range(custom.n_sums):
        sums[k] = scored_channels(stats)[k].total * stats.scale.centres[k]
    for k in range(custom.n_sums if call_value(custom, sums, before) else 0):
        total = sums[k]
        sums[k] = total + SLOPE_STEP * stats.scale.centres[k]
        for j in range(n_chosen if call_value(custom, sums, after) else 0):
            rise = after[spaced(j, n_chosen, custom.n_outputs)] - before[spaced(j, n_chosen, custom.n_outputs)]
            slopes[j * custom.n_sums + k] = rise / SLOPE_STEP if isfinite(rise) else 0
        sums[k] = total
    return 0


cdef int measure_influences(const NodeStats* stats, Scratch scratch, Influence* influence) except -1 nogil:
    """Lay out their channels, with their means and variance. The count and the weight are the node's own."""
    cdef NodeStats* own = &influence.stats
    cdef const double* weights = NULL if stats.weight_channel == NULL else <double*>stats.weight_channel.values
    cdef double* by_row = <double*>take(&scratch, stats.n_rows * sizeof(double))
    cdef const Channel* channel
    cdef double slope, mean, weight
    cdef int64_t i, j, k
    own.channels.n, own.variance = stats.channels.n - stats.n_scored + own.n_scored, 0
    for j in range(own.n_scored):
        mean = 0
        memset(by_row, 0, stats.n_rows * sizeof(double))
        for k in range(stats.n_scored):
            channel, slope = &scored_channels(stats)[k], influence.slopes[j * stats.n_scored + k]
            mean += slope * channel.total / stats.weight
            for i in range(stats.n_rows if slope else 0):
                by_row[i] += slope * channel.values[i]
        for i in range(stats.n_rows):
            weight = 1 if weights == NULL else weights[i]
            own.variance += (by_row[i] - mean * weight) * (by_row[i] - mean * weight) / weight / stats.weight
        scored_channels(own)[j].mean, scored_channels(own)[j].row_weight = mean, scored_channels(stats).row_weight
    return 0


cdef int find_influence(NodeStats* stats, Scratch* scratch) except -1 nogil:
    """From quantised channels. Where the value has no slope, as a choice has none, the statistics stand for it."""
    cdef Influence* influence = <Influence*>take(scratch, sizeof(Influence))
    cdef NodeStats* own = &influence.stats
    cdef int64_t j, n_sums = stats.n_scored
    own[0] = stats[0]
    own.channels.at = <Channel*>take_zeros(scratch, (1 + MAX_INFLUENCES) * sizeof(Channel))
    own.n_scored = min(stats.criterion.custom.n_outputs, <int64_t>MAX_INFLUENCES)
    influence.slopes = <double*>take_zeros(scratch, own.n_scored * n_sums * sizeof(double))
    measure_slopes(stats, own.n_scored, scratch[0], influence.slopes)
    measure_influences(stats, scratch[0], influence)
    if not 0 < own.variance < INFINITY:
        own.n_scored = min(n_sums, <int64_t>MAX_INFLUENCES)
        influence.slopes = <double*>take_zeros(scratch, own.n_scored * n_sums * sizeof(double))
        for j in range(own.n_scored):
            influence.slopes[j * n_sums + spaced(j, own.n_scored, n_sums)] = 1
        measure_influences(stats, scratch[0], influence)
    stats.influence = influence
    return 0


cdef const FeatureHistogram* as_influences(
    const NodeStats* stats, const FeatureHistogram* bins, Scratch* scratch
) except NULL nogil:
    """The bins in the channels of `as_targets(stats)`."""
    if stats.influence == NULL:
        return bins
    cdef const NodeStats* own = &stats.influence.stats
    cdef FeatureHistogram* projected = <FeatureHistogram*>take(scratch, sizeof(FeatureHistogram))
    cdef const double* sums
    cdef double* out
    cdef double weight, total
    cdef int64_t bin, j, k
    projected[0] = bins[0]
    projected.n_channels = own.channels.n
    projected.sums = <double*>take(scratch, bins.n * own.channels.n * sizeof(double))
    for bin in range(bins.n):
        sums, out = sums_of(bins, bin), sums_of(projected, bin)
        weight = weight_in(stats, sums)
        out[own.channels.n - 1], out[0] = weight, sums[0]
        for j in range(own.n_scored):
            total = 0
            for k in range(stats.n_scored):
                total += stats.influence.slopes[j * stats.n_scored + k] * sums[1 + k]
            out[1 + j] = total - scored_channels(own)[j].mean * weight
    return projected
