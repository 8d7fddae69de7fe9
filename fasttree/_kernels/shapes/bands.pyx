"""Cut a numeric feature into bands: the best cuts for each number of them, and the number that the data supports.

docs/splits.md states the penalty and the limits.
"""

from libc.math cimport INFINITY, M_LN2, log
from libc.stdint cimport int32_t

from fasttree._kernels.base.buffers cimport reserve
from fasttree._kernels.base.pulse cimport poll
from fasttree._kernels.base.structs cimport ENTROPY, MEANS, SQUARES, Tally
from fasttree._kernels.counting.levels cimport Levels
from fasttree._kernels.search.criteria cimport branch_gain, excess_of, is_legal_branch, rows_in, weight_in
from fasttree._kernels.shapes.pieces cimport add_up_piece, send_cells


cdef enum:
    # The search takes time by the square of its cells. Past this many, it keeps some edges and refines its cuts.
    MAX_CELLS = 256
    REFINING_PASSES = 2
    NOWHERE = -1

# Below this share of the node's impurity, what a split leaves of it is rounding.
cdef double LEAST_IMPURITY = 2.0 ** -36


cdef struct Table:
    # Stops are the edges that it considers, at most `step` apart. Each row has a number for stops 0 to n.
    const Pieces* pieces
    int64_t n
    int64_t step
    int64_t max_bands
    int64_t stops[MAX_CELLS + 1]
    double* before  # [rows, weight, each scored layer's excess][stop]
    double* band  # The gain of one band, from the stop at hand to each later one.
    double* spare
    # [whether one has the missing values][bands][stop]: the most that so many bands up to the stop can gain,
    # and the stop where the last of them starts: -1 - stop if it is the one with the missing values.
    double* gains
    double* starts


cdef struct Plan:
    int64_t n_bands
    int64_t missing_band  # n_bands if they have a branch to themselves.
    int64_t edges[MAX_CELLS + 1]


cdef inline int64_t row_of(const Table* table, bint has_missing, int64_t n_bands) noexcept nogil:
    return (has_missing * (table.max_bands + 1) + n_bands) * (table.n + 1)


cdef inline double gain_between(const Pieces* pieces, int64_t first, int64_t stop, bint with_missing) noexcept nogil:
    cdef const double* sums = add_up_piece(pieces, pieces.edges[first], pieces.edges[stop], with_missing)
    return branch_gain(pieces.tally, sums) if is_legal_branch(pieces.tally, sums) else -INFINITY


cdef int64_t best_edge(
    const Pieces* pieces, int64_t low, int64_t high, int64_t near, int64_t reach, int64_t missing_side
) noexcept nogil:
    """Of the edges within reach, the best at which to cut the cells from `low` to `high` in two."""
    cdef int64_t edge, found = near
    cdef double gain, best = -INFINITY
    for edge in range(max(near - reach, low + 1), min(near + reach + 1, high)):
        gain = gain_between(pieces, low, edge, missing_side == 0) + gain_between(pieces, edge, high, missing_side == 1)
        if gain > best:
            found, best = edge, gain
    return found


cdef void choose_stops(Table* table) noexcept nogil:
    """Every edge or else evenly spaced ones, and between each two the best, which is where a clean border is."""
    cdef int64_t high, low = 0, n_cells = table.pieces.n_cells
    table.step = 1 if n_cells <= MAX_CELLS else (2 * n_cells + MAX_CELLS - 1) // MAX_CELLS
    table.n = table.stops[0] = 0
    while low < n_cells:
        high = min(low + table.step, n_cells)
        if high - low > 1:
            table.n += 1
            table.stops[table.n] = best_edge(table.pieces, low, high, low + 1, table.step, NOWHERE)
        table.n += 1
        table.stops[table.n] = low = high


cdef int open_table(Table* table, const Pieces* pieces, int64_t max_bands, Scratch* scratch) except -1 nogil:
    cdef const Tally* tally = pieces.tally
    table.pieces = pieces
    choose_stops(table)
    table.max_bands = min(max_bands, table.n)
    cdef int64_t k, stop, width = table.n + 1, size = row_of(table, pieces.levels.has_missing, table.max_bands + 1)
    cdef const double* sums
    table.before = <double*>reserve(&scratch.shape_tables, ((tally.n_scored + 4) * width + 2 * size) * sizeof(double))
    table.band = table.before + (tally.n_scored + 2) * width
    table.spare, table.gains, table.starts = table.band + width, table.band + 2 * width, table.band + 2 * width + size
    for k in range(size):
        table.gains[k] = -INFINITY
    table.gains[0] = 0
    for stop in range(width):
        sums = pieces.before + pieces.edges[table.stops[stop]] * tally.n_layers
        table.before[stop], table.before[width + stop] = rows_in(tally, sums), weight_in(tally, sums)
        for k in range(tally.n_scored):
            table.before[(2 + k) * width + stop] = excess_of(
                tally, tally.first_scored + k, sums[tally.first_scored + k], table.before[width + stop]
            )
    return 0


cdef void score_bands_from(const Table* table, int64_t start, bint with_missing) noexcept nogil:
    cdef const Pieces* pieces = table.pieces
    cdef const Tally* tally = pieces.tally
    cdef double* band = table.band
    cdef int64_t k, stop, width = table.n + 1
    if tally.criterion != SQUARES:
        for stop in range(start + 1, width):
            band[stop] = gain_between(pieces, table.stops[start], table.stops[stop], with_missing)
        return

    # The same again in loops that compilers vectorise.
    cdef const double* added = add_up_piece(pieces, 0, 0, with_missing)
    cdef const double* weights = table.before + width
    cdef const double* excesses
    cdef double base, added_weight = weight_in(tally, added)
    for stop in range(start + 1, width):
        band[stop] = 0
    for k in range(tally.n_scored):
        excesses = table.before + (2 + k) * width
        base = excesses[start] - excess_of(tally, tally.first_scored + k, added[tally.first_scored + k], added_weight)
        for stop in range(start + 1, width):
            band[stop] += (excesses[stop] - base) * (excesses[stop] - base)
    base = weights[start] - added_weight
    for stop in range(start + 1, width):
        band[stop] /= weights[stop] - base
    for stop in range(start + 1, width):
        if gain_between(pieces, table.stops[start], table.stops[stop], with_missing) > -INFINITY:
            return
        band[stop] = -INFINITY


cdef inline void extend(const Table* table, int64_t source, int64_t target, int64_t start, double mark) noexcept nogil:
    """Offer row `target` the bands of row `source` that end at `start`, and one more from there."""
    cdef double gain, so_far = table.gains[source + start]
    cdef const double* band = table.band
    cdef double* gains = table.gains + target
    cdef double* starts = table.starts + target
    cdef int64_t stop
    for stop in range(start + 1, table.n + 1 if so_far > -INFINITY else 0):
        gain = so_far + band[stop]
        starts[stop] = mark if gain > gains[stop] else starts[stop]
        gains[stop] = gain if gain > gains[stop] else gains[stop]


cdef void fill_table(const Table* table) noexcept nogil:
    cdef bint has_missing = table.pieces.levels.has_missing
    cdef int64_t start, n_bands, placed
    for start in range(table.n):
        score_bands_from(table, start, False)
        for placed in range(1 + has_missing):
            for n_bands in range(table.max_bands):
                extend(table, row_of(table, placed, n_bands), row_of(table, placed, n_bands + 1), start, start)
        if has_missing:
            score_bands_from(table, start, True)
            for n_bands in range(table.max_bands):
                extend(table, row_of(table, False, n_bands), row_of(table, True, n_bands + 1), start, -1 - start)


cdef bint trace_plan(const Table* table, int64_t n_branches, Plan* plan) noexcept nogil:
    """Return whether there is a legal split into so many branches."""
    cdef const Pieces* pieces = table.pieces
    cdef bint is_placed = pieces.levels.has_missing
    cdef double gain = -INFINITY
    cdef int64_t band, stop = table.n
    if n_branches <= table.max_bands:
        gain = table.gains[row_of(table, is_placed, n_branches) + stop]
    plan.n_bands, plan.missing_band = n_branches, NOWHERE
    if is_placed and table.gains[row_of(table, False, n_branches - 1) + stop] + gain_between(pieces, 0, 0, True) > gain:
        plan.n_bands, plan.missing_band, is_placed = n_branches - 1, n_branches - 1, False
    elif gain == -INFINITY:
        return False
    for band in range(plan.n_bands, 0, -1):
        plan.edges[band] = table.stops[stop]
        stop = <int64_t>table.starts[row_of(table, is_placed, band) + stop]
        if stop < 0:
            plan.missing_band, is_placed, stop = band - 1, False, -1 - stop
    plan.edges[0] = 0
    return True


cdef void refine_plan(const Table* table, Plan* plan) noexcept nogil:
    """Move each cut to the best edge within a step of it, while the others stay."""
    cdef int64_t* edges = plan.edges
    cdef int64_t band
    for _ in range(REFINING_PASSES):
        for band in range(1, plan.n_bands):
            edges[band] = best_edge(
                table.pieces, edges[band - 1], edges[band + 1], edges[band], table.step, plan.missing_band - (band - 1)
            )


cdef inline double gain_of_levels(
    const Pieces* pieces, const Tally* judge, int64_t first, int64_t stop, bint with_missing
) noexcept nogil:
    return branch_gain(judge, add_up_piece(pieces, first, stop, with_missing))


cdef double gain_of_plan(const Pieces* pieces, const Tally* judge, const Plan* plan) noexcept nogil:
    """A true border may lie inside a bin beside a cut. That bin is scored apart, or it would earn a branch."""
    cdef const Levels* levels = pieces.levels
    cdef double total = gain_of_levels(pieces, judge, 0, 0, True) if plan.missing_band == plan.n_bands else 0
    cdef double done, ahead, best
    cdef int64_t band, cut, stop, apart, next_first, first = 0
    cdef bint is_before, is_after
    for band in range(1, plan.n_bands):
        cut, stop = pieces.edges[plan.edges[band]], pieces.edges[plan.edges[band + 1]]
        is_before, is_after, next_first = plan.missing_band == band - 1, plan.missing_band == band, cut
        done = gain_of_levels(pieces, judge, first, cut, is_before)
        best = done + gain_of_levels(pieces, judge, cut, stop, is_after)
        for apart in range(max(cut - 1, first + 1), min(cut + 1, stop - 1)):
            if levels.lowest[apart] < levels.highest[apart]:
                ahead = gain_of_levels(pieces, judge, first, apart, is_before)
                ahead += gain_of_levels(pieces, judge, apart, apart + 1, False)
                if ahead + gain_of_levels(pieces, judge, apart + 1, stop, is_after) > best:
                    best = ahead + gain_of_levels(pieces, judge, apart + 1, stop, is_after)
                    done, next_first = ahead, apart + 1
        total, first = total + done, next_first
    return total + gain_of_levels(
        pieces, judge, first, pieces.edges[pieces.n_cells], plan.missing_band == plan.n_bands - 1
    )


cdef double log_likelihood(const Pieces* pieces, const Plan* plan) noexcept nogil:
    """Up to a constant. It is infinite if every branch has one class."""
    cdef Tally judge = pieces.tally[0]
    cdef double left_over
    if judge.kind == MEANS:
        left_over = max(1 - gain_of_plan(pieces, &judge, plan) / judge.impurity, LEAST_IMPURITY)
        return -0.5 * judge.n_rows * judge.n_scored * log(left_over)
    judge.criterion, judge.is_ratio, judge.impurity = ENTROPY, False, 0
    left_over = -gain_of_plan(pieces, &judge, plan) / judge.weight
    return -left_over * M_LN2 * judge.n_rows if left_over > LEAST_IMPURITY else INFINITY


cdef int64_t choose_bands(const Pieces* pieces, int64_t max_branches, Scratch* scratch) except -1 nogil:
    """Give every level its branch, and return the number of branches: 0 if there is no legal split."""
    cdef const Tally* tally = pieces.tally
    cdef bint has_missing = pieces.levels.has_missing
    cdef double penalty = (1 + 0.5 * (tally.n_scored - (tally.kind != MEANS))) * log(tally.n_rows)
    cdef double support, most_support = -INFINITY
    cdef int64_t band, n_branches, n_chosen = 0
    cdef Table table
    cdef Plan plan
    max_branches = max(min(max_branches, tally.n_rows // 2), 2)
    open_table(&table, pieces, max_branches, scratch)
    fill_table(&table)
    poll(scratch, table.n * table.n * (tally.n_layers + table.max_bands))
    for n_branches in range(2, min(max_branches, table.n + has_missing) + 1):
        if not trace_plan(&table, n_branches, &plan):
            continue
        if table.step > 1:
            refine_plan(&table, &plan)
        support = log_likelihood(pieces, &plan) - penalty * n_branches
        if support > most_support or not n_chosen:
            most_support, n_chosen = support, n_branches
            for band in range(plan.n_bands):
                send_cells(pieces, plan.edges[band], plan.edges[band + 1], band)
            if has_missing:
                pieces.levels.branches[pieces.levels.n - 1] = <int32_t>plan.missing_band
    return n_chosen
