from libc.stdint cimport int32_t, int64_t, uint8_t

from fasttree._kernels.common.sorting cimport Keyed
from fasttree._kernels.common.workspace cimport Scratch
from fasttree._kernels.criteria.criterion cimport NodeStats
from fasttree._kernels.histogram.occupied cimport FeatureHistogram
from fasttree._kernels.split.search cimport Search, Split


cdef double gain_of_rows(
    const NodeStats* stats, const uint8_t* goes_left, int direction, Scratch scratch, double* middle
) except -2 nogil
cdef double gain_of_sides(
    const NodeStats* stats, const FeatureHistogram* bins, const int32_t* sides, Scratch scratch
) except -2 nogil
cdef int sweep_bins(
    const NodeStats* stats, const FeatureHistogram* bins, const Keyed* order, Scratch scratch, double* gains
) except -1 nogil
cdef int order_by_median(
    const NodeStats* stats, const FeatureHistogram* bins, int64_t output, Scratch scratch, Keyed* order
) except -1 nogil
cdef int sweep_thresholds(
    const Search* search, int32_t feature, int32_t rank, Scratch scratch, Split* best
) except -1 nogil
