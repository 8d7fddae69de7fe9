"""Present a table's rows, in whichever form they come, as matrices of floats that trees can step through."""

cimport numpy as cnp
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from fasttree._kernels.common.arrays cimport data_of, new_array
from fasttree._kernels.common.buffers cimport Buffer, release_all, reserve
from fasttree._kernels.common.columns cimport Column, find_column, read_cells, view_array

cnp.import_array()


cdef enum:
    # Stored values that are turned into float64 at a time.
    STORED_BATCH = 512
    # Blanking one stored value's cell takes about as long as copying this many cells of a blank row.
    CELLS_PER_BLANKING = 4


cdef struct CallMemory:
    Buffer columns
    Buffer tile


cdef struct SparseRows:
    Column values
    const int32_t* features
    const int64_t* offsets
    const uint32_t* slots
    const double* blank  # By slot, a row that stores nothing.
    int64_t n_slots


cdef inline void spread_row(const SparseRows* rows, int64_t row, double* cells) noexcept nogil:
    """Write a row's stored values over a blank row."""
    cdef int64_t i, n, first = rows.offsets[row], stop = rows.offsets[row + 1]
    cdef const int32_t* features = rows.features
    cdef const uint32_t* slots = rows.slots
    cdef double values[STORED_BATCH]
    while first < stop:
        n = min(stop - first, <int64_t>STORED_BATCH)
        read_cells(&rows.values, NULL, first, n, values)
        for i in range(n):
            cells[slots[features[first + i]]] = values[i]
        first += n


cdef inline void blank_row(const SparseRows* rows, int64_t row, double* cells) noexcept nogil:
    """Undo `spread_row`."""
    cdef int64_t i, slot, first = rows.offsets[row], stop = rows.offsets[row + 1]
    if rows.n_slots <= CELLS_PER_BLANKING * (stop - first):
        memcpy(cells, rows.blank, rows.n_slots * sizeof(double))
        return
    for i in range(first, stop):
        slot = rows.slots[rows.features[i]]
        cells[slot] = rows.blank[slot]


cdef int visit_matrix(cells, int64_t start, int64_t stop, const Visitor* visitor) except -1:
    """The caller's own memory is the tile."""
    cdef Column first
    view_array(cells, &first)
    cdef bint is_single = first.type_number == cnp.NPY_FLOAT
    cdef int64_t size = sizeof(float) if is_single else sizeof(double)
    cdef int64_t feature_step = cnp.PyArray_STRIDE(cells, 1) // size
    cdef Tile tile = Tile(first.data + start * first.stride, first.stride // size, feature_step, is_single, True)
    with nogil:
        visitor.visit(visitor.context, &tile, 0, stop - start)
    return 0


cdef int visit_columns(cells, int64_t start, int64_t stop, const Visitor* visitor) except -1:
    """Copy the tested columns to a float64 tile, some rows at a time."""
    cdef int64_t i, n, done = 0, most = min(stop - start, visitor.column_rows)
    cdef int64_t height = most | 1  # Odd, to spread over cache sets.
    cdef CallMemory memory = CallMemory(Buffer(NULL, 0, 0), Buffer(NULL, 0, 0))
    cdef Column* columns
    cdef double* values
    cdef Tile tile
    try:
        columns = <Column*>reserve(&memory.columns, visitor.n_tested * sizeof(Column))
        values = <double*>reserve(&memory.tile, visitor.n_features * height * sizeof(double))
        tile = Tile(<char*>values, 1, height, False, False)
        for i in range(visitor.n_tested):
            find_column(cells, visitor.tested[i], &columns[i])
        with nogil:
            while start + done < stop:
                n = min(stop - start - done, most)
                for i in range(visitor.n_tested):
                    read_cells(&columns[i], NULL, start + done, n, values + visitor.tested[i] * height)
                visitor.visit(visitor.context, &tile, done, n)
                done += n
    finally:
        release_all(&memory, sizeof(CallMemory))
    return 0


cdef int visit_sparse_rows(cells, int64_t start, int64_t stop, const Visitor* visitor) except -1:
    """Spread the rows over a tile that has a cell for each slot, some at a time."""
    cdef int64_t i, n, feature, done = 0, width = visitor.n_slots, height = min(stop - start, visitor.sparse_rows)
    scratch = new_array((1 + height) * width, cnp.NPY_FLOAT64)
    cdef double* blank = <double*>memset(cnp.PyArray_DATA(scratch), 0, width * sizeof(double))
    cdef double* values = blank + width
    cdef Tile tile = Tile(<char*>values, width, 1, False, False)
    cdef SparseRows rows
    view_array(cells.values, &rows.values)
    rows.features = <int32_t*>data_of(cells.indices, cnp.NPY_INT32)
    rows.offsets = <int64_t*>data_of(cells.offsets, cnp.NPY_INT64)
    rows.slots, rows.blank, rows.n_slots = visitor.slots, blank, width
    for feature, fill in cells.fills.items():
        blank[visitor.slots[feature]] = fill
    with nogil:
        for i in range(height):
            memcpy(values + i * width, blank, width * sizeof(double))
        while start + done < stop:
            n = min(stop - start - done, height)
            for i in range(n):
                spread_row(&rows, start + done + i, values + i * width)
            visitor.visit(visitor.context, &tile, done, n)
            for i in range(n):
                blank_row(&rows, start + done + i, values + i * width)
            done += n
    return 0


cdef bint has_sparse_rows(cells) except -1:
    return not (cnp.PyArray_Check(cells) or type(cells) is list) and cells.by_rows


cdef int visit_tiles(cells, int64_t start, int64_t stop, const Visitor* visitor) except -1:
    if cnp.PyArray_Check(cells) and cnp.PyArray_TYPE(cells) in (cnp.NPY_FLOAT, cnp.NPY_DOUBLE):
        return visit_matrix(cells, start, stop, visitor)
    if has_sparse_rows(cells):
        return visit_sparse_rows(cells, start, stop, visitor)
    return visit_columns(cells, start, stop, visitor)
