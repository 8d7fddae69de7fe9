"""Trees as tables for one short loop, in which a split of any shape is a search by thresholds."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fasttree._export.levels import TIME_KINDS, count_microseconds, find_aliases, find_value_kind, to_seconds
from fasttree._export.spans import Place, Spans, list_spans, place_at_number, place_at_values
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
        self._places: dict[int, Place] = {}
        self._aliases: dict[int, dict[float, float]] = {}  # By column, the category of each other number.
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
            column_type = self.labels.types[column]
            if tree.branches is None and column_type.kind != "category":  # Most splits of a large forest.
                missing = links[left if goes_left else right]
                links[node] = self._add_test(Test(limit, column, links[left], links[right], missing))
                continue
            if tree.unmatched == "blend":
                children = tree.children(node)
                weights = tree.weighted_n_node_samples[children]
                shares = zip((weights / weights.sum()).tolist(), children, strict=True)
                links[node] = ~(len(self.values) + len(self.blends))
                self.blends.append([(share, links[child]) for share, child in shares if share > 0])
            if column not in self._places:
                self._places[column] = self._place_levels(column)
            spans = list_spans(tree, node, self._places[column], column_type)
            if aliases := self._aliases.get(column):
                spans = _add_aliases(spans, aliases)
            links[node] = self._add_split(column, spans, links)
        return links[0]

    def _add_test(self, test: Test) -> int:
        self.tests.append(test)
        return len(self.tests) - 1

    def _add_split(self, column: int, spans: Spans, links: list[int]) -> int:
        assert spans.missing is not None
        missing = links[spans.missing]
        ends = list(zip((*spans.cuts, math.inf), (links[target] for target in spans.targets), strict=True))
        bands = [end for end, after in pairwise(ends) if end[1] != after[1]] + ends[-1:]
        if len(bands) == 1:
            bands *= 2  # A test is still needed, for the missing values.
        while len(bands) > 1:
            pairs = zip(bands[::2], bands[1::2], strict=False)
            bands = [
                (high, self._add_test(Test(limit, column, left, right, missing)))
                for (limit, left), (high, right) in pairs
            ] + bands[len(bands) // 2 * 2 :]
        return bands[0][1]

    def _place_levels(self, column: int) -> Place:
        """What stands for each level in a row: the number or time itself, and for text the level's number."""
        name, column_type = self.labels.columns[column], self.labels.types[column]
        kind, levels = find_value_kind(name, column_type), column_type.levels
        if kind == "category":
            self.text_columns.add(column)
            return place_at_number
        if kind in TIME_KINDS:
            values = [to_seconds(count_microseconds(level)) for level in levels]
        else:
            values = [float(level) for level in levels if float(level) == level]
        if len(set(values)) < len(levels):
            raise ValueError(
                f"Column {name!r} has levels that a C double cannot hold exactly. Make them text."
            )
        self._aliases[column] = {alias: values[index] for alias, index in find_aliases(column_type).items()}
        return place_at_values(np.array(values))


def _add_aliases(spans: Spans, aliases: dict[float, float]) -> Spans:
    """Give each alias a span of its own, which leads where its category's does."""
    cuts = sorted({*spans.cuts, *aliases, *(math.nextafter(alias, -math.inf) for alias in aliases)})
    targets = [spans.targets[bisect_left(spans.cuts, aliases.get(cut, cut))] for cut in cuts]
    return Spans(tuple(cuts), (*targets, spans.targets[-1]), spans.missing)
