# Tables: a view of a BinnedTable, or a copy of a caller's codes.

cdef enum:
    # As in a Dataset.
    MAX_ROWS = (1 << 30) - 1
    MAX_FEATURES = (1 << 28) - 1


cdef struct Table "fasttree_table":
    const BinMatrix* matrix
    const uint8_t* has_missing
    int64_t n_codes
    Workspace memory  # Holds the copy, if it is one.
    PyObject* bins  # To grow trees on. A view borrows its Bins. A copy owns one, or has NULL.


cdef struct TableCall:
    Table* table
    CodeArray source


cdef inline int64_t count_codes(const Table* table, int64_t feature) noexcept nogil:
    return n_bins_of(table.matrix, feature) + table.has_missing[feature]


cdef void start_table(const BinMatrix* matrix, const uint8_t* has_missing, Table* table) noexcept nogil:
    cdef int64_t g
    table.matrix, table.has_missing = matrix, has_missing
    for g in range(matrix.n_groups):
        table.n_codes = max(table.n_codes, matrix.groups[g].n_codes)


cdef int fill_table(void* arguments) except -1 nogil:
    cdef TableCall* call = <TableCall*>arguments
    cdef Scratch scratch = empty_scratch(&call.table.memory)
    cdef BinMatrix* matrix = <BinMatrix*>take(&scratch, sizeof(BinMatrix))
    cdef uint8_t* has_missing = <uint8_t*>take_zeros(&scratch, call.source.n_features)
    if not check_codes(call.source, has_missing):
        return FASTTREE_BAD_CODE
    copy_codes(&call.source, has_missing, &scratch, matrix)
    start_table(matrix, has_missing, call.table)
    return FASTTREE_OK


cdef int api_table_new(
    const void* codes, int64_t code_bytes, int64_t n_rows, int64_t n_features, int64_t row_stride,
    int64_t feature_stride, const int64_t* n_bins, const uint8_t* is_categorical, Table** table
) noexcept nogil:
    cdef int64_t feature
    if codes == NULL or n_bins == NULL or table == NULL or code_bytes not in (1, 2, 4, 8):
        return FASTTREE_BAD_ARGUMENT
    if not (1 <= n_rows <= MAX_ROWS and 1 <= n_features <= MAX_FEATURES):
        return FASTTREE_BAD_ARGUMENT
    for feature in range(n_features):
        if not 1 <= n_bins[feature] <= FASTTREE_MAX_BINS:
            return FASTTREE_BAD_ARGUMENT
    cdef TableCall call = TableCall(
        <Table*>calloc(1, sizeof(Table)),
        CodeArray(<char*>codes, code_bytes, n_rows, n_features, row_stride, feature_stride, n_bins, is_categorical),
    )
    cdef int status = FASTTREE_NO_MEMORY if call.table == NULL else guarded(fill_table, &call)
    if status == FASTTREE_OK:
        table[0] = call.table
    else:
        api_table_free(call.table)
    return status


cdef void let_go(PyObject* owned) noexcept nogil:
    """A static object's destructor may get here after Python has ended."""
    if owned != NULL and Py_IsInitialized():
        with gil:
            Py_XDECREF(owned)


cdef void api_table_free(Table* table) noexcept nogil:
    if table != NULL:
        let_go(table.bins)
        release_workspace(&table.memory)
    free(table)


cdef inline void report(int64_t* place, int64_t number) noexcept nogil:
    if place != NULL:
        place[0] = number


cdef int api_table_shape(const Table* table, int64_t* n_rows, int64_t* n_features, int64_t* n_codes) noexcept nogil:
    if table == NULL:
        return FASTTREE_BAD_ARGUMENT
    report(n_rows, table.matrix.n_rows)
    report(n_features, table.matrix.n_features)
    report(n_codes, table.n_codes)
    return FASTTREE_OK


cdef int api_table_feature(
    const Table* table, int64_t feature, int64_t* n_bins, int64_t* is_categorical
) noexcept nogil:
    if table == NULL:
        return FASTTREE_BAD_ARGUMENT
    if not 0 <= feature < table.matrix.n_features:
        return FASTTREE_BAD_FEATURE
    report(n_bins, n_bins_of(table.matrix, feature))
    report(is_categorical, group_of(table.matrix, feature).is_categorical)
    return FASTTREE_OK
