# A tree packed for prediction: 16 bytes a node, with siblings side by side, after their parent.
# A node's index here is its position. Its index in the Tree is its number.

from libc.stdint cimport int64_t, uint32_t, uint64_t

from fasttree._kernels.common.buffers cimport Buffer


cdef struct PackedNode:
    # A split that is not one threshold has a NaN here, whose spare bits say where its data is.
    # A leaf has any number.
    double threshold
    # 2 * first child + 1, or for a leaf 2 * itself. So (link + branch) >> 1 is the next position, and a leaf
    # leads to itself whichever way its comparison goes.
    uint32_t link
    uint32_t feature


cdef struct PackedTree:
    Buffer nodes
    Buffer missing  # For each node without ranges, a byte: the branch of missing values.
    Buffer numbers  # By position, as uint32. A forest does without them until they are needed.
    Buffer sets  # The categories that do not go with the missing values, unless the node has room for them.
    Buffer ranges
    int64_t n_sets
    bint is_binary
    int64_t mean_depth  # Of a training row.


cdef enum SplitKind:
    SMALL_SET  # In the place of `first`: a bit for each category below 32.
    BIT_SET  # In `sets`: a bit for each category.
    CATEGORY_LIST  # In `sets`: a count, and that many categories, ascending.
    RANGES  # In `ranges`: a head, the ranges, ascending, and a tail that takes what they do not hold.
    THRESHOLD  # It has no NaN, and no data.


cdef enum:
    # A SplitData in a NaN, from the lowest bit up. The rest is QUIET_NAN plus the kind.
    FIRST_BITS = 40
    WORD_COUNT_BITS = 8
    QUIET_NAN = 0x7FF8


cdef struct SplitData:
    SplitKind kind
    uint32_t n_words  # Of a bit set.
    int64_t first


cdef inline uint32_t read_split_kind(const PackedNode* node) noexcept nogil:
    cdef uint32_t rest = (<const uint64_t*>&node.threshold)[0] >> (FIRST_BITS + WORD_COUNT_BITS)
    return min(rest - <uint32_t>QUIET_NAN, <uint32_t>THRESHOLD)


cdef inline SplitData read_split_data(const PackedNode* node) noexcept nogil:
    cdef uint64_t bits = (<const uint64_t*>&node.threshold)[0]
    return SplitData(
        <SplitKind>read_split_kind(node),
        bits >> FIRST_BITS & ((1 << WORD_COUNT_BITS) - 1),
        bits & ((<uint64_t>1 << FIRST_BITS) - 1),
    )


cdef inline const uint32_t* find_words(const PackedTree* packed, const SplitData* data, uint32_t* own) noexcept nogil:
    """Those of a set or a list. A small set's one word is put in `own`."""
    own[0] = <uint32_t>data.first
    return own if data.kind == SMALL_SET else <uint32_t*>packed.sets.block + data.first


cdef inline bint is_split(const PackedNode* node) noexcept nogil:
    return node.link & 1


cdef inline uint32_t first_child(const PackedNode* node) noexcept nogil:
    return node.link >> 1


cdef void* set_aside(Buffer* buffer, size_t size) except NULL nogil
cdef void trim(Buffer* buffer, size_t size) noexcept nogil
cdef int add_category_set(PackedTree* packed, const uint32_t* categories, int64_t n, PackedNode* node) except -1 nogil
cdef object pack_tree(tree, const double* leaf_numbers, PackedTree* packed)
cdef int number_nodes(PackedTree* packed) except -1
cdef tuple unpack_splits(const PackedTree* packed)
cdef uint32_t choose_branch(const PackedTree* packed, int64_t position, double value) noexcept nogil
cdef uint64_t rows_before_branch(
    const PackedTree* packed, int64_t position, uint32_t branch, const double* values, uint64_t rows
) noexcept nogil
