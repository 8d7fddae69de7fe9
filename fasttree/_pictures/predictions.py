"""What each card predicts for one output, as text and as a coloured bar, and the legend of the colours."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._export.values import mark_class, show_share
from fasttree._phrases import counted
from fasttree._pictures.colours import CLASS_COLOURS, OTHER_CLASSES, RAMP, TRACK, colour_at, tint
from fasttree._pictures.text import show_name, show_rounded

MAX_LISTED_CLASSES = 12
RAMP_STEPS = 64
# The least value's bar keeps this much, so that its colour shows.
SHORTEST_BAR = 0.06
# For the same reason, a ramp of one colour starts at this tint and not at white.
PALEST_TINT = 0.25


class Bar(NamedTuple):
    parts: list[tuple[float, str]]  # Shares, which add up to 1, and their colours.


class Prediction(NamedTuple):
    text: str
    share: str  # Of the predicted class. Empty for regression.
    colour: str
    bar: Bar
    tooltip: str


class LegendEntry(NamedTuple):
    colour: str | None
    text: str


def describe_classes(
    names: list[str], values: NDArray[np.float64], predicted: NDArray[np.intp], fills: list[str] | None
) -> tuple[list[Prediction], list[LegendEntry]]:
    """Without `fills`, the colours go to classes that some card predicts, and then to the most common."""
    names = [mark_class(show_name(name)) for name in names]
    is_predicted = np.bincount(predicted, minlength=len(names)) > 0
    chosen = np.sort(np.lexsort((-values[0, : len(names)], ~is_predicted))[: len(CLASS_COLOURS)])
    colours = dict(enumerate(fills) if fills else zip(chosen.tolist(), CLASS_COLOURS, strict=False))
    legend = [LegendEntry(colour, names[number]) for number, colour in colours.items()]
    if n_others := len(names) - len(colours):
        legend.append(LegendEntry(OTHER_CLASSES, counted(n_others, "other class", "other classes")))

    predictions = []
    for shares, label in zip(values, predicted.tolist(), strict=True):
        parts = [(float(shares[number]), colour) for number, colour in colours.items()]
        if n_others:
            parts.append((1 - sum(share for share, _ in parts), OTHER_CLASSES))
        colour, bar = colours.get(label, OTHER_CLASSES), Bar([part for part in parts if part[0] > 0])
        listed = np.argsort(-shares, kind="stable")[:MAX_LISTED_CLASSES]
        tooltip = ", ".join(f"{names[n]} {show_share(shares[n])}" for n in listed if shares[n] > 0)
        predictions.append(Prediction(names[label], show_share(shares[label]), colour, bar, tooltip))
    return predictions, legend


def describe_values(
    values: NDArray[np.float64], precision: int, fills: list[str] | None
) -> tuple[list[Prediction], list[LegendEntry]]:
    """Bars and colours run from the least of the cards' values to the greatest."""
    low, high = float(values.min()), float(values.max())
    half_range = high / 2 - low / 2  # The whole may overflow.
    if half_range:  # Values that share their first digits, such as years, get as many more.
        precision += max(0, int(np.log10(max(-low, high) / 2 / half_range)))
    ramp = (tint(fills[0], PALEST_TINT), fills[0]) if fills else RAMP
    colours = [colour_at(step / RAMP_STEPS, ramp) for step in range(RAMP_STEPS + 1)]
    ticks = enumerate((low, low + half_range, high) if half_range else ())
    legend = [LegendEntry(colour_at(i / 2, ramp), show_rounded(value, precision)) for i, value in ticks]

    predictions = []
    for value in values:
        position = float(value / 2 - low / 2) / half_range if half_range else 1.0
        colour, length = colours[round(position * RAMP_STEPS)], max(position, SHORTEST_BAR)
        bar, tooltip = Bar([(length, colour), (1 - length, TRACK)]), f"value {show_rounded(value, 12)}"
        predictions.append(Prediction(show_rounded(value, precision), "", colour, bar, tooltip))
    return predictions, legend
