"""Look at the root of a fit a feature at a time, with the searches that growth uses."""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy, memset

from fasttree._kernels.base.arrays cimport data_of, new_array
from fasttree._kernels.base.buffers cimport Buffer, append, release_all, reserve
from fasttree._kernels.base.pulse cimport SCORED_CELLS, poll
from fasttree._kernels.base.structs cimport ABSOLUTE, Group, Job, Node, Planes, Scratch, Tally, padded, row_t
from fasttree._kernels.counting.histogram cimport clear_stored, count_stored, stored_bytes, stored_planes
from fasttree._kernels.counting.levels cimport Levels, gather_levels, sums_of
from fasttree._kernels.counting.medians cimport Sweep, rank_rows, sweep_rows, swept_gain
from fasttree._kernels.counting.summary cimport Summary, summarise
from fasttree._kernels.counting.tally cimport prepare_search
from fasttree._kernels.counting.values cimport midway
from fasttree._kernels.growth.dividing cimport divide_node
from fasttree._kernels.growth.job cimport Fit
from fasttree._kernels.growth.nodes cimport release_split, search_features
from fasttree._kernels.growth.records cimport Log, NodeRecord, Records
from fasttree._kernels.growth.workspace cimport Workspace, release_workspace
from fasttree._kernels.search.by_levels cimport goes_by_levels, write_out_split
from fasttree._kernels.search.criteria cimport no_split, rows_in, split_gain

cnp.import_array()


cdef struct SurveyMemory:
    Buffer rows
    Buffer ranks
    Buffer histogram
    Buffer children


cdef int raise_by_sums(
    const Tally* tally, const Levels* levels, bint missing_left, Scratch* scratch, double* gains
) except -1 nogil:
    """Raise gains[level] to that of the cut after the level, where that is higher."""
    cdef double* left = <double*>reserve(&scratch.sums, tally.n_layers * sizeof(double))
    cdef int64_t k, level
    for k in range(tally.n_layers):
        left[k] = sums_of(tally, levels, levels.n - 1)[k] if missing_left else 0
    for level in range(levels.n - 1 - missing_left):
        for k in range(tally.n_layers):
            left[k] += sums_of(tally, levels, level)[k]
        gains[level] = max(gains[level], split_gain(tally, left))
        poll(scratch, tally.n_layers * SCORED_CELLS)
    return 0


cdef int raise_by_medians(
    const Tally* tally, const Levels* levels, bint missing_left, Scratch* scratch, double* gains
) except -1 nogil:
    """The same for absolute error, which needs the rows in order."""
    cdef uint32_t* sequence = <uint32_t*>reserve(&scratch.sequence, tally.n_rows * sizeof(uint32_t))
    cdef uint32_t* cursors = <uint32_t*>reserve(&scratch.cuts, levels.n * sizeof(uint32_t))
    cdef int64_t i, level, n_rows = 0
    cdef Sweep sweep
    for i in range(levels.n):
        level = (i + levels.n - missing_left) % levels.n
        cursors[level] = n_rows
        n_rows += <int64_t>rows_in(tally, sums_of(tally, levels, level))
    for i in range(n_rows):
        sequence[cursors[levels.row_levels[i]]] = i
        cursors[levels.row_levels[i]] += 1
    sweep_rows(tally, sequence, scratch, &sweep)
    for level in range(levels.n - 1 - missing_left):
        gains[level] = max(gains[level], swept_gain(tally, &sweep, cursors[level], 0, NULL))
    return 0


cdef int open_root(Workspace* space, Node* root, double* score_unit) except -1 nogil:
    """Make all the job's rows a node, and ready the tally for a search. Return 1 if it is pure, and so is not ready.

    `score_unit` turns its gains into scores.
    """
    cdef const Job* job = space.job
    cdef Tally* tally = &space.tally
    cdef Summary summary
    root.stop, root.parent, root.lower, root.upper = job.n_rows, -1, -INFINITY, INFINITY
    space.node, score_unit[0] = root, 0
    summarise(job, root, &space.tally_memory, tally, &summary)
    if summary.is_pure:
        return 1
    tally.uses_plain_logs = job.uses_plain_logs
    prepare_search(job, root, tally)
    if job.criterion == ABSOLUTE:
        rank_rows(tally, &space.tally_memory)
    score_unit[0] = 1 if job.is_ratio else summary.gain_unit / summary.weight
    return 0


cdef int64_t score_levels(
    Workspace* space, const Levels* levels, bint is_pure, double score_unit, double* thresholds, double* scores
) except -1 nogil:
    """List the legal thresholds between a numeric feature's levels and their scores. Return their number."""
    cdef const Tally* tally = &space.tally
    cdef int64_t i, n_legal = 0
    cdef int missing_left
    for i in range(levels.n - 1):
        scores[i] = 0 if is_pure else -1
    for missing_left in range(0 if is_pure else 1 + levels.has_missing):
        if tally.criterion == ABSOLUTE:
            raise_by_medians(tally, levels, missing_left, &space.scratch, scores)
        else:
            raise_by_sums(tally, levels, missing_left, &space.scratch, scores)
    for i in range(levels.n - 1):
        if scores[i] < 0:
            continue
        if levels.has_missing and i == levels.n - 2:
            thresholds[n_legal] = INFINITY
        else:
            thresholds[n_legal] = midway(levels.highest[i], levels.lowest[i + 1])
        scores[n_legal] = scores[i] * score_unit
        n_legal += 1
    return n_legal


cdef inline int log_size(Records* records, const Node* node) except -1 nogil:
    (<NodeRecord*>append(&records.nodes, sizeof(NodeRecord)))[0] = NodeRecord(
        node.parent, node.branch, 0, 0, node.stop - node.start, 0, 0
    )
    return 0


cdef class Survey:
    """The root, summarised once, as a job of one group at a time. Several threads may each survey one Fit.

    A score is the gain for each unit of weight, or the gain ratio.
    """

    cdef Fit fit
    cdef Job job
    cdef Group group
    cdef Node root
    cdef Planes planes
    cdef const Planes* stored  # `planes`, if the group is counted into them.
    cdef Workspace space
    cdef SurveyMemory memory
    cdef const int32_t* ranks
    cdef int64_t max_histogram_bytes
    cdef bint is_pure
    cdef double score_unit

    def __init__(self, Fit fit not None, int64_t max_histogram_bytes):
        self.fit, self.max_histogram_bytes = fit, max_histogram_bytes
        self.job = fit.job
        self.job.groups, self.job.n_groups = &self.group, 1
        self.job.category_penalty = 0  # Its scores are the textbook's.
        self.space.job = &self.job
        self.space.scratch.pulse.cancelled = fit.job.cancelled
        with nogil:
            self.summarise_root()

    def __dealloc__(self):
        release_split(&self.root)
        release_workspace(&self.space)
        release_all(&self.memory, sizeof(SurveyMemory))

    cdef int summarise_root(self) except -1 nogil:
        cdef Job* job = &self.job
        cdef int32_t* ranks = <int32_t*>reserve(&self.memory.ranks, job.n_features * sizeof(int32_t))
        cdef int32_t feature
        for feature in range(job.n_features):
            ranks[feature] = feature
        self.ranks = ranks
        job.rows = <row_t*>reserve(&self.memory.rows, 2 * job.n_rows * sizeof(row_t))
        job.spare_rows = job.rows + job.n_rows
        self.restore_rows()
        self.is_pure = open_root(&self.space, &self.root, &self.score_unit)
        return 0

    cdef void restore_rows(self) noexcept nogil:
        memcpy(self.job.rows, self.fit.job.rows, self.job.n_rows * sizeof(row_t))

    @property
    def tie(self):
        """Scores closer than this are equal."""
        return self.space.tally.tie * self.score_unit

    def load_group(self, int64_t g):
        """Turn to one of the table's groups, and count it if the searches can share a histogram."""
        cdef Job* job = &self.job
        self.group, self.root.histogram, self.stored = self.fit.job.groups[g], NULL, NULL
        job.stored_bins = padded(self.group.n_codes)
        if self.is_pure or self.group.stored_at < 0 or stored_bytes(job) > self.max_histogram_bytes:
            return
        self.group.stored_at = 0
        self.root.histogram = <char*>reserve(&self.memory.histogram, stored_bytes(job))
        self.planes, self.stored = stored_planes(job, &self.group, self.root.histogram), &self.planes
        with nogil:
            clear_stored(job, &self.space.tally, self.root.histogram)
            count_stored(job, &self.space.tally, 0, job.n_rows, 1, self.root.histogram)

    def split_by(self, int lane):
        """A feature's best score and the log of that stump, whose nodes have only their sizes; or None."""
        cdef Tally* tally = &self.space.tally
        cdef Log log = Log()
        if self.is_pure:
            return None
        self.space.records, self.root.split = &log.records, no_split()
        tally.ranks, tally.first_rank = self.ranks, self.group.features[lane]
        tally.stop_rank = tally.first_rank + 1
        with nogil:
            search_features(&self.space, &self.root)
            if self.root.split.gain >= 0:
                self.log_stump()
        return None if self.root.split.gain < 0 else (self.root.split.gain * self.score_unit, log)

    cdef int log_stump(self) except -1 nogil:
        cdef Node* root = &self.root
        cdef char* histogram = root.histogram
        cdef int32_t branch
        root.n_branches = 2
        if goes_by_levels(&self.job, &self.group):
            write_out_split(&self.job, &self.space.tally, self.stored, &self.space.scratch, root)
        cdef size_t size = root.n_branches * sizeof(Node)
        cdef Node* children = <Node*>memset(reserve(&self.memory.children, size), 0, size)
        root.histogram = NULL  # Dividing would give it away, and the next feature needs it.
        divide_node(&self.space, root, 0, children)
        root.histogram = histogram
        self.restore_rows()
        log_size(self.space.records, root)
        for branch in range(root.n_branches):
            log_size(self.space.records, &children[branch])
        return 0

    def score_thresholds(self, int lane):
        """Every legal threshold of a numeric feature, and its score with missing values on the better side."""
        cdef Levels levels
        cdef int64_t n
        with nogil:
            gather_levels(&self.job, &self.space.tally, &self.group, self.stored, lane, &self.space.scratch, &levels)
        all_thresholds, all_scores = new_array(levels.n - 1, cnp.NPY_FLOAT64), new_array(levels.n - 1, cnp.NPY_FLOAT64)
        cdef double* thresholds = <double*>data_of(all_thresholds, cnp.NPY_FLOAT64)
        cdef double* scores = <double*>data_of(all_scores, cnp.NPY_FLOAT64)
        with nogil:
            n = score_levels(&self.space, &levels, self.is_pure, self.score_unit, thresholds, scores)
        return all_thresholds[:n], all_scores[:n]

    def search_repeatedly(self, int64_t n_rounds):
        """Search the whole group's histogram again and again, for timing. Return the best score."""
        cdef int64_t _
        if self.stored == NULL:
            raise ValueError("the group has no histogram, so a search would count its rows too")
        self.space.tally.ranks = NULL
        with nogil:
            for _ in range(n_rounds):
                self.root.split = no_split()
                search_features(&self.space, &self.root)
        return self.root.split.gain * self.score_unit
