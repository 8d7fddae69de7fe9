"""Recover what a forest does not store of a tree with two branches a split."""

cimport numpy as cnp
from libc.math cimport NAN, isnan, log
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

import numpy as np

from fasttree._kernels.common.arrays cimport data_of, new_array
from fasttree._kernels.prediction.forks cimport LEVEL_LIST, Detour, Fork, first_child, is_split, read_detour
from fasttree._kernels.prediction.traversal cimport Router

cnp.import_array()


cdef void number_nodes(const Layout* layout, uint32_t* nodes) noexcept nogil:
    """Each fork's number in preorder. On the way, `nodes` holds the sizes of subtrees."""
    cdef const Fork* forks = <const Fork*>layout.forks.block
    cdef int64_t place, child, n = layout.forks.size // sizeof(Fork)
    for place in range(n - 1, -1, -1):
        child = first_child(&forks[place])
        nodes[place] = 1 + nodes[child] + nodes[child + 1] if is_split(&forks[place]) else 1
    nodes[0] = 0
    for place in range(n):
        if is_split(&forks[place]):
            child = first_child(&forks[place])
            nodes[child + 1] = nodes[place] + 1 + nodes[child]
            nodes[child] = nodes[place] + 1


cdef int64_t list_levels(const Layout* layout, const Fork* fork, uint32_t* levels) noexcept nogil:
    """Count a split's levels, and write them if there is a place to."""
    cdef Detour detour = read_detour(fork)
    cdef const uint32_t* words = <const uint32_t*>layout.sets.block + detour.first
    cdef int64_t level, n = 0
    if detour.form == LEVEL_LIST:
        if levels != NULL:
            memcpy(levels, words + 1, words[0] * sizeof(uint32_t))
        return words[0]
    for level in range(32 * <int64_t>detour.n_words):
        if words[level >> 5] >> (level & 31) & 1:
            if levels != NULL:
                levels[n] = level
            n += 1
    return n


def read_forks(Router router not None):
    """By node in preorder: the feature (-1 for a leaf), the threshold or the leaf's number, whether missing
    values go left, and how many levels go the other way. Last come those levels.
    """
    cdef const Layout* layout = &router.layout
    cdef const Fork* forks = <const Fork*>layout.forks.block
    cdef int64_t place, node, n = layout.forks.size // sizeof(Fork)
    cdef uint32_t[::1] nodes = np.empty(n, np.uint32)
    arrays = np.empty(n, np.int64), np.empty(n), np.empty(n, np.uint8), np.zeros(n, np.int64)
    cdef int64_t[::1] feature = arrays[0], n_levels = arrays[3]
    cdef double[::1] number = arrays[1]
    cdef uint8_t[::1] missing_left = arrays[2]
    with nogil:
        number_nodes(layout, &nodes[0])
        for place in range(n):
            node = nodes[place]
            feature[node] = <int64_t>forks[place].feature if is_split(&forks[place]) else -1
            number[node], missing_left[node] = forks[place].threshold, layout.missing.block[place] == 0
            if isnan(number[node]):
                number[node], n_levels[node] = NAN, list_levels(layout, &forks[place], NULL)
    cdef int64_t[::1] ends = arrays[3].cumsum()
    listed = new_array(ends[n - 1], cnp.NPY_UINT32)
    cdef uint32_t* levels = <uint32_t*>cnp.PyArray_DATA(listed)
    with nogil:
        for place in range(n):
            node = nodes[place]
            if n_levels[node]:
                list_levels(layout, &forks[place], levels + ends[node] - n_levels[node])
    return *arrays, listed


def link_children(marks):
    """The left children, right children and depth of the tree whose nodes, in preorder, are splits where marked."""
    cdef const uint8_t* splits = <uint8_t*>data_of(marks, cnp.NPY_BOOL)
    cdef int64_t node, n = len(marks), height = 0, depth = 0, max_depth = 0
    children = np.full((2, n), -1, np.int64)
    cdef int64_t[:, ::1] child = children
    cdef int64_t[:, ::1] waiting = np.empty((n, 2), np.int64)  # Splits that lack a right child, with their depths.
    for node in range(n):
        max_depth = max(max_depth, depth)
        if splits[node]:
            child[0, node], waiting[height, 0], waiting[height, 1] = node + 1, node, depth
            height += 1
            depth += 1
        elif height:
            height -= 1
            child[1, waiting[height, 0]], depth = node + 1, waiting[height, 1] + 1
        elif node == n - 1:
            return children[0], children[1], max_depth
        else:
            break
    raise ValueError("its nodes do not form a tree")


cdef inline double distance(double own, double mean, double log_unit) noexcept nogil:
    if log_unit == 0:
        return (own - mean) * (own - mean)
    return log_unit * (own * log(own / mean) - own + mean if own > 0 and mean > 0 else mean)


def sum_up_splits(
    const int64_t[::1] right,
    int64_t[::1] n_rows,
    double[::1] weight,
    double[::1] impurity,
    double[:, ::1] value,
    int64_t n_outputs,
    double log_unit,
):
    """Fill in each split's figures from its children's.

    Its impurity is theirs plus how far their values lie from its own: by squares or, with a `log_unit`, by deviance.
    """
    cdef int64_t node, k, one, other
    cdef double share, rest, mean, between, low, high
    with nogil:
        for node in range(right.shape[0] - 1, -1, -1):
            one, other, between = node + 1, right[node], 0
            if other < 0:
                continue
            n_rows[node], weight[node] = n_rows[one] + n_rows[other], weight[one] + weight[other]
            share, rest = weight[one] / weight[node], weight[other] / weight[node]
            for k in range(value.shape[1]):
                low, high = min(value[one, k], value[other, k]), max(value[one, k], value[other, k])
                mean = value[node, k] = min(max(share * value[one, k] + rest * value[other, k], low), high)
                between += share * distance(value[one, k], mean, log_unit)
                between += rest * distance(value[other, k], mean, log_unit)
            impurity[node] = share * impurity[one] + rest * impurity[other] + max(between, 0) / n_outputs
