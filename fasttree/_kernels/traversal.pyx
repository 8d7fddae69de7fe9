"""Send rows down a fitted tree."""

cimport numpy as cnp
from libc.math cimport INFINITY, isnan
from libc.stdint cimport UINT32_MAX, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from fasttree._kernels.arrays cimport data_of, new_array
from fasttree._kernels.buffers cimport Buffer, append, release_all, reserve, reserve_zeros
from fasttree._kernels.columns cimport Column, find_column, read_cells, view_array
from fasttree._kernels.compiler cimport is_rare, isunordered

cnp.import_array()


cdef enum:
    # Rows that go down a level together. Their steps are independent, so the processor overlaps them.
    TILE_ROWS = 256
    # Levels below this are looked up in a bit set, and the rest by binary search.
    SET_BITS = 256
    SET_WORDS = SET_BITS // 32
    # Levels between looks for the rows that have reached a leaf.
    STEPS_PER_ROUND = 5
    # Sparse rows are spread over a tile of this many cells (256 kB, within the second cache), or of one row.
    SPARSE_TILE_CELLS = 1 << 15
    # Stored values that are turned into float64 at a time.
    STORED_BATCH = 512
    # Blanking one stored value's cell takes about as long as copying this many cells of a blank row.
    CELLS_PER_BLANKING = 4


cdef struct Fork:
    # What every step reads. A leaf leads to itself, and a categorical split's threshold is NaN.
    double threshold
    uint32_t left  # The right child follows it.
    uint32_t feature


cdef struct Detour:
    # What a step reads only for a missing value or a category.
    int64_t level_set  # -1, or an offset in the sets: a bit set, a count, and that many higher levels.
    bint missing_right


cdef struct Memory:
    Buffer forks
    Buffer detours
    Buffer nodes  # For each fork, its number in the tree.
    Buffer sets
    Buffer features  # Those that the tree tests.
    # Made when sparse rows first come. A tested feature's slot counts from 1, and all others share slot 0.
    Buffer slots
    Buffer slot_forks  # The forks again, with slots in place of features.


cdef struct CallMemory:
    Buffer columns
    Buffer tile


cdef struct SparseRows:
    Column values
    const int32_t* features
    const int64_t* offsets
    const uint32_t* slots
    const double* blank  # By slot, a row that stores nothing.
    int64_t n_slots


ctypedef fused real:
    float
    double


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


cdef inline void descend(
    const real* cells,
    int64_t row_step,
    int64_t feature_step,
    int64_t n,
    const Fork* forks,
    const Memory* memory,
    int64_t* leaves,
) noexcept nogil:
    """Move all the rows down a level at a time, and now and then drop those that have arrived."""
    cdef const Detour* detours = <const Detour*>memory.detours.block
    cdef const Fork* fork
    cdef const char* rows[TILE_ROWS]
    cdef uint32_t numbers[TILE_ROWS]
    cdef uint32_t places[TILE_ROWS]
    cdef uint32_t arrived[TILE_ROWS]
    cdef uint32_t place, goes_right
    cdef int64_t i, n_still, n_moving = n
    cdef double value

    for i in range(n):
        rows[i], numbers[i], places[i] = <const char*>cells + i * row_step, i, 0
    while n_moving:
        for _ in range(STEPS_PER_ROUND):
            for i in range(n_moving):
                fork = &forks[places[i]]
                value = (<const real*>(rows[i] + fork.feature * feature_step))[0]
                goes_right = value > fork.threshold
                if is_rare(isunordered(value, fork.threshold)):
                    goes_right = detours[places[i]].missing_right
                    if detours[places[i]].level_set >= 0:
                        goes_right ^= is_listed(<uint32_t*>memory.sets.block + detours[places[i]].level_set, value)
                places[i] = fork.left + goes_right
        n_still = 0
        for i in range(n_moving):
            place = arrived[numbers[i]] = places[i]
            rows[n_still], numbers[n_still], places[n_still] = rows[i], numbers[i], place
            n_still += forks[place].left != place
        n_moving = n_still
    for i in range(n):
        leaves[i] = (<const int64_t*>memory.nodes.block)[arrived[i]]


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


cdef class Router:
    """A tree laid out for prediction: 16 bytes a node, level by level, with siblings side by side."""

    cdef Memory memory
    cdef int64_t n_features
    cdef const uint32_t* slots

    def __init__(self, tree):
        cdef const int64_t* left = <int64_t*>data_of(tree.children_left, cnp.NPY_INT64)
        cdef const int64_t* right = <int64_t*>data_of(tree.children_right, cnp.NPY_INT64)
        cdef const int64_t* feature = <int64_t*>data_of(tree.feature, cnp.NPY_INT64)
        cdef const double* threshold = <double*>data_of(tree.threshold, cnp.NPY_FLOAT64)
        cdef const uint8_t* missing_left = <uint8_t*>data_of(tree.missing_go_to_left, cnp.NPY_UINT8)
        cdef const int64_t* level_offsets = <int64_t*>data_of(tree.level_offsets, cnp.NPY_INT64)
        cdef const uint32_t* levels = <uint32_t*>data_of(tree.levels, cnp.NPY_UINT32)
        cdef int64_t i, node, listing, first, stop, n_placed = 1, n_nodes = len(tree.feature)
        cdef Fork* forks = <Fork*>append(&self.memory.forks, n_nodes * sizeof(Fork))
        cdef Detour* detours = <Detour*>append(&self.memory.detours, n_nodes * sizeof(Detour))
        cdef int64_t* nodes = <int64_t*>append(&self.memory.nodes, n_nodes * sizeof(int64_t))

        self.n_features = tree.n_features
        cdef bytearray is_tested = bytearray(self.n_features)
        nodes[0] = 0
        for i in range(n_nodes):
            node = nodes[i]
            if left[node] < 0:
                # It reads the root's feature, as any will do that the caller is sure to supply.
                forks[i], detours[i] = Fork(INFINITY, i, max(feature[0], 0)), Detour(-1, False)
                continue
            forks[i], detours[i] = Fork(threshold[node], n_placed, feature[node]), Detour(-1, not missing_left[node])
            nodes[n_placed], nodes[n_placed + 1] = left[node], right[node]
            n_placed += 2
            if isnan(threshold[node]):
                listing = right[node] if missing_left[node] else left[node]
                first, stop = level_offsets[listing], level_offsets[listing + 1]
                detours[i].level_set = add_level_set(&self.memory.sets, levels + first, stop - first)
            if not is_tested[feature[node]]:
                is_tested[feature[node]] = True
                (<int64_t*>append(&self.memory.features, sizeof(int64_t)))[0] = feature[node]

    def __dealloc__(self):
        release_all(&self.memory, sizeof(Memory))

    cdef void route_matrix(
        self, const Column* first, int64_t feature_step, int64_t start, int64_t stop, int64_t* leaves
    ) noexcept nogil:
        cdef const Fork* forks = <const Fork*>self.memory.forks.block
        cdef const char* cells
        cdef int64_t n
        while start < stop:
            cells, n = first.data + start * first.stride, min(stop - start, <int64_t>TILE_ROWS)
            if first.type_number == cnp.NPY_FLOAT and feature_step == sizeof(float):
                descend(<float*>cells, first.stride, sizeof(float), n, forks, &self.memory, leaves)
            elif first.type_number == cnp.NPY_FLOAT:
                descend(<float*>cells, first.stride, feature_step, n, forks, &self.memory, leaves)
            else:
                descend(<double*>cells, first.stride, feature_step, n, forks, &self.memory, leaves)
            start += n
            leaves += n

    cdef int route_columns(self, cells, int64_t start, int64_t stop, int64_t* leaves) except -1:
        """Copy the tested columns to a float64 tile, a few rows at a time."""
        cdef const Fork* forks = <const Fork*>self.memory.forks.block
        cdef const int64_t* features = <const int64_t*>self.memory.features.block
        cdef int64_t i, n, n_tested = self.memory.features.size // sizeof(int64_t)
        cdef int64_t height = min(stop - start, <int64_t>TILE_ROWS) | 1  # Odd, to spread over cache sets.
        cdef CallMemory memory = CallMemory(Buffer(NULL, 0, 0), Buffer(NULL, 0, 0))
        cdef Column* columns
        cdef double* tile
        try:
            columns = <Column*>reserve(&memory.columns, n_tested * sizeof(Column))
            tile = <double*>reserve(&memory.tile, self.n_features * height * sizeof(double))
            for i in range(n_tested):
                find_column(cells, features[i], &columns[i])
            with nogil:
                while start < stop:
                    n = min(stop - start, <int64_t>TILE_ROWS)
                    for i in range(n_tested):
                        read_cells(&columns[i], NULL, start, n, tile + features[i] * height)
                    descend(tile, sizeof(double), height * sizeof(double), n, forks, &self.memory, leaves)
                    start += n
                    leaves += n
        finally:
            release_all(&memory, sizeof(CallMemory))
        return 0

    cdef int assign_slots(self) except -1:
        """This keeps the GIL throughout, so that no other thread sees it half done."""
        cdef const int64_t* features = <const int64_t*>self.memory.features.block
        cdef uint32_t* slots = <uint32_t*>reserve_zeros(&self.memory.slots, self.n_features * sizeof(uint32_t))
        cdef size_t i, size = self.memory.forks.size
        cdef Fork* forks = <Fork*>memcpy(append(&self.memory.slot_forks, size), self.memory.forks.block, size)
        for i in range(self.memory.features.size // sizeof(int64_t)):
            slots[features[i]] = i + 1
        for i in range(size // sizeof(Fork)):
            forks[i].feature = slots[forks[i].feature]
        self.slots = slots
        return 0

    cdef int route_sparse_rows(self, cells, int64_t start, int64_t stop, int64_t* leaves) except -1:
        """Spread the rows over a tile that has a cell only for each tested feature, a few at a time."""
        if self.slots == NULL:
            self.assign_slots()
        cdef const Fork* forks = <const Fork*>self.memory.slot_forks.block
        cdef int64_t i, n, feature, width = self.memory.features.size // sizeof(int64_t) + 1
        cdef int64_t height = min(stop - start, <int64_t>TILE_ROWS, max(SPARSE_TILE_CELLS // width, 1))
        scratch = new_array((1 + height) * width, cnp.NPY_FLOAT64)
        cdef double* blank = <double*>memset(cnp.PyArray_DATA(scratch), 0, width * sizeof(double))
        cdef double* tile = blank + width
        cdef SparseRows rows
        view_array(cells.values, &rows.values)
        rows.features = <int32_t*>data_of(cells.indices, cnp.NPY_INT32)
        rows.offsets = <int64_t*>data_of(cells.offsets, cnp.NPY_INT64)
        rows.slots, rows.blank, rows.n_slots = self.slots, blank, width
        for feature, fill in cells.fills.items():
            blank[self.slots[feature]] = fill
        with nogil:
            for i in range(height):
                memcpy(tile + i * width, blank, width * sizeof(double))
            while start < stop:
                n = min(stop - start, height)
                for i in range(n):
                    spread_row(&rows, start + i, tile + i * width)
                descend(tile, width * sizeof(double), sizeof(double), n, forks, &self.memory, leaves)
                for i in range(n):
                    blank_row(&rows, start + i, tile + i * width)
                start += n
                leaves += n
        return 0

    def find_leaves(self, cells, int64_t start, int64_t stop):
        """The node that each row from `start` to `stop` ends in."""
        found = new_array(stop - start, cnp.NPY_INT64)
        cdef int64_t* leaves = <int64_t*>cnp.PyArray_DATA(found)
        cdef int64_t feature_step
        cdef Column first
        if cnp.PyArray_Check(cells) and cnp.PyArray_TYPE(cells) in (cnp.NPY_FLOAT, cnp.NPY_DOUBLE):
            view_array(cells, &first)
            feature_step = cnp.PyArray_STRIDE(cells, 1)
            with nogil:
                self.route_matrix(&first, feature_step, start, stop, leaves)
        elif type(cells) is list or cnp.PyArray_Check(cells) or not cells.by_rows:
            self.route_columns(cells, start, stop, leaves)
        else:
            self.route_sparse_rows(cells, start, stop, leaves)
        return found


def trace_paths(children_left, children_right, leaves):
    """The nodes from the root to each leaf, as the `indices` and `indptr` of a CSR matrix."""
    cdef const int64_t* left = <int64_t*>data_of(children_left, cnp.NPY_INT64)
    cdef const int64_t* right = <int64_t*>data_of(children_right, cnp.NPY_INT64)
    cdef const int64_t* ends = <int64_t*>data_of(leaves, cnp.NPY_INT64)
    cdef int64_t row, node, position, n_rows = len(leaves), n_nodes = len(children_left)
    node_depths, indptr = new_array(n_nodes, cnp.NPY_INT64), new_array(n_rows + 1, cnp.NPY_INT64)
    cdef int64_t* depths = <int64_t*>data_of(node_depths, cnp.NPY_INT64)
    cdef int64_t* offsets = <int64_t*>data_of(indptr, cnp.NPY_INT64)
    with nogil:
        depths[0] = offsets[0] = 0
        for node in range(n_nodes):
            if left[node] >= 0:
                depths[left[node]] = depths[right[node]] = depths[node] + 1
        for row in range(n_rows):
            offsets[row + 1] = offsets[row] + depths[ends[row]] + 1

    indices = new_array(offsets[n_rows], cnp.NPY_INT64)
    cdef int64_t* path = <int64_t*>data_of(indices, cnp.NPY_INT64)
    with nogil:
        for row in range(n_rows):
            node = 0
            for position in range(offsets[row], offsets[row + 1]):
                path[position] = node
                # In preorder, the right subtree is every node from the right child on.
                node = right[node] if ends[row] >= right[node] else left[node]
    return indices, indptr
