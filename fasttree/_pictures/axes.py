"""The axes that a plot is drawn on, and fonts that have the letters of users' names."""

import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from typing import Any

from fasttree._pictures.colours import MUTED, TRACK
from fasttree._pictures.text import JOINERS

CHART_WIDTH, CHART_HEIGHT = 7.0, 4.2  # In inches.

MAX_SHOWN_LETTERS = 8
BOLD = 700
# matplotlib's own font of placeholder boxes claims every letter.
PLACEHOLDERS = "Last Resort"


def require_matplotlib(caller: str) -> None:
    if find_spec("matplotlib") is None:
        raise ImportError(
            f"{caller} draws with matplotlib: pip install matplotlib. export_svg needs nothing."
        )


def find_axes(ax: Any) -> Any:
    """Those given; or the current ones if they are unused, as after `plt.figure()`; or None."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    if pyplot.get_fignums() and not (pyplot.gca().has_data() or pyplot.gca().texts):
        return pyplot.gca()
    return None


def open_axes(inches: tuple[float, float]) -> Any:
    from matplotlib import pyplot

    return pyplot.figure(figsize=inches, layout="constrained").add_subplot()


def open_chart(ax: Any, grid: str, height: float = CHART_HEIGHT) -> Any:
    ax = find_axes(ax) or open_axes((CHART_WIDTH, height))
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(MUTED)
    ax.grid(axis=grid, color=TRACK)
    ax.set_axisbelow(True)
    return ax


def style_text(texts: Iterable[str]) -> dict[str, Any]:
    """The properties under which matplotlib draws these texts as they are: no formulas, no empty boxes.

    It looks only in the fonts that it is told, so installed ones that have the letters are added.
    """
    from matplotlib import font_manager, rcParams

    families = list(rcParams["font.family"])
    style = {"family": families, "parse_math": False, "usetex": False}
    lacking = set("".join(texts)) - set(JOINERS)
    for family in families:
        lacking -= _find_letters(font_manager.findfont(font_manager.FontProperties(family=[family])), lacking)
    if lacking:
        _add_new_fonts()
        offers: dict[str, set[str]] = {}
        fonts = sorted(font_manager.fontManager.ttflist, key=_rank_font)
        for font in fonts:
            if font.name not in offers and not font.name.startswith(PLACEHOLDERS):
                offers[font.name] = _find_letters(font.fname, lacking)
        while lacking & offers[best := max(offers, key=lambda name: len(offers[name] & lacking))]:
            families.append(best)
            lacking -= offers[best]
            if not any(font.name == best and font.weight == BOLD for font in fonts):
                style["weight"] = "normal"  # Or matplotlib logs a complaint for each bold text.
    if lacking:
        warnings.warn(
            f"No font that matplotlib can use has {' '.join(sorted(lacking)[:MAX_SHOWN_LETTERS])}. Install a"
            " Noto font for that script (on Debian: fonts-noto-cjk, fonts-noto-core, or fonts-symbola for"
            " emoji), or use export_svg, which draws with the browser's fonts.",
            stacklevel=3,
        )
    return style


def _rank_font(font: Any) -> tuple[Any, ...]:
    """Among fonts with the same letters: a plain sans-serif, and of the regional Han forms the most read."""
    name, is_regular = font.name, font.style == "normal" and font.weight in (400, "normal")
    return "Sans" not in name, "Mono" in name, not name.endswith(" SC"), name, not is_regular


def _find_letters(path: str, wanted: set[str]) -> set[str]:
    from matplotlib.font_manager import get_font

    try:
        font = get_font(path)
    except (OSError, RuntimeError):  # Removed since matplotlib listed it.
        return set()
    return {letter for letter in wanted if font.get_char_index(ord(letter))}


@cache
def _add_new_fonts() -> None:
    """matplotlib lists the fonts when it first runs, and would never see one that is installed later."""
    from matplotlib.font_manager import findSystemFonts, fontManager

    for path in set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}:
        with suppress(OSError, RuntimeError, ValueError):  # Such as a font of coloured bitmaps.
            fontManager.addfont(path)
