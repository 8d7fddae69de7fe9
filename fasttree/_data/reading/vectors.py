"""An argument with one value per row, such as y or sample_weight, in any container.

Rows are paired by position. pandas pairs them by label, so its users are told where the two differ.
"""

import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.reading.arrays import as_array, read_array
from fasttree._data.reading.categories import as_categorical, as_values, learn_categories
from fasttree._data.reading.columns import MISSING_CODE, Column, Vectors, to_numbers
from fasttree._data.reading.declared import read_declarations
from fasttree._data.reading.frames import as_frame, find_series_reader


def read_vector(title: str, data: Any) -> Column:
    """Read a series, a frame of one column, or an array of shape (n,) or (n, 1)."""
    if isinstance(data, Vectors):
        _check_shape(title, data.shape)
        return data.columns[0]._replace(title=title)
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
        if categories := learn_categories(column)[0].levels:
            raise ValueError(f"{title} must hold numbers, but it holds text such as {categories[-1]!r}.")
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
    if frame := as_frame(data, title):
        return [frame.get_series(position) for position in range(shape[1])]
    return list(as_array(data, title).T)


def read_vectors(title: str, data: Any, rows: slice = slice(None)) -> Vectors:
    """A copy of some rows, so that it keeps no larger table alive."""
    columns = []
    for part in split_columns(title, data):
        column = read_vector(title, part)
        mask = None if column.mask is None else column.mask[rows].copy()
        columns.append(column._replace(values=column.values[rows].copy(), mask=mask))
    return Vectors(columns, read_declarations(data).get(0, []))


def join_vectors(parts: Sequence[Vectors]) -> Vectors:
    if len({len(own.columns) for own in parts}) > 1:
        raise ValueError(f"The parts of {parts[0].columns[0].title} differ in their number of columns.")
    declared = (
        [category for own in parts for category in own.declared] if all(own.declared for own in parts) else []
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
    for own in map(as_categorical, parts):
        shifted = own.values.astype(np.int32) + len(dictionary)
        codes.append(np.where(own.values == MISSING_CODE, np.int32(MISSING_CODE), shifted))
        dictionary += own.dictionary or ()
    return Column(parts[0].title, "category", np.concatenate(codes), dictionary=dictionary)


def _check_shape(title: str, shape: tuple[int, ...]) -> None:
    if not shape or shape[1:] not in ((), (1,)):
        raise ValueError(f"{title} should be a 1d array with one value per row, but its shape is {shape}.")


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
