"""The C API's contexts, which check a call's rows and targets and make a job of them.

Every check takes time by the rows of the call, and not by those of the table.
"""

from libc.math cimport INFINITY
from libc.stdint cimport INT64_MIN, int32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from fasttree._kernels.api.tables cimport MAX_ROWS
from fasttree._kernels.common.buffers cimport release_all, reserve
from fasttree._kernels.common.structs cimport (
    ABSOLUTE,
    COUNTS,
    DEVIANCE,
    ENTROPY,
    MEANS,
    SQUARES,
    SUBSET,
    THRESHOLD,
    WEIGHTS,
    Group,
    row_t,
)
from fasttree._kernels.growth.workspace cimport release_workspace
from fasttree.engine cimport (
    FASTTREE_ABSOLUTE_ERROR,
    FASTTREE_BAD_ARGUMENT,
    FASTTREE_BAD_CRITERION,
    FASTTREE_BAD_FEATURE,
    FASTTREE_BAD_LABEL,
    FASTTREE_BAD_ROW,
    FASTTREE_BAD_VALUE,
    FASTTREE_BAD_WEIGHT,
    FASTTREE_ENTROPY,
    FASTTREE_GAIN_RATIO,
    FASTTREE_GINI,
    FASTTREE_MAX_CLASSES,
    FASTTREE_NO_MEMORY,
    FASTTREE_NO_TARGET,
    FASTTREE_OK,
    FASTTREE_POISSON,
    FASTTREE_SQUARED_ERROR,
)

# As for the estimators: larger values overflow once they are squared and summed.
cdef double TARGET_LIMIT = 1e150


cdef int context_new(const fasttree_table* table, fasttree_context** context) noexcept nogil:
    if table == NULL or context == NULL:
        return FASTTREE_BAD_ARGUMENT
    cdef Context* made = <Context*>calloc(1, sizeof(Context))
    if made == NULL:
        return FASTTREE_NO_MEMORY
    made.table, made.job = <Table*>table, (<Table*>table).job
    made.job.numeric_shape, made.job.categorical_shape = THRESHOLD, SUBSET
    made.job.max_depth, made.job.max_features, made.job.min_leaf_rows = 1, made.job.n_features, 1
    made.space.job, made.space.records = &made.job, &made.records
    context[0] = <fasttree_context*>made
    return FASTTREE_OK


cdef void context_free(fasttree_context* context) noexcept nogil:
    cdef Context* own = <Context*>context
    if own != NULL:
        release_workspace(&own.space)
        release_all(&own.records, sizeof(Records))
        release_all(&own.memory, sizeof(ContextMemory))
    free(own)


cdef int set_classes(
    fasttree_context* context, const int64_t* labels, int64_t n_classes, const double* weights, int64_t criterion
) noexcept nogil:
    cdef Context* own = <Context*>context
    if own == NULL or not 1 <= n_classes <= FASTTREE_MAX_CLASSES:
        return FASTTREE_BAD_ARGUMENT
    if criterion not in (FASTTREE_GINI, FASTTREE_ENTROPY, FASTTREE_GAIN_RATIO):
        return FASTTREE_BAD_CRITERION
    cdef Job* job = &own.job
    own.has_target, own.labels = True, labels
    job.kind, job.targets, job.weights = COUNTS if weights == NULL else WEIGHTS, NULL, weights
    job.n_classes, job.n_outputs, job.impurity_unit = n_classes, 1, 1
    job.criterion = SQUARES if criterion == FASTTREE_GINI else ENTROPY
    job.is_ratio, job.needs_positive_means = criterion == FASTTREE_GAIN_RATIO, False
    return FASTTREE_OK


cdef int set_values(
    fasttree_context* context, const double* values, int64_t n_outputs, const double* weights, int64_t criterion
) noexcept nogil:
    cdef Context* own = <Context*>context
    if own == NULL or values == NULL or not 1 <= n_outputs <= FASTTREE_MAX_CLASSES:
        return FASTTREE_BAD_ARGUMENT
    if criterion not in (FASTTREE_SQUARED_ERROR, FASTTREE_ABSOLUTE_ERROR, FASTTREE_POISSON):
        return FASTTREE_BAD_CRITERION
    cdef Job* job = &own.job
    own.has_target, own.labels, job.labels = True, NULL, NULL
    job.kind, job.targets, job.weights = MEANS, values, weights
    job.n_classes, job.n_outputs, job.impurity_unit = 1, n_outputs, 1.0 / n_outputs
    job.is_ratio, job.needs_positive_means = False, criterion == FASTTREE_POISSON
    if criterion == FASTTREE_SQUARED_ERROR:
        job.criterion = SQUARES
    else:
        job.criterion = DEVIANCE if criterion == FASTTREE_POISSON else ABSOLUTE
    return FASTTREE_OK


cdef int set_leaf_limits(fasttree_context* context, int64_t min_rows, double min_weight) noexcept nogil:
    if context == NULL or min_rows < 1 or not min_weight >= 0:
        return FASTTREE_BAD_ARGUMENT
    (<Context*>context).job.min_leaf_rows = min(min_rows, <int64_t>MAX_ROWS)
    (<Context*>context).min_leaf_weight = min_weight
    return FASTTREE_OK


cdef int check_features(const Context* context, Selection features) noexcept nogil:
    cdef int64_t i
    if features.n < 0:
        return FASTTREE_BAD_ARGUMENT
    for i in range(features.n):
        if not 0 <= selected(features, i) < context.job.n_features:
            return FASTTREE_BAD_FEATURE
    return FASTTREE_OK


cdef int load_rows(Context* context, Selection rows) except -1 nogil:
    """Begin a call: copy its rows to the job as they are, and give the job groups that it may change."""
    cdef Job* job = &context.job
    cdef uint64_t row, highest = 0
    cdef int64_t i, size = job.n_groups * sizeof(Group)
    if not 0 <= rows.n <= MAX_ROWS:
        return FASTTREE_BAD_ARGUMENT
    # Polling for Ctrl-C takes the GIL, which a thread that waits for this one may hold. So it never comes due.
    context.space.scratch.pulse.unpolled_cells = INT64_MIN
    job.groups = <Group*>memcpy(reserve(&context.memory.groups, size), context.table.job.groups, size)
    cdef row_t* copy = <row_t*>reserve(&context.memory.rows, 2 * rows.n * sizeof(row_t))
    job.rows, job.spare_rows, job.n_rows = copy, copy + rows.n, rows.n
    for i in range(rows.n):
        row = selected(rows, i)
        copy[i], highest = row, max(highest, row)
    return FASTTREE_OK if highest < <uint64_t>context.table.job.n_rows else FASTTREE_BAD_ROW


cdef int drop_weightless(Job* job) noexcept nogil:
    cdef double weight, total = 0
    cdef int64_t i, n_kept = 0
    for i in range(job.n_rows):
        weight = job.weights[job.rows[i]]
        if not weight >= 0:
            return FASTTREE_BAD_WEIGHT
        job.rows[n_kept] = job.rows[i]
        n_kept += weight > 0
        total += weight
    job.n_rows = n_kept
    return FASTTREE_OK if total < INFINITY else FASTTREE_BAD_WEIGHT


cdef int check_values(const Job* job) noexcept nogil:
    cdef double lowest = 0 if job.needs_positive_means else -TARGET_LIMIT
    cdef int64_t i, k
    for k in range(job.n_outputs):
        for i in range(job.n_rows):
            if not lowest <= job.targets[job.rows[i] * job.n_outputs + k] <= TARGET_LIMIT:
                return FASTTREE_BAD_VALUE
    return FASTTREE_OK


cdef int sort_by_class(Context* context) except -1 nogil:
    cdef Job* job = &context.job
    cdef int32_t* labels = <int32_t*>reserve(&context.memory.labels, context.table.job.n_rows * sizeof(int32_t))
    cdef int64_t i, label, start = 0, n_rows = job.n_rows, size = job.n_classes * sizeof(int64_t)
    cdef int64_t* cursors = <int64_t*>memset(reserve(&context.memory.cursors, size), 0, size)
    cdef const int64_t* given = context.labels
    cdef row_t* rows = job.rows
    cdef row_t* by_class = job.spare_rows
    for i in range(n_rows):
        label = 0 if given == NULL else given[rows[i]]
        if not 0 <= label < job.n_classes:
            return FASTTREE_BAD_LABEL
        labels[rows[i]] = label
    # From the copy, which no other thread can change between the two passes.
    for i in range(n_rows):
        cursors[labels[rows[i]]] += 1
    for label in range(job.n_classes):
        cursors[label], start = start, start + cursors[label]
    for i in range(n_rows):
        label = labels[rows[i]]
        by_class[cursors[label]] = rows[i]
        cursors[label] += 1
    job.labels, job.rows, job.spare_rows = labels, by_class, rows
    return FASTTREE_OK


cdef int load_node(Context* context, Selection rows) except -1 nogil:
    """As load_rows, but keep only the rows with weight, checked and in the order that the kernels need."""
    cdef Job* job = &context.job
    cdef int status = load_rows(context, rows) if context.has_target else FASTTREE_NO_TARGET
    job.min_leaf_weight = context.min_leaf_weight
    if job.weights == NULL:  # The search rounds it up to a number of rows.
        job.min_leaf_weight = min(job.min_leaf_weight, <double>MAX_ROWS)
    if status == FASTTREE_OK and job.weights != NULL:
        status = drop_weightless(job)
    if status != FASTTREE_OK:
        return status
    return check_values(job) if job.kind == MEANS else sort_by_class(context)
