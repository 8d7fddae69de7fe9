"""Data-parallel growth: each shard builds histograms of its own rows, and splits are found on their sum.

Both sides number the nodes in the order in which they are made.
"""

cimport numpy as cnp
from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memset

from operator import attrgetter

import numpy as np

from fasttree._kernels.bins.matrix cimport BinMatrix
from fasttree._kernels.bins.partition cimport Rule, Segment, partition, place_threshold, route_codes
from fasttree._kernels.common.arrays cimport data_of, new_array
from fasttree._kernels.common.buffers cimport Buffer, append, release
from fasttree._kernels.common.types cimport row_t
from fasttree._kernels.common.workspace cimport Scratch, Worker, empty_scratch, take, take_zeros
from fasttree._kernels.criteria.criterion cimport NodeStats, Scale
from fasttree._kernels.criteria.stats cimport (
    NodeTotals, Summary, Targets, add_class_counts, clip_prediction, count_fields, fit_scale_to_totals, gather_channels,
    has_only_counts, measure_part, prepare_from_totals, quantise_channels, summarise_totals
)
from fasttree._kernels.grow.nodes cimport Node, NodeHandle, log_node, may_split, start_children
from fasttree._kernels.grow.problem cimport Problem, TrainingData
from fasttree._kernels.grow.records cimport Log
from fasttree._kernels.histogram.histogram cimport StoredHistogram, count_stored, list_stored_runs, rows_in
from fasttree._kernels.histogram.occupied cimport FeatureHistogram, add_bin, sums_of
from fasttree._kernels.split.find cimport FeatureSampler, find_split
from fasttree._kernels.split.search cimport Search, SplitParams, all_features, find_feature_bins

cnp.import_array()


cdef struct Span:
    # One piece's part of a node, in that piece's row list.
    int64_t start
    int64_t n_rows


cdef tuple pack_rule(const Rule* rule):
    """What it takes to partition binned rows."""
    categories = None if rule.categories == NULL else (<char*>rule.categories)[: rule.n_listed * sizeof(uint32_t)]
    segments = None if rule.segments == NULL else (<char*>rule.segments)[: rule.n_listed * sizeof(Segment)]
    return rule.feature, rule.n_branches, rule.missing_branch, rule.missing_left, rule.code, categories, segments


cdef int unpack_rule(tuple packed, Rule* rule) except -1:
    """The rule's lists stay those of `packed`."""
    feature, n_branches, missing_branch, missing_left, code, categories, segments = packed
    rule[0] = Rule(feature, n_branches, missing_branch, missing_left, code, False, NAN, NULL, NULL, 0)
    if categories is not None:
        rule.categories, rule.n_listed = <uint32_t*><char*>categories, len(categories) // sizeof(uint32_t)
    if segments is not None:
        rule.segments, rule.n_listed = <Segment*><char*>segments, len(segments) // sizeof(Segment)
    return 0


cdef class ShardWorker(Worker):
    """The side that has rows. Each piece of its shard is a Problem."""

    cdef list problems
    cdef Problem longest  # All pieces have its parameters, and borrow its spare rows.
    cdef Buffer pieces  # Of pointers to their TrainingData.
    cdef Buffer spans  # [node][piece]
    cdef int64_t n_pieces

    def __init__(self, list problems, token):
        cdef Problem problem
        Worker.__init__(self, token)
        self.problems, self.n_pieces, self.longest = problems, len(problems), max(problems, key=attrgetter("n_rows"))
        for problem in problems:
            (<TrainingData**>append(&self.pieces, sizeof(TrainingData*)))[0] = &problem.data
            (<Span*>append(&self.spans, sizeof(Span)))[0] = Span(0, problem.data.n_rows)

    def __dealloc__(self):
        release(&self.pieces)
        release(&self.spans)

    cdef inline const TrainingData* data_at(self, int64_t piece) noexcept nogil:
        return (<TrainingData**>self.pieces.block)[piece]

    cdef inline Span* span_of(self, int64_t number, int64_t piece) noexcept nogil:
        return <Span*>self.spans.block + number * self.n_pieces + piece

    cdef inline row_t* rows_of(self, int64_t number, int64_t piece) noexcept nogil:
        return self.data_at(piece).rows + self.span_of(number, piece).start

    def divide(self, int64_t number, tuple packed_rule):
        """Carry out a split that `SplitFinder.divide` has described."""
        cdef Scratch scratch = self.begin(None)
        cdef int64_t piece, branch, first_child = self.spans.size // (self.n_pieces * sizeof(Span))
        cdef row_t* spare = self.longest.data.spare_rows
        cdef const TrainingData* data
        cdef Span span
        cdef Rule rule
        unpack_rule(packed_rule, &rule)
        cdef int64_t* sizes = <int64_t*>take(&scratch, rule.n_branches * sizeof(int64_t))
        append(&self.spans, rule.n_branches * self.n_pieces * sizeof(Span))
        with nogil:
            for piece in range(self.n_pieces):
                span = self.span_of(number, piece)[0]
                if span.n_rows:
                    data = self.data_at(piece)
                    partition(data.matrix, &rule, data.rows + span.start, spare, span.n_rows, scratch, sizes)
                else:
                    memset(sizes, 0, rule.n_branches * sizeof(int64_t))
                for branch in range(rule.n_branches):
                    self.span_of(first_child + branch, piece)[0] = Span(span.start, sizes[branch])
                    span.start += sizes[branch]

    def measure(self, int64_t number, totals):
        """Fill totals[piece, field], which come in as zeros."""
        cdef Scratch scratch = self.begin(None)
        cdef double* fields = <double*>data_of(totals, cnp.NPY_FLOAT64)
        cdef int64_t piece, n_rows, n_fields = count_fields(&self.longest.targets)
        with nogil:
            for piece in range(self.n_pieces):
                n_rows = self.span_of(number, piece).n_rows
                if n_rows:
                    measure_part(
                        self.data_at(piece).targets, &self.longest.split_params.leaf, self.rows_of(number, piece),
                        n_rows, scratch, <NodeTotals*>(fields + piece * n_fields)
                    )

    def count(self, int64_t number, tuple node_scale, histogram):
        """Add the node's rows to a histogram that starts on a cache line. In one scale, all sums are exact."""
        cdef StoredHistogram stored = StoredHistogram(&self.longest.layout, <char*>data_of(histogram, cnp.NPY_UINT8))
        cdef bytes centres = node_scale[1]
        cdef Scale scale = Scale(node_scale[0], <double*><char*>centres, node_scale[2], 0)
        cdef const TrainingData* data
        cdef int64_t piece, n_rows
        cdef NodeStats stats
        cdef Scratch scratch
        with nogil:
            for piece in range(self.n_pieces):
                data, n_rows = self.data_at(piece), self.span_of(number, piece).n_rows
                if n_rows:
                    scratch = empty_scratch(&self.space)
                    gather_channels(data.targets, self.rows_of(number, piece), n_rows, &scale, False, &scratch, &stats)
                    quantise_channels(&stats)
                    count_stored(data.matrix, &stats.channels, stats.rows, 0, n_rows, 1, stored, scratch)

    def list_rows(self, list numbers, int64_t piece):
        """One piece's rows in some nodes, without repeats, and where each node's start and the last one's end."""
        cdef int64_t i, k, n_listed = 0
        cdef const row_t* own
        for number in numbers:
            n_listed += self.span_of(number, piece).n_rows
        rows, bounds = new_array(n_listed, cnp.NPY_UINT32), new_array(len(numbers) + 1, cnp.NPY_INT64)
        cdef row_t* listed = <row_t*>data_of(rows, cnp.NPY_UINT32)
        bounds[0] = n_listed = 0
        for k, number in enumerate(numbers):
            own = self.rows_of(number, piece)
            for i in range(self.span_of(number, piece).n_rows):
                listed[n_listed] = own[i]
                n_listed += i == 0 or own[i] != own[i - 1]
            bounds[k + 1] = n_listed
        return rows[:n_listed], bounds


cdef class ShardedNode(NodeHandle):
    """Its start and stop are those that it would have if all rows were in one list."""

    cdef readonly int64_t number
    cdef readonly object totals  # If its parent's histogram tells them, and else None.
    cdef bytes centres  # Those of its scale.
    # By branch, once it has a split.
    cdef object child_sizes
    cdef object child_totals

    @property
    def depth(self):
        return self.node.depth

    @property
    def seed(self):
        return self.node.seed

    @property
    def scale(self):
        """For `ShardWorker.count`."""
        return self.node.scale.weight, self.centres or b"", self.node.scale.target

    @property
    def place(self):
        """For the NodeHandle at the root of its subtree."""
        return self.node.parent, self.node.branch, self.node.depth, self.node.lower, self.node.upper


cdef double* add_up_node(const Search* search, Scratch* scratch) except NULL nogil:
    """Any one feature's bins add up to the channels' totals."""
    cdef double* sums = <double*>take_zeros(scratch, search.stats.channels.n * sizeof(double))
    cdef FeatureHistogram bins
    cdef int64_t bin
    find_feature_bins(search, 0, scratch, &bins)
    for bin in range(bins.n):
        add_bin(&bins, bin, 1, sums)
    return sums


cdef int size_children(const Search* search, const Targets* targets, Scratch scratch, ShardedNode handle) except -1:
    """Send the bins of the split's feature to its branches, and settle its threshold."""
    cdef Rule* rule = &handle.node.split.rule
    cdef FeatureHistogram bins
    cdef int64_t bin
    find_feature_bins(search, rule.feature, &scratch, &bins)
    cdef int32_t* branches = <int32_t*>take(&scratch, bins.n * sizeof(int32_t))
    cdef int64_t next_code = route_codes(search.matrix, rule, bins.codes, bins.n, branches)
    place_threshold(search.matrix, next_code, NULL, 0, scratch, rule)

    handle.child_sizes = np.zeros(rule.n_branches, np.int64)
    cdef int64_t* sizes = <int64_t*>data_of(handle.child_sizes, cnp.NPY_INT64)
    for bin in range(bins.n):
        sizes[branches[bin]] += <int64_t>rows_in(&search.stats.channels, sums_of(&bins, bin))
    if not has_only_counts(targets) or targets.repeats_rows:
        return 0

    handle.child_totals = np.zeros((rule.n_branches, count_fields(targets)))
    cdef double* fields = <double*>data_of(handle.child_totals, cnp.NPY_FLOAT64)
    for bin in range(bins.n):
        add_class_counts(
            search.stats, sums_of(&bins, bin), <NodeTotals*>(fields + branches[bin] * count_fields(targets))
        )
    return 0


cdef class SplitFinder(Worker):
    """The side that has no rows. Its Problem has the table's bins, and it logs every node that it searches."""

    cdef Problem problem
    cdef FeatureSampler sampler
    cdef int64_t n_children
    cdef readonly Log log

    def __init__(self, Problem problem not None, token):
        Worker.__init__(self, token)
        self.problem, self.log = problem, Log()

    def __dealloc__(self):
        release(&self.sampler.memory)

    def list_runs(self):
        """A histogram's stretches of counts and of real sums, as (first byte, end, type)."""
        return list_stored_runs(self.problem.data.matrix, &self.problem.layout, has_only_counts(&self.problem.targets))

    def may_split(self, ShardedNode handle not None):
        return may_split(&self.problem.growth_params, &handle.node)

    def rescale(self, ShardedNode handle not None, merged):
        """Give a node that is to be searched a scale of its own, if it needs one. It must then be counted anew."""
        cdef const NodeTotals* totals = <NodeTotals*>data_of(merged, cnp.NPY_FLOAT64)
        cdef Scale* scale = &handle.node.scale
        if not (self.may_split(handle) and fit_scale_to_totals(&self.problem.targets, totals, scale)):
            return False
        if scale.centres != NULL:  # Its descendants need them after the totals are gone.
            handle.centres = (<const char*>scale.centres)[: self.problem.targets.n_outputs * sizeof(double)]
            scale.centres = <double*><char*>handle.centres
        return True

    def search(self, ShardedNode handle not None, merged, histogram):
        """Log the node, and return whether it has a split. One that may not split needs no histogram."""
        cdef const NodeTotals* totals = <NodeTotals*>data_of(merged, cnp.NPY_FLOAT64)
        cdef const BinMatrix* matrix = self.problem.data.matrix
        cdef const Targets* targets = &self.problem.targets
        cdef const SplitParams* params = &self.problem.split_params
        cdef Scratch scratch = self.begin(None)
        cdef Node* node = &handle.node
        cdef NodeStats stats
        cdef Summary summary
        if totals.n_rows != node.stop - node.start:
            raise RuntimeError("The table changed while a tree was being fitted to it.")
        summarise_totals(targets, totals, &node.scale, &scratch, &stats, &summary)
        if params.leaf.monotonic_cst != NULL:
            clip_prediction(targets, node.lower, node.upper, &summary)
        log_node(&self.log.records, 0, node, &summary, stats.n_distinct_rows)
        if summary.is_pure or not self.may_split(handle):
            return False

        cdef StoredHistogram stored = StoredHistogram(&self.problem.layout, <char*>data_of(histogram, cnp.NPY_UINT8))
        cdef Search search = Search(
            matrix, &stats, stored, params, all_features(matrix), node.seed, &node.constants, NULL
        )
        with nogil:
            prepare_from_totals(
                targets, &params.leaf, node.lower, node.upper, totals, add_up_node(&search, &scratch), &stats
            )
            find_split(&search, &self.sampler, scratch, &node.split)
        if node.split.score < 0:
            return False
        node.decrease = node.split.score * node.split.divisor * stats.gain_unit
        size_children(&search, targets, scratch, handle)
        return True

    def divide(self, ShardedNode handle not None):
        """Log a node's split. Return its rule, for `ShardWorker.divide`, and its children."""
        cdef Scratch scratch = self.begin(None)
        cdef const int64_t* sizes = <int64_t*>data_of(handle.child_sizes, cnp.NPY_INT64)
        cdef int64_t branch, n_branches = handle.node.split.rule.n_branches
        cdef Node* nodes = <Node*>take_zeros(&scratch, n_branches * sizeof(Node))
        cdef ShardedNode child
        packed_rule, children = pack_rule(&handle.node.split.rule), []
        start_children(&self.log.records, &self.problem.split_params, &handle.node, sizes, nodes)
        for branch in range(n_branches):
            self.n_children += 1
            child = ShardedNode.__new__(ShardedNode)
            child.node, child.number, child.centres = nodes[branch], self.n_children, handle.centres
            child.totals = None if handle.child_totals is None else handle.child_totals[branch]
            children.append(child)
        return packed_rule, children
