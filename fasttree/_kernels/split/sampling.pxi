# Draw a node's features, in an order that its seed alone decides.

cdef enum:
    # Among a sparse table's many features each draw misses the cache, so it is fetched this many draws ahead.
    AHEAD_DRAWS = 12


cdef int begin_sample(int64_t n_features, FeatureSampler* sampler) except -1 nogil:
    cdef int64_t i, feature, n = n_features
    if sampler.order == NULL:
        sampler.order = <int32_t*>reserve(&sampler.memory, 6 * n * sizeof(int32_t))
        sampler.ranks, sampler.picked, sampler.groups = sampler.order + n, sampler.order + 2 * n, sampler.order + 3 * n
        sampler.held, sampler.ranked = sampler.order + 4 * n, sampler.order + 5 * n
        for feature in range(n):
            sampler.order[feature], sampler.ranks[feature] = feature, -1
    for i in range(sampler.n_drawn):
        feature, sampler.order[i] = sampler.order[i], i
        if feature >= sampler.n_drawn:
            sampler.order[feature] = feature
    for i in range(sampler.n_ranked):
        sampler.ranks[sampler.ranked[i]] = -1
    sampler.n_drawn = sampler.n_ranked = 0
    return 0


cdef inline bint is_picked(const Search* search, const FeatureGroup* group) noexcept nogil:
    """Whether a drawn feature leaves its group, for pick_group. With stored histograms, groups are searched whole."""
    cdef const SplitParams* params = search.params
    if search.histogram.layout.n_bins or not is_narrow(group) or not search.stats.criterion.is_additive:
        return False
    if group.is_coarse and params.opening != NEAR_BEST_EDGE:
        return False
    return group.is_categorical or (params.numeric_shape == THRESHOLD and not params.is_random)


cdef inline void list_group(int32_t g, int32_t* groups, int64_t* n_groups) noexcept nogil:
    cdef int64_t i
    for i in range(n_groups[0]):
        if groups[i] == g:
            return
    groups[n_groups[0]] = g
    n_groups[0] += 1


cdef inline bint has_one_code(const Search* search, uint64_t place) noexcept nogil:
    cdef const NodeStats* stats = search.stats
    cdef Histogram stored
    if stats.rows != NULL:
        return is_constant(search.matrix, place, stats.rows, stats.n_rows, search.constants)
    find_group(search.matrix, search.histogram, place // LANES, &stored)
    return has_one_bin(&stats.channels, &stored, place % LANES, stats.n_rows)


cdef inline int draw_sparse(
    const Search* search, int64_t feature, FeatureSampler* sampler, Scratch scratch
) except -1 nogil:
    """List a sparse feature unless it is constant, and return whether it did."""
    cdef HeldColumn* column = find_held(search.held, feature)
    if column == NULL or column.n_rows == 0:
        return False
    if column.n_rows == search.stats.n_distinct_rows:
        tidy_column(search.held, column, scratch)
        if column.entries[0] >> 32 == column.entries[column.n_rows - 1] >> 32:
            return False
    sampler.held[sampler.n_held] = column - search.held.columns
    sampler.n_held += 1
    return True


cdef inline int draw_dense(
    const Search* search, int64_t feature, FeatureSampler* sampler, Features* features, Scratch scratch
) except -1 nogil:
    """As draw_sparse."""
    cdef int64_t place = search.matrix.places[feature]
    if is_known_constant(search.constants, place):
        return False
    if has_one_code(search, place):
        poll(scratch, search.stats.n_rows)
        return False
    if is_picked(search, &search.matrix.groups[place // LANES]):
        sampler.picked[sampler.n_picked] = feature
        sampler.n_picked += 1
    else:
        list_group(place // LANES, sampler.groups, &features.n_groups)
    return True


cdef int draw_features(Search* search, int64_t n_wanted, FeatureSampler* sampler, Scratch scratch) except -1 nogil:
    """Put the next features in play, and return whether there are any. It goes on until one is not constant."""
    cdef Features* features = &search.features
    cdef int32_t* order = sampler.order
    cdef int64_t feature, other, n_drawn = sampler.n_drawn, n_features = search.matrix.n_features
    cdef bint varies
    features[0] = Features(sampler.ranks, n_drawn, n_drawn, sampler.groups, 0)
    sampler.n_picked, sampler.n_held, sampler.first_ranked = 0, 0, sampler.n_ranked
    while n_drawn < n_features and (n_wanted > 0 or sampler.n_ranked == sampler.first_ranked):
        if search.held != NULL and n_drawn + AHEAD_DRAWS < n_features:
            prefetch(order + draw_place(search.seed, n_drawn + AHEAD_DRAWS, n_features))
        other = draw_place(search.seed, n_drawn, n_features)
        feature, order[other] = order[other], order[n_drawn]
        order[n_drawn] = feature
        sampler.n_drawn = n_drawn = n_drawn + 1
        if is_sparse(search.matrix, feature):
            varies = draw_sparse(search, feature, sampler, scratch)
        else:
            varies = draw_dense(search, feature, sampler, features, scratch)
        n_wanted -= varies or search.params.counts_constants
        if varies:
            sampler.ranks[feature], sampler.ranked[sampler.n_ranked] = n_drawn - 1, feature
            sampler.n_ranked += 1
    features.stop_rank = n_drawn
    return sampler.n_ranked > sampler.first_ranked
