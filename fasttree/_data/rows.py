"""One row as a dict, read in a few microseconds."""

import datetime as dt
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.columns import count_seconds
from fasttree._data.numerals import to_number
from fasttree._data.schema import ColumnType, Schema

_PLAIN_NUMBERS = frozenset({float, int, bool, np.float64, np.float32, np.int64, np.int32, np.bool_})
_EPOCH = dt.datetime(1970, 1, 1)
_ZONED_EPOCH = _EPOCH.replace(tzinfo=dt.UTC)
_MICROSECOND = dt.timedelta(microseconds=1)
_NANOSECOND_YEARS = range(1678, 2262)  # Those that 64 bits of nanoseconds cover.


def read_row(row: dict[Any, Any], schema: Schema) -> NDArray[np.float64] | None:
    """None if any cell needs the general reader, as an absent or faulty one does."""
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
            return column.level_indices.get(value) if type(value) is float else None
        if value in column.level_indices:
            return column.level_indices[value]
        # Only an interval or a number can be another spelling of text.
        is_new = column.level_types == {str} and not value.endswith((")", "]")) and to_number(value) is None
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
