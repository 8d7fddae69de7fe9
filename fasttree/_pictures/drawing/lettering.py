"""How wide text is, and how it is broken into lines."""

import re
import unicodedata
from bisect import bisect
from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple, TypeAlias

from fasttree._pictures.content.cards import Card, Line, Style
from fasttree._pictures.content.colours import INK, MUTED
from fasttree._pictures.content.outcomes import Bar
from fasttree._pictures.content.words import JOINERS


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
CARD_TEXT_WIDTH, LABEL_TEXT_WIDTH = 190, 170
MOST_LINES = 3
MOST_RANGE_LINES = 5  # Enough for two moments with their time zones.
# No line holds more, even of accents, which have no width.
MOST_LETTERS = 200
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


def wrap(line: Line, width: float, measure: Measure, most_lines: int = MOST_LINES) -> list[Line]:
    """Broken between words where it can be. What does not fit is cut from the middle of the last line,
    since long names often differ only in their ends."""
    rest, style = line
    texts: list[str] = []
    while (n_fit := _count_fitting(rest, style, width, measure)) < len(rest):
        if len(texts) == most_lines - 1:
            half = (width - measure("…", style)) / 2
            head = _count_fitting(rest, style, half, measure)
            tail = _count_fitting(rest[: -MOST_LETTERS - 1 : -1], style, half, measure)
            rest = f"{rest[:head]}…{rest[-tail:]}"
            break
        words = BREAK.match(rest, 0, n_fit + (rest[n_fit] == " "))
        end = words.end() if words and words.end() > n_fit // 3 else n_fit
        texts.append(rest[:end].rstrip(" "))
        rest = rest[end:]
    return [Line(text, style) for text in [*texts, rest] if text]


def _count_fitting(text: str, style: Style, width: float, measure: Measure) -> int:
    """The letters from its start that fit, and at least one."""
    most = min(len(text), MOST_LETTERS)
    if measure(text[:most], style) <= width:
        return most
    return max(1, bisect(range(1, most), width, key=lambda length: measure(text[:length], style)))


def wrap_rows(card: Card, measure: Measure) -> list[Line | Bar]:
    rows: list[Line | Bar] = []
    for row in card.rows:
        rows += wrap(row, CARD_TEXT_WIDTH, measure) if isinstance(row, Line) else [row]
    return rows


def wrap_label(card: Card, measure: Measure) -> list[Line]:
    """As many whole levels as fit, and the number of the rest."""
    lines: list[Line] = []
    most_lines = MOST_LINES if len(card.values) > 1 else MOST_RANGE_LINES
    for n_listed, value in enumerate(card.values):
        text = value + "," * (n_listed + 1 < len(card.values))
        if (
            lines
            and measure(joined := f"{lines[-1].text} {text}"[:MOST_LETTERS], "plain") <= LABEL_TEXT_WIDTH
        ):
            lines[-1] = Line(joined, "plain")
        else:
            more = wrap(Line(text, "plain"), LABEL_TEXT_WIDTH, measure, most_lines)
            if len(lines) + len(more) > most_lines:
                lines.append(Line(f"and {len(card.values) - n_listed:,} more", "remark"))
                break
            lines += more
    return [*lines, Line(card.remark, "remark")] if card.remark else lines
