"""Numbers as people write them."""

import re
from collections.abc import Collection

import polars as pl

# For each value of --decimal: the decimal mark, and the marks that may group thousands beside it.
MARKS = {"point": (".", r"[,'\u2019\s]"), "comma": (",", r"[.'\u2019\s]")}
# A number in which the mark cannot be grouping thousands.
CLEAR_DECIMAL = r"^[-+ ]*0?{mark}|\d{{4}}{mark}|{mark}(\d{{0,2}}|\d{{4,}})$|{mark}.*[eE]"
PLAIN_NUMBER = re.compile(r"[-+]?(\d++(\.\d++)?|\.\d++)([eE][-+]?\d++)?", re.ASCII)
# A Chinese or Japanese keyboard types full-width forms, which lie at a fixed distance from ASCII.
OTHER_SIGNS = {"\N{MINUS SIGN}": "-"} | {chr(ord(sign) + 0xFEE0): sign for sign in "0123456789.,+-"}
PROBE_ROWS = 1000
LARGEST_EXACT_FLOAT = 2**53
INT64_DIGITS = 19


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


def read_plain_numbers(cells: pl.Series) -> dict[str, pl.Series] | None:
    """A short cut for columns that programs wrote: the readings that fit every cell, or `None`."""
    probe = cells.head(PROBE_ROWS)
    if not probe.str.contains(r"^ *[-+\d.,eE]+$").all():
        return None
    if probe.str.starts_with(" ").any():
        cells = cells.str.strip_chars()
    if probe.str.contains(CLEAR_DECIMAL.format(mark=r"\.")).any():
        ways = ["point"]
    elif probe.str.contains(CLEAR_DECIMAL.format(mark=",")).any():
        # Swapped, so that a point anywhere in the column fails the cast.
        ways, cells = ["comma"], cells.str.replace_many([",", "."], [".", ","])
    elif (integers := cells.cast(pl.Int64, strict=False)).count() == cells.count():
        ways, cells = list(MARKS), integers
    else:
        return None
    numbers = _to_numbers(cells)
    return dict.fromkeys(ways, numbers) if numbers.count() == cells.count() else None


def read_numbers(values: pl.Series) -> dict[str, pl.Series]:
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
    readings = {}
    for name, (decimal, grouping) in MARKS.items():
        whole = rf"\d*|[1-9]\d{{0,2}}({grouping}\d{{3}})+"
        fits = values.str.contains(rf"(?i)^[-+]?(({whole})([{decimal}]\d*)?(e[-+]?\d+)?|inf|infinity)$")
        plain = values.set(~fits, None).str.replace_all(grouping, "").str.replace(decimal, ".", literal=True)
        readings[name] = _to_numbers(plain)
    return readings


def _to_numbers(plain: pl.Series) -> pl.Series:
    """Floats, unless the values are integers too long for a float to tell apart."""
    floats = plain.cast(pl.Float64, strict=False)
    if (floats.abs() >= LARGEST_EXACT_FLOAT).any():
        integers = plain.cast(pl.Int64, strict=False)
        if integers.null_count() == floats.null_count():
            return integers
    return without_nan(floats)


def without_nan(column: pl.Series) -> pl.Series:
    return column.fill_nan(None) if column.dtype.is_float() and column.is_nan().any() else column
