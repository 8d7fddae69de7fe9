"""Deciding what each column of text holds: numbers, dates, times, true and false, or categories."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fasttree._cli.messages import UserError, flag, note, quoted
from fasttree._cli.reading import kinds
from fasttree._cli.reading.distinct import Distinct
from fasttree._cli.reading.kinds import DATE, NUMBER, TIME, Kind, Readings, as_text
from fasttree._cli.reading.layout import Layout
from fasttree._cli.reading.numbers import are_codes, without_nan
from fasttree._cli.reading.options import TextOptions
from fasttree._cli.reading.parquet import ParquetFiles
from fasttree._cli.reading.roles import Roles
from fasttree._cli.reading.stored import StoredTable, Table, select, write_temporary
from fasttree._data.spellings import are_lettered_codes
from fasttree._threads import count_threads, map_tasks

# When this share of a column is numbers, the rest are mistakes. Codes such as "2, 3, 4, 5more" stay below it.
STRAY_SHARE = 0.8
# When this share is numbers, the user may expect numbers, and is told that the column is read as categories.
MIXED_SHARE = 0.5
# A kind is ruled out if it fits none of so many rows and so many distinct values, drawn at random.
PROBE_SIZE = 500
# Numbers with more distinct values than this are more often counts or amounts than labels.
MAX_GUESSED_CLASSES = 20

# The kind (`None` for categories and booleans), the readings that fit every cell, and notes for the user.
_Column = tuple[Kind | None, Readings, list[str]]


def type_columns(
    table: Table, names: list[str], layout: Layout, options: TextOptions, roles: Roles, disk: ExitStack | None
) -> tuple[Table, dict[str, str]]:
    """The table with these columns typed, and how their numbers and dates are written, where known."""

    def read(thread: int, cells: pl.Series) -> _Column | UserError:
        try:
            return _read_column(cells if layout.separator else as_text(cells), layout, options, roles)
        except UserError as error:  # Raised later, so that the fault that is reported is the leftmost.
            return error

    def keep(column: pl.Series) -> Any:
        return ParquetFiles([write_temporary(column.to_frame(), disk)]) if disk and is_stored else column

    typed: dict[str, Any] = dict(table.files) if isinstance(table, StoredTable) else table.to_dict()
    chosen, is_stored = select(table, names), isinstance(table, StoredTable)
    ways, shown = dict[str, str](), {NUMBER: set[str](), DATE: set[str]()}
    # Columns that fit both ways wait for the others. The last entry decides if those do not.
    waiting: list[tuple[str, Kind, dict[str, Any], str | UserError | None]] = []
    for group in chosen.read_groups() if isinstance(chosen, StoredTable) else [chosen]:
        n_threads = count_threads(pl.thread_pool_size(), group.height * group.width)
        for cells, column in zip(group, map_tasks(read, group.get_columns(), n_threads), strict=True):
            if isinstance(column, UserError):
                raise column
            name, (kind, readings, notes) = cells.name, column
            for remark in notes:
                note(remark)
            typed[name] = keep(next(iter(readings.values())).alias(name))
            if kind in shown and len(readings) == 1:
                (ways[name],) = readings
                shown[kind].update(readings)
            elif kind in shown:
                unaided = kinds.settle_alone(
                    as_text(cells), readings, kind, layout.separator, layout.first_row
                )
                kept = {way: keep(own.alias(name)) for way, own in readings.items() if unaided}
                waiting.append((name, kind, kept, unaided))
    for name, kind, kept, unaided in waiting:
        given = options.decimal if kind is NUMBER else options.date_order
        way = given or (next(iter(shown[kind])) if len(shown[kind]) == 1 else unaided)
        if isinstance(way, UserError):
            raise way
        if way:
            ways[name], typed[name] = way, kept.get(way, typed[name])
    return replace(table, files=typed) if isinstance(table, StoredTable) else pl.DataFrame(typed), ways


def _read_column(cells: pl.Series, layout: Layout, options: TextOptions, roles: Roles) -> _Column:
    name = cells.name
    if cells.dtype.is_float():
        return NUMBER, {"point": without_nan(cells).rechunk()}, []
    is_text, is_numeric = name in roles.categorical, name in roles.numeric
    is_amount = is_numeric or (name == roles.target and roles.task == "regression")
    has_labels = name == roles.target and not (is_text or is_amount) and _has_labels(cells, roles.task)
    if cells.count() and not (is_text or has_labels) and (is_amount or not are_codes(cells)):
        for kind in (NUMBER,) if is_numeric else (NUMBER, DATE):
            if plain := kind.read_plain(cells):
                return kind, plain, []

    distinct = Distinct(cells, options.missing_marks)
    values, notes = distinct.values, []
    if values.is_empty():
        return None, {"text": cells.clear(len(cells))}, []
    if has_labels or (not (is_text or is_amount) and are_codes(values)):
        is_text, code = True, values[values.str.contains(r"^0\d|\d{19}|[.,]\d+0$").arg_max() or 0]
        notes.append(
            f"Column {name!r} has codes such as {quoted(code)}, "
            f"so it is read as categories ({flag('--numeric', name)} reads it as numbers)."
        )
    if is_text:
        return None, {"text": _as_categories(distinct, values)}, notes

    for kind in (NUMBER,) if is_numeric else filter(partial(_may_hold, distinct), (NUMBER, DATE, TIME)):
        readings = kind.read(values)
        if complete := kinds.keep_complete(distinct, readings):
            return kind, complete, []
        fits = np.any([parsed.is_not_null().to_numpy() for parsed in readings.values()], axis=0)
        # Distinct values count too, so that one word that fills most of a column does not hide its numbers.
        share = max(np.average(fits, weights=distinct.counts.to_numpy()), fits.mean())
        if is_numeric or share >= MIXED_SHARE:
            remedy, finding = kinds.find_strays(distinct, readings, kind, layout.first_row)
            if is_numeric or (share >= STRAY_SHARE and not are_lettered_codes(values.filter(~fits))):
                raise UserError(
                    f"column {finding}. Correct the file, or give {remedy and remedy + ', '}"
                    f"{flag('--categorical', name)} to read the column as categories, "
                    f"or {flag('--drop', name)}."
                )
            notes.append(f"Column {finding}, so it is read as categories (--missing sets a word aside).")
            break
    return None, {"text": _read_words(distinct, notes)}, notes


def _has_labels(cells: pl.Series, task: str | None) -> bool:
    """Whether a target has classes such as 1.1 and 1.10. Amounts are many, or mostly distinct."""
    labels = cells.drop_nulls().unique()
    if task is None and len(labels) > min(MAX_GUESSED_CLASSES, cells.count() / 2):
        return False
    labels = labels.str.strip_chars().unique()
    fractions = labels.filter(labels.str.contains(r"^\d+[.,]\d*[1-9]0*$"))
    return fractions.str.strip_chars_end("0").n_unique() < len(fractions)


def _may_hold(distinct: Distinct, kind: Kind) -> bool:
    values = distinct.values
    if len(values) > 2 * PROBE_SIZE:
        rows = distinct.cells.sample(PROBE_SIZE, with_replacement=True, seed=0).str.strip_chars()
        probe = pl.concat([values.sample(PROBE_SIZE, with_replacement=True, seed=0), rows])
        return any(parsed.count() for parsed in kind.read(probe).values())
    return bool(values.str.contains(r"(?i)\d|inf").any())


def _read_words(distinct: Distinct, notes: list[str]) -> pl.Series:
    """Booleans, or categories in which "oslo" and "OSLO" take the most common spelling."""
    values, name = distinct.values, distinct.cells.name
    if (folded := values.str.to_lowercase()).is_in(["true", "false"]).all():
        return distinct.spread(folded == "true")
    if folded.equals(values) or folded.n_unique() == values.n_unique():
        return _as_categories(distinct, values)
    most_common = pl.col("value").sort_by("count", descending=True, maintain_order=True).first()
    spellings = pl.DataFrame({"value": values, "count": distinct.counts, "folded": folded})
    merged = spellings.select(most_common.over("folded")).to_series()
    index = (merged != values).arg_true()[0]
    notes.append(
        f"Column {name!r} has values that differ only in letter case, so {quoted(values[index])} is read as "
        f"{quoted(merged[index])} ({flag('--categorical', name)} keeps them apart)."
    )
    return _as_categories(distinct, merged)


def _as_categories(distinct: Distinct, categories: pl.Series) -> pl.Series:
    """An enum, so that nothing later hashes the text again. It is sorted, as text would be."""
    if 2 * len(categories) > len(distinct.cells):  # Names, for which a dictionary saves nothing.
        return distinct.spread(categories)
    return distinct.spread(categories.cast(pl.Enum(categories.unique().sort())))
