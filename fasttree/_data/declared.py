"""The categories that a column's type declares: those of a pandas Categorical or a polars Enum.

The readers keep only the levels that occur, sorted. C4.5 also needs the unused ones, and their order.
"""

from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fasttree._data.categories import to_levels
from fasttree._data.columns import Vectors
from fasttree._data.schema import ColumnType, Schema

# By column position, as the frame's library holds them.
Declarations: TypeAlias = dict[int, list[Any]]


def read_declarations(data: Any) -> Declarations:
    """From a frame, or from a vector as a frame of one column."""
    if isinstance(data, Vectors):
        return {0: data.declared} if data.declared else {}
    if isinstance(data, np.ndarray | list | tuple):
        return {}
    from narwhals import dependencies  # Arrays do not need it.

    if dependencies.is_narwhals_dataframe(data):
        data = data.to_native()
    if dependencies.is_pandas_dataframe(data) or dependencies.is_polars_dataframe(data):
        dtypes: list[Any] = list(data.dtypes)
    else:
        dtypes = [getattr(data, "dtype", None)]
    return {
        position: dtype.categories.to_list()
        for position, dtype in enumerate(dtypes)
        if type(dtype).__name__ in ("CategoricalDtype", "Enum")
    }


def declare_levels(schema: Schema, declarations: Declarations) -> Schema:
    """The schema with the declared levels in place of those seen."""
    types = list(schema.types)
    for position, entries in declarations.items():
        types[position] = ColumnType("category", to_levels(entries))
    return replace(schema, types=tuple(types))


def order_classes(classes: NDArray[Any], y: Any) -> tuple[NDArray[np.intp], int]:
    """The numbers of y's sorted classes in declared order, and how many classes are declared."""
    declared = to_levels(read_declarations(y).get(0, []))
    if not declared:
        return np.arange(len(classes)), len(classes)
    places = ColumnType("category", declared).level_indices
    return np.argsort([places[label] for label in to_levels(list(classes))]), len(declared)
