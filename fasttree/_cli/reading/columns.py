"""Deciding what each column of text holds: numbers, dates, times, true and false, or categories."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from fasttree._cli.messages import UserError, counted, flag, note, quoted
from fasttree._cli.reading.dates import read_dates, read_times
from fasttree._cli.reading.layout import Layout
from fasttree._cli.reading.numbers import read_numbers, read_plain_numbers
from fasttree._cli.reading.options import TextOptions

# When this share of a column is numbers, the rest are mistakes. Codes such as "2, 3, 4, 5more" stay below it.
STRAY_SHARE = 0.8
# When this share is numbers, the user may expect numbers, and is told that the column is read as categories.
MIXED_SHARE = 0.5
BOOLEANS = {"true": True, "false": False}

# A column's values under each way of writing them, keyed by the flag value that names the way.
Readings = dict[str, pl.Series]


@dataclass(frozen=True)
class _Kind:
    noun: str
    read: Callable[[pl.Series], Readings]
    flag: str = ""  # The flag that chooses among the readings, if there are several.


NUMBER = _Kind("number", read_numbers, "--decimal")
DATE = _Kind("date", read_dates, "--date-order")
TIME = _Kind("time", read_times)


@dataclass(frozen=True)
class _Column:
    cells: pl.Series
    kind: _Kind | None  # `None` for categories, and for true and false.
    readings: Readings  # Only those that fit every cell.


def type_columns(
    cells: pl.DataFrame, layout: Layout, options: TextOptions, categorical: Collection[str]
) -> pl.DataFrame:
    columns = [_read_column(column, layout, options, column.name in categorical) for column in cells]
    conventions = {
        NUMBER: options.decimal or _shown_convention(columns, NUMBER),
        DATE: options.date_order or _shown_convention(columns, DATE),
    }
    return pl.DataFrame(_settle(column, conventions, layout).alias(column.cells.name) for column in columns)


def _read_column(cells: pl.Series, layout: Layout, options: TextOptions, is_categorical: bool) -> _Column:
    if not is_categorical and (plain := read_plain_numbers(cells)):
        return _Column(cells, NUMBER, plain)

    # The slower work is done once for each distinct cell.
    distinct = cells.drop_nulls().unique(maintain_order=True)
    counts = cells.drop_nulls().unique_counts()
    values = distinct.str.strip_chars().str.normalize("NFC")
    present = ~values.str.to_lowercase().is_in([mark.lower() for mark in options.missing_marks])
    distinct, counts, values = (series.filter(present) for series in (distinct, counts, values))

    def spread(per_value: pl.Series) -> pl.Series:
        return cells.replace_strict(distinct, per_value, default=None, return_dtype=per_value.dtype)

    if values.is_empty():
        return _Column(cells, None, {"text": cells.clear(len(cells))})
    if is_categorical:
        return _Column(cells, None, {"text": spread(values)})

    for kind in (NUMBER, DATE, TIME):
        readings = kind.read(values)
        if complete := {way: spread(parsed) for way, parsed in readings.items() if not parsed.has_nulls()}:
            return _Column(cells, kind, complete)
        fits = pl.DataFrame(readings).select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        # Distinct values count too, so that one word that fills most of a column does not hide its numbers.
        share = max(np.average(fits.to_numpy(), weights=weights) for weights in (counts.to_numpy(), None))
        if share >= MIXED_SHARE:
            best = max(readings.values(), key=lambda parsed: counts.filter(parsed.is_not_null()).sum())
            strays = cells.is_in(distinct.filter(best.is_null()).implode()).arg_true()
            _report_strays(cells, strays, kind, layout, is_fatal=share >= STRAY_SHARE)
            break
    return _Column(cells, None, {"text": spread(_read_words(values, counts, cells.name))})


def _report_strays(cells: pl.Series, strays: pl.Series, kind: _Kind, layout: Layout, is_fatal: bool) -> None:
    word = cells[strays[0]].strip()
    others = f" (and {counted(len(strays) - 1, 'more row')} like it)" if len(strays) > 1 else ""
    finding = f"holds {kind.noun}s, but row {layout.first_row + strays[0]} has {quoted(word)}{others}"
    if is_fatal:
        raise UserError(
            f"column {cells.name!r} {finding}. Correct the file, or give "
            f"{flag('--missing', word)} to read it as missing, "
            f"{flag('--categorical', cells.name)} to read the column as categories, or "
            f"{flag('--drop', cells.name)}."
        )
    note(f"Column {cells.name!r} {finding}, so it is read as categories (--missing sets a word aside).")


def _read_words(values: pl.Series, counts: pl.Series, name: str) -> pl.Series:
    """Booleans, or categories in which "oslo" and "OSLO" take the most common spelling."""
    folded = values.str.to_lowercase()
    if folded.is_in(list(BOOLEANS)).all():
        return folded.replace_strict(BOOLEANS)
    if folded.n_unique() == values.n_unique():
        return values
    most_common = pl.col("value").sort_by("count", descending=True, maintain_order=True).first()
    spellings = pl.DataFrame({"value": values, "count": counts, "folded": folded})
    merged = spellings.select(most_common.over("folded")).to_series()
    index = (merged != values).arg_true()[0]
    note(
        f"Column {name!r} has values that differ only in letter case, so {quoted(values[index])} is read as "
        f"{quoted(merged[index])} ({flag('--categorical', name)} keeps them apart)."
    )
    return merged


def _shown_convention(columns: list[_Column], kind: _Kind) -> str | None:
    """The way of writing that the file's unambiguous columns agree on."""
    ways = {
        way
        for column in columns
        if column.kind is kind and len(column.readings) == 1
        for way in column.readings
    }
    return ways.pop() if len(ways) == 1 else None


def _settle(column: _Column, conventions: dict[_Kind, str | None], layout: Layout) -> pl.Series:
    first, *others = column.readings.values()
    if column.kind is None or all(first.equals(other) for other in others):
        return first
    if convention := conventions[column.kind]:
        return column.readings[convention]
    index = (first != others[0]).arg_true()[0]
    cell = column.cells[index].strip()
    # Where commas part the cells, a point is a decimal point unless the file shows otherwise.
    if column.kind is NUMBER and layout.separator == "," and "." in cell:
        return column.readings["point"]
    choices = " or ".join(
        f"{flag(column.kind.flag, way)} for {parsed[index]}" for way, parsed in column.readings.items()
    )
    raise UserError(
        f"row {layout.first_row + index} of column {column.cells.name!r} has {quoted(cell)}, which can be "
        f"read in two ways. Give {choices}."
    )
