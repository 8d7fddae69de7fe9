# The best interval against the rest, by branch and bound over blocks of its two ends.
# Block 1 holds every edge, and block b is halved into 2b and 2b + 1.
#
# An interval's excess is the difference of those before its ends, so the blocks' extremes limit it. A side gains no
# more than that excess would at the least weight that it can have, nor more than its cells would as a branch each.

cdef enum:
    # Screening this many edges against as many costs about what bounding their four pairs of halves does.
    BLOCK_EDGES = 4

# What rounding can take from a bound, as a share of it; and from an excess, as a share of the largest sum.
cdef double BOUND_SLACK = 2.0 ** -30
cdef double EXCESS_SLACK = 8 * DBL_EPSILON


cdef struct Block:
    int64_t first
    int64_t last  # Below `first` if the block is beyond the last edge.


cdef struct Excesses:
    # Those of one scored channel.
    double* before  # Of all that is before each edge. Copies of the last fill its block.
    double added  # Of the missing values, while they are inside.
    # The most that a unit of weight can add to an excess, and take from it.
    double rise
    double fall


cdef struct Intervals:
    const Cells* cells
    const NodeStats* stats
    int64_t first_leaf
    Block* blocks
    double* weights  # Before each edge.
    Excesses* excesses
    double* extremes  # [block][scored channel][least, most] of those.
    double* ceilings  # What the cells before each edge would gain as a branch each.
    double missing_ceiling
    bint with_missing
    double added_weight  # Of the missing values, while they are inside.
    double slack  # In an excess.
    GainBound bound
    double to_beat
    double hurdle  # The gain in squared error that it takes to tie with that, or with the leader.
    double gain
    int64_t order  # Of the leader: its low edge, its high edge, and whether missing values are inside.
    bint settles_ties  # The top score is known, and the first in order that reaches `to_beat` is sought.
    double* cell_bounds  # If the cells are coarse bins: the most that an interval with an end in each can score.


cdef inline int64_t order_of(int64_t low, int64_t high, bint with_missing) noexcept nogil:
    return low << 32 | high << 1 | with_missing


cdef inline double gain_alone(const NodeStats* stats, const double* sums) noexcept nogil:
    """Of some rows as a branch of their own. Only bounds need it."""
    return 0 if stats.criterion.excess_gain == NULL else gain_by_excesses(stats, sums, weight_in(stats, sums))


cdef int begin_intervals(const Cells* cells, double to_beat, Scratch* scratch, Intervals* search) except -1 nogil:
    """Measure the edges. Channels are the outer loop, since they are too few to repay an inner one."""
    cdef const NodeStats* stats = cells.stats
    cdef const int32_t* edges = cells.edges
    cdef int64_t e, k, n_channels = stats.channels.n, n_edges = cells.n_cells + 1
    cdef int64_t stride = (cells.n_cells // BLOCK_EDGES + 1) * BLOCK_EDGES
    cdef double* weights = <double*>take_zeros(scratch, 2 * stride * sizeof(double))
    search.cells, search.stats, search.cell_bounds = cells, stats, NULL
    search.to_beat, search.gain, search.settles_ties, search.bound = to_beat, -INFINITY, False, bound_gains(stats)
    search.hurdle = hurdle_for(stats, search.bound, to_beat)
    search.slack = EXCESS_SLACK * (stats.weight if stats.channels.by_class else 1)
    search.missing_ceiling = gain_alone(stats, cells.missing) if cells.bins.has_missing else 0
    search.weights, search.ceilings = weights, weights + stride
    search.excesses = <Excesses*>take(scratch, stats.n_scored * sizeof(Excesses))

    cdef const double* before
    cdef double* excesses
    cdef double mean, total
    add_weights(stats, cells.before, edges, n_edges, weights)
    for k in range(stats.n_scored):
        before, excesses = cells.before + stats.first_scored + k, <double*>take(scratch, stride * sizeof(double))
        total = scored_channels(stats)[k].total
        mean = total / stats.weight
        search.excesses[k] = Excesses(excesses, 0, DBL_MAX, DBL_MAX)
        if stats.channels.by_class:
            search.excesses[k].rise, search.excesses[k].fall = (stats.weight - total) / stats.weight, mean
        for e in range(n_edges):
            excesses[e] = before[edges[e] * n_channels] - mean * weights[e]
        for e in range(n_edges, stride):
            excesses[e] = excesses[n_edges - 1]
    return 0


cdef void measure_ceilings(const Intervals* search) noexcept nogil:
    cdef const Cells* cells = search.cells
    cdef const NodeStats* stats = search.stats
    cdef const double* excesses
    cdef double* ceilings = search.ceilings
    cdef double step, total = 0
    cdef int64_t e, k
    for k in range(stats.n_scored if stats.criterion.is_quadratic else 0):
        excesses = search.excesses[k].before
        for e in range(cells.n_cells):
            step = fabs(excesses[e + 1] - excesses[e]) + search.slack
            ceilings[e + 1] += step * step
    for e in range(cells.n_cells):
        if stats.criterion.is_quadratic:
            total += ceilings[e + 1] / (search.weights[e + 1] - search.weights[e])
        else:
            total += gain_alone(stats, add_up_bins(cells, cells.edges[e], cells.edges[e + 1], False))
        ceilings[e + 1] = total


cdef int measure_blocks(Intervals* search, const double* rises, Scratch* scratch) except -1 nogil:
    """With rises[scored channel][cell], the most that an excess can climb inside it, a smallest block is one cell."""
    cdef int64_t b, e, k, n_cells = search.cells.n_cells, width = 2 * search.stats.n_scored, first_leaf = 1
    cdef int64_t n_leaves = n_cells // BLOCK_EDGES + 1 if rises == NULL else n_cells
    while first_leaf < n_leaves:
        first_leaf *= 2
    cdef Block* blocks = <Block*>take(scratch, 2 * first_leaf * sizeof(Block))
    search.first_leaf, search.blocks = first_leaf, blocks
    search.extremes = <double*>take(scratch, 2 * first_leaf * width * sizeof(double))
    for b in range(first_leaf):
        if rises == NULL:
            blocks[first_leaf + b] = Block(b * BLOCK_EDGES, min((b + 1) * BLOCK_EDGES - 1, n_cells))
        else:
            blocks[first_leaf + b] = Block(b + (b == n_cells), min(b + 1, n_cells))
    for b in range(first_leaf - 1, 0, -1):
        blocks[b] = Block(blocks[2 * b].first, blocks[2 * b + 1].last)

    cdef const double* excesses
    cdef double* extremes
    cdef double least, most
    for k in range(search.stats.n_scored):
        excesses, extremes = search.excesses[k].before, search.extremes + 2 * k
        for b in range(first_leaf):
            least, most = INFINITY, -INFINITY
            if b < n_leaves and rises != NULL:
                least, most = excesses[b + 1] - rises[k * n_cells + b], excesses[b] + rises[k * n_cells + b]
            elif b < n_leaves:
                for e in range(BLOCK_EDGES):
                    least, most = min(least, excesses[b * BLOCK_EDGES + e]), max(most, excesses[b * BLOCK_EDGES + e])
            extremes[(first_leaf + b) * width], extremes[(first_leaf + b) * width + 1] = least, most
        for b in range(first_leaf - 1, 0, -1):
            extremes[b * width] = min(extremes[2 * b * width], extremes[(2 * b + 1) * width])
            extremes[b * width + 1] = max(extremes[2 * b * width + 1], extremes[(2 * b + 1) * width + 1])
    return 0


cdef inline double bound_blocks(const Intervals* search, int64_t low_block, int64_t high_block) noexcept nogil:
    """The most that an interval from an edge of one block to an edge of the other can score."""
    cdef const NodeStats* stats = search.stats
    cdef Block low = search.blocks[low_block], high = search.blocks[high_block]
    if high.last <= low.first or high.last < high.first:
        return -INFINITY
    if stats.criterion.excess_gain == NULL:
        return INFINITY
    cdef int64_t k, inner_low = min(low.last, high.first)
    cdef double least_inside = search.weights[high.first] - search.weights[inner_low] + search.added_weight
    cdef double most_inside = search.weights[high.last] - search.weights[low.first] + search.added_weight
    cdef double least_outside = stats.weight - most_inside
    cdef const double* lows = search.extremes + 2 * low_block * stats.n_scored
    cdef const double* highs = search.extremes + 2 * high_block * stats.n_scored
    cdef const Excesses* own
    cdef double most, least, inside = 0, outside = 0
    cdef double by_inside = 1 / max(least_inside, quantum()), by_outside = 1 / max(least_outside, quantum())
    for k in range(stats.n_scored):
        own = search.excesses + k
        most = max(highs[2 * k + 1] - lows[2 * k] + own.added + search.slack, 0.0)
        least = max(lows[2 * k + 1] - highs[2 * k] - own.added + search.slack, 0.0)
        inside += most_excess_gain(stats, k, own, most, least, by_inside)
        outside += most_excess_gain(stats, k, own, least, most, by_outside)

    cdef const double* ceilings = search.ceilings
    inside = min(inside, ceilings[high.last] - ceilings[low.first] + search.missing_ceiling * search.with_missing)
    outside = min(
        outside, ceilings[search.cells.n_cells] - ceilings[high.first] + ceilings[inner_low] + search.missing_ceiling
    )
    return most_score(stats, (inside + outside) * (1 + BOUND_SLACK), min(least_inside, least_outside))


cdef inline double most_excess_gain(
    const NodeStats* stats, int64_t k, const Excesses* own, double above, double below, double by_weight
) noexcept nogil:
    """Of a side whose excess is from -below to above. An excess takes weight too, which may be more than the least."""
    if stats.criterion.is_quadratic:
        return max(above * min(above * by_weight, own.rise), below * min(below * by_weight, own.fall))
    k += stats.first_scored
    return max(
        stats.criterion.excess_gain(stats, k, above, max(1 / by_weight, above / own.rise)) if above else 0,
        stats.criterion.excess_gain(stats, k, -below, max(1 / by_weight, below / own.fall)) if below else 0,
    )


cdef void try_interval(Intervals* search, int64_t low, int64_t high) noexcept nogil:
    cdef const Cells* cells = search.cells
    # One that reaches the top is the other side of one that starts at the bottom.
    if high <= low or high > cells.n_cells - (low > 0):
        return
    cdef const double* inside = add_up_bins(cells, cells.edges[low], cells.edges[high], search.with_missing)
    cdef double gain = split_gain(search.stats, inside)
    cdef int64_t order = order_of(low, high, search.with_missing)
    if gain >= 0 and (gain >= search.to_beat and order < search.order if search.settles_ties else gain > search.gain):
        search.gain, search.order = gain, order
        search.hurdle = hurdle_for(search.stats, search.bound, max(gain, search.to_beat))


cdef inline void screen_intervals(Intervals* search, int64_t low, int64_t high) noexcept nogil:
    """Try those between two smallest blocks, given by their first edges, whose gain in squared error is enough."""
    cdef double squares[BLOCK_EDGES][BLOCK_EDGES]
    cdef double excess, weight, total = search.stats.weight
    cdef const double* excesses
    cdef int64_t i, j, k
    memset(squares, 0, sizeof(squares))
    for k in range(search.stats.n_scored):
        excesses = search.excesses[k].before
        for i in range(BLOCK_EDGES):
            for j in range(BLOCK_EDGES):
                excess = fabs(excesses[high + j] - excesses[low + i] + search.excesses[k].added) + search.slack
                squares[i][j] += excess * excess
    for i in range(BLOCK_EDGES):
        for j in range(BLOCK_EDGES):
            weight = search.weights[high + j] - search.weights[low + i] + search.added_weight
            if is_rare(not squares[i][j] * total < search.hurdle * fabs(weight) * (total - weight)):
                try_interval(search, low + i, high + j)


cdef inline void bound_cells(Intervals* search, int64_t low, int64_t high, double bound) noexcept nogil:
    """Note what an interval between the insides of two cells can score. One between their edges raises the hurdle."""
    search.cell_bounds[low] = max(search.cell_bounds[low], bound)
    search.cell_bounds[high] = max(search.cell_bounds[high], bound)
    try_interval(search, low, high)


cdef inline double least_wanted(const Intervals* search) noexcept nogil:
    return max(search.to_beat, search.gain - 2 * search.stats.tie, 0)


cdef void search_blocks(Intervals* search, int64_t low_block, int64_t high_block, double bound) noexcept nogil:
    """The most promising pair of halves goes first. It recurs no deeper than the logarithm of the edges."""
    cdef int64_t i, pair, low = search.blocks[low_block].first, high = search.blocks[high_block].first
    cdef double bounds[4]
    if search.settles_ties:
        if order_of(low, high, False) >= search.order:
            return
    elif search.cell_bounds == NULL and search.gain >= 0 and bound <= search.stats.tie:  # They all tie with zero.
        return
    if low_block >= search.first_leaf:
        if search.cell_bounds == NULL:
            screen_intervals(search, low, high)
        else:
            bound_cells(search, low, high, bound)
        return
    for pair in range(4):
        bounds[pair] = bound_blocks(search, 2 * low_block + (pair >> 1), 2 * high_block + (pair & 1))
    while True:
        pair = 0
        for i in range(1, 4):
            pair = i if bounds[i] > bounds[pair] else pair
        if not bounds[pair] >= least_wanted(search):
            return
        search_blocks(search, 2 * low_block + (pair >> 1), 2 * high_block + (pair & 1), bounds[pair])
        bounds[pair] = -INFINITY


cdef void search_intervals(Intervals* search) noexcept nogil:
    """With missing values outside, and then inside."""
    cdef const NodeStats* stats = search.stats
    cdef const double* missing = search.cells.missing
    cdef int64_t k, channel, side
    for side in range(1 + search.cells.bins.has_missing):
        search.with_missing, search.added_weight = side, side * weight_in(stats, missing)
        for k in range(stats.n_scored):
            channel = stats.first_scored + k
            search.excesses[k].added = excess_of(stats, channel, side * missing[channel], search.added_weight)
        search_blocks(search, 1, 1, INFINITY)


cdef double best_interval(const Cells* cells, double to_beat, Scratch scratch) except -2 nogil:
    """Send the interval's bins to branch 0 and return its score, or -1. It may give up below `to_beat`."""
    cdef Intervals search
    begin_intervals(cells, to_beat, &scratch, &search)
    measure_ceilings(&search)
    measure_blocks(&search, NULL, &scratch)
    search_intervals(&search)
    if search.gain < max(to_beat, 0):
        return -1
    # A second pass, so that the winner does not depend on the order in which the blocks were visited.
    search.settles_ties, search.to_beat = True, search.gain - cells.stats.tie
    search_intervals(&search)
    send_cells(cells, 0, cells.n_cells, 1)
    send_cells(cells, search.order >> 32, (search.order & 0xFFFFFFFFu) >> 1, 0)
    if cells.bins.has_missing:
        cells.branches[cells.bins.n - 1] = not search.order & 1
    return search.gain
