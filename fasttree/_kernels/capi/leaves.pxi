# Find the leaves of a binned table's rows by partitioning them again, which is quicker than predicting.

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
    const BinMatrix* matrix, const TreeSplits* tree, int64_t first_row, int64_t n, Scratch scratch, int64_t* leaves
) except -1 nogil:
    cdef Stretch* stack = <Stretch*>take(&scratch, (tree.max_depth + 1) * sizeof(Stretch))
    cdef row_t* rows = <row_t*>take(&scratch, 2 * n * sizeof(row_t))
    cdef int64_t i, height = 1
    cdef int64_t sizes[2]
    cdef Stretch top
    cdef Rule rule
    for i in range(n):
        rows[i] = first_row + i
    stack[0] = Stretch(0, 0, n)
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


def find_leaves(TableHandle handle not None, tree, int64_t start, int64_t stop, out):
    """Fill out[start:stop]. The tree must have two-way splits, and have been grown on this table."""
    cdef TreeSplits splits = splits_of(tree)
    cdef int64_t* leaves = <int64_t*>data_of(out, cnp.NPY_INT64)
    cdef Workspace space
    memset(&space, 0, sizeof(Workspace))
    try:
        with nogil:
            route_rows(handle.table.matrix, &splits, start, stop - start, empty_scratch(&space), leaves)
    finally:
        release_workspace(&space)
