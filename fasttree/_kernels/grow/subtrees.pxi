# Finish a subtree without going back to Python. Small nodes copy their rows together, to grow inside one core's cache.

cdef enum:
    # Below this, comparing rows beats reading a histogram that is already counted.
    MIN_KEPT_ROWS = 64
    # Half of a common level 2 cache, which leaves the rest for histograms.
    COPIED_BYTES = 1 << 18
    # A node that samples its features reads a part of each row, so more rows fit.
    SAMPLED_COPIED_BYTES = 1 << 20
    # The copy costs about what one step down the tree does.
    MIN_COPIED_DEPTH = 3
    MIN_COPIED_ROWS = 8
    # Binning this many rows afresh costs about what bounding one node's bins does.
    BINNED_ROWS_PER_DEPTH = 64
    # A block reads its features eight at a time, which is wasted if a node draws few of very many.
    MAX_FEATURES_PER_DRAW = 16


cdef inline bint is_worth_copying(const Growth* growth, const TrainingData* data, const Node* node) noexcept nogil:
    cdef bint is_sampled = growth.split_params.max_features < data.matrix.n_features
    if has_sparse_features(data.matrix):  # A copy would have to make its held columns again.
        return False
    cdef int64_t max_rows = (SAMPLED_COPIED_BYTES if is_sampled else COPIED_BYTES) // bytes_per_row(data.matrix)
    return (
        MIN_COPIED_ROWS <= node.stop - node.start <= max_rows < data.n_rows
        and growth.params.max_depth - node.depth >= MIN_COPIED_DEPTH
    )


cdef inline bint is_worth_binning(const Growth* growth, const TrainingData* data, const Node* node) noexcept nogil:
    """With a bin for each of its values, a subtree is exact with no bin to open."""
    cdef int64_t n_rows = node.stop - node.start
    return (
        data.matrix.has_coarse_groups
        and growth.split_params.opening != NEAR_BEST_EDGE
        and growth.params.min_rows_to_split <= n_rows < NARROW_CODES
        and n_rows <= BINNED_ROWS_PER_DEPTH * (growth.params.max_depth - node.depth)
        and not has_one_class(data.targets, data.rows + node.start, n_rows)
    )


cdef inline bint suits_masks(const Growth* growth, const TrainingData* data, const Node* node) noexcept nogil:
    """They serve the best splits in two, wherever bins need no bounds."""
    cdef const SplitParams* params = growth.split_params
    cdef int64_t n_features = data.matrix.n_features
    cdef bint has_few_cuts = params.is_random or params.max_features < n_features
    return (
        not node.is_finished
        and may_split(growth.params, node)
        and repays_masks(data.targets, data.rows + node.start, node.stop - node.start, has_few_cuts)
        and params.method == CHEAPEST
        and params.numeric_shape == THRESHOLD
        and params.categorical_shape == SUBSET
        and not (params.stops_unmatched or params.leaf.monotonic_cst != NULL)
        and (params.opening == NEAR_BEST_EDGE or not data.matrix.has_coarse_groups)
        and not has_sparse_features(data.matrix)
        and n_features <= MAX_FEATURES_PER_DRAW * params.max_features
    )


cdef int grow_on_copy(
    Growth* growth, const TrainingData* data, Node* node, bint is_binned, Scratch scratch
) except -1 nogil:
    cdef const row_t* rows = data.rows + node.start
    cdef int64_t i, n = node.stop - node.start
    cdef row_t* own_rows = <row_t*>take(&scratch, 2 * n * sizeof(row_t))
    cdef BinMatrix matrix
    cdef Targets targets
    cdef TrainingData copy = TrainingData(&matrix, &targets, own_rows, own_rows + n, n)
    enter_stage(growth, BINNING if is_binned else PARTITIONING)
    take_rows(data.matrix, rows, n, &scratch, &matrix)
    if data.targets.criterion.has_hessians:
        take_pairs(data.targets, rows, n, &scratch, &targets)
    else:
        take_targets(data.targets, rows, n, &scratch, &targets)
    for i in range(n):
        own_rows[i] = own_rows[i - 1] if i and rows[i] == rows[i - 1] else i
    node.start, node.stop = 0, n
    release_held(node)
    if is_binned:  # No group ends with more codes than it had, so the histograms' layout still fits.
        return_histogram(&growth.pool, &node.histogram)
        bin_exactly(&matrix, own_rows, &scratch)
    return grow_subtree(growth, &copy, True, scratch)


cdef int grow_subtree(Growth* growth, const TrainingData* data, bint is_copy, Scratch scratch) except -1 nogil:
    """Grow the top node of the stack to the end. It recurs at most twice: for a copy, and for a binned copy of that.

    The largest child waits longest, so only a few histograms wait with it.
    """
    cdef Buffer* stack = &growth.stack
    cdef size_t floor = stack.size - sizeof(Node)
    cdef int32_t largest
    cdef bint is_binned
    cdef Node* top
    while stack.size > floor:
        top = <Node*>(stack.block + stack.size) - 1
        if suits_masks(growth, data, top):
            enter_stage(growth, SCORING)
            return_histogram(&growth.pool, &top.histogram)
            mask_loop(growth, data, top, scratch)
            release_node(top)
            stack.size -= sizeof(Node)
            continue
        is_binned = is_worth_binning(growth, data, top)
        if is_binned or (not is_copy and is_worth_copying(growth, data, top)):
            grow_on_copy(growth, data, top, is_binned, scratch)
            continue
        search_node(growth, data, top, scratch)
        stack.size -= sizeof(Node)
        if top.split.score >= 0:
            growth.parent = top[0]
            largest = divide_node(growth, data, &growth.parent, MIN_KEPT_ROWS, scratch)
            top = <Node*>(stack.block + stack.size) - growth.parent.split.rule.n_branches
            if largest:
                top[0], top[largest] = top[largest], top[0]
    return 0
