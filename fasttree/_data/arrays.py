"""NumPy arrays, and whatever else turns into one: lists, sparse matrices, objects with `__array__`."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.columns import CELL_DTYPES, EXACT_INTEGER_LIMIT, Column
from fasttree._data.objects import read_objects, unsupported_type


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
    mask = None
    if type(array) is not np.ndarray:
        if array.dtype.kind in "OUST":
            return read_objects(title, array.tolist())  # Masked cells come out as None.
        array, mask = np.asarray(array), np.ma.getmaskarray(array)
    match array.dtype.kind:
        case "b":
            return Column(title, "boolean", array, mask)
        case "i" | "u" | "f":
            return Column(title, "number", as_cells(array), mask)
        case "m" | "M":
            array = array.astype(array.dtype.newbyteorder("="), copy=False)
            if array.dtype.kind == "m":
                return Column(title, "duration", array, mask)
            is_date = np.datetime_data(array.dtype)[0] in ("Y", "M", "W", "D")
            return Column(title, "date" if is_date else "datetime", array, mask)
        case "O" | "U" | "S" | "T":
            return read_objects(title, array.tolist())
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
        return bool((np.abs(array) >= np.float64(EXACT_INTEGER_LIMIT)).any())
    return array.dtype.kind in "USm"
