"""Text that stands for numbers, as `np.column_stack([floats, text])` or one "?" in a file leaves it."""

import re
import sys
from collections.abc import Collection, Sequence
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


def to_number(level: Any) -> float | None:
    """NaN for a mark that means missing, and None for anything else that is no number."""
    if type(level) is not str:
        is_number = isinstance(level, float) or (isinstance(level, int) and abs(level) <= sys.float_info.max)
        return float(level) if is_number else None
    if _NUMERAL.fullmatch(level):
        return float(level)
    return np.nan if level.strip().lower() in MISSING_MARKS else None


def may_hold_numbers(levels: Sequence[Any]) -> bool:
    """False of most text, whose rows then need not be counted."""
    return len(list(islice(filter(_looks_like_number, levels), MIN_SINGLE_VALUES))) == MIN_SINGLE_VALUES


def count_rows_by_level(levels: Sequence[Any], cells: NDArray[Any]) -> NDArray[np.intp]:
    return np.bincount(cells[cells == cells].astype(np.intp), minlength=len(levels))


def holds_numbers(
    title: str,
    levels: Sequence[Any],
    rows_by_level: NDArray[np.intp],
    remedy: str = "Convert the column to numbers, or list it in categorical_features.",
) -> bool:
    """Whether a column of text holds numbers, and not codes. If that is in doubt, it raises."""
    n_rows = dict(zip(levels, rows_by_level.tolist(), strict=True))
    numbers = {level: to_number(level) for level in n_rows}
    strays = [level for level, number in numbers.items() if number is None]
    numerals = [level for level, number in numbers.items() if number is not None and number == number]
    if not strays and _are_decimals(numerals):
        return True
    amounts = [level for level in strays if _looks_like_number(level)]
    counts = [n_rows[level] for level in numerals + amounts]
    n_numbers, n_single = sum(counts), counts.count(1)
    n_present = sum(n_rows[level] for level in numerals + strays)
    if n_single < MIN_SINGLE_VALUES or n_numbers < MIN_NUMBER_SHARE * n_present:
        return False
    min_share = MIN_SINGLE_SHARE_TO_REFUSE if strays else MIN_SINGLE_SHARE
    if _have_one_width(numerals):
        min_share = MIN_SINGLE_SHARE_OF_ONE_WIDTH
    # Amounts often have one value, such as 0, in most rows.
    if n_single < min_share * (n_numbers - max(counts)):
        return False
    if _are_identifiers(numerals, strays):
        return False
    if strays:
        raise ValueError(
            f"{title} holds numbers as text, but also {min(strays, key=str)!r}, which is not a plain number. "
            + remedy
        )
    return True


def are_lettered_codes(strays: Collection[Any]) -> bool:
    """Whether the cells that are not numbers are a set of codes, as "V57" and "E909" are among diagnoses."""
    return len(strays) >= MIN_SINGLE_VALUES and all(_SHORT_CODE.fullmatch(str(text)) for text in strays)


def read_numerals(title: str, levels: Sequence[Any], cells: NDArray[Any]) -> NDArray[np.float64]:
    """The numbers of the rows, from their indices in `levels`, which are NaN where missing."""
    numbers = list(map(to_number, levels))
    if None in numbers:
        stray = levels[numbers.index(None)]
        raise ValueError(f"{title} held numbers in training, but it holds {stray!r}, which is not one.")
    return np.array([*numbers, np.nan]).take(np.where(cells == cells, cells, len(levels)).astype(np.intp))


def _looks_like_number(level: Any) -> bool:
    if type(level) is not str:
        return type(level) in (int, float)
    return bool(_NUMERAL.fullmatch(level) or _AMOUNT.fullmatch(level))


def _are_decimals(numerals: list[Any]) -> bool:
    """Such as prices. Diagnoses are mostly whole or are padded, and versions have both 1.1 and 1.10."""
    texts = [level for level in numerals if type(level) is str]
    pointed = [text.strip() for text in texts if "." in text]
    n_decimals = len(pointed) + sum(type(level) is float and not level.is_integer() for level in numerals)
    return (
        n_decimals >= max(MIN_DECIMALS, len(numerals) / 2)
        and not any(map(_PADDED_NUMERAL.match, texts))
        and len(set(map(float, pointed))) == len(set(pointed))
    )


def _have_one_width(numerals: list[Any]) -> bool:
    widths = {len(level) if type(level) is str and level.isdigit() else 0 for level in numerals}
    return len(widths) == 1 and min(widths) >= MIN_CODE_WIDTH


def _are_identifiers(numerals: list[Any], strays: list[Any]) -> bool:
    """Whole numbers that are padded with zeros, are too long for float64, or sit among codes like "C536"."""
    if not all(type(level) is int or (type(level) is str and level.isdigit()) for level in numerals):
        return False
    if strays and all(_LETTERED_CODE.fullmatch(str(level)) for level in strays):
        return True
    return any(_PADDED_CODE.fullmatch(text) or len(text) > MAX_DIGITS for text in map(str, numerals))
