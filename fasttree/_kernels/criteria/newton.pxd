from libc.stdint cimport int64_t

from fasttree._kernels.common.types cimport row_t
from fasttree._kernels.common.workspace cimport Scratch
from fasttree._kernels.criteria.criterion cimport Criterion, NodeStats, Scale
from fasttree._kernels.criteria.stats cimport LeafParams, Summary, Targets


cdef struct PairSums:
    # In the caller's units.
    double gradient
    double hessian
    double size  # Of the gradients' absolute values.
    double n_flat  # The root's rows whose Hessian is 0. It is negative if a Hessian is.


cdef struct Pairs:
    # Where they lie: the caller's array, or a subtree's copy.
    const char* gradients
    const char* hessians
    int64_t stride  # In bytes.
    bint is_float32
    const double* weights  # They multiply the pairs. NULL if all are 1.


cdef struct Newton:
    Criterion criterion  # First, so that Targets.criterion leads to the rest.
    Pairs pairs
    PairSums root


cdef class NewtonCriterion:
    cdef Newton newton
    cdef object arrays  # Those that it points into.


cdef int take_pairs(
    const Targets* targets, const row_t* rows, int64_t n, Scratch* scratch, Targets* copy
) except -1 nogil
cdef int open_pairs(
    const Targets* targets, const row_t* rows, int64_t n, const Scale* scale, bint gathers, bint with_squares,
    Scratch* scratch, NodeStats* stats
) except -1 nogil
cdef int summarise_quanta(
    const NodeStats* stats, const double* sums, Scratch* scratch, Summary* summary
) except -1 nogil
cdef int measure_pairs(
    const Targets* targets, const row_t* rows, int64_t n, bint is_root, Scale* scale, Scratch* scratch, Summary* summary
) except -1 nogil
cdef bint prepare_newton(
    const Targets* targets, const LeafParams* params, double lower, double upper, const row_t* rows, NodeStats* stats
) noexcept nogil
