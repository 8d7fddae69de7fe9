"""The results as text. The tables are Markdown, lined up so that they also read well in a terminal."""

import math
from collections.abc import Sequence
from itertools import groupby

from fasttree._benchmark.contenders import GINI, LABELS
from fasttree._benchmark.results import Agreement, Results, Setup, Spread
from fasttree._phrases import counted

SIGNIFICANT_DIGITS = 3


def describe_results(results: Results) -> str:
    setup = results.setup
    spread = f"median (lowest-highest) of {counted(setup.n_repeats, 'repeat')}"
    return "\n\n".join(
        [
            f"{describe_problem(setup)}\n{describe_machine(setup)}",
            f"Scoring alone, on made-up histograms: nanoseconds per threshold, {spread}",
            _kernel_table(results),
            f"Whole fits: {spread}, and each stage's share of the time",
            _fit_table(results),
            f"Trees: accuracy over {setup.n_folds} folds, size on all rows, and nodes given the same split",
            _quality_table(results),
        ]
    )


def describe_problem(setup: Setup) -> str:
    return (
        f"{'Synthetic table' if setup.is_synthetic else 'Table'} of {setup.n_rows:,} rows, "
        f"{counted(setup.n_features, 'column')} and {setup.n_classes:,} classes; "
        f"{'no depth limit' if setup.max_depth is None else f'depth up to {setup.max_depth}'}, "
        f"{'exact search' if setup.max_bins is None else f'{setup.max_bins:,} bins'}, "
        f"{counted(setup.n_threads, 'thread')}"
    )


def describe_machine(setup: Setup) -> str:
    return f"fasttree {setup.version} ({setup.instructions}) on {setup.processor}, {setup.system}"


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
