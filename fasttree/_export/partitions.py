"""A split as parts that between them hold every value.

Formats that test ranges and lists read it as regions. Those whose only test is `x <= threshold` read it as
spans on the number line.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.schema import ColumnType
from fasttree._tree.splits import Branch, Range, list_branches
from fasttree._tree.tree import Tree

Place = Callable[[int], tuple[float, float]]  # From a category's number to its lower and upper limit.


class Region(NamedTuple):
    """Some of a column's values: `categories`, or else `ranges`, which ascend."""

    ranges: tuple[Range, ...] = ()
    categories: frozenset[int] = frozenset()
    is_inverted: bool = False  # It holds every category but the listed ones, seen in training or not.
    has_missing: bool = False

    def holds(self, number: float) -> bool:
        return any(low <= number <= high for low, high in self.ranges)

    def list_limits(self) -> list[tuple[float | None, float | None]]:
        """The ranges in terms of thresholds: `lower < x <= upper`, with None for no limit."""
        return [
            (None if low == -math.inf else math.nextafter(low, -math.inf), None if high == math.inf else high)
            for low, high in self.ranges
        ]

    def intersect(self, other: "Region") -> "Region":
        overlaps = ((max(a, c), min(b, d)) for a, b in self.ranges for c, d in other.ranges)
        ours, theirs = self.categories, other.categories
        if self.is_inverted:
            categories = ours | theirs if other.is_inverted else theirs - ours
        else:
            categories = ours - theirs if other.is_inverted else ours & theirs
        return Region(
            tuple((low, high) for low, high in overlaps if low <= high),
            categories,
            self.is_inverted and other.is_inverted,
            self.has_missing and other.has_missing,
        )


def list_regions(tree: Tree, node: int, types: Sequence[ColumnType]) -> dict[int, Region]:
    """By child, and last for the split itself if rows stop there. Every value is in exactly one."""
    column = types[tree.feature[node]]
    branches = list_branches(tree, node, column)
    regions = {
        branch.child: Region(branch.ranges, frozenset(branch.categories), False, branch.takes_missing)
        for branch in branches
    }
    missing, unmatched = _find_defaults(tree, node, branches)
    others = [region for child, region in regions.items() if child != unmatched]
    if column.kind == "category":
        listed = frozenset().union(*(region.categories for region in others))
        regions[unmatched] = Region((), listed, True, missing == unmatched)
    else:
        gaps = _find_gaps(span for region in others for span in region.ranges)
        regions[unmatched] = Region(gaps, has_missing=missing == unmatched)
    return {target: region for target, region in regions.items() if any(region)}


def _find_defaults(tree: Tree, node: int, branches: list[Branch]) -> tuple[int, int]:
    """The target of a missing value, and of one that no branch takes: a child, or the split itself."""
    missing = next((branch.child for branch in branches if branch.takes_missing), node)
    return missing, missing if tree.unmatched == "missing" else node


def _find_gaps(ranges: Iterable[Range]) -> tuple[Range, ...]:
    gaps, start = [], -math.inf
    for low, high in sorted(ranges):
        if start < low:
            gaps.append((start, math.nextafter(low, -math.inf)))
        if high == math.inf:
            return tuple(gaps)
        start = math.nextafter(high, math.inf)
    return (*gaps, (start, math.inf))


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


def place_at_number(category: int) -> tuple[float, float]:
    return category - 0.5, category + 0.5


def place_at_values(values: NDArray[np.floating[Any]]) -> Place:
    """Each category takes its own value, and no other of that type. As in a branch, NaN is no lower limit."""
    with np.errstate(over="ignore"):
        lows = np.where(values == -np.inf, np.nan, np.nextafter(values, -np.inf))
    return list(zip(lows.tolist(), values.tolist(), strict=True)).__getitem__


def list_spans(
    tree: Tree, node: int, place: Place = place_at_number, column: ColumnType | None = None
) -> Spans:
    """Give the `column` unless the format holds an ordered category as its index, and NaN for any other."""
    branches = list_branches(tree, node, column)
    missing, unmatched = _find_defaults(tree, node, branches)
    ranges = []
    for child, lower, upper, categories, *_ in branches:
        for category in categories:
            low, high = place(category)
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
