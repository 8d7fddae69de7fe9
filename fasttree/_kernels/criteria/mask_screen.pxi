# Bound the gains of eight features at once, in a node that is a mask, by comparing each row with each.
#
# It serves one numeric target, or two classes under Gini. A row's excess over the node's mean and its count share an
# int32, so that one addition sums both.

cdef enum:
    COUNT_BITS = 7
    EXCESS_BITS = 23  # The excesses' sizes add up to no more than this power of two.
    CUTS_AT_ONCE = 4

# As a share of the impurity. Rounding takes under 1 from each row's excess, which moves a gain by under half of this.
cdef float MASK_SCREEN_ERROR = 2.0 ** -11


cdef struct MaskScreen:
    # Gains are in shares of the node's impurity.
    int64_t n
    int32_t words[MASK_ROWS]  # Of the distinct rows.
    int32_t n_rows
    int32_t min_rows
    float unit


cdef inline bint may_screen(const MaskStats* node) noexcept nogil:
    return node.block.kind == SQUARES_OF_VALUES or (node.block.kind == GINI_OF_COUNTS and node.n_classes == 2)


cdef inline void open_screen(const MaskStats* node, MaskScreen* screen) noexcept nogil:
    cdef const BlockTargets* block = node.block
    cdef double value, mean = node.shares[0].value, impurity = node.stats.impurity
    cdef mask_t later, starts = block.distinct | ~node.rows
    cdef int64_t i, position, n_repeats
    if node.n_classes:
        impurity /= 2
    else:
        mean = node.total * INVERSES[node.n_rows]
    cdef double unit = (1 << EXCESS_BITS) / sqrt(node.n_rows * impurity)
    for i in range(node.n_distinct_rows):
        position = node.positions[i]
        later = starts >> position >> 1 | <mask_t>1 << (MASK_ROWS - 1 - position)
        n_repeats = first_row(later) + 1
        if node.n_classes:
            value = node.class_rows[0] >> position & 1
        else:
            value = block.table[256 * (position // 8) + (1 << position % 8)]
        screen.words[i] = <int32_t>((value - mean) * n_repeats * unit) * (1 << COUNT_BITS) + n_repeats
    screen.n, screen.n_rows, screen.min_rows = node.n_distinct_rows, node.n_rows, block.min_rows
    screen.unit = node.n_rows / <double>(<int64_t>1 << 2 * EXCESS_BITS)


cdef inline void add_up_lanes(
    const MaskScreen* screen, const ints* codes, const ints* cuts, bint are_equal, ints* sums
) noexcept nogil:
    """For each of CUTS_AT_ONCE cuts, the words of the rows that are above it, or that equal it."""
    cdef ints word
    cdef int64_t i, k
    for k in range(CUTS_AT_ONCE):
        sums[k] = all_ints(0)
    for i in range(screen.n):
        word = all_ints(screen.words[i])
        for k in range(CUTS_AT_ONCE):
            sums[k] = add_ints(
                sums[k], and_ints(equal_ints(codes[i], cuts[k]) if are_equal else greater_ints(codes[i], cuts[k]), word)
            )


cdef inline ints counts_in(ints words) noexcept nogil:
    return and_ints(words, all_ints((1 << COUNT_BITS) - 1))


cdef inline floats excesses_in(ints words) noexcept nogil:
    return ints_to_floats(shift_right(words, COUNT_BITS))


cdef inline floats screen_side(const MaskScreen* screen, ints words) noexcept nogil:
    cdef ints count = counts_in(words), rest = sub_ints(all_ints(screen.n_rows), count)
    cdef ints few = all_ints(screen.min_rows - 1)
    cdef floats excess = excesses_in(words)
    cdef floats gain = div_floats(mul_floats(excess, excess), mul_floats(ints_to_floats(count), ints_to_floats(rest)))
    return from_bits(and_ints(and_ints(greater_ints(count, few), greater_ints(rest, few)), bits_of(gain)))


cdef inline floats screen_thresholds(const MaskScreen* screen, const FeatureGroup* group, ints* codes) noexcept nogil:
    """Each lane's highest gain, or 0. `codes` has room for CUTS_AT_ONCE more rows."""
    cdef ints sums[CUTS_AT_ONCE]
    cdef ints missing = all_ints(0), missing_codes = (<const ints*>group.n_bins)[0]
    cdef floats top = all_floats(0)
    cdef int64_t i, k, first = 0
    for i in range(screen.n if group.has_missing else 0):
        missing = add_ints(missing, and_ints(equal_ints(codes[i], missing_codes), all_ints(screen.words[i])))
    cdef bint has_missing = lane_bits(greater_ints(counts_in(missing), all_ints(0)))
    for k in range(CUTS_AT_ONCE):
        codes[screen.n + k] = codes[0]
    while first < screen.n:
        add_up_lanes(screen, codes, codes + first, False, sums)
        for k in range(CUTS_AT_ONCE):
            top = max_floats(top, screen_side(screen, sums[k]))
        for k in range(CUTS_AT_ONCE if has_missing else 0):  # After the missing values' own code, the count is illegal.
            top = max_floats(top, screen_side(screen, sub_ints(sums[k], missing)))
        first += CUTS_AT_ONCE
    return mul_floats(top, all_floats(screen.unit * screen.n_rows))


cdef inline floats screen_categories(const MaskScreen* screen, ints* codes) noexcept nogil:
    """Each lane's gain from a branch for each category: over the rows, their category's mean excess squared."""
    cdef ints sums[CUTS_AT_ONCE]
    cdef floats mean, total = all_floats(0)
    cdef int64_t k, first = 0
    cdef float n_repeats
    for k in range(CUTS_AT_ONCE):
        codes[screen.n + k] = codes[0]
    while first < screen.n:
        add_up_lanes(screen, codes, codes + first, True, sums)
        for k in range(CUTS_AT_ONCE):
            n_repeats = screen.words[first + k] & ((1 << COUNT_BITS) - 1) if first + k < screen.n else 0
            mean = div_floats(excesses_in(sums[k]), ints_to_floats(counts_in(sums[k])))
            total = fused_floats(mul_floats(mean, mean), all_floats(n_repeats), total)
        first += CUTS_AT_ONCE
    return mul_floats(total, all_floats(screen.unit))
