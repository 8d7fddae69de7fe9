"""A tree as SVG, and as an HTML page whose branches fold.

The SVG has no style sheet and no ids, so that any number of them can share a page. The page holds the same
cards, and the script in `page.html` stacks those in view.
"""

import json
import re
from html import escape
from importlib.resources import files
from string import Template
from typing import Unpack

from fasttree._estimators.base import BaseDecisionTree
from fasttree._pictures import layout
from fasttree._pictures.cards import MAX_NODES, Options, describe_tree
from fasttree._pictures.colours import BACKGROUND
from fasttree._pictures.layout import Box, Panel, Point, Ribbon, TextShape
from fasttree._pictures.text import FONTS, estimate_width
from fasttree._tree.tree import Tree

FONT_FAMILY = "'Segoe UI', 'Helvetica Neue', Helvetica, Arial, 'Liberation Sans', sans-serif"

HEADING_WIDTH = 760
# A tag, or a text with its closing tag. Names are escaped, so they hold neither bracket.
PIECE = re.compile(r"[^<]*<[^>]*>")


def export_svg(
    model: BaseDecisionTree | Tree, *, rotate: bool | None = None, **options: Unpack[Options]
) -> str:
    """A picture of the tree, as the text of an SVG file.

    Parameters
    ----------
    model : a fitted tree
    rotate : bool, optional
        True draws from left to right, and False from the top down. By default a wide tree is turned.
    max_depth, max_nodes : int, optional
        The most levels of splits, and the most nodes, to show. With neither, they are 8 and 40.
    feature_names, class_names : list or dict, optional
        Names to show in place of the model's own. With several outputs, `class_names` has one for each.
    focus : one of `classes_`, optional
        Show this class's probability on every card, and colour the cards by it.
    title : str, optional
    filled, rounded : bool, default True
        Colour leaves and branches by their prediction; round the corners.
    fill_colors : list or dict, optional
        A colour for each of `classes_`, or a dict by class. For regression, a list of one, whose tints run
        from the least value to the greatest. With several outputs they are the first one's. Any form but
        "#rrggbb" needs matplotlib. Ignored if `filled` is False.
    impurity, node_ids, proportion : bool, default False
        Show each node's impurity; its number in `tree_`; its share of the rows in place of their count.
    label : "all", "root" or "none"
        The cards on which figures have their names, such as "rows" and "impurity".
    precision : int, default 3
        Significant digits of values, and decimals of thresholds. A threshold that has more ends in "…".

    Notes
    -----
    Seven classes get colours, from Okabe and Ito's set for colour-blind readers, and the rest are grey. The
    first four outputs are shown. A datetime that is shown as a bare date is that day's midnight.
    """
    content = describe_tree(model, "export_svg", options)
    scene = layout.compose(content, rotate, estimate_width)
    width, height = round(scene.width), round(scene.height)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' viewBox="0 0 {width} {height}" font-family="{FONT_FAMILY}" text-anchor="middle"'
        f' xml:space="preserve" role="img" aria-label="{escape(content.title or "A decision tree")}">',
        f'<rect width="{width}" height="{height}" fill="{BACKGROUND}"/>',
        *map(_write_ribbon, scene.ribbons),
    ]
    for corner, panel in scene.panels:
        tooltip = f"<title>{escape(panel.tooltip, quote=False)}</title>" if panel.tooltip else ""
        parts.append(
            f'<g transform="translate({_write_points([corner])})">{tooltip}{_write_shapes(panel)}</g>'
        )
    return "\n".join([*parts, "</svg>\n"])


def _write_shapes(panel: Panel) -> str:
    return "".join(
        _write_box(shape) if isinstance(shape, Box) else _write_text(shape) for shape in panel.shapes
    )


def _write_box(box: Box) -> str:
    return (
        f'<rect x="{box.x:.4g}" y="{box.y:.4g}" width="{box.width:.4g}" height="{box.height:.4g}"'
        f' fill="{box.fill}"'
        + (f' stroke="{box.outline}"' if box.outline else "")
        + (f' rx="{box.corner}"' if box.corner else "")
        + (' stroke-dasharray="4 3"' if box.is_dashed else "")
        + "/>"
    )


def _write_text(words: TextShape) -> str:
    font = FONTS[words.style]
    return (
        f'<text x="{words.x:.4g}" y="{words.y:.4g}" font-size="{font.size}" fill="{font.colour}"'
        + (' font-weight="bold"' if font.is_bold else "")
        + (' font-style="italic"' if font.is_italic else "")
        + ("" if words.is_centred else ' text-anchor="start"')
        + f">{escape(words.text, quote=False)}</text>"
    )


def _write_ribbon(ribbon: Ribbon) -> str:
    sides = (
        f"{_write_points(side[:2])}C{_write_points(side[2:5])}L{_write_points(side[5:])}"
        for side in (ribbon.there, ribbon.back)
    )
    return f'<path d="M{" ".join(sides)}Z" fill="{ribbon.fill}" stroke="{ribbon.fill}"/>'


def _write_points(points: list[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def export_html(model: BaseDecisionTree | Tree, **options: Unpack[Options]) -> str:
    """The tree as the text of a web page that needs no other file, and whose branches fold and unfold.

    It takes the options of `export_svg`, except `rotate`. It holds up to 25,000 nodes unless `max_depth` or
    `max_nodes` says less, and opens with the top levels unfolded. Save it as UTF-8. It needs JavaScript, and
    draws only the cards near the window, so a browser's search and printing see only those.
    """
    if options.get("max_nodes") is None:
        options["max_nodes"] = MAX_NODES
    content = describe_tree(model, "export_html", options)
    cards, labels = layout.draw_cards(content, estimate_width)
    depths = [card.depth for card in content.cards]
    pieces: dict[str, int] = {}

    def number_pieces(panel: Panel) -> list[int]:
        """Most tags recur on many cards, and the page holds each once."""
        return [pieces.setdefault(piece, len(pieces)) for piece in PIECE.findall(_write_panel(panel))]

    tree = {
        "cardWidths": layout.max_by_depth(depths, [panel.width for panel in cards]),
        "labelWidths": layout.max_by_depth(depths, [panel.width for panel in labels]),
        "nodes": [
            [
                card.parent,
                round(card.weight_share, 3),
                card.ribbon,
                card.tooltip,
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
        heading=_write_panel(layout.draw_heading(content, HEADING_WIDTH, estimate_width)),
        # Only "</script" and "<!--" mean anything to HTML inside a script.
        tree=data.replace("</", "<\\/").replace("<!", "\\u003c!"),
    )


def _write_panel(panel: Panel) -> str:
    return f'<svg width="{panel.width:.0f}" height="{panel.height:.0f}">{_write_shapes(panel)}</svg>'
