"""The side that has rows: divide, measure and count its part of each node."""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy, memset

from operator import attrgetter

from fasttree._kernels.common.arrays cimport data_of, new_array
from fasttree._kernels.common.buffers cimport Buffer, append, release, reserve
from fasttree._kernels.common.structs cimport COUNTS, MEANS, Job, Node, Scale, Segment, Split, Tally, row_t
from fasttree._kernels.counting.histogram cimport count_stored
from fasttree._kernels.counting.summary cimport Summary, summarise
from fasttree._kernels.counting.tally cimport find_row_weights, has_zero_target, load_layers
from fasttree._kernels.growth.dividing cimport partition_node
from fasttree._kernels.growth.job cimport Fit
from fasttree._kernels.growth.nodes cimport count_rows
from fasttree._kernels.growth.workspace cimport Workspace, release_workspace
from fasttree._kernels.shards.figures cimport Figures, count_fields, row_weight_of, store_every_group, values_of

cnp.import_array()


cdef int measure_node(Workspace* space, Node* node, Figures* figures) except -1 nogil:
    cdef const Job* job = space.job
    cdef Tally* tally = &space.tally
    cdef Summary summary
    cdef double value
    cdef int64_t k
    summarise(job, node, &space.tally_memory, tally, &summary)
    figures[0] = Figures(
        tally.n_rows,
        count_rows(job, node),
        summary.weight,
        job.needs_positive_means and has_zero_target(tally),
        summary.impurity,
        summary.spread,
        summary.span,
        summary.variance,
    )
    find_row_weights(job, tally)
    for k in range(tally.n_scored):
        value = tally.layers[tally.first_scored + k].row_weight
        row_weight_of(job, figures, tally, k)[0] = value if job.weights == NULL else value / node.scale.weight
    for k in range(summary.n_shares):
        value = summary.shares[k].value * (1 if job.kind == MEANS else summary.weight)
        values_of(figures)[summary.shares[k].label] = tally.layers[k].total if job.kind == COUNTS else value
    return 0


cdef class Counter:
    """Works on the pieces of one shard, each of which comes as a Fit. Nodes are numbered as they are made."""

    cdef Workspace space
    cdef Buffer children
    cdef Job* jobs
    cdef Buffer job_memory
    cdef Buffer spans  # [node][piece][start, stop] in the piece's row list.
    cdef int64_t n_pieces
    cdef list fits

    def __init__(self, list fits, bint repeats_rows):
        cdef Fit fit, longest = max(fits, key=attrgetter("n_rows"))
        cdef int64_t p
        self.fits, self.n_pieces = fits, len(fits)
        self.jobs = <Job*>reserve(&self.job_memory, self.n_pieces * sizeof(Job))
        append(&self.spans, 2 * self.n_pieces * sizeof(int64_t))
        for p, fit in enumerate(fits):
            store_every_group(&fit.job)
            self.jobs[p] = fit.job
            self.jobs[p].spare_rows, self.jobs[p].repeats_rows = longest.job.spare_rows, repeats_rows
            self.jobs[p].directions = NULL  # Predictions are clipped once they are merged.
            self.span_of(0, p)[0], self.span_of(0, p)[1] = 0, fit.job.n_rows
        self.space.scratch.pulse.cancelled = self.jobs[0].cancelled

    def __dealloc__(self):
        release_workspace(&self.space)
        release(&self.children)
        release(&self.job_memory)
        release(&self.spans)

    cdef inline int64_t* span_of(self, int64_t number, int64_t piece) noexcept nogil:
        return <int64_t*>self.spans.block + 2 * (number * self.n_pieces + piece)

    cdef inline bint enter(self, int64_t number, int64_t piece, Node* node) noexcept nogil:
        """Turn to one piece's part of a node, and return whether it has rows."""
        self.space.job = &self.jobs[piece]
        node.start, node.stop = self.span_of(number, piece)[0], self.span_of(number, piece)[1]
        return node.start < node.stop

    def divide(self, int64_t number, tuple rule):
        """Carry out a split that `Chooser.divide` has described."""
        cdef bytes split, levels, segments
        cdef Node node
        cdef double threshold
        cdef int64_t piece, branch, node_bytes = 2 * self.n_pieces * sizeof(int64_t)
        cdef int64_t first_child = self.spans.size // node_bytes
        memset(&node, 0, sizeof(Node))
        split, node.n_branches, missing_branch, levels, segments = rule
        node.missing_branch = missing_branch
        memcpy(&node.split, <const char*>split, sizeof(Split))
        node.levels, node.n_levels = <uint32_t*><char*>levels, len(levels) // sizeof(uint32_t)
        if segments:
            node.segments, node.n_segments = <Segment*><char*>segments, len(segments) // sizeof(Segment)
        cdef Node* children = <Node*>reserve(&self.children, node.n_branches * sizeof(Node))
        append(&self.spans, node.n_branches * node_bytes)
        with nogil:
            for piece in range(self.n_pieces):
                memset(children, 0, node.n_branches * sizeof(Node))
                if self.enter(number, piece, &node):
                    partition_node(&self.space, &node, children, &threshold)
                for branch in range(node.n_branches):
                    self.span_of(first_child + branch, piece)[0] = children[branch].start
                    self.span_of(first_child + branch, piece)[1] = children[branch].stop

    def measure(self, int64_t number, figures):
        """Fill figures[piece, field], which come in as zeros."""
        cdef double* out = <double*>data_of(figures, cnp.NPY_FLOAT64)
        cdef int64_t piece, n_fields = count_fields(self.jobs)
        cdef Node node
        with nogil:
            for piece in range(self.n_pieces):
                memset(&node, 0, sizeof(Node))
                if self.enter(number, piece, &node):
                    measure_node(&self.space, &node, <Figures*>(out + piece * n_fields))

    def count(self, int64_t number, tuple scale, histogram):
        """Add the node's rows to a histogram that starts on a cache line. In one scale, all sums are exact."""
        cdef char* cells = <char*>data_of(histogram, cnp.NPY_UINT8)
        cdef bytes centres = scale[1]
        cdef int64_t piece
        cdef Node node
        node.scale = Scale(scale[0], <const double*><char*>centres, scale[2], 0)
        with nogil:
            for piece in range(self.n_pieces):
                if self.enter(number, piece, &node):
                    load_layers(self.space.job, &node, &self.space.tally_memory, &self.space.tally)
                    count_stored(self.space.job, &self.space.tally, 0, node.stop - node.start, 1, cells)

    def list_rows(self, numbers, int64_t piece):
        """One piece's rows in some nodes, without repeats, and how many of them each node has."""
        cdef const Job* job = &self.jobs[piece]
        cdef int64_t i, row, n_listed = 0
        cdef Node node
        for number in numbers:
            self.enter(number, piece, &node)
            n_listed += node.stop - node.start
        rows, counts = new_array(n_listed, cnp.NPY_UINT32), new_array(len(numbers), cnp.NPY_INT64)
        cdef row_t* listed = <row_t*>data_of(rows, cnp.NPY_UINT32)
        cdef int64_t* n_own = <int64_t*>data_of(counts, cnp.NPY_INT64)
        n_listed = 0
        for i, number in enumerate(numbers):
            self.enter(number, piece, &node)
            n_own[i] = 0
            for row in range(node.start, node.stop):
                listed[n_listed + n_own[i]] = job.rows[row]
                n_own[i] += row == node.start or job.rows[row] != job.rows[row - 1]
            n_listed += n_own[i]
        return rows[:n_listed], counts
