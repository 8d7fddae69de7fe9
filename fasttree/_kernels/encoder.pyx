"""Turn values into bin codes: a table look-up, then as few steps of a binary search as the column needs."""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

import numpy as np

from fasttree._kernels.arrays cimport data_of
from fasttree._kernels.buffers cimport Buffer, append, release, release_all, reserve
from fasttree._kernels.columns cimport Column, find_column, read_cells
from fasttree._kernels.compiler cimport is_rare
from fasttree._kernels.structs cimport LANES, code_t
from fasttree._kernels.vector.dispatch cimport vector
from fasttree._kernels.vector.table cimport Grid

cnp.import_array()


cdef enum:
    # Rows encoded in one column before the next: enough to repay loading its tables, few enough to stay cached.
    TILE_ROWS = 1024
    # A row-major table is read this many rows by LANES columns at a time, so that a cache line serves them all.
    STRIP_ROWS = 64
    TILE_STRIDE = TILE_ROWS + 2 * LANES  # Keeps the columns of a tile out of each other's cache sets.
    # With this many cells a bin, a cell of a smooth column holds at most one edge.
    CELLS_PER_BIN = 16
    MIN_CELLS = 16
    MAX_CELLS = 1 << 20


cdef struct Stray:
    double feature
    double value


cdef struct Tables:
    Buffer edges
    Buffer first_bins


cdef struct Lookup:
    Column column
    Grid grid
    const double* edges  # Each bin's upper limit; infinite from the last bin on.
    const void* first_bins  # For each cell of the grid, the lowest bin that reaches into it.
    int64_t first_step
    int64_t feature
    int64_t first_bin
    double ceiling  # Values above this are strays of the last bin.
    char* codes
    int64_t row_bytes
    bint is_wide


cdef struct Tile:
    # Some rows of one column, and where to note what they show.
    int64_t n_rows
    const double* values
    const int32_t* cells
    double* lowest
    const uint8_t* watched
    Buffer* strays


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
    for i in range(n_edges + 1):
        edge_cell = grid.missing_cell - 1 if i == n_edges else (key_of(edges[i], grid.floor) >> grid.shift) - grid.low
        if cell <= edge_cell:
            crowd = 0
        while cell <= edge_cell:
            first_bins[cell] = i
            cell += 1
        crowd += i < n_edges
        most = max(most, crowd)
    first_bins[grid.missing_cell] = n_edges + 1
    return most


cdef int build_lookup(Lookup* lookup, const double* highest, int64_t n_bins, int64_t n_rows, Tables* tables) except -1 nogil:
    cdef int64_t i, crowd, n_edges = n_bins - 1
    lookup.grid = grid_over(highest, n_edges, max(min(CELLS_PER_BIN * n_bins, n_rows, <int64_t>MAX_CELLS), <int64_t>MIN_CELLS))
    cdef void* first_bins = reserve(&tables.first_bins, (lookup.grid.missing_cell + 1) * (4 if lookup.is_wide else 1))
    if lookup.is_wide:
        crowd = fill_first_bins(<uint32_t*>first_bins, &lookup.grid, highest, n_edges)
    else:
        crowd = fill_first_bins(<uint8_t*>first_bins, &lookup.grid, highest, n_edges)
    lookup.first_step = 1
    while 2 * lookup.first_step <= crowd:
        lookup.first_step *= 2

    cdef double* edges = <double*>reserve(&tables.edges, (n_bins + lookup.first_step) * sizeof(double))
    for i in range(n_bins + lookup.first_step):
        edges[i] = highest[i] if i < n_edges else INFINITY
    lookup.edges, lookup.first_bins = edges, first_bins
    return 0


cdef class Findings:
    """What one thread has seen of the values that the bins were not planned on."""

    cdef Buffer stray_log
    cdef Buffer values
    # Each bin's lowest value. Missing values read the entry after their feature's last, and never write.
    cdef readonly object lowest
    cdef readonly object has_missing

    def __init__(self, lowest, n_features):
        self.lowest = None if lowest is None else np.append(lowest, 0.0)
        self.has_missing = np.zeros(n_features, bool)

    def __dealloc__(self):
        release(&self.stray_log)
        release(&self.values)

    def strays(self):
        """Rows of (feature, value), for the values that fell in a watched bin without being its value."""
        found = np.empty((self.stray_log.size // sizeof(Stray), 2))
        if self.stray_log.size:
            memcpy(data_of(found, cnp.NPY_FLOAT64), self.stray_log.block, self.stray_log.size)
        return found


cdef inline int encode_tile(
    code_t* codes,
    int64_t step_between,
    int64_t first_step,
    const Lookup* lookup,
    const Tile* tile,
) except -1 nogil:
    cdef const code_t* first_bins = <const code_t*>lookup.first_bins
    cdef const double* edges = lookup.edges
    cdef const double* values = tile.values
    cdef const int32_t* cells = tile.cells
    cdef double* lowest = tile.lowest
    cdef int64_t i, code, step
    cdef double value
    for i in range(tile.n_rows):
        value, code, step = values[i], first_bins[cells[i]], first_step
        while step:
            code += step * (value > edges[code + step - 1])
            step >>= 1
        codes[i * step_between] = code
        if lowest != NULL and is_rare(value < lowest[code]):
            if tile.watched[code]:
                log_stray(tile.strays, lookup, value)
            else:
                lowest[code] = value
    return 0


cdef int log_stray(Buffer* strays, const Lookup* lookup, double value) except -1 nogil:
    (<Stray*>append(strays, sizeof(Stray)))[0] = Stray(lookup.feature, value)
    return 0


cdef int encode_column(const Lookup* lookup, int64_t start, const Tile* tile) except -1 nogil:
    cdef char* codes = lookup.codes + start * lookup.row_bytes
    cdef int64_t i
    if lookup.is_wide:
        encode_tile(<uint32_t*>codes, lookup.row_bytes // sizeof(uint32_t), lookup.first_step, lookup, tile)
    elif lookup.first_step == 1:  # The usual case, as a constant.
        encode_tile(<uint8_t*>codes, 1, 1, lookup, tile)
    else:
        encode_tile(<uint8_t*>codes, 1, lookup.first_step, lookup, tile)
    if lookup.ceiling < INFINITY and vector.exceeds(tile.values, tile.n_rows, lookup.ceiling):
        for i in range(tile.n_rows):
            if tile.values[i] > lookup.ceiling:
                log_stray(tile.strays, lookup, tile.values[i])
    return 0


cdef void read_tile(const Lookup* lookups, int64_t n_columns, int64_t start, int64_t n, double* values) noexcept nogil:
    """Fill values[column][row], padded with zeros to whole vectors."""
    cdef int64_t lane, first = 0, strip = STRIP_ROWS if lookups[0].column.stride > <int64_t>sizeof(double) else n
    while first < n:
        for lane in range(n_columns):
            read_cells(&lookups[lane].column, NULL, start + first, min(strip, n - first), values + lane * TILE_STRIDE + first)
        first += strip
    for lane in range(n_columns):
        memset(values + lane * TILE_STRIDE + n, 0, (-n & (LANES - 1)) * sizeof(double))


cdef void interleave(const uint8_t** columns, int64_t start, int64_t n, uint8_t* rows, int64_t row_bytes) noexcept nogil:
    """Copy LANES columns of codes into the rows. In two steps, because compilers vectorise the first."""
    cdef uint8_t together[TILE_ROWS * LANES]
    cdef int64_t i, lane
    for i in range(n):
        for lane in range(LANES):
            together[i * LANES + lane] = columns[lane][start + i]
    for i in range(n):
        memcpy(rows + (start + i) * row_bytes, together + i * LANES, LANES)


cdef class Encoder:
    """Writes the codes of some features, each to its own view in `outputs`.

    It then fills `narrow`, whose column i is a copy of the output of feature narrow_order[i].
    """

    cdef Buffer lookups
    cdef Buffer tables
    cdef Buffer narrow_sources
    cdef int64_t n_columns
    cdef const uint8_t* watched
    cdef uint8_t* narrow
    cdef int64_t narrow_bytes
    cdef object arrays

    def __init__(self, cells, features, outputs, narrow, narrow_order, bin_offsets, bin_highest, watched):
        cdef const double* highest = <double*>data_of(bin_highest, cnp.NPY_FLOAT64)
        cdef const int64_t* offsets = <int64_t*>data_of(bin_offsets, cnp.NPY_INT64)
        cdef size_t size = len(features) * sizeof(Tables)
        cdef Tables* tables = <Tables*>memset(append(&self.tables, size), 0, size)
        cdef Lookup* lookup
        cdef cnp.ndarray output
        cdef int64_t i, feature, stop

        self.arrays = (cells, outputs, narrow, watched)
        self.watched = NULL if watched is None else <uint8_t*>data_of(watched, cnp.NPY_BOOL)
        self.n_columns = len(features)
        for i, feature in enumerate(features):
            lookup, output = <Lookup*>append(&self.lookups, sizeof(Lookup)), outputs[feature]
            find_column(cells, feature, &lookup.column)
            lookup.feature, lookup.first_bin, stop = feature, offsets[feature], offsets[feature + 1]
            lookup.codes, lookup.row_bytes = cnp.PyArray_BYTES(output), cnp.PyArray_STRIDE(output, 0)
            lookup.is_wide = cnp.PyArray_ITEMSIZE(output) > 1
            lookup.ceiling = highest[stop - 1] if self.watched != NULL and self.watched[stop - 1] else INFINITY
            build_lookup(
                lookup, highest + lookup.first_bin, stop - lookup.first_bin, cnp.PyArray_DIM(output, 0), &tables[i]
            )

        self.narrow, self.narrow_bytes = <uint8_t*>data_of(narrow, cnp.NPY_UINT8), len(narrow_order)
        for feature in narrow_order:
            (<void**>append(&self.narrow_sources, sizeof(void*)))[0] = data_of(outputs[feature], cnp.NPY_UINT8)

    def __dealloc__(self):
        release_all(self.tables.block, self.tables.size)
        release(&self.tables)
        release(&self.lookups)
        release(&self.narrow_sources)

    def encode(self, int64_t start, int64_t stop, Findings findings not None):
        cdef uint8_t* has_missing = <uint8_t*>data_of(findings.has_missing, cnp.NPY_BOOL)
        cdef double* lowest = NULL if findings.lowest is None else <double*>data_of(findings.lowest, cnp.NPY_FLOAT64)
        cdef double* values = <double*>reserve(&findings.values, LANES * TILE_STRIDE * sizeof(double))
        cdef const uint8_t** sources = <const uint8_t**>self.narrow_sources.block
        cdef const Lookup* lookup
        cdef int32_t cells[TILE_ROWS]
        cdef Tile tile = Tile(0, NULL, &cells[0], NULL, NULL, &findings.stray_log)
        cdef int64_t i

        with nogil:
            while start < stop:
                tile.n_rows = min(stop - start, <int64_t>TILE_ROWS)
                for i in range(self.n_columns):
                    lookup = <Lookup*>self.lookups.block + i
                    if i % LANES == 0:
                        read_tile(lookup, min(self.n_columns - i, <int64_t>LANES), start, tile.n_rows, values)
                    tile.values = values + i % LANES * TILE_STRIDE
                    if lowest != NULL:
                        tile.lowest, tile.watched = lowest + lookup.first_bin, self.watched + lookup.first_bin
                    has_missing[lookup.feature] |= vector.locate(&lookup.grid, tile.values, tile.n_rows, cells)
                    encode_column(lookup, start, &tile)
                for i in range(self.narrow_bytes // LANES):
                    interleave(sources + i * LANES, start, tile.n_rows, self.narrow + i * LANES, self.narrow_bytes)
                start += tile.n_rows
