"""The calls that C4.5's policy makes: on the tree that all threads share, and on one thread's builder."""

cimport numpy as cnp
from libc.math cimport NAN, log2
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memcpy

import numpy as np

from fasttree._kernels.common.arrays cimport data_of, new_array
from fasttree._kernels.common.buffers cimport Buffer, release, reserve
from fasttree._kernels.common.structs cimport Job, row_t
from fasttree._kernels.c45.shares cimport allocate_rows
from fasttree._kernels.c45.steps cimport close_vertex, finish_subtree, open_vertex
from fasttree._kernels.c45.vertices cimport (
    Bench,
    Rules,
    Vertex,
    drop_rows,
    feature_of,
    is_last_child,
    make_leaf,
    new_vertices,
    tolerance,
)
from fasttree._kernels.growth.job cimport Fit
from fasttree._kernels.growth.workspace cimport release_workspace

cnp.import_array()

TOLERANCE = tolerance()


cdef enum:
    # Nodes with more rows than this are few, and a larger table of n * log2(n) would miss the cache.
    MAX_TERMS = 1 << 19


cdef inline const Vertex* next_in_preorder(const Vertex* vertex) noexcept nogil:
    if vertex.n_children:
        return vertex.children
    while vertex.parent != NULL and is_last_child(vertex):
        vertex = vertex.parent
    if vertex.parent == NULL:
        return NULL
    return vertex + 1


cdef class Limb:
    """A vertex that waits to be opened or closed. It is not to be used once its parent is closed."""

    cdef Vertex* vertex
    cdef readonly int64_t n_rows


cdef Limb limb_of(Vertex* vertex, int64_t n_rows):
    cdef Limb limb = Limb()
    limb.vertex, limb.n_rows = vertex, n_rows
    return limb


cdef inline int64_t rows_due(const Vertex* child) noexcept nogil:
    cdef int64_t n_missing = child.parent.held.n - child.parent.first_missing
    return child.stop - child.start + (n_missing if child.stop > child.start else 0)


cdef class LinkedTree:
    """It owns every vertex and all their rows, so an error anywhere leaks nothing."""

    cdef Rules rules
    cdef Vertex* top
    cdef Buffer terms
    cdef Fit fit
    cdef object arrays  # Everything else that `rules` points into.

    def __init__(self, Fit fit not None, settings, features):
        cdef Rules* rules = &self.rules
        self.fit, self.arrays, rules.job = fit, features, &fit.job
        if fit.job.has_coarse_groups:
            raise ValueError("C4.5 needs a table without coarse groups")
        rules.min_cases, rules.confidence, rules.z = settings.min_cases, settings.confidence, settings.z
        rules.prunes, rules.raises = settings.prunes, settings.raises
        rules.min_gap, rules.follows_j48 = settings.min_gap, settings.follows_j48
        rules.n_declared_classes = settings.n_declared_classes
        rules.n_branches = <int64_t*>data_of(features.n_branches, cnp.NPY_INT64)
        rules.first_codes = <int64_t*>data_of(features.first_codes, cnp.NPY_INT64)
        rules.branch_of = <uint32_t*>data_of(features.branch_of, cnp.NPY_UINT32)
        rules.is_averaged = <uint8_t*>data_of(features.is_averaged, cnp.NPY_BOOL)
        with nogil:
            self.tabulate_terms()
            self.plant_root()

    def __dealloc__(self):
        if self.top != NULL:
            make_leaf(self.top)
            drop_rows(self.top)
        free(self.top)
        release(&self.terms)

    cdef int tabulate_terms(self) except -1 nogil:
        cdef const Job* job = self.rules.job
        cdef int64_t n, n_terms = min(job.n_rows + 1, <int64_t>MAX_TERMS) if job.weights == NULL else 1
        cdef double* terms = <double*>reserve(&self.terms, n_terms * sizeof(double))
        terms[0] = 0
        for n in range(1, n_terms):
            terms[n] = n * log2(n)
        self.rules.terms, self.rules.n_terms = terms, n_terms
        return 0

    cdef int plant_root(self) except -1 nogil:
        cdef const Job* job = self.rules.job
        cdef int64_t i
        self.top = new_vertices(job, NULL, 1)
        allocate_rows(&self.top.held, job.n_rows, job.weights != NULL)
        memcpy(self.top.held.rows, job.rows, job.n_rows * sizeof(row_t))
        self.top.held.n = job.n_rows
        for i in range(job.n_rows if job.weights != NULL else 0):
            self.top.held.weights[i] = job.weights[job.rows[i]]
        return 0

    def root(self):
        return limb_of(self.top, self.rules.job.n_rows)

    def flatten(self):
        """The vertices in preorder: parent, branch, feature (-1 in a leaf), threshold, rows and class weights."""
        cdef const Job* job = self.rules.job
        cdef const Vertex* vertex = self.top
        cdef const Vertex* above = NULL
        cdef int64_t node, parent = -1, n = 0
        with nogil:
            while vertex != NULL:
                vertex, n = next_in_preorder(vertex), n + 1
        parents, branches, features, n_rows = [new_array(n, cnp.NPY_INT64) for _ in range(4)]
        thresholds, weights = new_array(n, cnp.NPY_FLOAT64), new_array(n * job.n_classes, cnp.NPY_FLOAT64)
        cdef int64_t* parent_of = <int64_t*>data_of(parents, cnp.NPY_INT64)
        cdef int64_t* branch = <int64_t*>data_of(branches, cnp.NPY_INT64)
        cdef int64_t* feature = <int64_t*>data_of(features, cnp.NPY_INT64)
        cdef int64_t* rows = <int64_t*>data_of(n_rows, cnp.NPY_INT64)
        cdef double* threshold = <double*>data_of(thresholds, cnp.NPY_FLOAT64)
        cdef double* class_weights = <double*>data_of(weights, cnp.NPY_FLOAT64)
        with nogil:
            vertex = self.top
            for node in range(n):
                while above != vertex.parent:
                    above, parent = above.parent, parent_of[parent]
                parent_of[node], branch[node] = parent, 0 if above == NULL else vertex - above.children
                feature[node] = feature_of(job, &vertex.test) if vertex.n_children else -1
                threshold[node], rows[node] = vertex.test.threshold if vertex.n_children else NAN, vertex.n_rows
                memcpy(class_weights + node * job.n_classes, vertex.class_weights, job.n_classes * sizeof(double))
                above, parent, vertex = vertex, node, next_in_preorder(vertex)
        return parents, branches, features, thresholds, n_rows, weights.reshape(n, -1)


cdef class Builder:
    """One thread's handle on the tree. `team(n)` must call `help(self, task, n)` on a builder for each task."""

    cdef Bench bench
    cdef LinkedTree tree
    cdef readonly object has_won

    def __init__(self, LinkedTree tree not None):
        self.tree, self.bench.rules, self.bench.space.job = tree, &tree.rules, &tree.fit.job
        self.bench.space.scratch.pulse.cancelled = tree.fit.job.cancelled
        self.has_won = np.zeros(tree.fit.job.n_features, np.bool_)
        self.bench.has_won = <uint8_t*>data_of(self.has_won, cnp.NPY_BOOL)

    def __dealloc__(self):
        release_workspace(&self.bench.space)
        release(&self.bench.branches)
        release(&self.bench.cursors)
        release(&self.bench.spare_rows)
        release(&self.bench.spare_weights)
        release(&self.bench.class_sums)

    def open(self, Limb limb not None, int64_t min_rows, team=None):
        """Return its children of at least `min_rows` rows. The others it finishes."""
        cdef Vertex* vertex = limb.vertex
        cdef int64_t i
        self.bench.space.team = NULL if team is None else <void*>team
        with nogil:
            open_vertex(&self.bench, vertex)
            self.bench.space.team = NULL
            for i in range(vertex.n_children):
                if rows_due(&vertex.children[i]) < min_rows:
                    finish_subtree(&self.bench, &vertex.children[i])
        return [
            limb_of(&vertex.children[i], rows_due(&vertex.children[i]))
            for i in range(vertex.n_children)
            if rows_due(&vertex.children[i]) >= min_rows
        ]

    def close(self, Limb limb not None):
        """Prune it, once its children are finished. Return whether it raised one, and must be opened again."""
        cdef bint is_raised
        with nogil:
            is_raised = close_vertex(&self.bench, limb.vertex)
        return is_raised

    def finish(self, Limb limb not None):
        """Open and close it, and all that is below it."""
        with nogil:
            finish_subtree(&self.bench, limb.vertex)

    def help(self, Builder lead not None, int64_t task, int64_t n_tasks):
        with nogil:
            lead.bench.space.step(&self.bench.space, &lead.bench.space, task, n_tasks)
