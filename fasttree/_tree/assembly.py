"""Make a Tree from the logs in which the growers record their nodes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.schema import Schema
from fasttree._kernels.grow.records import Log, assemble
from fasttree._tree.tree import UNDEFINED, Tree, Unmatched


def read_logs(
    logs: list[Log],
    undone: Sequence[int],
    schema: Schema,
    n_classes: NDArray[np.intp],
    is_binary: bool,
    unmatched: Unmatched = "missing",
    class_order: NDArray[np.intp] | None = None,
) -> Tree:
    """The root opens the first log, and the records in `undone` become leaves again.

    A log numbers a node's values through all outputs. A numeric output has one in `n_classes`.
    """
    sizes = n_classes.tolist()
    arrays = assemble(logs, undone, sum(sizes), None if is_binary else schema.nominal_flags)
    values = arrays.pop("value")
    if len(set(sizes)) > 1:
        logged, values = values, np.zeros((len(values), len(sizes), max(sizes)))
        values[:, np.arange(max(sizes)) < n_classes[:, None]] = logged
    for feature in set() if is_binary else set(arrays["feature"].tolist()) - {UNDEFINED}:
        if (column := schema.types[feature]).is_ordered and column.is_nominal:
            _add_unseen_categories(arrays, feature, len(column.levels))
    return Tree(
        len(schema.types),
        n_classes,
        **arrays,
        value=values.reshape(len(values), len(sizes), -1),
        is_binary=is_binary,
        unmatched=unmatched,
        class_order=class_order,
    )


def _add_unseen_categories(arrays: dict[str, Any], feature: int, n_categories: int) -> None:
    """An ordered category that a split did not see joins the nearest that it did; at a tie, the lower."""
    parent, categories = arrays["parent"], arrays["levels"]
    owners = np.repeat(np.arange(len(parent)), np.diff(arrays["level_offsets"]))
    if not (is_own := arrays["feature"][parent[owners]] == feature).any():
        return
    order = np.lexsort((categories[is_own], parent[owners[is_own]]))
    children, seen = owners[is_own][order], categories[is_own][order].astype(np.int64)
    is_last = np.append(np.diff(parent[children]) != 0, True)
    stops = np.where(is_last, n_categories, (seen + np.roll(seen, -1)) // 2 + 1)
    starts = np.where(np.roll(is_last, 1), 0, np.roll(stops, 1))
    owners = np.append(owners[~is_own], children.repeat(stops - starts))
    filled = np.tile(np.arange(n_categories, dtype=np.uint32), is_last.sum())
    arrays["levels"] = np.append(categories[~is_own], filled)[owners.argsort(kind="stable")]
    arrays["level_offsets"] = np.append(0, np.bincount(owners, minlength=len(parent)).cumsum())
