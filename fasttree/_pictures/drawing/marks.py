"""The three things that a drawing is made of, and the panels that hold a card, a label or the legend."""

from typing import NamedTuple, TypeAlias

from fasttree._pictures.content.cards import Card, Content, Line, Style
from fasttree._pictures.content.colours import PAPER, TRACK
from fasttree._pictures.content.outcomes import Bar
from fasttree._pictures.drawing.lettering import (
    CARD_TEXT_WIDTH,
    FONTS,
    Measure,
    wrap,
    wrap_label,
    wrap_rows,
)

CARD_PADDING, LABEL_PADDING = (10, 7), (7, 3)
NARROWEST_CARD = 84
BAR_HEIGHT, BAR_MARGIN = 7, 3
THINNEST_PART = 0.05
CORNER = 7
SWATCH, SWATCH_GAP, KEY_GAP, KEY_HEIGHT = 11, 6, 16, 21
# The baseline lies this many ems below the middle of its line.
BASELINE = 0.35

Point: TypeAlias = tuple[float, float]


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: str
    outline: str | None = None
    corner: float = 0
    is_dashed: bool = False


class Words(NamedTuple):
    x: float
    y: float  # The baseline.
    text: str
    style: Style
    is_centred: bool = True


class Ribbon(NamedTuple):
    """Two sides, there and back. Each has six points: a start, the four of a cubic curve, and an end.

    It is outlined in its own colour, or a thin one would vanish where it runs nearly level.
    """

    there: list[Point]
    back: list[Point]
    fill: str


class Panel(NamedTuple):
    """Marks that are placed from its own top left corner."""

    width: float
    height: float
    marks: list[Box | Words]
    tip: str = ""


def draw_card(card: Card, is_rounded: bool, measure: Measure) -> Panel:
    width, height, marks, _ = _stack(wrap_rows(card, measure), CARD_PADDING, NARROWEST_CARD, measure)
    frame = Box(0, 0, width, height, card.fill, card.outline, CORNER * is_rounded, card.is_cut)
    return Panel(width, height, [frame, *marks], card.tip)


def draw_label(card: Card, is_rounded: bool, measure: Measure) -> Panel:
    if card.parent < 0:
        return Panel(0, 0, [])
    width, height, marks, _ = _stack([*wrap_label(card, measure)], LABEL_PADDING, 0, measure)
    return Panel(
        width, height, [Box(0, 0, width, height, PAPER, TRACK, CORNER * is_rounded), *marks], card.tip
    )


def draw_heading(content: Content, room: float, measure: Measure) -> Panel:
    """The title, the legend and the notes, from the left."""
    marks: list[Box | Words] = []
    y = 0.0

    def write(text: str, style: Style) -> None:
        nonlocal y
        for line in wrap(Line(text, style), room, measure):
            marks.append(Words(0, y + _find_baseline(style), *line, is_centred=False))
            y += FONTS[style].line_height

    write(content.title, "title")
    for keys in filter(None, content.legend):
        x = 0.0
        for colour, text in keys:
            (line,) = wrap(Line(text, "plain"), CARD_TEXT_WIDTH, measure, most_lines=1)
            indent = SWATCH + SWATCH_GAP if colour else 0
            if x + indent + measure(*line) > room:
                x, y = 0, y + KEY_HEIGHT
            if colour:
                top = y + (FONTS["plain"].line_height - SWATCH) / 2
                marks.append(Box(x, top, SWATCH, SWATCH, colour, corner=2 * content.is_rounded))
            marks.append(Words(x + indent, y + _find_baseline("plain"), *line, is_centred=False))
            x += indent + measure(*line) + KEY_GAP
        y += KEY_HEIGHT
    for note in content.notes:
        write(note, "fact")
    ends = [mark.x + measure(mark.text, mark.style) for mark in marks if isinstance(mark, Words)]
    return Panel(max(ends, default=0), y, marks)


def _stack(rows: list[Line | Bar], padding: Point, least_width: float, measure: Measure) -> Panel:
    inner = max(least_width - 2 * padding[0], *(measure(*row) for row in rows if isinstance(row, Line)))
    width, y = round(inner + 2 * padding[0]), padding[1]
    marks: list[Box | Words] = []
    for row in rows:
        if isinstance(row, Line):
            marks.append(Words(width / 2, y + _find_baseline(row.style), *row))
            y += FONTS[row.style].line_height
            continue
        x = padding[0]
        for share, colour in row.parts:
            if share * inner >= THINNEST_PART:
                marks.append(Box(x, y + BAR_MARGIN, share * inner, BAR_HEIGHT, colour))
            x += share * inner
        y += BAR_HEIGHT + 2 * BAR_MARGIN
    return Panel(width, y + padding[1], marks)


def _find_baseline(style: Style) -> float:
    return FONTS[style].line_height / 2 + BASELINE * FONTS[style].size
