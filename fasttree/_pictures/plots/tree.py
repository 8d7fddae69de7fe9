"""A tree on matplotlib's axes."""

import math
from collections.abc import Iterator
from numbers import Real
from typing import Any, Unpack

from fasttree._estimators.base import BaseDecisionTree
from fasttree._pictures.content.cards import Content, Line, describe_tree
from fasttree._pictures.content.options import Options
from fasttree._pictures.drawing.lettering import FONTS, Measure
from fasttree._pictures.drawing.scene import Scene, compose
from fasttree._pictures.plots.canvas import find_axes, open_axes, require_matplotlib
from fasttree._pictures.plots.fonts import style_text

PIXELS_PER_INCH = 96
# A larger tree is scaled down, since a figure's memory grows with its area.
MOST_INCHES = 50
# Unless more are asked for: each is about ten artists, and by then too small to read.
USUAL_MOST_NODES = 1000
# Trees are expected to hang from the top, so one is turned only if it then comes out this much larger.
TURNING_GAIN = 1.2


def plot_tree(
    model: BaseDecisionTree,
    *,
    ax: Any = None,
    rotate: bool | None = None,
    fontsize: float | None = None,
    **options: Unpack[Options],
) -> list[Any]:
    """Draw the tree with matplotlib, and return its `Text` artists. It takes the options of `export_svg`.

    Parameters
    ----------
    ax : matplotlib axes, optional
        They are cleared first. By default the current axes if unused, or else a figure of the tree's size.
    rotate : bool, optional
        By default, on axes that already exist, the tree is turned if it fits them much better so.
    fontsize : float, optional
        The largest size of the cards' headings, in points. Text scales with the axes, and always fits.
    """
    require_matplotlib("plot_tree")
    from fasttree._pictures.plots.artists import draw_scene, measure_with

    if fontsize is not None and not (isinstance(fontsize, Real) and fontsize > 0):
        raise ValueError(f"fontsize must be None or a positive number, got {fontsize!r}.")
    if options.get("max_depth") is not None and options.get("max_nodes") is None:
        options["max_nodes"] = USUAL_MOST_NODES
    content = describe_tree(model, "plot_tree", options)
    text_style = style_text(_list_texts(content))
    measure = measure_with(text_style)
    if (ax := find_axes(ax)) is None:
        scene = compose(content, rotate, measure)
        per_inch = max(PIXELS_PER_INCH, max(scene.width, scene.height) / MOST_INCHES)
        ax = open_axes((max(scene.width / per_inch, 1), max(scene.height / per_inch, 1)))
    else:
        scene = _turn_to_fit(content, ax, measure) if rotate is None else compose(content, rotate, measure)
    return draw_scene(ax, scene, text_style, measure, (fontsize or math.inf) / FONTS["heading"].size)


def _turn_to_fit(content: Content, ax: Any, measure: Measure) -> Scene:
    width, height = ax.get_position(original=True).size * ax.figure.bbox.size
    upright, sideways = compose(content, False, measure), compose(content, True, measure)
    scales = [min(width / scene.width, height / scene.height) for scene in (upright, sideways)]
    return sideways if scales[1] > scales[0] * TURNING_GAIN else upright


def _list_texts(content: Content) -> Iterator[str]:
    yield content.title + "…"
    for keys in content.legend:
        yield from (key.text for key in keys)
    for card in content.cards:
        yield from card.values
        yield from (row.text for row in card.rows if isinstance(row, Line))
