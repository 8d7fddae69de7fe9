# Vector loops over codes and rows.

cdef void pack_codes(const FeatureGroup* group, const row_t* rows, int64_t n, uint32_t* packed) noexcept nogil:
    """Copy a group's codes of some rows together, as packed[row][lane]."""
    cdef const uint8_t* codes = group.codes
    cdef int64_t i, row_bytes = group.row_bytes
    cdef bint is_wide = group.is_wide
    cdef int lane
    if group.lane_codes != NULL:
        for i in range(n):
            (<ints*>packed)[i] = all_ints(0)
        for lane in range(group.n_lanes):
            codes = group.lane_codes[lane]
            for i in range(n):
                packed[i * LANES + lane] = codes[rows[i] * row_bytes]
        return
    for i in range(n):
        if is_wide:
            (<ints*>packed)[i] = (<const ints*>(codes + rows[i] * row_bytes))[0]
        else:
            (<ints*>packed)[i] = widen_bytes(codes + rows[i] * row_bytes)


cdef int64_t deal_rows(
    const row_t* rows, const uint8_t* goes_left, int64_t n, row_t* left, row_t* right
) noexcept nogil:
    """Return how many went left. `left` may be `rows` or lie before it, and both need room for n."""
    cdef int64_t i = 0, n_left = 0
    cdef ints some
    cdef row_t row
    cdef int bits
    while i + LANES <= n:
        some, bits = (<const ints*>(rows + i))[0], lane_bits(greater_ints(widen_bytes(goes_left + i), all_ints(0)))
        store_chosen(right + i - n_left, some, bits ^ 0xFF)
        n_left += store_chosen(left + n_left, some, bits)
        i += LANES
    for i in range(i, n):
        row = rows[i]
        left[n_left] = right[i - n_left] = row
        n_left += goes_left[i]
    return n_left


cdef BinLoops OWN_BIN_LOOPS = BinLoops(pack_codes, deal_rows)
