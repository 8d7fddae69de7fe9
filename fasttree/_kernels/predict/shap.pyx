"""Prepare trees for the walk that gives SHAP values, and run it over rows. shap_vector.pxi has the method."""

cimport numpy as cnp
from libc.math cimport NAN
from libc.stdint cimport UINT64_MAX
from libc.string cimport memset

from fasttree._kernels.common.arrays cimport data_of
from fasttree._kernels.common.buffers cimport Buffer, append, release
from fasttree._kernels.common.types cimport LANES
from fasttree._kernels.common.workspace cimport Scratch, Worker, poll, take, take_zeros
from fasttree._kernels.predict.packing cimport PackedNode, first_child, is_split, number_nodes
from fasttree._kernels.predict.tree cimport Predictor

cnp.import_array()

BLOCK_ROWS, VECTOR_ROWS = SHAP_ROWS, LANES


cdef struct SourceTree:
    const PackedTree* packed
    const int64_t* parent
    const double* weights
    const double* values  # [node, value]
    const uint32_t* slots  # By feature.
    int64_t n_values
    int64_t n_slots
    bint blends


cdef struct Halving:
    # Branches of the node at a position: one is the child itself, and more need a split.
    uint32_t position
    uint32_t first
    uint32_t stop
    uint32_t depth


cdef struct BinaryNode:
    double share
    uint32_t position
    uint32_t middle  # 0 for a leaf.


cdef struct Side:
    double mean
    bint is_leaf


cdef struct ValueTree:
    # One tree, for one of its values.
    const PackedTree* packed
    int64_t first
    int64_t n_splits
    double mean


cdef inline Halving all_branches(const SourceTree* tree, uint32_t position, uint32_t depth) noexcept nogil:
    """A row that stops at a split takes a last branch, to the node as a leaf. One that is blended takes none."""
    cdef const PackedNode* node = <const PackedNode*>tree.packed.nodes.block + position
    cdef const uint32_t* numbers = <const uint32_t*>tree.packed.numbers.block
    cdef int64_t child = first_child(node), n_packed = tree.packed.nodes.size // sizeof(PackedNode)
    if not is_split(node):
        return Halving(position, 0, 0, depth)
    child += 1
    while child < n_packed and (
        tree.parent[numbers[child]] == numbers[position] or (numbers[child] == numbers[position] and not tree.blends)
    ):
        child += 1
    return Halving(position, 0, child - first_child(node), depth)


cdef inline double weigh_branches(
    const SourceTree* tree, uint32_t position, int64_t first, int64_t stop
) noexcept nogil:
    cdef const uint32_t* numbers = <const uint32_t*>tree.packed.numbers.block
    cdef const uint32_t* children = numbers + first_child(<const PackedNode*>tree.packed.nodes.block + position)
    cdef double total = 0
    cdef int64_t i
    for i in range(first, stop):
        total += 0 if children[i] == numbers[position] else tree.weights[children[i]]
    return total


cdef int64_t halve_splits(
    const SourceTree* tree, Scratch scratch, BinaryNode* binary, int64_t* depth, int64_t* path_columns
) except -1 nogil:
    """List the nodes in preorder, and return their number. Raise the most splits and columns on a path to its own."""
    cdef const PackedNode* nodes = <const PackedNode*>tree.packed.nodes.block
    cdef int64_t n = 0, height = 1, length = 0, n_columns = 0, room = tree.packed.nodes.size // sizeof(PackedNode)
    cdef Halving* stack = <Halving*>take(&scratch, room * sizeof(Halving))
    cdef uint32_t* path = <uint32_t*>take(&scratch, room * sizeof(uint32_t))  # Its slots.
    cdef uint32_t* n_tests = <uint32_t*>take_zeros(&scratch, tree.n_slots * sizeof(uint32_t))
    cdef Halving part
    cdef uint32_t middle
    cdef double left, total
    stack[0] = all_branches(tree, 0, 0)
    while height:
        height -= 1
        part = stack[height]
        if part.stop - part.first == 1:
            part = all_branches(tree, first_child(&nodes[part.position]) + part.first, part.depth)
        binary[n] = BinaryNode(0, part.position, 0)
        n += 1
        if part.stop == 0:
            continue
        while length > part.depth:
            length -= 1
            n_tests[path[length]] -= 1
            n_columns -= n_tests[path[length]] == 0
        path[length] = tree.slots[nodes[part.position].feature]
        n_columns += n_tests[path[length]] == 0
        n_tests[path[length]] += 1
        length += 1
        depth[0], path_columns[0] = max(depth[0], length), max(path_columns[0], n_columns)

        middle = (part.first + part.stop) // 2
        left = weigh_branches(tree, part.position, part.first, middle)
        total = left + weigh_branches(tree, part.position, middle, part.stop)
        binary[n - 1] = BinaryNode(left / total if total > 0 else 0.5, part.position, middle)
        stack[height] = Halving(part.position, middle, part.stop, length)
        stack[height + 1] = Halving(part.position, part.first, middle, length)
        height += 2
    return n


cdef int list_splits(
    const SourceTree* tree, const BinaryNode* binary, int64_t n, int64_t value, Side* stack, Buffer* splits
) except -1 nogil:
    """Append one value's splits, last first, and leave the root on the stack.

    A subtree in which the value is constant becomes a leaf. So a class costs only the splits that have rows of it.
    """
    cdef const uint32_t* numbers = <const uint32_t*>tree.packed.numbers.block
    cdef const PackedNode* node
    cdef ShapSplit* split
    cdef Side left, right
    cdef int64_t i, height = 0
    for i in range(n - 1, -1, -1):
        if binary[i].middle == 0:
            stack[height] = Side(tree.values[numbers[binary[i].position] * tree.n_values + value], True)
            height += 1
            continue
        height -= 1
        left, right = stack[height], stack[height - 1]
        if left.is_leaf and right.is_leaf and left.mean == right.mean:
            continue
        stack[height - 1] = Side(right.mean + binary[i].share * (left.mean - right.mean), False)
        node = <const PackedNode*>tree.packed.nodes.block + binary[i].position
        split = <ShapSplit*>append(splits, sizeof(ShapSplit))
        split.share, split.position, split.middle = binary[i].share, binary[i].position, binary[i].middle
        split.threshold = node.threshold if split.middle == 1 else NAN
        split.values[0], split.values[1] = left.mean, right.mean
        split.is_leaf[0], split.is_leaf[1] = left.is_leaf, right.is_leaf
        split.slot, split.blends = tree.slots[node.feature], tree.blends
        split.missing_left = tree.packed.missing.block[split.position] == 0
    return 0


cdef class ShapTrees:
    """Some trees, for the sum of their SHAP values. `slots` numbers the features that they test, from 0 on."""

    cdef Buffer splits
    cdef Buffer trees  # [tree][value]
    cdef list predictors
    cdef int64_t n_slots
    cdef int64_t n_values
    cdef int64_t depth
    cdef readonly int64_t path_columns  # The most that any path tests.

    def __init__(self, int64_t n_slots, int64_t n_values):
        self.n_slots, self.n_values, self.predictors = n_slots, n_values, []

    def __dealloc__(self):
        release(&self.splits)
        release(&self.trees)

    @property
    def n_bytes(self):
        return self.splits.size + self.trees.size

    def add(self, Worker worker not None, Predictor predictor not None, parents, weights, values, slots, bint blends):
        """Take a tree, whose arrays are by node. Return the mean of its leaves' values, by their weights."""
        number_nodes(&predictor.packed)
        self.predictors.append(predictor)
        cdef SourceTree tree = SourceTree(
            &predictor.packed,
            <int64_t*>data_of(parents, cnp.NPY_INT64),
            <double*>data_of(weights, cnp.NPY_FLOAT64),
            <double*>data_of(values, cnp.NPY_FLOAT64),
            <uint32_t*>data_of(slots, cnp.NPY_UINT32),
            self.n_values,
            self.n_slots,
            blends,
        )
        cdef Scratch scratch = worker.begin(None)
        cdef int64_t value, n, first, n_packed = predictor.packed.nodes.size // sizeof(PackedNode)
        cdef BinaryNode* binary = <BinaryNode*>take(&scratch, 2 * n_packed * sizeof(BinaryNode))
        cdef Side* stack = <Side*>take(&scratch, n_packed * sizeof(Side))
        cdef ValueTree* added = <ValueTree*>append(&self.trees, self.n_values * sizeof(ValueTree))
        with nogil:
            n = halve_splits(&tree, scratch, binary, &self.depth, &self.path_columns)
            for value in range(self.n_values):
                first = self.splits.size // sizeof(ShapSplit)
                list_splits(&tree, binary, n, value, stack, &self.splits)
                added[value] = ValueTree(tree.packed, first, self.splits.size // sizeof(ShapSplit) - first, stack.mean)
                poll(scratch, n)
        return [added[value].mean for value in range(self.n_values)]

    def explain(self, Worker worker not None, cells, points, weights, sums):
        """Fill sums[row, slot, value] from cells[row, slot], integrating with these points and weights."""
        cdef const double* rows = <double*>data_of(cells, cnp.NPY_FLOAT64)
        cdef const double* all_points = <double*>data_of(points, cnp.NPY_FLOAT64)
        cdef const double* all_weights = <double*>data_of(weights, cnp.NPY_FLOAT64)
        cdef double* out = <double*>data_of(sums, cnp.NPY_FLOAT64)
        cdef int64_t i, slot, value, n, first = 0, n_rows = len(cells), n_points = len(points), n_slots = self.n_slots
        cdef size_t tile_bytes = n_slots * SHAP_ROWS * sizeof(double)
        cdef Scratch scratch = worker.begin(None)
        cdef double* tile = <double*>take_zeros(&scratch, tile_bytes)
        cdef ShapWalk walk
        walk.cells, walk.credits = tile, <double*>take(&scratch, tile_bytes)
        walk.states = <PathState*>take(&scratch, n_slots * sizeof(PathState))
        walk.right = <double*>take(&scratch, sizeof(walk.frames.left))
        walk.frames = <ShapFrame*>take(&scratch, max(self.depth, 1) * sizeof(ShapFrame))
        with nogil:
            for i in range(SHAP_POINTS * SHAP_ROWS):
                walk.frames.reach[i] = 1
            while first < n_rows:
                n = min(n_rows - first, <int64_t>SHAP_ROWS)
                walk.n_vectors = (n + LANES - 1) // LANES
                for slot in range(n_slots):
                    walk.states[slot] = PathState(UINT64_MAX >> (64 - n), 1)
                    for i in range(n):
                        tile[slot * SHAP_ROWS + i] = rows[(first + i) * n_slots + slot]
                for value in range(self.n_values):
                    memset(walk.credits, 0, tile_bytes)
                    self.credit_value(&walk, value, all_points, all_weights, n_points, scratch)
                    for slot in range(n_slots):
                        for i in range(n):
                            out[((first + i) * n_slots + slot) * self.n_values + value] = (
                                walk.credits[slot * SHAP_ROWS + i]
                            )
                first += n

    cdef int credit_value(
        self, ShapWalk* walk, int64_t value, const double* points, const double* weights, int64_t n_points,
        Scratch scratch
    ) except -1 nogil:
        """Walk each tree once for every few points."""
        cdef const ValueTree* tree = <const ValueTree*>self.trees.block + value
        cdef int64_t part, first, n_parts = (n_points + SHAP_POINTS - 1) // SHAP_POINTS
        while <const char*>tree < self.trees.block + self.trees.size:
            for part in range(n_parts if tree.n_splits else 0):
                first = n_points * part // n_parts
                walk.packed, walk.points, walk.weights = tree.packed, points + first, weights + first
                walk.n_points = n_points * (part + 1) // n_parts - first
                shap_loop(walk, <const ShapSplit*>self.splits.block + tree.first + tree.n_splits - 1)
                poll(scratch, tree.n_splits * walk.n_points * walk.n_vectors * LANES)
            tree += self.n_values
        return 0
