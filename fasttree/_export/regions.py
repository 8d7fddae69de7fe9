"""A split as sets that between them hold every value, for formats that test ranges and lists."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fasttree._data.schema import ColumnType
from fasttree._tree.splits import Range, list_branches
from fasttree._tree.tree import Tree


class Region(NamedTuple):
    """A category has `levels`, and any other column `ranges`, which ascend."""

    ranges: tuple[Range, ...] = ()
    levels: frozenset[int] = frozenset()
    is_inverted: bool = False  # It holds every level but the listed ones, seen in training or not.
    has_missing: bool = False

    @property
    def is_empty(self) -> bool:
        return not any(self)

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
        if self.is_inverted:
            levels = self.levels | other.levels if other.is_inverted else other.levels - self.levels
        else:
            levels = self.levels - other.levels if other.is_inverted else self.levels & other.levels
        return Region(
            tuple((low, high) for low, high in overlaps if low <= high),
            levels,
            self.is_inverted and other.is_inverted,
            self.has_missing and other.has_missing,
        )


class Route(NamedTuple):
    target: int  # A child or, for the values that have no branch, the split itself.
    region: Region


def list_routes(tree: Tree, node: int, types: Sequence[ColumnType]) -> list[Route]:
    """Every value takes exactly one. The children come in order, and then the split itself if rows stop."""
    column = types[tree.feature[node]]
    branches, is_category = list_branches(tree, node, column), column.kind == "category"
    routes: list[Route] = []
    others, default = [], None
    for branch in branches:
        region = Region(branch.ranges, frozenset(branch.categories), False, branch.takes_missing)
        if branch.takes_missing and tree.unmatched != "stop":
            default = len(routes)
        else:
            others.append(region)
        routes.append(Route(branch.child, region))
    rest = _find_rest(others, is_category)
    if default is None:
        routes.append(Route(node, rest))
    else:
        routes[default] = Route(routes[default].target, rest)
    return [route for route in routes if not route.region.is_empty]


def _find_rest(regions: Sequence[Region], is_category: bool) -> Region:
    """What none of some regions holds. They do not overlap, and none is inverted."""
    has_missing = not any(region.has_missing for region in regions)
    if is_category:
        return Region((), frozenset().union(*(region.levels for region in regions)), True, has_missing)
    return Region(_find_gaps(span for region in regions for span in region.ranges), has_missing=has_missing)


def _find_gaps(ranges: Iterable[Range]) -> tuple[Range, ...]:
    gaps, start = [], -math.inf
    for low, high in sorted(ranges):
        if start < low:
            gaps.append((start, math.nextafter(low, -math.inf)))
        if high == math.inf:
            return tuple(gaps)
        start = math.nextafter(high, math.inf)
    return (*gaps, (start, math.inf))
