"""Search a feature's categories, and believe only the gain that chance does not explain.

By chance alone, the squared error between K categories is K - 1 times the target's variance. That is the test under
every criterion. Sizes are in independent rows, of which uneven weights and a bootstrap's repeats make fewer.
docs/splits.md states the rules, and benchmarks/categories.py measures them.
"""

from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memset

from fasttree._kernels.base.buffers cimport reserve
from fasttree._kernels.base.structs cimport ABSOLUTE, MEANS, MULTIWAY, ONE_VS_REST, SUBSET
from fasttree._kernels.counting.levels cimport sums_of
from fasttree._kernels.search.absolute cimport best_absolute_cut, best_absolute_levels
from fasttree._kernels.search.criteria cimport weight_in
from fasttree._kernels.search.draws cimport draw_levels
from fasttree._kernels.search.subsets cimport best_cut, best_single, best_subset
from fasttree._kernels.shapes.branching cimport best_shape


cdef enum:
    # This many categories can fit little noise. They are never pooled, and can always split a node.
    FEW_CATEGORIES = 8
    # So can a column of this many, even with one row for each: the table may be one to look answers up in.
    MAX_LOOKUP_CATEGORIES = 64
    # The least size that keeps a category out of a pool. One row that a bootstrap repeats does not reach it.
    MIN_COMMON_SIZE = 8
    # Categories recur in a node if half of its rows repeat one, or if this many do and one more in so many.
    MIN_REPEATS = 32
    ROWS_PER_REPEAT = 16
    # A cut lists the categories that its node lacks too, unless that takes more than this for each row.
    MAX_LISTED_PER_ROW = 8

# In variances. At pi / 2 a subset would pay just what it gains on normal noise, and at 2 the share left would be
# what its means gain on new rows. Between those, public tables favour more and simulated ones less.
cdef double CATEGORY_COST = 1.8
# The share of its gain that is left to a split which is only to win where no other gains.
cdef double LAST_RESORT = 2.0 ** -10


cdef struct Evidence:
    double belief  # The share of a split's gain that is believed; 0 if chance explains it.
    int64_t n_pooled  # The rare categories that are better kept together.
    int32_t* places  # By category: its place among those that stay apart, or that of the pool, which is last.


cdef struct SizeClass:
    # Categories of about one size, in independent rows. The sum of each scored layer follows.
    double n_categories
    double size
    double squares  # Over the categories: their sums squared, over their size.


cdef inline int64_t class_doubles(const Tally* tally) noexcept nogil:
    return sizeof(SizeClass) // sizeof(double) + tally.n_scored


cdef inline SizeClass* class_at(const Tally* tally, double* table, int64_t i) noexcept nogil:
    return <SizeClass*>(table + i * class_doubles(tally))


cdef inline double* class_sums(const SizeClass* own) noexcept nogil:
    return <double*>(own + 1)


cdef inline int32_t class_of(double size) noexcept nogil:
    """0 for the rarest, and one more for each doubling."""
    cdef int32_t number = 0
    while size >= <double>MIN_COMMON_SIZE:
        number, size = number + 1, size / 2
    return number


cdef double sum_signs(const Tally* tally, const Levels* levels) noexcept nogil:
    """Put the signs of the errors in place of the targets' sums, which medians do not need. Return their variance."""
    cdef double weight, sign, total, squares, variance = 0
    cdef const double* errors
    cdef int64_t i, k
    for k in range(tally.first_scored, tally.first_scored + tally.n_scored):
        errors, total, squares = tally.layers[k].values, 0, 0
        for i in range(levels.n):
            sums_of(tally, levels, i)[k] = 0
        for i in range(tally.n_rows):
            weight = 1 if tally.weight_layer == NULL else tally.weight_layer.values[i]
            sign = (errors[i] > 0) - (errors[i] < 0)
            sums_of(tally, levels, levels.row_levels[i])[k] += sign * weight
            total, squares = total + sign * weight, squares + sign * sign * weight
        variance += (squares - total * total / tally.weight) / tally.weight
    return variance


cdef void sort_by_size(
    const Tally* tally, const Levels* levels, int32_t last_class, double* table, double* by_row, int32_t* classes
) noexcept nogil:
    cdef const double* sums
    cdef SizeClass* own
    cdef double size, value, squares
    cdef int64_t i, k, first = tally.first_scored
    for k in range(tally.n_scored):
        by_row[k] = 1 / tally.layers[first + k].row_weight
    for i in range(levels.n):
        sums, size, squares = sums_of(tally, levels, i), 0, 0
        for k in range(tally.n_scored):
            value = sums[first + k] * by_row[k]
            size, squares = size + value, squares + value * value
        if tally.kind == MEANS:
            size = weight_in(tally, sums) * by_row[0]
        classes[i] = min(class_of(size), last_class) if last_class else 0
        own = class_at(tally, table, classes[i])
        own.n_categories += 1
        own.size += size
        own.squares += squares / size
        for k in range(tally.n_scored):
            class_sums(own)[k] += sums[first + k] * by_row[k]


cdef inline double squares_if_pooled(const Tally* tally, const SizeClass* own) noexcept nogil:
    cdef double squares = 0
    cdef int64_t k
    for k in range(tally.n_scored):
        squares += class_sums(own)[k] * class_sums(own)[k]
    return squares / own.size


cdef inline double spread_along_split(const Tally* tally, const SizeClass* whole) noexcept nogil:
    """Chance spreads over many classes, of which a split follows one contrast: the norm of their covariance."""
    cdef double share, squares = 0, total = 0
    cdef int64_t k
    for k in range(tally.n_scored):
        share = class_sums(whole)[k] / whole.size
        total += share * share * (1 - share) * (1 - share) + 2 * share * share * squares
        squares += share * share
    return sqrt(total)


cdef inline double find_noise_share(
    const Tally* tally, const SizeClass* whole, double between, double variance
) noexcept nogil:
    """The variance within the categories over the node's, drawn towards 1 where few rows repeat a category."""
    cdef double n_repeats = whole.size - whole.n_categories
    if n_repeats <= 0 or variance <= 0:
        return 1
    cdef double share = min(max(whole.size - between / variance, 0) / n_repeats, 1)
    if tally.kind != MEANS:  # Rows of a common class agree by chance.
        n_repeats *= min(2 * variance, 1)
    return (share * n_repeats + <double>MIN_REPEATS) / (n_repeats + <double>MIN_REPEATS)


cdef int weigh_evidence(
    const Tally* tally, const Levels* levels, double penalty, bint may_pool, Scratch* scratch, Evidence* evidence
) except -1 nogil:
    """Pool the categories up to whichever size leaves the most evidence, and find the belief in what is left."""
    cdef int32_t i, last_pooled = -1, n_classes = 1 + (class_of(tally.n_rows) if may_pool else 0)
    cdef int64_t width = class_doubles(tally), size = (n_classes + 1) * width * sizeof(double)
    cdef double* table = <double*>memset(reserve(&scratch.size_classes, size), 0, size)
    cdef int32_t* places = <int32_t*>reserve(&scratch.pool_places, levels.n * sizeof(int32_t))
    cdef double variance = sum_signs(tally, levels) if tally.criterion == ABSOLUTE else tally.variance
    cdef SizeClass* pool
    cdef int64_t k, n_apart = 0
    sort_by_size(tally, levels, n_classes - 1, table, table + n_classes * width, places)
    # Each class comes to hold the smaller ones too.
    for k in range((n_classes - 1) * width):
        table[width + k] += table[k]

    cdef const SizeClass* whole = class_at(tally, table, n_classes - 1)
    cdef double unsplit = squares_if_pooled(tally, whole), unit = variance
    if tally.kind != MEANS:
        variance = 1 - unsplit / whole.size
        unit = spread_along_split(tally, whole)
    cdef double between, n_categories, n_lone, charged, shown, believed, most_believed = 0
    cdef double noise_share = find_noise_share(tally, whole, whole.squares - unsplit, variance)
    evidence[0] = Evidence(0, 0, places)
    for i in range(-1, n_classes - 1):
        between, n_categories, pool = whole.squares - unsplit, levels.n, class_at(tally, table, max(i, 0))
        if i >= 0:
            if not 1 < pool.n_categories < levels.n:
                continue
            between += squares_if_pooled(tally, pool) - pool.squares
            n_categories -= pool.n_categories - 1
        shown = between - (n_categories - 1) * (variance - unit)
        # At least so many categories have one row, which says nothing of the next. They pay in full.
        n_lone = max(2 * levels.n - tally.n_distinct_rows, 0) if i < 0 else 0
        charged = max(n_categories - <double>FREE_CATEGORIES, 0) * (noise_share + (1 - noise_share) * n_lone / levels.n)
        believed = shown - penalty * CATEGORY_COST * charged * unit
        if believed > most_believed:
            most_believed, last_pooled = believed, i
            evidence.belief, evidence.n_pooled = believed / shown, <int64_t>pool.n_categories if i >= 0 else 0
    for k in range(levels.n if evidence.n_pooled else 0):
        if places[k] > last_pooled:
            places[k], n_apart = n_apart, n_apart + 1
        else:
            places[k] = levels.n - evidence.n_pooled
    return 0


cdef int pool_categories(
    const Tally* tally, const Levels* levels, const Evidence* evidence, Scratch* scratch, Levels* pooled
) except -1 nogil:
    """The levels for a search of subsets, with the rare ones as one."""
    cdef int64_t i, k, n = levels.n - evidence.n_pooled + 1, size = n * tally.n_layers * sizeof(double)
    cdef uint32_t* row_levels = NULL
    memset(pooled, 0, sizeof(Levels))
    pooled.n, pooled.sides = n, <uint8_t*>reserve(&scratch.pool_sides, n)
    pooled.sums = <double*>memset(reserve(&scratch.pool_sums, size), 0, size)
    for i in range(levels.n):
        for k in range(tally.n_layers):
            sums_of(tally, pooled, evidence.places[i])[k] += sums_of(tally, levels, i)[k]
    if tally.criterion == ABSOLUTE:
        pooled.row_levels = row_levels = <uint32_t*>reserve(&scratch.pool_rows, tally.n_rows * sizeof(uint32_t))
        for i in range(tally.n_rows):
            row_levels[i] = evidence.places[levels.row_levels[i]]
    return 0


cdef double search_plainly(
    const Job* job, const Tally* tally, int64_t feature, Levels* levels, double share, double to_beat, Scratch* scratch
) except -2 nogil:
    """A share of what the textbook search gains."""
    cdef bint is_single = job.categorical_shape == ONE_VS_REST
    cdef double gain
    if job.categorical_shape == MULTIWAY:
        gain = best_shape(job, tally, feature, levels, True, to_beat / share, scratch)
    elif job.is_random:
        gain = draw_levels(job, tally, feature, levels, scratch)
    elif tally.criterion == ABSOLUTE:
        gain = best_absolute_levels(tally, levels, is_single, scratch)
    elif is_single:
        gain = best_single(tally, levels, scratch)
    else:
        gain = best_subset(tally, levels, to_beat / share, scratch)
    return gain if gain < 0 else gain * share


cdef double search_believed(
    const Job* job, const Tally* tally, int64_t feature, Levels* levels, double least, double to_beat, Scratch* scratch
) except -2 nogil:
    """The share of the textbook search's gain that is believed, which is at least `least`."""
    cdef bint may_pool = levels.n > FEW_CATEGORIES and job.categorical_shape != MULTIWAY
    cdef Evidence evidence
    cdef Levels pooled
    cdef int64_t i
    weigh_evidence(tally, levels, job.category_penalty, may_pool, scratch, &evidence)
    cdef double belief = max(evidence.belief, least)
    if belief == 0:
        return -1
    if not evidence.n_pooled or job.categorical_shape != SUBSET:
        return search_plainly(job, tally, feature, levels, belief, to_beat, scratch)
    pool_categories(tally, levels, &evidence, scratch, &pooled)
    cdef double gain = search_plainly(job, tally, feature, &pooled, belief, to_beat, scratch)
    for i in range(levels.n if gain >= 0 else 0):
        levels.sides[i] = pooled.sides[evidence.places[i]]
    return gain


cdef inline bint categories_recur(const Tally* tally, const Levels* levels) noexcept nogil:
    """Whether a new row in the node would fairly often have a category that the node knows."""
    cdef int64_t n_rows = tally.n_distinct_rows, n_repeats = n_rows - levels.n
    return 2 * n_repeats >= n_rows or n_repeats >= MIN_REPEATS + n_rows // ROWS_PER_REPEAT


cdef double search_categories(
    const Job* job, const Tally* tally, const Group* group, int lane, Levels* levels, double to_beat, Scratch* scratch
) except -2 nogil:
    """Fill the levels' sides or branches, and return the gain that is believed, or -1. It may give up below `to_beat`.

    Random subsets, single categories and cuts of the categories' order have no more freedom than a number's
    thresholds. So they count in full, provided that the categories recur.
    """
    cdef int64_t feature = group.features[lane], n_categories = group.n_bins[lane]
    levels.sides = <uint8_t*>reserve(&scratch.level_sides, levels.n)
    if not job.category_penalty:
        return search_plainly(job, tally, feature, levels, 1, to_beat, scratch)
    cdef bint are_few = levels.n <= FEW_CATEGORIES, picks_subset = job.categorical_shape == SUBSET and not job.is_random
    cdef bint recur = n_categories <= FEW_CATEGORIES or categories_recur(tally, levels)
    cdef bint are_ids = n_categories > MAX_LOOKUP_CATEGORIES and (
        (tally.n_distinct_rows - levels.n) * ROWS_PER_REPEAT < tally.n_distinct_rows
    )
    cdef double least = LAST_RESORT if are_few or not are_ids else 0
    if are_few and not recur:
        return search_plainly(job, tally, feature, levels, least, to_beat, scratch)
    if levels.n <= FREE_CATEGORIES or (recur and not picks_subset and job.categorical_shape != MULTIWAY):
        return search_plainly(job, tally, feature, levels, 1, to_beat, scratch)
    if not picks_subset:
        return search_believed(job, tally, feature, levels, least, to_beat, scratch)

    cdef double gain = search_believed(job, tally, feature, levels, 0, to_beat, scratch), share = 1 if recur else least
    if share == 0:
        return gain
    if tally.criterion == ABSOLUTE:
        gain = best_absolute_cut(tally, levels, gain / share, scratch)
    else:
        gain = best_cut(tally, levels, gain / share, to_beat / share, scratch)
    return gain * share if gain >= 0 else -1


cdef int64_t find_boundary(
    const Job* job, const Tally* tally, int64_t n_categories, const Levels* levels
) noexcept nogil:
    """If the sides are a cut that absent categories are to follow too, the first code after it. Else 0."""
    cdef int64_t i, boundary = 0
    if not job.category_penalty or job.categorical_shape != SUBSET or levels.n <= FEW_CATEGORIES:
        return 0
    for i in range(1, levels.n - levels.has_missing):
        if levels.sides[i] != levels.sides[i - 1]:
            if boundary:
                return 0
            boundary = (<int64_t>levels.codes[i - 1] + levels.codes[i]) // 2 + 1
    return boundary if n_categories <= MAX_LISTED_PER_ROW * tally.n_distinct_rows else 0
