# The first step of binning: from values to cells of a look-up table.

cdef bint locate(const Grid* grid, const double* values, int64_t n, int32_t* cells) noexcept nogil:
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


cdef bint exceeds(const double* values, int64_t n, double ceiling) noexcept nogil:
    cdef int64_t i, n_above = 0
    for i in range(n):
        n_above += values[i] > ceiling
    return n_above > 0
