from libc.stdint cimport int32_t

from fasttree._kernels.common.workspace cimport Scratch
from fasttree._kernels.histogram.occupied cimport FeatureHistogram
from fasttree._kernels.split.search cimport Search, Split


cdef double search_categories(
    const Search* search, int32_t feature, const FeatureHistogram* bins, double to_beat, Scratch scratch,
    int32_t* branches
) except -2 nogil
cdef int list_categories(
    const Search* search, const FeatureHistogram* bins, const int32_t* sides, Split* split
) except -1 nogil
