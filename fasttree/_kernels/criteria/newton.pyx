"""Newton steps. Each row has a pair of a gradient and a Hessian, and a node's value is -G / (H + l2) of their sums.

The channels are those of a weighted number: the count, -G for the target's sum, and H for the weight. But a node that
has a histogram does without its rows, unless rounding to the quantum has cost its sums too many digits. It is then
measured from the pairs themselves, and takes a finer scale if there is one.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs
from libc.stdint cimport uint64_t
from libc.string cimport memset

from fasttree._kernels.common.arrays cimport data_of
from fasttree._kernels.common.types cimport LANES
from fasttree._kernels.common.workspace cimport MOVED_CELLS, poll, take
from fasttree._kernels.criteria.criterion cimport (
    NEWTON, Hurdle, LeafLimits, find_criterion, quantised, quantum, scaled_l2, scaled_weight
)
from fasttree._kernels.criteria.stats cimport Share, needs_new_scale, quantise_squares, scale_for
from fasttree._kernels.histogram.histogram cimport Channel, Channels
from fasttree._kernels.histogram.occupied cimport FeatureHistogram, sums_of

cnp.import_array()

# A quantised sum is trusted if rounding can have changed it by no more than this share. docs/embedding.md states it.
cdef double MAX_ROUNDING = 2.0 ** -21
# Where rounding could leave a leaf more than this share short of the least Hessian, that limit is raised.
cdef double MAX_SHORTFALL = 2.0 ** -10
# Sums stay below this, and scales too, so that a gain's unit is finite.
MAX_SUM = 1e99
cdef double MAX_SCALE = 2.0 ** 330
# The Hessians' scale allows for this share of l2, which keeps that within reach of float32.
cdef double L2_SHARE = 2.0 ** -20
# More than rounding can take from a sum of a term for each bin.
cdef double BOUND_MARGIN = 1 + 2.0 ** -28
# A sample's mean error is within so many deviations of 0, and its noise is worth so many rows, which is good to 10%.
cdef double MAX_DEVIATIONS = 4
cdef double MIN_NOISE_ROWS = 100
cdef double NO_CENTRE = 0
cdef const Criterion* WITHOUT_L2 = find_criterion("squared_error", False)
# Rough cycles to screen one cut in a group.
cdef double SCREEN_COST = 10

cdef enum:
    # The channels.
    COUNT
    PULL
    HESSIAN
    N_CHANNELS
    N_SLOTS = 5
    # Rows that are read and then added up at a time.
    TILE_ROWS = 512
    # A large node's noise is measured on about this many rows, or on more until they stand for all.
    SAMPLED_ROWS = 1024
    SAMPLE_GROWTH = 4

ctypedef fused given_t:
    float
    double


cdef struct ScaledPairs:
    const Pairs* pairs
    double by_gradient
    double by_hessian


cdef inline const Newton* newton_of(const Targets* targets) noexcept nogil:
    return <const Newton*>targets.criterion


cdef inline ScaledPairs scale_pairs(const Targets* targets, const Scale* scale) noexcept nogil:
    return ScaledPairs(&newton_of(targets).pairs, -scale.target * scale.weight, scale.weight)


cdef inline void read_column(
    const given_t* column, int64_t stride, const row_t* rows, int64_t first, int64_t n, double* out
) noexcept nogil:
    cdef int64_t i
    if rows == NULL and stride == sizeof(given_t):
        for i in range(n):
            out[i] = column[first + i]
        return
    for i in range(n):
        out[i] = (<const given_t*>(<const char*>column + (first + i if rows == NULL else rows[i]) * stride))[0]


cdef void read_pairs(
    const Pairs* pairs, const row_t* rows, int64_t first, int64_t n, double* gradients, double* hessians
) noexcept nogil:
    """Those of rows[first:], or without a list those from row `first` on, times their weights."""
    cdef int64_t i
    cdef double weight
    if rows != NULL:
        rows, first = rows + first, rows[first]
        if rows[n - 1] - first == n - 1:  # They are in order, so they are neighbours.
            rows = NULL
    if pairs.is_float32:
        read_column(<const float*>pairs.gradients, pairs.stride, rows, first, n, gradients)
        read_column(<const float*>pairs.hessians, pairs.stride, rows, first, n, hessians)
    else:
        read_column(<const double*>pairs.gradients, pairs.stride, rows, first, n, gradients)
        read_column(<const double*>pairs.hessians, pairs.stride, rows, first, n, hessians)
    for i in range(0 if pairs.weights == NULL else n):
        weight = pairs.weights[first + i if rows == NULL else rows[i]]
        gradients[i], hessians[i] = gradients[i] * weight, hessians[i] * weight


cdef inline double add_up(const double* values, int64_t n, bint by_size) noexcept nogil:
    """In lanes, so that no addition waits for the last."""
    cdef double sums[LANES]
    cdef double total = 0
    cdef int64_t i, lane
    memset(sums, 0, sizeof(sums))
    for i in range(n // LANES):
        for lane in range(LANES):
            sums[lane] += fabs(values[i * LANES + lane]) if by_size else values[i * LANES + lane]
    for i in range(n - n % LANES, n):
        total += fabs(values[i]) if by_size else values[i]
    for lane in range(LANES):
        total += sums[lane]
    return total


cdef inline bint are_positive(const double* values, int64_t n) noexcept nogil:
    """By their bits, which is vectorised: only 0 borrows from its sign."""
    cdef const uint64_t* bits = <const uint64_t*>values
    cdef uint64_t signs = 0
    cdef int64_t i
    for i in range(n):
        signs |= bits[i] | bits[i] - 1
    return <int64_t>signs >= 0


cdef PairSums add_up_pairs(const Pairs* pairs, const row_t* rows, int64_t start, int64_t stop) noexcept nogil:
    cdef PairSums sums = PairSums(0, 0, 0, 0)
    cdef double gradients[TILE_ROWS]
    cdef double hessians[TILE_ROWS]
    cdef int64_t i, n
    while start < stop:
        n = min(stop - start, <int64_t>TILE_ROWS)
        read_pairs(pairs, rows, start, n, gradients, hessians)
        sums.gradient += add_up(gradients, n, False)
        sums.hessian += add_up(hessians, n, False)
        sums.size += add_up(gradients, n, True)
        for i in range(0 if are_positive(hessians, n) else n):
            if hessians[i] < 0:
                sums.n_flat = -INFINITY
            elif hessians[i] == 0 and rows == NULL:
                sums.n_flat += pairs.weights == NULL or pairs.weights[start + i] > 0
        start += n
    return sums


cdef double newton_split_gain(const NodeStats* stats, const double* left, double left_weight) noexcept nogil:
    """Twice the fall in the loss. The children pay l2 once more than their parent, and must gain more than that."""
    cdef double l2 = scaled_l2(stats), a = left_weight + l2, b = stats.weight - left_weight + l2
    cdef double difference = left[PULL] * b - (stats.channels.at[PULL].total - left[PULL]) * a
    cdef double gain = (difference * difference / (a * b) - stats.screen.unsplit_score * l2) / (a + b)
    return gain if gain > stats.tie else -1


cdef double newton_most_gain(const NodeStats* stats, const FeatureHistogram* bins) noexcept nogil:
    cdef double total = 0
    cdef int64_t bin
    for bin in range(bins.n):
        total += sums_of(bins, bin)[PULL] * sums_of(bins, bin)[PULL] / sums_of(bins, bin)[HESSIAN]
    return total * BOUND_MARGIN - stats.screen.unsplit_score


cdef Hurdle newton_hurdle(const NodeStats* stats, double gain) noexcept nogil:
    """A split gains at most what it would without l2, plus what l2 takes from the node's own score."""
    return WITHOUT_L2.hurdle(stats, gain - stats.screen.unsplit_score * scaled_l2(stats) / stats.weight)


cdef class NewtonCriterion:
    """It reads the pairs where they lie: an aligned array of float32 or float64, as [row, gradient or Hessian]."""

    def __init__(self, cnp.ndarray pairs not None, weights, double l2):
        cdef Criterion* criterion = &self.newton.criterion
        cdef const char* first = cnp.PyArray_BYTES(pairs)
        cdef const cnp.npy_intp* strides = cnp.PyArray_STRIDES(pairs)
        criterion.split_gain, criterion.most_gain, criterion.hurdle = newton_split_gain, newton_most_gain, newton_hurdle
        criterion.screen, criterion.is_additive, criterion.has_hessians, criterion.l2 = NEWTON, True, True, l2
        self.arrays = pairs, weights
        self.newton.pairs = Pairs(first, first + strides[1], strides[0], cnp.PyArray_ITEMSIZE(pairs) == 4, NULL)
        if weights is not None:
            self.newton.pairs.weights = <double*>data_of(weights, cnp.NPY_FLOAT64)

    def add_up(self, int64_t start, int64_t stop):
        """Some rows' PairSums, as a tuple."""
        cdef PairSums sums
        with nogil:
            sums = add_up_pairs(&self.newton.pairs, NULL, start, stop)
        return sums.gradient, sums.hessian, sums.size, sums.n_flat

    def set_root(self, double gradient, double hessian, double size, double n_flat):
        self.newton.root = PairSums(gradient, hessian, size, n_flat)

    def close(self):
        """Let go of the caller's arrays, once the tree is grown."""
        self.arrays = None


cdef int take_pairs(
    const Targets* targets, const row_t* rows, int64_t n, Scratch* scratch, Targets* copy
) except -1 nogil:
    """As take_targets."""
    cdef Newton* newton = <Newton*>take(scratch, sizeof(Newton))
    cdef double* values = <double*>take(scratch, 2 * n * sizeof(double))
    newton[0], copy[0] = newton_of(targets)[0], targets[0]
    read_pairs(&newton.pairs, rows, 0, n, values, values + n)
    newton.pairs = Pairs(<char*>values, <char*>(values + n), sizeof(double), False, NULL)
    copy.criterion = &newton.criterion
    return 0


cdef double* lay_out_channels(int64_t n, int64_t n_values, Scratch* scratch, Channels* channels) except NULL nogil:
    """Return the room for their values."""
    cdef Channel* at = <Channel*>take(scratch, (N_CHANNELS + 1) * sizeof(Channel))
    cdef double* values = <double*>take(scratch, 2 * n_values * sizeof(double))
    at[COUNT] = Channel(0, n, NULL, n, n, 0, 0, 0, 0, 1)
    at[PULL] = Channel(0, n, values, 0, n, 1, 1, 0, 0, 1)
    at[HESSIAN] = Channel(0, n, values + n_values, 0, n, 3, 3, 0, 0, 1)
    channels[0] = Channels(at, N_CHANNELS, N_SLOTS, 1, False, False, True, NULL, NULL)
    return values


cdef int gather_pairs(
    const void* source, const row_t* rows, int64_t n, Scratch* scratch, Channels* channels
) except -1 nogil:
    """Every Hessian comes to at least one quantum, so no sum of them is 0."""
    cdef ScaledPairs scaled = (<const ScaledPairs*>source)[0]
    cdef double* pulls = lay_out_channels(n, n, scratch, channels)
    cdef double* hessians = pulls + n
    cdef int64_t i
    read_pairs(scaled.pairs, rows, 0, n, pulls, hessians)
    for i in range(n):
        pulls[i], hessians[i] = quantised(pulls[i] * scaled.by_gradient), scaled_weight(hessians[i], scaled.by_hessian)
    return poll(scratch[0], n * MOVED_CELLS)


cdef int open_pairs(
    const Targets* targets, const row_t* rows, int64_t n, const Scale* scale, bint gathers, bint with_squares,
    Scratch* scratch, NodeStats* stats
) except -1 nogil:
    """Lay out a node's quantised channels. Unless it `gathers`, they have no totals, and serve only count_node."""
    cdef ScaledPairs* source = <ScaledPairs*>take(scratch, sizeof(ScaledPairs))
    cdef const double* squares
    cdef int64_t k
    source[0] = scale_pairs(targets, scale)
    memset(stats, 0, sizeof(NodeStats))
    stats.criterion, stats.rows, stats.scale = targets.criterion, rows, scale[0]
    stats.n_rows, stats.n_distinct_rows, stats.first_scored, stats.n_scored = n, n, PULL, 1
    if gathers:
        gather_pairs(source, rows, n, scratch, &stats.channels)
        for k in range(PULL, N_CHANNELS):
            stats.channels.at[k].total = add_up(stats.channels.at[k].values, n, False)
    else:
        lay_out_channels(n, 0, scratch, &stats.channels)
        stats.channels.gather, stats.channels.source = gather_pairs, source
    stats.weight_channel, stats.channels.has_extra = &stats.channels.at[HESSIAN], with_squares
    if with_squares:
        squares = <double*>take(scratch, n * sizeof(double))
        stats.channels.at[N_CHANNELS] = Channel(0, n, squares, 0, n, N_SLOTS, N_SLOTS, 0, 0, 1)
    return 0


cdef int summarise_pairs(double l2, double pull, double hessian, Scratch* scratch, Summary* summary) except -1 nogil:
    """The weight is H, kept above 0 as in every tree. The impurity times that falls by a split's gain."""
    cdef double weight = max(hessian, 1 / MAX_SCALE)
    cdef Share* step = <Share*>take(scratch, sizeof(Share))
    step[0] = Share(0, pull / (hessian + l2) if pull and hessian + l2 else 0)
    summary[0] = Summary(weight, 0 - step.value * pull / weight, step, 1, False, 0, 0, 0)
    return 0


cdef int summarise_quanta(
    const NodeStats* stats, const double* sums, Scratch* scratch, Summary* summary
) except -1 nogil:
    """From the channels' sums over some of a node's rows. Return whether those can be trusted."""
    cdef const Scale* scale = &stats.scale
    summarise_pairs(
        stats.criterion.l2, sums[PULL] / (scale.target * scale.weight), sums[HESSIAN] / scale.weight, scratch, summary
    )
    return sums[COUNT] * quantum() <= MAX_ROUNDING * min(fabs(sums[PULL]), sums[HESSIAN])


cdef int measure_pairs(
    const Targets* targets, const row_t* rows, int64_t n, bint is_root, Scale* scale, Scratch* scratch, Summary* summary
) except -1 nogil:
    """Summarise a node from its true sums. Return whether it has taken a scale of its own."""
    cdef PairSums sums = newton_of(targets).root if is_root else add_up_pairs(&newton_of(targets).pairs, rows, 0, n)
    poll(scratch[0], n * MOVED_CELLS)
    summarise_pairs(targets.criterion.l2, -sums.gradient, sums.hessian, scratch, summary)
    summary.is_pure = sums.size == 0
    cdef double weight = max(sums.hessian + targets.criterion.l2 * L2_SHARE, 1 / MAX_SCALE)
    cdef double size = max(sums.size, 1 / MAX_SCALE)
    if not (needs_new_scale(weight * scale.weight) or needs_new_scale(size * scale.target * scale.weight)):
        return False
    scale[0] = Scale(scale_for(weight), &NO_CENTRE, scale_for(size) / scale_for(weight), 0)
    return True


cdef bint measure_noise(const Targets* targets, const row_t* rows, int64_t step, NodeStats* stats) noexcept nogil:
    """What chance.pxi needs: how far gradients stray from what their Hessians and the node's mean would give.

    It reads every `step`-th row, and returns whether those stand for all: their errors cancel, as all the node's do,
    and no few of them outweigh the rest.
    """
    cdef ScaledPairs scaled = scale_pairs(targets, &stats.scale)
    cdef double mean = stats.channels.at[PULL].total / stats.weight
    cdef double hessian, error, errors = 0, squares = 0, fourths = 0, hessians = 0, hessian_squares = 0
    cdef row_t sample[TILE_ROWS]
    cdef double own_gradients[TILE_ROWS]
    cdef double own_hessians[TILE_ROWS]
    cdef int64_t i, n, done = 0, n_sampled = (stats.n_rows + step - 1) // step
    while done < n_sampled:
        n = min(n_sampled - done, <int64_t>TILE_ROWS)
        for i in range(n):
            sample[i] = rows[(done + i) * step]
        read_pairs(scaled.pairs, sample, 0, n, own_gradients, own_hessians)
        for i in range(n):
            hessian = max(own_hessians[i] * scaled.by_hessian, quantum())
            error = own_gradients[i] * scaled.by_gradient - mean * hessian
            errors, squares, fourths = errors + error, squares + error * error, fourths + error * error * error * error
            hessians, hessian_squares = hessians + hessian, hessian_squares + hessian * hessian
        done += n
    stats.channels.at[PULL].row_weight, stats.variance = hessian_squares / hessians, squares / hessian_squares
    return errors * errors < MAX_DEVIATIONS * MAX_DEVIATIONS * squares and fourths * MIN_NOISE_ROWS < squares * squares


cdef bint prepare_newton(
    const Targets* targets, const LeafParams* params, double lower, double upper, const row_t* rows, NodeStats* stats
) noexcept nogil:
    """Finish the statistics for a search, once the channels have their totals. Return whether it has rescaled."""
    cdef double pull = stats.channels.at[PULL].total, hessian = stats.channels.at[HESSIAN].total
    cdef double l2 = scaled_l2(stats), rounding = stats.n_rows * quantum()
    cdef double min_weight = params.min_weight * stats.scale.weight
    if rounding <= min_weight * MAX_SHORTFALL:  # A child that weighs just enough is allowed.
        min_weight -= min(rounding, min_weight * MAX_ROUNDING)
    elif params.min_weight:
        min_weight += rounding
    if newton_of(targets).root.n_flat and l2 < rounding:  # Such rows alone would have no best step.
        min_weight = max(min_weight, rounding + quantum())
    stats.weight, stats.unbeatable = hessian, INFINITY
    stats.gain_unit = 1 / (stats.scale.target * stats.scale.weight) / stats.scale.target
    stats.limits = LeafLimits(params.min_rows, min_weight, False, params.monotonic_cst, lower, upper)
    # About what rounding would let a split gain, if every row asked for the same step.
    cdef double stray = rounding * (1 + fabs(pull) / (hessian + l2))
    stats.tie = stray * stray / (hessian + l2)
    stats.screen.offset = stats.screen.unsplit_score = pull * pull / (hessian + l2)
    stats.screen.error, stats.screen.gives_limits, stats.screen.cost = 2 * stats.tie, True, SCREEN_COST
    cdef int64_t step = stats.n_rows // SAMPLED_ROWS | 1
    while params.category_penalty and not measure_noise(targets, rows, step, stats) and step > 1:
        step = step // SAMPLE_GROWTH | 1
    return stats.channels.has_extra and quantise_squares(stats, True)
