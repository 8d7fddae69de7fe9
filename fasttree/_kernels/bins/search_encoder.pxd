# The encoder that suits any value: a grid gives the lowest bin that it can be in, and a binary search goes on.
# `locate` in encoder_vector.pxi maps values to the grid's cells in the same way as `key_of`.

from libc.math cimport INFINITY, fabs
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t

from fasttree._kernels.common.buffers cimport Buffer, reserve
from fasttree._kernels.common.types cimport code_t
from fasttree._kernels.bins.encoder_vector cimport SearchGrid, float_bits


cdef struct SearchEncoder:
    SearchGrid grid
    const void* first_bins  # For each cell of the grid, the lowest bin that reaches into it, as a code.
    const double* edges  # Each bin's upper limit; infinite from the last bin on.
    int64_t first_step  # Of the binary search that goes on from there.
    Buffer first_bin_memory
    Buffer edge_memory


cdef enum:
    # With this many cells a bin, a cell of a smooth column holds at most one edge.
    CELLS_PER_BIN = 16
    MIN_GRID_CELLS = 16
    MAX_GRID_CELLS = 1 << 20


cdef inline int32_t magnitude_bits(double value) noexcept nogil:
    return float_bits(<float>fabs(value))


cdef inline int64_t key_of(double value, int32_t floor) noexcept nogil:
    return max(magnitude_bits(value) - floor, 0) * (-1 if value < 0 else 1)


cdef inline SearchGrid grid_over(const double* edges, int64_t n_edges, int64_t max_cells) noexcept nogil:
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
    return SearchGrid(floor, low >> shift, high >> shift, shift, (high >> shift) - (low >> shift) + 1)


cdef inline int64_t fill_first_bins(
    code_t* first_bins, const SearchGrid* grid, const double* edges, int64_t n_edges
) noexcept nogil:
    """Return the most edges in one cell."""
    cdef int64_t i, cell = 0, edge_cell, n_in_cell = 0, most = 0
    for i in range(n_edges):
        edge_cell = (key_of(edges[i], grid.floor) >> grid.shift) - grid.low
        n_in_cell = 1 if cell <= edge_cell else n_in_cell + 1
        most = max(most, n_in_cell)
        while cell <= edge_cell:
            first_bins[cell] = i
            cell += 1
    first_bins[0] = 0
    first_bins[grid.missing_cell] = n_edges + 1
    return most


cdef inline int build_search_encoder(
    const double* highest, int64_t n_bins, int64_t n_rows, bint is_wide, SearchEncoder* search
) except -1 nogil:
    cdef int64_t i, n_in_cell, first_step = 1, n_edges = n_bins - 1
    cdef int64_t max_cells = max(min(CELLS_PER_BIN * n_bins, n_rows, <int64_t>MAX_GRID_CELLS), <int64_t>MIN_GRID_CELLS)
    cdef SearchGrid grid = grid_over(highest, n_edges, max_cells)
    cdef size_t code_bytes = sizeof(uint32_t) if is_wide else 1
    cdef void* first_bins = reserve(&search.first_bin_memory, (grid.missing_cell + 1) * code_bytes)
    if is_wide:
        n_in_cell = fill_first_bins(<uint32_t*>first_bins, &grid, highest, n_edges)
    else:
        n_in_cell = fill_first_bins(<uint8_t*>first_bins, &grid, highest, n_edges)
    while 2 * first_step <= n_in_cell:
        first_step *= 2

    cdef double* edges = <double*>reserve(&search.edge_memory, (n_bins + first_step) * sizeof(double))
    for i in range(n_bins + first_step):
        edges[i] = highest[i] if i < n_edges else INFINITY
    search.grid, search.first_bins, search.edges, search.first_step = grid, first_bins, edges, first_step
    return 0


cdef inline void encode_by_search(
    code_t* codes, int64_t spacing, const SearchEncoder* search, const double* values, const int32_t* cells, int64_t n
) noexcept nogil:
    """A pass over the values for each step, because short chains of dependent loads overlap best."""
    cdef const code_t* first_bins = <const code_t*>search.first_bins
    cdef const double* edges = search.edges
    cdef int64_t i, code, step = search.first_step
    if step == 1:
        for i in range(n):
            code = first_bins[cells[i]]
            codes[i * spacing] = code + (values[i] > edges[code])
        return
    for i in range(n):
        codes[i * spacing] = first_bins[cells[i]]
    while step:
        for i in range(n):
            code = codes[i * spacing]
            codes[i * spacing] = code + (step & -<int64_t>(values[i] > edges[code + step - 1]))
        step >>= 1
