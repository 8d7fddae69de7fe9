"""X in any container, as a `Table`: read for training, or conformed to what a model was trained on."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.limits import check_room_for_codes, check_room_for_lines, check_size
from fasttree._data.reading.arrays import WIDER_KIND, as_array, read_array
from fasttree._data.reading.categories import (
    as_categorical,
    as_values,
    check_zone,
    kind_mismatch,
    learn_categories,
    match_categories,
)
from fasttree._data.reading.columns import (
    CELL_DTYPES,
    Column,
    find_missing,
    is_blank,
    may_merge,
    to_numbers,
    warn_if_merged,
)
from fasttree._data.reading.declared import read_order
from fasttree._data.reading.frames import Frame, as_frame, is_row
from fasttree._data.reading.records import is_records, open_records, read_row
from fasttree._data.reading.sparse import condense_columns, is_sparse, read_sparse, replace_columns
from fasttree._data.reading.sparse_frames import condense_frame
from fasttree._data.schema import ColumnType, Schema, Table
from fasttree._data.spellings import count_rows_by_category, holds_numbers, may_hold_numbers, read_numerals

NUMBER_AS_TEXT = ColumnType("number", is_text=True)
_NUMBER, _BOOLEAN, _FLOAT32 = ColumnType("number"), ColumnType("boolean"), ColumnType(is_float32=True)
NAMES_SHOWN = 10  # In an error, so that a wide table does not flood the screen.


def read_table(X: Any, categorical_features: Any = "auto") -> Table:
    """Read a training table and find its schema. The cells may share memory with X."""
    condensed = condense_frame(frame) if (frame := as_frame(X, "X")) else None
    table, texts = read_table_as_typed(condensed.frame if condensed else X, categorical_features)
    if not (texts or condensed):
        return table
    assert isinstance(table.cells, list)
    types, cells = list(table.schema.types), table.cells
    for column in texts:
        title, categories = name_column(column, table.schema.names), types[column].levels
        if may_hold_numbers(categories) and holds_numbers(
            title, categories, count_rows_by_category(categories, cells[column])
        ):
            types[column], cells[column] = NUMBER_AS_TEXT, read_numerals(title, categories, cells[column])
    schema = replace(table.schema, types=tuple(types))
    return Table(condensed.stack(cells, None, by_rows=False) if condensed else cells, table.n_rows, schema)


def read_table_as_typed(X: Any, categorical_features: Any) -> tuple[Table, list[int]]:
    """With all text as categories. Also the columns that are categories for no other reason.

    X may be the frame of a `Condensed`.
    """
    if is_sparse(X):
        return _read_sparse_table(X, categorical_features), []
    frame = X if isinstance(X, Frame) else _open(X)
    _check_shape(frame.shape)
    if frame is not X:
        check_room_for_codes(*frame.shape)
    n_rows, n_columns = frame.shape
    names = labels = None
    if frame.keys:
        _refuse_duplicates(frame.labels)
        names, labels = (frame.labels, None) if frame.is_named else (None, frame.labels)
    categorical = categorical_positions(categorical_features, names, n_columns)

    is_block = not frame.keys and not categorical
    if is_block and (block := frame.numeric_block()) is not None and not may_merge(block):
        types = [_plain_type(block)] * n_columns
        for position in np.flatnonzero(np.isnan(block[0])).tolist():
            types[position] = replace(types[position], is_blank=is_blank(block[:, position]))
        return Table(block, n_rows, Schema(tuple(types))), []

    types, cells, texts = [], [], []
    for position in range(n_columns):
        column = frame.read_column(name_column(position, names), position)
        if position in categorical:
            column_type, numbers = learn_categories(as_categorical(column))
        elif column.kind == "category":
            order = read_order(frame.get_series(position))
            column_type, numbers = learn_categories(column, order or ())
            texts += [position] * (order is None)
        else:
            is_float32, numbers = column.values.dtype == np.float32, to_numbers(column)
            column_type = ColumnType(column.kind, time_zone=column.time_zone, is_float32=is_float32)
            warn_if_merged(column, numbers)
        types.append(replace(column_type, is_blank=True) if is_blank(numbers) else column_type)
        cells.append(numbers)
    return Table(cells, n_rows, Schema(tuple(types), names, labels)), texts


def conform_table(X: Any, schema: Schema, model_name: str, *, is_dense: bool = False) -> Table:
    """Read a table to predict from, with the columns and categories of the training table.

    Sparse input gives cells by rows, unless `is_dense` has its zeros filled in.
    """
    n_columns = len(schema.types)
    # The whole cost of predicting one row is a few microseconds, so the commonest input comes first.
    if (
        type(X) is np.ndarray
        and X.ndim == 2
        and X.shape[1] == n_columns
        and schema.is_numeric
        and X.dtype in CELL_DTYPES
        and X.flags.aligned
    ):
        return Table(X, len(X), schema)
    row = X[0] if type(X) is list and len(X) == 1 else X
    if type(row) is dict and (row_cells := read_row(row, schema)) is not None:
        return Table(row_cells, 1, schema)
    if is_sparse(X):
        if is_dense:
            return conform_table(X.toarray(), schema, model_name)
        return _conform_sparse_table(X, schema, model_name)

    frame = _open(X, schema)
    n_rows, positions = frame.shape[0], _match_labels(frame, schema, model_name)
    if positions is None:
        _check_width(frame.shape[1], n_columns, model_name)
    if schema.is_numeric and (block := frame.numeric_block()) is not None:
        return Table(block if positions is None else block[:, positions], n_rows, schema)
    row = frame.as_record() if schema.names and not is_dense else None
    if row and (row_cells := read_row(row, schema)) is not None:
        return Table(row_cells, 1, schema)
    if condensed := None if is_dense else condense_frame(frame):
        frame = condensed.frame
    cells = [
        _conform_column(frame.read_column(name_column(index, schema.names), position), schema.types[index])
        for index, position in enumerate(positions or range(n_columns))
    ]
    return Table(condensed.stack(cells, positions, by_rows=True) if condensed else cells, n_rows, schema)


def read_own_categories(X: Any, schema: Schema, index: int) -> tuple[tuple[Any, ...], NDArray[Any]]:
    """The categories of one of the model's columns in an X that conforms, and each row's index in them."""
    if is_sparse(X):
        column = read_array(name_column(index, None), X.tocsr()[:, [index]].toarray()[:, 0])
    else:
        frame = _open(X, schema)
        positions = _match_labels(frame, schema, "the model")
        column = frame.read_column(name_column(index, schema.names), positions[index] if positions else index)
    own, indices = learn_categories(as_categorical(column), missing=-1)
    return own.levels, indices


def _read_sparse_table(X: Any, categorical_features: Any) -> Table:
    _check_2d(X.shape)
    _check_shape(X.shape)
    check_room_for_lines(*X.shape)
    n_rows, n_columns = X.shape
    categorical = categorical_positions(categorical_features, None, n_columns)
    cells = read_sparse(X, by_rows=False)

    if len(cells.values) and may_merge(cells.values):
        for index, values in condense_columns(cells, sorted(set(range(n_columns)) - categorical)).items():
            warn_if_merged(read_array(name_column(index, None), values), values)
    types, indices = [_plain_type(cells.values)] * n_columns, {}
    for index, values in condense_columns(cells, sorted(categorical)).items():
        column = read_array(name_column(index, None), values)
        types[index], indices[index] = learn_categories(as_categorical(column))
    return Table(replace_columns(cells, indices), n_rows, Schema(tuple(types)))


def _conform_sparse_table(X: Any, schema: Schema, model_name: str) -> Table:
    _check_2d(X.shape)
    _check_width(X.shape[1], len(schema.types), model_name)
    cells = read_sparse(X, by_rows=True)
    converted = {
        index: _conform_column(read_array(name_column(index, schema.names), values), schema.types[index])
        for index, values in condense_columns(cells, schema.non_numeric_columns).items()
    }
    return Table(replace_columns(cells, converted), X.shape[0], schema)


def _open(X: Any, schema: Schema | None = None) -> Frame:
    if is_records(X):
        return open_records(X, schema.keys if schema else None)
    if isinstance(X, list | tuple):
        X = X or np.empty((0, len(schema.types) if schema else 0))
    elif frame := as_frame(X, "X"):
        return frame
    elif schema and is_row(X, schema):
        return _open(X.to_frame().T)
    array = as_array(X, "X")
    if array.ndim == 0:
        raise ValueError(f"X must be a 2-D array or a data frame, not {type(X).__name__}.")
    _check_2d(array.shape)
    return Frame(array, array.shape, (), lambda position: array[:, position], read_array)


def _check_2d(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"X must be 2-D, but its shape is {shape}. Reshape your data with X.reshape(-1, 1) if it "
            "is one feature, or X.reshape(1, -1) if it is one sample."
        )


def _check_shape(shape: tuple[int, ...]) -> None:
    """By the shape alone, so that a table that is too large is never read or copied."""
    if 0 in shape:
        lacking = "feature" if shape[0] else "sample"
        raise ValueError(f"X has 0 {lacking}(s) (shape={shape}) while a minimum of 1 is required.")
    check_size(*shape)


def _check_width(found: int, expected: int, model_name: str) -> None:
    if found != expected:
        raise ValueError(
            f"X has {found} features, but {model_name} is expecting {expected} features as input."
        )


def _plain_type(values: NDArray[Any]) -> ColumnType:
    return _BOOLEAN if values.dtype.kind == "b" else _FLOAT32 if values.dtype == np.float32 else _NUMBER


def name_column(index: int, names: Sequence[str] | None) -> str:
    return f"Column {index if names is None else repr(names[index])}"


def _conform_column(column: Column, trained: ColumnType) -> NDArray[Any]:
    try:
        return (
            match_categories(column, trained)
            if trained.kind == "category"
            else _conform_values(column, trained)
        )
    except ValueError:
        # The type of a column without values, now or in training, is only its library's guess.
        has_values = (
            learn_categories(column)[0].levels
            if column.kind == "category"
            else not find_missing(column).all()
        )
        if has_values and not trained.is_blank:
            raise
    return np.full(len(column.values), np.nan, np.float32)


def _conform_values(column: Column, trained: ColumnType) -> NDArray[Any]:
    column = as_values(column)
    if column.kind == "category" and trained.is_text:
        own, cells = learn_categories(column)
        return read_numerals(column.title, own.levels, cells)
    if WIDER_KIND.get(column.kind, column.kind) != WIDER_KIND.get(trained.kind, trained.kind):
        raise kind_mismatch(column.title, column.kind, trained.kind)
    check_zone(column.title, column.time_zone, trained.time_zone)
    return to_numbers(column)


def _match_labels(frame: Frame, schema: Schema, model_name: str) -> list[int] | None:
    """Where each of the model's columns is in the frame, or None if they are to be taken in order."""
    if frame.read_series is read_array:
        return None
    is_by_key = is_records(frame.native)  # The order of a dict's keys says nothing.
    wanted, labels = schema.keys if is_by_key else schema.names or schema.labels, frame.labels
    if wanted is None or wanted == labels:
        return None
    position_of = {label: position for position, label in enumerate(labels)}
    if absent := [label for label in wanted if label not in position_of]:
        if not is_by_key and (schema.names is None or not frame.is_named):
            return None
        raise ValueError(f"X lacks columns that {model_name} was trained on: {list_names(absent)}.")
    if len(position_of) < len(labels):
        _refuse_duplicates(filter(set(wanted).__contains__, labels))
    return [position_of[label] for label in wanted]


def _refuse_duplicates(labels: Iterable[str]) -> None:
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise ValueError(f"X has duplicate column names: {list_names(repeated)}.")


def categorical_positions(selection: Any, names: tuple[str, ...] | None, n_columns: int) -> set[int]:
    if selection is None or (isinstance(selection, str) and selection in ("auto", "from_dtype")):
        return set()
    is_list = isinstance(selection, Iterable) and not isinstance(selection, str)
    entries: list[Any] = list(selection) if is_list else [None]
    if not entries:
        return set()
    if all(isinstance(entry, bool | np.bool_) for entry in entries):
        if len(entries) != n_columns:
            raise ValueError(
                f"categorical_features is a mask of length {len(entries)}, but X has {n_columns} columns."
            )
        return set(np.flatnonzero(entries).tolist())
    if all(isinstance(entry, str) for entry in entries):
        if names is None:
            raise ValueError("categorical_features holds names, but X has no column names. Use indices.")
        if absent := [str(entry) for entry in entries if entry not in names]:
            raise ValueError(f"categorical_features names columns that X lacks: {list_names(absent)}.")
        return {names.index(entry) for entry in entries}
    if all(isinstance(entry, int | np.integer) for entry in entries):
        indices = list(map(int, entries))
        if outside := [index for index in indices if not -n_columns <= index < n_columns]:
            raise ValueError(
                f"categorical_features holds {list_names(outside)}, but X has {n_columns} columns."
            )
        return {index % n_columns for index in indices}
    raise ValueError(
        f"categorical_features must be 'auto' or a list of names, indices or booleans, not {selection!r}."
    )


def list_names(items: Sequence[object]) -> str:
    rest = f" and {len(items) - NAMES_SHOWN} more" if len(items) > NAMES_SHOWN else ""
    return ", ".join(map(repr, items[:NAMES_SHOWN])) + rest
