"""Colours that colour-blind readers can tell apart, and those that a caller chooses with `fill_colors`.

No picture says anything by colour alone.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from fasttree._export.names import Originals
from fasttree._phrases import counted

# Okabe and Ito's set, in an order that puts the most distinct first.
CLASS_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
MAIN, ACCENT = CLASS_COLOURS[0], CLASS_COLOURS[5]
OTHER_CLASSES = "#9AA3AD"
# From low to high. Lightness falls all the way, so the order survives any kind of sight.
RAMP = ("#F2C14E", "#4FB39A", "#2A7AB0", "#2B3A80")
# For the probability of one class, from low to high. Its lightness falls too.
RISK_RAMP = ("#FBE3A3", "#F7A93B", "#EA6420", "#C8161D")
INK, MUTED, OUTLINE, TRACK, BACKGROUND = "#1C2530", "#4D5866", "#C3CAD3", "#E4E8ED", "#FFFFFF"


@lru_cache(maxsize=1024)
def tint(colour: str, strength: float) -> str:
    """The colour thinned with white."""
    return "#" + bytes(round(255 - (255 - part) * strength) for part in bytes.fromhex(colour[1:])).hex()


def colour_at(position: float, ramp: tuple[str, ...]) -> str:
    """The ramp's colour, from 0 to 1."""
    stops = np.linspace(0, 1, len(ramp))
    channels = zip(*(bytes.fromhex(colour[1:]) for colour in ramp), strict=True)
    return "#" + bytes(round(np.interp(position, stops, channel)) for channel in channels).hex()


def read_fill_colors(model: Any, given: Any) -> list[str]:
    """As "#rrggbb": one for each class of the first output, or just one for regression."""
    classes = getattr(model, "classes_", None)
    own = None if classes is None else Originals(classes if model.n_outputs_ == 1 else classes[0])
    n_wanted = 1 if own is None else len(own.names)
    if isinstance(given, Mapping) and own is not None:
        given = [colour for _, colour in sorted(own.read_dict("fill_colors", given).items())]
    if isinstance(given, str | Mapping | set) or not hasattr(given, "__len__") or len(given) != n_wanted:
        purpose = "for regression" if own is None else "one for each class, in a list or a dict"
        raise ValueError(f"fill_colors must hold {counted(n_wanted, 'colour')}, {purpose}.")
    return [_to_hex(colour) for colour in given]


def _to_hex(colour: Any) -> str:
    if isinstance(colour, str) and re.fullmatch("#[0-9a-fA-F]{6}", colour):
        return colour.lower()
    try:
        from matplotlib.colors import to_hex
    except ImportError as error:
        raise ImportError(
            f"fill_colors needs matplotlib for {colour!r}: pip install matplotlib. '#rrggbb' does not."
        ) from error
    try:
        return str(to_hex(colour))
    except (TypeError, ValueError):
        raise ValueError(f"fill_colors holds {colour!r}, which is not a colour.") from None
