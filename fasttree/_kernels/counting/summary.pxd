from libc.stdint cimport int32_t, int64_t

from fasttree._kernels.base.structs cimport Job, Node, Tally
from fasttree._kernels.counting.tally cimport TallyMemory


cdef inline bint is_too_coarse(double scaled_sum) noexcept nogil:
    """A node keeps its parent's scale, and so can use subtraction, until that would cost it ten bits."""
    return scaled_sum < 2.0 ** -11


cdef struct Share:
    int32_t label  # A class, or an output.
    double value  # The class's share of the node's weight, or the output's prediction.


cdef struct Summary:
    # What the fitted tree reports of a node, in the caller's units.
    double weight
    double impurity
    Share* shares
    int64_t n_shares
    bint is_pure
    bint was_rescaled
    double gain_unit  # Turns a gain in the node's scale into the caller's units.
    # Of numeric targets: their mean distance from the prediction, summed over outputs, and the widest range.
    double spread
    double span
    double variance  # Summed over outputs. Absolute error has none.


cdef int summarise(
    const Job* job, Node* node, TallyMemory* memory, Tally* tally, Summary* summary
) except -1 nogil
