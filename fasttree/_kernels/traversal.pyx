"""Send rows down a fitted tree."""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from fasttree._kernels.arrays cimport data_of, new_array
from fasttree._kernels.buffers cimport CACHE_LINE, Buffer, append, release_all, reserve, reserve_zeros
from fasttree._kernels.columns cimport Column, find_column, read_cells, view_array
from fasttree._kernels.compiler cimport is_rare, isgreaterequal, isunordered, prefetch
from fasttree._kernels.forks cimport Fork, Layout, lay_out_tree, take_detour

cnp.import_array()


cdef enum:
    # Rows that are routed together, and of those the ones that step together, from registers.
    TILE_ROWS = 256
    LOCKSTEP_ROWS = 8
    # Rows this short are fetched whole, this far ahead. A tree reads too few cells of longer ones.
    MAX_FETCHED_ROW_BYTES = 512
    FETCH_AHEAD_ROWS = 64
    # Levels between looks for the rows that have reached a leaf.
    STEPS_PER_ROUND = 5
    # Sparse rows are spread over a tile of this many cells (256 kB, within the second cache), or of one row.
    SPARSE_TILE_CELLS = 1 << 15
    # Stored values that are turned into float64 at a time.
    STORED_BATCH = 512
    # Blanking one stored value's cell takes about as long as copying this many cells of a blank row.
    CELLS_PER_BLANKING = 4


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


cdef inline void step_together(
    const real** rows, int64_t feature_step, const Fork* forks, const Layout* layout, uint32_t* places
) noexcept nogil:
    """Move a few rows down by a round of levels. Their steps are independent, so the processor overlaps them."""
    cdef uint64_t at[LOCKSTEP_ROWS]
    cdef const Fork* fork
    cdef uint32_t branch
    cdef double value
    cdef int i
    for i in range(LOCKSTEP_ROWS):
        at[i] = places[i]
    for _ in range(STEPS_PER_ROUND):
        for i in range(LOCKSTEP_ROWS):
            fork = &forks[at[i]]
            value = rows[i][fork.feature * feature_step]
            branch = not isgreaterequal(fork.threshold, value)
            if is_rare(isunordered(fork.threshold, value)):
                branch = take_detour(layout, fork - forks, value)
            at[i] = fork.left + branch
    for i in range(LOCKSTEP_ROWS):
        places[i] = at[i]


cdef void descend(
    const real* cells,
    int64_t row_step,
    int64_t feature_step,
    int64_t n,
    const Fork* forks,
    const Layout* layout,
    bint is_cold,
    int64_t* leaves,
) noexcept nogil:
    """Move the rows down in rounds, and after each drop those that have arrived. Steps are in cells."""
    cdef const real* rows[TILE_ROWS + LOCKSTEP_ROWS]
    cdef uint32_t places[TILE_ROWS + LOCKSTEP_ROWS]
    cdef uint32_t numbers[TILE_ROWS]
    cdef uint32_t arrived[TILE_ROWS]
    cdef int64_t i, team, line, n_still, n_moving = n, row_bytes = row_step * <int64_t>sizeof(real)
    cdef int64_t n_lines = LOCKSTEP_ROWS * row_bytes // CACHE_LINE + 1
    cdef uint32_t place

    is_cold = is_cold and feature_step == 1 and row_bytes <= MAX_FETCHED_ROW_BYTES
    for i in range(n):
        rows[i], numbers[i], places[i] = cells + i * row_step, i, 0
    while n_moving:
        for i in range(n_moving, n_moving + LOCKSTEP_ROWS):  # The last few rows step beside copies.
            rows[i], places[i] = rows[n_moving - 1], places[n_moving - 1]
        for team in range((n_moving + LOCKSTEP_ROWS - 1) // LOCKSTEP_ROWS):
            i = team * LOCKSTEP_ROWS
            for line in range(n_lines if is_cold else 0):
                prefetch(<const void*>(<size_t>rows[i] + FETCH_AHEAD_ROWS * row_bytes + line * CACHE_LINE))
            if feature_step == 1:
                step_together(rows + i, 1, forks, layout, places + i)
            else:
                step_together(rows + i, feature_step, forks, layout, places + i)
        is_cold, n_still = False, 0
        for i in range(n_moving):
            place = arrived[numbers[i]] = places[i]
            rows[n_still], numbers[n_still], places[n_still] = rows[i], numbers[i], place
            n_still += forks[place].left != place
        n_moving = n_still
    for i in range(n):
        leaves[i] = (<const int64_t*>layout.nodes.block)[arrived[i]]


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


cdef class Router:
    """A tree laid out for prediction."""

    cdef Layout layout
    cdef int64_t n_features
    cdef const uint32_t* slots

    def __init__(self, tree):
        self.n_features = tree.n_features
        lay_out_tree(tree, &self.layout)

    def __dealloc__(self):
        release_all(&self.layout, sizeof(Layout))

    cdef void route_matrix(
        self, const Column* first, int64_t feature_bytes, int64_t start, int64_t stop, int64_t* leaves
    ) noexcept nogil:
        cdef const Fork* forks = <const Fork*>self.layout.forks.block
        cdef bint is_single = first.type_number == cnp.NPY_FLOAT
        cdef int64_t n, size = sizeof(float) if is_single else sizeof(double), row_step = first.stride // size
        cdef const char* cells
        while start < stop:
            cells, n = first.data + start * first.stride, min(stop - start, <int64_t>TILE_ROWS)
            if is_single:
                descend(<float*>cells, row_step, feature_bytes // size, n, forks, &self.layout, True, leaves)
            else:
                descend(<double*>cells, row_step, feature_bytes // size, n, forks, &self.layout, True, leaves)
            start += n
            leaves += n

    cdef int route_columns(self, cells, int64_t start, int64_t stop, int64_t* leaves) except -1:
        """Copy the tested columns to a float64 tile, a few rows at a time."""
        cdef const Fork* forks = <const Fork*>self.layout.forks.block
        cdef const int64_t* features = <const int64_t*>self.layout.features.block
        cdef int64_t i, n, n_tested = self.layout.features.size // sizeof(int64_t)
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
                    descend(tile, 1, height, n, forks, &self.layout, False, leaves)
                    start += n
                    leaves += n
        finally:
            release_all(&memory, sizeof(CallMemory))
        return 0

    cdef int assign_slots(self) except -1:
        """This keeps the GIL throughout, so that no other thread sees it half done."""
        cdef const int64_t* features = <const int64_t*>self.layout.features.block
        cdef uint32_t* slots = <uint32_t*>reserve_zeros(&self.layout.slots, self.n_features * sizeof(uint32_t))
        cdef size_t i, size = self.layout.forks.size
        cdef Fork* forks = <Fork*>memcpy(append(&self.layout.slot_forks, size), self.layout.forks.block, size)
        for i in range(self.layout.features.size // sizeof(int64_t)):
            slots[features[i]] = i + 1
        for i in range(size // sizeof(Fork)):
            forks[i].feature = slots[forks[i].feature]
        self.slots = slots
        return 0

    cdef int route_sparse_rows(self, cells, int64_t start, int64_t stop, int64_t* leaves) except -1:
        """Spread the rows over a tile that has a cell only for each tested feature, a few at a time."""
        if self.slots == NULL:
            self.assign_slots()
        cdef const Fork* forks = <const Fork*>self.layout.slot_forks.block
        cdef int64_t i, n, feature, width = self.layout.features.size // sizeof(int64_t) + 1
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
                descend(tile, width, 1, n, forks, &self.layout, False, leaves)
                for i in range(n):
                    blank_row(&rows, start + i, tile + i * width)
                start += n
                leaves += n
        return 0

    def find_leaves(self, cells, int64_t start, int64_t stop):
        """The node that each row from `start` to `stop` ends in: a leaf, or a split that has no branch for it."""
        found = new_array(stop - start, cnp.NPY_INT64)
        cdef int64_t* leaves = <int64_t*>cnp.PyArray_DATA(found)
        cdef int64_t feature_bytes
        cdef Column first
        if cnp.PyArray_Check(cells) and cnp.PyArray_TYPE(cells) in (cnp.NPY_FLOAT, cnp.NPY_DOUBLE):
            view_array(cells, &first)
            feature_bytes = cnp.PyArray_STRIDE(cells, 1)
            with nogil:
                self.route_matrix(&first, feature_bytes, start, stop, leaves)
        elif type(cells) is list or cnp.PyArray_Check(cells) or not cells.by_rows:
            self.route_columns(cells, start, stop, leaves)
        else:
            self.route_sparse_rows(cells, start, stop, leaves)
        return found


def trace_paths(parents, depths, ends):
    """The nodes from the root to each of `ends`, as the `indices` and `indptr` of a CSR matrix."""
    cdef const int64_t* parent = <int64_t*>data_of(parents, cnp.NPY_INT64)
    cdef const int64_t* end = <int64_t*>data_of(ends, cnp.NPY_INT64)
    cdef int64_t row, node, position, n_rows = len(ends)
    indptr = new_array(n_rows + 1, cnp.NPY_INT64)
    indptr[0], indptr[1:] = 0, (depths[ends] + 1).cumsum()
    cdef const int64_t* offsets = <int64_t*>data_of(indptr, cnp.NPY_INT64)
    indices = new_array(offsets[n_rows], cnp.NPY_INT64)
    cdef int64_t* path = <int64_t*>data_of(indices, cnp.NPY_INT64)
    with nogil:
        for row in range(n_rows):
            node = end[row]
            for position in range(offsets[row + 1] - 1, offsets[row] - 1, -1):
                path[position], node = node, parent[node]
    return indices, indptr
