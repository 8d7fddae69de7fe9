"""Measure a node: its weight, impurity and prediction, and the scale that its search will work in."""

from libc.math cimport INFINITY, fabs

from fasttree._kernels.base.buffers cimport reserve
from fasttree._kernels.base.structs cimport ABSOLUTE, DEVIANCE, ENTROPY, MEANS, SQUARES, WEIGHTS, Layer, Scale
from fasttree._kernels.counting.medians cimport find_medians
from fasttree._kernels.counting.tally cimport lay_out, quantum, scale_for
from fasttree._kernels.search.criteria cimport relative_deviance, x_log2_x


cdef struct Weights:
    # The gathered weights, which `scale` keeps from overflowing in a product. NULL if all are 1.
    const double* values
    double scale
    double total  # Scaled.


cdef inline double weight_of(const Weights* weights, int64_t i) noexcept nogil:
    return 1 if weights.values == NULL else weights.values[i] * weights.scale


cdef inline double add_up(const Layer* layer) noexcept nogil:
    cdef double total = 0
    cdef int64_t i
    if layer.values == NULL:
        return layer.total
    for i in range(layer.start, layer.stop):
        total += layer.values[i]
    return total


cdef inline void fit_weight_scale(Scale* scale, Summary* summary) noexcept nogil:
    if is_too_coarse(summary.weight * scale.weight):
        scale.weight = scale_for(summary.weight)
        summary.was_rescaled = True


cdef void summarise_classes(const Job* job, Scale* scale, const Tally* tally, Summary* summary) noexcept nogil:
    cdef const Layer* layers = tally.layers + tally.first_scored
    cdef double share
    cdef int64_t k
    for k in range(tally.n_scored):
        summary.shares[k] = Share(job.labels[tally.rows[layers[k].start]], add_up(&layers[k]))
        summary.weight += summary.shares[k].value
    for k in range(tally.n_scored):
        share = summary.shares[k].value / summary.weight
        summary.shares[k].value = share
        summary.impurity += -x_log2_x(share) if job.criterion == ENTROPY else share * (1 - share)
    summary.is_pure = tally.n_scored == 1
    if job.kind == WEIGHTS:
        fit_weight_scale(scale, summary)
        summary.gain_unit = 1 / scale.weight


cdef inline double find_mean(const Layer* layer, const Weights* weights, double* mean) noexcept nogil:
    """Return the targets' range."""
    cdef const double* targets = layer.values
    cdef double lowest = targets[0], highest = targets[0], offset = 0, total = 0
    cdef int64_t i
    for i in range(layer.stop):
        offset += weight_of(weights, i) * (targets[i] - targets[0])
        total += weight_of(weights, i) * targets[i]
        lowest, highest = min(lowest, targets[i]), max(highest, targets[i])
    # Targets far from zero keep their digits when measured from the first. One-hot labels must tie exactly.
    mean[0] = total / weights.total if lowest <= 0 <= highest else targets[0] + offset / weights.total
    mean[0] = min(max(mean[0], lowest), highest)
    return highest - lowest


cdef double add_deviances(const Layer* layer, const Weights* weights, double mean) noexcept nogil:
    if mean <= 0:
        return 0
    # Counts and one-hot labels are mostly 0 or 1, which need no logarithm of their own.
    cdef double target, total = 0, at_one = relative_deviance((1 - mean) / mean)
    cdef int64_t i
    for i in range(layer.stop):
        target = layer.values[i]
        total += weight_of(weights, i) * (
            1 if target == 0 else at_one if target == 1 else relative_deviance((target - mean) / mean)
        )
    return total * mean


cdef const double* nearest_targets(
    const Job* job, const Tally* tally, const Share* means, double* distance
) noexcept nogil:
    """The targets of the row that is nearest to the means. As centres, they outlive the node."""
    cdef int64_t i, k, nearest = 0
    cdef double own
    distance[0] = INFINITY
    for i in range(tally.n_rows):
        own = 0
        for k in range(tally.n_scored):
            own += fabs(tally.layers[1 + k].values[i] - means[k].value)
        if own < distance[0]:
            nearest, distance[0] = i, own
    return job.targets + tally.rows[nearest] * job.n_outputs


cdef int summarise_targets(
    const Job* job, Scale* scale, TallyMemory* memory, Tally* tally, Summary* summary
) except -1 nogil:
    cdef Weights weights = Weights(NULL, 1, tally.n_rows)
    cdef double span = 0, spread = 0, cost = 0, padding = 0, distance = 0, weight, deviation, prediction, unit
    cdef const double* targets
    cdef int64_t i, k

    summary.weight = tally.n_rows
    if tally.weight_layer != NULL:
        summary.weight = add_up(tally.weight_layer)
        fit_weight_scale(scale, summary)
        weights = Weights(tally.weight_layer.values, scale.weight, summary.weight * scale.weight)
        padding = quantum()  # The most that quantising adds to a weight.
    for k in range(tally.n_scored):
        summary.shares[k].label = k
        span = max(span, find_mean(&tally.layers[1 + k], &weights, &summary.shares[k].value))
    summary.is_pure = span == 0
    if summary.is_pure:
        return 0
    if job.criterion == ABSOLUTE:
        scale.centres, summary.was_rescaled = find_medians(tally, scale, memory), True
        for k in range(tally.n_scored):
            summary.shares[k].value = scale.centres[k]

    # In units of the range, so that squares neither overflow nor vanish.
    unit = scale_for(span)
    for k in range(tally.n_scored):
        targets, prediction = tally.layers[1 + k].values, summary.shares[k].value
        for i in range(tally.n_rows):
            weight, deviation = weight_of(&weights, i), fabs(targets[i] - prediction) * unit
            cost += weight * deviation * (1 if job.criterion == ABSOLUTE else deviation)
            spread += (weight + padding) * deviation
    summary.spread, summary.span = spread / unit / weights.total, span
    if summary.was_rescaled or is_too_coarse(spread / unit * scale.target):
        if job.criterion != ABSOLUTE:
            scale.centres = nearest_targets(job, tally, summary.shares, &distance)
        scale.target = scale_for(spread / unit + distance * (weights.total + padding * tally.n_rows))
        scale.square, summary.was_rescaled = 0, True

    summary.variance = cost / weights.total / unit / unit
    tally.variance = cost / weights.total * (scale.target / unit) * (scale.target / unit)
    if job.criterion == DEVIANCE:
        cost = 0
        for k in range(tally.n_scored):
            cost += add_deviances(&tally.layers[1 + k], &weights, summary.shares[k].value) * unit
    summary.impurity = cost / weights.total / unit * job.impurity_unit
    tally.impurity = cost * (scale.target / unit)
    summary.gain_unit = 1 / scale.target / weights.scale * job.impurity_unit
    if job.criterion == SQUARES:
        summary.impurity /= unit
        tally.impurity *= scale.target / unit
        summary.gain_unit /= scale.target
    return 0


cdef void clip_prediction(const Job* job, const Node* node, Summary* summary) noexcept nogil:
    cdef double first = summary.shares[0].value if summary.shares[0].label == 0 else 0
    cdef double clipped = min(max(first, node.lower), node.upper)
    if job.kind == MEANS:
        summary.shares[0].value = clipped
    else:
        summary.shares[0], summary.shares[1], summary.n_shares = Share(0, clipped), Share(1, 1 - clipped), 2


cdef int summarise(
    const Job* job, Node* node, TallyMemory* memory, Tally* tally, Summary* summary
) except -1 nogil:
    """Measure a node, and give it a scale of its own if its parent's has become too coarse."""
    lay_out(job, node, memory, tally)
    cdef Share* shares = <Share*>reserve(&memory.shares, max(job.n_classes, job.n_outputs) * sizeof(Share))
    summary[0] = Summary(0, 0, shares, tally.n_scored, False, False, 1, 0, 0, 0)
    if job.kind == MEANS:
        summarise_targets(job, &node.scale, memory, tally, summary)
    else:
        summarise_classes(job, &node.scale, tally, summary)
    if job.directions != NULL:
        clip_prediction(job, node, summary)
    return 0
