"""A model over only the columns that it uses, which of a wide table are few."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fasttree._export.subject import Labels
from fasttree._tree.tree import Tree


class Narrowed(NamedTuple):
    trees: list[Tree]
    labels: Labels
    sources: list[int]  # Each column's position in the training table. They ascend.


def check_columns(columns: Any) -> None:
    if not isinstance(columns, str) or columns not in ("all", "used"):
        raise ValueError(f"columns must be 'all' or 'used', got {columns!r}.")


def drop_unused_columns(trees: Sequence[Tree], labels: Labels) -> Narrowed:
    """Trees without a split keep the first column, since C and ONNX have no rows of nothing."""
    used = np.unique(np.concatenate([tree.feature[~tree.is_leaf] for tree in trees]))
    sources = used.tolist() or [0]
    renumbered = [
        replace(
            tree,
            n_features=len(sources),
            feature=np.where(tree.is_leaf, tree.feature, used.searchsorted(tree.feature)),
        )
        for tree in trees
    ]
    names, types = [labels.columns[j] for j in sources], tuple(labels.types[j] for j in sources)
    return Narrowed(renumbered, labels._replace(columns=names, types=types), sources)
