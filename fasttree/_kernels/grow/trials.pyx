"""Try splits without making them: divide a copy of a node's rows, and add up what greedy growth then gains."""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN, ceil, isnan
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from heapq import nlargest
from operator import attrgetter

import numpy as np

from fasttree._kernels.bins.gather cimport FeatureValues, read_feature
from fasttree._kernels.bins.matrix cimport BinMatrix, FeatureGroup, group_of, lane_of, take_rows
from fasttree._kernels.bins.partition cimport (
    Rule, Segment, cut_at, has_threshold, midway, partition, release_rule, send_missing
)
from fasttree._kernels.bins.sparse cimport has_sparse_features, is_sparse
from fasttree._kernels.common.arrays cimport data_of, new_array
from fasttree._kernels.common.buffers cimport CACHE_LINE, aligned, allocate
from fasttree._kernels.common.seeds cimport derive_seed, draw_below
from fasttree._kernels.common.types cimport row_t
from fasttree._kernels.common.workspace cimport Scratch, Worker, take, take_zeros
from fasttree._kernels.criteria.criterion cimport (
    NodeStats, Scale, direction_of, divisor_of, split_gain, sums_keep_order, weight_in
)
from fasttree._kernels.criteria.stats cimport Summary, Targets, end_of_class, take_targets
from fasttree._kernels.grow.nodes cimport (
    Growth, Node, NodeHandle, TreeWorker, may_split, open_root, push_children, release_node, release_stack,
    search_node, start_children, start_root
)
from fasttree._kernels.grow.problem cimport GrowthParams, Problem, TrainingData
from fasttree._kernels.grow.records cimport Records
from fasttree._kernels.histogram.histogram cimport add_up_marked, return_histogram, stored_bytes, take_histogram
from fasttree._kernels.split.find cimport find_split, gain_of_rows
from fasttree._kernels.split.held cimport HeldColumns, find_held, single_out
from fasttree._kernels.split.search cimport Features, Search, Split, SplitParams, clear_split

cnp.import_array()

BY_DECREASE = attrgetter("decrease")


cdef struct Trial:
    # A searched node that owns its rows, and the limits that it grows under.
    TrainingData data
    SplitParams split_params
    GrowthParams params
    Node node
    NodeStats stats  # Valid if the node has a split.
    bint is_sample
    double share  # Of the rows that it stands for.
    double hits


cdef struct Outcome:
    # What some splits bring about, in the caller's units.
    double decrease
    double hits


cdef class Candidate:
    """A split that one node might take. Its `decrease` is negative until it is known, or if the split is illegal."""

    cdef Split split
    cdef readonly double decrease
    cdef bint is_cut  # Its threshold is one of the node's values, and is yet to be moved midway to the next.

    def __dealloc__(self):
        release_rule(&self.split.rule)

    @property
    def feature(self):
        return self.split.rule.feature

    @property
    def missing_left(self):
        return self.split.rule.missing_left


cdef int copy_split(const Split* source, Split* copy) except -1 nogil:
    cdef const Rule* rule = &source.rule
    cdef size_t size = rule.n_listed * (sizeof(uint32_t) if rule.segments == NULL else sizeof(Segment))
    copy[0] = source[0]
    copy.rule.categories, copy.rule.segments = NULL, NULL
    if rule.categories != NULL:
        copy.rule.categories = <uint32_t*>memcpy(allocate(size), rule.categories, size)
    if rule.segments != NULL:
        copy.rule.segments = <Segment*>memcpy(allocate(size), rule.segments, size)
    return 0


cdef inline int copy_node(const Node* source, const Split* split, Node* copy) except -1 nogil:
    """With this split or none, and without the memory that the source owns."""
    copy[0] = source[0]
    copy.histogram.cells, copy.held = NULL, NULL
    clear_split(&copy.split, 0, 0)
    return 0 if split == NULL else copy_split(split, &copy.split)


cdef Candidate new_candidate(int32_t feature):
    cdef Candidate candidate = Candidate.__new__(Candidate)
    clear_split(&candidate.split, feature, 0)
    candidate.decrease = -1
    return candidate


cdef const BinMatrix* close_bins(const BinMatrix* matrix, Scratch* scratch) except NULL nogil:
    """A view in which searches try only the bins' edges."""
    cdef BinMatrix* view = <BinMatrix*>memcpy(take(scratch, sizeof(BinMatrix)), matrix, sizeof(BinMatrix))
    cdef int64_t g, n_groups = matrix.n_groups + has_sparse_features(matrix)
    cdef FeatureGroup* groups = <FeatureGroup*>take(scratch, n_groups * sizeof(FeatureGroup))
    for g in range(n_groups):
        groups[g] = matrix.groups[g]
        groups[g].is_coarse = False
    view.groups, view.has_coarse_groups = groups, False
    return view


cdef row_t* draw_rows(const TrainingData* data, int64_t n, Scratch* scratch) except NULL nogil:
    """One from each of n equal stretches. The rows are in order of class, so each class keeps its share."""
    cdef row_t* rows = <row_t*>take(scratch, n * sizeof(row_t))
    cdef int64_t i, stop, start = 0
    for i in range(n):
        stop = (i + 1) * data.n_rows // n
        rows[i], start = data.rows[start + draw_below(derive_seed(n, i), stop - start)], stop
    return rows


cdef inline void forget(Records* records) noexcept nogil:
    records.nodes.size = records.shares.size = records.splits.size = 0
    records.categories.size = records.segments.size = 0


cdef inline void turn_to(Growth* growth, const Trial* trial) noexcept nogil:
    growth.split_params, growth.params = &trial.split_params, &trial.params
    forget(growth.records)


cdef int search_trial(Growth* growth, Trial* trial, Scratch scratch, Scratch* own) except -1 nogil:
    """The statistics stay in `own`. They start from no scale, as the node does, and so suit its histogram."""
    cdef Node* node = &trial.node
    cdef Summary summary
    node.start, node.stop, node.scale, node.split.score = 0, trial.data.n_rows, Scale(0, NULL, 0, 0), -1
    trial.hits = count_hits(trial.data.targets, trial.data.rows, trial.data.n_rows)
    turn_to(growth, trial)
    if may_split(&trial.params, node):
        search_node(growth, &trial.data, node, scratch)
    if node.split.score >= 0:
        open_root(&trial.data, &trial.split_params, own, &trial.stats, &summary)
        trial.stats.limits.lower, trial.stats.limits.upper = node.lower, node.upper
    return 0


cdef int search_alone(Search search, HeldColumns* held, int32_t feature, Scratch scratch, Split* split) except -1 nogil:
    cdef int32_t group = group_of(search.matrix, feature) - search.matrix.groups
    cdef HeldColumns alone
    search.features = Features(search.features.ranks, feature, feature + 1, &group, 1)
    if is_sparse(search.matrix, feature):
        single_out(held, feature, &alone)
        search.held, search.features.n_groups = &alone, 0
    return find_split(&search, NULL, scratch, split)


cdef int partition_copy(
    const Trial* trial, const Rule* rule, Scratch* scratch, TrainingData* copy, int64_t** sizes
) except -1 nogil:
    cdef int64_t n = trial.data.n_rows
    copy[0], sizes[0] = trial.data, <int64_t*>take(scratch, rule.n_branches * sizeof(int64_t))
    copy.rows = <row_t*>memcpy(take(scratch, 2 * n * sizeof(row_t)), trial.data.rows, n * sizeof(row_t))
    copy.spare_rows = copy.rows + n
    partition(copy.matrix, rule, copy.rows, copy.spare_rows, n, scratch[0], sizes[0])
    return 0


cdef double measure_split(
    const Trial* trial, const row_t* left, int64_t n_left, Scratch scratch, Split* split
) except -2 nogil:
    """The decrease from sending some of the rows left, which are in the node's order; or -1 if a limit forbids it."""
    cdef const NodeStats* stats = &trial.stats
    cdef uint8_t* goes_left = <uint8_t*>take_zeros(&scratch, stats.n_rows)
    cdef double* sums = <double*>take(&scratch, stats.channels.n * sizeof(double))
    cdef int direction = direction_of(stats, split.rule.feature)
    cdef int64_t i, n_met = 0
    cdef double gain
    if not 0 < n_left < stats.n_rows:
        return -1
    for i in range(n_left if trial.is_sample else 0):  # Its rows are their own positions.
        goes_left[left[i]] = True
    i = 0
    while n_met < n_left and not trial.is_sample:
        goes_left[i] = stats.rows[i] == left[n_met]
        n_met, i = n_met + goes_left[i], i + 1
    if stats.criterion.is_additive:
        add_up_marked(&stats.channels, goes_left, sums)
        gain = split_gain(stats, sums)
        if gain >= 0 and direction and not sums_keep_order(stats, direction, sums, &split.middle):
            return -1
        gain *= divisor_of(stats, weight_in(stats, sums))
    else:
        gain = gain_of_rows(stats, goes_left, direction, scratch, &split.middle)
    if gain < 0 or (gain + stats.tie) * stats.gain_unit < trial.split_params.min_decrease:
        return -1
    return gain * stats.gain_unit


cdef double count_hits(const Targets* targets, const row_t* rows, int64_t n) noexcept nogil:
    """The weight of the rows that a leaf would label rightly, or 0 if the targets are not labels."""
    cdef int64_t i, stop, start = 0
    cdef double weight, most = 0
    while start < n and targets.n_classes:
        stop = end_of_class(targets.labels, rows, start, n)
        weight = stop - start if targets.weights == NULL else 0
        for i in range(start, start if targets.weights == NULL else stop):
            weight += targets.weights[rows[i]]
        most, start = max(most, weight), stop
    return most


cdef bint take_next(Growth* growth, int64_t n_splits, bint takes_best) except -1 nogil:
    """Make a node of the stack the parent, and drop those that cannot split within so many more leaves."""
    cdef Node* nodes = <Node*>growth.stack.block
    cdef int64_t i, best = -1, n = growth.stack.size // sizeof(Node)
    for i in range(n - 1, -1, -1):
        if nodes[i].split.score < 0 or nodes[i].split.rule.n_branches - 1 > n_splits:
            return_histogram(&growth.pool, &nodes[i].histogram)
            release_node(&nodes[i])
            n -= 1
            nodes[i], best = nodes[n], i if best == n else best
            growth.stack.size -= sizeof(Node)
        elif best < 0 or nodes[i].decrease > nodes[best].decrease or (
            nodes[i].decrease == nodes[best].decrease and nodes[i].start < nodes[best].start
        ):
            best = i
            if not takes_best:
                break
    if best >= 0:
        growth.parent, nodes[best] = nodes[best], nodes[n - 1]
        growth.stack.size -= sizeof(Node)
    return best >= 0


cdef int roll_out(
    Growth* growth, const Trial* trial, Split* split, double* decrease, int64_t max_splits, int64_t min_kept_rows,
    Scratch scratch, Outcome* outcomes
) except -1 nogil:
    """Fill a row of `Scout.roll_out`. Leaves are never made, since their parents' searches tell what they gain."""
    cdef Node* node = &growth.parent
    cdef Node* child
    cdef TrainingData data
    cdef int64_t* sizes
    cdef int64_t i, n_branches, n_splits = 0, most = max_splits or trial.data.n_rows
    cdef Outcome total = Outcome(0, -trial.hits)
    cdef row_t* rows
    cdef bint goes_on
    cdef Scratch own
    turn_to(growth, trial)
    partition_copy(trial, &split.rule, &scratch, &data, &sizes)
    copy_node(&trial.node, split, node)
    node.decrease = decrease[0]
    if trial.is_sample or node.decrease < 0:
        node.decrease = measure_split(trial, data.rows, sizes[0], scratch, &node.split)
    if not trial.is_sample:
        decrease[0], split.middle = node.decrease, node.split.middle
    if node.decrease < 0 or split.rule.n_branches - 1 > most:
        return 0
    if trial.node.histogram.cells != NULL:
        take_histogram(&growth.pool, &node.histogram)
        memcpy(
            aligned(node.histogram.cells),
            aligned(trial.node.histogram.cells),
            stored_bytes(growth.pool.layout) - CACHE_LINE,
        )

    while True:
        n_branches, rows, own = node.split.rule.n_branches, data.rows + node.start, scratch
        n_splits += n_branches - 1
        goes_on = n_splits < most and node.depth + 1 < trial.params.max_depth
        if node.depth > trial.node.depth and (goes_on or data.targets.n_classes):
            total.hits -= count_hits(data.targets, rows, node.stop - node.start)
            sizes = <int64_t*>take(&own, n_branches * sizeof(int64_t))
            partition(data.matrix, &node.split.rule, rows, data.spare_rows, node.stop - node.start, own, sizes)
        for i in range(n_branches if data.targets.n_classes else 0):
            total.hits += count_hits(data.targets, rows, sizes[i])
            rows += sizes[i]
        total.decrease += node.decrease
        outcomes[min(n_splits, max_splits)] = Outcome(total.decrease / trial.share, total.hits / trial.share)
        if goes_on:
            push_children(growth, &data, node, sizes, min_kept_rows, own)
        for i in range(n_branches if goes_on else 0):
            child = <Node*>(growth.stack.block + growth.stack.size) - 1 - i
            child.split.score = -1
            if may_split(growth.params, child):
                search_node(growth, &data, child, own)
        return_histogram(&growth.pool, &node.histogram)
        release_node(node)
        if not take_next(growth, most - n_splits, max_splits > 0):
            return 0


cdef class TrialNode(Worker):
    """A node with its own list of rows, which any number of scouts may try splits of at once."""

    cdef Problem problem
    cdef Trial trial
    cdef Targets targets  # A sample's.
    cdef readonly Candidate greedy  # None if the node is to be a leaf.

    def __dealloc__(self):
        release_node(&self.trial.node)

    @property
    def n_rows(self):
        return self.trial.data.n_rows

    @property
    def depth(self):
        return self.trial.node.depth

    @property
    def hits(self):
        return self.trial.hits

    @property
    def impurity(self):
        """Times its weight. Only a node with a split has it."""
        return self.trial.stats.impurity * self.trial.stats.gain_unit

    def is_sparse(self, int32_t feature):
        return is_sparse(self.trial.data.matrix, feature)

    def find_value(self, Candidate candidate not None):
        """The highest value that a threshold may send left. NaN for any other split, and in a sparse feature."""
        cdef const Rule* rule = &candidate.split.rule
        cdef const BinMatrix* matrix = self.trial.data.matrix
        cdef const FeatureGroup* group = group_of(matrix, rule.feature)
        if not has_threshold(rule) or is_sparse(matrix, rule.feature):
            return NAN
        if not isnan(rule.threshold):
            return rule.threshold
        return group.highest[group.first_bins[lane_of(matrix, rule.feature)] + rule.code]

    def cut(self, int32_t feature, double value, bint missing_left):
        """The split that sends left the rows whose values are at most this one, which is among them."""
        cdef Candidate candidate = new_candidate(feature)
        cut_at(self.trial.data.matrix, value, &candidate.split.rule)
        send_missing(&candidate.split.rule, True, missing_left)
        candidate.is_cut = True
        return candidate

    def part(self, int32_t feature, categories, bint missing_left):
        """The split that sends some categories, given in order, the other way from the rest and missing values."""
        cdef Candidate candidate = new_candidate(feature)
        cdef Rule* rule = &candidate.split.rule
        rule.categories = <uint32_t*>allocate(len(categories) * sizeof(uint32_t))
        for category in categories:
            rule.categories[rule.n_listed] = category
            rule.n_listed += 1
        send_missing(rule, True, missing_left)
        return candidate


cdef class Scout(TreeWorker):
    """One thread's handle on trial nodes. Its log is scratch space."""

    cdef TrialNode new_node(self, const Trial* model):
        cdef TrialNode node = TrialNode(None)
        node.problem, node.trial.data, node.trial.share = self.problem, self.problem.data, 1
        node.trial.split_params, node.trial.params = self.problem.split_params, self.problem.growth_params
        if model == NULL:
            start_root(node.trial.data.n_rows, 0, &node.trial.node)
        else:
            copy_node(&model.node, NULL, &node.trial.node)
        return node

    cdef TrialNode search_new(self, TrialNode node, Scratch own, Scratch scratch):
        with nogil:
            search_trial(&self.growth, &node.trial, scratch, &own)
        if node.trial.node.split.score >= 0:
            node.greedy = new_candidate(0)
            node.greedy.decrease = node.trial.node.decrease
            copy_split(&node.trial.node.split, &node.greedy.split)
        return node

    def open_root(self):
        """It borrows the problem's rows, so it must be done with before the tree is grown."""
        cdef TrialNode root = self.new_node(NULL)
        return self.search_new(root, root.begin(None), self.begin(None))

    def open_sample(self, TrialNode node not None, int64_t n):
        """A copy of n of the node's rows, under limits in proportion. It is searched at the bins' edges alone."""
        cdef TrialNode sample = self.new_node(&node.trial)
        cdef Trial* trial = &sample.trial
        cdef Scratch own = sample.begin(None)
        cdef BinMatrix matrix
        cdef double share = n / <double>node.trial.data.n_rows
        cdef int64_t i
        cdef row_t* rows
        with nogil:
            rows = draw_rows(&node.trial.data, n, &own)
            take_rows(trial.data.matrix, rows, n, &own, &matrix)
            take_targets(trial.data.targets, rows, n, &own, &sample.targets)
            for i in range(n):
                rows[i] = i
            trial.data = TrainingData(close_bins(&matrix, &own), &sample.targets, rows, NULL, n)
        trial.is_sample, trial.share = True, share
        trial.split_params.min_decrease *= share
        trial.split_params.leaf.min_weight *= share
        trial.split_params.leaf.min_rows = <int64_t>ceil(trial.split_params.leaf.min_rows * share)
        trial.params.min_rows_to_split = max(<int64_t>ceil(trial.params.min_rows_to_split * share), 2)
        return self.search_new(sample, own, self.begin(None))

    def open_children(self, TrialNode node not None, Candidate candidate not None):
        """Those of a candidate that is known to be legal."""
        cdef Scratch own, scratch = self.begin(None)
        cdef Node* parent = &self.growth.parent
        cdef int64_t branch, n_branches = candidate.split.rule.n_branches
        cdef Node* nodes = <Node*>take_zeros(&scratch, n_branches * sizeof(Node))
        cdef TrainingData data
        cdef TrialNode child
        cdef int64_t* sizes
        with nogil:
            partition_copy(&node.trial, &candidate.split.rule, &scratch, &data, &sizes)
        try:
            copy_node(&node.trial.node, &candidate.split, parent)
            start_children(self.growth.records, &node.trial.split_params, parent, sizes, nodes)
        finally:
            release_node(parent)
        children = []
        for branch in range(n_branches):
            child = self.new_node(NULL)
            own, child.trial.node, child.trial.data.n_rows = child.begin(None), nodes[branch], sizes[branch]
            child.trial.data.rows = <row_t*>take(&own, sizes[branch] * sizeof(row_t))
            memcpy(child.trial.data.rows, data.rows + nodes[branch].start, sizes[branch] * sizeof(row_t))
            children.append(self.search_new(child, own, scratch))
        return children

    def list_best(self, TrialNode node not None, int64_t n, bint opens_bins):
        """The best split of each of the n features that gain most, in order of that gain."""
        cdef Trial* trial = &node.trial
        cdef Scratch scratch = self.begin(None)
        cdef const BinMatrix* matrix = trial.data.matrix if opens_bins else close_bins(trial.data.matrix, &scratch)
        cdef int32_t* ranks = <int32_t*>take(&scratch, matrix.n_features * sizeof(int32_t))
        cdef Search search = Search(
            matrix, &trial.stats, trial.node.histogram, &trial.split_params, Features(ranks, 0, 0, NULL, 0), 0, NULL,
            NULL
        )
        cdef Candidate best = new_candidate(0)
        cdef double least = -1
        cdef int32_t feature
        for feature in range(matrix.n_features):
            ranks[feature] = feature
        found = []
        for feature in range(matrix.n_features):
            if is_sparse(matrix, feature) and find_held(trial.node.held, feature) == NULL:
                continue
            release_rule(&best.split.rule)
            with nogil:
                search_alone(search, trial.node.held, feature, scratch, &best.split)
            best.decrease = best.split.score * best.split.divisor * trial.stats.gain_unit
            if best.split.score >= 0 and best.decrease > least:
                found.append(best)
                best = new_candidate(0)
            if len(found) == 2 * n:
                found = nlargest(n, found, BY_DECREASE)
                least = found[n - 1].decrease
        return nlargest(n, found, BY_DECREASE)

    def read_values(self, TrialNode node not None, int32_t feature, int64_t n):
        """A feature's values in n of the node's rows, and those rows. A category's value is its code."""
        cdef Scratch scratch = self.begin(None)
        cdef FeatureValues found
        cdef row_t* rows
        with nogil:
            rows = draw_rows(&node.trial.data, n, &scratch)
            read_feature(node.trial.data.matrix, feature, rows, n, &scratch, &found)
        values, drawn = new_array(n, cnp.NPY_FLOAT64), new_array(n, cnp.NPY_UINT32)
        memcpy(data_of(values, cnp.NPY_FLOAT64), found.values, n * sizeof(double))
        memcpy(data_of(drawn, cnp.NPY_UINT32), rows, n * sizeof(row_t))
        return values, drawn

    def roll_out(self, TrialNode node not None, list candidates, int64_t max_splits, int64_t min_kept_rows):
        """[candidate, n]: the outcome of it and the best-first splits after it, once they have added n leaves.

        An outcome is decrease + hits * 1j, and a sample's is scaled up to its node. It is -inf for an n that the splits
        pass over, and throughout for an illegal candidate. With `max_splits` of 0, they go on to the greatest depth.
        """
        cdef Scratch scratch = self.begin(None)
        cdef Candidate candidate
        table = np.full((len(candidates), max_splits + 1), -INFINITY, np.complex128)
        cdef Outcome* outcomes = <Outcome*>data_of(table, cnp.NPY_COMPLEX128)
        for candidate in candidates:
            try:
                with nogil:
                    roll_out(
                        &self.growth, &node.trial, &candidate.split, &candidate.decrease, max_splits, min_kept_rows,
                        scratch, outcomes
                    )
            finally:
                release_stack(&self.growth)
            outcomes += max_splits + 1
        return table

    def impose(self, NodeHandle handle not None, Candidate candidate not None):
        """Give a searched node of the tree the split that was chosen for its rows."""
        cdef Node* node = &handle.node
        cdef Scratch scratch = self.begin(None)
        release_rule(&node.split.rule)
        copy_split(&candidate.split, &node.split)
        if candidate.is_cut:
            with nogil:
                settle_cut(&self.problem.data, node, scratch)


cdef int settle_cut(const TrainingData* data, Node* node, Scratch scratch) except -1 nogil:
    """Leave the rule as a search would have: its threshold between two values, and missing values seen or not."""
    cdef Rule* rule = &node.split.rule
    cdef FeatureValues found
    cdef double above = NAN
    cdef bint has_missing = False
    cdef int64_t i
    read_feature(data.matrix, rule.feature, data.rows + node.start, node.stop - node.start, &scratch, &found)
    for i in range(found.n):
        has_missing |= isnan(found.values[i])
        if found.values[i] > rule.threshold and not found.values[i] >= above:
            above = found.values[i]
    send_missing(rule, has_missing, rule.missing_left and has_missing)
    if rule.cuts_bin:
        cut_at(data.matrix, INFINITY if isnan(above) else midway(rule.threshold, above), rule)
    else:
        rule.threshold = NAN
    return 0
