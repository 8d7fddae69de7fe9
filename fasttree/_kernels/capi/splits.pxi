# Scores, the best split and partitions. Each treats its rows as the root of a tree.

cdef enum:
    # Counting all groups in one pass over the rows pays once the rows have more bytes than the histogram,
    # and are too many to stay in cache from one group to the next.
    CACHED_BYTES = 1 << 18


cdef struct ScoresCall:
    Context* context
    Selection rows
    int64_t feature
    double* thresholds
    double* scores
    int64_t* n_thresholds


cdef struct SplitCall:
    Context* context
    Selection rows
    Selection features
    fasttree_split* split
    uint8_t* goes_left


cdef struct PartitionCall:
    Context* context
    Selection rows
    int64_t feature
    const uint8_t* goes_left
    int64_t* out
    int64_t* n_left


cdef inline bint may_have_two_leaves(const Context* context, const TrainingData* data) noexcept nogil:
    return data.n_rows >= 2 * context.params.leaf.min_rows


cdef inline Search new_search(const Context* context, const NodeStats* stats) noexcept nogil:
    """Of every feature, without a histogram."""
    cdef const BinMatrix* matrix = context.table.matrix
    return Search(matrix, stats, StoredHistogram(NULL, NULL), &context.params, all_features(matrix), 0, NULL, NULL)


cdef int write_scores(void* arguments) except -1 nogil:
    cdef ScoresCall* call = <ScoresCall*>arguments
    cdef Scratch scratch = empty_scratch(&call.context.space)
    cdef TrainingData data
    cdef NodeStats stats
    cdef Summary summary
    cdef Search search = new_search(call.context, &stats)
    cdef double* thresholds
    cdef double* scores
    cdef int64_t i, n = 0
    cdef int status = load_node(call.context, call.rows, &scratch, &data)
    if status != FASTTREE_OK:
        return status
    if may_have_two_leaves(call.context, &data):
        open_root(&data, search.params, &scratch, &stats, &summary)
        n = score_thresholds(&search, call.feature, summary.is_pure, &scratch, &thresholds, &scores)
        for i in range(n):
            call.thresholds[i], call.scores[i] = thresholds[i], scores[i] * score_unit(&stats, &summary)
    call.n_thresholds[0] = n
    return FASTTREE_OK


cdef int api_score_thresholds(
    Context* context, const int64_t* rows, int64_t n_rows, int64_t feature, double* thresholds, double* scores,
    int64_t size, int64_t* n_thresholds
) noexcept nogil:
    cdef ScoresCall call = ScoresCall(context, Selection(rows, n_rows), feature, thresholds, scores, n_thresholds)
    if thresholds == NULL or scores == NULL or n_thresholds == NULL:
        return FASTTREE_BAD_ARGUMENT
    cdef int status = check_features(context, Selection(&feature, 1))
    if status != FASTTREE_OK:
        return status
    if context.growth.criterion >= FASTTREE_NEWTON:
        return FASTTREE_BAD_CRITERION
    if group_of(context.table.matrix, feature).is_categorical:
        return FASTTREE_NOT_NUMERIC
    return FASTTREE_SHORT_BUFFER if size < n_bins_of(context.table.matrix, feature) else guarded(write_scores, &call)


cdef int search_root(const SplitCall* call, const TrainingData* data, Scratch scratch, Split* split) except -1 nogil:
    """Its score comes out in the caller's units. The caller owns its rule, even after an error."""
    cdef const BinMatrix* matrix = data.matrix
    cdef NodeStats stats
    cdef Summary summary
    cdef Search search = new_search(call.context, &stats)
    cdef HistogramLayout layout
    cdef int64_t i, size = matrix.n_features * sizeof(int32_t)
    cdef int32_t* ranks
    open_root(data, search.params, &scratch, &stats, &summary)
    if summary.is_pure:
        return 0
    if call.features.listed != NULL or call.features.n < matrix.n_features:
        ranks = <int32_t*>memset(take(&scratch, size), -1, size)
        for i in range(call.features.n):
            ranks[selected(call.features, i)] = selected(call.features, i)
        search.features = Features(ranks, 0, matrix.n_features, NULL, matrix.n_groups)
    elif stats.criterion.is_additive:
        begin_layout(matrix, count_stored_slots(data.targets, False), &scratch, &layout)
        plan_layout(matrix, NARROW_CODES, False, &layout)
        if data.n_rows * bytes_per_row(matrix) >= max(stored_bytes(&layout), <int64_t>CACHED_BYTES):
            count_rows(data, &stats.channels, &layout, &scratch, &search.histogram)
    find_split(&search, NULL, scratch, split)
    if split.score >= 0:
        split.score *= score_unit(&stats, &summary)
    return 0


cdef int describe_split(
    const Context* context, const TrainingData* data, Scratch scratch, Split* split, fasttree_split* found
) except -1 nogil:
    """A split's threshold and its side for missing values are settled only as its rows are divided."""
    cdef Rule* rule = &split.rule
    cdef int64_t sizes[2]
    divide_rows(data.matrix, &context.params, data.rows, data.spare_rows, data.n_rows, scratch, rule, sizes)
    cdef int32_t missing_branch = rule.missing_branch if rule.missing_branch >= 0 else largest_branch(sizes, 2)
    found[0] = fasttree_split(rule.feature, -1, missing_branch == 0, sizes[0], rule.threshold, split.score)
    if has_threshold(rule):
        cut_at(data.matrix, rule.threshold, rule)
        found.code = rule.code
    return 0


cdef void write_sides(
    const Table* table, const fasttree_split* found, const Rule* rule, uint8_t* goes_left
) noexcept nogil:
    memset(goes_left, 0, table.n_codes)
    if found.feature < 0:
        return
    cdef int64_t i, n_bins = n_bins_of(table.matrix, found.feature)
    for i in range(n_bins):
        goes_left[i] = i <= found.code if has_threshold(rule) else found.missing_left
    for i in range(rule.n_listed):
        goes_left[rule.categories[i]] = not found.missing_left
    if n_bins < table.n_codes:
        goes_left[n_bins] = found.missing_left


cdef int write_split(void* arguments) except -1 nogil:
    cdef SplitCall* call = <SplitCall*>arguments
    cdef Scratch scratch = empty_scratch(&call.context.space)
    cdef fasttree_split found = fasttree_split(-1, -1, 0, 0, NAN, 0)
    cdef TrainingData data
    cdef Split split
    cdef int status = load_node(call.context, call.rows, &scratch, &data)
    if status != FASTTREE_OK:
        return status
    clear_split(&split, 0, 0)
    try:
        if may_have_two_leaves(call.context, &data):
            search_root(call, &data, scratch, &split)
        if split.score >= 0:
            describe_split(call.context, &data, scratch, &split, &found)
        call.split[0] = found
        if call.goes_left != NULL:
            write_sides(call.context.table, &found, &split.rule, call.goes_left)
    finally:
        release_rule(&split.rule)
    return FASTTREE_OK


cdef int api_best_split(
    Context* context, const int64_t* rows, int64_t n_rows, const int64_t* features, int64_t n_features,
    fasttree_split* split, uint8_t* goes_left, int64_t size
) noexcept nogil:
    cdef SplitCall call = SplitCall(context, Selection(rows, n_rows), Selection(features, n_features), split, goes_left)
    if context == NULL or split == NULL:
        return FASTTREE_BAD_ARGUMENT
    if context.growth.criterion >= FASTTREE_NEWTON:
        return FASTTREE_BAD_CRITERION
    if goes_left != NULL and size < context.table.n_codes:
        return FASTTREE_SHORT_BUFFER
    cdef int status = check_features(context, call.features)
    return status if status != FASTTREE_OK else guarded(write_split, &call)


cdef int write_partition(void* arguments) except -1 nogil:
    """A rule may list the codes of any feature as its categories."""
    cdef PartitionCall* call = <PartitionCall*>arguments
    cdef Scratch scratch = empty_scratch(&call.context.space)
    cdef int64_t i, n_left_codes = 0, n_codes = count_codes(call.context.table, call.feature)
    cdef int64_t sizes[2]
    cdef TrainingData data
    cdef int status = load_rows(call.context, call.rows, &scratch, &data)
    if status != FASTTREE_OK:
        return status
    cdef uint32_t* left_codes = <uint32_t*>take(&scratch, n_codes * sizeof(uint32_t))
    for i in range(n_codes):
        left_codes[n_left_codes] = i
        n_left_codes += call.goes_left[i] != 0
    cdef Rule rule = Rule(call.feature, 2, -1, False, 0, False, NAN, left_codes, NULL, n_left_codes)
    partition(data.matrix, &rule, data.rows, data.spare_rows, data.n_rows, scratch, sizes)
    call.n_left[0] = sizes[0]
    for i in range(data.n_rows):
        call.out[i] = data.rows[i]
    return FASTTREE_OK


cdef int api_partition(
    Context* context, const int64_t* rows, int64_t n_rows, int64_t feature, const uint8_t* goes_left, int64_t size,
    int64_t* out, int64_t* n_left
) noexcept nogil:
    cdef PartitionCall call = PartitionCall(context, Selection(rows, n_rows), feature, goes_left, out, n_left)
    if goes_left == NULL or out == NULL or n_left == NULL:
        return FASTTREE_BAD_ARGUMENT
    cdef int status = check_features(context, Selection(&feature, 1))
    if status != FASTTREE_OK:
        return status
    return FASTTREE_SHORT_BUFFER if size < count_codes(context.table, feature) else guarded(write_partition, &call)
