"""What a node predicts, as words and as a coloured bar: one reader for each output."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._export.values import mark_class, show_share
from fasttree._phrases import counted
from fasttree._pictures.content.colours import CLASS_COLOURS, OTHER_CLASSES, RAMP, TRACK, colour_at, tint
from fasttree._pictures.content.words import show_amount, show_name

MOST_LISTED_CLASSES = 12
RAMP_STEPS = 64
# The least value's bar keeps this much, so that its colour shows.
SHORTEST_BAR = 0.06
# For the same reason, a ramp of one colour starts at this tint and not at white.
PALEST_TINT = 0.25


class Bar(NamedTuple):
    parts: list[tuple[float, str]]  # Shares, which add up to 1, and their colours.


class Outcome(NamedTuple):
    answer: str
    share: str  # The answer's. Empty for a value.
    colour: str
    bar: Bar
    in_full: str


class Key(NamedTuple):
    """An entry of the legend."""

    colour: str | None
    text: str


class ClassReader:
    def __init__(
        self, names: list[str], root: NDArray[np.float64], winners: NDArray[np.intp], fills: list[str] | None
    ) -> None:
        """Without `fills`, the colours go to classes that win a card, and then to the most common."""
        self.names = [mark_class(show_name(name)) for name in names]
        wins = np.bincount(winners, minlength=len(names)) > 0
        chosen = np.sort(np.lexsort((-root[: len(names)], ~wins))[: len(CLASS_COLOURS)])
        self.colours = dict(enumerate(fills) if fills else zip(chosen.tolist(), CLASS_COLOURS, strict=False))

    def read(self, shares: NDArray[np.float64], winner: int) -> Outcome:
        parts = [(float(shares[number]), colour) for number, colour in self.colours.items()]
        if len(self.names) > len(self.colours):
            parts.append((1 - sum(share for share, _ in parts), OTHER_CLASSES))
        listed = np.argsort(-shares, kind="stable")[:MOST_LISTED_CLASSES]
        return Outcome(
            self.names[winner],
            show_share(shares[winner]),
            self.colours.get(winner, OTHER_CLASSES),
            Bar([part for part in parts if part[0] > 0]),
            ", ".join(f"{self.names[n]} {show_share(shares[n])}" for n in listed if shares[n] > 0),
        )

    def list_keys(self) -> list[Key]:
        keys = [Key(colour, self.names[number]) for number, colour in self.colours.items()]
        n_others = len(self.names) - len(keys)
        return (
            [*keys, Key(OTHER_CLASSES, counted(n_others, "other class", "other classes"))]
            if n_others
            else keys
        )


class NumberReader:
    def __init__(self, values: NDArray[np.float64], precision: int, fills: list[str] | None) -> None:
        """Bars and colours run from the least of the cards' values to the greatest."""
        self.low, self.high = float(values.min()), float(values.max())
        self.half_range = self.high / 2 - self.low / 2  # The whole may overflow.
        # Values that share their first digits, such as years, get as many more.
        shared = np.log10(max(-self.low, self.high) / 2 / self.half_range) if self.half_range else 0
        self.precision = precision + max(0, int(shared))
        self.ramp = (tint(fills[0], PALEST_TINT), fills[0]) if fills else RAMP
        self.colours = [colour_at(step / RAMP_STEPS, self.ramp) for step in range(RAMP_STEPS + 1)]

    def read(self, value: NDArray[np.float64], winner: int) -> Outcome:
        position = float(value[0] / 2 - self.low / 2) / self.half_range if self.half_range else 1.0
        colour, length = self.colours[round(position * RAMP_STEPS)], max(position, SHORTEST_BAR)
        bar = Bar([(length, colour), (1 - length, TRACK)])
        return Outcome(
            show_amount(value[0], self.precision), "", colour, bar, f"value {show_amount(value[0], 12)}"
        )

    def list_keys(self) -> list[Key]:
        if not self.half_range:
            return []
        values = (self.low, self.low + self.half_range, self.high)
        return [
            Key(colour_at(i / 2, self.ramp), show_amount(value, self.precision))
            for i, value in enumerate(values)
        ]
