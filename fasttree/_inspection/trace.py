"""A tree's trace, and how it prints."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fasttree._export.tables import align
from fasttree._export.values import show_text
from fasttree._inspection.splits import Split, outline_split
from fasttree._phrases import counted

MAX_LISTED_CLASSES = 10
DIGITS = 3  # As in textbooks: the decimals, or the digits of a number that those would hide.
MAX_PLAIN_DIGITS = 9  # On either side of the point.


@dataclass(frozen=True)
class Candidate:
    feature: str | int  # The column's name or, if X has no names, its position.
    split: Split | None = None  # None if the column offers no split. Its scores are then 0.
    gain: float = 0.0
    split_information: float = 0.0
    gain_ratio: float = 0.0
    excluded: str | None = None  # Why C4.5 did not let it compete.
    is_chosen: bool = False


@dataclass(frozen=True)
class TracedNode:
    path: tuple[str, ...]  # The conditions that lead to it.
    n_rows: int
    weight: float
    impurity: float
    value: dict[Any, float] | float | list[Any]  # Each class's weight, or the prediction; a list by output.
    is_leaf: bool
    candidates: tuple[Candidate, ...]  # One for each column. A leaf, or a node at `max_depth`, has none.


@dataclass(frozen=True, repr=False)
class Trace:
    """The `nodes` in preorder. It prints as a table for each split."""

    criterion: str
    rule: str
    nodes: tuple[TracedNode, ...]

    def __repr__(self) -> str:
        measure = "entropy" if self.criterion == "gain_ratio" else self.criterion.replace("_", " ")
        return "\n\n".join([self.rule, *(_describe_node(node, measure) for node in self.nodes)])


def _describe_node(node: TracedNode, measure: str) -> str:
    facts = [counted(node.n_rows, "row")]
    if not math.isclose(node.weight, node.n_rows):
        facts.append(f"weight {_show(node.weight)}")
    if measure != "custom":  # A Criterion has gains, but no impurity.
        facts.append(f"{measure} {_show(node.impurity)}")
    outputs = node.value if isinstance(node.value, list) else [node.value]
    path = (f"({text})" if " or " in text and len(node.path) > 1 else text for text in node.path)
    title = f"{'Leaf' if node.is_leaf else 'Node'} {' and '.join(path)}"
    heading = f"{title if node.path else 'Root'}: {', '.join(facts)} ({'; '.join(map(_show_value, outputs))})"
    if not node.candidates:
        return heading
    rows = [["", "Column", "Gain", "Split information", "Gain ratio", "Best split"]]
    figures = ((own.gain, own.split_information, own.gain_ratio) for own in node.candidates)
    for candidate, *scores in zip(
        node.candidates, *map(_show_column, zip(*figures, strict=True)), strict=True
    ):
        split = outline_split(candidate.split, with_sizes=True)
        rows.append(
            [
                "*" * candidate.is_chosen,
                candidate.feature if isinstance(candidate.feature, str) else f"x{candidate.feature}",
                *(scores if candidate.split else [""] * 3),
                f"{split}; {candidate.excluded}" if candidate.excluded else split,
            ]
        )
    return f"{heading}\n{align(rows, '<<>>><')}"


def _show_value(value: dict[Any, float] | float) -> str:
    if not isinstance(value, dict):
        return f"value {_show(value)}"
    heaviest = sorted((pair for pair in value.items() if pair[1]), key=lambda pair: -pair[1])
    shown = [f"{show_text(label)}: {round(weight, 3):,.12g}" for label, weight in heaviest]
    return ", ".join(shown[:MAX_LISTED_CLASSES] + ["..."] * (len(shown) > MAX_LISTED_CLASSES)) or "no rows"


def _show(number: float) -> str:
    return _show_column([number])[0]


def _show_column(numbers: Sequence[float]) -> list[str]:
    """All with the decimals that the largest needs."""
    largest = max(map(abs, numbers)) or 1.0
    if not 10**-MAX_PLAIN_DIGITS <= largest < 10**MAX_PLAIN_DIGITS:
        return [f"{number:.{DIGITS}g}" for number in numbers]
    decimals = max(DIGITS, DIGITS - 1 - math.floor(math.log10(largest)))
    return [f"{number:z.{decimals}f}" for number in numbers]
