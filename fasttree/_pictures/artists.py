"""A scene as matplotlib's artists. Importing this imports matplotlib."""

from functools import cache
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.patches import FancyBboxPatch, PathPatch
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from fasttree._pictures.layout import Box, Ribbon, Scene, TextShape
from fasttree._pictures.text import FONTS, Measure, Style

POINTS_PER_INCH = 72
SPARE_ROOM = 10  # Of the padding around a line.
SHRINKING = 0.93
SIDE_CODES = [Path.LINETO, Path.LINETO, Path.CURVE4, Path.CURVE4, Path.CURVE4, Path.LINETO]


def measure_with(text_style: dict[str, Any]) -> Measure:
    @cache
    def measure(text: str, style: Style) -> float:
        font = Text(size=FONTS[style].size, **_font_style(style) | text_style).get_fontproperties()
        return float(text_to_path.get_text_width_height_descent(text, font, ismath=False)[0])

    return measure


class _SizedText(NamedTuple):
    text: Any
    size: float  # Both in the scene's pixels.
    room: float


def draw_scene(
    ax: Any, scene: Scene, text_style: dict[str, Any], measure: Measure, max_scale: float
) -> list[Any]:
    """Returns the texts. `max_scale` is in points to a pixel of the scene."""
    ax.clear()
    ax.set(xlim=(0, scene.width), ylim=(scene.height, 0), aspect="equal")
    ax.set_axis_off()
    for ribbon in scene.ribbons:
        ax.add_artist(_draw_ribbon(ribbon))
    texts = []
    for (x, y), panel in scene.panels:
        for shape in panel.shapes:
            shape = shape._replace(x=x + shape.x, y=y + shape.y)
            if isinstance(shape, Box):
                ax.add_artist(_draw_box(shape))
            else:
                text, room = _draw_text(ax, shape, text_style), measure(shape.text, shape.style) + SPARE_ROOM
                texts.append(_SizedText(text, FONTS[shape.style].size, room))
    ax.apply_aspect()
    ax.add_artist(_Scaler(ax, texts, max_scale)).rescale()
    return [sized.text for sized in texts]


class _Scaler(Artist):  # type: ignore[misc, unused-ignore]
    """Sizes text and lines to the axes before they are drawn, so that nothing overlaps in any figure."""

    zorder = -1

    def __init__(self, ax: Any, texts: list[_SizedText], max_scale: float) -> None:
        super().__init__()
        self.ax, self.texts, self.patches, self.max_scale = ax, texts, list(ax.patches), max_scale
        self.set_in_layout(False)

    def draw(self, renderer: Any) -> None:
        dots = self.rescale()
        # Hinting rounds each letter to whole dots, which can widen a small line by half.
        for text, _, room in self.texts:
            while text.get_fontsize() > 1 and text.get_window_extent(renderer).width > room * dots:
                text.set_fontsize(max(1, text.get_fontsize() * SHRINKING))

    def rescale(self) -> float:
        """Returns the figure's dots to a pixel of the scene."""
        start, end = self.ax.transData.transform([(0, 0), (1, 0)])[:, 0]
        dots = float(abs(end - start))
        scale = dots * POINTS_PER_INCH / self.ax.figure.dpi
        for text, size, _ in self.texts:
            points = size * min(scale, self.max_scale)
            text.set(fontsize=max(points, 1), visible=points >= 1)  # matplotlib draws none smaller.
        for patch in self.patches:
            patch.set_linewidth(scale)
        return dots


def _font_style(style: Style) -> dict[str, Any]:
    font = FONTS[style]
    return {"weight": "bold" if font.is_bold else "normal", "style": "italic" if font.is_italic else "normal"}


def _draw_text(ax: Any, words: TextShape, text_style: dict[str, Any]) -> Any:
    return ax.text(
        words.x,
        words.y,
        words.text,
        color=FONTS[words.style].colour,
        ha="center" if words.is_centred else "left",
        va="baseline",
        clip_on=True,
        in_layout=False,
        **_font_style(words.style) | text_style,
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
