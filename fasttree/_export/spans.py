"""A split of any shape as cuts on the number line, for formats whose only test is `x <= threshold`."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.schema import ColumnType
from fasttree._tree.splits import list_branches
from fasttree._tree.tree import Tree

Place = Callable[[int], tuple[float, float]]  # From a level's number to its lower and upper limit.


class Spans(NamedTuple):
    """`cuts[i - 1] < x <= cuts[i]` leads to `targets[i]`: a child, or the split itself if the row stops."""

    cuts: tuple[float, ...]
    targets: tuple[int, ...]
    missing: int | None  # None where no missing value arrives.

    def count_copies(self) -> Counter[int]:
        """How many ways lead to each target, once the spans are halved to the end."""
        copies = Counter(self.targets)
        if self.missing is not None and self.missing not in copies:
            copies[self.missing] = 1
        return copies


class Halves(NamedTuple):
    threshold: float
    missing_left: bool
    left: Spans | int
    right: Spans | int


def place_at_number(level: int) -> tuple[float, float]:
    return level - 0.5, level + 0.5


def place_at_values(values: NDArray[np.floating[Any]]) -> Place:
    """Each level takes its own value, and no other of that type. As in a branch, NaN is no lower limit."""
    with np.errstate(over="ignore"):
        lows = np.where(values == -np.inf, np.nan, np.nextafter(values, -np.inf))
    return list(zip(lows.tolist(), values.tolist(), strict=True)).__getitem__


def list_spans(
    tree: Tree, node: int, place: Place = place_at_number, column: ColumnType | None = None
) -> Spans:
    """Give the `column` unless the format holds an ordered category as its index, and NaN for any other."""
    branches = list_branches(tree, node, column)
    missing = next((branch.child for branch in branches if branch.takes_missing), node)
    unmatched = missing if tree.unmatched == "missing" else node
    ranges = []
    for child, lower, upper, levels, *_ in branches:
        for level in levels:
            low, high = place(level)
            ranges.append((high, low, child))
        if lower > upper:
            ranges += [(upper, math.nan, child), (math.inf, lower, child)]
        elif not math.isnan(upper) and lower != upper:
            ranges.append((upper, lower, child))

    ends: list[float] = []
    targets: list[int] = []

    def extend(end: float, target: int) -> None:
        if targets and targets[-1] == target:
            ends[-1] = end
        elif not ends or end > ends[-1]:
            ends.append(end)
            targets.append(target)

    for high, low, child in sorted(ranges):
        if not math.isnan(low):
            extend(low, unmatched)
        extend(high, child)
    extend(math.inf, unmatched)
    return Spans(tuple(ends[:-1]), tuple(targets), missing)


def halve(spans: Spans) -> Halves:
    """The first test of a binary search. Missing values join the first span that has their target."""
    cuts, targets, missing = spans
    if missing is not None and missing not in targets:
        return Halves(math.inf, False, Spans(cuts, targets, None) if cuts else targets[0], missing)
    middle = len(targets) // 2
    goes_left = missing in targets[:middle]
    left = Spans(cuts[: middle - 1], targets[:middle], missing if goes_left else None)
    right = Spans(cuts[middle:], targets[middle:], None if goes_left else missing)
    return Halves(
        cuts[middle - 1], goes_left, left if left.cuts else targets[0], right if right.cuts else targets[-1]
    )
