"""Send rows down a packed tree."""

cimport numpy as cnp
from libc.math cimport NAN
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from fasttree._kernels.common.arrays cimport data_of, new_array
from fasttree._kernels.common.buffers cimport CACHE_LINE, Buffer, release, reserve
from fasttree._kernels.common.columns cimport Column, find_column, read_cells, view_array
from fasttree._kernels.common.compiler cimport is_rare, isgreaterequal, isunordered, prefetch
from fasttree._kernels.predict.packing cimport (
    choose_branch, first_child, is_split, number_nodes, pack_tree, unpack_splits
)

cnp.import_array()


cdef enum:
    # Rows that step together, from registers.
    LOCKSTEP_ROWS = 8
    # Rows this short are fetched whole, this far ahead. A tree reads too few cells of longer ones.
    MAX_FETCHED_ROW_BYTES = 512
    FETCH_AHEAD_ROWS = 64
    # Steps between looks for the rows that have reached a leaf. The first round goes to the mean depth, within this.
    STEPS_PER_ROUND = 4
    MAX_FIRST_STEPS = 32
    # Sparse rows are spread over a tile of this many cells (256 kB, within a level 2 cache), or of one row.
    SPARSE_TILE_CELLS = 1 << 15
    # Stored values that are turned into float64 at a time.
    STORED_BATCH = 512
    # Blanking one stored value's cell takes about as long as copying this many cells of a blank row.
    CELLS_PER_BLANKING = 4


cdef struct SparseRows:
    Column values
    const int32_t* features
    const int64_t* offsets
    const uint32_t* slots
    const double* blank  # By slot, a row that stores nothing.
    int64_t n_slots


cdef struct LeafQuery:
    const PackedNode* nodes
    const PackedTree* packed
    int64_t* leaves


cdef struct Part:
    # Some of a row that is blended, on its way down or in a leaf.
    int64_t position
    double share


ctypedef fused real:
    float
    double


cdef inline void spread_row(const SparseRows* rows, int64_t row, double* cells) noexcept nogil:
    """Write a row's stored values over a blank row."""
    cdef int64_t i, n, first = rows.offsets[row], stop = rows.offsets[row + 1]
    cdef const int32_t* features = rows.features
    cdef const uint32_t* slots = rows.slots
    cdef double values[STORED_BATCH]
    while first < stop:
        n = min(stop - first, <int64_t>STORED_BATCH)
        read_cells(&rows.values, NULL, first, n, values)
        for i in range(n):
            cells[slots[features[first + i]]] = values[i]
        first += n


cdef inline void blank_row(const SparseRows* rows, int64_t row, double* cells) noexcept nogil:
    """Undo `spread_row`."""
    cdef int64_t i, slot, first = rows.offsets[row], stop = rows.offsets[row + 1]
    if rows.n_slots <= CELLS_PER_BLANKING * (stop - first):
        memcpy(cells, rows.blank, rows.n_slots * sizeof(double))
        return
    for i in range(first, stop):
        slot = rows.slots[rows.features[i]]
        cells[slot] = rows.blank[slot]


cdef int visit_matrix(cells, int64_t start, int64_t stop, const Visitor* visitor) except -1:
    """The caller's own memory is the tile."""
    cdef Column first
    view_array(cells, &first)
    cdef bint is_single = first.type_number == cnp.NPY_FLOAT
    cdef int64_t size = sizeof(float) if is_single else sizeof(double)
    cdef int64_t feature_step = cnp.PyArray_STRIDE(cells, 1) // size
    cdef Tile tile = Tile(first.data + start * first.stride, first.stride // size, feature_step, is_single, True)
    with nogil:
        visitor.visit(visitor.context, &tile, 0, stop - start)
    return 0


cdef int visit_columns(cells, int64_t start, int64_t stop, const Visitor* visitor) except -1:
    """Copy the tested columns to a float64 tile, some rows at a time."""
    cdef int64_t i, n, done = 0, most = min(stop - start, visitor.column_rows)
    cdef int64_t height = most | 1  # Odd, to spread over cache sets.
    cdef Buffer column_memory = Buffer(NULL, 0, 0), tile_memory = Buffer(NULL, 0, 0)
    cdef Column* columns
    cdef double* values
    cdef Tile tile
    try:
        columns = <Column*>reserve(&column_memory, visitor.n_tested * sizeof(Column))
        values = <double*>reserve(&tile_memory, visitor.n_features * height * sizeof(double))
        tile = Tile(<char*>values, 1, height, False, False)
        for i in range(visitor.n_tested):
            find_column(cells, visitor.tested[i], &columns[i])
        with nogil:
            while start + done < stop:
                n = min(stop - start - done, most)
                for i in range(visitor.n_tested):
                    read_cells(&columns[i], NULL, start + done, n, values + visitor.tested[i] * height)
                visitor.visit(visitor.context, &tile, done, n)
                done += n
    finally:
        release(&column_memory)
        release(&tile_memory)
    return 0


cdef int visit_sparse_rows(cells, int64_t start, int64_t stop, const Visitor* visitor) except -1:
    """Spread the rows over a tile that has a cell for each slot, some at a time."""
    cdef int64_t i, n, feature, done = 0, width = visitor.n_slots, height = min(stop - start, visitor.sparse_rows)
    scratch = new_array((1 + height) * width, cnp.NPY_FLOAT64)
    cdef double* blank = <double*>memset(cnp.PyArray_DATA(scratch), 0, width * sizeof(double))
    cdef double* values = blank + width
    cdef Tile tile = Tile(<char*>values, width, 1, False, False)
    cdef SparseRows rows
    view_array(cells.values, &rows.values)
    rows.features = <int32_t*>data_of(cells.indices, cnp.NPY_INT32)
    rows.offsets = <int64_t*>data_of(cells.offsets, cnp.NPY_INT64)
    rows.slots, rows.blank, rows.n_slots = visitor.slots, blank, width
    for feature, fill in cells.fills.items():
        blank[visitor.slots[feature]] = fill
    with nogil:
        for i in range(height):
            memcpy(values + i * width, blank, width * sizeof(double))
        while start + done < stop:
            n = min(stop - start - done, height)
            for i in range(n):
                spread_row(&rows, start + done + i, values + i * width)
            visitor.visit(visitor.context, &tile, done, n)
            for i in range(n):
                blank_row(&rows, start + done + i, values + i * width)
            done += n
    return 0


cdef bint has_sparse_rows(cells) except -1:
    return not (cnp.PyArray_Check(cells) or type(cells) is list) and cells.by_rows


cdef int visit_tiles(cells, int64_t start, int64_t stop, const Visitor* visitor) except -1:
    """Present a table's rows, in whichever form they come, as matrices of floats."""
    if cnp.PyArray_Check(cells) and cnp.PyArray_TYPE(cells) in (cnp.NPY_FLOAT, cnp.NPY_DOUBLE):
        return visit_matrix(cells, start, stop, visitor)
    if has_sparse_rows(cells):
        return visit_sparse_rows(cells, start, stop, visitor)
    return visit_columns(cells, start, stop, visitor)


cdef inline void step_together(
    const real** rows, int64_t feature_step, const PackedNode* nodes, const PackedTree* packed, int64_t n_steps,
    uint32_t* positions
) noexcept nogil:
    """Move a few rows down by a round of steps. Their steps are independent, so the processor overlaps them.

    Here a position is doubled, as in a link: it then counts half nodes, a scale that an address can have for free.
    """
    cdef uint64_t at[LOCKSTEP_ROWS]
    cdef const PackedNode* node
    cdef uint32_t link
    cdef double value
    cdef int i
    for i in range(LOCKSTEP_ROWS):
        at[i] = positions[i]
    for _ in range(n_steps):
        for i in range(LOCKSTEP_ROWS):
            node = <const PackedNode*>(<const uint64_t*>nodes + at[i])
            value = rows[i][node.feature * feature_step]
            link = node.link + (not isgreaterequal(node.threshold, value))
            if is_rare(isunordered(node.threshold, value)):
                link = node.link + 2 * choose_branch(packed, node - nodes, value)
            at[i] = link & ~1u
    for i in range(LOCKSTEP_ROWS):
        positions[i] = at[i]


cdef void descend(
    const real* cells, int64_t row_step, int64_t feature_step, int64_t n, const PackedNode* nodes,
    const PackedTree* packed, bint is_cold, uint32_t* arrived
) noexcept nogil:
    """Move the rows down in rounds, and after each drop those that have arrived. Steps are in cells."""
    cdef const real* rows[BATCH_ROWS + LOCKSTEP_ROWS]
    cdef uint32_t positions[BATCH_ROWS + LOCKSTEP_ROWS]
    cdef uint32_t numbers[BATCH_ROWS]
    cdef int64_t i, part, line, n_still, n_moving = n, row_bytes = row_step * <int64_t>sizeof(real)
    cdef int64_t n_lines = LOCKSTEP_ROWS * row_bytes // CACHE_LINE + 1
    cdef int64_t n_steps = min(packed.mean_depth, <int64_t>MAX_FIRST_STEPS)
    cdef uint32_t position

    is_cold = is_cold and feature_step == 1 and row_bytes <= MAX_FETCHED_ROW_BYTES
    for i in range(n):
        rows[i], numbers[i], positions[i] = cells + i * row_step, i, 0
    while n_moving:
        for i in range(n_moving, n_moving + LOCKSTEP_ROWS):  # The last few rows step beside copies.
            rows[i], positions[i] = rows[n_moving - 1], positions[n_moving - 1]
        for part in range((n_moving + LOCKSTEP_ROWS - 1) // LOCKSTEP_ROWS):
            i = part * LOCKSTEP_ROWS
            for line in range(n_lines if is_cold else 0):
                prefetch(<const void*>(<size_t>rows[i] + FETCH_AHEAD_ROWS * row_bytes + line * CACHE_LINE))
            if feature_step == 1:
                step_together(rows + i, 1, nodes, packed, n_steps, positions + i)
            else:
                step_together(rows + i, feature_step, nodes, packed, n_steps, positions + i)
        is_cold, n_steps, n_still = False, STEPS_PER_ROUND, 0
        for i in range(n_moving):
            position = positions[i]
            arrived[numbers[i]] = position >> 1
            rows[n_still], numbers[n_still], positions[n_still] = rows[i], numbers[i], position
            n_still += is_split(&nodes[position >> 1])
        n_moving = n_still


cdef void route_batch(
    const PackedNode* nodes, const PackedTree* packed, const Tile* tile, int64_t first, int64_t n, uint32_t* positions
) noexcept nogil:
    """The position at which each of up to BATCH_ROWS rows of a tile ends."""
    cdef int64_t at = first * tile.row_step
    if tile.is_single:
        descend(<float*>tile.cells + at, tile.row_step, tile.feature_step, n, nodes, packed, tile.is_cold, positions)
    else:
        descend(<double*>tile.cells + at, tile.row_step, tile.feature_step, n, nodes, packed, tile.is_cold, positions)


cdef void note_leaves(void* context, const Tile* tile, int64_t done, int64_t n_rows) noexcept nogil:
    cdef const LeafQuery* query = <LeafQuery*>context
    cdef const uint32_t* numbers = <const uint32_t*>query.packed.numbers.block
    cdef uint32_t positions[BATCH_ROWS]
    cdef int64_t i, n, first = 0
    while first < n_rows:
        n = min(n_rows - first, <int64_t>BATCH_ROWS)
        route_batch(query.nodes, query.packed, tile, first, n, positions)
        for i in range(n):
            query.leaves[done + first + i] = numbers[positions[i]]
        first += n


cdef int64_t share_out_row(
    const PackedNode* slot_nodes, const PackedTree* packed, const double* shares, const double* row, Part* parts
) noexcept nogil:
    """List the row's parts in the leaves, and return their number. `parts` has room for every node."""
    cdef const uint32_t* numbers = <const uint32_t*>packed.numbers.block
    cdef const PackedNode* node
    cdef int64_t child, n_done = 0, n = 1
    cdef uint32_t branch
    cdef double value
    cdef Part part
    parts[0] = Part(0, 1)
    while n_done < n:
        part = parts[n_done]
        node = &slot_nodes[part.position]
        if not is_split(node):
            n_done += 1
            continue
        value = row[node.feature - 1]
        if not isunordered(node.threshold, value):
            parts[n_done].position = first_child(node) + (value > node.threshold)
            continue
        branch = choose_branch(packed, part.position, value)
        # The branch for missing values is the one after the real ones.
        if branch < choose_branch(packed, part.position, NAN):
            parts[n_done].position = first_child(node) + branch
            continue
        n -= 1
        parts[n_done] = parts[n]
        for child in range(first_child(node), first_child(node) + branch):
            if shares[numbers[child]] > 0:
                parts[n] = Part(child, part.share * shares[numbers[child]])
                n += 1
    return n


cdef object number_slots(features, int64_t n_features):
    slots = np.zeros(n_features, np.uint32)
    slots[features] = np.arange(1, len(features) + 1)
    return slots


cdef object copy_by_slot(const PackedTree* packed, slots):
    """An array that holds the packed nodes, with slots in place of features."""
    cdef size_t i, size = packed.nodes.size
    copy = new_array(size, cnp.NPY_UINT8)
    cdef PackedNode* nodes = <PackedNode*>memcpy(cnp.PyArray_DATA(copy), packed.nodes.block, size)
    for i in range(size // sizeof(PackedNode)):
        nodes[i].feature = (<uint32_t*>cnp.PyArray_DATA(slots))[nodes[i].feature]
    return copy


cdef class Predictor:
    """A tree packed for prediction. In a forest each leaf carries a number, given by node in `leaf_numbers`."""

    def __init__(self, tree, leaf_numbers=None):
        cdef const double* carried = NULL
        if leaf_numbers is not None:
            carried = <double*>data_of(leaf_numbers, cnp.NPY_FLOAT64)
        self.n_features, self.features = tree.n_features, pack_tree(tree, carried, &self.packed)
        if carried != NULL and tree.is_binary:
            release(&self.packed.numbers)

    def __dealloc__(self):
        release(&self.packed.nodes)
        release(&self.packed.missing)
        release(&self.packed.numbers)
        release(&self.packed.sets)
        release(&self.packed.ranges)

    def __sizeof__(self):
        cdef const PackedTree* packed = &self.packed
        arrays = [array for array in (self.features, self.slots, self.slot_nodes) if array is not None]
        size = packed.nodes.size + packed.missing.size + packed.numbers.size + packed.sets.size + packed.ranges.size
        return sizeof(PackedTree) + size + sum([array.nbytes for array in arrays])

    cdef const PackedNode* nodes_by_slot(self) except NULL:
        if self.slot_nodes is not None:
            return <PackedNode*>cnp.PyArray_DATA(self.slot_nodes)
        slots = number_slots(self.features, self.n_features)
        copy = copy_by_slot(&self.packed, slots)
        if self.slot_nodes is None:  # Another thread may have been quicker, and be reading its copy.
            self.slots, self.slot_nodes = slots, copy
        return self.nodes_by_slot()

    def read_splits(self):
        return unpack_splits(&self.packed)

    def find_leaves(self, cells, int64_t start, int64_t stop):
        """The node that each row from `start` to `stop` ends in: a leaf, or a split that has no branch for it."""
        number_nodes(&self.packed)
        found = new_array(stop - start, cnp.NPY_INT64)
        cdef LeafQuery query = LeafQuery(
            <PackedNode*>self.packed.nodes.block, &self.packed, <int64_t*>cnp.PyArray_DATA(found)
        )
        cdef Visitor visitor
        visitor.visit, visitor.context, visitor.column_rows = note_leaves, &query, BATCH_ROWS
        visitor.tested, visitor.n_tested = <int64_t*>cnp.PyArray_DATA(self.features), cnp.PyArray_DIM(self.features, 0)
        visitor.n_features = self.n_features
        if has_sparse_rows(cells):
            query.nodes = self.nodes_by_slot()
            visitor.slots, visitor.n_slots = <uint32_t*>cnp.PyArray_DATA(self.slots), visitor.n_tested + 1
            visitor.sparse_rows = min(<int64_t>BATCH_ROWS, max(SPARSE_TILE_CELLS // visitor.n_slots, 1))
        visit_tiles(cells, start, stop, &visitor)
        return found

    def blend(self, cells, branch_shares, node_values):
        """[row, class], where a row that has no branch at a split follows all, by their shares.

        `cells` is a matrix of only the tested `features`.
        """
        cdef int64_t row, i, k, n_rows = len(cells), width = len(self.features), n_classes = node_values.shape[2]
        blended, scratch = np.zeros((n_rows, n_classes)), new_array(len(branch_shares) * sizeof(Part), cnp.NPY_UINT8)
        cdef const PackedNode* nodes = self.nodes_by_slot()
        cdef const uint32_t* numbers = <const uint32_t*>self.packed.numbers.block
        cdef const double* rows = <double*>data_of(cells, cnp.NPY_FLOAT64)
        cdef const double* shares = <double*>data_of(branch_shares, cnp.NPY_FLOAT64)
        cdef const double* values = <double*>data_of(node_values, cnp.NPY_FLOAT64)
        cdef double* out = <double*>cnp.PyArray_DATA(blended)
        cdef Part* parts = <Part*>cnp.PyArray_DATA(scratch)
        cdef const double* value
        with nogil:
            for row in range(n_rows):
                for i in range(share_out_row(nodes, &self.packed, shares, rows + row * width, parts)):
                    value = values + numbers[parts[i].position] * n_classes
                    for k in range(n_classes):
                        out[row * n_classes + k] += parts[i].share * value[k]
        return blended

    def list_parts(self, cells, branch_shares):
        """As in `blend`, for each part of a row that reaches a leaf: the row, the leaf and the share."""
        cdef int64_t row, i, n = 0, n_rows = len(cells), width = len(self.features), n_nodes = len(branch_shares)
        found = [np.empty(n_rows * n_nodes, dtype) for dtype in (np.int64, np.int64, np.float64)]
        scratch = new_array(n_nodes * sizeof(Part), cnp.NPY_UINT8)
        cdef const PackedNode* nodes = self.nodes_by_slot()
        cdef const uint32_t* numbers = <const uint32_t*>self.packed.numbers.block
        cdef const double* rows = <double*>data_of(cells, cnp.NPY_FLOAT64)
        cdef const double* shares = <double*>data_of(branch_shares, cnp.NPY_FLOAT64)
        cdef int64_t* owners = <int64_t*>cnp.PyArray_DATA(found[0])
        cdef int64_t* leaves = <int64_t*>cnp.PyArray_DATA(found[1])
        cdef double* sizes = <double*>cnp.PyArray_DATA(found[2])
        cdef Part* parts = <Part*>cnp.PyArray_DATA(scratch)
        with nogil:
            for row in range(n_rows):
                for i in range(share_out_row(nodes, &self.packed, shares, rows + row * width, parts)):
                    owners[n], leaves[n], sizes[n] = row, numbers[parts[i].position], parts[i].share
                    n += 1
        return tuple([array[:n] for array in found])
