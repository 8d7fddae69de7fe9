"""Credit each change of value along a path to the column that was tested there."""

cimport numpy as cnp
from libc.stdint cimport int64_t

from fasttree._kernels.common.arrays cimport data_of

cnp.import_array()


cdef enum:
    # Paths that are climbed by turns, so that their cache misses overlap.
    LOCKSTEP_PATHS = 16


cdef struct Ledger:
    const int64_t* parent
    const int64_t* feature
    const double* values  # [node, value]
    int64_t width


cdef inline int64_t credit_step(const Ledger* tree, int64_t node, double share, double* sums) noexcept nogil:
    """Add the step into a node to a row's sums[column, value], and return the node's parent."""
    cdef int64_t k, parent = tree.parent[node], width = tree.width
    sums += tree.feature[parent] * width
    for k in range(width):
        sums[k] += share * (tree.values[node * width + k] - tree.values[parent * width + k])
    return parent


cdef Ledger read_ledger(tree) except *:
    return Ledger(
        <int64_t*>data_of(tree.parent, cnp.NPY_INT64),
        <int64_t*>data_of(tree.feature, cnp.NPY_INT64),
        <double*>data_of(tree.value, cnp.NPY_FLOAT64),
        tree.n_outputs * tree.max_n_classes,
    )


def credit_paths(tree, ends, sums):
    """Add to sums[row, column, output, class] the steps from the root to each row's end."""
    cdef Ledger ledger = read_ledger(tree)
    cdef const int64_t* end = <int64_t*>data_of(ends, cnp.NPY_INT64)
    cdef double* out = <double*>data_of(sums, cnp.NPY_FLOAT64)
    cdef int64_t nodes[LOCKSTEP_PATHS]
    cdef int64_t i, n, moving, first = 0, n_rows = len(ends), row_step = tree.n_features * ledger.width
    with nogil:
        while first < n_rows:
            moving = n = min(n_rows - first, <int64_t>LOCKSTEP_PATHS)
            for i in range(n):
                nodes[i] = end[first + i]
            while moving:
                moving = 0
                for i in range(n):
                    if nodes[i]:
                        nodes[i] = credit_step(&ledger, nodes[i], 1, out + (first + i) * row_step)
                        moving |= nodes[i]
            first += n


def credit_parts(tree, rows, leaves, shares, sums):
    """The same for parts of rows, each from its leaf and by its share."""
    cdef Ledger ledger = read_ledger(tree)
    cdef const int64_t* row = <int64_t*>data_of(rows, cnp.NPY_INT64)
    cdef const int64_t* leaf = <int64_t*>data_of(leaves, cnp.NPY_INT64)
    cdef const double* share = <double*>data_of(shares, cnp.NPY_FLOAT64)
    cdef double* out = <double*>data_of(sums, cnp.NPY_FLOAT64)
    cdef int64_t i, node, n_parts = len(rows), row_step = tree.n_features * ledger.width
    with nogil:
        for i in range(n_parts):
            node = leaf[i]
            while node:
                node = credit_step(&ledger, node, share[i], out + row[i] * row_step)
