"""The splits that gain the most for a budget: a knapsack over the tree, in O(nodes × budget).

A table gives the greatest gain for each exact sum spent, from 0 up. Counting down the nodes, the tables still in
use form a stack, with one for each node that has had some of its children but not yet its own turn.
"""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

import numpy as np

from fasttree._kernels.common.arrays cimport data_of, new_array
from fasttree._kernels.common.buffers cimport Buffer, append, release

cnp.import_array()


cdef enum:
    LAST_CHILD = -1


cdef struct Account:
    int64_t length  # Of the table of its children so far.
    int64_t first_share  # Where its shares start in the log. A last child has none: it gets what is left.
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
    Account* accounts, double* stack, double* spare, Buffer* log
) except -1 nogil:
    """Leave the root's table at the bottom of the stack, and return its length."""
    cdef int64_t node, n_own = 0, n_siblings, n_both
    cdef double* own
    cdef double* end = stack
    for node in range(n_nodes - 1, -1, -1):
        own = end - accounts[node].length
        own[0] = 0
        n_own = add_split(own, max(accounts[node].length, 1), gain[node], price[node], limit)
        if not node:
            break
        n_siblings = accounts[parent[node]].length
        n_both, accounts[node].first_share = n_own, LAST_CHILD
        if n_siblings:
            n_both = min(n_siblings + n_own - 1, limit)
            accounts[node].first_share = log.size // sizeof(uint32_t)
            combine(
                own - n_siblings, n_siblings, own, n_own, spare, <uint32_t*>append(log, n_both * sizeof(uint32_t)),
                n_both
            )
            memcpy(own - n_siblings, spare, n_both * sizeof(double))
        accounts[parent[node]].length = n_both
        end = own - n_siblings + n_both
    return n_own


def spend_budget(parents, gains, prices, int64_t budget, double tolerance):
    """Which nodes to buy: each needs its parent, and of equally good choices the cheapest is taken.

    Nodes of price 0 are always bought. They must be leaves, or have only such nodes above them.
    """
    cdef const int64_t* parent = <int64_t*>data_of(parents, cnp.NPY_INT64)
    cdef const double* gain = <double*>data_of(gains, cnp.NPY_FLOAT64)
    cdef const int64_t* price = <int64_t*>data_of(prices, cnp.NPY_INT64)
    cdef int64_t node, share, length, n_nodes = len(parents)
    # The stack's tables are for separate subtrees, and none is longer than its subtree has leaves.
    tables = new_array(n_nodes + budget + 1, cnp.NPY_FLOAT64)
    scratch, bought = np.zeros(n_nodes * sizeof(Account), np.uint8), new_array(n_nodes, cnp.NPY_BOOL)
    cdef double* stack = <double*>data_of(tables, cnp.NPY_FLOAT64)
    cdef Account* accounts = <Account*>data_of(scratch, cnp.NPY_UINT8)
    cdef uint8_t* is_bought = <uint8_t*>data_of(bought, cnp.NPY_BOOL)
    cdef Buffer log = Buffer(NULL, 0, 0)
    try:
        with nogil:
            length = fill_tables(parent, gain, price, n_nodes, budget + 1, accounts, stack, stack + n_nodes, &log)
        share = np.argmax(tables[:length] >= tables[:length].max() * (1 - tolerance))
        with nogil:
            for node in range(n_nodes):
                if node:
                    share = accounts[parent[node]].unspent
                    if accounts[node].first_share != LAST_CHILD:
                        share = (<uint32_t*>log.block)[accounts[node].first_share + share]
                    accounts[parent[node]].unspent -= share
                is_bought[node] = share >= price[node]
                accounts[node].unspent = share - price[node] if is_bought[node] else 0
    finally:
        release(&log)
    return bought
