"""How wrong each node is on rows that the tree was not grown from."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._kernels.prune.pruning import sum_losses
from fasttree._tree.decision import Decision
from fasttree._tree.tree import Tree

MISCLASSIFICATION = "misclassification"
# A classifier's loss, by its `ccp_scoring`. A regressor's loss has the name of its criterion.
CLASS_LOSSES = {"brier": "brier", "accuracy": MISCLASSIFICATION, "log_loss": "log_loss"}


class HeldOut(NamedTuple):
    leaves: NDArray[np.int64]
    truth: NDArray[Any]  # [row, output]: numbers, or class numbers.
    weights: NDArray[np.float64]
    costs: NDArray[np.float64] | None = None  # A classifier's. They take the place of 1 for each mistake.


def choose_unit(tree: Tree, loss: str) -> float:
    """A typical loss. Counted in it, even the square of a squared error stays within float64."""
    return 1.0 if loss in CLASS_LOSSES.values() else max(float(tree.impurity[0]), 0.0) or 1.0


def scale_weights(weights: NDArray[np.float64] | None, n_rows: int) -> NDArray[np.float64]:
    return np.ones(n_rows) if weights is None else weights / float(weights.max())


def measure_nodes(tree: Tree, rows: HeldOut, loss: str, unit: float) -> NDArray[np.float64]:
    """Weighted sums as [loss or its square, rows that reach the node or that end there, node].

    The node answers for the first if it is a leaf, and for the second even if it is a split.
    """
    predictions: NDArray[Any] = tree.value
    if loss == MISCLASSIFICATION:
        classes, regrets = tree._decide(rows.costs), Decision(costs=rows.costs).regrets
        predictions, loss = (classes[:, :, None], loss) if regrets is None else (regrets.T[classes], "cost")
    values, truth = (np.ascontiguousarray(array, np.float64) for array in (predictions, rows.truth))
    return sum_losses(tree.parent, values, tree.n_node_samples, rows.leaves, truth, rows.weights, loss, unit)
