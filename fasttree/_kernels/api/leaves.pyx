"""Find the leaves of a binned table's rows by partitioning them again, which is quicker than predicting."""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memset

from fasttree._kernels.api.tables cimport TableHandle, group_of, lane_of
from fasttree._kernels.common.arrays cimport data_of
from fasttree._kernels.common.buffers cimport Buffer, release, release_all, reserve
from fasttree._kernels.common.structs cimport Group, Job, Node, Pulse, Scratch, row_t
from fasttree._kernels.counting.values cimport cut_at
from fasttree._kernels.growth.partition cimport Block, join_blocks, partition_block

cnp.import_array()


cdef struct Splits:
    # The arrays of a two-way Tree.
    const int64_t* left
    const int64_t* right
    const int64_t* feature
    const double* threshold
    const uint8_t* missing_left
    const int64_t* level_offsets
    const uint32_t* levels


cdef struct Stretch:
    int64_t node
    int64_t start
    int64_t stop


cdef void restore_split(const Job* job, const Splits* tree, int64_t number, Node* node) noexcept nogil:
    cdef const Group* group = group_of(job, tree.feature[number])
    cdef int64_t listing = tree.right[number] if tree.missing_left[number] else tree.left[number]
    node.split.group, node.split.lane = group - job.groups, lane_of(job, tree.feature[number])
    node.split.missing_left, node.split.cuts_bin = tree.missing_left[number], False
    node.levels = <uint32_t*>tree.levels + tree.level_offsets[listing]
    node.n_levels = tree.level_offsets[listing + 1] - tree.level_offsets[listing]
    if not group.is_categorical:
        cut_at(group, tree.threshold[number], &node.split)


cdef int route(const Job* job, const Splits* tree, Stretch* stack, Scratch* scratch, int64_t* leaves) except -1 nogil:
    cdef int64_t i, middle, height = 1
    cdef Stretch top
    cdef Block block
    cdef Node node
    memset(&node, 0, sizeof(Node))
    stack[0] = Stretch(0, 0, job.n_rows)
    while height:
        height -= 1
        top = stack[height]
        if tree.left[top.node] < 0 or top.start == top.stop:
            for i in range(top.start, top.stop):
                leaves[job.rows[i]] = top.node
            continue
        restore_split(job, tree, top.node, &node)
        block = Block(top.start, top.stop, 0, 0)
        partition_block(job, &node, scratch, &block)
        middle = top.start + join_blocks(job, &block, 1).n_left
        stack[height] = Stretch(tree.right[top.node], middle, top.stop)
        stack[height + 1] = Stretch(tree.left[top.node], top.start, middle)
        height += 2
    return 0


def find_leaves(TableHandle handle not None, tree, int64_t start, int64_t stop, out):
    """Fill out[start:stop]. The tree must have two-way splits, and have been grown on this table."""
    cdef Splits splits = Splits(
        <int64_t*>data_of(tree.children_left, cnp.NPY_INT64),
        <int64_t*>data_of(tree.children_right, cnp.NPY_INT64),
        <int64_t*>data_of(tree.feature, cnp.NPY_INT64),
        <double*>data_of(tree.threshold, cnp.NPY_FLOAT64),
        <uint8_t*>data_of(tree.missing_go_to_left, cnp.NPY_UINT8),
        <int64_t*>data_of(tree.level_offsets, cnp.NPY_INT64),
        <uint32_t*>data_of(tree.levels, cnp.NPY_UINT32),
    )
    cdef int64_t* leaves = <int64_t*>data_of(out, cnp.NPY_INT64)
    cdef int64_t i, n_rows = stop - start, stack_bytes = (tree.max_depth + 1) * sizeof(Stretch)
    cdef Buffer memory = Buffer(NULL, 0, 0)
    cdef Job job = handle.table.job
    cdef Stretch* stack
    cdef Scratch scratch
    memset(&scratch, 0, sizeof(Scratch))
    try:
        with nogil:
            stack = <Stretch*>reserve(&memory, stack_bytes + 2 * n_rows * sizeof(row_t))
            job.rows = <row_t*>(<char*>stack + stack_bytes)
            job.spare_rows, job.n_rows = job.rows + n_rows, n_rows
            for i in range(n_rows):
                job.rows[i] = start + i
            route(&job, &splits, stack, &scratch, leaves)
    finally:
        release(&memory)
        release_all(&scratch, sizeof(Scratch) - sizeof(Pulse))
