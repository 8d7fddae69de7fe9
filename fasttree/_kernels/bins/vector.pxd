# The loops of vector.pxi.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t

from fasttree._kernels.bins.matrix cimport FeatureGroup
from fasttree._kernels.common.types cimport NARROW_CODES, row_t


cdef enum:
    # Between lanes of short counts. The excess keeps equal codes in different cache sets.
    SHORT_STRIDE = NARROW_CODES + 16


cdef struct BinLoops:
    void (*add_shorts)(const uint16_t* shorts, int64_t n_codes, int sign, int32_t* cells) noexcept nogil
    void (*pack_codes)(const FeatureGroup* group, const row_t* rows, int64_t n, uint32_t* packed) noexcept nogil
    int64_t (*deal_rows)(
        const row_t* rows, const uint8_t* goes_left, int64_t n, row_t* left, row_t* right
    ) noexcept nogil
