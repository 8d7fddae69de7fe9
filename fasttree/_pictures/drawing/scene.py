"""A whole picture: cards in their places, joined by ribbons as broad as their share of the rows."""

from typing import NamedTuple

from fasttree._pictures.content.cards import Content
from fasttree._pictures.drawing.layout import find_bands, list_children, spread
from fasttree._pictures.drawing.lettering import Measure
from fasttree._pictures.drawing.marks import Panel, Point, Ribbon, draw_card, draw_heading, draw_label

MARGIN, CARD_GAP, HEADING_GAP = 16, 12, 10
# Along a ribbon: the bend, then the label, then a stem to the card. A bend is longer where it reaches far.
SHORTEST_BEND, LONGEST_BEND, BEND_SLOPE, STEM = 30, 90, 0.14, 9
BROADEST_RIBBON, THINNEST_RIBBON = 40, 0.75
# A tree that would be wider than a notebook's page is turned on its side, if that makes it narrower.
PAGE_WIDTH = 1100
LEAST_HEADING_ROOM = 420


class Scene(NamedTuple):
    width: float
    height: float
    ribbons: list[Ribbon]
    panels: list[tuple[Point, Panel]]  # With their top left corners.


def compose(content: Content, rotate: bool | None, measure: Measure) -> Scene:
    cards = [draw_card(card, content.is_rounded, measure) for card in content.cards]
    labels = [draw_label(card, content.is_rounded, measure) for card in content.cards]
    plan = _Plan(content, cards, labels, bool(rotate))
    if rotate is None and plan.size[0] > PAGE_WIDTH:
        plan = min(plan, _Plan(content, cards, labels, True), key=lambda plan: plan.size[0])

    width, height = plan.size
    heading = draw_heading(content, max(width, LEAST_HEADING_ROOM), measure)
    top = MARGIN + (heading.height + HEADING_GAP if heading.marks else 0)
    plan.origin = MARGIN + max(0, heading.width - width) / 2, top
    panels = [((MARGIN, MARGIN), heading), *plan.place_panels()]
    return Scene(max(width, heading.width) + 2 * MARGIN, top + height + MARGIN, plan.lay_ribbons(), panels)


class _Plan:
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
        self.centres, breadth = spread(self.parents, breadths, CARD_GAP)

        reaches = [abs(self.centres[i] - self.centres[max(p, 0)]) for i, p in enumerate(self.parents)]
        # For each depth, where its bends start and end, and where its cards start.
        self.bands: list[tuple[float, float, float]] = []
        end = 0.0
        for reach, label, card in zip(
            find_bands(self.depths, reaches),
            find_bands(self.depths, [length for _, length in label_sizes]),
            find_bands(self.depths, self.lengths),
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
        for parent, children in enumerate(list_children(self.parents)):
            breadths = [max(cards[child].flow * BROADEST_RIBBON, THINNEST_RIBBON) for child in children]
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
        leaves = self.bands[self.depths[parent]][2] + self.lengths[parent]
        start, end, arrives = self.bands[self.depths[child]]
        middle = (start + end) / 2
        return [self._at(source, along) for along in (leaves, start, middle)] + [
            self._at(target, along) for along in (middle, end, arrives)
        ]

    def _turn(self, first: float, second: float) -> Point:
        """Between (x, y) and (across, along), either way."""
        return (second, first) if self.is_sideways else (first, second)

    def _at(self, across: float, along: float) -> Point:
        x, y = self._turn(across, along)
        return self.origin[0] + x, self.origin[1] + y
