"""Search a group one feature at a time, over its levels. That serves every split but a numeric threshold."""

from libc.stdint cimport int32_t, int64_t, uint32_t

from fasttree._kernels.base.buffers cimport allocate
from fasttree._kernels.base.pulse cimport SCORED_CELLS, enter_stage, poll
from fasttree._kernels.base.structs cimport COUNTING, MULTIWAY, SCORING, rank_in_play
from fasttree._kernels.counting.histogram cimport count_group
from fasttree._kernels.counting.levels cimport Levels, gather_levels, is_worth_counting, sums_of
from fasttree._kernels.search.categories cimport find_boundary, search_categories
from fasttree._kernels.search.criteria cimport beats, information_of, no_split, rows_in, tie_order, weight_in
from fasttree._kernels.shapes.branching cimport best_shape, list_segments


cdef enum:
    # About how often a search of subsets or intervals scores each level.
    SCORES_PER_LEVEL = 12


cdef inline bint makes_two_sets(const Job* job, const Group* group) noexcept nogil:
    return group.is_categorical and job.categorical_shape != MULTIWAY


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
    enter_stage(scratch, COUNTING)
    gather_levels(job, tally, group, planes, lane, scratch, levels)
    enter_stage(scratch, SCORING)
    if levels.n < 2:
        return -1
    poll(scratch, levels.n * tally.n_layers * SCORES_PER_LEVEL * SCORED_CELLS)
    if group.is_categorical:
        return search_categories(job, tally, group, lane, levels, to_beat, scratch)
    return best_shape(job, tally, group.features[lane], levels, False, to_beat, scratch)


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
    cdef int64_t i, first, stop, boundary, n_categories = group.n_bins[node.split.lane]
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
    boundary = find_boundary(job, tally, n_categories, &levels)
    if boundary:
        first, stop = boundary * node.split.missing_left, n_categories if node.split.missing_left else boundary
        node.levels, node.n_levels = <uint32_t*>allocate((stop - first) * sizeof(uint32_t)), stop - first
        for i in range(first, stop):
            node.levels[i - first] = i
        return 0
    node.levels = <uint32_t*>allocate(levels.n * sizeof(uint32_t))
    node.n_levels = 0
    for i in range(levels.n):
        if (levels.sides[i] == levels.sides[0]) != node.split.missing_left:
            node.levels[node.n_levels] = levels.codes[i]
            node.n_levels += 1
    return 0
