"""Brute-force answers for splits with any number of branches. A partition is a branch number for each row."""

import itertools

import numpy as np
from oracle import costs, entropy_of_sizes


def score_of(partition, y, w, criterion, min_rows=1):
    """The gain or the gain ratio, or -inf if the partition is not legal."""
    sides = partition == np.unique(partition)[:, None]
    is_legal = len(sides) > 1 and sides.sum(axis=1).min() >= min_rows
    positive = (y > 0).reshape(len(y), -1)
    if not is_legal or (criterion == "poisson" and (~(sides @ positive) & positive.any(axis=0)).any()):
        return -np.inf
    gain = costs(np.ones((1, len(y)), bool), y, w, criterion)[0] - costs(sides, y, w, criterion).sum()
    return gain / entropy_of_sizes(sides @ w) if criterion == "gain_ratio" else gain


def by_value(x):
    return np.unique(x, return_inverse=True)[1]


def by_equal_width(x, n_parts, low=None, high=None):
    if np.isnan(x).all():
        return np.zeros(len(x), int)
    cuts = np.linspace(
        np.nanmin(x) if low is None else low, np.nanmax(x) if high is None else high, n_parts + 1
    )
    return np.where(np.isnan(x), -1, np.searchsorted(cuts[1:-1].round(9), x))


def interval_sides(x):
    """A boolean row for each interval, with and without the missing values."""
    values = np.unique(x[~np.isnan(x)])
    low, high = np.triu_indices(len(values))
    inside = (values[low, None] <= x) & (x <= values[high, None])
    return np.vstack([inside, inside | np.isnan(x)]) if np.isnan(x).any() else inside


def banded(x, n_branches):
    """Every partition into so many bands. Missing values join one, or are a branch themselves."""
    missing = np.isnan(x)
    values = np.unique(x[~missing])[:-1]
    for cuts in itertools.combinations(values, n_branches - 1):
        for band in range(n_branches if missing.any() else 1):
            yield np.where(missing, band, np.searchsorted(cuts, x))
    for cuts in itertools.combinations(values, n_branches - 2) if missing.any() else ():
        yield np.where(missing, -1, np.searchsorted(cuts, x))


def support_for(partition, y, w, criterion):
    """The documented penalised log-likelihood."""
    sides, n = partition == np.unique(partition)[:, None], len(y)
    if criterion in ("squared_error", "poisson"):
        share = costs(sides, y, w, criterion).sum() / costs(np.ones((1, n), bool), y, w, criterion)[0]
        likelihood, n_free = -n / 2 * np.log(max(share, 2.0**-36)), 1
    else:
        bits = costs(sides, y, w, "entropy").sum() / w.sum()
        likelihood, n_free = -n * bits * np.log(2) if bits > 1e-12 else np.inf, len(np.unique(y)) - 1
    return likelihood - len(sides) * (1 + n_free / 2) * np.log(n)
