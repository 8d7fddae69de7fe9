"""Lay a Tree out for prediction, and follow the splits that are not one threshold."""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN, isnan, nextafter
from libc.stdint cimport UINT32_MAX, uint8_t
from libc.stdlib cimport qsort
from libc.string cimport memset

from fasttree._kernels.arrays cimport data_of
from fasttree._kernels.buffers cimport append

cnp.import_array()


cdef struct Source:
    # A Tree's arrays. Those from `next_sibling` on are its Branches', and NULL if it has none.
    const int64_t* left
    const int64_t* right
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


cdef int64_t add_level_set(Buffer* sets, const uint32_t* levels, int64_t n_levels) except -1:
    cdef int64_t i, offset = sets.size // sizeof(uint32_t)
    memset(append(sets, (SET_WORDS + 1) * sizeof(uint32_t)), 0, (SET_WORDS + 1) * sizeof(uint32_t))
    for i in range(n_levels):
        if levels[i] < SET_BITS:
            (<uint32_t*>sets.block)[offset + (levels[i] >> 5)] |= 1u << (levels[i] & 31)
        else:
            (<uint32_t*>append(sets, sizeof(uint32_t)))[0] = levels[i]
            (<uint32_t*>sets.block)[offset + SET_WORDS] += 1
    return offset


cdef int place_two_branches(const Source* tree, int64_t node, Layout* layout, Detour* detour, int64_t* nodes) except -1:
    cdef int64_t first, listing = tree.right[node] if tree.missing_left[node] else tree.left[node]
    nodes[0], nodes[1] = tree.left[node], tree.right[node]
    detour[0] = Detour(-1, 0, not tree.missing_left[node])
    if isnan(tree.threshold[node]):
        first = tree.level_offsets[listing]
        detour.first = add_level_set(&layout.sets, tree.levels + first, tree.level_offsets[listing + 1] - first)
    return 2


cdef inline int add_range(Layout* layout, double low, double high, uint32_t branch) except -1:
    (<Range*>append(&layout.ranges, sizeof(Range)))[0] = Range(low, high, branch)
    return 0


cdef int by_low_end(const void* one, const void* other) noexcept nogil:
    return ((<const Range*>one).low > (<const Range*>other).low) - ((<const Range*>one).low < (<const Range*>other).low)


cdef int add_ranges(const Source* tree, int64_t child, uint32_t branch, Layout* layout) except -1:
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
    const Source* tree, int64_t node, Layout* layout, Fork* fork, Detour* detour, int64_t* nodes
) except -1:
    """Return the forks taken. A row that is to stop at the node takes one more branch, to the node as a leaf."""
    cdef int64_t child = tree.left[node], first = layout.ranges.size // sizeof(Range), missing = -1, n = 0
    while child >= 0:
        add_ranges(tree, child, n, layout)
        missing = n if tree.takes_missing[child] else missing
        nodes[n], child = child, tree.next_sibling[child]
        n += 1
    detour[0] = Detour(first, layout.ranges.size // sizeof(Range) - first, n if missing < 0 else missing)
    add_range(layout, NAN, NAN, n if tree.stops_unmatched else detour.missing_branch)
    cdef Range* ranges = <Range*>layout.ranges.block + first
    qsort(ranges, detour.n_ranges, sizeof(Range), by_low_end)

    if (
        detour.n_ranges == 2
        and (ranges[0].branch == 0 and ranges[0].low == -INFINITY)
        and (ranges[1].branch == 1 and ranges[1].high == INFINITY)
        and ranges[1].low == nextafter(ranges[0].high, INFINITY)
    ):
        fork.threshold, detour[0] = ranges[0].high, Detour(-1, 0, detour.missing_branch)
        layout.ranges.size = first * sizeof(Range)
    else:
        fork.threshold = NAN
    nodes[n] = ~node
    return n + (missing < 0 or tree.stops_unmatched)


cdef int lay_out_tree(tree, Layout* layout) except -1:
    cdef const int64_t* feature = <int64_t*>data_of(tree.feature, cnp.NPY_INT64)
    cdef Source source
    read_source(tree, &source)
    cdef int64_t node, i = 0, n_placed = 1, room = len(tree.feature) * (1 + (source.next_sibling != NULL))
    cdef Fork* forks = <Fork*>append(&layout.forks, room * sizeof(Fork))
    cdef Detour* detours = <Detour*>append(&layout.detours, room * sizeof(Detour))
    cdef int64_t* nodes = <int64_t*>append(&layout.nodes, room * sizeof(int64_t))
    cdef bytearray is_tested = bytearray(tree.n_features)

    nodes[0] = 0
    while i < n_placed:
        node = nodes[i]
        if node < 0 or source.left[node] < 0:
            # It reads the root's feature, as any will do that the caller is sure to supply.
            forks[i], detours[i], nodes[i] = Fork(INFINITY, i, max(feature[0], 0)), Detour(-1, 0, 0), max(node, ~node)
        else:
            forks[i] = Fork(source.threshold[node], n_placed, feature[node])
            if source.next_sibling == NULL:
                n_placed += place_two_branches(&source, node, layout, &detours[i], nodes + n_placed)
            else:
                n_placed += place_branches(&source, node, layout, &forks[i], &detours[i], nodes + n_placed)
            if not is_tested[feature[node]]:
                is_tested[feature[node]] = True
                (<int64_t*>append(&layout.features, sizeof(int64_t)))[0] = feature[node]
        i += 1
    layout.forks.size = n_placed * sizeof(Fork)
    return 0


cdef inline bint is_listed(const uint32_t* level_set, double value) noexcept nogil:
    if not 0 <= value < UINT32_MAX:
        return False
    cdef uint32_t level = <uint32_t>value
    if level < SET_BITS:
        return level_set[level >> 5] >> (level & 31) & 1
    cdef const uint32_t* levels = level_set + SET_WORDS + 1
    cdef uint32_t half, length = level_set[SET_WORDS]
    while length > 1:
        half = length >> 1
        levels += half if levels[half] <= level else 0
        length -= half
    return length and levels[0] == level


cdef uint32_t take_detour(const Layout* layout, int64_t place, double value) noexcept nogil:
    """The branch for a value. Inlined, it would keep compilers from unrolling the loop that calls it."""
    cdef const Detour* detour = <const Detour*>layout.detours.block + place
    if isnan(value):
        return detour.missing_branch
    if detour.n_ranges == 0:
        return detour.missing_branch ^ is_listed(<const uint32_t*>layout.sets.block + detour.first, value)
    cdef const Range* ranges = <const Range*>layout.ranges.block + detour.first
    cdef uint32_t half, found = 0, length = detour.n_ranges
    while length > 1:
        half = length >> 1
        found += half if ranges[found + half].low <= value else 0
        length -= half
    return ranges[found if ranges[found].low <= value <= ranges[found].high else detour.n_ranges].branch
