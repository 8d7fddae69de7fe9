# What a criterion is, and the statistics of a node that it scores splits with.
#
# A node's channels come in one of three layouts:
#   unweighted classes  a count for each class that the node has
#   weighted classes    one count, then a weight for each class that the node has
#   numeric targets     one count, a sum for each output and, if the rows are weighted, their weight

from libc.float cimport FLT_EPSILON
from libc.math cimport frexp, ldexp, log2
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from fasttree._kernels.common.sorting cimport Keyed
from fasttree._kernels.common.types cimport row_t
from fasttree._kernels.common.workspace cimport Scratch
from fasttree._kernels.histogram.histogram cimport Channel, Channels, Histogram
from fasttree._kernels.histogram.occupied cimport FeatureHistogram


cdef enum:
    # Counts below this take x log x from a table. Small nodes are most nodes, and they touch little of it.
    TABLE_SIZE = 1 << 14
    QUANTUM_BITS = 52
    # It keeps the scale of the tiniest sums finite.
    MAX_SCALE_EXPONENT = 1000
    # The most statistics that a caller's criterion can have, since its arguments lie on the stack.
    MAX_SUMS = 2048
    # A float32 score takes one rounding per class and at most this many others.
    SCREEN_ROUNDINGS = 16
    # The best subset of this many categories gains no more by chance than a numeric feature's best cut does.
    FREE_CATEGORIES = 3
    # It takes this many rows that repeat a category to show how much its rows differ.
    MIN_REPEATS = 32

cdef enum ScreenKind:
    # Which loop of screen.pxi scores cuts in float32. With none, every legal cut is scored in float64.
    NO_SCREEN
    SQUARES
    NEWTON
    ENTROPY
    DEVIANCE
    BY_GAIN  # That of custom.pyx.


ctypedef double (*GainFunction)(const double* left, const double* right, int64_t n_sums, void* context) noexcept nogil
ctypedef void (*GainLoop)(
    const double* sums, int64_t step, const int32_t* cells, int64_t n, const double* totals, const double* units,
    double* gains
) noexcept nogil
ctypedef int (*ValueFunction)(const double* sums, int64_t n_sums, double* out, void* context) noexcept nogil


cdef struct Custom:
    # A caller's criterion, for one tree. Its statistics take the place of numeric targets.
    GainFunction gain
    GainLoop gains  # If Numba has compiled the gain into a loop, that takes its place.
    ValueFunction value
    void* context
    int64_t n_sums
    int64_t n_outputs
    double* root_units
    bint has_categories
    bint has_failed
    void* owner  # A CustomCriterion.


cdef struct Criterion:
    # `sums` has a number for each channel, over rows of that `weight`. A gain is a fall in impurity times weight, in
    # the node's scale. The impurity must be concave, or the searches of subsets, intervals and bands miss splits.
    #
    # The gain of sending those rows one way and the rest the other. Never below 0, which would mean an illegal split.
    double (*split_gain)(const NodeStats* stats, const double* sums, double weight) noexcept nogil
    # One branch's part of a split's gain, whatever the other branches are.
    double (*branch_gain)(const NodeStats* stats, const double* sums, double weight) noexcept nogil
    # One channel's part of that, from `excess_of`. It must rise with the excess's size and fall with the weight, even
    # where no rows could have that excess. If it is NULL, the search of intervals has no bound and tries them all.
    double (*excess_gain)(const NodeStats* stats, int64_t channel, double excess, double weight) noexcept nogil
    # The gain of a branch for each bin, which no split can exceed. If it is NULL, no feature is passed over.
    double (*most_gain)(const NodeStats* stats, const FeatureHistogram* bins) noexcept nogil
    # A class's part of the impurity, from its share.
    double (*class_impurity)(double share) noexcept nogil
    # One numeric output's weighted impurity about its mean. NULL for the sum of squares, or of distances.
    double (*target_impurity)(const NodeStats* stats, const double* targets, double mean) noexcept nogil
    # Set stats.impurity if the targets are classes, and stats.screen if there is one. Return the size of the largest
    # terms in a gain, of which stats.tie becomes a share.
    double (*prepare)(NodeStats* stats) noexcept nogil
    # What the bound of a coarse bin must reach for a cut inside it to gain so much.
    Hurdle (*hurdle)(const NodeStats* stats, double gain) noexcept nogil
    ScreenKind screen
    bint is_additive  # Sums tell a split's gain. Otherwise it takes medians, and the functions on sums are NULL.
    bint has_hessians  # It is that of newton.pyx, which has no function on sums but split_gain and most_gain.
    double l2  # Added to a node's weight, in the caller's units.
    bint is_entropy  # Of classes.
    bint is_quadratic  # A channel's gain is its excess squared, over the weight.
    bint is_ratio  # A split's score is its gain over its split information.
    bint needs_positive_means
    const Custom* custom  # Or NULL. It has no function on sums but split_gain.


cdef struct Scale:
    # Real values are scaled, and rounded to multiples of 2**-52, so that a node's absolute sum is below 1.
    # Every partial sum is then exact, so neither subtraction nor the order of adding changes a bit.
    double weight
    const double* centres  # One per output, taken from the targets before they are scaled. Or a Custom's units.
    double target
    double square


cdef struct LeafLimits:
    int64_t min_rows
    double min_weight
    bint needs_positive_means
    const int8_t* monotonic_cst  # By feature, or NULL.
    # What those let the node's children predict: the target, or the first class's share.
    double lower
    double upper


cdef struct Screen:
    # To within error / 2, a float32 score is the gain plus the offset.
    double offset
    double error
    bint gives_limits  # Instead, each score is an upper limit, and the screen returns the highest lower limit.
    double cost  # Rough cycles for one cut in a group.
    bint is_two_class  # It takes the loop for two unweighted classes, under Gini or with entropy_per_gini.
    double unsplit_score  # A gain is the two sides' scores less this.
    double entropy_error  # For gain ratio: the error that entropy would have.
    double entropy_per_gini  # With two classes, no split gains more entropy than this times its Gini gain. Else 0.


cdef struct Hurdle:
    # In the terms of bounds.pxi. All zeros let every bin pass.
    float height  # For the squares bound; 0 if that is not to be used.
    float unit  # Turns a gain into a share of that height.
    float square_unit  # Undoes the square channel's own scale.
    float rounding
    bint has_entropy_score
    float entropy_score
    float ratio  # The gain ratio to reach, or 0.


cdef struct RankedRow:
    # In the node's scale.
    double target
    double weight
    double product


cdef struct RankedTargets:
    # What medians need, for each output in turn. Ranks 0 and n + 1 are empty.
    const Keyed* sorted
    const RankedRow* by_rank
    const uint32_t* rank_of  # By position.


cdef struct NodeStats:
    const Criterion* criterion
    const row_t* rows  # By class and then by row. NULL if they are on other machines.
    int64_t n_rows
    int64_t n_distinct_rows  # Without a bootstrap's repeats.
    Channels channels  # The extra one holds squared targets, rounded up.
    # The channels that the criterion scores: one per class present, or per output.
    int64_t first_scored
    int64_t n_scored
    const Channel* weight_channel  # Of weighted numeric targets, or else NULL.
    RankedTargets ranked
    Scale scale
    double gain_unit  # Turns a gain into the caller's units.
    double weight
    double impurity  # Times weight.
    double variance  # Of numeric targets, summed over the outputs. Medians have none.
    double tie  # Gains closer than this are equal.
    double unbeatable  # No split can gain more than `tie` above this.
    LeafLimits limits
    Screen screen
    const Influence* influence  # Under a caller's criterion on a table with categories, or else NULL.


cdef struct Influence:
    # Numeric targets that stand for a caller's statistics. See influence.pxi.
    NodeStats stats
    double* slopes  # [target][statistic]


cdef struct Side:
    # The rows on one side of a cut, under absolute error.
    double cost  # Their weighted distances from their median.
    double weight
    double median  # Of the last output, in the node's scale.


cdef struct Sweep:
    # Both sides of every cut of a sequence of rows, by the number of rows on that side.
    Side* left
    Side* right


cdef struct Evidence:
    # What chance.pxi makes of a feature's categories.
    double belief  # The share of a split's gain that is believed; 0 if chance explains it.
    int64_t n_pooled  # The rare categories that are better kept together.
    int32_t* places  # The caller's. By category: its place among those that stay apart, or the pool's, which is last.


cdef struct CriterionLoops:
    # Those of screen.pxi and bounds.pxi.
    float (*screen)(
        const NodeStats* stats, const Histogram* source, const Histogram* running, int64_t n_cuts, int lanes,
        double cutoff, float* scores
    ) noexcept nogil
    int64_t (*select_passing)(const float* scores, int64_t n_cuts, float cutoff, int32_t* cells) noexcept nogil
    void (*bound)(
        const NodeStats* stats, const Histogram* bins, const Histogram* running, int64_t n_bins, int lanes,
        const Hurdle* hurdle, uint8_t* open_lanes
    ) noexcept nogil


cdef CriterionLoops criterion_loops  # isa/ fills it.
cdef double X_LOG2_X[TABLE_SIZE]

cdef const Criterion* find_criterion(const char* name, bint has_classes) noexcept nogil
cdef double gain_by_excesses(const NodeStats* stats, const double* sums, double weight) noexcept nogil
cdef double branch_information(double weight, double rest) noexcept nogil
cdef bint has_positive_means(const NodeStats* stats, const double* sums, double weight, bint of_rest) noexcept nogil
cdef bint sums_keep_order(const NodeStats* stats, int direction, const double* left, double* middle) noexcept nogil
cdef double likelihood_gain(const NodeStats* stats, const double* sums) noexcept nogil
cdef double weigh_split(const NodeStats* stats, double gain, int64_t n_branches) noexcept nogil
cdef bint may_gain(
    const NodeStats* stats, double* left, const Keyed* items, int64_t n_items, double gain
) noexcept nogil
cdef int weigh_evidence(
    const NodeStats* stats, const FeatureHistogram* bins, double penalty, bint may_pool, Scratch scratch,
    Evidence* evidence
) except -1 nogil
cdef const double* find_medians(NodeStats* stats, Scratch* scratch) except NULL nogil
cdef int rank_rows(NodeStats* stats, Scratch* scratch) except -1 nogil
cdef int sweep_rows(const NodeStats* stats, const uint32_t* sequence, Scratch* scratch, Sweep* sweep) except -1 nogil
cdef double swept_gain(
    const NodeStats* stats, const Sweep* sweep, int64_t n_left, int direction, double* middle
) noexcept nogil


cdef inline bint has_class_counts(const NodeStats* stats) noexcept nogil:
    return stats.first_scored == 0


cdef inline Channel* scored_channels(const NodeStats* stats) noexcept nogil:
    return stats.channels.at + stats.first_scored


cdef inline double quantum() noexcept nogil:
    return 1.0 / (<int64_t>1 << QUANTUM_BITS)


cdef inline double quantised(double x) noexcept nogil:
    """Round to a multiple of the quantum, for |x| <= 0.5."""
    return (x + 1.5) - 1.5


cdef inline double scale_for(double total) noexcept nogil:
    """The power of two that brings `total` to between 0.25 and 0.5."""
    cdef int exponent
    frexp(total, &exponent)
    return ldexp(1.0, min(-exponent - 1, <int>MAX_SCALE_EXPONENT))


cdef inline double scaled_weight(double weight, double scale) noexcept nogil:
    return max(quantised(weight * scale), quantum())


cdef inline double scaled_l2(const NodeStats* stats) noexcept nogil:
    return stats.criterion.l2 * stats.scale.weight


cdef inline double float32_error(const NodeStats* stats) noexcept nogil:
    """Twice what rounding can do to a sum of one float32 term per class, as a share of their size."""
    return 2.0 * FLT_EPSILON * (stats.n_scored + SCREEN_ROUNDINGS)


cdef inline double x_log2_x(double x) noexcept nogil:
    if x < <double>TABLE_SIZE and x == <int>x:
        return X_LOG2_X[<int>x]
    return x * log2(x)


cdef inline double weight_in(const NodeStats* stats, const double* sums) noexcept nogil:
    cdef double weight = 0
    cdef int64_t k
    if not stats.channels.by_class:
        return sums[0 if stats.weight_channel == NULL else stats.channels.n - 1]
    for k in range(stats.first_scored, stats.channels.n):
        weight += sums[k]
    return weight


cdef inline double excess_of(const NodeStats* stats, int64_t channel, double total, double weight) noexcept nogil:
    """How far some rows' sum in a channel is above what their weight would have at the node's mean."""
    return (total * stats.weight - stats.channels.at[channel].total * weight) / stats.weight


cdef inline double prevalence(const NodeStats* stats, int64_t channel) noexcept nogil:
    """A class's weight, or an output's mean, which for one-hot labels ranks them the same."""
    return stats.channels.at[channel].total if stats.channels.by_class else stats.channels.at[channel].mean


cdef inline int64_t count_dimensions(const NodeStats* stats) noexcept nogil:
    """The numbers that it takes to give a prediction."""
    return stats.n_scored - stats.channels.by_class


cdef inline void fill_sides(const NodeStats* stats, const double* left, int64_t step, double* sides) noexcept nogil:
    """A caller's sums for one side and then the other, from the left one's scaled sums, which are `step` apart."""
    cdef const Channel* channels = scored_channels(stats)
    cdef const double* units = stats.scale.centres
    cdef int64_t k, n = stats.n_scored
    for k in range(n):
        sides[k], sides[n + k] = left[k * step] * units[k], (channels[k].total - left[k * step]) * units[k]


cdef inline bint call_value(const Custom* custom, const double* sums, double* out) noexcept nogil:
    """Return whether it worked. The function gets a copy, which it may write to."""
    cdef double copy[MAX_SUMS]
    memcpy(copy, sums, custom.n_sums * sizeof(double))
    return custom.value(copy, custom.n_sums, out, custom.context) == 0


cdef inline bint leaves_enough(const NodeStats* stats, double left_rows, double left_weight) noexcept nogil:
    return (
        min(left_rows, stats.n_rows - left_rows) >= stats.limits.min_rows
        and min(left_weight, stats.weight - left_weight) >= stats.limits.min_weight
    )


cdef inline double split_gain(const NodeStats* stats, const double* left) noexcept nogil:
    """The fall in weighted impurity, or the gain ratio, when `left` goes one way; -1 if a child is not allowed."""
    cdef double weight = weight_in(stats, left)
    if not leaves_enough(stats, weight if has_class_counts(stats) else left[0], weight):
        return -1
    if stats.limits.needs_positive_means and not (
        has_positive_means(stats, left, weight, False) and has_positive_means(stats, left, weight, True)
    ):
        return -1
    return stats.criterion.split_gain(stats, left, weight)


cdef inline double branch_gain(const NodeStats* stats, const double* sums) noexcept nogil:
    return stats.criterion.branch_gain(stats, sums, weight_in(stats, sums))


cdef inline bint is_legal_branch(const NodeStats* stats, const double* sums) noexcept nogil:
    cdef double weight = weight_in(stats, sums)
    return (
        (weight if has_class_counts(stats) else sums[0]) >= stats.limits.min_rows
        and weight >= stats.limits.min_weight
        and (not stats.limits.needs_positive_means or has_positive_means(stats, sums, weight, False))
    )


cdef inline double split_information(double left_weight, double right_weight) noexcept nogil:
    return branch_information(left_weight, right_weight) + branch_information(right_weight, left_weight)


cdef inline double divisor_of(const NodeStats* stats, double left_weight) noexcept nogil:
    """What the gain of a split in two is divided by, to give its score."""
    return split_information(left_weight, stats.weight - left_weight) if stats.criterion.is_ratio else 1


cdef inline double divisor_of_branches(const NodeStats* stats, const double* sums, int64_t n_branches) noexcept nogil:
    """The same from sums[branch][channel]."""
    cdef double weight, information = 0
    cdef int64_t branch
    if not stats.criterion.is_ratio:
        return 1
    for branch in range(n_branches):
        weight = weight_in(stats, sums + branch * stats.channels.n)
        information += branch_information(weight, stats.weight - weight)
    return information


cdef inline double most_score(const NodeStats* stats, double most_gain, double least_weight) noexcept nogil:
    """The score that no split in two exceeds, if it gains no more and its sides weigh no less."""
    if not stats.criterion.is_ratio:
        return most_gain
    return min(most_gain / divisor_of(stats, least_weight), 1) if least_weight > 0 else 1


cdef inline int direction_of(const NodeStats* stats, int64_t feature) noexcept nogil:
    return 0 if stats.limits.monotonic_cst == NULL else stats.limits.monotonic_cst[feature]
