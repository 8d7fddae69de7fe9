"""The C API's scores, best split and partition. Each treats its rows as the root of a tree."""

from libc.math cimport NAN
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset

from fasttree._kernels.api.contexts cimport Context, Selection, check_features, load_node, load_rows, selected
from fasttree._kernels.api.failures cimport guarded
from fasttree._kernels.api.tables cimport count_bins, count_codes, group_of, lane_of
from fasttree._kernels.common.buffers cimport reserve
from fasttree._kernels.common.structs cimport LANES, NARROW_CODES, Group, Job, Node, Planes, Split
from fasttree._kernels.counting.histogram cimport clear_stored, count_stored, stored_bytes, stored_planes
from fasttree._kernels.counting.levels cimport Levels, gather_levels
from fasttree._kernels.counting.values cimport cut_at
from fasttree._kernels.growth.dividing cimport divide_node
from fasttree._kernels.growth.job cimport plan_storage
from fasttree._kernels.growth.nodes cimport release_split, search_features
from fasttree._kernels.growth.partition cimport Block, join_blocks, partition_block
from fasttree._kernels.growth.records cimport SplitRecord
from fasttree._kernels.growth.survey cimport open_root, score_levels
from fasttree._kernels.growth.workspace cimport Workspace
from fasttree._kernels.search.by_levels cimport goes_by_levels, write_out_split
from fasttree._kernels.search.criteria cimport no_split
from fasttree.engine cimport FASTTREE_BAD_ARGUMENT, FASTTREE_NOT_NUMERIC, FASTTREE_OK, FASTTREE_SHORT_BUFFER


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


cdef inline int check_feature(const Context* context, int64_t feature) noexcept nogil:
    return FASTTREE_BAD_ARGUMENT if context == NULL else check_features(context, Selection(&feature, 1))


cdef inline bint may_have_two_leaves(const Job* job) noexcept nogil:
    return job.n_rows >= 2 * job.min_leaf_rows


cdef int list_scores(void* arguments) except -1 nogil:
    cdef ScoresCall* call = <ScoresCall*>arguments
    cdef Workspace* space = &call.context.space
    cdef const Job* job = space.job
    cdef double score_unit
    cdef Levels levels
    cdef Node root
    cdef int status = load_node(call.context, call.rows)
    if status != FASTTREE_OK:
        return status
    if not may_have_two_leaves(job):
        call.n_thresholds[0] = 0
        return FASTTREE_OK
    cdef bint is_pure = open_root(space, <Node*>memset(&root, 0, sizeof(Node)), &score_unit)
    gather_levels(
        job, &space.tally, group_of(job, call.feature), NULL, lane_of(job, call.feature), &space.scratch, &levels
    )
    call.n_thresholds[0] = score_levels(space, &levels, is_pure, score_unit, call.thresholds, call.scores)
    return FASTTREE_OK


cdef int score_thresholds(
    fasttree_context* context, const int64_t* rows, int64_t n_rows, int64_t feature, double* thresholds,
    double* scores, int64_t size, int64_t* n_thresholds
) noexcept nogil:
    cdef Context* own = <Context*>context
    cdef ScoresCall call = ScoresCall(own, Selection(rows, n_rows), feature, thresholds, scores, n_thresholds)
    if thresholds == NULL or scores == NULL or n_thresholds == NULL:
        return FASTTREE_BAD_ARGUMENT
    cdef int status = check_feature(own, feature)
    if status != FASTTREE_OK:
        return status
    if group_of(&own.table.job, feature).is_categorical:
        return FASTTREE_NOT_NUMERIC
    return FASTTREE_SHORT_BUFFER if size < count_bins(&own.table.job, feature) else guarded(list_scores, &call)


cdef int put_in_play(Context* context, Selection features) except -1 nogil:
    cdef int64_t i, size = context.job.n_features * sizeof(int32_t)
    cdef int32_t* ranks = <int32_t*>memset(reserve(&context.memory.ranks, size), -1, size)
    for i in range(features.n):
        ranks[selected(features, i)] = selected(features, i)
    context.space.tally.ranks = ranks
    context.space.tally.first_rank, context.space.tally.stop_rank = 0, context.job.n_features
    return 0


cdef int search_root(Context* context, Selection features, Node* root) except -1 nogil:
    """Its histogram, if it needs one, is the context's."""
    cdef Job* job = &context.job
    cdef Workspace* space = &context.space
    cdef bint has_all = features.listed == NULL and features.n == job.n_features
    cdef const Planes* stored = NULL
    cdef Planes planes
    plan_storage(job, NARROW_CODES)
    if not has_all:
        put_in_play(context, features)
    elif job.n_rows * job.narrow_bytes >= max(stored_bytes(job), <int64_t>CACHED_BYTES):
        root.histogram = <char*>reserve(&context.memory.histogram, stored_bytes(job))
        clear_stored(job, &space.tally, root.histogram)
        count_stored(job, &space.tally, 0, job.n_rows, 1, root.histogram)
    search_features(space, root)
    root.n_branches = 2
    cdef const Group* group = &job.groups[root.split.group]
    if root.split.gain >= 0 and goes_by_levels(job, group):
        if root.histogram != NULL and group.stored_at >= 0:
            planes, stored = stored_planes(job, group, root.histogram), &planes
        write_out_split(job, &space.tally, stored, &space.scratch, root)
    root.histogram = NULL  # Dividing would give it away.
    return 0


cdef void write_sides(const Context* context, const fasttree_split* split, uint8_t* goes_left) noexcept nogil:
    """The logged levels are those that go the other way from missing values."""
    cdef const uint32_t* levels = <const uint32_t*>context.records.levels.block
    cdef int64_t i, n_bins = count_bins(&context.job, split.feature)
    for i in range(n_bins):
        goes_left[i] = i <= split.code if split.code >= 0 else split.missing_left
    for i in range(<int64_t>(context.records.levels.size // sizeof(uint32_t))):
        goes_left[levels[i]] = not split.missing_left
    if n_bins < context.table.n_codes:
        goes_left[n_bins] = split.missing_left


cdef int describe_split(Context* context, Node* root, fasttree_split* split) except -1 nogil:
    """A split's threshold and its side for missing values are settled only as its rows are divided."""
    cdef const Group* group = &context.job.groups[root.split.group]
    cdef Split cut = root.split
    cdef Node children[2]
    context.records.splits.size = context.records.levels.size = 0
    try:
        divide_node(&context.space, root, 0, <Node*>memset(children, 0, sizeof(children)))
    finally:
        release_split(root)
    cdef const SplitRecord* record = <SplitRecord*>context.records.splits.block
    split.feature, split.threshold = record.feature, record.threshold
    split.missing_left, split.n_left = record.missing_branch == 0, children[0].stop
    if not group.is_categorical:
        cut_at(group, record.threshold, &cut)
        split.code = cut.code
    return 0


cdef int find_split(void* arguments) except -1 nogil:
    cdef SplitCall* call = <SplitCall*>arguments
    cdef Context* context = call.context
    cdef fasttree_split split = fasttree_split(-1, -1, 0, 0, NAN, 0)
    cdef double score_unit = 0
    cdef Node root
    cdef int status = load_node(context, call.rows)
    if status != FASTTREE_OK:
        return status
    memset(&root, 0, sizeof(Node))
    root.split = no_split()
    if may_have_two_leaves(&context.job) and not open_root(&context.space, &root, &score_unit):
        search_root(context, call.features, &root)
    if root.split.gain >= 0:
        split.score = root.split.gain * score_unit
        describe_split(context, &root, &split)
    call.split[0] = split
    if call.goes_left != NULL:
        memset(call.goes_left, 0, context.table.n_codes)
        if split.feature >= 0:
            write_sides(context, &split, call.goes_left)
    return FASTTREE_OK


cdef int best_split(
    fasttree_context* context, const int64_t* rows, int64_t n_rows, const int64_t* features, int64_t n_features,
    fasttree_split* split, uint8_t* goes_left, int64_t size
) noexcept nogil:
    cdef Context* own = <Context*>context
    cdef SplitCall call = SplitCall(own, Selection(rows, n_rows), Selection(features, n_features), split, goes_left)
    if own == NULL or split == NULL:
        return FASTTREE_BAD_ARGUMENT
    if goes_left != NULL and size < own.table.n_codes:
        return FASTTREE_SHORT_BUFFER
    cdef int status = check_features(own, call.features)
    return status if status != FASTTREE_OK else guarded(find_split, &call)


cdef int deal_rows(void* arguments) except -1 nogil:
    """Any set of codes is a categorical split, so the job's copy of the group is made categorical."""
    cdef PartitionCall* call = <PartitionCall*>arguments
    cdef Context* context = call.context
    cdef const Job* job = &context.job
    cdef int64_t i, n_codes = count_codes(context.table, call.feature)
    cdef Node node
    cdef int status = load_rows(context, call.rows)
    if status != FASTTREE_OK:
        return status
    (<Group*>group_of(job, call.feature)).is_categorical = True
    memset(&node, 0, sizeof(Node))
    node.split.group, node.split.lane = job.places[call.feature] // LANES, lane_of(job, call.feature)
    node.levels = <uint32_t*>reserve(&context.memory.levels, n_codes * sizeof(uint32_t))
    for i in range(n_codes):
        node.levels[node.n_levels] = i
        node.n_levels += call.goes_left[i] != 0
    cdef Block block = Block(0, job.n_rows, 0, 0)
    partition_block(job, &node, &context.space.scratch, &block)
    call.n_left[0] = join_blocks(job, &block, 1).n_left
    for i in range(job.n_rows):
        call.out[i] = job.rows[i]
    return FASTTREE_OK


cdef int partition(
    fasttree_context* context, const int64_t* rows, int64_t n_rows, int64_t feature, const uint8_t* goes_left,
    int64_t size, int64_t* out, int64_t* n_left
) noexcept nogil:
    cdef Context* own = <Context*>context
    cdef PartitionCall call = PartitionCall(own, Selection(rows, n_rows), feature, goes_left, out, n_left)
    if goes_left == NULL or out == NULL or n_left == NULL:
        return FASTTREE_BAD_ARGUMENT
    cdef int status = check_feature(own, feature)
    if status != FASTTREE_OK:
        return status
    return FASTTREE_SHORT_BUFFER if size < count_codes(own.table, feature) else guarded(deal_rows, &call)
