# A node whose rows are on several machines: each measures its part, and the merged totals stand for the rows.

cdef inline double* values_of(const NodeTotals* totals) noexcept nogil:
    return <double*>(totals + 1)


cdef inline int64_t label_of(const NodeStats* stats, const Channel* scored) noexcept nogil:
    """Its class, or its output."""
    return scored.stored_slot if has_class_counts(stats) else scored.stored_slot // 2


cdef int measure_part(
    const Targets* targets, const LeafParams* params, const row_t* rows, int64_t n_rows, Scratch scratch,
    NodeTotals* totals
) except -1 nogil:
    """The totals of some of a node's rows. They come in as zeros."""
    cdef double* values = values_of(totals)
    cdef double* row_weights = values + count_values(targets)
    cdef Scale unscaled = Scale(0, NULL, 0, 0)
    cdef const Channel* channel
    cdef NodeStats stats
    cdef Summary summary
    cdef int64_t k, label
    gather_channels(targets, rows, n_rows, &unscaled, False, &scratch, &stats)
    summarise(targets, &stats, &scratch, &summary)
    totals.n_rows, totals.n_distinct_rows, totals.weight = n_rows, stats.n_distinct_rows, summary.weight
    totals.n_zeros = targets.criterion.needs_positive_means and has_zero_target(&stats)
    totals.impurity, totals.variance = summary.impurity, summary.variance
    totals.spread, totals.span = summary.spread, summary.span
    if params.category_penalty and (targets.weights != NULL or targets.repeats_rows):
        find_row_weights(&stats)
    for k in range(stats.n_scored):
        channel, label = &scored_channels(&stats)[k], summary.shares[k].label
        row_weights[label] = channel.row_weight / (1 if targets.weights == NULL else stats.scale.weight)
        if has_class_counts(&stats):
            values[label] = channel.total
        else:
            values[label] = summary.shares[k].value * (summary.weight if stats.channels.by_class else 1)
    return 0


cdef void add_class_counts(const NodeStats* stats, const double* sums, NodeTotals* totals) noexcept nogil:
    """Where classes are unweighted and no row repeats, a histogram's sums tell all the totals that matter."""
    cdef int64_t k
    for k in range(stats.channels.n):
        values_of(totals)[label_of(stats, &stats.channels.at[k])] += sums[k]
        totals.n_rows += sums[k]
    totals.n_distinct_rows = totals.weight = totals.n_rows


cdef bint fit_scale_to_totals(const Targets* targets, const NodeTotals* totals, Scale* scale) noexcept nogil:
    """Return whether the node has taken a scale of its own. Its centres then point into the totals."""
    cdef double spread = totals.spread * totals.weight
    if targets.n_classes == 0 and totals.span == 0:
        return False
    cdef bint is_rescaled = targets.weights != NULL and fit_weight_scale(scale, totals.weight)
    if targets.weights != NULL:  # Quantising may add to each weight.
        spread = totals.spread * (totals.weight * scale.weight)
        spread += quantum() * totals.n_rows * targets.n_outputs * totals.span
    if targets.n_classes == 0 and (is_rescaled or needs_new_scale(spread * scale.target)):
        scale.centres, scale.target, is_rescaled = values_of(totals), scale_for(spread), True
    return is_rescaled


cdef int summarise_totals(
    const Targets* targets, const NodeTotals* totals, const Scale* scale, Scratch* scratch, NodeStats* stats,
    Summary* summary
) except -1 nogil:
    """As gather_channels and summarise. The channels hold no rows."""
    cdef const double* values = values_of(totals)
    cdef const double* weights = NULL if targets.weights == NULL else <double*>take(scratch, 0)
    cdef Share* shares = <Share*>take(scratch, (count_values(targets) + 1) * sizeof(Share))
    cdef int64_t k, n_shares = 0
    gather_channels(targets, NULL, 0, scale, False, scratch, stats)
    stats.n_rows, stats.n_distinct_rows = <int64_t>totals.n_rows, <int64_t>totals.n_distinct_rows
    for k in range(count_values(targets)):
        shares[n_shares] = Share(k, values[k])
        n_shares += targets.n_classes == 0 or values[k] > 0
    if targets.n_classes == 0:
        summary[0] = Summary(
            totals.weight, totals.impurity, shares, n_shares, totals.span == 0, totals.spread, totals.span,
            totals.variance
        )
        return 0
    for k in range(n_shares):
        add_channel(&stats.channels, 0, 0, weights, shares[k].label if weights == NULL else 1 + 2 * shares[k].label)
    stats.n_scored, stats.channels.n_counts = n_shares, n_shares if weights == NULL else 1
    summary[0] = Summary(0, 0, shares, n_shares, False, 0, 0, 0)
    summarise_classes(targets.criterion, summary)
    return 0


cdef void prepare_from_totals(
    const Targets* targets, const LeafParams* params, double lower, double upper, const NodeTotals* totals,
    const double* sums, NodeStats* stats
) noexcept nogil:
    """As prepare_search. `sums` has each channel's over the whole node, from its histogram."""
    cdef const double* row_weights = values_of(totals) + count_values(targets)
    cdef double by_weight = 1 if targets.weights == NULL else stats.scale.weight, by_target = stats.scale.target
    cdef Channel* channel
    cdef int64_t k
    for k in range(stats.channels.n):
        stats.channels.at[k].total, stats.channels.at[k].n_rows = sums[k], <int32_t>sums[k]
    stats.weight, stats.gain_unit = weight_in(stats, sums), 1 / by_weight
    for k in range(stats.n_scored):
        channel = &scored_channels(stats)[k]
        if targets.weights != NULL or targets.repeats_rows:
            channel.row_weight = row_weights[label_of(stats, channel)] * by_weight
        if targets.n_classes == 0:
            channel.centre = stats.scale.centres[k] * by_target
            channel.mean = channel.centre + channel.total / stats.weight
    if targets.n_classes == 0:
        stats.variance = totals.variance * by_target * by_target
        stats.impurity = totals.impurity / targets.impurity_unit * by_target * (totals.weight * by_weight)
        stats.gain_unit *= targets.impurity_unit / by_target
        if targets.criterion.is_quadratic:
            stats.impurity, stats.gain_unit = stats.impurity * by_target, stats.gain_unit / by_target
    set_limits(targets, params, lower, upper, totals.n_zeros > 0, stats)
