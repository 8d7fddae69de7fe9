# A tree laid out for prediction: 16 bytes a node, with siblings side by side, after their parent.

from libc.stdint cimport int64_t, uint32_t, uint64_t

from fasttree._kernels.common.buffers cimport Buffer


cdef struct Fork:
    # A split that is not one threshold has a NaN here, whose spare bits are a Detour. A leaf has any number.
    double threshold
    # 2 * first child + 1, or for a leaf 2 * itself. So (link + branch) >> 1 is the next place, and a leaf
    # leads to itself whichever way its comparison goes.
    uint32_t link
    uint32_t feature


cdef enum Form:
    BIT_SET  # In `sets`: a bit for each level.
    LEVEL_LIST  # In `sets`: a count, and that many levels, ascending.
    RANGES  # In `ranges`: a head, the ranges, ascending, and a tail that takes what they do not hold.


cdef enum:
    # A Detour in a NaN, from the lowest bit up.
    FIRST_BITS = 40
    WORD_COUNT_BITS = 8
    FORM_BITS = 2


cdef struct Detour:
    Form form
    uint32_t n_words  # Of a bit set.
    int64_t first


cdef struct Range:
    # Both ends are included. A head has the number of ranges as `low`, and the branch of missing values.
    double low
    double high
    uint32_t branch


cdef struct Layout:
    Buffer forks
    Buffer missing  # For each fork without ranges, a byte: the branch of missing values.
    Buffer nodes  # For each fork, its number in the tree, as uint32. A forest does without until `apply`.
    Buffer sets  # The levels that do not go with the missing values.
    Buffer ranges
    Buffer features  # Those that the tree tests.
    # Made when sparse rows first come. A tested feature's slot counts from 1, and all others share slot 0.
    Buffer slots
    Buffer slot_forks  # The forks again, with slots in place of features.
    # The mean depth of a training row. It is last, and smaller than a Buffer, so loops over those pass it by.
    int64_t mean_depth


cdef inline bint is_split(const Fork* fork) noexcept nogil:
    return fork.link & 1


cdef inline uint32_t first_child(const Fork* fork) noexcept nogil:
    return fork.link >> 1


cdef inline Detour read_detour(const Fork* fork) noexcept nogil:
    cdef uint64_t bits = (<const uint64_t*>&fork.threshold)[0]
    return Detour(
        <Form>(bits >> (FIRST_BITS + WORD_COUNT_BITS) & ((1 << FORM_BITS) - 1)),
        bits >> FIRST_BITS & ((1 << WORD_COUNT_BITS) - 1),
        bits & ((<uint64_t>1 << FIRST_BITS) - 1),
    )


cdef int lay_out_tree(tree, const double* leaf_numbers, Layout* layout) except -1
cdef uint32_t take_detour(const Layout* layout, int64_t place, double value) noexcept nogil
