"""One row's explanation as text. Numbers come first on a line, so that columns align in any script."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from fasttree._explanation.paths import Step
from fasttree._explanation.values import Row
from fasttree._export.subject import Labels
from fasttree._export.values import mark_class, show_text
from fasttree._tree.tree import Tree

MAX_STEPS_SHOWN = 40
MAX_COLUMNS_SHOWN = 12
PROBABILITY_DECIMALS = 3
SIGNIFICANT_DIGITS = 4  # Of the largest number that has to be told from zero.
MAX_PLAIN_DIGITS = 12  # On either side of the point. Beyond them, a number gets an exponent.

Show = Callable[[float], str]


def write_report(
    baseline: NDArray[np.float64],
    contributions: NDArray[np.float64],
    prediction: NDArray[np.float64],
    chosen: NDArray[np.intp],
    row: Row,
    labels: Labels,
    way: tuple[Tree, list[Step]] | None,
) -> str:
    """For each output, the figures of its `chosen` class. A forest has no single `way` to show."""
    blocks = []
    for output, number in enumerate(chosen.tolist()):
        start, end = float(baseline[output, number]), float(prediction[output, number])
        changes = contributions[:, output, number]
        title = "Prediction" if len(chosen) == 1 else f"Prediction of output {output}"
        if labels.classes is None:
            show, quantity = _choose_format(start, end, changes), "value"
            blocks.append(f"{title}: {show(end)}")
        else:
            label = mark_class(show_text(labels.classes[output][number]))
            show, quantity = f"{{:z.{PROBABILITY_DECIMALS}f}}".format, f"probability of {label}"
            blocks.append(f"{title}: {label}, with probability {show(end)}")
        if way is not None:
            tree, steps = way
            lines = _list_steps(tree, steps, tree.value[:, output, number], show)
            blocks.append(f"Path, with the {quantity} and the training rows after each step:\n{lines}")
        lines = _list_changes(start, changes, end, row, labels, show)
        blocks.append(
            f"Contributions to the {quantity}{', averaged over the trees' * (way is None)}:\n{lines}"
        )
    return "\n\n".join(blocks)


def _choose_format(start: float, end: float, changes: NDArray[np.float64]) -> Show:
    """One number of decimals for all, which shows the changes even where they are small beside the values."""
    size = max(abs(start), abs(end))
    largest = min(float(np.abs(changes).max()) or size, size) or 1.0
    decimals = max(SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(largest)), 0)
    if decimals > MAX_PLAIN_DIGITS or size >= 10**MAX_PLAIN_DIGITS:
        return f"{{:z.{SIGNIFICANT_DIGITS - 1}e}}".format
    return f"{{:z,.{decimals}f}}".format


def _list_steps(tree: Tree, steps: list[Step], values: NDArray[np.float64], show: Show) -> str:
    lines = [(show(values[0]), f"{tree.n_node_samples[0]:,}", "all rows")]
    # The steps within one branch of a shared row are indented below it.
    n_taken = Counter(tree.parent[list({step.node for step in steps})].tolist())
    indents: Counter[int] = Counter()
    for step in steps:
        parent = int(tree.parent[step.node])
        indents[step.node] = indents[parent] + (n_taken[parent] > 1)
        lines.append((show(values[step.node]), f"{step.n_rows:,}", "  " * indents[parent] + step.text))
    if len(steps) > MAX_STEPS_SHOWN:
        kept = MAX_STEPS_SHOWN // 2
        lines[1 + kept : -kept] = [("", "", f"... {len(steps) - 2 * kept:,} more step(s)")]
    return _align(lines)


def _list_changes(
    start: float, changes: NDArray[np.float64], end: float, row: Row, labels: Labels, show: Show
) -> str:
    def signed(change: float) -> str:
        return "+" * (not show(change).startswith("-")) + show(change)

    order = np.argsort(-np.abs(changes), kind="stable").tolist()
    shown = [column for column in order[:MAX_COLUMNS_SHOWN] if show(changes[column]) != show(0)]
    lines = [(show(start), "baseline")]
    lines += [(signed(changes[j]), f"{show_text(labels.columns[j])} is {row.words[j]}") for j in shown]
    rest = np.delete(changes, shown)
    if show(rest.sum()) != show(0):
        lines.append((signed(rest.sum()), f"{np.count_nonzero(rest):,} other column(s)"))
    return _align([*lines, (show(end), "prediction")])


def _align(lines: Sequence[tuple[str, ...]]) -> str:
    """The last cell of a line is its words, and the others are numbers."""
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)][:-1]
    return "\n".join("  ".join(["", *map(str.rjust, line, widths), line[-1]]) for line in lines)
