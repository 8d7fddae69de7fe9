"""The pessimistic estimates of error that pruning compares."""

from libc.math cimport fabs, pow, sqrt

from fasttree._kernels.common.buffers cimport reserve
from fasttree._kernels.common.pulse cimport poll
from fasttree._kernels.c45.shares cimport add_class_weights, add_rows, allocate_rows, divide_rows, take_rows
from fasttree._kernels.c45.vertices cimport drop_rows, exceeds, is_last_child, tolerance

# The normal approximation to the binomial counts half an error more.
cdef double CONTINUITY = 0.5


cdef double count_errors(const double* class_weights, int64_t n_classes, double* weight) noexcept nogil:
    """The weight outside the first best class. It also totals them all."""
    cdef double total = 0, record = 0
    cdef int64_t k, majority = 0
    for k in range(n_classes):
        total += class_weights[k]
        if exceeds(class_weights[k], record):
            majority, record = k, class_weights[k]
    weight[0] = total
    return total - class_weights[majority]


cdef inline double normal_excess(double z, double weight, double errors) noexcept nogil:
    """How far the upper confidence limit is above `errors`, of which there is at least one."""
    if errors + CONTINUITY >= weight:
        return max(weight - errors, 0)
    cdef double rate = (errors + CONTINUITY) / weight, pull = z * z / weight
    cdef double deviation = sqrt(rate * (1 - rate) / weight + pull / (4 * weight))
    return weight * (rate + pull / 2 + z * deviation) / (1 + pull) - errors


cdef double estimate_leaf(const Rules* rules, double weight, double errors) noexcept nogil:
    if fabs(weight) < tolerance():
        return 0
    if errors >= 1:
        return errors + normal_excess(rules.z, weight, errors)
    cdef double at_none = weight * (1 - pow(rules.confidence, 1 / weight))
    return errors + at_none + (errors * (normal_excess(rules.z, weight, 1) - at_none) if errors else 0)


cdef inline double estimate_arrivals(
    const Rules* rules, const Vertex* leaf, bint joins_stored, double* class_weights
) noexcept nogil:
    cdef double weight
    cdef int64_t k
    for k in range(rules.job.n_classes):
        class_weights[k] = leaf.class_weights[k] if joins_stored else 0
    add_class_weights(rules.job, &leaf.held, class_weights)
    cdef double errors = count_errors(class_weights, rules.job.n_classes, &weight)
    return estimate_leaf(rules, weight, errors)


cdef int estimate_raised(Bench* bench, Vertex* vertex, Vertex* largest, double* estimate) except -1 nogil:
    """The estimate for the largest child's subtree, if it had all of the vertex's rows."""
    cdef const Rules* rules = bench.rules
    cdef double* class_weights = <double*>reserve(&bench.class_sums, rules.job.n_classes * sizeof(double))
    # If none of its own rows was shared, they would end where they are now, and only the others need sending.
    cdef bint joins_stored = vertex.first_missing == vertex.held.n and not largest.shares_rows
    cdef int64_t n_left_out = largest.stop - largest.start if joins_stored else 0
    cdef Vertex* at = largest
    allocate_rows(&at.held, vertex.held.n - n_left_out, vertex.held.weights != NULL)
    add_rows(&at.held, &vertex.held, 0, largest.start, 1)
    add_rows(&at.held, &vertex.held, largest.start + n_left_out, vertex.held.n, 1)

    estimate[0] = 0
    while True:
        if at.held.n == 0:
            estimate[0] += at.estimate if joins_stored else 0
        elif at.n_children == 0:
            estimate[0] += estimate_arrivals(rules, at, joins_stored, class_weights)
            poll(&bench.space.scratch, at.held.n + rules.job.n_classes)
        else:
            divide_rows(bench, at, joins_stored)
            at = at.children
            take_rows(rules.job, at)
            continue
        drop_rows(at)
        while at != largest and is_last_child(at):
            at = at.parent
            drop_rows(at)
        if at == largest:
            return 0
        at += 1
        take_rows(rules.job, at)
