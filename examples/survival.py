"""A random survival forest: log-rank splits over binned times, and each leaf's cumulative hazard."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import fasttree

N_PERIODS = 16


def log_rank(left: NDArray[np.float64], right: NDArray[np.float64]) -> float:
    """The test's chi-squared. The sums are each period's rows at risk, and then each period's events."""
    n_periods = len(left) // 2
    excess = variance = 0.0
    for period in range(n_periods):
        at_risk = left[period] + right[period]
        if at_risk > 1:
            events, share = left[n_periods + period] + right[n_periods + period], left[period] / at_risk
            excess += left[n_periods + period] - events * share
            variance += events * share * (1 - share) * (at_risk - events) / (at_risk - 1)
    return excess**2 / variance if variance > 0 else np.nan


def cumulative_hazard(sums: NDArray[np.float64]) -> NDArray[np.float64]:
    """Nelson and Aalen's estimate, at the end of each period."""
    at_risk, events = sums[: len(sums) // 2], sums[len(sums) // 2 :]
    return np.cumsum(np.where(at_risk > 0, events / at_risk, 0.0))


LOG_RANK = fasttree.Criterion(log_rank, cumulative_hazard)


def to_periods(times: NDArray[Any], has_event: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Periods with equal numbers of events."""
    return np.searchsorted(np.quantile(times[has_event], np.arange(1, N_PERIODS) / N_PERIODS), times)


def to_statistics(times: NDArray[Any], has_event: NDArray[np.bool_]) -> NDArray[Any]:
    last, periods = to_periods(times, has_event)[:, None], np.arange(N_PERIODS)
    return np.hstack([last >= periods, (last == periods) & has_event[:, None]])


def simulate(n_rows: int, n_columns: int, seed: int) -> tuple[NDArray[Any], ...]:
    """The table, the day on which each row was last seen, and whether its event came then."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    ends = 365 * rng.exponential(np.exp(-X[:, 0] - X[:, 1] * (X[:, 2] > 0)))
    departures = rng.uniform(0, 3 * 365, n_rows)
    return X, np.ceil(np.minimum(ends, departures)), ends <= departures


def concordance(risks: NDArray[Any], times: NDArray[Any], has_event: NDArray[np.bool_]) -> float:
    """Of the pairs whose order is known, the share in which the first to end has the higher risk."""
    is_known = has_event[:, None] & (times[:, None] < times)
    return float(np.mean(np.sign(risks[:, None] - risks)[is_known]) / 2 + 0.5)


def main() -> None:
    X, times, has_event = simulate(20_000, 10, seed=0)
    forest = fasttree.RandomForestRegressor(
        30, criterion=LOG_RANK, min_samples_leaf=50, max_features="sqrt", random_state=0
    )
    forest.fit(X, to_statistics(times, has_event))
    new, times, has_event = simulate(2000, 10, seed=1)
    print(f"Concordance on new rows: {concordance(forest.predict(new).sum(axis=1), times, has_event):.2f}")


if __name__ == "__main__":
    main()
