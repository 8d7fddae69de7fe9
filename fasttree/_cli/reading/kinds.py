"""The kinds of value that text can hold, and what to say when a cell does not fit or fits twice."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from fasttree._cli.messages import UserError, flag, quoted
from fasttree._cli.reading.dates import read_dates, read_plain_stamps, read_times
from fasttree._cli.reading.distinct import Distinct
from fasttree._cli.reading.numbers import read_numbers, read_plain_numbers
from fasttree._phrases import counted

BOOLEANS = {"true": True, "false": False}

# A column's values under each way of writing them, keyed by the flag value that names the way.
Readings = dict[str, pl.Series]


@dataclass(frozen=True)
class Kind:
    noun: str
    read: Callable[[pl.Series], Readings]  # Gives null for a value that does not fit.
    read_plain: Callable[[pl.Series], Readings | None] = lambda cells: None
    flag: str = ""  # The flag that chooses among the readings, if there are several.


NUMBER = Kind("number", read_numbers, read_plain_numbers, "--decimal")
DATE = Kind("date", read_dates, read_plain_stamps, "--date-order")
TIME = Kind("time", read_times)
BOOLEAN = Kind(
    "boolean",
    lambda values: {
        "words": values.str.to_lowercase().replace_strict(
            BOOLEANS | {"1": True, "0": False}, default=None, return_dtype=pl.Boolean
        )
    },
)


def keep_complete(distinct: Distinct, readings: Readings) -> Readings:
    """The readings that fit every value, with an entry for each row."""
    return {way: distinct.spread(parsed) for way, parsed in readings.items() if not parsed.has_nulls()}


def find_strays(distinct: Distinct, readings: Readings, kind: Kind, first_row: int) -> tuple[str, str]:
    """The first cell that the best reading does not fit, and a sentence about it."""
    best = max(readings.values(), key=lambda parsed: distinct.counts.filter(parsed.is_not_null()).sum())
    rows = distinct.rows_with(best.is_null())
    word = distinct.cells[rows[0]].strip()
    others = f" (and {counted(len(rows) - 1, 'more row')} like it)" if len(rows) > 1 else ""
    return word, (
        f"{distinct.cells.name!r} holds {kind.noun}s, but row {first_row + rows[0]} "
        f"has {quoted(word)}{others}"
    )


def find_ambiguity(readings: Readings) -> int | None:
    """The index of the first cell on which the readings differ."""
    first, *others = readings.values()
    if not others or first is others[0]:
        return None
    return next(iter((first != others[0]).arg_true()), None)


def is_usual_point(cell: str, kind: Kind, separator: str | None) -> bool:
    """Where commas part the cells, a point is a decimal point unless the file shows otherwise."""
    return kind is NUMBER and separator in (",", None) and "." in cell


def ambiguity_error(
    cells: pl.Series, index: int, readings: Readings, kind: Kind, first_row: int
) -> UserError:
    choices = " or ".join(f"{flag(kind.flag, way)} for {parsed[index]}" for way, parsed in readings.items())
    return UserError(
        f"row {first_row + index} of column {cells.name!r} has {quoted(cells[index].strip())}, which can be "
        f"read in two ways. Give {choices}."
    )
