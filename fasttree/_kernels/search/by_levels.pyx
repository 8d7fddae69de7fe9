"""Search a group one feature at a time, over its levels. That serves every split but a numeric threshold."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from fasttree._kernels.base.buffers cimport allocate, reserve
from fasttree._kernels.base.pulse cimport SCORED_CELLS, enter_stage, poll
from fasttree._kernels.base.structs cimport (
    ABSOLUTE,
    COUNTING,
    MEANS,
    MULTIWAY,
    ONE_VS_REST,
    SCORING,
    SUBSET,
    rank_in_play,
)
from fasttree._kernels.counting.histogram cimport count_group
from fasttree._kernels.counting.levels cimport Levels, gather_levels, is_worth_counting, sums_of
from fasttree._kernels.search.absolute cimport best_absolute_levels
from fasttree._kernels.search.criteria cimport beats, information_of, no_split, rows_in, tie_order, weight_in
from fasttree._kernels.search.draws cimport draw_levels
from fasttree._kernels.search.subsets cimport best_single, best_subset
from fasttree._kernels.shapes.branching cimport best_shape, list_segments


cdef enum:
    # About how often a search of subsets or intervals scores each level.
    SCORES_PER_LEVEL = 12

# What is left of a discounted gain, so that the split can still win where no other gains.
cdef double LEAST_SHARE = 2.0 ** -10


cdef inline bint makes_two_sets(const Job* job, const Group* group) noexcept nogil:
    return group.is_categorical and job.categorical_shape != MULTIWAY


cdef inline double discounted(const Tally* tally, double gain, int64_t n_levels) noexcept nogil:
    """A subset's gain less what each level beyond two would gain on noise: one row's impurity."""
    cdef double per_row = tally.impurity / tally.n_rows / max(tally.n_scored - (tally.kind != MEANS), 1)
    if tally.is_ratio:
        per_row /= tally.weight  # Taking the split information for one bit.
    return gain if gain <= 0 else max(gain - (n_levels - 2) * per_row, gain * LEAST_SHARE)


cdef double search_lane(
    const Job* job,
    const Tally* tally,
    const Group* group,
    const Planes* planes,
    int lane,
    double to_beat,
    Scratch* scratch,
    Levels* levels,
) except -2 nogil:
    cdef bint is_single = job.categorical_shape == ONE_VS_REST
    enter_stage(scratch, COUNTING)
    gather_levels(job, tally, group, planes, lane, scratch, levels)
    enter_stage(scratch, SCORING)
    if levels.n < 2:
        return -1
    poll(scratch, levels.n * tally.n_layers * SCORES_PER_LEVEL * SCORED_CELLS)
    if not makes_two_sets(job, group):
        return best_shape(job, tally, group.features[lane], levels, group.is_categorical, to_beat, scratch)
    levels.sides = <uint8_t*>reserve(&scratch.level_sides, levels.n)
    if job.is_random:
        return draw_levels(job, tally, group.features[lane], levels, scratch)
    if tally.criterion == ABSOLUTE:
        return best_absolute_levels(tally, levels, is_single, scratch)
    return best_single(tally, levels, scratch) if is_single else best_subset(tally, levels, to_beat, scratch)


cdef int search_by_levels(
    const Job* job,
    const Tally* tally,
    const Group* group,
    const Planes* stored,
    const Split* rival,
    Scratch* scratch,
    Split* best,
) except -1 nogil:
    """Find the group's best split. It may be left out if it cannot beat `rival`."""
    cdef Split split = no_split()
    cdef Planes counted
    cdef Levels levels
    cdef int32_t rank
    cdef int lane

    best[0] = split
    for lane in range(group.n_lanes):
        rank = rank_in_play(tally, group.features[lane])
        if rank < 0:
            continue
        split.lane, split.order = lane, tie_order(rank, 0, False)
        if rival.gain >= tally.unbeatable and rival.order < split.order:
            continue
        if stored == NULL and is_worth_counting(tally, group):
            enter_stage(scratch, COUNTING)
            count_group(tally, group, &scratch.running, &counted)
            stored = &counted
        split.gain = search_lane(
            job, tally, group, stored, lane, max(rival.gain, best.gain) - tally.screen_error, scratch, &levels
        )
        if job.discounts_levels and group.is_categorical and job.categorical_shape == SUBSET:
            split.gain = discounted(tally, split.gain, levels.n)
        if beats(tally, &split, best):
            best[0] = split
    return 0


cdef int write_out_split(
    const Job* job, const Tally* tally, const Planes* stored, Scratch* scratch, Node* node
) except -1 nogil:
    """Search the winning feature again, to list its levels or segments. Of two sets, the first level's is left."""
    cdef const Group* group = &job.groups[node.split.group]
    cdef double left_rows = 0, left_weight = 0
    cdef Levels levels
    cdef int64_t i
    node.split.gain = search_lane(job, tally, group, stored, node.split.lane, -1, scratch, &levels)
    if not makes_two_sets(job, group):
        return list_segments(job, tally, &levels, scratch, node)
    for i in range(levels.n):
        if levels.sides[i] == levels.sides[0]:
            left_rows += rows_in(tally, sums_of(tally, &levels, i))
            left_weight += weight_in(tally, sums_of(tally, &levels, i))
    node.split.information = information_of(tally, left_weight)

    node.split.saw_missing = levels.has_missing
    if levels.has_missing:
        node.split.missing_left = levels.sides[levels.n - 1] == levels.sides[0]
    else:
        node.split.missing_left = 2 * left_rows > tally.n_rows
    node.levels = <uint32_t*>allocate(levels.n * sizeof(uint32_t))
    node.n_levels = 0
    for i in range(levels.n):
        if (levels.sides[i] == levels.sides[0]) != node.split.missing_left:
            node.levels[node.n_levels] = levels.codes[i]
            node.n_levels += 1
    return 0
