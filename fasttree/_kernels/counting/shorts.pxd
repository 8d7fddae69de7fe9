from libc.stdint cimport int64_t

from fasttree._kernels.base.structs cimport Group, Layer, Planes, row_t


cdef enum:
    # Groups that one pass over the rows counts. Four count planes of 256 bins fill a 32 KB level 1 cache.
    BAND_GROUPS = 4


cdef void count_by_shorts(
    const Group* groups,
    int64_t n_groups,
    const Planes* planes,
    const Layer* layer,
    const row_t* rows,
    int64_t n,
    int sign,
) noexcept nogil
