"""Turn a table's values into bin codes, tile by tile, in an order that suits the caches.

Every column has a search encoder. It may also have a whole, a table or a hash encoder, which is faster, and
passes on the values that it cannot resolve.
"""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from fasttree._kernels.common.arrays cimport data_of
from fasttree._kernels.common.buffers cimport CACHE_LINE, Buffer, append, release, reserve, reserve_zeros
from fasttree._kernels.common.columns cimport (
    Column,
    cell_bytes,
    count_stored_before,
    find_column,
    read_cells,
    read_floats,
    read_stored,
)
from fasttree._kernels.common.compiler cimport is_rare, prefetch
from fasttree._kernels.common.sorting cimport Keyed, sort_by_key
from fasttree._kernels.common.types cimport LANES, code_t
from fasttree._kernels.bins.encoder_vector cimport NEIGHBOURS, TILE_ROWS, NextTile, TableEncoder, WholeEncoder
from fasttree._kernels.bins.hash_encoder cimport HashEncoder, build_hash_encoder, encode_by_hash
from fasttree._kernels.bins.matrix cimport StoredCode
from fasttree._kernels.bins.search_encoder cimport SearchEncoder, build_search_encoder, encode_by_search
from fasttree._kernels.bins.table_encoder cimport build_table_encoder
from fasttree._kernels.bins.whole_encoder cimport build_whole_encoder
from fasttree._kernels.bins.gather cimport encoder_loops

include "compressed.pxi"
include "ranks.pxi"

cnp.import_array()

ROWS_PER_TILE = TILE_ROWS


cdef enum:
    # A row-major table is read this many rows by LANES columns at a time, so that a cache line serves them all.
    STRIP_ROWS = 64
    TILE_STRIDE = TILE_ROWS + 2 * LANES  # Keeps the columns of a tile out of each other's cache sets.
    # A table encoder pays if it resolves two values in three. After a tile where it has not, it pauses for some.
    MAX_UNRESOLVED = TILE_ROWS // 3
    PAUSED_TILES = 63
    # The next tile of a row-major table is fetched during this one, if both fit in a level 2 cache.
    MAX_FETCHED_ROW_BYTES = 256
    # So many columns go through all of a task's rows before the next do, so that their tables stay cached.
    BAND_COLUMNS = 64
    # A value that is seen this often among the probed rows is encoded once for all the rows that hold it.
    N_PROBES = 16
    MIN_COMMON_PROBES = 10


cdef struct UnseenValue:
    # A value that the sample missed: it fell in a bin that was meant for one other value alone.
    double feature
    double value


cdef struct ColumnEncoder:
    Column column
    SearchEncoder search_encoder
    TableEncoder table_encoder  # Without entries if the column has none.
    WholeEncoder whole_encoder  # Without places if it has none.
    HashEncoder hash_encoder  # Without codes if it has none.
    Buffer table_memory  # For any of the three.
    NextTile ahead  # Its share of the memory that the second tile is in. Without a step if that is not to be fetched.
    int64_t feature
    int64_t first_bin
    double ceiling  # Values above this are unseen values of the last bin.
    char* codes  # NULL if they are needed only on their way into the rows.
    int64_t spacing  # Between the codes of a wide column. 0 for a narrow one, whose bytes are neighbours.


cdef struct Tile:
    # Some rows of one column, and where to note what they show. Encoding overwrites the values.
    int64_t start
    int64_t n_rows
    double* values
    char* codes  # Its first row's.
    double* lowest
    double* maximum  # The highest finite value.
    const uint8_t* single_valued
    Buffer* unseen_log
    uint8_t* has_missing


cdef struct Staging:
    # Where narrow codes without an output wait to be copied into the rows: [column][row - first_row].
    char* codes
    int64_t stride
    int64_t first_row


cdef int log_unseen(Buffer* unseen_log, const ColumnEncoder* encoder, double value) except -1 nogil:
    (<UnseenValue*>append(unseen_log, sizeof(UnseenValue)))[0] = UnseenValue(encoder.feature, value)
    return 0


cdef inline int encode_values(
    code_t* codes, int64_t spacing, const ColumnEncoder* encoder, const Tile* tile, int64_t n
) except -1 nogil:
    """Encode the tile's first n values, and note what is new in them."""
    cdef int32_t cells[TILE_ROWS]
    cdef double* values = tile.values
    cdef double* lowest = tile.lowest
    cdef int64_t i, code
    memset(values + n, 0, (-n & (LANES - 1)) * sizeof(double))
    tile.has_missing[0] |= encoder_loops.locate(&encoder.search_encoder.grid, values, n, &cells[0])
    encode_by_search(codes, spacing, &encoder.search_encoder, values, &cells[0], n)
    for i in range(n if lowest != NULL else 0):
        code = codes[i * spacing]
        if is_rare(values[i] < lowest[code]):
            if tile.single_valued[code]:
                log_unseen(tile.unseen_log, encoder, values[i])
            else:
                lowest[code] = values[i] + 0.0  # Turns -0.0 into 0.0.
    if lowest != NULL and encoder_loops.exceeds(values, n, min(encoder.ceiling, tile.maximum[0])):
        for i in range(n):
            if values[i] > encoder.ceiling:
                log_unseen(tile.unseen_log, encoder, values[i])
            elif tile.maximum[0] < values[i] < INFINITY:
                tile.maximum[0] = values[i] + 0.0
    return 0


cdef inline int encode_listed(
    code_t* codes, int64_t spacing, const ColumnEncoder* encoder, const Tile* tile, const uint32_t* rows, int64_t n
) except -1 nogil:
    """The tile's first n values belong to these rows of `codes`."""
    cdef code_t found[TILE_ROWS]
    cdef int64_t i
    encode_values(&found[0], 1, encoder, tile, n)
    for i in range(n):
        codes[rows[i] * spacing] = found[i]
    return 0


cdef inline int fill_codes(
    code_t* codes, int64_t spacing, const ColumnEncoder* encoder, const Tile* tile, double value, int64_t n_holding
) except -1 nogil:
    """Give all the tile's rows the code of a value that some of them hold."""
    cdef double alone[LANES]
    cdef size_t logged_before = tile.unseen_log.size
    cdef code_t code = 0
    cdef Tile single = tile[0]
    cdef int64_t i, n_rows = tile.n_rows
    single.values, alone[0] = &alone[0], value
    encode_values(&code, 1, encoder, &single, min(n_holding, 1))
    for _ in range(n_holding - 1 if tile.unseen_log.size > logged_before else 0):
        log_unseen(tile.unseen_log, encoder, value)
    for i in range(n_rows):
        codes[i * spacing] = code
    return 0


cdef inline int encode_sparse(
    code_t* codes, int64_t spacing, const ColumnEncoder* encoder, const Tile* tile
) except -1 nogil:
    cdef int64_t n, first = count_stored_before(&encoder.column, tile.start)
    cdef int64_t stop = count_stored_before(&encoder.column, tile.start + tile.n_rows)
    fill_codes(codes, spacing, encoder, tile, encoder.column.fill, tile.n_rows - (stop - first))
    while first < stop:
        n = min(stop - first, <int64_t>TILE_ROWS)
        read_stored(&encoder.column, first, n, tile.values)
        encode_listed(codes - tile.start * spacing, spacing, encoder, tile, encoder.column.stored_rows + first, n)
        first += n
    return 0


cdef int64_t find_common(const uint64_t* values, int64_t n) noexcept nogil:
    """A row whose value most rows seem to share, or -1. Bits are compared, so that NaN can be that value."""
    cdef int64_t i, row = 0, lead = 0, n_equal = 0, gap = n // N_PROBES
    for i in range(N_PROBES):
        row = row if lead else i * gap
        lead += 1 if values[i * gap] == values[row] else -1
    for i in range(N_PROBES):
        n_equal += values[i * gap] == values[row]
    return row if gap and n_equal >= MIN_COMMON_PROBES else -1


cdef inline int encode_others(
    code_t* codes, int64_t spacing, const ColumnEncoder* encoder, const Tile* tile, const uint32_t* rows, int64_t n
) except -1 nogil:
    """Some rows of a whole tile, which a faster way has passed over."""
    cdef int64_t i
    for i in range(n):
        tile.values[i] = tile.values[rows[i]]
    return encode_listed(codes, spacing, encoder, tile, rows, n)


cdef inline int encode_rows(
    code_t* codes, int64_t spacing, const ColumnEncoder* encoder, const Tile* tile
) except -1 nogil:
    if encoder.column.stored_rows != NULL:
        return encode_sparse(codes, spacing, encoder, tile)
    cdef uint32_t others[TILE_ROWS + LANES]
    cdef double* values = tile.values
    cdef int64_t n_others, common = find_common(<uint64_t*>values, tile.n_rows)
    if code_t is uint8_t and encoder.hash_encoder.codes != NULL and common < 0:
        n_others = encode_by_hash(&encoder.hash_encoder, values, tile.n_rows, codes, &others[0], tile.has_missing)
    elif common >= 0:
        n_others = encoder_loops.list_unlike(<uint64_t*>values, tile.n_rows, (<uint64_t*>values)[common], &others[0])
        fill_codes(codes, spacing, encoder, tile, values[common], tile.n_rows - n_others)
    else:
        return encode_values(codes, spacing, encoder, tile, tile.n_rows)
    return encode_others(codes, spacing, encoder, tile, &others[0], n_others)


cdef int encode_tile(const ColumnEncoder* encoder, const Tile* tile) except -1 nogil:
    """A dense column's values must be in the tile. A sparse one's are read here, for any number of rows."""
    if encoder.spacing:
        return encode_rows(<uint32_t*>tile.codes, encoder.spacing, encoder, tile)
    return encode_rows(<uint8_t*>tile.codes, 1, encoder, tile)


cdef int encode_floats(const ColumnEncoder* encoder, const Tile* tile) except -1 nogil:
    """Encode a tile that was read as float32. Return whether that has paid, or will now that NaN is expected."""
    cdef uint32_t unresolved[TILE_ROWS + LANES]
    cdef NextTile ahead = NextTile(encoder.ahead.start + tile.start * encoder.column.stride, encoder.ahead.step)
    cdef const float* values = <float*>tile.values
    cdef bint had_missing = tile.has_missing[0]
    cdef int64_t n
    if encoder.whole_encoder.n_places:
        n = encoder_loops.encode_whole(
            &encoder.whole_encoder, values, tile.n_rows, had_missing, tile.codes, encoder.spacing, &unresolved[0], ahead
        )
    else:
        n = encoder_loops.encode_by_table(
            &encoder.table_encoder, values, tile.n_rows, had_missing, <uint8_t*>tile.codes, &unresolved[0], ahead
        )
    if n == 0:
        return True
    read_cells(&encoder.column, &unresolved[0], tile.start, n, tile.values)
    if encoder.spacing:
        encode_listed(<uint32_t*>tile.codes, encoder.spacing, encoder, tile, &unresolved[0], n)
    else:
        encode_listed(<uint8_t*>tile.codes, 1, encoder, tile, &unresolved[0], n)
    return n <= MAX_UNRESOLVED or tile.has_missing[0] != had_missing


cdef inline bint reads_floats(const ColumnEncoder* encoder, uint8_t pause) noexcept nogil:
    return (encoder.table_encoder.entries != NULL or encoder.whole_encoder.n_places) and not pause


cdef inline bint are_neighbours(const ColumnEncoder* encoders, const uint8_t* pauses) noexcept nogil:
    cdef const Column* column
    cdef int64_t i
    for i in range(NEIGHBOURS):
        column = &encoders[i].column
        if not (
            reads_floats(encoders + i, pauses[i])
            and column.type_number == cnp.NPY_FLOAT
            and column.stride == encoders[0].column.stride
            and column.data == encoders[0].column.data + i * sizeof(float)
        ):
            return False
    return True


cdef void read_tile(
    const ColumnEncoder* encoders, const uint8_t* pauses, int64_t n_columns, int64_t start, int64_t n, double* values
) noexcept nogil:
    """Fill values[column][row]. For a table or a whole encoder they are float32."""
    cdef int64_t lane, first = 0, strip = STRIP_ROWS if encoders[0].column.stride > <int64_t>sizeof(double) else n
    cdef const Column* last = &encoders[n_columns - 1].column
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
            is_joined[lane] = is_joined[lane] and are_neighbours(encoders + lane, pauses + lane)
    # Long rows defeat the processor's own guess, and only the encoders of float32 fetch short ones.
    cdef bint is_cold = not (encoders[0].ahead.step and reads_floats(encoders, pauses[0]))
    while first < n:
        for row in range(first + strip, min(first + 2 * strip, n) if is_cold else 0):
            prefetch(last.data + (start + row) * last.stride)
        for lane in range(n_columns):
            own, n_own, column = values + lane * TILE_STRIDE, min(strip, n - first), &encoders[lane].column
            if not reads_floats(encoders + lane, pauses[lane]):
                read_cells(column, NULL, start + first, n_own, own + first)
            elif not is_joined[lane]:
                read_floats(column, start + first, n_own, encoders[lane].whole_encoder.n_places, <float*>own + first)
            elif lane % NEIGHBOURS == 0:
                rows = column.data + (start + first) * column.stride
                encoder_loops.read_neighbours(rows, column.stride, n_own, <float*>own + first, 2 * TILE_STRIDE)
        first += strip


cdef bint is_smooth(const double* lowest, const double* highest, int64_t n_bins) noexcept nogil:
    """Whether most bins hold several values."""
    cdef int64_t i, n_merging = 0
    for i in range(n_bins):
        n_merging += lowest[i] < highest[i]
    return n_bins > 1 and 2 * n_merging > n_bins


cdef int add_faster_encoder(
    const double* lowest, const double* highest, int64_t n_bins, int64_t n_rows, bint is_sampled, ColumnEncoder* encoder
) except -1:
    cdef Buffer* memory = &encoder.table_memory
    if build_whole_encoder(lowest, highest, n_bins, n_rows, memory, &encoder.whole_encoder) or encoder.spacing:
        return 0
    if not is_smooth(lowest, highest, n_bins):
        return build_hash_encoder(highest, n_bins, memory, &encoder.hash_encoder)
    return build_table_encoder(lowest, highest, n_bins, memory, &encoder.table_encoder) if is_sampled else 0


cdef NextTile find_ahead(const Column* column, int64_t feature, bint has_every_feature):
    cdef int64_t size = cell_bytes(column)
    if 0 < column.stride <= <int64_t>sizeof(double):
        return NextTile(column.data + TILE_ROWS * column.stride, LANES * column.stride)
    if has_every_feature and 0 < column.stride <= MAX_FETCHED_ROW_BYTES:
        return NextTile(column.data + TILE_ROWS * (column.stride + feature * size), LANES * size)
    return NextTile(column.data, 0)


cdef inline char* find_codes(const ColumnEncoder* encoders, int64_t i, Staging staging, int64_t row) noexcept nogil:
    if encoders[i].codes == NULL:
        return staging.codes + i * staging.stride + (row - staging.first_row)
    return encoders[i].codes + row * max(encoders[i].spacing * <int64_t>sizeof(uint32_t), 1)


cdef class EncoderState:
    """One thread's scratch space, and what it has seen of the values that the bins were not planned on."""

    cdef Buffer unseen_log
    cdef Buffer values
    cdef Buffer staged_codes
    cdef Buffer pauses  # For each column, the tiles left until its table encoder is tried again.
    cdef double* lowest_values
    cdef double* maximum_values
    cdef uint8_t* missing_flags
    # Each bin's lowest value. Missing values read the entry after their feature's last, and never write.
    cdef readonly object lowest
    cdef readonly object maxima
    cdef readonly object has_missing

    def __init__(self, lowest, n_features):
        self.lowest = None if lowest is None else np.append(lowest, 0.0)
        self.maxima = np.full(n_features, -INFINITY)
        self.has_missing = np.zeros(n_features, bool)
        self.lowest_values = NULL if lowest is None else <double*>data_of(self.lowest, cnp.NPY_FLOAT64)
        self.maximum_values = <double*>data_of(self.maxima, cnp.NPY_FLOAT64)
        self.missing_flags = <uint8_t*>data_of(self.has_missing, cnp.NPY_BOOL)
        reserve(&self.values, LANES * TILE_STRIDE * sizeof(double))
        reserve_zeros(&self.pauses, n_features)

    def __dealloc__(self):
        release(&self.unseen_log)
        release(&self.values)
        release(&self.staged_codes)
        release(&self.pauses)

    def unseen_values(self):
        """Rows of (feature, value)."""
        found = np.empty((self.unseen_log.size // sizeof(UnseenValue), 2))
        if self.unseen_log.size:
            memcpy(data_of(found, cnp.NPY_FLOAT64), self.unseen_log.block, self.unseen_log.size)
        return found


cdef class Encoder:
    """Writes the codes of some features, each to its own view in `outputs`, which for a narrow one may be None.

    Column i of `narrow` gets those of feature narrow_order[i], if that is one of them.
    """

    cdef ColumnEncoder* encoders
    cdef Buffer encoder_memory
    cdef Buffer narrow_sources  # For each column of `narrow`, the number of its encoder or -1.
    cdef bint stages
    cdef int64_t n_columns
    cdef const uint8_t* single_valued
    cdef uint8_t* narrow
    cdef int64_t narrow_bytes
    cdef object arrays

    def __init__(
        self, cells, features, outputs, narrow, narrow_order, bin_offsets, bin_lowest, bin_highest, single_valued
    ):
        cdef const double* lowest = <double*>data_of(bin_lowest, cnp.NPY_FLOAT64)
        cdef const double* highest = <double*>data_of(bin_highest, cnp.NPY_FLOAT64)
        cdef const int64_t* offsets = <int64_t*>data_of(bin_offsets, cnp.NPY_INT64)
        cdef ColumnEncoder* encoder
        cdef cnp.ndarray output
        cdef int64_t i, feature, first, stop, n_bins, n_rows = len(narrow)

        self.arrays = (cells, outputs, narrow, single_valued)
        self.single_valued = NULL if single_valued is None else <uint8_t*>data_of(single_valued, cnp.NPY_BOOL)
        self.encoders = <ColumnEncoder*>reserve_zeros(&self.encoder_memory, len(features) * sizeof(ColumnEncoder))
        self.n_columns = len(features)
        for i, feature in enumerate(features):
            encoder, output = self.encoders + i, outputs[feature]
            find_column(cells, feature, &encoder.column)
            first, stop = offsets[feature], offsets[feature + 1]
            encoder.feature, encoder.first_bin, n_bins = feature, first, stop - first
            if output is None:
                self.stages = True
            else:
                encoder.codes = cnp.PyArray_BYTES(output)
                encoder.spacing = cnp.PyArray_STRIDE(output, 0) // 4 if cnp.PyArray_ITEMSIZE(output) > 1 else 0
            encoder.ceiling = INFINITY
            if self.single_valued != NULL and self.single_valued[stop - 1]:
                # An empty bin's lowest is infinite, which makes all finite values unseen already.
                encoder.ceiling = max(highest[stop - 1], min(lowest[stop - 1], DBL_MAX))
            build_search_encoder(highest + first, n_bins, n_rows, encoder.spacing > 0, &encoder.search_encoder)
            if n_rows >= TILE_ROWS and lowest[first] <= highest[first] and encoder.column.stored_rows == NULL:
                add_faster_encoder(lowest + first, highest + first, n_bins, n_rows, self.single_valued != NULL, encoder)
                encoder.ahead = find_ahead(&encoder.column, feature, self.n_columns == len(outputs))

        self.narrow, self.narrow_bytes = <uint8_t*>data_of(narrow, cnp.NPY_UINT8), len(narrow_order)
        numbers = {feature: i for i, feature in enumerate(features)}
        for feature in narrow_order:
            (<int64_t*>append(&self.narrow_sources, sizeof(int64_t)))[0] = numbers.get(feature, -1)

    def __dealloc__(self):
        for i in range(self.n_columns):
            release(&self.encoders[i].search_encoder.first_bin_memory)
            release(&self.encoders[i].search_encoder.edge_memory)
            release(&self.encoders[i].table_memory)
        release(&self.encoder_memory)
        release(&self.narrow_sources)

    cdef int encode_band(
        self, int64_t first, int64_t stop, int64_t start, int64_t n, Staging staging, EncoderState state
    ) except -1 nogil:
        """Encode n rows of the columns from `first` to `stop`."""
        cdef double* values = <double*>state.values.block
        cdef uint8_t* pauses = <uint8_t*>state.pauses.block
        cdef Tile tile = Tile(start, n, NULL, NULL, NULL, NULL, NULL, &state.unseen_log, NULL)
        cdef const ColumnEncoder* encoder
        cdef int64_t i
        for i in range(first, stop):
            encoder = self.encoders + i
            if i % LANES == 0 and encoder.column.stored_rows == NULL:
                read_tile(encoder, pauses + i, min(stop - i, <int64_t>LANES), start, n, values)
            tile.values, tile.has_missing = values + i % LANES * TILE_STRIDE, state.missing_flags + encoder.feature
            tile.codes = find_codes(self.encoders, i, staging, start)
            if state.lowest_values != NULL:
                tile.lowest = state.lowest_values + encoder.first_bin
                tile.single_valued = self.single_valued + encoder.first_bin
                tile.maximum = state.maximum_values + encoder.feature
            if not reads_floats(encoder, pauses[i]):
                encode_tile(encoder, &tile)
                pauses[i] -= pauses[i] > 0
            elif not encode_floats(encoder, &tile):
                pauses[i] = PAUSED_TILES
        return 0

    cdef void fill_group(self, int64_t position, int64_t start, int64_t n, Staging staging) noexcept nogil:
        """Copy codes into n rows of the narrow group at this position."""
        cdef const int64_t* sources = <int64_t*>self.narrow_sources.block + position
        cdef const uint8_t* columns[LANES]
        cdef int64_t i, lane, row_bytes = self.narrow_bytes, n_encoded = 0
        cdef uint8_t* rows = self.narrow + start * row_bytes + position
        for lane in range(LANES):
            if sources[lane] >= 0:
                columns[lane] = <uint8_t*>find_codes(self.encoders, sources[lane], staging, start)
                n_encoded += 1
        if n_encoded == LANES:
            encoder_loops.interleave(&columns[0], n, rows, row_bytes)
            return
        for lane in range(LANES):
            for i in range(n if sources[lane] >= 0 else 0):
                rows[i * row_bytes + lane] = columns[lane][i]

    cdef int encode_tiles(self, int64_t first, int64_t stop, Staging staging, EncoderState state) except -1 nogil:
        """Encode a band in all the rows up to `stop`. After the last band, whole rows of codes are ready."""
        cdef int64_t i, n, start = staging.first_row, last = min(first + BAND_COLUMNS, self.n_columns)
        cdef bint is_sparse = self.encoders[0].column.stored_rows != NULL
        if is_sparse:
            self.encode_band(first, last, start, stop - start, staging, state)
        while start < stop:
            n = min(stop - start, <int64_t>TILE_ROWS)
            if not is_sparse:
                self.encode_band(first, last, start, n, staging, state)
            for i in range(self.narrow_bytes // LANES if last == self.n_columns else 0):
                self.fill_group(i * LANES, start, n, staging)
            start += n
        return 0

    def encode(self, int64_t start, int64_t stop, EncoderState state not None):
        cdef int64_t band, n_bands = (self.n_columns + BAND_COLUMNS - 1) // BAND_COLUMNS
        cdef int64_t step = TILE_ROWS if n_bands == 1 and self.encoders[0].column.stored_rows == NULL else stop - start
        cdef Staging staging = Staging(NULL, step + CACHE_LINE, start)
        if self.stages:
            staging.codes = <char*>reserve(&state.staged_codes, self.n_columns * staging.stride)
        with nogil:
            while staging.first_row < stop:
                for band in range(n_bands):
                    self.encode_tiles(band * BAND_COLUMNS, min(staging.first_row + step, stop), staging, state)
                staging.first_row += step
