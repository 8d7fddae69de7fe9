from libc.stdint cimport int64_t

from fasttree._kernels.base.buffers cimport CACHE_LINE, Buffer, aligned, reserve
from fasttree._kernels.base.structs cimport SLOT_BYTES, Group, Job, Planes, Tally, padded


cdef void clear_planes(const Tally* tally, int64_t n_layers, const Planes* planes, int64_t n_bins) noexcept nogil
cdef int count_group(const Tally* tally, const Group* group, Buffer* memory, Planes* planes) except -1 nogil
cdef void clear_stored(const Job* job, const Tally* tally, char* histogram) noexcept nogil
cdef void count_stored(
    const Job* job, const Tally* tally, int64_t start, int64_t stop, int sign, char* histogram
) noexcept nogil
cdef void combine_stored(const Job* job, const Tally* tally, char* into, char* other, bint subtract) noexcept nogil


cdef inline int64_t stored_bytes(const Job* job) noexcept nogil:
    return job.stored_bins * job.stored_slots * SLOT_BYTES + CACHE_LINE


cdef inline Planes stored_planes(const Job* job, const Group* group, char* histogram) noexcept nogil:
    return Planes(
        aligned(histogram) + group.stored_at * job.stored_slots * SLOT_BYTES, padded(group.n_codes), True
    )


cdef inline int reserve_planes(const Tally* tally, int64_t n_bins, Buffer* memory, Planes* planes) except -1 nogil:
    cdef int64_t stride = padded(n_bins)
    planes[0] = Planes(<char*>reserve(memory, stride * tally.n_slots * SLOT_BYTES), stride, False)
    return 0
