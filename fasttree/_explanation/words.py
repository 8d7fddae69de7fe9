"""One row's explanation in words: its values, its way down a tree, and the printed report."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.cells import read_block, take_rows
from fasttree._data.reading.tables import read_own_categories
from fasttree._data.schema import UNSEEN_CATEGORY, ColumnType, SparseCells, Table
from fasttree._export.conditions import describe_split
from fasttree._export.outcomes import Outcomes
from fasttree._export.subject import Labels
from fasttree._export.values import (
    SECONDS_PER_DAY,
    count_decimals,
    mark_class,
    quote_category,
    show_share,
    show_text,
    show_threshold,
)
from fasttree._tree.prediction import list_parts
from fasttree._tree.splits import list_branches
from fasttree._tree.tree import Tree

MISSING = "missing"
MAX_LISTED_CATEGORIES = 6  # A longer list would not fit on a line, and is only counted.
MAX_STEPS_SHOWN = 40
MAX_COLUMNS_SHOWN = 12
SIGNIFICANT_DIGITS = 4  # Of the largest number that has to be told from zero.
MAX_PLAIN_DIGITS = 12  # On either side of the point. Beyond them, a number gets an exponent.

Show = Callable[[float], str]


class Words(dict[int, str]):
    """A row's values by column, each written when it is first asked for."""

    def __init__(self, write: Callable[[int], str]) -> None:
        self._write = write

    def __missing__(self, column: int) -> str:
        return self.setdefault(column, self._write(column))


class Row(NamedTuple):
    columns: NDArray[np.int64]  # Those that were read.
    cells: NDArray[np.float64]  # By column, as the trees read them.
    words: Words


class KeptRows:
    """A copy, since the caller may change X before any words are asked for."""

    def __init__(self, X: Any, table: Table) -> None:
        self.table = take_rows(table, np.arange(table.n_rows))
        # Categories that the model has not seen all have one number, so their names are read again.
        self.own_categories = {
            index: read_own_categories(X, table.schema, index)
            for index in table.schema.non_numeric_columns
            if table.schema.types[index].kind == "category" and self._has_unseen_categories(index)
        }

    def read(self, row: int, columns: NDArray[np.int64]) -> Row:
        cells = np.empty(len(self.table.schema.types))
        cells[columns] = read_block(self.table.cells, np.array([row]), columns)[0]
        return Row(columns, cells, Words(partial(self._show, row, cells)))

    def tabulate(self, columns: NDArray[np.int64]) -> tuple[NDArray[np.float64], NDArray[Any] | None]:
        """[row, column] as numbers to plot and, if there are categories or times, with those as text."""
        numbers = read_block(self.table.cells, np.arange(self.table.n_rows), columns)
        others = np.flatnonzero(np.isin(columns, self.table.schema.non_numeric_columns))
        if not len(others):
            return numbers, None
        table = numbers.astype(object)
        for place, index in zip(others.tolist(), columns[others].tolist(), strict=True):
            keys = self.own_categories[index][1] if index in self.own_categories else numbers[:, place]
            _, rows, inverse = np.unique(keys, return_index=True, return_inverse=True)
            words = [self._show(row, {index: numbers[row, place]}, index, show_text) for row in rows.tolist()]
            table[:, place] = np.array(words, object)[inverse]
            if self.table.schema.types[index].is_nominal:  # So that missing and new values get a place too.
                numbers[:, place] = inverse
        return numbers, table

    def _has_unseen_categories(self, index: int) -> bool:
        cells = self.table.cells
        rows = np.arange(self.table.n_rows)
        column = cells[index] if isinstance(cells, list) else read_block(cells, rows, np.array([index]))
        return bool(
            (np.isnan(column) if self.table.schema.types[index].is_cut else column == UNSEEN_CATEGORY).any()
        )

    def _show(self, row: int, values: Any, index: int, quote: Callable[[Any], str] = quote_category) -> str:
        column, value = self.table.schema.types[index], float(values[index])
        if index in self.own_categories and not value >= 0:
            categories, indices = self.own_categories[index]
            return MISSING if indices[row] < 0 else quote(categories[indices[row]])
        if math.isnan(value):
            return MISSING
        if column.kind == "category":
            return quote(column.levels[int(value)])
        if column.kind == "boolean" and value in (0, 1):
            return "true" if value else "false"
        if column.kind == "date" and value % SECONDS_PER_DAY:  # Predicting accepts datetimes for dates.
            return show_threshold(value, ColumnType("datetime"))
        if column.kind not in ("number", "boolean"):
            return show_threshold(value, column)
        # Only the digits that the value's own type has: a float32 0.1 is not 0.10000000149011612.
        cells = self.table.cells
        stored = cells[index] if isinstance(cells, list) else cells
        if isinstance(stored, SparseCells):
            stored = stored.values
        return (str(np.float32(value)) if stored.dtype == np.float32 else repr(value)).removesuffix(".0")


class Step(NamedTuple):
    """One split on a path. `str(step)` is its text."""

    column: str
    text: str
    node: int  # Where the step leads, as numbered in `tree_`.
    n_rows: int  # Of training, in that node.
    prediction: Any  # Of that node.
    share: float  # Of the row. Below 1 where C4.5 has shared it among branches.

    def __str__(self) -> str:
        return self.text


def arrange(values: NDArray[np.float64], classes: list[list[str]] | None) -> Any:
    """From [..., output, class] to the shape that `predict` or `predict_proba` has."""
    if classes is None:
        return (values[..., 0, 0] if values.shape[-2] == 1 else values[..., 0])[()]
    outputs = [values[..., output, : len(names)] for output, names in enumerate(classes)]
    return outputs[0] if len(outputs) == 1 else outputs


def trace_path(tree: Tree, row: Row, labels: Labels, at_zero: dict[int, dict[int, str]]) -> list[Step]:
    """In preorder, so that where a row is shared, each branch is followed to its end before the next.

    `at_zero` collects each split's words for the value 0, which is most of a sparse row's long path.
    """
    shares = _find_shares(tree, row)
    taken = defaultdict(list)
    for node in sorted(shares)[1:]:
        taken[int(tree.parent[node])].append(node)

    steps = []
    for node in sorted(shares):
        if tree.is_leaf[node]:
            continue
        index = tree.feature.item(node)
        column, is_zero = labels.columns[index], row.cells[index] == 0 and row.words[index] == "0"
        texts = at_zero.get(node) if is_zero else None
        texts = texts or _describe_steps(tree, node, taken[node], row, labels, shares)
        if is_zero:
            at_zero[node] = texts
        for end, text in texts.items():
            prediction = arrange(tree.value[end], labels.classes)
            steps.append(Step(column, text, end, int(tree.n_node_samples[end]), prediction, shares[end]))
    return sorted(steps, key=lambda step: step.node)


def _find_shares(tree: Tree, row: Row) -> dict[int, float]:
    """The share of the row that passes through each node that it visits."""
    ends, parts = tree.apply(row.cells[None]), np.ones(1)
    if tree.unmatched == "blend" and not tree.is_leaf[ends[0]]:
        ((_, ends, parts),) = list_parts(tree, row.cells[None], np.zeros(1, np.intp))
    shares: dict[int, float] = defaultdict(float)
    n_parts: dict[int, int] = defaultdict(int)
    for node, part in zip(ends.tolist(), parts.tolist(), strict=True):
        while node >= 0:
            shares[node] += part
            n_parts[node] += 1
            node = int(tree.parent[node])
    # What all parts pass through has the whole row, however their sum rounds.
    return {node: 1.0 if n_parts[node] == len(ends) else share for node, share in shares.items()}


def _describe_steps(
    tree: Tree, node: int, children: list[int], row: Row, labels: Labels, shares: dict[int, float]
) -> dict[int, str]:
    """The words for each child that the row goes on to or, if it goes to none, for the split itself."""
    index = int(tree.feature[node])
    name, value, shown = show_text(labels.columns[index]), float(row.cells[index]), row.words[index]
    is_category = labels.types[index].kind == "category"
    is_new = is_category and not value >= 0 and shown != MISSING
    fact = f"{name} is {shown}" + " (not seen in training)" * is_new
    if not children:
        return {node: f"{fact}; no branch here takes it, so the path ends"}

    conditions = describe_split(tree, node, labels.columns, labels.types)
    branches = {branch.child: branch for branch in list_branches(tree, node)}
    listed = [category for branch in branches.values() for category in branch.categories]
    texts = {}
    for child in children:
        branch = branches[child]
        condition = conditions[child].removesuffix(" or is missing").removesuffix(" or is another level")
        is_default = branch.takes_other_categories and not branch.categories and len(branches) == 2
        size = len(labels.types[index].levels) - len(listed) if is_default else len(branch.categories)
        is_long = size > 1 and (len(listed) if is_default else size) > MAX_LISTED_CATEGORIES
        if is_long:
            condition = f"a group of {size:,} levels"
        elif is_default and size == 1:
            (category,) = set(range(len(listed) + 1)).difference(listed)
            condition = f"{name} == {quote_category(labels.types[index].levels[category])}"

        if branch.holds(value) or (is_default and value >= 0):
            if is_long:
                texts[child] = f"{fact}, in {condition}"
            elif size == 1 or condition == fact:
                texts[child] = fact
            else:
                texts[child] = f"{condition} (it is {shown})"
        elif not branch.takes_missing:  # So the row was shared among the branches.
            texts[child] = f"{fact}; {show_share(shares[child] / shares[node])} goes with {condition}"
        elif math.isnan(branch.upper) and not size:
            texts[child] = fact if shown == MISSING else f"{fact}; it goes with the missing values"
        else:
            texts[child] = f"{fact}; it goes with {condition}"
    return texts


def write_report(
    baseline: NDArray[np.float64],
    contributions: NDArray[np.float64],
    prediction: NDArray[np.float64],
    outcomes: Outcomes,
    row: Row,
    labels: Labels,
    way: tuple[Tree, list[Step]] | None,
    method: str,
) -> str:
    """For each output, the figures of the class in focus or else the predicted one.

    The contributions are those of the row's `columns`. A forest has no single `way` to show.
    Numbers come first on a line, so that columns align in any script.
    """
    blocks, chosen = [], outcomes.decision.choose(prediction)
    for output, predicted in enumerate(chosen.tolist()):
        number = predicted if outcomes.focus is None else outcomes.focus
        start, end = float(baseline[output, number]), float(prediction[output, number])
        changes = contributions[:, output, number]
        title = "Prediction" if len(chosen) == 1 else f"Prediction of output {output}"
        if labels.classes is None:
            show, quantity = _choose_format(start, end, changes), "value"
            blocks.append(f"{title}: {show(end)}")
        else:
            label = mark_class(show_text(labels.classes[output][number]))
            show = f"{{:z.{count_decimals(max(start, end))}f}}".format
            quantity = outcomes.name_probability(labels.classes[output][number])
            if number == predicted:
                blocks.append(f"{title}: {label}, with {outcomes.qualify('probability')} {show(end)}")
            else:
                answer = mark_class(show_text(labels.classes[output][predicted]))
                blocks.append(f"{title}: {answer}. The {quantity} is {show(end)}")
            blocks[-1] = "\n".join([blocks[-1], *outcomes.list_notes(labels.classes)])
        if way is not None:
            tree, steps = way
            lines = _list_steps(tree, steps, tree.value[:, output, number], show)
            blocks.append(f"Path, with the {quantity} and the training rows after each step:\n{lines}")
        lines = _list_changes(start, changes, end, row, labels, show)
        if method == "shap":
            aim = "" if labels.classes is None else f" for the {quantity}"
            blocks.append(f"SHAP values{aim}:\n{lines}")
        else:
            averaged = ", averaged over the trees" * (way is None)
            blocks.append(f"Contributions to the {quantity}{averaged}:\n{lines}")
    return "\n\n".join(blocks)


def _choose_format(start: float, end: float, changes: NDArray[np.float64]) -> Show:
    """One number of decimals for all, which shows the changes even where they are small beside the values."""
    size = max(abs(start), abs(end))
    largest = min(float(np.abs(changes).max(initial=0)) or size, size) or 1.0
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

    order = np.argsort(-np.abs(changes), kind="stable")[:MAX_COLUMNS_SHOWN].tolist()
    shown = [slot for slot in order if show(changes[slot]) != show(0)]
    lines = [(show(start), "baseline")]
    for slot, j in zip(shown, row.columns[shown].tolist(), strict=True):
        lines.append((signed(changes[slot]), f"{show_text(labels.columns[j])} is {row.words[j]}"))
    rest = np.delete(changes, shown)
    if show(rest.sum()) != show(0):
        lines.append((signed(rest.sum()), f"{np.count_nonzero(rest):,} other column(s)"))
    return _align([*lines, (show(end), "prediction")])


def _align(lines: Sequence[tuple[str, ...]]) -> str:
    """The last cell of a line is its words, and the others are numbers."""
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)][:-1]
    return "\n".join("  ".join(["", *map(str.rjust, line, widths), line[-1]]) for line in lines)
