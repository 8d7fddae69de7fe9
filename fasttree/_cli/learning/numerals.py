"""Columns that a typed file declares as text, and that the library would read as numbers."""

from collections.abc import Container
from dataclasses import replace
from typing import Any

import polars as pl

from fasttree._cli.messages import flag, relaying_refusals
from fasttree._cli.reading.roles import Roles
from fasttree._cli.reading.stored import StoredTable, Table
from fasttree._data.spellings import holds_numbers, may_hold_numbers


def find_numerals(table: Table, roles: Roles) -> set[str]:
    """Decided once, so that every part of the rows is read alike."""
    names = [name for name in table.columns if name not in (roles.target, *roles.categorical)]
    return {name for name in names if _is_text(table, name) and _holds_numbers(table.get_column(name))}


def as_numbers(column: pl.Series, names: Container[str]) -> pl.Series:
    if column.name not in names:
        return column
    return column.str.strip_chars().cast(pl.Float64, strict=False).fill_nan(None)


def accept_text(model: Any, names: Container[str]) -> None:
    """Let the model take these columns as their file has them, as it would after a fit on the text."""
    schema = model._schema
    types = (replace(own, is_text=name in names) for name, own in zip(schema.keys, schema.types, strict=True))
    model._schema = replace(schema, types=tuple(types))


def _is_text(table: Table, name: str) -> bool:
    """Without reading a row from disk."""
    frame = table.files[name].read([name], 0, 0) if isinstance(table, StoredTable) else table
    return frame.get_column(name).dtype == pl.String


def _holds_numbers(column: pl.Series) -> bool:
    texts, counts = column.drop_nulls().alias("text").value_counts()
    # The filter spares a Python list of millions of names.
    if not may_hold_numbers(texts.filter(texts.str.contains(r"^[^A-Za-z]*\d")).to_list()):
        return False
    name = column.name
    remedy = f"Set it aside with --missing, or give {flag('--categorical', name)} or {flag('--drop', name)}."
    with relaying_refusals():
        return holds_numbers(f"column {name!r}", texts.to_list(), counts.to_numpy(), remedy)
