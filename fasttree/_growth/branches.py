"""Turn the segments that the kernels log into a Tree's Branches."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.schema import Schema
from fasttree._tree.tree import Branches


def add_branches(arrays: dict[str, Any], schema: Schema, stops_unmatched: bool) -> None:
    """Replace "segments" among a Tree's fields by "branches", and complete its thresholds and levels."""
    parent, takes_missing, segments = arrays.pop("segments")
    threshold, left, right = arrays["threshold"], arrays["children_left"], arrays["children_right"]
    lower, upper = np.full((2, len(parent)), np.nan)

    plain = np.flatnonzero((left >= 0) & ~np.isnan(threshold))
    upper[left[plain]] = threshold[plain]
    plain = plain[threshold[plain] < np.inf]
    lower[right[plain]], upper[right[plain]] = threshold[plain], np.inf

    nodes = segments[:, 0].astype(np.int64)
    is_nominal = np.array([column.is_nominal for column in schema.types])
    is_level = is_nominal[arrays["feature"][parent[nodes]]]
    # The two segments outside an interval so come out with lower > upper.
    np.fmax.at(lower, nodes[~is_level], segments[~is_level, 1])
    np.fmin.at(upper, nodes[~is_level], segments[~is_level, 2])
    threshold[left >= 0] = upper[left[left >= 0]]

    owners = np.append(np.repeat(np.arange(len(parent)), np.diff(arrays["level_offsets"])), nodes[is_level])
    levels = np.append(arrays["levels"], segments[is_level, 2].astype(np.uint32))
    for feature in schema.non_numeric_columns:
        if (column := schema.types[feature]).is_ordered and column.is_nominal:
            is_own = arrays["feature"][parent[owners]] == feature
            filled = _fill_gaps(owners[is_own], levels[is_own], parent, len(column.levels))
            owners, levels = np.append(owners[~is_own], filled[0]), np.append(levels[~is_own], filled[1])
    arrays["levels"] = levels[owners.argsort(kind="stable")]
    arrays["level_offsets"] = np.append(0, np.bincount(owners, minlength=len(parent)).cumsum())
    arrays["branches"] = Branches(
        parent, lower, upper, takes_missing, "stop" if stops_unmatched else "missing"
    )


def _fill_gaps(
    children: NDArray[Any], levels: NDArray[Any], parent: NDArray[Any], n_levels: int
) -> tuple[NDArray[Any], NDArray[Any]]:
    """An ordered category that a split did not see joins the nearest that it did; at a tie, the lower."""
    if not len(children):
        return children, levels
    order = np.lexsort((levels, parent[children]))
    children, levels = children[order], levels[order].astype(np.int64)
    is_last = np.append(np.diff(parent[children]) != 0, True)
    stops = np.where(is_last, n_levels, (levels + np.roll(levels, -1)) // 2 + 1)
    starts = np.where(np.roll(is_last, 1), 0, np.roll(stops, 1))
    return children.repeat(stops - starts), np.tile(np.arange(n_levels, dtype=np.uint32), is_last.sum())
