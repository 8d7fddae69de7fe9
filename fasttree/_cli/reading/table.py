"""Reading a whole file to learn from."""

from collections.abc import Container, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from fasttree._cli.messages import UserError, flag, note
from fasttree._cli.reading import stored
from fasttree._cli.reading.columns import type_columns
from fasttree._cli.reading.kinds import as_text
from fasttree._cli.reading.numbers import without_nan
from fasttree._cli.reading.options import CsvDialect, TextOptions
from fasttree._cli.reading.parquet import ParquetFiles
from fasttree._cli.reading.roles import Roles
from fasttree._cli.reading.source import Source, note_weights, open_source
from fasttree._cli.reading.stored import StoredTable, Table, hold, map_cells, select, write_temporary
from fasttree._data.out_of_core.parquet import Scan
from fasttree._phrases import counted

# A table with more cells stays on disk. This many are 540 MB as float64.
MAX_HELD_CELLS = 1 << 26
# A column of decimals goes back to text if any block of it had to stay text.
_join = partial(pl.concat, how="vertical_relaxed", rechunk=False)


class Reading(NamedTuple):
    table: Table  # Typed, and without the dropped columns.
    roles: Roles  # Under the file's own names.
    dialect: CsvDialect


def read_table(
    path: Path, roles: Roles, options: TextOptions, stack: ExitStack | None = None, drops_enums: bool = False
) -> Reading:
    """Given a `stack`, a large table stays on disk, where it can be read until the stack closes.

    The library cuts an Enum in its order. With `drops_enums`, only a Parquet file's own are left.
    """
    with open_source(path, options) as source:
        layout = source.layout
        roles = roles.resolve(layout.used_names)
        wanted = [name for name in layout.names if name not in roles.drop]
        table, weights = _gather(source, wanted, roles, options, stack)
    unused = {name for name in layout.spare.intersection(wanted) if not table.get_column(name).count()}
    table = select(table, (name for name in wanted if name not in unused))

    ways: dict[str, str] = {}
    if layout.separator is not None:
        table, ways = type_columns(table, table.columns, layout, options, roles, stack)
        table = _without_empty_rows(table)
    else:
        table = map_cells(table, partial(_check_typed, roles=roles))
        forced = (name for name in wanted if name in roles.numeric)
        if texts := [name for name in forced if not table.get_column(name).dtype.is_numeric()]:
            table, _ = type_columns(table, texts, layout, options, roles, stack)
    table = map_cells(table, partial(without_marks, marks=options.missing))
    if drops_enums:
        unordered = set(roles.categorical if isinstance(source.reader, ParquetFiles) else wanted)
        table = map_cells(table, partial(as_categorical, dtype=pl.Enum, names=unordered))
    if (weights != 1).any():
        note_weights(int((weights == 0).sum()))
        table, roles = table.filter(weights > 0), replace(roles, weights=weights.filter(weights > 0))
    names = [name for name in layout.names if name not in unused]
    dialect = CsvDialect(roles.target, names, layout.has_header, layout.separator, [*options.missing], ways)
    return Reading(table, roles, dialect)


def _gather(
    source: Source, wanted: list[str], roles: Roles, options: TextOptions, stack: ExitStack | None
) -> tuple[Table, pl.Series]:
    """The cells as the file has them, and any weights. The size of a text file shows only as it is read."""
    weights = pl.Series(dtype=pl.Float64)
    if isinstance(source.reader, ParquetFiles):
        table = StoredTable(dict.fromkeys(wanted, source.reader))
        return table if stack and table.height * table.width > MAX_HELD_CELLS else hold(table), weights
    typed = set(source.layout.names) - {*roles.categorical, roles.target, "*"}  # _join cannot cast "*".
    blocks: list[pl.DataFrame] = []
    scans: list[Scan] = []
    n_cells = 0
    for block in source.blocks("Reading", wanted, typed, options.missing_marks, roles.target):
        if stack and n_cells > (stored.BATCH_CELLS if scans else MAX_HELD_CELLS):
            scans.append(write_temporary(_join(blocks), stack))
            blocks, n_cells = [], 0
        blocks.append(pl.DataFrame([block[name] for name in wanted]))
        weights.append(pl.Series(source.weights, dtype=pl.Float64))
        n_cells += block.height * len(wanted)
    if not (stack and scans):
        return _join(blocks), weights
    files = ParquetFiles([*scans, write_temporary(_join(blocks), stack)], mixes_text=True)
    return StoredTable(dict.fromkeys(wanted, files)), weights


def _without_empty_rows(table: Table) -> Table:
    is_empty = pl.repeat(True, table.height, eager=True)
    for column in table:
        is_empty &= column.is_null()
        if not is_empty.any():
            return table
    note(f"Left out {counted(int(is_empty.sum()), 'empty row')}.")
    return table.filter(~is_empty)


def _check_typed(column: pl.Series, roles: Roles) -> pl.Series:
    name = column.name
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        remedy = f"Leave it out with {flag('--drop', name)}."
        raise UserError(f"column {name!r} holds {column.dtype}, which a tree cannot split. {remedy}")
    return as_text(column) if name in roles.categorical and column.dtype != pl.Enum else without_nan(column)


def without_marks(column: pl.Series, marks: Sequence[str]) -> pl.Series:
    """--missing for a typed column, in which -999 stands for -999.0 too."""
    if marks and column.dtype.is_numeric():
        numbers = pl.Series(marks).cast(pl.Float64, strict=False).drop_nulls().to_list()
        is_mark = column.cast(pl.Float64).is_in(numbers)
    elif marks and isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum):
        is_mark = column.cast(pl.String).is_in(list(marks))
    else:
        return column
    return column.clear(len(column)).zip_with(is_mark.fill_null(False), column)


def as_categorical(column: pl.Series, dtype: type[pl.DataType], names: Container[str]) -> pl.Series:
    """The library finds neither an order nor numbers in a Categorical."""
    return column.cast(pl.Categorical) if column.dtype == dtype and column.name in names else column
