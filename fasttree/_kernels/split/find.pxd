from libc.stdint cimport int32_t, int64_t, uint8_t

from fasttree._kernels.common.buffers cimport Buffer
from fasttree._kernels.common.workspace cimport Scratch
from fasttree._kernels.criteria.criterion cimport NodeStats
from fasttree._kernels.histogram.occupied cimport FeatureHistogram
from fasttree._kernels.split.search cimport Search, Split


cdef struct FeatureSampler:
    # A thread's, and zeros at first. The features that a node has drawn are order[:n_drawn]. The next node undoes only
    # those, so its cost does not grow with the table's width.
    int32_t* order
    int32_t* ranks  # By feature: its place in that order, or -1 if it is not drawn or is constant.
    int64_t n_drawn
    int32_t* ranked  # Those that have a rank. The latest draw's start at first_ranked.
    int64_t first_ranked
    int64_t n_ranked
    # The latest draw: features to be picked out of their groups, and the groups that hold the others.
    int32_t* picked
    int64_t n_picked
    int32_t* groups
    int32_t* held  # Its sparse features, as numbers of the node's held columns.
    int64_t n_held
    Buffer memory


cdef int find_split(Search* search, FeatureSampler* sampler, Scratch scratch, Split* split) except -1 nogil
cdef double search_categories(
    const Search* search, int32_t feature, const FeatureHistogram* bins, double to_beat, Scratch scratch,
    int32_t* branches
) except -2 nogil
cdef int list_categories(
    const Search* search, const FeatureHistogram* bins, const int32_t* sides, Split* split
) except -1 nogil
cdef double gain_of_rows(
    const NodeStats* stats, const uint8_t* goes_left, int direction, Scratch scratch, double* middle
) except -2 nogil
cdef int64_t score_thresholds(
    const Search* search, int32_t feature, bint is_pure, Scratch* scratch, double** thresholds, double** scores
) except -1 nogil
