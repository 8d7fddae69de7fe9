from libc.stdint cimport int32_t, int64_t

from fasttree._kernels.common.workspace cimport Scratch
from fasttree._kernels.histogram.occupied cimport FeatureHistogram
from fasttree._kernels.split.search cimport Search, Split

cdef int draw_threshold(
    const Search* search, int32_t feature, int32_t rank, Scratch scratch, Split* best
) except -1 nogil
cdef double draw_sides(
    const Search* search, int64_t feature, const FeatureHistogram* bins, Scratch scratch, int32_t* sides
) except -2 nogil
cdef int draw_cuts(
    const Search* search, int64_t feature, double low, double high, int64_t n, Scratch scratch, double* cuts
) except -1 nogil
