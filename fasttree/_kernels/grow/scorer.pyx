"""Look at the root of a problem a feature at a time, with the search that growth uses."""

cimport numpy as cnp
from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from fasttree._kernels.bins.matrix cimport BinMatrix
from fasttree._kernels.bins.partition cimport release_rule
from fasttree._kernels.bins.sparse cimport has_sparse_features, is_sparse
from fasttree._kernels.common.arrays cimport data_of, new_array
from fasttree._kernels.common.types cimport row_t
from fasttree._kernels.common.workspace cimport Scratch, Worker, take, take_zeros
from fasttree._kernels.criteria.criterion cimport NodeStats
from fasttree._kernels.criteria.stats cimport Share, Summary, score_unit
from fasttree._kernels.grow.nodes cimport Node, NodeHandle, divide_held_rows, log_node, open_root, start_children
from fasttree._kernels.grow.problem cimport Problem
from fasttree._kernels.grow.records cimport Log, Records
from fasttree._kernels.histogram.histogram cimport (
    HistogramLayout, StoredHistogram, clear_stored, count_stored, padded, stored_bytes
)
from fasttree._kernels.split.find cimport find_split, score_thresholds
from fasttree._kernels.split.held cimport HeldColumns, hold_columns, single_out
from fasttree._kernels.split.search cimport Features, Search, Split

cnp.import_array()


cdef class FeatureScorer(Worker):
    """Several threads may each have one for the same problem.

    A score is the gain for each unit of weight, or the gain ratio.
    """

    cdef Problem problem
    cdef int64_t max_histogram_bytes
    cdef NodeStats stats
    cdef Summary summary
    cdef int32_t* ranks
    cdef HeldColumns* held
    cdef Scratch after_root
    # The group at hand, its histogram if it has one, and the memory beyond that.
    cdef int32_t group
    cdef int64_t offset
    cdef HistogramLayout layout
    cdef StoredHistogram histogram
    cdef Scratch scratch

    def __init__(self, Problem problem not None, token, int64_t max_histogram_bytes):
        cdef int32_t feature
        Worker.__init__(self, token)
        self.problem, self.max_histogram_bytes, self.after_root = problem, max_histogram_bytes, self.begin(None)
        self.ranks = <int32_t*>take(&self.after_root, problem.data.matrix.n_features * sizeof(int32_t))
        for feature in range(problem.data.matrix.n_features):
            self.ranks[feature] = feature
        with nogil:
            open_root(&problem.data, &problem.split_params, &self.after_root, &self.stats, &self.summary)
            if has_sparse_features(problem.data.matrix) and not self.summary.is_pure:
                hold_columns(problem.data.matrix, &self.stats, 1, self.after_root, &self.held)
        self.scratch = self.after_root

    def __dealloc__(self):
        free(self.held)

    @property
    def tie(self):
        """Scores closer than this are equal."""
        return self.stats.tie * score_unit(&self.stats, &self.summary)

    def load_group(self, int32_t g):
        """Turn to one of the table's groups, and count it if the searches can share a histogram."""
        cdef const BinMatrix* matrix = self.problem.data.matrix
        cdef const NodeStats* stats = &self.stats
        self.group, self.scratch, self.histogram = g, self.after_root, StoredHistogram(&self.layout, NULL)
        self.layout = HistogramLayout(
            g, g + 1, &self.offset, padded(matrix.groups[g].n_codes), self.problem.layout.n_slots
        )
        cdef bint is_too_large = stored_bytes(&self.layout) > self.max_histogram_bytes
        if self.summary.is_pure or self.problem.layout.offsets[g] < 0 or is_too_large:
            return
        with nogil:
            self.histogram.cells = <char*>take(&self.scratch, stored_bytes(&self.layout))
            clear_stored(matrix, &stats.channels, self.histogram)
            count_stored(matrix, &stats.channels, stats.rows, 0, stats.n_rows, 1, self.histogram, self.scratch)

    cdef Search search_of(self, int32_t first, int32_t stop) noexcept nogil:
        """Of the group's features from one number to another."""
        cdef Features features = Features(self.ranks, first, stop, &self.group, 1)
        return Search(
            self.problem.data.matrix, &self.stats, self.histogram, &self.problem.split_params, features, 0, NULL, NULL
        )

    def split_by(self, int32_t feature):
        """A feature's best score and the log of that stump, whose nodes have only their sizes and weights; or None.

        A dense feature's group must be loaded.
        """
        cdef HeldColumns alone
        cdef Search search = self.search_of(feature, feature + 1)
        cdef Log log = Log()
        cdef NodeHandle root = NodeHandle(self.stats.n_rows, 0)
        if self.summary.is_pure:
            return None
        if is_sparse(search.matrix, feature):
            single_out(self.held, feature, &alone)
            search.held, search.features.n_groups = &alone, 0
        with nogil:
            find_split(&search, NULL, self.scratch, &root.node.split)
            if root.node.split.score >= 0:
                log_stump(&search, self.problem.targets.weights, &root.node, self.scratch, &log.records)
        if root.node.split.score < 0:
            return None
        return root.node.split.score * score_unit(&self.stats, &self.summary), log

    def score_thresholds(self, int32_t feature):
        """Every legal threshold of a numeric feature, and its score with missing values on the better side."""
        cdef Search search = self.search_of(feature, feature + 1)
        cdef Scratch scratch = self.scratch
        cdef double* thresholds
        cdef double* scores
        cdef int64_t n
        with nogil:
            n = score_thresholds(&search, feature, self.summary.is_pure, &scratch, &thresholds, &scores)
        return copy_doubles(thresholds, n), copy_doubles(scores, n) * score_unit(&self.stats, &self.summary)

    def best_score(self, int64_t n_rounds=1):
        """That of the whole group. A benchmark may ask for the search to be repeated."""
        cdef Search search = self.search_of(0, INT32_MAX)
        cdef Split split
        cdef int64_t _
        if self.histogram.cells == NULL:
            raise ValueError("the group has no histogram, so a search would count its rows too")
        with nogil:
            for _ in range(n_rounds):
                try:
                    find_split(&search, NULL, self.scratch, &split)
                finally:
                    release_rule(&split.rule)
        return split.score * score_unit(&self.stats, &self.summary)


cdef copy_doubles(const double* values, int64_t n):
    copy = new_array(n, cnp.NPY_FLOAT64)
    memcpy(data_of(copy, cnp.NPY_FLOAT64), values, n * sizeof(double))
    return copy


cdef int log_stump(
    const Search* search, const double* weights, Node* root, Scratch scratch, Records* records
) except -1 nogil:
    cdef int64_t i, branch, n = search.stats.n_rows, n_branches = root.split.rule.n_branches
    cdef row_t* rows = <row_t*>memcpy(take(&scratch, 2 * n * sizeof(row_t)), search.stats.rows, n * sizeof(row_t))
    cdef int64_t* sizes = <int64_t*>take(&scratch, n_branches * sizeof(int64_t))
    cdef Node* children = <Node*>take_zeros(&scratch, n_branches * sizeof(Node))
    cdef Summary blank = Summary(0, 0, <Share*>take(&scratch, 0), 0, False, 0, 0, 0)
    divide_held_rows(search.matrix, search.params, search.held, rows, rows + n, n, scratch, &root.split.rule, sizes)
    log_node(records, 0, root, &blank, n)
    start_children(records, search.params, root, sizes, children)
    for branch in range(n_branches):
        blank.weight = 0
        for i in range(children[branch].start, children[branch].stop):
            blank.weight += 1 if weights == NULL else weights[rows[i]]
        log_node(records, 0, &children[branch], &blank, sizes[branch])
    return 0
