from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from fasttree._kernels.bins.matrix cimport BinMatrix, FeatureGroup
from fasttree._kernels.common.sorting cimport Keyed
from fasttree._kernels.common.types cimport row_t
from fasttree._kernels.common.workspace cimport Scratch
from fasttree._kernels.histogram.histogram cimport Channels, Histogram


cdef struct FeatureHistogram:
    # The bins of one feature that a node has, in order: a coarse feature has one for each value. If any rows miss
    # the feature, they are the last bin.
    int64_t n
    bint has_missing
    int64_t n_channels
    double* sums  # sums[bin][channel]
    uint32_t* codes  # NULL for a coarse feature.
    double* lowest  # Each bin's extreme values, for a numeric feature.
    double* highest
    uint32_t* row_bins  # Each row's bin, unless the sums came from a histogram.


cdef int find_occupied_bins(
    const BinMatrix* matrix, const FeatureGroup* group, int lane, const Channels* channels, const row_t* rows,
    int64_t n_rows, const Histogram* histogram, Scratch* scratch, FeatureHistogram* bins
) except -1 nogil
cdef bint has_one_bin(const Channels* channels, const Histogram* histogram, int lane, int64_t n_rows) noexcept nogil
cdef int64_t count_sorted_rows(
    const Channels* channels, const uint64_t* items, int64_t n_items, const int32_t* class_of, int lane,
    int64_t max_bins, const Histogram* histogram, uint32_t* codes, int64_t* cursor
) noexcept nogil


cdef inline bint is_worth_counting(const FeatureGroup* group, const Channels* channels, int64_t n_rows) noexcept nogil:
    """Whether to count the whole group into a histogram, for find_occupied_bins to read."""
    return not group.is_coarse and n_rows >= group.n_codes * channels.n


cdef inline double* sums_of(const FeatureHistogram* bins, int64_t bin) noexcept nogil:
    return bins.sums + bin * bins.n_channels


cdef inline void list_in_order(const FeatureHistogram* bins, bint missing_first, Keyed* order) noexcept nogil:
    cdef int64_t i
    for i in range(bins.n):
        order[i].index = i - missing_first if i >= missing_first else bins.n - 1


cdef inline void add_bin(const FeatureHistogram* bins, int64_t bin, double factor, double* sums) noexcept nogil:
    cdef const double* own = sums_of(bins, bin)
    cdef int64_t k
    for k in range(bins.n_channels):
        sums[k] += factor * own[k]
