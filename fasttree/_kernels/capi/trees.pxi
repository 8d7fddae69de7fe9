# Whole trees. Growth is policy, so it takes the GIL and runs engine.grow on views of the caller's arrays. Reading a
# tree and predicting need no GIL.

# In the order of the header's numbers.
cdef tuple OPTIONS = (
    "max_depth", "max_leaf_nodes", "min_impurity_decrease", "max_features", "category_penalty", "random_state",
    "n_jobs", "l2",
)
cdef object bins_type, grow_in_python


def connect_engine(bins, grow):
    """The engine lies above the kernels, so it hands down its class of tables and its function."""
    global bins_type, grow_in_python
    bins_type, grow_in_python = bins, grow


cdef struct GrownTree "fasttree_tree":
    PyObject* owner  # The Tree, whose memory all the rest points into.
    int64_t n_nodes
    int64_t n_values
    TreeSplits splits
    const int64_t* n_rows
    const double* weight
    const double* impurity
    const double* value
    const PackedTree* packed


cdef object view_of(const void* data, int type_number, cnp.npy_intp size):
    return None if data == NULL else cnp.PyArray_SimpleNewFromData(1, &size, type_number, <void*>data)


cdef object find_bins(Table* table):
    """A table that was made in C gets its Bins when it first grows a tree."""
    cdef const BinMatrix* matrix = table.matrix
    cdef int64_t feature, n_rows = matrix.n_rows, n_features = matrix.n_features
    if table.bins != NULL:
        return <object>table.bins
    rows, column = np.arange(n_rows, dtype=np.uint32), new_array(n_rows, cnp.NPY_UINT32)
    codes = np.empty((n_rows, n_features), np.min_scalar_type(table.n_codes - 1), "F")
    for feature in range(n_features):
        read_codes(
            group_of(matrix, feature), lane_of(matrix, feature), <row_t*>data_of(rows, cnp.NPY_UINT32), n_rows,
            <uint32_t*>data_of(column, cnp.NPY_UINT32),
        )
        codes[:, feature] = column
    bins = bins_type.from_codes(
        codes,
        n_bins=[n_bins_of(matrix, feature) for feature in range(n_features)],
        categorical_features=[group_of(matrix, feature).is_categorical for feature in range(n_features)],
    )
    if table.bins == NULL:  # Another thread may have been quicker.
        Py_INCREF(bins)
        table.bins = <PyObject*>bins
    return <object>table.bins


cdef object grow_tree(Context* context, Selection rows, int64_t* leaves):
    cdef const Targets* targets = &context.targets
    cdef const Growth* growth = &context.growth
    cdef int64_t n_rows = context.table.matrix.n_rows
    options = {OPTIONS[i]: growth.options[i] for i in range(N_OPTIONS) if growth.has_option[i]}
    options.update(
        rows=slice(rows.n) if rows.listed == NULL and rows.n < n_rows else view_of(rows.listed, cnp.NPY_INT64, rows.n),
        sample_weight=view_of(targets.weights, cnp.NPY_FLOAT64, n_rows),
        min_samples_leaf=context.params.leaf.min_rows,
        min_weight_leaf=context.min_leaf_weight,
        leaves=view_of(leaves, cnp.NPY_INT64, n_rows),
    )
    if growth.directions != NULL:
        options["monotonic_cst"] = view_of(growth.directions, cnp.NPY_INT8, context.table.matrix.n_features).tolist()
    if targets.n_classes:
        y = np.zeros(n_rows, np.int64) if context.labels == NULL else view_of(context.labels, cnp.NPY_INT64, n_rows)
        options["n_classes"] = targets.n_classes
    else:
        y = view_of(targets.values, cnp.NPY_FLOAT64, n_rows * targets.n_outputs).reshape(n_rows, -1)
    if growth.criterion == CUSTOM:
        criterion = <size_t>growth.gain, <size_t>growth.value, growth.n_outputs, <size_t>growth.data
    else:
        criterion = CRITERIA[growth.criterion].decode()
    return grow_in_python(find_bins(<Table*>context.table), y, criterion, options)


cdef GrownTree* hold_tree(tree) except NULL:
    cdef Predictor predictor = tree._predictor
    cdef GrownTree held = GrownTree(
        <PyObject*>tree,
        tree.node_count,
        tree.value[0].size,
        splits_of(tree),
        <int64_t*>data_of(tree.n_node_samples, cnp.NPY_INT64),
        <double*>data_of(tree.weighted_n_node_samples, cnp.NPY_FLOAT64),
        <double*>data_of(tree.impurity, cnp.NPY_FLOAT64),
        <double*>data_of(tree.value, cnp.NPY_FLOAT64),
        &predictor.packed,
    )
    cdef GrownTree* made = <GrownTree*>allocate(sizeof(GrownTree))
    made[0] = held
    Py_INCREF(tree)
    return made


cdef int find_wrong_target(void* arguments) except -1 nogil:
    cdef Context* context = <Context*>arguments
    cdef Scratch scratch = empty_scratch(&context.space)
    cdef TrainingData data
    cdef int64_t row, n_rows = context.table.matrix.n_rows
    for row in range(n_rows if context.growth.criterion == FASTTREE_NEWTON else 0):
        if context.targets.values[2 * row + 1] < 0:
            return FASTTREE_BAD_VALUE
    return load_node(context, Selection(NULL, n_rows), &scratch, &data)


cdef int grow_with_gil(Context* context, Selection rows, int64_t* leaves, GrownTree** tree) noexcept with gil:
    cdef int status
    try:
        tree[0] = hold_tree(grow_tree(context, rows, leaves))
        return FASTTREE_OK
    except KeyboardInterrupt:
        PyErr_SetInterrupt()
        return FASTTREE_INTERRUPTED
    except MemoryError:
        return FASTTREE_NO_MEMORY
    except BaseException as error:
        message = str(error).encode(errors="replace")
        strncpy(context.growth.message, message, MESSAGE_BYTES - 1)
    status = guarded(find_wrong_target, context)
    return FASTTREE_FAILED if status == FASTTREE_OK else status


cdef int check_growth(
    const Context* context, Selection rows, const int64_t* leaves, int64_t size, GrownTree** tree
) noexcept nogil:
    cdef int64_t i, n_rows = context.table.matrix.n_rows
    if tree == NULL or not 1 <= rows.n <= MAX_ROWS:
        return FASTTREE_BAD_ARGUMENT
    if context.targets.criterion == NULL:
        return FASTTREE_NO_TARGET
    if leaves != NULL and size < n_rows:
        return FASTTREE_SHORT_BUFFER
    for i in range(rows.n - 1 if rows.listed == NULL else 0, rows.n):
        if not 0 <= selected(rows, i) < n_rows:
            return FASTTREE_BAD_ROW
    return FASTTREE_OK


cdef int api_grow(
    Context* context, const int64_t* rows, int64_t n_rows, int64_t* leaves, int64_t size, GrownTree** tree
) noexcept nogil:
    if context == NULL:
        return FASTTREE_BAD_ARGUMENT
    context.growth.message[0] = 0
    cdef int status = check_growth(context, Selection(rows, n_rows), leaves, size, tree)
    if status == FASTTREE_OK:
        status = grow_with_gil(context, Selection(rows, n_rows), leaves, tree)
    if not context.growth.message[0]:
        strncpy(context.growth.message, api_error_message(status), MESSAGE_BYTES - 1)
    return status


cdef const char* api_grow_message(const Context* context) noexcept nogil:
    if context == NULL:
        return api_error_message(FASTTREE_BAD_ARGUMENT)
    return context.growth.message


cdef void api_tree_free(GrownTree* tree) noexcept nogil:
    if tree != NULL:
        let_go(tree.owner)
    free(tree)


cdef PyObject* api_tree_object(const GrownTree* tree) noexcept with gil:
    found = None if tree == NULL else <object>tree.owner
    Py_INCREF(found)
    return <PyObject*>found


cdef int api_tree_shape(const GrownTree* tree, int64_t* n_nodes, int64_t* n_values, int64_t* depth) noexcept nogil:
    if tree == NULL:
        return FASTTREE_BAD_ARGUMENT
    report(n_nodes, tree.n_nodes)
    report(n_values, tree.n_values)
    report(depth, tree.splits.max_depth)
    return FASTTREE_OK


cdef int api_tree_node(const GrownTree* tree, int64_t number, fasttree_node* node) noexcept nogil:
    if tree == NULL or node == NULL or not 0 <= number < tree.n_nodes:
        return FASTTREE_BAD_ARGUMENT
    cdef const TreeSplits* splits = &tree.splits
    node[0] = fasttree_node(
        -1, -1, -1, 0, tree.n_rows[number], 0, NAN, tree.weight[number], tree.impurity[number],
        tree.value + number * tree.n_values, NULL,
    )
    if splits.left[number] >= 0:
        node.left, node.right, node.feature = splits.left[number], splits.right[number], splits.feature[number]
        node.missing_left, node.threshold = splits.missing_left[number], splits.threshold[number]
        node.categories = categories_of(splits, number, &node.n_categories)
    return FASTTREE_OK


cdef int api_predict(
    const GrownTree* tree, const void* cells, int64_t cell_bytes, int64_t n_rows, int64_t row_stride,
    int64_t feature_stride, int64_t* leaves, double* values, int64_t size
) noexcept nogil:
    if tree == NULL or cells == NULL or n_rows < 0 or cell_bytes not in (4, 8):
        return FASTTREE_BAD_ARGUMENT
    if (<int64_t><size_t>cells | row_stride | feature_stride) & (cell_bytes - 1):
        return FASTTREE_BAD_ARGUMENT
    if values != NULL and size // tree.n_values < n_rows:
        return FASTTREE_SHORT_BUFFER
    cdef Tile tile = Tile(
        <char*>cells, row_stride // cell_bytes, feature_stride // cell_bytes, cell_bytes == 4, True
    )
    cdef const uint32_t* numbers = <const uint32_t*>tree.packed.numbers.block
    cdef uint32_t positions[BATCH_ROWS]
    cdef int64_t i, k, n, leaf, first = 0, width = tree.n_values
    while first < n_rows:
        n = min(n_rows - first, <int64_t>BATCH_ROWS)
        route_batch(<PackedNode*>tree.packed.nodes.block, tree.packed, &tile, first, n, positions)
        for i in range(n):
            leaf = numbers[positions[i]]
            if leaves != NULL:
                leaves[first + i] = leaf
            for k in range(0 if values == NULL else width):
                values[(first + i) * width + k] = tree.value[leaf * width + k]
        first += n
    return FASTTREE_OK
