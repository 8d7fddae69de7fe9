from libc.stdint cimport int64_t, uint32_t


cdef struct Column:
    const char* data
    int64_t stride
    int type_number


cdef int find_column(cells, Py_ssize_t index, Column* column) except -1
cdef void read_cells(const Column* column, const uint32_t* rows, int64_t start, int64_t n, double* out) noexcept nogil
