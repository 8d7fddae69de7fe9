"""Walk a table tile by tile, in an order that suits the caches, and have each tile encoded."""

cimport numpy as cnp
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy, memset

import numpy as np

from fasttree._kernels.common.arrays cimport data_of
from fasttree._kernels.common.buffers cimport Buffer, append, release, release_all, reserve, reserve_zeros
from fasttree._kernels.common.columns cimport Column, find_column, has_floats, read_cells, read_floats
from fasttree._kernels.common.compiler cimport prefetch
from fasttree._kernels.common.structs cimport LANES
from fasttree._kernels.binning.finder cimport FinderMemory, build_finder
from fasttree._kernels.binning.roster cimport build_roster
from fasttree._kernels.binning.sieve cimport build_sieve
from fasttree._kernels.binning.tiles cimport Lookup, Stray, Tile, encode_tile, sift_tile
from fasttree._kernels.vector.dispatch cimport vector
from fasttree._kernels.vector.table cimport NEIGHBOURS, TILE_ROWS

cnp.import_array()

ROWS_PER_TILE = TILE_ROWS


cdef enum:
    # A row-major table is read this many rows by LANES columns at a time, so that a cache line serves them all.
    STRIP_ROWS = 64
    TILE_STRIDE = TILE_ROWS + 2 * LANES  # Keeps the columns of a tile out of each other's cache sets.
    # A sieve pays if it settles two values in three. After a tile where it has not, it rests for some.
    MAX_DOUBTS = TILE_ROWS // 3
    RESTING_TILES = 63
    # The next tile of a row-major table is fetched during this one, if both fit in a level 2 cache.
    MAX_FETCHED_ROW_BYTES = 256
    # So many columns go through all of a task's rows before the next do, so that their tables stay cached.
    BAND_COLUMNS = 64


cdef class Findings:
    """What one thread has seen of the values that the bins were not planned on."""

    cdef Buffer stray_log
    cdef Buffer values
    cdef Buffer rests  # For each column, the tiles left until its sieve is tried again.
    cdef double* lowest_values
    cdef double* top_values
    cdef uint8_t* missing_flags
    # Each bin's lowest value. Missing values read the entry after their feature's last, and never write.
    cdef readonly object lowest
    cdef readonly object tops
    cdef readonly object has_missing

    def __init__(self, lowest, n_features):
        self.lowest = None if lowest is None else np.append(lowest, 0.0)
        self.tops = np.full(n_features, -INFINITY)
        self.has_missing = np.zeros(n_features, bool)
        self.lowest_values = NULL if lowest is None else <double*>data_of(self.lowest, cnp.NPY_FLOAT64)
        self.top_values = <double*>data_of(self.tops, cnp.NPY_FLOAT64)
        self.missing_flags = <uint8_t*>data_of(self.has_missing, cnp.NPY_BOOL)
        reserve(&self.values, LANES * TILE_STRIDE * sizeof(double))
        reserve_zeros(&self.rests, n_features)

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


cdef inline bint is_sifted(const Lookup* lookup, uint8_t rest) noexcept nogil:
    return lookup.sieve.entries != NULL and not rest


cdef inline bint are_neighbours(const Lookup* lookups, const uint8_t* rests) noexcept nogil:
    cdef const Column* column
    cdef int64_t i
    for i in range(NEIGHBOURS):
        column = &lookups[i].column
        if not (
            is_sifted(lookups + i, rests[i])
            and column.type_number == cnp.NPY_FLOAT
            and column.stride == lookups[0].column.stride
            and column.data == lookups[0].column.data + i * sizeof(float)
        ):
            return False
    return True


cdef void read_tile(
    const Lookup* lookups, const uint8_t* rests, int64_t n_columns, int64_t start, int64_t n, double* values
) noexcept nogil:
    """Fill values[column][row]. For a sieve they are float32."""
    cdef int64_t lane, first = 0, strip = STRIP_ROWS if lookups[0].column.stride > <int64_t>sizeof(double) else n
    cdef const Column* last = &lookups[n_columns - 1].column
    cdef const Column* column
    cdef const char* rows
    cdef int64_t row, n_own
    cdef bint is_joined[LANES]
    cdef double* own
    for lane in range(n_columns):
        if lane % NEIGHBOURS:
            is_joined[lane] = is_joined[lane - 1]
        else:
            is_joined[lane] = lane + NEIGHBOURS <= n_columns and n % LANES == 0
            is_joined[lane] = is_joined[lane] and are_neighbours(lookups + lane, rests + lane)
    # Long rows defeat the processor's own guess, and only a sieve fetches short ones.
    cdef bint is_cold = last.stride > MAX_FETCHED_ROW_BYTES or not is_sifted(lookups, rests[0])
    while first < n:
        for row in range(first + strip, min(first + 2 * strip, n) if is_cold else 0):
            prefetch(last.data + (start + row) * last.stride)
        for lane in range(n_columns):
            own, n_own, column = values + lane * TILE_STRIDE, min(strip, n - first), &lookups[lane].column
            if not is_sifted(lookups + lane, rests[lane]):
                read_cells(column, NULL, start + first, n_own, own + first)
            elif not is_joined[lane]:
                read_floats(column, start + first, n_own, <float*>own + first)
            elif lane % NEIGHBOURS == 0:
                rows = column.data + (start + first) * column.stride
                vector.read_neighbours(rows, column.stride, n_own, <float*>own + first, 2 * TILE_STRIDE)
        first += strip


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
            lookup.ceiling = INFINITY
            if self.watched != NULL and self.watched[stop - 1]:
                # An empty bin's lowest is infinite, which makes strays of the finite values already.
                lookup.ceiling = max(highest[stop - 1], min(lowest[stop - 1], DBL_MAX))
            n_bins, n_rows = stop - lookup.first_bin, cnp.PyArray_DIM(output, 0)
            lookup.finder = build_finder(highest + lookup.first_bin, n_bins, n_rows, lookup.is_wide, &finders[i])
            lookup.sieve.entries, lookup.roster.codes, first = NULL, NULL, lookup.first_bin
            if lookup.is_wide or n_rows < TILE_ROWS or lowest[first] > highest[first]:  # The last has no values.
                continue
            if not is_smooth(lowest + first, highest + first, n_bins):
                build_roster(highest + first, n_bins, &finders[i].shortcut, &lookup.roster)
            elif self.watched != NULL and has_floats(&lookup.column):
                build_sieve(lowest + first, highest + first, n_bins, &finders[i].shortcut, &lookup.sieve)
                lookup.ahead = find_ahead(&lookup.column, feature)

        self.narrow, self.narrow_bytes = <uint8_t*>data_of(narrow, cnp.NPY_UINT8), len(narrow_order)
        for feature in narrow_order:
            (<void**>append(&self.narrow_sources, sizeof(void*)))[0] = data_of(outputs[feature], cnp.NPY_UINT8)

    def __dealloc__(self):
        release_all(self.finders.block, self.finders.size)
        release(&self.finders)
        release(&self.lookups)
        release(&self.narrow_sources)

    cdef int encode_band(self, int64_t first, int64_t stop, int64_t start, int64_t n, Findings own) except -1 nogil:
        """Encode n rows of the columns from `first` to `stop`."""
        cdef double* values = <double*>own.values.block
        cdef uint8_t* rests = <uint8_t*>own.rests.block
        cdef Tile tile = Tile(start, n, NULL, NULL, NULL, NULL, &own.stray_log, NULL)
        cdef const Lookup* lookup
        cdef int64_t i
        for i in range(first, stop):
            lookup = <Lookup*>self.lookups.block + i
            if i % LANES == 0 and lookup.column.stored_rows == NULL:
                read_tile(lookup, rests + i, min(stop - i, <int64_t>LANES), start, n, values)
            tile.values, tile.has_missing = values + i % LANES * TILE_STRIDE, own.missing_flags + lookup.feature
            if own.lowest_values != NULL:
                tile.lowest, tile.watched = own.lowest_values + lookup.first_bin, self.watched + lookup.first_bin
                tile.top = own.top_values + lookup.feature
            if not is_sifted(lookup, rests[i]):
                encode_tile(lookup, &tile)
                rests[i] -= rests[i] > 0
            elif sift_tile(lookup, &tile) > MAX_DOUBTS:
                rests[i] = RESTING_TILES
        return 0

    cdef int encode_tiles(self, int64_t first, int64_t start, int64_t stop, Findings own) except -1 nogil:
        """Encode a band in all these rows. After the last band, whole rows of codes are ready to be copied."""
        cdef const uint8_t** sources = <const uint8_t**>self.narrow_sources.block
        cdef int64_t i, n, last = min(first + BAND_COLUMNS, self.n_columns)
        cdef bint is_sparse = (<Lookup*>self.lookups.block).column.stored_rows != NULL
        if is_sparse:
            self.encode_band(first, last, start, stop - start, own)
        while start < stop:
            n = min(stop - start, <int64_t>TILE_ROWS)
            if not is_sparse:
                self.encode_band(first, last, start, n, own)
            for i in range(self.narrow_bytes // LANES if last == self.n_columns else 0):
                vector.interleave(sources + i * LANES, start, n, self.narrow + i * LANES, self.narrow_bytes)
            start += n
        return 0

    def encode(self, int64_t start, int64_t stop, Findings findings not None):
        cdef int64_t band
        with nogil:
            for band in range((self.n_columns + BAND_COLUMNS - 1) // BAND_COLUMNS):
                self.encode_tiles(band * BAND_COLUMNS, start, stop, findings)
