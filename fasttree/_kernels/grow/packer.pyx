"""From one thread's log of a binary tree straight to what a forest keeps of it, with no Tree in between.

The layout is that of `pack_tree`. A subtree's size tells where its nodes go, so no pass has to walk the tree.
"""

cimport numpy as cnp
from libc.math cimport isnan, lround
from libc.stdint cimport INT32_MAX, UINT32_MAX, int32_t, int64_t, uint8_t, uint32_t

import numpy as np

from fasttree._kernels.common.arrays cimport data_of
from fasttree._kernels.common.compiler cimport prefetch
from fasttree._kernels.common.workspace cimport Scratch, Worker, take, take_zeros
from fasttree._kernels.criteria.stats cimport Share
from fasttree._kernels.grow.records cimport Log, NodeRecord, Records, SplitRecord
from fasttree._kernels.predict.packing cimport PackedNode, PackedTree, add_category_set, set_aside, trim
from fasttree._kernels.predict.tree cimport Predictor

cnp.import_array()


cdef enum:
    # Preorder is not the log's order, so a leaf's records are fetched this far ahead.
    LEAVES_AHEAD = 16


cdef struct Place:
    # Of a split. All leaves share one more after the last, so that no pass need tell them apart.
    uint32_t children[2]  # Their records.
    uint32_t n_leaves[2]
    uint32_t position
    uint32_t first_child
    uint32_t leaves_before  # In preorder, as is the next.
    uint32_t splits_before
    uint32_t depth


cdef struct Leaf:
    uint32_t record
    uint32_t position


cdef struct Fall:
    double size  # In impurity, times the node's share of the weight.
    int64_t feature


cdef struct Packing:
    const Records* records
    PackedTree* packed
    int64_t n_splits
    uint32_t* split_of  # By record.
    Place* places
    Leaf* leaves  # In preorder, as are the next.
    Fall* falls
    int64_t depth


cdef struct LeafStatistics:
    int64_t* n_rows
    double* weights
    uint8_t* is_impure  # As bits, highest first.
    double* impurities
    int64_t n_impure
    int64_t most_rows
    double most_weight  # Past all integer types if any weight is not whole.


cdef void link_splits(const Packing* tree) noexcept nogil:
    cdef const NodeRecord* nodes = <const NodeRecord*>tree.records.nodes.block
    cdef const SplitRecord* splits = <const SplitRecord*>tree.records.splits.block
    cdef int64_t i, n_splits = tree.n_splits
    cdef uint32_t* split_of = tree.split_of
    cdef Place* places = tree.places
    cdef Place* own
    cdef Place* above
    for i in range(2 * n_splits + 1):
        split_of[i] = n_splits
    for i in range(n_splits):
        split_of[splits[i].node] = i
    places[n_splits].n_leaves[0], places[n_splits].n_leaves[1] = 1, 0
    for i in range(2 * n_splits, 0, -1):
        own, above = &places[split_of[i]], &places[split_of[nodes[i].parent]]
        above.children[nodes[i].branch], above.n_leaves[nodes[i].branch] = i, own.n_leaves[0] + own.n_leaves[1]


cdef inline void place_node(
    const Packing* tree, uint32_t record, uint32_t position, uint32_t first_child, uint32_t leaves_before,
    uint32_t splits_before, uint32_t depth
) noexcept nogil:
    """It is listed as a leaf. If it is none, its first leaf comes later and overwrites it."""
    cdef Place* place = &tree.places[tree.split_of[record]]
    place.position, place.first_child, place.depth = position, first_child, depth
    place.leaves_before, place.splits_before = leaves_before, splits_before
    tree.leaves[leaves_before] = Leaf(record, position)


cdef inline double cost_of(const NodeRecord* node, double total_weight) noexcept nogil:
    return node.weight / total_weight * node.impurity


cdef int pack_splits(Packing* tree) except -1 nogil:
    cdef const NodeRecord* nodes = <const NodeRecord*>tree.records.nodes.block
    cdef const uint32_t* categories = <const uint32_t*>tree.records.categories.block
    cdef PackedTree* packed = tree.packed
    cdef const SplitRecord* split
    cdef const NodeRecord* left
    cdef const NodeRecord* right
    cdef PackedNode* node
    cdef Place own
    cdef int64_t i, n_steps = 0
    cdef uint32_t is_right_larger, below
    cdef double fall, total = nodes[0].weight
    place_node(tree, 0, 0, 1, 0, 0, 0)
    for i in range(tree.n_splits):
        split, own = <const SplitRecord*>tree.records.splits.block + i, tree.places[i]
        left, right = &nodes[own.children[0]], &nodes[own.children[1]]
        is_right_larger, below = right.n_rows > left.n_rows, own.first_child + 2
        place_node(
            tree, own.children[0], own.first_child, below + is_right_larger * 2 * (own.n_leaves[1] - 1),
            own.leaves_before, own.splits_before + 1, own.depth + 1
        )
        place_node(
            tree, own.children[1], own.first_child + 1, below + (1 - is_right_larger) * 2 * (own.n_leaves[0] - 1),
            own.leaves_before + own.n_leaves[0], own.splits_before + own.n_leaves[0], own.depth + 1
        )
        fall = cost_of(&nodes[split.node], total) - (cost_of(left, total) + cost_of(right, total))
        tree.falls[own.splits_before] = Fall(max(fall, 0), split.feature)
        tree.depth = max(tree.depth, own.depth + 1)
        n_steps += nodes[split.node].n_rows

        node = <PackedNode*>packed.nodes.block + own.position
        node[0] = PackedNode(split.threshold, 2 * own.first_child + 1, split.feature)
        packed.missing.block[own.position] = split.missing_branch != 0
        if isnan(split.threshold):
            add_category_set(packed, categories + split.first_listed, split.n_listed, node)
    trim(&packed.sets, packed.sets.size)
    packed.is_binary, packed.mean_depth = True, lround(<double>n_steps / max(nodes[0].n_rows, 1))
    return 0


cdef struct Table:
    # The rows of values that leaves name, where a leaf cannot carry its own.
    uint32_t* owners  # By row, the record that has its values.
    int64_t n_rows
    uint32_t* pure_rows  # By class, 1 + the row that its pure leaves share. NULL for numeric outputs.


cdef inline int64_t find_row(Table* table, uint32_t record, const NodeRecord* leaf, const Share* shares) noexcept nogil:
    cdef uint32_t* shared
    cdef int64_t k
    for k in range(leaf.n_shares if table.pure_rows != NULL and leaf.impurity == 0 else 0):
        if shares[k].value == 1:
            shared = &table.pure_rows[shares[k].label]
            if shared[0]:
                return shared[0] - 1
            shared[0] = table.n_rows + 1
    table.owners[table.n_rows] = record
    table.n_rows += 1
    return table.n_rows - 1


cdef inline double share_of(int32_t label, const Share* shares, int64_t n_shares) noexcept nogil:
    """Among one share or two."""
    cdef const Share* share = shares + (n_shares - 1) * (shares[0].label != label)
    cdef double[2] choices = [0, share.value]
    return choices[share.label == label]


cdef void pack_leaves(const Packing* tree, int32_t last_label, Table* table, LeafStatistics* kept) noexcept nogil:
    cdef PackedNode* packed = <PackedNode*>tree.packed.nodes.block
    cdef const NodeRecord* nodes = <const NodeRecord*>tree.records.nodes.block
    cdef const Share* all_shares = <const Share*>tree.records.shares.block
    cdef uint32_t feature = packed[0].feature if tree.n_splits else 0
    cdef const NodeRecord* node
    cdef const Share* shares
    cdef LeafStatistics own = kept[0]
    cdef double number, capped
    cdef bint is_whole = True, is_impure
    cdef Leaf leaf
    cdef int64_t i
    for i in range(tree.n_splits + 1):
        prefetch(nodes + tree.leaves[min(i + 2 * LEAVES_AHEAD, tree.n_splits)].record)
        prefetch(all_shares + nodes[tree.leaves[min(i + LEAVES_AHEAD, tree.n_splits)].record].first_share)
        leaf = tree.leaves[i]
        node, shares = &nodes[leaf.record], all_shares + nodes[leaf.record].first_share
        if table == NULL:
            number = share_of(last_label, shares, node.n_shares)
        else:
            number = find_row(table, leaf.record, node, shares)
        packed[leaf.position] = PackedNode(number, 2 * leaf.position, feature)
        tree.packed.missing.block[leaf.position] = 0

        own.n_rows[i], own.weights[i], own.impurities[own.n_impure] = node.n_rows, node.weight, node.impurity
        is_impure, capped = node.impurity != 0, min(node.weight, <double>UINT32_MAX)
        own.is_impure[i >> 3] |= is_impure << (7 - (i & 7))
        own.n_impure += is_impure
        own.most_rows, own.most_weight = max(own.most_rows, node.n_rows), max(own.most_weight, node.weight)
        is_whole &= <int64_t>capped == node.weight
    own.most_weight = own.most_weight if is_whole else 2.0 * UINT32_MAX
    kept[0] = own


cdef object write_table(const Records* records, const Table* table, int64_t n_values):
    rows = np.zeros((table.n_rows, n_values))
    cdef double* values = <double*>data_of(rows, cnp.NPY_FLOAT64)
    cdef const NodeRecord* node
    cdef const Share* shares
    cdef int64_t row, k
    with nogil:
        for row in range(table.n_rows):
            node = <const NodeRecord*>records.nodes.block + table.owners[row]
            shares = <const Share*>records.shares.block + node.first_share
            for k in range(node.n_shares):
                values[row * n_values + shares[k].label] = shares[k].value
    return rows


cdef object copy_out(void* values, cnp.npy_intp n, int type_number, double most=2.0 * UINT32_MAX):
    """As an array, in the narrowest unsigned type that holds the largest, if there is one."""
    view = cnp.PyArray_SimpleNewFromData(1, &n, type_number, values)
    return view.copy() if most > UINT32_MAX else view.astype(np.min_scalar_type(<int64_t>most))


def pack_log(Log log not None, Worker worker not None, int64_t n_features, int64_t n_values, bint has_classes):
    """A Member's node count, depth, predictor and table; its leaves' statistics; and each feature's fall in impurity.

    The log is number 0 and has the whole tree, with each split after its parent's. The worker lends its memory.
    """
    cdef Predictor predictor = Predictor.__new__(Predictor)
    cdef Scratch scratch = worker.begin(None)
    cdef int64_t i, n_nodes = log.records.nodes.size // sizeof(NodeRecord), n_leaves = n_nodes // 2 + 1
    if n_nodes > INT32_MAX:
        raise ValueError(f"A tree of {n_nodes:,} nodes is too large to predict from.")
    marks, importances = np.zeros(n_features, np.bool_), np.zeros(n_features)
    cdef uint8_t* is_tested = <uint8_t*>data_of(marks, cnp.NPY_BOOL)
    cdef double* falls = <double*>data_of(importances, cnp.NPY_FLOAT64)
    cdef bint has_table = n_values > 1 + has_classes
    cdef Packing tree = Packing(&log.records, &predictor.packed, n_leaves - 1, NULL, NULL, NULL, NULL, 0)
    cdef LeafStatistics kept = LeafStatistics(NULL, NULL, NULL, NULL, 0, 0, 0)
    cdef Table table = Table(NULL, 0, NULL)
    cdef Scratch after_leaves
    with nogil:
        set_aside(&tree.packed.nodes, n_nodes * sizeof(PackedNode))
        set_aside(&tree.packed.missing, n_nodes)
        tree.leaves = <Leaf*>take(&scratch, n_leaves * sizeof(Leaf))
        after_leaves = scratch
        tree.places = <Place*>take(&scratch, n_leaves * sizeof(Place))
        tree.split_of = <uint32_t*>take(&scratch, n_nodes * sizeof(uint32_t))
        tree.falls = <Fall*>take(&scratch, n_leaves * sizeof(Fall))
        link_splits(&tree)
        pack_splits(&tree)
        for i in range(tree.n_splits):
            falls[tree.falls[i].feature] += tree.falls[i].size
            is_tested[tree.falls[i].feature] = True

        scratch = after_leaves
        kept.n_rows = <int64_t*>take(&scratch, n_leaves * sizeof(int64_t))
        kept.weights = <double*>take(&scratch, n_leaves * sizeof(double))
        kept.impurities = <double*>take(&scratch, n_leaves * sizeof(double))
        kept.is_impure = <uint8_t*>take_zeros(&scratch, (n_leaves + 7) // 8)
        table.owners = <uint32_t*>take(&scratch, n_leaves * sizeof(uint32_t))
        if has_classes:
            table.pure_rows = <uint32_t*>take_zeros(&scratch, n_values * sizeof(uint32_t))
        pack_leaves(&tree, n_values - 1, &table if has_table else NULL, &kept)
    predictor.n_features, predictor.features = n_features, marks.nonzero()[0].astype(np.int64)
    statistics = (
        copy_out(kept.n_rows, n_leaves, cnp.NPY_INT64, kept.most_rows),
        copy_out(kept.weights, n_leaves, cnp.NPY_FLOAT64, kept.most_weight),
        copy_out(kept.is_impure, (n_leaves + 7) // 8, cnp.NPY_UINT8),
        copy_out(kept.impurities, kept.n_impure, cnp.NPY_FLOAT64),
    )
    rows = write_table(tree.records, &table, n_values) if has_table else None
    return (n_nodes, tree.depth, predictor, rows), statistics, importances
