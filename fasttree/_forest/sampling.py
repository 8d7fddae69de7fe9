"""Which rows each tree is grown on, and with what weights."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.limits import MAX_ROWS
from fasttree._data.targets import Target
from fasttree._data.weights import balance_totals
from fasttree._kernels.forest.bootstrap import draw_rows

# Large weights can ask for billions of draws. So many are held at once, or one for each row if that is more.
DRAWS_PER_RUN = 1 << 20
# Weights that bring a tree's draws below this were probably meant only as ratios.
LEAST_SOUND_DRAWS = 10


@dataclass(frozen=True, eq=False)
class Sampler:
    """Rows are numbered as the caller gave them, those without weight included."""

    n_rows: int
    n_draws: int | None  # None takes every row once.
    running_weights: NDArray[np.float64] | None

    def draw(self, seed: int) -> NDArray[np.int32]:
        if self.n_draws is None:
            return np.arange(self.n_rows, dtype=np.int32)
        return draw_rows(seed, self.n_draws, self.n_rows, self.running_weights)

    def count(self, seed: int, check: Callable[[], None] = lambda: None) -> NDArray[np.intp]:
        """How often each row is drawn. `check` is called between runs, and may raise to stop them."""
        n_draws, step = self.n_draws, max(DRAWS_PER_RUN, self.n_rows)
        if n_draws is None:
            return np.ones(self.n_rows, np.intp)

        def count_run(first: int) -> NDArray[np.intp]:
            rows = draw_rows(seed, min(step, n_draws - first), self.n_rows, self.running_weights, first)
            return np.bincount(rows, minlength=self.n_rows)

        counts = count_run(0)
        for first in range(step, n_draws, step):
            check()
            counts += count_run(first)
        return counts


def plan_bootstrap(n_rows: int, weights: NDArray[np.float64] | None, max_samples: float | None) -> Sampler:
    """As in scikit-learn 1.9, weights are the rows' chances of being drawn."""
    if weights is None:
        return Sampler(n_rows, count_draws(n_rows, n_rows, n_rows, max_samples), None)
    n_draws = count_draws(n_rows, int(np.count_nonzero(weights)), float(weights.sum()), max_samples)
    return Sampler(n_rows, n_draws, np.cumsum(weights / weights.max()))


def count_draws(n_rows: int, n_with_weight: int, weight: float, max_samples: float | None) -> int:
    if max_samples is None:
        wanted: float = n_with_weight
    elif isinstance(max_samples, int | Integral):
        wanted = max_samples
    else:
        wanted = float(max_samples) * weight
        if wanted < LEAST_SOUND_DRAWS <= float(max_samples) * n_rows:
            warnings.warn(
                f"max_samples={max_samples} is a share of the sum of the weights, which leaves "
                f"{max(int(wanted), 1)} row(s) for each tree. Give an integer, or scale the weights up.",
                stacklevel=5,
            )
    if wanted > MAX_ROWS:
        raise ValueError(
            f"max_samples={max_samples} asks for more than {MAX_ROWS:,} rows a tree. "
            "A float is a share of the sum of the weights."
        )
    return max(int(wanted), 1)


def balance_classes(target: Target, weights: NDArray[Any] | None) -> NDArray[np.float64]:
    """The weights, scaled so that in each output every class that has any has the same."""
    balanced = np.ones(len(target.values)) if weights is None else weights.astype(np.float64)
    for codes in target.values.T:
        balanced *= balance_totals(np.bincount(codes, weights))[codes]
    return balanced
