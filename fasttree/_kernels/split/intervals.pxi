# The best interval against the rest, by branch and bound over blocks of its two ends.
# Block 1 holds every edge, and block b is halved into 2b and 2b + 1. docs/algorithm.md gives the bound.

cdef enum:
    # Screening this many edges against as many costs about what bounding their four pairs of halves does.
    BLOCK_EDGES = 4

# What rounding can take from a bound, as a share of it; and from an excess, as a share of the largest sum.
cdef double BOUND_SLACK = 2.0 ** -30
cdef double EXCESS_SLACK = 8 * DBL_EPSILON


cdef struct Block:
    int64_t first
    int64_t last  # Below `first` if the block is beyond the last edge.


cdef struct Intervals:
    const Cells* cells
    const NodeStats* stats
    int64_t first_leaf
    int64_t stride  # The edges, and copies of the last that fill its block.
    Block* blocks
    double* weights  # Before each edge.
    double* excesses  # [scored channel][edge]: the excess of all that is before it.
    double* extremes  # [block][scored channel][least, most] of those.
    double* ceilings  # What the cells before each edge would gain as a branch each.
    double missing_ceiling
    bint with_missing
    # What missing values then add to an interval.
    double added_weight
    double* added_excesses
    double slack  # In an excess.
    GainBound bound
    double to_beat
    double hurdle  # The gain in squared error that it takes to tie with that, or with the leader.
    double gain
    int64_t order  # Of the leader: its low edge, its high edge, and whether missing values are inside.


cdef inline int64_t order_of(int64_t low, int64_t high, bint with_missing) noexcept nogil:
    return low << 32 | high << 1 | with_missing


cdef inline double gain_alone(const NodeStats* stats, const double* sums) noexcept nogil:
    """Of some rows as a branch of their own. Only bounds need it."""
    return 0 if stats.criterion.excess_gain == NULL else gain_by_excesses(stats, sums, weight_in(stats, sums))


cdef int measure_edges(Intervals* search, Scratch* scratch) except -1 nogil:
    """A channel at a time, since a loop over a few channels for each edge would cost more than its body."""
    cdef const NodeStats* stats = search.stats
    cdef const int32_t* edges = search.cells.edges
    cdef int64_t e, k, n_channels = stats.channels.n, n_edges = search.cells.n_cells + 1, stride = search.stride
    cdef double* weights = <double*>take_zeros(scratch, 2 * stride * sizeof(double))
    cdef double* ceilings = weights + stride
    cdef double* excesses
    cdef const double* before
    cdef double mean, step, total = 0
    cdef int64_t first_weight = stats.first_scored if stats.channels.by_class else n_channels - 1
    search.weights, search.ceilings = weights, ceilings
    search.excesses = <double*>take(scratch, stats.n_scored * stride * sizeof(double))
    if not stats.channels.by_class and stats.weight_channel == NULL:
        first_weight = 0
    for k in range(first_weight, n_channels if stats.channels.by_class else first_weight + 1):
        before = search.cells.before + k
        for e in range(n_edges):
            weights[e] += before[edges[e] * n_channels]
    for k in range(stats.n_scored):
        before, excesses = search.cells.before + stats.first_scored + k, search.excesses + k * stride
        mean = scored_channels(stats)[k].total / stats.weight
        for e in range(n_edges):
            excesses[e] = before[edges[e] * n_channels] - mean * weights[e]
        for e in range(n_edges, stride):
            excesses[e] = excesses[n_edges - 1]
        for e in range(1, n_edges):
            step = fabs(excesses[e] - excesses[e - 1]) + search.slack
            ceilings[e] += step * step
    for e in range(1, n_edges):
        if stats.criterion.is_quadratic:
            total += ceilings[e] / (weights[e] - weights[e - 1])
        else:
            total += gain_alone(stats, add_up_bins(search.cells, edges[e - 1], edges[e], False))
        ceilings[e] = total
    return 0


cdef int measure_blocks(Intervals* search, Scratch* scratch) except -1 nogil:
    cdef int64_t b, e, k, n_edges = search.cells.n_cells + 1, width = 2 * search.stats.n_scored, first_leaf = 1
    while first_leaf * BLOCK_EDGES < n_edges:
        first_leaf *= 2
    cdef Block* blocks = <Block*>take(scratch, 2 * first_leaf * sizeof(Block))
    cdef double* extremes = <double*>take(scratch, 2 * first_leaf * width * sizeof(double))
    search.first_leaf, search.blocks, search.extremes = first_leaf, blocks, extremes
    for b in range(first_leaf):
        blocks[first_leaf + b] = Block(b * BLOCK_EDGES, min((b + 1) * BLOCK_EDGES, n_edges) - 1)
    for b in range(first_leaf - 1, 0, -1):
        blocks[b] = Block(blocks[2 * b].first, blocks[2 * b + 1].last)

    cdef const double* excesses
    cdef double least, most
    for k in range(search.stats.n_scored):
        excesses, extremes = search.excesses + k * search.stride, search.extremes + 2 * k
        for b in range(first_leaf):
            least, most = INFINITY, -INFINITY
            if b * BLOCK_EDGES < n_edges:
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
    cdef double least, most, squares = 0, inside = 0, outside = 0
    for k in range(stats.n_scored):
        least = highs[2 * k] - lows[2 * k + 1] + search.added_excesses[k] - search.slack
        most = highs[2 * k + 1] - lows[2 * k] + search.added_excesses[k] + search.slack
        if stats.criterion.is_quadratic:
            squares += max(least * least, most * most)
        else:
            inside += most_excess_gain(stats, stats.first_scored + k, least, most, least_inside)
            outside += most_excess_gain(stats, stats.first_scored + k, -most, -least, least_outside)
    if stats.criterion.is_quadratic:
        inside, outside = squares / least_inside, squares / least_outside

    cdef const double* ceilings = search.ceilings
    inside = min(inside, ceilings[high.last] - ceilings[low.first] + search.missing_ceiling * search.with_missing)
    outside = min(
        outside, ceilings[search.cells.n_cells] - ceilings[high.first] + ceilings[inner_low] + search.missing_ceiling
    )
    return most_score(stats, (inside + outside) * (1 + BOUND_SLACK), min(least_inside, least_outside))


cdef inline double most_excess_gain(
    const NodeStats* stats, int64_t channel, double least_excess, double most_excess, double weight
) noexcept nogil:
    if weight <= 0:
        return INFINITY
    return max(
        stats.criterion.excess_gain(stats, channel, least_excess, weight) if least_excess < 0 else 0,
        stats.criterion.excess_gain(stats, channel, most_excess, weight) if most_excess > 0 else 0,
    )


cdef void try_interval(Intervals* search, int64_t low, int64_t high) noexcept nogil:
    cdef const Cells* cells = search.cells
    cdef double tie = search.stats.tie
    # One that reaches the top is the other side of one that starts at the bottom.
    if high <= low or high > cells.n_cells - (low > 0):
        return
    cdef const double* inside = add_up_bins(cells, cells.edges[low], cells.edges[high], search.with_missing)
    cdef double gain = split_gain(search.stats, inside)
    cdef int64_t order = order_of(low, high, search.with_missing)
    if gain >= 0 and (gain > search.gain + tie or (gain >= search.gain - tie and order < search.order)):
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
        excesses = search.excesses + k * search.stride
        for i in range(BLOCK_EDGES):
            for j in range(BLOCK_EDGES):
                excess = fabs(excesses[high + j] - excesses[low + i] + search.added_excesses[k]) + search.slack
                squares[i][j] += excess * excess
    for i in range(BLOCK_EDGES):
        for j in range(BLOCK_EDGES):
            weight = search.weights[high + j] - search.weights[low + i] + search.added_weight
            if is_rare(not squares[i][j] * total < search.hurdle * fabs(weight) * (total - weight)):
                try_interval(search, low + i, high + j)


cdef inline bint could_win(const Intervals* search, double bound, int64_t low_block, int64_t high_block) noexcept nogil:
    cdef double tie = search.stats.tie
    return bound >= max(search.to_beat, search.gain - 2 * tie, 0) and (
        bound > search.gain + tie
        or order_of(search.blocks[low_block].first, search.blocks[high_block].first, False) < search.order
    )


cdef void search_blocks(Intervals* search, int64_t low_block, int64_t high_block) noexcept nogil:
    """The most promising pair of halves goes first. It recurs no deeper than the logarithm of the edges."""
    cdef double bounds[4]
    cdef int64_t i, j, pair
    if low_block >= search.first_leaf:
        screen_intervals(search, search.blocks[low_block].first, search.blocks[high_block].first)
        return
    for pair in range(4):
        bounds[pair] = bound_blocks(search, 2 * low_block + (pair >> 1), 2 * high_block + (pair & 1))
    while True:
        pair = 0
        for i in range(1, 4):
            pair = i if bounds[i] > bounds[pair] else pair
        if bounds[pair] < max(search.to_beat, 0):
            return
        i, j = 2 * low_block + (pair >> 1), 2 * high_block + (pair & 1)
        if could_win(search, bounds[pair], i, j):
            search_blocks(search, i, j)
        bounds[pair] = -INFINITY


cdef double best_interval(const Cells* cells, double to_beat, Scratch scratch) except -2 nogil:
    """Send the interval's bins to branch 0 and return its score, or -1. It may give up below `to_beat`."""
    cdef const NodeStats* stats = cells.stats
    cdef bint has_missing = cells.bins.has_missing
    cdef int64_t k, channel, side
    cdef Intervals search
    search.cells, search.stats, search.to_beat, search.gain, search.order = cells, stats, to_beat, -INFINITY, 0
    search.stride = (cells.n_cells // BLOCK_EDGES + 1) * BLOCK_EDGES
    search.slack = EXCESS_SLACK * (stats.weight if stats.channels.by_class else 1)
    search.bound = bound_gains(stats)
    search.hurdle = hurdle_for(stats, search.bound, to_beat)
    search.missing_ceiling = gain_alone(stats, cells.missing) if has_missing else 0
    search.added_excesses = <double*>take(&scratch, stats.n_scored * sizeof(double))
    measure_edges(&search, &scratch)
    measure_blocks(&search, &scratch)
    for side in range(1 + has_missing):
        search.with_missing, search.added_weight = side, side * weight_in(stats, cells.missing)
        for k in range(stats.n_scored):
            channel = stats.first_scored + k
            search.added_excesses[k] = excess_of(stats, channel, side * cells.missing[channel], search.added_weight)
        search_blocks(&search, 1, 1)
    if search.gain < 0:
        return -1
    send_cells(cells, 0, cells.n_cells, 1)
    send_cells(cells, search.order >> 32, (search.order & 0xFFFFFFFFu) >> 1, 0)
    if has_missing:
        cells.branches[cells.bins.n - 1] = not search.order & 1
    return search.gain
