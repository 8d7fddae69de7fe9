"""Send rows down a fitted tree."""

cimport numpy as cnp
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from fasttree._kernels.common.arrays cimport data_of, new_array
from fasttree._kernels.common.buffers cimport CACHE_LINE, Buffer, append, release, release_all, reserve_zeros
from fasttree._kernels.common.compiler cimport is_rare, isgreaterequal, isunordered, prefetch
from fasttree._kernels.prediction.forks cimport is_split, lay_out_tree, take_detour
from fasttree._kernels.prediction.tiles cimport Visitor, has_sparse_rows, visit_tiles

cnp.import_array()


cdef enum:
    # Rows that step together, from registers.
    LOCKSTEP_ROWS = 8
    # Rows this short are fetched whole, this far ahead. A tree reads too few cells of longer ones.
    MAX_FETCHED_ROW_BYTES = 512
    FETCH_AHEAD_ROWS = 64
    # Levels between looks for the rows that have reached a leaf. The first round goes to the mean depth, within this.
    STEPS_PER_ROUND = 4
    MAX_FIRST_STEPS = 32
    # Sparse rows are spread over a tile of this many cells (256 kB, within the second cache), or of one row.
    SPARSE_TILE_CELLS = 1 << 15


cdef struct Search:
    const Fork* forks
    const Layout* layout
    int64_t* leaves


ctypedef fused real:
    float
    double


cdef inline void step_together(
    const real** rows, int64_t feature_step, const Fork* forks, const Layout* layout, int64_t n_steps, uint32_t* places
) noexcept nogil:
    """Move a few rows down by a round of levels. Their steps are independent, so the processor overlaps them.

    Here a place is doubled, as in a link: it then counts half forks, a scale that an address can have for free.
    """
    cdef uint64_t at[LOCKSTEP_ROWS]
    cdef const Fork* fork
    cdef uint32_t link
    cdef double value
    cdef int i
    for i in range(LOCKSTEP_ROWS):
        at[i] = places[i]
    for _ in range(n_steps):
        for i in range(LOCKSTEP_ROWS):
            fork = <const Fork*>(<const uint64_t*>forks + at[i])
            value = rows[i][fork.feature * feature_step]
            link = fork.link + (not isgreaterequal(fork.threshold, value))
            if is_rare(isunordered(fork.threshold, value)):
                link = fork.link + 2 * take_detour(layout, fork - forks, value)
            at[i] = link & ~1u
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
    uint32_t* arrived,
) noexcept nogil:
    """Move the rows down in rounds, and after each drop those that have arrived. Steps are in cells."""
    cdef const real* rows[BATCH_ROWS + LOCKSTEP_ROWS]
    cdef uint32_t places[BATCH_ROWS + LOCKSTEP_ROWS]
    cdef uint32_t numbers[BATCH_ROWS]
    cdef int64_t i, team, line, n_still, n_moving = n, row_bytes = row_step * <int64_t>sizeof(real)
    cdef int64_t n_lines = LOCKSTEP_ROWS * row_bytes // CACHE_LINE + 1
    cdef int64_t n_steps = min(layout.mean_depth, <int64_t>MAX_FIRST_STEPS)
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
                step_together(rows + i, 1, forks, layout, n_steps, places + i)
            else:
                step_together(rows + i, feature_step, forks, layout, n_steps, places + i)
        is_cold, n_steps, n_still = False, STEPS_PER_ROUND, 0
        for i in range(n_moving):
            place = places[i]
            arrived[numbers[i]] = place >> 1
            rows[n_still], numbers[n_still], places[n_still] = rows[i], numbers[i], place
            n_still += is_split(&forks[place >> 1])
        n_moving = n_still


cdef void route_batch(
    const Fork* forks, const Layout* layout, const Tile* tile, int64_t first, int64_t n, uint32_t* places
) noexcept nogil:
    """Where in the layout each of up to BATCH_ROWS rows of a tile ends."""
    cdef int64_t at = first * tile.row_step
    if tile.is_single:
        descend(<float*>tile.cells + at, tile.row_step, tile.feature_step, n, forks, layout, tile.is_cold, places)
    else:
        descend(<double*>tile.cells + at, tile.row_step, tile.feature_step, n, forks, layout, tile.is_cold, places)


cdef void note_leaves(void* context, const Tile* tile, int64_t done, int64_t n_rows) noexcept nogil:
    cdef const Search* search = <Search*>context
    cdef const uint32_t* nodes = <const uint32_t*>search.layout.nodes.block
    cdef uint32_t places[BATCH_ROWS]
    cdef int64_t i, n, first = 0
    while first < n_rows:
        n = min(n_rows - first, <int64_t>BATCH_ROWS)
        route_batch(search.forks, search.layout, tile, first, n, places)
        for i in range(n):
            search.leaves[done + first + i] = nodes[places[i]]
        first += n


cdef class Router:
    """A tree laid out for prediction. In a forest each leaf carries a number, given by node in `leaf_numbers`."""

    def __init__(self, tree, leaf_numbers=None):
        cdef const double* numbers = NULL
        if leaf_numbers is not None:
            numbers = <double*>data_of(leaf_numbers, cnp.NPY_FLOAT64)
        self.n_features = tree.n_features
        lay_out_tree(tree, numbers, &self.layout)
        if numbers != NULL and tree.branches is None:
            release(&self.layout.nodes)  # With two branches a split, they follow from the forks.

    def __dealloc__(self):
        release_all(&self.layout, sizeof(Layout))

    def __sizeof__(self):
        cdef size_t i, size = sizeof(Layout)
        for i in range(sizeof(Layout) // sizeof(Buffer)):
            size += (<Buffer*>&self.layout)[i].capacity
        return size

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

    def find_leaves(self, cells, int64_t start, int64_t stop):
        """The node that each row from `start` to `stop` ends in: a leaf, or a split that has no branch for it."""
        if self.layout.nodes.block == NULL:
            raise TypeError("a forest's router does not know its nodes' numbers")
        found = new_array(stop - start, cnp.NPY_INT64)
        cdef Search search = Search(<Fork*>self.layout.forks.block, &self.layout, <int64_t*>cnp.PyArray_DATA(found))
        cdef Visitor visitor
        visitor.visit, visitor.context, visitor.column_rows = note_leaves, &search, BATCH_ROWS
        visitor.tested, visitor.n_features = <int64_t*>self.layout.features.block, self.n_features
        visitor.n_tested = self.layout.features.size // sizeof(int64_t)
        if has_sparse_rows(cells):
            if self.slots == NULL:
                self.assign_slots()
            search.forks = <Fork*>self.layout.slot_forks.block
            visitor.slots, visitor.n_slots = self.slots, visitor.n_tested + 1
            visitor.sparse_rows = min(<int64_t>BATCH_ROWS, max(SPARSE_TILE_CELLS // visitor.n_slots, 1))
        visit_tiles(cells, start, stop, &visitor)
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
