"""Absolute error about the weighted median, for a node and for every cut of a sequence of its rows.

The rows are linked in order of target and taken out one by one. Each moves the median a step or so.
"""

from libc.string cimport memset

from fasttree._kernels.base.buffers cimport reserve
from fasttree._kernels.base.pulse cimport poll
from fasttree._kernels.base.sorting cimport Keyed, sort_by_key
from fasttree._kernels.base.structs cimport RankedRow
from fasttree._kernels.counting.tally cimport scaled_weight
from fasttree._kernels.search.criteria cimport keeps_order, leaves_enough


cdef enum:
    # What taking a row out costs, in cells: it misses the cache twice or more.
    TAKEN_CELLS = 16


cdef struct Link:
    uint32_t lower
    uint32_t higher


cdef const double* find_medians(const Tally* tally, const Scale* scale, TallyMemory* memory) except NULL nogil:
    """Each output's median, which is midway between two targets if they halve the weight. Sorts by_target."""
    cdef int64_t i, k, n = tally.n_rows
    cdef Keyed* items = <Keyed*>reserve(&memory.by_target, (tally.n_scored + 1) * n * sizeof(Keyed))
    cdef double* medians = <double*>reserve(&memory.medians, tally.n_scored * sizeof(double))
    cdef const double* weights = NULL
    cdef double below, total = 0
    if tally.weight_layer != NULL:
        weights = tally.weight_layer.values
    for i in range(n):
        total += 1 if weights == NULL else scaled_weight(weights[i], scale)
    for k in range(tally.n_scored):
        for i in range(n):
            items[i] = Keyed(tally.layers[1 + k].values[i], i)
        sort_by_key(items, items + n, n)
        i, below = -1, 0
        while 2 * below < total:
            i += 1
            below += 1 if weights == NULL else scaled_weight(weights[items[i].index], scale)
        medians[k] = (items[i].key + items[i + 1].key) / 2 if 2 * below == total else items[i].key
        items += n
    return medians


cdef int rank_rows(Tally* tally, TallyMemory* memory) except -1 nogil:
    """Finish a quantised tally, from what find_medians left."""
    cdef int64_t i, k, position, n = tally.n_rows
    cdef const Keyed* items = <Keyed*>reserve(&memory.by_target, 0)
    cdef RankedRow* ranked = <RankedRow*>reserve(&memory.ranked, tally.n_scored * (n + 2) * sizeof(RankedRow))
    cdef uint32_t* ranks = <uint32_t*>reserve(&memory.target_ranks, tally.n_scored * n * sizeof(uint32_t))
    cdef const Scale* scale = &tally.node.scale
    tally.ranked, tally.target_ranks = ranked, ranks
    for k in range(tally.n_scored):
        ranked[0] = ranked[n + 1] = RankedRow(0, 0, 0)
        for i in range(n):
            position = items[i].index
            ranks[position] = i + 1
            ranked[i + 1] = RankedRow(
                (items[i].key - scale.centres[k]) * scale.target,
                1 if tally.weight_layer == NULL else tally.weight_layer.values[position],
                tally.layers[1 + k].values[position],
            )
        items, ranked, ranks = items + n, ranked + n + 2, ranks + n
    return 0


cdef void take_out(
    const Tally* tally, int64_t output, const uint32_t* sequence, int64_t step, Link* links, Side* sides
) noexcept nogil:
    """Take out sequence[0], sequence[step] and so on, and add the cost of the rows that stay to `sides`."""
    cdef int64_t n_left, n = tally.n_rows
    cdef const RankedRow* ranked = tally.ranked + output * (n + 2)
    cdef const uint32_t* ranks = tally.target_ranks + output * n
    # The weight and the weighted targets of all rows, and of those up to and including the median.
    cdef double weight = tally.weight, total = tally.layers[1 + output].total, low_weight = 0, low_total = 0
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
        if tally.directions != NULL:
            rank = links[median].higher if 2 * low_weight == weight else median
            sides[n_left].median = (ranked[median].target + ranked[rank].target) / 2


cdef int sweep_rows(const Tally* tally, const uint32_t* sequence, Scratch* scratch, Sweep* sweep) except -1 nogil:
    cdef int64_t output, n = tally.n_rows
    cdef Link* links = <Link*>reserve(&scratch.links, (n + 2) * sizeof(Link))
    sweep.left = <Side*>memset(reserve(&scratch.sweep, 2 * n * sizeof(Side)), 0, 2 * n * sizeof(Side))
    sweep.right = sweep.left + n
    for output in range(tally.n_scored):
        take_out(tally, output, sequence + n - 1, -1, links, sweep.left)
        poll(scratch, n * TAKEN_CELLS)
        take_out(tally, output, sequence, 1, links, sweep.right)
        poll(scratch, n * TAKEN_CELLS)
    return 0


cdef double swept_gain(
    const Tally* tally, const Sweep* sweep, int64_t n_left, int direction, double* middle
) noexcept nogil:
    """The gain of the cut after n_left rows, or -1 if it is not allowed."""
    if not (0 < n_left < tally.n_rows and leaves_enough(tally, n_left, sweep.left[n_left].weight)):
        return -1
    cdef const Side* left = &sweep.left[n_left]
    cdef const Side* right = &sweep.right[tally.n_rows - n_left]
    if direction and not keeps_order(tally, direction, left.median, right.median, middle):
        return -1
    return max(0.0, tally.impurity - (left.cost + right.cost))


cdef double absolute_gain(
    const Tally* tally, const uint8_t* goes_left, int direction, Scratch* scratch, double* middle
) except -2 nogil:
    """The gain of one division of the node's rows, or -1 if it is not allowed."""
    cdef uint32_t* sequence = <uint32_t*>reserve(&scratch.sequence, tally.n_rows * sizeof(uint32_t))
    cdef int64_t i, n_left = 0
    cdef Sweep sweep
    for i in range(tally.n_rows):
        sequence[n_left if goes_left[i] else tally.n_rows - 1 - (i - n_left)] = i
        n_left += goes_left[i]
    sweep_rows(tally, sequence, scratch, &sweep)
    return swept_gain(tally, &sweep, n_left, direction, middle)
