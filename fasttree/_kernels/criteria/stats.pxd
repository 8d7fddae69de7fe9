from libc.stdint cimport int8_t, int32_t, int64_t

from fasttree._kernels.common.types cimport row_t
from fasttree._kernels.common.workspace cimport Scratch
from fasttree._kernels.criteria.criterion cimport Criterion, NodeStats, Scale, scale_for
from fasttree._kernels.histogram.histogram cimport Channels


cdef enum:
    # In a node this small, some feature is likely to divide the targets as well as they can be divided.
    MAX_IDEAL_ROWS = 16


cdef struct Targets:
    const Criterion* criterion
    int64_t n_classes  # 0 for numeric targets.
    const int32_t* labels
    int64_t n_outputs
    const double* values  # [row][output]
    const double* weights  # NULL if all are 1.
    double impurity_unit  # Multiplies the sum of the outputs' impurities.
    bint repeats_rows  # A row is listed as often as it was drawn, side by side.


cdef struct LeafParams:
    # In the caller's units.
    int64_t min_rows
    double min_weight
    const int8_t* monotonic_cst  # By feature, or NULL.
    double category_penalty
    bint has_two_branches  # Every split is a threshold or two sets of categories.


cdef struct Share:
    int32_t label  # A class, or an output.
    double value  # The class's share of the node's weight, or the output's prediction.


cdef struct Summary:
    # What the fitted tree reports of a node, in the caller's units.
    double weight
    double impurity
    Share* shares
    int64_t n_shares
    bint is_pure
    # Of numeric targets: their mean distance from the prediction, summed over outputs, and the widest range.
    double spread
    double span
    double variance  # Summed over outputs. Medians have none.


cdef struct NodeTotals:
    # Of some of a node's rows, in the caller's units. `dask/_reports.py` has the same fields, and merges them.
    double n_rows
    double n_distinct_rows
    double weight
    double n_zeros  # Positive if a target is 0, under a criterion that minds.
    # Numeric targets only, as in Summary.
    double impurity
    double spread
    double span
    double variance
    # Each class's weight, or each output's mean, follows. Then comes the row weight of each one's channel.


cdef int64_t count_stored_slots(const Targets* targets, bint with_squares) noexcept nogil
cdef int take_targets(
    const Targets* targets, const row_t* rows, int64_t n, Scratch* scratch, Targets* copy
) except -1 nogil
cdef int gather_channels(
    const Targets* targets, const row_t* rows, int64_t n_rows, const Scale* scale, bint with_squares, Scratch* scratch,
    NodeStats* stats
) except -1 nogil
cdef int gather_weighted(
    const Targets* targets, const row_t* rows, const double* weights, int64_t n, double total, Scratch* scratch,
    NodeStats* stats
) except -1 nogil
cdef bint quantise_squares(NodeStats* stats, bint may_rescale) noexcept nogil
cdef void quantise_channels(NodeStats* stats) noexcept nogil
cdef int gather_plain_channels(
    const Targets* targets, const row_t* rows, int64_t n_rows, Scratch* scratch, Channels* channels, int64_t** places
) except -1 nogil
cdef int summarise(const Targets* targets, NodeStats* stats, Scratch* scratch, Summary* summary) except -1 nogil
cdef void clip_prediction(const Targets* targets, double lower, double upper, Summary* summary) noexcept nogil
cdef int prepare_search(
    const Targets* targets, const LeafParams* params, double lower, double upper, Scratch* scratch, NodeStats* stats
) except -1 nogil

# Those of totals.pxi.
cdef int measure_part(
    const Targets* targets, const LeafParams* params, const row_t* rows, int64_t n_rows, Scratch scratch,
    NodeTotals* totals
) except -1 nogil
cdef void add_class_counts(const NodeStats* stats, const double* sums, NodeTotals* totals) noexcept nogil
cdef bint fit_scale_to_totals(const Targets* targets, const NodeTotals* totals, Scale* scale) noexcept nogil
cdef int summarise_totals(
    const Targets* targets, const NodeTotals* totals, const Scale* scale, Scratch* scratch, NodeStats* stats,
    Summary* summary
) except -1 nogil
cdef void prepare_from_totals(
    const Targets* targets, const LeafParams* params, double lower, double upper, const NodeTotals* totals,
    const double* sums, NodeStats* stats
) noexcept nogil


cdef inline bint has_only_counts(const Targets* targets) noexcept nogil:
    return targets.n_classes and targets.weights == NULL


cdef inline int64_t count_values(const Targets* targets) noexcept nogil:
    return targets.n_classes or targets.n_outputs


cdef inline int64_t count_fields(const Targets* targets) noexcept nogil:
    """Those of NodeTotals, and the numbers that follow it."""
    return sizeof(NodeTotals) // sizeof(double) + 2 * count_values(targets)


cdef inline double settle_mean(
    double first, double offset, double total, double weight, double lowest, double highest
) noexcept nogil:
    """Targets far from zero keep their digits as offsets from the first. One-hot labels must tie exactly."""
    return min(max(total / weight if lowest <= 0 <= highest else first + offset / weight, lowest), highest)


cdef inline double tie_share(bint has_counts) noexcept nogil:
    """Gains tie within this share of the impurity. Real sums carry the rounding of each row to the quantum."""
    return 2.0 ** -47 if has_counts else 2.0 ** -38


cdef inline bint needs_new_scale(double scaled_sum) noexcept nogil:
    """A node keeps its parent's scale, and so can use subtraction, until that would cost it ten bits."""
    return scaled_sum < 2.0 ** -11


cdef inline int64_t count_plain_sums(const Targets* targets) noexcept nogil:
    """Plain sums are each class's weight, or else the weight and then each output's weighted sum."""
    return targets.n_classes if targets.n_classes else 1 + targets.n_outputs


cdef inline bint has_one_class(const Targets* targets, const row_t* rows, int64_t n) noexcept nogil:
    return targets.n_classes and targets.labels[rows[0]] == targets.labels[rows[n - 1]]


cdef inline int64_t end_of_class(const int32_t* labels, const row_t* rows, int64_t start, int64_t stop) noexcept nogil:
    cdef int32_t label = labels[rows[start]]
    cdef int64_t half, length = stop - start
    if labels[rows[stop - 1]] == label:
        return stop
    while length > 1:
        half = length >> 1
        start += half if labels[rows[start + half]] == label else 0
        length -= half
    return start + 1


cdef inline double score_unit(const NodeStats* stats, const Summary* summary) noexcept nogil:
    """Turns a split's score into the gain for each unit of weight, or the gain ratio."""
    return 0 if summary.is_pure else 1 if stats.criterion.is_ratio else stats.gain_unit / summary.weight
