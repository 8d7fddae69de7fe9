"""Dates and times as people write them."""

import polars as pl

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
PLAIN_STAMPS = {
    rf"^[12]\d{{3}}-\d\d-\d\d{gap}\d\d:\d\d:\d\d{fraction}$": f"%Y-%m-%d{gap}%H:%M:%S{format}"
    for gap in " T"
    for fraction, format in {"": "", r"\.\d{3}": "%.3f", r"\.\d{6}": "%.6f"}.items()
}
# Patterns, each with its plainer form.
FLOURISHES = {
    r"(?i)^(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tue|wed|thu|fri|sat|sun)[,. ]+": "",
    r"(\d)(?:st|nd|rd|th)\b": "${1}",
    r"(?i)\bsept\b": "Sep",
    r"^(\d{4}) ?[年년] ?(\d+) ?[月월] ?(\d+) ?[日일]": "${1}-${2}-${3}",
}
VERSION_NUMBER = r"^(\d\.\d+|\d+\.\d)\.\d\d$"


def read_plain_stamps(cells: pl.Series) -> dict[str, pl.Series] | None:
    """A short cut for timestamps that programs wrote, which are mostly distinct: the readings, or `None`."""
    first = cells.drop_nulls().head(1)
    for pattern, format in PLAIN_STAMPS.items():
        if first.str.contains(pattern).any() and cells.str.contains(pattern).all():
            stamps = cells.str.to_datetime(format, time_unit="us", strict=False, cache=False)
            return dict.fromkeys(FORMATS_BY_ORDER, stamps) if stamps.count() == cells.count() else None
    return None


def read_dates(values: pl.Series) -> dict[str, pl.Series]:
    """The values under each order of day and month, with null for those that are not dates under it."""
    if values.str.contains(r"\p{L}{2}|[年년]").any():
        for pattern, plain in FLOURISHES.items():
            values = values.str.replace(pattern, plain)
    parts = values.set(values.str.contains(VERSION_NUMBER), None).str.extract_groups(DATE_AND_CLOCK)
    year_first, year_last = (
        parts.struct[name].str.replace_all(_GAP, "-") for name in ("year_first", "year_last")
    )
    clocks = parts.struct["clock"]
    readings = {}
    for order, formats in FORMATS_BY_ORDER.items():
        days = _first_that_fits(year_first, pl.Date(), YEAR_FIRST_FORMATS).fill_null(
            _first_that_fits(year_last, pl.Date(), (*formats, *NAMED_MONTH_FORMATS))
        )
        # polars accepts the year 0, but Python does not.
        days = pl.select(pl.when(days.dt.year() > 0).then(days)).to_series()
        readings[order] = _with_clocks(days, clocks) if clocks.count() else days
    return readings


def read_times(values: pl.Series) -> dict[str, pl.Series]:
    """Times of day, which have only one reading."""
    return {"clock": _first_that_fits(values.str.replace_all(" ", ""), pl.Time(), CLOCK_FORMATS)}


def _with_clocks(days: pl.Series, clocks: pl.Series) -> pl.Series:
    # Spreadsheets leave out the time when it is midnight.
    clocks = clocks.fill_null("00:00").str.replace_all(" ", "").str.replace("UTC$", "Z")
    stamps = days.cast(pl.String) + " " + clocks
    # A time without a zone has no place among times with one, so one kind stays null and is reported.
    local, zoned = (
        _first_that_fits(stamps, pl.Datetime("us"), tuple(f"%F {clock}" for clock in formats))
        for formats in (CLOCK_FORMATS, ZONED_CLOCK_FORMATS)
    )
    return max(local, zoned, key=pl.Series.count)


def _first_that_fits(
    values: pl.Series, dtype: pl.Date | pl.Datetime | pl.Time, formats: tuple[str, ...]
) -> pl.Series:
    attempts = [pl.first().str.strptime(dtype, format, strict=False) for format in formats]
    return values.to_frame().select(pl.coalesce(attempts)).to_series()
