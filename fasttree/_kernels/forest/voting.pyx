"""Send rows down every tree of a forest. A row's sum is in tree order, however the rows are shared out."""

cimport numpy as cnp
from libc.stdint cimport uint8_t
from libc.stdlib cimport free

import numpy as np

from fasttree._kernels.common.arrays cimport data_of
from fasttree._kernels.common.buffers cimport Buffer, allocate
from fasttree._kernels.forest.rebuild cimport number_nodes
from fasttree._kernels.prediction.forks cimport Fork
from fasttree._kernels.prediction.tiles cimport Tile, Visitor, visit_tiles
from fasttree._kernels.prediction.traversal cimport BATCH_ROWS, Router, route_batch

cnp.import_array()


cdef enum:
    # Cells that are copied for all trees to read: 4 MB. A tree needs many rows to repay coming into cache.
    TILE_CELLS = 1 << 19


cdef struct Poll:
    const Voter* voters
    int64_t n_trees
    int64_t width
    double* sums  # [row, value], or NULL to fill `leaves`.
    int64_t* leaves  # [row, tree]
    const uint8_t* counted  # [tree, row] as bits, lowest first: the votes that count. NULL for all.
    int64_t counted_bytes  # For a tree.
    int64_t first_bit


cdef inline void add_votes(
    const Voter* voter, int64_t width, const uint32_t* places, int64_t n, double* sums
) noexcept nogil:
    cdef const Fork* forks = <const Fork*>voter.layout.forks.block
    cdef const double* values
    cdef int64_t i, k
    if voter.table == NULL:
        for i in range(n):
            sums[i] += forks[places[i]].threshold
        return
    for i in range(n):
        values = voter.table + <int64_t>forks[places[i]].threshold * width
        for k in range(width):
            sums[i * width + k] += values[k]


cdef void poll_trees(void* context, const Tile* tile, int64_t done, int64_t n_rows) noexcept nogil:
    cdef const Poll* poll = <Poll*>context
    cdef const Voter* voter
    cdef uint32_t places[BATCH_ROWS]
    cdef int64_t tree, i, n, row, bit
    for tree in range(poll.n_trees):
        voter, row = &poll.voters[tree], done
        while row < done + n_rows:
            n = min(done + n_rows - row, <int64_t>BATCH_ROWS)
            route_batch(<Fork*>voter.layout.forks.block, voter.layout, tile, row - done, n, places)
            if poll.sums == NULL:
                for i in range(n):
                    poll.leaves[(row + i) * poll.n_trees + tree] = (<uint32_t*>voter.layout.nodes.block)[places[i]]
            elif poll.counted == NULL:
                add_votes(voter, poll.width, places, n, poll.sums + row * poll.width)
            else:
                for i in range(n):
                    bit = poll.first_bit + row + i
                    if poll.counted[tree * poll.counted_bytes + (bit >> 3)] >> (bit & 7) & 1:
                        add_votes(voter, poll.width, places + i, 1, poll.sums + (row + i) * poll.width)
            row += n


cdef int run_poll(Voters forest, Poll* poll, cells, int64_t start, int64_t stop) except -1:
    cdef Visitor visitor
    poll.voters, poll.n_trees, poll.width = forest.voters, forest.n_trees, forest.width
    visitor.visit, visitor.context = poll_trees, poll
    visitor.tested, visitor.n_tested, visitor.slots = forest.tested, forest.n_tested, forest.slots
    visitor.n_features = visitor.n_slots = forest.n_features
    visitor.column_rows = visitor.sparse_rows = max(TILE_CELLS // forest.n_features, 1)
    return visit_tiles(cells, start, stop, &visitor)


cdef class Voters:
    """The routers of a forest, each with the table of values that its leaves name, or None."""

    def __init__(self, list routers, list tables):
        cdef Router router
        cdef int64_t tree, i
        self.n_trees, self.n_features = len(routers), (<Router?>routers[0]).n_features
        self.width = 1 if tables[0] is None else tables[0].shape[1]
        self.voters = <Voter*>allocate(self.n_trees * sizeof(Voter))
        cdef uint8_t[::1] is_tested = np.zeros(self.n_features, np.uint8)
        for tree, (router, table) in enumerate(zip(routers, tables, strict=True)):
            if router.n_features != self.n_features or (1 if table is None else table.shape[1]) != self.width:
                raise ValueError("The trees of a forest must have the same features and outputs.")
            self.voters[tree] = Voter(&router.layout, NULL)
            if table is not None:
                self.voters[tree].table = <double*>data_of(table, cnp.NPY_FLOAT64)
            for i in range(<int64_t>(router.layout.features.size // sizeof(int64_t))):
                is_tested[(<int64_t*>router.layout.features.block)[i]] = True
        # A sparse row is spread in full, since slots of its own would take a copy of every tree.
        tested, slots = np.flatnonzero(is_tested).astype(np.int64), np.arange(self.n_features, dtype=np.uint32)
        self.tested, self.n_tested = <int64_t*>data_of(tested, cnp.NPY_INT64), len(tested)
        self.slots = <uint32_t*>data_of(slots, cnp.NPY_UINT32)
        self.owners = routers, tables, tested, slots

    def __dealloc__(self):
        free(self.voters)

    def add_values(self, cells, int64_t start, int64_t stop, sums, counted=None, int64_t first_bit=0):
        """Add the leaves' values to sums[row - start]: from all trees or, going by bits in counted[tree], some."""
        cdef Poll poll
        poll.sums, poll.counted = <double*>data_of(sums, cnp.NPY_FLOAT64), NULL
        if counted is not None:
            poll.counted = <uint8_t*>data_of(counted, cnp.NPY_UINT8)
            poll.counted_bytes, poll.first_bit = counted.shape[1], first_bit
        run_poll(self, &poll, cells, start, stop)

    def find_leaves(self, cells, int64_t start, int64_t stop, leaves):
        """Write each row's node in each tree to leaves[row - start, tree]."""
        cdef Layout* layout
        cdef size_t size
        cdef int64_t tree
        for tree in range(self.n_trees):  # Under the GIL, so that no other thread sees it half done.
            layout = self.voters[tree].layout
            if layout.nodes.block == NULL:
                size = layout.forks.size // sizeof(Fork) * sizeof(uint32_t)
                layout.nodes = Buffer(<char*>allocate(size), size, size)
                number_nodes(layout, <uint32_t*>layout.nodes.block)
        cdef Poll poll
        poll.sums, poll.leaves = NULL, <int64_t*>data_of(leaves, cnp.NPY_INT64)
        run_poll(self, &poll, cells, start, stop)
