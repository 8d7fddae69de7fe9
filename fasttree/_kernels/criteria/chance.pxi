# How much of what a feature's categories gain is more than chance.
#
# By chance alone, the squared error between K categories is K - 1 times the target's variance. That is the test under
# every criterion. Sizes are in independent rows, of which uneven weights and a bootstrap's repeats make fewer.

cdef enum:
    # The least size that keeps a category out of a pool. One row that a bootstrap repeats does not reach it.
    MIN_COMMON_SIZE = 8

# In variances. At pi / 2 a subset would pay just what it gains on normal noise, and at 2 the share left would be
# what its means gain on new rows. Between those, public tables favour more and simulated ones less.
cdef double CATEGORY_COST = 1.8


cdef struct Tier:
    # Categories of about one size, in independent rows. The sum of each scored channel follows.
    double n_categories
    double size
    double squares  # Over the categories: their sums squared, over their size.


cdef inline int64_t tier_doubles(const NodeStats* stats) noexcept nogil:
    return sizeof(Tier) // sizeof(double) + stats.n_scored


cdef inline Tier* tier_at(const NodeStats* stats, double* table, int64_t i) noexcept nogil:
    return <Tier*>(table + i * tier_doubles(stats))


cdef inline double* tier_sums(const Tier* own) noexcept nogil:
    return <double*>(own + 1)


cdef inline int32_t tier_of(double size) noexcept nogil:
    """0 for the rarest, and one more for each doubling."""
    cdef int32_t number = 0
    while size >= <double>MIN_COMMON_SIZE:
        number, size = number + 1, size / 2
    return number


cdef double sum_signs(const NodeStats* stats, const FeatureHistogram* bins) noexcept nogil:
    """Put the signs of the errors in place of the targets' sums, which medians do not need. Return their variance."""
    cdef double weight, sign, total, squares, variance = 0
    cdef const double* errors
    cdef int64_t i, k
    for k in range(stats.first_scored, stats.first_scored + stats.n_scored):
        errors, total, squares = stats.channels.at[k].values, 0, 0
        for i in range(bins.n):
            sums_of(bins, i)[k] = 0
        for i in range(stats.n_rows):
            weight = 1 if stats.weight_channel == NULL else stats.weight_channel.values[i]
            sign = (errors[i] > 0) - (errors[i] < 0)
            sums_of(bins, bins.row_bins[i])[k] += sign * weight
            total, squares = total + sign * weight, squares + sign * sign * weight
        variance += (squares - total * total / stats.weight) / stats.weight
    return variance


cdef void sort_by_size(
    const NodeStats* stats, const FeatureHistogram* bins, int32_t last_tier, double* table, double* by_row,
    int32_t* tiers
) noexcept nogil:
    cdef const double* sums
    cdef Tier* own
    cdef double size, value, squares
    cdef int64_t i, k, first = stats.first_scored
    for k in range(stats.n_scored):
        by_row[k] = 1 / stats.channels.at[first + k].row_weight
    for i in range(bins.n):
        sums, size, squares = sums_of(bins, i), 0, 0
        for k in range(stats.n_scored):
            value = sums[first + k] * by_row[k]
            size, squares = size + value, squares + value * value
        if not stats.channels.by_class:
            size = weight_in(stats, sums) * by_row[0]
        tiers[i] = min(tier_of(size), last_tier) if last_tier else 0
        own = tier_at(stats, table, tiers[i])
        own.n_categories += 1
        own.size += size
        own.squares += squares / size
        for k in range(stats.n_scored):
            tier_sums(own)[k] += sums[first + k] * by_row[k]


cdef inline double squares_if_pooled(const NodeStats* stats, const Tier* own) noexcept nogil:
    cdef double squares = 0
    cdef int64_t k
    for k in range(stats.n_scored):
        squares += tier_sums(own)[k] * tier_sums(own)[k]
    return squares / own.size


cdef inline double spread_along_split(const NodeStats* stats, const Tier* whole) noexcept nogil:
    """Chance spreads over many classes, of which a split follows one contrast: the norm of their covariance."""
    cdef double share, squares = 0, total = 0
    cdef int64_t k
    for k in range(stats.n_scored):
        share = tier_sums(whole)[k] / whole.size
        total += share * share * (1 - share) * (1 - share) + 2 * share * share * squares
        squares += share * share
    return sqrt(total)


cdef inline double find_noise_share(
    const NodeStats* stats, const Tier* whole, double between, double variance
) noexcept nogil:
    """The variance within the categories over the node's, drawn towards 1 where few rows repeat a category."""
    cdef double n_repeats = whole.size - whole.n_categories
    if n_repeats <= 0 or variance <= 0:
        return 1
    cdef double share = min(max(whole.size - between / variance, 0) / n_repeats, 1)
    if stats.channels.by_class:  # Rows of a common class agree by chance.
        n_repeats *= min(2 * variance, 1)
    return (share * n_repeats + <double>MIN_REPEATS) / (n_repeats + <double>MIN_REPEATS)


cdef int weigh_evidence(
    const NodeStats* stats, const FeatureHistogram* bins, double penalty, bint may_pool, Scratch scratch,
    Evidence* evidence
) except -1 nogil:
    """Pool the categories up to whichever size leaves the most evidence, and find the belief in what is left."""
    cdef int32_t i, last_pooled = -1, n_tiers = 1 + (tier_of(stats.n_rows) if may_pool else 0)
    cdef int64_t width = tier_doubles(stats)
    cdef double* table = <double*>take_zeros(&scratch, (n_tiers + 1) * width * sizeof(double))
    cdef int32_t* places = evidence.places
    cdef double variance = stats.variance if stats.criterion.is_additive else sum_signs(stats, bins)
    cdef Tier* pool
    cdef int64_t k, n_apart = 0
    sort_by_size(stats, bins, n_tiers - 1, table, table + n_tiers * width, places)
    # Each tier comes to hold the smaller ones too.
    for k in range((n_tiers - 1) * width):
        table[width + k] += table[k]

    cdef const Tier* whole = tier_at(stats, table, n_tiers - 1)
    cdef double unsplit = squares_if_pooled(stats, whole), unit = variance
    if stats.channels.by_class:
        variance = 1 - unsplit / whole.size
        unit = spread_along_split(stats, whole)
    cdef double between, n_categories, n_lone, charged, shown, believed, most_believed = 0
    cdef double noise_share = find_noise_share(stats, whole, whole.squares - unsplit, variance)
    evidence[0] = Evidence(0, 0, places)
    for i in range(-1, n_tiers - 1):
        between, n_categories, pool = whole.squares - unsplit, bins.n, tier_at(stats, table, max(i, 0))
        if i >= 0:
            if not 1 < pool.n_categories < bins.n:
                continue
            between += squares_if_pooled(stats, pool) - pool.squares
            n_categories -= pool.n_categories - 1
        shown = between - (n_categories - 1) * (variance - unit)
        # At least so many categories have one row, which says nothing of the next. They pay in full.
        n_lone = max(2 * bins.n - stats.n_distinct_rows, 0) if i < 0 else 0
        charged = max(n_categories - <double>FREE_CATEGORIES, 0) * (noise_share + (1 - noise_share) * n_lone / bins.n)
        believed = shown - penalty * CATEGORY_COST * charged * unit
        if believed > most_believed:
            most_believed, last_pooled = believed, i
            evidence.belief, evidence.n_pooled = believed / shown, <int64_t>pool.n_categories if i >= 0 else 0
    for k in range(bins.n if evidence.n_pooled else 0):
        if places[k] > last_pooled:
            places[k], n_apart = n_apart, n_apart + 1
        else:
            places[k] = bins.n - evidence.n_pooled
    return 0
