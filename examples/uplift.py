"""An honest uplift forest, which predicts how much a treatment changes each row's outcome."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

import fasttree

# The sums: each arm's rows, and its outcomes.
N_TREATED, TREATED, N_CONTROLS, CONTROLS = range(4)
MIN_ARM_ROWS = 10


def effect_gap(left: NDArray[np.float64], right: NDArray[np.float64]) -> float:
    """The fall in the squared error of the effect."""
    if min(left[N_TREATED], left[N_CONTROLS], right[N_TREATED], right[N_CONTROLS]) < MIN_ARM_ROWS:
        return math.nan
    n_left, n_right = left[N_TREATED] + left[N_CONTROLS], right[N_TREATED] + right[N_CONTROLS]
    return float((effect(left) - effect(right)) ** 2 * n_left * n_right / (n_left + n_right))


def effect(sums: NDArray[np.float64]) -> float:
    return float(sums[TREATED] / sums[N_TREATED] - sums[CONTROLS] / sums[N_CONTROLS])


UPLIFT = fasttree.Criterion(effect_gap, effect)


def to_statistics(is_treated: NDArray[np.bool_], outcome: NDArray[Any]) -> NDArray[Any]:
    return np.column_stack([is_treated, is_treated * outcome, ~is_treated, ~is_treated * outcome])


def simulate(n_rows: int, n_columns: int, seed: int) -> tuple[NDArray[Any], ...]:
    """A randomised trial: the table, who was treated, who then bought, and the true rise in that chance."""
    rng = np.random.default_rng(seed)
    X, is_treated = rng.normal(size=(n_rows, n_columns)), rng.random(n_rows) < 0.5
    effects = 0.2 * (X[:, 0] > 0) + 0.1 * np.tanh(X[:, 1])
    chances = 0.4 + 0.2 * np.tanh(X[:, 2]) + is_treated * effects
    return X, is_treated, (rng.random(n_rows) < chances).astype(int), effects


def main() -> None:
    X, is_treated, bought, _ = simulate(50_000, 10, seed=0)
    forest = fasttree.RandomForestRegressor(
        30, criterion=UPLIFT, min_samples_leaf=100, honest=True, random_state=0
    )
    forest.fit(X, to_statistics(is_treated, bought))
    new, *_, effects = simulate(10_000, 10, seed=1)
    error = np.sqrt(np.mean((forest.predict(new) - effects) ** 2))
    print(f"The effects vary by {effects.std():.2f}, and are predicted to within {error:.2f}.")


if __name__ == "__main__":
    main()
