"""Turn values into bin codes: a table look-up, then as few steps of a binary search as the column needs."""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

import numpy as np

from fasttree._kernels.arrays cimport data_of
from fasttree._kernels.buffers cimport Buffer, append, release, release_all, reserve
from fasttree._kernels.columns cimport Column, find_column, read_cells
from fasttree._kernels.structs cimport LANES, code_t
from fasttree._kernels.vector.dispatch cimport vector
from fasttree._kernels.vector.table cimport Grid

cnp.import_array()


cdef enum:
    # Rows encoded in one column before the next: enough to repay loading its tables, few enough to stay cached.
    TILE_ROWS = 1024
    # With this many cells a bin, a cell of a smooth column holds at most one edge.
    CELLS_PER_BIN = 16
    MIN_CELLS = 16
    MAX_CELLS = 1 << 20


cdef struct Range:
    double lowest
    double highest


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
    char* codes
    int64_t row_bytes
    bint is_wide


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
    # Each bin's lowest and highest value. Missing values read one row past their feature's, and never write.
    cdef readonly object ranges
    cdef readonly object has_missing

    def __init__(self, ranges, n_features):
        self.ranges = None if ranges is None else ranges.copy()
        self.has_missing = np.zeros(n_features, bool)

    def __dealloc__(self):
        release(&self.stray_log)

    def strays(self):
        """Rows of (feature, value), for the values that fell in a watched bin without being its value."""
        found = np.empty((self.stray_log.size // sizeof(Stray), 2))
        if self.stray_log.size:
            memcpy(data_of(found, cnp.NPY_FLOAT64), self.stray_log.block, self.stray_log.size)
        return found


cdef inline int encode_tile(
    code_t* codes,
    const Lookup* lookup,
    const double* values,
    const int32_t* cells,
    int64_t n,
    int64_t first_step,
    Range* ranges,
    const uint8_t* watched,
    Buffer* strays,
) except -1 nogil:
    cdef const code_t* first_bins = <const code_t*>lookup.first_bins
    cdef const double* edges = lookup.edges
    cdef int64_t i, code, step, row_bytes = lookup.row_bytes
    cdef double value
    for i in range(n):
        value, code, step = values[i], first_bins[cells[i]], first_step
        while step:
            code += step * (value > edges[code + step - 1])
            step >>= 1
        (<code_t*>(<char*>codes + i * row_bytes))[0] = code
        if ranges != NULL and (value < ranges[code].lowest or value > ranges[code].highest):
            if watched[code]:
                (<Stray*>append(strays, sizeof(Stray)))[0] = Stray(lookup.feature, value)
            else:
                ranges[code] = Range(min(value, ranges[code].lowest), max(value, ranges[code].highest))
    return 0


cdef class Encoder:
    """Writes the codes of some columns. `outputs` has, for each, the strided view that its codes go to."""

    cdef Buffer lookups
    cdef Buffer tables
    cdef int64_t n_columns
    cdef const int64_t* offsets
    cdef const uint8_t* watched
    cdef object arrays

    def __init__(self, cells, features, outputs, bin_offsets, bin_highest, watched):
        cdef const double* highest = <double*>data_of(bin_highest, cnp.NPY_FLOAT64)
        cdef Lookup* lookups = <Lookup*>append(&self.lookups, len(features) * sizeof(Lookup))
        cdef size_t size = len(features) * sizeof(Tables)
        cdef Tables* tables = <Tables*>memset(append(&self.tables, size), 0, size)
        cdef cnp.ndarray output
        cdef int64_t i, feature

        self.arrays = (cells, outputs, bin_offsets, watched)
        self.offsets = <int64_t*>data_of(bin_offsets, cnp.NPY_INT64)
        self.watched = NULL if watched is None else <uint8_t*>data_of(watched, cnp.NPY_BOOL)
        self.n_columns = len(features)
        for i in range(self.n_columns):
            feature, output = features[i], outputs[i]
            find_column(cells, feature, &lookups[i].column)
            lookups[i].feature, lookups[i].is_wide = feature, cnp.PyArray_ITEMSIZE(output) > 1
            lookups[i].codes, lookups[i].row_bytes = cnp.PyArray_BYTES(output), cnp.PyArray_STRIDE(output, 0)
            build_lookup(
                &lookups[i],
                highest + self.offsets[feature],
                self.offsets[feature + 1] - self.offsets[feature],
                cnp.PyArray_DIM(output, 0),
                &tables[i],
            )

    def __dealloc__(self):
        release_all(self.tables.block, self.tables.size)
        release(&self.tables)
        release(&self.lookups)

    def encode(self, int64_t start, int64_t stop, Findings findings not None):
        cdef uint8_t* has_missing = <uint8_t*>data_of(findings.has_missing, cnp.NPY_BOOL)
        cdef Range* all_ranges = NULL
        cdef Range* ranges = NULL
        cdef const uint8_t* watched = NULL
        cdef const Lookup* lookup
        cdef double values[TILE_ROWS]
        cdef int32_t cells[TILE_ROWS]
        cdef char* codes
        cdef int64_t i, n

        if findings.ranges is not None:
            all_ranges = <Range*>data_of(findings.ranges, cnp.NPY_FLOAT64)
        with nogil:
            while start < stop:
                n = min(stop - start, <int64_t>TILE_ROWS)
                memset(values + n, 0, (-n & (LANES - 1)) * sizeof(double))
                for i in range(self.n_columns):
                    lookup = <Lookup*>self.lookups.block + i
                    read_cells(&lookup.column, NULL, start, n, values)
                    has_missing[lookup.feature] |= vector.locate(&lookup.grid, values, n, cells)
                    if all_ranges != NULL:
                        ranges = all_ranges + self.offsets[lookup.feature]
                        watched = self.watched + self.offsets[lookup.feature]
                    codes = lookup.codes + start * lookup.row_bytes
                    if lookup.is_wide:
                        encode_tile(<uint32_t*>codes, lookup, values, cells, n, lookup.first_step, ranges, watched, &findings.stray_log)
                    elif lookup.first_step == 1:
                        encode_tile(<uint8_t*>codes, lookup, values, cells, n, 1, ranges, watched, &findings.stray_log)
                    else:
                        encode_tile(<uint8_t*>codes, lookup, values, cells, n, lookup.first_step, ranges, watched, &findings.stray_log)
                start += n
