"""The results as text and as a chart. matplotlib is imported only to draw it.

The tables are Markdown, lined up so that they also read well in a terminal.
"""

import io
import math
from collections.abc import Sequence
from importlib import import_module
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from fasttree._benchmark.contenders import CONTENDERS, ENTROPY, GINI, LABELS, PLAIN_LOG
from fasttree._benchmark.results import Agreement, KernelTime, Results, Setup, Spread
from fasttree._data.dataset import AUTO_BINS
from fasttree._phrases import counted

SIGNIFICANT_DIGITS = 3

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


def describe_results(results: Results) -> str:
    setup = results.setup
    spread = f"median (lowest-highest) of {counted(setup.n_repeats, 'repeat')}"
    return "\n\n".join(
        [
            _give_answer(results),
            _describe_setup(setup),
            f"Scoring alone, on made-up histograms: nanoseconds per threshold, {spread}",
            _kernel_table(results),
            f"Whole fits: {spread}, and each stage's share of the time",
            _fit_table(results),
            f"Trees: accuracy over {setup.n_folds} folds, size on all rows, and nodes given the same split",
            _quality_table(results),
        ]
    )


def _give_answer(results: Results) -> str:
    fast, plain = (results.fits[name].over_gini.median for name in (ENTROPY, PLAIN_LOG))
    gini, entropy = results.quality[GINI], results.quality[ENTROPY]
    scores = f"{gini.accuracy:.1%} for Gini and {entropy.accuracy:.1%} for entropy"
    if abs(gini.accuracy - entropy.accuracy) <= max(gini.accuracy_std, entropy.accuracy_std):
        verdict = "The two are about as accurate"
    else:
        verdict = f"{'Gini' if gini.accuracy > entropy.accuracy else 'Entropy'} is more accurate"
    return (
        f"On this table, a fit by entropy takes {fast:.2f} times as long as one by Gini ({plain:.2f} times "
        f"with plain calls to log).\n{verdict}: {scores} on held-out rows."
    )


def _describe_setup(setup: Setup) -> str:
    return (
        f"{'Synthetic table' if setup.is_synthetic else 'Table'} of {setup.n_rows:,} rows, "
        f"{counted(setup.n_features, 'column')} and {setup.n_classes:,} classes; "
        f"{'no depth limit' if setup.max_depth is None else f'depth up to {setup.max_depth}'}, "
        f"{'exact search' if setup.max_bins is None else f'{setup.max_bins:,} bins'}, "
        f"{counted(setup.n_threads, 'thread')}\n"
        f"fasttree {setup.version} ({setup.instructions}) on {setup.processor}, {setup.system}"
    )


def _kernel_table(results: Results) -> str:
    rows = [
        [str(n_classes), str(n_bins), *(_show_spread(time.nanoseconds) for time in times)]
        for (n_classes, n_bins), times in groupby(results.kernels, lambda time: (time.n_classes, time.n_bins))
    ]
    return _table(["Classes", "Bins", *LABELS.values()], rows, n_left=0)


def _fit_table(results: Results) -> str:
    rows = [
        [
            LABELS[name],
            _show_spread(fit.seconds, 1000),
            "1" if name == GINI else _show_spread(fit.over_gini),
            *(f"{share:.0%}" for share in fit.shares.values()),
        ]
        for name, fit in results.fits.items()
    ]
    return _table(
        ["Criterion", "Milliseconds", "Over Gini", *map(str.title, results.fits[GINI].shares)], rows
    )


def _quality_table(results: Results) -> str:
    rows = [
        [
            LABELS[name],
            f"{quality.accuracy:.4f}",
            f"{quality.accuracy_std:.4f}",
            f"{quality.n_leaves:,}",
            str(quality.depth),
            _show_agreement(quality.same_as_gini),
            _show_agreement(quality.same_as_plain_log),
        ]
        for name, quality in results.quality.items()
    ]
    return _table(["Criterion", "Accuracy", "Std. dev.", "Leaves", "Depth", "As Gini", "As plain log"], rows)


def _table(header: Sequence[str], rows: Sequence[Sequence[str]], n_left: int = 1) -> str:
    """The first `n_left` columns are flush left, and the others flush right."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]

    def line(cells: Sequence[str]) -> str:
        padded = ((str.ljust if j < n_left else str.rjust)(cell, widths[j]) for j, cell in enumerate(cells))
        return f"| {' | '.join(padded)} |"

    rule = ["-" * (width - 1) + ("-" if j < n_left else ":") for j, width in enumerate(widths)]
    return "\n".join(map(line, [header, rule, *rows]))


def _show_spread(spread: Spread, unit: float = 1) -> str:
    places = max(0, SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(spread.median * unit)))
    median, low, high = (f"{value * unit:.{places}f}" for value in (spread.median, spread.low, spread.high))
    return f"{median} ({low}-{high})"


def _show_agreement(agreement: Agreement) -> str:
    if not agreement.n_nodes:
        return "no splits"
    return f"{agreement.n_same / agreement.n_nodes:.1%} of {agreement.n_nodes}"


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
        figure.suptitle(_describe_setup(results.setup), size="medium")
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
