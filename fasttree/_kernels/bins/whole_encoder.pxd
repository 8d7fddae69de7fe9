# The encoder for a column of whole numbers that lie close together: counts, flags and categories.
# A number that a bin is known to hold finds its code by its place among them. Others are left to the search encoder.

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint32_t

from fasttree._kernels.common.buffers cimport Buffer, reserve_zeros
from fasttree._kernels.bins.encoder_vector cimport WholeEncoder


cdef enum:
    # Well within what `encode_whole` can round.
    MAX_WHOLE = 1 << 21
    # The table fills a level 1 cache at most.
    MAX_LISTED_PLACES = 1 << 13


cdef inline bint is_whole(double value) noexcept nogil:
    return fabs(value) <= <double>MAX_WHOLE and value == <int32_t>value


cdef inline int build_whole_encoder(
    const double* lowest, const double* highest, int64_t n_bins, int64_t n_rows, Buffer* memory, WholeEncoder* table
) except -1 nogil:
    """For a column that has values. Return whether it suits them."""
    cdef int64_t code, value
    for code in range(n_bins):
        if not (is_whole(lowest[code]) and is_whole(highest[code])):
            return False
    cdef int32_t low = <int32_t>lowest[0]
    cdef int64_t n_places = <int64_t>highest[n_bins - 1] - low + 3
    cdef uint32_t* codes = NULL
    if n_places > n_bins + 2:
        if n_places > min(n_rows, <int64_t>MAX_LISTED_PLACES):
            return False
        codes = <uint32_t*>reserve_zeros(memory, n_places * sizeof(uint32_t))
        for code in range(n_bins - 1, -1, -1):
            for value in range(<int64_t>lowest[code], <int64_t>highest[code] + 1):
                codes[value - low + 1] = code + 1
        codes[n_places - 1] = n_bins + 1
    table[0] = WholeEncoder(low, n_places, codes)
    return True
