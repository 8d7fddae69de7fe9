# Grow a subtree of up to MASK_ROWS listed rows. Most nodes are in these. Each is a mask, so no row moves.

cdef struct MaskNode:
    mask_t rows
    uint64_t seed
    int64_t parent
    int32_t branch
    int64_t depth
    Scale scale


cdef int grow_by_masks(Growth* growth, const TrainingData* data, Node* root, Scratch scratch) except -1 nogil:
    """The root's own split holds that of each node in turn, so that it is released after an error."""
    cdef const SplitParams* params = growth.split_params
    cdef const row_t* rows = data.rows + root.start
    cdef int64_t record, branch, n_waiting = 1, n_rows = root.stop - root.start
    cdef MaskNode waiting[MASK_ROWS]
    cdef uint32_t categories[FREE_CATEGORIES]
    cdef BlockTargets targets
    cdef MaskSearch work
    cdef MaskNode node
    cdef Scratch own
    cdef Rule rule
    cdef const Summary* summary = &work.node.summary
    open_block(data.matrix, rows, n_rows, &scratch, &work.block)
    open_block_targets(data.targets, &params.leaf, rows, n_rows, work.block.distinct, &scratch, &targets)
    open_mask_search(data.matrix, params, &scratch, &work)
    work.split = &root.split
    waiting[0] = MaskNode(rows_below(n_rows), root.seed, root.parent, root.branch, root.depth, root.scale)
    while n_waiting:
        n_waiting -= 1
        node, own = waiting[n_waiting], scratch
        summarise_mask(&targets, node.rows, &node.scale, &own, &work.node)
        record = record_node(
            growth.records, growth.log_number, node.parent, node.branch, work.node.n_distinct_rows, summary.weight,
            summary.impurity, summary.shares, summary.n_shares
        )
        if summary.is_pure or not may_split_rows(growth.params, node.depth, work.node.n_rows):
            continue
        prepare_mask(&targets, &work.node)
        find_mask_split(&work, node.seed, own)
        poll(scratch, work.node.n_rows * params.max_features * SCORED_CELLS)
        if work.split.score < 0:
            continue
        complete_rule(&work, own, categories, &rule)
        if rule.missing_branch < 0:
            rule.missing_branch = 2 * count_rows(work.left) <= work.node.n_rows
        record_split(
            growth.records, record, rule.feature, rule.missing_branch, rule.threshold, rule.categories, rule.n_listed
        )
        for branch in range(2):
            waiting[n_waiting + 1 - branch] = MaskNode(
                node.rows ^ work.left if branch else work.left, derive_seed(node.seed, branch), record, branch,
                node.depth + 1, work.node.stats.scale
            )
        n_waiting += 2
    return 0
