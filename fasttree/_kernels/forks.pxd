# A tree laid out for prediction: 16 bytes a node, level by level, with siblings side by side.

from libc.math cimport isnan
from libc.stdint cimport UINT32_MAX, int64_t, uint32_t

from fasttree._kernels.buffers cimport Buffer


cdef enum:
    # Levels below this are looked up in a bit set, and the rest by binary search.
    SET_BITS = 256
    SET_WORDS = SET_BITS // 32


cdef struct Fork:
    # What every step reads. A leaf leads to itself, and a split that is not one threshold has NaN for it.
    double threshold
    uint32_t left  # The other branches follow it.
    uint32_t feature


cdef struct Detour:
    # What a step reads only if the value or the threshold is NaN.
    int64_t first  # Of its ranges or, if it has none, of its level set. -1 if it has neither.
    uint32_t n_ranges
    uint32_t missing_branch


cdef struct Range:
    # Both ends are included. A split's ranges ascend, and one more after them takes what they do not hold.
    double low
    double high
    uint32_t branch


cdef struct Layout:
    Buffer forks
    Buffer detours
    Buffer nodes  # For each fork, its number in the tree.
    Buffer sets  # Each is a bit set, a count, and that many higher levels.
    Buffer ranges
    Buffer features  # Those that the tree tests.
    # Made when sparse rows first come. A tested feature's slot counts from 1, and all others share slot 0.
    Buffer slots
    Buffer slot_forks  # The forks again, with slots in place of features.


cdef int lay_out_tree(tree, Layout* layout) except -1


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


cdef inline uint32_t take_detour(const Layout* layout, int64_t place, double value) noexcept nogil:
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
