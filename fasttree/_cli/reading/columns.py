"""Deciding what each column of text holds: numbers, dates, times, true and false, or categories."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np
import polars as pl

from fasttree._cli.messages import UserError, flag, note, quoted
from fasttree._cli.reading.distinct import Distinct
from fasttree._cli.reading.kinds import (
    BOOLEANS,
    DATE,
    NUMBER,
    TIME,
    Kind,
    Readings,
    ambiguity_error,
    find_ambiguity,
    find_strays,
    is_usual_point,
    keep_complete,
)
from fasttree._cli.reading.layout import Layout
from fasttree._cli.reading.numbers import are_codes
from fasttree._cli.reading.options import TextOptions
from fasttree._cli.reading.roles import Roles
from fasttree._threads import count_threads, map_tasks

# When this share of a column is numbers, the rest are mistakes. Codes such as "2, 3, 4, 5more" stay below it.
STRAY_SHARE = 0.8
# When this share is numbers, the user may expect numbers, and is told that the column is read as categories.
MIXED_SHARE = 0.5
# A kind is ruled out if it fits none of so many rows and so many distinct values, drawn at random.
PROBE_SIZE = 500

Kept = TypeVar("Kept")


@dataclass(frozen=True)
class _Column:
    cells: pl.Series
    kind: Kind | None  # `None` for categories, and for true and false.
    readings: Readings  # Only those that fit every cell.
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Pending(Generic[Kept]):
    """A column that waits to hear how the file's others are written. It has let go of its cells."""

    name: str
    kind: Kind | None
    readings: dict[str, Kept]
    notes: list[str]
    unaided_way: str | UserError | None  # If they do not tell. `None` if the readings agree.


def type_columns(
    groups: Iterable[pl.DataFrame],
    layout: Layout,
    options: TextOptions,
    roles: Roles,
    keep: Callable[[pl.Series], Kept],
) -> tuple[dict[str, Kept], dict[str, str]]:
    """The typed columns, and for those of numbers and dates the way of writing them, where it is known.

    Each group has some whole columns. `keep` puts a typed one by until all have been read.
    """
    columns = [
        _put_by(column, layout, keep)
        for cells in groups
        for column in _read_columns(cells, layout, options, roles)
    ]
    conventions = {
        NUMBER: options.decimal or _shown_convention(columns, NUMBER),
        DATE: options.date_order or _shown_convention(columns, DATE),
    }
    typed, ways = {}, {}
    for column in columns:
        for remark in column.notes:
            note(remark)
        way = column.kind and column.kind.flag and _choose_way(column, conventions[column.kind])
        if way:
            ways[column.name] = way
        typed[column.name] = column.readings[way or next(iter(column.readings))]
    return typed, ways


def _put_by(column: _Column, layout: Layout, keep: Callable[[pl.Series], Kept]) -> _Pending[Kept]:
    cells, kind, readings = column.cells, column.kind, column.readings
    if kind is None or (index := find_ambiguity(readings)) is None:
        kept = keep(next(iter(readings.values())).alias(cells.name))
        return _Pending(cells.name, kind, dict.fromkeys(readings, kept), column.notes, None)
    return _Pending(
        cells.name,
        kind,
        {way: keep(parsed.alias(cells.name)) for way, parsed in readings.items()},
        column.notes,
        "point"
        if is_usual_point(cells[index], kind, layout.separator)
        else ambiguity_error(cells, index, readings, kind, layout.first_row),
    )


def _read_columns(cells: pl.DataFrame, layout: Layout, options: TextOptions, roles: Roles) -> list[_Column]:
    """Columns are read side by side, but the fault that is reported is always the leftmost."""
    outcomes: dict[int, _Column | UserError] = {}
    series = cells.get_columns()

    def read(thread: int, position: int) -> None:
        try:
            outcomes[position] = _read_column(series[position], layout, options, roles)
        except UserError as error:
            outcomes[position] = error

    map_tasks(read, range(cells.width), count_threads(pl.thread_pool_size(), cells.height * cells.width))
    columns = []
    for _, outcome in sorted(outcomes.items()):
        if isinstance(outcome, UserError):
            raise outcome
        columns.append(outcome)
    return columns


def _read_column(cells: pl.Series, layout: Layout, options: TextOptions, roles: Roles) -> _Column:
    name = cells.name
    if cells.dtype.is_float():
        return _Column(cells, NUMBER, {"point": cells.fill_nan(None).rechunk()})
    if not cells.count():
        return _Column(cells, None, {"text": cells})
    is_text, is_numeric = name in roles.categorical, name in roles.numeric
    if not is_text and (is_numeric or not are_codes(cells)):
        for kind in (NUMBER,) if is_numeric else (NUMBER, DATE):
            if plain := kind.read_plain(cells):
                return _Column(cells, kind, plain)

    distinct = Distinct(cells, options.missing_marks)
    values, notes = distinct.values, []
    if values.is_empty():
        return _Column(cells, None, {"text": cells.clear(len(cells))})
    if not (is_text or is_numeric) and are_codes(values):
        is_text = True
        notes.append(
            f"Column {name!r} has codes such as {quoted(values.filter(values.str.contains('^0.'))[0])}, "
            f"so it is read as categories ({flag('--numeric', name)} reads it as numbers)."
        )
    if is_text:
        return _Column(cells, None, {"text": _as_categories(distinct, values)}, notes)

    for kind in (
        (NUMBER,) if is_numeric else (kind for kind in (NUMBER, DATE, TIME) if _may_hold(distinct, kind))
    ):
        readings = kind.read(values)
        if complete := keep_complete(distinct, readings):
            return _Column(cells, kind, complete)
        fits = np.any([parsed.is_not_null().to_numpy() for parsed in readings.values()], axis=0)
        # Distinct values count too, so that one word that fills most of a column does not hide its numbers.
        share = max(np.average(fits, weights=weights) for weights in (distinct.counts.to_numpy(), None))
        if is_numeric or share >= MIXED_SHARE:
            word, finding = find_strays(distinct, readings, kind, layout.first_row)
            if is_numeric or share >= STRAY_SHARE:
                raise UserError(
                    f"column {finding}. Correct the file, or give {flag('--missing', word)} to read it as "
                    f"missing, {flag('--categorical', name)} to read the column as categories, or "
                    f"{flag('--drop', name)}."
                )
            notes.append(f"Column {finding}, so it is read as categories (--missing sets a word aside).")
            break
    return _Column(cells, None, {"text": _read_words(distinct, notes)}, notes)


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
    folded = values.str.to_lowercase()
    if folded.is_in(list(BOOLEANS)).all():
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


def _as_categories(distinct: Distinct, levels: pl.Series) -> pl.Series:
    """An enum, so that nothing later hashes the text again. It is sorted, as the levels of text would be."""
    if 2 * len(levels) > len(distinct.cells):  # Names, for which a dictionary saves nothing.
        return distinct.spread(levels)
    return distinct.spread(levels.cast(pl.Enum(levels.unique().sort())))


def _shown_convention(columns: list[_Pending[Kept]], kind: Kind) -> str | None:
    """The way of writing that the file's unambiguous columns agree on."""
    ways = {
        way
        for column in columns
        if column.kind is kind and len(column.readings) == 1
        for way in column.readings
    }
    return ways.pop() if len(ways) == 1 else None


def _choose_way(column: _Pending[Kept], convention: str | None) -> str | None:
    if len(column.readings) == 1:
        return next(iter(column.readings))
    way = convention or column.unaided_way
    if isinstance(way, UserError):
        raise way
    return way
