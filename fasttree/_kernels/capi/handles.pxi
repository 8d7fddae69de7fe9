# The same functions for Python: they borrow a context, and their error codes become exceptions.

CRITERION_NUMBERS = {CRITERIA[number].decode(): number for number in range(FASTTREE_POISSON + 1)}
WRONG_PARAMETERS = {
    FASTTREE_BAD_LABEL: "y",
    FASTTREE_BAD_VALUE: "y",
    FASTTREE_BAD_WEIGHT: "sample_weight",
    FASTTREE_NOT_NUMERIC: "feature",
}


cdef int check_status(int status) except -1:
    if status == FASTTREE_OK:
        return 0
    message = api_error_message(status).decode()
    if status == FASTTREE_NO_MEMORY:
        raise MemoryError(message)
    raise ValueError(f"Wrong {WRONG_PARAMETERS[status]}. {message}" if status in WRONG_PARAMETERS else message)


cdef inline void* data_or_null(array, int type_number) except? NULL:
    return NULL if array is None else data_of(array, type_number)


cdef Selection selection_of(numbers, int64_t n_all) except *:
    return Selection(<int64_t*>data_or_null(numbers, cnp.NPY_INT64), n_all if numbers is None else len(numbers))


cdef class ContextHandle:
    cdef Context* context

    def __dealloc__(self):
        api_context_free(self.context)


cdef class TableHandle:
    """A BinnedTable as a fasttree_table, which threads may share. One with coarse groups is only for finding leaves.

    `rows` and `features` are int64 arrays, or None for all.
    """

    cdef Table table
    cdef MatrixView view
    cdef list idle_contexts  # Later calls reuse their memory.

    def __init__(self, binned, bins=None):
        """`bins` is the Bins that will hold this handle."""
        self.table.bins = <PyObject*>bins
        self.view, self.idle_contexts = MatrixView(binned), []
        start_table(&self.view.matrix, <uint8_t*>data_of(binned.has_missing, cnp.NPY_BOOL), &self.table)

    @property
    def address(self):
        return <size_t>&self.table

    @property
    def n_codes(self):
        return self.table.n_codes

    def find_edges(self, int64_t feature):
        """The threshold that a tree puts between each two neighbouring bins."""
        cdef const FeatureGroup* group = group_of(self.table.matrix, feature)
        cdef int64_t i, first = group.first_bins[lane_of(self.table.matrix, feature)]
        edges = new_array(n_bins_of(self.table.matrix, feature) - 1, cnp.NPY_FLOAT64)
        cdef double* out = <double*>data_of(edges, cnp.NPY_FLOAT64)
        for i in range(len(edges)):
            out[i] = midway(group.highest[first + i], group.lowest[first + i + 1])
        return edges

    cdef ContextHandle borrow_context(self, target, int64_t min_rows=1, double min_weight=0):
        cdef ContextHandle handle
        try:
            handle = self.idle_contexts.pop()
        except IndexError:
            handle = ContextHandle()
            check_status(api_context_new(&self.table, &handle.context))
        if target is None:
            return handle
        cdef const double* weights = <double*>data_or_null(target.weights, cnp.NPY_FLOAT64)
        cdef int64_t n_classes = target.n_classes, criterion = CRITERION_NUMBERS[target.criterion]
        cdef void* values = data_or_null(target.values, cnp.NPY_INT64 if n_classes else cnp.NPY_FLOAT64)
        if n_classes:
            check_status(api_set_classes(handle.context, <int64_t*>values, n_classes, weights, criterion))
        else:
            check_status(api_set_values(handle.context, <double*>values, target.n_outputs, weights, criterion))
        check_status(api_set_leaf_limits(handle.context, min_rows, min_weight))
        return handle

    cdef int end_call(self, ContextHandle handle, int status, rows) except -1:
        self.idle_contexts.append(handle)
        if status == FASTTREE_BAD_ROW:
            outside = rows[rows.view("uint64").argmax()]  # As unsigned numbers, negative ones are the largest.
            raise IndexError(f"rows must be from 0 to {self.table.matrix.n_rows - 1}, but one is {outside}.")
        return check_status(status)

    def histogram(self, target, rows, features, out):
        cdef Selection node = selection_of(rows, self.table.matrix.n_rows)
        cdef Selection tried = selection_of(features, self.table.matrix.n_features)
        cdef double* sums = <double*>data_of(out, cnp.NPY_FLOAT64)
        cdef int64_t size = out.size
        cdef ContextHandle handle = self.borrow_context(target)
        with nogil:
            status = api_histogram(handle.context, node.listed, node.n, tried.listed, tried.n, sums, size)
        self.end_call(handle, status, rows)

    def score_thresholds(self, target, rows, int64_t feature, out):
        """Write thresholds to out[0] and scores to out[1], and return their number."""
        cdef Selection node = selection_of(rows, self.table.matrix.n_rows)
        cdef double* cuts = <double*>data_of(out, cnp.NPY_FLOAT64)
        cdef int64_t n = 0, size = out.shape[1]
        cdef ContextHandle handle = self.borrow_context(target)
        with nogil:
            status = api_score_thresholds(handle.context, node.listed, node.n, feature, cuts, cuts + size, size, &n)
        self.end_call(handle, status, rows)
        return n

    def best_split(self, target, rows, features, min_rows, double min_weight, goes_left):
        """The fields of a fasttree_split, by name."""
        cdef Selection node = selection_of(rows, self.table.matrix.n_rows)
        cdef Selection tried = selection_of(features, self.table.matrix.n_features)
        cdef uint8_t* flags = <uint8_t*>data_of(goes_left, cnp.NPY_BOOL)
        cdef int64_t size = len(goes_left)
        cdef fasttree_split split
        cdef ContextHandle handle = self.borrow_context(target, min(min_rows, node.n + 1), min_weight)
        with nogil:
            status = api_best_split(handle.context, node.listed, node.n, tried.listed, tried.n, &split, flags, size)
        self.end_call(handle, status, rows)
        return split

    def partition(self, rows, int64_t feature, goes_left, out):
        """Return how many rows go left. `out` must be as long as the rows."""
        cdef Selection node = selection_of(rows, self.table.matrix.n_rows)
        cdef const uint8_t* flags = <uint8_t*>data_of(goes_left, cnp.NPY_BOOL)
        cdef int64_t* ordered = <int64_t*>data_of(out, cnp.NPY_INT64)
        cdef int64_t n_left = 0, size = len(goes_left)
        cdef ContextHandle handle = self.borrow_context(None)
        with nogil:
            status = api_partition(handle.context, node.listed, node.n, feature, flags, size, ordered, &n_left)
        self.end_call(handle, status, rows)
        return n_left
