# Spare a large node the sorting of a coarse feature for intervals. The search first runs on its bins, bounding what
# an interval could score with an end inside each. Only the bins that could hold an end of the best one are opened.


cdef inline bint bounds_interval_ends(const Search* search, const FeatureGroup* group) noexcept nogil:
    """Not under a criterion without bounds, such as gain ratio, by which a few rows alone may score the most."""
    cdef const NodeStats* stats = search.stats
    return (
        search.params.numeric_shape == INTERVAL
        and group.is_coarse
        and search.params.opening != EVERY_BIN
        and not search.params.is_random
        and stats.n_rows >= group.n_codes * stats.channels.n
        and stats.criterion.excess_gain != NULL
        and bound_gains(stats).per_square < INFINITY
    )


cdef void measure_classes_inside(const Intervals* search, double* rises) noexcept nogil:
    """A class's excess climbs the most if its rows come together, and they gain the most as a branch of their own."""
    cdef const Cells* cells = search.cells
    cdef const NodeStats* stats = search.stats
    cdef double total, weight, rise, gain_per_weight
    cdef int64_t k, bin
    for k in range(stats.first_scored, stats.channels.n):
        memset(cells.sums, 0, stats.channels.n * sizeof(double))
        cells.sums[k] = total = stats.channels.at[k].total
        gain_per_weight, rise = gain_alone(stats, cells.sums) / total, search.excesses[k - stats.first_scored].rise
        for bin in range(cells.n_cells):
            weight = sums_of(cells.bins, bin)[k]
            rises[(k - stats.first_scored) * cells.n_cells + bin] = weight * rise
            search.ceilings[bin + 1] += weight * gain_per_weight


cdef void measure_numbers_inside(const Intervals* search, const uint8_t* codes, double* rises) noexcept nogil:
    """The same for the rows that are above the mean, and for each row alone."""
    cdef const Cells* cells = search.cells
    cdef const NodeStats* stats = search.stats
    cdef const double* weights = row_weights(stats)
    cdef const double* values
    cdef double climbs[NARROW_CODES]
    cdef double gains[NARROW_CODES]
    cdef double mean, weight, excess
    cdef int64_t i, k, bin
    for k in range(stats.n_scored):
        values, mean = scored_channels(stats)[k].values, scored_channels(stats)[k].total / stats.weight
        memset(climbs, 0, sizeof(climbs))
        memset(gains, 0, sizeof(gains))
        for i in range(stats.n_rows):
            weight = 1 if weights == NULL else weights[i]
            excess = values[i] - mean * weight
            climbs[codes[i]] += (excess + fabs(excess)) / 2
            if stats.criterion.is_quadratic:
                gains[codes[i]] += excess * excess / weight
            else:
                gains[codes[i]] += stats.criterion.excess_gain(stats, stats.first_scored + k, excess, weight)
        for bin in range(cells.n_cells):
            rises[k * cells.n_cells + bin] = climbs[cells.bins.codes[bin]] * (1 + BOUND_SLACK)
            search.ceilings[bin + 1] += gains[cells.bins.codes[bin]]


cdef int64_t choose_interval_bins(
    const Search* search, const FeatureGroup* group, int lane, const FeatureHistogram* bins, double to_beat,
    Scratch scratch, uint8_t* open_lanes
) except -1 nogil:
    """Fill open_lanes[code], and return the rows in the open bins."""
    cdef const NodeStats* stats = search.stats
    cdef Grid grid = Grid(NULL, 0)
    cdef int64_t bin, n_open = 0
    cdef FeatureValues column
    cdef Intervals ends
    cdef Cells cells
    cut_into_cells(stats, bins, &grid, False, NULL, &scratch, &cells)
    begin_intervals(&cells, to_beat - stats.tie, &scratch, &ends)
    cdef double* rises = <double*>take(&scratch, (stats.n_scored + 1) * cells.n_cells * sizeof(double))
    ends.cell_bounds = rises + stats.n_scored * cells.n_cells
    if stats.channels.by_class:
        measure_classes_inside(&ends, rises)
    else:
        read_narrow_codes(group, lane, stats.rows, stats.n_rows, &scratch, &column)
        measure_numbers_inside(&ends, column.codes, rises)
    for bin in range(cells.n_cells):
        ends.ceilings[bin + 1] += ends.ceilings[bin]
        ends.cell_bounds[bin] = -INFINITY
    measure_blocks(&ends, rises, &scratch)
    search_intervals(&ends)

    memset(open_lanes, 0, NARROW_CODES)
    for bin in range(cells.n_cells):
        if ends.cell_bounds[bin] >= least_wanted(&ends):
            open_lanes[bins.codes[bin]] = 1 << lane
            n_open += <int64_t>rows_in(&stats.channels, sums_of(bins, bin))
    return n_open


cdef inline void add_row(const Channels* channels, int64_t position, double* sums) noexcept nogil:
    cdef const Channel* channel
    cdef int64_t k
    for k in range(channels.n):
        channel = &channels.at[k]
        if channel.values == NULL:
            sums[k] += (channel.start <= position) & (position < channel.stop)
        elif channel.start <= position < channel.stop:
            sums[k] += channel.values[position]


cdef int find_interval_bins(
    const Search* search, const FeatureGroup* group, int lane, const Histogram* histogram, double to_beat,
    Scratch* scratch, FeatureHistogram* bins
) except -1 nogil:
    """As find_bins, but each run of closed bins is one bin, whose extreme values are not set.

    An end at a bin's edge opens the bins on both sides of it, so the values beside the best ends are known.
    """
    cdef const NodeStats* stats = search.stats
    cdef uint8_t open_lanes[NARROW_CODES]
    cdef FeatureGroup unopened = group[0]
    cdef FeatureHistogram coarse
    cdef FeatureValues found
    unopened.is_coarse = False
    find_bins(search, &unopened, lane, histogram, scratch, &coarse)
    cdef int64_t i, bin, n_inside, n = 0, n_open = 0, n_known = coarse.n - coarse.has_missing
    if n_known:
        n_open = choose_interval_bins(search, group, lane, &coarse, to_beat, scratch[0], open_lanes)
    if 2 * n_open > stats.n_rows:  # Sorting all the rows is then as quick.
        return find_bins(search, group, lane, NULL, scratch, bins)
    bins[0] = FeatureHistogram(0, coarse.has_missing, coarse.n_channels, NULL, NULL, NULL, NULL, NULL)
    if n_open == 0:
        return 0

    read_open_bins(search.matrix, group.features[lane], stats.rows, stats.n_rows, open_lanes, scratch, &found)
    cdef const Keyed* items = sort_by_value(&found, scratch, &n_inside)
    bins.sums = <double*>take_zeros(scratch, (n_open + coarse.n) * (bins.n_channels + 1) * sizeof(double))
    bins.lowest = bins.highest = sums_of(bins, n_open + coarse.n)
    for bin in range(coarse.n):
        if not open_lanes[coarse.codes[bin]]:
            n += bin == 0 or bin == n_known or open_lanes[coarse.codes[bin - 1]] != 0
            add_bin(&coarse, bin, 1, sums_of(bins, n - 1))
            continue
        n_inside = <int64_t>rows_in(&stats.channels, sums_of(&coarse, bin))
        for i in range(n_inside):
            n += i == 0 or items[i].key != items[i - 1].key
            bins.lowest[n - 1] = items[i].key
            add_row(&stats.channels, items[i].index, sums_of(bins, n - 1))
        items += n_inside
    bins.n = n
    return 0
