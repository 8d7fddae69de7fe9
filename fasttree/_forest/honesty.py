"""Honest trees: some of a tree's rows are set aside while it grows, and alone give its nodes their values."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import BinnedTable
from fasttree._data.schema import Table
from fasttree._forest.forest import read_in_blocks
from fasttree._growth.params import NUMERIC_CRITERIA, GrowthParams
from fasttree._kernels.criteria.custom import add_up_subtrees, apply_value
from fasttree._kernels.forest.sampling import shuffle_rows
from fasttree._tree.prediction import look_up
from fasttree._tree.tree import Tree

DEFAULT_SHARE = 0.5
# Sums of weights that are closer than this share of a node's weight are equal.
WEIGHT_ROUNDING = 2.0**-40


class Honesty(NamedTuple):
    share: float
    table: Table | BinnedTable  # The caller's, so that a row that is set aside goes where `predict` sends it.

    def find_leaves(self, tree: Tree, kept: NDArray[np.bool_] | None) -> NDArray[np.int64]:
        leaves = np.concatenate([look_up(tree, block, None, 1) for _, block in read_in_blocks(self.table)])
        return leaves if kept is None else leaves[kept]


class Sample(NamedTuple):
    """The rows that were set aside."""

    leaves: NDArray[np.int64]
    targets: NDArray[Any]  # [row, output]
    weights: NDArray[Any]


def to_share(honest: bool | float) -> float:
    return DEFAULT_SHARE * bool(honest) if isinstance(honest, bool | np.bool_) else float(honest)


def set_aside(is_drawn: NDArray[np.bool_], share: float, seed: int) -> NDArray[np.int64]:
    """That share of the distinct rows, so that no row's repeats are on both sides. One is left to grow on."""
    rows = np.flatnonzero(is_drawn).astype(np.int64, copy=False)
    shuffle_rows(rows, seed)
    return np.sort(rows[: min(math.ceil(share * len(rows)), len(rows) - 1)])


def refill(tree: Tree, sample: Sample, params: GrowthParams) -> Tree:
    """A node to which the sample gives no value takes its parent's. The root would keep its own."""
    with np.errstate(invalid="ignore"):
        values = _estimate(tree, sample, params)
    has_value = np.asarray(np.isfinite(values).all(axis=(1, 2)))
    if params.criterion == "poisson":  # It never predicts 0, under which any count is infinitely unlikely.
        has_value &= ((values > 0) | (tree.value == 0)).all(axis=(1, 2))
    if not has_value[0]:
        values[0], has_value[0] = tree.value[0], True
    source = np.where(has_value, np.arange(tree.node_count), tree.parent)
    while not has_value[source].all():
        source = source[source]
    return replace(tree, value=values[source])


def _estimate(tree: Tree, sample: Sample, params: GrowthParams) -> NDArray[np.float64]:
    """[node, output, class]. It is NaN for a node without rows."""
    leaves, targets, weights = sample
    if params.functions is None:  # Only their ratios count, and products with targets must not overflow.
        weights = np.ldexp(weights, -np.frexp(weights.max())[1])

    def add_up(terms: Iterable[NDArray[Any]], places: NDArray[Any] = leaves, width: int = 1) -> Any:
        size = tree.node_count * width
        sums: NDArray[Any] = np.stack([np.bincount(places, own, size) for own in terms], axis=1)
        add_up_subtrees(tree.parent, sums)
        return sums.reshape(tree.node_count, -1)

    totals = add_up([weights])
    if params.functions is not None:
        values, has_rows = np.full(tree.value.shape, np.nan), totals[:, 0] > 0
        sums = add_up(own * weights for own in targets.T)
        values[has_rows, :, 0] = apply_value(params.functions, sums[has_rows])
        return values
    if params.criterion == "absolute_error":
        return np.stack([_find_medians(tree, leaves, own, weights) for own in targets.T], axis=1)[:, :, None]
    if params.criterion in NUMERIC_CRITERIA:
        return np.asarray(add_up(own * weights for own in targets.T) / totals)[:, :, None]
    width = tree.max_n_classes
    return np.stack([add_up([weights], leaves * width + own, width) / totals for own in targets.T], axis=1)


def _find_medians(
    tree: Tree, leaves: NDArray[np.int64], targets: NDArray[np.float64], weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    """By node, one depth at a time from the deepest. Two targets that halve the weight are averaged."""
    order, depths = targets.argsort(kind="stable"), tree.compute_node_depths()
    nodes, targets, weights = leaves[order], targets[order], weights[order]
    medians = np.full(tree.node_count, np.nan)
    for depth in range(depths[nodes].max(), 0, -1):
        rows = np.flatnonzero(depths[nodes] == depth)
        rows = rows[nodes[rows].argsort(kind="stable")]
        owners, firsts, places = np.unique(nodes[rows], return_index=True, return_inverse=True)
        # Each node's shares add up to 1, so that its middle is half past its place.
        running = np.cumsum(weights[rows] / np.add.reduceat(weights[rows], firsts)[places])
        middles = np.append(0, running)[firsts] + 0.5
        slack = WEIGHT_ROUNDING * middles
        low, high = (targets[rows[running.searchsorted(middles + own)]] for own in (-slack, slack))
        medians[owners], nodes[rows] = (low + high) / 2, tree.parent[nodes[rows]]
    return medians
