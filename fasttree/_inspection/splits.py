"""One column's split, in a form for people and for programs."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fasttree._data.schema import Schema
from fasttree._export.conditions import describe_branches
from fasttree._kernels.grow.records import Log
from fasttree._tree.assembly import read_logs
from fasttree._tree.splits import list_branches, list_ranks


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


def read_split(log: Log, schema: Schema, feature: int, has_missing: bool) -> Split:
    """From the log of a stump."""
    stump, column = read_logs([log], [], schema, np.ones(1, np.intp), False, "stop"), schema.types[feature]
    # A tree also says where values that it never saw would go. Here that is only clutter.
    sides = [
        side._replace(takes_missing=side.takes_missing and has_missing) for side in list_branches(stump, 0)
    ]
    if column.is_nominal and len(sides) == 2 and not all(listed := [side.categories for side in sides]):
        # Of two sets of categories, a tree lists only the one that missing values do not join.
        others, empty = set(range(len(column.levels))).difference(*listed), listed.index(())
        sides[empty] = sides[empty]._replace(categories=tuple(sorted(others)))
    conditions, branches = describe_branches(sides, schema.name(feature), column), []
    for child, lower, upper, codes, takes_missing, _ in sides:
        if column.is_cut:
            codes, upper = list_ranks(lower, upper, column), math.nan
        low, high = (None, None) if math.isnan(upper) else (-math.inf if math.isnan(lower) else lower, upper)
        categories, n_rows = tuple(column.levels[code] for code in codes), int(stump.n_node_samples[child])
        branches.append(Branch(conditions[child], n_rows, low, high, categories, takes_missing))
    return Split(tuple(branches))
