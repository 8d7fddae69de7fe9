"""A graph's inputs, and the operators that turn them into the matrix that the trees read."""

import datetime as dt
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fasttree._data.reading.arrays import read_objects
from fasttree._data.reading.columns import to_numbers
from fasttree._data.schema import UNSEEN_CATEGORY, ColumnType
from fasttree._export.literals import find_aliases
from fasttree._export.onnx.graph import FIRST_CATEGORY, ML, Graph
from fasttree._export.subject import Labels

MATRIX_NAME = "X"
MATRIX_NOTE = "A row of numbers for each prediction, with NaN where one is missing."
SINCE_1970 = "Seconds since 1970-01-01 UTC"
UNITS = {
    "number": "A number",
    "boolean": "0 or 1",
    "date": SINCE_1970,
    "datetime": SINCE_1970,
    "time": "Seconds since midnight",
    "duration": "Seconds",
}
# Categories that go in as numbers. With two of these kinds in a column, one number could mean either.
NUMERIC_CATEGORIES = (
    (int | float, "number"),
    (dt.date, "date"),
    (dt.time, "time"),
    (dt.timedelta, "duration"),
)


def holds_numbers(column: ColumnType) -> bool:
    return _kind_of(column) in ("number", "boolean")


def read_matrix(graph: Graph, source: str, labels: Labels, dtype: DTypeLike, stops_at_unseen: bool) -> str:
    """From one input with all columns."""
    for name, column in zip(labels.columns, labels.types, strict=True):
        if (kind := _kind_of(column)) == "text":
            raise ValueError(f"Column {name!r} holds text, which a matrix cannot. Pass inputs='columns'.")
        if kind not in ("number", "boolean") and np.dtype(dtype) == np.float32:
            raise ValueError(f"Column {name!r} holds {kind}s, which need float64. Pass inputs='columns'.")
    matrix = graph.cast(source, np.float64)
    if not any(column.levels for column in labels.types):
        return matrix
    parts = [graph.take_columns(matrix, [index]) for index in range(len(labels.types))]
    for index, column in enumerate(labels.types):
        if column.levels:
            parts[index] = _number_categories(
                graph, parts[index], column, _read_categories(column)[1], np.nan, stops_at_unseen
            )
    return graph.apply("Concat", *parts, axis=1)


def read_columns(
    graph: Graph, labels: Labels, dtype: DTypeLike, missing_text: str, stops_at_unseen: bool
) -> str:
    """From an input for each column."""
    if "" in labels.columns or len(set(labels.columns)) < len(labels.columns):
        raise ValueError("ONNX inputs need names that are distinct and not empty. Pass such feature_names.")
    parts, axis = [], graph.constant([1], np.int64)
    for name, column in zip(labels.columns, labels.types, strict=True):
        kind, keys = _read_categories(column) if column.kind == "category" else (column.kind, None)
        if keys is not None and kind == "text":
            part = _read_text(graph, name, column, keys, missing_text, stops_at_unseen)
        else:
            own = dtype if column.kind in ("number", "boolean") else np.float64
            part = graph.cast(
                graph.add_input(name, own, [], f"{UNITS[kind]}, or NaN if missing."), np.float64
            )
            if keys is not None:
                part = _number_categories(graph, part, column, keys, np.nan, stops_at_unseen)
        parts.append(graph.apply("Unsqueeze", part, axis))
    return graph.apply("Concat", *parts, axis=1)


def _kind_of(column: ColumnType) -> str:
    """In a matrix. No tree tests a column without categories, so any number will do for it."""
    if column.kind != "category":
        return column.kind
    return _read_categories(column)[0] if column.levels else "number"


def _read_categories(column: ColumnType) -> tuple[str, NDArray[Any]]:
    """A column's kind of input, and its categories as that. What float64 cannot hold goes in as text."""
    categories = column.levels
    for types, kind in NUMERIC_CATEGORIES:
        if categories and all(isinstance(category, types) for category in categories):
            numbers = to_numbers(read_objects("A level", list(categories))).astype(np.float64)
            is_distinct = len(set(numbers)) == len(categories)
            if numbers.tolist() == list(categories) if kind == "number" else is_distinct:
                return kind, numbers
    return "text", np.array([str(category) for category in categories], object)


def _read_text(
    graph: Graph, name: str, column: ColumnType, keys: NDArray[Any], missing_text: str, stops_at_unseen: bool
) -> str:
    if len(texts := set(keys)) < len(keys):
        raise ValueError(f"Column {name!r} has levels of several types that are the same as text.")
    note = f"Text, or {missing_text!r} if missing."
    if missing_text in texts:
        if stops_at_unseen:
            raise ValueError(
                f"ONNX text cannot be missing, and {missing_text!r}, which stands in for that, is a level of "
                f"column {name!r}. Pass another missing_text."
            )
        note = "Text. If it is missing, any text that is not a level."
    source = graph.add_input(name, object, [], note)
    return _number_categories(
        graph, source, column, keys, None if missing_text in texts else missing_text, stops_at_unseen
    )


def _number_categories(
    graph: Graph, source: str, column: ColumnType, keys: NDArray[Any], missing: Any, stops_at_unseen: bool
) -> str:
    """Only a tree whose rows stop tells a new category from a missing one."""
    numbers = np.arange(len(keys), dtype=np.float64) + (0 if column.is_cut else FIRST_CATEGORY)
    if keys.dtype.kind == "f" and (aliases := find_aliases(column)):
        keys, numbers = np.append(keys, list(aliases)), np.append(numbers, numbers[list(aliases.values())])
    if missing is not None:
        keys, numbers = np.append(keys, np.array([missing], keys.dtype)), np.append(numbers, np.nan)
    return graph.apply(
        "LabelEncoder",
        source,
        domain=ML,
        keys_tensor=keys,
        values_tensor=numbers,
        default_tensor=np.array([UNSEEN_CATEGORY if stops_at_unseen else np.nan], np.float64),
    )
