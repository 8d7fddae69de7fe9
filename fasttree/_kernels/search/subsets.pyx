"""Divide a node's categories in two. Each search returns its gain, or -1 if it found no legal split."""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

from fasttree._kernels.base.buffers cimport reserve
from fasttree._kernels.base.compiler cimport lowest_bit
from fasttree._kernels.base.sorting cimport Keyed, sort_by_key
from fasttree._kernels.base.structs cimport DEVIANCE, ENTROPY, MEANS
from fasttree._kernels.counting.levels cimport list_in_order
from fasttree._kernels.search.criteria cimport split_gain, weight_in, x_log2_x


cdef enum:
    # docs/algorithm.md states these three.
    MAX_EXHAUSTIVE_LEVELS = 10
    MAX_ORDERINGS = 8
    MAX_IMPROVING_PASSES = 4


cdef struct Search:
    const Tally* tally
    const Levels* levels
    double* left  # The sums of the levels on one side.
    Keyed* order
    double gain  # Of levels.sides.


cdef inline int begin(Search* search, const Tally* tally, const Levels* levels, Scratch* scratch) except -1 nogil:
    search[0] = Search(
        tally,
        levels,
        <double*>reserve(&scratch.sums, tally.n_layers * sizeof(double)),
        <Keyed*>reserve(&scratch.level_order, 2 * levels.n * sizeof(Keyed)),
        -1,
    )
    return 0


cdef inline void empty_left(Search* search) noexcept nogil:
    memset(search.left, 0, search.tally.n_layers * sizeof(double))


cdef inline void move(Search* search, int64_t level, double sign) noexcept nogil:
    cdef int64_t k, n_layers = search.tally.n_layers
    for k in range(n_layers):
        search.left[k] += sign * search.levels.sums[level * n_layers + k]


cdef inline void load_sides(Search* search) noexcept nogil:
    cdef int64_t level
    empty_left(search)
    for level in range(search.levels.n):
        move(search, level, search.levels.sides[level])


cdef inline bint improves(Search* search) noexcept nogil:
    """Whether `left` is a new record, which the caller must then write to levels.sides."""
    cdef double gain = split_gain(search.tally, search.left)
    if gain >= 0 and (search.gain < 0 or gain > search.gain + search.tally.tie):
        search.gain = gain
        return True
    return False


cdef void try_cuts(Search* search) noexcept nogil:
    """Every cut of search.order."""
    cdef const Levels* levels = search.levels
    cdef int64_t i, n_left = 0
    empty_left(search)
    for i in range(levels.n - 1):
        move(search, search.order[i].index, 1)
        if improves(search):
            n_left = i + 1
    if n_left:
        for i in range(levels.n):
            levels.sides[search.order[i].index] = i < n_left


cdef void try_ordering(Search* search, int64_t layer) noexcept nogil:
    """Sort the levels by their mean in one layer, and try every cut of that order."""
    cdef const Levels* levels = search.levels
    cdef const double* sums
    cdef int64_t i
    for i in range(levels.n):
        sums = levels.sums + i * search.tally.n_layers
        search.order[i] = Keyed(sums[layer] / weight_in(search.tally, sums), i)
    sort_by_key(search.order, search.order + levels.n, levels.n)
    try_cuts(search)


cdef void try_every_subset(Search* search) noexcept nogil:
    """In Gray-code order, so that each step moves one level. The last level stays where it is."""
    cdef unsigned int step, members = 0, best = 0
    cdef int level
    empty_left(search)
    for step in range(1, 1u << (search.levels.n - 1)):
        level = lowest_bit(step)
        members ^= 1u << level
        move(search, level, 1 if members >> level & 1 else -1)
        if improves(search):
            best = members
    for level in range(search.levels.n):
        search.levels.sides[level] = best >> level & 1


cdef void try_single_levels(Search* search) noexcept nogil:
    """Each level against the rest, with missing values on either side or alone."""
    cdef const Levels* levels = search.levels
    cdef int64_t level, best = -1, last = levels.n - 1
    cdef bint with_missing = False
    for level in range(levels.n):
        empty_left(search)
        move(search, level, 1)
        if improves(search):
            best, with_missing = level, False
        if levels.has_missing and level != last:
            move(search, last, 1)
            if improves(search):
                best, with_missing = level, True
    if best >= 0:
        for level in range(levels.n):
            levels.sides[level] = level == best or (with_missing and level == last)


cdef inline double heft(const Tally* tally, int64_t layer) noexcept nogil:
    """A class's weight, or an output's mean, which for one-hot labels ranks them the same."""
    return tally.layers[layer].mean if tally.kind == MEANS else tally.layers[layer].total


cdef void try_heaviest_classes(Search* search) noexcept nogil:
    cdef const Tally* tally = search.tally
    cdef int64_t k, other, n_heavier, stop = tally.first_scored + tally.n_scored
    cdef double lead
    for k in range(tally.first_scored, stop):
        n_heavier = 0
        for other in range(tally.first_scored, stop):
            lead = heft(tally, other) - heft(tally, k)
            n_heavier += lead > 0 or (lead == 0 and other < k)
            if n_heavier == MAX_ORDERINGS:
                break
        else:
            try_ordering(search, k)


cdef void improve_by_moves(Search* search) noexcept nogil:
    cdef uint8_t* sides = search.levels.sides
    cdef int64_t level
    cdef double gain_before
    load_sides(search)
    for _ in range(MAX_IMPROVING_PASSES):
        gain_before = search.gain
        for level in range(search.levels.n):
            move(search, level, -1 if sides[level] else 1)
            if improves(search):
                sides[level] ^= 1
            else:
                move(search, level, 1 if sides[level] else -1)
        if search.gain == gain_before:
            return


cdef double multiway_gain(const Tally* tally, const Levels* levels) noexcept nogil:
    """The gain of a branch per level, which no two-way split can exceed."""
    cdef const double* sums
    cdef double total = 0, terms
    cdef int64_t level, k
    for level in range(levels.n):
        sums = levels.sums + level * tally.n_layers
        terms = 0
        for k in range(tally.first_scored, tally.first_scored + tally.n_scored):
            terms += x_log2_x(sums[k]) if tally.criterion == ENTROPY else sums[k] * sums[k]
        if tally.criterion == ENTROPY:
            total += terms - x_log2_x(weight_in(tally, sums))
        else:
            total += terms / weight_in(tally, sums)
    return total - tally.unsplit_score


cdef inline bint may_reach(const Tally* tally, const Levels* levels, double to_beat) noexcept nogil:
    return tally.criterion == DEVIANCE or tally.is_ratio or multiway_gain(tally, levels) >= to_beat


cdef double best_subset(
    const Tally* tally, const Levels* levels, double to_beat, Scratch* scratch
) except -2 nogil:
    """It may give up early on a feature that cannot reach `to_beat`."""
    cdef Tally unlimited
    cdef Search search
    if not may_reach(tally, levels, to_beat):
        return -1

    # With two classes or one numeric target, the best subset is a cut of the levels sorted by their mean.
    # Only if that one breaks a limit on leaves is there more to search.
    if tally.n_scored <= (1 if tally.kind == MEANS else 2):
        unlimited = tally[0]
        unlimited.min_rows, unlimited.min_weight, unlimited.needs_positive_means = 1, 0, False
        begin(&search, &unlimited, levels, scratch)
        try_ordering(&search, tally.first_scored)
        load_sides(&search)
        if split_gain(tally, search.left) >= 0:
            return search.gain
        if search.gain < to_beat:
            return -1

    begin(&search, tally, levels, scratch)
    if levels.n <= MAX_EXHAUSTIVE_LEVELS:
        try_every_subset(&search)
    else:
        try_single_levels(&search)
        try_heaviest_classes(&search)
        if search.gain >= 0:
            improve_by_moves(&search)
    return search.gain


cdef double best_cut(
    const Tally* tally, const Levels* levels, double to_improve, double to_beat, Scratch* scratch
) except -2 nogil:
    """The best cut of the categories' own order, if it improves on levels.sides, which gain `to_improve`."""
    cdef Search search
    cdef int missing_first
    if not may_reach(tally, levels, max(to_improve, to_beat)):
        return to_improve
    begin(&search, tally, levels, scratch)
    search.gain = to_improve
    for missing_first in range(1 + levels.has_missing):
        list_in_order(levels, missing_first, search.order)
        try_cuts(&search)
    return search.gain


cdef double best_single(const Tally* tally, const Levels* levels, Scratch* scratch) except -2 nogil:
    cdef Search search
    begin(&search, tally, levels, scratch)
    try_single_levels(&search)
    return search.gain
