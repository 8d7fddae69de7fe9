from libc.float cimport FLT_EPSILON
from libc.math cimport frexp, ldexp
from libc.stdint cimport int32_t, int64_t, uint8_t

from fasttree._kernels.base.buffers cimport Buffer
from fasttree._kernels.base.structs cimport Job, Layer, Node, Scale, Tally, row_t


cdef enum:
    QUANTUM_BITS = 52
    MAX_SCALE_EXPONENT = 1000
    # A float32 score takes one rounding per class and at most this many others.
    SCREEN_ROUNDINGS = 16


cdef struct TallyMemory:
    Buffer layers
    Buffer shares
    Buffer weights
    Buffer targets
    Buffer squares
    Buffer by_target
    Buffer medians
    Buffer ranked
    Buffer target_ranks


cdef int lay_out(const Job* job, const Node* node, TallyMemory* memory, Tally* tally) except -1 nogil
cdef int load_layers(const Job* job, const Node* node, TallyMemory* memory, Tally* tally) except -1 nogil
cdef void find_row_weights(const Job* job, Tally* tally) noexcept nogil
cdef bint has_zero_target(const Tally* tally) noexcept nogil
cdef void set_rules(const Job* job, const Node* node, Tally* tally) noexcept nogil
cdef bint prepare_search(const Job* job, Node* node, Tally* tally) noexcept nogil
cdef double rough_log_error(const Tally* tally) noexcept nogil


cdef inline double float32_error(const Tally* tally) noexcept nogil:
    """Twice what rounding can do to a sum of one float32 term per class, as a share of their size."""
    return 2.0 * FLT_EPSILON * (tally.n_scored + SCREEN_ROUNDINGS)


cdef inline double quantum() noexcept nogil:
    return 1.0 / (<int64_t>1 << QUANTUM_BITS)


cdef inline double quantised(double x) noexcept nogil:
    """Round to a multiple of the quantum, for |x| <= 0.5."""
    return (x + 1.5) - 1.5


cdef inline double scaled_weight(double weight, const Scale* scale) noexcept nogil:
    return max(quantised(weight * scale.weight), quantum())


cdef inline double scale_for(double total) noexcept nogil:
    """The power of two that brings `total` to between 0.25 and 0.5."""
    cdef int exponent
    frexp(total, &exponent)
    return ldexp(1.0, min(-exponent - 1, <int>MAX_SCALE_EXPONENT))


cdef inline int64_t end_of_class(
    const int32_t* labels, const row_t* rows, int64_t start, int64_t stop
) noexcept nogil:
    cdef int32_t label = labels[rows[start]]
    cdef int64_t half, length = stop - start
    if labels[rows[stop - 1]] == label:
        return stop
    while length > 1:
        half = length >> 1
        start += half if labels[rows[start + half]] == label else 0
        length -= half
    return start + 1


cdef inline void add_up_marked(const Tally* tally, const uint8_t* is_marked, double* sums) noexcept nogil:
    """Each layer's sum over the rows whose mark is 1."""
    cdef const Layer* layer
    cdef int64_t i, k
    cdef int32_t count
    cdef double total
    for k in range(tally.n_layers):
        layer, count, total = &tally.layers[k], 0, 0
        for i in range(layer.start, layer.stop):
            if layer.values == NULL:
                count += is_marked[i]
            else:
                total += layer.values[i] * is_marked[i]
        sums[k] = count + total
