from libc.stdint cimport int64_t

from fasttree._kernels.base.structs cimport Group, Layer, Planes, Tally


cdef void count_by_pairs(
    const Tally* tally,
    const Group* group,
    const Planes* planes,
    const Layer* layer,
    int64_t start,
    int64_t stop,
    int sign,
) noexcept nogil
