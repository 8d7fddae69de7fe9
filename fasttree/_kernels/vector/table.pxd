# The kernels that are compiled once per instruction set.

from libc.math cimport fabsf
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fasttree._kernels.common.structs cimport Group, Planes, Tally, row_t


cdef struct Grid:
    # A monotone map from values to a few thousand cells, roughly even in log |value| on each side of zero.
    int32_t floor  # The float32 bits of the magnitude below which all values are zero to the grid.
    int32_t low
    int32_t high
    int shift
    int32_t missing_cell


cdef enum:
    # Rows encoded in one column before the next: enough to repay loading its tables, few enough to stay cached.
    TILE_ROWS = 1024
    # Between lanes of short counts. The excess keeps equal codes in different cache sets.
    SHORT_STRIDE = 256 + 16
    NEIGHBOURS = 4  # Columns of a row-major float32 table that are read together.
    FINE_BITS = 12
    LAST_FINE = (1 << FINE_BITS) - 1


cdef struct Sieve:
    # A monotone map from float32 values to places: a cell, and FINE_BITS more that say where in it. NaN is at an end.
    float knee  # Cells are even in the value below this magnitude, and in its logarithm above.
    int32_t low
    int32_t high
    int shift
    # For each cell: a code, and the first and last fine place in doubt. Beyond those, the next code applies.
    const uint32_t* entries


cdef inline int32_t float_bits(float value) noexcept nogil:
    cdef int32_t bits
    memcpy(&bits, &value, sizeof(bits))
    return bits


cdef inline int32_t sieve_key(float value, float knee) noexcept nogil:
    return (float_bits(fabsf(value) + knee) - float_bits(knee)) ^ (float_bits(value) >> 31)


cdef inline uint32_t sieve_place(const Sieve* sieve, float value) noexcept nogil:
    cdef uint32_t offset = <uint32_t>min(max(sieve_key(value, sieve.knee), sieve.low), sieve.high) - <uint32_t>sieve.low
    return offset >> max(sieve.shift - FINE_BITS, 0) << max(FINE_BITS - sieve.shift, 0)


cdef struct Hurdle:
    # What a bin's bound must reach, in the terms of bounds.pxi, for the bin to be opened.
    float height  # For the squares bound; 0 lets every bin pass it.
    float unit
    float square_unit  # Undoes the square layer's own scale.
    float rounding
    float entropy_score
    float ratio  # The gain ratio to reach, or 0.
    int lanes


cdef struct VectorKernels:
    void (*read_neighbours)(const char* rows, int64_t stride, int64_t n, float* out, int64_t out_stride) noexcept nogil
    bint (*locate)(const Grid* grid, const double* values, int64_t n, int32_t* cells) noexcept nogil
    int64_t (*sift)(
        const Sieve* sieve, const float* values, int64_t n, uint8_t* codes, uint32_t* doubts, const char* ahead
    ) noexcept nogil
    int64_t (*list_unlike)(const uint64_t* values, int64_t n, uint64_t common, uint32_t* listed) noexcept nogil
    void (*interleave)(
        const uint8_t** columns, int64_t start, int64_t n, uint8_t* rows, int64_t row_bytes
    ) noexcept nogil
    bint (*exceeds)(const double* values, int64_t n, double ceiling) noexcept nogil
    void (*add_shorts)(const uint16_t* shorts, int64_t n_codes, int sign, int32_t* cells) noexcept nogil
    void (*combine)(
        const Tally* tally, const Group* group, const Planes* into, const Planes* other, bint subtract
    ) noexcept nogil
    void (*accumulate)(
        const Tally* tally, const Planes* source, const Planes* carry, int64_t n_bins, const Planes* running
    ) noexcept nogil
    void (*pack)(const Tally* tally, const Group* group, uint32_t* packed) noexcept nogil
    void (*compare)(
        const Tally* tally, const uint32_t* packed, const uint32_t* cuts, int64_t n_cuts, const Planes* running
    ) noexcept nogil
    void (*add_missing)(
        const Tally* tally, const Planes* known, int64_t n_cuts, const Planes* running
    ) noexcept nogil
    float (*screen)(
        const Tally* tally, const Planes* source, const Planes* running, int64_t n_cuts, int lanes, double cutoff,
        float* scores
    ) noexcept nogil
    int64_t (*select)(const float* scores, int64_t n_cuts, float cutoff, int32_t* cells) noexcept nogil
    void (*bound)(
        const Tally* tally,
        const Planes* bins,
        const Planes* running,
        int64_t n_bins,
        const Hurdle* hurdle,
        uint8_t* open_lanes,
    ) noexcept nogil
    int64_t (*deal)(const row_t* rows, const uint8_t* goes_left, int64_t n, row_t* left, row_t* right) noexcept nogil
