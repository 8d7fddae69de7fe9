"""Rows are paired by position. pandas pairs them by label, so its users are told where the two differ."""

import sys
import warnings
from collections.abc import Mapping
from typing import Any


def find_index(data: Any) -> Any:
    """The index of a pandas frame or series. None for anything else."""
    pandas = sys.modules.get("pandas")
    return data.index if pandas and isinstance(data, pandas.DataFrame | pandas.Series) else None


def warn_if_reordered(arguments: Mapping[str, Any], first: tuple[str, Any] | None = None) -> None:
    """`first` is a name and an index that stand for an argument that is no longer at hand."""
    found = [*([first] if first else []), *((name, find_index(own)) for name, own in arguments.items())]
    indexes = [(name, index) for name, index in found if index is not None]
    for name, index in indexes[1:]:
        model = indexes[0][1]
        is_comparable = len(index) == len(model) and index.nlevels == model.nlevels
        if is_comparable and not index.equals(model) and index.isin(model).all() and model.isin(index).all():
            warn_of_order(indexes[0][0], name)


def warn_of_order(first: str, other: str) -> None:
    warnings.warn(
        f"The index of {other} has the same labels as the index of {first}, in another order. "
        "Rows are paired by position. To pair them by label, reorder one with .loc[other.index].",
        UserWarning,
        stacklevel=_count_own_frames(),
    )


def _count_own_frames() -> int:
    """The stack level of the user's call, which lies at another depth for each method."""
    level, frame = 1, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("fasttree."):
        level, frame = level + 1, frame.f_back
    return level
