"""One column's split, in a form for people and for programs."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fasttree._data.schema import ColumnType, Schema
from fasttree._export.conditions import describe_split
from fasttree._growth.branches import add_branches
from fasttree._kernels.growth.records import Log, assemble
from fasttree._tree.splits import list_ranks
from fasttree._tree.tree import Tree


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


def read_split(log: Log, name: str, column: ColumnType, has_missing: bool) -> Split:
    """From the log of a stump."""
    arrays = assemble([log], [], 1, True)
    arrays["feature"][0], arrays["value"] = 0, arrays["value"][:, None]
    add_branches(arrays, Schema((column,)), stops_unmatched=True)
    branches = arrays["branches"]
    if column.is_nominal and not np.diff(arrays["level_offsets"])[1:].all():
        _list_other_levels(arrays, len(column.levels))
    # A tree also says where values that it never saw would go. Here that is only clutter.
    arrays["branches"] = branches = replace(branches, takes_missing=branches.takes_missing & has_missing)
    stump = Tree(1, np.ones(1, np.intp), **arrays)

    def read_branch(child: int, condition: str) -> Branch:
        lower, upper = float(branches.lower[child]), float(branches.upper[child])
        codes = stump.levels[stump.level_offsets[child] : stump.level_offsets[child + 1]]
        if column.is_cut:
            codes, lower, upper = np.array(list_ranks(lower, upper, column)), math.nan, math.nan
        return Branch(
            condition,
            int(stump.n_node_samples[child]),
            None if math.isnan(upper) else -math.inf if math.isnan(lower) else lower,
            None if math.isnan(upper) else upper,
            tuple(column.levels[code] for code in codes.tolist()),
            bool(branches.takes_missing[child]),
        )

    return Split(tuple(read_branch(*described) for described in describe_split(stump, 0, [name], [column])))


def _list_other_levels(arrays: dict[str, Any], n_levels: int) -> None:
    """Of two sets of categories, a tree lists only the one that missing values do not join."""
    listed, offsets = arrays["levels"], arrays["level_offsets"]
    if len(offsets) != 4:
        return
    others = np.setdiff1d(np.arange(n_levels, dtype=np.uint32), listed)
    first, second = (listed, others) if offsets[2] else (others, listed)
    arrays["levels"], arrays["level_offsets"] = (
        np.append(first, second),
        np.array([0, 0, len(first), n_levels]),
    )
