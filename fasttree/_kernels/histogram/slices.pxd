# Histograms of the slices of one feature's bins. Their cells lie end to end, across the lanes.

from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t
from libc.string cimport memset

from fasttree._kernels.common.types cimport LANES, sum_t
from fasttree._kernels.common.workspace cimport Scratch, take
from fasttree._kernels.histogram.histogram cimport SLOT_BYTES, Channel, Channels, Histogram, padded, plane


cdef inline int count_slices(
    const Channels* channels, const uint32_t* positions, const uint16_t* cells, int64_t n, int64_t n_cells,
    Scratch* scratch, Histogram* slices
) except -1 nogil:
    """Count the node's rows at some positions, which ascend, each into its cell of a new histogram."""
    cdef int64_t i = 0, k, stride = padded((n_cells + LANES - 1) // LANES)
    cdef size_t size = stride * (channels.n_slots + 2 * channels.has_extra) * SLOT_BYTES
    cdef Channel channel
    cdef char* sums
    slices[0] = Histogram(<char*>memset(take(scratch, size), 0, size), stride, False)
    for k in range(channels.n + channels.has_extra):
        channel, sums = channels.at[k], plane(slices, &channels.at[k])
        i = i if channel.start else 0  # A later class goes on where the last one stopped.
        while i < n and positions[i] < channel.stop:
            if channel.values == NULL:
                (<int32_t*>sums)[cells[i]] += 1
            else:
                (<double*>sums)[cells[i]] += channel.values[positions[i]]
            i += 1
    return 0


cdef inline void accumulate_plane(const sum_t* slices, int64_t n, double before, sum_t* running) noexcept nogil:
    cdef sum_t total = <sum_t>before
    cdef int64_t i
    for i in range(n):
        total += slices[i]
        running[i] = total


cdef inline void accumulate_slices(
    const Channels* channels, const Histogram* slices, int64_t first, int64_t n, const double* before,
    const Histogram* running
) noexcept nogil:
    """Running sums over n cells from `first` on, which start from each channel's `before`."""
    cdef const Channel* own
    cdef int64_t k
    for k in range(channels.n):
        own = &channels.at[k]
        if own.values == NULL:
            accumulate_plane(<int32_t*>plane(slices, own) + first, n, before[k], <int32_t*>plane(running, own) + first)
        else:
            accumulate_plane(<double*>plane(slices, own) + first, n, before[k], <double*>plane(running, own) + first)
