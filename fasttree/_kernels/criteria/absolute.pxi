# Absolute error about the weighted median, for a node and for every cut of a sequence of its rows.
# The rows are linked in order of target and taken out one by one. Each moves the median a step or so.

cdef enum:
    # What sorting a row costs, in cells, and taking one out, which misses the cache twice or more.
    RANKED_CELLS = 64
    TAKEN_CELLS = 16


cdef struct Link:
    uint32_t lower
    uint32_t higher


cdef const double* find_medians(NodeStats* stats, Scratch* scratch) except NULL nogil:
    """Each output's median, which is midway between two targets if they halve the weight."""
    cdef int64_t i, k, n = stats.n_rows
    cdef Keyed* items = <Keyed*>take(scratch, stats.n_scored * n * sizeof(Keyed))
    cdef double* medians = <double*>take(scratch, stats.n_scored * sizeof(double))
    cdef Scratch own = scratch[0]
    cdef Keyed* spare = <Keyed*>take(&own, n * sizeof(Keyed))
    cdef const double* weights = NULL if stats.weight_channel == NULL else <double*>stats.weight_channel.values
    cdef double below, total = 0
    stats.ranked.sorted = items
    for i in range(n):
        total += 1 if weights == NULL else scaled_weight(weights[i], stats.scale.weight)
    for k in range(stats.n_scored):
        for i in range(n):
            items[i] = Keyed(scored_channels(stats)[k].values[i], i)
        sort_by_key(items, spare, n)
        i, below = -1, 0
        while 2 * below < total:
            i += 1
            below += 1 if weights == NULL else scaled_weight(weights[items[i].index], stats.scale.weight)
        medians[k] = (items[i].key + items[i + 1].key) / 2 if 2 * below == total else items[i].key
        items += n
        poll(scratch[0], n * RANKED_CELLS)
    return medians


cdef int rank_rows(NodeStats* stats, Scratch* scratch) except -1 nogil:
    """Once the channels are quantised, finish what find_medians began."""
    cdef int64_t i, k, position, n = stats.n_rows
    cdef const Keyed* items = stats.ranked.sorted
    cdef RankedRow* ranked = <RankedRow*>take(scratch, stats.n_scored * (n + 2) * sizeof(RankedRow))
    cdef uint32_t* ranks = <uint32_t*>take(scratch, stats.n_scored * n * sizeof(uint32_t))
    stats.ranked.by_rank, stats.ranked.rank_of = ranked, ranks
    for k in range(stats.n_scored):
        ranked[0] = ranked[n + 1] = RankedRow(0, 0, 0)
        for i in range(n):
            position = items[i].index
            ranks[position] = i + 1
            ranked[i + 1] = RankedRow(
                (items[i].key - stats.scale.centres[k]) * stats.scale.target,
                1 if stats.weight_channel == NULL else stats.weight_channel.values[position],
                scored_channels(stats)[k].values[position],
            )
        items, ranked, ranks = items + n, ranked + n + 2, ranks + n
    return 0


cdef void take_out(
    const NodeStats* stats, int64_t output, const uint32_t* sequence, int64_t step, Link* links, Side* sides
) noexcept nogil:
    """Take out sequence[0], sequence[step] and so on, and add the cost of the rows that stay to `sides`."""
    cdef int64_t n_left, n = stats.n_rows
    cdef const RankedRow* ranked = stats.ranked.by_rank + output * (n + 2)
    cdef const uint32_t* ranks = stats.ranked.rank_of + output * n
    # The weight and the weighted targets of all rows, and of those up to and including the median.
    cdef double weight = stats.weight, total = scored_channels(stats)[output].total, low_weight = 0, low_total = 0
    cdef uint32_t rank, median = 0
    cdef double is_low
    cdef Link link
    for rank in range(n + 2):
        links[rank] = Link(rank - 1, rank + 1)
    for n_left in range(n - 1, 0, -1):
        rank = ranks[sequence[0]]
        sequence += step
        link, is_low = links[rank], rank <= median
        links[link.lower].higher, links[link.higher].lower = link.higher, link.lower
        weight, total = weight - ranked[rank].weight, total - ranked[rank].product
        low_weight, low_total = low_weight - is_low * ranked[rank].weight, low_total - is_low * ranked[rank].product
        median = link.lower if rank == median else median
        while 2 * low_weight < weight:
            median = links[median].higher
            low_weight, low_total = low_weight + ranked[median].weight, low_total + ranked[median].product
        while 2 * (low_weight - ranked[median].weight) >= weight:
            low_weight, low_total = low_weight - ranked[median].weight, low_total - ranked[median].product
            median = links[median].lower
        sides[n_left].cost += ranked[median].target * (2 * low_weight - weight) + (total - 2 * low_total)
        sides[n_left].weight = weight
        if stats.limits.monotonic_cst != NULL:
            rank = links[median].higher if 2 * low_weight == weight else median
            sides[n_left].median = (ranked[median].target + ranked[rank].target) / 2


cdef int sweep_rows(const NodeStats* stats, const uint32_t* sequence, Scratch* scratch, Sweep* sweep) except -1 nogil:
    cdef int64_t output, n = stats.n_rows
    cdef Link* links = <Link*>take(scratch, (n + 2) * sizeof(Link))
    sweep.left = <Side*>take_zeros(scratch, 2 * n * sizeof(Side))
    sweep.right = sweep.left + n
    for output in range(stats.n_scored):
        take_out(stats, output, sequence + n - 1, -1, links, sweep.left)
        poll(scratch[0], n * TAKEN_CELLS)
        take_out(stats, output, sequence, 1, links, sweep.right)
        poll(scratch[0], n * TAKEN_CELLS)
    return 0


cdef double swept_gain(
    const NodeStats* stats, const Sweep* sweep, int64_t n_left, int direction, double* middle
) noexcept nogil:
    """The gain of the cut after n_left rows, or -1 if it is not allowed."""
    if not (0 < n_left < stats.n_rows and leaves_enough(stats, n_left, sweep.left[n_left].weight)):
        return -1
    cdef const Side* left = &sweep.left[n_left]
    cdef const Side* right = &sweep.right[stats.n_rows - n_left]
    if direction and not keeps_order(stats, direction, left.median, right.median, middle):
        return -1
    return max(0.0, stats.impurity - (left.cost + right.cost))


cdef double prepare_absolute(NodeStats* stats) noexcept nogil:
    return stats.impurity


cdef Criterion ABSOLUTE_ERROR
ABSOLUTE_ERROR.prepare = prepare_absolute
