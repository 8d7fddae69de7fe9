"""An argument with one value per row, such as y or sample_weight, in any container."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.arrays import as_array, read_array
from fasttree._data.categories import as_category, as_values, learn_levels
from fasttree._data.columns import MISSING_CODE, Column, Vectors, to_numbers
from fasttree._data.declared import read_declarations


def read_vector(title: str, data: Any) -> Column:
    """Read a series, a frame of one column, or an array of shape (n,) or (n, 1)."""
    if isinstance(data, Vectors):
        _check_shape(title, data.shape)
        return data.columns[0]._replace(title=title)
    if not isinstance(data, np.ndarray | list | tuple):
        # These import narwhals, which arrays do not need.
        from fasttree._data.frames import as_frame
        from fasttree._data.series import find_series_reader

        if read_series := find_series_reader(data):
            return read_series(title, data)
        if frame := as_frame(data, title):
            _check_shape(title, frame.shape)
            return frame.read_column(title, 0)
    array = as_array(data, title)
    _check_shape(title, array.shape)
    return read_array(title, array.reshape(-1))


def read_floats(title: str, data: Any) -> NDArray[np.float64]:
    """A vector of numbers as contiguous float64, with NaN where missing. It may share memory with `data`."""
    column = as_values(read_vector(title, data))
    if column.kind == "category":
        if levels := learn_levels(column)[0].levels:
            raise ValueError(f"{title} must hold numbers, but it holds text such as {levels[-1]!r}.")
        return np.full(len(column.values), np.nan)
    if column.kind not in ("number", "boolean"):
        raise ValueError(f"{title} must hold numbers, but it holds {column.kind}s.")
    return np.ascontiguousarray(to_numbers(column), dtype=np.float64)


def split_columns(title: str, data: Any) -> list[Any]:
    """The columns of a frame or a matrix, each as a vector. Anything else is its own one column."""
    if isinstance(data, Vectors):
        return [Vectors([column], []) for column in data.columns]
    if isinstance(data, list | tuple):
        if not (data and isinstance(data[0], list | tuple | np.ndarray)):
            return [data]
        array = as_array(data, title)
        return list(array.T.tolist()) if array.ndim == 2 and array.size else [data]
    shape: tuple[int, ...] = getattr(data, "shape", ())
    if len(shape) != 2 or shape[1] < 2:
        return [data]
    if not isinstance(data, np.ndarray):
        from fasttree._data.frames import as_frame

        if frame := as_frame(data, title):
            return [frame.get_series(position) for position in range(shape[1])]
    return list(as_array(data, title).T)


def read_vectors(title: str, data: Any, rows: slice = slice(None)) -> Vectors:
    """A copy of some rows, so that it keeps no larger table alive."""
    columns = [read_vector(title, own) for own in split_columns(title, data)]
    return Vectors(
        [
            own._replace(
                values=own.values[rows].copy(), mask=None if own.mask is None else own.mask[rows].copy()
            )
            for own in columns
        ],
        read_declarations(data).get(0, []),
    )


def join_vectors(parts: Sequence[Vectors]) -> Vectors:
    if len({len(own.columns) for own in parts}) > 1:
        raise ValueError(f"The parts of {parts[0].columns[0].title} differ in their number of columns.")
    declared = (
        [level for own in parts for level in own.declared] if all(own.declared for own in parts) else []
    )
    columns = [_join_columns(run) for run in zip(*(own.columns for own in parts), strict=True)]
    return Vectors(columns, list(dict.fromkeys(declared)))


def _join_columns(parts: Sequence[Column]) -> Column:
    if all(own.kind == parts[0].kind != "category" for own in parts):
        masks = [np.zeros(len(own.values), bool) if own.mask is None else own.mask for own in parts]
        mask = np.concatenate(masks) if any(own.mask is not None for own in parts) else None
        return parts[0]._replace(values=np.concatenate([own.values for own in parts]), mask=mask)
    dictionary: list[Any] = []
    codes = []
    for own in map(as_category, parts):
        shifted = own.values.astype(np.int32) + len(dictionary)
        codes.append(np.where(own.values == MISSING_CODE, np.int32(MISSING_CODE), shifted))
        dictionary += own.dictionary or ()
    return Column(parts[0].title, "category", np.concatenate(codes), dictionary=dictionary)


def _check_shape(title: str, shape: tuple[int, ...]) -> None:
    if not shape or shape[1:] not in ((), (1,)):
        raise ValueError(f"{title} should be a 1d array with one value per row, but its shape is {shape}.")
