from libc.stdint cimport int64_t, uint32_t

from fasttree._kernels.predict.packing cimport PackedNode, PackedTree


cdef enum:
    # Rows that are routed together.
    BATCH_ROWS = 256


cdef struct Tile:
    const char* cells
    int64_t row_step  # In cells, as is the next.
    int64_t feature_step
    bint is_single  # float32, and else float64.
    bint is_cold  # Not likely to be in cache.


cdef struct Visitor:
    # Called for each tile in turn, with the number of rows before it and in it.
    void (*visit)(void* context, const Tile* tile, int64_t done, int64_t n_rows) noexcept nogil
    void* context
    # For cells that are copied by columns: the features to copy, and the most rows at a time.
    const int64_t* tested
    int64_t n_tested
    int64_t n_features
    int64_t column_rows
    # For sparse rows: each feature's place in a tile's row, that row's length, and the most rows at a time.
    const uint32_t* slots
    int64_t n_slots
    int64_t sparse_rows


cdef class Predictor:
    cdef PackedTree packed
    cdef readonly int64_t n_features
    cdef readonly object features  # Those that the tree tests, ascending.
    # Made when they are first needed. A tested feature's slot counts from 1, and all others share slot 0.
    cdef object slots
    cdef object slot_nodes  # The packed nodes again, with slots in place of features.

    cdef const PackedNode* nodes_by_slot(self) except NULL


cdef object number_slots(features, int64_t n_features)
cdef object copy_by_slot(const PackedTree* packed, slots)
cdef bint has_sparse_rows(cells) except -1
cdef int visit_tiles(cells, int64_t start, int64_t stop, const Visitor* visitor) except -1
cdef void route_batch(
    const PackedNode* nodes, const PackedTree* packed, const Tile* tile, int64_t first, int64_t n, uint32_t* positions
) noexcept nogil
