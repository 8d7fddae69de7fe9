# Vector loops over lists of rows.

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
