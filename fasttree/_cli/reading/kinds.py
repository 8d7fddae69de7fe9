"""The kinds of value that text can hold, and what to say when a cell does not fit or fits twice."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from fasttree._cli.messages import MAX_QUOTED_LENGTH, UserError, flag, quoted
from fasttree._cli.reading.dates import read_dates, read_plain_stamps, read_times
from fasttree._cli.reading.distinct import Distinct
from fasttree._cli.reading.numbers import read_numbers, read_plain_numbers
from fasttree._phrases import counted

TRUTHS = {"true": True, "false": False, "1": True, "0": False}

# A column's values under each way of writing them, keyed by the flag value that names the way.
Readings = dict[str, pl.Series]


class Kind(NamedTuple):
    noun: str
    read: Callable[[pl.Series], Readings]  # Gives null for a value that does not fit.
    read_plain: Callable[[pl.Series], Readings | None] = lambda cells: None
    flag: str = ""  # The flag that chooses among the readings, if there are several.


NUMBER = Kind("number", read_numbers, read_plain_numbers, "--decimal")
DATE = Kind("date", read_dates, read_plain_stamps, "--date-order")
TIME = Kind("time", read_times)
BOOLEAN = Kind("boolean", lambda v: {"words": v.str.to_lowercase().replace_strict(TRUTHS, default=None)})


def keep_complete(distinct: Distinct, readings: Readings) -> Readings:
    """The readings that fit every value, with an entry for each row."""
    return {way: distinct.spread(parsed) for way, parsed in readings.items() if not parsed.has_nulls()}


def find_strays(distinct: Distinct, readings: Readings, kind: Kind, first_row: int) -> tuple[str, str]:
    """Of the first cell that the best reading does not fit: the flag that sets it aside, and a sentence."""
    name, cells = distinct.cells.name, distinct.cells
    if kind is DATE and len(readings) > 1:
        dmy, mdy = readings["dmy"].is_null(), readings["mdy"].is_null()
        days, months = distinct.rows_with(mdy & ~dmy), distinct.rows_with(dmy & ~mdy)
        if len(days) and len(months):
            day, month = (f"row {first_row + i} has {quoted(cells[i])}" for i in (days[0], months[0]))
            raise UserError(f"column {name!r} has both day-first and month-first dates: {day} and {month}.")
    best = max(readings.values(), key=lambda parsed: distinct.counts.filter(parsed.is_not_null()).sum())
    rows = distinct.rows_with(best.is_null())
    word = cells[rows[0]].strip()
    others = f" (and {counted(len(rows) - 1, 'more row')} like it)" if len(rows) > 1 else ""
    remedy = f"{flag('--missing', word)} to read it as missing" if len(word) <= MAX_QUOTED_LENGTH else ""
    return remedy, f"{name!r} holds {kind.noun}s, but row {first_row + rows[0]} has {quoted(word)}{others}"


def settle_alone(
    cells: pl.Series, readings: Readings, kind: Kind, separator: str | None, first_row: int
) -> str | UserError | None:
    """What to do about two readings if nothing else tells them apart. `None` if they agree."""
    first, second = readings.values()
    index = None if first is second else next(iter((first != second).arg_true()), None)
    if index is None:
        return None
    if kind is NUMBER and separator in (",", " ", None) and "." in cells[index]:
        return "point"  # Files with decimal commas have other separators.
    choices = " or ".join(f"{flag(kind.flag, way)} for {parsed[index]}" for way, parsed in readings.items())
    return UserError(
        f"row {first_row + index} of column {cells.name!r} has {quoted(cells[index].strip())}, which can be "
        f"read in two ways. Give {choices}."
    )


def as_text(column: pl.Series) -> pl.Series:
    """A typed column as a text file would have it."""
    if column.dtype == pl.Duration:
        return column.dt.to_string("polars")
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)
