"""What prediction and exports take for granted about a tree, beyond its nodes forming one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._storage.attributes import Outline
from fasttree._storage.records import require
from fasttree._tree.tree import Branches, Tree

# A column of dates or durations holds 64-bit counts of seconds, or of something shorter.
MAX_SECONDS = 2.0**63


def check_tree(tree: Tree, outline: Outline) -> None:
    require(tree.weighted_n_node_samples[0] < np.inf, "a node has an impossible weight")
    for output, n_classes in enumerate(outline.n_classes.tolist() if tree.n_outputs > 1 else []):
        require(
            not tree.value[:, output, n_classes:].any(), "a node has a share for a class that is not there"
        )

    splits = np.flatnonzero(tree.children_left >= 0)
    features = tree.feature[splits]
    if tree.branches is None:
        thresholds = tree.threshold[splits]
        is_right = np.array_equal(np.isnan(thresholds), outline.is_nominal[features])
        require(is_right, "a split does not suit the kind of its column")
        if outline.is_time.any():
            _check_times(thresholds[outline.is_time[features]])
    else:
        _check_branches(tree, tree.branches, splits, outline)
    if len(tree.levels):
        owners = np.repeat(tree.parent, np.diff(tree.level_offsets))
        require(
            (tree.levels < (outline.n_levels * outline.is_nominal)[tree.feature[owners]]).all(),
            "a split has an unknown level",
        )
        if tree.branches is not None:
            keys = np.sort(owners << 32 | tree.levels)
            require((keys[1:] != keys[:-1]).all(), "two branches of a split take the same level")


def _check_times(limits: NDArray[np.float64]) -> None:
    require(
        not ((np.abs(limits) > MAX_SECONDS) & (limits != np.inf)).any(), "a split is at an impossible time"
    )


def _check_branches(tree: Tree, branches: Branches, splits: NDArray[np.intp], outline: Outline) -> None:
    parents, lower, upper = branches.parent[1:], branches.lower[1:], branches.upper[1:]

    def add_up(by_node: NDArray[np.bool_] | NDArray[np.float64]) -> NDArray[Any]:
        return np.bincount(parents, by_node[1:], tree.node_count)[splits]

    require((np.bincount(parents, minlength=tree.node_count) != 1).all(), "a split has one branch")
    allowed = {"missing": (1,), "stop": (0, 1), "blend": (0,)}[branches.unmatched]
    require(np.isin(add_up(branches.takes_missing), allowed).all(), "a split sends missing values astray")
    totals = add_up(tree.weighted_n_node_samples)
    require(((totals > 0) & (totals < np.inf)).all(), "a split's branches have an impossible weight")

    features, has_range = tree.feature[parents], ~np.isnan(upper)
    is_wrong = (has_range & outline.is_nominal[features]) | (~has_range & ~np.isnan(lower))
    require(not is_wrong.any(), "a split does not suit the kind of its column")
    is_time = outline.is_time[features]
    _check_times(np.append(lower[is_time], upper[is_time]))
    require(not (lower == np.inf).any(), "a branch starts at infinity")

    # A branch that takes what lies outside an interval is two ranges. Taken by upper end, none may start
    # below the end of the one before.
    is_outer = lower > upper
    owners = np.append(parents[has_range], parents[is_outer])
    starts = np.append(np.where(is_outer, np.nan, lower)[has_range], lower[is_outer])
    ends = np.append(upper[has_range], np.full(np.count_nonzero(is_outer), np.inf))
    order = np.lexsort((ends, owners))
    follows = owners[order[1:]] == owners[order[:-1]]
    require((starts[order[1:]] >= ends[order[:-1]])[follows].all(), "two branches of a split overlap")
