# The best threshold at the bins' edges in a group of numeric features.
#
# Running sums at every cut come from a histogram, from comparing rows, or from sorting them, whichever is cheapest for
# the node. The cuts are screened in float32, and the few that could be best are scored in float64.

cdef enum:
    ALL_LANES = (1 << LANES) - 1
    # Distinct values that sorted rows are screened in at a time, so that their planes stay in cache.
    CHUNK_CUTS = 256
    # The most bins times slots of a scratch histogram that a group may ask for.
    MAX_PLANE_BINS = 1 << 20

# Rough cycles per group of eight features. benchmarks/test_kernels.py times each method.
cdef double PACK_COST = 2  # Per row.
cdef double COMPARE_COST = 0.55  # Per row and cut, for counts.
cdef double COMPARE_REAL_COST = 2  # The same for each real channel.
cdef double COUNT_COST = 10  # Per row and channel.
cdef double SORT_COST = 150  # Per row.
cdef double SORT_REAL_COST = 25  # Per row, for each real channel after the first.


cdef struct GroupBest:
    # The search of one group for its best threshold. The cuts that may be best are in the workspace's list.
    const NodeStats* stats
    const FeatureGroup* group
    int32_t ranks[LANES]
    int lanes  # A bit for each lane in play.
    double known_rows[LANES]
    int lanes_with_missing
    Histogram known  # One bin: the sums of the rows that have a value.
    double leading_score  # The best so far, in this group or an earlier one.
    int64_t settled_order  # The order of the first unbeatable cut so far.


cdef struct Cuts:
    # running[cut][lane] is what goes left. If there is a histogram in `source`, it is first filled from that.
    const Histogram* source
    const Histogram* running
    int64_t n
    const uint32_t* codes  # [cut][lane]. Without them, cut i is after bin i.
    bint missing_left
    # For cuts inside bins, the values on either side of each. Every lane then holds cuts of `inner_lane`.
    const double* inner_values
    int inner_lane


cdef inline void begin_cuts(
    const NodeStats* stats, const Split* best_so_far, Scratch scratch, GroupBest* best
) noexcept nogil:
    scratch.chunk.space.list.size, best.stats = 0, stats
    best.leading_score = best_so_far.score if best_so_far.score >= 0 else -INFINITY
    best.settled_order = best_so_far.order if best_so_far.score >= stats.unbeatable else INT64_MAX


cdef bint begin_group(
    const Search* search, const FeatureGroup* group, const Split* best_so_far, Scratch scratch, GroupBest* best
) noexcept nogil:
    """Return whether any of its features could beat `best_so_far`."""
    cdef int lane
    begin_cuts(search.stats, best_so_far, scratch, best)
    best.group, best.lanes, best.lanes_with_missing = group, 0, 0
    for lane in range(group.n_lanes):
        best.ranks[lane] = rank_in_play(search, group.features[lane])
        best.lanes |= (0 <= best.ranks[lane] <= best.settled_order >> 32) << lane
    return best.lanes and group.n_codes >= 2


cdef void end_group(const GroupBest* best, Scratch scratch, Split* found) noexcept nogil:
    """The first in order of those that tie with the top, whatever order they were found in. There may be none."""
    cdef const Split* cuts = <const Split*>scratch.chunk.space.list.block
    cdef int64_t i, n_cuts = scratch.chunk.space.list.size // sizeof(Split)
    cdef double top_score = 0
    for i in range(n_cuts):
        top_score = max(top_score, cuts[i].score)
    for i in range(n_cuts):
        if cuts[i].score >= top_score - best.stats.tie and (found.score < 0 or cuts[i].order < found.order):
            found[0] = cuts[i]


cdef inline double cutoff_for(const NodeStats* stats, double score) noexcept nogil:
    return max(score + stats.screen.offset - stats.screen.error, -FLT_MAX)


cdef inline int score_passing(
    GroupBest* best, const Cuts* cuts, const float* scores, double cutoff, Scratch scratch
) except -1 nogil:
    cdef const NodeStats* stats = best.stats
    cdef int32_t* cells = <int32_t*>take(&scratch, cuts.n * LANES * sizeof(int32_t))
    cdef double* sums = <double*>take(&scratch, stats.channels.n * sizeof(double))
    cdef double last_rows[LANES]
    cdef double known_left_rows, score, middle = 0
    cdef int64_t i, cell
    cdef int lane, direction
    cdef Split* split
    for lane in range(LANES):
        last_rows[lane] = 0

    for i in range(criterion_loops.select_passing(scores, cuts.n, cutoff, cells)):
        cell = cells[i]
        lane = cell % LANES if cuts.inner_values == NULL else cuts.inner_lane
        if best.ranks[lane] > best.settled_order >> 32 or scores[cell] < cutoff:
            continue
        read_sums(&stats.channels, cuts.running, cell, sums)
        known_left_rows = rows_in(&stats.channels, sums) - (
            stats.n_rows - best.known_rows[lane] if cuts.missing_left else 0
        )
        if known_left_rows == last_rows[lane]:  # An empty bin repeats the cut before it.
            continue
        last_rows[lane] = known_left_rows
        score = split_gain(stats, sums)
        poll(scratch, stats.channels.n * SCORED_CELLS)
        if score < 0 or score < best.leading_score - 2 * stats.tie:
            continue
        direction = direction_of(stats, best.group.features[lane])
        if direction and not sums_keep_order(stats, direction, sums, &middle):
            continue

        split = <Split*>append(&scratch.chunk.space.list, sizeof(Split))
        clear_split(
            split, best.group.features[lane], tie_order(best.ranks[lane], <int64_t>known_left_rows, cuts.missing_left)
        )
        split.score, split.divisor, split.middle = score, divisor_of(stats, weight_in(stats, sums)), middle
        split.rule.code = cell // LANES if cuts.codes == NULL else cuts.codes[cell]
        send_missing(&split.rule, best.lanes_with_missing >> lane & 1, cuts.missing_left)
        if cuts.inner_values != NULL:
            split.rule.cuts_bin = True
            split.rule.threshold = midway(cuts.inner_values[2 * cell], cuts.inner_values[2 * cell + 1])
        best.leading_score, cutoff = max(best.leading_score, score), max(cutoff, cutoff_for(stats, score))
        if score >= stats.unbeatable:
            best.settled_order = min(best.settled_order, split.order)
    return 0


cdef int score_cuts(GroupBest* best, const Cuts* cuts, Scratch scratch) except -1 nogil:
    """List the cuts that could win."""
    cdef const NodeStats* stats = best.stats
    cdef float* scores = <float*>take(&scratch, cuts.n * LANES * sizeof(float))
    cdef int lanes = best.lanes_with_missing if cuts.missing_left else best.lanes
    cdef double cutoff = cutoff_for(stats, best.leading_score)
    cdef double highest = criterion_loops.screen(
        stats, cuts.source, cuts.running, cuts.n, lanes if cuts.inner_values == NULL else ALL_LANES, cutoff, scores
    )
    poll(scratch, cuts.n * LANES * stats.channels.n)
    if highest < cutoff and not stats.screen.gives_limits:
        return 0
    score_passing(best, cuts, scores, max(cutoff, highest - stats.screen.error), scratch)
    # The screen does not know these two rules, so its highest score may belong to a cut that breaks one. Or to one
    # that is passed over as the mirror image of another, which a caller's gain need not score the same.
    if stats.limits.monotonic_cst != NULL or stats.limits.needs_positive_means or stats.criterion.custom != NULL:
        if best.leading_score + stats.screen.offset < highest - stats.screen.error / 2:
            score_passing(best, cuts, scores, cutoff_for(stats, best.leading_score), scratch)
    return 0


cdef int note_missing(GroupBest* best, Scratch scratch) except -1 nogil:
    """Find the lanes that have missing values from best.known."""
    cdef const Channels* channels = &best.stats.channels
    cdef double* sums = <double*>take(&scratch, channels.n * sizeof(double))
    cdef int lane
    for lane in range(best.group.n_lanes):
        read_sums(channels, &best.known, lane, sums)
        best.known_rows[lane] = rows_in(channels, sums)
        if best.known_rows[lane] < best.stats.n_rows:
            best.lanes_with_missing |= best.lanes & (1 << lane)
    return 0


cdef int note_known(GroupBest* best, const Histogram* running, Scratch* scratch) except -1 nogil:
    """Fill best.known from running sums over all the group's bins, and note the missing values."""
    new_histogram(&best.stats.channels, 1, scratch, &best.known)
    copy_last_bins(&best.stats.channels, best.group, running, &best.known)
    return note_missing(best, scratch[0])


cdef int try_both_sides(
    GroupBest* best, const Histogram* running, const uint32_t* codes, int64_t n_cuts, Scratch scratch
) except -1 nogil:
    """Try missing values on the right, which at the last cut leaves them alone, and then on the left."""
    cdef Cuts cuts = Cuts(NULL, running, n_cuts, codes, False, NULL, 0)
    score_cuts(best, &cuts, scratch)
    if best.lanes_with_missing:
        histogram_loops.add_missing(&best.stats.channels, &best.known, n_cuts, running)
        cuts.missing_left = True
        score_cuts(best, &cuts, scratch)
    return 0


cdef int by_histogram(GroupBest* best, const Histogram* stored, Scratch scratch) except -1 nogil:
    cdef const Channels* channels = &best.stats.channels
    cdef const FeatureGroup* group = best.group
    cdef Histogram running
    cdef Cuts cuts
    if stored == NULL:
        count_group(group, channels, best.stats.rows, False, &scratch, &running)
        stored = &running
    else:
        new_histogram(channels, group.n_codes, &scratch, &running)
    if not group.has_missing:
        cuts = Cuts(stored, &running, group.n_codes, NULL, False, NULL, 0)
        return score_cuts(best, &cuts, scratch)
    histogram_loops.accumulate(channels, stored, NULL, group.n_codes, &running)
    note_known(best, &running, &scratch)
    return try_both_sides(best, &running, NULL, group.n_codes, scratch)


cdef inline uint32_t* take_lanes(Scratch* scratch, int64_t n) except NULL nogil:
    return <uint32_t*>take(scratch, padded(n) * LANES * sizeof(uint32_t))


cdef uint32_t* pack_rows(GroupBest* best, Scratch* scratch) except NULL nogil:
    """Copy the node's codes together, and find its missing values from them."""
    cdef const NodeStats* stats = best.stats
    cdef uint32_t* packed = take_lanes(scratch, stats.n_rows)
    cdef uint32_t* last_bins
    cdef int lane
    bin_loops.pack_codes(best.group, stats.rows, stats.n_rows, packed)
    if best.group.has_missing:
        last_bins = take_lanes(scratch, 1)
        for lane in range(LANES):
            last_bins[lane] = best.group.n_bins[lane] - 1
        new_histogram(&stats.channels, 1, scratch, &best.known)
        histogram_loops.compare(&stats.channels, packed, last_bins, 1, &best.known)
        note_missing(best, scratch[0])
    return packed


cdef int by_comparison(GroupBest* best, Scratch scratch) except -1 nogil:
    """The cuts are the rows' own codes or, where those are fewer, all the codes."""
    cdef const NodeStats* stats = best.stats
    cdef uint32_t* packed = pack_rows(best, &scratch)
    cdef uint32_t* cuts = packed
    cdef int64_t i, n_cuts = min(stats.n_rows, best.group.n_codes)
    cdef Histogram running
    if n_cuts < stats.n_rows:
        cuts = take_lanes(&scratch, n_cuts)
        for i in range(n_cuts * LANES):
            cuts[i] = i // LANES
    new_histogram(&stats.channels, n_cuts, &scratch, &running)
    histogram_loops.compare(&stats.channels, packed, cuts, n_cuts, &running)
    return try_both_sides(best, &running, cuts, n_cuts, scratch)


cdef int by_sorting(GroupBest* best, Scratch scratch) except -1 nogil:
    cdef const NodeStats* stats = best.stats
    cdef const Channels* channels = &stats.channels
    cdef const uint32_t* packed = pack_rows(best, &scratch)
    cdef int64_t i, k, n_cuts, n = stats.n_rows, n_lanes = best.group.n_lanes
    # Each lane's rows as code << 32 | position, then the sort's spare room.
    cdef uint64_t* items = <uint64_t*>take(&scratch, (n_lanes + 1) * n * sizeof(uint64_t))
    cdef int32_t* class_of = <int32_t*>take(&scratch, n * sizeof(int32_t))
    cdef uint32_t* cuts = take_lanes(&scratch, CHUNK_CUTS)
    cdef int64_t cursors[LANES]
    cdef Histogram running, carry
    cdef int lane

    for k in range(stats.n_scored if channels.by_class else 0):
        for i in range(scored_channels(stats)[k].start, scored_channels(stats)[k].stop):
            class_of[i] = k
    for lane in range(n_lanes):
        cursors[lane] = n
        if best.lanes >> lane & 1:
            cursors[lane] = 0
            for i in range(n):
                items[lane * n + i] = <uint64_t>packed[i * LANES + lane] << 32 | <uint64_t>i
            sort_by_high_half(items + lane * n, items + n_lanes * n, n)

    new_histogram(channels, CHUNK_CUTS, &scratch, &running)
    new_histogram(channels, 1, &scratch, &carry)
    clear_histogram(channels, channels.n, &carry, 1)
    while True:
        clear_histogram(channels, channels.n, &running, min(n, <int64_t>CHUNK_CUTS))
        n_cuts = 0
        for lane in range(n_lanes):
            if cursors[lane] < n:
                k = count_sorted_rows(
                    channels, items + lane * n, n, class_of, lane, CHUNK_CUTS, &running, cuts, &cursors[lane]
                )
                n_cuts = max(n_cuts, k)
        if n_cuts == 0:
            return 0
        histogram_loops.accumulate(channels, &running, &carry, n_cuts, &running)
        try_both_sides(best, &running, cuts, n_cuts, scratch)


cdef Method cheapest_method(const NodeStats* stats, const FeatureGroup* group, bint is_counted) noexcept nogil:
    cdef const Channels* channels = &stats.channels
    cdef double n = stats.n_rows, n_cuts = min(stats.n_rows, group.n_codes), screen = stats.screen.cost
    cdef int64_t n_real = channels.n_counts < channels.n if channels.by_class else channels.n - 1  # For each row.
    cdef double comparison = n * PACK_COST + n_cuts * (n * (COMPARE_COST + n_real * COMPARE_REAL_COST) + screen)
    cdef double sort_cost = SORT_COST + max(n_real - 1, 0) * SORT_REAL_COST
    cdef double sorting = n * sort_cost + n_cuts * (2 * channels.n_slots + screen)
    cdef double histogram = group.n_codes * (channels.n_slots + screen)
    if not is_counted:
        histogram += n * COUNT_COST * (1 + n_real) + group.n_codes * channels.n_slots
    if not is_narrow(group) and group.n_codes * channels.n_slots > MAX_PLANE_BINS:
        histogram = INFINITY
    if comparison <= min(histogram, sorting):
        return COMPARISON
    return HISTOGRAM if histogram <= sorting else SORTING


cdef int search_thresholds(
    const Search* search, const FeatureGroup* group, const Histogram* stored, const Split* best_so_far, Scratch scratch,
    Split* found
) except -1 nogil:
    cdef Method method = search.params.method
    cdef GroupBest best
    if not begin_group(search, group, best_so_far, scratch, &best):
        return 0
    if method == CHEAPEST:
        method = cheapest_method(search.stats, group, stored != NULL)
    if method == HISTOGRAM or search.stats.rows == NULL:
        by_histogram(&best, stored, scratch)
    elif method == COMPARISON:
        by_comparison(&best, scratch)
    else:
        by_sorting(&best, scratch)
    end_group(&best, scratch, found)
    return 0
