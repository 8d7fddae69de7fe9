"""Build the tables that lead from a value to its bin. vector/grid.pxi maps values to cells the same way."""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport INT32_MAX, int32_t, uint8_t, uint32_t
from libc.string cimport memcpy

from fasttree._kernels.common.buffers cimport reserve
from fasttree._kernels.common.structs cimport code_t


cdef enum:
    # With this many cells a bin, a cell of a smooth column holds at most one edge.
    CELLS_PER_BIN = 16
    MIN_CELLS = 16
    MAX_CELLS = 1 << 20


cdef inline int32_t magnitude_bits(double value) noexcept nogil:
    cdef float magnitude = <float>fabs(value)
    cdef int32_t bits
    memcpy(&bits, &magnitude, sizeof(bits))
    return bits


cdef inline int64_t key_of(double value, int32_t floor) noexcept nogil:
    return max(magnitude_bits(value) - floor, 0) * (-1 if value < 0 else 1)


cdef Grid grid_over(const double* edges, int64_t n_edges, int64_t max_cells) noexcept nogil:
    cdef int32_t floor = INT32_MAX
    cdef int64_t i, low = 0, high = 0
    cdef int shift = 0
    for i in range(n_edges):
        if magnitude_bits(edges[i]) > 0:
            floor = min(floor, magnitude_bits(edges[i] / 2))
    if n_edges:
        low, high = key_of(edges[0], floor), key_of(edges[n_edges - 1], floor)
    while (high >> shift) - (low >> shift) >= max_cells:
        shift += 1
    return Grid(floor, low >> shift, high >> shift, shift, (high >> shift) - (low >> shift) + 1)


cdef int64_t fill_first_bins(code_t* first_bins, const Grid* grid, const double* edges, int64_t n_edges) noexcept nogil:
    """Return the most edges in one cell."""
    cdef int64_t i, cell = 0, edge_cell, crowd = 0, most = 0
    for i in range(n_edges):
        edge_cell = (key_of(edges[i], grid.floor) >> grid.shift) - grid.low
        crowd = 1 if cell <= edge_cell else crowd + 1
        most = max(most, crowd)
        while cell <= edge_cell:
            first_bins[cell] = i
            cell += 1
    first_bins[0] = 0
    first_bins[grid.missing_cell] = n_edges + 1
    return most


cdef BinFinder build_finder(
    const double* highest, int64_t n_bins, int64_t n_rows, bint is_wide, FinderMemory* memory
) except *:
    cdef BinFinder finder
    cdef int64_t i, crowd, first_step = 1, n_edges = n_bins - 1
    cdef int64_t max_cells = max(min(CELLS_PER_BIN * n_bins, n_rows, <int64_t>MAX_CELLS), <int64_t>MIN_CELLS)
    cdef Grid grid = grid_over(highest, n_edges, max_cells)
    cdef void* first_bins = reserve(&memory.first_bins, (grid.missing_cell + 1) * (sizeof(uint32_t) if is_wide else 1))
    if is_wide:
        crowd = fill_first_bins(<uint32_t*>first_bins, &grid, highest, n_edges)
    else:
        crowd = fill_first_bins(<uint8_t*>first_bins, &grid, highest, n_edges)
    while 2 * first_step <= crowd:
        first_step *= 2

    cdef double* edges = <double*>reserve(&memory.edges, (n_bins + first_step) * sizeof(double))
    for i in range(n_bins + first_step):
        edges[i] = highest[i] if i < n_edges else INFINITY
    finder.grid, finder.first_bins, finder.edges, finder.first_step = grid, first_bins, edges, first_step
    return finder
