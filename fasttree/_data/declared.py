"""The categories that a column's type declares: those of a pandas Categorical or a polars Enum.

Of a column without an order, the readers keep only the levels that occur, sorted. C4.5 also needs the unused
ones, and their order.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fasttree._data.categories import join_orders, to_levels
from fasttree._data.columns import Vectors
from fasttree._data.schema import ColumnType, Schema

# By column position, as the frame's library holds them.
Declarations: TypeAlias = dict[int, list[Any]]


def read_order(series: Any) -> Sequence[Any] | None:
    """An ordered type's categories. Empty for another categorical type, and None for the rest."""
    dtype: Any = getattr(series, "dtype", None)
    if type(dtype).__name__ == "ArrowDtype":
        series = series.array.__arrow_array__()
    match type(dtype).__name__:
        case "CategoricalDtype" | "Enum":
            return dtype.categories.to_list() if getattr(dtype, "ordered", True) else ()
        case "Categorical":
            return ()
    if type(getattr(series, "type", None)).__name__ != "DictionaryType":
        return None
    if not series.type.ordered:
        return ()
    return join_orders(
        [to_levels(chunk.dictionary.to_pylist()) for chunk in getattr(series, "chunks", [series])]
    )


def read_declarations(data: Any, schema: Schema | None = None) -> Declarations:
    """From a frame, or from a vector as a frame of one column.

    Given its `schema`, ordered pandas columns are left out, so that C4.5 cuts them. An Enum is not, because
    polars has no other way to declare a nominal attribute.
    """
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
        dtypes = [
            getattr(own, "dtype", None) for own in (data.values() if isinstance(data, Mapping) else [data])
        ]
    return {
        position: dtype.categories.to_list()
        for position, dtype in enumerate(dtypes)
        if type(dtype).__name__ in ("CategoricalDtype", "Enum")
        and not (schema and schema.types[position].is_cut and hasattr(dtype, "ordered"))
    }


def declare_levels(schema: Schema, declarations: Declarations) -> Schema:
    """The schema with the declared levels in place of those seen."""
    types = list(schema.types)
    for position, entries in declarations.items():
        types[position] = replace(types[position], levels=to_levels(entries), is_cut=False)
    return replace(schema, types=tuple(types))


def order_classes(classes: NDArray[Any], y: Any) -> tuple[NDArray[np.intp], int]:
    """The numbers of y's sorted classes in declared order, and how many classes are declared."""
    declared = to_levels(read_declarations(y).get(0, []))
    if not declared:
        return np.arange(len(classes)), len(classes)
    places = ColumnType("category", declared).level_indices
    return np.argsort([places[label] for label in to_levels(list(classes))]), len(declared)
