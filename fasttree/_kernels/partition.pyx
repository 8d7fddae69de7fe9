"""Send a node's rows to its children, keeping their order."""

from libc.math cimport isnan
from libc.stdint cimport UINT32_MAX, uint8_t
from libc.string cimport memcpy, memmove

from fasttree._kernels.buffers cimport reserve, reserve_zeros
from fasttree._kernels.compiler cimport is_rare, prefetch
from fasttree._kernels.structs cimport PREFETCH_ROWS, Group, Segment, code_t, narrow_codes, row_t
from fasttree._kernels.values cimport Found, read_lane, value_at


cdef enum:
    WARM_BYTES = 1 << 18  # Codes that span no more than this are taken to be in cache.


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
    cdef int64_t i, n_left = 0, n = block.stop - block.start
    cdef row_t* rows = job.rows + block.start
    cdef row_t* right = job.spare_rows + block.start
    cdef uint32_t missing_left = node.split.missing_left, first_right = node.split.code + 1
    cdef uint32_t also_left = group.n_bins[node.split.lane] if missing_left else UINT32_MAX
    # Unsigned, so that a code on the left is a huge distance above first_right.
    cdef uint32_t code, distance = UINT32_MAX
    cdef bint is_cold = job.n_rows * row_bytes > WARM_BYTES
    cdef row_t row

    for i in range(n):
        if is_cold:
            prefetch(<const char*>codes + rows[min(i + 2 * PREFETCH_ROWS, n - 1)] * row_bytes)
        row = rows[i]
        code = (<const code_t*>(<const char*>codes + row * row_bytes))[0]
        rows[n_left] = right[i - n_left] = row
        if listed != NULL:
            n_left += listed[code] ^ missing_left
        elif cuts_bin and is_rare(code + 1 == first_right):
            n_left += value_at(job, group.features[node.split.lane], row) <= node.split.threshold
        else:
            n_left += (code < first_right) | (code == also_left)
            distance = min(distance, code - first_right)
    block.n_left = n_left
    block.next_code = UINT32_MAX if distance + first_right < first_right else distance + first_right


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
    elif group.is_coarse and not isnan(node.split.threshold):
        sort_out(<uint8_t*>codes, row_bytes, job, node, NULL, True, block)
    elif row_bytes == 1:
        sort_out(<uint8_t*>codes, 1, job, node, listed, False, block)
    else:
        sort_out(<uint8_t*>codes, row_bytes, job, node, listed, False, block)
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
