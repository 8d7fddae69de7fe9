"""Lay a node's rows out as layers of exact numbers, and set the tolerances that its search needs."""

from libc.math cimport INFINITY, M_LOG2E, ceil, fabs, log1p, log2
from libc.string cimport memcpy

from fasttree._kernels.base.buffers cimport reserve
from fasttree._kernels.base.compiler cimport prefetch
from fasttree._kernels.base.seeds cimport derive_seed
from fasttree._kernels.base.structs cimport (
    COUNTS,
    DEVIANCE,
    ENTROPY,
    MEANS,
    MULTIWAY,
    SQUARES,
    THRESHOLD,
    WEIGHTS,
)
from fasttree._kernels.search.criteria cimport x_log2_x

# Gains tie within these shares of the impurity. Real sums carry the rounding of each row to the quantum.
cdef double COUNT_TIE = 2.0 ** -47
cdef double REAL_TIE = 2.0 ** -38
cdef double ROUGH_LOG_ERROR = 1.6e-5
# As a share of the impurity: twice the rough deviance's 0.2%, and more for means far from their centre.
cdef double DEVIANCE_SCREEN_ERROR = 2.0 ** -6
# An output whose scaled sum is below this is mostly rounding, beside the node's other outputs.
cdef double MIN_DEVIANCE_SUM = 2.0 ** -40
# Squares that have fallen this low would make loose bounds, since each is rounded up.
cdef double MIN_SCALED_SQUARES = 2.0 ** -20
# The short formula for two classes cancels, and past this many rows its error outgrows that bound.
cdef int64_t MAX_SHORT_SCREEN_ROWS = 1 << 22
cdef enum:
    # In a node this small, some feature is likely to divide the targets as well as they can be divided.
    MAX_IDEAL_ROWS = 16
    # Copying a row's number takes so little time that it must be asked for this early.
    AHEAD_ROWS = 64


cdef inline Layer* add_layer(
    Tally* tally, int64_t start, int64_t stop, const double* values, int64_t stored_slot
) noexcept nogil:
    cdef Layer* layer = &tally.layers[tally.n_layers]
    layer[0] = Layer(start, stop, values, stop - start, stop - start, tally.n_slots, stored_slot, 0, 0, 1)
    tally.n_layers += 1
    tally.n_slots += 1 if values == NULL else 2
    return layer


cdef inline void gather(const double* source, int64_t step, const row_t* rows, int64_t n, double* out) noexcept nogil:
    cdef int64_t i
    for i in range(n):
        if i + AHEAD_ROWS < n:
            prefetch(source + rows[i + AHEAD_ROWS] * step)
        out[i] = source[rows[i] * step]


cdef int lay_out(const Job* job, const Node* node, TallyMemory* memory, Tally* tally) except -1 nogil:
    """Set up the layers, and gather the rows' weights and targets as they are."""
    cdef const row_t* rows = job.rows + node.start
    cdef int64_t k, start = 0, stop, n = node.stop - node.start, n_outputs = job.n_outputs
    cdef int64_t width = 1 if job.kind == COUNTS else 2
    cdef double* weights = NULL
    cdef double* values

    tally.kind, tally.criterion, tally.is_ratio, tally.node = job.kind, job.criterion, job.is_ratio, node
    tally.rows, tally.n_rows, tally.ranks = rows, n, NULL
    tally.tie_seed = derive_seed(node.seed, 2) if job.shuffles_ties else 0
    tally.layers = <Layer*>reserve(&memory.layers, (job.n_classes + n_outputs + 2) * sizeof(Layer))
    tally.n_layers = tally.n_slots = 0
    tally.weight_layer = tally.square_layer = NULL
    if job.weights != NULL:
        weights = <double*>reserve(&memory.weights, n * sizeof(double))
        if job.weighs_by_position:
            memcpy(weights, job.weights + node.start, n * sizeof(double))
        else:
            gather(job.weights, 1, rows, n, weights)
    if job.kind != COUNTS:
        add_layer(tally, 0, n, NULL, 0)
    tally.first_scored = tally.n_layers

    if job.kind != MEANS:
        while start < n:
            stop = end_of_class(job.labels, rows, start, n)
            add_layer(tally, start, stop, weights, tally.first_scored + width * job.labels[rows[start]])
            start = stop
        tally.n_scored = tally.n_layers - tally.first_scored
        return 0

    values = <double*>reserve(&memory.targets, n_outputs * n * sizeof(double))
    for k in range(n_outputs):
        gather(job.targets + k, n_outputs, rows, n, values + k * n)
        add_layer(tally, 0, n, values + k * n, tally.n_slots)
    tally.n_scored = n_outputs
    if weights != NULL:
        tally.weight_layer = add_layer(tally, 0, n, weights, tally.n_slots)
    if job.opens_bins:
        values = <double*>reserve(&memory.squares, n * sizeof(double))
        tally.layers[tally.n_layers] = Layer(0, n, values, 0, n, tally.n_slots, tally.n_slots, 0, 0, 1)
        tally.square_layer = &tally.layers[tally.n_layers]
    return 0


cdef void quantise(const Scale* scale, Tally* tally) noexcept nogil:
    """Bring the gathered weights and targets to the node's scale, and total each layer."""
    cdef Scale by = scale[0]
    cdef const double* weights = NULL
    cdef double* values
    cdef Layer* layer
    cdef double total, centre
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
            centre = by.centres[k - 1]
            for i in range(layer.start, layer.stop):
                values[i] = quantised((values[i] - centre) * by.target * (weights[i] if weights != NULL else 1))
                total += values[i]
            layer.centre = centre * by.target
            layer.mean = layer.centre + total / tally.weight
        layer.total = total


cdef double square_targets(const Tally* tally) noexcept nogil:
    """Fill the square layer from the quantised targets, and return its sum."""
    cdef double* squares = <double*>tally.square_layer.values
    cdef const double* values
    cdef double total = 0
    cdef int64_t i, k
    for k in range(tally.n_scored):
        values = tally.layers[1 + k].values
        for i in range(tally.n_rows):
            squares[i] = (squares[i] if k else 0) + values[i] * values[i]
    for i in range(tally.n_rows):
        if tally.weight_layer != NULL:
            squares[i] /= tally.weight_layer.values[i]
        total += squares[i]
    return total


cdef void quantise_squares(const Tally* tally, double total, double scale) noexcept nogil:
    cdef double* squares = <double*>tally.square_layer.values
    cdef int64_t i
    for i in range(tally.n_rows):
        squares[i] = quantised(squares[i] * scale) + quantum()
    (<Layer*>tally.square_layer).total = total * scale


cdef int load_layers(const Job* job, const Node* node, TallyMemory* memory, Tally* tally) except -1 nogil:
    """Just enough to count the node's rows into a histogram, in the scale that it has."""
    lay_out(job, node, memory, tally)
    quantise(&node.scale, tally)
    if tally.square_layer != NULL:
        quantise_squares(tally, square_targets(tally), node.scale.square)
    return 0


cdef double rough_log_error(const Tally* tally) noexcept nogil:
    """What the polynomial logarithm can do to an entropy score, twice over."""
    return 4 * ROUGH_LOG_ERROR * tally.weight


cdef inline double bound_entropy_by_gini(double one, double other) noexcept nogil:
    """For each unit of Gini gain, a branch gains the most entropy if it holds the commoner class alone."""
    cdef double rare = min(one, other), common = max(one, other), total = one + other
    return log1p(rare / common) * M_LOG2E * total * total / (2 * rare * rare)


cdef void set_tolerances(Tally* tally) noexcept nogil:
    cdef Layer* layers = tally.layers + tally.first_scored
    cdef double highest_score, total = 0, heaviest = 0, magnitude = tally.impurity
    cdef int64_t k
    tally.unsplit_score = tally.screen_error = tally.entropy_per_gini = 0
    if tally.criterion == ENTROPY:
        for k in range(tally.n_scored):
            total += x_log2_x(layers[k].total)
        tally.impurity = x_log2_x(tally.weight) - total
        tally.unsplit_score = -tally.impurity
        magnitude = fabs(x_log2_x(tally.weight)) + tally.weight * (1 + log2(tally.n_scored))
        tally.screen_error = magnitude * float32_error(tally) + rough_log_error(tally)
        if tally.n_scored == 2 and not tally.is_ratio:
            tally.entropy_per_gini = bound_entropy_by_gini(layers[0].total, layers[1].total)
    elif tally.criterion == SQUARES:
        if tally.kind != MEANS:
            tally.impurity = 0
        for k in range(tally.n_scored):
            total += layers[k].total * layers[k].total
            if tally.kind != MEANS:
                heaviest = max(heaviest, layers[k].total)
                tally.impurity += layers[k].total * (tally.weight - layers[k].total) / tally.weight
        tally.unsplit_score = total / tally.weight
        # Each side's score is at most its heaviest class.
        highest_score = min(tally.unsplit_score + tally.impurity, INFINITY if tally.kind == MEANS else 2 * heaviest)
        tally.screen_error = highest_score * float32_error(tally)
        magnitude = tally.impurity
    elif tally.criterion == DEVIANCE:
        for k in range(tally.n_scored):
            if layers[k].mean * tally.weight < MIN_DEVIANCE_SUM:
                layers[k].mean = 0
        tally.screen_error = tally.impurity * DEVIANCE_SCREEN_ERROR

    tally.has_short_screen = (
        tally.kind == COUNTS
        and (tally.criterion == SQUARES or (tally.entropy_per_gini > 0 and tally.directions == NULL))
        and tally.n_scored == 2
        and tally.n_rows <= MAX_SHORT_SCREEN_ROWS
    )
    tally.screen_offset = 0 if tally.has_short_screen and tally.criterion == SQUARES else tally.unsplit_score
    tally.tie = magnitude * (COUNT_TIE if tally.kind == COUNTS else REAL_TIE)
    if tally.n_rows == 2:  # Any split gains it all, unless a category penalty takes most of that.
        tally.unbeatable = tally.impurity / 2
    else:
        tally.unbeatable = INFINITY if tally.kind == MEANS else tally.impurity - tally.tie / 2
    if tally.is_ratio:
        tally.entropy_error, tally.screen_error, tally.screen_offset = tally.screen_error, float32_error(tally), 0
        tally.tie, tally.unbeatable = REAL_TIE, 1 - REAL_TIE / 2


cdef inline double find_row_weight(const Tally* tally, const Layer* layer, double scale) noexcept nogil:
    """A row that is listed several times weighs that much. `scale` keeps squares from overflowing."""
    cdef const Layer* weighed = layer if tally.kind == WEIGHTS else tally.weight_layer
    cdef int64_t i, n_earlier = 0, n_pairs = 0
    cdef double weight, total = 0, squares = 0
    if weighed == NULL:
        for i in range(layer.start + 1, layer.stop):
            n_earlier = (n_earlier + 1) * (tally.rows[i] == tally.rows[i - 1])
            n_pairs += n_earlier
        return 1 + 2.0 * n_pairs / (layer.stop - layer.start)
    for i in range(layer.start, layer.stop):
        weight = max(weighed.values[i] * scale, quantum())
        total += weight
        squares += weight * weight
    return squares / total


cdef void find_row_weights(const Job* job, Tally* tally) noexcept nogil:
    """In the node's scale, from weights that are gathered and not yet quantised."""
    cdef Layer* layers = tally.layers + tally.first_scored
    cdef int64_t k
    for k in range(tally.n_scored if job.category_penalty and (job.weights != NULL or job.repeats_rows) else 0):
        if k and tally.kind == MEANS:
            layers[k].row_weight = layers[0].row_weight
        else:
            layers[k].row_weight = find_row_weight(tally, &layers[k], tally.node.scale.weight)


cdef bint has_zero_target(const Tally* tally) noexcept nogil:
    cdef int64_t i
    for i in range(tally.n_scored * tally.n_rows):
        if tally.layers[tally.first_scored].values[i] == 0:
            return True
    return False


cdef double find_ideal_gain(const Tally* tally) noexcept nogil:
    """The most that two branches can take off the squared error: they divide the sorted targets."""
    cdef const Layer* layer = &tally.layers[tally.first_scored]
    cdef double ordered[MAX_IDEAL_ROWS]
    cdef int64_t i, j, rank, n = tally.n_rows
    cdef double difference, left = 0, most = 0
    for i in range(n):
        rank = 0
        for j in range(n):
            rank += (layer.values[j] < layer.values[i]) | ((layer.values[j] == layer.values[i]) & (j < i))
        ordered[rank] = layer.values[i]
    for i in range(1, n):
        left += ordered[i - 1]
        difference = left * (n - i) - (layer.total - left) * i
        most = max(most, difference * difference / (i * (n - i) * n))
    return most


cdef inline bint has_ideal_gain(const Job* job, const Tally* tally) noexcept nogil:
    return (
        2 < tally.n_rows <= MAX_IDEAL_ROWS
        and tally.kind == MEANS
        and tally.criterion == SQUARES
        and tally.n_layers == 2
        and tally.rows != NULL
        and job.numeric_shape == THRESHOLD
        and job.categorical_shape != MULTIWAY
    )


cdef void set_rules(const Job* job, const Node* node, Tally* tally) noexcept nogil:
    """What a split must meet, and how closely gains are compared, once the layers have their totals."""
    tally.directions = job.directions
    tally.min_rows, tally.min_weight = job.min_leaf_rows, 0
    if job.weights == NULL:
        tally.min_rows = max(tally.min_rows, <int64_t>ceil(job.min_leaf_weight))
    else:
        # Less the most that rounding the rows can have taken from a child that weighs just enough.
        tally.min_weight = job.min_leaf_weight * node.scale.weight - tally.n_rows * quantum()
    set_tolerances(tally)
    if has_ideal_gain(job, tally):
        tally.unbeatable = find_ideal_gain(tally) - tally.tie / 2


cdef bint prepare_search(const Job* job, Node* node, Tally* tally) noexcept nogil:
    """Finish the tally of a summarised node that is to be split. Return whether its scale has changed."""
    cdef bint is_rescaled = False
    cdef double squares
    # Beside a huge target small ones round to 0, so the rule is kept for nodes that could truly break it.
    tally.needs_positive_means = job.needs_positive_means and has_zero_target(tally)
    find_row_weights(job, tally)
    quantise(&node.scale, tally)
    if tally.square_layer != NULL:
        squares = square_targets(tally)
        is_rescaled = squares * node.scale.square < MIN_SCALED_SQUARES
        if is_rescaled:
            node.scale.square = scale_for(squares)
        quantise_squares(tally, squares, node.scale.square)
    set_rules(job, node, tally)
    return is_rescaled
