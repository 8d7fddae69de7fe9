# The plain data that the growth kernels share.
#
# A histogram is made of planes. A plane holds, for one group of features, one number per bin and lane:
# plane[bin][lane]. Vector code so treats eight features at once, and a running total needs no shuffles.

from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t

from fasttree._kernels.base.buffers cimport Buffer
from fasttree._kernels.base.columns cimport Column

ctypedef uint32_t row_t

ctypedef fused code_t:
    uint8_t
    uint32_t

cdef enum:
    LANES = 8
    # One bin of an int32 plane. A float64 plane takes two slots.
    SLOT_BYTES = 32
    # Enough rows ahead to hide a miss to memory.
    PREFETCH_ROWS = 32
    NARROW_CODES = 256
    # A node remembers which of this many features are constant in it. Others are looked at again.
    TRACKED_WORDS = 4
    TRACKED_FEATURES = 64 * TRACKED_WORDS
    # Ranks are below this power of two, as are the numbers of features.
    MAX_RANKS = 1 << 30

cdef enum Kind:
    COUNTS   # Unweighted classes: a count plane per class.
    WEIGHTS  # Weighted classes: one count plane, then a real plane per class.
    MEANS    # Regression: one count plane, a real plane per output and, if weighted, one of weights.

cdef enum Criterion:
    SQUARES  # Gini and squared error: Gini is the squared error of one-hot labels.
    ENTROPY
    DEVIANCE  # Poisson's. On one-hot labels it is their entropy.
    ABSOLUTE

cdef enum Shape:
    THRESHOLD
    INTERVAL
    EQUAL_WIDTH
    MULTIWAY
    SUBSET
    ONE_VS_REST

cdef enum Stage:
    BINNING
    COUNTING
    SCORING
    PARTITIONING
    OTHER_WORK


cdef struct Group:
    # Up to LANES features of one sort whose codes are neighbours in a row. A load of all LANES codes is
    # always in bounds. A feature's bins are codes 0 to n_bins - 1, and code n_bins means missing.
    const uint8_t* codes
    int64_t row_bytes
    # The same codes by column, feature f's at columns + f * column_bytes. NULL where there is no such copy.
    const uint8_t* columns
    int64_t column_bytes
    # For features that a node has picked out of several narrow groups: each lane's own `codes`. Else NULL.
    const uint8_t** lane_codes
    bint is_wide  # uint32 codes, not uint8.
    bint is_categorical
    bint is_coarse  # Its bins merge values, and the search is to look inside them. It is narrow.
    bint has_missing
    int n_lanes
    int64_t n_codes
    int64_t stored_at  # Bins before this group's in a stored histogram, or -1 if it is left out.
    int32_t features[LANES]
    int32_t n_bins[LANES]
    # Each bin's extreme values, a lane's from first_bins[lane] on. A last bin may reach above its highest.
    const double* lowest
    const double* highest
    int64_t first_bins[LANES]


cdef struct Scale:
    # Real values are scaled, and rounded to multiples of 2**-52, so that a node's absolute sum is below 1.
    # Every partial sum is then exact, so neither subtraction nor the order of adding changes a bit.
    double weight
    const double* centres  # One per output, taken from the targets before they are scaled.
    double target
    double square


cdef struct Split:
    # The fall in weighted impurity, in the node's scale, over `information`; negative if there is no split.
    double gain
    double information  # For gain ratio, the split information times the weight. Otherwise 1.
    int64_t order  # The lower one wins a tie.
    int32_t group
    int32_t lane
    uint32_t code  # Numeric: the last bin that goes left, or that the threshold cuts in a coarse group.
    bint saw_missing
    bint missing_left
    bint cuts_bin  # The rows of that bin go by their values, and the threshold is final.
    double threshold  # NaN if it is to be midway to the next bin that the node has.
    double middle  # Under a monotonic constraint: halfway between the children's predictions.


cdef struct Segment:
    # The values with lower < x <= upper, or the category `upper`. NaN is no lower limit.
    double lower
    double upper
    int32_t branch


cdef struct Constants:
    # What sampling has learned in a node and above it. It is a struct so that it can be assigned.
    uint64_t bits[TRACKED_WORDS]  # For each feature, by its place, whether it is known to be constant.


cdef struct Node:
    # A node that is not finished. It owns job.rows[start:stop], ordered by class and then by row.
    int64_t start
    int64_t stop
    int64_t depth
    uint64_t seed
    Constants constants
    int64_t parent
    int32_t branch
    int64_t record
    Scale scale
    # What monotonic constraints let it predict: the target, or the first class's share.
    double lower
    double upper
    char* histogram  # Owned; may be NULL.
    Split split
    double decrease  # The split's gain in the caller's units.
    uint32_t* levels  # Owned: the categories that go the other way from missing values, in order.
    int64_t n_levels
    # A split of another shape than a threshold or two sets has segments instead. They ascend, and are owned.
    Segment* segments
    int64_t n_segments
    int32_t n_branches
    int32_t missing_branch  # -1 if the node saw no missing value.


cdef struct Layer:
    # What one plane adds up: values[start:stop] of a node's rows, or their number if values is NULL.
    int64_t start
    int64_t stop
    const double* values
    double total
    int32_t n_rows
    int64_t slot  # In scratch planes, which hold only the classes present.
    int64_t stored_slot  # In a stored histogram, which has room for every class.
    # Targets only: the scaled centre, and the scaled mean. Deviance leaves out an output whose mean is 0.
    double centre
    double mean
    # Under a category penalty: the weight that is worth one independent row, which is sum(w * w) / sum(w).
    double row_weight


cdef struct RankedRow:
    # A row as absolute error needs it, in the node's scale.
    double target
    double weight
    double product


cdef struct Tally:
    # A node's rows and totals, as the search needs them.
    Kind kind
    Criterion criterion
    bint is_ratio  # A split's gain in entropy is divided by its split information.
    bint uses_plain_logs
    const row_t* rows  # NULL if they are on other machines. The node's histogram then holds every group.
    int64_t n_rows
    int64_t n_distinct_rows  # Without a bootstrap's repeats.
    Layer* layers
    int64_t n_layers
    int64_t n_slots
    # The layers that the criterion scores: one per class present, or the targets.
    int64_t first_scored
    int64_t n_scored
    const Layer* weight_layer  # Weighted regression only.
    # Regression with coarse groups, which alone count it: squared targets, rounded up. It is layers[n_layers].
    const Layer* square_layer
    # Absolute error only: ranked[output][rank] and target_ranks[output][position]. Ranks 0 and n + 1 are empty.
    const RankedRow* ranked
    const uint32_t* target_ranks
    const Node* node
    const int8_t* directions
    bint needs_positive_means
    double weight
    int64_t min_rows
    double min_weight
    double impurity  # Times weight.
    double variance  # Of numeric targets, summed over the outputs. Absolute error has none.
    double tie  # Gains closer than this are equal.
    double unbeatable  # No split can gain more than `tie` above this.
    double unsplit_score
    # To within screen_error / 2, a float32 score is the gain plus screen_offset.
    double screen_offset
    double screen_error
    double entropy_error  # For gain ratio: the screen_error that entropy would have.
    bint has_short_screen  # Two unweighted classes, under Gini or with entropy_per_gini.
    double entropy_per_gini  # With two classes, no split gains more entropy than this times its Gini gain. Else 0.
    # Sampled features: those in play have first_rank <= ranks[feature] < stop_rank. NULL means all.
    const int32_t* ranks
    int32_t first_rank
    int32_t stop_rank
    uint64_t tie_seed  # Unless it is 0, it shuffles the order in which features that are not sampled tie.


cdef struct Planes:
    char* cells
    int64_t stride  # Bins from one slot to the next.
    bint is_stored


cdef struct Job:
    # One fit. Workers write only to the rows of the nodes that they own.
    const Group* groups
    int64_t n_groups
    bint has_categories
    int64_t n_features
    const int32_t* places  # By feature: its group * LANES + its lane.
    int64_t n_rows
    bint repeats_rows  # A row is listed as often as it was drawn, side by side. Nodes report it once.
    # The matrices that the groups point into, and the bytes in a row of each.
    const uint8_t* narrow
    const uint8_t* wide
    int64_t narrow_bytes
    int64_t wide_bytes
    Kind kind
    Criterion criterion
    bint is_ratio
    bint uses_plain_logs  # The benchmark's yardstick: no screen, and libm's log at every threshold.
    int64_t n_classes
    const int32_t* labels
    int64_t n_outputs
    const double* targets  # [row][output]
    const double* weights
    bint weighs_by_position  # Its weights are in the order of `rows`, so that each node can have its own.
    # Where coarse groups find their values: row i of feature f is in sources[f], at origins[i] or else at i.
    bint has_coarse_groups
    bint opens_bins  # By their bounds. Searches that read every row's value have no need to.
    bint bins_choose_feature  # Their edges are searched, and only the bins at the best one are opened.
    const Column* sources
    const row_t* origins
    double impurity_unit  # Multiplies the sum of the outputs' impurities.
    bint needs_positive_means
    const int8_t* directions  # Each feature's monotonic constraint, or NULL.
    bint is_random
    row_t* rows
    row_t* spare_rows
    int64_t max_depth
    int64_t min_rows_to_split
    int64_t min_leaf_rows
    double min_leaf_weight
    double min_decrease
    double min_gain  # In entropy, for each unit of the node's own weight.
    int64_t max_features
    bint counts_constants  # Towards max_features.
    bint shuffles_ties
    double category_penalty  # 0 if no feature has enough categories to pay it.
    Shape numeric_shape
    Shape categorical_shape
    int64_t max_branches
    const double* ranges  # [feature][low, high]: what equal widths divide. NULL for each node's own range.
    bint stops_unmatched  # A value that a split did not see gets no branch.
    int64_t stored_bins
    int64_t stored_slots
    int64_t min_stored_rows
    int* cancelled
    int32_t* stage  # For the calling thread's Pulse.


cdef struct Pulse:
    int* cancelled
    int64_t unpolled_cells
    int32_t* stage  # Where the thread notes its Stage for a sampler. NULL in an ordinary fit.


cdef struct Scratch:
    # One thread's working memory for searching and partitioning.
    Buffer running
    Buffer known
    Buffer carry
    Buffer packed
    Buffer cuts
    Buffer scores
    Buffer passing
    Buffer contenders
    Buffer sums
    Buffer items
    Buffer layer_of
    Buffer level_places
    Buffer level_codes
    Buffer level_sums
    Buffer level_values
    Buffer level_sides
    Buffer level_branches
    Buffer level_order
    Buffer size_classes
    Buffer pool_places
    Buffer pool_sums
    Buffer pool_sides
    Buffer pool_rows
    Buffer grid
    Buffer piece_sums
    Buffer piece_edges
    Buffer shape_tables
    Buffer branch_sums
    Buffer listed
    Buffer counted
    Buffer found_positions
    Buffer found_rows
    Buffer found_codes
    Buffer found_values
    Buffer sorted_values
    Buffer inner_planes
    Buffer inner_sums
    Buffer inner_values
    Buffer row_sides
    Buffer sequence
    Buffer links
    Buffer sweep
    Pulse pulse  # Last, after all the buffers.


cdef inline int64_t padded(int64_t n_bins) noexcept nogil:
    """A stride that keeps planes out of each other's cache sets, with room for loops that step by four."""
    return (n_bins + 3) // 4 * 4 + 2


cdef inline char* plane(const Planes* planes, const Layer* layer) noexcept nogil:
    return planes.cells + (layer.stored_slot if planes.is_stored else layer.slot) * planes.stride * SLOT_BYTES


cdef inline int64_t bin_bytes(const Layer* layer) noexcept nogil:
    return SLOT_BYTES if layer.values == NULL else 2 * SLOT_BYTES


cdef inline const uint8_t* codes_by_row(const Group* group, int64_t lane) noexcept nogil:
    """One feature's code in row 0. Its others follow at group.row_bytes."""
    if group.lane_codes != NULL:
        return group.lane_codes[lane]
    return group.codes + lane * (sizeof(uint32_t) if group.is_wide else 1)


cdef inline const uint8_t* narrow_codes(const Group* group, int64_t lane, int64_t* row_bytes) noexcept nogil:
    """Where one feature's codes are closest together, and the step between them."""
    if group.columns == NULL:
        row_bytes[0] = group.row_bytes
        return codes_by_row(group, lane)
    row_bytes[0] = 1
    return group.columns + group.features[lane] * group.column_bytes


cdef inline bint merges_values(const Group* group, int64_t lane, int64_t code) noexcept nogil:
    """Whether a code of a coarse group may stand for several values."""
    cdef int64_t i = group.first_bins[lane] + code
    return code == group.n_bins[lane] - 1 or (code < group.n_bins[lane] and group.lowest[i] < group.highest[i])


cdef inline int64_t stored_layers(const Tally* tally, const Group* group) noexcept nogil:
    return tally.n_layers + (group.is_coarse and tally.square_layer != NULL)


cdef inline void read_sums(const Tally* tally, const Planes* planes, int64_t cell, double* sums) noexcept nogil:
    """Each layer's number at plane[bin][lane], where cell = bin * LANES + lane."""
    cdef const Layer* layer
    cdef int64_t k
    for k in range(tally.n_layers):
        layer = &tally.layers[k]
        if layer.values == NULL:
            sums[k] = (<const int32_t*>plane(planes, layer))[cell]
        else:
            sums[k] = (<const double*>plane(planes, layer))[cell]


cdef inline int32_t shuffled_rank(uint64_t seed, uint32_t feature) noexcept nogil:
    """Each step is one to one, so no two features share a rank."""
    cdef uint32_t rank = (feature + <uint32_t>(seed >> 32)) * <uint32_t>0x2C1B3C6D % MAX_RANKS
    return (rank ^ rank >> 15 ^ <uint32_t>seed) * <uint32_t>0x297A2D39 % MAX_RANKS


cdef inline int32_t rank_in_play(const Tally* tally, int32_t feature) noexcept nogil:
    """The feature's place in the order that settles ties, or -1 if it is not to be tried."""
    if tally.ranks == NULL:
        return shuffled_rank(tally.tie_seed, feature) if tally.tie_seed else feature
    return tally.ranks[feature] if tally.first_rank <= tally.ranks[feature] < tally.stop_rank else -1
