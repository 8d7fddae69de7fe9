from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from fasttree._kernels.common.lanes cimport all_ints, greater_ints, ints, widen_bytes

ctypedef uint64_t mask_t

cdef enum:
    MASK_ROWS = 64

cdef extern from "common/masks.h" nogil:
    ints equal_ints(ints a, ints b)
    int64_t first_row(mask_t nonempty)
    int64_t count_rows(mask_t mask)
    mask_t rows_equal(const uint8_t* bytes, uint8_t value)
    mask_t rows_at_most(const uint8_t* bytes, uint8_t value)
    mask_t values_at_most(const double* values, double limit)


cdef inline mask_t rows_below(int64_t stop) noexcept nogil:
    """`stop` is from 1 to MASK_ROWS."""
    return ~<mask_t>0 >> (MASK_ROWS - stop)


cdef inline ints first_lanes(int32_t n) noexcept nogil:
    return greater_ints(all_ints(n), widen_bytes(b"\0\1\2\3\4\5\6\7"))


cdef inline int64_t list_rows_of(mask_t mask, uint8_t* positions) noexcept nogil:
    cdef int64_t n = 0
    while mask:
        positions[n], n = first_row(mask), n + 1
        mask &= mask - 1
    return n
