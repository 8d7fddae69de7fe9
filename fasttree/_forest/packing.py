"""A tree with two branches a split in few bytes, and the whole Tree again from those."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._growth.limits import Limits
from fasttree._kernels.forest.rebuild import link_children, read_forks, sum_up_splits
from fasttree._kernels.prediction.traversal import Router
from fasttree._tree.tree import UNDEFINED, Tree

# What a deviance is multiplied by to give each criterion's impurity. 0 stands for squares.
LOG_UNITS = {"entropy": 1 / math.log(2), "gain_ratio": 1 / math.log(2), "poisson": 1.0}


def narrow(values: NDArray[Any]) -> NDArray[Any]:
    """The values in the narrowest unsigned type that holds them exactly, if there is one."""
    if not len(values) or values.min() < 0 or values.max() > np.iinfo(np.uint32).max:
        return values
    narrowed = values.astype(np.min_scalar_type(int(values.max())))
    return narrowed if values.dtype.kind != "f" or np.array_equal(narrowed, values) else values


class Figures(NamedTuple):
    """What prediction does not need: for the leaves in preorder or, with `split_values`, for all nodes."""

    n_rows: NDArray[Any]
    weights: NDArray[Any]
    is_impure: NDArray[np.uint8]  # As bits.
    impurities: NDArray[np.float64]  # Those that are not 0.
    log_unit: float
    # A median, or a value held to monotonic bounds, does not follow from the children's.
    split_values: NDArray[np.float64] | None


class Outputs(NamedTuple):
    """A leaf carries its one value, or the second of two class shares. Wider values are rows of `table`."""

    n_classes: NDArray[np.intp]
    table: NDArray[np.float64] | None


class Splits(NamedTuple):
    """The nodes in preorder."""

    n_features: int
    is_split: NDArray[np.uint8]  # As bits.
    features: NDArray[Any]
    thresholds: NDArray[np.float64]
    missing_left: NDArray[np.uint8]  # As bits.
    n_levels: NDArray[Any]  # For each NaN threshold, the `levels` that do not go with the missing values.
    levels: NDArray[Any]
    leaf_numbers: NDArray[Any]


def pack_figures(tree: Tree, leaves: NDArray[np.intp], limits: Limits) -> Figures:
    nodes, split_values = leaves, None
    if limits.criterion == "absolute_error" or limits.directions is not None:
        nodes, split_values = np.arange(tree.node_count), tree.value[tree.children_left >= 0]
    impurities = tree.impurity.take(nodes)
    is_impure = impurities != 0
    return Figures(
        narrow(tree.n_node_samples.take(nodes)),
        narrow(tree.weighted_n_node_samples.take(nodes)),
        np.packbits(is_impure),
        impurities.compress(is_impure),
        LOG_UNITS.get(limits.criterion, 0.0),
        split_values,
    )


def pack_outputs(tree: Tree, ends: NDArray[np.intp]) -> tuple[Outputs, NDArray[np.float64]]:
    """Also, by node, the number that each of the nodes in which rows can end is to carry."""
    values = tree.value.reshape(tree.node_count, -1)
    if tree.n_outputs == 1 and tree.max_n_classes <= 2:
        return Outputs(tree.n_classes, None), np.ascontiguousarray(values[:, -1])
    rows, numbers = values.take(ends, 0), np.zeros(tree.node_count)
    if tree.n_outputs > 1:
        numbers[ends] = np.arange(len(ends))
        return Outputs(tree.n_classes, rows), numbers
    # The pure leaves of a class share a row.
    majority = rows.argmax(axis=1)
    is_pure = (tree.impurity.take(ends) == 0) & (rows[np.arange(len(ends)), majority] == 1)
    owners = np.arange(len(ends))
    pure, first_pure = np.flatnonzero(is_pure), np.empty(tree.max_n_classes, np.intp)
    first_pure[majority[pure[::-1]]] = pure[::-1]
    owners[pure] = first_pure[majority[pure]]
    has_row = owners == np.arange(len(ends))
    numbers[ends] = (np.cumsum(has_row) - 1)[owners]
    return Outputs(tree.n_classes, rows[has_row]), numbers


def pack_splits(router: Router, n_features: int) -> Splits:
    features, numbers, missing_left, n_levels, levels = read_forks(router)
    is_split = features >= 0
    inner = np.flatnonzero(is_split)
    thresholds = numbers.take(inner)
    return Splits(
        n_features,
        np.packbits(is_split),
        narrow(features.take(inner)),
        thresholds,
        np.packbits(missing_left.take(inner)),
        narrow(n_levels.take(inner.compress(np.isnan(thresholds)))),
        narrow(levels),
        narrow(numbers.compress(~is_split)),
    )


def unpack_tree(splits: Splits, outputs: Outputs, figures: Figures) -> Tree:
    """The arguments may come from a pickle, so whatever a kernel will index by is checked."""
    try:
        return _unpack_tree(splits, outputs, figures)
    except (ValueError, IndexError) as error:
        raise ValueError(f"A tree of this forest is damaged: {error}") from error


def _unpack_tree(splits: Splits, outputs: Outputs, figures: Figures) -> Tree:
    n_nodes = 2 * len(splits.features) + 1
    is_split = np.unpackbits(splits.is_split, count=n_nodes).view(np.bool_)
    left, right, depth = link_children(is_split)
    inner, leaves = np.flatnonzero(is_split), np.flatnonzero(~is_split)

    feature, threshold = np.full(n_nodes, UNDEFINED, np.int64), np.full(n_nodes, float(UNDEFINED))
    feature[inner], threshold[inner] = splits.features, splits.thresholds
    if len(inner) and not 0 <= feature[inner].min() <= feature.max() < splits.n_features:
        raise ValueError("it tests a feature that does not exist")
    missing_left = np.zeros(n_nodes, np.uint8)
    missing_left[inner] = np.unpackbits(splits.missing_left, count=len(inner))
    by_levels = np.flatnonzero(np.isnan(threshold))
    listing = np.where(missing_left[by_levels], right[by_levels], left[by_levels])

    value = np.empty((n_nodes, len(outputs.n_classes), outputs.n_classes.max()))
    value[leaves] = _unpack_values(splits.leaf_numbers, outputs).reshape(len(leaves), *value.shape[1:])
    nodes = leaves if figures.split_values is None else np.arange(n_nodes)
    n_rows, weights, impurity = np.empty(n_nodes, np.int64), np.empty(n_nodes), np.zeros(n_nodes)
    n_rows[nodes], weights[nodes] = figures.n_rows, figures.weights
    impurity[nodes[np.unpackbits(figures.is_impure, count=len(nodes)).view(np.bool_)]] = figures.impurities
    if figures.split_values is None:
        flat = value.reshape(n_nodes, -1)
        sum_up_splits(right, n_rows, weights, impurity, flat, value.shape[1], figures.log_unit)
    else:
        value[inner] = figures.split_values
    return Tree(
        splits.n_features,
        outputs.n_classes,
        depth,
        left,
        right,
        feature,
        threshold,
        missing_left,
        *_unpack_levels(splits, listing, n_nodes),
        n_rows,
        weights,
        impurity,
        value,
    )


def _unpack_values(numbers: NDArray[Any], outputs: Outputs) -> NDArray[np.float64]:
    if outputs.table is not None:
        return outputs.table.take(numbers.astype(np.intp), 0)
    values = numbers.astype(np.float64)
    if np.isnan(values).any():
        raise ValueError("a leaf has no value")
    return np.column_stack([1 - values, values]) if outputs.n_classes[0] == 2 else values


def _unpack_levels(
    splits: Splits, listing: NDArray[np.int64], n_nodes: int
) -> tuple[NDArray[np.int64], NDArray[np.uint32]]:
    """A Tree lists a split's levels on the child that they lead to."""
    counts = np.zeros(n_nodes, np.int64)
    counts[listing] = splits.n_levels
    if counts.sum() != len(splits.levels):
        raise ValueError("its levels do not add up")
    owners, levels = np.repeat(listing, counts[listing]), splits.levels.astype(np.uint32)
    if ((levels[1:] <= levels[:-1]) & (owners[1:] == owners[:-1])).any():
        raise ValueError("its levels are out of order")
    return np.append(0, counts.cumsum()), levels[owners.argsort(kind="stable")]
