# A tree laid out for prediction: 16 bytes a node, level by level, with siblings side by side.

from libc.stdint cimport int64_t, uint32_t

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
cdef uint32_t take_detour(const Layout* layout, int64_t place, double value) noexcept nogil
