"""NumPy arrays and lists as columns. The type of a column of Python objects is found from its values."""

import datetime as dt
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from itertools import chain, count
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.reading.columns import CELL_DTYPES, EXACT_INTEGER_LIMIT, Column
from fasttree._data.schema import Kind

TEXT_PROBE_ROWS = 32  # One string makes a column categorical, and the first rows nearly always hold one.

# In order, because bool and timedelta64 count as integers and a datetime counts as a date.
_KINDS: tuple[tuple[tuple[type, ...], Kind], ...] = (
    ((str, bytes), "category"),
    ((bool, np.bool_), "boolean"),
    ((dt.timedelta, np.timedelta64), "duration"),
    ((Real, Decimal), "number"),
    ((dt.datetime, np.datetime64), "datetime"),
    ((dt.date,), "date"),
    ((dt.time,), "time"),
)
# Kinds that share a scale, so that one can stand in for the other.
WIDER_KIND: dict[Kind, Kind] = {"boolean": "number", "date": "datetime"}
# By name, so that pandas need not be imported.
_MISSING_TYPE_NAMES = frozenset({"NoneType", "NAType", "NaTType", "MaskedConstant"})


def as_array(data: Any, title: str) -> NDArray[Any]:
    """A plain or masked array of any shape, with the values as they were given."""
    if isinstance(data, np.ndarray):
        if type(data) is not np.ndarray and np.ma.is_masked(data):  # In this order, np.ma loads only on need.
            return np.ma.masked_array(np.asarray(data), np.ma.getmask(data))
        return np.asarray(data)
    if hasattr(data, "toarray"):  # Such as a sparse y. A sparse X does not come this way.
        return np.asarray(data.toarray())
    is_list = isinstance(data, Sequence) and not isinstance(data, str | bytes)
    try:
        if is_list and holds_text(data):  # NumPy would give every cell the width of the longest.
            return _as_objects(data)
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{title} must have rows of equal length, with one value in each cell.") from error
    return np.array(data, dtype=object) if is_list and _may_be_coerced(array) else array


def as_cells(array: NDArray[Any]) -> NDArray[Any]:
    """An array of real numbers in a type that the kernels read, copied only if it must be."""
    if array.dtype in CELL_DTYPES and array.flags.aligned:
        return array
    dtype = array.dtype.newbyteorder("=")
    if dtype not in CELL_DTYPES:
        dtype = np.dtype(np.float32 if dtype == np.float16 else np.float64)
    return array.astype(dtype)


def read_array(title: str, array: NDArray[Any]) -> Column:
    """One column from a 1-D array."""
    kind, mask = array.dtype.kind, None
    if kind in "OUST":
        return read_objects(title, array.tolist())  # Masked cells come out as None.
    if type(array) is not np.ndarray:
        array, mask = np.asarray(array), np.ma.getmaskarray(array)
    match kind:
        case "b":
            return Column(title, "boolean", array, mask)
        case "i" | "u" | "f":
            return Column(title, "number", as_cells(array), mask)
        case "m" | "M":
            array = array.astype(array.dtype.newbyteorder("="), copy=False)
            if kind == "m":
                return Column(title, "duration", array, mask)
            is_date = np.datetime_data(array.dtype)[0] in ("Y", "M", "W", "D")
            return Column(title, "date" if is_date else "datetime", array, mask)
    raise unsupported_type(title, str(array.dtype))


def holds_text(values: Sequence[Any]) -> bool:
    """Among the values or, if they are rows, in their cells."""
    if values and type(values[0]) in (list, tuple) and set(map(type, values[0])) <= {float, int}:
        # Adding numbers up is several times quicker than asking for their types.
        with suppress(TypeError, OverflowError), np.errstate(all="ignore"):
            sum(map(sum, values))
            return False
    types = set(map(type, values))
    if types == {np.ndarray}:
        return any(row.dtype.kind in "US" for row in values)
    if row_types := {own for own in types if hasattr(own, "__len__") and not issubclass(own, str | bytes)}:
        rows = (row for row in values if type(row) in row_types and getattr(row, "ndim", 1) > 0)
        types |= set(map(type, chain.from_iterable(values if row_types == types <= {list, tuple} else rows)))
    return any(issubclass(own, str | bytes) for own in types)


def _as_objects(values: Sequence[Any]) -> NDArray[Any]:
    array = np.array(values, dtype=object)
    if any(issubclass(own, list | tuple | np.ndarray) for own in set(map(type, array.flat))):
        raise ValueError("The rows are ragged.")
    return array


def _may_be_coerced(array: NDArray[Any]) -> bool:
    """Whether NumPy, to give a list one type, may have made text or times of numbers, or rounded them."""
    if array.dtype.kind == "f":
        return bool(np.count_nonzero(np.abs(array) >= np.float64(EXACT_INTEGER_LIMIT)))
    return array.dtype.kind in "USm"


@lru_cache
def kind_of_type(value_type: type) -> Kind | None:
    if value_type.__name__ == "Period" and hasattr(value_type, "start_time"):  # As in pandas.
        return "datetime"
    if is_interval(value_type):
        return "category"
    return next((kind for bases, kind in _KINDS if issubclass(value_type, bases)), None)


def is_interval(value_type: type) -> bool:
    """Such as pandas.cut gives. Its text stands for it, so that a model loads without pandas."""
    return value_type.__name__ == "Interval" and hasattr(value_type, "closed")


def is_missing(value: Any) -> bool:
    # The comparison may give an array, for a cell that holds one.
    return type(value).__name__ in _MISSING_TYPE_NAMES or (
        kind_of_type(type(value)) is not None and bool(value != value)  # type: ignore[arg-type]
    )


def starts_with_text(values: list[Any] | NDArray[Any]) -> bool:
    return any(isinstance(value, str) for value in values[:TEXT_PROBE_ROWS])


def kinds_of(title: str, values: list[Any]) -> set[Kind]:
    """The kinds among the values, NaN counting as a number. A value of any other type is refused."""
    kinds: set[Kind] = set()
    for value_type in set(map(type, values)):
        if value_type.__name__ in _MISSING_TYPE_NAMES:
            continue
        if kind := kind_of_type(value_type):
            kinds.add(kind)
        else:
            raise unsupported_type(title, value_type.__name__)
    return kinds


def unsupported_type(title: str, type_name: str) -> Exception:
    # scikit-learn's checks look for these error types and phrases.
    if type_name.startswith("complex"):
        return ValueError(f"Complex data not supported: {title} holds {type_name} values.")
    return TypeError(
        f"{title} holds {type_name} values, but each cell of the argument must be a string, a number, "
        "a boolean, a date, a time or a duration."
    )


def read_objects(title: str, values: list[Any]) -> Column:
    if starts_with_text(values):
        return _read_category(title, values)
    kinds = kinds_of(title, values)
    present, mask = values, None
    if not set(map(type, values)) <= {bool, int, float} or kinds != {"number"}:
        mask = np.fromiter(map(is_missing, values), bool, len(values))
        present = [value for value, missing in zip(values, mask.tolist(), strict=True) if not missing]
        kinds = kinds_of(title, present)
    if len(kinds) > 1:
        kinds = {WIDER_KIND.get(kind, kind) for kind in kinds}
    if not kinds or "category" in kinds:
        return _read_category(title, values)
    if len(kinds) > 1:
        raise TypeError(f"{title} mixes {' and '.join(sorted(kinds))} values.")

    kind = kinds.pop()
    time_zone = None
    if kind == "boolean":
        array = np.array(present, dtype=bool)
    elif kind == "number":
        array = _number_array(title, present)
    else:
        array = np.array([to_numpy_time(value) for value in present])
        if kind == "datetime":
            time_zone = find_zone(title, present)
    if mask is not None and len(present) < len(values):
        spread = np.zeros(len(values), array.dtype)
        spread[~mask] = array
        array = spread
    return Column(title, kind, array, mask, time_zone=time_zone)


def find_zone(title: str, moments: list[Any]) -> str | None:
    """The time zone of the first of some dates or datetimes. All must have one, or none."""
    zones = [getattr(moment, "tzinfo", None) for moment in moments]
    if len({zone is None for zone in zones}) > 1:
        raise ValueError(f"{title} mixes times that have a time zone with times that have none.")
    return None if zones[0] is None else str(zones[0])


def to_numpy_time(value: Any) -> Any:
    """A date, datetime, time or duration as datetime64 (in UTC) or timedelta64."""
    if isinstance(value, np.generic):
        return value
    if hasattr(value, "start_time"):
        value = value.start_time
    if hasattr(value, "to_numpy"):  # pandas' scalars keep their nanoseconds this way.
        return value.to_numpy()
    if isinstance(value, dt.datetime):
        return np.datetime64(value.replace(tzinfo=None)) - np.timedelta64(value.utcoffset() or dt.timedelta())
    if isinstance(value, dt.date):
        return np.datetime64(value)
    if isinstance(value, dt.time):
        value = dt.datetime.combine(dt.date.min, value, tzinfo=None) - dt.datetime.min
    return np.timedelta64(value)


def _number_array(title: str, numbers: list[Any]) -> NDArray[Any]:
    try:
        floats = np.array(numbers, dtype=np.float64)
    except OverflowError:
        raise ValueError(f"{title} holds a number that is too large for float64.") from None
    if (np.abs(floats) >= EXACT_INTEGER_LIMIT).any():
        # Python compares integers with floats exactly; NumPy's scalars round first.
        return np.array([n.item() if isinstance(n, np.generic) else n for n in numbers], dtype=object)
    if all(issubclass(number_type, Integral) for number_type in set(map(type, numbers))):
        return floats.astype(np.int64)
    return floats


def _read_category(title: str, values: list[Any]) -> Column:
    code_of: defaultdict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(code_of.__getitem__, values), np.intp, len(values))
    except TypeError:
        kinds_of(title, values)  # Names the type that cannot be hashed.
        return Column(title, "category", np.arange(len(values)), dictionary=values)
    dictionary = list(code_of)
    kinds_of(title, dictionary)
    return Column(title, "category", codes, dictionary=dictionary)
