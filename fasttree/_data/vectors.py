"""An argument with one value per row, such as y or sample_weight, in any container."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.arrays import as_array, read_array
from fasttree._data.categories import as_values, learn_levels
from fasttree._data.columns import Column, to_numbers


def read_vector(title: str, data: Any) -> Column:
    """Read a series, a frame of one column, or an array of shape (n,) or (n, 1)."""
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


def _check_shape(title: str, shape: tuple[int, ...]) -> None:
    if not shape or shape[1:] not in ((), (1,)):
        raise ValueError(f"{title} should be a 1d array with one value per row, but its shape is {shape}.")
