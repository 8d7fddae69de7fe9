"""Search a node, large or small, for its best split."""

from libc.stdlib cimport free
from libc.string cimport memcpy

from fasttree._kernels.base.buffers cimport append
from fasttree._kernels.base.pulse cimport enter_stage, poll
from fasttree._kernels.base.structs cimport (
    ABSOLUTE,
    COUNTING,
    LANES,
    OTHER_WORK,
    SCORING,
    THRESHOLD,
    Group,
    Job,
    Planes,
    Split,
    Tally,
)
from fasttree._kernels.counting.histogram cimport clear_stored, combine_stored, count_stored, stored_planes
from fasttree._kernels.counting.medians cimport rank_rows
from fasttree._kernels.counting.summary cimport Share, summarise
from fasttree._kernels.counting.tally cimport prepare_search
from fasttree._kernels.growth.records cimport LOG_SHIFT, NodeRecord, Records
from fasttree._kernels.growth.workspace cimport return_histogram, spread, take_histogram
from fasttree._kernels.search.absolute cimport search_absolute
from fasttree._kernels.search.by_levels cimport goes_by_levels, search_by_levels, write_out_split
from fasttree._kernels.search.criteria cimport beats, no_split
from fasttree._kernels.search.draws cimport draw_thresholds
from fasttree._kernels.search.interiors cimport search_interiors
from fasttree._kernels.search.refinement cimport refine_split
from fasttree._kernels.search.sampling cimport begin_sample, draw_features, search_picked
from fasttree._kernels.search.thresholds cimport search_thresholds


cdef enum:
    # What searching a cell costs under absolute error and for other shapes, in cells counted.
    ABSOLUTE_CELLS = 64
    SHAPE_CELLS = 128
    ROWS_PER_POLL = 1 << 14


cdef int count_step(Workspace* own, const Workspace* lead, int64_t task, int64_t n_tasks) except -1 nogil:
    cdef const Tally* tally = &lead.tally
    cdef char* histogram = (<char**>lead.results.block)[task]
    cdef int64_t start = tally.n_rows * task // n_tasks, stop = tally.n_rows * (task + 1) // n_tasks
    clear_stored(own.job, tally, histogram)
    while start < stop:
        count_stored(own.job, tally, start, min(start + ROWS_PER_POLL, stop), 1, histogram)
        poll(&own.scratch, min(stop - start, <int64_t>ROWS_PER_POLL) * own.job.n_features * own.job.n_outputs)
        start += ROWS_PER_POLL
    return 0


cdef int count_node(Workspace* space, Node* node) except -1 nogil:
    """Give the node a stored histogram of the rows in the tally. Helpers count blocks, which then add up."""
    cdef int64_t i, n_tasks = n_tasks_for(space, space.tally.n_rows * space.job.n_features)
    n_tasks = max(1, min(n_tasks, space.tally.n_rows // space.job.min_stored_rows))
    cdef char** parts = <char**>new_results(space, n_tasks * sizeof(char*))
    enter_stage(&space.scratch, COUNTING)
    parts[0] = node.histogram = take_histogram(space)
    try:
        for i in range(1, n_tasks):
            parts[i] = take_histogram(space)
        spread(space, count_step, n_tasks)
        for i in range(1, n_tasks):
            combine_stored(space.job, &space.tally, parts[0], parts[i], False)
    finally:
        for i in range(1, n_tasks):
            free(parts[i])
    return 0


cdef inline const Planes* planes_of(const Job* job, const Node* node, int64_t g, Planes* planes) noexcept nogil:
    if node.histogram == NULL or job.groups[g].stored_at < 0:
        return NULL
    planes[0] = stored_planes(job, &job.groups[g], node.histogram)
    return planes


cdef inline int64_t search_cells(
    const Job* job, const Tally* tally, const Group* group, bint is_stored, bint searches_interiors
) noexcept nogil:
    if searches_interiors and not group.is_coarse:
        return 0
    if job.numeric_shape != THRESHOLD and not group.is_categorical:
        return (group.n_codes if is_stored else tally.n_rows) * LANES * SHAPE_CELLS
    if is_stored and not searches_interiors:
        return group.n_codes * tally.n_slots * LANES
    return tally.n_rows * LANES * (ABSOLUTE_CELLS if tally.criterion == ABSOLUTE else UNSTORED_CELLS)


cdef int search_group(
    Workspace* own, const Workspace* lead, int64_t g, const Split* rival, Split* best
) except -1 nogil:
    cdef const Group* group = &own.job.groups[g]
    cdef Planes planes
    cdef const Planes* stored = planes_of(own.job, lead.node, g, &planes)
    cdef const Tally* tally = &lead.tally
    enter_stage(&own.scratch, SCORING)
    if lead.searches_interiors:
        search_interiors(own.job, tally, group, stored, rival, &own.scratch, best)
    elif goes_by_levels(own.job, group):
        search_by_levels(own.job, tally, group, stored, rival, &own.scratch, best)
    elif own.job.is_random:
        draw_thresholds(own.job, tally, group, &own.scratch, best)
    elif tally.criterion == ABSOLUTE:
        search_absolute(own.job, tally, group, &own.scratch, best)
    else:
        search_thresholds(tally, group, stored, rival, &own.scratch, best)
    best.group = g
    return poll(&own.scratch, search_cells(own.job, tally, group, stored != NULL, lead.searches_interiors))


cdef inline int64_t n_groups_in_play(const Workspace* lead) noexcept nogil:
    return lead.job.n_groups if lead.sample.order == NULL else lead.sample.n_groups


cdef inline int64_t group_in_play(const Workspace* lead, int64_t i) noexcept nogil:
    return i if lead.sample.order == NULL else lead.sample.groups[i]


cdef int search_step(Workspace* own, const Workspace* lead, int64_t task, int64_t n_tasks) except -1 nogil:
    cdef Split* winners = <Split*>lead.results.block
    cdef Split rival = lead.node.split
    cdef int64_t i = task
    while i < n_groups_in_play(lead):
        search_group(own, lead, group_in_play(lead, i), &rival, &winners[i])
        if beats(&lead.tally, &winners[i], &rival):
            rival = winners[i]
        i += n_tasks
    return 0


cdef int search_groups(Workspace* space, Node* node, bint searches_interiors) except -1 nogil:
    """Each group's winner is found alone and they meet in a fixed order, whichever threads found them."""
    cdef const Job* job = space.job
    cdef int64_t i, g, cells = 0, n_groups = n_groups_in_play(space)
    cdef Split* winners = <Split*>new_results(space, n_groups * sizeof(Split))
    cdef Planes planes
    cdef bint is_stored
    space.searches_interiors = searches_interiors
    for i in range(n_groups if space.team != NULL else 0):
        g = group_in_play(space, i)
        is_stored = planes_of(job, node, g, &planes) != NULL
        cells += search_cells(job, &space.tally, &job.groups[g], is_stored, searches_interiors)
    spread(space, search_step, min(n_tasks_for(space, cells), n_groups))
    for i in range(n_groups):
        if beats(&space.tally, &winners[i], &node.split):
            node.split = winners[i]
    return 0


cdef int search_features(Workspace* space, Node* node) except -1 nogil:
    """The best cut at any bin's edge comes first, because it rules out the inside of nearly every bin."""
    search_groups(space, node, False)
    if space.job.opens_bins:
        search_groups(space, node, True)
    return 0


cdef int search_sample(Workspace* space, Node* node) except -1 nogil:
    """Sampling goes on, a feature at a time, until one of them can split the node."""
    cdef int64_t n_wanted = space.job.max_features
    begin_sample(space.job, &space.sample)
    while node.split.gain < 0 and draw_features(space.job, node, n_wanted, &space.sample, &space.tally, &space.scratch):
        if space.sample.n_picked:
            search_picked(space.job, &space.tally, &space.sample, &space.scratch, node)
        if space.sample.n_groups:
            search_features(space, node)
        refine_split(space.job, &space.tally, space.sample.order, &space.scratch, node)
        n_wanted = 1
    return 0


cdef int log_node(Workspace* space, Node* node, const Summary* summary, int64_t n_rows) except -1 nogil:
    cdef Records* records = space.records
    space.tally.n_distinct_rows = n_rows
    node.record = space.log_number << LOG_SHIFT | records.nodes.size // sizeof(NodeRecord)
    (<NodeRecord*>append(&records.nodes, sizeof(NodeRecord)))[0] = NodeRecord(
        node.parent,
        node.branch,
        summary.n_shares,
        records.shares.size // sizeof(Share),
        n_rows,
        summary.weight,
        summary.impurity,
    )
    cdef size_t size = summary.n_shares * sizeof(Share)
    memcpy(append(&records.shares, size), summary.shares, size)
    return 0


cdef int find_split(Workspace* space, Node* node, double gain_unit) except -1 nogil:
    cdef const Job* job = space.job
    cdef Tally* tally = &space.tally
    tally.uses_plain_logs = job.uses_plain_logs
    if prepare_search(job, node, tally):
        return_histogram(space, &node.histogram)
    if job.criterion == ABSOLUTE:
        poll(&space.scratch, tally.n_rows * job.n_outputs * ABSOLUTE_CELLS)  # The summary has sorted them.
        rank_rows(tally, &space.tally_memory)
    if node.histogram == NULL and tally.n_rows >= job.min_stored_rows:
        count_node(space, node)
    return choose_split(space, node, gain_unit)


cdef int choose_split(Workspace* space, Node* node, double gain_unit) except -1 nogil:
    """The best split that gains enough, of a node whose tally is ready."""
    cdef const Job* job = space.job
    cdef Tally* tally = &space.tally
    cdef Planes planes
    if job.max_features < job.n_features:
        search_sample(space, node)
    else:
        search_features(space, node)
        refine_split(job, tally, NULL, &space.scratch, node)
    if node.split.gain < 0:
        return 0
    node.n_branches = 2
    if goes_by_levels(job, &job.groups[node.split.group]):
        write_out_split(job, tally, planes_of(job, node, node.split.group, &planes), &space.scratch, node)
    node.decrease = node.split.gain * node.split.information * gain_unit
    cdef double most_gain = (node.split.gain + tally.tie) * node.split.information
    if most_gain * gain_unit < job.min_decrease or most_gain < job.min_gain * tally.weight:
        node.split = no_split()
        release_split(node)
    return 0


cdef int search_node(Workspace* space, Node* node) except -1 nogil:
    """Log the node and find its best split, if the limits allow one."""
    cdef Summary summary
    enter_stage(&space.scratch, OTHER_WORK)
    space.node = node
    node.split = no_split()
    summarise(space.job, node, &space.tally_memory, &space.tally, &summary)
    poll(&space.scratch, space.tally.n_rows * space.job.n_outputs * PARTITION_CELLS)
    log_node(space, node, &summary, count_rows(space.job, node))
    if summary.was_rescaled:
        return_histogram(space, &node.histogram)
    if not summary.is_pure and may_split(space.job, node):
        find_split(space, node, summary.gain_unit)
        enter_stage(&space.scratch, OTHER_WORK)
    if node.split.gain < 0:
        return_histogram(space, &node.histogram)
    return 0
