# A block is up to MASK_ROWS listed rows, with each feature's codes side by side so that a comparison gives a mask.

cdef struct BlockGroup:
    # A wide feature's codes give way to their ranks in the block.
    uint8_t codes[LANES][MASK_ROWS]
    mask_t missing[LANES]
    mask_t with_values[LANES]  # The rows whose true values have been read.
    int64_t n_codes[LANES]


cdef struct Block:
    const BinMatrix* matrix
    const row_t* rows
    int64_t n_rows
    mask_t distinct  # The first listing of each row.
    # A group is read when a node first asks for one of its features.
    BlockGroup* groups
    uint8_t* is_read
    double* values  # [place][row], for coarse groups.


cdef uint8_t COUNTING_UP[MASK_ROWS]
list_rows_of(rows_below(MASK_ROWS), COUNTING_UP)


cdef int open_block(
    const BinMatrix* matrix, const row_t* rows, int64_t n, Scratch* scratch, Block* block
) except -1 nogil:
    cdef int64_t i, n_places = matrix.n_groups * LANES
    block.matrix, block.rows, block.n_rows, block.distinct = matrix, rows, n, 1
    for i in range(1, n):
        block.distinct |= <mask_t>(rows[i] != rows[i - 1]) << i
    block.groups = <BlockGroup*>take(scratch, matrix.n_groups * sizeof(BlockGroup))
    block.is_read = <uint8_t*>take_zeros(scratch, matrix.n_groups)
    block.values = <double*>take(scratch, matrix.has_coarse_groups * n_places * MASK_ROWS * sizeof(double))
    return 0


cdef inline void swap_corners(uint64_t* words, int size, uint64_t kept) noexcept nogil:
    """One step of transposing the eight squares of bytes in words[line][square]: that for corners of `size` bytes."""
    cdef int line, i
    cdef uint64_t change
    for line in range(LANES):
        for i in range(line * 8, line * 8 + (0 if line & size else 8)):
            change = (words[i] >> 8 * size ^ words[i + 8 * size]) & kept
            words[i] ^= change << 8 * size
            words[i + 8 * size] ^= change


cdef inline void transpose_codes(const Block* block, const FeatureGroup* group, BlockGroup* own) noexcept nogil:
    cdef uint64_t* words = <uint64_t*>&own.codes[0][0]
    cdef const uint8_t* codes = group.codes
    cdef int64_t i, last = block.n_rows - 1, row_bytes = group.row_bytes
    for i in range(MASK_ROWS):
        words[i % 8 * 8 + i // 8] = load_little_endian(codes + block.rows[min(i, last)] * row_bytes)
    swap_corners(words, 4, 0x00000000FFFFFFFFULL)
    swap_corners(words, 2, 0x0000FFFF0000FFFFULL)
    swap_corners(words, 1, 0x00FF00FF00FF00FFULL)
    for i in range(MASK_ROWS):  # Back to the machine's order of bytes.
        words[i] = load_little_endian(<uint8_t*>&words[i])


cdef void rank_codes(const Block* block, const FeatureGroup* group, int lane, BlockGroup* own) noexcept nogil:
    cdef int32_t codes[MASK_ROWS]
    cdef int32_t ranks[MASK_ROWS]
    cdef int64_t i, j
    for i in range(MASK_ROWS):
        codes[i], ranks[i] = code_at(block, group, lane, min(i, block.n_rows - 1)), 0
    cdef mask_t rest = block.distinct
    while rest:
        j = first_row(rest)
        for i in range(MASK_ROWS):
            ranks[i] += codes[i] > codes[j]
        rest &= rest - 1
    own.missing[lane], own.n_codes[lane] = 0, MASK_ROWS
    for i in range(MASK_ROWS):
        own.codes[lane][i] = ranks[i]
        own.missing[lane] |= <mask_t>(codes[i] == group.n_bins[lane]) << i


cdef void read_group(const Block* block, int64_t g) noexcept nogil:
    cdef const FeatureGroup* group = &block.matrix.groups[g]
    cdef BlockGroup* own = &block.groups[g]
    cdef int lane
    cdef bint may_miss
    if not group.is_wide:
        transpose_codes(block, group, own)
    for lane in range(group.n_lanes):
        own.with_values[lane] = 0
        if group.is_wide:
            rank_codes(block, group, lane, own)
        else:
            may_miss = group.has_missing and group.n_bins[lane] < NARROW_CODES
            own.missing[lane] = rows_equal(own.codes[lane], group.n_bins[lane]) if may_miss else 0
            own.n_codes[lane] = group.n_bins[lane]
    block.is_read[g] = True


cdef inline uint32_t code_at(const Block* block, const FeatureGroup* group, int lane, int64_t position) noexcept nogil:
    """The table's own code."""
    cdef const uint8_t* codes = group.codes + block.rows[position] * group.row_bytes
    return (<const uint32_t*>codes)[lane] if group.is_wide else codes[lane]


cdef inline const uint8_t* block_codes(const Block* block, uint64_t place) noexcept nogil:
    if is_rare(not block.is_read[place // LANES]):
        read_group(block, place // LANES)
    return block.groups[place // LANES].codes[place % LANES]


cdef inline mask_t missing_rows(const Block* block, uint64_t place) noexcept nogil:
    return block.groups[place // LANES].missing[place % LANES]


cdef inline int widen_codes(
    const Block* block, const FeatureGroup* group, const uint8_t* positions, int64_t n, int64_t most_bins, ints* codes
) noexcept nogil:
    """A narrow group's codes for some rows. Return the lanes in which they lie within so many bins."""
    cdef ints lowest = all_ints(NARROW_CODES), highest = all_ints(0)
    cdef int64_t i
    for i in range(n):
        codes[i] = widen_bytes(group.codes + block.rows[positions[i]] * group.row_bytes)
        lowest = choose_ints(greater_ints(lowest, codes[i]), codes[i], lowest)
        highest = choose_ints(greater_ints(codes[i], highest), codes[i], highest)
    return lane_bits(greater_ints(all_ints(most_bins), sub_ints(highest, lowest)))


cdef inline int64_t choose_codes(
    const Block* block, uint64_t place, int64_t n_distinct, const uint8_t** codes, const uint8_t** positions
) noexcept nogil:
    """To visit a node's bins, take codes[positions[i]] for its distinct rows or, if they are fewer, all known codes."""
    cdef int64_t n_codes = block.groups[place // LANES].n_codes[place % LANES]
    if n_codes < n_distinct:
        codes[0] = positions[0] = &COUNTING_UP[0]
    return min(n_codes, n_distinct)


cdef inline int64_t lowest_row(const uint8_t* codes, mask_t rows) noexcept nogil:
    """One with the lowest code. Each step leaves about half of the rest."""
    cdef int64_t position = 0
    while rows:
        position = first_row(rows)
        rows &= rows_at_most(codes, codes[position]) & ~rows_equal(codes, codes[position])
    return position


cdef inline int64_t highest_row(const uint8_t* codes, mask_t rows) noexcept nogil:
    cdef int64_t position = 0
    while rows:
        position = first_row(rows)
        rows &= ~rows_at_most(codes, codes[position])
    return position


cdef inline int64_t read_tops(
    const Block* block, uint64_t place, const uint8_t* positions, int64_t n, double* values
) noexcept nogil:
    """The highest value of each row's bin, by position. None is missing. Return how far apart their codes lie."""
    cdef const FeatureGroup* group = &block.matrix.groups[place // LANES]
    cdef const double* tops = group.highest + group.first_bins[place % LANES]
    cdef int64_t i, code, lowest = INT64_MAX, highest = 0
    for i in range(n):
        code = code_at(block, group, place % LANES, positions[i])
        values[positions[i]], lowest, highest = tops[code], min(lowest, code), max(highest, code)
    return highest - lowest


cdef const double* block_values(const Block* block, int64_t feature, mask_t rows) noexcept nogil:
    """A coarse feature's true values by position, of which at least those of `rows` are there."""
    cdef uint64_t place = block.matrix.places[feature]
    cdef mask_t* known = &block.groups[place // LANES].with_values[place % LANES]
    cdef double* values = block.values + place * MASK_ROWS
    cdef uint8_t positions[MASK_ROWS]
    cdef row_t origins[MASK_ROWS]
    cdef double found[MASK_ROWS]
    cdef int64_t i, n = list_rows_of(rows & ~known[0], positions)
    for i in range(n):
        origins[i] = block.rows[positions[i]]
        origins[i] = origins[i] if block.matrix.origins == NULL else block.matrix.origins[origins[i]]
    if n:
        read_cells(&block.matrix.sources[feature], origins, 0, n, found)
    for i in range(n):
        values[positions[i]] = found[i]
    known[0] |= rows
    return values
