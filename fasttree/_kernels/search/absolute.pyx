"""The best split by absolute error. A median cannot be had from sums, so these searches order the rows."""

from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from fasttree._kernels.base.buffers cimport reserve
from fasttree._kernels.base.pulse cimport poll
from fasttree._kernels.base.sorting cimport Keyed, sort_by_key
from fasttree._kernels.base.structs cimport RankedRow, rank_in_play
from fasttree._kernels.counting.levels cimport list_in_order
from fasttree._kernels.counting.medians cimport Sweep, absolute_gain, sweep_rows, swept_gain
from fasttree._kernels.counting.values cimport Found, cut_at, midway, read_lane, sort_found
from fasttree._kernels.search.criteria cimport beats, direction_of, no_split, rows_in, tie_order, weight_in


cdef enum:
    # What sorting a row costs, in cells.
    SORTED_CELLS = 16


cdef int search_lane(
    const Job* job, const Tally* tally, const Group* group, int lane, Scratch* scratch, Split* best
) except -1 nogil:
    cdef int64_t i, shift, n_known, n = tally.n_rows, n_left = 0
    cdef int32_t rank = rank_in_play(tally, group.features[lane])
    cdef int missing_left, direction = direction_of(tally, group.features[lane])
    cdef uint32_t* sequence = <uint32_t*>reserve(&scratch.sequence, n * sizeof(uint32_t))
    cdef Split split = no_split()
    cdef Sweep sweep
    cdef Found found
    read_lane(job, group, lane, tally.rows, n, scratch, &found)
    cdef const Keyed* items = sort_found(&found, scratch, &n_known)
    poll(scratch, n * SORTED_CELLS)
    if n_known == 0 or items[0].key == items[n - 1].key:
        return 0

    split.lane, split.saw_missing = lane, n_known < n
    for missing_left in range(1 + split.saw_missing):
        shift, split.missing_left = (n - n_known) * missing_left, missing_left
        for i in range(n):
            sequence[i + shift - n * (i + shift >= n)] = items[i].index
        sweep_rows(tally, sequence, scratch, &sweep)
        for i in range(1, min(n_known + 1, n)):
            if items[i - 1].key != items[i].key:
                split.gain = swept_gain(tally, &sweep, i + shift, direction, &split.middle)
                split.order = tie_order(rank, i, missing_left)
                if beats(tally, &split, best):
                    best[0], n_left = split, i

    if n_left == n_known:
        best.code = group.n_bins[lane] - 1
    elif n_left and group.is_coarse:
        cut_at(group, midway(items[n_left - 1].key, items[n_left].key), best)
    elif n_left:
        cut_at(group, items[n_left - 1].key, best)
        best.threshold = NAN
    return 0


cdef int search_absolute(
    const Job* job, const Tally* tally, const Group* group, Scratch* scratch, Split* best
) except -1 nogil:
    cdef int lane
    best[0] = no_split()
    for lane in range(group.n_lanes):
        if 0 <= rank_in_play(tally, group.features[lane]):
            search_lane(job, tally, group, lane, scratch, best)
    return 0


cdef double absolute_gain_of_levels(const Tally* tally, const Levels* levels, Scratch* scratch) except -2 nogil:
    """The gain of levels.sides."""
    cdef uint8_t* goes_left = <uint8_t*>reserve(&scratch.row_sides, tally.n_rows)
    cdef int64_t i
    for i in range(tally.n_rows):
        goes_left[i] = levels.sides[levels.row_levels[i]]
    return absolute_gain(tally, goes_left, 0, scratch, NULL)


cdef inline void single_out(const Levels* levels, int64_t chosen, bint with_missing) noexcept nogil:
    cdef int64_t level
    for level in range(levels.n):
        levels.sides[level] = level == chosen or (with_missing and level == levels.n - 1)


cdef double best_single(const Tally* tally, const Levels* levels, Scratch* scratch) except -2 nogil:
    cdef int64_t level, best_level = 0
    cdef int with_missing, best_with_missing = False
    cdef double gain, best_gain = -1
    for level in range(levels.n):
        for with_missing in range(1 + (levels.has_missing and level < levels.n - 1)):
            single_out(levels, level, with_missing)
            gain = absolute_gain_of_levels(tally, levels, scratch)
            if gain >= 0 and (best_gain < 0 or gain > best_gain + tally.tie):
                best_gain, best_level, best_with_missing = gain, level, with_missing
    single_out(levels, best_level, best_with_missing)
    return best_gain


cdef int order_by_median(
    const Tally* tally, const Levels* levels, int64_t output, Scratch* scratch, Keyed* order
) except -1 nogil:
    cdef int64_t i, level, n = tally.n_rows
    cdef const RankedRow* ranked = tally.ranked + output * (n + 2) + 1
    cdef uint32_t* ranked_levels = <uint32_t*>reserve(&scratch.sequence, n * sizeof(uint32_t))
    cdef double* to_go = <double*>reserve(&scratch.inner_sums, levels.n * sizeof(double))
    for i in range(n):
        ranked_levels[tally.target_ranks[output * n + i] - 1] = levels.row_levels[i]
    for level in range(levels.n):
        to_go[level] = weight_in(tally, levels.sums + level * tally.n_layers) / 2
    for i in range(n):
        level = ranked_levels[i]
        if to_go[level] > 0:
            order[level] = Keyed(ranked[i].target, level)
        to_go[level] -= ranked[i].weight
    sort_by_key(order, order + levels.n, levels.n)
    return 0


cdef double try_cuts(
    const Tally* tally, const Levels* levels, const Keyed* order, double best_gain, Scratch* scratch
) except -2 nogil:
    """The best cut of an order, if it improves on levels.sides, which gain `best_gain`."""
    cdef uint32_t* sequence = <uint32_t*>reserve(&scratch.sequence, tally.n_rows * sizeof(uint32_t))
    cdef uint32_t* cursors = <uint32_t*>reserve(&scratch.cuts, levels.n * sizeof(uint32_t))
    cdef int64_t i, n_rows = 0, n_left = 0
    cdef double gain
    cdef Sweep sweep
    for i in range(levels.n):
        cursors[order[i].index] = n_rows
        n_rows += <int64_t>rows_in(tally, levels.sums + order[i].index * tally.n_layers)
    for i in range(n_rows):
        sequence[cursors[levels.row_levels[i]]] = i
        cursors[levels.row_levels[i]] += 1
    sweep_rows(tally, sequence, scratch, &sweep)
    for i in range(levels.n - 1):
        gain = swept_gain(tally, &sweep, cursors[order[i].index], 0, NULL)
        if gain >= 0 and (best_gain < 0 or gain > best_gain + tally.tie):
            best_gain, n_left = gain, i + 1
    for i in range(levels.n if n_left else 0):
        levels.sides[order[i].index] = i < n_left
    return best_gain


cdef double best_absolute_levels(
    const Tally* tally, const Levels* levels, bint one_vs_rest, Scratch* scratch
) except -2 nogil:
    """Subsets are the cuts of the levels in order of their median, in each output."""
    if one_vs_rest:
        return best_single(tally, levels, scratch)
    cdef Keyed* order = <Keyed*>reserve(&scratch.level_order, 2 * levels.n * sizeof(Keyed))
    cdef double gain = -1
    cdef int64_t output
    for output in range(tally.n_scored):
        order_by_median(tally, levels, output, scratch, order)
        gain = try_cuts(tally, levels, order, gain, scratch)
    return gain


cdef double best_absolute_cut(
    const Tally* tally, const Levels* levels, double to_improve, Scratch* scratch
) except -2 nogil:
    """As best_cut does for the criteria that go by sums."""
    cdef Keyed* order = <Keyed*>reserve(&scratch.level_order, levels.n * sizeof(Keyed))
    cdef int missing_first
    for missing_first in range(1 + levels.has_missing):
        list_in_order(levels, missing_first, order)
        to_improve = try_cuts(tally, levels, order, to_improve, scratch)
    return to_improve
