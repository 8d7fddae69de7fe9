"""Find a node's best split: choose the features to try, and hand each to the search for its kind."""

from libc.float cimport DBL_EPSILON, DBL_MAX, FLT_MAX
from libc.math cimport INFINITY, NAN, fabs, isnan, nextafter, sqrt
from libc.stdint cimport INT64_MAX, UINT32_MAX, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from fasttree._kernels.bins.constants cimport is_constant, is_known_constant
from fasttree._kernels.bins.gather cimport (
    FeatureValues, OpenRows, bin_loops, find_code_range, find_open_rows, read_bin_tops, read_feature, read_narrow_codes,
    read_open_bins, read_open_rows, read_true_values, sort_by_value
)
from fasttree._kernels.bins.matrix cimport (
    BinMatrix, FeatureGroup, PickedGroup, group_of, is_narrow, lane_of, merges_values, n_bins_of, pick_group
)
from fasttree._kernels.bins.partition cimport Rule, Segment, cut_at, midway, send_missing, tidied
from fasttree._kernels.bins.sparse cimport highest_in, is_sparse, missing_code, zero_code
from fasttree._kernels.common.buffers cimport allocate, append, reserve
from fasttree._kernels.common.compiler cimport is_rare, load_little_endian, lowest_bit, prefetch
from fasttree._kernels.common.masks cimport count_rows
from fasttree._kernels.common.seeds cimport derive_seed, draw_below, draw_place
from fasttree._kernels.common.sorting cimport Keyed, sort_by_high_half, sort_by_key
from fasttree._kernels.common.types cimport LANES, NARROW_CODES, PREFETCH_ROWS, row_t
from fasttree._kernels.common.workspace cimport SCORED_CELLS, count_tasks, has_team, poll, run_tasks, take, take_zeros
from fasttree._kernels.criteria.criterion cimport (
    FREE_CATEGORIES, Evidence, Hurdle, NodeStats, RankedRow, Sweep, branch_gain, count_dimensions, criterion_loops,
    direction_of, divisor_of, divisor_of_branches, excess_of, gain_by_excesses, is_legal_branch, likelihood_gain,
    may_gain, most_score, prevalence, quantum, scored_channels, split_gain, sums_keep_order, sweep_rows, swept_gain,
    weigh_evidence, weigh_split, weight_in, x_log2_x
)
from fasttree._kernels.criteria.custom cimport as_influences, as_targets
from fasttree._kernels.criteria.excess cimport (
    GainBound, add_weights, bound_gains, complete_sums, entropy_may_tie, entropy_step, follows_entropy, hurdle_for,
    least_weight, row_weights
)
from fasttree._kernels.histogram.histogram cimport (
    Channel, Channels, Histogram, accumulate_rows, add_up_marked, clear_cells, clear_histogram, copy_last_bins,
    count_group, find_group, histogram_loops, new_histogram, padded, read_sums, rows_in
)
from fasttree._kernels.histogram.occupied cimport (
    FeatureHistogram, add_bin, count_sorted_rows, has_one_bin, is_worth_counting, list_in_order, sums_of
)
from fasttree._kernels.histogram.slices cimport accumulate_slices, count_slices
from fasttree._kernels.split.held cimport (
    BLOCK_COLUMNS, HeldColumn, HeldColumns, HeldRow, Reach, count_blocks, cover, find_held, tidy_column, weight_of
)
from fasttree._kernels.split.random cimport cut_at_drawn, draw_between, split_seed
from fasttree._kernels.split.search cimport (
    CHEAPEST, COMPARISON, EQUAL_WIDTH, EVERY_BIN, FEW_CATEGORIES, HISTOGRAM, INTERVAL, MAX_OPENED_BINS, MULTIWAY,
    NEAR_BEST_EDGE, ONE_VS_REST, ROWS_PER_REPEAT, SORTING, SUBSET, THRESHOLD, Features, Method, Shape, SplitParams,
    beats, categories_recur, clear_split, count_crowded_bins, drop_weak_split, find_bins, find_feature_bins,
    keep_better, last_resort, opens_by_bounds, rank_in_play, tie_order
)

include "sampling.pxi"
include "numeric.pxi"
include "slices.pxi"
include "exact.pxi"
include "medians.pxi"
include "random.pxi"
include "sparse.pxi"
include "cells.pxi"
include "intervals.pxi"
include "interval_ends.pxi"
include "bands.pxi"
include "multiway.pxi"
include "subsets.pxi"
include "categorical.pxi"


cdef enum:
    # What searching one code costs, in cells: without a histogram, by medians, and for other shapes than thresholds.
    UNSTORED_CELLS = 8
    MEDIAN_CELLS = 64
    SHAPE_CELLS = 128
    # About how often a search of subsets or intervals scores each bin.
    SCORES_PER_BIN = 12


cdef struct Pass:
    # One pass over the groups in play, which threads share out.
    const Search* search
    bint is_inside_bins
    const Split* best_so_far
    Split* winners


cdef int search_feature(
    const Search* search, const FeatureGroup* group, int lane, const Histogram* histogram, const Split* best_so_far,
    int64_t order, Scratch scratch, Split* best
) except -1 nogil:
    """Offer `best` a split that goes by the feature's occupied bins, as all but a threshold do."""
    cdef const NodeStats* stats = search.stats
    cdef double to_beat = max(best_so_far.score, best.score) - stats.screen.error
    cdef FeatureHistogram bins
    cdef Split split
    if bounds_interval_ends(search, group):
        find_interval_bins(search, group, lane, histogram, to_beat, &scratch, &bins)
    else:
        find_bins(search, group, lane, histogram, &scratch, &bins)
    if bins.n < 2:
        return 0
    poll(scratch, bins.n * bins.n_channels * SCORES_PER_BIN * SCORED_CELLS)
    cdef int32_t* branches = <int32_t*>take(&scratch, bins.n * sizeof(int32_t))
    clear_split(&split, group.features[lane], order)
    if group.is_categorical:
        split.score = search_categories(search, split.rule.feature, &bins, to_beat, scratch, branches)
    else:
        split.score = search_branches(search, split.rule.feature, &bins, to_beat, scratch, branches)
    if split.score < best_so_far.score - 2 * stats.tie or not beats(stats, &split, best):
        return 0
    if stats.criterion.custom != NULL:
        split.full_gain = score_sides(stats, &bins, branches, scratch)
    keep_better(stats, &split, best)
    if group.is_categorical and search.params.categorical_shape != MULTIWAY:
        return list_categories(search, &bins, branches, best)
    return list_segments(search, &bins, branches, scratch, best)


cdef int search_group(
    const Search* search, const FeatureGroup* group, const Histogram* stored, const Split* best_so_far, Scratch scratch,
    Split* best
) except -1 nogil:
    """Give `best`, which comes in as no split, the group's best, unless that cannot beat `best_so_far`."""
    cdef const NodeStats* stats = search.stats
    cdef bint by_bins = group.is_categorical or search.params.numeric_shape != THRESHOLD
    cdef bint is_additive = stats.criterion.is_additive
    cdef Histogram counted
    cdef int64_t order
    cdef int32_t rank
    cdef int lane
    if not by_bins and not search.params.is_random and is_additive:
        return search_thresholds(search, group, stored, best_so_far, scratch, best)
    for lane in range(group.n_lanes):
        rank = rank_in_play(search, group.features[lane])
        if rank < 0:
            continue
        order = tie_order(rank, 0, False)
        if not by_bins:
            if search.params.is_random:
                draw_threshold(search, group.features[lane], rank, scratch, best)
            else:
                sweep_thresholds(search, group.features[lane], rank, scratch, best)
        elif best_so_far.score < stats.unbeatable or order <= best_so_far.order:
            if stored == NULL and is_additive and (
                is_worth_counting(group, &stats.channels, stats.n_rows) or bounds_interval_ends(search, group)
            ):
                count_group(group, &stats.channels, stats.rows, False, &scratch, &counted)
                stored = &counted
            search_feature(search, group, lane, stored, best_so_far, order, scratch, best)
    return 0


cdef inline int64_t group_in_play(const Search* search, int64_t i) noexcept nogil:
    return i if search.features.groups == NULL else search.features.groups[i]


cdef inline int64_t count_cells(const Pass* work, const FeatureGroup* group, bint is_stored) noexcept nogil:
    cdef const NodeStats* stats = work.search.stats
    if work.is_inside_bins and not group.is_coarse:
        return 0
    if work.search.params.numeric_shape != THRESHOLD and not group.is_categorical:
        return (group.n_codes if is_stored else stats.n_rows) * LANES * SHAPE_CELLS
    if is_stored and not work.is_inside_bins:
        return group.n_codes * stats.channels.n_slots * LANES
    return stats.n_rows * LANES * (UNSTORED_CELLS if stats.criterion.is_additive else MEDIAN_CELLS)


cdef int search_some_groups(void* shared, Scratch scratch, int64_t task, int64_t n_tasks) except -1 nogil:
    cdef const Pass* work = <Pass*>shared
    cdef const Search* search = work.search
    cdef const Split* best_so_far = work.best_so_far
    cdef const FeatureGroup* group
    cdef const Histogram* stored
    cdef Histogram histogram
    cdef int64_t g, i = task
    while i < search.features.n_groups:
        g = group_in_play(search, i)
        group, stored = &search.matrix.groups[g], find_group(search.matrix, search.histogram, g, &histogram)
        if work.is_inside_bins:
            search_inside_bins(search, group, stored, best_so_far, scratch, &work.winners[i])
        else:
            search_group(search, group, stored, best_so_far, scratch, &work.winners[i])
        if beats(search.stats, &work.winners[i], best_so_far):
            best_so_far = &work.winners[i]
        poll(scratch, count_cells(work, group, stored != NULL))
        i += n_tasks
    return 0


cdef int search_groups(const Search* search, bint is_inside_bins, Scratch scratch, Split* best) except -1 nogil:
    """Each group's winner is found alone and they meet in a fixed order, whichever threads found them."""
    cdef int64_t i, g, cells = 0, n_groups = search.features.n_groups
    cdef Pass work = Pass(search, is_inside_bins, best, <Split*>take(&scratch, n_groups * sizeof(Split)))
    cdef Histogram histogram
    cdef bint is_stored
    for i in range(n_groups):
        clear_split(&work.winners[i], 0, 0)
    for i in range(n_groups if has_team(scratch) else 0):
        g = group_in_play(search, i)
        is_stored = find_group(search.matrix, search.histogram, g, &histogram) != NULL
        cells += count_cells(&work, &search.matrix.groups[g], is_stored)
    try:
        run_tasks(search_some_groups, &work, scratch, min(count_tasks(scratch, cells), n_groups))
    finally:  # After an error too, so that `best` is all that owns memory.
        for i in range(n_groups):
            keep_better(search.stats, &work.winners[i], best)
    return 0


cdef int search_picked(
    const Search* search, const FeatureSampler* sampler, Scratch scratch, Split* best
) except -1 nogil:
    """Search drawn features that lie in different groups as if they were one group."""
    cdef const NodeStats* stats = search.stats
    cdef int is_categorical
    cdef PickedGroup picked
    cdef int64_t first
    cdef Split found
    for is_categorical in range(1 + search.matrix.has_categories):
        first = 0
        while first < sampler.n_picked:
            first = pick_group(
                search.matrix, sampler.picked, sampler.n_picked, first, is_categorical, stats.n_rows, &picked
            )
            if picked.group.n_lanes == 0:
                break
            clear_split(&found, 0, 0)
            try:
                search_group(search, &picked.group, NULL, best, scratch, &found)
            finally:
                keep_better(stats, &found, best)
            poll(scratch, stats.n_rows * LANES * stats.channels.n)
    return 0


cdef int search_features(
    const Search* search, const FeatureSampler* sampler, Scratch scratch, Split* best
) except -1 nogil:
    """The best cut at any bin's edge comes first, because it rules out the inside of nearly every bin."""
    cdef const SplitParams* params = search.params
    if sampler != NULL and sampler.n_picked:
        search_picked(search, sampler, scratch, best)
    if search.features.n_groups:
        search_groups(search, False, scratch, best)
    if search.held != NULL and (sampler == NULL or sampler.n_held):
        search_sparse(search, sampler, scratch, best)
    if search.features.n_groups and search.matrix.has_coarse_groups and opens_by_bounds(params, search.stats.criterion):
        search_groups(search, True, scratch, best)
    if params.opening == NEAR_BEST_EDGE and not params.is_random:
        refine_split(search, sampler, scratch, best)
    return 0


cdef int find_split(Search* search, FeatureSampler* sampler, Scratch scratch, Split* split) except -1 nogil:
    """The best split that gains enough, or none. The caller owns its rule, even after an error.

    With a sampler, it draws max_features, and then a feature at a time until one of them can split the node.
    """
    cdef const SplitParams* params = search.params
    cdef int64_t n_wanted = params.max_features
    clear_split(split, 0, 0)
    if sampler == NULL or n_wanted >= search.matrix.n_features:
        search_features(search, NULL, scratch, split)
    else:
        begin_sample(search.matrix.n_features, sampler)
        while split.score < 0 and draw_features(search, n_wanted, sampler, scratch):
            search_features(search, sampler, scratch, split)
            n_wanted = 1
    drop_weak_split(params, search.stats, split)
    return 0


cdef int score_edges(
    const NodeStats* stats, const FeatureHistogram* bins, bint missing_left, Scratch scratch, double* scores
) except -1 nogil:
    """Raise scores[bin] to that of the cut after the bin, where that is higher."""
    cdef Keyed* order = <Keyed*>take(&scratch, bins.n * sizeof(Keyed))
    cdef double* gains = <double*>take(&scratch, bins.n * sizeof(double))
    cdef double* left = <double*>take_zeros(&scratch, bins.n_channels * sizeof(double))
    cdef int64_t i
    list_in_order(bins, missing_left, order)
    if stats.criterion.is_additive:
        for i in range(bins.n - 1):
            add_bin(bins, order[i].index, 1, left)
            gains[i] = split_gain(stats, left)
            poll(scratch, bins.n_channels * SCORED_CELLS)
    else:
        sweep_bins(stats, bins, order, scratch, gains)
    for i in range(missing_left, bins.n - 1):
        scores[order[i].index] = max(scores[order[i].index], gains[i])
    return 0


cdef int64_t score_thresholds(
    const Search* search, int32_t feature, bint is_pure, Scratch* scratch, double** thresholds, double** scores
) except -1 nogil:
    """List a numeric feature's legal thresholds, and their scores with missing values on the better side.

    Return their number. A pure node's statistics need not be prepared, and all its scores are 0.
    """
    cdef FeatureHistogram bins
    cdef int64_t i, n_legal = 0
    cdef int missing_left
    find_feature_bins(search, feature, scratch, &bins)
    cdef double* cuts = <double*>take(scratch, bins.n * sizeof(double))
    cdef double* gains = <double*>take(scratch, bins.n * sizeof(double))
    for i in range(bins.n - 1):
        gains[i] = 0 if is_pure else -1
    for missing_left in range(0 if is_pure else 1 + bins.has_missing):
        score_edges(search.stats, &bins, missing_left, scratch[0], gains)
    for i in range(bins.n - 1):
        cuts[n_legal] = midway(bins.highest[i], bins.lowest[i + 1]) if i + 1 < bins.n - bins.has_missing else INFINITY
        gains[n_legal] = gains[i]
        n_legal += gains[i] >= 0
    thresholds[0], scores[0] = cuts, gains
    return n_legal
