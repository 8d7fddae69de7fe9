"""A split as a list of branches, whichever way the tree stores it. Whatever describes a tree reads this."""

import math
from typing import NamedTuple

import numpy as np

from fasttree._data.schema import ColumnType
from fasttree._tree.tree import Tree


class Branch(NamedTuple):
    """The values that lead to `child`. Those that no branch of a split takes follow `Tree.unmatched`."""

    child: int
    # As in `Branches`: `lower < x <= upper`. A NaN `lower` is no limit, a NaN `upper` takes no number, and
    # `lower > upper` takes what lies outside them.
    lower: float
    upper: float
    levels: tuple[int, ...]
    takes_missing: bool
    takes_other_levels: bool  # Those that no branch lists, seen in training or not.


def list_branches(tree: Tree, node: int) -> list[Branch]:
    """In the order of the children. Empty for a leaf."""
    children = tree.children(node)
    if tree.branches is not None:
        limits = [(float(tree.branches.lower[c]), float(tree.branches.upper[c])) for c in children]
        takes_missing = [bool(tree.branches.takes_missing[child]) for child in children]
    elif children:
        threshold, goes_left = float(tree.threshold[node]), bool(tree.missing_go_to_left[node])
        above = (threshold, math.inf) if threshold < math.inf else (math.nan, math.nan)
        limits, takes_missing = [(math.nan, threshold), above], [goes_left, not goes_left]
    else:
        return []
    has_others = tree.unmatched == "missing" and all(math.isnan(upper) for _, upper in limits)
    return [
        Branch(
            child,
            lower,
            upper,
            tuple(tree.levels[tree.level_offsets[child] : tree.level_offsets[child + 1]].tolist()),
            is_default,
            is_default and has_others,
        )
        for child, (lower, upper), is_default in zip(children, limits, takes_missing, strict=True)
    ]


def list_sets(tree: Tree, node: int, column: ColumnType | None) -> list[Branch]:
    """As `list_branches`, but the branches that cut an ordered column list their categories instead."""
    branches = list_branches(tree, node)
    if column is None or not column.is_cut:
        return branches
    return [
        branch._replace(lower=math.nan, upper=math.nan, levels=list_ranks(branch.lower, branch.upper, column))
        for branch in branches
    ]


def list_ranks(lower: float, upper: float, column: ColumnType) -> tuple[int, ...]:
    """The indices of the ordered categories that lie within a branch's limits."""
    ranks = np.arange(len(column.levels))
    is_above, is_below = ~(ranks <= lower), ranks <= upper
    return tuple(ranks[is_above | is_below if lower > upper else is_above & is_below].tolist())
