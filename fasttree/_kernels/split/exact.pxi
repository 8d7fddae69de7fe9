# Thresholds inside the bins of coarse groups. Only the bins that are opened have their rows sorted.

cdef enum:
    # Cuts that are screened at a time, so that their planes stay in cache. A multiple of LANES.
    BATCH_CUTS = 1024
    # A pass over all of a group's codes costs less than one for each of this many lanes.
    MIN_LANES_PER_PASS = 5


cdef struct Batch:
    # Cuts of one feature on their way to be scored, laid end to end across the lanes.
    GroupBest* best
    Cuts cuts
    Histogram running
    uint32_t* codes
    double* values
    double* left  # The sums up to the last row added.
    int64_t n


cdef int begin_batch(GroupBest* best, int lane, Scratch* scratch, Batch* batch) except -1 nogil:
    batch.best, batch.n = best, 0
    batch.codes = <uint32_t*>take(scratch, BATCH_CUTS * sizeof(uint32_t))
    batch.values = <double*>take(scratch, 2 * BATCH_CUTS * sizeof(double))
    batch.left = <double*>take(scratch, best.stats.channels.n * sizeof(double))
    batch.cuts = Cuts(NULL, &batch.running, 0, batch.codes, False, batch.values, lane)
    return new_histogram(&best.stats.channels, BATCH_CUTS // LANES, scratch, &batch.running)


cdef int score_batch(Batch* batch, Scratch scratch) except -1 nogil:
    """Spare lanes get an empty left side, which no split may have."""
    clear_cells(&batch.best.stats.channels, &batch.running, batch.n, -batch.n & (LANES - 1))
    batch.cuts.n, batch.n = (batch.n + LANES - 1) // LANES, 0
    return score_cuts(batch.best, &batch.cuts, scratch)


cdef int add_cuts(Batch* batch, uint32_t code, const Keyed* items, int64_t n_items, Scratch scratch) except -1 nogil:
    """A cut after each of a bin's values but the last. Rows of equal value write over one another."""
    cdef int32_t cells[BATCH_CUTS]
    cdef int64_t i, n, cell
    while n_items > 1:
        n, cell = min(n_items - 1, BATCH_CUTS - batch.n), batch.n
        for i in range(n):
            cells[i], batch.codes[cell] = cell, code
            batch.values[2 * cell], batch.values[2 * cell + 1] = items[i].key, items[i + 1].key
            cell += items[i].key < items[i + 1].key
        accumulate_rows(&batch.best.stats.channels, items, cells, n, batch.left, &batch.running)
        batch.n, items, n_items = cell, items + n, n_items - n
        if 2 * batch.n > BATCH_CUTS:
            score_batch(batch, scratch)
    return 0


cdef int choose_bins(
    GroupBest* best, double least_score, const Histogram* bins, const Histogram* running, Scratch* scratch,
    uint8_t* open_lanes
) except -1 nogil:
    """Fill `running` and open_lanes[bin], and return the lanes that have an open bin."""
    cdef const NodeStats* stats = best.stats
    cdef const FeatureGroup* group = best.group
    cdef Hurdle hurdle = stats.criterion.hurdle(stats, least_score)
    cdef int code, lanes, any_open = 0

    memset(open_lanes, 0, NARROW_CODES)
    histogram_loops.accumulate(&stats.channels, bins, NULL, group.n_codes, running)
    criterion_loops.bound(stats, bins, running, group.n_codes, best.lanes, &hurdle, open_lanes)
    if group.has_missing:
        note_known(best, running, scratch)
    if best.lanes_with_missing:
        histogram_loops.add_missing(&stats.channels, &best.known, group.n_codes, running)
        criterion_loops.bound(stats, bins, running, group.n_codes, best.lanes_with_missing, &hurdle, open_lanes)
        histogram_loops.accumulate(&stats.channels, bins, NULL, group.n_codes, running)

    for code in range(group.n_codes):
        lanes = open_lanes[code]
        while lanes:
            if not merges_values(group, lowest_bit(lanes), code):
                open_lanes[code] ^= lanes & -lanes
            lanes &= lanes - 1
        any_open |= open_lanes[code]
    return any_open


cdef int search_open_bins(
    const Search* search, GroupBest* best, int lane, const Histogram* bins, const Histogram* running,
    uint8_t* open_lanes, const OpenRows* open_rows, Scratch scratch
) except -1 nogil:
    cdef const BinMatrix* matrix = search.matrix
    cdef const NodeStats* stats = best.stats
    cdef const Channels* channels = &stats.channels
    cdef int64_t code, first, n_known, n_inside, n_bins = best.group.n_bins[lane]
    cdef double* inside = <double*>take(&scratch, channels.n * sizeof(double))
    cdef double* missing = <double*>take_zeros(&scratch, channels.n * sizeof(double))
    cdef FeatureValues found
    cdef Batch batch
    cdef int missing_left
    if open_rows.positions == NULL:
        read_open_bins(matrix, best.group.features[lane], stats.rows, stats.n_rows, open_lanes, &scratch, &found)
    else:
        read_open_rows(matrix, best.group.features[lane], stats.rows, open_rows, &scratch, &found)
    if search.params.opening != EVERY_BIN:
        close_bins(best, lane, bins, running, scratch, open_lanes, &found)
    if found.n == 0:
        return 0
    cdef const Keyed* items = sort_by_value(&found, &scratch, &n_known)
    begin_batch(best, lane, &scratch, &batch)

    for missing_left in range(1 + (best.lanes_with_missing >> lane & 1)):
        batch.cuts.missing_left, first = missing_left, 0
        if missing_left:
            read_sums(channels, bins, n_bins * LANES + lane, missing)
        for code in range(n_bins):
            if open_lanes[code] >> lane & 1:
                n_inside = read_sums_before(channels, bins, running, code * LANES + lane, missing, inside, batch.left)
                memcpy(inside, batch.left, channels.n * sizeof(double))
                if may_gain(stats, inside, items + first, n_inside, best.leading_score):
                    add_cuts(&batch, code, items + first, n_inside, scratch)
                first += n_inside
        score_batch(&batch, scratch)
    return 0


cdef int search_inside_bins(
    const Search* search, const FeatureGroup* group, const Histogram* stored, const Split* best_so_far, Scratch scratch,
    Split* found
) except -1 nogil:
    """Open the bins whose bound reaches `best_so_far`, which is at least as good as any bin's edge."""
    cdef const NodeStats* stats = search.stats
    cdef uint8_t open_lanes[NARROW_CODES]
    cdef Histogram counted, running
    cdef GroupBest best
    if not (group.is_coarse and begin_group(search, group, best_so_far, scratch, &best)):
        return 0
    if stored == NULL:
        count_group(group, &stats.channels, stats.rows, True, &scratch, &counted)
        stored = &counted
    new_histogram(&stats.channels, group.n_codes, &scratch, &running)
    cdef double least_score = -INFINITY if search.params.opening == EVERY_BIN else best.leading_score - 2 * stats.tie
    cdef int lanes = choose_bins(&best, least_score, stored, &running, &scratch, open_lanes)
    cdef OpenRows open_rows = OpenRows(0, NULL, NULL)
    if count_rows(lanes) >= MIN_LANES_PER_PASS:
        find_open_rows(group, stats.rows, stats.n_rows, open_lanes, &scratch, &open_rows)
    while lanes:
        search_open_bins(search, &best, lowest_bit(lanes), stored, &running, open_lanes, &open_rows, scratch)
        lanes &= lanes - 1
    end_group(&best, scratch, found)
    return 0


cdef inline uint8_t find_next_code(const FeatureValues* column, uint8_t code, uint8_t missing) noexcept nogil:
    """That of the next bin with rows, or `code` itself. Differences wrap around, so lower codes are the farthest."""
    cdef uint8_t distance = 255, first = code + 1
    cdef int64_t i
    for i in range(column.n):
        distance = min(distance, <uint8_t>(column.codes[i] - first))
    return first + distance if first + distance < missing else code


cdef int search_run_of_bins(
    const Search* search, int64_t feature, const FeatureValues* column, uint8_t first, uint8_t last, bint missing_left,
    Scratch scratch, Split* split
) except -1 nogil:
    """Replace the split by the best cut in some bins of a feature, if that beats it. It uses up the column's codes."""
    cdef const NodeStats* stats = search.stats
    cdef const FeatureGroup* group = group_of(search.matrix, feature)
    cdef int lane = lane_of(search.matrix, feature)
    cdef uint8_t* codes = column.codes
    cdef uint8_t missing = group.n_bins[lane], span = last - first
    cdef int64_t i, n_known, n = 0, n_rows = column.n
    cdef uint32_t n_missing = 0
    poll(scratch, n_rows)
    cdef uint32_t* positions = <uint32_t*>take(&scratch, n_rows * sizeof(uint32_t))
    for i in range(n_rows):
        if is_rare(<uint8_t>(codes[i] - first) <= span):
            positions[n], n = i, n + 1
    # Where the first and last bins have one row each, however often it is listed, every cut is an edge.
    cdef int64_t n_distinct = 1
    for i in range(1, n):
        n_distinct += stats.rows[positions[i]] != stats.rows[positions[i - 1]]
    if n_distinct <= 1 + (span > 0):
        return 0

    cdef uint8_t* goes_left = <uint8_t*>take(&scratch, n_rows)
    for i in range(n_rows):
        goes_left[i] = codes[i] < first
    for i in range(n_rows if group.has_missing else 0):
        goes_left[i] |= (codes[i] == missing) & missing_left
        n_missing += codes[i] == missing
    for i in range(n):
        codes[i] = codes[positions[i]]
    cdef FeatureValues inside = FeatureValues(n, positions, codes, NULL)
    read_true_values(search.matrix, feature, stats.rows, &scratch, &inside)
    cdef const Keyed* items = sort_by_value(&inside, &scratch, &n_known)

    cdef GroupBest best
    cdef Batch batch
    cdef Split found
    begin_group(search, group, split, scratch, &best)
    best.known_rows[lane], best.lanes_with_missing = n_rows - n_missing, (n_missing > 0) << lane
    begin_batch(&best, lane, &scratch, &batch)
    batch.cuts.missing_left = missing_left
    add_up_marked(&stats.channels, goes_left, batch.left)
    add_cuts(&batch, first, items, n, scratch)
    score_batch(&batch, scratch)
    clear_split(&found, feature, 0)
    end_group(&best, scratch, &found)
    if found.score >= 0:
        cut_at(search.matrix, found.rule.threshold, &found.rule)
        keep_better(stats, &found, split)
    return 0


cdef int search_around_cut(const Search* search, Scratch scratch, Split* split) except -1 nogil:
    cdef const FeatureGroup* group = group_of(search.matrix, split.rule.feature)
    cdef int lane = lane_of(search.matrix, split.rule.feature)
    cdef uint8_t code = split.rule.code
    cdef FeatureValues column
    read_narrow_codes(group, lane, search.stats.rows, search.stats.n_rows, &scratch, &column)
    cdef uint8_t next_code = find_next_code(&column, code, group.n_bins[lane])
    if merges_values(group, lane, code) or merges_values(group, lane, next_code):
        search_run_of_bins(
            search, split.rule.feature, &column, code, next_code, split.rule.missing_left, scratch, split
        )
    return 0


cdef inline int search_if_crowded(const Search* search, int64_t feature, Scratch scratch, Split* split) except -1 nogil:
    cdef const NodeStats* stats = search.stats
    cdef const FeatureGroup* group = group_of(search.matrix, feature)
    cdef int64_t lane = lane_of(search.matrix, feature), place = search.matrix.places[feature]
    cdef int64_t most_bins = count_crowded_bins(stats.n_distinct_rows)
    cdef uint8_t first, last
    cdef FeatureValues column
    if (
        not group.is_coarse
        or is_known_constant(search.constants, place)
        or not find_code_range(group, lane, stats.rows, stats.n_rows, most_bins, &first, &last)
        or rank_in_play(search, feature) < 0
        or is_constant(search.matrix, place, stats.rows, stats.n_rows, search.constants)
    ):
        return 0
    read_narrow_codes(group, lane, stats.rows, stats.n_rows, &scratch, &column)
    return search_run_of_bins(search, feature, &column, first, min(last, group.n_bins[lane] - 1), False, scratch, split)


cdef int refine_split(
    const Search* search, const FeatureSampler* sampler, Scratch scratch, Split* split
) except -1 nogil:
    """Where the edges have chosen the split, open the few bins in which a better threshold is likely."""
    cdef int64_t i, lane
    if split.score >= search.stats.unbeatable:
        return 0
    if split.score >= 0 and group_of(search.matrix, split.rule.feature).is_coarse:
        search_around_cut(search, scratch, split)
    if sampler != NULL:
        for i in range(sampler.first_ranked, sampler.n_ranked):
            search_if_crowded(search, sampler.ranked[i], scratch, split)
    else:
        for i in range(search.matrix.n_groups):
            for lane in range(search.matrix.groups[i].n_lanes):
                search_if_crowded(search, search.matrix.groups[i].features[lane], scratch, split)
    return 0
