"""One row's way down one tree, in words."""

import math
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._explanation.values import MISSING, Row
from fasttree._export.conditions import describe_split
from fasttree._export.subject import Labels
from fasttree._export.values import quote_level, show_share, show_text
from fasttree._tree.prediction import list_parts
from fasttree._tree.splits import list_branches
from fasttree._tree.tree import Tree

MAX_LISTED_LEVELS = 6  # A longer list would not fit on a line, and is only counted.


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


def trace_path(tree: Tree, row: Row, labels: Labels) -> list[Step]:
    """In preorder, so that where a row is shared, each branch is followed to its end before the next."""
    shares = _find_shares(tree, row)
    taken = defaultdict(list)
    for node in sorted(shares)[1:]:
        taken[int(tree.parent[node])].append(node)

    steps = []
    for node in sorted(shares):
        if tree.is_leaf[node]:
            continue
        column = labels.columns[tree.feature[node]]
        for end, text in _describe_steps(tree, node, taken[node], row, labels, shares).items():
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

    conditions = dict(describe_split(tree, node, labels.columns, labels.types))
    branches = {branch.child: branch for branch in list_branches(tree, node)}
    n_levels = sum(len(branch.categories) for branch in branches.values())
    texts = {}
    for child in children:
        branch = branches[child]
        condition = conditions[child].removesuffix(" or is missing").removesuffix(" or is another level")
        is_default = branch.takes_other_categories and not branch.categories and len(branches) == 2
        size = len(labels.types[index].levels) - n_levels if is_default else len(branch.categories)
        is_long = size > 1 and (n_levels if is_default else size) > MAX_LISTED_LEVELS
        if is_long:
            condition = f"a group of {size:,} levels"
        elif is_default and size == 1:
            (level,) = set(range(n_levels + 1)).difference(*(other.categories for other in branches.values()))
            condition = f"{name} == {quote_level(labels.types[index].levels[level])}"

        if branch.holds(value) or (is_default and value >= 0):
            if is_long:
                texts[child] = f"{fact}, in {condition}"
            elif size == 1 or condition == fact:
                texts[child] = fact
            else:
                texts[child] = f"{condition} (it is {shown})"
        elif tree.unmatched == "blend":
            texts[child] = f"{fact}; {show_share(shares[child] / shares[node])} goes with {condition}"
        elif math.isnan(branch.upper) and not size:
            texts[child] = fact if shown == MISSING else f"{fact}; it goes with the missing values"
        else:
            texts[child] = f"{fact}; it goes with {condition}"
    return texts
