# The vector steps of binning: from values to cells of a look-up table, and from columns of codes to rows.

cdef enum:
    LINE_FLOATS = 16  # In a cache line.

cdef int32_t[LANES] LANE_NUMBERS = [0, 1, 2, 3, 4, 5, 6, 7]


cdef void read_neighbours(const char* rows, int64_t stride, int64_t n, float* out, int64_t out_stride) noexcept nogil:
    """Fill out[column][row]. The rows must make whole vectors."""
    cdef floats columns[NEIGHBOURS]
    cdef int64_t i, column
    for i in range(n // LANES):
        transpose_floats(rows + i * LANES * stride, stride, &columns[0])
        for column in range(NEIGHBOURS):
            (<floats*>(out + column * out_stride))[i] = columns[column]


cdef inline int64_t list_flagged(const uint32_t* flags, int64_t n, uint32_t* listed) noexcept nogil:
    """List the rows whose flag has all bits set. Both arrays are padded to whole vectors, the flags with zeros."""
    cdef ints rows = (<const ints*>LANE_NUMBERS)[0]
    cdef int64_t i, n_listed = 0
    for i in range((n + LANES - 1) // LANES):
        n_listed += store_chosen(listed + n_listed, rows, lane_bits((<const ints*>flags)[i]))
        rows = add_ints(rows, all_ints(LANES))
    return n_listed


cdef int64_t list_unlike(const uint64_t* values, int64_t n, uint64_t common, uint32_t* listed) noexcept nogil:
    cdef uint32_t flags[TILE_ROWS + LANES]
    cdef uint32_t difference
    cdef int64_t i
    for i in range(n):  # In halves, because SSE2 cannot compare 64 bits.
        difference = <uint32_t>(values[i] ^ common) | <uint32_t>((values[i] ^ common) >> 32)
        flags[i] = -<uint32_t>(difference != 0)
    memset(&flags[n], 0, LANES * sizeof(uint32_t))
    return list_flagged(&flags[0], n, listed)


cdef bint locate(const SearchGrid* grid, const double* values, int64_t n, int32_t* cells) noexcept nogil:
    """Find each value's cell and say whether any was NaN. Both arrays are padded to whole vectors."""
    cdef ints floor = all_ints(grid.floor), low = all_ints(grid.low), high = all_ints(grid.high)
    cdef ints missing_cell = all_ints(grid.missing_cell), infinity = bits_of(all_floats(INFINITY))
    cdef ints zero = all_ints(0), any_missing = zero
    cdef ints bits, magnitude, is_missing, key
    cdef int shift = grid.shift
    cdef int64_t i
    for i in range((n + LANES - 1) // LANES):
        bits = bits_of(doubles_to_floats((<const doubles*>values)[i]))
        magnitude = and_ints(bits, all_ints(INT32_MAX))
        is_missing = greater_ints(magnitude, infinity)
        any_missing = or_ints(any_missing, is_missing)
        key = and_ints(sub_ints(magnitude, floor), greater_ints(magnitude, floor))
        key = shift_right(choose_ints(greater_ints(zero, bits), sub_ints(zero, key), key), shift)
        key = choose_ints(greater_ints(key, high), high, key)
        key = sub_ints(choose_ints(greater_ints(key, low), key, low), low)
        (<ints*>cells)[i] = choose_ints(is_missing, missing_cell, key)
    return lane_bits(any_missing) != 0


cdef int64_t encode_by_table(
    const TableEncoder* table, const float* values, int64_t n, uint8_t* codes, uint32_t* unresolved, const char* ahead
) noexcept nogil:
    """Encode a tile, and list the rows that the table cannot resolve. Meanwhile, fetch n floats from `ahead`."""
    cdef uint32_t positions[TILE_ROWS]
    cdef uint16_t cells[TILE_ROWS]
    cdef uint32_t entries[TILE_ROWS]
    cdef uint8_t found[TILE_ROWS]
    cdef volatile uint32_t* one_by_one = &entries[0]  # Compilers would make a slower gather of this.
    cdef TableEncoder own = table[0]
    cdef int32_t fine, first, last
    cdef int64_t i, line, n_lines = (n + LINE_FLOATS - 1) // LINE_FLOATS
    for i in range(n):
        positions[i] = table_position(&own, values[i])
        cells[i] = positions[i] >> FINE_BITS
    for i in range(n, n_lines * LINE_FLOATS):
        cells[i] = positions[i] = 0
    for line in range(n_lines):
        prefetch(ahead + line * LINE_FLOATS * sizeof(float))
        for i in range(LINE_FLOATS):
            one_by_one[line * LINE_FLOATS + i] = own.entries[cells[line * LINE_FLOATS + i]]
    for i in range(n):
        fine, first, last = positions[i] & LAST_FINE, entries[i] >> FINE_BITS & LAST_FINE, entries[i] & LAST_FINE
        found[i] = (entries[i] >> 2 * FINE_BITS) + (<uint32_t>(last - fine) >> 31)
        positions[i] = ~((fine - first) | (last - fine)) >> 31
    memcpy(codes, &found[0], n)
    return list_flagged(&positions[0], n, unresolved)


cdef bint exceeds(const double* values, int64_t n, double ceiling) noexcept nogil:
    cdef int64_t i, n_above = 0
    for i in range(n):
        n_above += values[i] > ceiling
    return n_above > 0


cdef void interleave(
    const uint8_t** columns, int64_t start, int64_t n, uint8_t* rows, int64_t row_bytes
) noexcept nogil:
    """Copy LANES columns of codes into the rows. In two steps, because compilers vectorise the first."""
    cdef uint8_t together[TILE_ROWS * LANES]
    cdef int64_t i, lane
    for i in range(n):
        for lane in range(LANES):
            together[i * LANES + lane] = columns[lane][start + i]
    for i in range(n):
        memcpy(rows + (start + i) * row_bytes, together + i * LANES, LANES)


cdef EncoderLoops OWN_ENCODER_LOOPS = EncoderLoops(
    read_neighbours, locate, encode_by_table, list_unlike, interleave, exceeds
)
