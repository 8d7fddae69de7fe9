"""One tree of a forest, kept as little more than what prediction reads, and the Tree again from that."""

import math
import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._growth.params import GrowthParams
from fasttree._kernels.predict.tree import Predictor
from fasttree._kernels.predict.walks import link_binary_tree, sum_up_splits, to_branch_arrays
from fasttree._tree.tree import UNDEFINED, Tree

# What a deviance is multiplied by to give each criterion's impurity. 0 stands for squares.
LOG_UNITS = {"entropy": 1 / math.log(2), "gain_ratio": 1 / math.log(2), "poisson": 1.0}


def narrow(values: NDArray[Any]) -> NDArray[Any]:
    """The values in the narrowest unsigned type that holds them exactly, if there is one."""
    if not len(values) or values.min() < 0 or values.max() > np.iinfo(np.uint32).max:
        return values
    narrowed = values.astype(np.min_scalar_type(int(values.max())))
    return narrowed if values.dtype.kind != "f" or np.array_equal(narrowed, values) else values


class Splits(NamedTuple):
    """A binary tree in preorder, under a model file's names. All but `is_split` are only of the splits."""

    is_split: NDArray[np.bool_]
    feature: NDArray[Any]
    threshold: NDArray[np.float64]
    missing_left: NDArray[np.bool_]
    n_levels: NDArray[Any]  # For each NaN threshold, the categories that do not go with the missing values.
    levels: NDArray[Any]


class Statistics(NamedTuple):
    """What prediction does not need: for the leaves in preorder or, with `split_values`, for all nodes."""

    n_rows: NDArray[Any]
    weights: NDArray[Any]
    is_impure: NDArray[np.uint8]  # As bits.
    impurities: NDArray[np.float64]  # Those that are not 0.
    log_unit: float
    # A median, an honest value or one held to monotonic bounds does not follow from the children's.
    split_values: NDArray[np.float64] | None


class Nodes(NamedTuple):
    """A tree's arrays by node, without the conditions of its splits."""

    parent: NDArray[np.int64]
    right: NDArray[np.int64]
    feature: NDArray[np.int64]
    n_rows: NDArray[np.int64]
    weight: NDArray[np.float64]
    impurity: NDArray[np.float64]
    value: NDArray[np.float64]


@dataclass(frozen=True, eq=False, slots=True)
class Member:
    seed: int
    n_classes: NDArray[np.intp]
    node_count: int
    depth: int
    predictor: Predictor
    # A leaf carries its one value, or the second of two class shares. For wider values it names a row here.
    table: NDArray[np.float64] | None
    rest: Statistics | Tree  # Only a binary tree can be read back from its predictor. Another is kept whole.

    @property
    def n_bytes(self) -> int:
        parts = vars(self.rest).values() if isinstance(self.rest, Tree) else self.rest
        arrays = [part for part in (*parts, self.n_classes, self.table) if isinstance(part, np.ndarray)]
        return sys.getsizeof(self.predictor) + sum(array.nbytes for array in arrays)

    def read_splits(self) -> tuple[Splits, NDArray[Any]]:
        """Of a binary tree, in narrow types. Also the numbers that its leaves carry."""
        is_split, feature, threshold, missing_left, *rest = self.predictor.read_splits()
        n_categories, categories, numbers = map(narrow, rest)
        return Splits(is_split, narrow(feature), threshold, missing_left, n_categories, categories), numbers

    def restore_nodes(self) -> Nodes:
        """Quicker than `rebuild_tree`. The predictor's `find_leaves` numbers the nodes in the same way."""
        if isinstance(tree := self.rest, Tree):
            statistics = tree.n_node_samples, tree.weighted_n_node_samples, tree.impurity, tree.value
            return Nodes(tree.parent, tree.children_right, tree.feature, *statistics)
        splits, numbers = self.read_splits()
        return _restore_nodes(self.n_classes, splits, find_leaf_values(numbers, self.table), tree)

    def rebuild_tree(self) -> Tree:
        if isinstance(self.rest, Tree):
            return self.rest
        splits, numbers = self.read_splits()
        values = find_leaf_values(numbers, self.table)
        return unpack_tree(self.predictor.n_features, self.n_classes, splits, values, self.rest)

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        if isinstance(self.rest, Tree):
            return pack_member, (self.seed, self.rest, None)
        sizes = self.predictor.n_features, self.n_classes
        return _restore_member, (self.seed, *sizes, *self.read_splits(), self.table, self.rest)


def _restore_member(
    seed: int,
    n_features: int,
    n_classes: NDArray[np.intp],
    splits: Splits,
    numbers: NDArray[Any],
    table: NDArray[np.float64] | None,
    statistics: Statistics,
) -> Member:
    try:
        tree = unpack_tree(n_features, n_classes, splits, find_leaf_values(numbers, table), statistics)
    except (ValueError, IndexError) as error:
        raise ValueError(f"A tree of this forest is damaged: {error}") from error
    return pack_member(seed, tree, statistics)


def follows_from_leaves(params: GrowthParams) -> bool:
    """Whether a split's value and impurity can be found again from its children's."""
    return params.criterion in ("gini", "squared_error", *LOG_UNITS) and params.monotonic_cst is None


def pack_statistics(tree: Tree, params: GrowthParams, is_honest: bool) -> Statistics | None:
    """None for a tree that is kept whole."""
    if not tree.is_binary:
        return None
    nodes, split_values = np.flatnonzero(tree.is_leaf), None
    if not follows_from_leaves(params) or is_honest:
        nodes, split_values = np.arange(tree.node_count), tree.value[~tree.is_leaf]
    impurities = tree.impurity.take(nodes)
    is_impure = impurities != 0
    return Statistics(
        narrow(tree.n_node_samples.take(nodes)),
        narrow(tree.weighted_n_node_samples.take(nodes)),
        np.packbits(is_impure),
        impurities.compress(is_impure),
        LOG_UNITS.get(params.criterion, 0.0),
        split_values,
    )


def pack_member(seed: int, tree: Tree, statistics: Statistics | None) -> Member:
    table, numbers = _number_leaves(tree)
    predictor, rest = Predictor(tree, numbers), statistics or tree
    return Member(seed, tree.n_classes, tree.node_count, tree.max_depth, predictor, table, rest)


def _number_leaves(tree: Tree) -> tuple[NDArray[np.float64] | None, NDArray[np.float64]]:
    """A member's `table` and, by node, what each leaf carries. In a forest every row reaches a leaf."""
    values = tree.value.reshape(tree.node_count, -1)
    if tree.n_outputs == 1 and tree.max_n_classes <= 2:
        return None, np.ascontiguousarray(values[:, -1])
    leaves = np.flatnonzero(tree.is_leaf)
    rows, numbers = values.take(leaves, 0), np.zeros(tree.node_count)
    if tree.n_outputs > 1:
        numbers[leaves] = np.arange(len(leaves))
        return rows, numbers
    # The pure leaves of a class share a row.
    majority = rows.argmax(axis=1)
    is_pure = (tree.impurity.take(leaves) == 0) & (rows[np.arange(len(leaves)), majority] == 1)
    owners = np.arange(len(leaves))
    pure, first_pure = np.flatnonzero(is_pure), np.empty(tree.max_n_classes, np.intp)
    first_pure[majority[pure[::-1]]] = pure[::-1]
    owners[pure] = first_pure[majority[pure]]
    has_row = owners == np.arange(len(leaves))
    numbers[leaves] = (np.cumsum(has_row) - 1)[owners]
    return rows[has_row], numbers


def find_leaf_values(numbers: NDArray[Any], table: NDArray[np.float64] | None) -> NDArray[Any]:
    """[leaf, value]. Of two class shares, it has only the second."""
    if table is not None:
        return table.take(numbers.astype(np.intp), 0)
    if np.isnan(numbers).any():
        raise ValueError("a leaf has no value")
    return numbers[:, None]


def _restore_nodes(
    n_classes: NDArray[np.intp], splits: Splits, leaf_values: NDArray[Any], kept: Statistics
) -> Nodes:
    parent, right = link_binary_tree(splits.is_split)
    inner, leaves, n_nodes = np.flatnonzero(splits.is_split), np.flatnonzero(~splits.is_split), len(parent)
    feature = np.full(n_nodes, UNDEFINED, np.int64)
    feature[inner] = splits.feature

    value = np.empty((n_nodes, len(n_classes), n_classes.max()))
    if leaf_values.shape[1] < value[0].size:
        value[leaves, 0, 0], value[leaves, 0, 1] = 1.0 - leaf_values[:, 0], leaf_values[:, 0]
    else:
        value[leaves] = leaf_values.reshape(len(leaves), *value.shape[1:])
    nodes = leaves if kept.split_values is None else np.arange(n_nodes)
    n_rows, weights, impurity = np.empty(n_nodes, np.int64), np.empty(n_nodes), np.zeros(n_nodes)
    n_rows[nodes], weights[nodes] = kept.n_rows, kept.weights
    impurity[nodes[np.unpackbits(kept.is_impure, count=len(nodes)).view(np.bool_)]] = kept.impurities
    if kept.split_values is None:
        sum_up_splits(right, n_rows, weights, impurity, value, kept.log_unit)
    else:
        value[inner] = kept.split_values
    return Nodes(parent, right, feature, n_rows, weights, impurity, value)


def unpack_tree(
    n_features: int, n_classes: NDArray[np.intp], splits: Splits, leaf_values: NDArray[Any], kept: Statistics
) -> Tree:
    """The arguments may come from a pickle, so whatever a kernel will index by is checked."""
    parent, right, feature, *statistics = _restore_nodes(n_classes, splits, leaf_values, kept)
    if len(splits.feature) and not 0 <= splits.feature.min() <= splits.feature.max() < n_features:
        raise ValueError("it tests a feature that does not exist")
    inner = np.flatnonzero(splits.is_split).astype(np.int64, copy=False)
    lower, upper, takes_missing = to_branch_arrays(inner, right, splits.threshold, splits.missing_left)

    # A Tree lists a split's categories on the child that they lead to.
    sets, offsets = np.flatnonzero(np.isnan(splits.threshold)), np.zeros(len(parent) + 1, np.int64)
    listing = np.where(splits.missing_left[sets], right[inner[sets]], inner[sets] + 1)
    offsets[listing + 1] = splits.n_levels
    if offsets.sum() != len(splits.levels):
        raise ValueError("its levels do not add up")
    owners, categories = np.repeat(listing, offsets[listing + 1]), splits.levels.astype(np.uint32)
    if ((categories[1:] <= categories[:-1]) & (owners[1:] == owners[:-1])).any():
        raise ValueError("its levels are out of order")
    branches = lower, upper, takes_missing, offsets.cumsum(), categories[owners.argsort(kind="stable")]
    return Tree(n_features, n_classes, parent, feature, *branches, *statistics)  # type: ignore[arg-type]
