"""Pictures drawn by matplotlib, which is imported with the first of them that is called."""

import math
from collections.abc import Iterator
from functools import partial
from numbers import Integral, Real
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import NDArray

from fasttree._data.dataset import Dataset, MaxBins
from fasttree._data.reading.tables import read_table
from fasttree._data.schema import MAX_LISTED_COLUMNS, ColumnType, Schema, SparseCells, Table
from fasttree._data.targets import read_classes, read_numbers
from fasttree._estimators.base import BaseDecisionTree
from fasttree._estimators.forest import BaseForest
from fasttree._export.names import Names
from fasttree._export.outcomes import read_outcomes
from fasttree._export.subject import as_model, read_labels, read_tree
from fasttree._export.values import EPOCH, SECONDS_PER_DAY, in_zone, show_share
from fasttree._fitting.parameters import check_criterion
from fasttree._fitting.training import REGRESSION_ADVICE, explaining_fractions
from fasttree._growth.params import NUMERIC_CRITERIA
from fasttree._phrases import counted, suggest
from fasttree._pictures.axes import find_axes, open_axes, open_chart, require_matplotlib, style_text
from fasttree._pictures.cards import Content, Options, describe_tree
from fasttree._pictures.colours import ACCENT, MAIN, MUTED
from fasttree._pictures.layout import Scene, compose
from fasttree._pictures.text import (
    FONTS,
    Line,
    Measure,
    shorten,
    show_name,
    show_rounded,
    show_short_threshold,
)
from fasttree._pruning.path import find_costs, trace_path
from fasttree._tree.tree import Tree
from fasttree.engine import score_thresholds

PIXELS_PER_INCH = 96
# A larger tree is scaled down, since a figure's memory grows with its area.
MAX_INCHES = 50
# Unless more are asked for: each is about ten artists, and by then too small to read.
DEFAULT_MAX_NODES = 1000
# Trees are expected to hang from the top, so one is turned only if it then comes out this much larger.
TURNING_GAIN = 1.2

INCHES_PER_BAR, FRAME_INCHES = 0.3, 1.0
BAR_NAME_WIDTH = 230
# Room beyond the longest bar, for its number.
BAR_MARGIN = 0.15

MAX_MARKED_TREES = 40
MAX_LINEAR_LEAVES = 30
ERROR_NAMES = {
    "brier": "Brier score",
    "misclassification": "error rate",
    "log_loss": "log loss",
    "squared_error": "mean squared error",
    "absolute_error": "mean absolute error",
    "poisson": "Poisson deviance",
}

MAX_MARKED_CUTS = 60
AXIS_NAME_WIDTH = 500
LABEL_DECIMALS = 4
HEADROOM = 1.3  # For the legend.
TIME_UNITS = {"days": SECONDS_PER_DAY, "hours": 3600, "minutes": 60, "seconds": 1}
SCORE_NAMES = {
    "gini": "Fall in Gini impurity",
    "gain_ratio": "Gain ratio",
    "poisson": "Fall in Poisson impurity",
}


def plot_tree(
    model: BaseDecisionTree | Tree,
    *,
    ax: Any = None,
    rotate: bool | None = None,
    fontsize: float | None = None,
    **options: Unpack[Options],
) -> list[Any]:
    """Draw the tree with matplotlib, and return its `Text` artists. It takes the options of `export_svg`.

    Parameters
    ----------
    ax : matplotlib axes, optional
        They are cleared first. By default the current axes if unused, or else a figure of the tree's size.
    rotate : bool, optional
        By default, on axes that already exist, the tree is turned if it fits them much better so.
    fontsize : float, optional
        The largest size of the cards' headings, in points. Text scales with the axes, and always fits.

    Notes
    -----
    Installed fonts are added for letters that `rcParams["font.family"]` lacks. matplotlib cannot use bitmap
    emoji fonts, and before version 3.11 it cannot write from right to left.
    """
    require_matplotlib("plot_tree")
    from fasttree._pictures.artists import draw_scene, measure_with

    if fontsize is not None and not (isinstance(fontsize, Real) and fontsize > 0):
        raise ValueError(f"fontsize must be None or a positive number, got {fontsize!r}.")
    if options.get("max_depth") is not None and options.get("max_nodes") is None:
        options["max_nodes"] = DEFAULT_MAX_NODES
    content = describe_tree(model, "plot_tree", options)
    text_style = style_text(_list_texts(content))
    measure = measure_with(text_style)
    if (ax := find_axes(ax)) is None:
        scene = compose(content, rotate, measure)
        per_inch = max(PIXELS_PER_INCH, max(scene.width, scene.height) / MAX_INCHES)
        ax = open_axes((max(scene.width / per_inch, 1), max(scene.height / per_inch, 1)))
    else:
        scene = _turn_to_fit(content, ax, measure) if rotate is None else compose(content, rotate, measure)
    return draw_scene(ax, scene, text_style, measure, (fontsize or math.inf) / FONTS["heading"].size)


def _turn_to_fit(content: Content, ax: Any, measure: Measure) -> Scene:
    width, height = ax.get_position(original=True).size * ax.figure.bbox.size
    upright, sideways = compose(content, False, measure), compose(content, True, measure)
    scales = [min(width / scene.width, height / scene.height) for scene in (upright, sideways)]
    return sideways if scales[1] > scales[0] * TURNING_GAIN else upright


def _list_texts(content: Content) -> Iterator[str]:
    yield content.title + "…"
    yield from content.notes
    for entries in content.legend:
        yield from (entry.text for entry in entries)
    for card in content.cards:
        yield from card.values
        yield card.remark
        yield from (row.text for row in card.rows if isinstance(row, Line))


def plot_importances(
    model: BaseDecisionTree | Tree | BaseForest,
    *,
    kind: Literal["impurity", "permutation", "shap"] = "impurity",
    X: Any = None,
    focus: Any = None,
    max_features: int | None = 20,
    feature_names: Names | None = None,
    ax: Any = None,
) -> Any:
    """Draw a bar for each column of a tree or forest, the most important first. Returns the axes.

    Parameters
    ----------
    kind : "impurity", "permutation" or "shap"
        `feature_importances_`; the `oob_importances_` of a forest fitted with `oob_importance=True`; or the
        mean absolute SHAP value.
    X : table, optional
        For "shap", the rows to explain.
    focus : class label, optional
        For "shap", the class whose probability is explained. Without it, the mean over the classes.
    max_features : int or None
        The most columns to show.
    feature_names : list or dict, optional
    ax : matplotlib axes, optional
    """
    require_matplotlib("plot_importances")
    if max_features is not None and not (isinstance(max_features, Integral) and max_features >= 1):
        raise ValueError(f"max_features must be None or an integer of at least 1, got {max_features!r}.")
    model = as_model(model)
    importances, meaning = _read_importances(model, kind, X, focus)
    columns = read_labels(model, feature_names).columns
    listed = model.used_features_ if len(columns) > MAX_LISTED_COLUMNS else np.arange(len(columns))
    order = listed[np.argsort(-importances[listed], kind="stable")[:max_features]]
    names = [shorten(show_name(columns[i]), BAR_NAME_WIDTH).text for i in order]
    if len(order) < len(columns):
        meaning += f"\n{counted(len(columns) - len(order), 'more column')} not shown"

    ax = open_chart(ax, "x", FRAME_INCHES + INCHES_PER_BAR * len(order))
    bars = ax.barh(range(len(order)), importances[order], height=0.7, color=MAIN)
    amounts = [show_share(v) if kind == "impurity" else show_rounded(v, 3) for v in importances[order]]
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


def _read_importances(model: Any, kind: str, X: Any, focus: Any) -> tuple[Any, str]:
    if not isinstance(model, BaseDecisionTree | BaseForest):
        raise TypeError(f"plot_importances takes a fasttree tree or forest, not {type(model).__name__}.")
    by_impurity = model.feature_importances_  # Raises if it is not fitted.
    if kind == "shap":
        if X is None or not (explanation := model.explain(X, "shap", focus=focus)):
            raise ValueError("kind='shap' needs X, the rows to explain.")
        aim = "" if focus is None else f" for the probability of {show_name(str(focus))}"
        return explanation.importances, f"Mean absolute SHAP value{aim}"
    if X is not None or focus is not None:
        raise ValueError("X and focus are for kind='shap'.")
    if kind == "impurity":
        return by_impurity, "Share of the fall in impurity"
    if kind != "permutation":
        raise ValueError(f"kind must be 'impurity', 'permutation' or 'shap', got {kind!r}.")
    if (by_permutation := vars(model).get("oob_importances_")) is None:
        raise ValueError("kind='permutation' needs a forest that was fitted with oob_importance=True.")
    if model._has_new_costs():
        raise ValueError("oob_importances_ was computed under other costs. Fit again, or set them back.")
    if np.isnan(by_permutation).any():
        raise ValueError("oob_importances_ is NaN: no tree of this forest left out two rows.")
    error = _name_error(model, "misclassification" if hasattr(model, "classes_") else "squared_error")
    return by_permutation, f"Rise in out-of-bag {error} when the column is shuffled"


def _name_error(model: Any, loss: str) -> str:
    """As the fit measured it."""
    name = ERROR_NAMES[loss]
    if loss == "misclassification" and model._costs_digest is not None:
        name = "mean cost, under the costs of the fit" if model._has_new_costs() else "mean cost"
    return read_outcomes(model).qualify(name)


def plot_pruning_curve(model: BaseDecisionTree | Tree, *, ax: Any = None) -> Any:
    """Draw the error of each tree on the pruning path against its leaves, and return the axes.

    For a tree that was fitted with `ccp_alpha="cv"` it is the cross-validated error, with its standard error
    and the tree that was kept. For any other it is the training impurity of its own subtrees.
    """
    require_matplotlib("plot_pruning_curve")
    from matplotlib import ticker

    model = as_model(model)
    tree = read_tree(model, "plot_pruning_curve")
    table = getattr(model, "ccp_table_", None)
    ax = open_chart(ax, "y")
    if table is None:
        path = trace_path(tree.parent, find_costs(tree))
        n_leaves, errors, meaning = path.n_leaves, path.impurities, "Training impurity"
    else:
        n_leaves, errors, spread = table["n_leaves"], table["cv_error"], table["cv_standard_error"]
        meaning = f"Cross-validated {_name_error(model, model._name_loss())}"
        band = {"color": MAIN, "alpha": 0.15, "linewidth": 0, "label": "± 1 standard error"}
        ax.fill_between(n_leaves, errors - spread, errors + spread, **band)
        # A copy that was pruned further may be off the path.
        row = min(int(np.searchsorted(table["alpha"], model.ccp_alpha_)), len(errors) - 1)
        label = f"Kept: {counted(tree.n_leaves, 'leaf', 'leaves')}"
        ax.axvline(tree.n_leaves, color=ACCENT, linestyle="--", linewidth=1, label=label)
        if n_leaves[row] == tree.n_leaves:
            ax.plot(tree.n_leaves, errors[row], "o", color=ACCENT, markersize=8, zorder=3)
        ax.legend(loc="best")
    ax.plot(n_leaves, errors, color=MAIN, marker="o" if len(errors) <= MAX_MARKED_TREES else "", markersize=4)
    ax.set(xlabel="Leaves", ylabel=meaning)
    if n_leaves.max() > MAX_LINEAR_LEAVES:
        ax.set_xscale("log")
        ax.xaxis.set(major_formatter="{x:,.0f}", minor_formatter=ticker.NullFormatter())
    else:
        ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
    return ax


def plot_thresholds(
    X: Any,
    y: Any = None,
    column: str | int | None = None,
    *,
    criterion: str = "gini",
    sample_weight: Any = None,
    max_bins: MaxBins = None,
    ax: Any = None,
) -> Any:
    """Draw the score of a split of all the rows at every threshold of one column, and return the axes.

    Parameters
    ----------
    X, y, sample_weight
        As for `fit`. A `Dataset` brings its own bins and, unless another is given, its own y.
    column : str or int
        The name or position of a column of numbers, dates, times or durations.
    criterion, max_bins
        As in `fasttree.engine.score_thresholds`.
    ax : matplotlib axes, optional
    """
    require_matplotlib("plot_thresholds")
    if column is None:
        raise TypeError("plot_thresholds needs column=, the name or position of the column to score.")
    table = X if isinstance(X, Dataset) else read_table(X, "auto")
    schema = table._binned.schema if isinstance(table, Dataset) else table.schema
    index = _find_column(schema, column)
    name, kind = show_name(schema.name(index)), schema.types[index]
    if kind.kind in ("category", "boolean"):
        raise ValueError(
            f"Column {name!r} is a {kind.kind}, which has no thresholds. rank_features scores it."
        )
    score = partial(score_thresholds, criterion=criterion, sample_weight=sample_weight)
    if not isinstance(table, Dataset):
        thresholds, scores = score(_read_column(table, index), y, max_bins=max_bins)
    elif max_bins not in (None, table.max_bins):
        raise ValueError("X is a Dataset, so its max_bins is already settled.")
    else:
        thresholds, scores = score(
            table, _read_target(table._y if y is None else y, criterion), feature=index
        )
    if not len(scores):
        raise ValueError(f"Column {name!r} offers no split.")

    ax = open_chart(ax, "y")
    is_finite = np.isfinite(thresholds)
    unit = ""
    if is_finite.any():
        cuts, finite_scores = thresholds[is_finite], scores[is_finite]
        positions, unit = _scale_axis(ax, cuts, kind)
        ax.plot(positions, finite_scores, color=MAIN, marker="." if len(cuts) <= MAX_MARKED_CUTS else "")
        best = int(finite_scores.argmax())
        label = f"Best threshold: ≤ {show_short_threshold(cuts[best], kind, LABEL_DECIMALS)}"
        ax.plot(positions[best : best + 1], finite_scores[best], "o", color=ACCENT, markersize=8, label=label)
    else:
        ax.set_xticks([])
    if thresholds[-1] == np.inf:
        ax.axhline(scores[-1], color=MUTED, linestyle="--", linewidth=1, label="Missing against the rest")
    name = shorten(name, AXIS_NAME_WIDTH).text
    ax.set_xlabel(f"{name} ({unit})" if unit else name, **style_text([name]))
    ax.set_ylabel(SCORE_NAMES.get(criterion, f"Fall in {criterion.replace('_', ' ')}"))
    ax.set_ylim(0, scores.max() * HEADROOM or 1)
    ax.legend(loc="upper left", frameon=False).set_in_layout(False)
    return ax


def _find_column(schema: Schema, column: Any) -> int:
    n_columns = len(schema.types)
    if isinstance(column, Integral) and -n_columns <= int(column) < n_columns:
        return int(column) % n_columns
    names = [schema.name(index) for index in range(n_columns)]
    if column in names:
        return names.index(column)
    hint = suggest(str(column), names)
    raise ValueError(f"X has no column {column!r} among its {n_columns:,}. {hint}".rstrip())


def _read_column(table: Table, index: int) -> NDArray[Any]:
    cells = table.cells
    if not isinstance(cells, SparseCells):
        return cells[index] if isinstance(cells, list) else cells[:, index]
    values, stored = np.zeros(table.n_rows), slice(*cells.offsets[index : index + 2])
    values[cells.indices[stored]] = cells.values[stored]
    return values


def _read_target(y: Any, criterion: str) -> NDArray[Any]:
    """As the numbers or class numbers that the engine takes beside a table."""
    check_criterion(criterion)
    with explaining_fractions(REGRESSION_ADVICE):
        values = (read_numbers(y) if criterion in NUMERIC_CRITERIA else read_classes(y)).values
    return values[:, 0] if values.shape[1] == 1 else values


def _scale_axis(ax: Any, cuts: NDArray[np.float64], column: ColumnType) -> tuple[NDArray[Any], str]:
    """Where the thresholds lie on the x axis, and its unit."""
    from matplotlib import dates

    if column.kind == "number":
        return cuts, ""
    if column.kind == "duration":
        unit = next((name for name, size in TIME_UNITS.items() if abs(cuts).max() >= 2 * size), "seconds")
        return cuts / TIME_UNITS[unit], unit
    zone = in_zone(EPOCH, column.time_zone or "UTC").tzinfo  # The one that thresholds are written in.
    locator = dates.AutoDateLocator(tz=zone)
    formatter = dates.ConciseDateFormatter(locator, tz=zone, show_offset=column.kind != "time")
    if column.kind == "time":  # They are drawn on the first day of 1970, which must not show.
        formatter.formats[:3], formatter.zero_formats[:4] = ["%H:%M"] * 3, ["%H:%M"] * 4
    ax.xaxis.set(major_locator=locator, major_formatter=formatter)
    return (cuts * 1e6).astype("datetime64[us]"), str(zone) if column.time_zone else ""
