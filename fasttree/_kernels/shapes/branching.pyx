"""Splits that are neither one threshold nor two sets of categories: give each level a branch, and score that."""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t
from libc.string cimport memset

from fasttree._kernels.base.buffers cimport allocate, reserve
from fasttree._kernels.base.structs cimport EQUAL_WIDTH, INTERVAL, Group, Segment
from fasttree._kernels.counting.levels cimport sums_of
from fasttree._kernels.counting.values cimport midway
from fasttree._kernels.search.criteria cimport branch_gain, is_legal_branch, surprise, weight_in
from fasttree._kernels.shapes.bands cimport choose_bands
from fasttree._kernels.shapes.intervals cimport best_interval
from fasttree._kernels.shapes.pieces cimport Grid, Pieces, add_up_piece, cut_into_cells, lay_grid, send_cells


cdef enum:
    # A level that is too small for a branch of its own.
    POOLED = -1


cdef double* add_up_branches(const Tally* tally, const Levels* levels, Scratch* scratch) except NULL nogil:
    """sums[branch][layer]. The pooled levels' sums come just before them, and room for one more just after."""
    cdef int64_t k, level, n_layers = tally.n_layers, size = (levels.n_branches + 2) * n_layers * sizeof(double)
    cdef double* sums = <double*>memset(reserve(&scratch.branch_sums, size), 0, size) + n_layers
    for level in range(levels.n):
        for k in range(n_layers):
            sums[levels.branches[level] * n_layers + k] += levels.sums[level * n_layers + k]
    return sums


cdef int place_pooled(const Tally* tally, Levels* levels, Scratch* scratch) except -1 nogil:
    """They share a branch or, if they are too small even so, join the one where they gain the most."""
    cdef double* sums = add_up_branches(tally, levels, scratch)
    cdef int64_t k, level, branch, host = levels.n_branches, n_layers = tally.n_layers
    cdef double* joined = sums + levels.n_branches * n_layers
    cdef double change, best = -INFINITY
    for branch in range(0 if is_legal_branch(tally, sums - n_layers) else levels.n_branches):
        for k in range(n_layers):
            joined[k] = sums[branch * n_layers + k] + sums[k - n_layers]
        change = branch_gain(tally, joined) - branch_gain(tally, sums + branch * n_layers)
        if change > best:
            host, best = branch, change
    levels.n_branches += host == levels.n_branches
    for level in range(levels.n):
        if levels.branches[level] == POOLED:
            levels.branches[level] = host
    return 0


cdef int branch_by_level(const Tally* tally, int64_t first, Levels* levels, Scratch* scratch) except -1 nogil:
    """Add a branch for each level from `first` on."""
    cdef bint is_any_pooled = False
    cdef int64_t level
    for level in range(first, levels.n):
        if is_legal_branch(tally, sums_of(tally, levels, level)):
            levels.branches[level] = levels.n_branches
            levels.n_branches += 1
        else:
            levels.branches[level], is_any_pooled = POOLED, True
    return place_pooled(tally, levels, scratch) if is_any_pooled else 0


cdef int64_t branch_by_cell(const Pieces* pieces) noexcept nogil:
    """A cell that is too small joins the next one, or at the end the one before. Return the branches."""
    cdef int64_t stop, first = 0, n_branches = 0
    for stop in range(1, pieces.n_cells + 1):
        if is_legal_branch(pieces.tally, add_up_piece(pieces, pieces.edges[first], pieces.edges[stop], False)):
            send_cells(pieces, first, stop, n_branches)
            first, n_branches = stop, n_branches + 1
    send_cells(pieces, first, pieces.n_cells, max(n_branches - 1, 0))
    return n_branches


cdef double score_branches(
    const Tally* tally, const Levels* levels, Scratch* scratch, double* information
) except -2 nogil:
    cdef const double* sums = add_up_branches(tally, levels, scratch)
    cdef double weight, gain = 0
    cdef int64_t branch
    information[0] = 0 if tally.is_ratio else 1
    for branch in range(levels.n_branches):
        gain += branch_gain(tally, sums + branch * tally.n_layers)
        if tally.is_ratio:
            weight = weight_in(tally, sums + branch * tally.n_layers)
            information[0] += surprise(weight, tally.weight - weight)
    return max(gain, 0) / information[0]


cdef double best_shape(
    const Job* job, const Tally* tally, int64_t feature, Levels* levels, bint is_categorical, double to_beat,
    Scratch* scratch
) except -2 nogil:
    """Fill levels.branches and return their score, or -1. It may give up on a feature that is below `to_beat`."""
    cdef double information
    cdef Pieces pieces
    cdef Grid grid
    levels.branches, levels.n_branches = <int32_t*>reserve(&scratch.level_branches, levels.n * sizeof(int32_t)), 0
    if is_categorical:
        branch_by_level(tally, 0, levels, scratch)
    else:
        lay_grid(job, tally, feature, levels, scratch, &grid)
        cut_into_cells(tally, levels, &grid, scratch, &pieces)
        if job.numeric_shape == INTERVAL:
            levels.n_branches = 2
            return best_interval(&pieces, to_beat, scratch)
        if job.numeric_shape == EQUAL_WIDTH:
            levels.n_branches = branch_by_cell(&pieces)
            if levels.n_branches:
                branch_by_level(tally, levels.n - levels.has_missing, levels, scratch)
        else:
            levels.n_branches = choose_bands(&pieces, job.max_branches, scratch)
    return score_branches(tally, levels, scratch, &information) if levels.n_branches > 1 else -1


cdef inline int64_t count_below(const Grid* grid, int64_t first, double value) noexcept nogil:
    while first < grid.n and grid.cuts[first] < value:
        first += 1
    return first


cdef int64_t bound_segments(const Job* job, const Levels* levels, const Grid* grid, Segment* segments) noexcept nogil:
    """A segment for each run of levels in one branch. Only if rows may stop at a split are gaps left open."""
    cdef int64_t level, first = 0, stop = 0, n = 0, last = levels.n - 1 - levels.has_missing
    cdef double lower = NAN, upper
    if job.stops_unmatched:
        stop = count_below(grid, 0, levels.lowest[0])
        lower = grid.cuts[stop - 1] if stop else NAN
    for level in range(last):
        if levels.branches[level] == levels.branches[level + 1]:
            continue
        first = count_below(grid, stop, levels.highest[level])
        stop = count_below(grid, first, levels.lowest[level + 1])
        if first == stop:
            upper = midway(levels.highest[level], levels.lowest[level + 1])
        else:
            upper = grid.cuts[first if job.stops_unmatched else (first + stop - 1) // 2]
        segments[n] = Segment(lower, upper, levels.branches[level])
        lower, n = grid.cuts[stop - 1] if job.stops_unmatched and first < stop else upper, n + 1
    first = count_below(grid, stop, levels.highest[last])
    upper = grid.cuts[first] if job.stops_unmatched and first < grid.n else INFINITY
    segments[n] = Segment(lower, upper, levels.branches[last])
    return n + 1


cdef int list_segments(
    const Job* job, const Tally* tally, const Levels* levels, Scratch* scratch, Node* node
) except -1 nogil:
    """Write out the branches that best_shape has just given the levels of the node's winning feature."""
    cdef const Group* group = &job.groups[node.split.group]
    cdef int64_t level, n_known = levels.n - levels.has_missing
    cdef Grid grid
    score_branches(tally, levels, scratch, &node.split.information)
    node.n_branches = levels.n_branches
    node.missing_branch = levels.branches[n_known] if levels.has_missing else -1
    # An interval has one segment more than it has branches.
    node.n_segments = n_known if group.is_categorical else levels.n_branches + 1
    node.segments = <Segment*>allocate(node.n_segments * sizeof(Segment))
    if group.is_categorical:
        for level in range(n_known):
            node.segments[level] = Segment(NAN, levels.codes[level], levels.branches[level])
    else:
        lay_grid(job, tally, group.features[node.split.lane], levels, scratch, &grid)
        node.n_segments = bound_segments(job, levels, &grid, node.segments)
    return 0
