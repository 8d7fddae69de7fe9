"""Lay a Tree out for prediction, and follow the splits that are not one threshold."""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN, isnan, lround, nextafter
from libc.stdint cimport INT32_MAX, UINT8_MAX, UINT32_MAX, uint8_t
from libc.stdlib cimport qsort, realloc
from libc.string cimport memcpy, memset

from fasttree._kernels.common.arrays cimport data_of, new_array
from fasttree._kernels.common.buffers cimport allocate, append

cnp.import_array()

cdef uint64_t QUIET_NAN_BITS = 0x7FF8000000000000ULL


cdef struct Source:
    # A Tree's arrays. Those from `next_sibling` on are its Branches', and NULL if it has none.
    const int64_t* left
    const int64_t* right
    const int64_t* feature
    const int64_t* n_rows
    const double* threshold
    const uint8_t* missing_left
    const int64_t* level_offsets
    const uint32_t* levels
    const int64_t* next_sibling
    const double* lower
    const double* upper
    const uint8_t* takes_missing
    bint stops_unmatched


cdef int read_source(tree, Source* source) except -1:
    memset(source, 0, sizeof(Source))
    source.left = <int64_t*>data_of(tree.children_left, cnp.NPY_INT64)
    source.right = <int64_t*>data_of(tree.children_right, cnp.NPY_INT64)
    source.feature = <int64_t*>data_of(tree.feature, cnp.NPY_INT64)
    source.n_rows = <int64_t*>data_of(tree.n_node_samples, cnp.NPY_INT64)
    source.threshold = <double*>data_of(tree.threshold, cnp.NPY_FLOAT64)
    source.missing_left = <uint8_t*>data_of(tree.missing_go_to_left, cnp.NPY_UINT8)
    source.level_offsets = <int64_t*>data_of(tree.level_offsets, cnp.NPY_INT64)
    source.levels = <uint32_t*>data_of(tree.levels, cnp.NPY_UINT32)
    if tree.branches is not None:
        source.next_sibling = <int64_t*>data_of(tree._next_sibling, cnp.NPY_INT64)
        source.lower = <double*>data_of(tree.branches.lower, cnp.NPY_FLOAT64)
        source.upper = <double*>data_of(tree.branches.upper, cnp.NPY_FLOAT64)
        source.takes_missing = <uint8_t*>data_of(tree.branches.takes_missing, cnp.NPY_BOOL)
        source.stops_unmatched = tree.branches.unmatched == "stop"
    return 0


cdef inline void write_detour(Fork* fork, Form form, uint64_t n_words, uint64_t first) noexcept nogil:
    (<uint64_t*>&fork.threshold)[0] = (
        QUIET_NAN_BITS | <uint64_t>form << (FIRST_BITS + WORD_COUNT_BITS) | n_words << FIRST_BITS | first
    )


cdef int add_level_set(Buffer* sets, const uint32_t* levels, int64_t n_levels, Fork* fork) except -1 nogil:
    """In the shorter of its two forms. The levels ascend."""
    cdef int64_t i, first = sets.size // sizeof(uint32_t)
    cdef int64_t n_words = (levels[n_levels - 1] >> 5) + 1 if n_levels else 0
    cdef uint32_t* words
    if n_words <= n_levels + 1 and n_words < 1 << WORD_COUNT_BITS:
        words = <uint32_t*>memset(append(sets, n_words * sizeof(uint32_t)), 0, n_words * sizeof(uint32_t))
        for i in range(n_levels):
            words[levels[i] >> 5] |= 1u << (levels[i] & 31)
        write_detour(fork, BIT_SET, n_words, first)
    else:
        words = <uint32_t*>append(sets, (1 + n_levels) * sizeof(uint32_t))
        words[0] = n_levels
        memcpy(words + 1, levels, n_levels * sizeof(uint32_t))
        write_detour(fork, LEVEL_LIST, 0, first)
    return 0


cdef inline int place_two_branches(
    const Source* tree, int64_t node, Layout* layout, int64_t place, uint32_t* nodes
) except -1 nogil:
    cdef int64_t first, listing
    cdef Fork* fork = <Fork*>layout.forks.block + place
    nodes[0], nodes[1] = tree.left[node], tree.right[node]
    layout.missing.block[place] = not tree.missing_left[node]
    if isnan(tree.threshold[node]):
        listing = tree.right[node] if tree.missing_left[node] else tree.left[node]
        first = tree.level_offsets[listing]
        add_level_set(&layout.sets, tree.levels + first, tree.level_offsets[listing + 1] - first, fork)
    return 2


cdef inline int add_range(Layout* layout, double low, double high, uint32_t branch) except -1 nogil:
    (<Range*>append(&layout.ranges, sizeof(Range)))[0] = Range(low, high, branch)
    return 0


cdef int by_low_end(const void* one, const void* other) noexcept nogil:
    return ((<const Range*>one).low > (<const Range*>other).low) - ((<const Range*>one).low < (<const Range*>other).low)


cdef int add_ranges(const Source* tree, int64_t child, uint32_t branch, Layout* layout) except -1 nogil:
    cdef double lower = tree.lower[child], upper = tree.upper[child]
    cdef double low = -INFINITY if isnan(lower) else nextafter(lower, INFINITY)
    cdef int64_t i
    for i in range(tree.level_offsets[child], tree.level_offsets[child + 1]):
        add_range(layout, tree.levels[i], tree.levels[i], branch)
    if lower > upper:
        add_range(layout, -INFINITY, upper, branch)
        add_range(layout, low, INFINITY, branch)
    elif not isnan(upper):
        add_range(layout, low, upper, branch)
    return 0


cdef int64_t place_branches(
    const Source* tree, int64_t node, Layout* layout, int64_t place, uint32_t* nodes
) except -1 nogil:
    """Return the forks taken. A row that is to stop at the node takes one more branch, to the node as a leaf."""
    cdef int64_t child = tree.left[node], head = layout.ranges.size // sizeof(Range), missing = -1, n = 0
    cdef Fork* fork = <Fork*>layout.forks.block + place
    add_range(layout, NAN, NAN, 0)
    while child >= 0:
        add_ranges(tree, child, n, layout)
        missing = n if tree.takes_missing[child] else missing
        nodes[n], child = child, tree.next_sibling[child]
        n += 1
    cdef int64_t n_ranges = layout.ranges.size // sizeof(Range) - head - 1
    cdef uint32_t missing_branch = n if missing < 0 else missing
    add_range(layout, NAN, NAN, n if tree.stops_unmatched else missing_branch)
    cdef Range* ranges = <Range*>layout.ranges.block + head + 1
    (ranges - 1)[0] = Range(n_ranges, NAN, missing_branch)
    qsort(ranges, n_ranges, sizeof(Range), by_low_end)

    if (
        n_ranges == 2
        and missing_branch <= UINT8_MAX
        and (ranges[0].branch == 0 and ranges[0].low == -INFINITY)
        and (ranges[1].branch == 1 and ranges[1].high == INFINITY)
        and ranges[1].low == nextafter(ranges[0].high, INFINITY)
    ):
        fork.threshold, layout.missing.block[place] = ranges[0].high, missing_branch
        layout.ranges.size = head * sizeof(Range)
    else:
        write_detour(fork, RANGES, 0, head)
    nodes[n] = ~node
    return n + (missing < 0 or tree.stops_unmatched)


cdef inline void* set_aside(Buffer* buffer, size_t size) except NULL nogil:
    buffer[0] = Buffer(<char*>allocate(size), size, size)
    return buffer.block


cdef inline void trim(Buffer* buffer, size_t size) noexcept nogil:
    """Give back the room beyond `size` bytes, which in a forest would add up."""
    cdef char* block = <char*>realloc(buffer.block, size + 1)
    buffer.size = size
    if block != NULL:
        buffer.block, buffer.capacity = block, size


cdef int place_nodes(
    const Source* tree, int64_t room, const double* leaf_numbers, uint8_t* is_tested, uint32_t* stack, Layout* layout
) except -1 nogil:
    """Depth first, and the larger of two branches first, so that a path often stays within a cache line."""
    cdef Fork* forks = <Fork*>set_aside(&layout.forks, room * sizeof(Fork))
    cdef uint32_t* nodes = <uint32_t*>set_aside(&layout.nodes, room * sizeof(uint32_t))
    cdef int64_t node, feature, i, first, n_placed = 1, height = 1
    cdef bint stops, is_right_larger
    cdef double n_steps = 0
    memset(set_aside(&layout.missing, room), 0, room)
    nodes[0] = stack[0] = 0
    while height:
        height -= 1
        i, first = stack[height], n_placed
        stops = nodes[i] > INT32_MAX
        node = nodes[i] = ~nodes[i] if stops else nodes[i]
        if stops or tree.left[node] < 0:
            # It reads the root's feature, as any will do that the caller is sure to supply.
            forks[i] = Fork(0 if leaf_numbers == NULL else leaf_numbers[node], 2 * i, max(tree.feature[0], 0))
        else:
            feature, n_steps = tree.feature[node], n_steps + tree.n_rows[node]
            forks[i] = Fork(tree.threshold[node], 2 * n_placed + 1, feature)
            if tree.next_sibling == NULL:
                n_placed += place_two_branches(tree, node, layout, i, nodes + n_placed)
            else:
                n_placed += place_branches(tree, node, layout, i, nodes + n_placed)
            if not is_tested[feature]:
                is_tested[feature] = True
                (<int64_t*>append(&layout.features, sizeof(int64_t)))[0] = feature
        for i in range(n_placed - 1, first - 1, -1):
            stack[height] = i
            height += 1
        if n_placed > first and tree.next_sibling == NULL:
            is_right_larger = tree.n_rows[nodes[first + 1]] > tree.n_rows[nodes[first]]
            stack[height - 1], stack[height - 2] = first + is_right_larger, first + 1 - is_right_larger
    layout.mean_depth = lround(n_steps / max(tree.n_rows[0], 1))
    trim(&layout.forks, n_placed * sizeof(Fork))
    trim(&layout.nodes, n_placed * sizeof(uint32_t))
    trim(&layout.missing, n_placed)
    trim(&layout.sets, layout.sets.size)
    trim(&layout.ranges, layout.ranges.size)
    trim(&layout.features, layout.features.size)
    return 0


cdef int lay_out_tree(tree, const double* leaf_numbers, Layout* layout) except -1:
    """`leaf_numbers`, if given, says by node what a leaf carries. None may be NaN."""
    cdef Source source
    read_source(tree, &source)
    cdef int64_t room = len(tree.feature)
    if source.next_sibling != NULL:
        room += int((tree.children_left >= 0).sum())
    if room > INT32_MAX:
        raise ValueError(f"A tree of {len(tree.feature):,} nodes is too large to predict from.")
    cdef bytearray marks = bytearray(tree.n_features)
    cdef uint8_t* is_tested = marks
    waiting = new_array(room, cnp.NPY_UINT32)
    cdef uint32_t* stack = <uint32_t*>cnp.PyArray_DATA(waiting)
    with nogil:
        place_nodes(&source, room, leaf_numbers, is_tested, stack, layout)
    return 0


cdef inline bint is_listed(const Detour* detour, const uint32_t* words, double value) noexcept nogil:
    if not 0 <= value < UINT32_MAX:
        return False
    cdef uint32_t level = <uint32_t>value
    if detour.form == BIT_SET:
        return level >> 5 < detour.n_words and words[level >> 5] >> (level & 31) & 1
    cdef const uint32_t* levels = words + 1
    cdef uint32_t half, length = words[0]
    while length > 1:
        half = length >> 1
        levels += half if levels[half] <= level else 0
        length -= half
    return levels[0] == level


cdef uint32_t take_detour(const Layout* layout, int64_t place, double value) noexcept nogil:
    """The branch where the value or the threshold is NaN; at a leaf, 0.

    Inlined, it would keep compilers from unrolling the loop that calls it.
    """
    cdef const Fork* fork = <const Fork*>layout.forks.block + place
    cdef uint32_t missing_branch = <uint8_t>layout.missing.block[place]
    if not isnan(fork.threshold):
        return missing_branch
    cdef Detour detour = read_detour(fork)
    if detour.form != RANGES:
        return missing_branch ^ is_listed(&detour, <const uint32_t*>layout.sets.block + detour.first, value)
    cdef const Range* head = <const Range*>layout.ranges.block + detour.first
    cdef const Range* ranges = head + 1
    cdef uint32_t half, found = 0, n_ranges = <uint32_t>head.low, length = n_ranges
    if isnan(value):
        return head.branch
    while length > 1:
        half = length >> 1
        found += half if ranges[found + half].low <= value else 0
        length -= half
    return ranges[found if ranges[found].low <= value <= ranges[found].high else n_ranges].branch
