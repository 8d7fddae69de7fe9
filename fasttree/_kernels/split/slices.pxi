# A second look at the open bins of a feature, once their values are read and before they are sorted.
# Each is cut into slices of equal width. A slice's bound is far tighter than its bin's, and most bins close again.

cdef enum:
    # A bin's slices are tested as the bits of one word.
    MAX_SLICES = 16
    # A slice needs this many rows for each channel to repay its cell.
    ROWS_PER_SLICE = 2
    # Fewer rows are sorted sooner.
    MIN_SLICED_ROWS = 48


cdef struct SlicedBin:
    int32_t code
    int32_t first_cell
    int32_t n_slices
    double lowest
    double scale  # Slices in a unit of the feature.


cdef inline int32_t find_slice(const SlicedBin* bin, double value) noexcept nogil:
    """It never falls as the value rises. Infinite limits give NaN, and so the first slice."""
    cdef double place = (value - bin.lowest) * bin.scale
    if is_rare(not 0 <= place < bin.n_slices):
        place = bin.n_slices - 1 if place > 0 else 0
    return bin.first_cell + <int32_t>place


cdef int64_t read_sums_before(
    const Channels* channels, const Histogram* bins, const Histogram* running, int64_t cell, const double* missing,
    double* inside, double* before
) noexcept nogil:
    """The sums of a bin, and those of the rows before it with `missing` among them. Return its number of rows."""
    cdef int64_t k
    read_sums(channels, running, cell, before)
    read_sums(channels, bins, cell, inside)
    for k in range(channels.n):
        before[k] = before[k] - inside[k] + missing[k]
    return <int64_t>rows_in(channels, inside)


cdef int close_bins(
    const GroupBest* best, int lane, const Histogram* bins, const Histogram* running, Scratch scratch,
    uint8_t* open_lanes, FeatureValues* found
) except -1 nogil:
    """Close the bins in which no slice could reach the leading score, and drop their rows from those found."""
    cdef const FeatureGroup* group = best.group
    cdef const Channels* channels = &best.stats.channels
    cdef Hurdle hurdle = best.stats.criterion.hurdle(best.stats, best.leading_score - 2 * best.stats.tie)
    if found.n < MIN_SLICED_ROWS or not (hurdle.height > 0 or hurdle.has_entropy_score):
        return 0

    cdef double* inside = <double*>take_zeros(&scratch, 3 * channels.n * sizeof(double))
    cdef double* before = inside + channels.n
    cdef double* missing = before + channels.n
    cdef SlicedBin by_code[NARROW_CODES]
    cdef const SlicedBin* opened[NARROW_CODES]
    cdef int64_t i, code, n_slices, n_cells = 0, n_open = 0, first_bin = group.first_bins[lane]
    cdef double lowest
    for code in range(group.n_bins[lane]):
        if open_lanes[code] >> lane & 1:
            read_sums(channels, bins, code * LANES + lane, inside)
            n_slices = <int64_t>(rows_in(channels, inside) / (ROWS_PER_SLICE * channels.n))
            n_slices, lowest = min(max(n_slices, 1), <int64_t>MAX_SLICES), group.lowest[first_bin + code]
            by_code[code] = SlicedBin(
                code, n_cells, n_slices, lowest, n_slices / (group.highest[first_bin + code] - lowest)
            )
            opened[n_open], n_open, n_cells = &by_code[code], n_open + 1, n_cells + n_slices
    if n_cells < 2 * n_open:
        return 0

    cdef uint16_t* cells = <uint16_t*>take(&scratch, found.n * sizeof(uint16_t))
    cdef Histogram slices, up_to
    cdef int64_t n_vectors = (n_cells + LANES - 1) // LANES
    cdef FeatureValues own = found[0]
    for i in range(own.n):
        cells[i] = find_slice(&by_code[own.codes[i]], own.values[i])
    count_slices(channels, found.positions, cells, found.n, n_cells, &scratch, &slices)
    new_histogram(channels, n_vectors, &scratch, &up_to)
    clear_cells(channels, &up_to, n_cells, n_vectors * LANES - n_cells)

    cdef uint8_t* open_slices = <uint8_t*>take_zeros(&scratch, n_vectors + sizeof(uint64_t))
    cdef NodeStats with_edges = best.stats[0]
    with_edges.limits.min_rows = 0  # This makes the bound cover the cuts between slices, which have no score yet.
    for missing_left in range(1 + (best.lanes_with_missing >> lane & 1)):
        if missing_left:
            read_sums(channels, bins, group.n_bins[lane] * LANES + lane, missing)
        for i in range(n_open):
            read_sums_before(channels, bins, running, opened[i].code * LANES + lane, missing, inside, before)
            accumulate_slices(channels, &slices, opened[i].first_cell, opened[i].n_slices, before, &up_to)
        criterion_loops.bound(&with_edges, &slices, &up_to, n_vectors, ALL_LANES, &hurdle, open_slices)

    cdef uint64_t own_slices
    for i in range(n_open):
        own_slices = load_little_endian(open_slices + opened[i].first_cell // LANES) >> opened[i].first_cell % LANES
        if not own_slices & ((1 << opened[i].n_slices) - 1):
            open_lanes[opened[i].code] &= ~(1 << lane)
    keep_open_rows(open_lanes, lane, found)
    return 0


cdef inline void keep_open_rows(const uint8_t* open_lanes, int lane, FeatureValues* found) noexcept nogil:
    cdef FeatureValues own = found[0]
    cdef int64_t i, n = 0
    for i in range(own.n):
        if is_rare(open_lanes[own.codes[i]] >> lane & 1):
            own.codes[n], (<uint32_t*>own.positions)[n] = own.codes[i], own.positions[i]
            (<double*>own.values)[n], n = own.values[i], n + 1
    found.n = n
