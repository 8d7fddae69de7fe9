"""The colours that a caller chooses with `fill_colors`."""

import re
from collections.abc import Mapping
from typing import Any

from fasttree._export.names import Originals
from fasttree._phrases import counted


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
