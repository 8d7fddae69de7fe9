"""Values that arrive in another type than they stand for.

Text may stand for numbers, as `np.column_stack([floats, text])` or one "?" in a file leaves it. And a
category may come back in another form than training saw: 2 and "2", float32, other intervals.
"""

import re
import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Compared without regard to letter case or surrounding spaces.
MISSING_MARKS = frozenset(
    ["", "?", "-", "--", ".", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "missing", "unknown"]
)
# Of the cells that are not missing.
MIN_NUMBER_SHARE = 0.9
# The share of rows whose value occurs once estimates how often a new row would hold an unseen category.
MIN_SINGLE_SHARE = 0.25
# A refusal takes more evidence, since a small sample of codes, such as diagnoses, has many that occur once.
MIN_SINGLE_SHARE_TO_REFUSE = 0.5
MIN_SINGLE_VALUES = 5
# Whole numbers of one width, such as postcodes, are codes unless this share of the rows occurs once.
MIN_SINGLE_SHARE_OF_ONE_WIDTH = 0.8
MIN_CODE_WIDTH = 3
# With this many distinct decimals, and more of them than of other numbers, it is no matter how they repeat.
MIN_DECIMALS = 20
MAX_DIGITS = 15  # float64 holds every whole number this long.

_NUMERAL = re.compile(r"\s*[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf|infinity)\s*", re.ASCII | re.IGNORECASE)
# Numbers with a comma, a currency or a percent sign. What "1,250" means is for the user to say.
_AMOUNT = re.compile(r"\s*-?[$€£]?(\d{1,3}(,\d{3})+(\.\d+)?|\d+([.,]\d+)?) ?[%€]?\s*", re.ASCII)
_PADDED_CODE = re.compile(r"0\d+")
_PADDED_NUMERAL = re.compile(r"\s*[-+]?0\d")
_LETTERED_CODE = re.compile(r"[A-Za-z].*\d.*|\d{5,}[A-Za-z]", re.DOTALL)
_SHORT_CODE = re.compile(r"[A-Za-z]{1,3}\d[\w.]*")
_INTERVAL = re.compile(r"([(\[])([^,]+), ([^,]+)([)\]])")
# Not 007 or 12E3, which are codes.
_DECIMAL = re.compile(r"\s*[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)\s*", re.ASCII)


def to_number(value: Any) -> float | None:
    """NaN for a mark that means missing, and None for anything else that is no number."""
    if type(value) is not str:
        is_number = isinstance(value, float) or (isinstance(value, int) and abs(value) <= sys.float_info.max)
        return float(value) if is_number else None
    if _NUMERAL.fullmatch(value):
        return float(value)
    return np.nan if value.strip().lower() in MISSING_MARKS else None


def may_hold_numbers(values: Sequence[Any]) -> bool:
    """False of most text, whose rows then need not be counted."""
    return len(list(islice(filter(_looks_like_number, values), MIN_SINGLE_VALUES))) == MIN_SINGLE_VALUES


def count_rows_by_category(values: Sequence[Any], cells: NDArray[Any]) -> NDArray[np.intp]:
    return np.bincount(cells[cells == cells].astype(np.intp), minlength=len(values))


def holds_numbers(
    title: str,
    values: Sequence[Any],
    rows_by_category: NDArray[np.intp],
    remedy: str = "Convert the column to numbers, or list it in categorical_features.",
) -> bool:
    """Whether a column of text holds numbers, and not codes. If that is in doubt, it raises."""
    n_rows = dict(zip(values, rows_by_category.tolist(), strict=True))
    numbers = {value: to_number(value) for value in n_rows}
    words = [value for value, number in numbers.items() if number is None]
    numerals = [value for value, number in numbers.items() if number is not None and number == number]
    if not words and _are_decimals(numerals):
        return True
    amounts = [value for value in words if _looks_like_number(value)]
    counts = [n_rows[value] for value in numerals + amounts]
    n_numbers, n_single = sum(counts), counts.count(1)
    n_present = sum(n_rows[value] for value in numerals + words)
    if n_single < MIN_SINGLE_VALUES or n_numbers < MIN_NUMBER_SHARE * n_present:
        return False
    min_share = MIN_SINGLE_SHARE_TO_REFUSE if words else MIN_SINGLE_SHARE
    if _have_one_width(numerals):
        min_share = MIN_SINGLE_SHARE_OF_ONE_WIDTH
    # Amounts often have one value, such as 0, in most rows.
    if n_single < min_share * (n_numbers - max(counts)):
        return False
    if _are_identifiers(numerals, words):
        return False
    if words:
        raise ValueError(
            f"{title} holds numbers as text, but also {min(words, key=str)!r}, which is not a plain number. "
            + remedy
        )
    return True


def are_lettered_codes(words: Collection[Any]) -> bool:
    """Whether the cells that are not numbers are a set of codes, as "V57" and "E909" are among diagnoses."""
    return len(words) >= MIN_SINGLE_VALUES and all(_SHORT_CODE.fullmatch(str(text)) for text in words)


def read_numerals(title: str, values: Sequence[Any], cells: NDArray[Any]) -> NDArray[np.float64]:
    """The numbers of the rows, from their indices in `values`, which are NaN where missing."""
    numbers = list(map(to_number, values))
    if None in numbers:
        word = values[numbers.index(None)]
        raise ValueError(f"{title} held numbers in training, but it holds {word!r}, which is not one.")
    places = np.where(cells == cells, cells, len(values)).astype(np.intp)
    return np.asarray(np.take([*numbers, np.nan], places), np.float64)


def _looks_like_number(value: Any) -> bool:
    if type(value) is not str:
        return type(value) in (int, float)
    return bool(_NUMERAL.fullmatch(value) or _AMOUNT.fullmatch(value))


def _are_decimals(numerals: list[Any]) -> bool:
    """Such as prices. Diagnoses are mostly whole or are padded, and versions have both 1.1 and 1.10."""
    texts = [value for value in numerals if type(value) is str]
    pointed = [text.strip() for text in texts if "." in text]
    n_decimals = len(pointed) + sum(type(value) is float and not value.is_integer() for value in numerals)
    return (
        n_decimals >= max(MIN_DECIMALS, len(numerals) / 2)
        and not any(map(_PADDED_NUMERAL.match, texts))
        and len(set(map(float, pointed))) == len(set(pointed))
    )


def _have_one_width(numerals: list[Any]) -> bool:
    widths = {len(value) if type(value) is str and value.isdigit() else 0 for value in numerals}
    return len(widths) == 1 and min(widths) >= MIN_CODE_WIDTH


def _are_identifiers(numerals: list[Any], words: list[Any]) -> bool:
    """Whole numbers that are padded with zeros, are too long for float64, or sit among codes like "C536"."""
    if not all(type(value) is int or (type(value) is str and value.isdigit()) for value in numerals):
        return False
    if words and all(_LETTERED_CODE.fullmatch(str(value)) for value in words):
        return True
    return any(_PADDED_CODE.fullmatch(text) or len(text) > MAX_DIGITS for text in map(str, numerals))


class Spellings:
    """A column's categories under the other forms that they can arrive in."""

    def __init__(self, categories: Sequence[Any]) -> None:
        self._categories = categories
        indices = defaultdict(list)
        for index, category in enumerate(categories):
            for key in _list_keys(category):
                indices[key].append(index)
        self._indices = dict(indices)
        # Where training kept 1.1 and 1.10 apart, the way that a number is written matters.
        self._is_literal = any(key[0] == "decimal" and len(found) > 1 for key, found in indices.items())
        self._has_words = any(to_number(category) is None for category in categories)
        self._intervals = sorted(
            (key[1:3], found[0]) for key, found in indices.items() if key[0] == "interval"
        )

    def find(self, title: str, value: Any, is_float32: bool = False) -> int | None:
        """The index of the category that a value stands for. Unless it is float32, it equals none."""
        if not self._indices:
            return None
        found: list[int] = []
        if type(value) is str and (interval := _read_interval(value)):
            found = self._indices.get(interval) or self._refuse_overlap(title, value, *interval[1:3])
        elif type(value) is str:
            found = self._indices.get(("number", to_number(value)), []) or self._find_respelled(value)
        elif type(value) in (int, float) and to_number(value) is not None:
            if is_float32 or _is_widened(value):
                found = self._indices.get(("rounded", value), [])
            found = found or self._indices.get(("text", value), [])
            found = found or self._indices.get(("widened", _to_float32(value)), [])
        if len(found) > 1:
            first, second = (self._categories[index] for index in found[:2])
            raise ValueError(
                f"{title} holds {value!r}{' as float32' * is_float32}, which could be the category {first!r} "
                f"or {second!r}. Give the column the type that it had in training."
            )
        return found[0] if found else None

    def _find_respelled(self, text: str) -> list[int]:
        """Among codes such as V57, 250.10 is not 250.1. But floats give any whole number a ".0"."""
        if not _DECIMAL.fullmatch(text):
            return []
        number = Decimal(text)
        found = self._indices.get(("decimal", number), [])
        is_code = self._is_literal or (self._has_words and number != number.to_integral_value())
        return [] if is_code and len(found) == 1 else found

    def _refuse_overlap(self, title: str, value: str, low: float, high: float) -> list[int]:
        before = bisect_left(self._intervals, high, key=lambda entry: entry[0][0]) - 1
        if before >= 0 and low < self._intervals[before][0][1]:
            raise ValueError(
                f"{title} holds the interval {value}, but training had "
                f"{self._categories[self._intervals[before][1]]}. Cut it at the same edges."
            )
        return []


def _list_keys(category: Any) -> list[tuple[Any, ...]]:
    if type(category) is str:
        if interval := _read_interval(category):
            return [interval]
        number = to_number(category)
        if _DECIMAL.fullmatch(category):
            return [("text", number), ("decimal", Decimal(category))]
        return [("text", number)] if number is not None and number == number else []
    if type(category) not in (int, float) or to_number(category) is None:
        return []
    return [
        ("number", category),
        ("rounded", _to_float32(category)),
        *[("widened", category)] * _is_widened(category),
    ]


def _read_interval(text: str) -> tuple[Any, ...] | None:
    if found := _INTERVAL.fullmatch(text):
        low, high = to_number(found[2]), to_number(found[3])
        if low is not None and high is not None and low <= high:
            return "interval", low, high, found[1], found[4]
    return None


def _to_float32(number: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.float32(number))


def _is_widened(number: float) -> bool:
    """Whether it has the tail of digits that a float32 such as 0.1 gains as a float64."""
    return type(number) is float and _to_float32(number) == number != float(str(np.float32(number)))
