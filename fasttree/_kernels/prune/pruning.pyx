"""The loops of pruning: cost-complexity links, the best subtree of a size, and losses on held-out rows.

A tree is known by `parents` alone: nodes are in preorder, the root's parent is -1, and a node may have any number
of children. So counting up meets parents first, and counting down children first.
"""

cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, log
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

import numpy as np

from fasttree._kernels.common.arrays cimport data_of, new_array
from fasttree._kernels.common.buffers cimport Buffer, append, release

cnp.import_array()


cdef enum:
    NONE = -1


cdef struct Entry:
    # A link in a skew heap, which has the greatest alpha on top. A split's `left` gathers its children's heaps.
    double alpha
    int64_t left
    int64_t right


cdef inline int64_t meld(Entry* entries, int64_t one, int64_t other) noexcept nogil:
    cdef int64_t top
    cdef int64_t* slot = &top
    while one != NONE and other != NONE:
        if entries[other].alpha > entries[one].alpha:
            one, other = other, one
        slot[0] = one
        slot = &entries[one].left
        entries[one].right, one = entries[one].left, entries[one].right
    slot[0] = other if one == NONE else one
    return top


def find_links(parents, split_gains, split_widths, double tolerance):
    """For each node the top of its link, which for a leaf is -1; for each top, its link's gain and width.

    A link is a set of splits that are undone in one step, and its alpha is its gain for each leaf that it adds. A
    split starts as a link by itself, and takes in the strongest link below it for as long as that is no weaker than
    it is: such a link would outlast the split that it hangs from. This takes O(n log n).

    A width is a number of leaves added, and no gain may be negative.
    """
    cdef const int64_t* parent = <int64_t*>data_of(parents, cnp.NPY_INT64)
    cdef int64_t node, below, n_nodes = len(parents)
    tops, gains, widths = new_array(n_nodes, cnp.NPY_INT64), split_gains.copy(), split_widths.copy()
    scratch = new_array(n_nodes * sizeof(Entry), cnp.NPY_UINT8)
    cdef int64_t* top = <int64_t*>data_of(tops, cnp.NPY_INT64)
    cdef double* gain = <double*>data_of(gains, cnp.NPY_FLOAT64)
    cdef int64_t* width = <int64_t*>data_of(widths, cnp.NPY_INT64)
    cdef Entry* entries = <Entry*>data_of(scratch, cnp.NPY_UINT8)

    with nogil:
        for node in range(n_nodes):
            entries[node], top[node] = Entry(0, NONE, NONE), NONE
        for node in range(n_nodes - 1, -1, -1):
            if not width[node]:
                continue
            below = entries[node].left
            while below != NONE and entries[below].alpha >= gain[node] / width[node] * (1 - tolerance):
                gain[node] += gain[below]
                width[node] += width[below]
                top[below] = NONE
                below = meld(entries, entries[below].left, entries[below].right)
            entries[node], top[node] = Entry(gain[node] / width[node], below, NONE), node
            if node:
                entries[parent[node]].left = meld(entries, entries[parent[node]].left, node)
        for node in range(1, n_nodes):
            if width[node] and top[node] == NONE:
                top[node] = top[parent[node]]
    return tops, gains, widths


cdef struct Subtree:
    int64_t length  # Of the table of its children so far.
    int64_t first_share  # Where its shares start in `choices`. A last child has none: it gets what is left.
    int64_t unspent  # On the way down, what remains for its children.


cdef inline int64_t add_split(double* table, int64_t length, double gain, int64_t price, int64_t limit) noexcept nogil:
    """Turn the table of a node's children into its own, and return the new length."""
    cdef int64_t spent
    if not price:
        return length
    length = min(length + price, limit)
    for spent in range(length - 1, 0, -1):
        table[spent] = gain + table[spent - price] if spent >= price else -INFINITY
    return length


cdef inline void combine(
    const double* siblings, int64_t n_siblings, const double* own, int64_t n_own, double* both, uint32_t* shares,
    int64_t n_both
) noexcept nogil:
    """The table of a node and its later siblings, and the node's share of each sum."""
    cdef int64_t spent, share
    for spent in range(n_both):
        both[spent], shares[spent] = -INFINITY, 0
    for share in range(n_own):
        for spent in range(share, min(share + n_siblings, n_both)):
            if own[share] + siblings[spent - share] >= both[spent]:
                both[spent], shares[spent] = own[share] + siblings[spent - share], share


cdef int64_t fill_tables(
    const int64_t* parent, const double* gain, const int64_t* price, int64_t n_nodes, int64_t limit,
    Subtree* subtrees, double* stack, double* spare, Buffer* choices
) except -1 nogil:
    """Leave the root's table at the bottom of the stack, and return its length.

    A table gives the greatest gain for each exact sum spent, from 0 up. Counting down the nodes, the tables still
    in use form a stack, with one for each node that has had some of its children but not yet its own turn.
    """
    cdef int64_t node, n_own = 0, n_siblings, n_both
    cdef double* own
    cdef double* end = stack
    for node in range(n_nodes - 1, -1, -1):
        own = end - subtrees[node].length
        own[0] = 0
        n_own = add_split(own, max(subtrees[node].length, 1), gain[node], price[node], limit)
        if not node:
            break
        n_siblings = subtrees[parent[node]].length
        n_both, subtrees[node].first_share = n_own, NONE
        if n_siblings:
            n_both = min(n_siblings + n_own - 1, limit)
            subtrees[node].first_share = choices.size // sizeof(uint32_t)
            combine(
                own - n_siblings, n_siblings, own, n_own, spare,
                <uint32_t*>append(choices, n_both * sizeof(uint32_t)), n_both
            )
            memcpy(own - n_siblings, spare, n_both * sizeof(double))
        subtrees[parent[node]].length = n_both
        end = own - n_siblings + n_both
    return n_own


def spend_budget(parents, gains, prices, int64_t budget, double tolerance):
    """Which nodes to buy: each needs its parent, and of equally good choices the cheapest is taken.

    It is a knapsack over the tree, in O(nodes × budget).
    Nodes of price 0 are always bought. They must be leaves, or have only such nodes above them.
    """
    cdef const int64_t* parent = <int64_t*>data_of(parents, cnp.NPY_INT64)
    cdef const double* gain = <double*>data_of(gains, cnp.NPY_FLOAT64)
    cdef const int64_t* price = <int64_t*>data_of(prices, cnp.NPY_INT64)
    cdef int64_t node, share, length, n_nodes = len(parents)
    # The stack's tables are for separate subtrees, and none is longer than its subtree has leaves.
    tables = new_array(n_nodes + budget + 1, cnp.NPY_FLOAT64)
    scratch, bought = np.zeros(n_nodes * sizeof(Subtree), np.uint8), new_array(n_nodes, cnp.NPY_BOOL)
    cdef double* stack = <double*>data_of(tables, cnp.NPY_FLOAT64)
    cdef Subtree* subtrees = <Subtree*>data_of(scratch, cnp.NPY_UINT8)
    cdef uint8_t* is_bought = <uint8_t*>data_of(bought, cnp.NPY_BOOL)
    cdef Buffer choices = Buffer(NULL, 0, 0)
    try:
        with nogil:
            length = fill_tables(parent, gain, price, n_nodes, budget + 1, subtrees, stack, stack + n_nodes, &choices)
        share = np.argmax(tables[:length] >= tables[:length].max() * (1 - tolerance))
        with nogil:
            for node in range(n_nodes):
                if node:
                    share = subtrees[parent[node]].unspent
                    if subtrees[node].first_share != NONE:
                        share = (<uint32_t*>choices.block)[subtrees[node].first_share + share]
                    subtrees[parent[node]].unspent -= share
                is_bought[node] = share >= price[node]
                subtrees[node].unspent = share - price[node] if is_bought[node] else 0
    finally:
        release(&choices)
    return bought


cdef enum Loss:
    MISCLASSIFICATION
    COST
    BRIER
    LOG_LOSS
    SQUARED_ERROR
    ABSOLUTE_ERROR
    POISSON


cdef dict LOSSES = {
    "misclassification": MISCLASSIFICATION,
    "cost": COST,
    "brier": BRIER,
    "log_loss": LOG_LOSS,
    "squared_error": SQUARED_ERROR,
    "absolute_error": ABSOLUTE_ERROR,
    "poisson": POISSON,
}


cdef struct Predictions:
    const double* values  # [node, output, width]: class shares, a cost for each true class, or one number.
    const double* squares  # [node, output]: the sum of the squared values.
    const int64_t* n_rows  # By node.
    int64_t n_outputs
    int64_t width


cdef inline double loss_of(
    Loss loss, const Predictions* predictions, int64_t node, int64_t output, double actual
) noexcept nogil:
    cdef int64_t at = node * predictions.n_outputs + output
    cdef double share, prior, predicted = predictions.values[at * predictions.width]
    if loss == COST or loss == BRIER or loss == LOG_LOSS:
        if actual < 0:  # A class that the tree does not know favours no node.
            return 0
        share = predictions.values[at * predictions.width + <int64_t>actual]
        if loss == COST:
            return share
        if loss == BRIER:
            return max(1 - 2 * share + predictions.squares[at], 0)
        # A share of 0 would lose infinitely much. So the node gets one more row, divided as the root's are, and
        # a class that the root lacks too counts there as half a row.
        prior = predictions.values[output * predictions.width + <int64_t>actual] or 0.5 / predictions.n_rows[0]
        return -log((predictions.n_rows[node] * share + prior) / (predictions.n_rows[node] + 1))
    if loss == MISCLASSIFICATION:
        return actual != predicted
    if loss == SQUARED_ERROR:
        return (actual - predicted) * (actual - predicted)
    if loss == ABSOLUTE_ERROR:
        return fabs(actual - predicted)
    if actual == 0:
        return 2 * predicted
    # A prediction of 0 has infinite deviance, which would hide every other difference between two trees.
    return max(2 * (actual * log(1 / max(predicted / actual, DBL_EPSILON)) - actual + predicted), 0)


def sum_losses(parents, values, node_rows, leaves, truth, weights, str loss_name, double unit):
    """[2, 2, node]: the weighted sums of the loss and of its square, over the rows that reach a node and over
    those that end there.

    `values` is [node, output, class] for costs and the losses of class shares, and [node, output, 1] for the others.
    `truth` is [row, output]. A row's loss is its mean over outputs, in `unit`s.
    """
    cdef const int64_t* parent = <int64_t*>data_of(parents, cnp.NPY_INT64)
    cdef const int64_t* leaf = <int64_t*>data_of(leaves, cnp.NPY_INT64)
    cdef const double* actual = <double*>data_of(truth, cnp.NPY_FLOAT64)
    cdef const double* weight = <double*>data_of(weights, cnp.NPY_FLOAT64)
    cdef Loss loss = LOSSES[loss_name]
    cdef int64_t row, node, part, output, n_nodes = len(parents), n_rows = len(leaves), n_outputs = truth.shape[1]
    cdef double row_loss, divisor = unit * n_outputs
    squares = np.einsum("noc,noc->no", values, values) if loss == BRIER else np.empty(0)
    cdef Predictions predictions = Predictions(
        <double*>data_of(values, cnp.NPY_FLOAT64),
        <double*>data_of(squares, cnp.NPY_FLOAT64),
        <int64_t*>data_of(node_rows, cnp.NPY_INT64),
        n_outputs,
        values.shape[2],
    )
    moments = np.zeros((2, 2, n_nodes))
    cdef double* sums = <double*>data_of(moments, cnp.NPY_FLOAT64)
    with nogil:
        for row in range(n_rows):
            node = leaf[row]
            while node >= 0:
                row_loss = 0
                for output in range(n_outputs):
                    row_loss += loss_of(loss, &predictions, node, output, actual[row * n_outputs + output])
                row_loss /= divisor
                for part in range(1 + (node == leaf[row])):
                    sums[part * n_nodes + node] += weight[row] * row_loss
                    sums[(2 + part) * n_nodes + node] += weight[row] * row_loss * row_loss
                node = parent[node]
    return moments


def find_helpful_splits(parents, losses, own_losses, double tolerance):
    """The nodes whose subtree, pruned at its best, loses less than they would as leaves.

    `own_losses` are those of the rows that stop at a split.
    """
    cdef const int64_t* parent = <int64_t*>data_of(parents, cnp.NPY_INT64)
    cdef const double* as_leaf = <double*>data_of(losses, cnp.NPY_FLOAT64)
    cdef int64_t node, n_nodes = len(parents)
    cdef bint has_children
    helpful, sums = new_array(n_nodes, cnp.NPY_BOOL), own_losses.copy()
    cdef uint8_t* is_helpful = <uint8_t*>data_of(helpful, cnp.NPY_BOOL)
    cdef double* as_split = <double*>data_of(sums, cnp.NPY_FLOAT64)
    with nogil:
        for node in range(n_nodes - 1, -1, -1):
            has_children = node + 1 < n_nodes and parent[node + 1] == node
            is_helpful[node] = has_children and as_split[node] < as_leaf[node] * (1 - tolerance)
            if node:
                as_split[parent[node]] += as_split[node] if is_helpful[node] else as_leaf[node]
    return helpful
