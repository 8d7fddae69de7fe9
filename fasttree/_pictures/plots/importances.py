"""The columns' importances, as bars."""

from numbers import Integral
from typing import Any, Literal

import numpy as np

from fasttree._estimators.base import BaseDecisionTree
from fasttree._estimators.forest import BaseForest
from fasttree._export.names import Names
from fasttree._export.subject import read_labels
from fasttree._export.values import show_share
from fasttree._phrases import counted
from fasttree._pictures.content.cards import Line
from fasttree._pictures.content.colours import MUTED
from fasttree._pictures.content.words import show_amount, show_name
from fasttree._pictures.drawing.lettering import estimate_width, wrap
from fasttree._pictures.plots.canvas import CHART_INCHES, MAIN, open_chart, require_matplotlib
from fasttree._pictures.plots.fonts import style_text

INCHES_PER_BAR, FRAME_INCHES = 0.3, 1.0
NAME_WIDTH = 230
# Room beyond the longest bar, for its number.
BAR_MARGIN = 0.15


def plot_importances(
    model: BaseDecisionTree | BaseForest,
    *,
    kind: Literal["impurity", "permutation"] = "impurity",
    max_features: int | None = 20,
    feature_names: Names | None = None,
    ax: Any = None,
) -> Any:
    """Draw a bar for each column of a tree or forest, the most important first. Returns the axes.

    Parameters
    ----------
    kind : "impurity" or "permutation"
        `feature_importances_`, or the `oob_importances_` of a forest fitted with `oob_importance=True`.
    max_features : int or None
        The most columns to show.
    feature_names : list or dict, optional
    ax : matplotlib axes, optional
    """
    require_matplotlib("plot_importances")
    if max_features is not None and not (isinstance(max_features, Integral) and max_features >= 1):
        raise ValueError(f"max_features must be None or an integer of at least 1, got {max_features!r}.")
    importances, meaning = _read_importances(model, kind)
    columns = read_labels(model, feature_names).columns
    order = np.argsort(-importances, kind="stable")[:max_features]
    names = [wrap(Line(show_name(columns[i]), "plain"), NAME_WIDTH, estimate_width, 1)[0].text for i in order]
    if len(order) < len(columns):
        meaning += f"\n{counted(len(columns) - len(order), 'more column')} not shown"

    ax = open_chart(ax, "x", (CHART_INCHES[0], FRAME_INCHES + INCHES_PER_BAR * len(order)))
    bars = ax.barh(range(len(order)), importances[order], height=0.7, color=MAIN)
    amounts = [show_share(v) if kind == "impurity" else show_amount(v, 3) for v in importances[order]]
    ax.bar_label(bars, amounts, padding=3, color=MUTED, size="small")
    ax.set_yticks(range(len(order)), names, **style_text(names))
    ax.tick_params(axis="y", length=0)
    ax.margins(x=BAR_MARGIN)
    ax.set(xlabel=meaning, ylim=(len(order) - 0.4, -0.6))
    if kind == "impurity":
        ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    if not importances.any():
        ax.set_xlim(0, 1)
    return ax


def _read_importances(model: Any, kind: str) -> tuple[Any, str]:
    if not isinstance(model, BaseDecisionTree | BaseForest):
        raise TypeError(f"plot_importances takes a fasttree tree or forest, not {type(model).__name__}.")
    by_impurity = model.feature_importances_  # Raises if it is not fitted.
    if kind == "impurity":
        return by_impurity, "Share of the fall in impurity"
    if kind != "permutation":
        raise ValueError(f"kind must be 'impurity' or 'permutation', got {kind!r}.")
    by_permutation = getattr(model, "oob_importances_", None)
    if by_permutation is None:
        raise ValueError("kind='permutation' needs a forest that was fitted with oob_importance=True.")
    if np.isnan(by_permutation).any():
        raise ValueError("oob_importances_ is NaN: no tree of this forest left out two rows.")
    error = "error rate" if hasattr(model, "classes_") else "mean squared error"
    return by_permutation, f"Rise in out-of-bag {error} when the column is shuffled"
