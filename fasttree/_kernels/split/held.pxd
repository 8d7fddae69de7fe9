from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t

from fasttree._kernels.bins.matrix cimport BinMatrix
from fasttree._kernels.common.types cimport row_t
from fasttree._kernels.common.workspace cimport Scratch
from fasttree._kernels.criteria.criterion cimport NodeStats


cdef enum:
    # Columns that one Reach also covers together, so that a search passes over them at one look.
    BLOCK_COLUMNS = 16


cdef struct HeldRow:
    # Scans read these in no order, so they are small.
    uint16_t scored  # Its class, among those that the node has.
    uint16_t copies  # 0 once it has left.


cdef struct Reach:
    # What is known of a column's cuts without scanning it. Each cut has a side that holds no zero.
    double weight  # Of the rows that it stores now.
    double height  # At its last scan, the greatest |excess| / sqrt(weight) of such a side. At first it is infinite.
    double removed  # The weight that has left it since.
    double drift  # The node's, at that scan.


cdef struct HeldColumn:
    Reach reach
    uint64_t* entries  # Each is code << 32 | held row. Until it is tidied, they include rows that have left.
    int32_t feature
    uint32_t n_entries
    uint32_t n_rows
    bint is_sorted


cdef struct HeldColumns:
    # The sparse features that a node's rows store, longest first, in one block of memory that the largest child takes.
    HeldColumn* columns
    int64_t n_columns
    Reach* blocks
    uint64_t* slots  # A hash table of (feature + 1) << 32 | column, which is filled on first use.
    int shift
    bint has_slots
    # Rows are numbered as they stood when this was made. Those that remain are listed in `live`.
    HeldRow* rows
    uint32_t* positions  # Of a row's first copy, among the node's rows.
    double* weights  # Of all its copies, in the node's scale. NULL if each weighs 1.
    row_t* table_rows
    uint32_t* live
    int64_t n_made
    int64_t n_live
    # Each scored channel's mean, and its stored slot, which stays the same when other classes leave.
    double* means
    int64_t* mean_slots
    int64_t n_means
    double drift  # The length of the path that the means have taken.
    double radius  # No row that is here has been farther from them.
    # The short columns of a large node are left out while they cannot win. The most rows that one has, and weighs.
    int64_t omitted_rows
    double omitted_weight


cdef int hold_columns(
    const BinMatrix* matrix, const NodeStats* stats, int64_t min_rows, Scratch scratch, HeldColumns** held
) except -1 nogil
cdef int64_t guess_min_rows(const NodeStats* stats) noexcept nogil
cdef int64_t revise_min_rows(const HeldColumns* held, const NodeStats* stats, double score) noexcept nogil
cdef void fill_slots(HeldColumns* held) noexcept nogil
cdef int tidy_column(const HeldColumns* held, HeldColumn* column, Scratch scratch) except -1 nogil
cdef uint32_t* read_held_codes(
    const BinMatrix* matrix, HeldColumns* held, int64_t feature, int64_t n_rows, Scratch* scratch
) except NULL nogil


cdef inline int64_t count_blocks(int64_t n_columns) noexcept nogil:
    return (n_columns + BLOCK_COLUMNS - 1) // BLOCK_COLUMNS


cdef inline double weight_of(const HeldColumns* held, int64_t row) noexcept nogil:
    return held.rows[row].copies if held.weights == NULL else held.weights[row]


cdef inline uint64_t* find_slot(const HeldColumns* held, uint64_t feature) noexcept nogil:
    """The feature's, or the free one that it would take."""
    cdef uint64_t slot = feature * 0x9E3779B97F4A7C15ULL >> held.shift
    while held.slots[slot] and held.slots[slot] >> 32 != feature + 1:
        slot = (slot + 1) & (~0ULL >> held.shift)
    return held.slots + slot


cdef inline HeldColumn* find_held(HeldColumns* held, int64_t feature) noexcept nogil:
    """NULL if the feature was zero in all the rows, or is left out."""
    if not held.has_slots:
        fill_slots(held)
    cdef uint64_t found = find_slot(held, feature)[0]
    return held.columns + <uint32_t>found if found else NULL


cdef inline void cover(Reach* block, const Reach* reach) noexcept nogil:
    block.weight, block.height = max(block.weight, reach.weight), max(block.height, reach.height)
    block.removed, block.drift = max(block.removed, reach.removed), min(block.drift, reach.drift)


cdef inline void single_out(HeldColumns* held, int64_t feature, HeldColumns* alone) noexcept nogil:
    """A view of one feature's column, if it has one, as its own block."""
    cdef HeldColumn* column = find_held(held, feature)
    alone[0] = held[0]
    alone.columns, alone.n_columns, alone.blocks, alone.has_slots = column, column != NULL, <Reach*>column, False
