"""Tables made of dicts: one row, a list of rows, or a dict of columns."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from fasttree._data.columns import Column
from fasttree._data.frames import Frame
from fasttree._data.indexes import warn_if_reordered
from fasttree._data.objects import read_objects
from fasttree._data.vectors import read_vector


def open_records(X: Any, wanted: Sequence[str] | None = None) -> Frame:
    """Given the names that are `wanted`, other keys may hold anything."""
    if not isinstance(X, Mapping):
        return _open_rows(X)
    names = set(wanted or ())
    keys = [key for key in X if str(key) in names] or list(X)
    lengths = {key: _measure(key, X[key]) for key in keys}
    if set(lengths.values()) <= {None}:
        return _open_rows([X])
    first = max(keys, key=lambda key: lengths[key] is not None)
    for key, length in lengths.items():
        if length != lengths[first]:
            raise ValueError(
                f"X has {lengths[first]} value(s) for {first!r}, but "
                f"{'a lone value' if length is None else length} for {key!r}."
            )
    warn_if_reordered({f"column {key!r}": X[key] for key in keys})
    return Frame(X, keys, len(X[first]), lambda position: X[keys[position]], _read_column)


def _measure(key: Any, values: Any) -> int | None:
    """None for a single value."""
    if isinstance(values, Mapping):
        raise TypeError(f"X holds a dict for {key!r}. It must hold one value, or a list of them.")
    is_single = isinstance(values, str | bytes) or getattr(values, "ndim", 1) == 0
    return len(values) if hasattr(values, "__len__") and not is_single else None


def _read_column(title: str, values: Any) -> Column:
    return read_objects(title, list(values)) if type(values) in (list, tuple) else read_vector(title, values)


def _open_rows(rows: Sequence[Any]) -> Frame:
    for number, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise TypeError(f"Row 0 of X is a dict, but row {number} is a {type(row).__name__}.")
    keys = list(dict.fromkeys(chain.from_iterable(rows)))

    def get_values(position: int) -> list[Any]:
        key = keys[position]
        values = [row[key] for row in rows if key in row]
        if len(values) < len(rows):
            number = next(number for number, row in enumerate(rows) if key not in row)
            raise ValueError(f"Row {number} of X lacks {key!r}. Give None for a value that is missing.")
        return values

    return Frame(rows, keys, len(rows), get_values, read_objects)
