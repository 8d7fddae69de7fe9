from libc.stdint cimport int64_t, uint32_t


cdef struct Column:
    const char* data
    int64_t stride
    int type_number
    # NULL for a dense column. A sparse one has `data` for these rows, which ascend, and `fill` in the others.
    const uint32_t* stored_rows
    int64_t n_stored
    double fill


cdef int find_column(cells, Py_ssize_t index, Column* column) except -1
cdef void read_cells(const Column* column, const uint32_t* rows, int64_t start, int64_t n, double* out) noexcept nogil

cdef int view_array(array, Column* column) except -1
cdef int64_t count_stored_before(const Column* column, int64_t row) noexcept nogil
cdef void read_stored(const Column* column, int64_t first, int64_t n, double* out) noexcept nogil
cdef int64_t cell_bytes(const Column* column)
cdef void read_floats(const Column* column, int64_t start, int64_t n, bint keeps_whole, float* out) noexcept nogil
