"""Single passes up and down a tree.

Every pruning kernel knows a tree by `parents` alone: nodes are in preorder, the root's parent is -1, and a
node may have any number of children. So counting up meets parents first, and counting down children first.
"""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t

import numpy as np

from fasttree._kernels.common.arrays cimport data_of, new_array

cnp.import_array()


def count_above(parents, marks):
    """For each node, how many of its ancestors are marked."""
    cdef const int64_t* parent = <int64_t*>data_of(parents, cnp.NPY_INT64)
    cdef const uint8_t* is_marked = <uint8_t*>data_of(marks, cnp.NPY_BOOL)
    cdef int64_t node, n_nodes = len(parents)
    counts = new_array(n_nodes, cnp.NPY_INT64)
    cdef int64_t* count = <int64_t*>data_of(counts, cnp.NPY_INT64)
    with nogil:
        count[0] = 0
        for node in range(1, n_nodes):
            count[node] = count[parent[node]] + is_marked[parent[node]]
    return counts


def count_within(parents, marks):
    """For each node, how many nodes of its subtree are marked, itself included."""
    cdef const int64_t* parent = <int64_t*>data_of(parents, cnp.NPY_INT64)
    cdef int64_t node, n_nodes = len(parents)
    counts = marks.astype(np.int64)
    cdef int64_t* count = <int64_t*>data_of(counts, cnp.NPY_INT64)
    with nogil:
        for node in range(n_nodes - 1, 0, -1):
            count[parent[node]] += count[node]
    return counts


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
