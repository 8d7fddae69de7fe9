from libc.stdint cimport int32_t, int64_t

from fasttree._kernels.buffers cimport Buffer
from fasttree._kernels.structs cimport Job, Node, Tally, row_t


cdef struct Share:
    int32_t label
    double value  # A class's share of the node's weight, or the mean target.


cdef struct Summary:
    # What the fitted tree reports of a node, in the caller's units.
    double weight
    double impurity
    Share* shares
    int64_t n_shares
    bint is_pure
    bint was_rescaled
    double gain_unit  # Turns a gain in the node's scale into the caller's units.


cdef struct TallyMemory:
    Buffer layers
    Buffer shares
    Buffer weights
    Buffer targets
    Buffer ranks


cdef int load_layers(const Job* job, const Node* node, TallyMemory* memory, Tally* tally) except -1 nogil
cdef int summarise(
    const Job* job, Node* node, TallyMemory* memory, Tally* tally, Summary* summary
) except -1 nogil
cdef void prepare_search(const Job* job, const Node* node, Tally* tally) noexcept nogil
cdef int draw_features(const Job* job, const Node* node, TallyMemory* memory, Tally* tally) except -1 nogil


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
