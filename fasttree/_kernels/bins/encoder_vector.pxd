# The encoder's loops that are compiled once per instruction set, and the tables that they read.

from libc.math cimport fabsf
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy


cdef struct SearchGrid:
    # A monotone map from values to a few thousand cells, roughly even in log |value| on each side of zero.
    int32_t floor  # The float32 bits of the magnitude below which all values are zero to the grid.
    int32_t low
    int32_t high
    int shift
    int32_t missing_cell


cdef enum:
    # Rows encoded in one column before the next: enough to repay loading its tables, few enough to stay cached.
    TILE_ROWS = 1024
    NEIGHBOURS = 4  # Columns of a row-major float32 table that are read together.
    FINE_BITS = 12
    LAST_FINE = (1 << FINE_BITS) - 1
    # At most 8 KB, so that the tables of dozens of columns stay in a level 2 cache. One more is for missing values.
    MAX_TABLE_CELLS = 2048


cdef struct TableEncoder:
    # A monotone map from float32 values to positions: a cell, and FINE_BITS that say where in it. NaN is at an end.
    float knee  # Cells are even in the value below this magnitude, and in its logarithm above.
    int32_t low
    int32_t high
    int shift
    # For each cell: a code, and the first and last unresolved fine position. Beyond those, the next code applies.
    const uint32_t* entries


cdef struct WholeEncoder:
    # For the whole numbers from `low` on. Place 0 is for any other value, and the last for missing ones.
    int32_t low
    uint32_t n_places
    const uint32_t* codes  # By place: one more than the code, or 0 if unresolved. NULL if that is the place itself.


cdef struct NextTile:
    # Memory to fetch while a tile is encoded: `step` bytes for each vector of values.
    const char* start
    int64_t step


cdef inline int32_t float_bits(float value) noexcept nogil:
    cdef int32_t bits
    memcpy(&bits, &value, sizeof(bits))
    return bits


cdef inline int32_t table_key(float value, float knee) noexcept nogil:
    return (float_bits(fabsf(value) + knee) - float_bits(knee)) ^ (float_bits(value) >> 31)


cdef inline uint32_t table_position(const TableEncoder* table, float value) noexcept nogil:
    cdef uint32_t offset = <uint32_t>min(max(table_key(value, table.knee), table.low), table.high) - <uint32_t>table.low
    return offset >> max(table.shift - FINE_BITS, 0) << max(FINE_BITS - table.shift, 0)


cdef struct EncoderLoops:
    void (*read_neighbours)(const char* rows, int64_t stride, int64_t n, float* out, int64_t out_stride) noexcept nogil
    bint (*locate)(const SearchGrid* grid, const double* values, int64_t n, int32_t* cells) noexcept nogil
    int64_t (*encode_by_table)(
        const TableEncoder* table, const float* values, int64_t n, bint has_missing, uint8_t* codes,
        uint32_t* unresolved, NextTile ahead
    ) noexcept nogil
    int64_t (*encode_whole)(
        const WholeEncoder* table, const float* values, int64_t n, bint has_missing, void* codes, int64_t spacing,
        uint32_t* unresolved, NextTile ahead
    ) noexcept nogil
    int64_t (*list_unlike)(const uint64_t* values, int64_t n, uint64_t common, uint32_t* listed) noexcept nogil
    void (*interleave)(const uint8_t** columns, int64_t n, uint8_t* rows, int64_t row_bytes) noexcept nogil
    bint (*exceeds)(const double* values, int64_t n, double ceiling) noexcept nogil
