"""A split in words, with the column's own name and units."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from fasttree._data.schema import ColumnType
from fasttree._export.regions import Region
from fasttree._tree.splits import list_branches
from fasttree._tree.tree import Tree

SECONDS_PER_DAY = 86_400
MICROSECONDS = 10**6
NANOSECONDS = 10**9
EPOCH = datetime(1970, 1, 1)
NUMBER = re.compile(r"-?[\d.]+")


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


def mark_class(label: str) -> str:
    """A bare number would be lost among counts and shares."""
    return f"class {label}" if NUMBER.fullmatch(label) else label


def show_level(level: Any) -> str:
    """As it is written, without quotes."""
    if isinstance(level, datetime | timedelta):
        return _drop_midnight(str(level))
    return show_number(level) if isinstance(level, float) else str(level)


def quote_level(level: Any) -> str:
    return repr(level) if isinstance(level, str) else show_level(level)


def describe_split(
    tree: Tree, node: int, names: Sequence[str], types: Sequence[ColumnType]
) -> list[tuple[int, str]]:
    """Each child with its condition. No row meets two, and a branch for all other levels comes last."""
    name, column = show_text(names[tree.feature[node]]), types[tree.feature[node]]
    branches = list_branches(tree, node)
    conditions: list[tuple[int, str]] = []
    last: list[tuple[int, str]] = []
    for branch in branches:
        listing = conditions
        if column.kind != "category":
            condition = _describe_range(name, column, branch.lower, branch.upper)
        elif not branch.takes_other_levels:
            condition = _describe_levels(name, column, branch.levels, True)
        elif len(branches) == 2 and not branch.levels:
            condition = _describe_levels(name, column, branches[0].levels + branches[1].levels, False)
        else:
            condition = _or(name, _describe_levels(name, column, branch.levels, True), "is another level")
            listing = last
        listing.append(
            (branch.child, _or(name, condition, "is missing") if branch.takes_missing else condition)
        )
    return conditions + last


def describe_region(name: str, column: ColumnType, region: Region) -> list[str]:
    """Its alternatives, to be joined by "or". There are none if the column can hold none of its values."""
    name = show_text(name)
    if column.kind == "category":
        parts = [_describe_levels(name, column, sorted(region.levels), not region.is_inverted)]
        if region.is_inverted and not region.levels:
            parts = [f"{name} is not missing"]
    elif column.kind == "boolean":
        words = [word for number, word in enumerate(("false", "true")) if region.holds(number)]
        parts = [f"{name} is {'not missing' if len(words) == 2 else words[0]}"] if words else []
    else:
        parts = [
            _describe_range(
                name, column, math.nan if lower is None else lower, math.inf if upper is None else upper
            )
            for lower, upper in region.list_limits()
        ]
    parts = [part for part in parts if part]
    return [*parts, "is missing" if parts else f"{name} is missing"] if region.has_missing else parts


def round_number(number: float, decimals: int) -> str:
    """A number below 1 gets as many significant digits."""
    return show_number(
        round(float(number), decimals) if abs(number) >= 1 else float(f"{number:.{decimals}g}")
    )


def show_outputs(texts: Iterable[str]) -> str:
    listed = list(texts)
    return listed[0] if len(listed) == 1 else f"({', '.join(listed)})"


def _or(name: str, condition: str, other: str) -> str:
    return f"{condition} or {other}" if condition else f"{name} {other}"


def _describe_range(name: str, column: ColumnType, lower: float, upper: float) -> str:
    """Empty for a branch that takes no value."""
    if math.isnan(upper):
        return ""
    if math.isnan(lower) and upper == math.inf:
        return f"{name} is not missing"
    if column.kind == "boolean":
        return f"{name} is {'true' if upper >= 1 else 'false'}"
    if math.isnan(lower):
        return f"{name} <= {_show_threshold(upper, column)}"
    if upper == math.inf:
        return f"{name} > {_show_threshold(lower, column)}"
    low, high = _show_threshold(lower, column), _show_threshold(upper, column)
    return f"{low} < {name} <= {high}" if lower < upper else f"{name} <= {high} or {name} > {low}"


def _describe_levels(name: str, column: ColumnType, codes: Sequence[int], is_wanted: bool) -> str:
    levels = ", ".join(quote_level(column.levels[code]) for code in codes)
    if len(codes) == 1:
        return f"{name} {'==' if is_wanted else '!='} {levels}"
    return f"{name} {'in' if is_wanted else 'not in'} {{{levels}}}" if len(codes) else ""


def _drop_midnight(text: str) -> str:
    """pandas keeps dates as datetimes. A duration of whole days loses its clock too."""
    return text.removesuffix(" 00:00:00").removesuffix(", 0:00:00")


def _show_threshold(threshold: float, column: ColumnType) -> str:
    """A date is shown as the last day that goes left, and a time to the nanosecond where that matters."""
    if column.kind == "number":
        return show_number(threshold)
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
    moment = _in_zone(moment, column.time_zone)
    clock = str(moment.replace(tzinfo=None))
    return f"{clock}{digits}{str(moment).removeprefix(clock)}"


def _in_zone(moment: datetime, time_zone: str) -> datetime:
    moment = moment.replace(tzinfo=UTC)
    try:
        return moment.astimezone(ZoneInfo(time_zone))
    except (KeyError, ValueError, OSError):  # A fixed offset, or a zone that this machine does not know.
        return moment
