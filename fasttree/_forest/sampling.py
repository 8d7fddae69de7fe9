"""Which rows each tree is grown on, and with what weights."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.limits import MAX_ROWS
from fasttree._data.targets import Target
from fasttree._data.weights import balance_totals
from fasttree._kernels.forest.sampling import draw_counts, draw_rows, tally_draws

# max_samples can ask for billions of draws. So many are made between looks for Ctrl-C.
DRAWS_PER_RUN = 1 << 20
# However heavy a row is, about this share of the trees leave it out. Under even weights, 37% do.
LEAST_OUT_OF_BAG = 0.2
# A class whose rows are withheld has fewer distinct rows in a tree, and loses votes however often those are
# drawn. Fewer draws thin the other classes too. This power brings back the recall that withholding costs.
THINNING_POWER = 5


@dataclass(frozen=True, eq=False)
class Sampler:
    """Rows are numbered as the caller gave them, those without weight included."""

    n_rows: int
    n_draws: int | None  # None takes every row once.
    running_weights: NDArray[np.float64] | None
    least_out_of_bag: float = 0.0  # A row too heavy to be left out so often is withheld from some trees.

    def draw(self, seed: int) -> NDArray[np.int32]:
        if self.n_draws is None:
            return np.arange(self.n_rows, dtype=np.int32)
        return draw_rows(seed, self.n_draws, self.n_rows, self._withhold(seed))

    def count(self, seed: int, check: Callable[[], None] = lambda: None) -> NDArray[np.int32]:
        """How often each row is drawn. `check` is called between runs, and may raise to stop them."""
        if self.n_draws is None:
            return np.ones(self.n_rows, np.int32)
        running_weights, counts = self._withhold(seed), np.zeros(self.n_rows, np.int32)
        for first in range(0, self.n_draws, DRAWS_PER_RUN):
            check()
            tally_draws(seed, first, min(first + DRAWS_PER_RUN, self.n_draws), running_weights, counts)
        return counts

    def find_mean_draws(self) -> NDArray[np.float64]:
        """For each row of a bootstrap."""
        assert self.n_draws is not None
        if self.running_weights is None:
            return np.full(self.n_rows, self.n_draws / self.n_rows)
        return np.diff(self.running_weights, prepend=0) / float(self.running_weights[-1]) * self.n_draws

    def find_out_of_bag_chances(self) -> NDArray[np.float64]:
        """For each row of a bootstrap, about what share of the trees leave it out."""
        means, withheld = self.find_mean_draws(), self.find_withheld_chances()
        chances: NDArray[np.float64] = withheld + (1 - withheld) * np.exp(-means / (1 - withheld))
        return chances

    def find_withheld_chances(self) -> NDArray[np.float64]:
        """For each row of a bootstrap, the share of the trees that may not draw it."""
        shortfall: NDArray[np.float64] = np.maximum(
            self.least_out_of_bag - np.exp(-self.find_mean_draws()), 0
        )
        return shortfall / (1 - self.least_out_of_bag + shortfall)

    def _withhold(self, seed: int) -> NDArray[np.float64] | None:
        """One tree's running weights. A heavy row makes up for its absences in the trees that have it."""
        if not self.least_out_of_bag:
            return self.running_weights
        means, chances = self.find_mean_draws(), self.find_withheld_chances()
        heavy = np.flatnonzero(chances)
        # A Poisson count is 0 with the chance exp(-mean).
        means[heavy] *= (draw_counts(seed, 0, -np.log(chances[heavy])) > 0) / (1 - chances[heavy])
        return means.cumsum() if means.any() else self.running_weights


def plan_bootstrap(target: Target, weights: NDArray[np.float64] | None, max_samples: float | None) -> Sampler:
    """Weights are the rows' chances of being drawn. Only their ratios count."""
    n_rows = len(target.values)
    if weights is None:
        return Sampler(n_rows, count_draws(n_rows, max_samples), None)
    n_with_weight, weights = int(np.count_nonzero(weights)), weights / weights.max()
    n_draws, running = count_draws(n_with_weight, max_samples), weights.cumsum()
    # To draw more rows than there are is to ask that few be left out.
    least = LEAST_OUT_OF_BAG * math.exp(min(1 - n_draws / n_with_weight, 0))
    sampler = Sampler(n_rows, n_draws, running, least)
    withheld = sampler.find_withheld_chances()
    if not withheld.any():
        return Sampler(n_rows, n_draws, running)
    if target.classes is None:
        return sampler
    # How unevenly the withheld weight falls on the classes.
    excess = (withheld - np.average(withheld, weights=weights)) * weights / running[-1]
    tilt = max(np.abs(np.bincount(codes, excess)).sum() for codes in target.values.T)
    return Sampler(n_rows, max(round(n_draws * (1 - tilt) ** THINNING_POWER), 1), running, least)


def count_draws(n_with_weight: int, max_samples: float | None) -> int:
    if max_samples is None:
        return n_with_weight
    wanted = max_samples if isinstance(max_samples, int | Integral) else float(max_samples) * n_with_weight
    if wanted > MAX_ROWS:
        raise ValueError(f"max_samples={max_samples} asks for more than {MAX_ROWS:,} rows a tree.")
    return max(int(wanted), 1)


def balance_classes(target: Target, weights: NDArray[Any] | None) -> NDArray[np.float64]:
    """The weights, scaled so that in each output every class that has any has the same."""
    balanced = np.ones(len(target.values)) if weights is None else weights.astype(np.float64)
    for codes in target.values.T:
        balanced *= balance_totals(np.bincount(codes, weights))[codes]
    return balanced
