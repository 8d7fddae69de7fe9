# What every kind of search shares.

from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint64_t

from fasttree._kernels.bins.constants cimport Constants
from fasttree._kernels.bins.matrix cimport BinMatrix, FeatureGroup, group_of, lane_of
from fasttree._kernels.bins.partition cimport Rule, release_rule
from fasttree._kernels.common.seeds cimport derive_seed, shuffled_rank
from fasttree._kernels.common.workspace cimport Scratch
from fasttree._kernels.criteria.criterion cimport MIN_REPEATS, Criterion, NodeStats
from fasttree._kernels.criteria.stats cimport LeafParams
from fasttree._kernels.histogram.histogram cimport Histogram, StoredHistogram, find_group
from fasttree._kernels.histogram.occupied cimport FeatureHistogram, find_occupied_bins
from fasttree._kernels.split.held cimport HeldColumns


cdef enum Shape:
    THRESHOLD
    INTERVAL
    EQUAL_WIDTH
    MULTIWAY
    SUBSET
    ONE_VS_REST

cdef enum Method:
    # How a node gets the running sums at its thresholds. They are exact, so it never changes the answer.
    CHEAPEST
    HISTOGRAM
    COMPARISON
    SORTING

cdef enum Opening:
    # Which bins of a coarse group have their values searched.
    BY_BOUNDS  # Those whose bound reaches the best edge.
    EVERY_BIN
    NEAR_BEST_EDGE  # Those beside the best cut between bins, which has chosen the feature.

cdef enum:
    # Under NEAR_BEST_EDGE, a feature whose rows lie within this many bins still has its values searched.
    MAX_OPENED_BINS = 4
    # With fewer rows than this to a bin, the edges are a fair share of a feature's thresholds.
    MIN_ROWS_PER_BIN = 8
    # This many categories can fit little noise. They are never pooled, and can always split a node.
    FEW_CATEGORIES = 8
    # Categories recur in a node if half of its rows repeat one, or if MIN_REPEATS do and one more in so many.
    ROWS_PER_REPEAT = 16


cdef struct SplitParams:
    LeafParams leaf
    Shape numeric_shape
    Shape categorical_shape
    int64_t max_branches
    const double* ranges  # [feature][low, high]: what equal widths divide. NULL for each node's own range.
    bint stops_unmatched  # A value that a split did not see gets no branch.
    bint is_random
    int64_t max_features
    bint counts_constants  # Towards max_features.
    bint shuffles_ties  # Features that are not sampled tie in an order drawn from the node's seed.
    double min_decrease  # In the caller's units.
    double min_gain  # In entropy, for each unit of the node's own weight.
    Method method
    Opening opening


cdef struct Split:
    double score  # The fall in weighted impurity, in the node's scale, over `divisor`. Negative if there is no split.
    double divisor  # For gain ratio, the split information times the weight. Otherwise 1.
    int64_t order  # The lower one wins a tie.
    double middle  # Under a monotonic constraint: halfway between the children's predictions.
    double full_gain  # Under a caller's criterion: what a set of categories gains before its penalty.
    Rule rule


cdef struct Features:
    # Those in play have first_rank <= ranks[feature] < stop_rank, and lie in the listed groups. NULL means all.
    const int32_t* ranks
    int32_t first_rank
    int32_t stop_rank
    const int32_t* groups
    int64_t n_groups


cdef struct Search:
    # The search of one node. Where its rows are on other machines, the histogram holds every group.
    const BinMatrix* matrix
    const NodeStats* stats
    StoredHistogram histogram
    const SplitParams* params
    Features features
    uint64_t seed
    Constants* constants  # What is known from the node's ancestors. The search adds to it.
    HeldColumns* held  # The node's sparse features. NULL if the table has none.


cdef inline Features all_features(const BinMatrix* matrix) noexcept nogil:
    return Features(NULL, 0, 0, NULL, matrix.n_groups)


cdef inline bint opens_by_bounds(const SplitParams* params, const Criterion* criterion) noexcept nogil:
    """Whether bounds choose the coarse bins to open. Other searches read every value, or those near one edge."""
    return (
        params.opening != NEAR_BEST_EDGE
        and params.numeric_shape == THRESHOLD
        and criterion.is_additive
        and not params.is_random
    )


cdef inline int64_t count_crowded_bins(int64_t n_distinct_rows) noexcept nogil:
    """A feature whose rows lie within so many bins has too few edges to be judged by them."""
    return max(1, min(n_distinct_rows // MIN_ROWS_PER_BIN, <int64_t>MAX_OPENED_BINS))


cdef inline bint categories_recur(int64_t n_categories, int64_t n_distinct_rows, int64_t n_present) noexcept nogil:
    cdef int64_t n_repeats = n_distinct_rows - n_present
    return (
        (n_categories <= FEW_CATEGORIES)
        | (2 * n_repeats >= n_distinct_rows)
        | (n_repeats >= MIN_REPEATS + n_distinct_rows // ROWS_PER_REPEAT)
    )


cdef inline double last_resort() noexcept nogil:
    """The share of its gain that is left to a split which is only to win where no other gains."""
    return 1.0 / 1024


cdef inline int32_t rank_in_play(const Search* search, int32_t feature) noexcept nogil:
    """The feature's place in the order that settles ties, or -1 if it is not to be tried."""
    cdef const Features* features = &search.features
    if features.ranks == NULL:
        return shuffled_rank(derive_seed(search.seed, 2), feature) if search.params.shuffles_ties else feature
    return features.ranks[feature] if features.first_rank <= features.ranks[feature] < features.stop_rank else -1


cdef inline int64_t tie_order(int64_t rank, int64_t known_left_rows, bint missing_left) noexcept nogil:
    """The earlier feature, then the lower threshold, then missing values on the right."""
    return rank << 32 | known_left_rows << 1 | missing_left


cdef inline void clear_split(Split* split, int32_t feature, int64_t order) noexcept nogil:
    split.score, split.divisor, split.order, split.middle, split.full_gain = -1, 1, order, 0, 0
    split.rule = Rule(feature, 2, -1, False, 0, False, NAN, NULL, NULL, 0)


cdef inline bint beats(const NodeStats* stats, const Split* split, const Split* best) noexcept nogil:
    if split.score < 0 or best.score < 0:
        return split.score >= 0
    return split.score > best.score + stats.tie or (split.score >= best.score - stats.tie and split.order < best.order)


cdef inline void keep_better(const NodeStats* stats, Split* split, Split* best) noexcept nogil:
    """`split` ends up owning nothing."""
    if beats(stats, split, best):
        release_rule(&best.rule)
        best[0] = split[0]
        split.rule.categories, split.rule.segments = NULL, NULL
    else:
        release_rule(&split.rule)


cdef inline void drop_weak_split(const SplitParams* params, const NodeStats* stats, Split* split) noexcept nogil:
    cdef double most_gain = (split.score + stats.tie) * split.divisor
    if most_gain * stats.gain_unit < params.min_decrease or most_gain < params.min_gain * stats.weight:
        release_rule(&split.rule)
        split.score = -1


cdef inline int find_bins(
    const Search* search, const FeatureGroup* group, int lane, const Histogram* histogram, Scratch* scratch,
    FeatureHistogram* bins
) except -1 nogil:
    cdef const NodeStats* stats = search.stats
    return find_occupied_bins(
        search.matrix, group, lane, &stats.channels, stats.rows, stats.n_rows, histogram, scratch, bins
    )


cdef inline int find_feature_bins(
    const Search* search, int64_t feature, Scratch* scratch, FeatureHistogram* bins
) except -1 nogil:
    """The same for a feature alone, by the node's stored histogram if that holds it."""
    cdef const FeatureGroup* group = group_of(search.matrix, feature)
    cdef Histogram part
    cdef const Histogram* stored = find_group(search.matrix, search.histogram, group - search.matrix.groups, &part)
    return find_bins(search, group, lane_of(search.matrix, feature), stored, scratch, bins)
