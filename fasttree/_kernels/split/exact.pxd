from libc.stdint cimport int32_t

from fasttree._kernels.bins.matrix cimport FeatureGroup
from fasttree._kernels.common.workspace cimport Scratch
from fasttree._kernels.histogram.histogram cimport Histogram
from fasttree._kernels.split.search cimport Search, Split


cdef int search_inside_bins(
    const Search* search, const FeatureGroup* group, const Histogram* stored, const Split* best_so_far, Scratch scratch,
    Split* found
) except -1 nogil
cdef int refine_split(const Search* search, const int32_t* drawn, Scratch scratch, Split* split) except -1 nogil
