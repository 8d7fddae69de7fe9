# Cut a numeric feature into bands: the best cuts for each number of them, and the number that the data supports.
# docs/algorithm.md states the penalty and the limits.

cdef enum:
    # The search takes time by the square of its cells. Past this many, it keeps some edges and refines its cuts.
    MAX_CELLS = 256
    REFINING_PASSES = 2
    NOWHERE = -1


cdef struct BandTable:
    # Stops are the edges that it considers, at most `step` apart. Each row has a number for stops 0 to n.
    const Cells* cells
    int64_t n
    int64_t step
    int64_t max_bands
    int64_t stops[MAX_CELLS + 1]
    double* before  # [rows, weight, each scored channel's excess][stop]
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


cdef inline int64_t row_of(const BandTable* table, bint has_missing, int64_t n_bands) noexcept nogil:
    return (has_missing * (table.max_bands + 1) + n_bands) * (table.n + 1)


cdef inline double gain_between(const Cells* cells, int64_t first, int64_t stop, bint with_missing) noexcept nogil:
    cdef const double* sums = add_up_bins(cells, cells.edges[first], cells.edges[stop], with_missing)
    return branch_gain(cells.stats, sums) if is_legal_branch(cells.stats, sums) else -INFINITY


cdef int64_t best_edge(
    const Cells* cells, int64_t low, int64_t high, int64_t near, int64_t reach, int64_t missing_side
) noexcept nogil:
    """Of the edges within reach, the best at which to cut the cells from `low` to `high` in two."""
    cdef int64_t edge, found = near
    cdef double gain, best = -INFINITY
    for edge in range(max(near - reach, low + 1), min(near + reach + 1, high)):
        gain = gain_between(cells, low, edge, missing_side == 0) + gain_between(cells, edge, high, missing_side == 1)
        if gain > best:
            found, best = edge, gain
    return found


cdef void choose_stops(BandTable* table) noexcept nogil:
    """Every edge or else evenly spaced ones, and between each two the best, which is where a clean border is."""
    cdef int64_t high, low = 0, n_cells = table.cells.n_cells
    table.step = 1 if n_cells <= MAX_CELLS else (2 * n_cells + MAX_CELLS - 1) // MAX_CELLS
    table.n = table.stops[0] = 0
    while low < n_cells:
        high = min(low + table.step, n_cells)
        if high - low > 1:
            table.n += 1
            table.stops[table.n] = best_edge(table.cells, low, high, low + 1, table.step, NOWHERE)
        table.n += 1
        table.stops[table.n] = low = high


cdef int open_table(BandTable* table, const Cells* cells, int64_t max_bands, Scratch* scratch) except -1 nogil:
    cdef const NodeStats* stats = cells.stats
    table.cells = cells
    choose_stops(table)
    table.max_bands = min(max_bands, table.n)
    cdef int64_t k, stop, width = table.n + 1, size = row_of(table, cells.bins.has_missing, table.max_bands + 1)
    cdef const double* sums
    table.before = <double*>take(scratch, ((stats.n_scored + 4) * width + 2 * size) * sizeof(double))
    table.band = table.before + (stats.n_scored + 2) * width
    table.spare, table.gains, table.starts = table.band + width, table.band + 2 * width, table.band + 2 * width + size
    for k in range(size):
        table.gains[k] = -INFINITY
    table.gains[0] = 0
    for stop in range(width):
        sums = cells.before + cells.edges[table.stops[stop]] * stats.channels.n
        table.before[stop], table.before[width + stop] = rows_in(&stats.channels, sums), weight_in(stats, sums)
        for k in range(stats.n_scored):
            table.before[(2 + k) * width + stop] = excess_of(
                stats, stats.first_scored + k, sums[stats.first_scored + k], table.before[width + stop]
            )
    return 0


cdef void score_bands_from(const BandTable* table, int64_t start, bint with_missing) noexcept nogil:
    cdef const Cells* cells = table.cells
    cdef const NodeStats* stats = cells.stats
    cdef double* band = table.band
    cdef int64_t k, stop, width = table.n + 1
    if not stats.criterion.is_quadratic:
        for stop in range(start + 1, width):
            band[stop] = gain_between(cells, table.stops[start], table.stops[stop], with_missing)
        return

    # The same again in loops that compilers vectorise.
    cdef const double* added = add_up_bins(cells, 0, 0, with_missing)
    cdef const double* weights = table.before + width
    cdef const double* excesses
    cdef double base, added_weight = weight_in(stats, added)
    for stop in range(start + 1, width):
        band[stop] = 0
    for k in range(stats.n_scored):
        excesses = table.before + (2 + k) * width
        base = excesses[start] - excess_of(stats, stats.first_scored + k, added[stats.first_scored + k], added_weight)
        for stop in range(start + 1, width):
            band[stop] += (excesses[stop] - base) * (excesses[stop] - base)
    base = weights[start] - added_weight
    for stop in range(start + 1, width):
        band[stop] /= weights[stop] - base
    for stop in range(start + 1, width):
        if gain_between(cells, table.stops[start], table.stops[stop], with_missing) > -INFINITY:
            return
        band[stop] = -INFINITY


cdef inline void extend(
    const BandTable* table, int64_t source, int64_t target, int64_t start, double mark
) noexcept nogil:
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


cdef void fill_table(const BandTable* table) noexcept nogil:
    cdef bint has_missing = table.cells.bins.has_missing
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


cdef bint trace_plan(const BandTable* table, int64_t n_branches, Plan* plan) noexcept nogil:
    """Return whether there is a legal split into so many branches."""
    cdef const Cells* cells = table.cells
    cdef bint is_placed = cells.bins.has_missing
    cdef double gain = -INFINITY
    cdef int64_t band, stop = table.n
    if n_branches <= table.max_bands:
        gain = table.gains[row_of(table, is_placed, n_branches) + stop]
    plan.n_bands, plan.missing_band = n_branches, NOWHERE
    if is_placed and table.gains[row_of(table, False, n_branches - 1) + stop] + gain_between(cells, 0, 0, True) > gain:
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


cdef void refine_plan(const BandTable* table, Plan* plan) noexcept nogil:
    """Move each cut to the best edge within a step of it, while the others stay."""
    cdef int64_t* edges = plan.edges
    cdef int64_t band
    for _ in range(REFINING_PASSES):
        for band in range(1, plan.n_bands):
            edges[band] = best_edge(
                table.cells, edges[band - 1], edges[band + 1], edges[band], table.step, plan.missing_band - (band - 1)
            )


cdef inline double gain_of_bins(const Cells* cells, int64_t first, int64_t stop, bint with_missing) noexcept nogil:
    return likelihood_gain(cells.stats, add_up_bins(cells, first, stop, with_missing))


cdef double gain_of_plan(const Cells* cells, const Plan* plan) noexcept nogil:
    """A true border may lie inside a bin beside a cut. That bin is scored apart, or it would earn a branch."""
    cdef const FeatureHistogram* bins = cells.bins
    cdef double total = gain_of_bins(cells, 0, 0, True) if plan.missing_band == plan.n_bands else 0
    cdef double done, ahead, best
    cdef int64_t band, cut, stop, apart, next_first, first = 0
    cdef bint is_before, is_after
    for band in range(1, plan.n_bands):
        cut, stop = cells.edges[plan.edges[band]], cells.edges[plan.edges[band + 1]]
        is_before, is_after, next_first = plan.missing_band == band - 1, plan.missing_band == band, cut
        done = gain_of_bins(cells, first, cut, is_before)
        best = done + gain_of_bins(cells, cut, stop, is_after)
        for apart in range(max(cut - 1, first + 1), min(cut + 1, stop - 1)):
            if bins.lowest[apart] < bins.highest[apart]:
                ahead = gain_of_bins(cells, first, apart, is_before)
                ahead += gain_of_bins(cells, apart, apart + 1, False)
                if ahead + gain_of_bins(cells, apart + 1, stop, is_after) > best:
                    best = ahead + gain_of_bins(cells, apart + 1, stop, is_after)
                    done, next_first = ahead, apart + 1
        total, first = total + done, next_first
    return total + gain_of_bins(cells, first, cells.edges[cells.n_cells], plan.missing_band == plan.n_bands - 1)


cdef int64_t choose_bands(const Cells* cells, int64_t max_branches, Scratch scratch) except -1 nogil:
    """Give every bin its branch, and return the number of branches: 0 if there is no legal split."""
    cdef const NodeStats* stats = cells.stats
    cdef bint has_missing = cells.bins.has_missing
    cdef double support, most_support = -INFINITY
    cdef int64_t band, n_branches, n_chosen = 0
    cdef BandTable table
    cdef Plan plan
    max_branches = max(min(max_branches, stats.n_rows // 2), 2)
    open_table(&table, cells, max_branches, &scratch)
    fill_table(&table)
    poll(scratch, table.n * table.n * (stats.channels.n + table.max_bands))
    for n_branches in range(2, min(max_branches, table.n + has_missing) + 1):
        if not trace_plan(&table, n_branches, &plan):
            continue
        if table.step > 1:
            refine_plan(&table, &plan)
        support = weigh_split(stats, gain_of_plan(cells, &plan), n_branches)
        if support > most_support or not n_chosen:
            most_support, n_chosen = support, n_branches
            for band in range(plan.n_bands):
                send_cells(cells, plan.edges[band], plan.edges[band + 1], band)
            if has_missing:
                cells.branches[cells.bins.n - 1] = <int32_t>plan.missing_band
    return n_chosen
