"""Send a node's rows to its branches, keeping their order."""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport UINT32_MAX, uint8_t
from libc.string cimport memcpy, memmove, memset

from fasttree._kernels.bins.gather cimport FeatureValues, bin_loops, read_feature, read_open_bins, value_at
from fasttree._kernels.bins.matrix cimport FeatureGroup, closest_codes, group_of, lane_of, merges_values, n_bins_of
from fasttree._kernels.bins.sparse cimport highest_in, is_sparse, look_up_code, lowest_in, missing_code
from fasttree._kernels.common.compiler cimport is_rare, prefetch
from fasttree._kernels.common.types cimport NARROW_CODES, PREFETCH_ROWS, code_t
from fasttree._kernels.common.workspace cimport (
    MOVED_CELLS, borrow_zeros, count_tasks, poll, run_tasks, take, take_zeros
)


cdef enum:
    # Rows whose codes are fetched before any is looked at, so that the fetches overlap.
    BATCH_ROWS = 512
    # What finding a row's segment costs, in cells.
    SEGMENT_CELLS = 8


cdef struct Block:
    # A stretch of the rows, which one thread partitions.
    int64_t start
    int64_t stop
    int64_t n_left
    uint32_t next_code  # The lowest of its codes above the rule's.


cdef struct Partition:
    const BinMatrix* matrix
    const Rule* rule
    row_t* rows
    row_t* spare
    Block* blocks


cdef inline int64_t count_bins(const BinMatrix* matrix, int64_t feature) noexcept nogil:
    return missing_code(matrix, feature) if is_sparse(matrix, feature) else n_bins_of(matrix, feature)


cdef inline double limit_of(const BinMatrix* matrix, int64_t feature, int64_t code, bint is_upper) noexcept nogil:
    cdef const FeatureGroup* group = group_of(matrix, feature)
    if is_sparse(matrix, feature):
        return highest_in(matrix, feature, code) if is_upper else lowest_in(matrix, feature, code)
    return (group.highest if is_upper else group.lowest)[group.first_bins[lane_of(matrix, feature)] + code]


cdef void cut_at(const BinMatrix* matrix, double threshold, Rule* rule) noexcept nogil:
    """Make the rule send left those of read_feature's values that are not above the threshold."""
    cdef const FeatureGroup* group = group_of(matrix, rule.feature)
    cdef int lane = lane_of(matrix, rule.feature)
    cdef int64_t middle, n_left = 0, most = count_bins(matrix, rule.feature)
    while n_left < most:
        middle = (n_left + most) // 2
        if limit_of(matrix, rule.feature, middle, True) <= threshold:
            n_left = middle + 1
        else:
            most = middle
    rule.code = min(n_left, group.n_bins[lane] - 1) if group.is_coarse else n_left - 1
    rule.threshold, rule.cuts_bin = threshold, group.is_coarse


cdef inline void divide_block(
    const code_t* codes, int64_t row_bytes, const Partition* work, const uint8_t* listed, bint cuts_bin, Block* block
) noexcept nogil:
    """Left rows close up where they are, and right rows go to the same stretch of the spare list."""
    cdef const Rule* rule = work.rule
    cdef int64_t i, n, n_left = 0, done = 0
    cdef row_t* left = work.rows + block.start
    cdef const row_t* rows
    cdef code_t fetched[BATCH_ROWS]
    cdef uint8_t goes_left[BATCH_ROWS]
    cdef uint8_t missing_left = rule.missing_left
    cdef code_t missing = n_bins_of(work.matrix, rule.feature)
    cdef code_t last_left = rule.code, also_left = missing if missing_left else 0
    # The least distance above first_right gives the next code. Those on the left wrap around, and so are the farthest.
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
                goes_left[i] = value_at(work.matrix, rule.feature, rows[i]) <= rule.threshold
        n_left += bin_loops.deal_rows(rows, goes_left, n, left + n_left, work.spare + block.start + done - n_left)
        done += n
    block.n_left, block.next_code = n_left, <code_t>(distance + first_right)
    if block.next_code <= last_left:
        block.next_code = UINT32_MAX


cdef int partition_block(void* shared, Scratch scratch, int64_t task, int64_t n_tasks) except -1 nogil:
    cdef const Partition* work = <Partition*>shared
    cdef const Rule* rule = work.rule
    cdef const FeatureGroup* group = group_of(work.matrix, rule.feature)
    cdef Block* block = &work.blocks[task]
    cdef uint8_t* listed = NULL
    cdef int64_t i, row_bytes
    cdef const uint8_t* codes = closest_codes(group, lane_of(work.matrix, rule.feature), &row_bytes)
    if rule.categories != NULL:
        listed = <uint8_t*>borrow_zeros(scratch, group.n_codes)
    for i in range(rule.n_listed):
        listed[rule.categories[i]] = 1
    if group.is_wide:
        divide_block(<uint32_t*>codes, row_bytes, work, listed, False, block)
    elif row_bytes == 1:
        divide_block(<uint8_t*>codes, 1, work, listed, rule.cuts_bin, block)
    else:
        divide_block(<uint8_t*>codes, row_bytes, work, listed, rule.cuts_bin, block)
    for i in range(rule.n_listed):
        listed[rule.categories[i]] = 0
    return poll(scratch, (block.stop - block.start) * MOVED_CELLS)


cdef int64_t partition_in_two(Partition* work, int64_t n, Scratch scratch, int64_t* sizes) except -1 nogil:
    """Threads take a block each. Then all the blocks' left rows come first, and all their right rows follow."""
    cdef int64_t i, n_right, n_blocks = count_tasks(scratch, n * MOVED_CELLS)
    cdef Block* blocks = <Block*>take(&scratch, n_blocks * sizeof(Block))
    work.blocks, blocks[0].start, blocks[n_blocks - 1].stop = blocks, 0, n
    for i in range(1, n_blocks):
        blocks[i - 1].stop = blocks[i].start = n * i // n_blocks
    run_tasks(partition_block, work, scratch, n_blocks)

    cdef int64_t n_placed = blocks[0].n_left, next_code = blocks[0].next_code
    for i in range(1, n_blocks):
        memmove(work.rows + n_placed, work.rows + blocks[i].start, blocks[i].n_left * sizeof(row_t))
        n_placed, next_code = n_placed + blocks[i].n_left, min(next_code, <int64_t>blocks[i].next_code)
    sizes[0], sizes[1] = n_placed, n - n_placed
    for i in range(n_blocks):
        n_right = blocks[i].stop - blocks[i].start - blocks[i].n_left
        memcpy(work.rows + n_placed, work.spare + blocks[i].start, n_right * sizeof(row_t))
        n_placed += n_right
    return next_code


cdef inline int sort_by_branch(
    const Partition* work, const uint32_t* branches, int64_t n_branches, double* weights, int64_t n, Scratch scratch,
    int64_t* sizes
) except -1 nogil:
    cdef int64_t* cursors = <int64_t*>take_zeros(&scratch, n_branches * sizeof(int64_t))
    cdef double* spare_weights = NULL if weights == NULL else <double*>take(&scratch, n * sizeof(double))
    cdef int64_t i, position = 0
    for i in range(n):
        cursors[branches[i]] += 1
    for i in range(n_branches):
        sizes[i], cursors[i], position = cursors[i], position, position + cursors[i]
    for i in range(n):
        position = cursors[branches[i]]
        cursors[branches[i]], work.spare[position] = position + 1, work.rows[i]
        if weights != NULL:
            spare_weights[position] = weights[i]
    memcpy(work.rows, work.spare, n * sizeof(row_t))
    if weights != NULL:
        memcpy(weights, spare_weights, n * sizeof(double))
    return 0


cdef int partition_by_segments(const Partition* work, int64_t n, Scratch scratch, int64_t* sizes) except -1 nogil:
    cdef const Rule* rule = work.rule
    cdef uint32_t* branches = <uint32_t*>take(&scratch, n * sizeof(uint32_t))
    cdef int64_t i
    cdef FeatureValues found
    read_feature(work.matrix, rule.feature, work.rows, n, &scratch, &found)
    for i in range(n):
        branches[i] = branch_of_value(rule, found.values[i])
    sort_by_branch(work, branches, rule.n_branches, NULL, n, scratch, sizes)
    return poll(scratch, n * SEGMENT_CELLS)


cdef int64_t partition_by_codes(
    const BinMatrix* matrix, const Rule* rule, const uint32_t* codes, row_t* rows, row_t* spare, int64_t n,
    int64_t* sizes
) noexcept nogil:
    """As partition, given each row's code in a sparse feature."""
    cdef uint32_t last_left = rule.code, also_left = missing_code(matrix, rule.feature) if rule.missing_left else 0
    cdef uint32_t next_code = UINT32_MAX
    cdef int64_t i, n_own, n_left = 0, done = 0
    cdef uint8_t goes_left[BATCH_ROWS]
    while done < n:
        n_own = min(n - done, <int64_t>BATCH_ROWS)
        for i in range(n_own):
            goes_left[i] = (codes[done + i] <= last_left) | (codes[done + i] == also_left)
            next_code = min(next_code, codes[done + i] | -<uint32_t>(codes[done + i] <= last_left))
        n_left += bin_loops.deal_rows(rows + done, goes_left, n_own, rows + n_left, spare + done - n_left)
        done += n_own
    memcpy(rows + n_left, spare, (n - n_left) * sizeof(row_t))
    sizes[0], sizes[1] = n_left, n - n_left
    return next_code


cdef int64_t partition(
    const BinMatrix* matrix, const Rule* rule, row_t* rows, row_t* spare, int64_t n, Scratch scratch, int64_t* sizes
) except -1 nogil:
    """Order the rows by branch, and give each branch's size. Return the lowest code that a threshold sends right."""
    cdef Partition work = Partition(matrix, rule, rows, spare, NULL)
    cdef uint32_t* codes
    cdef int64_t i
    if is_sparse(matrix, rule.feature):
        codes = <uint32_t*>take(&scratch, n * sizeof(uint32_t))
        for i in range(n):
            codes[i] = look_up_code(matrix, rule.feature, rows[i])
        return partition_by_codes(matrix, rule, codes, rows, spare, n, sizes)
    if rule.segments != NULL:
        return partition_by_segments(&work, n, scratch, sizes)
    return partition_in_two(&work, n, scratch, sizes)


cdef inline void find_branches(
    const code_t* codes, int64_t row_bytes, const Partition* work, const uint32_t* branch_of, int64_t n,
    uint32_t* branches
) noexcept nogil:
    cdef const Rule* rule = work.rule
    cdef uint32_t missing = n_bins_of(work.matrix, rule.feature)
    cdef uint32_t code, last_left = rule.code
    cdef int64_t i
    for i in range(n):
        prefetch(<const char*>codes + work.rows[min(i + PREFETCH_ROWS, n - 1)] * row_bytes)
        code = (<const code_t*>(<const char*>codes + work.rows[i] * row_bytes))[0]
        branches[i] = (code > last_left) + (code == missing) if branch_of == NULL else branch_of[code]


cdef inline bint are_all_known(const uint32_t* branches, int64_t n) noexcept nogil:
    """Of a split in two, whose missing values take branch 2."""
    cdef uint32_t bits = 0
    cdef int64_t i
    for i in range(n):
        bits |= branches[i]
    return bits <= 1


cdef inline int sort_in_two(
    const Partition* work, const uint32_t* branches, double* weights, int64_t n, Scratch scratch, int64_t* sizes
) except -1 nogil:
    """As sort_by_branch, and far quicker, because two cursors stay in registers."""
    cdef double* right_weights = NULL if weights == NULL else <double*>take(&scratch, n * sizeof(double))
    cdef row_t* rows = work.rows
    cdef int64_t i, n_left = 0
    for i in range(n):
        rows[n_left] = work.spare[i - n_left] = rows[i]
        if weights != NULL:
            weights[n_left] = right_weights[i - n_left] = weights[i]
        n_left += branches[i] == 0
    memcpy(rows + n_left, work.spare, (n - n_left) * sizeof(row_t))
    if weights != NULL:
        memcpy(weights + n_left, right_weights, (n - n_left) * sizeof(double))
    sizes[0], sizes[1], sizes[2] = n_left, n - n_left, 0
    return 0


cdef int partition_weighted(
    const BinMatrix* matrix, const Rule* rule, const uint32_t* branch_of, row_t* rows, double* weights, int64_t n,
    Scratch scratch, int64_t* sizes
) except -1 nogil:
    """Order the rows by branch along with their weights, if any. Those that miss the value are one more branch.

    A row takes branch_of[code] or, without that table, goes by the rule's bin. The feature is not coarse.
    """
    cdef const FeatureGroup* group = group_of(matrix, rule.feature)
    cdef Partition work = Partition(matrix, rule, rows, <row_t*>take(&scratch, n * sizeof(row_t)), NULL)
    if branch_of == NULL and weights == NULL and not group.has_missing:
        sizes[2] = 0
        partition_in_two(&work, n, scratch, sizes)
        return 0
    cdef uint32_t* branches = <uint32_t*>take(&scratch, n * sizeof(uint32_t))
    cdef int64_t row_bytes
    cdef const uint8_t* codes = closest_codes(group, lane_of(matrix, rule.feature), &row_bytes)
    if group.is_wide:
        find_branches(<uint32_t*>codes, row_bytes, &work, branch_of, n, branches)
    else:
        find_branches(<uint8_t*>codes, row_bytes, &work, branch_of, n, branches)
    if rule.n_branches == 2 and are_all_known(branches, n):
        sort_in_two(&work, branches, weights, n, scratch, sizes)
    else:
        sort_by_branch(&work, branches, rule.n_branches + 1, weights, n, scratch, sizes)
    return poll(scratch, (n + rule.n_branches) * MOVED_CELLS)


cdef int64_t route_codes(
    const BinMatrix* matrix, const Rule* rule, const uint32_t* codes, int64_t n, int32_t* branches
) noexcept nogil:
    """As partition, for whole bins: give the branch of each code. They are in order, and none is coarse."""
    cdef const FeatureGroup* group = group_of(matrix, rule.feature)
    cdef int lane = lane_of(matrix, rule.feature)
    cdef const double* highest = group.highest + group.first_bins[lane]
    cdef uint32_t code, missing = group.n_bins[lane], next_code = UINT32_MAX
    cdef int64_t i, k = 0
    for i in range(n):
        code = codes[i]
        if rule.segments != NULL:
            branches[i] = branch_of_value(rule, NAN if code == missing else highest[code])
        elif rule.categories != NULL:
            while k < rule.n_listed and rule.categories[k] < code:
                k += 1
            branches[i] = rule.missing_left == (k < rule.n_listed and rule.categories[k] == code)
        elif code > rule.code:
            branches[i], next_code = not (code == missing and rule.missing_left), min(next_code, code)
        else:
            branches[i] = 0
    return next_code


cdef int place_threshold(
    const BinMatrix* matrix, int64_t next_code, const row_t* rows, int64_t n, Scratch scratch, Rule* rule
) except -1 nogil:
    """Settle the threshold between the rule's bin and the next that has rows.

    Given the node's `rows`, it goes by their values where the bins are coarse.
    """
    cdef const FeatureGroup* group = group_of(matrix, rule.feature)
    cdef int lane = lane_of(matrix, rule.feature)
    cdef uint8_t open_lanes[NARROW_CODES]
    cdef FeatureValues found
    cdef int64_t i
    if rule.cuts_bin or not has_threshold(rule):
        return 0
    if next_code >= count_bins(matrix, rule.feature):  # Only missing values go right.
        rule.threshold = INFINITY
        return 0

    cdef double low = limit_of(matrix, rule.feature, rule.code, True)
    cdef double high = limit_of(matrix, rule.feature, next_code, False)
    if group.is_coarse and rows != NULL and (
        merges_values(group, lane, rule.code) or merges_values(group, lane, next_code)
    ):
        memset(open_lanes, 0, sizeof(open_lanes))
        open_lanes[rule.code] = open_lanes[next_code] = 1 << lane
        read_open_bins(matrix, rule.feature, rows, n, open_lanes, &scratch, &found)
        low, high = -INFINITY, INFINITY
        for i in range(found.n):
            if found.codes[i] == rule.code:
                low = max(low, found.values[i])
            else:
                high = min(high, found.values[i])
    if not low <= rule.threshold < high:
        rule.threshold = midway(low, high)
    return 0
