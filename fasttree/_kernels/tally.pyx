"""Add up a node's rows: its classes, weights and targets, and the tolerances that its search needs."""

from libc.math cimport INFINITY, ceil, fabs, frexp, ldexp, log2

from fasttree._kernels.buffers cimport reserve
from fasttree._kernels.criteria cimport x_log2_x
from fasttree._kernels.seeds cimport derive_seed
from fasttree._kernels.structs cimport COUNTS, ENTROPY, MEANS, WEIGHTS, Layer, Scale

cdef double QUANTUM = 2.0 ** -52
# A node keeps its parent's scale, and so can use subtraction, until that would cost it ten bits.
cdef double MIN_SCALED_SUM = 2.0 ** -11
cdef int MAX_SCALE_EXPONENT = 1000
# Gains tie within these shares of the impurity. Real sums carry the rounding of each row to QUANTUM.
cdef double COUNT_TIE = 2.0 ** -47
cdef double REAL_TIE = 2.0 ** -38
# A float32 score takes one rounding per class and at most this many others.
cdef double SCREEN_ROUNDINGS = 16
cdef double FLOAT32_EPSILON = 2.0 ** -23
cdef double ROUGH_LOG_ERROR = 1.6e-5
# The short formula for two classes cancels, and past this many rows its error outgrows that bound.
cdef int64_t MAX_GAIN_ROWS = 1 << 22


cdef inline double quantised(double x) noexcept nogil:
    """Round to a multiple of QUANTUM, for |x| <= 0.5."""
    return (x + 1.5) - 1.5


cdef inline double scaled_weight(double weight, const Scale* scale) noexcept nogil:
    return max(quantised(weight * scale.weight), QUANTUM)


cdef inline double scale_for(double total) noexcept nogil:
    """The power of two that brings `total` to between 0.25 and 0.5."""
    cdef int exponent
    frexp(total, &exponent)
    return ldexp(1.0, min(-exponent - 1, MAX_SCALE_EXPONENT))


cdef int lay_out(const Job* job, const Node* node, TallyMemory* memory, Tally* tally) except -1 nogil:
    """Set up the layers, and gather the rows' weights and targets as they are."""
    cdef const row_t* rows = job.rows + node.start
    cdef int64_t i, start = 0, stop, stored_slot, n = node.stop - node.start, n_layers = 0, n_slots = 0
    cdef Layer* layers = <Layer*>reserve(&memory.layers, (job.n_classes + 3) * sizeof(Layer))
    cdef int64_t width = 1 if job.kind == COUNTS else 2
    cdef double* weights = NULL
    cdef double* targets

    if job.weights != NULL:
        weights = <double*>reserve(&memory.weights, n * sizeof(double))
        for i in range(n):
            weights[i] = job.weights[rows[i]]
    if job.kind != COUNTS:
        layers[0] = Layer(0, n, NULL, n, n, 0, 0)
        n_layers = n_slots = 1
    tally.first_scored = n_layers
    tally.weight_layer = NULL

    if job.kind == MEANS:
        targets = <double*>reserve(&memory.targets, n * sizeof(double))
        for i in range(n):
            targets[i] = job.targets[rows[i]]
        layers[1] = Layer(0, n, targets, 0, n, 1, 1)
        layers[2] = Layer(0, n, weights, 0, n, 3, 3)
        tally.n_scored = 1
        n_layers = 2 if weights == NULL else 3
        n_slots = 2 * n_layers - 1
        if weights != NULL:
            tally.weight_layer = &layers[2]
    else:
        while start < n:
            stop = end_of_class(job.labels, rows, start, n)
            stored_slot = tally.first_scored + width * job.labels[rows[start]]
            layers[n_layers] = Layer(start, stop, weights, stop - start, stop - start, n_slots, stored_slot)
            n_layers += 1
            n_slots += width
            start = stop
        tally.n_scored = n_layers - tally.first_scored

    tally.kind = job.kind
    tally.criterion = job.criterion
    tally.rows = rows
    tally.n_rows = n
    tally.layers = layers
    tally.n_layers = n_layers
    tally.n_slots = n_slots
    tally.ranks = NULL
    return 0


cdef void quantise(const Scale* scale, Tally* tally) noexcept nogil:
    """Bring the gathered weights and targets to the node's scale, and total each layer."""
    cdef Scale by = scale[0]
    cdef const double* weights = NULL
    cdef double* values
    cdef Layer* layer
    cdef double total
    cdef int64_t i, k

    tally.weight = tally.n_rows if tally.kind != WEIGHTS else 0
    if tally.kind == COUNTS:
        return
    # Backwards, because weighted targets need the scaled weights.
    for k in range(tally.n_layers - 1, 0, -1):
        layer = &tally.layers[k]
        values = <double*>layer.values
        total = 0
        if tally.kind == WEIGHTS or layer == tally.weight_layer:
            for i in range(layer.start, layer.stop):
                values[i] = scaled_weight(values[i], &by)
                total += values[i]
            weights = values
            tally.weight = tally.weight + total if tally.kind == WEIGHTS else total
        else:
            for i in range(layer.start, layer.stop):
                values[i] = quantised((values[i] - by.centre) * by.target * (weights[i] if weights != NULL else 1))
                total += values[i]
        layer.total = total


cdef int load_layers(const Job* job, const Node* node, TallyMemory* memory, Tally* tally) except -1 nogil:
    """Just enough to count the node's rows into a histogram, in the scale that it has."""
    lay_out(job, node, memory, tally)
    quantise(&node.scale, tally)
    return 0


cdef inline double add_up(const Layer* layer) noexcept nogil:
    cdef double total = 0
    cdef int64_t i
    if layer.values == NULL:
        return layer.total
    for i in range(layer.start, layer.stop):
        total += layer.values[i]
    return total


cdef inline void fit_weight_scale(Scale* scale, Summary* summary) noexcept nogil:
    if summary.weight * scale.weight < MIN_SCALED_SUM:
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


cdef void summarise_targets(Scale* scale, Tally* tally, Summary* summary) noexcept nogil:
    cdef const double* targets = tally.layers[1].values
    cdef const double* weights = NULL
    cdef double lowest = targets[0], highest = targets[0], weight_scale = 1
    cdef double offset = 0, spread = 0, squares = 0, weight = 1, mean, deviation, unit
    cdef int64_t i

    summary.weight = tally.n_rows
    if tally.weight_layer != NULL:
        weights = tally.weight_layer.values
        summary.weight = add_up(tally.weight_layer)
        fit_weight_scale(scale, summary)
        weight_scale = scale.weight

    # Measured from the first target, so that equal targets give exactly that mean.
    for i in range(tally.n_rows):
        if weights != NULL:
            weight = weights[i] * weight_scale
        offset += weight * (targets[i] - targets[0])
        lowest = min(lowest, targets[i])
        highest = max(highest, targets[i])
    mean = min(max(targets[0] + offset / (summary.weight * weight_scale), lowest), highest)
    summary.shares[0] = Share(0, mean)
    summary.is_pure = lowest == highest
    if summary.is_pure:
        return

    # In units of the range, so that squares neither overflow nor vanish.
    unit = scale_for(highest - lowest)
    for i in range(tally.n_rows):
        deviation = (targets[i] - mean) * unit
        if weights != NULL:
            weight = weights[i] * weight_scale
        squares += weight * deviation * deviation
        spread += (weight if weights == NULL else weight + QUANTUM) * fabs(deviation)
    summary.impurity = squares / (summary.weight * weight_scale) / unit / unit
    if summary.was_rescaled or spread / unit * scale.target < MIN_SCALED_SUM:
        scale.centre = mean
        scale.target = scale_for(spread / unit)
        summary.was_rescaled = True
    tally.impurity = squares * (scale.target / unit) * (scale.target / unit)
    summary.gain_unit = 1 / scale.target / scale.target / weight_scale


cdef int summarise(
    const Job* job, Node* node, TallyMemory* memory, Tally* tally, Summary* summary
) except -1 nogil:
    """Measure a node, and give it a scale of its own if its parent's has become too coarse."""
    lay_out(job, node, memory, tally)
    summary[0] = Summary(
        0, 0, <Share*>reserve(&memory.shares, job.n_classes * sizeof(Share)), tally.n_scored, False, False, 1
    )
    if job.kind == MEANS:
        summarise_targets(&node.scale, tally, summary)
    else:
        summarise_classes(job, &node.scale, tally, summary)
    return 0


cdef void prepare_search(const Job* job, const Node* node, Tally* tally) noexcept nogil:
    """Finish the tally of a summarised node that is to be split."""
    cdef const Layer* layers = tally.layers + tally.first_scored
    cdef double total = 0, magnitude
    cdef double relative_error = 2 * FLOAT32_EPSILON * (tally.n_scored + SCREEN_ROUNDINGS)
    cdef int64_t k

    quantise(&node.scale, tally)
    tally.min_rows = job.min_leaf_rows
    tally.min_weight = 0
    if job.weights == NULL:
        tally.min_rows = max(tally.min_rows, <int64_t>ceil(job.min_leaf_weight))
    else:
        # Less the most that rounding the rows can have taken from a child that weighs just enough.
        tally.min_weight = job.min_leaf_weight * node.scale.weight - tally.n_rows * QUANTUM

    if job.criterion == ENTROPY:
        for k in range(tally.n_scored):
            total += x_log2_x(layers[k].total)
        tally.impurity = x_log2_x(tally.weight) - total
        tally.unsplit_score = -tally.impurity
        magnitude = fabs(x_log2_x(tally.weight)) + tally.weight * (1 + log2(tally.n_scored))
        tally.screen_error = magnitude * relative_error + 4 * ROUGH_LOG_ERROR * tally.weight
    else:
        if job.kind != MEANS:
            tally.impurity = 0
        for k in range(tally.n_scored):
            total += layers[k].total * layers[k].total
            if job.kind != MEANS:
                tally.impurity += layers[k].total * (tally.weight - layers[k].total) / tally.weight
        tally.unsplit_score = total / tally.weight
        tally.screen_error = (tally.unsplit_score + tally.impurity) * relative_error
        magnitude = tally.impurity

    tally.screens_gain = (
        job.kind == COUNTS and job.criterion != ENTROPY and tally.n_scored == 2 and tally.n_rows <= MAX_GAIN_ROWS
    )
    tally.tie = magnitude * (COUNT_TIE if job.kind == COUNTS else REAL_TIE)
    if tally.n_rows == 2:
        tally.unbeatable = 0
    else:
        tally.unbeatable = INFINITY if job.kind == MEANS else tally.impurity - tally.tie / 2


cdef int draw_features(const Job* job, const Node* node, TallyMemory* memory, Tally* tally) except -1 nogil:
    """Put the features in the node's own random order, and the first max_features of them in play."""
    cdef int32_t* ranks = <int32_t*>reserve(&memory.ranks, job.n_features * sizeof(int32_t))
    cdef int64_t feature, other
    for feature in range(job.n_features):
        # Outputs 0 and 1 seed the children.
        other = (derive_seed(node.seed, feature + 2) >> 32) * (feature + 1) >> 32
        ranks[feature] = feature
        ranks[feature], ranks[other] = ranks[other], ranks[feature]
    tally.ranks = ranks
    tally.first_rank = 0
    tally.stop_rank = job.max_features
    return 0
