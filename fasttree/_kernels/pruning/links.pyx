"""The links of cost-complexity pruning, found from the leaves up in O(n log n).

A link is a set of splits that are undone in one step, and is known by its top node. Its alpha is its gain for
each leaf that it adds. A split starts as a link by itself, and takes in the strongest link below it for as long
as that is no weaker than it is: such a link would outlast the split that it hangs from.
"""

cimport numpy as cnp
from libc.stdint cimport int64_t

from fasttree._kernels.common.arrays cimport data_of, new_array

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
