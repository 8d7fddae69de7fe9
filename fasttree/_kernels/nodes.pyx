"""The two things done to every node, large or small: search it for a split, and divide it."""

from libc.math cimport NAN
from libc.stdint cimport uint32_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from fasttree._kernels.absolute cimport search_absolute
from fasttree._kernels.buffers cimport append
from fasttree._kernels.categories cimport list_levels, search_categories
from fasttree._kernels.criteria cimport beats, no_split
from fasttree._kernels.draws cimport draw_features, draw_thresholds
from fasttree._kernels.histogram cimport clear_stored, combine_stored, count_stored, stored_planes
from fasttree._kernels.interiors cimport search_interiors
from fasttree._kernels.medians cimport rank_rows
from fasttree._kernels.partition cimport Block, join_blocks, partition_block
from fasttree._kernels.records cimport LOG_SHIFT, NodeRecord, Records, SplitRecord
from fasttree._kernels.seeds cimport derive_seed
from fasttree._kernels.structs cimport ABSOLUTE, LANES, Group, Job, Planes, Split, Tally
from fasttree._kernels.summary cimport Share, Summary, summarise
from fasttree._kernels.tally cimport load_layers, prepare_search
from fasttree._kernels.thresholds cimport search_thresholds
from fasttree._kernels.values cimport place_threshold
from fasttree._kernels.workspace cimport poll, return_histogram, spread, take_histogram


cdef enum:
    # The least work, in cells counted or bins scored, that repays waking another thread.
    MIN_TASK_CELLS = 1 << 18
    # What partitioning a row, and searching a cell that no histogram holds, cost in those units.
    PARTITION_CELLS = 4
    UNSTORED_CELLS = 8
    ABSOLUTE_CELLS = 64
    ROWS_PER_POLL = 1 << 14


cdef inline int64_t n_tasks_for(const Workspace* space, int64_t cells) noexcept nogil:
    return 1 if space.team == NULL else max(1, min(space.n_threads, cells // MIN_TASK_CELLS))


cdef inline bint may_split(const Job* job, const Node* node) noexcept nogil:
    return node.depth < job.max_depth and node.stop - node.start >= job.min_rows_to_split


cdef int count_step(Workspace* own, const Workspace* lead, int64_t task, int64_t n_tasks) except -1 nogil:
    cdef const Tally* tally = &lead.tally
    cdef char* histogram = (<char**>lead.results.block)[task]
    cdef int64_t start = tally.n_rows * task // n_tasks, stop = tally.n_rows * (task + 1) // n_tasks
    clear_stored(own.job, tally, histogram)
    while start < stop:
        count_stored(own.job, tally, start, min(start + ROWS_PER_POLL, stop), 1, histogram)
        poll(own, min(stop - start, <int64_t>ROWS_PER_POLL) * own.job.n_features)
        start += ROWS_PER_POLL
    return 0


cdef inline void* new_results(Workspace* space, size_t size) except NULL nogil:
    space.results.size = 0
    return memset(append(&space.results, size), 0, size)


cdef int count_node(Workspace* space, Node* node) except -1 nogil:
    """Give the node a stored histogram of the rows in the tally. Helpers count blocks, which then add up."""
    cdef int64_t i, n_tasks = n_tasks_for(space, space.tally.n_rows * space.job.n_features)
    n_tasks = max(1, min(n_tasks, space.tally.n_rows // space.job.min_stored_rows))
    cdef char** parts = <char**>new_results(space, n_tasks * sizeof(char*))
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
    const Tally* tally, const Group* group, bint is_stored, bint searches_interiors
) noexcept nogil:
    if searches_interiors and not group.is_coarse:
        return 0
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
    if lead.searches_interiors:
        search_interiors(own.job, tally, group, stored, rival, &own.scratch, best)
    elif group.is_categorical:
        search_categories(own.job, tally, group, stored, rival, &own.scratch, best)
    elif own.job.is_random:
        draw_thresholds(own.job, tally, group, &own.scratch, best)
    elif tally.criterion == ABSOLUTE:
        search_absolute(own.job, tally, group, &own.scratch, best)
    else:
        search_thresholds(tally, group, stored, rival, &own.scratch, best)
    best.group = g
    return poll(own, search_cells(tally, group, stored != NULL, lead.searches_interiors))


cdef int search_step(Workspace* own, const Workspace* lead, int64_t task, int64_t n_tasks) except -1 nogil:
    cdef Split* winners = <Split*>lead.results.block
    cdef Split rival = lead.node.split
    cdef int64_t g = task
    while g < own.job.n_groups:
        search_group(own, lead, g, &rival, &winners[g])
        if beats(&lead.tally, &winners[g], &rival):
            rival = winners[g]
        g += n_tasks
    return 0


cdef int search_groups(Workspace* space, Node* node, bint searches_interiors) except -1 nogil:
    """Each group's winner is found alone and they meet in a fixed order, whichever threads found them."""
    cdef const Job* job = space.job
    cdef Split* winners = <Split*>new_results(space, job.n_groups * sizeof(Split))
    cdef int64_t g, cells = 0
    cdef Planes planes
    cdef bint is_stored
    space.searches_interiors = searches_interiors
    for g in range(job.n_groups if space.team != NULL else 0):
        is_stored = planes_of(job, node, g, &planes) != NULL
        cells += search_cells(&space.tally, &job.groups[g], is_stored, searches_interiors)
    spread(space, search_step, min(n_tasks_for(space, cells), job.n_groups))
    for g in range(job.n_groups):
        if beats(&space.tally, &winners[g], &node.split):
            node.split = winners[g]
    return 0


cdef inline int search_features(Workspace* space, Node* node) except -1 nogil:
    """The best cut at any bin's edge comes first, because it rules out the inside of nearly every bin."""
    search_groups(space, node, False)
    if space.job.opens_bins:
        search_groups(space, node, True)
    return 0


cdef int log_node(Workspace* space, Node* node, const Summary* summary) except -1 nogil:
    cdef Records* records = space.records
    node.record = space.log_number << LOG_SHIFT | records.nodes.size // sizeof(NodeRecord)
    (<NodeRecord*>append(&records.nodes, sizeof(NodeRecord)))[0] = NodeRecord(
        node.parent,
        node.branch,
        summary.n_shares,
        records.shares.size // sizeof(Share),
        node.stop - node.start,
        summary.weight,
        summary.impurity,
    )
    cdef size_t size = summary.n_shares * sizeof(Share)
    memcpy(append(&records.shares, size), summary.shares, size)
    return 0


cdef int find_split(Workspace* space, Node* node, double gain_unit) except -1 nogil:
    cdef const Job* job = space.job
    cdef Tally* tally = &space.tally
    cdef Planes planes

    if prepare_search(job, node, tally):
        return_histogram(space, &node.histogram)
    if job.criterion == ABSOLUTE:
        rank_rows(tally, &space.tally_memory)
    if node.histogram == NULL and tally.n_rows >= job.min_stored_rows:
        count_node(space, node)
    if job.max_features < job.n_features:
        draw_features(job, node, &space.tally_memory, tally)
    search_features(space, node)
    # Sampling goes on, a feature at a time, until one of them can split the node.
    while node.split.gain < 0 and tally.ranks != NULL and tally.stop_rank < job.n_features:
        tally.first_rank, tally.stop_rank = tally.stop_rank, tally.stop_rank + 1
        search_features(space, node)

    node.decrease = node.split.gain * gain_unit
    if node.split.gain < 0 or (node.split.gain + tally.tie) * gain_unit < job.min_decrease:
        node.split = no_split()
    elif job.groups[node.split.group].is_categorical:
        list_levels(job, tally, planes_of(job, node, node.split.group, &planes), &space.scratch, node)
    return 0


cdef int search_node(Workspace* space, Node* node) except -1 nogil:
    """Log the node and find its best split, if the limits allow one."""
    cdef Summary summary
    space.node = node
    node.split = no_split()
    summarise(space.job, node, &space.tally_memory, &space.tally, &summary)
    log_node(space, node, &summary)
    if summary.was_rescaled:
        return_histogram(space, &node.histogram)
    if not summary.is_pure and may_split(space.job, node):
        find_split(space, node, summary.gain_unit)
    if node.split.gain < 0:
        return_histogram(space, &node.histogram)
    return 0


cdef int partition_step(Workspace* own, const Workspace* lead, int64_t task, int64_t n_tasks) except -1 nogil:
    cdef Block* block = <Block*>lead.results.block + task
    cdef int64_t n_rows = lead.node.stop - lead.node.start
    block.start = lead.node.start + n_rows * task // n_tasks
    block.stop = lead.node.start + n_rows * (task + 1) // n_tasks
    partition_block(own.job, lead.node, &own.scratch, block)
    return poll(own, (block.stop - block.start) * PARTITION_CELLS)


cdef int log_split(Workspace* space, const Node* node, const Block* rows) except -1 nogil:
    cdef Records* records = space.records
    cdef const Group* group = &space.job.groups[node.split.group]
    cdef double threshold = NAN
    if not group.is_categorical:
        place_threshold(space.job, node, rows.next_code, &space.scratch, &threshold)
    cdef bint left_is_larger = 2 * rows.n_left > rows.stop - rows.start
    (<SplitRecord*>append(&records.splits, sizeof(SplitRecord)))[0] = SplitRecord(
        node.record,
        group.features[node.split.lane],
        node.split.missing_left if node.split.saw_missing else left_is_larger,
        threshold,
        records.levels.size // sizeof(uint32_t),
        node.n_levels,
    )
    cdef size_t size = node.n_levels * sizeof(uint32_t)
    if size:
        memcpy(append(&records.levels, size), node.levels, size)
    return 0


cdef inline void start_child(const Node* node, int branch, int64_t start, int64_t stop, Node* child) noexcept nogil:
    child.start, child.stop, child.depth = start, stop, node.depth + 1
    child.seed, child.scale = derive_seed(node.seed, branch), node.scale
    child.parent, child.branch = node.record, branch
    child.lower, child.upper = node.lower, node.upper


cdef int pass_histogram(
    Workspace* space, Node* node, int64_t min_kept_rows, Node* smaller, Node* larger
) except -1 nogil:
    """The larger child gets the parent's histogram less the smaller child's rows."""
    cdef const Job* job = space.job
    if node.histogram == NULL or not may_split(job, larger) or larger.stop - larger.start < min_kept_rows:
        return return_histogram(space, &node.histogram)
    larger.histogram, node.histogram = node.histogram, NULL
    load_layers(job, smaller, &space.tally_memory, &space.tally)
    if space.tally.n_rows < job.min_stored_rows:
        count_stored(job, &space.tally, 0, space.tally.n_rows, -1, larger.histogram)
    else:
        count_node(space, smaller)
        combine_stored(job, &space.tally, larger.histogram, smaller.histogram, True)
    if space.tally.n_rows < min_kept_rows:
        return_histogram(space, &smaller.histogram)
    return 0


cdef int refuse_changed_table() except -1 with gil:
    raise RuntimeError("X was changed while a tree was being fitted to it.")


cdef int divide_node(
    Workspace* space, Node* node, int64_t min_kept_rows, Node* left, Node* right
) except -1 nogil:
    """Carry out a searched node's split. The children come in owning nothing, and `node` ends that way.

    Only a child with at least `min_kept_rows` rows is given a histogram.
    """
    cdef int64_t n_tasks = n_tasks_for(space, (node.stop - node.start) * PARTITION_CELLS)
    cdef Block* blocks = <Block*>new_results(space, n_tasks * sizeof(Block))
    cdef int direction
    space.node = node
    spread(space, partition_step, n_tasks)
    cdef Block rows = join_blocks(space.job, blocks, n_tasks)
    if not 0 < rows.n_left < node.stop - node.start:
        refuse_changed_table()
    log_split(space, node, &rows)
    free(node.levels)
    node.levels, node.n_levels = NULL, 0

    start_child(node, 0, node.start, node.start + rows.n_left, left)
    start_child(node, 1, node.start + rows.n_left, node.stop, right)
    if space.job.directions != NULL:
        direction = space.job.directions[space.job.groups[node.split.group].features[node.split.lane]]
        if direction > 0:
            left.upper = right.lower = node.split.middle
        elif direction < 0:
            left.lower = right.upper = node.split.middle
    if 2 * rows.n_left > node.stop - node.start:
        return pass_histogram(space, node, min_kept_rows, right, left)
    return pass_histogram(space, node, min_kept_rows, left, right)
