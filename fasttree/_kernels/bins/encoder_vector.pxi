# The vector steps of binning: from values to cells of a look-up table, and from columns of codes to rows.

# Adding this to a float32 of less than a third its size rounds that to a whole number, which the low bits then hold.
cdef float ROUNDER = 3 << 22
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
    const TableEncoder* table, const float* values, int64_t n, bint has_missing, uint8_t* codes, uint32_t* unresolved,
    NextTile ahead
) noexcept nogil:
    """Encode a tile, and list the rows that the table cannot resolve. So is NaN, until the column `has_missing`."""
    cdef uint32_t cells[TILE_ROWS]
    cdef uint32_t fines[TILE_ROWS]
    cdef uint8_t spare[TILE_ROWS]  # For a last vector that would reach past the codes.
    cdef uint8_t* found = &spare[0] if n % LANES else codes
    cdef uint32_t flagged[TILE_ROWS]  # The few vectors that have unresolved rows: a number, and a bit for each lane.
    cdef TableEncoder own = table[0]
    cdef ints entries, fine, is_past, is_before, rows, fine_mask = all_ints(LAST_FINE)
    cdef int64_t i, n_flagged = 0, n_unresolved = 0, n_vectors = (n + LANES - 1) // LANES
    cdef uint32_t position, is_nan, bits
    for i in range(n):
        position = table_position(&own, values[i])
        cells[i], fines[i] = position >> FINE_BITS, position & LAST_FINE
    for i in range(n if has_missing else 0):
        is_nan = -<uint32_t>(values[i] != values[i])
        cells[i], fines[i] = cells[i] & ~is_nan | MAX_TABLE_CELLS & is_nan, fines[i] & ~is_nan | 1 & is_nan
    for i in range(n, n_vectors * LANES):
        cells[i], fines[i] = MAX_TABLE_CELLS, 1
    for i in range(n_vectors):
        prefetch(ahead.start + i * ahead.step)
        entries, fine = look_up(own.entries, cells + i * LANES), (<ints*>fines)[i]
        is_before = greater_ints(and_ints(shift_right(entries, FINE_BITS), fine_mask), fine)
        is_past = greater_ints(fine, and_ints(entries, fine_mask))
        store_bytes(found + i * LANES, sub_ints(shift_right(entries, 2 * FINE_BITS), is_past))
        bits = lane_bits(or_ints(is_before, is_past)) ^ 0xFF
        flagged[n_flagged] = i << LANES | bits
        n_flagged += bits != 0
    for i in range(n_flagged):
        rows = add_ints((<const ints*>LANE_NUMBERS)[0], all_ints((flagged[i] >> LANES) * LANES))
        n_unresolved += store_chosen(unresolved + n_unresolved, rows, flagged[i] & 0xFF)
    if found != codes:
        memcpy(codes, found, n)
    return n_unresolved


cdef int64_t encode_whole(
    const WholeEncoder* table, const float* values, int64_t n, bint has_missing, void* codes, int64_t spacing,
    uint32_t* unresolved, NextTile ahead
) noexcept nogil:
    """As encode_by_table. Codes are neighbouring bytes, or else uint32 at some `spacing`."""
    cdef uint32_t places[TILE_ROWS]
    cdef uint32_t place, least = 1, last = table.n_places - 1, missing = last if has_missing else 0
    cdef uint32_t origin = float_bits(ROUNDER) + table.low - 1
    cdef const uint32_t* by_place = table.codes
    cdef int64_t i, n_vectors = (n + LANES - 1) // LANES
    cdef float value, rounder = ROUNDER
    for i in range(n):
        value = values[i]
        place = float_bits(value + rounder) - origin
        place &= -<uint32_t>((place < last) & (value + rounder - rounder == value))
        places[i] = place | (missing & -<uint32_t>(value != value))
    for i in range(n, n_vectors * LANES):
        places[i] = last
    for i in range(n_vectors):
        prefetch(ahead.start + i * ahead.step)
        if by_place != NULL:
            (<ints*>places)[i] = look_up(by_place, places + i * LANES)
    for i in range(n):
        least = min(least, places[i])
    for i in range(0 if spacing else n):
        (<uint8_t*>codes)[i] = places[i] - 1
    for i in range(n if spacing else 0):
        (<uint32_t*>codes)[i * spacing] = places[i] - 1
    if least:
        return 0
    for i in range(n_vectors * LANES):
        places[i] = -<uint32_t>(places[i] == 0)
    return list_flagged(&places[0], n, unresolved)


cdef bint exceeds(const double* values, int64_t n, double ceiling) noexcept nogil:
    cdef int64_t i, n_above = 0
    for i in range(n):
        n_above += values[i] > ceiling
    return n_above > 0


cdef void interleave(const uint8_t** columns, int64_t n, uint8_t* rows, int64_t row_bytes) noexcept nogil:
    """Copy LANES columns of codes into the rows. In two steps, because compilers vectorise the first."""
    cdef uint8_t together[TILE_ROWS * LANES]
    cdef int64_t i, lane
    for i in range(n):
        for lane in range(LANES):
            together[i * LANES + lane] = columns[lane][i]
    for i in range(n):
        memcpy(rows + i * row_bytes, together + i * LANES, LANES)


cdef EncoderLoops OWN_ENCODER_LOOPS = EncoderLoops(
    read_neighbours, locate, encode_by_table, encode_whole, list_unlike, interleave, exceeds
)
