"""The ways to prune a tree. Each gives a new tree."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fasttree._kernels.predict.walks import count_above, count_within
from fasttree._kernels.prune.pruning import find_helpful_splits, spend_budget
from fasttree._pruning.losses import HeldOut, choose_unit, measure_nodes
from fasttree._pruning.path import TIE_TOLERANCE, find_costs, find_gains, find_widths, trace_path
from fasttree._tree.tree import NO_NODE, UNDEFINED, Tree

# The most leaves held times leaves wanted for which every subtree is considered: a few tenths of a second.
EXACT_SEARCH_LIMIT = 250_000_000


def keep_splits(tree: Tree, wanted: NDArray[np.bool_]) -> Tree:
    """A new tree in which the splits that are not wanted are leaves, and what was below them is gone."""
    is_kept = count_above(tree.parent, ~wanted) == 0
    nodes = np.flatnonzero(is_kept)  # A part of a preorder is in preorder.
    numbers, n_categories = np.cumsum(is_kept, dtype=np.int64) - 1, np.diff(tree.level_offsets)
    return replace(
        tree,
        parent=np.append(NO_NODE, numbers[tree.parent[nodes[1:]]]),
        feature=np.where(wanted[nodes], tree.feature[nodes], UNDEFINED),
        level_offsets=np.append(0, np.cumsum(n_categories[nodes])),
        levels=tree.levels[np.repeat(is_kept, n_categories)],
        lower=tree.lower[nodes],
        upper=tree.upper[nodes],
        takes_missing=tree.takes_missing[nodes],
        n_node_samples=tree.n_node_samples[nodes],
        weighted_n_node_samples=tree.weighted_n_node_samples[nodes],
        impurity=tree.impurity[nodes],
        value=tree.value.take(nodes, 0),
    )


def prune_to_depth(tree: Tree, max_depth: int) -> Tree:
    return keep_splits(tree, tree.compute_node_depths() <= min(max_depth, tree.max_depth))


def prune_to_alpha(tree: Tree, alpha: float) -> Tree:
    path = trace_path(tree.parent, find_costs(tree))
    return keep_splits(tree, path.splits_at(path.step_at(alpha)))


def prune_to_leaves(tree: Tree, max_leaves: int) -> Tree:
    return keep_splits(tree, choose_splits(tree.parent, find_costs(tree), max_leaves))


def choose_splits(
    parents: NDArray[np.int64], costs: NDArray[np.float64], max_leaves: int
) -> NDArray[np.bool_]:
    """The subtree of least cost among those with at most so many leaves."""
    prices, budget = find_widths(parents), max_leaves - 1
    n_leaves = int(prices.sum()) + 1
    if n_leaves <= max_leaves:
        return prices > 0
    if n_leaves * max_leaves > EXACT_SEARCH_LIMIT:
        # The path's trees are the best of their sizes. Take the largest that fits, and add to it.
        path = trace_path(parents, costs)
        is_settled = path.splits_at(int(np.argmax(path.n_leaves <= max_leaves)))
        budget -= int(prices[is_settled].sum())
        prices[is_settled] = 0
    return spend_budget(parents, find_gains(parents, costs), prices, budget, TIE_TOLERANCE)


def prune_to_rows(tree: Tree, rows: HeldOut, loss: str) -> Tree:
    """Reduced-error pruning: the smallest of the subtrees that lose least on the rows."""
    losses, own_losses = measure_nodes(tree, rows, loss, choose_unit(tree, loss))[0]
    return keep_splits(tree, find_helpful_splits(tree.parent, losses, own_losses, TIE_TOLERANCE))


def merge_equal_leaves(tree: Tree, is_classifier: bool, costs: NDArray[np.float64] | None = None) -> Tree:
    """Make a leaf of every subtree whose leaves all predict the same. No prediction changes."""
    parents, predictions = tree.parent, tree._decide(costs) if is_classifier else tree.value[:, :, 0]
    is_leaf = tree.is_leaf
    by_leaf = predictions[is_leaf]
    # A subtree's leaves are a run of all the leaves, so they agree if no change falls between its ends.
    n_changes = np.append(0, np.cumsum((by_leaf[1:] != by_leaf[:-1]).any(axis=1)))
    first: NDArray[np.intp] = np.cumsum(is_leaf) - is_leaf
    is_mixed = n_changes[first] != n_changes[first + count_within(parents, is_leaf) - 1]
    # Rounding can set a node apart from leaves that agree: a mean by its last digit, a class at a tie.
    if is_classifier:
        return keep_splits(tree, is_mixed | (predictions != by_leaf[first]).any(axis=1))
    value = np.where(is_mixed[:, None], predictions, by_leaf[first])[:, :, None]
    return keep_splits(replace(tree, value=value), is_mixed)
