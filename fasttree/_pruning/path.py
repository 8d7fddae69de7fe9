"""The cost-complexity path: the nested subtrees that minimise impurity + alpha * leaves as alpha rises."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._kernels.pruning.links import find_links
from fasttree._pruning.subtrees import TIE_TOLERANCE, find_gains, find_widths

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
