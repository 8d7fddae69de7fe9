"""The two steps that grow a tree: search a node, and divide it. Growth policies call them through a TreeWorker."""

cimport numpy as cnp
from libc.stdint cimport uint32_t
from libc.stdlib cimport free

from fasttree._kernels.bins.gather cimport bin_exactly
from fasttree._kernels.bins.matrix cimport FeatureGroup, bytes_per_row, group_of, lane_of, n_bins_of, take_rows
from fasttree._kernels.bins.partition cimport (
    partition, partition_by_codes, place_threshold, release_rule, route_codes
)
from fasttree._kernels.bins.sparse cimport has_sparse_features, is_sparse
from fasttree._kernels.common.arrays cimport data_of
from fasttree._kernels.common.buffers cimport CACHE_LINE, aligned, append, release
from fasttree._kernels.common.seeds cimport derive_seed
from fasttree._kernels.common.types cimport NARROW_CODES
from fasttree._kernels.common.workspace cimport take, take_zeros
from fasttree._kernels.criteria.custom cimport check_gains, has_own_units
from fasttree._kernels.criteria.masks cimport repays_masks
from fasttree._kernels.criteria.newton cimport measure_pairs, open_pairs, prepare_newton, summarise_quanta, take_pairs
from fasttree._kernels.criteria.stats cimport (
    NodeTotals, Targets, add_class_counts, clip_prediction, count_fields, gather_channels, has_one_class,
    has_only_counts, prepare_search, quantise_channels, summarise, summarise_totals, take_targets
)
from fasttree._kernels.grow.problem cimport needs_squares
from fasttree._kernels.grow.records cimport NodeRecord, record_node, record_rule
from fasttree._kernels.histogram.histogram cimport (
    Histogram, HistogramLayout, combine_stored, count_node, count_stored, find_group, release_pool, return_histogram,
    rows_in, stored_bytes
)
from fasttree._kernels.histogram.occupied cimport FeatureHistogram, add_bin, find_occupied_bins
from fasttree._kernels.split.find cimport find_split
from fasttree._kernels.split.held cimport guess_min_rows, hold_columns, read_held_codes, revise_min_rows
from fasttree._kernels.split.search cimport CHEAPEST, NEAR_BEST_EDGE, SUBSET, THRESHOLD, Search, all_features

cnp.import_array()

include "stages.pxi"


cdef inline int gather_node(
    const Growth* growth, const TrainingData* data, const Node* node, Scratch* scratch, NodeStats* stats
) except -1 nogil:
    cdef const row_t* rows = data.rows + node.start
    cdef int64_t n_rows = node.stop - node.start
    cdef bint with_squares = needs_squares(data, growth.split_params)
    cdef bint gathers = with_squares or n_rows < growth.params.min_stored_rows
    if data.targets.criterion.has_hessians:
        return open_pairs(data.targets, rows, n_rows, &node.scale, gathers, with_squares, scratch, stats)
    return gather_channels(data.targets, rows, n_rows, &node.scale, with_squares, scratch, stats)


cdef inline int count_histogram(
    Growth* growth, const TrainingData* data, const NodeStats* stats, Scratch scratch, Node* node
) except -1 nogil:
    cdef int64_t min_rows = growth.params.min_stored_rows
    enter_stage(growth, COUNTING)
    return count_node(
        data.matrix, &stats.channels, stats.rows, stats.n_rows, min_rows, &growth.pool, scratch, &node.histogram
    )


cdef inline void release_held(Node* node) noexcept nogil:
    if node.held != NULL:
        free(node.held)
        node.held = NULL


cdef int log_node(
    Records* records, int64_t log_number, Node* node, const Summary* summary, int64_t n_rows
) except -1 nogil:
    node.record = record_node(
        records, log_number, node.parent, node.branch, n_rows, summary.weight, summary.impurity, summary.shares,
        summary.n_shares
    )
    return 0


cdef inline int report_node(
    Growth* growth, const TrainingData* data, Node* node, Summary* summary, int64_t n_rows
) except -1 nogil:
    if growth.split_params.leaf.monotonic_cst != NULL:
        clip_prediction(data.targets, node.lower, node.upper, summary)
    return log_node(growth.records, growth.log_number, node, summary, n_rows)


cdef int end_custom_search(Growth* growth, const NodeStats* stats, Node* node) except -1 nogil:
    """A caller's criterion has no impurity. The node's record, which is the last, takes its split's gain instead."""
    cdef Buffer* records = &growth.records.nodes
    (<NodeRecord*>(records.block + records.size) - 1).impurity = max(node.decrease, node.split.full_gain)
    check_gains(stats.criterion.custom)
    if has_own_units(stats):
        release_held(node)
        return_histogram(&growth.pool, &node.histogram)
    return 0


cdef int search_with_held(Growth* growth, Search* search, Node* node, Scratch scratch) except -1 nogil:
    """Search with the longer sparse columns, and again with more for as long as a shorter one could win."""
    cdef bint is_sampled = search.params.max_features < search.matrix.n_features  # A draw must know every constant.
    cdef int64_t min_rows = 1 if is_sampled else guess_min_rows(search.stats)
    while True:
        enter_stage(growth, COUNTING)
        hold_columns(search.matrix, search.stats, min_rows, scratch, &node.held)
        enter_stage(growth, SCORING)
        search.held = node.held
        find_split(search, &growth.sampler, scratch, &node.split)
        min_rows = revise_min_rows(node.held, search.stats, node.split.score)
        if not min_rows:
            return 0
        release_rule(&node.split.rule)
        release_held(node)


cdef int search_node(Growth* growth, const TrainingData* data, Node* node, Scratch scratch) except -1 nogil:
    """Log the node, and find its best split if the limits allow one."""
    cdef const SplitParams* params = growth.split_params
    cdef NodeStats stats
    cdef Summary summary
    cdef Search search
    cdef bint is_rescaled = False, has_hessians = data.targets.criterion.has_hessians
    node.split.score, node.histogram.layout = -1, growth.pool.layout
    if node.is_finished:
        return 0
    enter_stage(growth, OTHER_WORK)
    if has_hessians:
        is_rescaled = open_newton_node(growth, data, node, &scratch, &stats, &summary)
    else:
        gather_node(growth, data, node, &scratch, &stats)
        is_rescaled = summarise(data.targets, &stats, &scratch, &summary)
    report_node(growth, data, node, &summary, stats.n_distinct_rows)
    if not summary.is_pure and may_split(growth.params, node):
        if not has_hessians:
            is_rescaled |= prepare_search(data.targets, &params.leaf, node.lower, node.upper, &scratch, &stats)
        node.scale = stats.scale
        if is_rescaled:
            return_histogram(&growth.pool, &node.histogram)
            release_held(node)
        if node.histogram.cells == NULL and stats.n_rows >= growth.params.min_stored_rows:
            count_histogram(growth, data, &stats, scratch, node)
        enter_stage(growth, SCORING)
        search = Search(
            data.matrix, &stats, node.histogram, params, all_features(data.matrix), node.seed, &node.constants, NULL
        )
        if has_sparse_features(data.matrix):
            search_with_held(growth, &search, node, scratch)
        else:
            find_split(&search, &growth.sampler, scratch, &node.split)
        node.decrease = node.split.score * node.split.divisor * stats.gain_unit
        if stats.criterion.custom != NULL:
            end_custom_search(growth, &stats, node)
        enter_stage(growth, OTHER_WORK)
    if node.split.score < 0:
        release_held(node)
        return_histogram(&growth.pool, &node.histogram)
    return 0


cdef int open_root(
    const TrainingData* data, const SplitParams* params, Scratch* scratch, NodeStats* stats, Summary* summary
) except -1 nogil:
    """The statistics of all the rows, for a search that grows no tree. They are not prepared if it is pure."""
    cdef Scale scale = Scale(0, NULL, 0, 0)
    gather_channels(data.targets, data.rows, data.n_rows, &scale, needs_squares(data, params), scratch, stats)
    summarise(data.targets, stats, scratch, summary)
    return 0 if summary.is_pure else prepare_search(data.targets, &params.leaf, -INFINITY, INFINITY, scratch, stats)


cdef int refuse_changed_table() except -1 with gil:
    raise RuntimeError("X was changed while a tree was being fitted to it.")


cdef int divide_rows(
    const BinMatrix* matrix, const SplitParams* params, row_t* rows, row_t* spare, int64_t n, Scratch scratch,
    Rule* rule, int64_t* sizes
) except -1 nogil:
    """Partition the rows that a rule was found on, and settle its threshold."""
    cdef int64_t branch, next_code = partition(matrix, rule, rows, spare, n, scratch, sizes)
    for branch in range(rule.n_branches):
        if sizes[branch] == 0:
            refuse_changed_table()
    return place_threshold(matrix, next_code, NULL if params.opening == NEAR_BEST_EDGE else rows, n, scratch, rule)


cdef int divide_held_rows(
    const BinMatrix* matrix, const SplitParams* params, HeldColumns* held, row_t* rows, row_t* spare, int64_t n,
    Scratch scratch, Rule* rule, int64_t* sizes
) except -1 nogil:
    """As divide_rows. If the rule's feature is among the held columns, that spares a look into each row."""
    if held == NULL or not is_sparse(matrix, rule.feature):
        return divide_rows(matrix, params, rows, spare, n, scratch, rule, sizes)
    cdef const uint32_t* codes = read_held_codes(matrix, held, rule.feature, n, &scratch)
    cdef int64_t next_code = partition_by_codes(matrix, rule, codes, rows, spare, n, sizes)
    return place_threshold(matrix, next_code, NULL, n, scratch, rule)


cdef int log_split(Records* records, const Node* node) except -1 nogil:
    return record_rule(records, node.record, &node.split.rule)


cdef int start_children(
    Records* records, const SplitParams* params, Node* node, const int64_t* sizes, Node* children
) except -1 nogil:
    """Log a divided node's split and release its rule. Its children come in as zeros. Return the largest's branch."""
    cdef Rule* rule = &node.split.rule
    cdef int32_t branch, largest = largest_branch(sizes, rule.n_branches)
    cdef int rise, direction = 0 if params.leaf.monotonic_cst == NULL else params.leaf.monotonic_cst[rule.feature]
    cdef Node* child
    for branch in range(rule.n_branches):
        child, rise = &children[branch], direction if branch else -direction
        child.start = children[branch - 1].stop if branch else node.start
        child.stop = child.start + sizes[branch]
        child.depth, child.parent, child.branch = node.depth + 1, node.record, branch
        child.seed = derive_seed(node.seed, branch if branch < 2 else -branch)
        child.scale, child.constants = node.scale, node.constants
        child.lower = node.split.middle if rise > 0 else node.lower
        child.upper = node.split.middle if rise < 0 else node.upper
    if rule.missing_branch < 0 and not params.stops_unmatched:
        rule.missing_branch = largest
    log_split(records, node)
    release_rule(rule)
    return largest


cdef int subtract_child(
    Growth* growth, const TrainingData* data, Node* child, int64_t min_kept_rows, Scratch scratch,
    StoredHistogram histogram
) except -1 nogil:
    """Take a child's rows out of a histogram. A large child is counted into one of its own on the way."""
    cdef NodeStats stats
    gather_node(growth, data, child, &scratch, &stats)
    quantise_channels(&stats)
    if stats.n_rows < growth.params.min_stored_rows:
        return count_stored(data.matrix, &stats.channels, stats.rows, 0, stats.n_rows, -1, histogram, scratch)
    count_histogram(growth, data, &stats, scratch, child)
    combine_stored(data.matrix, &stats.channels, histogram, child.histogram, True)
    return return_histogram(&growth.pool, &child.histogram) if stats.n_rows < min_kept_rows else 0


cdef int divide_node(
    Growth* growth, const TrainingData* data, Node* node, int64_t min_kept_rows, Scratch scratch
) except -1 nogil:
    """Carry out a searched node's split, and push its children. Return the largest's branch."""
    cdef int64_t n_rows = node.stop - node.start
    cdef int64_t* sizes = <int64_t*>take(&scratch, node.split.rule.n_branches * sizeof(int64_t))
    cdef row_t* rows = data.rows + node.start
    cdef row_t* spare = data.spare_rows + node.start
    enter_stage(growth, PARTITIONING)
    if may_end_by_sums(growth, data, node) and push_leaves(growth, data, node, scratch):
        return 0
    divide_held_rows(data.matrix, growth.split_params, node.held, rows, spare, n_rows, scratch, &node.split.rule, sizes)
    return push_children(growth, data, node, sizes, min_kept_rows, scratch)


cdef int push_children(
    Growth* growth, const TrainingData* data, Node* node, const int64_t* sizes, int64_t min_kept_rows, Scratch scratch
) except -1 nogil:
    """Those of a node whose rows are in order of branch. Return the largest's branch.

    That child gets the node's histogram less the other children's rows, if those are fewer than its own. Only a child
    of at least `min_kept_rows` keeps a histogram.
    """
    cdef int64_t branch, n_rows = node.stop - node.start, n_branches = node.split.rule.n_branches
    cdef Node* children = push_nodes(&growth.stack, n_branches)
    cdef int32_t largest = start_children(growth.records, growth.split_params, node, sizes, children)
    cdef Node* heir = &children[largest]
    heir.held, node.held = node.held, NULL
    if node.histogram.cells != NULL and may_split(growth.params, heir):
        if sizes[largest] >= max(min_kept_rows, n_rows - sizes[largest]):
            enter_stage(growth, COUNTING)
            heir.histogram, node.histogram.cells = node.histogram, NULL
            for branch in range(n_branches):
                if branch != largest:
                    subtract_child(growth, data, &children[branch], min_kept_rows, scratch, heir.histogram)
    enter_stage(growth, OTHER_WORK)
    return_histogram(&growth.pool, &node.histogram)
    return largest


cdef inline Node* push_nodes(Buffer* stack, int64_t n) except NULL nogil:
    return <Node*>memset(append(stack, n * sizeof(Node)), 0, n * sizeof(Node))


cdef void release_node(Node* node) noexcept nogil:
    free(node.histogram.cells)
    node.histogram.cells = NULL
    release_held(node)
    release_rule(&node.split.rule)


cdef void release_stack(Growth* growth) noexcept nogil:
    cdef size_t i
    for i in range(growth.stack.size // sizeof(Node)):
        release_node(<Node*>growth.stack.block + i)
    release_node(&growth.parent)
    growth.stack.size = 0


include "from_sums.pxi"
include "subtrees.pxi"


cdef class NodeHandle:
    """A node on the frontier. It is searched once, and then divided at most once."""

    def __init__(self, int64_t n_rows, uint64_t seed, place=None):
        """A root. That of a subtree, whose rows are a problem of their own, has the `place` of a node in the tree."""
        start_root(n_rows, seed, &self.node)
        if place is not None:
            self.node.parent, self.node.branch, self.node.depth, self.node.lower, self.node.upper = place

    def __dealloc__(self):
        release_node(&self.node)

    @property
    def n_rows(self):
        return self.node.stop - self.node.start

    @property
    def first_row(self):
        """Its place in the row list, which orders a frontier from left to right."""
        return self.node.start

    @property
    def record(self):
        return self.node.record

    @property
    def decrease(self):
        return self.node.decrease

    @property
    def n_branches(self):
        return self.node.split.rule.n_branches

    @property
    def histogram(self):
        """A copy of its stored histogram's bytes, or None."""
        cdef StoredHistogram stored = self.node.histogram
        return None if stored.cells == NULL else aligned(stored.cells)[: stored_bytes(stored.layout) - CACHE_LINE]


cdef Node** list_nodes(list handles, Scratch* scratch) except NULL:
    cdef Node** nodes = <Node**>take(scratch, len(handles) * sizeof(Node*))
    cdef Py_ssize_t i
    for i in range(len(handles)):
        nodes[i] = &(<NodeHandle?>handles[i]).node
    return nodes


cdef class TreeWorker(Worker):
    """It logs the nodes that it works on, under its own number."""

    def __init__(self, Problem problem not None, token, int64_t n_threads, int64_t number, stage=None):
        cdef Growth* growth = &self.growth
        Worker.__init__(self, token, n_threads)
        self.problem, self.log = problem, self.log or Log()
        self.log.clear()
        growth.split_params, growth.params = &problem.split_params, &problem.growth_params
        growth.pool.layout, growth.records, growth.log_number = &problem.layout, &self.log.records, number
        if stage is not None:  # The problem's parameters keep it alive.
            growth.stage = <int32_t*>data_of(stage, cnp.NPY_INT32)

    def __dealloc__(self):
        release_pool(&self.growth.pool)
        release(&self.growth.sampler.memory)
        release(&self.growth.stack)

    def restart(self, Problem problem not None, token, int64_t n_threads):
        """Go on to another tree on the same table, with an empty log and the same memory."""
        if stored_bytes(&problem.layout) != stored_bytes(self.growth.pool.layout):
            release_pool(&self.growth.pool)
        self.growth.stage = NULL
        self.__init__(problem, token, n_threads, self.growth.log_number)

    def search(self, list handles, team=None):
        """Search the nodes, and return those that have a split."""
        cdef Scratch scratch = self.begin(team)
        cdef Node** nodes = list_nodes(handles, &scratch)
        cdef Py_ssize_t i, n = len(handles)
        with nogil:
            for i in range(n):
                search_node(&self.growth, &self.problem.data, nodes[i], scratch)
                if nodes[i].stop - nodes[i].start < self.problem.min_held_rows:
                    release_held(nodes[i])
        return [handles[i] for i in range(n) if nodes[i].split.score >= 0]

    def divide(self, list handles, int64_t min_kept_rows, team=None):
        """Divide searched nodes, and return the children of each in turn."""
        cdef Scratch scratch = self.begin(team)
        cdef Node** nodes = list_nodes(handles, &scratch)
        cdef Buffer* stack = &self.growth.stack
        cdef Py_ssize_t i, n = len(handles)
        cdef NodeHandle child
        children = []
        try:
            with nogil:
                for i in range(n):
                    divide_node(&self.growth, &self.problem.data, nodes[i], min_kept_rows, scratch)
            for i in range(<Py_ssize_t>(stack.size // sizeof(Node))):
                child = NodeHandle.__new__(NodeHandle)
                child.node, (<Node*>stack.block)[i] = (<Node*>stack.block)[i], child.node
                children.append(child)
        finally:
            release_stack(&self.growth)
        return children

    def finish(self, NodeHandle root not None):
        """Grow the whole subtree of a node that has not been searched."""
        cdef Scratch scratch = self.begin(None)
        push_nodes(&self.growth.stack, 1)[0] = root.node
        root.node.histogram.cells, root.node.held = NULL, NULL
        try:
            with nogil:
                grow_subtree(&self.growth, &self.problem.data, False, scratch)
        finally:
            release_stack(&self.growth)
