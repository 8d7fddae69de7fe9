"""The side that has no rows: log each node, and find its split from summed figures and histograms."""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

import numpy as np

from fasttree._kernels.common.arrays cimport data_of
from fasttree._kernels.common.buffers cimport Buffer, release, release_all, reserve
from fasttree._kernels.common.structs cimport (
    COUNTS,
    LANES,
    MEANS,
    SLOT_BYTES,
    SQUARES,
    WEIGHTS,
    Group,
    Job,
    Layer,
    Node,
    Planes,
    Scale,
    Segment,
    Split,
    Tally,
    padded,
    read_sums,
    row_t,
)
from fasttree._kernels.counting.histogram cimport stored_planes
from fasttree._kernels.counting.levels cimport Levels, gather_levels, sums_of
from fasttree._kernels.counting.summary cimport Summary, is_too_coarse, summarise
from fasttree._kernels.counting.tally cimport lay_out, quantum, scale_for, set_rules
from fasttree._kernels.growth.dividing cimport partition_node, record_division
from fasttree._kernels.growth.job cimport Fit
from fasttree._kernels.growth.nodes cimport choose_split, log_node, may_split, release_split
from fasttree._kernels.growth.records cimport Log
from fasttree._kernels.growth.workspace cimport Workspace, release_workspace
from fasttree._kernels.search.criteria cimport no_split, rows_in, weight_in
from fasttree._kernels.shards.figures cimport Figures, count_fields, row_weight_of, store_every_group, values_of

cnp.import_array()


cdef struct StandIns:
    Buffer labels
    Buffer rows


cdef class SharedNode:
    """A node on the frontier. Its start and stop are those that it would have if all rows were in one list."""

    cdef Node node
    cdef bytes centres
    # Once it has a split.
    cdef Buffer children
    cdef double threshold
    cdef object child_figures
    cdef readonly int64_t number
    cdef readonly object figures  # If its parent's histogram tells them, and else None.

    def __dealloc__(self):
        release_split(&self.node)
        release(&self.children)

    @property
    def n_rows(self):
        return self.node.stop - self.node.start

    @property
    def first_row(self):
        return self.node.start

    @property
    def depth(self):
        return self.node.depth

    @property
    def record(self):
        return self.node.record

    @property
    def decrease(self):
        return self.node.decrease

    @property
    def n_branches(self):
        return self.node.n_branches

    @property
    def scale(self):
        """For `Counter.count`."""
        return self.node.scale.weight, self.centres, self.node.scale.target

    @property
    def place(self):
        """For `subtree_root`."""
        return self.node.seed, self.node.parent, self.node.branch, self.node.depth, self.node.lower, self.node.upper


cdef int summarise_figures(
    Workspace* space, StandIns* memory, const Node* node, const Figures* figures, Summary* summary
) except -1 nogil:
    """Summarise the node and lay out its layers, by way of a table with one row for each class, or one in all."""
    cdef const Job* job = space.job
    cdef Job table = job[0]
    cdef Node rows = node[0]
    cdef int32_t* labels = <int32_t*>reserve(&memory.labels, job.n_classes * sizeof(int32_t))
    cdef double weight = figures.weight
    cdef int32_t k
    table.rows, table.labels = <row_t*>reserve(&memory.rows, job.n_classes * sizeof(row_t)), labels
    rows.start = rows.stop = 0
    for k in range(job.n_classes):
        labels[k] = table.rows[rows.stop] = k
        rows.stop += job.kind == MEANS or values_of(figures)[k] > 0
    if job.kind == MEANS:
        table.targets, table.weights = values_of(figures), NULL if job.weights == NULL else &weight
    else:
        table.kind, table.weights = WEIGHTS, values_of(figures)
    summarise(&table, &rows, &space.tally_memory, &space.tally, summary)
    if job.kind == MEANS:
        summary.weight, summary.impurity, summary.is_pure = figures.weight, figures.impurity, figures.span == 0
    elif job.kind == COUNTS:
        table.kind, table.weights = COUNTS, NULL
        lay_out(&table, &rows, &space.tally_memory, &space.tally)
    space.tally.rows, space.tally.n_rows, space.tally.node = NULL, node.stop - node.start, node
    return 0


cdef int total_layers(Workspace* space, const Node* node) except -1 nogil:
    """Any one feature's bins add up to the layers' totals."""
    cdef Tally* tally = &space.tally
    cdef Planes planes = stored_planes(space.job, space.job.groups, node.histogram)
    cdef double* totals = <double*>reserve(&space.scratch.sums, 2 * tally.n_layers * sizeof(double))
    cdef double* sums = totals + tally.n_layers
    cdef int64_t k, code
    memset(totals, 0, tally.n_layers * sizeof(double))
    for code in range(space.job.groups[0].n_codes):
        read_sums(tally, &planes, code * LANES, sums)
        for k in range(tally.n_layers):
            totals[k] += sums[k]
    for k in range(tally.n_layers):
        tally.layers[k].total, tally.layers[k].n_rows = totals[k], <int32_t>totals[k]
    tally.weight = weight_in(tally, totals)
    return 0


cdef double prepare_tally(Workspace* space, const Node* node, const Figures* figures) except -1 nogil:
    """Ready the tally for a search, and return what turns its gains into the caller's units."""
    cdef const Job* job = space.job
    cdef Tally* tally = &space.tally
    cdef double by_weight = 1 if job.weights == NULL else node.scale.weight, by_target = node.scale.target
    cdef double gain_unit = 1 / by_weight
    cdef Layer* layer
    cdef int64_t k
    total_layers(space, node)
    for k in range(tally.n_scored if job.weights != NULL or job.repeats_rows else 0):
        tally.layers[tally.first_scored + k].row_weight = row_weight_of(job, figures, tally, k)[0] * by_weight
    if job.kind == MEANS:
        tally.variance = figures.variance * by_target * by_target
        for k in range(tally.n_scored):
            layer = &tally.layers[1 + k]
            layer.centre = node.scale.centres[k] * by_target
            layer.mean = layer.centre + layer.total / tally.weight
        tally.impurity = figures.impurity / job.impurity_unit * by_target * (figures.weight * by_weight)
        gain_unit *= job.impurity_unit / by_target
        if job.criterion == SQUARES:
            tally.impurity, gain_unit = tally.impurity * by_target, gain_unit / by_target
    tally.needs_positive_means = figures.n_zeros > 0
    set_rules(job, node, tally)
    return gain_unit


cdef int size_children(
    Workspace* space, StandIns* memory, Node* node, Node* children, double* threshold, double* figures
) except -1 nogil:
    """Partition a table with one row for each of the node's levels, and add up the rows that each child's stand for.

    Unweighted classes are added up too, in figures[branch][field], which come in as zeros.
    """
    cdef Job* job = space.job
    cdef Group* group = <Group*>&job.groups[node.split.group]
    cdef Group real_group = group[0]
    cdef Planes planes = stored_planes(job, group, node.histogram)
    cdef int64_t i, k, branch, n_rows, start = node.start, stop = node.stop
    cdef const double* sums
    cdef Figures* own
    cdef Levels levels
    gather_levels(job, &space.tally, group, &planes, node.split.lane, &space.scratch, &levels)
    job.rows = <row_t*>reserve(&memory.rows, 2 * levels.n * sizeof(row_t))
    job.spare_rows = job.rows + levels.n
    for i in range(levels.n):
        job.rows[i] = i
    group.codes, group.row_bytes = <const uint8_t*>(levels.codes - node.split.lane), sizeof(uint32_t)
    group.is_wide, group.columns, node.start, node.stop = True, NULL, 0, levels.n
    try:
        partition_node(space, node, children, threshold)
    finally:
        group[0], node.start, node.stop = real_group, start, stop
    for branch in range(node.n_branches):
        n_rows, own = 0, <Figures*>(figures + branch * count_fields(job))
        for i in range(children[branch].start, children[branch].stop):
            sums = sums_of(&space.tally, &levels, job.rows[i])
            n_rows += <int64_t>rows_in(&space.tally, sums)
            for k in range(space.tally.n_layers if job.kind == COUNTS else 0):
                values_of(own)[space.tally.layers[k].stored_slot] += sums[k]
        own.n_listed = own.n_rows = own.weight = n_rows
        children[branch].start, children[branch].stop, start = start, start + n_rows, start + n_rows
    return 0


cdef class Chooser:
    """The counterpart of a Worker, for a Fit that has a table's bins and none of its rows."""

    cdef Workspace space
    cdef StandIns stand_ins
    cdef Fit fit
    cdef readonly Log log
    cdef int64_t n_nodes

    def __init__(self, Fit fit, bint repeats_rows):
        self.fit, self.log, fit.job.repeats_rows = fit, Log(), repeats_rows
        store_every_group(&fit.job)
        self.space.job, self.space.records = &fit.job, &self.log.records
        self.space.scratch.pulse.cancelled = fit.job.cancelled

    def __dealloc__(self):
        release_workspace(&self.space)
        release_all(&self.stand_ins, sizeof(StandIns))

    def list_runs(self):
        """A histogram's stretches of counts and of real sums, as (first byte, end, type)."""
        cdef const Job* job = self.space.job
        cdef int64_t g, first, plane_bytes
        if job.kind == COUNTS:
            return [(0, job.stored_bins * job.stored_slots * SLOT_BYTES, "i4")]
        runs = []
        for g in range(job.n_groups):
            first = job.groups[g].stored_at * job.stored_slots * SLOT_BYTES
            plane_bytes = padded(job.groups[g].n_codes) * SLOT_BYTES
            runs.append((first, first + plane_bytes, "i4"))
            runs.append((first + plane_bytes, first + plane_bytes * job.stored_slots, "f8"))
        return runs

    cdef SharedNode new_node(self, bytes centres):
        cdef SharedNode shared = SharedNode()
        shared.number, shared.centres = self.n_nodes, centres
        self.n_nodes += 1
        return shared

    def make_root(self, int64_t n_listed, uint64_t seed):
        root = self.new_node(b"")
        root.node.stop, root.node.seed, root.node.parent = n_listed, seed, -1
        root.node.lower, root.node.upper = -INFINITY, INFINITY
        return root

    def may_split(self, SharedNode shared not None):
        return may_split(self.space.job, &shared.node)

    def rescale(self, SharedNode shared not None, merged):
        """Give a node that is to be searched a scale of its own, if it needs one. It must then be counted anew."""
        cdef const Job* job = self.space.job
        cdef const Figures* figures = <Figures*>data_of(merged, cnp.NPY_FLOAT64)
        cdef Scale* scale = &shared.node.scale
        cdef double spread = figures.spread * figures.weight
        cdef bint is_rescaled = job.weights != NULL and is_too_coarse(figures.weight * scale.weight)
        if job.kind == COUNTS or not may_split(job, &shared.node) or (job.kind == MEANS and figures.span == 0):
            return False
        if is_rescaled:
            scale.weight = scale_for(figures.weight)
        if job.weights != NULL:  # Quantising may add to each weight.
            spread = figures.spread * (figures.weight * scale.weight)
            spread += quantum() * figures.n_listed * job.n_outputs * figures.span
        if job.kind == MEANS and (is_rescaled or is_too_coarse(spread * scale.target)):
            shared.centres = (<const char*>values_of(figures))[: job.n_outputs * sizeof(double)]
            scale.centres, scale.target, is_rescaled = <const double*><char*>shared.centres, scale_for(spread), True
        return is_rescaled

    def search(self, SharedNode shared not None, merged, histogram):
        """Log the node, and return whether it has a split. One that may not split needs no histogram."""
        cdef const Figures* figures = <Figures*>data_of(merged, cnp.NPY_FLOAT64)
        cdef Workspace* space = &self.space
        cdef Node* node = &shared.node
        cdef Node* children
        cdef Summary summary
        if figures.n_listed != node.stop - node.start:
            raise RuntimeError("The table changed while a tree was being fitted to it.")
        space.node, node.split = node, no_split()
        summarise_figures(space, &self.stand_ins, node, figures, &summary)
        log_node(space, node, &summary, <int64_t>figures.n_rows)
        if summary.is_pure or not may_split(space.job, node):
            return False
        node.histogram = <char*>data_of(histogram, cnp.NPY_UINT8)  # Only lent.
        with nogil:
            choose_split(space, node, prepare_tally(space, node, figures))
        if node.split.gain < 0:
            return False
        children = <Node*>reserve(&shared.children, node.n_branches * sizeof(Node))
        memset(children, 0, node.n_branches * sizeof(Node))
        child_figures = np.zeros((node.n_branches, count_fields(space.job)))
        size_children(
            space, &self.stand_ins, node, children, &shared.threshold, <double*>data_of(child_figures, cnp.NPY_FLOAT64)
        )
        if space.job.kind == COUNTS and not space.job.repeats_rows:
            shared.child_figures = child_figures
        return True

    def divide(self, SharedNode shared not None):
        """Log a node's split. Return its rule, for `Counter.divide`, and its children, whose numbers follow on."""
        cdef Node* node = &shared.node
        cdef Node* children = <Node*>reserve(&shared.children, node.n_branches * sizeof(Node))
        cdef int64_t branch
        rule = (
            (<const char*>&node.split)[: sizeof(Split)],
            node.n_branches,
            node.missing_branch,
            (<const char*>node.levels)[: node.n_levels * sizeof(uint32_t)],
            (<const char*>node.segments)[: node.n_segments * sizeof(Segment)],
        )
        record_division(&self.space, node, children, shared.threshold)
        family = [self.new_node(shared.centres) for _ in range(node.n_branches)]
        for branch in range(node.n_branches):
            (<SharedNode>family[branch]).node = children[branch]
            if shared.child_figures is not None:
                (<SharedNode>family[branch]).figures = shared.child_figures[branch]
        return rule, family
