# The random splitter: one split of each feature, drawn from the node's seed.

cdef inline bint spans_few_bins(const FeatureValues* found, uint8_t missing) noexcept nogil:
    cdef uint8_t code, lowest = missing, highest = 0
    cdef int64_t i
    for i in range(found.n):
        code = found.codes[i]
        lowest, highest = min(lowest, code), max(highest, <uint8_t>(code if code != missing else 0))
    return highest - lowest < MAX_OPENED_BINS


cdef int list_values(
    const Search* search, int64_t feature, Scratch* scratch, FeatureHistogram* bins, FeatureValues* found
) except -1 nogil:
    """Each row's value or, where the rows are elsewhere, each occupied bin's. Return whether bins were opened."""
    cdef const FeatureGroup* group = group_of(search.matrix, feature)
    cdef const row_t* rows = search.stats.rows
    cdef int lane = lane_of(search.matrix, feature)
    if rows != NULL:
        read_narrow_codes(group, lane, rows, search.stats.n_rows, scratch, found)
        if group.is_coarse and (search.params.opening != NEAR_BEST_EDGE or spans_few_bins(found, group.n_bins[lane])):
            read_true_values(search.matrix, feature, rows, scratch, found)
            return True
        return read_bin_tops(group, lane, rows, scratch, found)
    find_feature_bins(search, feature, scratch, bins)
    if bins.has_missing:
        bins.highest[bins.n - 1] = NAN
    found[0] = FeatureValues(bins.n, NULL, NULL, bins.highest)
    return False


cdef int score_drawn(
    const NodeStats* stats, const FeatureHistogram* bins, const uint8_t* goes_left, Scratch scratch, Split* split
) except -1 nogil:
    """`goes_left` is for what list_values has listed."""
    cdef int direction = direction_of(stats, split.rule.feature)
    if not stats.criterion.is_additive:
        split.score = gain_of_rows(stats, goes_left, direction, scratch, &split.middle)
        return 0
    cdef double* sums = <double*>take_zeros(&scratch, stats.channels.n * sizeof(double))
    cdef int64_t bin
    if stats.rows != NULL:
        add_up_marked(&stats.channels, goes_left, sums)
    for bin in range(bins.n if stats.rows == NULL else 0):
        add_bin(bins, bin, goes_left[bin], sums)
    split.score, split.divisor = split_gain(stats, sums), divisor_of(stats, weight_in(stats, sums))
    if split.score >= 0 and direction and not sums_keep_order(stats, direction, sums, &split.middle):
        split.score = -1
    return 0


cdef int draw_threshold(
    const Search* search, int32_t feature, int32_t rank, Scratch scratch, Split* best
) except -1 nogil:
    """Offer `best` a threshold drawn evenly from the feature's range. Missing values take a random side."""
    cdef const FeatureGroup* group = group_of(search.matrix, feature)
    cdef FeatureHistogram bins
    cdef FeatureValues found
    cdef Split split
    cdef bint missing_left = False, is_opened = list_values(search, feature, &scratch, &bins, &found)
    cdef int64_t i, n_missing = 0, n = found.n
    cdef uint8_t* goes_left = <uint8_t*>take(&scratch, n)
    cdef uint64_t bits = split_seed(search, feature)
    cdef double lowest = INFINITY, highest = -INFINITY, threshold = INFINITY
    cdef const double* values = found.values
    for i in range(n):
        lowest = values[i] if values[i] < lowest else lowest
        highest = values[i] if values[i] > highest else highest
    for i in range(n if group.has_missing else 0):
        n_missing += isnan(values[i]) != 0

    clear_split(&split, feature, tie_order(rank, 0, False))
    if lowest < highest:
        threshold, missing_left = draw_between(bits, lowest, highest), n_missing > 0 and bits & 1
        cut_at_drawn(search.matrix, threshold, is_opened, &split.rule)
    elif 0 < n_missing < n:
        split.rule.code = n_bins_of(search.matrix, feature) - 1
    else:
        return 0
    send_missing(&split.rule, n_missing > 0, missing_left)
    for i in range(n):
        goes_left[i] = not values[i] > threshold if missing_left else values[i] <= threshold
    score_drawn(search.stats, &bins, goes_left, scratch, &split)
    keep_better(search.stats, &split, best)
    return 0


cdef double score_sides(
    const NodeStats* stats, const FeatureHistogram* bins, const int32_t* sides, Scratch scratch
) except -2 nogil:
    cdef double* left = <double*>take_zeros(&scratch, bins.n_channels * sizeof(double))
    cdef int64_t bin
    if not stats.criterion.is_additive:
        return gain_of_sides(stats, bins, sides, scratch)
    for bin in range(bins.n):
        add_bin(bins, bin, sides[bin], left)
    return split_gain(stats, left)


cdef double draw_sides(
    const Search* search, int64_t feature, const FeatureHistogram* bins, Scratch scratch, int32_t* sides
) except -2 nogil:
    """The gain of a random category, or a random subset, against the rest."""
    cdef uint64_t seed = split_seed(search, feature)
    cdef int64_t bin, n_left = 0, chosen = draw_below(seed, bins.n)
    cdef bint is_single = search.params.categorical_shape == ONE_VS_REST
    while not 0 < n_left < bins.n:
        seed, n_left = derive_seed(seed, bins.n), 0
        for bin in range(bins.n):
            sides[bin] = bin == chosen if is_single else derive_seed(seed, bin) & 1
            n_left += sides[bin]
    return score_sides(search.stats, bins, sides, scratch)


cdef int draw_cuts(
    const Search* search, int64_t feature, double low, double high, int64_t n, Scratch scratch, double* cuts
) except -1 nogil:
    """Thresholds drawn evenly from a range, in order."""
    cdef Keyed* items = <Keyed*>take(&scratch, 2 * n * sizeof(Keyed))
    cdef int64_t i
    for i in range(n):
        items[i] = Keyed(draw_between(derive_seed(split_seed(search, feature), i), low, high), i)
    sort_by_key(items, items + n, n)
    for i in range(n):
        cuts[i] = items[i].key
    return 0
