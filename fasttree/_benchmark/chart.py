"""The results as one picture. matplotlib is imported only to draw it."""

import io
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from fasttree._benchmark.contenders import CONTENDERS, GINI, LABELS
from fasttree._benchmark.report import describe_machine, describe_problem
from fasttree._benchmark.results import KernelTime, Results, Spread
from fasttree._data.dataset import AUTO_BINS

CHART_SUFFIXES = (".png", ".svg", ".pdf")
FIGURE_INCHES = (11, 8)
DOTS_PER_INCH = 130
# Okabe and Ito's colours, which colour-blind readers can tell apart. Stages have a set of their own.
COLOURS = dict(zip(CONTENDERS, ("#0072B2", "#D55E00", "#009E73", "#CC79A7"), strict=True))
MARKERS = dict(zip(CONTENDERS, "osD^", strict=True))
STAGE_COLOURS = ("#56B4E9", "#3B4A6B", "#E69F00", "#F0E442", "#CCCCCC")
# Room to the right of the longest bar, for its label.
BAR_MARGIN = 1.15
MAX_ACCURACY_TICKS = 5
LEGEND_BELOW = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.2), "frameon": False}
STYLE = {
    "svg.fonttype": "none",
    "text.usetex": False,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def check_chart(path: Path) -> None:
    if path.suffix.lower() not in CHART_SUFFIXES:
        raise ValueError(f"A chart's name must end in {', '.join(CHART_SUFFIXES)}, but it is {path.name!r}.")
    try:
        import_module("matplotlib")
    except ImportError as error:
        raise ImportError("A chart needs matplotlib: pip install matplotlib") from error


def draw_chart(results: Results, suffix: str) -> bytes:
    import matplotlib
    from matplotlib.figure import Figure  # Not pyplot, which would keep the figure and may open a window.

    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=FIGURE_INCHES, layout="constrained")
        figure.suptitle(
            f"{describe_problem(results.setup)}\n{describe_machine(results.setup)}", size="medium"
        )
        (by_classes, by_bins), (fits, accuracy) = figure.subplots(2, 2)
        n_bins = min((time.n_bins for time in results.kernels), key=lambda n_bins: abs(n_bins - AUTO_BINS))
        n_classes = min(time.n_classes for time in results.kernels)
        _draw_kernels(by_classes, [time for time in results.kernels if time.n_bins == n_bins], "n_classes")
        _draw_kernels(by_bins, [time for time in results.kernels if time.n_classes == n_classes], "n_bins")
        by_classes.set(title=f"Scoring alone, {n_bins} bins", xlabel="Classes")
        by_bins.set(title=f"Scoring alone, {n_classes} classes", xlabel="Bins")
        by_classes.legend(ncols=2, **LEGEND_BELOW)
        _draw_fits(fits, results)
        _draw_accuracy(accuracy, results)
        picture = io.BytesIO()
        figure.savefig(picture, format=suffix.lower().removeprefix("."), dpi=DOTS_PER_INCH)
    return picture.getvalue()


def _whiskers(spreads: Sequence[Spread]) -> Any:
    return np.transpose([(spread.median - spread.low, spread.high - spread.median) for spread in spreads])


def _draw_kernels(axes: Any, times: Sequence[KernelTime], along: str) -> None:
    from matplotlib.ticker import LogLocator

    sizes = sorted({getattr(time, along) for time in times})
    for name in CONTENDERS:
        spreads = [time.nanoseconds for time in times if time.contender == name]
        medians = [spread.median for spread in spreads]
        axes.errorbar(
            sizes, medians, _whiskers(spreads), color=COLOURS[name], marker=MARKERS[name], label=LABELS[name]
        )
    axes.set(xscale="log", yscale="log", ylabel="Nanoseconds per threshold")
    axes.set_xticks(sizes, map(str, sizes))
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.grid(axis="y", alpha=0.3)


def _draw_fits(axes: Any, results: Results) -> None:
    labels, fits = [LABELS[name] for name in results.fits], list(results.fits.values())
    spreads = [Spread.of(np.multiply(fit.seconds.repeats, 1000)) for fit in fits]
    ends = np.zeros(len(fits))
    for stage, colour in zip(results.fits[GINI].shares, STAGE_COLOURS, strict=True):
        widths = [fit.shares[stage] * spread.median for fit, spread in zip(fits, spreads, strict=True)]
        axes.barh(labels, widths, left=ends, color=colour, label=stage.title())
        ends = ends + widths
    axes.errorbar(ends, labels, xerr=_whiskers(spreads), fmt="none", color="black", capsize=3)
    for place, (fit, spread) in enumerate(zip(fits, spreads, strict=True)):
        axes.text(spread.high, place, f"  {fit.over_gini.median:.2f}\N{MULTIPLICATION SIGN}", va="center")
    axes.set(title="Whole fits", xlabel="Milliseconds", xlim=(0, BAR_MARGIN * max(s.high for s in spreads)))
    axes.invert_yaxis()
    axes.legend(ncols=3, **LEGEND_BELOW)


def _draw_accuracy(axes: Any, results: Results) -> None:
    for name, quality in results.quality.items():
        label, folds = f"{LABELS[name]}\n{quality.n_leaves:,} leaves", quality.fold_accuracies
        axes.plot(folds, [label] * len(folds), "|", color="grey", markersize=14)
        axes.errorbar(
            [quality.accuracy], [label], xerr=quality.accuracy_std, color=COLOURS[name], marker=MARKERS[name]
        )
    axes.set(title="Cross-validated accuracy", xlabel="Mean, standard deviation and each fold")
    axes.locator_params(axis="x", nbins=MAX_ACCURACY_TICKS)
    axes.set_ylim(len(results.quality) - 0.5, -0.5)
