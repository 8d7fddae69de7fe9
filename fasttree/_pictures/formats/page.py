"""A tree as one HTML file, whose branches fold. The cards are the SVG's; `page.html` stacks those in view."""

import json
import re
from html import escape
from importlib.resources import files
from string import Template
from typing import Unpack

from fasttree._estimators.base import BaseDecisionTree
from fasttree._pictures.content.cards import describe_tree
from fasttree._pictures.content.options import Options
from fasttree._pictures.content.selection import MOST_NODES
from fasttree._pictures.drawing.layout import find_bands
from fasttree._pictures.drawing.lettering import estimate_width
from fasttree._pictures.drawing.marks import Panel, draw_card, draw_heading, draw_label
from fasttree._pictures.formats.svg import FONT_FAMILY, write_marks

HEADING_WIDTH = 760
# A tag, or a text with its closing tag. Names are escaped, so they hold neither bracket.
PIECE = re.compile(r"[^<]*<[^>]*>")


def export_html(model: BaseDecisionTree, **options: Unpack[Options]) -> str:
    """The tree as the text of a web page that needs no other file, and whose branches fold and unfold.

    It takes the options of `export_svg`, except `rotate`. It holds up to 25,000 nodes unless `max_depth` or
    `max_nodes` says less, and opens with the top levels unfolded. Save it as UTF-8.
    """
    if options.get("max_nodes") is None:
        options["max_nodes"] = MOST_NODES
    content = describe_tree(model, "export_html", options)
    cards = [draw_card(card, content.is_rounded, estimate_width) for card in content.cards]
    labels = [draw_label(card, content.is_rounded, estimate_width) for card in content.cards]
    depths = [card.depth for card in content.cards]
    pieces: dict[str, int] = {}

    def number_pieces(panel: Panel) -> list[int]:
        """Most tags recur on many cards, and the page holds each once."""
        return [pieces.setdefault(piece, len(pieces)) for piece in PIECE.findall(_write_panel(panel))]

    tree = {
        "cardWidths": find_bands(depths, [panel.width for panel in cards]),
        "labelWidths": find_bands(depths, [panel.width for panel in labels]),
        "nodes": [
            [
                card.parent,
                round(card.flow, 3),
                card.ribbon,
                card.tip,
                max(panel.height, label.height),
                number_pieces(label),
                number_pieces(panel),
            ]
            for card, panel, label in zip(content.cards, cards, labels, strict=True)
        ],
        "pieces": list(pieces),
    }
    data = json.dumps(tree, ensure_ascii=False, separators=(",", ":"))
    return Template(files(__package__).joinpath("page.html").read_text("utf-8")).substitute(
        title=escape(content.title or "Decision tree"),
        font=FONT_FAMILY,
        heading=_write_panel(draw_heading(content, HEADING_WIDTH, estimate_width)),
        # Only "</script" and "<!--" mean anything to HTML inside a script.
        tree=data.replace("</", "<\\/").replace("<!", "\\u003c!"),
    )


def _write_panel(panel: Panel) -> str:
    return f'<svg width="{panel.width:.0f}" height="{panel.height:.0f}">{write_marks(panel)}</svg>'
