"""The two steps that build a C4.5 tree: open a node on the way down, and close it on the way up.

C4.5 is defined as three passes: grow, collapse from the root down, and prune from the leaves up. Whether a
node collapses depends only on the errors of the subtree as it was grown, so one walk can do all three, and
prune each node while its rows are still at hand.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, NAN, fabs, isnan, log2, pow, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

import numpy as np

from fasttree._kernels.bins.matrix cimport BinMatrix, group_of
from fasttree._kernels.bins.partition cimport Rule, Segment, partition_weighted, release_rule
from fasttree._kernels.common.arrays cimport data_of
from fasttree._kernels.common.buffers cimport Buffer, allocate, release, reserve
from fasttree._kernels.common.types cimport row_t
from fasttree._kernels.common.workspace cimport Scratch, Worker, poll, take, take_zeros
from fasttree._kernels.criteria.criterion cimport NodeStats
from fasttree._kernels.criteria.stats cimport Share, Summary, Targets, end_of_class, gather_weighted
from fasttree._kernels.grow.nodes cimport Node, log_node, log_split
from fasttree._kernels.grow.problem cimport Problem, TrainingData
from fasttree._kernels.grow.records cimport Log, Records
from fasttree._kernels.histogram.histogram cimport (
    Histogram, HistogramPool, count_into, release_pool, return_histogram, take_histogram
)
from fasttree._kernels.split.c45 cimport (
    C45Params, C45Search, Candidate, exceeds, find_c45_split, find_kept_group, is_constant_group, lower_threshold,
    reaches, tolerance
)

cnp.import_array()

TOLERANCE = tolerance()


cdef enum:
    # Nodes with more rows than this are few, and a larger table of n * log2(n) would miss the cache.
    MAX_TERMS = 1 << 19


cdef struct PruningRule:
    # The fields of its namesake in _pruning/c45.py.
    bint prunes
    bint raises
    double confidence
    double z
    double continuity
    double collapse_slack
    double pruning_slack


cdef struct C45Data:
    # What all the threads of one tree share.
    const BinMatrix* matrix
    const Targets* targets
    int64_t min_stored_rows
    C45Params params
    PruningRule pruning
    # NULL without costs. See `CostWeights` in _pruning/c45.py.
    const double* regrets
    const double* stakes
    # A category's code c takes branch_of[first_codes[feature] + c]; missing values, the one after the last.
    const int64_t* first_codes
    const uint32_t* branch_of


include "nodes.pxi"
include "rows.pxi"
include "pruning.pxi"


cdef int weigh_node(const C45Data* data, LinkedNode* node, Scratch scratch) except -1 nogil:
    """Return whether its rows are of several classes."""
    cdef int64_t n_classes = data.targets.n_classes
    memset(node.class_weights, 0, n_classes * sizeof(double))
    add_class_weights(data.targets.labels, node, node.class_weights)
    cdef Outcome counted = count_errors(node.class_weights, n_classes)
    node.n_rows, node.weight = node.held.n, counted.weight
    node.as_leaf = counted
    if data.regrets != NULL:
        node.as_leaf = judge_leaf(data, node.class_weights, <double*>take(&scratch, n_classes * sizeof(double)))
    poll(scratch, node.n_rows + n_classes)
    return fabs(counted.errors) >= tolerance()


cdef const Candidate* search_held_rows(
    const C45Data* data, HistogramPool* pool, LinkedNode* node, Scratch scratch
) except NULL nogil:
    """Give a new node its split and children, if it has any. The candidates last until `scratch` is used again."""
    cdef Candidate* candidates = <Candidate*>take_zeros(&scratch, data.matrix.n_features * sizeof(Candidate))
    cdef const Rows* held = &node.held
    cdef Node* base = &node.base
    cdef NodeStats stats
    cdef bint is_blank = base.histogram.cells == NULL and held.weights == NULL and held.n >= data.min_stored_rows
    if is_blank:
        take_histogram(pool, &base.histogram)
    gather_weighted(data.targets, held.rows, held.weights, held.n, node.weight, &scratch, &stats)
    cdef C45Search search = C45Search(
        data.matrix, &data.params, &stats, node.weight, base.histogram, is_blank, node.constant_lanes
    )
    if find_c45_split(&search, candidates, scratch, &base.split):
        node.children = new_nodes(data, node, base.split.rule.n_branches)
        node.n_children = base.split.rule.n_branches
    return candidates


cdef int subtract_sibling(
    const C45Data* data, const LinkedNode* sibling, const LinkedNode* heir, Scratch scratch
) except -1 nogil:
    cdef const BinMatrix* matrix = data.matrix
    cdef int64_t g, n = count_known(sibling)
    cdef NodeStats stats
    cdef Histogram histogram
    gather_weighted(data.targets, sibling.parent.held.rows + sibling.base.start, NULL, n, n, &scratch, &stats)
    for g in range(matrix.n_groups):
        if is_constant_group(matrix, heir.constant_lanes, g):
            continue
        if find_kept_group(&data.params, matrix, heir.base.histogram, g, count_known(heir), &histogram):
            count_into(&matrix.groups[g], &stats.channels, stats.rows, -1, &histogram, scratch)
            poll(scratch, n * matrix.groups[g].n_lanes)
    return 0


cdef int pass_histogram(const C45Data* data, HistogramPool* pool, LinkedNode* node, Scratch scratch) except -1 nogil:
    """Gain ratio favours lopsided splits, so a child that keeps most of the rows gets the histogram, less the others.

    That needs whole rows: a node with weights counts afresh.
    """
    cdef LinkedNode* heir = NULL
    cdef int64_t i, n_rows
    if node.base.histogram.cells != NULL and count_missing(node) == 0:
        for i in range(node.n_children):
            n_rows = count_known(&node.children[i])
            if 2 * n_rows > node.held.n and n_rows >= data.min_stored_rows:
                heir = &node.children[i]
    if heir == NULL:
        return return_histogram(pool, &node.base.histogram)
    heir.base.histogram, node.base.histogram.cells = node.base.histogram, NULL
    for i in range(node.n_children):
        if &node.children[i] != heir and count_known(&node.children[i]):
            subtract_sibling(data, &node.children[i], heir, scratch)
    return 0


cdef inline int64_t count_due_rows(const LinkedNode* child) noexcept nogil:
    return count_known(child) + count_missing(child.parent) if count_known(child) else 0


cdef class LinkedHandle:
    """A node that waits to be opened or closed. It is not to be used once its parent is closed."""

    cdef LinkedNode* node
    cdef readonly int64_t n_rows


cdef LinkedHandle handle_of(LinkedNode* node, int64_t n_rows):
    cdef LinkedHandle handle = LinkedHandle()
    handle.node, handle.n_rows = node, n_rows
    return handle


cdef class LinkedTree:
    """It owns every node and all their rows, so an error anywhere leaks nothing."""

    cdef C45Data data
    cdef LinkedNode* top
    cdef Buffer terms
    cdef Problem problem
    cdef object features, settings  # Everything else that `data` points into.

    def __init__(self, Problem problem not None, settings, features):
        cdef C45Data* data = &self.data
        cdef C45Params* params = &data.params
        self.problem, self.features, self.settings = problem, features, settings
        data.matrix, data.targets = problem.data.matrix, &problem.targets
        if data.matrix.has_coarse_groups:
            raise ValueError("C4.5 needs a table without coarse groups")
        data.min_stored_rows, data.pruning = problem.growth_params.min_stored_rows, settings.pruning._asdict()
        if settings.costs is not None:
            data.regrets = <double*>data_of(settings.costs.regrets, cnp.NPY_FLOAT64)
            data.stakes = <double*>data_of(settings.costs.stakes, cnp.NPY_FLOAT64)
        data.first_codes = <int64_t*>data_of(features.first_codes, cnp.NPY_INT64)
        data.branch_of = <uint32_t*>data_of(features.branch_of, cnp.NPY_UINT32)
        params.min_cases = settings.min_cases
        params.min_gap, params.follows_j48 = settings.min_gap, settings.follows_j48
        params.n_classes, params.n_declared_classes = data.targets.n_classes, settings.n_declared_classes
        params.n_branches = <int64_t*>data_of(features.n_branches, cnp.NPY_INT64)
        params.is_averaged = <uint8_t*>data_of(features.is_averaged, cnp.NPY_BOOL)
        with nogil:
            self.tabulate_terms()
            self.make_root(&problem.data)

    def __dealloc__(self):
        if self.top != NULL:
            make_leaf(self.top)
            drop_rows(self.top)
        free(self.top)
        release(&self.terms)

    cdef int tabulate_terms(self) except -1 nogil:
        cdef int64_t n, n_rows = self.data.matrix.n_rows
        cdef int64_t n_terms = min(n_rows + 1, <int64_t>MAX_TERMS) if self.data.targets.weights == NULL else 1
        cdef double* terms = <double*>reserve(&self.terms, n_terms * sizeof(double))
        terms[0] = 0
        for n in range(1, n_terms):
            terms[n] = n * log2(n)
        self.data.params.terms, self.data.params.n_terms = terms, n_terms
        return 0

    cdef int make_root(self, const TrainingData* training) except -1 nogil:
        cdef const double* weights = training.targets.weights
        cdef int64_t i
        self.top = new_nodes(&self.data, NULL, 1)
        self.top.held = Rows(training.rows, NULL, training.n_rows, NULL)
        if weights != NULL:
            self.top.held.block = allocate(training.n_rows * sizeof(double))
            self.top.held.weights = <double*>self.top.held.block
            for i in range(training.n_rows):
                self.top.held.weights[i] = weights[training.rows[i]]
        return 0

    def root(self):
        return handle_of(self.top, self.problem.data.n_rows)


@cython.final
cdef class C45Worker(Worker):
    """It notes which features it has chosen for a split, even one that is then pruned."""

    cdef LinkedTree tree
    cdef const C45Data* data
    cdef HistogramPool pool
    cdef readonly object has_won
    cdef uint8_t* winners

    def __init__(self, LinkedTree tree not None, token, int64_t n_threads):
        Worker.__init__(self, token, n_threads)
        self.tree, self.data, self.pool.layout = tree, &tree.data, &tree.problem.layout
        self.has_won = np.zeros(tree.data.matrix.n_features, np.bool_)
        self.winners = <uint8_t*>data_of(self.has_won, cnp.NPY_BOOL)

    def __dealloc__(self):
        release_pool(&self.pool)

    cdef int open_node(self, LinkedNode* node, Scratch scratch) except -1 nogil:
        """Weigh its rows and, if it is new, search them. Return whether it has children to open."""
        cdef const C45Data* data = self.data
        if node.held.rows == NULL:
            receive_rows(data.targets.labels, node)
        cdef bint is_mixed = weigh_node(data, node, scratch)
        if node.is_new and is_mixed and not exceeds(2 * data.params.min_cases, node.weight):
            search_held_rows(data, &self.pool, node, scratch)
        if node.n_children:
            self.winners[node.base.split.rule.feature] = True
            divide_held_rows(data, node, False, scratch)
        pass_histogram(data, &self.pool, node, scratch)
        return node.n_children > 0

    cdef int close_node(self, LinkedNode* node, Scratch scratch) except -1 nogil:
        """Collapse and prune a node whose children are closed. Return whether it must be opened again."""
        if node.is_new:
            collapse(&self.data.pruning, node)
            node.is_new = False
        if self.data.pruning.prunes and prune(self.data, node, scratch):
            return True
        drop_rows(node)
        return False

    cdef int finish_subtree(self, LinkedNode* top, Scratch scratch) except -1 nogil:
        cdef LinkedNode* node = top
        while True:
            while self.open_node(node, scratch):
                node = node.children
            while not self.close_node(node, scratch):
                if node == top:
                    return 0
                if not is_last_child(node):
                    node += 1
                    break
                node = node.parent

    def open(self, LinkedHandle handle not None, int64_t min_rows, team=None):
        """Return its children of at least `min_rows` rows. The others it finishes."""
        cdef LinkedNode* node = handle.node
        cdef Scratch scratch = self.begin(team)
        cdef int64_t i
        with nogil:
            self.open_node(node, scratch)
        scratch = self.begin(None)
        with nogil:
            for i in range(node.n_children):
                if count_due_rows(&node.children[i]) < min_rows:
                    self.finish_subtree(&node.children[i], scratch)
        return [
            handle_of(&node.children[i], count_due_rows(&node.children[i]))
            for i in range(node.n_children)
            if count_due_rows(&node.children[i]) >= min_rows
        ]

    def close(self, LinkedHandle handle not None):
        """Prune it, once its children are finished. Return whether it raised one, and must be opened again."""
        cdef Scratch scratch = self.begin(None)
        cdef bint is_raised
        with nogil:
            is_raised = self.close_node(handle.node, scratch)
        return is_raised

    def finish(self, LinkedHandle handle not None):
        """Open and close it, and all that is below it."""
        cdef Scratch scratch = self.begin(None)
        with nogil:
            self.finish_subtree(handle.node, scratch)

    def list_candidates(self):
        """Search the root alone. By feature, the `Candidate` of each that has a split, with its final threshold."""
        cdef Scratch scratch = self.begin(None)
        cdef const Candidate* candidates
        cdef Rule rule
        cdef int32_t feature
        with nogil:
            weigh_node(self.data, self.tree.top, scratch)
            candidates = search_held_rows(self.data, &self.pool, self.tree.top, scratch)
        listed = {}
        for feature in range(self.data.matrix.n_features):
            if candidates[feature].information > 0:
                rule.feature, rule.threshold = feature, NAN
                if not group_of(self.data.matrix, feature).is_categorical:
                    lower_threshold(self.data.matrix, candidates[feature].threshold, &rule)
                listed[feature] = dict(candidates[feature], threshold=rule.threshold)
        return listed

    def log_tree(self):
        """The Log of the finished tree."""
        cdef Scratch scratch = self.begin(None)
        cdef Log log = Log()
        with nogil:
            log_tree(&log.records, self.tree.top, self.data.targets.n_classes, scratch)
        return log
