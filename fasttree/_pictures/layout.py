"""Where everything goes: from cards to boxes, text and ribbons, in pixels with y downwards."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fasttree._pictures.cards import Card, Content
from fasttree._pictures.colours import BACKGROUND, TRACK
from fasttree._pictures.predictions import Bar
from fasttree._pictures.text import FONTS, MAX_LETTERS, MAX_LINES, Line, Measure, Style, shorten, wrap

CARD_TEXT_WIDTH, LABEL_TEXT_WIDTH = 190, 170
MAX_RANGE_LINES = 5  # Enough for two timestamps with their time zones.
MAX_LIST_LINES = 12  # Enough for the states of the USA by their two letters.
CARD_PADDING, LABEL_PADDING = (10, 7), (7, 3)
NARROWEST_CARD = 84
BAR_HEIGHT, BAR_MARGIN = 7, 3
THINNEST_PART = 0.05
CORNER = 7
SWATCH, SWATCH_GAP, LEGEND_GAP, LEGEND_HEIGHT = 11, 6, 16, 21
# The baseline lies this many ems below the middle of its line.
BASELINE = 0.35

Point: TypeAlias = tuple[float, float]

MARGIN, CARD_GAP, HEADING_GAP = 16, 12, 10
# Along a ribbon: the bend, then the label, then a stem to the card. A bend is longer where it reaches far.
SHORTEST_BEND, LONGEST_BEND, BEND_SLOPE, STEM = 30, 90, 0.14, 9
BROADEST_RIBBON, THINNEST_RIBBON = 40, 0.75
# A tree that would be wider than a notebook's page is turned on its side, if that makes it narrower.
PAGE_WIDTH = 1100
LEAST_HEADING_ROOM = 420


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: str
    outline: str | None = None
    corner: float = 0
    is_dashed: bool = False


class TextShape(NamedTuple):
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
    """Shapes that are placed from its own top left corner."""

    width: float
    height: float
    shapes: list[Box | TextShape]
    tooltip: str = ""


def draw_cards(content: Content, measure: Measure) -> tuple[list[Panel], list[Panel]]:
    """Each card, and the label of the branch that leads to it."""
    cards, labels, corner = [], [Panel(0, 0, [])], CORNER * content.is_rounded
    for card in content.cards:
        width, height, shapes, _ = _stack(wrap_rows(card, measure), CARD_PADDING, NARROWEST_CARD, measure)
        frame = Box(0, 0, width, height, card.fill, card.outline, corner, card.is_truncated)
        cards.append(Panel(width, height, [frame, *shapes], card.tooltip))
    for card in content.cards[1:]:
        width, height, shapes, _ = _stack([*wrap_label(card, measure)], LABEL_PADDING, 0, measure)
        frame = Box(0, 0, width, height, BACKGROUND, TRACK, corner)
        labels.append(Panel(width, height, [frame, *shapes], card.tooltip))
    return cards, labels


def wrap_rows(card: Card, measure: Measure) -> list[Line | Bar]:
    rows: list[Line | Bar] = []
    for row in card.rows:
        if isinstance(row, Bar):
            rows.append(row)
            continue
        # Two facts that do not fit side by side get a line each.
        is_parted = row.style == "fact" and measure(*row) > CARD_TEXT_WIDTH
        for text in row.text.split(" · ", is_parted):
            rows += wrap(Line(text, row.style), CARD_TEXT_WIDTH, measure)
    return rows


def wrap_label(card: Card, measure: Measure) -> list[Line]:
    """A list of categories is whole if it fits. If not, it is a few lines and the number of the rest."""
    lines, n_listed = _list_values(card.values, MAX_LIST_LINES, measure)
    if n_listed < len(card.values):
        lines, n_listed = _list_values(card.values, MAX_LINES, measure)
        lines.append(Line(f"and {len(card.values) - n_listed:,} more", "remark"))
    return [*lines, *wrap(Line(card.remark, "remark"), LABEL_TEXT_WIDTH, measure)]


def _list_values(values: list[str], max_lines: int, measure: Measure) -> tuple[list[Line], int]:
    """The lines of as many whole values as fit, and their number."""
    lines: list[Line] = []
    lines_each = MAX_LINES if len(values) > 1 else MAX_RANGE_LINES
    for n_listed, value in enumerate(values):
        text = value + "," * (n_listed + 1 < len(values))
        joined = f"{lines[-1].text} {text}"[:MAX_LETTERS] if lines else ""
        if joined and measure(joined, "plain") <= LABEL_TEXT_WIDTH:
            lines[-1] = Line(joined, "plain")
        else:
            more = wrap(Line(text, "plain"), LABEL_TEXT_WIDTH, measure, lines_each)
            if len(lines) + len(more) > max_lines:
                return lines, n_listed
            lines += more
    return lines, len(values)


def draw_heading(content: Content, room: float, measure: Measure) -> Panel:
    """The title, the legend and the notes, from the left."""
    shapes: list[Box | TextShape] = []
    y = 0.0

    def write(text: str, style: Style) -> None:
        nonlocal y
        for line in wrap(Line(text, style), room, measure):
            shapes.append(TextShape(0, y + _find_baseline(style), *line, is_centred=False))
            y += FONTS[style].line_height

    write(content.title, "title")
    for entries in filter(None, content.legend):
        x = 0.0
        for colour, text in entries:
            line = shorten(text, CARD_TEXT_WIDTH, measure)
            indent = SWATCH + SWATCH_GAP if colour else 0
            if x + indent + measure(*line) > room:
                x, y = 0, y + LEGEND_HEIGHT
            if colour:
                top = y + (FONTS["plain"].line_height - SWATCH) / 2
                shapes.append(Box(x, top, SWATCH, SWATCH, colour, corner=2 * content.is_rounded))
            shapes.append(TextShape(x + indent, y + _find_baseline("plain"), *line, is_centred=False))
            x += indent + measure(*line) + LEGEND_GAP
        y += LEGEND_HEIGHT
    for note in content.notes:
        write(note, "fact")
    ends = [shape.x + measure(shape.text, shape.style) for shape in shapes if isinstance(shape, TextShape)]
    return Panel(max(ends, default=0), y, shapes)


def _stack(rows: list[Line | Bar], padding: Point, least_width: float, measure: Measure) -> Panel:
    inner = max(least_width - 2 * padding[0], *(measure(*row) for row in rows if isinstance(row, Line)))
    width, y = round(inner + 2 * padding[0]), padding[1]
    shapes: list[Box | TextShape] = []
    for row in rows:
        if isinstance(row, Line):
            shapes.append(TextShape(width / 2, y + _find_baseline(row.style), *row))
            y += FONTS[row.style].line_height
            continue
        x = padding[0]
        for share, colour in row.parts:
            if share * inner >= THINNEST_PART:
                shapes.append(Box(x, y + BAR_MARGIN, share * inner, BAR_HEIGHT, colour))
            x += share * inner
        y += BAR_HEIGHT + 2 * BAR_MARGIN
    return Panel(width, y + padding[1], shapes)


def _find_baseline(style: Style) -> float:
    return FONTS[style].line_height / 2 + BASELINE * FONTS[style].size


class Scene(NamedTuple):
    """Cards in their places, joined by ribbons as broad as their share of the rows."""

    width: float
    height: float
    ribbons: list[Ribbon]
    panels: list[tuple[Point, Panel]]  # With their top left corners.


def compose(content: Content, rotate: bool | None, measure: Measure) -> Scene:
    cards, labels = draw_cards(content, measure)
    tree = _TreeLayout(content, cards, labels, bool(rotate))
    if rotate is None and tree.size[0] > PAGE_WIDTH:
        tree = min(tree, _TreeLayout(content, cards, labels, True), key=lambda tree: tree.size[0])

    width, height = tree.size
    heading = draw_heading(content, max(width, LEAST_HEADING_ROOM), measure)
    top = MARGIN + (heading.height + HEADING_GAP if heading.shapes else 0)
    tree.origin = MARGIN + max(0, heading.width - width) / 2, top
    panels = [((MARGIN, MARGIN), heading), *tree.place_panels()]
    return Scene(max(width, heading.width) + 2 * MARGIN, top + height + MARGIN, tree.lay_ribbons(), panels)


class _TreeLayout:
    """Positions `across` the tree and `along` it, from root to leaves, whichever way it is turned."""

    def __init__(self, content: Content, cards: list[Panel], labels: list[Panel], is_sideways: bool) -> None:
        self.content, self.cards, self.labels, self.is_sideways = content, cards, labels, is_sideways
        self.origin: Point = (0, 0)
        self.parents = [card.parent for card in content.cards]
        self.depths = [card.depth for card in content.cards]
        card_sizes = [self._turn(panel.width, panel.height) for panel in cards]
        label_sizes = [self._turn(panel.width, panel.height) for panel in labels]
        self.lengths = [length for _, length in card_sizes]
        breadths = [max(card[0], label[0]) for card, label in zip(card_sizes, label_sizes, strict=True)]
        self.centres, breadth = place_nodes(self.parents, breadths, CARD_GAP)

        reaches = [abs(self.centres[i] - self.centres[max(p, 0)]) for i, p in enumerate(self.parents)]
        # For each depth, where its bends start and end, and where its cards start.
        self.bands: list[tuple[float, float, float]] = []
        end = 0.0
        for reach, label, card in zip(
            max_by_depth(self.depths, reaches),
            max_by_depth(self.depths, [length for _, length in label_sizes]),
            max_by_depth(self.depths, self.lengths),
            strict=True,
        ):
            bend_end = end + min(SHORTEST_BEND + reach * BEND_SLOPE, LONGEST_BEND)
            self.bands.append((end, bend_end, bend_end + label + STEM) if self.bands else (0, 0, 0))
            end = self.bands[-1][2] + card
        self.size = self._turn(breadth, end)

    def place_panels(self) -> list[tuple[Point, Panel]]:
        placed = []
        for centre, depth, card, label in zip(
            self.centres, self.depths, self.cards, self.labels, strict=True
        ):
            _, bend_end, start = self.bands[depth]
            if depth:
                breadth, length = self._turn(label.width, label.height)
                placed.append((self._at(centre - breadth / 2, (bend_end + start - STEM - length) / 2), label))
            placed.append((self._at(centre - self._turn(card.width, card.height)[0] / 2, start), card))
        return placed

    def lay_ribbons(self) -> list[Ribbon]:
        ribbons, cards = [], self.content.cards
        for parent, children in enumerate(_list_children(self.parents)):
            breadths = [
                max(cards[child].weight_share * BROADEST_RIBBON, THINNEST_RIBBON) for child in children
            ]
            # Hundreds of the thinnest would be broader than the card that they leave.
            squeeze = BROADEST_RIBBON / max(sum(breadths), BROADEST_RIBBON)
            source = self.centres[parent] - sum(breadths) * squeeze / 2
            for child, breadth in zip(children, breadths, strict=True):
                target = self.centres[child] - breadth / 2
                there = self._trace_side(child, source, target)
                source += breadth * squeeze
                back = self._trace_side(child, source, target + breadth)
                ribbons.append(Ribbon(there, back[::-1], cards[child].ribbon))
        return ribbons

    def _trace_side(self, child: int, source: float, target: float) -> list[Point]:
        parent = self.parents[child]
        departs = self.bands[self.depths[parent]][2] + self.lengths[parent]
        start, end, arrives = self.bands[self.depths[child]]
        middle = (start + end) / 2
        return [self._at(source, along) for along in (departs, start, middle)] + [
            self._at(target, along) for along in (middle, end, arrives)
        ]

    def _turn(self, first: float, second: float) -> Point:
        """Between (x, y) and (across, along), either way."""
        return (second, first) if self.is_sideways else (first, second)

    def _at(self, across: float, along: float) -> Point:
        x, y = self._turn(across, along)
        return self.origin[0] + x, self.origin[1] + y


class _Contour(NamedTuple):
    """A subtree's two edges at each depth, from its root's centre."""

    low: NDArray[np.float64]
    high: NDArray[np.float64]


def _list_children(parents: list[int]) -> list[list[int]]:
    children: list[list[int]] = [[] for _ in parents]
    for child, parent in enumerate(parents[1:], 1):
        children[parent].append(child)
    return children


def place_nodes(parents: list[int], breadths: list[float], gap: float) -> tuple[list[float], float]:
    """Each node's centre across the tree, and the tree's breadth. The nodes are in preorder.

    A tidy tree: subtrees are pushed as close as their contours allow.
    """
    centres = [0.0] * len(parents)  # From the parent's, until the last loop.
    contours: dict[int, _Contour] = {}
    for node, children in reversed(list(enumerate(_list_children(parents)))):
        low = high = np.empty(0)
        for child in children:
            contour = contours.pop(child)
            shared = min(len(high), len(contour.low))
            if shared:
                centres[child] = float((high[:shared] - contour.low[:shared]).max()) + gap
            low = np.concatenate([low, contour.low[shared:] + centres[child]])
            high = np.concatenate([contour.high + centres[child], high[shared:]])
        middle = centres[children[-1]] / 2 if children else 0
        for child in children:
            centres[child] -= middle
        half = breadths[node] / 2
        contours[node] = _Contour(np.append(-half, low - middle), np.append(half, high - middle))

    centres[0] = -float(contours[0].low.min())
    for node, parent in enumerate(parents[1:], 1):
        centres[node] += centres[parent]
    return centres, centres[0] + float(contours[0].high.max())


def max_by_depth(depths: list[int], lengths: list[float]) -> list[float]:
    """The greatest length at each depth."""
    bands = [0.0] * (max(depths) + 1)
    for depth, length in zip(depths, lengths, strict=True):
        bands[depth] = max(bands[depth], length)
    return bands
