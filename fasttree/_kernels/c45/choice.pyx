"""Gather every feature's candidate for a node, and choose among them."""

from libc.math cimport NAN
from libc.stdint cimport int64_t
from libc.string cimport memset

from fasttree._kernels.common.buffers cimport append
from fasttree._kernels.common.compiler cimport prefetch
from fasttree._kernels.common.pulse cimport poll
from fasttree._kernels.common.structs cimport LANES, Group, Job, Node, Planes, Split, Tally
from fasttree._kernels.c45.candidates cimport Candidate, score_category, score_cuts
from fasttree._kernels.c45.counts cimport count_planes, give_histogram, load_tally
from fasttree._kernels.c45.vertices cimport Rules, Test, is_spent, score_tolerance
from fasttree._kernels.counting.levels cimport Levels, gather_levels
from fasttree._kernels.counting.values cimport cut_at
from fasttree._kernels.growth.workspace cimport Workspace, spread


cdef enum:
    # The least work, in cells of the table, that repays waking another thread.
    MIN_TASK_CELLS = 1 << 17
    # What searching one cell can cost, in the units of `poll`.
    POLLED_CELLS = 4
    # Rows that are read a feature at a time are fetched first, if a level 2 cache will hold them.
    MAX_FETCHED_ROWS = 1 << 14

# A candidate competes if its gain is no further than this below the average.
cdef double AVERAGE_SLACK = 1e-3


cdef struct Search:
    # What a node's tasks share, in the lead's results. A Candidate for each feature follows it.
    const Vertex* vertex
    bint is_blank  # Its histogram is yet to be counted.


cdef int score_group(Bench* bench, const Tally* tally, Search* search, int64_t g) except -1 nogil:
    cdef Candidate* candidates = <Candidate*>(search + 1)
    cdef const Job* job = bench.space.job
    cdef const Group* group = &job.groups[g]
    cdef const Planes* counted = NULL
    cdef Candidate* candidate
    cdef Planes planes
    cdef Levels levels
    cdef int64_t i
    cdef int lane
    if count_planes(&bench.space, tally, search.vertex, search.is_blank, g, &planes):
        counted = &planes
    elif group.is_wide and tally.n_rows <= MAX_FETCHED_ROWS:
        for i in range(tally.n_rows):
            prefetch(group.codes + tally.rows[i] * group.row_bytes)
    for lane in range(group.n_lanes):
        if search.vertex.spent_lanes[g] >> lane & 1:
            continue
        gather_levels(job, tally, group, counted, lane, &bench.space.scratch, &levels)
        candidate = &candidates[group.features[lane]]
        candidate.test = Test(g, lane, 0, NAN)
        if levels.n - levels.has_missing < 2:
            candidate.is_spent = True
        elif group.is_categorical:
            score_category(bench, tally, &levels, candidate)
        else:
            score_cuts(bench, tally, &levels, candidate)
        poll(&bench.space.scratch, tally.n_rows * POLLED_CELLS + levels.n * tally.n_layers)
    return 0


cdef int score_step(Workspace* own, const Workspace* lead, int64_t task, int64_t n_tasks) except -1 nogil:
    """The widest groups are the last and take longest, so they go to the first tasks."""
    cdef Search* search = <Search*>lead.results.block
    cdef int64_t g = own.job.n_groups - 1 - task
    while g >= 0:
        if not is_spent(own.job, search.vertex, g):
            score_group(<Bench*>own, &lead.tally, search, g)
        g -= n_tasks
    return 0


cdef const Candidate* pick(const Rules* rules, const Candidate* candidates, double tie) noexcept nogil:
    """The first best gain ratio among those of at least average gain, or NULL."""
    cdef const Candidate* best = NULL
    cdef double total = 0, best_ratio = 0
    cdef int64_t feature, n_averaged = 0
    for feature in range(rules.job.n_features):
        if candidates[feature].is_valid and rules.is_averaged[feature]:
            total += candidates[feature].gain
            n_averaged += 1
    if n_averaged == 0:
        return NULL
    cdef double least_gain = total / n_averaged - AVERAGE_SLACK
    for feature in range(rules.job.n_features):
        if (
            candidates[feature].is_valid
            and candidates[feature].gain >= least_gain
            and candidates[feature].ratio - best_ratio > tie
        ):
            best, best_ratio = &candidates[feature], candidates[feature].ratio
    return best


cdef void lower_threshold(const Group* group, Test* test) noexcept nogil:
    """Bring it down to a value of the training table: the top of the last bin that is wholly below it."""
    cdef Split split
    split.lane = test.lane
    cut_at(group, test.threshold, &split)
    test.code, test.threshold = split.code, group.highest[group.first_bins[test.lane] + split.code]


cdef int choose_test(Bench* bench, Vertex* vertex) except -1 nogil:
    """Set the test of a new vertex that has been weighed, and return whether it has one."""
    cdef Workspace* space = &bench.space
    cdef const Job* job = space.job
    cdef size_t size = sizeof(Search) + job.n_features * sizeof(Candidate)
    cdef int64_t feature, n_tasks = 1
    cdef Node node
    load_tally(space, &vertex.held, vertex.weight, &node)
    space.results.size = 0
    cdef Search* search = <Search*>memset(append(&space.results, size), 0, size)
    cdef const Candidate* candidates = <Candidate*>(search + 1)
    search.vertex, search.is_blank = vertex, give_histogram(space, vertex)
    if space.team != NULL:
        n_tasks = max(1, min(job.n_groups, vertex.held.n * job.n_groups * LANES // MIN_TASK_CELLS))
    spread(space, score_step, n_tasks)

    cdef const Candidate* best = pick(bench.rules, candidates, score_tolerance(bench.rules, vertex.weight))
    if best == NULL:
        return False
    for feature in range(job.n_features):
        if candidates[feature].is_spent:
            vertex.spent_lanes[candidates[feature].test.group] |= 1 << candidates[feature].test.lane
    vertex.test, bench.has_won[best - candidates] = best.test, True
    if not job.groups[best.test.group].is_categorical:
        lower_threshold(&job.groups[best.test.group], &vertex.test)
    return True
