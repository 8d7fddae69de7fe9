"""Send many rows down a binary tree whose splits are of several kinds, with no jump that a row decides.

Near the root a node divides all its rows in one loop. Where a node has too few for that they join a pool, which is
sorted by the kind of split that each row has come to, and then takes a step.
"""

from libc.math cimport isnan
from libc.stdint cimport int16_t, int32_t, uint64_t
from libc.string cimport memcpy, memset

from fasttree._kernels.common.columns cimport read_cells
from fasttree._kernels.common.compiler cimport is_rare, prefetch
from fasttree._kernels.common.types cimport LANES
from fasttree._kernels.common.workspace cimport take, take_zeros
from fasttree._kernels.predict.packing cimport (
    CATEGORY_LIST, PackedNode, SplitData, choose_branch, first_child, is_split, read_split_data, read_split_kind
)


cdef enum:
    ENCODED_ROWS = 512
    # Fewer rows than this do not repay the missed jumps of a loop of their own.
    MIN_SIFTED_ROWS = 16
    # The lengths of the pool's lists share one word.
    LENGTH_BITS = 9
    POOL_ROOM = 1 << LENGTH_BITS
    POOL_ROWS = POOL_ROOM - MIN_SIFTED_ROWS
    # The pool takes steps until it has room for this many more rows.
    REFILL_ROWS = 128
    # Halvings of a list of categories that are made whatever its length.
    SURE_HALVINGS = 3


# By SplitKind, and by whether the column has codes.
cdef uint8_t[10] TESTS = [
    ANY_TEST, IN_SMALL_SET, ANY_TEST, IN_BIT_SET, ANY_TEST, IN_LIST, ANY_TEST, ANY_TEST, ON_NUMBERS, ON_CODES
]


cdef bint encode(const Column* column, int64_t start, int64_t n_rows, int16_t* codes) noexcept nogil:
    """Return whether every value has a code. Compilers vectorise these loops only if they are apart."""
    cdef double values[ENCODED_ROWS]
    cdef double near[ENCODED_ROWS]
    cdef int64_t i, n, done = 0
    cdef uint64_t errors = 0
    cdef double value
    while done < n_rows and not errors:
        n = min(n_rows - done, <int64_t>ENCODED_ROWS)
        read_cells(column, NULL, start + done, n, values)
        for i in range(n):
            value = values[i] if values[i] > -MAX_CODE else -MAX_CODE
            near[i] = value if value < MAX_CODE else MAX_CODE
        for i in range(n):
            near[i] = near[i] if values[i] == values[i] else MISSING_CODE
        for i in range(n):
            codes[done + i] = <int32_t>near[i]
            near[i] = values[i] - <int32_t>near[i]
        for i in range(n):
            near[i] = near[i] if near[i] == near[i] else 0
        for i in range(n):
            errors |= (<uint64_t*>near)[i]
        done += n
    return not errors


cdef int fill_sieve(
    const Column* columns, const int64_t* features, int64_t n_columns, int64_t n_features, int64_t start, int64_t n,
    Scratch* scratch, Sieve* sieve
) except -1 nogil:
    """With n rows of the columns, which are those of the listed features."""
    cdef Scratch before
    cdef int64_t i, feature
    cdef void* cells
    sieve.n_rows, sieve.columns = n, <const void**>take(scratch, n_features * sizeof(void*))
    sieve.has_codes = <uint8_t*>take_zeros(scratch, n_features)
    for i in range(n_columns):
        before, feature = scratch[0], features[i]
        cells = take(scratch, n * sizeof(int16_t))
        sieve.has_codes[feature] = encode(&columns[i], start, n, <int16_t*>cells)
        if not sieve.has_codes[feature]:
            scratch[0] = before
            cells = take(scratch, n * sizeof(double))
            read_cells(&columns[i], NULL, start, n, <double*>cells)
        sieve.columns[feature] = cells
    sieve.rows = <uint16_t*>take(scratch, (2 * n + MIN_SIFTED_ROWS) * sizeof(uint16_t))
    sieve.parts = <uint8_t*>take(scratch, n // LANES + 1)
    sieve.waiting = <Group*>take(scratch, (n + 2) * sizeof(Group))
    sieve.marks = <uint32_t*>take_zeros(scratch, (1 << 16) // 8)
    sieve.pool = <Traveller*>take(scratch, POOL_ROOM * sizeof(Traveller))
    sieve.lists = <Traveller*>take(scratch, N_TESTS * POOL_ROOM * sizeof(Traveller))
    sieve.positions = <uint32_t*>take(scratch, n * sizeof(uint32_t))
    return 0


cdef inline int test_at(const Sieve* sieve, const PackedNode* node) noexcept nogil:
    return TESTS[2 * read_split_kind(node) + sieve.has_codes[node.feature]] * is_split(node)


cdef inline uint32_t is_in_bit_set(const uint32_t* words, uint32_t n_words, uint32_t code) noexcept nogil:
    """Negative codes are past every set."""
    cdef uint32_t is_within = code >> 5 < n_words
    return words[code >> 5 & -is_within] >> (code & 31) & is_within


cdef inline uint32_t is_in_list(const uint32_t* words, uint32_t code) noexcept nogil:
    cdef const uint32_t* categories = words + 1
    cdef uint32_t half, length = words[0]
    while True:
        for _ in range(SURE_HALVINGS):
            half = length >> 1
            categories += half & -<uint32_t>(categories[half] <= code)
            length -= half
        if not is_rare(length > 1):
            return categories[0] == code


cdef inline uint32_t take_branch(
    int test, const Sieve* sieve, const PackedTree* packed, uint32_t position, uint32_t row
) noexcept nogil:
    cdef const PackedNode* node = <const PackedNode*>packed.nodes.block + position
    cdef uint32_t missing_branch = <uint8_t>packed.missing.block[position]
    cdef int32_t code
    cdef double value
    if test == ON_NUMBERS or test == ANY_TEST:
        value = (<const double*>sieve.columns[node.feature])[row]
        if test == ANY_TEST:
            return choose_branch(packed, position, value)
        return (value > node.threshold) | (isnan(value) & missing_branch)
    code = (<const int16_t*>sieve.columns[node.feature])[row]
    if test == ON_CODES:
        return missing_branch if is_rare(code == MISSING_CODE) else code > node.threshold
    cdef SplitData data = read_split_data(node)
    if test == IN_SMALL_SET:
        return missing_branch ^ (<uint64_t><uint32_t>data.first >> min(<uint32_t>code, 32u) & 1)
    cdef const uint32_t* words = <const uint32_t*>packed.sets.block + data.first
    return missing_branch ^ (is_in_list(words, code) if test == IN_LIST else is_in_bit_set(words, data.n_words, code))


cdef inline Traveller* step_list(
    int test, const Sieve* sieve, const PackedTree* packed, uint64_t lengths, Traveller* pool
) noexcept nogil:
    """Put one test's rows back in the pool, a step further down. Return its new end."""
    cdef const Traveller* listed = sieve.lists + test * POOL_ROOM
    cdef const PackedNode* nodes = <const PackedNode*>packed.nodes.block
    cdef int64_t i, n = lengths >> test * LENGTH_BITS & (POOL_ROOM - 1)
    cdef uint32_t row, position
    for i in range(n):
        row, position = listed[i].row, listed[i].position
        if test == NO_TEST:
            sieve.positions[row] = position
        else:
            position = first_child(&nodes[position]) + take_branch(test, sieve, packed, position, row)
            prefetch(&nodes[position])
            pool[i].row, pool[i].position = row, position
    return pool if test == NO_TEST else pool + n


cdef int64_t step_pool(Sieve sieve, PackedTree packed, int64_t n) noexcept nogil:
    """Return how many rows are left."""
    cdef uint8_t tests[POOL_ROOM]
    cdef uint64_t test, lengths = 0
    cdef int64_t i
    for i in range(n):
        tests[i] = test_at(&sieve, <const PackedNode*>packed.nodes.block + sieve.pool[i].position)
    for i in range(n):
        test = tests[i]
        sieve.lists[test * POOL_ROOM + (lengths >> test * LENGTH_BITS & (POOL_ROOM - 1))] = sieve.pool[i]
        lengths += <uint64_t>1 << test * LENGTH_BITS
    cdef Traveller* end = step_list(NO_TEST, &sieve, &packed, lengths, sieve.pool)
    end = step_list(ON_NUMBERS, &sieve, &packed, lengths, end)
    end = step_list(ON_CODES, &sieve, &packed, lengths, end)
    end = step_list(IN_SMALL_SET, &sieve, &packed, lengths, end)
    end = step_list(IN_BIT_SET, &sieve, &packed, lengths, end)
    end = step_list(IN_LIST, &sieve, &packed, lengths, end)
    end = step_list(ANY_TEST, &sieve, &packed, lengths, end)
    return end - sieve.pool


cdef inline uint32_t mark_set(const PackedTree* packed, const PackedNode* node, uint32_t* marks) noexcept nogil:
    """Return how many words now have marks. No bit set is long enough to reach the negative codes."""
    cdef SplitData data = read_split_data(node)
    cdef uint32_t i, n_words = 0
    cdef const uint32_t* words = <const uint32_t*>packed.sets.block + data.first
    if data.kind != CATEGORY_LIST:
        memcpy(marks, words, data.n_words * sizeof(uint32_t))
        return data.n_words
    for i in range(1, words[0] + 1):
        if words[i] <= MAX_CODE:
            marks[words[i] >> 5] |= 1u << (words[i] & 31)
            n_words = (words[i] >> 5) + 1
    return n_words


cdef inline uint32_t divide(const Sieve* sieve, const PackedTree* packed, Group group, uint32_t start) noexcept nogil:
    """Move its rows to `start`, first those that part from the missing values, and return their number."""
    cdef const PackedNode* node = <const PackedNode*>packed.nodes.block + group.position
    cdef int test = test_at(sieve, node)
    cdef uint32_t n_words = mark_set(packed, node, sieve.marks) if test in (IN_BIT_SET, IN_LIST) else 0
    cdef uint32_t n_parted = divide_loop(test, sieve, packed, group, sieve.rows + start)
    if n_words:
        memset(sieve.marks, 0, n_words * sizeof(uint32_t))
    return n_parted


cdef void sift(Sieve sieve, PackedTree packed) noexcept nogil:
    """Find the `positions`. The structs are copies, which no store can change."""
    cdef const PackedNode* nodes = <const PackedNode*>packed.nodes.block
    cdef Group group
    cdef const uint16_t* rows
    cdef int64_t i, height = 1, n_pooled = 0
    cdef uint32_t child, start, n_parted, missing_branch
    for i in range(sieve.n_rows):
        sieve.rows[i] = i
    sieve.waiting[0] = Group(0, 0, sieve.n_rows)
    while height:
        height -= 1
        group = sieve.waiting[height]
        rows = sieve.rows + group.start
        if group.n_rows < MIN_SIFTED_ROWS:
            for i in range(MIN_SIFTED_ROWS):
                sieve.pool[n_pooled + i] = Traveller(rows[i], group.position)
            n_pooled += group.n_rows
            if n_pooled > POOL_ROWS:
                while n_pooled > POOL_ROWS - REFILL_ROWS:
                    n_pooled = step_pool(sieve, packed, n_pooled)
        elif is_split(&nodes[group.position]):
            child, missing_branch = first_child(&nodes[group.position]), packed.missing.block[group.position]
            prefetch(&nodes[child])
            prefetch(&nodes[child + 1])
            prefetch(packed.missing.block + child)
            start = group.start + (sieve.n_rows if group.start < sieve.n_rows else -sieve.n_rows)
            n_parted = divide(&sieve, &packed, group, start)
            prefetch(&nodes[first_child(&nodes[child])])
            prefetch(&nodes[first_child(&nodes[child + 1])])
            sieve.waiting[height] = Group(child + 1 - missing_branch, start, n_parted)
            height += n_parted > 0
            sieve.waiting[height] = Group(child + missing_branch, start + n_parted, group.n_rows - n_parted)
            height += n_parted < group.n_rows
        else:
            for i in range(group.n_rows):
                sieve.positions[rows[i]] = group.position
    while n_pooled:
        n_pooled = step_pool(sieve, packed, n_pooled)
