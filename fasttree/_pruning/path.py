"""The cost-complexity path: the nested subtrees that minimise impurity + alpha * leaves as alpha rises."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._kernels.prune.pruning import find_links
from fasttree._tree.tree import Tree

# Gains and losses closer than this, relatively, are equal. It is well above the rounding in a sum over a
# million rows, so the order of a sum and the scale of the weights do not settle a tie.
TIE_TOLERANCE = 1e-10
# A gain below this share of its node's cost is what rounding left of 0.
_COST_ROUNDING = 1e-13
# The alpha of a step that costs no impurity. At 0 itself nothing is pruned, so 0 could not select that step.
_LEAST_ALPHA = float(np.finfo(np.float64).smallest_normal)
# An alpha that was rounded elsewhere still reaches its step. Distinct steps are more than the tolerance
# apart, so with under half of it neither a step's alpha nor the point midway to the next reaches too far.
_REACH = 1 + TIE_TOLERANCE / 4


class Path(NamedTuple):
    """Step 0 is the whole tree. Each later step makes one node a leaf, and the last leaves only the root."""

    alphas: NDArray[np.float64]  # For each step, the least alpha that takes it. Steps that tie repeat it.
    impurities: NDArray[np.float64]
    n_leaves: NDArray[np.int64]
    last_steps: NDArray[np.int64]  # For each node, the last step at which it is a split; -1 for a leaf.

    def step_at(self, alphas: float | NDArray[np.float64]) -> Any:
        return np.searchsorted(self.alphas / _REACH, alphas, "right") - 1

    def splits_at(self, step: int) -> NDArray[np.bool_]:
        return self.last_steps >= step


def find_widths(parents: NDArray[np.int64]) -> NDArray[np.int64]:
    """How many leaves each node's split adds to the tree; 0 for a leaf."""
    return np.maximum(np.bincount(parents[1:], minlength=len(parents)) - 1, 0, dtype=np.int64)


def find_falls(parents: NDArray[np.int64], amounts: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each node's amount less its children's. A leaf keeps its own."""
    return amounts - np.bincount(parents[1:], amounts[1:], len(parents))


def find_costs(tree: Tree) -> NDArray[np.float64]:
    """What each node would add to the tree's impurity as a leaf."""
    return tree.weighted_n_node_samples / float(tree.weighted_n_node_samples[0]) * tree.impurity


def find_total_cost(tree: Tree, alpha: float = 0) -> float:
    """The impurity of its leaves, and alpha for each."""
    return float((find_costs(tree)[tree.children_left < 0] + alpha).sum())


def find_gains(parents: NDArray[np.int64], costs: NDArray[np.float64]) -> NDArray[np.float64]:
    """What each split takes off the cost: 0 if that is only rounding. A leaf's entry means nothing."""
    gains = find_falls(parents, costs)
    return np.where(gains > _COST_ROUNDING * costs, gains, 0)


def trace_path(parents: NDArray[np.int64], costs: NDArray[np.float64]) -> Path:
    tops, gains, widths = find_links(parents, find_gains(parents, costs), find_widths(parents), TIE_TOLERANCE)
    links = np.flatnonzero(tops == np.arange(len(tops)))
    alphas = np.maximum(gains[links] / widths[links], _LEAST_ALPHA)
    order = np.argsort(alphas)
    links, alphas = links[order], alphas[order]

    # Steps that tie take the least of their alphas, and go in node order.
    is_new = np.diff(alphas, prepend=0) > TIE_TOLERANCE * alphas
    ties = np.cumsum(is_new) - 1
    links, alphas = links[np.lexsort((links, ties))], alphas[is_new][ties]

    last_steps = np.empty(len(tops), np.int64)
    last_steps[links] = np.arange(len(links))
    is_leaf = tops < 0
    return Path(
        alphas=np.append(0, alphas),
        impurities=np.cumsum(np.append(costs[is_leaf].sum(), gains[links])),
        n_leaves=np.cumsum(np.append(np.count_nonzero(is_leaf), -widths[links])),
        last_steps=np.where(is_leaf, -1, last_steps[tops]),
    )
