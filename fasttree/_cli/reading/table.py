"""Reading a whole file to learn from."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from fasttree._cli.messages import UserError, counted, flag, note
from fasttree._cli.reading.columns import type_columns
from fasttree._cli.reading.habits import Habits
from fasttree._cli.reading.layout import Layout
from fasttree._cli.reading.options import TextOptions
from fasttree._cli.reading.roles import Roles
from fasttree._cli.reading.source import open_source


class Reading(NamedTuple):
    table: pl.DataFrame  # Typed, and without the dropped columns.
    roles: Roles  # Under the file's own names.
    habits: Habits


def read_table(path: Path, roles: Roles, options: TextOptions) -> Reading:
    with open_source(path, options) as source:
        layout = source.layout
        roles = roles.resolve(layout.used_names)
        wanted = [name for name in layout.names if name not in roles.drop]
        typed = set(layout.names).difference(roles.categorical)
        blocks = [
            [block[name] for name in wanted]
            for block in source.blocks("Reading", typed, options.missing_marks)
        ]
    columns = [_join(parts) for parts in zip(*blocks, strict=True)]
    del blocks
    unused = {column.name for column in columns if column.name in layout.spare and not column.count()}
    table = pl.DataFrame(column for column in columns if column.name not in unused)

    ways: dict[str, str] = {}
    if layout.separator is None:
        table = pl.DataFrame(_check_typed(column, layout, options, roles) for column in table)
    else:
        table, ways = type_columns(table, layout, options, roles)
        table = _without_empty_rows(table)
    table = pl.DataFrame(without_marks(column, options.missing) for column in table)
    names = [name for name in layout.names if name not in unused]
    return Reading(
        table,
        roles,
        Habits(roles.target, names, layout.has_header, layout.separator, list(options.missing), ways),
    )


def _join(parts: tuple[pl.Series, ...]) -> pl.Series:
    """A column of decimals goes back to text if any block of it had to stay text."""
    is_mixed = len({part.dtype for part in parts}) > 1
    return pl.concat([part.cast(pl.String) for part in parts] if is_mixed else parts, rechunk=False)


def _without_empty_rows(table: pl.DataFrame) -> pl.DataFrame:
    if not all(column.has_nulls() for column in table):
        return table
    filled = table.filter(pl.any_horizontal(pl.all().is_not_null()))
    if filled.height < table.height:
        note(f"Left out {counted(table.height - filled.height, 'empty row')}.")
    return filled


def _check_typed(column: pl.Series, layout: Layout, options: TextOptions, roles: Roles) -> pl.Series:
    name = column.name
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        raise UserError(
            f"column {name!r} holds {column.dtype}, which a tree cannot split. "
            f"Leave it out with {flag('--drop', name)}."
        )
    if column.dtype.is_float():
        column = column.fill_nan(None)
    if name in roles.numeric and not column.dtype.is_numeric():
        return type_columns(as_text(column).to_frame(), layout, options, roles)[0][name]
    return as_text(column) if name in roles.categorical and column.dtype != pl.Enum else column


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


def as_text(column: pl.Series) -> pl.Series:
    """A typed column as a text file would have it."""
    if column.dtype == pl.Duration:
        return column.dt.to_string("polars")
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)
