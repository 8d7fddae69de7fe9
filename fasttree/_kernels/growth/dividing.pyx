"""Carry out a node's split: deal its rows to its children, log it, and pass its histogram on."""

from libc.math cimport NAN
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy

from fasttree._kernels.base.buffers cimport Buffer, append
from fasttree._kernels.base.pulse cimport enter_stage, poll
from fasttree._kernels.base.seeds cimport derive_seed
from fasttree._kernels.base.structs cimport COUNTING, OTHER_WORK, PARTITIONING, Job, Segment
from fasttree._kernels.counting.histogram cimport combine_stored, count_stored
from fasttree._kernels.counting.tally cimport load_layers
from fasttree._kernels.counting.values cimport place_threshold
from fasttree._kernels.growth.nodes cimport (
    PARTITION_CELLS,
    UNSTORED_CELLS,
    count_node,
    may_split,
    n_tasks_for,
    new_results,
    release_split,
)
from fasttree._kernels.growth.partition cimport Block, join_blocks, partition_block, partition_by_segments
from fasttree._kernels.growth.records cimport Records, SplitRecord
from fasttree._kernels.growth.workspace cimport return_histogram, spread


cdef int partition_step(Workspace* own, const Workspace* lead, int64_t task, int64_t n_tasks) except -1 nogil:
    cdef Block* block = <Block*>lead.results.block + task
    cdef int64_t n_rows = lead.node.stop - lead.node.start
    block.start = lead.node.start + n_rows * task // n_tasks
    block.stop = lead.node.start + n_rows * (task + 1) // n_tasks
    partition_block(own.job, lead.node, &own.scratch, block)
    return poll(&own.scratch, (block.stop - block.start) * PARTITION_CELLS)


cdef int log_split(Workspace* space, const Node* node, double threshold) except -1 nogil:
    cdef Records* records = space.records
    cdef bint has_segments = node.segments != NULL
    cdef Buffer* lists = &records.segments if has_segments else &records.levels
    cdef size_t size = sizeof(Segment) if has_segments else sizeof(uint32_t)
    cdef int64_t n_listed = node.n_segments + node.n_levels
    (<SplitRecord*>append(&records.splits, sizeof(SplitRecord)))[0] = SplitRecord(
        node.record,
        space.job.groups[node.split.group].features[node.split.lane],
        node.n_branches,
        node.missing_branch,
        has_segments,
        threshold,
        lists.size // size if n_listed else 0,
        n_listed,
    )
    if n_listed:
        memcpy(append(lists, n_listed * size), <void*>node.segments if has_segments else node.levels, n_listed * size)
    return 0


cdef int refuse_changed_table() except -1 with gil:
    raise RuntimeError("X was changed while a tree was being fitted to it.")


cdef int divide_in_two(Workspace* space, Node* node, Node* children, double* threshold) except -1 nogil:
    cdef int64_t n_tasks = n_tasks_for(space, (node.stop - node.start) * PARTITION_CELLS)
    cdef Block* blocks = <Block*>new_results(space, n_tasks * sizeof(Block))
    space.node = node
    spread(space, partition_step, n_tasks)
    cdef Block rows = join_blocks(space.job, blocks, n_tasks)
    children[0].start, children[1].stop = node.start, node.stop
    children[0].stop = children[1].start = node.start + rows.n_left
    node.missing_branch = not node.split.missing_left if node.split.saw_missing else -1
    if not space.job.groups[node.split.group].is_categorical:
        place_threshold(space.job, node, rows.next_code, &space.scratch, threshold)
    return 0


cdef inline void start_child(const Job* job, const Node* node, int32_t branch, Node* child) noexcept nogil:
    child.depth, child.scale, child.parent, child.branch = node.depth + 1, node.scale, node.record, branch
    child.seed = derive_seed(node.seed, branch if branch < 2 else -branch)
    child.lower, child.upper, child.constants = node.lower, node.upper, node.constants
    if job.directions == NULL:
        return
    cdef int rise = job.directions[job.groups[node.split.group].features[node.split.lane]] * (1 if branch else -1)
    if rise > 0:
        child.lower = node.split.middle
    elif rise < 0:
        child.upper = node.split.middle


cdef int subtract_child(Workspace* space, Node* child, int64_t min_kept_rows, char* histogram) except -1 nogil:
    cdef const Job* job = space.job
    load_layers(job, child, &space.tally_memory, &space.tally)
    if space.tally.n_rows < job.min_stored_rows:
        count_stored(job, &space.tally, 0, space.tally.n_rows, -1, histogram)
    else:
        count_node(space, child)
        combine_stored(job, &space.tally, histogram, child.histogram, True)
    if space.tally.n_rows < min_kept_rows:
        return_histogram(space, &child.histogram)
    return 0


cdef int pass_histogram(
    Workspace* space, Node* node, int64_t min_kept_rows, Node* children, Node* largest
) except -1 nogil:
    """The largest child gets the parent's histogram less the other children's rows, if those are fewer."""
    cdef int64_t branch, n_rows = largest.stop - largest.start
    if (
        node.histogram == NULL
        or not may_split(space.job, largest)
        or n_rows < max(min_kept_rows, node.stop - node.start - n_rows)
    ):
        return return_histogram(space, &node.histogram)
    largest.histogram, node.histogram = node.histogram, NULL
    for branch in range(node.n_branches):
        if children + branch != largest:
            subtract_child(space, children + branch, min_kept_rows, largest.histogram)
    return 0


cdef int partition_node(Workspace* space, Node* node, Node* children, double* threshold) except -1 nogil:
    """Give the children, which come in as zeros, their rows. A threshold is placed between those of two."""
    threshold[0] = NAN
    if node.segments == NULL:
        return divide_in_two(space, node, children, threshold)
    partition_by_segments(space.job, node, &space.scratch, children)
    return poll(&space.scratch, (node.stop - node.start) * UNSTORED_CELLS)


cdef int record_division(Workspace* space, Node* node, Node* children, double threshold) except -1 nogil:
    """Start the children and log the split. Return the branch of the largest child: among equals, the last."""
    cdef int32_t branch, largest = 0
    for branch in range(node.n_branches):
        start_child(space.job, node, branch, &children[branch])
        if children[branch].stop == children[branch].start:
            refuse_changed_table()
        if children[branch].stop - children[branch].start >= children[largest].stop - children[largest].start:
            largest = branch
    if node.missing_branch < 0 and not space.job.stops_unmatched:
        node.missing_branch = largest
    log_split(space, node, threshold)
    release_split(node)
    return largest


cdef int divide_node(Workspace* space, Node* node, int64_t min_kept_rows, Node* children) except -1 nogil:
    """Carry out a searched node's split, and return the branch of its largest child.

    `node` ends up owning nothing. Only a child with at least `min_kept_rows` rows is given a histogram.
    """
    cdef double threshold
    enter_stage(&space.scratch, PARTITIONING)
    partition_node(space, node, children, &threshold)
    cdef int32_t largest = record_division(space, node, children, threshold)
    enter_stage(&space.scratch, COUNTING)
    pass_histogram(space, node, min_kept_rows, children, children + largest)
    enter_stage(&space.scratch, OTHER_WORK)
    return largest
