from libc.stdint cimport int64_t

from fasttree._kernels.common.workspace cimport Scratch
from fasttree._kernels.criteria.criterion cimport Criterion, Custom, NodeStats
from fasttree._kernels.histogram.histogram cimport Histogram
from fasttree._kernels.histogram.occupied cimport FeatureHistogram


cdef class CustomCriterion:
    cdef Criterion criterion
    cdef Custom custom
    cdef object functions
    cdef object root_units
    cdef object failed_sides


cdef int measure_sums(NodeStats* stats, Scratch* scratch, double* sums, bint* is_pure) except -1 nogil
cdef int find_value(const Custom* custom, const double* sums, double* out) except -1 nogil
cdef void quantise_sums(NodeStats* stats) noexcept nogil
cdef float screen_by_gain(
    const NodeStats* stats, const Histogram* running, int64_t n_cuts, int lanes, float* scores
) noexcept nogil
cdef double find_unbeatable(const NodeStats* stats) noexcept nogil
cdef int check_gains(const Custom* custom) except -1 nogil
cdef int find_influence(NodeStats* stats, Scratch* scratch) except -1 nogil
cdef const FeatureHistogram* as_influences(
    const NodeStats* stats, const FeatureHistogram* bins, Scratch* scratch
) except NULL nogil


cdef inline bint has_own_units(const NodeStats* stats) noexcept nogil:
    """They last only as long as its search, so its children can have no use for its histogram."""
    return stats.scale.centres != stats.criterion.custom.root_units


cdef inline const NodeStats* as_targets(const NodeStats* stats) noexcept nogil:
    """Statistics whose channels are targets, by which categories can be ordered and judged."""
    return stats if stats.influence == NULL else &stats.influence.stats
