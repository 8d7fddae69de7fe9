from libc.stdint cimport int32_t, uint8_t, uint32_t

ctypedef uint32_t row_t

ctypedef fused code_t:
    uint8_t
    uint32_t

ctypedef fused sum_t:
    int32_t
    double

cdef enum:
    # The features in a group, which vector code treats at once.
    LANES = 8
    NARROW_CODES = 256
    # Enough rows ahead to hide a miss to memory.
    PREFETCH_ROWS = 32
