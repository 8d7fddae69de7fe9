"""Send a node's rows to its children, keeping their order."""

from libc.math cimport isnan
from libc.stdint cimport UINT32_MAX, uint8_t
from libc.string cimport memcpy, memmove

from fasttree._kernels.base.buffers cimport reserve, reserve_zeros
from fasttree._kernels.base.compiler cimport is_rare
from fasttree._kernels.base.structs cimport Group, Segment, code_t, narrow_codes, row_t
from fasttree._kernels.counting.values cimport Found, read_lane, value_at
from fasttree._kernels.vector.dispatch cimport vector


cdef enum:
    # Rows whose codes are fetched before any is looked at, so that the fetches overlap.
    BATCH_ROWS = 512


cdef inline void sort_out(
    const code_t* codes,
    int64_t row_bytes,
    const Job* job,
    const Node* node,
    const uint8_t* listed,
    bint cuts_bin,
    Block* block,
) noexcept nogil:
    """Left rows close up where they are, and right rows go to the same stretch of the spare list."""
    cdef const Group* group = &job.groups[node.split.group]
    cdef int64_t i, n, n_left = 0, done = 0
    cdef row_t* left = job.rows + block.start
    cdef const row_t* rows
    cdef code_t fetched[BATCH_ROWS]
    cdef uint8_t goes_left[BATCH_ROWS]
    cdef uint8_t missing_left = node.split.missing_left
    cdef code_t last_left = node.split.code, also_left = group.n_bins[node.split.lane] if missing_left else 0
    # Unsigned, so that a code on the left is further above the first on the right than any on the right is.
    cdef code_t first_right = last_left + 1, distance = <code_t>UINT32_MAX

    while done < block.stop - block.start:
        rows, n = left + done, min(block.stop - block.start - done, <int64_t>BATCH_ROWS)
        for i in range(n):
            fetched[i] = (<const code_t*>(<const char*>codes + rows[i] * row_bytes))[0]
        if listed != NULL:
            for i in range(n):
                goes_left[i] = listed[fetched[i]] ^ missing_left
        else:
            for i in range(n):
                goes_left[i] = (fetched[i] <= last_left) | (fetched[i] == also_left)
                distance = min(distance, <code_t>(fetched[i] - first_right))
        for i in range(n if cuts_bin else 0):
            if is_rare(fetched[i] == last_left):
                goes_left[i] = value_at(job, group.features[node.split.lane], rows[i]) <= node.split.threshold
        n_left += vector.deal(rows, goes_left, n, left + n_left, job.spare_rows + block.start + done - n_left)
        done += n
    block.n_left, block.next_code = n_left, <code_t>(distance + first_right)
    if block.next_code <= last_left:
        block.next_code = UINT32_MAX


cdef int partition_block(const Job* job, const Node* node, Scratch* scratch, Block* block) except -1 nogil:
    cdef const Group* group = &job.groups[node.split.group]
    cdef uint8_t* listed = NULL
    cdef int64_t i, row_bytes, lane = node.split.lane
    cdef const uint8_t* codes = narrow_codes(group, lane, &row_bytes)
    if group.is_categorical:
        listed = <uint8_t*>reserve_zeros(&scratch.listed, group.n_codes)
        for i in range(node.n_levels):
            listed[node.levels[i]] = 1
    if group.is_wide:
        sort_out(<uint32_t*>group.codes + lane, group.row_bytes, job, node, listed, False, block)
    elif row_bytes == 1:
        sort_out(<uint8_t*>codes, 1, job, node, listed, node.split.cuts_bin, block)
    else:
        sort_out(<uint8_t*>codes, row_bytes, job, node, listed, node.split.cuts_bin, block)
    for i in range(node.n_levels):
        listed[node.levels[i]] = 0
    return 0


cdef Block join_blocks(const Job* job, const Block* blocks, int64_t n_blocks) noexcept nogil:
    """Put all the blocks' left rows first, then all their right rows."""
    cdef Block whole = blocks[0]
    cdef int64_t i, n_right
    for i in range(1, n_blocks):
        memmove(job.rows + whole.start + whole.n_left, job.rows + blocks[i].start, blocks[i].n_left * sizeof(row_t))
        whole.n_left += blocks[i].n_left
        whole.next_code = min(whole.next_code, blocks[i].next_code)
    whole.stop = whole.start + whole.n_left
    for i in range(n_blocks):
        n_right = blocks[i].stop - blocks[i].start - blocks[i].n_left
        memcpy(job.rows + whole.stop, job.spare_rows + blocks[i].start, n_right * sizeof(row_t))
        whole.stop += n_right
    return whole


cdef int partition_by_segments(const Job* job, const Node* node, Scratch* scratch, Node* children) except -1 nogil:
    """Give each child, which must come in with no rows, its stretch of the node's."""
    cdef int64_t i, half, length, branch, start = node.start, n = node.stop - node.start
    cdef uint32_t* branches = <uint32_t*>reserve(&scratch.packed, n * sizeof(uint32_t))
    cdef row_t* rows = job.rows + start
    cdef const Segment* segment
    cdef Found found
    read_lane(job, &job.groups[node.split.group], node.split.lane, rows, n, scratch, &found)
    for i in range(n):
        segment, length = node.segments, node.n_segments
        while length > 1:
            half = length >> 1
            segment += half * (segment[half - 1].upper < found.values[i])
            length -= half
        branches[i] = max(node.missing_branch, 0) if isnan(found.values[i]) else segment.branch
        children[branches[i]].stop += 1
    for branch in range(node.n_branches):
        children[branch].start, children[branch].stop, start = start, start, start + children[branch].stop
    for i in range(n):
        job.spare_rows[children[branches[i]].stop] = rows[i]
        children[branches[i]].stop += 1
    memcpy(rows, job.spare_rows + node.start, n * sizeof(row_t))
    return 0
