"""A scene as matplotlib's artists. Importing this imports matplotlib."""

from functools import cache
from typing import Any

from matplotlib.artist import Artist
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyBboxPatch, PathPatch
from matplotlib.path import Path
from matplotlib.textpath import text_to_path

from fasttree._pictures.content.cards import Style
from fasttree._pictures.drawing.lettering import FONTS, Measure
from fasttree._pictures.drawing.marks import Box, Ribbon, Words
from fasttree._pictures.drawing.scene import Scene

POINTS_PER_INCH = 72
# Hinting widens small letters.
HINTING_ROOM = 1.05
SIDE_CODES = [Path.LINETO, Path.LINETO, Path.CURVE4, Path.CURVE4, Path.CURVE4, Path.LINETO]


def measure_with(families: list[str]) -> Measure:
    @cache
    def measure(text: str, style: Style) -> float:
        font = FontProperties(family=families, size=FONTS[style].size, **_shape(style))
        return float(text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]) * HINTING_ROOM

    return measure


def draw_scene(ax: Any, scene: Scene, text_style: dict[str, Any], most_scale: float) -> list[Any]:
    """Returns the texts. `most_scale` is in points to a pixel of the scene."""
    ax.clear()
    ax.set(xlim=(0, scene.width), ylim=(scene.height, 0), aspect="equal")
    ax.set_axis_off()
    for ribbon in scene.ribbons:
        ax.add_artist(_draw_ribbon(ribbon))
    texts, sizes = [], []
    for (x, y), panel in scene.panels:
        for mark in panel.marks:
            mark = mark._replace(x=x + mark.x, y=y + mark.y)
            if isinstance(mark, Box):
                ax.add_artist(_draw_box(mark))
            else:
                texts.append(_draw_words(ax, mark, text_style))
                sizes.append(FONTS[mark.style].size)
    scaler = ax.add_artist(_Scaler(texts, sizes, list(ax.patches), most_scale))
    ax.apply_aspect()
    scaler.rescale()
    return texts


class _Scaler(Artist):  # type: ignore[misc]
    """Sizes text and lines to the axes before they are drawn, so that nothing overlaps in any figure."""

    zorder = -1

    def __init__(self, texts: list[Any], sizes: list[float], patches: list[Any], most_scale: float) -> None:
        super().__init__()
        self.texts, self.sizes, self.patches, self.most_scale = texts, sizes, patches, most_scale
        self.set_in_layout(False)

    def draw(self, renderer: Any) -> None:
        self.rescale()

    def rescale(self) -> None:
        start, end = self.axes.transData.transform([(0, 0), (1, 0)])[:, 0]
        scale = abs(end - start) * POINTS_PER_INCH / self.figure.dpi
        for text, size in zip(self.texts, self.sizes, strict=True):
            points = size * min(scale, self.most_scale)
            text.set(fontsize=points, visible=points >= 1)  # matplotlib would enlarge it to 1.
        for patch in self.patches:
            patch.set_linewidth(scale)


def _shape(style: Style) -> dict[str, str]:
    font = FONTS[style]
    return {"weight": "bold" if font.is_bold else "normal", "style": "italic" if font.is_italic else "normal"}


def _draw_words(ax: Any, words: Words, text_style: dict[str, Any]) -> Any:
    return ax.text(
        words.x,
        words.y,
        words.text,
        color=FONTS[words.style].colour,
        ha="center" if words.is_centred else "left",
        va="baseline",
        clip_on=True,
        in_layout=False,
        **_shape(words.style),
        **text_style,
    )


def _draw_box(box: Box) -> Any:
    return FancyBboxPatch(
        (box.x, box.y),
        box.width,
        box.height,
        f"round,pad=0,rounding_size={box.corner}" if box.corner else "square,pad=0",
        facecolor=box.fill,
        edgecolor=box.outline or "none",
        linestyle=(0, (4, 3)) if box.is_dashed else "solid",
        in_layout=False,
    )


def _draw_ribbon(ribbon: Ribbon) -> Any:
    codes = [Path.MOVETO, *SIDE_CODES[1:], *SIDE_CODES, Path.CLOSEPOLY]
    path = Path([*ribbon.there, *ribbon.back, ribbon.there[0]], codes)
    return PathPatch(path, color=ribbon.fill, in_layout=False)
