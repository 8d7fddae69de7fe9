"""Passes up and down a tree's arrays.

Nodes are in preorder, and the root's parent is -1. So counting up meets parents first, and counting down children.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN, log
from libc.stdint cimport int64_t, uint8_t, uint32_t

import numpy as np

from fasttree._kernels.common.arrays cimport data_of, new_array

cnp.import_array()


cdef enum:
    # scikit-learn's markers: for a child or parent that is not there, and for a leaf's threshold.
    NO_NODE = -1
    UNDEFINED = -2
    # Paths that are climbed by turns, so that their cache misses overlap.
    LOCKSTEP_PATHS = 16


def find_max_depth(parents):
    cdef const int64_t* parent = <int64_t*>data_of(parents, cnp.NPY_INT64)
    cdef int64_t node, max_depth = 0, n_nodes = len(parents)
    depths = new_array(n_nodes, cnp.NPY_INT64)
    cdef int64_t* depth = <int64_t*>cnp.PyArray_DATA(depths)
    with nogil:
        depth[0] = 0
        for node in range(1, n_nodes):
            depth[node] = depth[parent[node]] + 1
            max_depth = max(max_depth, depth[node])
    return max_depth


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


def to_sklearn_arrays(tree):
    """A Tree's `children_left`, `children_right`, `threshold` and `missing_go_to_left`, read-only."""
    cdef const int64_t* parent = <int64_t*>data_of(tree.parent, cnp.NPY_INT64)
    cdef const double* upper = <double*>data_of(tree.upper, cnp.NPY_FLOAT64)
    cdef const uint8_t* takes_missing = <uint8_t*>data_of(tree.takes_missing, cnp.NPY_BOOL)
    cdef int64_t node, above, n_nodes = len(tree.parent)
    arrays = [new_array(n_nodes, kind) for kind in (cnp.NPY_INT64, cnp.NPY_INT64, cnp.NPY_FLOAT64, cnp.NPY_UINT8)]
    cdef int64_t* left = <int64_t*>cnp.PyArray_DATA(arrays[0])
    cdef int64_t* right = <int64_t*>cnp.PyArray_DATA(arrays[1])
    cdef double* threshold = <double*>cnp.PyArray_DATA(arrays[2])
    cdef uint8_t* missing_left = <uint8_t*>cnp.PyArray_DATA(arrays[3])
    with nogil:
        for node in range(n_nodes):
            left[node], right[node], threshold[node], missing_left[node] = NO_NODE, NO_NODE, UNDEFINED, False
            if node:
                above = parent[node]
                left[above], right[above] = above + 1, node
                threshold[above], missing_left[above] = upper[above + 1], takes_missing[above + 1]
    for array in arrays:
        cnp.PyArray_CLEARFLAGS(array, cnp.NPY_ARRAY_WRITEABLE)
    return arrays


def to_branch_arrays(split_nodes, right_children, thresholds, missing_goes_left):
    """A binary Tree's `lower`, `upper` and `takes_missing`. The last two arguments are by split."""
    cdef const int64_t* split = <int64_t*>data_of(split_nodes, cnp.NPY_INT64)
    cdef const int64_t* right = <int64_t*>data_of(right_children, cnp.NPY_INT64)
    cdef const double* threshold = <double*>data_of(thresholds, cnp.NPY_FLOAT64)
    cdef const uint8_t* missing_left = <uint8_t*>data_of(missing_goes_left, cnp.NPY_BOOL)
    cdef int64_t i, first, last, n_splits = len(split_nodes), n_nodes = len(right_children)
    if not len(thresholds) == len(missing_goes_left) == n_splits:
        raise ValueError("its splits do not add up")
    arrays = [new_array(n_nodes, kind) for kind in (cnp.NPY_FLOAT64, cnp.NPY_FLOAT64, cnp.NPY_BOOL)]
    cdef double* lower = <double*>cnp.PyArray_DATA(arrays[0])
    cdef double* upper = <double*>cnp.PyArray_DATA(arrays[1])
    cdef uint8_t* takes_missing = <uint8_t*>cnp.PyArray_DATA(arrays[2])
    with nogil:
        lower[0], upper[0], takes_missing[0] = NAN, NAN, False
        for i in range(n_splits):
            first, last = split[i] + 1, right[split[i]]
            lower[first], upper[first], takes_missing[first] = NAN, threshold[i], missing_left[i]
            lower[last], upper[last], takes_missing[last] = threshold[i], INFINITY, not missing_left[i]
            if not threshold[i] < INFINITY:
                lower[last] = upper[last] = NAN
    return arrays


def link_binary_tree(marks):
    """The parents and right children of the binary tree whose nodes are splits where marked."""
    cdef const uint8_t* is_split = <uint8_t*>data_of(marks, cnp.NPY_BOOL)
    cdef int64_t node, above = -1, n_nodes = len(marks)
    parents, right_children = new_array(n_nodes, cnp.NPY_INT64), new_array(n_nodes, cnp.NPY_INT64)
    cdef int64_t* parent = <int64_t*>cnp.PyArray_DATA(parents)
    cdef int64_t* right = <int64_t*>cnp.PyArray_DATA(right_children)
    cdef int64_t waiting = -1  # The deepest split without a right child. Until it has one, `right` holds the next.
    for node in range(n_nodes):
        parent[node], right[node] = above, -1
        if is_split[node]:
            right[node], above, waiting = waiting, node, node
        elif waiting >= 0:
            above, waiting = waiting, right[waiting]
            right[above] = node + 1
        elif node == n_nodes - 1:
            return parents, right_children
        else:
            break
    raise ValueError("its nodes do not form a tree")


cdef inline double distance(double own, double mean, double log_unit) noexcept nogil:
    if log_unit == 0:
        return (own - mean) * (own - mean)
    return log_unit * (own * log(own / mean) - own + mean if own > 0 and mean > 0 else mean)


def sum_up_splits(right_children, row_counts, weights, impurities, values, double log_unit):
    """Fill in the statistics of a binary tree's splits from their children's. `values` is [node, output, class].

    A split's impurity is theirs plus how far their values lie from its own: by squares or, with a `log_unit`, by
    deviance.
    """
    cdef const int64_t* right = <int64_t*>data_of(right_children, cnp.NPY_INT64)
    cdef int64_t* n_rows = <int64_t*>data_of(row_counts, cnp.NPY_INT64)
    cdef double* weight = <double*>data_of(weights, cnp.NPY_FLOAT64)
    cdef double* impurity = <double*>data_of(impurities, cnp.NPY_FLOAT64)
    cdef double* value = <double*>data_of(values, cnp.NPY_FLOAT64)
    cdef int64_t node, k, one, other, n_nodes = len(values), n_outputs = values.shape[1], width = values[0].size
    cdef double share, rest, mean, between, first, second
    with nogil:
        for node in range(n_nodes - 1, -1, -1):
            one, other, between = node + 1, right[node], 0
            if other < 0:
                continue
            n_rows[node], weight[node] = n_rows[one] + n_rows[other], weight[one] + weight[other]
            share, rest = weight[one] / weight[node], weight[other] / weight[node]
            for k in range(width):
                first, second = value[one * width + k], value[other * width + k]
                mean = min(max(share * first + rest * second, min(first, second)), max(first, second))
                value[node * width + k] = mean
                between += share * distance(first, mean, log_unit)
                between += rest * distance(second, mean, log_unit)
            impurity[node] = share * impurity[one] + rest * impurity[other] + max(between, 0) / n_outputs


def trace_paths(parents, depths, ends):
    """The nodes from the root to each of `ends`, as the `indices` and `indptr` of a CSR matrix."""
    cdef const int64_t* parent = <int64_t*>data_of(parents, cnp.NPY_INT64)
    cdef const int64_t* end = <int64_t*>data_of(ends, cnp.NPY_INT64)
    cdef int64_t row, node, position, n_rows = len(ends)
    indptr = new_array(n_rows + 1, cnp.NPY_INT64)
    indptr[0], indptr[1:] = 0, (depths[ends] + 1).cumsum()
    cdef const int64_t* offsets = <int64_t*>data_of(indptr, cnp.NPY_INT64)
    indices = new_array(offsets[n_rows], cnp.NPY_INT64)
    cdef int64_t* path = <int64_t*>data_of(indices, cnp.NPY_INT64)
    with nogil:
        for row in range(n_rows):
            node = end[row]
            for position in range(offsets[row + 1] - 1, offsets[row] - 1, -1):
                path[position], node = node, parent[node]
    return indices, indptr


cdef struct NodeValues:
    const int64_t* parent
    const int64_t* feature
    const uint32_t* slots  # By feature: its place in a row's sums.
    const double* values  # [node, value]
    int64_t width


cdef inline int64_t credit_step(const NodeValues* tree, int64_t node, double share, double* sums) noexcept nogil:
    """Add the step into a node to a row's sums[slot, value], and return the node's parent."""
    cdef int64_t k, parent = tree.parent[node], width = tree.width
    sums += tree.slots[tree.feature[parent]] * width
    for k in range(width):
        sums[k] += share * (tree.values[node * width + k] - tree.values[parent * width + k])
    return parent


cdef NodeValues read_node_values(tree, slots) except *:
    return NodeValues(
        <int64_t*>data_of(tree.parent, cnp.NPY_INT64),
        <int64_t*>data_of(tree.feature, cnp.NPY_INT64),
        <uint32_t*>data_of(slots, cnp.NPY_UINT32),
        <double*>data_of(tree.value, cnp.NPY_FLOAT64),
        cnp.PyArray_DIM(tree.value, 1) * cnp.PyArray_DIM(tree.value, 2),
    )


def credit_paths(tree, slots, ends, sums):
    """Add to sums[row, slot, output, class] each change of value on a row's path, at the column tested there."""
    cdef NodeValues arrays = read_node_values(tree, slots)
    cdef const int64_t* end = <int64_t*>data_of(ends, cnp.NPY_INT64)
    cdef double* out = <double*>data_of(sums, cnp.NPY_FLOAT64)
    cdef int64_t nodes[LOCKSTEP_PATHS]
    cdef int64_t i, n, moving, first = 0, n_rows = len(ends), row_step = cnp.PyArray_DIM(sums, 1) * arrays.width
    with nogil:
        while first < n_rows:
            moving = n = min(n_rows - first, <int64_t>LOCKSTEP_PATHS)
            for i in range(n):
                nodes[i] = end[first + i]
            while moving:
                moving = 0
                for i in range(n):
                    if nodes[i]:
                        nodes[i] = credit_step(&arrays, nodes[i], 1, out + (first + i) * row_step)
                        moving |= nodes[i]
            first += n


def credit_parts(tree, slots, rows, leaves, shares, sums):
    """The same for parts of rows, each from its leaf and by its share."""
    cdef NodeValues arrays = read_node_values(tree, slots)
    cdef const int64_t* row = <int64_t*>data_of(rows, cnp.NPY_INT64)
    cdef const int64_t* leaf = <int64_t*>data_of(leaves, cnp.NPY_INT64)
    cdef const double* share = <double*>data_of(shares, cnp.NPY_FLOAT64)
    cdef double* out = <double*>data_of(sums, cnp.NPY_FLOAT64)
    cdef int64_t i, node, n_parts = len(rows), row_step = cnp.PyArray_DIM(sums, 1) * arrays.width
    with nogil:
        for i in range(n_parts):
            node = leaf[i]
            while node:
                node = credit_step(&arrays, node, share[i], out + row[i] * row_step)
