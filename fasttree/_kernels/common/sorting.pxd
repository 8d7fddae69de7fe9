from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t


cdef struct Keyed:
    double key
    int64_t index


cdef void sort_by_high_half(uint64_t* items, uint64_t* spare, int64_t n) noexcept nogil
cdef void sort_by_key(Keyed* items, Keyed* spare, int64_t n) noexcept nogil
cdef int64_t sort_binned(
    const double* values, const uint8_t* codes, const uint32_t* indices, int64_t n, Keyed* items, Keyed* spare
) noexcept nogil
