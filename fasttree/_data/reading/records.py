"""Tables made of dicts: one row, a list of rows, or a dict of columns."""

import datetime as dt
import math
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.reading.arrays import read_objects
from fasttree._data.reading.columns import Column, count_seconds
from fasttree._data.reading.frames import Frame
from fasttree._data.reading.vectors import read_vector, warn_if_reordered
from fasttree._data.schema import ColumnType, Schema
from fasttree._data.spellings import to_number

_PLAIN_NUMBERS = frozenset({float, int, bool, np.float64, np.float32, np.int64, np.int32, np.bool_})
_EPOCH = dt.datetime(1970, 1, 1)
_ZONED_EPOCH = _EPOCH.replace(tzinfo=dt.UTC)
_MICROSECOND = dt.timedelta(microseconds=1)
_NANOSECOND_YEARS = range(1678, 2262)  # Those that 64 bits of nanoseconds cover.


def is_records(X: Any) -> bool:
    """Whether it is a dict, or a list of them."""
    return isinstance(X[0] if isinstance(X, list | tuple) and X else X, Mapping)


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
    return Frame(X, (len(X[first]), len(keys)), keys, lambda position: X[keys[position]], _read_column)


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

    return Frame(rows, (len(rows), len(keys)), keys, get_values, read_objects)


def read_row(row: dict[Any, Any], schema: Schema) -> NDArray[np.float64] | None:
    """A quick way for one row. None if a cell needs the general reader, as an absent or faulty one does."""
    cells: list[Any] = []
    for name, column, indices in schema.row_plan:
        value = row.get(name, ...)
        value_type = type(value)
        if indices is None:
            if value_type not in _PLAIN_NUMBERS:
                value = _read_cell(value, column)
        elif value_type is str or value_type is int or value_type is bool:
            value = indices.get(value)
            if value is None:
                value = _read_cell(row[name], column)
        else:
            value = _read_cell(value, column)
        if value is None:
            return None
        cells.append(value)
    try:
        return np.fromiter(cells, np.float64, len(cells))[None]
    except OverflowError:
        return None


def _read_cell(value: Any, column: ColumnType) -> float | None:
    if value is None or (type(value) in _PLAIN_NUMBERS and value != value):
        return math.nan
    if column.kind == "category":
        if not isinstance(value, str):
            return column.category_indices.get(value) if type(value) is float else None
        if value in column.category_indices:
            return column.category_indices[value]
        # Only an interval or a number can be another spelling of text.
        is_new = (
            column.category_types == {str} and not value.endswith((")", "]")) and to_number(value) is None
        )
        return column.unseen_cell if is_new else None
    if column.is_text:
        return to_number(value)
    if column.kind in ("date", "datetime") and isinstance(value, dt.date):
        return _read_moment(value, column.time_zone is not None)
    return None


def _read_moment(value: Any, needs_zone: bool) -> float | None:
    if type(value) is dt.date:
        value = dt.datetime.combine(value, dt.time.min)
    if (value.tzinfo is not None) != needs_zone:
        return None
    if type(value) is dt.datetime:
        return count_seconds((value - (_ZONED_EPOCH if needs_zone else _EPOCH)) // _MICROSECOND, "us")
    if type(value).__name__ == "Timestamp" and value.year in _NANOSECOND_YEARS:  # pandas's
        return count_seconds(value.value, "ns")
    return None
