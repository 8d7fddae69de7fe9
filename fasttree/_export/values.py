"""Names, numbers, categories and times as people read them."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from fasttree._data.schema import ColumnType

SECONDS_PER_DAY = 86_400
MICROSECONDS = 10**6
NANOSECONDS = 10**9
EPOCH = datetime(1970, 1, 1)
PROBABILITY_DECIMALS = 3
FINEST_SHARE = 1e-9  # Closer to none or all than this, a share may be only rounding.
NUMBER = re.compile(r"-?[\d.]+")
DIGITS = re.compile(r"((?:\B-)?\d+(?:\.\d+)?)")  # A dash after a letter or a digit is no minus sign.
CACHED_NAMES = 1 << 16


def show_text(value: Any) -> str:
    """A name or label on one line: quoted only if it would otherwise break the layout or be unseen."""
    text = str(value)
    return text if text and text.isprintable() and text == text.strip() else repr(text)


def show_number(value: float) -> str:
    """Every digit that it takes to read the same number back."""
    return repr(float(value)).removesuffix(".0")


def show_share(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    text = f"{share:.0%}"
    if text == "100%" and not math.isclose(share, 1):
        return ">99%"
    return "<1%" if text == "0%" and share > 0 else text


def count_decimals(probability: float) -> int:
    """So many that a rare class keeps two digits."""
    rare = 1 - math.floor(math.log10(probability)) if probability >= FINEST_SHARE else 0
    return max(rare, PROBABILITY_DECIMALS)


def show_fine_share(share: float) -> str:
    """To a tenth of a percent or, near none and all, to two digits of what is rare."""
    rare = min(share, 1 - share)
    return show_share(share) if rare < FINEST_SHARE else f"{share:.{count_decimals(rare) - 2}%}"


def mark_class(label: str) -> str:
    """A bare number would be lost among counts and shares."""
    return f"class {label}" if NUMBER.fullmatch(label) else label


def show_category(category: Any) -> str:
    """As it is written, without quotes."""
    if isinstance(category, datetime | timedelta):
        return _drop_midnight(str(category))
    return show_number(category) if isinstance(category, float) else str(category)


def quote_category(category: Any) -> str:
    return repr(category) if isinstance(category, str) else show_category(category)


def list_categories(column: ColumnType, codes: Sequence[int]) -> list[Any]:
    """In the order that people expect, in which the text "9" comes before "10"."""
    categories = [column.levels[code] for code in codes]
    is_text = not column.is_ordered and column.category_types == {str}
    return sorted(categories, key=_split_at_numbers) if is_text else categories


@lru_cache(CACHED_NAMES)
def _split_at_numbers(text: str) -> tuple[str | float, ...]:
    return tuple(float(part) if place % 2 else part for place, part in enumerate(DIGITS.split(text)))


def round_number(number: float, decimals: int) -> str:
    """A number below 1 gets as many significant digits."""
    return show_number(
        round(float(number), decimals) if abs(number) >= 1 else float(f"{number:.{decimals}g}")
    )


def show_outputs(texts: Iterable[str]) -> str:
    listed = list(texts)
    return listed[0] if len(listed) == 1 else f"({', '.join(listed)})"


def show_threshold(threshold: float, column: ColumnType) -> str:
    """A date is shown as the last day that goes left, and a time to the nanosecond where that matters."""
    if column.kind == "number":
        return show_number(threshold)
    if column.is_cut:
        return quote_category(find_last_category(threshold, column))
    if column.kind == "date":
        return str(np.datetime64(int(threshold // SECONDS_PER_DAY), "D"))
    ticks = round(Fraction(threshold) * MICROSECONDS) * (NANOSECONDS // MICROSECONDS)
    if ticks / NANOSECONDS != threshold:
        ticks = round(Fraction(threshold) * NANOSECONDS)
        if ticks / NANOSECONDS > threshold:
            ticks -= 1
    try:
        if column.kind == "duration" and ticks < 0:
            return f"-({_show_ticks(-ticks, column)})"
        return _show_ticks(ticks, column)
    except OverflowError:  # Python's years end at 9999.
        return f"{show_number(threshold)} s" + ("" if column.kind == "duration" else " after 1970-01-01")


def find_last_category(threshold: float, column: ColumnType) -> Any:
    """The last ordered category that goes left."""
    return column.levels[int(min(max(threshold, 0), len(column.levels) - 1))]


def in_zone(moment: datetime, time_zone: str) -> datetime:
    moment = moment.replace(tzinfo=UTC)
    try:
        return moment.astimezone(ZoneInfo(time_zone))
    except (KeyError, ValueError, OSError):  # A fixed offset, or a zone that this machine does not know.
        return moment


def _drop_midnight(text: str) -> str:
    """pandas keeps dates as datetimes. A duration of whole days loses its clock too."""
    return text.removesuffix(" 00:00:00").removesuffix(", 0:00:00")


def _show_ticks(nanoseconds: int, column: ColumnType) -> str:
    seconds, fraction = divmod(nanoseconds, NANOSECONDS)
    digits = f".{fraction:09}".removesuffix("000") if fraction else ""
    if column.kind == "duration":
        return _drop_midnight(f"{timedelta(seconds=seconds)}{digits}")
    moment = EPOCH + timedelta(seconds=seconds)
    if column.kind == "time":
        return f"{moment.time()}{digits}"
    if column.time_zone is None:
        return _drop_midnight(f"{moment}{digits}")
    moment = in_zone(moment, column.time_zone)
    clock = str(moment.replace(tzinfo=None))
    return f"{clock}{digits}{str(moment).removeprefix(clock)}"
