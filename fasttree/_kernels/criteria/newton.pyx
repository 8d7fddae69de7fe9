"""Newton steps. Each row has a pair of a gradient and a Hessian, and a node's value is -G / (H + l2) of their sums.

The channels are those of a weighted number: the count, -G for the target's sum, and H for the weight. But a node that
has a histogram does without its rows, unless rounding to the quantum has cost its sums too many digits. It is then
measured from the pairs themselves, and takes a finer scale if there is one.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs
from libc.string cimport memset

from fasttree._kernels.common.arrays cimport data_of
from fasttree._kernels.common.compiler cimport prefetch
from fasttree._kernels.common.workspace cimport MOVED_CELLS, poll, take
from fasttree._kernels.criteria.criterion cimport NEWTON, LeafLimits, quantised, quantum, scaled_l2, scaled_weight
from fasttree._kernels.criteria.stats cimport Share, needs_new_scale, scale_for
from fasttree._kernels.histogram.histogram cimport Channel, Channels
from fasttree._kernels.histogram.occupied cimport FeatureHistogram, sums_of

cnp.import_array()

# A quantised sum is trusted if rounding can have changed it by no more than this share. docs/embedding.md states it.
cdef double MAX_ROUNDING = 2.0 ** -21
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
# Rough cycles to screen one cut in a group.
cdef double SCREEN_COST = 10

cdef enum:
    # The channels.
    COUNT
    PULL
    HESSIAN
    N_CHANNELS
    # Reading a pair takes so little time that it must be prefetched this many rows ahead.
    AHEAD_ROWS = 64
    # A large node's noise is measured on about this many rows, or on more until they stand for all.
    SAMPLED_ROWS = 1024
    SAMPLE_GROWTH = 4

ctypedef fused given_t:
    float
    double


cdef struct ScaledPairs:
    const double* pairs
    double by_gradient
    double by_hessian


cdef inline ScaledPairs scale_pairs(const Targets* targets, const Scale* scale) noexcept nogil:
    return ScaledPairs(targets.values, -scale.target * scale.weight, scale.weight)


cdef inline const double* pair_at(const double* pairs, const row_t* rows, int64_t i, int64_t n) noexcept nogil:
    prefetch(pairs + 2 * <int64_t>rows[min(i + AHEAD_ROWS, n - 1)])
    return pairs + 2 * <int64_t>rows[i]


cdef inline void add_pair(PairSums* sums, double gradient, double hessian) noexcept nogil:
    sums.gradient += gradient
    sums.hessian += hessian
    sums.size += fabs(gradient)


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


cdef class NewtonCriterion:
    def __init__(self, double l2, double gradient, double hessian, double size, double n_flat):
        """The sums are those of load_pairs, over all rows."""
        cdef Criterion* criterion = &self.newton.criterion
        criterion.split_gain, criterion.most_gain, criterion.screen = newton_split_gain, newton_most_gain, NEWTON
        criterion.is_additive, criterion.has_hessians, criterion.l2 = True, True, l2
        self.newton.root = PairSums(gradient, hessian, size, n_flat)


cdef PairSums copy_pairs(
    const given_t* given, const cnp.npy_intp* strides, const double* weights, int64_t start, int64_t stop, double* out
) noexcept nogil:
    cdef PairSums sums = PairSums(0, 0, 0, 0)
    cdef int64_t i, row_bytes = strides[0], column_bytes = strides[1]
    cdef double gradient, hessian, weight
    for i in range(start, stop):
        gradient = (<const given_t*>(<const char*>given + i * row_bytes))[0]
        hessian = (<const given_t*>(<const char*>given + i * row_bytes + column_bytes))[0]
        weight = 1 if weights == NULL else weights[i]
        if hessian < 0:
            sums.n_flat = -INFINITY
        elif hessian * weight == 0 and gradient * weight != 0:
            sums.n_flat += 1
        out[2 * i], out[2 * i + 1] = gradient * weight, hessian * weight
        add_pair(&sums, gradient * weight, hessian * weight)
    return sums


def load_pairs(cnp.ndarray given not None, weights, int64_t start, int64_t stop, out):
    """Copy some rows of aligned float32 or float64 pairs, times their weights, and return their PairSums as a tuple.

    Its last number is negative if a Hessian is.
    """
    cdef const double* factors = NULL if weights is None else <double*>data_of(weights, cnp.NPY_FLOAT64)
    cdef double* copy = <double*>data_of(out, cnp.NPY_FLOAT64)
    cdef const void* pairs = cnp.PyArray_DATA(given)
    cdef const cnp.npy_intp* strides = cnp.PyArray_STRIDES(given)
    cdef bint is_float32 = cnp.PyArray_TYPE(given) == cnp.NPY_FLOAT32
    cdef PairSums sums
    with nogil:
        if is_float32:
            sums = copy_pairs(<float*>pairs, strides, factors, start, stop, copy)
        else:
            sums = copy_pairs(<double*>pairs, strides, factors, start, stop, copy)
    return sums.gradient, sums.hessian, sums.size, sums.n_flat


cdef double* lay_out_channels(int64_t n, int64_t n_values, Scratch* scratch, Channels* channels) except NULL nogil:
    """Return the room for their values."""
    cdef Channel* at = <Channel*>take(scratch, N_CHANNELS * sizeof(Channel))
    cdef double* values = <double*>take(scratch, 2 * n_values * sizeof(double))
    at[COUNT] = Channel(0, n, NULL, n, n, 0, 0, 0, 0, 1)
    at[PULL] = Channel(0, n, values, 0, n, 1, 1, 0, 0, 1)
    at[HESSIAN] = Channel(0, n, values + n_values, 0, n, 3, 3, 0, 0, 1)
    channels[0] = Channels(at, N_CHANNELS, 5, 1, False, False, True, NULL, NULL)
    return values


cdef int gather_pairs(
    const void* source, const row_t* rows, int64_t n, Scratch* scratch, Channels* channels
) except -1 nogil:
    """Every Hessian comes to at least one quantum, so no sum of them is 0."""
    cdef ScaledPairs scaled = (<const ScaledPairs*>source)[0]
    cdef double* values = lay_out_channels(n, n, scratch, channels)
    cdef double pull, hessian, total_pull = 0, total_hessian = 0
    cdef const double* pair
    cdef int64_t i
    for i in range(n):
        pair = pair_at(scaled.pairs, rows, i, n)
        values[i] = pull = quantised(pair[0] * scaled.by_gradient)
        values[n + i] = hessian = scaled_weight(pair[1], scaled.by_hessian)
        total_pull, total_hessian = total_pull + pull, total_hessian + hessian
    channels.at[PULL].total, channels.at[HESSIAN].total = total_pull, total_hessian
    return poll(scratch[0], n * MOVED_CELLS)


cdef int open_pairs(
    const Targets* targets, const row_t* rows, int64_t n, const Scale* scale, bint gathers, Scratch* scratch,
    NodeStats* stats
) except -1 nogil:
    """Lay out a node's quantised channels. Unless it `gathers`, they have no totals, and serve only count_node."""
    cdef ScaledPairs* source = <ScaledPairs*>take(scratch, sizeof(ScaledPairs))
    source[0] = scale_pairs(targets, scale)
    memset(stats, 0, sizeof(NodeStats))
    stats.criterion, stats.rows, stats.scale = targets.criterion, rows, scale[0]
    stats.n_rows, stats.n_distinct_rows, stats.first_scored, stats.n_scored = n, n, PULL, 1
    if gathers:
        gather_pairs(source, rows, n, scratch, &stats.channels)
    else:
        lay_out_channels(n, 0, scratch, &stats.channels)
        stats.channels.gather, stats.channels.source = gather_pairs, source
    stats.weight_channel = &stats.channels.at[HESSIAN]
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
    cdef PairSums sums = (<const Newton*>targets.criterion).root if is_root else PairSums(0, 0, 0, 0)
    cdef const double* pair
    cdef int64_t i
    for i in range(0 if is_root else n):
        pair = pair_at(targets.values, rows, i, n)
        add_pair(&sums, pair[0], pair[1])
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
    cdef const double* pair
    cdef int64_t i = 0
    while i < stats.n_rows:
        prefetch(scaled.pairs + 2 * <int64_t>rows[min(i + step * AHEAD_ROWS, stats.n_rows - 1)])
        pair, i = scaled.pairs + 2 * <int64_t>rows[i], i + step
        hessian = max(pair[1] * scaled.by_hessian, quantum())
        error = pair[0] * scaled.by_gradient - mean * hessian
        errors, squares, fourths = errors + error, squares + error * error, fourths + (error * error) * (error * error)
        hessians, hessian_squares = hessians + hessian, hessian_squares + hessian * hessian
    stats.channels.at[PULL].row_weight, stats.variance = hessian_squares / hessians, squares / hessian_squares
    return errors * errors < MAX_DEVIATIONS * MAX_DEVIATIONS * squares and fourths * MIN_NOISE_ROWS < squares * squares


cdef void prepare_newton(
    const Targets* targets, const LeafParams* params, double lower, double upper, const row_t* rows, NodeStats* stats
) noexcept nogil:
    """Finish the statistics for a search, once the channels have their totals."""
    cdef double pull = stats.channels.at[PULL].total, hessian = stats.channels.at[HESSIAN].total
    cdef double l2 = scaled_l2(stats), rounding = stats.n_rows * quantum()
    cdef double min_weight = params.min_weight * stats.scale.weight - rounding
    if (<const Newton*>targets.criterion).root.n_flat and l2 < rounding:  # Such rows alone would have no best step.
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
