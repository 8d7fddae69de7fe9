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
    Buffer sets  # The categories that do not go with the missing values.
    Buffer ranges
    int64_t mean_depth  # Of a training row.


cdef inline bint is_split(const PackedNode* node) noexcept nogil:
    return node.link & 1


cdef inline uint32_t first_child(const PackedNode* node) noexcept nogil:
    return node.link >> 1


cdef void* set_aside(Buffer* buffer, size_t size) except NULL nogil
cdef void trim(Buffer* buffer, size_t size) noexcept nogil
cdef int add_category_set(Buffer* sets, const uint32_t* categories, int64_t n, PackedNode* node) except -1 nogil
cdef object pack_tree(tree, const double* leaf_numbers, PackedTree* packed)
cdef int number_nodes(PackedTree* packed) except -1
cdef tuple unpack_splits(const PackedTree* packed)
cdef uint32_t choose_branch(const PackedTree* packed, int64_t position, double value) noexcept nogil
cdef uint64_t rows_before_branch(
    const PackedTree* packed, int64_t position, uint32_t branch, const double* values, uint64_t rows
) noexcept nogil
