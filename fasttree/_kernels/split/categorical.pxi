# Search a feature's categories, and believe only the gain that chance does not explain.
#
# docs/algorithm.md states the rules, and benchmarks/categories.py measures them.

cdef enum:
    # A column of this many categories can always split a node: the table may be one to look answers up in.
    MAX_LOOKUP_CATEGORIES = 64
    # A cut lists the categories that its node lacks too, unless that takes more than this for each row.
    MAX_LISTED_PER_ROW = 8


cdef int pool_categories(
    const NodeStats* stats, const FeatureHistogram* bins, const Evidence* evidence, Scratch* scratch,
    FeatureHistogram* pooled
) except -1 nogil:
    """The bins for a search of subsets, with the rare ones as one."""
    cdef int64_t i, n = bins.n - evidence.n_pooled + 1
    cdef double* sums = <double*>take_zeros(scratch, n * bins.n_channels * sizeof(double))
    pooled[0] = FeatureHistogram(n, False, bins.n_channels, sums, NULL, NULL, NULL, NULL)
    for i in range(bins.n):
        add_bin(bins, i, 1, sums_of(pooled, evidence.places[i]))
    if not stats.criterion.is_additive:
        pooled.row_bins = <uint32_t*>take(scratch, stats.n_rows * sizeof(uint32_t))
        for i in range(stats.n_rows):
            pooled.row_bins[i] = evidence.places[bins.row_bins[i]]
    return 0


cdef double search_plainly(
    const Search* search, int32_t feature, const FeatureHistogram* bins, double share, double to_beat, Scratch scratch,
    int32_t* branches
) except -2 nogil:
    """A share of what the textbook search gains."""
    cdef double gain
    if search.params.categorical_shape == MULTIWAY:
        gain = search_branches(search, feature, bins, to_beat / share, scratch, branches)
    elif search.params.is_random:
        gain = draw_sides(search, feature, bins, scratch, branches)
    elif search.params.categorical_shape == ONE_VS_REST:
        gain = best_single(search.stats, bins, scratch, branches)
    else:
        gain = best_subset(search.stats, bins, to_beat / share, scratch, branches)
    return gain if gain < 0 else gain * share


cdef double search_believed(
    const Search* search, int32_t feature, const FeatureHistogram* bins, double least, double to_beat, Scratch scratch,
    int32_t* branches
) except -2 nogil:
    """The share of the textbook search's gain that is believed, which is at least `least`."""
    cdef Shape shape = search.params.categorical_shape
    cdef bint may_pool = bins.n > FEW_CATEGORIES and shape != MULTIWAY
    cdef Evidence evidence = Evidence(0, 0, <int32_t*>take(&scratch, bins.n * sizeof(int32_t)))
    cdef FeatureHistogram pooled
    cdef int64_t i
    cdef const FeatureHistogram* targets = as_influences(search.stats, bins, &scratch)
    weigh_evidence(as_targets(search.stats), targets, search.params.leaf.category_penalty, may_pool, scratch, &evidence)
    cdef double belief = max(evidence.belief, least)
    if belief == 0:
        return -1
    if not evidence.n_pooled or shape != SUBSET:
        return search_plainly(search, feature, bins, belief, to_beat, scratch, branches)
    pool_categories(search.stats, bins, &evidence, &scratch, &pooled)
    cdef int32_t* sides = <int32_t*>take(&scratch, pooled.n * sizeof(int32_t))
    cdef double gain = search_plainly(search, feature, &pooled, belief, to_beat, scratch, sides)
    for i in range(bins.n if gain >= 0 else 0):
        branches[i] = sides[evidence.places[i]]
    return gain


cdef double search_categories(
    const Search* search, int32_t feature, const FeatureHistogram* bins, double to_beat, Scratch scratch,
    int32_t* branches
) except -2 nogil:
    """Give each bin its side or branch, and return the gain that is believed, or -1. It may give up below `to_beat`.

    Random subsets, single categories and cuts of the categories' order have no more freedom than a number's
    thresholds. So they count in full, provided that a new row would fairly often have a category that the node knows.
    """
    if not search.params.leaf.category_penalty:
        return search_plainly(search, feature, bins, 1, to_beat, scratch, branches)
    cdef Shape shape = search.params.categorical_shape
    cdef int64_t n_categories = n_bins_of(search.matrix, feature)
    cdef int64_t n_rows = search.stats.n_distinct_rows, n_repeats = n_rows - bins.n
    cdef bint are_few = bins.n <= FEW_CATEGORIES, picks_subset = shape == SUBSET and not search.params.is_random
    cdef bint recur = categories_recur(n_categories, n_rows, bins.n)
    cdef bint are_ids = n_categories > MAX_LOOKUP_CATEGORIES and n_repeats * ROWS_PER_REPEAT < n_rows
    cdef double least = last_resort() if are_few or not are_ids else 0
    if are_few and not recur:
        return search_plainly(search, feature, bins, least, to_beat, scratch, branches)
    if bins.n <= FREE_CATEGORIES or (recur and not picks_subset and shape != MULTIWAY):
        return search_plainly(search, feature, bins, 1, to_beat, scratch, branches)
    if not picks_subset:
        return search_believed(search, feature, bins, least, to_beat, scratch, branches)

    cdef double gain = search_believed(search, feature, bins, 0, to_beat, scratch, branches)
    cdef double share = 1 if recur else least
    if share == 0:
        return gain
    gain = best_cut(search.stats, bins, gain / share, to_beat / share, scratch, branches)
    return gain * share if gain >= 0 else -1


cdef int64_t find_boundary(
    const Search* search, int64_t n_categories, const FeatureHistogram* bins, const int32_t* sides
) noexcept nogil:
    """If the sides are a cut that absent categories are to follow too, the first code after it. Else 0."""
    cdef int64_t i, boundary = 0
    if not search.params.leaf.category_penalty or search.params.categorical_shape != SUBSET or bins.n <= FEW_CATEGORIES:
        return 0
    for i in range(1, bins.n - bins.has_missing):
        if sides[i] != sides[i - 1]:
            if boundary:
                return 0
            boundary = (<int64_t>bins.codes[i - 1] + bins.codes[i]) // 2 + 1
    return boundary if n_categories <= MAX_LISTED_PER_ROW * search.stats.n_distinct_rows else 0


cdef int list_categories(
    const Search* search, const FeatureHistogram* bins, const int32_t* sides, Split* split
) except -1 nogil:
    """Write two sets into the split's rule. That of the first bin is on the left."""
    cdef const NodeStats* stats = search.stats
    cdef Rule* rule = &split.rule
    cdef double left_rows = 0, left_weight = 0
    cdef int64_t i, n_categories = n_bins_of(search.matrix, rule.feature)
    cdef int64_t boundary = find_boundary(search, n_categories, bins, sides)
    for i in range(bins.n):
        if sides[i] == sides[0]:
            left_rows += rows_in(&stats.channels, sums_of(bins, i))
            left_weight += weight_in(stats, sums_of(bins, i))
    split.divisor = divisor_of(stats, left_weight)
    cdef bint missing_left = sides[bins.n - 1] == sides[0] if bins.has_missing else 2 * left_rows > stats.n_rows
    send_missing(rule, bins.has_missing, missing_left)

    if boundary:
        rule.n_listed = n_categories - boundary if rule.missing_left else boundary
        rule.categories = <uint32_t*>allocate(rule.n_listed * sizeof(uint32_t))
        for i in range(rule.n_listed):
            rule.categories[i] = boundary * rule.missing_left + i
        return 0
    rule.categories = <uint32_t*>allocate(bins.n * sizeof(uint32_t))
    for i in range(bins.n):
        rule.categories[rule.n_listed] = bins.codes[i]
        rule.n_listed += (sides[i] == sides[0]) != rule.missing_left
    return 0
