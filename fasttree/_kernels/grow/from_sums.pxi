# Nodes whose sums come from a histogram, so that their rows need not be read: large ones under Newton steps, and the
# leaves of the last level.

cdef enum:
    # Reading one number of a feature's histogram takes about as long as partitioning this many rows.
    ROWS_PER_SUM = 4


cdef inline bint stores_every_feature(const BinMatrix* matrix, const HistogramLayout* layout) noexcept nogil:
    cdef int64_t g
    for g in range(matrix.n_groups):
        if layout.offsets[g] < 0:
            return False
    return not (has_sparse_features(matrix) or matrix.has_coarse_groups)


cdef int read_stored_feature(
    const BinMatrix* matrix, const Node* node, const NodeStats* stats, int64_t feature, Scratch* scratch,
    FeatureHistogram* bins
) except -1 nogil:
    """Return whether the node's histogram holds the feature, with no bin that merges values."""
    cdef const FeatureGroup* group = group_of(matrix, feature)
    cdef Histogram part
    if group.is_coarse or find_group(matrix, node.histogram, group - matrix.groups, &part) == NULL:
        return False
    find_occupied_bins(
        matrix, group, lane_of(matrix, feature), &stats.channels, NULL, stats.n_rows, &part, scratch, bins
    )
    return True


cdef double* total_pairs(
    Growth* growth, const TrainingData* data, Node* node, Scratch* scratch, NodeStats* stats
) except NULL nogil:
    """Give a node its channels and their totals, and return those. Whichever way they come, they are the same."""
    cdef int64_t i, n_rows = node.stop - node.start
    cdef bint gathers = not (
        may_split(growth.params, node)
        and n_rows >= growth.params.min_stored_rows
        and stores_every_feature(data.matrix, growth.pool.layout)
    )
    cdef FeatureHistogram bins
    cdef bint with_squares = needs_squares(data, growth.split_params)
    open_pairs(data.targets, data.rows + node.start, n_rows, &node.scale, gathers, with_squares, scratch, stats)
    cdef double* totals = <double*>take_zeros(scratch, stats.channels.n * sizeof(double))
    if gathers:
        for i in range(stats.channels.n):
            totals[i] = stats.channels.at[i].total
        return totals
    if node.histogram.cells == NULL:
        count_histogram(growth, data, stats, scratch[0], node)
    read_stored_feature(data.matrix, node, stats, 0, scratch, &bins)
    for i in range(bins.n):
        add_bin(&bins, i, 1, totals)
    for i in range(stats.channels.n):
        stats.channels.at[i].total = totals[i]
    stats.rows = NULL
    return totals


cdef int open_newton_node(
    Growth* growth, const TrainingData* data, Node* node, Scratch* scratch, NodeStats* stats, Summary* summary
) except -1 nogil:
    """Summarise it and, if it is to be searched, prepare its statistics. Return whether its histogram is stale."""
    cdef const row_t* rows = data.rows + node.start
    cdef bint is_root = node.depth == 0, is_rescaled = False
    if is_root or not summarise_quanta(stats, total_pairs(growth, data, node, scratch, stats), scratch, summary):
        is_rescaled = measure_pairs(data.targets, rows, node.stop - node.start, is_root, &node.scale, scratch, summary)
    stats.n_distinct_rows = node.stop - node.start
    if summary.is_pure or not may_split(growth.params, node):
        return 0
    if is_rescaled:
        return_histogram(&growth.pool, &node.histogram)
        release_held(node)
        total_pairs(growth, data, node, scratch, stats)
    return prepare_newton(data.targets, &growth.split_params.leaf, node.lower, node.upper, rows, stats)


cdef int summarise_branch(
    const Targets* targets, const NodeStats* stats, const double* sums, Scratch* scratch, Summary* summary
) except -1 nogil:
    """Return whether the sums tell just what the branch's rows would."""
    cdef NodeStats own
    if targets.criterion.has_hessians:
        return summarise_quanta(stats, sums, scratch, summary)
    cdef NodeTotals* totals = <NodeTotals*>take_zeros(scratch, count_fields(targets) * sizeof(double))
    add_class_counts(stats, sums, totals)
    summarise_totals(targets, totals, &stats.scale, scratch, &own, summary)
    return True


cdef inline bint may_end_by_sums(const Growth* growth, const TrainingData* data, const Node* node) noexcept nogil:
    """Other trees report means and impurities that are added up row by row, or count a bootstrap's distinct rows."""
    cdef const Targets* targets = data.targets
    if node.depth + 1 < growth.params.max_depth or node.histogram.cells == NULL or node.split.rule.segments != NULL:
        return False
    if has_sparse_features(data.matrix):
        return False
    if has_only_counts(targets) and not targets.repeats_rows:
        return (
            node.stop - node.start >= n_bins_of(data.matrix, node.split.rule.feature) * targets.n_classes * ROWS_PER_SUM
        )
    return targets.criterion.has_hessians and not data.matrix.has_coarse_groups


cdef int push_leaves(Growth* growth, const TrainingData* data, Node* node, Scratch scratch) except -1 nogil:
    """Divide a node into two leaves, and log them. Its rows stay as they are. Return whether it could."""
    cdef Rule* rule = &node.split.rule
    cdef NodeStats stats
    cdef FeatureHistogram bins
    cdef Summary summaries[2]
    cdef int64_t sizes[2]
    cdef int64_t i
    gather_node(growth, data, node, &scratch, &stats)
    if not read_stored_feature(data.matrix, node, &stats, rule.feature, &scratch, &bins):
        return False
    cdef int32_t* branches = <int32_t*>take(&scratch, bins.n * sizeof(int32_t))
    cdef double* sums = <double*>take_zeros(&scratch, 2 * bins.n_channels * sizeof(double))
    cdef int64_t next_code = route_codes(data.matrix, rule, bins.codes, bins.n, branches)
    for i in range(bins.n):
        add_bin(&bins, i, 1, sums + branches[i] * bins.n_channels)
    for i in range(2):
        sizes[i] = <int64_t>rows_in(&stats.channels, sums + i * bins.n_channels)
        if not summarise_branch(data.targets, &stats, sums + i * bins.n_channels, &scratch, &summaries[i]):
            return False

    place_threshold(data.matrix, next_code, NULL, 0, scratch, rule)
    cdef Node* leaves = push_nodes(&growth.stack, 2)
    start_children(growth.records, growth.split_params, node, sizes, leaves)
    for i in range(2):
        report_node(growth, data, &leaves[i], &summaries[i], sizes[i])
        leaves[i].is_finished = True
    return_histogram(&growth.pool, &node.histogram)
    return True
