"""A table that comes in parts: agree on its columns and its sample, as if it had come whole."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.categories import join_levels, name_kind
from fasttree._data.layout import Sample
from fasttree._data.objects import WIDER_KIND
from fasttree._data.schema import ColumnType, Schema, Table
from fasttree._data.sparse import is_sparse
from fasttree._data.tables import conform_table, list_names, read_table
from fasttree._kernels.base.columns import read_column

Rows = NDArray[np.uint32] | None

# A run must have this many rows, and this many more for each level, to repay the work on each column.
MIN_RUN_ROWS = 50_000
RUN_ROWS_PER_LEVEL = 200


class Glimpse(NamedTuple):
    """What one part tells of the whole."""

    schema: Schema
    is_blank: list[bool]  # A column without values has whatever type its library guessed.
    sampled: NDArray[np.float64]  # [column, row]


def share_sample(sampled: Rows, first_row: int, n_rows: int) -> Rows:
    """One part's rows among those that the whole table is sampled at. None is all."""
    if sampled is None:
        return None
    start, stop = sampled.searchsorted(np.array([first_row, first_row + n_rows], np.uint32))
    return sampled[start:stop] - np.uint32(first_row)


def cut_into_runs(X: Any, schema: Schema | None) -> Iterator[Any]:
    """Cut a polars or Arrow frame where its chunks end, so that its columns can be read without a copy."""
    start = 0
    if not isinstance(X, np.ndarray | list | tuple):
        from fasttree._data.frames import as_frame  # Imports narwhals, which arrays do not need.

        frame = as_frame(X, "X")
        n_levels = sum(len(own.levels) for own in schema.types) if schema else 0
        least = MIN_RUN_ROWS + RUN_ROWS_PER_LEVEL * n_levels
        for stop in accumulate(frame.list_chunk_rows() if frame else ()):
            if start + least <= stop <= len(X) - least:
                yield X[start:stop]
                start = stop
    yield X[start:] if start else X


def glimpse_part(X: Any, categorical_features: Any, rows: Rows) -> Glimpse:
    table = read_table(X, categorical_features)
    columns = range(len(table.schema.types))

    def is_missing(column: int, n_rows: int) -> bool:
        return bool(np.isnan(read_column(table.cells, column, n_rows)).all())

    return Glimpse(
        table.schema,
        [is_missing(column, 1) and is_missing(column, table.n_rows) for column in columns],
        np.array([read_column(table.cells, column, table.n_rows, rows) for column in columns]),
    )


def agree_on_schema(glimpses: Sequence[Glimpse]) -> Schema:
    first = glimpses[0].schema
    orders = [_match_columns(first, own.schema) for own in glimpses]
    types = []
    for column in range(len(first.types)):
        found = [
            own.schema.types[order[column]]
            for own, order in zip(glimpses, orders, strict=True)
            if not own.is_blank[order[column]]
        ]
        types.append(_join_types(first.name(column), found or [first.types[column]]))
    return replace(first, types=tuple(types))


def agree_on_sample(glimpses: Sequence[Glimpse], n_rows: int, max_bins: int) -> Sample:
    """Its categories keep each part's own numbers, which no plan reads."""
    schema = agree_on_schema(glimpses)
    cells = np.concatenate([own.sampled[_match_columns(schema, own.schema)] for own in glimpses], axis=1)
    rows = None if cells.shape[1] == n_rows else np.arange(cells.shape[1], dtype=np.uint32)
    return Sample(Table(cells.T, n_rows, schema), rows, max_bins)


def read_part(X: Any, schema: Schema) -> Table:
    if is_sparse(X) and schema.is_numeric:  # Conforming would lay it out by rows.
        return Table(read_table(X).cells, X.shape[0], schema)
    return conform_table(X.toarray() if is_sparse(X) else X, schema, "the table")


def join_tables(tables: Sequence[Table]) -> Table:
    schema = tables[0].schema
    cells: list[NDArray[Any]] = [
        np.concatenate([read_column(own.cells, column, own.n_rows) for own in tables])
        for column in range(len(schema.types))
    ]
    return Table(cells, len(cells[0]), schema)


def _match_columns(first: Schema, other: Schema) -> list[int]:
    """Where each of the first part's columns is in another."""
    wanted, found = first.names or first.labels, other.names or other.labels
    if wanted is not None and found is not None:
        if odd := sorted(set(wanted) ^ set(found)):
            raise ValueError(f"Some parts of X have columns that others lack: {list_names(odd)}.")
        places = {name: place for place, name in enumerate(found)}
        return [places[name] for name in wanted]
    if len(first.types) != len(other.types):
        raise ValueError(f"One part of X has {len(first.types)} columns, and another {len(other.types)}.")
    return list(range(len(first.types)))


def _join_types(name: str, types: Sequence[ColumnType]) -> ColumnType:
    kinds = {own.kind for own in types}
    if kinds == {"category"}:
        return join_levels(types)
    if len(kinds) == 1:
        return types[0]
    wider = sorted({WIDER_KIND.get(kind, kind) for kind in kinds})
    if len(wider) > 1:
        raise ValueError(
            f"Column {name!r} holds {name_kind(wider[0])} in one part of X and {name_kind(wider[1])} in "
            "another. Give it one type."
        )
    return next(own for own in types if own.kind == wider[0])
