"""Colours that colour-blind readers can tell apart. No picture says anything by colour alone."""

from functools import lru_cache

import numpy as np

# Okabe and Ito's set, in an order that puts the most distinct first.
CLASS_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
OTHER_CLASSES = "#9AA3AD"
# From low to high. Lightness falls all the way, so the order survives any kind of sight.
RAMP = ("#F2C14E", "#4FB39A", "#2A7AB0", "#2B3A80")
INK, MUTED, OUTLINE, TRACK, PAPER = "#1C2530", "#4D5866", "#C3CAD3", "#E4E8ED", "#FFFFFF"


@lru_cache(maxsize=1024)
def tint(colour: str, strength: float) -> str:
    """The colour thinned with white."""
    return "#" + bytes(round(255 - (255 - part) * strength) for part in bytes.fromhex(colour[1:])).hex()


def colour_at(position: float, ramp: tuple[str, ...]) -> str:
    """The ramp's colour, from 0 to 1."""
    stops = np.linspace(0, 1, len(ramp))
    channels = zip(*(bytes.fromhex(colour[1:]) for colour in ramp), strict=True)
    return "#" + bytes(round(np.interp(position, stops, channel)) for channel in channels).hex()
