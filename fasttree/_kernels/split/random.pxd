from libc.float cimport DBL_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t

from fasttree._kernels.bins.matrix cimport BinMatrix
from fasttree._kernels.bins.partition cimport Rule, cut_at
from fasttree._kernels.common.seeds cimport derive_seed
from fasttree._kernels.split.search cimport Search


cdef inline uint64_t split_seed(const Search* search, int64_t feature) noexcept nogil:
    return derive_seed(search.seed, 2 + search.matrix.n_features + feature)


cdef inline double draw_between(uint64_t bits, double lowest, double highest) noexcept nogil:
    """Uniform from `lowest` up to but not including `highest`. An infinity is parted from the rest."""
    cdef double share = (bits >> 11) / <double>(<uint64_t>1 << 53)
    cdef double drawn = lowest * (1 - share) + highest * share
    if lowest == -INFINITY or highest == INFINITY:
        drawn = -DBL_MAX if lowest == -INFINITY else DBL_MAX
    return drawn if lowest <= drawn < highest else lowest


cdef inline void cut_at_drawn(const BinMatrix* matrix, double threshold, bint is_opened, Rule* rule) noexcept nogil:
    cut_at(matrix, threshold, rule)
    if rule.cuts_bin and not is_opened:  # That bin's top is above the threshold, so it all goes right.
        rule.code, rule.cuts_bin = rule.code - 1, False
