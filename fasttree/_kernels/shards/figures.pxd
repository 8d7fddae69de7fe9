# What the machines that hold a node's rows tell the one that chooses its split, besides histograms.

from libc.stdint cimport INT64_MAX, int64_t

from fasttree._kernels.common.structs cimport COUNTS, MEANS, Job, Tally
from fasttree._kernels.growth.job cimport plan_storage


cdef struct Figures:
    # Of some of a node's rows. `dask/_reports.py` has the same fields, and merges them.
    double n_listed
    double n_rows  # Without a bootstrap's repeats.
    double weight
    double n_zeros  # Positive if a target is 0, under a criterion that minds.
    # Numeric targets only, as in Summary.
    double impurity
    double spread
    double span
    double variance
    # Each class's weight, or each output's mean, follows. Then comes its layer's row weight.


cdef inline double* values_of(const Figures* figures) noexcept nogil:
    return <double*>(figures + 1)


cdef inline int64_t count_values(const Job* job) noexcept nogil:
    return job.n_outputs if job.kind == MEANS else job.n_classes


cdef inline double* row_weight_of(const Job* job, const Figures* figures, const Tally* tally, int64_t k) noexcept nogil:
    """That of the scored layer k. A class's place in a stored histogram tells its label."""
    cdef int64_t slot = tally.layers[tally.first_scored + k].stored_slot
    return values_of(figures) + count_values(job) + (slot if job.kind == COUNTS else slot // 2)


cdef inline int64_t count_fields(const Job* job) noexcept nogil:
    return sizeof(Figures) // sizeof(double) + 2 * count_values(job)


cdef inline void store_every_group(Job* job) noexcept nogil:
    """Even random splits, which elsewhere read rows, go by histograms here."""
    cdef bint is_random = job.is_random
    job.is_random = False
    plan_storage(job, INT64_MAX)
    job.is_random = is_random
