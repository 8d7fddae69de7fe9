# Encode sparse features with a bin for each value, and lay their codes out by rows.

cdef enum:
    # Stored values between looks at whether Ctrl-C was pressed.
    VALUES_PER_RUN = 1 << 20
    # Each value goes to a row of its own, so that place is fetched this many values ahead.
    AHEAD_VALUES = 16


cdef struct Ranking:
    const uint8_t* is_sparse
    const int64_t* column_offsets
    Column whole  # All stored values, and their rows.
    # Room for the longest column.
    double* values
    Keyed* items
    uint32_t* codes
    # The fields of SparseCodes. Each row's offset moves to its end as the row fills.
    int64_t* row_offsets
    StoredCode* stored
    int64_t* bin_offsets
    uint32_t* zero_codes
    void* limits
    bint has_floats


cdef inline void write_limit(const Ranking* work, int64_t bin, double value) noexcept nogil:
    if work.has_floats:
        (<float*>work.limits)[bin] = value
    else:
        (<double*>work.limits)[bin] = value


cdef void rank_column(const Ranking* work, int64_t feature) noexcept nogil:
    cdef int64_t first = work.column_offsets[feature], n = work.column_offsets[feature + 1] - first
    cdef int64_t i, n_known = 1, code = -1, first_bin = work.bin_offsets[feature]
    cdef const uint32_t* rows = work.whole.stored_rows + first
    cdef Keyed* items = work.items
    read_stored(&work.whole, first, n, work.values)
    items[0] = Keyed(0, n)  # It stands for the rows that store nothing.
    for i in range(n):
        items[n_known] = Keyed(work.values[i], i)
        n_known += (work.values[i] < 0) | (work.values[i] > 0)
    sort_by_key(items, items + n_known, n_known)
    for i in range(n_known):
        code += i == 0 or items[i].key != items[i - 1].key
        work.codes[items[i].index] = code
        write_limit(work, first_bin + code, items[i].key)
    write_limit(work, first_bin + code + 1, NAN)
    work.zero_codes[feature], work.bin_offsets[feature + 1] = work.codes[n], first_bin + code + 2
    for i in range(n):
        if first + i + 2 * AHEAD_VALUES < work.whole.n_stored:
            prefetch(work.row_offsets + rows[i + 2 * AHEAD_VALUES])
            prefetch(work.stored + work.row_offsets[rows[i + AHEAD_VALUES]])
        if work.values[i] != 0:
            work.stored[work.row_offsets[rows[i]]] = StoredCode(
                feature, code + 1 if isnan(work.values[i]) else work.codes[i]
            )
            work.row_offsets[rows[i]] += 1


cdef void count_by_row(const Ranking* work, int64_t feature) noexcept nogil:
    cdef int64_t i, first = work.column_offsets[feature], n = work.column_offsets[feature + 1] - first
    read_stored(&work.whole, first, n, work.values)
    for i in range(n):
        work.row_offsets[work.whole.stored_rows[first + i] + 1] += work.values[i] != 0


cdef int visit_columns(const Ranking* work, int64_t n_features, bint only_counts) except -1:
    cdef int64_t stop, feature = 0
    while feature < n_features:
        stop = work.column_offsets[feature] + VALUES_PER_RUN
        with nogil:
            while feature < n_features and work.column_offsets[feature] < stop:
                if not work.is_sparse[feature]:
                    work.bin_offsets[feature + 1] = work.bin_offsets[feature]
                elif only_counts:
                    count_by_row(work, feature)
                else:
                    rank_column(work, feature)
                feature += 1
        PyErr_CheckSignals()
    return 0


def rank_columns(cells, is_sparse):
    """From some of the columns of `SparseCells`: row offsets, stored codes, bin offsets, zero codes and values."""
    n_rows, n_features = cells.shape
    room = np.diff(cells.offsets).max(where=is_sparse, initial=0) + 1
    values, items, codes = np.empty(room), np.empty(2 * room * sizeof(Keyed), np.uint8), np.empty(room, np.uint32)
    row_offsets, bin_offsets = np.zeros(n_rows + 2, np.int64), np.zeros(n_features + 1, np.int64)
    zero_codes = np.zeros(n_features, np.uint32)
    cdef Ranking work
    find_column(cells, 0, &work.whole)
    work.whole.n_stored = len(cells.values)
    work.is_sparse = <uint8_t*>data_of(is_sparse, cnp.NPY_BOOL)
    work.column_offsets = <int64_t*>data_of(cells.offsets, cnp.NPY_INT64)
    work.values, work.items = <double*>data_of(values, cnp.NPY_FLOAT64), <Keyed*>data_of(items, cnp.NPY_UINT8)
    work.codes = <uint32_t*>data_of(codes, cnp.NPY_UINT32)
    work.zero_codes = <uint32_t*>data_of(zero_codes, cnp.NPY_UINT32)
    work.row_offsets = <int64_t*>data_of(row_offsets, cnp.NPY_INT64) + 1
    work.bin_offsets = <int64_t*>data_of(bin_offsets, cnp.NPY_INT64)
    visit_columns(&work, n_features, True)

    n_stored = np.cumsum(row_offsets, out=row_offsets)[n_rows + 1]
    stored = np.empty((n_stored, 2), np.uint32)
    limits = np.empty(n_stored + 2 * n_features, np.result_type(cells.values.dtype, np.float32))
    work.stored, work.limits = <StoredCode*>data_of(stored, cnp.NPY_UINT32), cnp.PyArray_DATA(limits)
    work.has_floats = limits.dtype == np.float32
    visit_columns(&work, n_features, False)
    limits.resize(bin_offsets[n_features], refcheck=False)
    return row_offsets[: n_rows + 1], stored, bin_offsets, zero_codes, limits
