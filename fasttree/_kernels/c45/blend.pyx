"""Follow rows that miss a tested value down every branch, each with its share of the training weight."""

cimport numpy as cnp
from libc.math cimport NAN
from libc.stdint cimport int64_t, uint32_t
from libc.stdlib cimport free

import numpy as np

from fasttree._kernels.common.arrays cimport data_of
from fasttree._kernels.common.buffers cimport allocate, release_all
from fasttree._kernels.common.compiler cimport isunordered
from fasttree._kernels.prediction.forks cimport Fork, Layout, first_child, is_split, lay_out_tree, take_detour

cnp.import_array()


cdef struct Part:
    # Some of a row, on its way down or in a leaf.
    int64_t place  # In the layout.
    double share


cdef class Blender:
    """A tree whose splits blend, laid out for rows that hold only the tested `features`, in that order."""

    cdef Layout layout
    cdef object arrays
    cdef const double* shares  # Each node's, of its siblings' weight and its own.
    cdef const double* values
    cdef int64_t n_nodes
    cdef int64_t n_classes
    cdef readonly object features

    def __init__(self, tree):
        lay_out_tree(tree, NULL, &self.layout)
        weights, parents = tree.weighted_n_node_samples, tree.parent
        shares = np.ones(tree.node_count)
        shares[1:] = weights[1:] / np.bincount(parents[1:], weights[1:])[parents[1:]]
        self.arrays = shares, np.ascontiguousarray(tree.value[:, 0])
        self.shares = <double*>data_of(shares, cnp.NPY_FLOAT64)
        self.values = <double*>data_of(self.arrays[1], cnp.NPY_FLOAT64)
        self.n_nodes, self.n_classes = tree.node_count, tree.max_n_classes

        self.features = np.unique(tree.feature[tree.children_left >= 0])
        columns = self.features.searchsorted(tree.feature).astype(np.int64)
        cdef const int64_t* column_of = <int64_t*>data_of(columns, cnp.NPY_INT64)
        cdef size_t place
        for place in range(self.layout.forks.size // sizeof(Fork)):
            (<Fork*>self.layout.forks.block)[place].feature = column_of[self.node_at(place)]

    def __dealloc__(self):
        release_all(&self.layout, sizeof(Layout))

    cdef inline int64_t node_at(self, int64_t place) noexcept nogil:
        return (<const uint32_t*>self.layout.nodes.block)[place]

    cdef int64_t spread_row(self, const double* row, Part* parts) noexcept nogil:
        """List the row's parts in the leaves, and return their number. `parts` has room for every node."""
        cdef const Fork* forks = <const Fork*>self.layout.forks.block
        cdef const Fork* fork
        cdef int64_t child, n_done = 0, n = 1
        cdef uint32_t branch
        cdef double value, share
        cdef Part part
        parts[0] = Part(0, 1)
        while n_done < n:
            part = parts[n_done]
            fork = &forks[part.place]
            if not is_split(fork):
                n_done += 1
                continue
            value = row[fork.feature]
            if not isunordered(fork.threshold, value):
                parts[n_done].place = first_child(fork) + (value > fork.threshold)
                continue
            branch = take_detour(&self.layout, part.place, value)
            # The branch for missing values is the one after the real ones.
            if branch < take_detour(&self.layout, part.place, NAN):
                parts[n_done].place = first_child(fork) + branch
                continue
            n -= 1
            parts[n_done] = parts[n]
            for child in range(first_child(fork), first_child(fork) + branch):
                share = self.shares[self.node_at(child)]
                if share > 0:
                    parts[n] = Part(child, part.share * share)
                    n += 1
        return n

    def blend(self, cells):
        """[row, class]: the leaves' values, each by the row's share in it."""
        blended = np.zeros((len(cells), self.n_classes))
        cdef const double* rows = <double*>data_of(cells, cnp.NPY_FLOAT64)
        cdef double* out = <double*>data_of(blended, cnp.NPY_FLOAT64)
        cdef int64_t row, i, k, n_rows = len(cells), width = len(self.features)
        cdef const double* value
        cdef Part* parts = <Part*>allocate(self.n_nodes * sizeof(Part))
        with nogil:
            for row in range(n_rows):
                for i in range(self.spread_row(rows + row * width, parts)):
                    value = self.values + self.node_at(parts[i].place) * self.n_classes
                    for k in range(self.n_classes):
                        out[row * self.n_classes + k] += parts[i].share * value[k]
        free(parts)
        return blended

    def list_parts(self, cells):
        """For each part of a row that reaches a leaf: the row, the leaf and the share."""
        cdef const double* rows = <double*>data_of(cells, cnp.NPY_FLOAT64)
        cdef int64_t row, i, n = 0, n_rows = len(cells), width = len(self.features)
        found = [np.empty(n_rows * self.n_nodes, dtype) for dtype in (np.int64, np.int64, np.float64)]
        cdef int64_t[::1] owners = found[0], leaves = found[1]
        cdef double[::1] shares = found[2]
        cdef Part* parts = <Part*>allocate(self.n_nodes * sizeof(Part))
        with nogil:
            for row in range(n_rows):
                for i in range(self.spread_row(rows + row * width, parts)):
                    owners[n], leaves[n], shares[n] = row, self.node_at(parts[i].place), parts[i].share
                    n += 1
        free(parts)
        return tuple(array[:n] for array in found)

    def add_arrivals(self, cells, labels, weights, arrivals):
        """Add each row's weight, by its share in each leaf, to arrivals[leaf, label]."""
        cdef const double* rows = <double*>data_of(cells, cnp.NPY_FLOAT64)
        cdef const int64_t* label = <int64_t*>data_of(labels, cnp.NPY_INT64)
        cdef const double* weight = <double*>data_of(weights, cnp.NPY_FLOAT64)
        cdef double* out = <double*>data_of(arrivals, cnp.NPY_FLOAT64)
        cdef int64_t row, i, n_rows = len(cells), width = len(self.features), n_labels = arrivals.shape[1]
        cdef Part* parts = <Part*>allocate(self.n_nodes * sizeof(Part))
        with nogil:
            for row in range(n_rows):
                for i in range(self.spread_row(rows + row * width, parts)):
                    out[self.node_at(parts[i].place) * n_labels + label[row]] += parts[i].share * weight[row]
        free(parts)
