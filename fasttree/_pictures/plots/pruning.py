"""What a tree loses as it is pruned."""

from typing import Any

import numpy as np

from fasttree._estimators.base import BaseDecisionTree
from fasttree._export.subject import read_tree
from fasttree._phrases import counted
from fasttree._pictures.plots.canvas import ACCENT, MAIN, open_chart, require_matplotlib
from fasttree._pruning.path import find_costs, trace_path

MOST_DOTS = 40
MOST_LINEAR_LEAVES = 30
ERROR_NAMES = {
    "brier": "Brier score",
    "misclassification": "error rate",
    "log_loss": "log loss",
    "squared_error": "mean squared error",
    "absolute_error": "mean absolute error",
    "poisson": "Poisson deviance",
}


def plot_pruning_curve(model: BaseDecisionTree, *, ax: Any = None) -> Any:
    """Draw the error of each tree on the pruning path against its leaves, and return the axes.

    For a tree that was fitted with `ccp_alpha="cv"` it is the cross-validated error, with its standard error
    and the tree that was kept. For any other it is the training impurity of its own subtrees.
    """
    require_matplotlib("plot_pruning_curve")
    from matplotlib import ticker

    tree = read_tree(model, "plot_pruning_curve")
    table = getattr(model, "ccp_table_", None)
    ax = open_chart(ax, "y")
    if table is None:
        path = trace_path(tree.parent, find_costs(tree))
        n_leaves, errors, meaning = path.n_leaves, path.impurities, "Training impurity"
    else:
        n_leaves, errors, spread = table["n_leaves"], table["cv_error"], table["cv_standard_error"]
        meaning = f"Cross-validated {ERROR_NAMES[model._name_loss()]}"
        band = {"color": MAIN, "alpha": 0.15, "linewidth": 0, "label": "± 1 standard error"}
        ax.fill_between(n_leaves, errors - spread, errors + spread, **band)
        # A copy that was pruned further may be off the path.
        row = min(int(np.searchsorted(table["alpha"], model.ccp_alpha_)), len(errors) - 1)
        label = f"Kept: {counted(tree.n_leaves, 'leaf', 'leaves')}"
        ax.axvline(tree.n_leaves, color=ACCENT, linestyle="--", linewidth=1, label=label)
        if n_leaves[row] == tree.n_leaves:
            ax.plot(tree.n_leaves, errors[row], "o", color=ACCENT, markersize=8, zorder=3)
        ax.legend(loc="best")
    ax.plot(n_leaves, errors, color=MAIN, marker="o" if len(errors) <= MOST_DOTS else "", markersize=4)
    ax.set(xlabel="Leaves", ylabel=meaning)
    if n_leaves.max() > MOST_LINEAR_LEAVES:
        ax.set_xscale("log")
        ax.xaxis.set(major_formatter="{x:,.0f}", minor_formatter=ticker.NullFormatter())
    else:
        ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
    return ax
