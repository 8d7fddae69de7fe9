# Where a numeric feature may be cut, for the splits that cut it more than once.

cdef struct Grid:
    # Ascending values that are the only places where a feature may be cut. NULL if it may be cut anywhere.
    const double* cuts
    int64_t n


cdef struct Cells:
    # A numeric feature's known bins as a row of cells, between which it may be cut. Edge e is before cell e.
    const NodeStats* stats
    const FeatureHistogram* bins
    int32_t* branches  # What a search gives each bin.
    int64_t n_cells
    const int32_t* edges  # The bin that follows each edge, from 0 to n_cells.
    const double* before  # before[bin][channel]: the sums of all lower bins.
    const double* missing  # The sums of the rows without a value.
    double* sums  # Where `add_up_bins` writes.


cdef inline const double* add_up_bins(
    const Cells* cells, int64_t first_bin, int64_t stop_bin, bint with_missing
) noexcept nogil:
    cdef int64_t k, n_channels = cells.bins.n_channels
    cdef const double* low = cells.before + first_bin * n_channels
    cdef const double* high = cells.before + stop_bin * n_channels
    for k in range(n_channels):
        cells.sums[k] = high[k] - low[k] + (cells.missing[k] if with_missing else 0)
    return cells.sums


cdef inline void send_cells(const Cells* cells, int64_t first, int64_t stop, int32_t branch) noexcept nogil:
    cdef int64_t bin
    for bin in range(cells.edges[first], cells.edges[stop]):
        cells.branches[bin] = branch


cdef void find_range(const FeatureHistogram* bins, double* low, double* high) noexcept nogil:
    """The range of the finite values or, if that is no more than a point, the widest that has the others."""
    cdef int64_t last = bins.n - 1 - bins.has_missing
    low[0], high[0] = bins.lowest[0], bins.highest[last]
    if low[0] == -INFINITY:
        low[0] = bins.highest[0] if bins.highest[0] > -INFINITY else bins.lowest[min(1, last)]
    if high[0] == INFINITY:
        high[0] = bins.lowest[last] if bins.lowest[last] < INFINITY else bins.highest[max(last - 1, 0)]
    if not low[0] < high[0]:
        low[0], high[0] = max(bins.lowest[0], -DBL_MAX), min(bins.highest[last], DBL_MAX)


cdef inline double centre_of(const FeatureHistogram* bins, int64_t bin) noexcept nogil:
    """A bin that a cut passes through goes whole to the side that holds more of its range."""
    cdef double lowest = bins.lowest[bin], highest = bins.highest[bin]
    return lowest if lowest == highest or lowest == -INFINITY else lowest / 2 + highest / 2


cdef inline int64_t count_below(const Grid* grid, int64_t first, double value) noexcept nogil:
    while first < grid.n and grid.cuts[first] < value:
        first += 1
    return first


cdef int lay_grid(
    const Search* search, int64_t feature, const FeatureHistogram* bins, Scratch* scratch, Grid* grid
) except -1 nogil:
    cdef const SplitParams* params = search.params
    grid[0] = Grid(NULL, 0)
    if params.numeric_shape != EQUAL_WIDTH and not params.is_random:
        return 0
    cdef int64_t i, n_parts = 3 if params.numeric_shape == INTERVAL else params.max_branches
    cdef double* cuts = <double*>take(scratch, n_parts * sizeof(double))
    cdef double cut, low, high
    find_range(bins, &low, &high)
    if params.ranges != NULL and params.ranges[2 * feature] < params.ranges[2 * feature + 1]:
        low, high = params.ranges[2 * feature], params.ranges[2 * feature + 1]
    grid[0] = Grid(cuts, n_parts - 1)
    if params.numeric_shape != EQUAL_WIDTH:
        # A cut beyond the centre of an outer bin would part nothing.
        low, high = max(low, centre_of(bins, 0)), min(high, centre_of(bins, bins.n - 1 - bins.has_missing))
        return draw_cuts(search, feature, low, high, grid.n, scratch[0], cuts)
    for i in range(1, n_parts):
        cut = low + (high - low) / n_parts * i
        if cut == INFINITY:
            cut = low / n_parts * (n_parts - i) + high / n_parts * i
        cut = tidied(cut, 2 * max(fabs(low), fabs(high)))
        cuts[i - 1] = max(min(cut, nextafter(high, low)), cuts[i - 2] if i > 1 else low)
    return 0


cdef void mark_sole_classes(const NodeStats* stats, const double* sums, int64_t n, int32_t* marks) noexcept nogil:
    """Give each bin the number of its class, or a negative one if it has several."""
    cdef int64_t k, bin, n_channels = stats.channels.n
    cdef int32_t is_present
    memset(marks, 0, n * sizeof(int32_t))
    for k in range(stats.first_scored, n_channels):
        for bin in range(n):
            is_present = sums[bin * n_channels + k] > 0
            marks[bin] |= -is_present & (-(marks[bin] != 0) | <int32_t>(k + 1))


cdef int cut_into_cells(
    const NodeStats* stats, const FeatureHistogram* bins, const Grid* grid, bint joins_runs, int32_t* branches,
    Scratch* scratch, Cells* cells
) except -1 nogil:
    cdef int64_t k, bin, n_channels = stats.channels.n, n_known = bins.n - bins.has_missing
    cdef double* before = <double*>take(scratch, (n_known + 3) * n_channels * sizeof(double))
    cdef double* missing = before + (n_known + 1) * n_channels
    cdef const double* sums = bins.sums
    cdef double total
    for k in range(n_channels):
        total = before[k] = 0
        for bin in range(n_known):
            total += sums[bin * n_channels + k]
            before[(bin + 1) * n_channels + k] = total
        missing[k] = sums_of(bins, n_known)[k] if bins.has_missing else 0

    # Neighbours with the same mark share a cell, unless it is negative. The edges then take the marks' place.
    cdef int32_t* edges = <int32_t*>take(scratch, (n_known + 1) * sizeof(int32_t))
    cdef int64_t n_cells = 0, mark = 0, last_mark = -1
    if grid.cuts != NULL:
        for bin in range(n_known):
            edges[bin] = mark = count_below(grid, mark, centre_of(bins, bin))
    elif joins_runs and stats.channels.by_class and stats.limits.min_rows == 1 and stats.limits.min_weight <= 0:
        # Gain is convex along a run of one class, so only a limit on leaves can make a cut inside one the best.
        mark_sole_classes(stats, sums, n_known, edges)
    else:
        memset(edges, -1, n_known * sizeof(int32_t))
    for bin in range(n_known):
        mark, edges[n_cells] = edges[bin], bin
        n_cells += (mark < 0) | (mark != last_mark)
        last_mark = mark
    edges[n_cells] = n_known
    cells[0] = Cells(stats, bins, branches, n_cells, edges, before, missing, missing + n_channels)
    return 0
