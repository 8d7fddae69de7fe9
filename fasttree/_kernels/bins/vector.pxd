# The loops of vector.pxi.

from libc.stdint cimport int64_t, uint8_t, uint32_t

from fasttree._kernels.bins.matrix cimport FeatureGroup
from fasttree._kernels.common.types cimport row_t


cdef struct BinLoops:
    void (*pack_codes)(const FeatureGroup* group, const row_t* rows, int64_t n, uint32_t* packed) noexcept nogil
    int64_t (*deal_rows)(
        const row_t* rows, const uint8_t* goes_left, int64_t n, row_t* left, row_t* right
    ) noexcept nogil
