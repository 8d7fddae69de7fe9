"""One column's split, in a form for people and for programs."""

import math
import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np

from fasttree._data.schema import Schema
from fasttree._export.conditions import describe_branches
from fasttree._kernels.grow.records import Log
from fasttree._tree.assembly import read_logs
from fasttree._tree.splits import Branch as Side
from fasttree._tree.splits import list_branches, list_ranks
from fasttree._tree.tree import Tree

MAX_OUTLINE_WIDTH = 70
MAX_LISTED_SIZES = 10


@dataclass(frozen=True)
class Branch:
    """The rows that one side of a split takes.

    A numeric branch takes `lower < x <= upper`, or `x > lower or x <= upper` if it is outside an interval.
    The limits are None for categories, and for a branch of missing values alone.
    """

    condition: str
    n_rows: int
    lower: float | None
    upper: float | None
    levels: tuple[Any, ...]
    takes_missing: bool  # False on every branch if the column has no missing value.


@dataclass(frozen=True, repr=False)
class Split:
    """How a column divides the rows. It prints as its branches' conditions."""

    branches: tuple[Branch, ...]

    @property
    def thresholds(self) -> tuple[float, ...]:
        """The cuts in ascending order; none for categories. A lone infinite one parts missing from known."""
        limits = {limit for branch in self.branches for limit in (branch.lower, branch.upper)}
        cuts = sorted(limit for limit in limits if limit is not None and math.isfinite(limit))
        return tuple(cuts) or ((math.inf,) if math.inf in limits else ())

    @property
    def threshold(self) -> float | None:
        """The cut, if there is exactly one."""
        cuts = self.thresholds
        return cuts[0] if len(cuts) == 1 else None

    def __str__(self) -> str:
        return " | ".join(branch.condition for branch in self.branches)

    def __repr__(self) -> str:
        return f"<Split {self}>"


def outline_split(split: Split | None, with_sizes: bool = False) -> str:
    """For a line of a table."""
    if split is None:
        return "none"
    branches = split.branches
    outline = textwrap.shorten(branches[0].condition, MAX_OUTLINE_WIDTH, placeholder=" ...")
    if len(branches) > 2:
        outline = f"{len(branches):,} branches"
    if with_sizes and len(branches) <= MAX_LISTED_SIZES:
        outline += f" ({' + '.join(f'{branch.n_rows:,}' for branch in branches)} rows)"
    return outline


def read_stump(log: Log, schema: Schema) -> Tree:
    """Its nodes have only their sizes and weights."""
    return read_logs([log], [], schema, np.ones(1, np.intp), False, "stop")


def read_split(tree: Tree, schema: Schema, has_missing: bool, node: int = 0) -> Split:
    feature = tree.feature.item(node)
    column = schema.types[feature]
    # A tree also says where values that it never saw would go. Here that is only clutter.
    sides = [
        side._replace(takes_missing=side.takes_missing and has_missing, takes_other_categories=False)
        for side in list_branches(tree, node)
    ]
    if column.is_nominal and len(sides) == 2 and not all(listed := [side.categories for side in sides]):
        # Of two sets of categories, a tree lists only the one that missing values do not join.
        others, empty = set(range(len(column.levels))).difference(*listed), listed.index(())
        sides[empty] = sides[empty]._replace(categories=tuple(sorted(others)))
    return make_split(sides, [tree.n_node_samples.item(side.child) for side in sides], schema, feature)


def make_split(sides: list[Side], sizes: list[int], schema: Schema, feature: int) -> Split:
    column = schema.types[feature]
    conditions, branches = describe_branches(sides, schema.name(feature), column), []
    for (child, lower, upper, codes, takes_missing, _), n_rows in zip(sides, sizes, strict=True):
        if column.is_cut:
            codes, upper = list_ranks(lower, upper, column), math.nan
        low, high = (None, None) if math.isnan(upper) else (-math.inf if math.isnan(lower) else lower, upper)
        categories = tuple(column.levels[code] for code in codes)
        branches.append(Branch(conditions[child], n_rows, low, high, categories, takes_missing))
    return Split(tuple(branches))
