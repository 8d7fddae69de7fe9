# Splits that are neither one threshold nor two sets of categories: give each bin a branch, and score that.

cdef enum:
    # A bin that is too small for a branch of its own.
    POOLED = -1


cdef double* add_up_branches(
    const FeatureHistogram* bins, const int32_t* branches, int64_t n_branches, Scratch* scratch
) except NULL nogil:
    """sums[branch][channel]. The pooled bins' sums come just before them, and room for one more just after."""
    cdef int64_t bin, n_channels = bins.n_channels
    cdef double* sums = <double*>take_zeros(scratch, (n_branches + 2) * n_channels * sizeof(double)) + n_channels
    for bin in range(bins.n):
        add_bin(bins, bin, 1, sums + branches[bin] * n_channels)
    return sums


cdef int64_t place_pooled(
    const NodeStats* stats, const FeatureHistogram* bins, int64_t n_branches, Scratch scratch, int32_t* branches
) except -1 nogil:
    """They share a branch or, if they are too small even so, join the one where they gain the most."""
    cdef double* sums = add_up_branches(bins, branches, n_branches, &scratch)
    cdef int64_t k, bin, branch, host = n_branches, n_channels = bins.n_channels
    cdef double* joined = sums + n_branches * n_channels
    cdef double change, best = -INFINITY
    for branch in range(0 if is_legal_branch(stats, sums - n_channels) else n_branches):
        for k in range(n_channels):
            joined[k] = sums[branch * n_channels + k] + sums[k - n_channels]
        change = branch_gain(stats, joined) - branch_gain(stats, sums + branch * n_channels)
        if change > best:
            host, best = branch, change
    for bin in range(bins.n):
        if branches[bin] == POOLED:
            branches[bin] = host
    return max(n_branches, host + 1)


cdef int64_t branch_by_bin(
    const NodeStats* stats, const FeatureHistogram* bins, int64_t first, int64_t n_branches, Scratch scratch,
    int32_t* branches
) except -1 nogil:
    """Add a branch for each bin from `first` on, and return how many there are then."""
    cdef bint is_any_pooled = False
    cdef int64_t bin
    for bin in range(first, bins.n):
        if is_legal_branch(stats, sums_of(bins, bin)):
            branches[bin], n_branches = n_branches, n_branches + 1
        else:
            branches[bin], is_any_pooled = POOLED, True
    return place_pooled(stats, bins, n_branches, scratch, branches) if is_any_pooled else n_branches


cdef int64_t branch_by_cell(const Cells* cells) noexcept nogil:
    """A cell that is too small joins the next one, or at the end the one before. Return the branches."""
    cdef int64_t stop, first = 0, n_branches = 0
    for stop in range(1, cells.n_cells + 1):
        if is_legal_branch(cells.stats, add_up_bins(cells, cells.edges[first], cells.edges[stop], False)):
            send_cells(cells, first, stop, n_branches)
            first, n_branches = stop, n_branches + 1
    send_cells(cells, first, cells.n_cells, max(n_branches - 1, 0))
    return n_branches


cdef double search_branches(
    const Search* search, int32_t feature, const FeatureHistogram* bins, double to_beat, Scratch scratch,
    int32_t* branches
) except -2 nogil:
    """Give each bin its branch and return their score, or -1. It may give up on a feature that is below `to_beat`."""
    cdef const NodeStats* stats = search.stats
    cdef int64_t branch, n_branches
    cdef double gain = 0
    cdef Cells cells
    cdef Grid grid
    if group_of(search.matrix, feature).is_categorical:
        n_branches = branch_by_bin(stats, bins, 0, 0, scratch, branches)
    else:
        lay_grid(search, feature, bins, &scratch, &grid)
        cut_into_cells(stats, bins, &grid, True, branches, &scratch, &cells)
        if search.params.numeric_shape == INTERVAL:
            return best_interval(&cells, to_beat, scratch)
        if search.params.numeric_shape == EQUAL_WIDTH:
            n_branches = branch_by_cell(&cells)
            if n_branches:
                n_branches = branch_by_bin(stats, bins, bins.n - bins.has_missing, n_branches, scratch, branches)
        else:
            n_branches = choose_bands(&cells, search.params.max_branches, scratch)
    if n_branches < 2:
        return -1
    cdef const double* sums = add_up_branches(bins, branches, n_branches, &scratch)
    for branch in range(n_branches):
        gain += branch_gain(stats, sums + branch * bins.n_channels)
    return max(gain, 0) / divisor_of_branches(stats, sums, n_branches)


cdef int64_t bound_segments(
    const FeatureHistogram* bins, const int32_t* branches, const Grid* grid, bint stops_unmatched, Segment* segments
) noexcept nogil:
    """A segment for each run of bins in one branch. Only if rows may stop at a split are gaps left open."""
    cdef int64_t bin, first = 0, stop = 0, n = 0, last = bins.n - 1 - bins.has_missing
    cdef double lower = NAN, upper
    if stops_unmatched:
        stop = count_below(grid, 0, bins.lowest[0])
        lower = grid.cuts[stop - 1] if stop else NAN
    for bin in range(last):
        if branches[bin] == branches[bin + 1]:
            continue
        first = count_below(grid, stop, bins.highest[bin])
        stop = count_below(grid, first, bins.lowest[bin + 1])
        if first == stop:
            upper = midway(bins.highest[bin], bins.lowest[bin + 1])
        else:
            upper = grid.cuts[first if stops_unmatched else (first + stop - 1) // 2]
        segments[n] = Segment(lower, upper, branches[bin])
        lower, n = grid.cuts[stop - 1] if stops_unmatched and first < stop else upper, n + 1
    first = count_below(grid, stop, bins.highest[last])
    upper = grid.cuts[first] if stops_unmatched and first < grid.n else INFINITY
    segments[n] = Segment(lower, upper, branches[last])
    return n + 1


cdef int list_segments(
    const Search* search, const FeatureHistogram* bins, const int32_t* branches, Scratch scratch, Split* split
) except -1 nogil:
    """Write what search_branches has found into the split's rule."""
    cdef Rule* rule = &split.rule
    cdef int64_t bin, n_known = bins.n - bins.has_missing
    cdef Grid grid
    for bin in range(bins.n):
        rule.n_branches = max(rule.n_branches, branches[bin] + 1)
    rule.missing_branch = branches[n_known] if bins.has_missing else -1
    split.divisor = divisor_of_branches(
        search.stats, add_up_branches(bins, branches, rule.n_branches, &scratch), rule.n_branches
    )
    if group_of(search.matrix, rule.feature).is_categorical:
        rule.segments, rule.n_listed = <Segment*>allocate(n_known * sizeof(Segment)), n_known
        for bin in range(n_known):
            rule.segments[bin] = Segment(NAN, bins.codes[bin], branches[bin])
        return 0
    lay_grid(search, rule.feature, bins, &scratch, &grid)
    # An interval has one segment more than it has branches.
    rule.segments = <Segment*>allocate((rule.n_branches + 1) * sizeof(Segment))
    rule.n_listed = bound_segments(bins, branches, &grid, search.params.stops_unmatched, rule.segments)
    return 0
