"""A tree as the pruning kernels see it, and the subtree that keeps only some of its splits."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fasttree._kernels.pruning.walks import count_above
from fasttree._tree.tree import NO_NODE, UNDEFINED, Tree

# Gains and losses closer than this, relatively, are equal. It is well above the rounding in a sum over a
# million rows, so the order of a sum and the scale of the weights do not settle a tie.
TIE_TOLERANCE = 1e-10
# A gain below this share of its node's cost is what rounding left of 0.
_COST_ROUNDING = 1e-13


def find_depths(parents: NDArray[np.int64]) -> NDArray[np.int64]:
    return count_above(parents, np.ones(len(parents), np.bool_))


def find_widths(parents: NDArray[np.int64]) -> NDArray[np.int64]:
    """How many leaves each node's split adds to the tree; 0 for a leaf."""
    return np.maximum(np.bincount(parents[1:], minlength=len(parents)) - 1, 0, dtype=np.int64)


def find_falls(parents: NDArray[np.int64], amounts: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each node's amount less its children's. A leaf keeps its own."""
    return amounts - np.bincount(parents[1:], amounts[1:], len(parents))


def find_costs(tree: Tree) -> NDArray[np.float64]:
    """What each node would add to the tree's impurity as a leaf."""
    return tree.weighted_n_node_samples / float(tree.weighted_n_node_samples[0]) * tree.impurity


def find_gains(parents: NDArray[np.int64], costs: NDArray[np.float64]) -> NDArray[np.float64]:
    """What each split takes off the cost: 0 if that is only rounding. A leaf's entry means nothing."""
    gains = find_falls(parents, costs)
    return np.where(gains > _COST_ROUNDING * costs, gains, 0)


def keep_splits(tree: Tree, wanted: NDArray[np.bool_]) -> Tree:
    """A new tree in which the splits that are not wanted are leaves, and what was below them is gone."""
    parents = tree.parent
    is_kept = count_above(parents, ~wanted) == 0
    nodes = np.flatnonzero(is_kept)  # A part of a preorder is in preorder.
    numbers = np.cumsum(is_kept, dtype=np.int64) - 1
    is_split = wanted[nodes] & (tree.children_left[nodes] >= 0)
    n_levels, branches = np.diff(tree.level_offsets), tree.branches
    if branches is not None:
        branches = replace(
            branches,
            parent=np.append(NO_NODE, numbers[parents[nodes[1:]]]),
            lower=branches.lower[nodes],
            upper=branches.upper[nodes],
            takes_missing=branches.takes_missing[nodes],
        )
    return replace(
        tree,
        max_depth=int(find_depths(parents)[nodes].max()),
        children_left=np.where(is_split, numbers[tree.children_left[nodes]], NO_NODE),
        children_right=np.where(is_split, numbers[tree.children_right[nodes]], NO_NODE),
        feature=np.where(is_split, tree.feature[nodes], UNDEFINED),
        threshold=np.where(is_split, tree.threshold[nodes], UNDEFINED),
        missing_go_to_left=tree.missing_go_to_left[nodes] * is_split,
        # Levels are listed on the branch that they take, so they stay or go with the child.
        level_offsets=np.append(0, np.cumsum(n_levels[nodes])),
        levels=tree.levels[np.repeat(is_kept, n_levels)],
        n_node_samples=tree.n_node_samples[nodes],
        weighted_n_node_samples=tree.weighted_n_node_samples[nodes],
        impurity=tree.impurity[nodes],
        value=tree.value.take(nodes, 0),
        branches=branches,
    )
