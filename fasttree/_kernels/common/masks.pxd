from libc.stdint cimport int64_t, uint8_t, uint64_t

ctypedef uint64_t mask_t

cdef enum:
    MASK_ROWS = 64

cdef extern from "common/masks.h" nogil:
    int64_t first_row(mask_t nonempty)
    int64_t count_rows(mask_t mask)
    mask_t rows_equal(const uint8_t* bytes, uint8_t value)
    mask_t rows_at_most(const uint8_t* bytes, uint8_t value)


cdef inline mask_t rows_below(int64_t stop) noexcept nogil:
    """`stop` is from 1 to MASK_ROWS."""
    return ~<mask_t>0 >> (MASK_ROWS - stop)


cdef inline int64_t list_rows_of(mask_t mask, uint8_t* positions) noexcept nogil:
    cdef int64_t n = 0
    while mask:
        positions[n], n = first_row(mask), n + 1
        mask &= mask - 1
    return n
