"""A split as a list of branches. Whatever describes a tree reads this."""

import math
from typing import NamedTuple

import numpy as np

from fasttree._data.schema import ColumnType
from fasttree._tree.tree import Tree

Range = tuple[float, float]  # Both ends belong to it.


class Branch(NamedTuple):
    """The values that lead to `child`, as in `Tree`. Those that no branch takes follow `Tree.unmatched`."""

    child: int
    lower: float
    upper: float
    categories: tuple[int, ...]
    takes_missing: bool
    takes_other_categories: bool  # Those that no branch lists, seen in training or not.

    @property
    def ranges(self) -> tuple[Range, ...]:
        """The numbers that it takes, ascending."""
        if math.isnan(self.upper):
            return ()
        low = -math.inf if math.isnan(self.lower) else math.nextafter(self.lower, math.inf)
        return ((-math.inf, self.upper), (low, math.inf)) if self.lower > self.upper else ((low, self.upper),)

    def holds(self, value: float) -> bool:
        """Whether the value meets the branch's condition, and is not just sent along with those that do."""
        return value in self.categories or any(low <= value <= high for low, high in self.ranges)


def list_branches(tree: Tree, node: int, column: ColumnType | None = None) -> list[Branch]:
    """In order. Given the `column`, the branches that cut an ordered one list their categories instead."""
    children, offsets = tree.children(node), tree.level_offsets
    has_others = tree.unmatched == "missing" and all(math.isnan(tree.upper[child]) for child in children)
    branches = []
    for child in children:
        lower, upper, is_default = (
            tree.lower.item(child),
            tree.upper.item(child),
            tree.takes_missing.item(child),
        )
        categories = tuple(tree.levels[offsets[child] : offsets[child + 1]].tolist())
        if column is not None and column.is_cut:
            lower, upper, categories = math.nan, math.nan, list_ranks(lower, upper, column)
        branches.append(Branch(child, lower, upper, categories, is_default, is_default and has_others))
    return branches


def list_ranks(lower: float, upper: float, column: ColumnType) -> tuple[int, ...]:
    """The indices of the ordered categories that lie within a branch's limits."""
    ranks = np.arange(len(column.levels))
    is_above, is_below = ~(ranks <= lower), ranks <= upper
    return tuple(ranks[is_above | is_below if lower > upper else is_above & is_below].tolist())
