"""Installed fonts that have the letters of users' names. matplotlib looks only in those that it is told."""

import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any

from fasttree._pictures.content.words import JOINERS

MOST_SHOWN_LETTERS = 8
BOLD = 700
# matplotlib's own font of placeholder boxes claims every letter.
PLACEHOLDERS = "Last Resort"


def style_text(texts: Iterable[str]) -> dict[str, Any]:
    """The properties under which matplotlib draws these texts as they are: no formulas, no empty boxes."""
    from matplotlib import font_manager, rcParams

    families = list(rcParams["font.family"])
    style = {"family": families, "parse_math": False, "usetex": False}
    lacking = set("".join(texts)) - set(JOINERS)
    for family in families:
        lacking -= _find_letters(font_manager.findfont(font_manager.FontProperties(family=[family])), lacking)
    if lacking:
        _add_new_fonts()
        offers: dict[str, set[str]] = {}
        for font in sorted(font_manager.fontManager.ttflist, key=_rank_font):
            if font.name not in offers and not font.name.startswith(PLACEHOLDERS):
                offers[font.name] = _find_letters(font.fname, lacking)
        while lacking & offers[best := max(offers, key=lambda name: len(offers[name] & lacking))]:
            families.append(best)
            lacking -= offers[best]
            if not any(
                font.name == best and font.weight == BOLD for font in font_manager.fontManager.ttflist
            ):
                style["weight"] = "normal"  # Or matplotlib logs a complaint for each bold text.
    if lacking:
        warnings.warn(
            f"No font that matplotlib can use has {' '.join(sorted(lacking)[:MOST_SHOWN_LETTERS])}. Install a"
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
