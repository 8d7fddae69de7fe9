# Divide a sieve's group of rows, eight at a time.

cdef extern from "isa/short_rows.h" nogil:
    # Those from `low` on, and fewer than `span` past it.
    int rows_in_span(const int16_t* codes, const uint16_t* rows, uint16_t low, uint16_t span)
    int rows_in_word(const int16_t* codes, const uint16_t* rows, uint32_t word)
    int rows_on_side(const double* numbers, const uint16_t* rows, double threshold, bint is_lower)
    # Put the chosen rows at the start of a gap and the others at its end, and return how many were chosen.
    # The gap has at least 16 places, or just 8.
    int deal_to_ends(const uint16_t* rows, int bits, uint16_t* start, uint16_t* stop)


cdef inline int count_first_rows(Group group) noexcept nogil:
    """The first eight may overlap the second, so that the last end with the group."""
    return (group.n_rows - 1) % LANES + 1


cdef inline void test_group(int test, const Sieve* sieve, const PackedTree* packed, Group group) noexcept nogil:
    """Find its `parts`."""
    cdef const PackedNode* node = <const PackedNode*>packed.nodes.block + group.position
    cdef const uint16_t* rows = sieve.rows + group.start
    cdef const uint16_t* stop = rows + group.n_rows
    cdef const int16_t* codes = <const int16_t*>sieve.columns[node.feature]
    cdef const double* numbers = <const double*>sieve.columns[node.feature]
    cdef const uint32_t* marks = sieve.marks
    cdef uint8_t* parts = sieve.parts
    cdef uint32_t code, n_below, low = 0, span = 0, missing_branch = packed.missing.block[group.position]
    cdef uint32_t word = read_split_data(node).first
    cdef double threshold = node.threshold
    cdef int i, bits, step = count_first_rows(group)
    if test == ON_CODES:
        n_below = <int32_t>floor(min(max(threshold, <double>MISSING_CODE), <double>MAX_CODE)) - MISSING_CODE
        low = -MAX_CODE + (0 if missing_branch else n_below)
        span = n_below if missing_branch else 2 * MAX_CODE + 1 - n_below
    while rows < stop:
        if test == ON_NUMBERS:
            bits = rows_on_side(numbers, rows, threshold, missing_branch)
        elif test == ON_CODES:
            bits = rows_in_span(codes, rows, low, span)
        elif test == IN_SMALL_SET:
            bits = rows_in_word(codes, rows, word)
        else:
            bits = 0
            for i in range(LANES - 1, -1, -1):
                if test == ANY_TEST:
                    bits += bits + (choose_branch(packed, group.position, numbers[rows[i]]) != missing_branch)
                else:
                    code = <uint16_t>codes[rows[i]]
                    bits += bits + (marks[code >> 5] >> (code & 31) & 1)
        parts[0] = bits
        rows, parts, step = rows + step, parts + 1, LANES


cdef uint32_t divide_group(
    int test, const Sieve* sieve, const PackedTree* packed, Group group, uint16_t* out
) noexcept nogil:
    """Write first the rows that part from the missing values, and return their number. There are 16 or more rows.

    If they were dealt as they are tested, each read would wait for the address of the write before it.
    """
    if test == ON_NUMBERS:
        test_group(ON_NUMBERS, sieve, packed, group)
    elif test == ON_CODES:
        test_group(ON_CODES, sieve, packed, group)
    elif test == IN_SMALL_SET:
        test_group(IN_SMALL_SET, sieve, packed, group)
    elif test != ANY_TEST:
        test_group(IN_BIT_SET, sieve, packed, group)
    else:
        test_group(ANY_TEST, sieve, packed, group)
    cdef const uint16_t* rows = sieve.rows + group.start
    cdef const uint8_t* parts = sieve.parts
    cdef int64_t n = group.n_rows, done = count_first_rows(group)
    # The rows of the overlap go last among the chosen, where the next are written over them.
    cdef int64_t n_parted = deal_to_ends(rows, (parts[0] | 0xFF << done) & 0xFF, out, out + n) - (LANES - done)
    while done < n:
        parts += 1
        n_parted += deal_to_ends(rows + done, parts[0], out + n_parted, out + n_parted + n - done)
        done += LANES
    return n_parted
