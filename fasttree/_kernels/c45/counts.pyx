"""Count a vertex's rows into planes, or inherit them.

Gain ratio favours lopsided splits, so a child that keeps most of the rows gets its parent's histogram, less the
other children's rows. That needs whole rows: a vertex with weights counts afresh.
"""

from fasttree._kernels.common.pulse cimport poll
from fasttree._kernels.common.structs cimport COUNTS, WEIGHTS, Job
from fasttree._kernels.c45.vertices cimport is_spent
from fasttree._kernels.counting.histogram cimport clear_stored, count_group, count_stored, stored_planes
from fasttree._kernels.counting.levels cimport is_worth_counting
from fasttree._kernels.counting.tally cimport load_layers, scale_for
from fasttree._kernels.growth.workspace cimport return_histogram, take_histogram


cdef enum:
    # Reading a row's code takes about as long as reading this many classes' counts in a bin.
    COUNTS_PER_ROW = 4


cdef int load_tally(Workspace* space, const Rows* rows, double weight, Node* node) except -1 nogil:
    """Lay some rows out as the one node of a job of their own."""
    cdef Job job = space.job[0]
    job.rows, job.weights, job.weighs_by_position = rows.rows, rows.weights, True
    job.kind = COUNTS if job.weights == NULL else WEIGHTS
    node.start, node.stop, node.scale.weight = 0, rows.n, scale_for(weight)
    return load_layers(&job, node, &space.tally_memory, &space.tally)


cdef inline bint is_kept(const Job* job, int64_t g, int64_t n_rows) noexcept nogil:
    """Whether a histogram of this many rows holds the group. Once it does not, none further down does."""
    cdef int64_t n_codes = job.groups[g].n_codes
    return job.groups[g].stored_at >= 0 and n_rows > max(n_codes, n_codes * job.n_classes // COUNTS_PER_ROW)


cdef inline Job job_of_group(const Job* job, int64_t g) noexcept nogil:
    """Groups are counted one by one, so that threads can share them out and spent ones are passed over."""
    cdef Job alone = job[0]
    alone.groups, alone.n_groups = job.groups + g, 1
    return alone


cdef int give_histogram(Workspace* space, Vertex* vertex) except -1 nogil:
    """Return whether the vertex gets a blank one, for its search to fill."""
    if vertex.histogram != NULL or vertex.held.weights != NULL or vertex.held.n < space.job.min_stored_rows:
        return False
    vertex.histogram = take_histogram(space)
    return True


cdef int count_planes(
    Workspace* space, const Tally* tally, const Vertex* vertex, bint is_blank, int64_t g, Planes* planes
) except -1 nogil:
    """Return whether the group has planes. It has none if its rows are quicker to read one by one."""
    cdef const Job* job = space.job
    cdef Job alone
    if vertex.histogram != NULL and is_kept(job, g, tally.n_rows):
        if is_blank:
            alone = job_of_group(job, g)
            clear_stored(&alone, tally, vertex.histogram)
            count_stored(&alone, tally, 0, tally.n_rows, 1, vertex.histogram)
        planes[0] = stored_planes(job, &job.groups[g], vertex.histogram)
        return True
    if not is_worth_counting(tally, &job.groups[g]):
        return False
    count_group(tally, &job.groups[g], &space.scratch.counted, planes)
    return True


cdef int take_out(Workspace* space, const Vertex* child, const Vertex* heir) except -1 nogil:
    cdef const Job* job = space.job
    cdef Rows rows = Rows(child.parent.held.rows + child.start, NULL, child.stop - child.start, NULL)
    cdef int64_t g
    cdef Job alone
    cdef Node node
    load_tally(space, &rows, rows.n, &node)
    for g in range(job.n_groups):
        if is_kept(job, g, heir.stop - heir.start) and not is_spent(job, heir, g):
            alone = job_of_group(job, g)
            count_stored(&alone, &space.tally, 0, rows.n, -1, heir.histogram)
            poll(&space.scratch, rows.n * job.groups[g].n_lanes)
    return 0


cdef int pass_histogram(Bench* bench, Vertex* vertex) except -1 nogil:
    """A searched vertex, divided if it has a test, gives up its histogram."""
    cdef Vertex* heir = NULL
    cdef int64_t i, n_rows
    if vertex.histogram != NULL and vertex.first_missing == vertex.held.n:
        for i in range(vertex.n_children):
            n_rows = vertex.children[i].stop - vertex.children[i].start
            if 2 * n_rows > vertex.held.n and n_rows >= bench.space.job.min_stored_rows:
                heir = &vertex.children[i]
    if heir == NULL:
        return return_histogram(&bench.space, &vertex.histogram)
    heir.histogram, vertex.histogram = vertex.histogram, NULL
    for i in range(vertex.n_children):
        if &vertex.children[i] != heir and vertex.children[i].start < vertex.children[i].stop:
            take_out(&bench.space, &vertex.children[i], heir)
    return 0
