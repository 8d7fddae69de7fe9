"""Send rows down every tree of a forest: for its answer, for permutation importances, and for quantiles."""

cimport numpy as cnp
from libc.math cimport NAN, isnan
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memset

import numpy as np

from fasttree._kernels.common.arrays cimport data_of, new_array
from fasttree._kernels.common.buffers cimport allocate
from fasttree._kernels.common.columns cimport Column, find_column, read_cells
from fasttree._kernels.common.compiler cimport is_rare, isunordered, lowest_bit
from fasttree._kernels.common.workspace cimport Scratch, Worker, take
from fasttree._kernels.predict.packing cimport (
    PackedNode, PackedTree, choose_branch, first_child, is_split, number_nodes
)
from fasttree._kernels.predict.sieve cimport MAX_SIEVE_ROWS, Sieve, fill_sieve, sift
from fasttree._kernels.predict.tree cimport (
    BATCH_ROWS, Predictor, Tile, Visitor, copy_by_slot, has_sparse_rows, number_slots, route_batch, visit_tiles
)

cnp.import_array()

# A running weight that falls short of a quantile by no more than this share has only been rounded.
cdef double ROUNDING = 1e-12


cdef enum:
    # Cells that are copied for all trees to read: 4 MB. A tree needs many rows to repay coming into cache.
    TILE_CELLS = 1 << 19
    # Slots for sparse rows take a second copy of the trees, which must make a tile's row this many times shorter.
    MIN_SLOT_GAIN = 2
    # The least rows in a sieve, and the most cells.
    MIN_SIEVE_ROWS = 32
    MAX_SIEVE_CELLS = 1 << 21
    # In lockstep a set or a missing value takes a detour, which costs what a sieve loses on so many other steps,
    STEPS_PER_DETOUR = 12
    # or on filling so many cells.
    CELLS_PER_DETOUR = 4
    PROBED_ROWS = 8


cdef struct ForestTree:
    PackedTree* packed
    const double* table  # The rows that its leaves name. NULL if they carry their values themselves.
    const PackedNode* sparse_nodes  # Those that sparse rows go down.


cdef struct Query:
    const ForestTree* members
    int64_t n_trees
    int64_t width
    double* sums  # [row, value], or NULL to fill `leaves`.
    int64_t* leaves  # [row, tree]
    const uint8_t* counted  # [tree, row] as bits, lowest first: the trees that count for a row. NULL for all.
    int64_t counted_bytes  # For a tree.
    int64_t first_bit
    bint is_sparse


cdef inline void add_leaf_values(
    const ForestTree* member, int64_t width, const uint32_t* positions, int64_t n, double* sums
) noexcept nogil:
    cdef const PackedNode* nodes = <const PackedNode*>member.packed.nodes.block
    cdef const double* values
    cdef int64_t i, k
    if member.table == NULL:
        for i in range(n):
            sums[i] += nodes[positions[i]].threshold
        return
    for i in range(n):
        values = member.table + <int64_t>nodes[positions[i]].threshold * width
        for k in range(width):
            sums[i * width + k] += values[k]


cdef inline PackedTree without_numbers(const PackedTree* tree) noexcept nogil:
    """A copy that does not read them, since another thread may be numbering the nodes."""
    cdef PackedTree copy
    memset(&copy, 0, sizeof(copy))
    copy.nodes, copy.missing, copy.sets, copy.ranges = tree.nodes, tree.missing, tree.sets, tree.ranges
    copy.n_sets, copy.is_binary, copy.mean_depth = tree.n_sets, tree.is_binary, tree.mean_depth
    return copy


cdef void note_ends(const Query* query, int64_t tree, int64_t row, const uint32_t* positions, int64_t n) noexcept nogil:
    """Where n rows, from this one on, have ended in one tree."""
    cdef const ForestTree* member = &query.members[tree]
    cdef const uint32_t* numbers
    cdef int64_t i, bit
    if query.sums == NULL:  # Only here are the nodes numbered. Otherwise another thread may be doing that.
        numbers = <const uint32_t*>member.packed.numbers.block
        for i in range(n):
            query.leaves[(row + i) * query.n_trees + tree] = numbers[positions[i]]
    elif query.counted == NULL:
        add_leaf_values(member, query.width, positions, n, query.sums + row * query.width)
    else:
        for i in range(n):
            bit = query.first_bit + row + i
            if query.counted[tree * query.counted_bytes + (bit >> 3)] >> (bit & 7) & 1:
                add_leaf_values(member, query.width, positions + i, 1, query.sums + (row + i) * query.width)


cdef void query_trees(void* context, const Tile* tile, int64_t done, int64_t n_rows) noexcept nogil:
    cdef const Query* query = <Query*>context
    cdef const ForestTree* member
    cdef const PackedNode* nodes
    cdef uint32_t positions[BATCH_ROWS]
    cdef int64_t tree, n, row
    for tree in range(query.n_trees):
        member, row = &query.members[tree], done
        nodes = member.sparse_nodes if query.is_sparse else <PackedNode*>member.packed.nodes.block
        while row < done + n_rows:
            n = min(done + n_rows - row, <int64_t>BATCH_ROWS)
            route_batch(nodes, member.packed, tile, row - done, n, positions)
            note_ends(query, tree, row, positions, n)
            row += n


cdef class ForestPredictor:
    """The predictors of a forest's trees, each with the table of values that its leaves name, or None."""

    cdef ForestTree* members
    cdef int64_t n_trees
    cdef int64_t n_features
    cdef readonly int64_t width  # Values in a leaf.
    cdef readonly cnp.ndarray features  # Those that any tree tests, ascending.
    # As in a Predictor, but the trees share the slots.
    cdef cnp.ndarray slots
    cdef int64_t n_slots
    cdef list slot_nodes
    cdef bint is_binary
    cdef double n_steps  # Of a training row, in all trees,
    cdef double n_set_steps  # and about how many of them are by sets of categories.
    cdef object owners

    def __init__(self, list predictors, list tables):
        cdef Predictor predictor
        cdef const PackedTree* packed
        cdef int64_t tree
        self.n_trees, self.n_features = len(predictors), predictors[0].n_features
        self.width = 1 if tables[0] is None else tables[0].shape[1]
        self.members = <ForestTree*>allocate(self.n_trees * sizeof(ForestTree))
        is_tested, self.is_binary = np.zeros(self.n_features, np.bool_), True
        for tree, (predictor, table) in enumerate(zip(predictors, tables, strict=True)):
            if predictor.n_features != self.n_features or (1 if table is None else table.shape[1]) != self.width:
                raise ValueError("The trees of a forest must have the same features and outputs.")
            self.members[tree] = ForestTree(&predictor.packed, NULL, <PackedNode*>predictor.packed.nodes.block)
            if table is not None:
                self.members[tree].table = <double*>data_of(table, cnp.NPY_FLOAT64)
            is_tested[predictor.features] = True
            packed = &predictor.packed
            self.is_binary &= packed.is_binary
            self.n_steps += packed.mean_depth
            self.n_set_steps += 2.0 * packed.mean_depth * packed.n_sets / (packed.nodes.size // sizeof(PackedNode))
        self.features, self.owners = np.flatnonzero(is_tested).astype(np.int64), (predictors, tables)

    def __dealloc__(self):
        free(self.members)

    cdef int choose_slots(self) except -1:
        cdef int64_t tree, n_slots = len(self.features) + 1
        if n_slots * MIN_SLOT_GAIN > self.n_features:
            slots, n_slots, copies = np.arange(self.n_features, dtype=np.uint32), self.n_features, []
        else:
            slots = number_slots(self.features, self.n_features)
            copies = [copy_by_slot(self.members[tree].packed, slots) for tree in range(self.n_trees)]
        if self.slots is None:  # Another thread may have been quicker, and be reading its copies.
            for tree in range(len(copies)):
                self.members[tree].sparse_nodes = <PackedNode*>cnp.PyArray_DATA(copies[tree])
            self.slots, self.n_slots, self.slot_nodes = slots, n_slots, copies
        return 0

    cdef bint repays_sieve(self, const Column* columns, int64_t start, int64_t stop) noexcept:
        cdef int64_t i, k, n_missing = 0, n_columns = len(self.features)
        for i in range(n_columns):
            for k in range(PROBED_ROWS):
                n_missing += isnan(read_cell(&columns[i], start + (stop - start) * k // PROBED_ROWS)) != 0
        cdef double n_detours = self.n_set_steps + self.n_steps * n_missing / (PROBED_ROWS * n_columns)
        return n_detours > self.n_steps / STEPS_PER_DETOUR + <double>n_columns / CELLS_PER_DETOUR

    cdef int sift_rows(self, const Query* query, cells, int64_t start, int64_t stop) except -1:
        """Answer the query if a sieve is the quicker way, and return whether it was."""
        cdef int64_t i, tree, first, n, n_columns = cnp.PyArray_DIM(self.features, 0)
        cdef int64_t most = min(stop - start, <int64_t>MAX_SIEVE_ROWS, MAX_SIEVE_CELLS // max(n_columns, 1))
        if most < MIN_SIEVE_ROWS or not (self.is_binary and n_columns) or query.is_sparse:
            return False
        cdef Worker memory = Worker(None)
        cdef Scratch scratch = memory.begin(None), rest
        cdef const int64_t* features = <int64_t*>cnp.PyArray_DATA(self.features)
        cdef Column* columns = <Column*>take(&scratch, n_columns * sizeof(Column))
        for i in range(n_columns):
            find_column(cells, features[i], &columns[i])
        if not self.repays_sieve(columns, start, stop):
            return False
        cdef int64_t n_parts = (stop - start - 1) // most + 1
        cdef Sieve sieve
        with nogil:
            for i in range(n_parts):
                rest, first = scratch, (stop - start) * i // n_parts
                n = (stop - start) * (i + 1) // n_parts - first
                fill_sieve(columns, features, n_columns, self.n_features, start + first, n, &rest, &sieve)
                for tree in range(self.n_trees):
                    sift(sieve, without_numbers(self.members[tree].packed))
                    note_ends(query, tree, first, sieve.positions, n)
        return True

    cdef int run(self, Query* query, cells, int64_t start, int64_t stop) except -1:
        cdef Visitor visitor
        query.members, query.n_trees, query.width = self.members, self.n_trees, self.width
        query.is_sparse = has_sparse_rows(cells)
        if self.sift_rows(query, cells, start, stop):
            return 0
        visitor.visit, visitor.context = query_trees, query
        visitor.tested, visitor.n_tested = <int64_t*>cnp.PyArray_DATA(self.features), cnp.PyArray_DIM(self.features, 0)
        visitor.n_features, visitor.column_rows = self.n_features, max(TILE_CELLS // self.n_features, 1)
        if query.is_sparse:
            if self.slots is None:
                self.choose_slots()
            visitor.slots, visitor.n_slots = <uint32_t*>cnp.PyArray_DATA(self.slots), self.n_slots
            visitor.sparse_rows = max(TILE_CELLS // self.n_slots, 1)
        return visit_tiles(cells, start, stop, &visitor)

    def add_values(self, cells, int64_t start, int64_t stop, sums, counted=None, int64_t first_bit=0):
        """Add the leaves' values to sums[row - start], in tree order: of all trees or, by bits in counted, some."""
        cdef Query query
        query.sums, query.counted = <double*>data_of(sums, cnp.NPY_FLOAT64), NULL
        if counted is not None:
            query.counted = <uint8_t*>data_of(counted, cnp.NPY_UINT8)
            query.counted_bytes, query.first_bit = counted.shape[1], first_bit
        self.run(&query, cells, start, stop)

    def find_leaves(self, cells, int64_t start, int64_t stop, leaves):
        """Write each row's node in each tree to leaves[row - start, tree]."""
        cdef int64_t tree
        for tree in range(self.n_trees):
            number_nodes(self.members[tree].packed)
        cdef Query query
        query.sums, query.leaves = NULL, <int64_t*>data_of(leaves, cnp.NPY_INT64)
        self.run(&query, cells, start, stop)


cdef struct TrainingRows:
    const Column* columns
    const int32_t* labels  # [row, output], or NULL if there are `targets`.
    const double* targets
    const double* weights  # NULL if all are 1.
    int64_t n_outputs
    int64_t width
    const double* regrets  # [true class, predicted class], or NULL if there are no costs.
    int64_t n_classes  # Of `regrets`.
    double tie  # An expected regret of so many times the least is as good.


cdef struct Deviation:
    # A row that has left its path, with another row's value of one feature.
    uint32_t position
    uint32_t feature
    double value


cdef inline double read_cell(const Column* column, int64_t row) noexcept nogil:
    cdef double value
    if column.stored_rows == NULL and column.type_number == cnp.NPY_FLOAT:
        return (<const float*>(column.data + row * column.stride))[0]
    if column.stored_rows == NULL and column.type_number == cnp.NPY_DOUBLE:
        return (<const double*>(column.data + row * column.stride))[0]
    read_cells(column, NULL, row, 1, &value)
    return value


cdef inline uint32_t step(const PackedTree* packed, uint32_t position, double value) noexcept nogil:
    cdef const PackedNode* node = <const PackedNode*>packed.nodes.block + position
    if is_rare(isunordered(node.threshold, value)):
        return first_child(node) + choose_branch(packed, position, value)
    return (node.link + (value > node.threshold)) >> 1


cdef inline void follow_deviations(
    const TrainingRows* data, const PackedTree* packed, int64_t row, Deviation* deviations, int64_t n_deviations
) noexcept nogil:
    """Take each to its leaf. They step in rounds, so that the processor overlaps their waits for memory."""
    cdef const PackedNode* node
    cdef double values[2]  # Indexed, since a branch here could not be predicted.
    cdef bint is_moving = True
    cdef int64_t i
    while is_moving:
        is_moving = False
        for i in range(n_deviations):
            node = <const PackedNode*>packed.nodes.block + deviations[i].position
            values[0], values[1] = read_cell(&data.columns[node.feature], row), deviations[i].value
            deviations[i].position = step(packed, deviations[i].position, values[node.feature == deviations[i].feature])
            is_moving |= is_split(node)


cdef double regret_at(const TrainingRows* data, const double* shares, int64_t label) noexcept nogil:
    """That of the first class whose expected regret is the least."""
    cdef int64_t k, best = 0
    cdef double least = expect_regret(data, shares, 0)
    for k in range(1, data.n_classes):
        least = min(least, expect_regret(data, shares, k))
    while best + 1 < data.n_classes and expect_regret(data, shares, best) > least * data.tie:
        best += 1
    return data.regrets[label * data.n_classes + best]


cdef inline double expect_regret(const TrainingRows* data, const double* shares, int64_t predicted) noexcept nogil:
    cdef double total = 0
    cdef int64_t k
    for k in range(data.n_classes):
        total += shares[k] * data.regrets[k * data.n_classes + predicted]
    return total


cdef double error_at(
    const TrainingRows* data, const ForestTree* member, const PackedNode* leaf, int64_t row
) noexcept nogil:
    """The share of outputs whose class is wrong, or the regret, or the mean squared error."""
    cdef const double* values = &leaf.threshold
    cdef int64_t output, k, best, n_classes = data.width // data.n_outputs
    cdef double miss, error = 0
    cdef double[2] two_shares = [1 - leaf.threshold, leaf.threshold]
    if member.table != NULL:
        values = member.table + <int64_t>leaf.threshold * data.width
    elif data.regrets != NULL:
        values = two_shares
    elif data.labels != NULL:
        return (leaf.threshold > 0.5) != data.labels[row]
    if data.regrets != NULL:
        return regret_at(data, values, data.labels[row])
    for output in range(data.n_outputs):
        if data.labels == NULL:
            miss = values[output] - data.targets[row * data.n_outputs + output]
            error += miss * miss
            continue
        best = 0
        for k in range(1, n_classes):
            best = k if values[output * n_classes + k] > values[output * n_classes + best] else best
        error += best != data.labels[row * data.n_outputs + output]
    return error / data.n_outputs


cdef class PermutationScorer:
    """How much more a tree errs on its out-of-bag rows when one feature is shuffled among them.

    The training table is dense or sparse by columns, and the truth is [row, output]. A row's answer can change only
    at a split on its own path, so only those features are tried, and only from the first split at which the other
    row's value goes another way.
    """

    cdef TrainingRows data
    cdef ForestPredictor forest
    cdef object owners

    def __init__(self, ForestPredictor forest not None, cells, truth, weights, regrets, double tie):
        memory = new_array(forest.n_features * sizeof(Column), cnp.NPY_UINT8)
        cdef Column* columns = <Column*>cnp.PyArray_DATA(memory)
        cdef int64_t feature
        for feature in forest.features.tolist():
            find_column(cells, feature, &columns[feature])
        self.forest, self.owners = forest, (memory, cells, truth, weights, regrets)
        self.data = TrainingRows(columns, NULL, NULL, NULL, truth.shape[1], forest.width, NULL, 0, tie)
        if regrets is not None:
            self.data.regrets, self.data.n_classes = <double*>data_of(regrets, cnp.NPY_FLOAT64), len(regrets)
        if truth.dtype == np.int32:
            self.data.labels = <int32_t*>data_of(truth, cnp.NPY_INT32)
        else:
            self.data.targets = <double*>data_of(truth, cnp.NPY_FLOAT64)
        if weights is not None:
            self.data.weights = <double*>data_of(weights, cnp.NPY_FLOAT64)

    def add_rises(self, int64_t tree, int64_t max_depth, shuffled_rows, int64_t start, int64_t stop, sums):
        """Add to sums[feature] the weighted rise in error of shuffled_rows[start:stop].

        Each row takes a feature's value from the one that is feature + 1 places on, counting round and round the
        others. So every feature is permuted, and no row keeps its own value.
        """
        cdef const TrainingRows* data = &self.data
        cdef const ForestTree* member = &self.forest.members[tree]
        cdef const PackedTree* packed = member.packed
        cdef const PackedNode* nodes = <const PackedNode*>packed.nodes.block
        cdef const int64_t* rows = <int64_t*>data_of(shuffled_rows, cnp.NPY_INT64)
        cdef double* rises = <double*>data_of(sums, cnp.NPY_FLOAT64)
        memory = new_array((max_depth + 1) * (sizeof(Deviation) + sizeof(double) + sizeof(uint32_t)), cnp.NPY_UINT8)
        cdef Deviation* deviations = <Deviation*>cnp.PyArray_DATA(memory)
        cdef double* taken = <double*>(deviations + max_depth + 1)
        cdef uint32_t* path = <uint32_t*>(taken + max_depth + 1)
        last_rows = np.zeros(self.forest.n_features, np.int64)  # Only the pages that are touched cost anything.
        cdef int64_t* last_deviated = <int64_t*>cnp.PyArray_DATA(last_rows)  # By feature, 1 + the last row that did.
        cdef int64_t i, depth, length, row, donor, n_deviations, n = len(shuffled_rows)
        cdef uint32_t position, feature
        cdef bint is_new
        cdef double error, weight
        with nogil:
            for i in range(start, stop if n > 1 else start):
                row, length, path[0] = rows[i], 0, 0
                while is_split(&nodes[path[length]]):
                    feature = nodes[path[length]].feature
                    donor = i + 1 + (feature if feature < n - 1 else feature % (n - 1))
                    taken[length] = read_cell(&data.columns[feature], rows[donor if donor < n else donor - n])
                    path[length + 1] = step(packed, path[length], read_cell(&data.columns[feature], row))
                    length += 1
                error = error_at(data, member, &nodes[path[length]], row)
                weight = 1 if data.weights == NULL else data.weights[row]
                n_deviations = 0
                for depth in range(length):
                    feature = nodes[path[depth]].feature
                    position = step(packed, path[depth], taken[depth])
                    deviations[n_deviations] = Deviation(position, feature, taken[depth])
                    is_new = (position != path[depth + 1]) & (last_deviated[feature] != i + 1)
                    last_deviated[feature] = i + 1 if is_new else last_deviated[feature]
                    n_deviations += is_new
                follow_deviations(data, packed, row, deviations, n_deviations)
                for depth in range(n_deviations):
                    feature, position = deviations[depth].feature, deviations[depth].position
                    rises[feature] += weight * (error_at(data, member, &nodes[position], row) - error)


def group_by_leaf(leaf_of_rank, node_offsets, grouped_ranks):
    """List node i's ranks from node_offsets[i] to node_offsets[i + 1]. The offsets come as zeros."""
    cdef const int64_t* leaves = <int64_t*>data_of(leaf_of_rank, cnp.NPY_INT64)
    cdef uint32_t* offsets = <uint32_t*>data_of(node_offsets, cnp.NPY_UINT32)
    cdef uint32_t* ranks = <uint32_t*>data_of(grouped_ranks, cnp.NPY_UINT32)
    cdef int64_t i, n_ranks = len(leaf_of_rank), n_offsets = len(node_offsets)
    with nogil:
        for i in range(n_ranks):
            offsets[leaves[i]] += 1
        for i in range(1, n_offsets):
            offsets[i] += offsets[i - 1]
        for i in range(n_ranks - 1, -1, -1):
            offsets[leaves[i]] -= 1
            ranks[offsets[leaves[i]]] = i


def find_quantiles(kept, leaf_starts, quantiles, out):
    """Fill out[row, quantile] from a `LeafTargets`. As in Meinshausen, each tree shares 1 among a leaf's rows.

    The quantiles ascend, and leaf_starts[row, tree] is where in `kept.offsets` the row's leaf is. Two tiers of bits
    mark the ranks that have weight, so that they are met in order without a sort.
    """
    cdef const int64_t* starts = <int64_t*>data_of(leaf_starts, cnp.NPY_INT64)
    cdef const uint32_t* offsets = <uint32_t*>data_of(kept.offsets, cnp.NPY_UINT32)
    cdef const uint32_t* all_ranks = <uint32_t*>data_of(kept.ranks, cnp.NPY_UINT32)
    cdef const double* targets = <double*>data_of(kept.targets, cnp.NPY_FLOAT64)
    cdef const double* weights = NULL if kept.weights is None else <double*>data_of(kept.weights, cnp.NPY_FLOAT64)
    cdef const double* wanted = <double*>data_of(quantiles, cnp.NPY_FLOAT64)
    cdef double* found = <double*>data_of(out, cnp.NPY_FLOAT64)
    cdef int64_t n_rows = len(out), n_wanted = len(quantiles), n_trees = len(kept.ranks), n_ranks = len(kept.targets)
    cdef int64_t row, tree, i, first, stop, word, n_found, rank, n_words = (n_ranks >> 5) + 1
    scratch = np.zeros(n_ranks + n_words)
    cdef double* shares = <double*>cnp.PyArray_DATA(scratch)
    cdef uint32_t* marks = <uint32_t*>(shares + n_ranks)
    cdef uint32_t* marked_words = marks + n_words
    cdef const uint32_t* ranks
    cdef double leaf_weight, total, running
    cdef bint is_weighted = weights != NULL
    with nogil:
        for row in range(n_rows):
            total = 0
            for tree in range(n_trees):
                first, stop = offsets[starts[row * n_trees + tree]], offsets[starts[row * n_trees + tree] + 1]
                ranks, leaf_weight = all_ranks + tree * n_ranks, 0 if is_weighted else stop - first
                for i in range(first, stop if is_weighted else first):
                    leaf_weight += weights[ranks[i]]
                for i in range(first, stop):
                    rank = ranks[i]
                    shares[rank] += (weights[rank] if is_weighted else 1) / leaf_weight
                    marks[rank >> 5] |= 1u << (rank & 31)
                    marked_words[rank >> 10] |= 1u << (rank >> 5 & 31)
                total += stop > first
            running, n_found, rank = 0, 0, -1
            for i in range((n_ranks >> 10) + 1):
                while marked_words[i]:
                    word = 32 * i + lowest_bit(marked_words[i])
                    marked_words[i] &= marked_words[i] - 1
                    while marks[word]:
                        rank = 32 * word + lowest_bit(marks[word])
                        marks[word] &= marks[word] - 1
                        running += shares[rank]
                        shares[rank] = 0
                        while n_found < n_wanted and running >= wanted[n_found] * total * (1 - ROUNDING):
                            found[row * n_wanted + n_found] = targets[rank]
                            n_found += 1
            for i in range(n_found, n_wanted):
                found[row * n_wanted + i] = NAN if rank < 0 else targets[rank]
