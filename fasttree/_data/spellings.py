"""Match a value with a category that training saw in another type: 2 and "2", float32, other intervals."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from fasttree._data.numerals import to_number

_INTERVAL = re.compile(r"([(\[])([^,]+), ([^,]+)([)\]])")

# Not 007 or 12E3, which are codes.
_DECIMAL = re.compile(r"\s*[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)\s*", re.ASCII)


class Spellings:
    """A column's categories under the other forms that they can arrive in."""

    def __init__(self, levels: Sequence[Any]) -> None:
        self._levels = levels
        indices = defaultdict(list)
        for index, level in enumerate(levels):
            for key in _list_keys(level):
                indices[key].append(index)
        self._indices = dict(indices)
        # Where training kept 1.1 and 1.10 apart, the way that a number is written matters.
        self._is_literal = any(key[0] == "decimal" and len(found) > 1 for key, found in indices.items())
        self._has_words = any(to_number(level) is None for level in levels)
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
            first, second = (self._levels[index] for index in found[:2])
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
                f"{self._levels[self._intervals[before][1]]}. Cut it at the same edges."
            )
        return []


def _list_keys(level: Any) -> list[tuple[Any, ...]]:
    if type(level) is str:
        if interval := _read_interval(level):
            return [interval]
        number = to_number(level)
        if _DECIMAL.fullmatch(level):
            return [("text", number), ("decimal", Decimal(level))]
        return [("text", number)] if number is not None and number == number else []
    if type(level) not in (int, float) or to_number(level) is None:
        return []
    return [("number", level), ("rounded", _to_float32(level)), *[("widened", level)] * _is_widened(level)]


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
