"""From class shares to a class: the most probable, or that of least expected cost."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

# Under an `order`, a share must exceed the best before it by this much.
CLASS_TIE = 1e-6
# An expected regret of at most this many times the least differs from it only by rounding. So ties fall the
# same way in whatever order, and with whatever instructions, the terms are added.
COST_TIE = 1 + 1e-9


@dataclass(eq=False)
class Decision:
    # The class numbers in the order that settles near ties. Without it, ties go to the lowest number.
    order: NDArray[np.intp] | None = None
    costs: NDArray[np.float64] | None = None  # [true class, predicted class]

    @cached_property
    def regrets(self) -> NDArray[np.float64] | None:
        """The costs, less the least for each true class. They decide alike, and no sum of them cancels."""
        return None if self.costs is None else self.costs - self.costs.min(axis=1, keepdims=True)

    def list_order(self, n_classes: int) -> list[int]:
        return list(range(n_classes) if self.order is None else self.order.tolist())

    def find_turn(self) -> tuple[float, int, int]:
        """For two classes: the second's share at which the choice turns, the class up to it and that above.

        Ties go to class 0.
        """
        if (regrets := self.regrets) is None:
            return 0.5, 0, 1
        below, above = self.choose(np.eye(2)).tolist()
        # What class 0 saves at each end. It falls or rises evenly between them.
        first, second = (regrets[:, 1] * COST_TIE - regrets[:, 0]).tolist()
        if below == above:
            return 0.5, below, above
        turn = first / (first - second)
        return (turn if above else math.nextafter(turn, -math.inf)), below, above

    def choose(self, shares: NDArray[np.float64]) -> NDArray[np.intp]:
        """The best class along the last axis."""
        if (regrets := self.regrets) is not None:
            by_answer = regrets.T if self.order is None else regrets.T[self.order]
            expected = by_answer.dot(shares.reshape(-1, len(regrets)).T)
            places = (expected <= expected.min(axis=0) * COST_TIE).argmax(axis=0).reshape(shares.shape[:-1])
            return np.asarray(places if self.order is None else self.order.take(places))
        if self.order is None:
            return np.asarray(shares.argmax(axis=-1))
        best, record = np.full(shares.shape[:-1], self.order[0]), np.zeros(shares.shape[:-1])
        for number in self.order.tolist():
            is_better = shares[..., number] - record > CLASS_TIE
            best, record = np.where(is_better, number, best), np.where(is_better, shares[..., number], record)
        return best
