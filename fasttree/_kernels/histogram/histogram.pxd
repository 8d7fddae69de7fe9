# A group's histogram has a plane for each channel, which holds one number per bin and lane: plane[bin][lane].
# Vector code so treats eight features at once, and a running total needs no shuffles.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from fasttree._kernels.bins.matrix cimport BinMatrix, FeatureGroup
from fasttree._kernels.common.buffers cimport CACHE_LINE, Buffer, aligned
from fasttree._kernels.common.sorting cimport Keyed
from fasttree._kernels.common.types cimport LANES, row_t
from fasttree._kernels.common.workspace cimport Scratch, take


cdef enum:
    # Planes are laid out in slots: an int32 plane takes one, and a float64 plane two. This is one bin of a slot.
    SLOT_BYTES = 32


cdef struct Channel:
    # What one plane adds up: values[start:stop] of a node's rows, or their number if values is NULL.
    int64_t start
    int64_t stop
    const double* values
    double total
    int32_t n_rows
    int64_t slot  # In scratch histograms, which hold only the node's own channels.
    int64_t stored_slot  # In a stored histogram, which has room for those of every node.
    # For the criterion. Of a numeric target: the scaled centre, and the scaled mean.
    double centre
    double mean
    double row_weight  # The weight that is worth one independent row, which is sum(w * w) / sum(w).


cdef struct Channels:
    Channel* at
    int64_t n
    int64_t n_slots
    int64_t n_counts  # The first so many count rows. Each row is in just one of them.
    bint by_class  # Each row is also in just one of those that hold values. Otherwise it is in them all.
    bint has_extra  # at[n] is one more that holds values, and is counted only for coarse groups.
    bint is_quantised  # The values are multiples of the quantum, and none is above 0.5 in size.
    # If it is set, the values are not at hand. count_node has it gather a tile of rows at a time, from `source`.
    int (*gather)(const void* source, const row_t* rows, int64_t n, Scratch* scratch, Channels* tile) except -1 nogil
    const void* source


cdef struct Histogram:
    char* cells
    int64_t stride  # Bins from one slot to the next.
    bint is_stored


cdef struct HistogramLayout:
    # That of a stored histogram, which passes from parent to child. Only the node's own channels are valid in it.
    int64_t first_group
    int64_t stop_group
    int64_t* offsets  # By group, from the first: the bins before it, or -1 if it is left out.
    int64_t n_bins
    int64_t n_slots


cdef struct StoredHistogram:
    const HistogramLayout* layout
    char* cells  # NULL if the node has none.


cdef struct HistogramPool:
    const HistogramLayout* layout
    Buffer spare


cdef struct HistogramLoops:
    # Those of vector.pxi.
    void (*combine)(
        const Channels* channels, const FeatureGroup* group, const Histogram* into, const Histogram* other,
        bint subtract
    ) noexcept nogil
    void (*accumulate)(
        const Channels* channels, const Histogram* source, const Histogram* carry, int64_t n_bins,
        const Histogram* running
    ) noexcept nogil
    void (*compare)(
        const Channels* channels, const uint32_t* packed, const uint32_t* cuts, int64_t n_cuts, const Histogram* running
    ) noexcept nogil
    void (*add_missing)(
        const Channels* channels, const Histogram* known, int64_t n_cuts, const Histogram* running
    ) noexcept nogil


cdef HistogramLoops histogram_loops  # isa/ fills it.

cdef void clear_histogram(
    const Channels* channels, int64_t n, const Histogram* histogram, int64_t n_bins
) noexcept nogil
cdef void accumulate_rows(
    const Channels* channels, const Keyed* items, const int32_t* cells, int64_t n, double* sums,
    const Histogram* running
) noexcept nogil
cdef int count_group(
    const FeatureGroup* group, const Channels* channels, const row_t* rows, bint with_extra, Scratch* scratch,
    Histogram* histogram
) except -1 nogil
cdef int count_into(
    const FeatureGroup* group, const Channels* channels, const row_t* rows, int sign, const Histogram* histogram,
    Scratch scratch
) except -1 nogil
cdef void plan_layout(
    const BinMatrix* matrix, int64_t max_codes, bint with_coarse, HistogramLayout* layout
) noexcept nogil
cdef list list_stored_runs(const BinMatrix* matrix, const HistogramLayout* layout, bint has_only_counts)
cdef void clear_stored(const BinMatrix* matrix, const Channels* channels, StoredHistogram stored) noexcept nogil
cdef int count_stored(
    const BinMatrix* matrix, const Channels* channels, const row_t* rows, int64_t start, int64_t stop, int sign,
    StoredHistogram stored, Scratch scratch
) except -1 nogil
cdef void combine_stored(
    const BinMatrix* matrix, const Channels* channels, StoredHistogram into, StoredHistogram other, bint subtract
) noexcept nogil
cdef int count_node(
    const BinMatrix* matrix, const Channels* channels, const row_t* rows, int64_t n_rows, int64_t min_task_rows,
    HistogramPool* pool, Scratch scratch, StoredHistogram* stored
) except -1 nogil
cdef int take_histogram(HistogramPool* pool, StoredHistogram* stored) except -1 nogil
cdef int return_histogram(HistogramPool* pool, StoredHistogram* stored) except -1 nogil
cdef void release_pool(HistogramPool* pool) noexcept nogil


cdef inline int64_t padded(int64_t n_bins) noexcept nogil:
    """A stride that keeps planes out of each other's cache sets, with room for loops that step by four."""
    return (n_bins + 3) // 4 * 4 + 2


cdef inline char* plane(const Histogram* histogram, const Channel* channel) noexcept nogil:
    cdef int64_t slot = channel.stored_slot if histogram.is_stored else channel.slot
    return histogram.cells + slot * histogram.stride * SLOT_BYTES


cdef inline int64_t bin_bytes(const Channel* channel) noexcept nogil:
    return SLOT_BYTES if channel.values == NULL else 2 * SLOT_BYTES


cdef inline int64_t count_channels(const Channels* channels, const FeatureGroup* group) noexcept nogil:
    return channels.n + (group.is_coarse and channels.has_extra)


cdef inline int new_histogram(
    const Channels* channels, int64_t n_bins, Scratch* scratch, Histogram* histogram
) except -1 nogil:
    cdef int64_t stride = padded(n_bins)
    histogram[0] = Histogram(<char*>take(scratch, stride * channels.n_slots * SLOT_BYTES), stride, False)
    return 0


cdef inline int64_t stored_bytes(const HistogramLayout* layout) noexcept nogil:
    return layout.n_bins * layout.n_slots * SLOT_BYTES + CACHE_LINE


cdef inline int begin_layout(
    const BinMatrix* matrix, int64_t n_slots, Scratch* scratch, HistogramLayout* layout
) except -1 nogil:
    """One that may hold any of the groups, and holds none yet."""
    cdef size_t size = matrix.n_groups * sizeof(int64_t)
    layout[0] = HistogramLayout(0, matrix.n_groups, <int64_t*>memset(take(scratch, size), -1, size), 0, n_slots)
    return 0


cdef inline void add_to_layout(
    const BinMatrix* matrix, const FeatureGroup* group, HistogramLayout* layout
) noexcept nogil:
    cdef int64_t* offset = &layout.offsets[group - matrix.groups - layout.first_group]
    if offset[0] < 0:
        offset[0] = layout.n_bins
        layout.n_bins += padded(group.n_codes)


cdef inline const Histogram* find_group(
    const BinMatrix* matrix, StoredHistogram stored, int64_t g, Histogram* histogram
) noexcept nogil:
    """Point `histogram` at a group's part and return it, or return NULL if none is stored."""
    if stored.cells == NULL:
        return NULL
    cdef int64_t offset = stored.layout.offsets[g - stored.layout.first_group]
    if offset < 0:
        return NULL
    histogram[0] = Histogram(
        aligned(stored.cells) + offset * stored.layout.n_slots * SLOT_BYTES, padded(matrix.groups[g].n_codes), True
    )
    return histogram


cdef inline void read_sums(
    const Channels* channels, const Histogram* histogram, int64_t cell, double* sums
) noexcept nogil:
    """Each channel's number at plane[bin][lane], where cell = bin * LANES + lane."""
    cdef const Channel* channel
    cdef int64_t k
    for k in range(channels.n):
        channel = &channels.at[k]
        if channel.values == NULL:
            sums[k] = (<const int32_t*>plane(histogram, channel))[cell]
        else:
            sums[k] = (<const double*>plane(histogram, channel))[cell]


cdef inline void read_channel(
    const Channel* channel, const Histogram* histogram, int lane, int64_t n_bins, double* out, int64_t step
) noexcept nogil:
    """One feature's first bins, to every `step`-th place of `out`."""
    cdef const char* cells = plane(histogram, channel)
    cdef int64_t i
    for i in range(n_bins):
        if channel.values == NULL:
            out[i * step] = (<const int32_t*>cells)[i * LANES + lane]
        else:
            out[i * step] = (<const double*>cells)[i * LANES + lane]


cdef inline void clear_cells(
    const Channels* channels, const Histogram* histogram, int64_t first, int64_t n
) noexcept nogil:
    cdef int64_t k, size
    for k in range(channels.n):
        size = bin_bytes(&channels.at[k]) // LANES
        memset(plane(histogram, &channels.at[k]) + first * size, 0, n * size)


cdef inline void copy_last_bins(
    const Channels* channels, const FeatureGroup* group, const Histogram* source, const Histogram* one_bin
) noexcept nogil:
    """Each lane's last bin before that of missing values."""
    cdef const Channel* channel
    cdef int64_t k, lane, size, cell
    for k in range(channels.n):
        channel = &channels.at[k]
        size = bin_bytes(channel) // LANES
        for lane in range(LANES):
            cell = (group.n_bins[lane] - 1) * LANES + lane
            memcpy(plane(one_bin, channel) + lane * size, plane(source, channel) + cell * size, size)


cdef inline double rows_in(const Channels* channels, const double* sums) noexcept nogil:
    cdef double n_rows = sums[0]
    cdef int64_t k
    for k in range(1, channels.n_counts):
        n_rows += sums[k]
    return n_rows


cdef inline void add_up_marked(const Channels* channels, const uint8_t* is_marked, double* sums) noexcept nogil:
    """Each channel's sum over the rows whose mark is 1."""
    cdef const Channel* channel
    cdef int64_t i, k
    cdef int32_t count
    cdef double total
    for k in range(channels.n):
        channel, count, total = &channels.at[k], 0, 0
        for i in range(channel.start, channel.stop):
            if channel.values == NULL:
                count += is_marked[i]
            else:
                total += channel.values[i] * is_marked[i]
        sums[k] = count + total
