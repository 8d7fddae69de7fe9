# Score splits under a criterion that is not additive. A median cannot be had from sums, so these order the rows.

cdef enum:
    # What sorting a row costs, in cells.
    SORTED_CELLS = 16


cdef double gain_of_rows(
    const NodeStats* stats, const uint8_t* goes_left, int direction, Scratch scratch, double* middle
) except -2 nogil:
    """The gain of one division of the node's rows, or -1 if it is not allowed."""
    cdef uint32_t* sequence = <uint32_t*>take(&scratch, stats.n_rows * sizeof(uint32_t))
    cdef int64_t i, n_left = 0
    cdef Sweep sweep
    for i in range(stats.n_rows):
        sequence[n_left if goes_left[i] else stats.n_rows - 1 - (i - n_left)] = i
        n_left += goes_left[i]
    sweep_rows(stats, sequence, &scratch, &sweep)
    return swept_gain(stats, &sweep, n_left, direction, middle)


cdef double gain_of_sides(
    const NodeStats* stats, const FeatureHistogram* bins, const int32_t* sides, Scratch scratch
) except -2 nogil:
    cdef uint8_t* goes_left = <uint8_t*>take(&scratch, stats.n_rows)
    cdef int64_t i
    for i in range(stats.n_rows):
        goes_left[i] = sides[bins.row_bins[i]]
    return gain_of_rows(stats, goes_left, 0, scratch, NULL)


cdef int sweep_bins(
    const NodeStats* stats, const FeatureHistogram* bins, const Keyed* order, Scratch scratch, double* gains
) except -1 nogil:
    """The gain of the cut after each bin of an order but the last, or -1."""
    cdef uint32_t* sequence = <uint32_t*>take(&scratch, stats.n_rows * sizeof(uint32_t))
    cdef uint32_t* cursors = <uint32_t*>take(&scratch, bins.n * sizeof(uint32_t))
    cdef int64_t i, n_rows = 0
    cdef Sweep sweep
    for i in range(bins.n):
        cursors[order[i].index] = n_rows
        n_rows += <int64_t>rows_in(&stats.channels, sums_of(bins, order[i].index))
    for i in range(n_rows):
        sequence[cursors[bins.row_bins[i]]] = i
        cursors[bins.row_bins[i]] += 1
    sweep_rows(stats, sequence, &scratch, &sweep)
    for i in range(bins.n - 1):
        gains[i] = swept_gain(stats, &sweep, cursors[order[i].index], 0, NULL)
    return 0


cdef int order_by_median(
    const NodeStats* stats, const FeatureHistogram* bins, int64_t output, Scratch scratch, Keyed* order
) except -1 nogil:
    cdef int64_t i, bin, n = stats.n_rows
    cdef const RankedRow* ranked = stats.ranked.by_rank + output * (n + 2) + 1
    cdef uint32_t* ranked_bins = <uint32_t*>take(&scratch, n * sizeof(uint32_t))
    cdef double* to_median = <double*>take(&scratch, bins.n * sizeof(double))
    for i in range(n):
        ranked_bins[stats.ranked.rank_of[output * n + i] - 1] = bins.row_bins[i]
    for bin in range(bins.n):
        to_median[bin] = weight_in(stats, sums_of(bins, bin)) / 2
    for i in range(n):
        bin = ranked_bins[i]
        if to_median[bin] > 0:
            order[bin] = Keyed(ranked[i].target, bin)
        to_median[bin] -= ranked[i].weight
    sort_by_key(order, order + bins.n, bins.n)
    return 0


cdef int sweep_thresholds(
    const Search* search, int32_t feature, int32_t rank, Scratch scratch, Split* best
) except -1 nogil:
    """Replace `best`, which is a threshold or none, by a numeric feature's best threshold, if that beats it."""
    cdef const NodeStats* stats = search.stats
    cdef const FeatureGroup* group = group_of(search.matrix, feature)
    cdef int64_t i, shift, n_known, n = stats.n_rows, n_left = 0
    cdef int missing_left, direction = direction_of(stats, feature)
    cdef uint32_t* sequence = <uint32_t*>take(&scratch, n * sizeof(uint32_t))
    cdef FeatureValues found
    cdef Scratch own
    cdef Split split
    cdef Sweep sweep
    read_feature(search.matrix, feature, stats.rows, n, &scratch, &found)
    cdef const Keyed* items = sort_by_value(&found, &scratch, &n_known)
    poll(scratch, n * SORTED_CELLS)
    if n_known == 0 or items[0].key == items[n - 1].key:
        return 0

    clear_split(&split, feature, 0)
    for missing_left in range(1 + (n_known < n)):
        shift, own = (n - n_known) * missing_left, scratch
        send_missing(&split.rule, n_known < n, missing_left)
        for i in range(n):
            sequence[i + shift - n * (i + shift >= n)] = items[i].index
        sweep_rows(stats, sequence, &own, &sweep)
        for i in range(1, min(n_known + 1, n)):
            if items[i - 1].key != items[i].key:
                split.score = swept_gain(stats, &sweep, i + shift, direction, &split.middle)
                split.order = tie_order(rank, i, missing_left)
                if beats(stats, &split, best):
                    best[0], n_left = split, i

    if n_left == n_known:
        best.rule.code = n_bins_of(search.matrix, feature) - 1
    elif n_left and group.is_coarse:
        cut_at(search.matrix, midway(items[n_left - 1].key, items[n_left].key), &best.rule)
    elif n_left:
        cut_at(search.matrix, items[n_left - 1].key, &best.rule)
        best.rule.threshold = NAN
    return 0
