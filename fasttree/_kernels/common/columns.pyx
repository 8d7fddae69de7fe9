"""Read a column of any numeric type, strided or sparse, as float64, so that later loops are written once."""

cimport numpy as cnp
from libc.math cimport fabs
from libc.stdint cimport UINT32_MAX

from fasttree._kernels.common.arrays cimport data_of, new_array
from fasttree._kernels.common.compiler cimport prefetch

cnp.import_array()

cdef enum:
    PREFETCH_ROWS = 24

ctypedef fused number:
    signed char
    unsigned char
    short
    unsigned short
    int
    unsigned int
    long long
    unsigned long long
    float
    double

ctypedef fused real:
    float
    double


cdef int view_array(array, Column* column) except -1:
    """A 1-D array, or the first column of a 2-D one."""
    cdef cnp.ndarray values = array
    cdef int type_number = cnp.PyArray_TYPE(values)
    if not (type_number <= cnp.NPY_DOUBLE and cnp.PyArray_ISBEHAVED_RO(values)):
        raise TypeError(f"a kernel was given a column that it cannot read: {values.dtype}")
    if type_number == cnp.NPY_LONG or type_number == cnp.NPY_ULONG:
        type_number += (cnp.NPY_INT if sizeof(long) == sizeof(int) else cnp.NPY_LONGLONG) - cnp.NPY_LONG
    column[0] = Column(cnp.PyArray_BYTES(values), cnp.PyArray_STRIDE(values, 0), type_number, NULL, 0, 0)
    return 0


cdef int find_column(cells, Py_ssize_t index, Column* column) except -1:
    """`cells` is a 2-D array, a list of 1-D arrays or `SparseCells` by columns, and must outlive `column`."""
    cdef const int64_t* offsets
    if type(cells) is list:
        view_array(cells[index], column)
    elif cnp.PyArray_Check(cells):
        view_array(cells, column)
        column.data += index * cnp.PyArray_STRIDE(cells, 1)
    elif cells.by_rows:
        raise TypeError("a kernel was given sparse rows where it needs columns")
    else:
        offsets = <int64_t*>data_of(cells.offsets, cnp.NPY_INT64)
        view_array(cells.values, column)
        column.data += offsets[index] * column.stride
        column.stored_rows = <uint32_t*>data_of(cells.indices, cnp.NPY_INT32) + offsets[index]
        column.n_stored, column.fill = offsets[index + 1] - offsets[index], cells.fills.get(index, 0.0)
    return 0


cdef inline int64_t bisect(const uint32_t* rows, int64_t first, int64_t stop, int64_t row) noexcept nogil:
    """The first place from `first` on whose row is not below `row`, or else `stop`."""
    cdef int64_t half, length = stop - first
    while length > 1:
        half = length >> 1
        first += half if rows[first + half] < row else 0
        length -= half
    return first + 1 if length and rows[first] < row else first


cdef inline int64_t gallop(const uint32_t* rows, int64_t first, int64_t stop, int64_t row) noexcept nogil:
    """As `bisect`, at a cost by the distance from `first`."""
    cdef int64_t step = 1
    while first + step <= stop and rows[first + step - 1] < row:
        first += step
        step *= 2
    return bisect(rows, first, min(first + step - 1, stop), row)


cdef int64_t count_stored_before(const Column* column, int64_t row) noexcept nogil:
    return bisect(column.stored_rows, 0, column.n_stored, row)


cdef inline void convert_sparse_run(
    const number* data, const Column* column, int64_t start, int64_t n, double* out
) noexcept nogil:
    cdef double fill = column.fill
    cdef int64_t i
    for i in range(n):
        out[i] = fill
    for i in range(count_stored_before(column, start), count_stored_before(column, start + n)):
        out[column.stored_rows[i] - start] = data[i]


cdef inline void convert_sparse_list(
    const number* data, const Column* column, const uint32_t* rows, int64_t start, int64_t n, double* out
) noexcept nogil:
    """Most rows lie in the same gap between stored rows as the one before, which takes no search."""
    cdef const uint32_t* stored = column.stored_rows
    cdef int64_t i, row, place = 0, n_stored = column.n_stored
    cdef uint32_t gap_start = 0, gap_length = 0  # The gap ends at stored[place].
    cdef double fill = column.fill
    for i in range(n):
        row = start + rows[i]
        out[i] = fill
        if <uint32_t>(row - gap_start) < gap_length:
            continue
        place = gallop(stored, place, n_stored, row) if i and row >= gap_start else bisect(stored, 0, n_stored, row)
        if place < n_stored and stored[place] == row:
            out[i] = data[place]
            place += 1
        gap_start = stored[place - 1] + 1 if place else 0
        gap_length = (stored[place] if place < n_stored else UINT32_MAX) - gap_start


cdef inline real rounded(const number* cell, bint keeps_whole, const real* like) noexcept nogil:
    cdef real value = <real><double>cell[0]
    if number is double and real is float:
        return <float>0.5 if keeps_whole & (fabs(value - cell[0]) > 0) else value
    else:
        return value


cdef inline void convert_dense(
    const number* data, int64_t stride, const uint32_t* rows, int64_t start, int64_t n, bint keeps_whole, real* out
) noexcept nogil:
    cdef const char* first = <const char*>data + start * stride
    cdef int64_t i
    if rows != NULL:
        for i in range(min(n, <int64_t>PREFETCH_ROWS)):
            prefetch(first + rows[i] * stride)
        for i in range(n):
            prefetch(first + rows[min(i + PREFETCH_ROWS, n - 1)] * stride)
            out[i] = (<const number*>(first + rows[i] * stride))[0]
    elif stride == sizeof(number):
        for i in range(n):
            out[i] = rounded(<const number*>first + i, keeps_whole, out)
    else:
        for i in range(n):
            out[i] = rounded(<const number*>(first + i * stride), keeps_whole, out)


cdef inline void convert(
    const number* data, const Column* column, const uint32_t* rows, int64_t start, int64_t n, real* out
) noexcept nogil:
    if real is float:
        convert_dense(data, column.stride, NULL, start, n, False, out)
    elif column.stored_rows == NULL:
        convert_dense(data, column.stride, rows, start, n, False, out)
    elif rows == NULL:
        convert_sparse_run(data, column, start, n, out)
    else:
        convert_sparse_list(data, column, rows, start, n, out)


cdef inline void convert_any(
    const Column* column, const uint32_t* rows, int64_t start, int64_t n, real* out
) noexcept nogil:
    cdef int kind = column.type_number
    if kind == cnp.NPY_FLOAT:
        convert(<float*>column.data, column, rows, start, n, out)
    elif kind == cnp.NPY_DOUBLE:
        convert(<double*>column.data, column, rows, start, n, out)
    elif kind == cnp.NPY_LONGLONG:
        convert(<long long*>column.data, column, rows, start, n, out)
    elif kind == cnp.NPY_ULONGLONG:
        convert(<unsigned long long*>column.data, column, rows, start, n, out)
    elif kind == cnp.NPY_INT:
        convert(<int*>column.data, column, rows, start, n, out)
    elif kind == cnp.NPY_UINT:
        convert(<unsigned int*>column.data, column, rows, start, n, out)
    elif kind == cnp.NPY_SHORT:
        convert(<short*>column.data, column, rows, start, n, out)
    elif kind == cnp.NPY_USHORT:
        convert(<unsigned short*>column.data, column, rows, start, n, out)
    elif kind == cnp.NPY_BYTE:
        convert(<signed char*>column.data, column, rows, start, n, out)
    else:
        convert(<unsigned char*>column.data, column, rows, start, n, out)


cdef void read_cells(
    const Column* column, const uint32_t* rows, int64_t start, int64_t n, double* out
) noexcept nogil:
    """Read the n rows from `start` on or, if given, the n listed `rows`."""
    convert_any(column, rows, start, n, out)


cdef void read_floats(const Column* column, int64_t start, int64_t n, bint keeps_whole, float* out) noexcept nogil:
    """Read a dense column, rounded to float32. If it `keeps_whole`, no fraction turns into a whole number."""
    if keeps_whole and column.type_number == cnp.NPY_DOUBLE:
        convert_dense(<double*>column.data, column.stride, NULL, start, n, True, out)
    else:
        convert_any(column, NULL, start, n, out)


cdef int64_t cell_bytes(const Column* column):
    return cnp.PyArray_DescrFromType(column.type_number).itemsize


cdef void read_stored(const Column* column, int64_t first, int64_t n, double* out) noexcept nogil:
    """Read n of a sparse column's stored values, from number `first` on."""
    cdef Column values = column[0]
    values.stored_rows = NULL
    read_cells(&values, NULL, first, n, out)


def read_column(cells, Py_ssize_t index, int64_t n_rows, rows=None):
    """A float64 copy of a column, or of its listed rows."""
    cdef const uint32_t* listed = NULL
    cdef Column column
    if rows is not None:
        listed, n_rows = <uint32_t*>data_of(rows, cnp.NPY_UINT32), len(rows)
    find_column(cells, index, &column)
    values = new_array(n_rows, cnp.NPY_FLOAT64)
    cdef double* out = <double*>data_of(values, cnp.NPY_FLOAT64)
    with nogil:
        read_cells(&column, listed, 0, n_rows, out)
    return values


def read_sparse_column(cells, Py_ssize_t index, int64_t n_rows, rows=None):
    """What a column stores, in all rows or in some that ascend, and then its fill once if any of them has it."""
    cdef const uint32_t* listed = NULL
    cdef int64_t i, n, place = 0
    cdef Column column
    if rows is not None:
        listed, n_rows = <uint32_t*>data_of(rows, cnp.NPY_UINT32), len(rows)
    find_column(cells, index, &column)
    values = new_array(column.n_stored + 1, cnp.NPY_FLOAT64)
    cdef double* out = <double*>data_of(values, cnp.NPY_FLOAT64)
    with nogil:
        n = column.n_stored
        read_stored(&column, 0, n, out)
        if listed != NULL:
            n = 0
            for i in range(column.n_stored):
                place = gallop(listed, place, n_rows, column.stored_rows[i])
                out[n] = out[i]
                n += place < n_rows and listed[place] == column.stored_rows[i]
        out[n] = column.fill
    return values[:n + (n < n_rows)]
