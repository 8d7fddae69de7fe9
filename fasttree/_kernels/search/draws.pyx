"""The random splitter: one split of each feature, drawn from the node's seed."""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memset

from fasttree._kernels.base.buffers cimport reserve
from fasttree._kernels.base.seeds cimport derive_seed, draw_below
from fasttree._kernels.base.sorting cimport Keyed, sort_by_key
from fasttree._kernels.base.structs cimport ABSOLUTE, ONE_VS_REST, Planes, rank_in_play
from fasttree._kernels.counting.histogram cimport stored_planes
from fasttree._kernels.counting.levels cimport gather_levels
from fasttree._kernels.counting.medians cimport absolute_gain
from fasttree._kernels.counting.tally cimport add_up_marked
from fasttree._kernels.counting.values cimport (
    MAX_OPENED_BINS,
    Found,
    cut_at,
    read_bin_tops,
    read_narrow_codes,
    read_source,
)
from fasttree._kernels.search.absolute cimport absolute_gain_of_levels
from fasttree._kernels.search.criteria cimport (
    beats,
    direction_of,
    information_of,
    no_split,
    split_gain,
    sums_keep_order,
    tie_order,
    weight_in,
)


cdef inline uint64_t split_seed(const Job* job, const Tally* tally, int64_t feature) noexcept nogil:
    return derive_seed(tally.node.seed, 2 + job.n_features + feature)


cdef inline double draw_between(uint64_t bits, double lowest, double highest) noexcept nogil:
    """Uniform from `lowest` up to but not including `highest`. An infinity is parted from the rest."""
    cdef double share = (bits >> 11) / <double>(<uint64_t>1 << 53)
    cdef double drawn = lowest * (1 - share) + highest * share
    if lowest == -INFINITY or highest == INFINITY:
        drawn = -DBL_MAX if lowest == -INFINITY else DBL_MAX
    return drawn if lowest <= drawn < highest else lowest


cdef inline void add_up_levels(
    const Tally* tally, const Levels* levels, const uint8_t* goes_left, double* sums
) noexcept nogil:
    cdef int64_t k, level
    memset(sums, 0, tally.n_layers * sizeof(double))
    for level in range(levels.n):
        for k in range(tally.n_layers):
            sums[k] += goes_left[level] * levels.sums[level * tally.n_layers + k]


cdef double gain_of_sides(
    const Tally* tally, const Levels* levels, const uint8_t* goes_left, int direction, Scratch* scratch, Split* split
) except -2 nogil:
    if tally.criterion == ABSOLUTE:
        return absolute_gain(tally, goes_left, direction, scratch, &split.middle)
    cdef double* sums = <double*>reserve(&scratch.sums, tally.n_layers * sizeof(double))
    cdef double total
    if tally.rows == NULL:
        add_up_levels(tally, levels, goes_left, sums)
    else:
        add_up_marked(tally, goes_left, sums)
    total, split.information = split_gain(tally, sums), information_of(tally, weight_in(tally, sums))
    return total if total < 0 or not direction or sums_keep_order(tally, direction, sums, &split.middle) else -1


cdef inline bint spans_few_bins(const Found* found, uint8_t missing) noexcept nogil:
    cdef uint8_t code, lowest = missing, highest = 0
    cdef int64_t i
    for i in range(found.n):
        code = found.codes[i]
        lowest, highest = min(lowest, code), max(highest, <uint8_t>(code if code != missing else 0))
    return highest - lowest < MAX_OPENED_BINS


cdef int list_values(
    const Job* job, const Tally* tally, const Group* group, int lane, Scratch* scratch, Levels* levels, Found* found
) except -1 nogil:
    """Each row's value or, where the rows are elsewhere, each occupied bin's. Return 1 if bins were opened."""
    if tally.rows != NULL:
        read_narrow_codes(group, lane, tally.rows, tally.n_rows, scratch, found)
        if group.is_coarse and (not job.bins_choose_feature or spans_few_bins(found, group.n_bins[lane])):
            read_source(job, group.features[lane], tally.rows, scratch, found)
            return 1
        return read_bin_tops(group, lane, tally.rows, scratch, found)
    cdef Planes planes = stored_planes(job, group, tally.node.histogram)
    gather_levels(job, tally, group, &planes, lane, scratch, levels)
    if levels.has_missing:
        levels.highest[levels.n - 1] = NAN
    found[0] = Found(levels.n, NULL, NULL, levels.highest)
    return 0


cdef int draw_threshold(
    const Job* job, const Tally* tally, const Group* group, Scratch* scratch, Split* split
) except -1 nogil:
    cdef Levels levels
    cdef Found found
    cdef bint is_opened = list_values(job, tally, group, split.lane, scratch, &levels, &found)
    cdef int64_t i, n_missing = 0, n = found.n, feature = group.features[split.lane]
    cdef uint8_t* goes_left = <uint8_t*>reserve(&scratch.row_sides, n)
    cdef uint64_t bits = split_seed(job, tally, feature)
    cdef double lowest = INFINITY, highest = -INFINITY, threshold = INFINITY
    cdef const double* values = found.values
    for i in range(n):
        lowest = values[i] if values[i] < lowest else lowest
        highest = values[i] if values[i] > highest else highest
    for i in range(n if group.has_missing else 0):
        n_missing += isnan(values[i]) != 0

    split.saw_missing = n_missing > 0
    if lowest < highest:
        threshold, split.missing_left = draw_between(bits, lowest, highest), split.saw_missing and bits & 1
        cut_at(group, threshold, split)
        if split.cuts_bin and not is_opened:  # The top of that bin is above the threshold, so all of it goes right.
            split.code, split.cuts_bin = split.code - 1, False
    elif 0 < n_missing < n:
        split.code = group.n_bins[split.lane] - 1
    else:
        return 0
    for i in range(n):
        goes_left[i] = not values[i] > threshold if split.missing_left else values[i] <= threshold
    split.gain = gain_of_sides(tally, &levels, goes_left, direction_of(tally, feature), scratch, split)
    return 0


cdef int draw_thresholds(
    const Job* job, const Tally* tally, const Group* group, Scratch* scratch, Split* best
) except -1 nogil:
    """The best of one threshold per feature, drawn evenly from its range. Missing values take a random side."""
    cdef Split split
    cdef int32_t rank
    cdef int lane
    best[0] = no_split()
    for lane in range(group.n_lanes):
        rank = rank_in_play(tally, group.features[lane])
        if rank >= 0:
            split = no_split()
            split.lane, split.order = lane, tie_order(rank, 0, False)
            draw_threshold(job, tally, group, scratch, &split)
            if beats(tally, &split, best):
                best[0] = split
    return 0


cdef double draw_levels(
    const Job* job, const Tally* tally, int64_t feature, const Levels* levels, Scratch* scratch
) except -2 nogil:
    """The gain of a random level, or a random subset, against the rest."""
    cdef uint64_t seed = split_seed(job, tally, feature)
    cdef int64_t level, n_left = 0, chosen = draw_below(seed, levels.n)
    cdef double* left = <double*>reserve(&scratch.sums, tally.n_layers * sizeof(double))
    cdef bint is_single = job.categorical_shape == ONE_VS_REST
    while not 0 < n_left < levels.n:
        seed, n_left = derive_seed(seed, levels.n), 0
        for level in range(levels.n):
            levels.sides[level] = level == chosen if is_single else derive_seed(seed, level) & 1
            n_left += levels.sides[level]
    if tally.criterion == ABSOLUTE:
        return absolute_gain_of_levels(tally, levels, scratch)
    add_up_levels(tally, levels, levels.sides, left)
    return split_gain(tally, left)


cdef int draw_cuts(
    const Job* job, const Tally* tally, int64_t feature, double low, double high, int64_t n, Scratch* scratch,
    double* cuts
) except -1 nogil:
    """Thresholds drawn evenly from a range, in order."""
    cdef Keyed* items = <Keyed*>reserve(&scratch.level_order, 2 * n * sizeof(Keyed))
    cdef int64_t i
    for i in range(n):
        items[i] = Keyed(draw_between(derive_seed(split_seed(job, tally, feature), i), low, high), i)
    sort_by_key(items, items + n, n)
    for i in range(n):
        cuts[i] = items[i].key
    return 0
