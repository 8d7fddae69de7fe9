"""Turn the segments that the kernels log into a Tree's Branches."""

from typing import Any

import numpy as np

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
    is_category = np.array([column.kind == "category" for column in schema.types])
    is_level = is_category[arrays["feature"][parent[nodes]]]
    # The two segments outside an interval so come out with lower > upper.
    np.fmax.at(lower, nodes[~is_level], segments[~is_level, 1])
    np.fmin.at(upper, nodes[~is_level], segments[~is_level, 2])
    threshold[left >= 0] = upper[left[left >= 0]]

    owners = np.append(np.repeat(np.arange(len(parent)), np.diff(arrays["level_offsets"])), nodes[is_level])
    levels = np.append(arrays["levels"], segments[is_level, 2].astype(np.uint32))
    arrays["levels"] = levels[owners.argsort(kind="stable")]
    arrays["level_offsets"] = np.append(0, np.bincount(owners, minlength=len(parent)).cumsum())
    arrays["branches"] = Branches(
        parent, lower, upper, takes_missing, "stop" if stops_unmatched else "missing"
    )
