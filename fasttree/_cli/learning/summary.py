"""Telling the user how each column was read."""

from collections import defaultdict
from pathlib import Path

import polars as pl

from fasttree._cli.messages import listed, note
from fasttree._cli.reading.files import STANDARD_INPUT
from fasttree._cli.reading.stored import Table
from fasttree._phrases import counted

CATEGORY_TYPES = (pl.String, pl.Categorical, pl.Enum)


def holds_categories(column: pl.Series) -> bool:
    return isinstance(column.dtype, CATEGORY_TYPES)


def count_categories(column: pl.Series) -> int:
    return column.drop_nulls().n_unique()


def describe_table(path: Path, table: Table) -> None:
    by_kind = defaultdict(list)
    for column in table:
        by_kind[name_kind(column)].append(_describe_column(column))
    origin = "standard input" if path == STANDARD_INPUT else path.name or path
    note(f"Read {counted(table.height, 'row')} and {counted(table.width, 'column')} from {origin}.")
    for kind, descriptions in by_kind.items():
        note(f"  {kind}: {listed(descriptions)}")


def name_kind(column: pl.Series) -> str:
    if not column.count():
        return "empty"
    if holds_categories(column):
        return "categories"
    if column.dtype == pl.Boolean:
        return "true or false"
    return "dates and times" if column.dtype.is_temporal() else "numbers"


def _describe_column(column: pl.Series) -> str:
    details = []
    if column.count() and holds_categories(column):
        details.append(counted(count_categories(column), "level"))
    if column.count() and column.has_nulls():
        details.append(f"{column.null_count():,} missing")
    return f"{column.name} ({', '.join(details)})" if details else column.name
