"""Categories and times as the plain numbers that a query or a program compares."""

import math
from bisect import bisect_right
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from fractions import Fraction
from typing import Any

import numpy as np

from fasttree._data.reading.arrays import WIDER_KIND, kind_of_type
from fasttree._data.reading.columns import Column, to_numbers
from fasttree._data.schema import ColumnType, Kind
from fasttree._export.values import EPOCH, MICROSECONDS

TIME_KINDS = ("date", "datetime", "time", "duration")
MAX_TICKS = 2**63 - 1
MAX_FLOAT32 = float(np.finfo(np.float32).max)


def find_value_kind(name: str, column: ColumnType) -> Kind:
    """What a column's cells are, be it a category or not. Text is "category"."""
    if column.kind != "category":
        return column.kind
    kinds = {kind_of_type(category_type) or "category" for category_type in column.category_types}
    if len(kinds) > 1:
        kinds = {WIDER_KIND.get(kind, kind) for kind in kinds}
    if len(kinds) > 1:
        raise ValueError(
            f"Column {name!r} mixes types of level, which this export cannot tell apart. Make them all text."
        )
    return kinds.pop()


def find_aliases(column: ColumnType) -> dict[float, int]:
    """Other numbers that `predict` takes for a category, with its index: 0.1 as float32, or the reverse."""
    aliases = {}
    for category in column.levels:
        if type(category) is float and abs(category) <= MAX_FLOAT32:
            for alias in {float(np.float32(category)), float(str(np.float32(category)))}:
                with suppress(ValueError):  # It could be either of two.
                    if (
                        alias not in column.category_indices
                        and (index := column.spellings.find("", alias)) is not None
                    ):
                        aliases[alias] = index
    return aliases


def count_microseconds(category: Any) -> int:
    """Of a duration, since midnight, or since 1970."""
    if isinstance(category, time):
        category = datetime.combine(EPOCH, category)
    elif type(category) is date:
        category = datetime.combine(category, time.min)
    span: timedelta = category - EPOCH if isinstance(category, datetime) else category
    return span // timedelta(microseconds=1)


def to_seconds(microseconds: int) -> float:
    """Rounded as `predict` rounds them."""
    return float(to_numbers(Column("", "duration", np.array([microseconds], "m8[us]")))[0])


def find_last_microsecond(threshold: float) -> int:
    """The last that goes left. Far from zero, many share one float."""
    near = math.floor(Fraction(threshold) * MICROSECONDS)
    reach = math.ceil(math.ulp(threshold) * MICROSECONDS) + 1
    if abs(near) + reach > MAX_TICKS:
        return near
    candidates = range(near - reach, near + reach + 1)
    return candidates[bisect_right(candidates, threshold, key=to_seconds) - 1]
