# Contexts, which check a call's rows and targets. A check takes time by the rows of the call, not those of the table.

# As for the estimators: larger values overflow once they are squared and summed.
cdef double TARGET_LIMIT = 1e150
# In the order of the header's numbers.
cdef const char* CRITERIA[7]
CRITERIA[:] = [b"gini", b"entropy", b"gain_ratio", b"squared_error", b"absolute_error", b"poisson", b"newton"]


cdef enum:
    CUSTOM = FASTTREE_NEWTON + 1  # A caller's own criterion.
    N_OPTIONS = FASTTREE_L2 + 1
    MESSAGE_BYTES = 256


cdef struct Growth:
    # What only whole trees need. The targets have squared error in place of a criterion that only they can use.
    int64_t criterion
    fasttree_gain gain
    fasttree_value value
    int64_t n_outputs
    void* data
    double options[N_OPTIONS]
    bint has_option[N_OPTIONS]
    const int8_t* directions
    char message[MESSAGE_BYTES]


cdef struct Context "fasttree_context":
    const Table* table
    Targets targets  # It has no criterion until a target is set.
    const int64_t* labels  # The caller's. The targets have a checked copy of those in use.
    Buffer checked_labels
    SplitParams params
    double min_leaf_weight
    Growth growth
    Workspace space  # It has no token: polling one takes the GIL, which a thread that waits for this one may hold.


cdef struct Selection:
    # Rows or features, as a caller gives them.
    const int64_t* listed  # NULL for the first n.
    int64_t n


cdef inline int64_t selected(Selection selection, int64_t i) noexcept nogil:
    return i if selection.listed == NULL else selection.listed[i]


cdef int api_context_new(const Table* table, Context** context) noexcept nogil:
    if table == NULL or context == NULL:
        return FASTTREE_BAD_ARGUMENT
    cdef Context* made = <Context*>calloc(1, sizeof(Context))
    if made == NULL:
        return FASTTREE_NO_MEMORY
    made.table, made.params.leaf = table, LeafParams(1, 0, NULL, 0, True)
    made.params.numeric_shape, made.params.categorical_shape = THRESHOLD, SUBSET
    context[0] = made
    return FASTTREE_OK


cdef void api_context_free(Context* context) noexcept nogil:
    if context != NULL:
        release_workspace(&context.space)
        release(&context.checked_labels)
    free(context)


cdef int api_set_classes(
    Context* context, const int64_t* labels, int64_t n_classes, const double* weights, int64_t criterion
) noexcept nogil:
    if context == NULL or not 1 <= n_classes <= FASTTREE_MAX_CLASSES:
        return FASTTREE_BAD_ARGUMENT
    if criterion not in (FASTTREE_GINI, FASTTREE_ENTROPY, FASTTREE_GAIN_RATIO):
        return FASTTREE_BAD_CRITERION
    context.labels, context.growth.criterion = labels, criterion
    context.targets = Targets(find_criterion(CRITERIA[criterion], True), n_classes, NULL, 1, NULL, weights, 1, False)
    return FASTTREE_OK


cdef int api_set_values(
    Context* context, const double* values, int64_t n_outputs, const double* weights, int64_t criterion
) noexcept nogil:
    if context == NULL or values == NULL or not 1 <= n_outputs <= FASTTREE_MAX_CLASSES:
        return FASTTREE_BAD_ARGUMENT
    if criterion not in (FASTTREE_SQUARED_ERROR, FASTTREE_ABSOLUTE_ERROR, FASTTREE_POISSON, FASTTREE_NEWTON):
        return FASTTREE_BAD_CRITERION
    if criterion == FASTTREE_NEWTON and n_outputs != 2:
        return FASTTREE_BAD_ARGUMENT
    context.growth.criterion = criterion
    if criterion == FASTTREE_NEWTON:
        criterion = FASTTREE_SQUARED_ERROR
    context.targets = Targets(
        find_criterion(CRITERIA[criterion], False), 0, NULL, n_outputs, values, weights, 1.0 / n_outputs, False
    )
    return FASTTREE_OK


cdef int api_set_statistics(
    Context* context, const double* statistics, int64_t n_sums, const double* weights, fasttree_gain gain,
    fasttree_value value, int64_t n_outputs, void* data
) noexcept nogil:
    if gain == NULL or value == NULL or not 1 <= n_outputs <= FASTTREE_MAX_CLASSES:
        return FASTTREE_BAD_ARGUMENT
    cdef int status = api_set_values(context, statistics, n_sums, weights, FASTTREE_SQUARED_ERROR)
    if status == FASTTREE_OK:
        context.growth.criterion, context.growth.gain, context.growth.value = CUSTOM, gain, value
        context.growth.n_outputs, context.growth.data = n_outputs, data
    return status


cdef int api_set_option(Context* context, int64_t option, double value) noexcept nogil:
    if context == NULL or not 0 <= option < N_OPTIONS:
        return FASTTREE_BAD_ARGUMENT
    context.growth.options[option], context.growth.has_option[option] = value, not isnan(value)
    return FASTTREE_OK


cdef int api_set_monotonic(Context* context, const int8_t* directions) noexcept nogil:
    if context == NULL:
        return FASTTREE_BAD_ARGUMENT
    context.growth.directions = directions
    return FASTTREE_OK


cdef int api_set_leaf_limits(Context* context, int64_t min_rows, double min_weight) noexcept nogil:
    if context == NULL or min_rows < 1 or not min_weight >= 0:
        return FASTTREE_BAD_ARGUMENT
    context.params.leaf.min_rows, context.min_leaf_weight = min(min_rows, <int64_t>MAX_ROWS), min_weight
    return FASTTREE_OK


cdef int check_features(const Context* context, Selection features) noexcept nogil:
    cdef int64_t i
    if context == NULL or features.n < 0:
        return FASTTREE_BAD_ARGUMENT
    for i in range(features.n):
        if not 0 <= selected(features, i) < context.table.matrix.n_features:
            return FASTTREE_BAD_FEATURE
    return FASTTREE_OK


cdef int load_rows(const Context* context, Selection rows, Scratch* scratch, TrainingData* data) except -1 nogil:
    """Copy a call's rows as they are."""
    cdef uint64_t row, highest = 0
    cdef int64_t i
    if not 0 <= rows.n <= MAX_ROWS:
        return FASTTREE_BAD_ARGUMENT
    cdef row_t* copy = <row_t*>take(scratch, 2 * rows.n * sizeof(row_t))
    data[0] = TrainingData(context.table.matrix, &context.targets, copy, copy + rows.n, rows.n)
    for i in range(rows.n):
        row = selected(rows, i)
        copy[i], highest = row, max(highest, row)
    return FASTTREE_OK if highest < <uint64_t>data.matrix.n_rows else FASTTREE_BAD_ROW


cdef int drop_weightless(TrainingData* data) noexcept nogil:
    cdef double weight, total = 0
    cdef int64_t i, n_kept = 0
    for i in range(data.n_rows):
        weight = data.targets.weights[data.rows[i]]
        if not weight >= 0:
            return FASTTREE_BAD_WEIGHT
        data.rows[n_kept] = data.rows[i]
        n_kept += weight > 0
        total += weight
    data.n_rows = n_kept
    return FASTTREE_OK if total < INFINITY else FASTTREE_BAD_WEIGHT


cdef int check_values(const TrainingData* data) noexcept nogil:
    cdef const Targets* targets = data.targets
    cdef double lowest = 0 if targets.criterion.needs_positive_means else -TARGET_LIMIT
    cdef int64_t i, k
    for k in range(targets.n_outputs):
        for i in range(data.n_rows):
            if not lowest <= targets.values[data.rows[i] * targets.n_outputs + k] <= TARGET_LIMIT:
                return FASTTREE_BAD_VALUE
    return FASTTREE_OK


cdef int sort_by_class(Context* context, Scratch scratch, TrainingData* data) except -1 nogil:
    cdef int64_t i, label, start = 0, n_rows = data.n_rows, n_classes = context.targets.n_classes
    cdef int32_t* labels = <int32_t*>reserve(&context.checked_labels, data.matrix.n_rows * sizeof(int32_t))
    cdef int64_t* cursors = <int64_t*>take_zeros(&scratch, n_classes * sizeof(int64_t))
    cdef const int64_t* given = context.labels
    cdef row_t* rows = data.rows
    cdef row_t* by_class = data.spare_rows
    for i in range(n_rows):
        label = 0 if given == NULL else given[rows[i]]
        if not 0 <= label < n_classes:
            return FASTTREE_BAD_LABEL
        labels[rows[i]] = label
    # From the copy, which no other thread can change between the two passes.
    for i in range(n_rows):
        cursors[labels[rows[i]]] += 1
    for label in range(n_classes):
        cursors[label], start = start, start + cursors[label]
    for i in range(n_rows):
        label = labels[rows[i]]
        by_class[cursors[label]] = rows[i]
        cursors[label] += 1
    context.targets.labels, data.rows, data.spare_rows = labels, by_class, rows
    return FASTTREE_OK


cdef int load_node(Context* context, Selection rows, Scratch* scratch, TrainingData* data) except -1 nogil:
    """As load_rows, but keep only the rows with weight, checked and in the order that the kernels need."""
    if context.targets.criterion == NULL:
        return FASTTREE_NO_TARGET
    cdef int status = load_rows(context, rows, scratch, data)
    context.params.leaf.min_weight = context.min_leaf_weight
    if context.targets.weights == NULL:  # The search rounds it up to a number of rows.
        context.params.leaf.min_weight = min(context.min_leaf_weight, <double>MAX_ROWS)
    elif status == FASTTREE_OK:
        status = drop_weightless(data)
    if status != FASTTREE_OK:
        return status
    return sort_by_class(context, scratch[0], data) if context.targets.n_classes else check_values(data)
