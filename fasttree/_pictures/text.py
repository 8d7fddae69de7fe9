"""A picture's text: names, numbers and branches in few words, measured and broken into lines."""

import math
import re
import unicodedata
from bisect import bisect
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple, TypeAlias

from fasttree._data.schema import ColumnType
from fasttree._export.values import (
    find_last_category,
    list_categories,
    show_category,
    show_number,
    show_threshold,
)
from fasttree._phrases import counted
from fasttree._pictures.colours import INK, MUTED
from fasttree._tree.splits import Branch

# Python calls the joiners unprintable, but Persian, the Indic scripts and emoji are spelt with them.
JOINERS = "\u200c\u200d"
# Digits beyond these come from the rounding of a midpoint, as in 42.349999999999994.
TRUE_DIGITS = 15
SECOND_FRACTION = re.compile(r"(?<=:\d\d)\.(\d+)")
FRACTION = re.compile(r"(-?0\.0*|-?\d+\.)(\d+)(e.*)?")

Style: TypeAlias = Literal["title", "heading", "plain", "fact", "remark"]


def show_name(value: Any) -> str:
    """With control characters spelt out, and in quotes if its ends would otherwise be unseen."""
    text = str(value)
    if not text.isprintable():
        text = "".join(letter if _is_drawable(letter) else ascii(letter)[1:-1] for letter in text)
    return text if text and text == text.strip() else f"'{text}'"


def _is_drawable(letter: str) -> bool:
    return letter.isprintable() or letter in JOINERS or unicodedata.category(letter) == "Zs"


def show_rounded(number: float, precision: int) -> str:
    """To `precision` significant digits, but with all of its whole part."""
    if 10 ** min(precision, TRUE_DIGITS) <= abs(number) < 10**TRUE_DIGITS:
        return f"{number:,.0f}"
    return show_number(float(f"{number:.{precision}g}"))


def show_short_threshold(threshold: float, column: ColumnType, precision: int) -> str:
    """A threshold is never rounded to another number: digits that are left out leave an ellipsis."""
    if column.is_cut:
        return _show_category(find_last_category(threshold, column))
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


def label_branch(branch: Branch, n_unnamed: int, column: ColumnType, precision: int) -> tuple[list[str], str]:
    """The values that take the branch, and a remark on the rest: unnamed categories, and missing values."""
    if column.is_nominal:
        values = [*map(_show_category, list_categories(column, branch.categories))]
    elif math.isnan(branch.upper):
        values = []
    elif math.isnan(branch.lower) and branch.upper == math.inf:
        return [], "not missing"
    else:
        values = [_show_range(branch.lower, branch.upper, column, precision)]
    others = [counted(n_unnamed, "other category", "other categories")] if n_unnamed else []
    remark = " or\u00a0".join(others + ["missing"] * branch.takes_missing)
    return values, f"or {remark}" if values and remark else remark


def _show_category(category: Any) -> str:
    text = show_name(show_category(category))
    return f"'{text}'" if "," in text else text


def _show_range(lower: float, upper: float, column: ColumnType, precision: int) -> str:
    if column.kind == "boolean":
        return "true" if upper >= 1 else "false"
    # A sign stays on its number's line.
    above = "" if math.isnan(lower) else f">\u00a0{show_short_threshold(lower, column, precision)}"
    below = "" if upper == math.inf else f"≤\u00a0{show_short_threshold(upper, column, precision)}"
    if not (above and below):
        return above or below
    return f"{above} and\u00a0{below}" if lower < upper else f"{below} or\u00a0{above}"


class Line(NamedTuple):
    text: str
    style: Style


class Font(NamedTuple):
    size: float
    line_height: float
    colour: str
    is_bold: bool = False
    is_italic: bool = False


FONTS: dict[Style, Font] = {
    "title": Font(17, 26, INK, is_bold=True),
    "heading": Font(13, 19, INK, is_bold=True),
    "plain": Font(12, 17, INK),
    "fact": Font(11, 16, MUTED),
    "remark": Font(11, 15, MUTED, is_italic=True),
}
MAX_LINES = 3
# No line holds more, even of accents, which have no width.
MAX_LETTERS = 200
# In ems: about DejaVu Sans's, the widest of the usual fonts, since the reader's is not known.
WIDTHS = {
    **dict.fromkeys(" \u00a0.,:;'|!ijlIJ·", 0.33),
    **dict.fromkeys('frt()[]/\\-"', 0.42),
    **dict.fromkeys("cksvxyz_*?L", 0.56),
    **dict.fromkeys("<>≤=+#&~^w", 0.84),
    **dict.fromkeys("mMW%@…", 1.0),
}
SMALL_WIDTH, CAPITAL_WIDTH, ALPHABET_WIDTH, IDEOGRAPH_WIDTH, UNKNOWN_WIDTH = 0.64, 0.78, 0.8, 1.02, 1.35
BROAD_LETTERS = "ЖШЩЮЫМФжшщюфÆŒæœسشصض"
LAST_ALPHABET = "\u08ff"  # Latin to Arabic. The scripts of India and beyond have broader letters.
BOLD_WIDTH = 1.12
BREAK = re.compile(r".*(?:[ _/,、]|(?<=[^\W\d])-)")  # Not at the hyphens of a date, nor after a minus.

Measure: TypeAlias = Callable[[str, Style], float]


@lru_cache(maxsize=4096)
def estimate_width(text: str, style: Style) -> float:
    font = FONTS[style]
    return sum(map(_estimate_letter, text)) * font.size * (BOLD_WIDTH if font.is_bold else 1)


@cache
def _estimate_letter(letter: str) -> float:
    if letter in WIDTHS:
        return WIDTHS[letter]
    if letter in JOINERS or unicodedata.category(letter) == "Mn":
        return 0
    if letter.isascii():
        return CAPITAL_WIDTH if letter.isupper() else SMALL_WIDTH
    if letter <= LAST_ALPHABET and letter not in BROAD_LETTERS:
        return ALPHABET_WIDTH
    is_ideograph = unicodedata.east_asian_width(letter) in "WF" and unicodedata.category(letter) != "So"
    return IDEOGRAPH_WIDTH if is_ideograph else UNKNOWN_WIDTH


def wrap(line: Line, width: float, measure: Measure, max_lines: int = MAX_LINES) -> list[Line]:
    """Broken between words where it can be. What does not fit is cut from the middle of the last line,
    since long names often differ only in their ends."""
    rest, style = line
    texts: list[str] = []
    while (n_fit := _count_fitting(rest, style, width, measure)) < len(rest):
        if len(texts) == max_lines - 1:
            half = (width - measure("…", style)) / 2
            head = _count_fitting(rest, style, half, measure)
            tail = _count_fitting(rest[: -MAX_LETTERS - 1 : -1], style, half, measure)
            rest = f"{rest[:head]}…{rest[-tail:]}"
            break
        words = BREAK.match(rest, 0, n_fit + (rest[n_fit] == " "))
        end = words.end() if words and words.end() > n_fit // 3 else n_fit
        texts.append(rest[:end].rstrip(" "))
        rest = rest[end:]
    return [Line(text, style) for text in [*texts, rest] if text]


def shorten(text: str, width: float, measure: Measure = estimate_width) -> Line:
    return wrap(Line(text, "plain"), width, measure, max_lines=1)[0]


def _count_fitting(text: str, style: Style, width: float, measure: Measure) -> int:
    """The letters from its start that fit, and at least one."""
    most = min(len(text), MAX_LETTERS)
    if measure(text[:most], style) <= width:
        return most
    return max(1, bisect(range(1, most), width, key=lambda length: measure(text[:length], style)))
