"""Read a column of any numeric type and stride as float64, so that later loops are written once."""

cimport numpy as cnp

from fasttree._kernels.arrays cimport data_of, new_array
from fasttree._kernels.compiler cimport prefetch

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


cdef int find_column(cells, Py_ssize_t index, Column* column) except -1:
    """`cells` is a 2-D array or a list of 1-D arrays, and must outlive `column`."""
    cdef cnp.ndarray array = cells[index] if type(cells) is list else cells
    cdef int type_number = cnp.PyArray_TYPE(array)
    if not (type_number <= cnp.NPY_DOUBLE and cnp.PyArray_ISBEHAVED_RO(array)):
        raise TypeError(f"a kernel was given a column that it cannot read: {array.dtype}")
    if type_number == cnp.NPY_LONG or type_number == cnp.NPY_ULONG:
        type_number += (cnp.NPY_INT if sizeof(long) == sizeof(int) else cnp.NPY_LONGLONG) - cnp.NPY_LONG
    column[0] = Column(cnp.PyArray_BYTES(array), cnp.PyArray_STRIDE(array, 0), type_number)
    if type(cells) is not list:
        column.data += index * cnp.PyArray_STRIDE(array, 1)
    return 0


cdef inline void convert(
    const number* data, int64_t stride, const uint32_t* rows, int64_t start, int64_t n, double* out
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
            out[i] = (<const number*>first)[i]
    else:
        for i in range(n):
            out[i] = (<const number*>(first + i * stride))[0]


cdef void read_cells(
    const Column* column, const uint32_t* rows, int64_t start, int64_t n, double* out
) noexcept nogil:
    """Read the n rows from `start` on or, if given, the n listed `rows`."""
    cdef int kind = column.type_number
    if kind == cnp.NPY_FLOAT:
        convert(<float*>column.data, column.stride, rows, start, n, out)
    elif kind == cnp.NPY_DOUBLE:
        convert(<double*>column.data, column.stride, rows, start, n, out)
    elif kind == cnp.NPY_LONGLONG:
        convert(<long long*>column.data, column.stride, rows, start, n, out)
    elif kind == cnp.NPY_ULONGLONG:
        convert(<unsigned long long*>column.data, column.stride, rows, start, n, out)
    elif kind == cnp.NPY_INT:
        convert(<int*>column.data, column.stride, rows, start, n, out)
    elif kind == cnp.NPY_UINT:
        convert(<unsigned int*>column.data, column.stride, rows, start, n, out)
    elif kind == cnp.NPY_SHORT:
        convert(<short*>column.data, column.stride, rows, start, n, out)
    elif kind == cnp.NPY_USHORT:
        convert(<unsigned short*>column.data, column.stride, rows, start, n, out)
    elif kind == cnp.NPY_BYTE:
        convert(<signed char*>column.data, column.stride, rows, start, n, out)
    else:
        convert(<unsigned char*>column.data, column.stride, rows, start, n, out)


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
