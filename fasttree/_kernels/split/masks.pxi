# find_split for a node that is a mask of a block's rows. It finds the same split, with next to nothing to set up.
#
# Features are scored one at a time, so that the search can end at the first that nothing could beat.

cdef enum:
    # In a node this small, the first feature that varies is likely to settle the search.
    MAX_SETTLED_ROWS = 3


cdef struct Waiting:
    # A feature that needs more work if it can still win once the others are known.
    int32_t feature
    int32_t rank
    double bound


cdef struct MaskCuts:
    # One feature's cuts. Those with missing values on the left are the second half, if there are any.
    int64_t n
    mask_t lefts[2 * MASK_ROWS]
    double scores[2 * MASK_ROWS]


cdef struct MaskSearch:
    Block block
    MaskStats node
    Search search
    Split* split
    mask_t left  # What the split sends left.
    MaskCuts* cuts
    MaskCuts* best_cuts  # The split's feature's. While `left` is empty, one is yet to be chosen.
    int32_t* order  # Features to try and, LANES after those, their ranks.
    const int32_t* identity
    floats* bounds  # By group, from the screen. So are the lanes that have bins to open.
    uint8_t* open_lanes
    Waiting* subsets  # Features whose categories take search_categories.
    int64_t n_subsets
    Waiting* coarse
    int64_t n_coarse


cdef int open_mask_search(
    const BinMatrix* matrix, const SplitParams* params, Scratch* scratch, MaskSearch* work
) except -1 nogil:
    cdef int64_t feature, n = matrix.n_features
    cdef int32_t* identity
    work.search.matrix, work.search.stats, work.search.params = matrix, &work.node.stats, params
    work.cuts = <MaskCuts*>take(scratch, 2 * sizeof(MaskCuts))
    work.best_cuts = work.cuts + 1
    work.subsets = <Waiting*>take(scratch, 2 * n * sizeof(Waiting))
    work.coarse = work.subsets + n
    work.bounds = <floats*>take(scratch, matrix.n_groups * sizeof(floats))
    work.open_lanes = <uint8_t*>take(scratch, matrix.n_groups)
    work.order = <int32_t*>take(scratch, (2 * n + LANES) * sizeof(int32_t))
    work.identity = identity = <int32_t*>take(scratch, n * sizeof(int32_t))
    for feature in range(n):
        identity[feature] = feature
    return 0


cdef inline bint would_win(const MaskSearch* work, double score, int64_t order) noexcept nogil:
    cdef Split split
    split.score, split.order = score, order
    return beats(&work.node.stats, &split, work.split)


cdef inline void take_lead(MaskSearch* work, int32_t feature, double score, int64_t order, mask_t left) noexcept nogil:
    release_rule(&work.split.rule)
    clear_split(work.split, feature, order)
    work.split.score, work.left = score, left


cdef inline void try_thresholds(
    MaskSearch* work, int32_t feature, int32_t rank, uint64_t place, const uint8_t* column
) noexcept nogil:
    cdef MaskCuts* cuts = work.cuts
    cdef const uint8_t* codes = column
    cdef const uint8_t* positions = &work.node.positions[0]
    cdef mask_t missing = missing_rows(&work.block, place) & work.node.rows, known = work.node.rows ^ missing
    cdef int64_t i, n = choose_codes(&work.block, place, work.node.n_distinct_rows, &codes, &positions)
    for i in range(n):
        cuts.lefts[i] = rows_at_most(column, codes[positions[i]]) & known
    for i in range(n if missing else 0):
        cuts.lefts[n + i] = cuts.lefts[i] | missing if cuts.lefts[i] else 0
    cuts.n = 2 * n if missing else n
    cdef double top = score_masks(&work.node, cuts.lefts, cuts.n, cuts.scores)
    if would_win(work, top, tie_order(rank, 0, False)):
        take_lead(work, feature, top, tie_order(rank, 0, False), 0)
        work.cuts, work.best_cuts = work.best_cuts, cuts


cdef inline void choose_cut(MaskSearch* work) noexcept nogil:
    """The first in order of those that tie with the top."""
    cdef const MaskCuts* cuts = work.best_cuts
    cdef Split* split = work.split
    cdef mask_t missing = missing_rows(&work.block, work.block.matrix.places[split.rule.feature])
    cdef double least = max(split.score - work.node.stats.tie, 0.0)
    cdef int64_t i, key, first = INT64_MAX
    for i in range(cuts.n):
        key = tie_order(0, count_rows(cuts.lefts[i] & ~missing), (cuts.lefts[i] & missing) != 0) << 8 | i
        first = min(first, key | (<int64_t>(not cuts.scores[i] >= least) << 32))
    work.left, split.score = cuts.lefts[first & 0xFF], cuts.scores[first & 0xFF]
    split.order |= first >> 8


cdef inline void try_drawn_threshold(MaskSearch* work, int32_t feature, int32_t rank, uint64_t place) noexcept nogil:
    """As draw_threshold."""
    cdef mask_t missing = missing_rows(&work.block, place) & work.node.rows, left = work.node.rows ^ missing
    cdef uint64_t bits = split_seed(&work.search, feature)
    cdef uint8_t positions[MASK_ROWS]
    cdef double tops[MASK_ROWS]
    cdef int64_t i, n = list_rows_of(left, positions)
    cdef bint is_opened = read_tops(&work.block, place, positions, n, tops) < MAX_OPENED_BINS
    is_opened &= group_of(work.block.matrix, feature).is_coarse
    cdef const double* values = block_values(&work.block, feature, left) if is_opened else &tops[0]
    cdef double score, lowest = INFINITY, highest = -INFINITY, threshold = NAN
    for i in range(n):
        lowest, highest = min(lowest, values[positions[i]]), max(highest, values[positions[i]])
    if lowest < highest:
        threshold, left = draw_between(bits, lowest, highest), missing if bits & 1 else 0
        for i in range(n):
            left |= <mask_t>(values[positions[i]] <= threshold) << positions[i]
    score = score_masks(&work.node, &left, 1, &score)
    if would_win(work, score, tie_order(rank, 0, False)):
        take_lead(work, feature, score, tie_order(rank, 0, False), left)
        work.split.rule.threshold, work.split.rule.cuts_bin = threshold, is_opened and lowest < highest


cdef inline int64_t list_parts(const MaskSearch* work, uint64_t place, mask_t* parts) noexcept nogil:
    """The node's rows by category, in no order."""
    cdef const uint8_t* column = block_codes(&work.block, place)
    cdef const uint8_t* codes = column
    cdef const uint8_t* positions = &work.node.positions[0]
    cdef mask_t part, rest = work.node.rows
    cdef int64_t i, n = 0
    for i in range(choose_codes(&work.block, place, work.node.n_distinct_rows, &codes, &positions)):
        parts[n] = part = rows_equal(column, codes[positions[i]]) & rest
        n += part != 0
        rest ^= part
    parts[n] = rest  # Missing values, unless they have been listed.
    return n + (rest != 0)


cdef inline void try_categories(MaskSearch* work, int32_t feature, int32_t rank, uint64_t place) noexcept nogil:
    """Three categories or fewer divide only by setting one apart. Other features wait, as do ties."""
    cdef const MaskStats* node = &work.node
    cdef MaskCuts* cuts = work.cuts
    cdef int64_t i, best = 0, n_best = 0, n = list_parts(work, place, cuts.lefts)
    cdef double top, share = 1
    if work.search.params.leaf.category_penalty and n <= FEW_CATEGORIES:
        share = 1 if categories_recur(n_bins_of(work.block.matrix, feature), node.n_distinct_rows, n) else last_resort()
    if n > (2 if work.search.params.is_random else FREE_CATEGORIES):
        top = bound_masks(node, cuts.lefts, n)
    else:
        n = 1 if n == 2 else n
        top = score_masks(node, cuts.lefts, n, cuts.scores)
        for i in range(n):
            if cuts.scores[i] >= top - 2 * node.stats.tie:
                best, n_best = i, n_best + 1
    if n_best != 1:
        work.subsets[work.n_subsets] = Waiting(feature, rank, top * share)
        work.n_subsets += 1
    elif would_win(work, top * share, tie_order(rank, 0, False)):
        take_lead(work, feature, top * share, tie_order(rank, 0, False), cuts.lefts[best])


cdef int try_subsets(MaskSearch* work, int32_t feature, int32_t rank, Scratch scratch) except -1 nogil:
    cdef const FeatureGroup* group = group_of(work.block.matrix, feature)
    cdef const NodeStats* stats = &work.node.stats
    cdef uint64_t place = work.block.matrix.places[feature]
    cdef const uint8_t* column = block_codes(&work.block, place)
    cdef mask_t firsts = 0, left = 0
    cdef mask_t* parts = work.cuts.lefts
    cdef mask_t ordered[MASK_ROWS]
    cdef uint32_t codes[MASK_ROWS]
    cdef int32_t sides[MASK_ROWS]
    cdef int64_t i, bin, n = list_parts(work, place, parts)
    cdef double* sums = <double*>take(&scratch, n * stats.channels.n * sizeof(double))
    cdef bint has_missing = (missing_rows(&work.block, place) & work.node.rows) != 0
    cdef FeatureHistogram bins = FeatureHistogram(n, has_missing, stats.channels.n, sums, &codes[0], NULL, NULL, NULL)
    for i in range(n):
        firsts |= parts[i] & -parts[i]
    for i in range(n):
        bin = count_rows(rows_at_most(column, column[first_row(parts[i])]) & firsts) - 1
        ordered[bin], codes[bin] = parts[i], code_at(&work.block, group, place % LANES, first_row(parts[i]))
        add_up_mask(&work.node, parts[i], sums_of(&bins, bin))
    cdef double score = search_categories(
        &work.search, feature, &bins, work.split.score - stats.screen.error, scratch, sides
    )
    if not would_win(work, score, tie_order(rank, 0, False)):
        return 0
    for bin in range(n):
        left |= ordered[bin] if sides[bin] == sides[0] else 0
    take_lead(work, feature, score, tie_order(rank, 0, False), left)
    return list_categories(&work.search, &bins, sides, work.split)


cdef bint has_two_values(const Block* block, int32_t feature, mask_t rows, uint8_t code) noexcept nogil:
    """Whether rows that share a bin of a coarse feature differ."""
    cdef mask_t rest = rows & block.distinct
    if count_rows(rest) < 2 or not merges_values(group_of(block.matrix, feature), lane_of(block.matrix, feature), code):
        return False
    cdef const double* values = block_values(block, feature, rows)
    while rest and values[first_row(rest)] == values[first_row(rows)]:
        rest &= rest - 1
    return rest != 0


cdef inline bint varies(const MaskSearch* work, int32_t feature) noexcept nogil:
    cdef uint64_t place = work.block.matrix.places[feature]
    cdef const uint8_t* column = block_codes(&work.block, place)
    cdef uint8_t code = column[first_row(work.node.rows)]
    cdef bint has_two_codes = work.node.rows & ~rows_equal(column, code) != 0
    if is_rare(work.block.matrix.groups[place // LANES].is_coarse > has_two_codes):
        return has_two_values(&work.block, feature, work.node.rows, code)
    return has_two_codes


cdef inline void try_feature(MaskSearch* work, int32_t feature, int32_t rank) noexcept nogil:
    """One that varies."""
    cdef uint64_t place = work.block.matrix.places[feature]
    cdef const FeatureGroup* group = &work.block.matrix.groups[place // LANES]
    cdef const uint8_t* column = block_codes(&work.block, place)
    cdef int64_t n = work.node.n_distinct_rows
    if group.is_categorical:
        try_categories(work, feature, rank, place)
    elif work.search.params.is_random:
        try_drawn_threshold(work, feature, rank, place)
    else:
        try_thresholds(work, feature, rank, place, column)
        work.coarse[work.n_coarse] = Waiting(feature, rank, 0)
        work.n_coarse += group.is_coarse & (
            abs(column[work.node.positions[0]] - column[work.node.positions[n - 1]]) < count_crowded_bins(n)
        )


cdef void open_bin(MaskSearch* work, int32_t feature, int32_t rank, uint8_t code, bint missing_left) noexcept nogil:
    """Try the cuts inside a bin of a coarse feature."""
    cdef uint64_t place = work.block.matrix.places[feature]
    cdef const uint8_t* column = block_codes(&work.block, place)
    cdef mask_t inside = rows_equal(column, code) & work.node.rows
    if not has_two_values(&work.block, feature, inside, code):
        return
    cdef mask_t left, below = rows_at_most(column, code) & work.node.rows & ~inside
    cdef mask_t missing = missing_rows(&work.block, place) & work.node.rows if missing_left else 0
    cdef const double* values = block_values(&work.block, feature, inside)
    cdef uint8_t positions[MASK_ROWS]
    cdef int64_t i, j, order, n = list_rows_of(inside, positions)
    cdef double score, value, above
    for i in range(n):
        value, above, left = values[positions[i]], INFINITY, 0
        for j in range(n):
            left |= <mask_t>(values[positions[j]] <= value) << positions[j]
            above = min(above, values[positions[j]] if values[positions[j]] > value else INFINITY)
        if left != inside:
            order, left = tie_order(rank, count_rows(below | left), missing_left), below | left | missing
            score = score_masks(&work.node, &left, 1, &score)
            if would_win(work, score, order):
                take_lead(work, feature, score, order, left)
                work.split.rule.cuts_bin, work.split.rule.threshold = True, midway(value, above)


cdef inline void refine_mask_split(MaskSearch* work) noexcept nogil:
    """As refine_split: the two bins at the cut, and then the features whose rows crowd into a few bins."""
    cdef const Block* block = &work.block
    cdef int32_t feature = work.split.rule.feature, rank = work.split.order >> 32
    cdef mask_t missing, left = work.left, rows = work.node.rows
    cdef const uint8_t* column
    cdef int64_t i, code, first, last
    if work.split.score >= work.node.stats.unbeatable:
        return
    if work.split.score >= 0 and group_of(block.matrix, feature).is_coarse:
        column = block_codes(block, block.matrix.places[feature])
        missing = missing_rows(block, block.matrix.places[feature])
        open_bin(work, feature, rank, column[highest_row(column, left & ~missing)], (left & missing) != 0)
        if rows & ~left & ~missing:
            open_bin(work, feature, rank, column[lowest_row(column, rows & ~left)], (left & missing) != 0)
    for i in range(work.n_coarse):
        feature = work.coarse[i].feature
        column = block_codes(block, block.matrix.places[feature])
        first, last = column[lowest_row(column, rows)], column[highest_row(column, rows)]
        for code in range(first, last + 1 if last - first < count_crowded_bins(work.node.n_distinct_rows) else 0):
            open_bin(work, feature, work.coarse[i].rank, code, False)


cdef inline int end_round(MaskSearch* work, Scratch* scratch) except -1 nogil:
    """Settle the split among the features that have been tried."""
    cdef const Waiting* waiting
    cdef int64_t i
    for i in range(work.n_subsets):
        waiting = &work.subsets[i]
        if would_win(work, waiting.bound + work.node.stats.tie / 2, tie_order(waiting.rank, 0, False)):
            fill_stats(&work.node, scratch)
            try_subsets(work, waiting.feature, waiting.rank, scratch[0])
    if work.split.score >= 0 and not work.left:
        choose_cut(work)
    if work.block.matrix.has_coarse_groups and not work.search.params.is_random:
        refine_mask_split(work)
    work.n_subsets = work.n_coarse = 0
    return 0


cdef inline int64_t screen_features(MaskSearch* work, int32_t* features) noexcept nogil:
    """List those that could win, or that have bins to open."""
    cdef const BinMatrix* matrix = work.block.matrix
    cdef const MaskStats* node = &work.node
    cdef const FeatureGroup* group
    cdef ints codes[MASK_ROWS + CUTS_AT_ONCE]
    cdef floats top = all_floats(0)
    cdef MaskScreen screen
    cdef int64_t g, lane, n = 0, most_bins = count_crowded_bins(node.n_distinct_rows)
    cdef float least = 0
    cdef int lanes
    open_screen(node, &screen)
    for g in range(matrix.n_groups):
        group, work.bounds[g], work.open_lanes[g] = &matrix.groups[g], all_floats(INFINITY), 0
        if not is_narrow(group):
            continue
        lanes = widen_codes(&work.block, group, node.positions, screen.n, most_bins, codes)
        work.open_lanes[g] = lanes * group.is_coarse
        if group.is_categorical:
            work.bounds[g] = screen_categories(&screen, codes)
        else:
            work.bounds[g] = screen_thresholds(&screen, group, codes)
            top = max_floats(top, from_bits(and_ints(first_lanes(group.n_lanes), bits_of(work.bounds[g]))))
    for lane in range(LANES):
        least = max(least, (<float*>&top)[lane])
    for g in range(matrix.n_groups):
        group = &matrix.groups[g]
        lanes = lane_bits(at_least(work.bounds[g], all_floats(least - MASK_SCREEN_ERROR))) | work.open_lanes[g]
        n += store_chosen(<uint32_t*>features + n, (<const ints*>group.features)[0], lanes & ((1 << group.n_lanes) - 1))
    return n


cdef inline int search_all(MaskSearch* work, uint64_t seed, Scratch* scratch) except -1 nogil:
    """The first in the order of ties is tried first, since in a small node it is likely to settle the search."""
    cdef int32_t* features = work.order
    cdef int32_t* ranks = work.order + work.block.matrix.n_features + LANES
    cdef int64_t i, first = INT64_MAX, n = work.block.matrix.n_features
    cdef uint64_t tie_seed = derive_seed(seed, 2)
    if may_screen(&work.node) and not work.search.params.is_random:
        n = screen_features(work, features)
    else:
        memcpy(features, work.identity, n * sizeof(int32_t))
    for i in range(n):
        ranks[i] = shuffled_rank(tie_seed, features[i]) if work.search.params.shuffles_ties else features[i]
        first = min(first, <int64_t>ranks[i] << 32 | i)
    first &= INT32_MAX
    features[0], features[first], ranks[0], ranks[first] = features[first], features[0], ranks[first], ranks[0]
    for i in range(n):
        if work.split.score < work.node.stats.unbeatable or ranks[i] < work.split.order >> 32:
            if varies(work, features[i]):
                try_feature(work, features[i], ranks[i])
        elif work.split.order >> 32 == ranks[0]:
            break
    return end_round(work, scratch)


cdef inline int search_sample(MaskSearch* work, uint64_t seed, Scratch* scratch) except -1 nogil:
    """As draw_features. Drawing several before any is tried spares a missed branch for each that is constant."""
    cdef const SplitParams* params = work.search.params
    cdef int64_t i, other, n, n_drawn = 0, n_wanted = params.max_features, n_features = work.block.matrix.n_features
    cdef int64_t batch = 1 if work.node.n_distinct_rows <= MAX_SETTLED_ROWS else n_wanted
    cdef int32_t* order = <int32_t*>memcpy(work.order, work.identity, n_features * sizeof(int32_t))
    cdef int32_t* ranks = work.order + n_features + LANES
    cdef bint is_varied, has_varied = False, counts_constants = params.counts_constants
    while n_drawn < n_features and (work.split.score < 0 or n_wanted > 0):
        n = 0
        while (n_drawn < n_features) & (n < batch) & ((n_wanted > 0) | (not has_varied)):
            other = draw_place(seed, n_drawn, n_features)
            order[n_drawn], order[other] = order[other], order[n_drawn]
            is_varied, ranks[n] = varies(work, order[n_drawn]), n_drawn
            n, n_drawn, n_wanted = n + is_varied, n_drawn + 1, n_wanted - (is_varied | counts_constants)
            has_varied |= is_varied
        for i in range(n):
            try_feature(work, order[ranks[i]], ranks[i])
            if work.split.score >= work.node.stats.unbeatable:  # Ranks only rise.
                return end_round(work, scratch)
        if n_wanted <= 0 or n_drawn == n_features:
            end_round(work, scratch)
            n_wanted, has_varied = 0, False
    return 0


cdef inline int find_mask_split(MaskSearch* work, uint64_t seed, Scratch scratch) except -1 nogil:
    """Of work.node, which is prepared. The split's rule is not complete: see complete_rule."""
    cdef const SplitParams* params = work.search.params
    take_lead(work, 0, -1, 0, 0)
    work.search.seed, work.n_subsets, work.n_coarse = seed, 0, 0
    if params.max_features < work.block.matrix.n_features:
        search_sample(work, seed, &scratch)
    else:
        search_all(work, seed, &scratch)
    drop_weak_split(params, &work.node.stats, work.split)
    return 0


cdef inline int complete_rule(MaskSearch* work, Scratch scratch, uint32_t* room, Rule* rule) except -1 nogil:
    """Copy the split's rule, with its threshold or categories. If it has to list those, it does so in `room`."""
    cdef const Block* block = &work.block
    rule[0] = work.split.rule
    if rule.categories != NULL:
        return 0
    cdef uint64_t place = block.matrix.places[rule.feature]
    cdef const FeatureGroup* group = &block.matrix.groups[place // LANES]
    cdef const uint8_t* column = block_codes(block, place)
    cdef mask_t listed, rows = work.node.rows, missing = missing_rows(block, place) & rows
    cdef int64_t position
    if not group.is_categorical:
        send_missing(rule, missing != 0, (work.left & missing) != 0)
        if rule.cuts_bin:
            return 0
        if isnan(rule.threshold):
            rule.code = code_at(block, group, place % LANES, highest_row(column, work.left & ~missing))
        else:
            cut_at_drawn(block.matrix, rule.threshold, False, rule)
        position = lowest_row(column, rows ^ work.left)
        return place_threshold(block.matrix, code_at(block, group, place % LANES, position), NULL, 0, scratch, rule)

    # As list_categories.
    work.left = work.left if work.left >> lowest_row(column, rows) & 1 else rows ^ work.left
    cdef bint is_left_larger = 2 * count_rows(work.left) > work.node.n_rows
    send_missing(rule, missing != 0, (work.left & missing) != 0 if missing else is_left_larger)
    rule.categories, listed = room, rows ^ work.left if rule.missing_left else work.left
    while listed:
        position = lowest_row(column, listed)
        room[rule.n_listed] = code_at(block, group, place % LANES, position)
        rule.n_listed += 1
        listed &= ~rows_equal(column, column[position])
    return 0
