"""Names, numbers and branches in the few words that a picture has room for."""

import math
import re
import unicodedata
from typing import Any

from fasttree._data.schema import ColumnType
from fasttree._export.values import find_last_category, show_category, show_number, show_threshold
from fasttree._tree.splits import Branch

# Python calls the joiners unprintable, but Persian, the Indic scripts and emoji are spelt with them.
JOINERS = "\u200c\u200d"
# Digits beyond these come from the rounding of a midpoint, as in 42.349999999999994.
TRUE_DIGITS = 15
SECOND_FRACTION = re.compile(r"(?<=:\d\d)\.(\d+)")
FRACTION = re.compile(r"(-?0\.0*|-?\d+\.)(\d+)(e.*)?")


def show_name(value: Any) -> str:
    """With control characters spelt out, and in quotes if its ends would otherwise be unseen."""
    text = str(value)
    if not text.isprintable():
        text = "".join(letter if _is_drawable(letter) else ascii(letter)[1:-1] for letter in text)
    return text if text and text == text.strip() else f"'{text}'"


def _is_drawable(letter: str) -> bool:
    return letter.isprintable() or letter in JOINERS or unicodedata.category(letter) == "Zs"


def show_amount(number: float, precision: int) -> str:
    """To `precision` significant digits, but with all of its whole part."""
    if 10 ** min(precision, TRUE_DIGITS) <= abs(number) < 10**TRUE_DIGITS:
        return f"{number:,.0f}"
    return show_number(float(f"{number:.{precision}g}"))


def show_limit(threshold: float, column: ColumnType, precision: int) -> str:
    """A threshold is never rounded to another number: digits that are left out leave an ellipsis."""
    if column.is_cut:
        return _show_level(find_last_category(threshold, column))
    if column.kind != "number":
        text = show_threshold(threshold, column)
        return SECOND_FRACTION.sub(lambda found: _cut_digits(".", found[1].rstrip("0"), precision), text)
    if abs(threshold) < 10 ** (TRUE_DIGITS - 1):
        threshold = float(f"{threshold:.{TRUE_DIGITS}g}")
    text = show_number(threshold)
    parts = FRACTION.fullmatch(text)
    return _cut_digits(parts[1], parts[2], precision) + (parts[3] or "") if parts else text


def _cut_digits(start: str, digits: str, precision: int) -> str:
    return start + (digits if len(digits) <= precision + 1 else f"{digits[:precision]}…")


def label_branch(branch: Branch, column: ColumnType, precision: int) -> tuple[list[str], str]:
    """The values that take the branch, and a remark on those that have no name: missing and other levels."""
    if column.is_nominal:
        values = [_show_level(column.levels[code]) for code in branch.categories]
    elif math.isnan(branch.upper):
        values = []
    elif math.isnan(branch.lower) and branch.upper == math.inf:
        return [], "not missing"
    else:
        values = [_show_range(branch.lower, branch.upper, column, precision)]
    if branch.takes_other_categories:
        return values, "or other/missing" if values else "other/missing"
    if branch.takes_missing:
        return values, "or missing" if values else "missing"
    return values, ""


def _show_level(level: Any) -> str:
    text = show_name(show_category(level))
    return f"'{text}'" if "," in text else text


def _show_range(lower: float, upper: float, column: ColumnType, precision: int) -> str:
    if column.kind == "boolean":
        return "true" if upper >= 1 else "false"
    # A sign stays on its number's line.
    above = "" if math.isnan(lower) else f">\u00a0{show_limit(lower, column, precision)}"
    below = "" if upper == math.inf else f"≤\u00a0{show_limit(upper, column, precision)}"
    if not (above and below):
        return above or below
    return f"{above} and\u00a0{below}" if lower < upper else f"{below} or\u00a0{above}"
