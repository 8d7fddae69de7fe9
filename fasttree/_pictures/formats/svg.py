"""A tree as SVG. It has no style sheet and no ids, so that any number of them can share a page."""

from html import escape
from typing import Unpack

from fasttree._estimators.base import BaseDecisionTree
from fasttree._pictures.content.cards import describe_tree
from fasttree._pictures.content.colours import PAPER
from fasttree._pictures.content.options import Options
from fasttree._pictures.drawing.lettering import FONTS, estimate_width
from fasttree._pictures.drawing.marks import Box, Panel, Point, Ribbon, Words
from fasttree._pictures.drawing.scene import compose

FONT_FAMILY = "'Segoe UI', 'Helvetica Neue', Helvetica, Arial, 'Liberation Sans', sans-serif"


def export_svg(model: BaseDecisionTree, *, rotate: bool | None = None, **options: Unpack[Options]) -> str:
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
    """
    content = describe_tree(model, "export_svg", options)
    scene = compose(content, rotate, estimate_width)
    width, height = round(scene.width), round(scene.height)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' viewBox="0 0 {width} {height}" font-family="{FONT_FAMILY}" text-anchor="middle"'
        f' xml:space="preserve" role="img" aria-label="{escape(content.title or "A decision tree")}">',
        f'<rect width="{width}" height="{height}" fill="{PAPER}"/>',
        *map(_write_ribbon, scene.ribbons),
    ]
    for corner, panel in scene.panels:
        tip = f"<title>{escape(panel.tip, quote=False)}</title>" if panel.tip else ""
        parts.append(f'<g transform="translate({_write_points([corner])})">{tip}{write_marks(panel)}</g>')
    return "\n".join([*parts, "</svg>\n"])


def write_marks(panel: Panel) -> str:
    return "".join(_write_box(mark) if isinstance(mark, Box) else _write_words(mark) for mark in panel.marks)


def _write_box(box: Box) -> str:
    return (
        f'<rect x="{box.x:.4g}" y="{box.y:.4g}" width="{box.width:.4g}" height="{box.height:.4g}"'
        f' fill="{box.fill}"'
        + (f' stroke="{box.outline}"' if box.outline else "")
        + (f' rx="{box.corner}"' if box.corner else "")
        + (' stroke-dasharray="4 3"' if box.is_dashed else "")
        + "/>"
    )


def _write_words(words: Words) -> str:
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
