"""Turn a tile of one column into codes: a table look-up, then as few steps of a binary search as it needs."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

from fasttree._kernels.common.buffers cimport append
from fasttree._kernels.common.columns cimport count_stored_before, read_cells, read_stored
from fasttree._kernels.common.compiler cimport is_rare
from fasttree._kernels.common.structs cimport LANES, code_t
from fasttree._kernels.binning.roster cimport call_roster
from fasttree._kernels.vector.dispatch cimport vector
from fasttree._kernels.vector.table cimport TILE_ROWS


cdef enum:
    # A value that is seen this often among the probed rows is encoded once for all the rows that hold it.
    N_PROBES = 16
    MIN_COMMON_PROBES = 10


cdef int log_stray(Buffer* strays, const Lookup* lookup, double value) except -1 nogil:
    (<Stray*>append(strays, sizeof(Stray)))[0] = Stray(lookup.feature, value)
    return 0


cdef inline void find_codes(
    code_t* codes, int64_t spacing, const BinFinder* finder, const double* values, const int32_t* cells, int64_t n
) noexcept nogil:
    """A pass over the values for each step, because short chains of dependent loads overlap best."""
    cdef const code_t* first_bins = <const code_t*>finder.first_bins
    cdef const double* edges = finder.edges
    cdef int64_t i, code, step = finder.first_step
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


cdef inline int encode_values(
    code_t* codes, int64_t spacing, const Lookup* lookup, const Tile* tile, int64_t n
) except -1 nogil:
    """Encode the tile's first n values, and note what is new in them."""
    cdef int32_t cells[TILE_ROWS]
    cdef double* values = tile.values
    cdef double* lowest = tile.lowest
    cdef int64_t i, code
    memset(values + n, 0, (-n & (LANES - 1)) * sizeof(double))
    tile.has_missing[0] |= vector.locate(&lookup.finder.grid, values, n, &cells[0])
    find_codes(codes, spacing, &lookup.finder, values, &cells[0], n)
    for i in range(n if lowest != NULL else 0):
        code = codes[i * spacing]
        if is_rare(values[i] < lowest[code]):
            if tile.watched[code]:
                log_stray(tile.strays, lookup, values[i])
            else:
                lowest[code] = values[i] + 0.0  # Turns -0.0 into 0.0.
    if lowest != NULL and vector.exceeds(values, n, min(lookup.ceiling, tile.top[0])):
        for i in range(n):
            if values[i] > lookup.ceiling:
                log_stray(tile.strays, lookup, values[i])
            elif tile.top[0] < values[i] < INFINITY:
                tile.top[0] = values[i] + 0.0
    return 0


cdef inline int encode_listed(
    code_t* codes, int64_t spacing, const Lookup* lookup, const Tile* tile, const uint32_t* rows, int64_t n
) except -1 nogil:
    """The tile's first n values belong to these rows of `codes`."""
    cdef code_t found[TILE_ROWS]
    cdef int64_t i
    encode_values(&found[0], 1, lookup, tile, n)
    for i in range(n):
        codes[rows[i] * spacing] = found[i]
    return 0


cdef inline int fill_codes(
    code_t* codes, int64_t spacing, const Lookup* lookup, const Tile* tile, double value, int64_t n_holding
) except -1 nogil:
    """Give all the tile's rows the code of a value that some of them hold."""
    cdef double alone[LANES]
    cdef size_t strays_before = tile.strays.size
    cdef code_t code = 0
    cdef Tile single = tile[0]
    cdef int64_t i, n_rows = tile.n_rows
    single.values, alone[0] = &alone[0], value
    encode_values(&code, 1, lookup, &single, min(n_holding, 1))
    for _ in range(n_holding - 1 if tile.strays.size > strays_before else 0):
        log_stray(tile.strays, lookup, value)
    for i in range(n_rows):
        codes[i * spacing] = code
    return 0


cdef inline int encode_sparse(code_t* codes, int64_t spacing, const Lookup* lookup, const Tile* tile) except -1 nogil:
    cdef int64_t n, first = count_stored_before(&lookup.column, tile.start)
    cdef int64_t stop = count_stored_before(&lookup.column, tile.start + tile.n_rows)
    fill_codes(codes + tile.start * spacing, spacing, lookup, tile, lookup.column.fill, tile.n_rows - (stop - first))
    while first < stop:
        n = min(stop - first, <int64_t>TILE_ROWS)
        read_stored(&lookup.column, first, n, tile.values)
        encode_listed(codes, spacing, lookup, tile, lookup.column.stored_rows + first, n)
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
    code_t* codes, int64_t spacing, const Lookup* lookup, const Tile* tile, const uint32_t* rows, int64_t n
) except -1 nogil:
    """Some rows of a whole tile, which a shortcut has passed over."""
    cdef int64_t i
    for i in range(n):
        tile.values[i] = tile.values[rows[i]]
    return encode_listed(codes, spacing, lookup, tile, rows, n)


cdef inline int encode_rows(code_t* codes, int64_t spacing, const Lookup* lookup, const Tile* tile) except -1 nogil:
    if lookup.column.stored_rows != NULL:
        return encode_sparse(codes, spacing, lookup, tile)
    cdef uint32_t others[TILE_ROWS + LANES]
    cdef double* values = tile.values
    cdef int64_t n_others, common = find_common(<uint64_t*>values, tile.n_rows)
    codes += tile.start * spacing
    if code_t is uint8_t and lookup.roster.codes != NULL and common < 0:
        n_others = call_roster(&lookup.roster, values, tile.n_rows, codes, &others[0], tile.has_missing)
    elif common >= 0:
        n_others = vector.list_unlike(<uint64_t*>values, tile.n_rows, (<uint64_t*>values)[common], &others[0])
        fill_codes(codes, spacing, lookup, tile, values[common], tile.n_rows - n_others)
    else:
        return encode_values(codes, spacing, lookup, tile, tile.n_rows)
    return encode_others(codes, spacing, lookup, tile, &others[0], n_others)


cdef int encode_tile(const Lookup* lookup, const Tile* tile) except -1 nogil:
    """A dense column's values must be in the tile. A sparse one's are read here, for any number of rows."""
    if lookup.is_wide:
        return encode_rows(<uint32_t*>lookup.codes, lookup.row_bytes // sizeof(uint32_t), lookup, tile)
    return encode_rows(<uint8_t*>lookup.codes, 1, lookup, tile)


cdef int64_t sift_tile(const Lookup* lookup, const Tile* tile) except -1 nogil:
    """Encode a tile that was read as float32, and return how many of its values the sieve left in doubt."""
    cdef uint8_t* codes = <uint8_t*>lookup.codes + tile.start
    cdef uint32_t doubts[TILE_ROWS + LANES]
    cdef const char* ahead = lookup.column.data + tile.start * lookup.column.stride + lookup.ahead
    cdef int64_t n_doubts = vector.sift(&lookup.sieve, <float*>tile.values, tile.n_rows, codes, &doubts[0], ahead)
    read_cells(&lookup.column, &doubts[0], tile.start, n_doubts, tile.values)
    encode_listed(codes, 1, lookup, tile, &doubts[0], n_doubts)
    return n_doubts
