# Find the leaves of a binned table's rows by partitioning them again, which is quicker than predicting.
#
# Growth leaves its list of rows in order of node, as far down as it partitioned that list. So each ascending run of the
# list can start from the lowest node whose stretch holds it.

cdef enum:
    # Their numbers and leaves stay in a core's cache while they pass down the tree.
    ROUTED_ROWS = 1 << 15


cdef struct TreeSplits:
    # The arrays of a two-way Tree.
    const int64_t* left
    const int64_t* right
    const int64_t* feature
    const double* threshold
    const uint8_t* missing_left
    const int64_t* category_offsets
    uint32_t* categories
    int64_t max_depth


cdef struct Stretch:
    int64_t node
    int64_t start
    int64_t stop


cdef struct GrownRows:
    const row_t* rows
    const int64_t* bounds  # Of the runs.
    int64_t n_runs
    const int64_t* sizes  # By node.


cdef TreeSplits splits_of(tree) except *:
    return TreeSplits(
        <int64_t*>data_of(tree.children_left, cnp.NPY_INT64),
        <int64_t*>data_of(tree.children_right, cnp.NPY_INT64),
        <int64_t*>data_of(tree.feature, cnp.NPY_INT64),
        <double*>data_of(tree.threshold, cnp.NPY_FLOAT64),
        <uint8_t*>data_of(tree.missing_go_to_left, cnp.NPY_UINT8),
        <int64_t*>data_of(tree.level_offsets, cnp.NPY_INT64),
        <uint32_t*>data_of(tree.levels, cnp.NPY_UINT32),
        tree.max_depth,
    )


cdef uint32_t* categories_of(const TreeSplits* tree, int64_t node, int64_t* n_listed) noexcept nogil:
    """Those that a split sends the other way from missing values."""
    cdef int64_t listing = tree.right[node] if tree.missing_left[node] else tree.left[node]
    n_listed[0] = tree.category_offsets[listing + 1] - tree.category_offsets[listing]
    return tree.categories + tree.category_offsets[listing]


cdef Rule rule_of(const BinMatrix* matrix, const TreeSplits* tree, int64_t node) noexcept nogil:
    """Its categories stay the tree's."""
    cdef Rule rule = Rule(tree.feature[node], 2, -1, tree.missing_left[node], 0, False, NAN, NULL, NULL, 0)
    if group_of(matrix, rule.feature).is_categorical:
        rule.categories = categories_of(tree, node, &rule.n_listed)
    else:
        cut_at(matrix, tree.threshold[node], &rule)
    return rule


cdef int route_rows(
    const BinMatrix* matrix, const TreeSplits* tree, int64_t node, row_t* rows, int64_t n, Scratch scratch,
    int64_t* leaves
) except -1 nogil:
    """From a node on. As many places again follow the rows."""
    cdef Stretch* stack = <Stretch*>take(&scratch, (tree.max_depth + 1) * sizeof(Stretch))
    cdef int64_t i, height = 1
    cdef int64_t sizes[2]
    cdef Stretch top
    cdef Rule rule
    stack[0] = Stretch(node, 0, n)
    while height:
        height -= 1
        top = stack[height]
        if tree.left[top.node] < 0 or top.start == top.stop:
            for i in range(top.start, top.stop):
                leaves[rows[i]] = top.node
            continue
        rule = rule_of(matrix, tree, top.node)
        partition(matrix, &rule, rows + top.start, rows + n + top.start, top.stop - top.start, scratch, sizes)
        stack[height] = Stretch(tree.right[top.node], top.start + sizes[0], top.stop)
        stack[height + 1] = Stretch(tree.left[top.node], top.start, top.start + sizes[0])
        height += 2
    return 0


cdef int64_t find_holder(const TreeSplits* tree, const int64_t* sizes, int64_t start, int64_t stop) noexcept nogil:
    cdef int64_t middle, node = 0, first = 0
    while tree.left[node] >= 0:
        middle = first + sizes[tree.left[node]]
        if start < middle < stop:
            break
        node, first = tree.left[node] if start < middle else tree.right[node], first if start < middle else middle
    return node


cdef inline const row_t* skip_below(const row_t* first, const row_t* last, int64_t row) noexcept nogil:
    cdef const row_t* middle
    while first < last:
        middle = first + (last - first) // 2
        first, last = middle + 1 if middle[0] < row else first, last if middle[0] < row else middle
    return first


cdef int route_block(
    const BinMatrix* matrix, const TreeSplits* tree, const GrownRows* grown, int64_t start, int64_t stop,
    Scratch scratch, int64_t* leaves
) except -1 nogil:
    cdef row_t* rows = <row_t*>take(&scratch, 2 * (stop - start) * sizeof(row_t))
    cdef const row_t* first
    cdef const row_t* last
    cdef int64_t i, node
    if grown.n_runs == 0:
        for i in range(stop - start):
            rows[i] = start + i
        route_rows(matrix, tree, 0, rows, stop - start, scratch, leaves)
    for i in range(grown.n_runs):
        node = find_holder(tree, grown.sizes, grown.bounds[i], grown.bounds[i + 1])
        first = skip_below(grown.rows + grown.bounds[i], grown.rows + grown.bounds[i + 1], start)
        last = skip_below(first, grown.rows + grown.bounds[i + 1], stop)
        memcpy(rows, first, (last - first) * sizeof(row_t))
        route_rows(matrix, tree, node, rows, last - first, scratch, leaves)
    return 0


def find_leaves(TableHandle handle not None, tree, int64_t start, int64_t stop, out, rows=None, bounds=None):
    """Fill out[start:stop]. The tree must have two-way splits, and have been grown on this table.

    If it was grown on each row once, `rows` may be its list, and `bounds` where that list's ascending runs meet or end.
    """
    cdef TreeSplits splits = splits_of(tree)
    cdef GrownRows grown = GrownRows(NULL, NULL, 0, <int64_t*>data_of(tree.n_node_samples, cnp.NPY_INT64))
    cdef int64_t* leaves = <int64_t*>data_of(out, cnp.NPY_INT64)
    cdef Workspace space
    if bounds is not None:
        grown.rows, grown.bounds = <row_t*>data_of(rows, cnp.NPY_UINT32), <int64_t*>data_of(bounds, cnp.NPY_INT64)
        grown.n_runs = len(bounds) - 1
    memset(&space, 0, sizeof(Workspace))
    try:
        with nogil:
            while start < stop:
                route_block(
                    handle.table.matrix, &splits, &grown, start, min(start + ROUTED_ROWS, stop), empty_scratch(&space),
                    leaves
                )
                start += ROUTED_ROWS
    finally:
        release_workspace(&space)
