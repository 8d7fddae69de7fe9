# What bounds a gain by the excesses of one side alone, so that a search can pass over most sparse features.
#
# If that side weighs w of the node's W, squared error gains |excess|² / w × W / (W - w).

from libc.math cimport INFINITY, M_LOG2E
from libc.stdint cimport int64_t

from fasttree._kernels.criteria.criterion cimport DEVIANCE, ENTROPY, NodeStats, scored_channels
from fasttree._kernels.histogram.histogram cimport Channel


cdef inline const double* row_weights(const NodeStats* stats) noexcept nogil:
    """By position, in the node's scale. NULL if all are 1."""
    if stats.channels.by_class:
        return scored_channels(stats).values
    if stats.weight_channel == NULL:
        return NULL
    return stats.weight_channel.values


cdef inline double gain_per_square(const NodeStats* stats) noexcept nogil:
    """No split scores more than this times its gain in squared error. A deviance is below Pearson's statistic."""
    cdef const Channel* channels = scored_channels(stats)
    cdef double mean, least = INFINITY
    cdef int64_t k
    if stats.criterion.is_quadratic or stats.criterion.has_hessians:  # l2 only lowers a gain.
        return 1
    if stats.criterion.is_ratio or stats.criterion.screen not in (ENTROPY, DEVIANCE):
        return INFINITY
    if stats.screen.entropy_per_gini > 0:
        return stats.screen.entropy_per_gini
    for k in range(stats.n_scored):
        mean = channels[k].total / stats.weight if stats.channels.by_class else channels[k].mean
        least = min(least, mean) if mean > 0 else least
    return (M_LOG2E if stats.channels.by_class else 1) / least if least < INFINITY else INFINITY


cdef inline void complete_sums(const NodeStats* stats, double n_rows, double weight, double* sums) noexcept nogil:
    """Fill in the channels that are not scored."""
    if stats.first_scored:
        sums[0] = n_rows
    if stats.weight_channel != NULL:
        sums[stats.channels.n - 1] = weight
