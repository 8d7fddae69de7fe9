from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from fasttree._kernels.common.buffers cimport Buffer


cdef struct Roster:
    # A hash table from a value's bits to its code. A value is on it if keys[codes[slot]] are its bits.
    const uint8_t* codes
    const uint64_t* keys
    uint64_t multiplier
    int64_t missing_code


cdef int build_roster(const double* highest, int64_t n_bins, Buffer* memory, Roster* roster) except -1 nogil
cdef int64_t call_roster(
    const Roster* roster, const double* values, int64_t n, uint8_t* codes, uint32_t* absent, uint8_t* has_missing
) noexcept nogil
