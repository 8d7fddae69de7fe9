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
    """A date or time is shown as the last day or microsecond that goes left."""
    if column.kind == "number":
        return show_number(threshold)
    if column.kind == "date":
        return str(np.datetime64(int(threshold // SECONDS_PER_DAY), "D"))
    microseconds = round(Fraction(threshold) * MICROSECONDS)
    if microseconds / MICROSECONDS > threshold:
        microseconds -= 1
    try:
        elapsed = timedelta(microseconds=microseconds)
        if column.kind == "duration":
            return str(elapsed) if microseconds >= 0 else f"-({-elapsed})"
        moment = EPOCH + elapsed
        if column.kind == "time":
            return str(moment.time())
        return str(moment if column.time_zone is None else _in_zone(moment, column.time_zone))
    except OverflowError:  # Python's years end at 9999.
        return f"{show_number(threshold)} s" + ("" if column.kind == "duration" else " after 1970-01-01")


def _in_zone(moment: datetime, time_zone: str) -> datetime:
    moment = moment.replace(tzinfo=UTC)
    try:
        return moment.astimezone(ZoneInfo(time_zone))
    except (KeyError, ValueError, OSError):  # A fixed offset, or a zone that this machine does not know.
        return moment
