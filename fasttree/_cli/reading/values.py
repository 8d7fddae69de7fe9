"""Numbers, dates and times as people write them, and what to say when a cell fits no format, or two."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from fasttree._cli.messages import MAX_QUOTED_LENGTH, UserError, flag, quoted
from fasttree._cli.reading.series import without_nan
from fasttree._phrases import counted

# `predict` puts an apostrophe before what a spreadsheet would compute. It is no part of the text.
ESCAPE = r"^'(\s*[-+=@\uff0b\uff0d\uff1d\uff20])"

# For each value of --decimal: the decimal mark, and the marks that may group thousands beside it.
NUMBER_MARKS = {"point": (".", r"[,'\u2019\s]"), "comma": (",", r"[.'\u2019\s]")}
# A number in which the mark cannot be grouping thousands.
CLEAR_DECIMAL = r"^[-+ ]*0?{mark}|\d{{4}}{mark}|{mark}(\d{{0,2}}|\d{{4,}})$|{mark}.*[eE]"
PLAIN_NUMBER = re.compile(r"[-+]?(\d++(\.\d++)?|\.\d++)([eE][-+]?\d++)?", re.ASCII)
# A Chinese or Japanese keyboard types full-width forms, which lie at a fixed distance from ASCII.
OTHER_SIGNS = {"\N{MINUS SIGN}": "-"} | {chr(ord(sign) + 0xFEE0): sign for sign in "0123456789.,+-"}
PROBE_ROWS = 1000
LARGEST_EXACT_FLOAT = 2**53
INT64_DIGITS = 19

# Formats for a date whose parts are joined by dashes. `%B` also reads "Jan", and `%d` and `%m` one digit.
# The two-digit year goes first because `%Y` would read "24" as the year 24.
NAMED_MONTH_FORMATS = ("%d-%B-%y", "%d-%B-%Y", "%B-%d-%y", "%B-%d-%Y")
FORMATS_BY_ORDER = {"dmy": ("%d-%m-%y", "%d-%m-%Y"), "mdy": ("%m-%d-%y", "%m-%d-%Y")}
YEAR_FIRST_FORMATS = ("%Y-%m-%d", "%Y-%B-%d")
CLOCK_FORMATS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%p", "%I:%M%p")
ZONED_CLOCK_FORMATS = ("%H:%M:%S%.f%#z", "%H:%M%#z")

_PART = r"(?:\d{1,2}|[A-Za-z]{3,9})"
_GAP = r"[-/., ]+"
DATE_AND_CLOCK = (
    rf"^(?:(?<year_first>\d{{4}}{_GAP}{_PART}{_GAP}\d{{1,2}})|(?<year_last>{_PART}{_GAP}{_PART}{_GAP}(?:\d\d){{1,2}}))"
    r"(?:[T, ]+(?<clock>\d{1,2}:.+))?$"
)
ISO_TIMESTAMPS = {
    rf"^[12]\d{{3}}-\d\d-\d\d{gap}\d\d:\d\d:\d\d{fraction}$": f"%Y-%m-%d{gap}%H:%M:%S{format}"
    for gap in " T"
    for fraction, format in {"": "", r"\.\d{3}": "%.3f", r"\.\d{6}": "%.6f"}.items()
}
# Patterns, each with its plainer form.
DATE_SIMPLIFICATIONS = {
    r"(?i)^(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tue|wed|thu|fri|sat|sun)[,. ]+": "",
    r"(\d)(?:st|nd|rd|th)\b": "${1}",
    r"(?i)\bsept\b": "Sep",
    r"^(\d{4}) ?[年년] ?(\d+) ?[月월] ?(\d+) ?[日일]": "${1}-${2}-${3}",
}
VERSION_NUMBER = r"^(\d\.\d+|\d+\.\d)\.\d\d$"

BOOLEANS = {"true": True, "false": False, "1": True, "0": False}

# A column as parsed under each format. The keys are the values of --decimal or --date-order.
ByFormat = dict[str, pl.Series]


def normalize(name: str) -> str:
    """What is left of a name or a category without its spacing and letter case."""
    name = re.sub(ESCAPE, r"\1", name) if name.startswith("'") else name
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()


def are_plain_decimals(cells: Collection[str]) -> bool:
    is_clear = re.compile(CLEAR_DECIMAL.format(mark=r"\.")).search
    return all(map(PLAIN_NUMBER.fullmatch, cells)) and any(map(is_clear, cells))


def are_codes(cells: pl.Series) -> bool:
    """Whether the cells are all digits, with zeros in front or more digits than a number would keep."""
    probe = cells.head(PROBE_ROWS)
    if not probe.str.contains(r"^ *\d+ *$").all():
        return False
    if probe.str.contains(" ", literal=True).any():
        cells = cells.str.strip_chars()
    is_padded = cells.str.starts_with("0") & (cells.str.len_bytes() > 1)
    lengths = cells.str.len_bytes().drop_nulls()
    is_long = (lengths >= INT64_DIGITS).any() and cells.cast(pl.Int64, strict=False).count() < cells.count()
    if is_long and lengths.n_unique() > 1:  # Amounts, unless floats would merge some.
        is_long = cells.cast(pl.Float64, strict=False).n_unique() < cells.n_unique()
    return (is_padded.any() or is_long) and cells.str.contains(r"^\d+$").all()


def read_plain_numbers(cells: pl.Series) -> ByFormat | None:
    """A short cut for columns that programs wrote: the formats that fit every cell, or `None`."""
    probe = cells.head(PROBE_ROWS)
    if not probe.str.contains(r"^ *[-+\d.,eE]+$").all():
        return None
    if probe.str.starts_with(" ").any():
        cells = cells.str.strip_chars()
    if probe.str.contains(CLEAR_DECIMAL.format(mark=r"\.")).any():
        formats = ["point"]
    elif probe.str.contains(CLEAR_DECIMAL.format(mark=",")).any():
        # Swapped, so that a point anywhere in the column fails the cast.
        formats, cells = ["comma"], cells.str.replace_many([",", "."], [".", ","])
    elif (integers := cells.cast(pl.Int64, strict=False)).count() == cells.count():
        formats, cells = list(NUMBER_MARKS), integers
    else:
        return None
    numbers = _to_numbers(cells)
    return dict.fromkeys(formats, numbers) if numbers.count() == cells.count() else None


def read_numbers(values: pl.Series) -> ByFormat:
    """The values under each decimal mark, with null for those that are not numbers under it."""
    currencies = values.str.extract(r"(\p{Sc})").drop_nulls()
    if len(currencies):
        # Only one sign goes: amounts in several currencies cannot be compared.
        values = values.str.replace(currencies.mode().sort()[0], "", literal=True).str.strip_chars()
    values = (
        values.str.replace_many(OTHER_SIGNS)
        .str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")  # Negative amounts as accountants write them.
        .str.replace(r"\s*%$", "e-2")
    )
    by_format = {}
    for name, (decimal, grouping) in NUMBER_MARKS.items():
        whole = rf"\d*|[1-9]\d{{0,2}}({grouping}\d{{3}})+"
        fits = values.str.contains(rf"(?i)^[-+]?(({whole})([{decimal}]\d*)?(e[-+]?\d+)?|inf|infinity)$")
        plain = values.set(~fits, None).str.replace_all(grouping, "").str.replace(decimal, ".", literal=True)
        by_format[name] = _to_numbers(plain)
    return by_format


def _to_numbers(plain: pl.Series) -> pl.Series:
    """Floats, unless the values are integers too long for a float to tell apart."""
    floats = plain.cast(pl.Float64, strict=False)
    if (floats.abs() >= LARGEST_EXACT_FLOAT).any():
        integers = plain.cast(pl.Int64, strict=False)
        if integers.null_count() == floats.null_count():
            return integers
    return without_nan(floats)


def read_iso_timestamps(cells: pl.Series) -> ByFormat | None:
    """A short cut for timestamps that programs wrote, which are mostly distinct. `None` for other text."""
    first = cells.drop_nulls().head(1)
    for pattern, format in ISO_TIMESTAMPS.items():
        if first.str.contains(pattern).any() and cells.str.contains(pattern).all():
            timestamps = cells.str.to_datetime(format, time_unit="us", strict=False, cache=False)
            return (
                dict.fromkeys(FORMATS_BY_ORDER, timestamps) if timestamps.count() == cells.count() else None
            )
    return None


def read_dates(values: pl.Series) -> ByFormat:
    """The values under each order of day and month, with null for those that are not dates under it."""
    if values.str.contains(r"\p{L}{2}|[年년]").any():
        for pattern, plain in DATE_SIMPLIFICATIONS.items():
            values = values.str.replace(pattern, plain)
    parts = values.set(values.str.contains(VERSION_NUMBER), None).str.extract_groups(DATE_AND_CLOCK)
    year_first, year_last = (
        parts.struct[name].str.replace_all(_GAP, "-") for name in ("year_first", "year_last")
    )
    clocks = parts.struct["clock"]
    by_format = {}
    for order, formats in FORMATS_BY_ORDER.items():
        days = _first_that_fits(year_first, pl.Date(), YEAR_FIRST_FORMATS).fill_null(
            _first_that_fits(year_last, pl.Date(), (*formats, *NAMED_MONTH_FORMATS))
        )
        # polars accepts the year 0, but Python does not.
        days = pl.select(pl.when(days.dt.year() > 0).then(days)).to_series()
        by_format[order] = _with_clocks(days, clocks) if clocks.count() else days
    return by_format


def read_times(values: pl.Series) -> ByFormat:
    """Times of day, which have only one format."""
    return {"clock": _first_that_fits(values.str.replace_all(" ", ""), pl.Time(), CLOCK_FORMATS)}


def _with_clocks(days: pl.Series, clocks: pl.Series) -> pl.Series:
    # Spreadsheets leave out the time when it is midnight.
    clocks = clocks.fill_null("00:00").str.replace_all(" ", "").str.replace("UTC$", "Z")
    timestamps = days.cast(pl.String) + " " + clocks
    # A time without a zone has no place among times with one, so one kind stays null and is reported.
    local, zoned = (
        _first_that_fits(timestamps, pl.Datetime("us"), tuple(f"%F {clock}" for clock in formats))
        for formats in (CLOCK_FORMATS, ZONED_CLOCK_FORMATS)
    )
    return max(local, zoned, key=pl.Series.count)


def _first_that_fits(
    values: pl.Series, dtype: pl.Date | pl.Datetime | pl.Time, formats: tuple[str, ...]
) -> pl.Series:
    attempts = [pl.first().str.strptime(dtype, format, strict=False) for format in formats]
    return values.to_frame().select(pl.coalesce(attempts)).to_series()


class Kind(NamedTuple):
    """A type that text can be parsed as."""

    noun: str
    read: Callable[[pl.Series], ByFormat]  # Gives null for a value that does not fit.
    read_plain: Callable[[pl.Series], ByFormat | None] = lambda cells: None
    flag: str = ""  # The flag that chooses among the formats, if there are several.

    def resolve_ambiguity(
        self, cells: pl.Series, by_format: ByFormat, separator: str | None, first_row: int
    ) -> str | UserError | None:
        """What to do about two formats if nothing else tells them apart. `None` if they agree."""
        first, second = by_format.values()
        index = None if first is second else next(iter((first != second).arg_true()), None)
        if index is None:
            return None
        if self is NUMBER and separator in (",", " ", None) and "." in cells[index]:
            return "point"  # Files with decimal commas have other separators.
        choices = " or ".join(
            f"{flag(self.flag, name)} for {parsed[index]}" for name, parsed in by_format.items()
        )
        return UserError(
            f"row {first_row + index} of column {cells.name!r} has {quoted(cells[index].strip())}, which "
            f"can be read in two ways. Give {choices}."
        )


class UniqueValues:
    """A column of text as its distinct values, so that slow work is done once for each.

    `values` are cleaned and not missing, in order of appearance. Two of them may be equal once cleaned.
    """

    def __init__(self, cells: pl.Series, na_values: Sequence[str], cleans: bool = True) -> None:
        self.cells = cells
        # From polars 1.32 all categoricals share one dictionary by default, which would only ever grow.
        codes = cells.cast(pl.Categorical(pl.Categories.random())).to_physical()
        first_rows = codes.arg_unique()
        values = cells.gather(first_rows)
        values = values.str.strip_chars().str.replace(ESCAPE, "${1}") if cleans else values
        if cleans and (values.str.len_bytes() != values.str.len_chars()).any():
            values = values.str.normalize("NFC")
        is_na = values.str.to_lowercase().is_in([text.lower() for text in na_values])
        is_present = values.is_not_null() & ~is_na
        self.values = values.filter(is_present)

        used = codes.gather(first_rows.filter(is_present)).to_numpy()
        n_codes = int(codes.max() or 0) + 1  # type: ignore[arg-type]
        places = pl.repeat(None, n_codes, dtype=pl.UInt32, eager=True)
        self._indices = places.scatter(used, np.arange(len(used), dtype=np.uint32)).gather(codes)
        self.counts = pl.Series(np.bincount(self._indices.drop_nulls().to_numpy(), minlength=len(used)))

    def expand(self, per_value: pl.Series) -> pl.Series:
        """For each row, the entry of its value, or null."""
        return per_value.gather(self._indices).alias(self.cells.name)

    def rows_with(self, is_chosen: pl.Series) -> pl.Series:
        return self.expand(is_chosen).arg_true()

    def keep_complete(self, by_format: ByFormat) -> ByFormat:
        """The formats that fit every value, with an entry for each row."""
        return {format: self.expand(parsed) for format, parsed in by_format.items() if not parsed.has_nulls()}

    def describe_invalid(self, by_format: ByFormat, kind: Kind, first_row: int) -> tuple[str, str]:
        """For the first cell that the best format does not fit: its --missing flag, and a sentence."""
        name, cells = self.cells.name, self.cells
        if kind is DATE and len(by_format) > 1:
            dmy, mdy = by_format["dmy"].is_null(), by_format["mdy"].is_null()
            days, months = self.rows_with(mdy & ~dmy), self.rows_with(dmy & ~mdy)
            if len(days) and len(months):
                day, month = (f"row {first_row + i} has {quoted(cells[i])}" for i in (days[0], months[0]))
                raise UserError(
                    f"column {name!r} has both day-first and month-first dates: {day} and {month}."
                )
        best = max(by_format.values(), key=lambda parsed: self.counts.filter(parsed.is_not_null()).sum())
        rows = self.rows_with(best.is_null())
        word = cells[rows[0]].strip()
        others = f" (and {counted(len(rows) - 1, 'more row')} like it)" if len(rows) > 1 else ""
        remedy = f"{flag('--missing', word)} to read it as missing" if len(word) <= MAX_QUOTED_LENGTH else ""
        return (
            remedy,
            f"{name!r} holds {kind.noun}s, but row {first_row + rows[0]} has {quoted(word)}{others}",
        )


NUMBER = Kind("number", read_numbers, read_plain_numbers, "--decimal")
DATE = Kind("date", read_dates, read_iso_timestamps, "--date-order")
TIME = Kind("time", read_times)
BOOLEAN = Kind("boolean", lambda v: {"words": v.str.to_lowercase().replace_strict(BOOLEANS, default=None)})
# By the kind of a model's column.
KINDS = {"number": NUMBER, "boolean": BOOLEAN, "date": DATE, "datetime": DATE, "time": TIME}
