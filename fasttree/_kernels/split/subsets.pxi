# Divide a node's categories in two. Each search returns its gain, or -1 if it found no legal split.

cdef enum:
    # docs/algorithm.md states these three.
    MAX_EXHAUSTIVE_CATEGORIES = 10
    MAX_ORDERINGS = 8
    MAX_IMPROVING_PASSES = 4


cdef struct Subsets:
    const NodeStats* stats
    const FeatureHistogram* bins
    int32_t* sides  # The best so far: 1 for the categories of one side, and 0 for the other's.
    double gain
    double* left  # The sums of the categories on one side.
    Keyed* order
    bint has_limits  # Whether the limits on leaves count.
    const FeatureHistogram* target_bins  # The bins whose means order the categories.


cdef inline int begin_subsets(
    const NodeStats* stats, const FeatureHistogram* bins, int32_t* sides, Scratch* scratch, Subsets* search
) except -1 nogil:
    cdef double* left = <double*>take(scratch, bins.n_channels * sizeof(double))
    search[0] = Subsets(stats, bins, sides, -1, left, NULL, True, bins)
    search.order = <Keyed*>take(scratch, 2 * bins.n * sizeof(Keyed))
    return 0


cdef inline void empty_left(Subsets* search) noexcept nogil:
    memset(search.left, 0, search.bins.n_channels * sizeof(double))


cdef inline void load_sides(Subsets* search) noexcept nogil:
    cdef int64_t bin
    empty_left(search)
    for bin in range(search.bins.n):
        add_bin(search.bins, bin, search.sides[bin], search.left)


cdef inline bint sets_record(Subsets* search, double gain) noexcept nogil:
    """Keep the gain if it is the best so far. The caller must then write its sides."""
    cdef bint is_record = gain >= 0 and (search.gain < 0 or gain > search.gain + search.stats.tie)
    search.gain = gain if is_record else search.gain
    return is_record


cdef inline bint left_sets_record(Subsets* search) noexcept nogil:
    cdef const NodeStats* stats = search.stats
    if search.has_limits:
        return sets_record(search, split_gain(stats, search.left))
    return sets_record(search, stats.criterion.split_gain(stats, search.left, weight_in(stats, search.left)))


cdef int try_cuts(Subsets* search, Scratch scratch) except -1 nogil:
    """Every cut of search.order."""
    cdef const FeatureHistogram* bins = search.bins
    cdef int64_t i, n_left = 0
    cdef double* gains
    if search.stats.criterion.is_additive:
        empty_left(search)
        for i in range(bins.n - 1):
            add_bin(bins, search.order[i].index, 1, search.left)
            n_left = i + 1 if left_sets_record(search) else n_left
    else:
        gains = <double*>take(&scratch, bins.n * sizeof(double))
        sweep_bins(search.stats, bins, search.order, scratch, gains)
        for i in range(bins.n - 1):
            n_left = i + 1 if sets_record(search, gains[i]) else n_left
    for i in range(bins.n if n_left else 0):
        search.sides[search.order[i].index] = i < n_left
    return 0


cdef int try_ordering(Subsets* search, int64_t channel, Scratch scratch) except -1 nogil:
    """Sort the categories by their mean in one channel, and try every cut of that order."""
    cdef const FeatureHistogram* bins = search.target_bins
    cdef int64_t i
    for i in range(bins.n):
        search.order[i] = Keyed(sums_of(bins, i)[channel] / weight_in(as_targets(search.stats), sums_of(bins, i)), i)
    sort_by_key(search.order, search.order + bins.n, bins.n)
    return try_cuts(search, scratch)


cdef void try_every_subset(Subsets* search) noexcept nogil:
    """In Gray-code order, so that each step moves one category. The last stays where it is."""
    cdef unsigned int step, members = 0, best = 0
    cdef int bin
    empty_left(search)
    for step in range(1, 1u << (search.bins.n - 1)):
        bin = lowest_bit(step)
        members ^= 1u << bin
        add_bin(search.bins, bin, 1 if members >> bin & 1 else -1, search.left)
        if left_sets_record(search):
            best = members
    for bin in range(search.bins.n if best else 0):
        search.sides[bin] = best >> bin & 1


cdef inline void single_out(Subsets* search, int64_t chosen, bint with_missing) noexcept nogil:
    cdef int64_t bin
    for bin in range(search.bins.n):
        search.sides[bin] = bin == chosen or (with_missing and bin == search.bins.n - 1)


cdef int try_single_categories(Subsets* search, Scratch scratch) except -1 nogil:
    """Each against the rest, with missing values on either side or alone. No search comes before this one."""
    cdef const FeatureHistogram* bins = search.bins
    cdef int64_t bin, best = 0, last = bins.n - 1
    cdef int with_missing, best_with_missing = False
    cdef bint is_record
    for bin in range(bins.n):
        empty_left(search)
        for with_missing in range(1 + (bins.has_missing and bin < last)):
            if search.stats.criterion.is_additive:
                add_bin(bins, last if with_missing else bin, 1, search.left)
                is_record = left_sets_record(search)
            else:
                single_out(search, bin, with_missing)
                is_record = sets_record(search, gain_of_sides(search.stats, bins, search.sides, scratch))
            if is_record:
                best, best_with_missing = bin, with_missing
    single_out(search, best, best_with_missing)
    return 0


cdef int try_heaviest_classes(Subsets* search, Scratch scratch) except -1 nogil:
    cdef const NodeStats* stats = as_targets(search.stats)
    cdef int64_t k, other, n_heavier, stop = stats.first_scored + stats.n_scored
    cdef double lead
    for k in range(stats.first_scored, stop):
        n_heavier = 0
        for other in range(stats.first_scored, stop):
            lead = prevalence(stats, other) - prevalence(stats, k)
            n_heavier += lead > 0 or (lead == 0 and other < k)
            if n_heavier == MAX_ORDERINGS:
                break
        else:
            try_ordering(search, k, scratch)
    return 0


cdef void improve_by_moves(Subsets* search) noexcept nogil:
    cdef int32_t* sides = search.sides
    cdef int64_t bin
    cdef double gain_before
    load_sides(search)
    for _ in range(MAX_IMPROVING_PASSES):
        gain_before = search.gain
        for bin in range(search.bins.n):
            add_bin(search.bins, bin, -1 if sides[bin] else 1, search.left)
            if left_sets_record(search):
                sides[bin] ^= 1
            else:
                add_bin(search.bins, bin, 1 if sides[bin] else -1, search.left)
        if search.gain == gain_before:
            return


cdef inline bint may_reach(const NodeStats* stats, const FeatureHistogram* bins, double to_beat) noexcept nogil:
    return stats.criterion.most_gain == NULL or stats.criterion.most_gain(stats, bins) >= to_beat


cdef double best_subset(
    const NodeStats* stats, const FeatureHistogram* bins, double to_beat, Scratch scratch, int32_t* sides
) except -2 nogil:
    """It may give up early on a feature that cannot reach `to_beat`."""
    cdef Subsets search
    cdef int64_t output
    cdef bint is_legal = False
    if not may_reach(stats, bins, to_beat):
        return -1
    begin_subsets(stats, bins, sides, &scratch, &search)
    if not stats.criterion.is_additive:
        for output in range(stats.n_scored):
            order_by_median(stats, bins, output, scratch, search.order)
            try_cuts(&search, scratch)
        return search.gain

    # With two classes or one numeric target, the best subset is a cut of the categories sorted by their mean.
    # Only if that one breaks a limit on leaves is there more to search. Under a caller's criterion it is only a start.
    search.target_bins = as_influences(stats, bins, &scratch)
    if count_dimensions(as_targets(stats)) <= 1:
        search.has_limits = False
        try_ordering(&search, stats.first_scored, scratch)
        if search.gain >= 0:
            load_sides(&search)
            is_legal = split_gain(stats, search.left) >= 0
        if stats.criterion.custom == NULL and (is_legal or search.gain < max(to_beat, 0)):
            return search.gain if is_legal else -1
        search.has_limits, search.gain = True, search.gain if is_legal else -1

    if bins.n <= MAX_EXHAUSTIVE_CATEGORIES:
        try_every_subset(&search)
    else:
        if not is_legal:
            try_single_categories(&search, scratch)
            try_heaviest_classes(&search, scratch)
        if search.gain >= 0:
            improve_by_moves(&search)
    return search.gain


cdef double best_cut(
    const NodeStats* stats, const FeatureHistogram* bins, double to_improve, double to_beat, Scratch scratch,
    int32_t* sides
) except -2 nogil:
    """The best cut of the categories' own order, if it improves on `sides`, which gain `to_improve`."""
    cdef Subsets search
    cdef int missing_first
    if not may_reach(stats, bins, max(to_improve, to_beat)):
        return to_improve
    begin_subsets(stats, bins, sides, &scratch, &search)
    search.gain = to_improve
    for missing_first in range(1 + bins.has_missing):
        list_in_order(bins, missing_first, search.order)
        try_cuts(&search, scratch)
    return search.gain


cdef double best_single(
    const NodeStats* stats, const FeatureHistogram* bins, Scratch scratch, int32_t* sides
) except -2 nogil:
    cdef Subsets search
    begin_subsets(stats, bins, sides, &scratch, &search)
    try_single_categories(&search, scratch)
    return search.gain
