"""A table that comes in parts: agree on its columns and its sample, as if it had come whole."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning.layout import Sample
from fasttree._data.limits import check_room_for_codes
from fasttree._data.reading.arrays import WIDER_KIND
from fasttree._data.reading.categories import category_order, name_kind
from fasttree._data.reading.declared import join_orders
from fasttree._data.reading.frames import as_frame
from fasttree._data.reading.sparse import is_sparse
from fasttree._data.reading.tables import (
    NUMBER_AS_TEXT,
    conform_table,
    list_names,
    name_column,
    read_table,
    read_table_as_typed,
)
from fasttree._data.schema import ColumnType, Schema, Table
from fasttree._data.spellings import count_rows_by_category, holds_numbers, may_hold_numbers, read_numerals
from fasttree._kernels.common.columns import read_column

Rows = NDArray[np.uint32] | None

# A run must have this many rows, and this many more for each category, to repay the work on each column.
MIN_RUN_ROWS = 50_000
RUN_ROWS_PER_CATEGORY = 200


class PartSummary(NamedTuple):
    """What one part tells of the whole."""

    schema: Schema
    sampled: NDArray[np.float64]  # [column, row]
    # For each column of plain text, the rows of each category. Only all parts can tell if it holds numbers.
    counts: dict[int, NDArray[np.intp]]


def share_sample(sampled: Rows, first_row: int, n_rows: int) -> Rows:
    """One part's rows among those that the whole table is sampled at. None is all."""
    if sampled is None:
        return None
    start, stop = sampled.searchsorted(np.array([first_row, first_row + n_rows], np.uint32))
    return sampled[start:stop] - np.uint32(first_row)


def cut_into_runs(X: Any, schema: Schema | None) -> Iterator[Any]:
    """Cut a polars or Arrow frame where its chunks end, so that its columns can be read without a copy."""
    start, frame = 0, as_frame(X, "X")
    n_categories = sum(len(own.levels) for own in schema.types) if schema else 0
    least = MIN_RUN_ROWS + RUN_ROWS_PER_CATEGORY * n_categories
    for stop in accumulate(frame.list_chunk_rows() if frame else ()):
        if start + least <= stop <= len(X) - least:
            yield X[start:stop]
            start = stop
    yield X[start:] if start else X


def read_sampled_rows(table: Table, rows: Rows) -> NDArray[np.float64]:
    """[column, row]"""
    return np.array([read_column(table.cells, j, table.n_rows, rows) for j in range(len(table.schema.types))])


def summarize_part(X: Any, categorical_features: Any, rows: Rows) -> PartSummary:
    table, texts = read_table_as_typed(X, categorical_features)
    types, cells = table.schema.types, table.cells
    check_room_for_codes(table.n_rows, len(types))
    return PartSummary(
        table.schema,
        read_sampled_rows(table, rows),
        {j: count_rows_by_category(types[j].levels, cells[j]) for j in texts if isinstance(cells, list)},
    )


def _agree_on_schema(summaries: Sequence[PartSummary]) -> Schema:
    first = summaries[0].schema
    orders = [_match_columns(first, own.schema) for own in summaries]
    types = []
    for column in range(len(first.types)):
        parts = [(own, order[column]) for own, order in zip(summaries, orders, strict=True)]
        # A part without values has whatever type its library guessed.
        parts = [(own, place) for own, place in parts if not own.schema.types[place].is_blank] or parts[:1]
        if _hold_numbers(name_column(column, first.names), parts):
            types.append(NUMBER_AS_TEXT)
        else:
            types.append(_join_types(first.name(column), [own.schema.types[place] for own, place in parts]))
    return replace(first, types=tuple(types))


def agree_on_sample(summaries: Sequence[PartSummary], n_rows: int, max_bins: int) -> Sample:
    schema = _agree_on_schema(summaries)
    cells = np.concatenate([_read_sample(own, schema) for own in summaries], axis=1)
    rows = None if cells.shape[1] == n_rows else np.arange(cells.shape[1], dtype=np.uint32)
    return Sample(Table(cells.T, n_rows, schema), rows, max_bins)


def read_part(X: Any, schema: Schema) -> Table:
    if is_sparse(X) and schema.is_numeric:  # Conforming would lay it out by rows.
        return Table(read_table(X).cells, X.shape[0], schema)
    return conform_table(X, schema, "the table", is_dense=True)


def join_tables(tables: Iterable[Table]) -> Table:
    """Each is copied as it comes, since the next may fill the same arrays."""
    parts = []
    for table in tables:
        schema = table.schema
        parts.append(deque(read_column(table.cells, j, table.n_rows) for j in range(len(schema.types))))
    cells: list[NDArray[Any]] = [np.concatenate([own.popleft() for own in parts]) for _ in schema.types]
    return Table(cells, len(cells[0]), schema)


def _hold_numbers(title: str, parts: Sequence[tuple[PartSummary, int]]) -> bool:
    """Whether a column, given by its place in each part, holds numbers as text in some parts or all."""
    others = [(own, place) for own, place in parts if place not in own.counts]
    if len(others) == len(parts) or any(own.schema.types[place].kind != "number" for own, place in others):
        return False
    n_rows: Counter[Any] = Counter()
    for own, place in parts:
        if place in own.counts:
            n_rows.update(dict(zip(own.schema.types[place].levels, own.counts[place].tolist(), strict=True)))
        else:
            n_rows.update(own.sampled[place][~np.isnan(own.sampled[place])].tolist())
    return may_hold_numbers(list(n_rows)) and holds_numbers(title, list(n_rows), np.array([*n_rows.values()]))


def _read_sample(summary: PartSummary, schema: Schema) -> NDArray[np.float64]:
    order = _match_columns(schema, summary.schema)
    cells = summary.sampled[order]
    for column, place in enumerate(order):
        agreed, categories = schema.types[column], summary.schema.types[place].levels
        if agreed.is_text and place in summary.counts:
            cells[column] = read_numerals(name_column(column, schema.names), categories, cells[column])
        elif categories != agreed.levels:
            indices = np.array(
                [*(agreed.category_indices.get(category, np.nan) for category in categories), np.nan]
            )
            cells[column] = indices[np.nan_to_num(cells[column], nan=len(categories)).astype(np.intp)]
    return cells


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
    if kinds <= {"category", "date", "datetime"} and len({bool(own.time_zone) for own in types}) > 1:
        raise ValueError(f"Column {name!r} has a time zone in one part of X and none in another.")
    if kinds == {"category"}:
        return _join_categories(types)
    if len(kinds) == 1:
        return types[0]
    wider = sorted({WIDER_KIND.get(kind, kind) for kind in kinds})
    if len(wider) > 1:
        raise ValueError(
            f"Column {name!r} holds {name_kind(wider[0])} in one part of X and {name_kind(wider[1])} in "
            "another. Give it one type."
        )
    return next(own for own in types if own.kind == wider[0])


def _join_categories(types: Sequence[ColumnType]) -> ColumnType:
    if all(own.is_ordered for own in types) and (order := join_orders([own.levels for own in types])):
        return replace(types[0], levels=tuple(order))
    categories = tuple(sorted({category for own in types for category in own.levels}, key=category_order))
    return ColumnType("category", categories, types[0].time_zone, is_blank=types[0].is_blank)
