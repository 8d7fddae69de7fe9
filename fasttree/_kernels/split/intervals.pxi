# The best interval against the rest, by branch and bound over blocks of its two ends.
# Block 1 holds every edge, and block b is halved into 2b and 2b + 1. docs/algorithm.md gives the bound.

cdef enum:
    # Scoring this many edges against as many costs about what bounding their four pairs of halves does.
    BLOCK_EDGES = 4

# What rounding can take from a bound, as a share of it.
cdef double BOUND_SLACK = 2.0 ** -30


cdef struct Block:
    int64_t first
    int64_t last  # Below `first` if the block is beyond the last edge.


cdef struct Intervals:
    const Cells* cells
    const NodeStats* stats
    int64_t first_leaf
    Block* blocks
    double* excesses  # [block][scored channel][least, most]: the excess of all that is before an edge.
    double* weights  # Before each edge.
    double* ceilings  # What the cells before each edge would gain as a branch each.
    bint with_missing
    double missing_weight
    double missing_ceiling
    double to_beat
    double gain
    int64_t order  # Of the leader: its low edge, its high edge, and whether missing values are inside.


cdef inline int64_t order_of(int64_t low, int64_t high, bint with_missing) noexcept nogil:
    return low << 32 | high << 1 | with_missing


cdef inline double gain_alone(const NodeStats* stats, const double* sums) noexcept nogil:
    """Of some rows as a branch of their own. Only bounds need it."""
    return 0 if stats.criterion.excess_gain == NULL else gain_by_excesses(stats, sums, weight_in(stats, sums))


cdef int measure_blocks(Intervals* search, Scratch* scratch) except -1 nogil:
    cdef const Cells* cells = search.cells
    cdef const NodeStats* stats = search.stats
    cdef int64_t b, e, k, n_edges = cells.n_cells + 1, width = 2 * stats.n_scored, first_leaf = 1
    cdef const double* sums
    while first_leaf * BLOCK_EDGES < n_edges:
        first_leaf *= 2
    search.first_leaf = first_leaf
    search.blocks = <Block*>take(
        scratch, 2 * first_leaf * (sizeof(Block) + width * sizeof(double)) + 2 * n_edges * sizeof(double)
    )
    search.excesses = <double*>(search.blocks + 2 * first_leaf)
    search.weights = search.excesses + 2 * first_leaf * width
    search.ceilings = search.weights + n_edges
    search.ceilings[0] = 0
    for e in range(1, n_edges):
        sums = add_up_bins(cells, cells.edges[e - 1], cells.edges[e], False)
        search.ceilings[e] = search.ceilings[e - 1] + gain_alone(stats, sums)

    cdef double* own
    cdef double* halves
    cdef double excess
    for b in range(2 * first_leaf - 1, 0, -1):
        own, halves = search.excesses + b * width, search.excesses + 2 * b * width
        if b < first_leaf:
            search.blocks[b] = Block(search.blocks[2 * b].first, search.blocks[2 * b + 1].last)
            for k in range(0, width, 2):
                own[k], own[k + 1] = min(halves[k], halves[k + width]), max(halves[k + 1], halves[k + 1 + width])
            continue
        search.blocks[b] = Block((b - first_leaf) * BLOCK_EDGES, min((b - first_leaf + 1) * BLOCK_EDGES, n_edges) - 1)
        for k in range(0, width, 2):
            own[k], own[k + 1] = INFINITY, -INFINITY
        for e in range(search.blocks[b].first, search.blocks[b].last + 1):
            sums = cells.before + cells.edges[e] * stats.channels.n
            search.weights[e] = weight_in(stats, sums)
            for k in range(stats.n_scored):
                excess = excess_of(stats, stats.first_scored + k, sums[stats.first_scored + k], search.weights[e])
                own[2 * k], own[2 * k + 1] = min(own[2 * k], excess), max(own[2 * k + 1], excess)
    return 0


cdef double bound_blocks(const Intervals* search, int64_t low_block, int64_t high_block) noexcept nogil:
    """The most that an interval from an edge of one block to an edge of the other can score."""
    cdef const NodeStats* stats = search.stats
    cdef Block low = search.blocks[low_block], high = search.blocks[high_block]
    if high.last <= low.first or high.last < high.first:
        return -INFINITY
    if stats.criterion.excess_gain == NULL:
        return INFINITY
    cdef int64_t k, channel, inner_low = min(low.last, high.first)
    cdef double added = search.missing_weight * search.with_missing
    cdef double least_inside = search.weights[high.first] - search.weights[inner_low] + added
    cdef double least_outside = stats.weight - (search.weights[high.last] - search.weights[low.first] + added)
    cdef const double* lows = search.excesses + 2 * low_block * stats.n_scored
    cdef const double* highs = search.excesses + 2 * high_block * stats.n_scored
    cdef double inside = 0 if least_inside > 0 else INFINITY, outside = 0 if least_outside > 0 else INFINITY
    cdef double least, most, shift
    for k in range(stats.n_scored):
        channel = stats.first_scored + k
        shift = excess_of(stats, channel, search.cells.missing[channel], added) if search.with_missing else 0
        least, most = highs[2 * k] - lows[2 * k + 1] + shift, highs[2 * k + 1] - lows[2 * k] + shift
        if least_inside > 0:
            inside += most_excess_gain(stats, channel, least, most, least_inside)
        if least_outside > 0:
            outside += most_excess_gain(stats, channel, -most, -least, least_outside)

    cdef const double* ceilings = search.ceilings
    inside = min(inside, ceilings[high.last] - ceilings[low.first] + search.missing_ceiling * search.with_missing)
    outside = min(
        outside, ceilings[search.cells.n_cells] - ceilings[high.first] + ceilings[inner_low] + search.missing_ceiling
    )
    return most_score(stats, (inside + outside) * (1 + BOUND_SLACK), min(least_inside, least_outside))


cdef inline double most_excess_gain(
    const NodeStats* stats, int64_t channel, double least_excess, double most_excess, double weight
) noexcept nogil:
    return max(
        stats.criterion.excess_gain(stats, channel, least_excess, weight) if least_excess < 0 else 0,
        stats.criterion.excess_gain(stats, channel, most_excess, weight) if most_excess > 0 else 0,
    )


cdef inline void try_interval(Intervals* search, int64_t low, int64_t high) noexcept nogil:
    cdef const Cells* cells = search.cells
    cdef double tie = search.stats.tie
    cdef const double* inside = add_up_bins(cells, cells.edges[low], cells.edges[high], search.with_missing)
    cdef double gain = split_gain(search.stats, inside)
    cdef int64_t order = order_of(low, high, search.with_missing)
    if gain >= 0 and (gain > search.gain + tie or (gain >= search.gain - tie and order < search.order)):
        search.gain, search.order = gain, order


cdef inline bint could_win(const Intervals* search, double bound, int64_t low_block, int64_t high_block) noexcept nogil:
    cdef double tie = search.stats.tie
    return bound >= max(search.to_beat, search.gain - 2 * tie, 0) and (
        bound > search.gain + tie
        or order_of(search.blocks[low_block].first, search.blocks[high_block].first, False) < search.order
    )


cdef void search_blocks(Intervals* search, int64_t low_block, int64_t high_block) noexcept nogil:
    """The most promising pair of halves goes first. It recurs no deeper than the logarithm of the edges."""
    cdef Block low = search.blocks[low_block], high = search.blocks[high_block]
    cdef double bounds[4]
    cdef int64_t i, j, pair
    if low_block >= search.first_leaf:
        # An interval that reaches either end is a threshold, and those have been tried.
        for i in range(max(low.first, 1), low.last + 1):
            for j in range(max(high.first, i + 1), min(high.last + 1, search.cells.n_cells)):
                try_interval(search, i, j)
        return
    for pair in range(4):
        bounds[pair] = bound_blocks(search, 2 * low_block + (pair >> 1), 2 * high_block + (pair & 1))
    for _ in range(4):
        pair = 0
        for i in range(1, 4):
            pair = i if bounds[i] > bounds[pair] else pair
        i, j = 2 * low_block + (pair >> 1), 2 * high_block + (pair & 1)
        if could_win(search, bounds[pair], i, j):
            search_blocks(search, i, j)
        bounds[pair] = -INFINITY


cdef double best_interval(const Cells* cells, double to_beat, Scratch scratch) except -2 nogil:
    """Send the interval's bins to branch 0 and return its score, or -1. It may give up below `to_beat`."""
    cdef bint has_missing = cells.bins.has_missing
    cdef int64_t edge, side
    cdef Intervals search
    search.cells, search.stats, search.to_beat, search.gain, search.order = cells, cells.stats, to_beat, -INFINITY, 0
    search.missing_weight = weight_in(cells.stats, cells.missing)
    search.missing_ceiling = gain_alone(cells.stats, cells.missing) if has_missing else 0
    measure_blocks(&search, &scratch)
    for side in range(1 + has_missing):
        search.with_missing = side
        for edge in range(1, cells.n_cells + 1):
            try_interval(&search, 0, edge)
        search_blocks(&search, 1, 1)
    if search.gain < 0:
        return -1
    send_cells(cells, 0, cells.n_cells, 1)
    send_cells(cells, search.order >> 32, (search.order & 0xFFFFFFFFu) >> 1, 0)
    if has_missing:
        cells.branches[cells.bins.n - 1] = not search.order & 1
    return search.gain
