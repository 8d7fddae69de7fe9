"""Trees as tables for one short loop, in which a split of any shape is a search by thresholds."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fasttree._export.levels import TIME_KINDS, count_microseconds, find_value_kind, to_seconds
from fasttree._export.regions import Range, Region, find_gaps, list_routes
from fasttree._export.subject import Labels
from fasttree._tree.tree import Tree


class Test(NamedTuple):
    """A link of 0 or more is another test. Any other is `~end`: a row of values, or past them a blend."""

    limit: float
    column: int
    at_most: int
    above: int
    missing: int


class Tables:
    def __init__(self, trees: Sequence[Tree], labels: Labels) -> None:
        self.labels = labels
        self.tests: list[Test] = []
        self.values: dict[tuple[float, ...], int] = {}  # Equal leaves share a row.
        self.blends: list[list[tuple[float, int]]] = []  # Each branch's share and link.
        self.text_columns: set[int] = set()
        self._level_values: dict[int, list[float]] = {}
        self.roots = [self._add_tree(tree) for tree in trees]

    def _add_tree(self, tree: Tree) -> int:
        """Children before parents, so that every link is known when it is needed."""
        links, is_leaf = [0] * tree.node_count, tree.children_left < 0
        ends = np.flatnonzero(is_leaf | (tree.unmatched == "stop"))
        for node, row in zip(ends.tolist(), tree.value[ends].reshape(len(ends), -1).tolist(), strict=True):
            links[node] = ~self.values.setdefault(tuple(row), len(self.values))
        splits = np.flatnonzero(~is_leaf)[::-1]
        arrays = (
            tree.threshold,
            tree.feature,
            tree.children_left,
            tree.children_right,
            tree.missing_go_to_left,
        )
        for node, limit, column, left, right, goes_left in zip(
            splits.tolist(), *(array[splits].tolist() for array in arrays), strict=True
        ):
            if tree.branches is None and not math.isnan(limit):  # Nearly all splits of a large forest.
                missing = links[left if goes_left else right]
                links[node] = self._add_test(Test(limit, column, links[left], links[right], missing))
                continue
            if tree.unmatched == "blend":
                children = tree.children(node)
                weights = tree.weighted_n_node_samples[children]
                shares = zip((weights / weights.sum()).tolist(), children, strict=True)
                links[node] = ~(len(self.values) + len(self.blends))
                self.blends.append([(share, links[child]) for share, child in shares if share > 0])
            routes = list_routes(tree, node, self.labels.types)
            links[node] = self._add_split(column, [(links[target], region) for target, region in routes])
        return links[0]

    def _add_test(self, test: Test) -> int:
        self.tests.append(test)
        return len(self.tests) - 1

    def _add_split(self, column: int, routes: list[tuple[int, Region]]) -> int:
        missing = next(link for link, region in routes if region.has_missing)
        spans = sorted(
            (high, link) for link, region in routes for _, high in self._find_ranges(column, region)
        )
        bands = [span for span, after in pairwise(spans) if span[1] != after[1]]
        bands.append(spans[-1])
        if len(bands) == 1:
            bands *= 2  # A test is still needed, for the missing values.
        while len(bands) > 1:
            pairs = zip(bands[::2], bands[1::2], strict=False)
            bands = [
                (high, self._add_test(Test(limit, column, left, right, missing)))
                for (limit, left), (high, right) in pairs
            ] + bands[len(bands) // 2 * 2 :]
        return bands[0][1]

    def _find_ranges(self, column: int, region: Region) -> Sequence[Range]:
        if self.labels.types[column].kind != "category":
            return region.ranges
        if column not in self._level_values:
            self._level_values[column] = self._value_levels(column)
        values = [self._level_values[column][code] for code in region.levels]
        # Text comes as whole numbers, so neighbours can touch and make one band.
        is_text = column in self.text_columns
        ranges = [(math.nextafter(value - 1, math.inf) if is_text else value, value) for value in values]
        return find_gaps(ranges) if region.is_inverted else ranges

    def _value_levels(self, column: int) -> list[float]:
        """What stands for each level in a row: the number or time itself, and for text the level's number."""
        name, column_type = self.labels.columns[column], self.labels.types[column]
        kind, levels = find_value_kind(name, column_type), column_type.levels
        if kind == "category":
            self.text_columns.add(column)
            return [float(code) for code in range(len(levels))]
        if kind in TIME_KINDS:
            values = [to_seconds(count_microseconds(level)) for level in levels]
        else:
            values = [float(level) for level in levels if float(level) == level]
        if len(set(values)) < len(levels):
            raise ValueError(
                f"Column {name!r} has levels that a C double cannot hold exactly. Make them text."
            )
        return values
