"""Look at the root of a problem a feature at a time, with the search that growth uses."""

cimport numpy as cnp
from libc.stdint cimport INT32_MAX, UINT32_MAX, int32_t, int64_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from fasttree._kernels.bins.matrix cimport BinMatrix
from fasttree._kernels.bins.partition cimport Rule, place_threshold, release_rule
from fasttree._kernels.bins.sparse cimport has_sparse_features, is_sparse, missing_code, zero_code
from fasttree._kernels.common.arrays cimport data_of, new_array
from fasttree._kernels.common.types cimport row_t
from fasttree._kernels.common.workspace cimport Scratch, Worker, take, take_zeros
from fasttree._kernels.criteria.criterion cimport FREE_CATEGORIES, NodeStats
from fasttree._kernels.criteria.stats cimport Share, Summary, score_unit
from fasttree._kernels.grow.nodes cimport Node, NodeHandle, divide_rows, log_node, open_root, start_children
from fasttree._kernels.grow.problem cimport Problem
from fasttree._kernels.grow.records cimport Log, Records
from fasttree._kernels.histogram.histogram cimport (
    HistogramLayout, StoredHistogram, clear_stored, count_stored, padded, stored_bytes
)
from fasttree._kernels.split.find cimport find_split, score_thresholds
from fasttree._kernels.split.held cimport HeldColumn, HeldColumns, hold_columns, single_out, weight_of
from fasttree._kernels.split.search cimport Features, Search, Split

cnp.import_array()

MAX_UNPENALISED_CODES = FREE_CATEGORIES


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


cdef int measure_dense_branches(
    const Search* search, const double* row_weights, Scratch scratch, Rule* rule, int64_t* sizes, double* weights
) except -1 nogil:
    """Settle the rule's threshold, and find the size and the weight of each branch. The weights come in as zeros."""
    cdef int64_t i, branch, n = search.stats.n_rows
    cdef row_t* rows = <row_t*>memcpy(take(&scratch, 2 * n * sizeof(row_t)), search.stats.rows, n * sizeof(row_t))
    divide_rows(search.matrix, search.params, rows, rows + n, n, scratch, rule, sizes)
    for branch in range(rule.n_branches):
        for i in range(sizes[branch]):
            weights[branch] += 1 if row_weights == NULL else row_weights[rows[i]]
        rows += sizes[branch]
    return 0


cdef int measure_sparse_branches(
    const Search* search, Scratch scratch, Rule* rule, int64_t* sizes, double* weights
) except -1 nogil:
    """The same from the entries of the one held column. The branch with the zeros has all that the other lacks."""
    cdef const NodeStats* stats = search.stats
    cdef const HeldColumn* column = search.held.columns
    cdef uint32_t code, zero = zero_code(search.matrix, rule.feature)
    cdef uint32_t missing = missing_code(search.matrix, rule.feature)
    cdef uint32_t next_code = zero if zero > rule.code and column.n_rows < stats.n_distinct_rows else UINT32_MAX
    cdef int64_t i, row, n_rows = 0
    cdef bint zero_branch = zero > rule.code
    cdef double weight = 0, unit = 1 if search.held.weights == NULL else 1 / stats.scale.weight
    for i in range(column.n_entries):
        code, row = column.entries[i] >> 32, <uint32_t>column.entries[i]
        if code > rule.code:
            next_code = min(next_code, code)
        if (not rule.missing_left if code == missing else code > rule.code) != zero_branch:
            n_rows, weight = n_rows + search.held.rows[row].copies, weight + weight_of(search.held, row)
    sizes[zero_branch], sizes[not zero_branch] = stats.n_rows - n_rows, n_rows
    weights[zero_branch], weights[not zero_branch] = (stats.weight - weight) * unit, weight * unit
    return place_threshold(search.matrix, next_code, NULL, stats.n_rows, scratch, rule)


cdef int log_stump(
    const Search* search, const double* row_weights, Node* root, Scratch scratch, Records* records
) except -1 nogil:
    cdef int64_t branch, n_branches = root.split.rule.n_branches
    cdef int64_t* sizes = <int64_t*>take(&scratch, n_branches * sizeof(int64_t))
    cdef double* weights = <double*>take_zeros(&scratch, n_branches * sizeof(double))
    cdef Node* children = <Node*>take_zeros(&scratch, n_branches * sizeof(Node))
    cdef Summary blank = Summary(0, 0, <Share*>take(&scratch, 0), 0, False, 0, 0, 0)
    if search.held == NULL:
        measure_dense_branches(search, row_weights, scratch, &root.split.rule, sizes, weights)
    else:
        measure_sparse_branches(search, scratch, &root.split.rule, sizes, weights)
    log_node(records, 0, root, &blank, search.stats.n_rows)
    start_children(records, search.params, root, sizes, children)
    for branch in range(n_branches):
        blank.weight = weights[branch]
        log_node(records, 0, &children[branch], &blank, sizes[branch])
    return 0
