"""Pack a Tree for prediction, read it back, and follow the splits that are not one threshold."""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN, isnan, lround, nextafter
from libc.stdint cimport INT32_MAX, UINT8_MAX, UINT32_MAX, uint8_t
from libc.stdlib cimport qsort, realloc
from libc.string cimport memcpy, memset

import numpy as np

from fasttree._kernels.common.arrays cimport data_of, new_array
from fasttree._kernels.common.buffers cimport allocate, append, release
from fasttree._kernels.common.compiler cimport isunordered, lowest_bit

cnp.import_array()


cdef struct Range:
    # Both ends are included. A head has the number of ranges as `low`, and the branch of missing values.
    double low
    double high
    uint32_t branch


cdef struct TreeArrays:
    const int64_t* parent
    const int64_t* feature
    const int64_t* n_rows
    const double* lower
    const double* upper
    const uint8_t* takes_missing
    const int64_t* category_offsets
    const uint32_t* categories
    uint32_t* sizes  # Of each node's subtree.
    bint is_binary
    bint may_stop  # Whether a row can end at a split,
    bint stops_unmatched  # and whether it does so even if the split has a branch for missing values.


cdef inline void write_split_data(PackedNode* node, SplitKind kind, uint64_t n_words, uint64_t first) noexcept nogil:
    (<uint64_t*>&node.threshold)[0] = (<uint64_t>(QUIET_NAN + kind) << WORD_COUNT_BITS | n_words) << FIRST_BITS | first


cdef int add_category_set(PackedTree* packed, const uint32_t* categories, int64_t n, PackedNode* node) except -1 nogil:
    """In the shortest of its forms. The categories ascend."""
    cdef Buffer* sets = &packed.sets
    cdef int64_t i, first = sets.size // sizeof(uint32_t), n_words = (categories[n - 1] >> 5) + 1 if n else 0
    cdef uint32_t* words
    cdef uint32_t word = 0
    packed.n_sets += 1
    if n_words <= 1:
        for i in range(n):
            word |= 1u << categories[i]
        write_split_data(node, SMALL_SET, 1, word)
    elif n_words <= n + 1 and n_words < 1 << WORD_COUNT_BITS:
        words = <uint32_t*>memset(append(sets, n_words * sizeof(uint32_t)), 0, n_words * sizeof(uint32_t))
        for i in range(n):
            words[categories[i] >> 5] |= 1u << (categories[i] & 31)
        write_split_data(node, BIT_SET, n_words, first)
    else:
        words = <uint32_t*>append(sets, (1 + n) * sizeof(uint32_t))
        words[0] = n
        memcpy(words + 1, categories, n * sizeof(uint32_t))
        write_split_data(node, CATEGORY_LIST, 0, first)
    return 0


cdef inline int pack_binary_split(
    const TreeArrays* tree, int64_t number, PackedTree* packed, int64_t position, uint32_t* children
) except -1 nogil:
    cdef bint missing_left = tree.takes_missing[number + 1]
    cdef PackedNode* node = <PackedNode*>packed.nodes.block + position
    cdef const int64_t* offsets
    children[0], children[1] = number + 1, number + 1 + tree.sizes[number + 1]
    packed.missing.block[position] = not missing_left
    if isnan(node.threshold):
        offsets = tree.category_offsets + children[1 if missing_left else 0]
        add_category_set(packed, tree.categories + offsets[0], offsets[1] - offsets[0], node)
    return 2


cdef inline int add_range(PackedTree* packed, double low, double high, uint32_t branch) except -1 nogil:
    (<Range*>append(&packed.ranges, sizeof(Range)))[0] = Range(low, high, branch)
    return 0


cdef int by_low_end(const void* one, const void* other) noexcept nogil:
    return ((<const Range*>one).low > (<const Range*>other).low) - ((<const Range*>one).low < (<const Range*>other).low)


cdef int add_ranges(const TreeArrays* tree, int64_t child, uint32_t branch, PackedTree* packed) except -1 nogil:
    cdef double lower = tree.lower[child], upper = tree.upper[child]
    cdef double low = -INFINITY if isnan(lower) else nextafter(lower, INFINITY)
    cdef int64_t i
    for i in range(tree.category_offsets[child], tree.category_offsets[child + 1]):
        add_range(packed, tree.categories[i], tree.categories[i], branch)
    if lower > upper:
        add_range(packed, -INFINITY, upper, branch)
        add_range(packed, low, INFINITY, branch)
    elif not isnan(upper):
        add_range(packed, low, upper, branch)
    return 0


cdef int64_t pack_multiway_split(
    const TreeArrays* tree, int64_t number, PackedTree* packed, int64_t position, uint32_t* children
) except -1 nogil:
    """Return the positions taken. A row that is to stop at the node takes one more branch, to the node as a leaf."""
    cdef int64_t child = number + 1, head = packed.ranges.size // sizeof(Range), n = 0
    cdef int64_t missing = -1 if tree.may_stop else 0
    cdef PackedNode* node = <PackedNode*>packed.nodes.block + position
    add_range(packed, NAN, NAN, 0)
    while child < number + tree.sizes[number]:
        add_ranges(tree, child, n, packed)
        missing = n if tree.takes_missing[child] else missing
        children[n], child = child, child + tree.sizes[child]
        n += 1
    cdef int64_t n_ranges = packed.ranges.size // sizeof(Range) - head - 1
    cdef uint32_t missing_branch = n if missing < 0 else missing
    add_range(packed, NAN, NAN, n if tree.stops_unmatched else missing_branch)
    cdef Range* ranges = <Range*>packed.ranges.block + head + 1
    (ranges - 1)[0] = Range(n_ranges, NAN, missing_branch)
    qsort(ranges, n_ranges, sizeof(Range), by_low_end)

    if (
        n_ranges == 2
        and missing_branch <= UINT8_MAX
        and (ranges[0].branch == 0 and ranges[0].low == -INFINITY)
        and (ranges[1].branch == 1 and ranges[1].high == INFINITY)
        and ranges[1].low == nextafter(ranges[0].high, INFINITY)
    ):
        node.threshold, packed.missing.block[position] = ranges[0].high, missing_branch
        packed.ranges.size = head * sizeof(Range)
    else:
        write_split_data(node, RANGES, 0, head)
    if missing < 0 or tree.stops_unmatched:
        children[n] = ~number
        n += 1
    return n


cdef void* set_aside(Buffer* buffer, size_t size) except NULL nogil:
    buffer[0] = Buffer(<char*>allocate(size), size, size)
    return buffer.block


cdef void trim(Buffer* buffer, size_t size) noexcept nogil:
    """Give back the room beyond `size` bytes, which in a forest would add up."""
    cdef char* block = <char*>realloc(buffer.block, size + 1)
    buffer.size = size
    if block != NULL:
        buffer.block, buffer.capacity = block, size


cdef int pack_nodes(
    const TreeArrays* tree, int64_t room, const double* leaf_numbers, uint8_t* is_tested, uint32_t* stack,
    PackedTree* packed
) except -1 nogil:
    """Depth first, and the larger of two branches first, so that a path often stays within a cache line."""
    cdef PackedNode* nodes = <PackedNode*>set_aside(&packed.nodes, room * sizeof(PackedNode))
    cdef uint32_t* numbers = <uint32_t*>set_aside(&packed.numbers, room * sizeof(uint32_t))
    cdef int64_t number, i, first, n_packed = 1, height = 1
    cdef bint stops, is_right_larger
    cdef double n_steps = 0
    memset(set_aside(&packed.missing, room), 0, room)
    numbers[0] = stack[0] = 0
    while height:
        height -= 1
        i, first = stack[height], n_packed
        stops = numbers[i] > INT32_MAX
        number = numbers[i] = ~numbers[i] if stops else numbers[i]
        if stops or tree.feature[number] < 0:
            # It reads the root's feature, as any will do that the caller is sure to supply.
            nodes[i] = PackedNode(0 if leaf_numbers == NULL else leaf_numbers[number], 2 * i, max(tree.feature[0], 0))
            continue
        nodes[i] = PackedNode(tree.upper[number + 1], 2 * first + 1, tree.feature[number])
        is_tested[tree.feature[number]] = True
        n_steps += tree.n_rows[number]
        if tree.is_binary:
            n_packed += pack_binary_split(tree, number, packed, i, numbers + first)
            is_right_larger = tree.n_rows[numbers[first + 1]] > tree.n_rows[numbers[first]]
            stack[height], stack[height + 1] = first + 1 - is_right_larger, first + is_right_larger
        else:
            n_packed += pack_multiway_split(tree, number, packed, i, numbers + first)
            for i in range(n_packed - first):
                stack[height + i] = n_packed - 1 - i
        height += n_packed - first
    packed.is_binary, packed.mean_depth = tree.is_binary, lround(n_steps / max(tree.n_rows[0], 1))
    trim(&packed.nodes, n_packed * sizeof(PackedNode))
    trim(&packed.numbers, n_packed * sizeof(uint32_t))
    trim(&packed.missing, n_packed)
    trim(&packed.sets, packed.sets.size)
    trim(&packed.ranges, packed.ranges.size)
    return 0


cdef object pack_tree(tree, const double* leaf_numbers, PackedTree* packed):
    """Return the features that it tests. `leaf_numbers`, if given, says by node what a leaf carries: never NaN."""
    cdef TreeArrays arrays = TreeArrays(
        <int64_t*>data_of(tree.parent, cnp.NPY_INT64),
        <int64_t*>data_of(tree.feature, cnp.NPY_INT64),
        <int64_t*>data_of(tree.n_node_samples, cnp.NPY_INT64),
        <double*>data_of(tree.lower, cnp.NPY_FLOAT64),
        <double*>data_of(tree.upper, cnp.NPY_FLOAT64),
        <uint8_t*>data_of(tree.takes_missing, cnp.NPY_BOOL),
        <int64_t*>data_of(tree.level_offsets, cnp.NPY_INT64),
        <uint32_t*>data_of(tree.levels, cnp.NPY_UINT32),
        NULL,
        tree.is_binary,
        tree.unmatched != "missing",
        tree.unmatched == "stop",
    )
    cdef int64_t number, n_nodes = len(tree.feature)
    cdef int64_t room = 2 * n_nodes - tree.n_leaves if arrays.may_stop else n_nodes
    if room > INT32_MAX:
        raise ValueError(f"A tree of {n_nodes:,} nodes is too large to predict from.")
    marks, scratch = np.zeros(tree.n_features, np.bool_), new_array(room + n_nodes, cnp.NPY_UINT32)
    cdef uint8_t* is_tested = <uint8_t*>cnp.PyArray_DATA(marks)
    cdef uint32_t* stack = <uint32_t*>cnp.PyArray_DATA(scratch)
    arrays.sizes = stack + room
    with nogil:
        for number in range(n_nodes):
            arrays.sizes[number] = 1
        for number in range(n_nodes - 1, 0, -1):
            arrays.sizes[arrays.parent[number]] += arrays.sizes[number]
        pack_nodes(&arrays, room, leaf_numbers, is_tested, stack, packed)
    return marks.nonzero()[0].astype(np.int64)


cdef int number_nodes(PackedTree* packed) except -1:
    """Restore a binary tree's `numbers`, if it has none. The GIL is kept, so that no thread sees them half done."""
    if packed.numbers.block != NULL:
        return 0
    cdef const PackedNode* nodes = <const PackedNode*>packed.nodes.block
    cdef int64_t position, child, n = packed.nodes.size // sizeof(PackedNode)
    cdef uint32_t* numbers = <uint32_t*>set_aside(&packed.numbers, n * sizeof(uint32_t))
    for position in range(n - 1, -1, -1):  # First they hold the sizes of subtrees.
        child = first_child(&nodes[position])
        numbers[position] = 1 + numbers[child] + numbers[child + 1] if is_split(&nodes[position]) else 1
    numbers[0] = 0
    for position in range(n):
        if is_split(&nodes[position]):
            child = first_child(&nodes[position])
            numbers[child + 1] = numbers[position] + 1 + numbers[child]
            numbers[child] = numbers[position] + 1
    return 0


cdef int64_t list_categories(const PackedTree* packed, const PackedNode* node, Buffer* listed) except -1 nogil:
    """Append a split's categories, and return their number."""
    cdef SplitData data = read_split_data(node)
    cdef uint32_t own
    cdef const uint32_t* words = find_words(packed, &data, &own)
    cdef int64_t category, n = 0
    if data.kind == CATEGORY_LIST:
        memcpy(append(listed, words[0] * sizeof(uint32_t)), words + 1, words[0] * sizeof(uint32_t))
        return words[0]
    for category in range(32 * <int64_t>data.n_words):
        if words[category >> 5] >> (category & 31) & 1:
            (<uint32_t*>append(listed, sizeof(uint32_t)))[0] = category
            n += 1
    return n


cdef tuple unpack_splits(const PackedTree* packed):
    """A binary tree in preorder: the fields of its `Splits`, and then the number that each leaf carries."""
    cdef int64_t i, n = packed.nodes.size // sizeof(PackedNode), n_splits = 0, n_sets = 0, height = 1
    marks, missing_marks = new_array(n, cnp.NPY_BOOL), new_array(n // 2, cnp.NPY_BOOL)
    features, counts = new_array(n // 2, cnp.NPY_UINT32), new_array(n // 2, cnp.NPY_UINT32)
    thresholds, leaf_numbers = new_array(n // 2, cnp.NPY_FLOAT64), new_array(n // 2 + 1, cnp.NPY_FLOAT64)
    waiting = new_array(n, cnp.NPY_UINT32)
    cdef uint8_t* splits = <uint8_t*>cnp.PyArray_DATA(marks)
    cdef uint8_t* missing_left = <uint8_t*>cnp.PyArray_DATA(missing_marks)
    cdef uint32_t* feature = <uint32_t*>cnp.PyArray_DATA(features)
    cdef uint32_t* n_categories = <uint32_t*>cnp.PyArray_DATA(counts)
    cdef double* threshold = <double*>cnp.PyArray_DATA(thresholds)
    cdef double* leaf_number = <double*>cnp.PyArray_DATA(leaf_numbers)
    cdef uint32_t* stack = <uint32_t*>cnp.PyArray_DATA(waiting)
    cdef const PackedNode* node
    cdef Buffer listed = Buffer(NULL, 0, 0)
    try:
        with nogil:
            stack[0] = 0
            for i in range(n):
                height -= 1
                node = <const PackedNode*>packed.nodes.block + stack[height]
                splits[i] = is_split(node)
                if not is_split(node):
                    leaf_number[i - n_splits] = node.threshold
                    continue
                feature[n_splits], threshold[n_splits] = node.feature, node.threshold
                missing_left[n_splits] = packed.missing.block[stack[height]] == 0
                if isnan(node.threshold):
                    threshold[n_splits], n_categories[n_sets] = NAN, list_categories(packed, node, &listed)
                    n_sets += 1
                stack[height], stack[height + 1] = first_child(node) + 1, first_child(node)
                height, n_splits = height + 2, n_splits + 1
        categories = np.frombuffer(listed.block[: listed.size] if listed.size else b"", np.uint32)
    finally:
        release(&listed)
    return marks, features, thresholds, missing_marks, counts[:n_sets], categories, leaf_numbers


cdef inline bint is_listed(const SplitData* data, const uint32_t* words, double value) noexcept nogil:
    if not 0 <= value < UINT32_MAX:
        return False
    cdef uint32_t category = <uint32_t>value
    if data.kind != CATEGORY_LIST:
        return category >> 5 < data.n_words and words[category >> 5] >> (category & 31) & 1
    cdef const uint32_t* categories = words + 1
    cdef uint32_t half, length = words[0]
    while length > 1:
        half = length >> 1
        categories += half if categories[half] <= category else 0
        length -= half
    return categories[0] == category


cdef uint32_t choose_branch(const PackedTree* packed, int64_t position, double value) noexcept nogil:
    """The branch where the value or the threshold is NaN; at a leaf, 0.

    Inlined, it would keep compilers from unrolling the loop that calls it.
    """
    cdef const PackedNode* node = <const PackedNode*>packed.nodes.block + position
    cdef uint32_t own, missing_branch = <uint8_t>packed.missing.block[position]
    if not isnan(node.threshold):
        return missing_branch
    cdef SplitData data = read_split_data(node)
    if data.kind != RANGES:
        return missing_branch ^ is_listed(&data, find_words(packed, &data, &own), value)
    cdef const Range* head = <const Range*>packed.ranges.block + data.first
    cdef const Range* ranges = head + 1
    cdef uint32_t half, found = 0, n_ranges = <uint32_t>head.low, length = n_ranges
    if isnan(value):
        return head.branch
    while length > 1:
        half = length >> 1
        found += half if ranges[found + half].low <= value else 0
        length -= half
    return ranges[found if ranges[found].low <= value <= ranges[found].high else n_ranges].branch


cdef uint64_t rows_before_branch(
    const PackedTree* packed, int64_t position, uint32_t branch, const double* values, uint64_t rows
) noexcept nogil:
    """Of some rows, as bits, those whose values take a branch before this one."""
    cdef const PackedNode* node = <const PackedNode*>packed.nodes.block + position
    cdef SplitData data = read_split_data(node)
    cdef bint is_bit_set = data.kind <= BIT_SET
    cdef uint32_t own
    cdef const uint32_t* words = find_words(packed, &data, &own) if is_bit_set else <const uint32_t*>NULL
    cdef uint64_t category, is_within, found = 0, n_bits = 32 * data.n_words
    cdef uint32_t waiting, taken, missing_branch = <uint8_t>packed.missing.block[position]
    cdef int i, half
    cdef double value
    for half in range(2):
        waiting = <uint32_t>(rows >> 32 * half)
        while waiting:
            i = 32 * half + lowest_bit(waiting)
            waiting &= waiting - 1
            value = values[i]
            if is_bit_set:  # As `is_listed`, but with no jump that the value decides.
                category = <int64_t>(value if 0 <= value < INT32_MAX else -1)
                is_within = category < n_bits
                taken = missing_branch ^ (words[(category & -is_within) >> 5] >> (category & 31) & is_within)
            elif isunordered(value, node.threshold):
                taken = choose_branch(packed, position, value)
            else:
                taken = value > node.threshold
            found |= <uint64_t>(taken < branch) << i
    return found
