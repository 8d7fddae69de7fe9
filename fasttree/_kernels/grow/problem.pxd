from libc.stdint cimport int64_t

from fasttree._kernels.bins.matrix cimport BinMatrix
from fasttree._kernels.common.types cimport row_t
from fasttree._kernels.criteria.criterion cimport Criterion
from fasttree._kernels.criteria.stats cimport Targets
from fasttree._kernels.histogram.histogram cimport HistogramLayout
from fasttree._kernels.split.search cimport SplitParams, opens_by_bounds


cdef struct TrainingData:
    const BinMatrix* matrix
    const Targets* targets
    # Each node owns a stretch of these, which is ordered by class and then by row, and the same stretch of the spare.
    row_t* rows
    row_t* spare_rows
    int64_t n_rows


cdef struct GrowthParams:
    int64_t max_depth
    int64_t min_rows_to_split
    int64_t min_stored_rows  # A node of so many keeps a histogram for its children.


cdef class Problem:
    cdef TrainingData data
    cdef Targets targets
    cdef SplitParams split_params
    cdef GrowthParams growth_params
    cdef HistogramLayout layout
    cdef public int64_t min_held_rows  # A node of fewer lets go of its sparse columns while it waits on a frontier.
    cdef object arrays  # Everything that those point into.
    cdef readonly object rows


cdef inline bint needs_squares(const TrainingData* data, const SplitParams* params) noexcept nogil:
    """Bounds on coarse bins take the sums of squared targets."""
    cdef const Criterion* criterion = data.targets.criterion
    return data.matrix.has_coarse_groups and opens_by_bounds(params, criterion) and criterion.custom == NULL
