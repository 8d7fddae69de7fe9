"""From a node's rows to its statistics: gather its channels, summarise it, and prepare it for a search."""

from libc.math cimport INFINITY, ceil, fabs
from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from fasttree._kernels.bins.matrix cimport copy_rows
from fasttree._kernels.common.compiler cimport prefetch
from fasttree._kernels.common.workspace cimport MOVED_CELLS, poll, take
from fasttree._kernels.criteria.criterion cimport (
    NO_SCREEN, LeafLimits, Screen, excess_of, find_medians, has_class_counts, quantised, quantum, rank_rows,
    scaled_weight, scored_channels, weight_in
)
from fasttree._kernels.criteria.custom cimport find_influence, find_unbeatable, find_value, measure_sums, quantise_sums
from fasttree._kernels.histogram.histogram cimport Channel

# Squares that have fallen this low would make loose bounds, since each is rounded up.
cdef double MIN_SCALED_SQUARES = 2.0 ** -20

cdef enum:
    # Gathering one value takes so little time that it must be prefetched this many rows ahead.
    AHEAD_ROWS = 64
    LINE_VALUES = 8


cdef struct Weights:
    # The gathered weights, which `scale` keeps from overflowing in a product. NULL if all are 1.
    const double* values
    double scale
    double total  # Scaled.


cdef int64_t count_stored_slots(const Targets* targets, bint with_squares) noexcept nogil:
    if targets.n_classes == 0:
        return 1 + 2 * (targets.n_outputs + (targets.weights != NULL) + with_squares)
    return targets.n_classes if targets.weights == NULL else 1 + 2 * targets.n_classes


cdef int take_targets(
    const Targets* targets, const row_t* rows, int64_t n, Scratch* scratch, Targets* copy
) except -1 nogil:
    """Those of a node's rows. They are in order of class, so a few reads tell every label."""
    cdef int64_t i, stop, start = 0
    cdef int32_t label
    cdef int32_t* labels
    copy[0] = targets[0]
    if targets.weights != NULL:
        copy.weights = <double*>copy_rows(targets.weights, sizeof(double), rows, n, scratch)
    if targets.n_classes == 0:
        copy.values = <double*>copy_rows(targets.values, targets.n_outputs * sizeof(double), rows, n, scratch)
        return 0
    copy.labels = labels = <int32_t*>take(scratch, n * sizeof(int32_t))
    while start < n:
        label, stop = targets.labels[rows[start]], end_of_class(targets.labels, rows, start, n)
        for i in range(start, stop):
            labels[i] = label
        start = stop
    return 0


cdef inline Channel* add_channel(
    Channels* channels, int64_t start, int64_t stop, const double* values, int64_t stored_slot
) noexcept nogil:
    cdef Channel* channel = &channels.at[channels.n]
    channel[0] = Channel(start, stop, values, stop - start, stop - start, channels.n_slots, stored_slot, 0, 0, 1)
    channels.n += 1
    channels.n_slots += 1 if values == NULL else 2
    return channel


cdef inline double* gather(
    const double* source, int64_t width, const row_t* rows, int64_t n, double* out
) noexcept nogil:
    """out[column][position] from source[row][column]. A pass takes the columns that fill a cache line."""
    cdef int64_t i, k, first = 0
    while first < width:
        for i in range(n):
            if i + AHEAD_ROWS < n:
                prefetch(source + rows[i + AHEAD_ROWS] * width + first)
                prefetch(source + rows[i + AHEAD_ROWS] * width + min(first + LINE_VALUES, width) - 1)
            for k in range(first, min(first + LINE_VALUES, width)):
                out[k * n + i] = source[rows[i] * width + k]
        first += LINE_VALUES
    return out


cdef inline int lay_out_channels(
    const Targets* targets, const row_t* rows, const double* weights, int64_t n, const Scale* scale, bint with_squares,
    Scratch* scratch, NodeStats* stats
) except -1 nogil:
    cdef int64_t k, stop, start = 0, n_outputs = targets.n_outputs
    cdef Channels* channels = &stats.channels
    # Besides the scored channels, there may be the count, the weight and the squares.
    cdef Channel* room = <Channel*>take(scratch, (targets.n_classes + n_outputs + 3) * sizeof(Channel))
    cdef double* values

    stats.criterion, stats.rows, stats.n_rows = targets.criterion, rows, n
    stats.scale, stats.weight_channel, stats.influence = scale[0], NULL, NULL
    channels[0] = Channels(room, 0, 0, 1, targets.n_classes > 0, False, False, NULL, NULL)
    if weights != NULL or not channels.by_class:
        add_channel(channels, 0, n, NULL, 0)
    stats.first_scored = channels.n

    if channels.by_class:
        while start < n:
            stop, k = end_of_class(targets.labels, rows, start, n), targets.labels[rows[start]]
            add_channel(channels, start, stop, weights, k if weights == NULL else 1 + 2 * k)
            start = stop
        stats.n_scored, channels.n_counts = channels.n - stats.first_scored, channels.n if weights == NULL else 1
        return 0

    values = <double*>take(scratch, (n_outputs + with_squares) * n * sizeof(double))
    if n_outputs == 1:  # This case is compiled apart.
        gather(targets.values, 1, rows, n, values)
    else:
        gather(targets.values, n_outputs, rows, n, values)
    for k in range(n_outputs):
        add_channel(channels, 0, n, values + k * n, channels.n_slots)
    stats.n_scored, channels.has_extra = n_outputs, with_squares
    if weights != NULL:
        stats.weight_channel = add_channel(channels, 0, n, weights, channels.n_slots)
    if with_squares:
        channels.at[channels.n] = Channel(
            0, n, values + n_outputs * n, 0, n, channels.n_slots, channels.n_slots, 0, 0, 1
        )
    return 0


cdef int gather_channels(
    const Targets* targets, const row_t* rows, int64_t n_rows, const Scale* scale, bint with_squares, Scratch* scratch,
    NodeStats* stats
) except -1 nogil:
    """Lay out the channels, with the rows' weights and targets as they are. `scale` is the parent's, or zeros."""
    cdef double* weights = NULL
    if targets.weights != NULL:
        weights = gather(targets.weights, 1, rows, n_rows, <double*>take(scratch, n_rows * sizeof(double)))
    return lay_out_channels(targets, rows, weights, n_rows, scale, with_squares, scratch, stats)


cdef int gather_weighted(
    const Targets* targets, const row_t* rows, const double* weights, int64_t n, double total, Scratch* scratch,
    NodeStats* stats
) except -1 nogil:
    """The quantised channels of classes, from rows that bring their own weights: by position, or NULL if all are 1."""
    cdef Scale scale = Scale(1, NULL, 0, 0)
    if weights != NULL:
        weights = <double*>memcpy(take(scratch, n * sizeof(double)), weights, n * sizeof(double))
        scale.weight = scale_for(total)
    lay_out_channels(targets, rows, weights, n, &scale, False, scratch, stats)
    stats.gain_unit = 1 / scale.weight
    quantise(stats)
    return 0


cdef int gather_plain_channels(
    const Targets* targets, const row_t* rows, int64_t n_rows, Scratch* scratch, Channels* channels, int64_t** places
) except -1 nogil:
    """Channels that add up to plain sums, in the caller's units, and the place of each among those.

    No child inherits their stored histogram, so it has no room for absent classes.
    """
    cdef Scale scale = Scale(0, NULL, 0, 0)
    cdef NodeStats stats
    cdef Channel* channel
    cdef int64_t i, k
    gather_channels(targets, rows, n_rows, &scale, False, scratch, &stats)
    channels[0], places[0] = stats.channels, <int64_t*>take(scratch, stats.channels.n * sizeof(int64_t))
    if targets.weights != NULL:  # Weights take the place of the count of rows.
        channels.at, channels.n, channels.n_counts = channels.at + 1, channels.n - 1, 0
    for k in range(channels.n):
        channel = &channels.at[k]
        channel.stored_slot = channel.slot
        if channels.by_class:
            places[0][k] = targets.labels[rows[channel.start]]
        elif stats.weight_channel == NULL:
            places[0][k] = k
        elif channel == stats.weight_channel:
            places[0][k] = 0
        else:
            places[0][k] = 1 + k
            for i in range(n_rows):
                (<double*>channel.values)[i] *= stats.weight_channel.values[i]
    return 0


cdef inline double weight_of(const Weights* weights, int64_t i) noexcept nogil:
    return 1 if weights.values == NULL else weights.values[i] * weights.scale


cdef inline double add_up(const Channel* channel) noexcept nogil:
    cdef double total = 0
    cdef int64_t i
    if channel.values == NULL:
        return channel.total
    for i in range(channel.start, channel.stop):
        total += channel.values[i]
    return total


cdef inline bint fit_weight_scale(Scale* scale, double weight) noexcept nogil:
    cdef bint is_rescaled = needs_new_scale(weight * scale.weight)
    if is_rescaled:
        scale.weight = scale_for(weight)
    return is_rescaled


cdef void summarise_classes(const Criterion* criterion, Summary* summary) noexcept nogil:
    """Its shares come in as weights."""
    cdef int64_t k
    for k in range(summary.n_shares):
        summary.weight += summary.shares[k].value
    for k in range(summary.n_shares):
        summary.shares[k].value /= summary.weight
        summary.impurity += criterion.class_impurity(summary.shares[k].value)
    summary.is_pure = summary.n_shares == 1


cdef inline double find_mean(const Channel* channel, const Weights* weights, double* mean) noexcept nogil:
    """Return the targets' range."""
    cdef const double* targets = channel.values
    cdef double lowest = targets[0], highest = targets[0], offset = 0, total = 0
    cdef int64_t i
    for i in range(channel.stop):
        offset += weight_of(weights, i) * (targets[i] - targets[0])
        total += weight_of(weights, i) * targets[i]
        lowest, highest = min(lowest, targets[i]), max(highest, targets[i])
    mean[0] = settle_mean(targets[0], offset, total, weights.total, lowest, highest)
    return highest - lowest


cdef const double* nearest_targets(
    const Targets* targets, const NodeStats* stats, const Share* means, double* distance
) noexcept nogil:
    """The targets of the row that is nearest to the means. As centres, they outlive the node."""
    cdef int64_t i, k, nearest = 0
    cdef double own
    distance[0] = INFINITY
    for i in range(stats.n_rows):
        own = 0
        for k in range(stats.n_scored):
            own += fabs(stats.channels.at[1 + k].values[i] - means[k].value)
        if own < distance[0]:
            nearest, distance[0] = i, own
    return targets.values + stats.rows[nearest] * targets.n_outputs


cdef int summarise_targets(
    const Targets* targets, NodeStats* stats, Scratch* scratch, Summary* summary
) except -1 nogil:
    cdef const Criterion* criterion = targets.criterion
    cdef const Channel* outputs = scored_channels(stats)
    cdef Scale* scale = &stats.scale
    cdef Weights weights = Weights(NULL, 1, stats.n_rows)
    cdef double span = 0, spread = 0, cost = 0, padding = 0, distance = 0, weight, deviation, prediction, unit
    cdef bint is_rescaled = False, takes_medians = not criterion.is_additive
    cdef const double* values
    cdef int64_t i, k

    summary.weight = stats.n_rows
    if stats.weight_channel != NULL:
        summary.weight = add_up(stats.weight_channel)
        is_rescaled = fit_weight_scale(scale, summary.weight)
        weights = Weights(stats.weight_channel.values, scale.weight, summary.weight * scale.weight)
        padding = quantum()  # The most that quantising adds to a weight.
    for k in range(stats.n_scored):
        summary.shares[k].label = k
        span = max(span, find_mean(&outputs[k], &weights, &summary.shares[k].value))
    summary.is_pure = span == 0
    if summary.is_pure:
        return is_rescaled
    if takes_medians:
        scale.centres, is_rescaled = find_medians(stats, scratch), True
        for k in range(stats.n_scored):
            summary.shares[k].value = scale.centres[k]

    # In units of the range, so that squares neither overflow nor vanish.
    unit = scale_for(span)
    for k in range(stats.n_scored):
        values, prediction = outputs[k].values, summary.shares[k].value
        for i in range(stats.n_rows):
            weight, deviation = weight_of(&weights, i), fabs(values[i] - prediction) * unit
            cost += weight * deviation * (1 if takes_medians else deviation)
            spread += (weight + padding) * deviation
    summary.spread, summary.span = spread / unit / weights.total, span
    if is_rescaled or needs_new_scale(spread / unit * scale.target):
        if not takes_medians:
            scale.centres = nearest_targets(targets, stats, summary.shares, &distance)
        scale.target = scale_for(spread / unit + distance * (weights.total + padding * stats.n_rows))
        scale.square, is_rescaled = 0, True

    summary.variance = cost / weights.total / unit / unit
    stats.variance = cost / weights.total * (scale.target / unit) * (scale.target / unit)
    if criterion.target_impurity != NULL:
        cost = 0
        for k in range(stats.n_scored):
            cost += criterion.target_impurity(stats, outputs[k].values, summary.shares[k].value) * unit
    summary.impurity = cost / weights.total / unit * targets.impurity_unit
    stats.impurity = cost * (scale.target / unit)
    stats.gain_unit = 1 / scale.target / weights.scale * targets.impurity_unit
    if criterion.is_quadratic:
        summary.impurity /= unit
        stats.impurity *= scale.target / unit
        stats.gain_unit /= scale.target
    return is_rescaled


cdef int summarise_custom(NodeStats* stats, Scratch* scratch, Summary* summary) except -1 nogil:
    cdef int64_t k, n_outputs = stats.criterion.custom.n_outputs
    cdef double* sums = <double*>take(scratch, (stats.n_scored + n_outputs) * sizeof(double))
    cdef bint is_rescaled = measure_sums(stats, scratch, sums, &summary.is_pure)
    find_value(stats.criterion.custom, sums, sums + stats.n_scored)
    summary.shares, summary.n_shares = <Share*>take(scratch, n_outputs * sizeof(Share)), n_outputs
    for k in range(n_outputs):
        summary.shares[k] = Share(k, sums[stats.n_scored + k])
    summary.weight = stats.n_rows if stats.weight_channel == NULL else add_up(stats.weight_channel)
    return (stats.weight_channel != NULL and fit_weight_scale(&stats.scale, summary.weight)) or is_rescaled


cdef inline int64_t count_distinct(const row_t* rows, int64_t n) noexcept nogil:
    cdef uint32_t n_repeats = 0
    cdef int64_t i
    for i in range(1, n):
        n_repeats += rows[i] == rows[i - 1]
    return n - n_repeats


cdef int summarise(const Targets* targets, NodeStats* stats, Scratch* scratch, Summary* summary) except -1 nogil:
    """Measure a node from its gathered channels. Return whether it has taken a scale of its own."""
    cdef const Channel* classes = scored_channels(stats)
    cdef int64_t k
    # Clipping may give a node of one class a second share.
    cdef Share* shares = <Share*>take(scratch, (stats.n_scored + 1) * sizeof(Share))
    summary[0] = Summary(0, 0, shares, stats.n_scored, False, 0, 0, 0)
    stats.n_distinct_rows = count_distinct(stats.rows, stats.n_rows) if targets.repeats_rows else stats.n_rows
    poll(scratch[0], stats.n_rows * targets.n_outputs * MOVED_CELLS)
    if targets.criterion.custom != NULL:
        return summarise_custom(stats, scratch, summary)
    if not stats.channels.by_class:
        return summarise_targets(targets, stats, scratch, summary)
    for k in range(stats.n_scored):
        summary.shares[k] = Share(targets.labels[stats.rows[classes[k].start]], add_up(&classes[k]))
    summarise_classes(targets.criterion, summary)
    cdef bint is_rescaled = targets.weights != NULL and fit_weight_scale(&stats.scale, summary.weight)
    stats.gain_unit = 1 if targets.weights == NULL else 1 / stats.scale.weight
    return is_rescaled


cdef void clip_prediction(const Targets* targets, double lower, double upper, Summary* summary) noexcept nogil:
    """Hold the target, or the first of two classes' shares, to what monotonic constraints allow."""
    cdef double first = summary.shares[0].value if summary.shares[0].label == 0 else 0
    cdef double clipped = min(max(first, lower), upper)
    if targets.n_classes:
        summary.shares[0], summary.shares[1], summary.n_shares = Share(0, clipped), Share(1, 1 - clipped), 2
    else:
        summary.shares[0].value = clipped


cdef void quantise(NodeStats* stats) noexcept nogil:
    """Bring the gathered weights and targets to the node's scale, and total each channel."""
    cdef Scale scale = stats.scale
    cdef const double* weights = NULL
    cdef double* values
    cdef Channel* channel
    cdef double total, centre
    cdef int64_t i, k

    stats.weight = stats.n_rows
    if has_class_counts(stats):
        return
    stats.channels.is_quantised = True
    if stats.criterion.custom != NULL:
        quantise_sums(stats)
        return
    # Backwards, because weighted targets need the scaled weights.
    for k in range(stats.channels.n - 1, 0, -1):
        channel, total = &stats.channels.at[k], 0
        values = <double*>channel.values
        if stats.channels.by_class or channel == stats.weight_channel:
            for i in range(channel.start, channel.stop):
                values[i] = scaled_weight(values[i], scale.weight)
                total += values[i]
            stats.weight, weights = total if weights == NULL else stats.weight + total, values
        else:
            centre = scale.centres[k - 1]
            for i in range(channel.start, channel.stop):
                values[i] = quantised((values[i] - centre) * scale.target * (weights[i] if weights != NULL else 1))
                total += values[i]
            channel.centre = centre * scale.target
            channel.mean = channel.centre + total / stats.weight
        channel.total = total


cdef bint quantise_squares(NodeStats* stats, bint may_rescale) noexcept nogil:
    """Fill the extra channel from the quantised targets. Return whether it has taken a scale of its own."""
    cdef Channel* channel = &stats.channels.at[stats.channels.n]
    cdef double* squares = <double*>channel.values
    cdef const double* values
    cdef double scale, total = 0
    cdef int64_t i, k
    for k in range(stats.n_scored):
        values = stats.channels.at[1 + k].values
        for i in range(stats.n_rows):
            squares[i] = (squares[i] if k else 0) + values[i] * values[i]
    for i in range(stats.n_rows):
        if stats.weight_channel != NULL:
            squares[i] /= stats.weight_channel.values[i]
        total += squares[i]
    cdef bint is_rescaled = may_rescale and total * stats.scale.square < MIN_SCALED_SQUARES
    scale = stats.scale.square = scale_for(total) if is_rescaled else stats.scale.square
    for i in range(stats.n_rows):
        squares[i] = quantised(squares[i] * scale) + quantum()
    channel.total = total * scale
    return is_rescaled


cdef void quantise_channels(NodeStats* stats) noexcept nogil:
    """Just enough to count the gathered rows into a histogram, in the scale that they came with."""
    if not stats.channels.is_quantised:
        quantise(stats)
    if stats.channels.has_extra:
        quantise_squares(stats, False)


cdef inline double find_row_weight(const NodeStats* stats, const Channel* channel) noexcept nogil:
    """A row that is listed several times weighs that much. The scale keeps squares from overflowing."""
    cdef const double* weights = channel.values if stats.channels.by_class else NULL
    cdef int64_t i, n_earlier = 0, n_pairs = 0
    cdef double weight, total = 0, squares = 0
    if stats.weight_channel != NULL:
        weights = stats.weight_channel.values
    if weights == NULL:
        for i in range(channel.start + 1, channel.stop):
            n_earlier = (n_earlier + 1) & -<int64_t>(stats.rows[i] == stats.rows[i - 1])
            n_pairs += n_earlier
        return 1 + 2.0 * n_pairs / (channel.stop - channel.start)
    for i in range(channel.start, channel.stop):
        weight = max(weights[i] * stats.scale.weight, quantum())
        total += weight
        squares += weight * weight
    return squares / total


cdef void find_row_weights(NodeStats* stats) noexcept nogil:
    """In the node's scale, from weights that are gathered and not yet quantised."""
    cdef Channel* channels = scored_channels(stats)
    cdef int64_t k
    for k in range(stats.n_scored):
        channels[k].row_weight = (
            find_row_weight(stats, &channels[k]) if k == 0 or stats.channels.by_class else channels[0].row_weight
        )


cdef bint has_zero_target(const NodeStats* stats) noexcept nogil:
    cdef int64_t i
    for i in range(stats.n_scored * stats.n_rows):
        if scored_channels(stats).values[i] == 0:
            return True
    return False


cdef void add_raised_rows(NodeStats* stats) noexcept nogil:
    """A weight that was raised to the quantum adds to the gains, so it must to the impurity that tolerances go by."""
    cdef const double* weights = stats.weight_channel.values
    cdef double excess
    cdef int64_t i, k
    for i in range(stats.n_rows):
        if weights[i] == quantum():
            for k in range(stats.first_scored, stats.first_scored + stats.n_scored):
                excess = excess_of(stats, k, stats.channels.at[k].values[i], quantum())
                stats.impurity += stats.criterion.excess_gain(stats, k, excess, quantum())


cdef double find_ideal_gain(const NodeStats* stats) noexcept nogil:
    """The most that two branches can take off the squared error: they divide the sorted targets."""
    cdef const double* values = scored_channels(stats).values
    cdef double ordered[MAX_IDEAL_ROWS]
    cdef int64_t i, j, rank, n = stats.n_rows
    cdef double difference, left = 0, most = 0, total = scored_channels(stats).total
    for i in range(n):
        rank = 0
        for j in range(n):
            rank += (values[j] < values[i]) | ((values[j] == values[i]) & (j < i))
        ordered[rank] = values[i]
    for i in range(1, n):
        left += ordered[i - 1]
        difference = left * (n - i) - (total - left) * i
        most = max(most, difference * difference / (i * (n - i) * n))
    return most


cdef void set_limits(
    const Targets* targets, const LeafParams* params, double lower, double upper, bint has_zeros, NodeStats* stats
) noexcept nogil:
    """What a split must meet, and how closely gains are compared, once the channels have their totals."""
    cdef const Criterion* criterion = stats.criterion
    stats.limits = LeafLimits(params.min_rows, 0, has_zeros, params.monotonic_cst, lower, upper)
    if targets.weights == NULL:
        stats.limits.min_rows = max(params.min_rows, <int64_t>ceil(params.min_weight))
    else:
        # Less the most that rounding the rows can have taken from a child that weighs just enough.
        stats.limits.min_weight = params.min_weight * stats.scale.weight - stats.n_rows * quantum()

    stats.screen = Screen(0, 0, criterion.screen == NO_SCREEN, 0, False, 0, 0, 0)
    stats.tie = criterion.prepare(stats) * tie_share(has_class_counts(stats) and not criterion.is_ratio)
    stats.screen.error = max(stats.screen.error, 2 * stats.tie)  # Searches give up on what is this far behind.
    if criterion.is_ratio:
        stats.unbeatable = 1 - stats.tie / 2
    elif criterion.custom != NULL:
        stats.unbeatable = find_unbeatable(stats)
    elif stats.n_rows == 2:  # Any split gains it all, unless a category penalty takes most of that.
        stats.unbeatable = stats.impurity / 2
    elif stats.channels.by_class:
        stats.unbeatable = stats.impurity - stats.tie / 2
    elif (
        stats.n_rows <= MAX_IDEAL_ROWS
        and stats.channels.n == 2
        and stats.rows != NULL
        and criterion.is_quadratic
        and params.has_two_branches
    ):
        stats.unbeatable = find_ideal_gain(stats) - stats.tie / 2
    else:
        stats.unbeatable = INFINITY


cdef int prepare_search(
    const Targets* targets, const LeafParams* params, double lower, double upper, Scratch* scratch, NodeStats* stats
) except -1 nogil:
    """Finish the statistics of a summarised node that is not pure. Return whether its scale has changed again."""
    # Beside a huge target small ones round to 0, so the rule is kept for nodes that could truly break it.
    cdef bint has_zeros = targets.criterion.needs_positive_means and has_zero_target(stats)
    if params.category_penalty and (targets.weights != NULL or targets.repeats_rows):
        find_row_weights(stats)
    quantise(stats)
    cdef bint is_rescaled = stats.channels.has_extra and quantise_squares(stats, True)
    if stats.weight_channel != NULL and targets.criterion.excess_gain != NULL:
        add_raised_rows(stats)
    set_limits(targets, params, lower, upper, has_zeros, stats)
    if not targets.criterion.is_additive:
        rank_rows(stats, scratch)
    if targets.criterion.custom != NULL and targets.criterion.custom.has_categories:
        find_influence(stats, scratch)
    return is_rescaled


include "totals.pxi"
