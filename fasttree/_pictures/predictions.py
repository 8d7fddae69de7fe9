"""What each card predicts for one output, as text and as a coloured bar, and the legend of the colours."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._export.outcomes import Outcomes
from fasttree._export.values import mark_class, show_fine_share, show_share
from fasttree._phrases import counted
from fasttree._pictures.colours import CLASS_COLOURS, OTHER_CLASSES, RAMP, RISK_RAMP, TRACK, colour_at, tint
from fasttree._pictures.text import show_name, show_rounded

MAX_LISTED_CLASSES = 12
RAMP_STEPS = 64
# The least value's bar keeps this much, so that its colour shows.
SHORTEST_BAR = 0.06
# For the same reason, a ramp of one colour starts at this tint and not at white.
PALEST_TINT = 0.25
WEIGHTED = " (weighted)"


class Bar(NamedTuple):
    parts: list[tuple[float, str]]  # Shares, which add up to 1, and their colours.


class Prediction(NamedTuple):
    heading: str  # Of a leaf,
    detail: str  # and what follows its rows. Empty for regression.
    summary: str  # What follows a split's rows.
    colour: str
    bar: Bar
    tooltip: str


class LegendEntry(NamedTuple):
    colour: str | None
    text: str


def describe_classes(
    names: list[str], values: NDArray[np.float64], outcomes: Outcomes, fills: list[str] | None
) -> tuple[list[Prediction], list[LegendEntry]]:
    """Without `fills`, the colours go to classes that some card predicts, and then to the most common."""
    names = [mark_class(show_name(name)) for name in names]
    predicted, mark = outcomes.decision.choose(values), WEIGHTED * outcomes.is_weighted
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
        name, share, tooltip = names[label], show_share(shares[label]), _list_shares(names, shares) + mark
        predictions.append(Prediction(name, share + mark, f"{share} {name}{mark}", colour, bar, tooltip))
    return predictions, legend


def describe_risks(
    names: list[str], values: NDArray[np.float64], outcomes: Outcomes, fills: list[str] | None
) -> tuple[list[Prediction], list[LegendEntry]]:
    """Of the class in focus. Bars are its share, and colours run from none to the greatest on any card."""
    assert outcomes.focus is not None
    names, risks = [mark_class(show_name(name)) for name in names], values[:, outcomes.focus].tolist()
    name, mark, high = names[outcomes.focus], WEIGHTED * outcomes.is_weighted, max(risks) or 1.0
    colours = _list_colours(RISK_RAMP, fills[outcomes.focus] if fills else None)
    legend = [LegendEntry(None, f"{outcomes.qualify('probability').capitalize()} of {name}:")]
    legend += [LegendEntry(colours[i * RAMP_STEPS // 2], show_fine_share(i * high / 2)) for i in range(3)]

    predictions = []
    for shares, risk, label in zip(values, risks, outcomes.decision.choose(values).tolist(), strict=True):
        colour, text = colours[round(risk / high * RAMP_STEPS)], f"{show_fine_share(risk)} {name}{mark}"
        bar, tooltip = Bar([(risk, colours[-1]), (1 - risk, TRACK)]), _list_shares(names, shares) + mark
        predictions.append(Prediction(text, f"predicts {names[label]}", text, colour, bar, tooltip))
    return predictions, legend


def _list_shares(names: list[str], shares: NDArray[np.float64]) -> str:
    listed = np.argsort(-shares, kind="stable")[:MAX_LISTED_CLASSES]
    return ", ".join(f"{names[n]} {show_share(shares[n])}" for n in listed if shares[n] > 0)


def _list_colours(ramp: tuple[str, ...], fill: str | None) -> list[str]:
    """From low to high. A caller's own colour takes the ramp's place, in tints."""
    ramp = ramp if fill is None else (tint(fill, PALEST_TINT), fill)
    return [colour_at(step / RAMP_STEPS, ramp) for step in range(RAMP_STEPS + 1)]


def describe_values(
    values: NDArray[np.float64], precision: int, fills: list[str] | None
) -> tuple[list[Prediction], list[LegendEntry]]:
    """Bars and colours run from the least of the cards' values to the greatest."""
    low, high = float(values.min()), float(values.max())
    half_range = high / 2 - low / 2  # The whole may overflow.
    if half_range:  # Values that share their first digits, such as years, get as many more.
        precision += max(0, int(np.log10(max(-low, high) / 2 / half_range)))
    colours = _list_colours(RAMP, fills[0] if fills else None)
    ticks = enumerate((low, low + half_range, high) if half_range else ())
    legend = [LegendEntry(colours[i * RAMP_STEPS // 2], show_rounded(value, precision)) for i, value in ticks]

    predictions = []
    for value in values:
        position = float(value / 2 - low / 2) / half_range if half_range else 1.0
        colour, length = colours[round(position * RAMP_STEPS)], max(position, SHORTEST_BAR)
        bar, tooltip = Bar([(length, colour), (1 - length, TRACK)]), f"value {show_rounded(value, 12)}"
        text = show_rounded(value, precision)
        predictions.append(Prediction(text, "", text, colour, bar, tooltip))
    return predictions, legend
