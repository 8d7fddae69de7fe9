"""A split in words, with the column's own name and units."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from fasttree._data.schema import ColumnType
from fasttree._tree.tree import Tree

SECONDS_PER_DAY = 86_400
MICROSECONDS = 10**6
NANOSECONDS = 10**9
EPOCH = datetime(1970, 1, 1)


def show_text(value: Any) -> str:
    """A name or label on one line: quoted only if it would otherwise break the layout or be unseen."""
    text = str(value)
    return text if text and text.isprintable() and text == text.strip() else repr(text)


def show_number(value: float) -> str:
    """Every digit that it takes to read the same number back."""
    return repr(float(value)).removesuffix(".0")


def describe_split(
    tree: Tree, node: int, names: Sequence[str], types: Sequence[ColumnType]
) -> tuple[str, str]:
    """The conditions of the left and the right branch. Each row meets exactly one."""
    feature, threshold = tree.feature[node], float(tree.threshold[node])
    name, column = show_text(names[feature]), types[feature]
    missing_left = bool(tree.missing_go_to_left[node])
    if threshold == math.inf:
        return f"{name} is not missing", f"{name} is missing"

    if column.kind == "category":
        listing = (tree.children_right if missing_left else tree.children_left)[node]
        codes = tree.levels[tree.level_offsets[listing] : tree.level_offsets[listing + 1]]
        levels = ", ".join(_show_level(column.levels[code]) for code in codes)
        if len(codes) == 1:
            left, right = f"{name} == {levels}", f"{name} != {levels}"
        else:
            left, right = f"{name} in {{{levels}}}", f"{name} not in {{{levels}}}"
        if missing_left:
            left, right = right, left
    elif column.kind == "boolean":
        left, right = f"{name} is false", f"{name} is true"
    else:
        limit = _show_threshold(threshold, column)
        left, right = f"{name} <= {limit}", f"{name} > {limit}"
    return (f"{left} or is missing", right) if missing_left else (left, f"{right} or is missing")


def _show_level(level: Any) -> str:
    return (
        repr(level)
        if isinstance(level, str)
        else show_number(level)
        if isinstance(level, float)
        else str(level)
    )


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
        return f"{timedelta(seconds=seconds)}{digits}"
    moment = EPOCH + timedelta(seconds=seconds)
    if column.kind == "time":
        return f"{moment.time()}{digits}"
    if column.time_zone is None:
        return f"{moment}{digits}"
    moment = _in_zone(moment, column.time_zone)
    clock = str(moment.replace(tzinfo=None))
    return f"{clock}{digits}{str(moment).removeprefix(clock)}"


def _in_zone(moment: datetime, time_zone: str) -> datetime:
    moment = moment.replace(tzinfo=UTC)
    try:
        return moment.astimezone(ZoneInfo(time_zone))
    except (KeyError, ValueError, OSError):  # A fixed offset, or a zone that this machine does not know.
        return moment
