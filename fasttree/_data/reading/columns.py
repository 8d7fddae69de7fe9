"""One column with its exact values, whichever container it came from, and its conversion to numbers."""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.schema import Kind

CELL_DTYPES = frozenset(np.dtype(code) for code in "?bBhHiIlLqQfd")
EXACT_INTEGER_LIMIT = 2**53  # float64 holds every integer up to here.
FLOAT32_INTEGER_LIMIT = 2**24  # And float32 up to here.
TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9, "ps": 10**12, "fs": 10**15, "as": 10**18}
_SHORT_SECONDS = EXACT_INTEGER_LIMIT // TICKS_PER_SECOND["ns"]
MISSING_CODE = -1  # As an index it picks the last entry, so a look-up table keeps its missing value there.


class Column(NamedTuple):
    """A column before anything is rounded, so that large integers can still be told apart.

    `values` holds numbers of a type in `CELL_DTYPES` (Python numbers where none is wide enough), datetime64
    or timedelta64. For a categorical column it holds indices into `dictionary`, or `MISSING_CODE`.
    """

    title: str  # How an error refers to it: "Column 'age'", "y".
    kind: Kind
    values: NDArray[Any]
    mask: NDArray[np.bool_] | None = None  # Rows that are missing whatever `values` holds.
    dictionary: list[Any] | None = None  # In any order; entries may be unused, repeated or missing.
    time_zone: str | None = None


@dataclass(frozen=True)
class Vectors:
    """An argument such as y, read but not yet taken for labels or numbers. It can stand in for y."""

    columns: list[Column]
    declared: list[Any]  # The categories that the first one's type declared.
    is_shuffled: bool = False  # Its rows came in an order that their source does not repeat.

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.columns[0].values), len(self.columns)


def find_missing(column: Column) -> NDArray[np.bool_]:
    """The missing rows of a column that is not categorical."""
    missing: NDArray[np.bool_] = column.values != column.values
    return missing if column.mask is None else missing | column.mask


def to_numbers(column: Column) -> NDArray[Any]:
    """The cells of a column that is not categorical, without a copy where they fit already."""
    values = column.values
    if values.dtype.kind in "mM":
        values = _to_seconds(values)
    elif values.dtype.kind == "O":
        values = values.astype(np.float64)
    if column.mask is None or not column.mask.any():
        return values
    return np.where(column.mask, np.float32(np.nan), values)


def count_seconds(ticks: int, unit: str) -> float:
    """What `to_numbers` gives for one time, to the last bit."""
    per_second = TICKS_PER_SECOND[unit]
    whole, rest = divmod(ticks, per_second)
    return ticks / per_second if abs(whole) < _SHORT_SECONDS else whole + rest / per_second


def is_blank(cells: NDArray[Any]) -> bool:
    """Whether every cell is missing. The first usually settles it."""
    return bool(cells[0] != cells[0] and np.isnan(cells).all())


def may_merge(values: NDArray[Any]) -> bool:
    """A cheap test that is true of every array with distinct values that float64 cannot tell apart."""
    if values.dtype.kind in "iu" and values.itemsize == 8:
        return bool(values.max() > EXACT_INTEGER_LIMIT or values.min() < -EXACT_INTEGER_LIMIT)
    if values.dtype.kind in "mM":
        largest = np.fmax.reduce(
            np.abs(_to_seconds(np.array([np.fmin.reduce(values), np.fmax.reduce(values)])))
        )
        return bool(np.spacing(largest) * TICKS_PER_SECOND.get(np.datetime_data(values.dtype)[0], 1) > 1)
    return values.dtype.kind == "O"


def warn_if_merged(column: Column, numbers: NDArray[Any]) -> None:
    """Warn when `numbers`, read as float64, has fewer distinct values than the column that it came from."""
    if not may_merge(column.values):
        return
    present = ~find_missing(column)
    n_merged = _count_steps(column.values[present]) - _count_steps(numbers[present].astype(np.float64))
    if n_merged:
        warnings.warn(
            f"{column.title} has {n_merged} distinct value(s) that float64 cannot tell from a neighbour, so "
            "no split can separate them. Subtract an offset from the column first.",
            UserWarning,
            stacklevel=2,
        )


def _count_steps(values: NDArray[Any]) -> int:
    ordered = np.sort(values.view(np.int64) if values.dtype.kind in "mM" else values)
    return int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def _to_seconds(values: NDArray[Any]) -> NDArray[np.float64]:
    unit = np.datetime_data(values.dtype)[0]
    if unit not in TICKS_PER_SECOND:
        unit = "s"
    ticks = values.astype(f"{values.dtype.kind}8[{unit}]", copy=False).view(np.int64)
    # Whole seconds and the fraction are each the same number in every unit; the count of ticks, once
    # rounded to float64, is not.
    whole, rest = np.divmod(ticks, TICKS_PER_SECOND[unit])
    seconds: NDArray[np.float64] = whole + rest / TICKS_PER_SECOND[unit]
    if TICKS_PER_SECOND[unit] <= TICKS_PER_SECOND["ns"]:
        # Near zero that sum rounds twice, and cancels if negative, while the count is exact.
        is_short = np.abs(whole) < _SHORT_SECONDS
        np.divide(ticks, TICKS_PER_SECOND[unit], out=seconds, where=is_short)
    seconds[np.isnat(values)] = np.nan
    return seconds
