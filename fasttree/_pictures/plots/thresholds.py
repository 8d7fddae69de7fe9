"""One column's score at every threshold."""

from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.dataset import Dataset, MaxBins, read_training_table
from fasttree._data.schema import ColumnType, Schema, SparseCells, Table
from fasttree._data.targets import read_classes, read_numbers
from fasttree._export.values import EPOCH, SECONDS_PER_DAY, in_zone
from fasttree._fitting.parameters import check_criterion
from fasttree._fitting.training import REGRESSION_ADVICE, explaining_fractions
from fasttree._growth.criteria import NUMERIC_CRITERIA
from fasttree._phrases import suggest
from fasttree._pictures.content.cards import Line
from fasttree._pictures.content.colours import MUTED
from fasttree._pictures.content.words import show_limit, show_name
from fasttree._pictures.drawing.lettering import estimate_width, wrap
from fasttree._pictures.plots.canvas import ACCENT, MAIN, open_chart, require_matplotlib
from fasttree._pictures.plots.fonts import style_text
from fasttree.engine import score_thresholds

MOST_DOTS = 60
NAME_WIDTH = 500
LABEL_DECIMALS = 4
HEADROOM = 1.3  # For the legend.
TIME_UNITS = {"days": SECONDS_PER_DAY, "hours": 3600, "minutes": 60, "seconds": 1}
SCORE_NAMES = {
    "gini": "Fall in Gini impurity",
    "gain_ratio": "Gain ratio",
    "poisson": "Fall in Poisson impurity",
}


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
    table = X if isinstance(X, Dataset) else read_training_table(X, "auto")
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
        limits, finite_scores = thresholds[is_finite], scores[is_finite]
        positions, unit = _scale_axis(ax, limits, kind)
        ax.plot(positions, finite_scores, color=MAIN, marker="." if len(limits) <= MOST_DOTS else "")
        best = int(finite_scores.argmax())
        label = f"Best threshold: ≤ {show_limit(limits[best], kind, LABEL_DECIMALS)}"
        ax.plot(positions[best : best + 1], finite_scores[best], "o", color=ACCENT, markersize=8, label=label)
    else:
        ax.set_xticks([])
    if thresholds[-1] == np.inf:
        ax.axhline(scores[-1], color=MUTED, linestyle="--", linewidth=1, label="Missing against the rest")
    name = wrap(Line(name, "plain"), NAME_WIDTH, estimate_width, 1)[0].text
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


def _scale_axis(ax: Any, limits: NDArray[np.float64], column: ColumnType) -> tuple[NDArray[Any], str]:
    """Where the thresholds lie on the x axis, and its unit."""
    from matplotlib import dates

    if column.kind == "number":
        return limits, ""
    if column.kind == "duration":
        unit = next((name for name, size in TIME_UNITS.items() if abs(limits).max() >= 2 * size), "seconds")
        return limits / TIME_UNITS[unit], unit
    zone = in_zone(EPOCH, column.time_zone or "UTC").tzinfo  # The one that thresholds are written in.
    locator = dates.AutoDateLocator(tz=zone)
    formatter = dates.ConciseDateFormatter(locator, tz=zone, show_offset=column.kind != "time")
    if column.kind == "time":  # They are drawn on the first day of 1970, which must not show.
        formatter.formats[:3], formatter.zero_formats[:4] = ["%H:%M"] * 3, ["%H:%M"] * 4
    ax.xaxis.set(major_locator=locator, major_formatter=formatter)
    return (limits * 1e6).astype("datetime64[us]"), str(zone) if column.time_zone else ""
