"""Turn values into bin codes: a table look-up, then as few steps of a binary search as the column needs."""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

import numpy as np

from fasttree._kernels.base.arrays cimport data_of
from fasttree._kernels.base.buffers cimport Buffer, append, release, release_all, reserve, reserve_zeros
from fasttree._kernels.base.columns cimport (
    Column,
    count_stored_before,
    find_column,
    has_floats,
    read_cells,
    read_floats,
    read_stored,
)
from fasttree._kernels.base.compiler cimport is_rare, prefetch
from fasttree._kernels.base.structs cimport LANES, code_t
from fasttree._kernels.binning.finder cimport BinFinder, FinderMemory, build_finder
from fasttree._kernels.binning.sieve cimport build_sieve
from fasttree._kernels.vector.dispatch cimport vector
from fasttree._kernels.vector.table cimport TILE_ROWS, Sieve

cnp.import_array()


cdef enum:
    # A row-major table is read this many rows by LANES columns at a time, so that a cache line serves them all.
    STRIP_ROWS = 64
    TILE_STRIDE = TILE_ROWS + 2 * LANES  # Keeps the columns of a tile out of each other's cache sets.
    # A sieve pays if it settles two values in three. After a tile where it has not, it rests for some.
    MAX_DOUBTS = TILE_ROWS // 3
    RESTING_TILES = 63
    # The next tile of a row-major table is fetched during this one, if both fit in a level 2 cache.
    MAX_FETCHED_ROW_BYTES = 256


cdef struct Stray:
    double feature
    double value


cdef struct Lookup:
    Column column
    BinFinder finder
    Sieve sieve  # Without entries if the column has none.
    int64_t ahead  # From a tile's first cell to this column's share of the memory that the next tile is in.
    int64_t feature
    int64_t first_bin
    double ceiling  # Values above this are strays of the last bin.
    char* codes
    int64_t row_bytes
    bint is_wide


cdef struct Tile:
    # Some rows of one column, and where to note what they show.
    int64_t n_rows
    double* values
    int32_t* cells
    double* lowest
    const uint8_t* watched
    Buffer* strays
    uint8_t* has_missing


cdef class Findings:
    """What one thread has seen of the values that the bins were not planned on."""

    cdef Buffer stray_log
    cdef Buffer values
    cdef Buffer rests
    # Each bin's lowest value. Missing values read the entry after their feature's last, and never write.
    cdef readonly object lowest
    cdef readonly object has_missing

    def __init__(self, lowest, n_features):
        self.lowest = None if lowest is None else np.append(lowest, 0.0)
        self.has_missing = np.zeros(n_features, bool)

    def __dealloc__(self):
        release(&self.stray_log)
        release(&self.values)
        release(&self.rests)

    def strays(self):
        """Rows of (feature, value), for the values that fell in a watched bin without being its value."""
        found = np.empty((self.stray_log.size // sizeof(Stray), 2))
        if self.stray_log.size:
            memcpy(data_of(found, cnp.NPY_FLOAT64), self.stray_log.block, self.stray_log.size)
        return found


cdef inline int find_codes(
    code_t* codes, int64_t step_between, const Lookup* lookup, const Tile* tile
) except -1 nogil:
    """A pass over the tile for each step, because short chains of dependent loads overlap best."""
    cdef const code_t* first_bins = <const code_t*>lookup.finder.first_bins
    cdef const double* edges = lookup.finder.edges
    cdef const double* values = tile.values
    cdef const int32_t* cells = tile.cells
    cdef double* lowest = tile.lowest
    cdef int64_t i, code, n = tile.n_rows, step = lookup.finder.first_step
    if step == 1:
        for i in range(n):
            code = first_bins[cells[i]]
            codes[i * step_between] = code + (values[i] > edges[code])
    else:
        for i in range(n):
            codes[i * step_between] = first_bins[cells[i]]
        while step:
            for i in range(n):
                code = codes[i * step_between]
                codes[i * step_between] = code + (step & -<int64_t>(values[i] > edges[code + step - 1]))
            step >>= 1
    for i in range(n if lowest != NULL else 0):
        code = codes[i * step_between]
        if is_rare(values[i] < lowest[code]):
            if tile.watched[code]:
                log_stray(tile.strays, lookup, values[i])
            else:
                lowest[code] = values[i]
    return 0


cdef int log_stray(Buffer* strays, const Lookup* lookup, double value) except -1 nogil:
    (<Stray*>append(strays, sizeof(Stray)))[0] = Stray(lookup.feature, value)
    return 0


cdef inline int encode_tile(
    code_t* codes, int64_t step_between, const Lookup* lookup, const Tile* tile
) except -1 nogil:
    cdef int64_t i
    tile.has_missing[0] |= vector.locate(&lookup.finder.grid, tile.values, tile.n_rows, tile.cells)
    find_codes(codes, step_between, lookup, tile)
    if lookup.ceiling < INFINITY and vector.exceeds(tile.values, tile.n_rows, lookup.ceiling):
        for i in range(tile.n_rows):
            if tile.values[i] > lookup.ceiling:
                log_stray(tile.strays, lookup, tile.values[i])
    return 0


cdef inline void pad_to_vectors(double* values, int64_t n) noexcept nogil:
    memset(values + n, 0, (-n & (LANES - 1)) * sizeof(double))


cdef inline int encode_sparse_tile(
    code_t* codes, int64_t step_between, const Lookup* lookup, int64_t start, const Tile* tile
) except -1 nogil:
    """Encode the fill once and then the stored values, with the tile's values as scratch space."""
    cdef int64_t i, n_rows = tile.n_rows, first = count_stored_before(&lookup.column, start)
    cdef int64_t n_stored = count_stored_before(&lookup.column, start + n_rows) - first
    cdef size_t strays_before = tile.strays.size
    cdef code_t found[TILE_ROWS]
    cdef code_t fill_code = 0
    cdef Tile part = tile[0]

    part.n_rows, part.values[0] = 1, lookup.column.fill
    pad_to_vectors(part.values, 1)
    for _ in range(n_rows - n_stored):
        encode_tile(&found[0], 1, lookup, &part)
        fill_code = found[0]
        if tile.strays.size == strays_before:  # Only a stray has to be logged for every row that holds it.
            break
    for i in range(n_rows):
        codes[i * step_between] = fill_code

    part.n_rows = n_stored
    read_stored(&lookup.column, first, n_stored, part.values)
    pad_to_vectors(part.values, n_stored)
    encode_tile(&found[0], 1, lookup, &part)
    for i in range(n_stored):
        codes[(lookup.column.stored_rows[first + i] - start) * step_between] = found[i]
    return 0


cdef inline int encode_rows(
    code_t* codes, int64_t step_between, const Lookup* lookup, int64_t start, const Tile* tile
) except -1 nogil:
    if lookup.column.stored_rows == NULL:
        return encode_tile(codes, step_between, lookup, tile)
    return encode_sparse_tile(codes, step_between, lookup, start, tile)


cdef int encode_column(const Lookup* lookup, int64_t start, const Tile* tile) except -1 nogil:
    cdef char* codes = lookup.codes + start * lookup.row_bytes
    if lookup.is_wide:
        return encode_rows(<uint32_t*>codes, lookup.row_bytes // sizeof(uint32_t), lookup, start, tile)
    return encode_rows(<uint8_t*>codes, 1, lookup, start, tile)


cdef int sift_column(const Lookup* lookup, int64_t start, const Tile* tile) except -1 nogil:
    """Encode a tile that was read as float32, and return for how many tiles the sieve is to rest."""
    cdef uint8_t* codes = <uint8_t*>lookup.codes + start
    cdef uint32_t doubts[TILE_ROWS + LANES]
    cdef uint8_t found[TILE_ROWS]
    cdef Tile part = tile[0]
    cdef int64_t i
    cdef const char* ahead = lookup.column.data + start * lookup.column.stride + lookup.ahead
    part.n_rows = vector.sift(&lookup.sieve, <float*>tile.values, tile.n_rows, codes, &doubts[0], ahead)
    read_cells(&lookup.column, &doubts[0], start, part.n_rows, part.values)
    pad_to_vectors(part.values, part.n_rows)
    encode_tile(&found[0], 1, lookup, &part)
    for i in range(part.n_rows):
        codes[doubts[i]] = found[i]
    return RESTING_TILES if part.n_rows > MAX_DOUBTS else 0


cdef inline bint is_sifted(const Lookup* lookup, uint8_t rest) noexcept nogil:
    return lookup.sieve.entries != NULL and not rest


cdef void read_tile(
    const Lookup* lookups, const uint8_t* rests, int64_t n_columns, int64_t start, int64_t n, double* values
) noexcept nogil:
    """Fill values[column][row], padded with zeros to whole vectors. For a sieve they are float32."""
    cdef int64_t lane, first = 0, strip = STRIP_ROWS if lookups[0].column.stride > <int64_t>sizeof(double) else n
    cdef const Column* last = &lookups[n_columns - 1].column
    cdef int64_t row, n_own
    cdef double* own
    while first < n:
        for row in range(first + strip, min(first + 2 * strip, n)):  # Long rows defeat the processor's own guess.
            prefetch(last.data + (start + row) * last.stride)
        for lane in range(n_columns):
            own, n_own = values + lane * TILE_STRIDE, min(strip, n - first)
            if is_sifted(lookups + lane, rests[lane]):
                read_floats(&lookups[lane].column, start + first, n_own, <float*>own + first)
            else:
                read_cells(&lookups[lane].column, NULL, start + first, n_own, own + first)
        first += strip
    for lane in range(n_columns):
        pad_to_vectors(values + lane * TILE_STRIDE, n)


cdef bint is_smooth(const double* lowest, const double* highest, int64_t n_bins) noexcept nogil:
    """Whether most bins hold several values."""
    cdef int64_t i, n_merging = 0
    for i in range(n_bins):
        n_merging += lowest[i] < highest[i]
    return n_bins > 1 and 2 * n_merging > n_bins


cdef int64_t find_ahead(const Column* column, int64_t feature) noexcept nogil:
    if column.stride <= <int64_t>sizeof(double):
        return TILE_ROWS * column.stride
    return TILE_ROWS * (column.stride + feature * sizeof(float)) if column.stride <= MAX_FETCHED_ROW_BYTES else 0


cdef class Encoder:
    """Writes the codes of some features, each to its own view in `outputs`.

    It then fills `narrow`, whose column i is a copy of the output of feature narrow_order[i].
    """

    cdef Buffer lookups
    cdef Buffer finders
    cdef Buffer narrow_sources
    cdef int64_t n_columns
    cdef const uint8_t* watched
    cdef uint8_t* narrow
    cdef int64_t narrow_bytes
    cdef object arrays

    def __init__(self, cells, features, outputs, narrow, narrow_order, bin_offsets, bin_lowest, bin_highest, watched):
        cdef const double* lowest = <double*>data_of(bin_lowest, cnp.NPY_FLOAT64)
        cdef const double* highest = <double*>data_of(bin_highest, cnp.NPY_FLOAT64)
        cdef const int64_t* offsets = <int64_t*>data_of(bin_offsets, cnp.NPY_INT64)
        cdef size_t size = len(features) * sizeof(FinderMemory)
        cdef FinderMemory* finders = <FinderMemory*>memset(append(&self.finders, size), 0, size)
        cdef Lookup* lookup
        cdef cnp.ndarray output
        cdef int64_t i, feature, first, stop, n_bins, n_rows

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
            n_bins, n_rows = stop - lookup.first_bin, cnp.PyArray_DIM(output, 0)
            lookup.finder = build_finder(highest + lookup.first_bin, n_bins, n_rows, lookup.is_wide, &finders[i])
            lookup.sieve.entries, first = NULL, lookup.first_bin
            if self.watched != NULL and not lookup.is_wide and has_floats(&lookup.column):
                if is_smooth(lowest + first, highest + first, n_bins):
                    build_sieve(lowest + first, highest + first, n_bins, &finders[i].sieve, &lookup.sieve)
                    lookup.ahead = find_ahead(&lookup.column, feature)

        self.narrow, self.narrow_bytes = <uint8_t*>data_of(narrow, cnp.NPY_UINT8), len(narrow_order)
        for feature in narrow_order:
            (<void**>append(&self.narrow_sources, sizeof(void*)))[0] = data_of(outputs[feature], cnp.NPY_UINT8)

    def __dealloc__(self):
        release_all(self.finders.block, self.finders.size)
        release(&self.finders)
        release(&self.lookups)
        release(&self.narrow_sources)

    def encode(self, int64_t start, int64_t stop, Findings findings not None):
        cdef uint8_t* has_missing = <uint8_t*>data_of(findings.has_missing, cnp.NPY_BOOL)
        cdef double* lowest = NULL if findings.lowest is None else <double*>data_of(findings.lowest, cnp.NPY_FLOAT64)
        cdef double* values = <double*>reserve(&findings.values, LANES * TILE_STRIDE * sizeof(double))
        cdef const uint8_t** sources = <const uint8_t**>self.narrow_sources.block
        cdef uint8_t* rests = <uint8_t*>reserve_zeros(&findings.rests, self.n_columns)
        cdef const Lookup* lookup
        cdef int32_t cells[TILE_ROWS]
        cdef Tile tile = Tile(0, NULL, &cells[0], NULL, NULL, &findings.stray_log, NULL)
        cdef int64_t i

        with nogil:
            while start < stop:
                tile.n_rows = min(stop - start, <int64_t>TILE_ROWS)
                for i in range(self.n_columns):
                    lookup = <Lookup*>self.lookups.block + i
                    if i % LANES == 0 and lookup.column.stored_rows == NULL:
                        read_tile(lookup, rests + i, min(self.n_columns - i, <int64_t>LANES), start, tile.n_rows, values)
                    tile.values, tile.has_missing = values + i % LANES * TILE_STRIDE, has_missing + lookup.feature
                    if lowest != NULL:
                        tile.lowest, tile.watched = lowest + lookup.first_bin, self.watched + lookup.first_bin
                    if is_sifted(lookup, rests[i]):
                        rests[i] = sift_column(lookup, start, &tile)
                    else:
                        encode_column(lookup, start, &tile)
                        rests[i] -= rests[i] > 0
                for i in range(self.narrow_bytes // LANES):
                    vector.interleave(
                        sources + i * LANES, start, tile.n_rows, self.narrow + i * LANES, self.narrow_bytes
                    )
                start += tile.n_rows
