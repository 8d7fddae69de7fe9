"""The categories that a column's type declares: those of a pandas Categorical or a polars Enum.

Of a column without an order, the readers keep only the categories that occur, sorted. C4.5 also needs the
unused ones, and their order.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fasttree._data.reading.categories import to_categories
from fasttree._data.reading.columns import Vectors
from fasttree._data.reading.frames import as_frame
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
        [to_categories(chunk.dictionary.to_pylist()) for chunk in getattr(series, "chunks", [series])]
    )


def join_orders(orders: Sequence[Sequence[Any]]) -> Sequence[Any]:
    """The one order that agrees with those of all parts. Empty if there is none, or several."""
    if all(order == orders[0] for order in orders):
        return orders[0]
    sorter: TopologicalSorter[Any] = TopologicalSorter()
    for order in orders:
        for place, category in enumerate(order):
            sorter.add(category, *order[max(place - 1, 0) : place])
    try:
        joined = list(sorter.static_order())
    except CycleError:
        return ()
    neighbours = {pair for order in orders for pair in pairwise(order)}
    return joined if neighbours.issuperset(pairwise(joined)) else ()


def read_declarations(data: Any, schema: Schema | None = None) -> Declarations:
    """From a frame, or from a vector as a frame of one column.

    Given its `schema`, ordered pandas columns are left out, so that C4.5 cuts them. An Enum is not, because
    polars has no other way to declare a nominal attribute.
    """
    if isinstance(data, Vectors):
        return {0: data.declared} if data.declared else {}
    if frame := as_frame(data, "X"):
        dtypes: list[Any] = list(getattr(frame.native, "dtypes", ()))  # An Arrow table declares none.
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


def declare_categories(schema: Schema, declarations: Declarations) -> Schema:
    """The schema with the declared categories in place of those seen."""
    types = list(schema.types)
    for position, entries in declarations.items():
        types[position] = replace(types[position], levels=to_categories(entries), is_cut=False)
    return replace(schema, types=tuple(types))


def order_classes(classes: NDArray[Any], y: Any) -> tuple[NDArray[np.intp], int]:
    """The numbers of y's sorted classes in declared order, and how many classes are declared."""
    declared = to_categories(read_declarations(y).get(0, []))
    if not declared:
        return np.arange(len(classes)), len(classes)
    places = ColumnType("category", declared).category_indices
    return np.argsort([places[label] for label in to_categories(list(classes))]), len(declared)
