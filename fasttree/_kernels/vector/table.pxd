# The kernels that are compiled once per instruction set.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t

from fasttree._kernels.base.structs cimport Group, Planes, Tally, row_t
from fasttree._kernels.bins.encoder_vector cimport EncoderLoops


cdef enum:
    # Between lanes of short counts. The excess keeps equal codes in different cache sets.
    SHORT_STRIDE = 256 + 16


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
    EncoderLoops encoder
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
