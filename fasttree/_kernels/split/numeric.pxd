from libc.stdint cimport int32_t, int64_t, uint32_t

from fasttree._kernels.bins.matrix cimport FeatureGroup
from fasttree._kernels.common.types cimport LANES
from fasttree._kernels.common.workspace cimport Scratch
from fasttree._kernels.criteria.criterion cimport NodeStats
from fasttree._kernels.histogram.histogram cimport Histogram
from fasttree._kernels.split.search cimport Search, Split


cdef struct BestSplit:
    # The search of one group for its best threshold. The cuts that may be best are in the workspace's list.
    const NodeStats* stats
    const FeatureGroup* group
    int32_t ranks[LANES]
    int lanes  # A bit for each lane in play.
    double known_rows[LANES]
    int lanes_with_missing
    Histogram known  # One bin: the sums of the rows that have a value.
    double leading_score  # The best so far, in this group or an earlier one.
    int64_t settled_order  # The order of the first unbeatable cut so far.


cdef struct Cuts:
    # running[cut][lane] is what goes left. If there is a histogram in `source`, it is first filled from that.
    const Histogram* source
    const Histogram* running
    int64_t n
    const uint32_t* codes  # [cut][lane]. Without them, cut i is after bin i.
    bint missing_left
    # For cuts inside bins, the values on either side of each. Every lane then holds cuts of `inner_lane`.
    const double* inner_values
    int inner_lane


cdef bint begin_group(
    const Search* search, const FeatureGroup* group, const Split* best_so_far, Scratch scratch, BestSplit* best
) noexcept nogil
cdef int score_cuts(BestSplit* best, const Cuts* cuts, Scratch scratch) except -1 nogil
cdef int note_known(BestSplit* best, const Histogram* running, Scratch* scratch) except -1 nogil
cdef void end_group(const BestSplit* best, Scratch scratch, Split* found) noexcept nogil
cdef int search_thresholds(
    const Search* search, const FeatureGroup* group, const Histogram* stored, const Split* best_so_far, Scratch scratch,
    Split* found
) except -1 nogil
