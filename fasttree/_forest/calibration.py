"""Correct a forest's raw quantiles by where held-out targets fell among them.

Raw quantiles are steps, which end at the targets in a row's leaves. So each row gets a curve from a score to
a target: through its raw quantiles at the levels of `KNOTS`, with a slope added so that it rises throughout
and reaches any target. A calibrated quantile is the curve at that quantile of the held-out rows' scores.

Saved models depend on the curve: see "Prediction" in docs/model-format.md.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

KNOT_STEP = 0.25
KNOTS = KNOT_STEP * np.arange(-10, 11)  # Standard normal scores.
KNOT_LEVELS = np.array([math.erfc(-knot / math.sqrt(2)) / 2 for knot in KNOTS])
MEDIAN_KNOT = 10
SPREAD_KNOTS = (5, 15)
# The slope that is added, as a share of the distance between the raw quantiles at those two knots.
SPREAD_SHARE = 0.125
MAX_SCORE = 1e100  # Times any target, it is still finite.


class Calibration(NamedTuple):
    levels: NDArray[np.float64]
    scores: NDArray[np.float64]  # Of the held-out rows, ascending. Each is the quantile at its level.
    least_slope: float  # For rows whose leaves all hold the same target.

    def find_quantiles(
        self, find_raw: Callable[[NDArray[np.float64]], NDArray[np.float64]], levels: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """[row, level]. `find_raw(levels)` gives the rows' raw quantiles."""
        scores = np.interp(levels, self.levels, self.scores)
        below = np.clip(KNOTS.searchsorted(scores, "right") - 1, 0, len(KNOTS) - 2)
        knots = np.concatenate([below, below + 1])
        lower, upper = np.hsplit(_trace_curves(find_raw, knots, self.least_slope), 2)
        found: NDArray[np.float64] = lower + (upper - lower) * ((scores - KNOTS[below]) / KNOT_STEP)
        return found


def fit_calibration(
    raw: NDArray[np.float64], targets: NDArray[np.float64], weights: NDArray[np.float64], n_trees: int
) -> Calibration:
    """From held-out rows, whose raw quantiles at `KNOT_LEVELS` come as [row, knot]."""
    misses = np.abs(targets - raw[:, MEDIAN_KNOT])
    # The fewer the trees, the less it means that they agree.
    least_slope = float(np.median(misses[misses > 0])) / math.sqrt(n_trees) if misses.any() else 0.0
    curves = _trace_curves(lambda levels: raw[:, KNOT_LEVELS.searchsorted(levels)], slice(None), least_slope)
    below = np.clip((curves <= targets[:, None]).sum(axis=1) - 1, 0, len(KNOTS) - 2)
    lower, upper = (curves[np.arange(len(curves)), knot] for knot in (below, below + 1))
    with np.errstate(over="ignore"):
        steps = np.divide(targets - lower, upper - lower, out=np.zeros(len(lower)), where=upper > lower)
    scores = np.where(misses > 0, KNOTS[below] + KNOT_STEP * steps, 0).clip(-MAX_SCORE, MAX_SCORE)

    order = scores.argsort(kind="stable")
    # Under even weights this is rank / (n + 1): the chance that a new row falls below the one of that rank.
    weights = weights[order] / weights.mean()
    levels = (weights.cumsum() - weights / 2 + 0.5) / (len(weights) + 1)
    return Calibration(np.maximum.accumulate(levels), scores[order], least_slope)


def _trace_curves(
    find_raw: Callable[[NDArray[np.float64]], NDArray[np.float64]], knots: Any, least_slope: float
) -> NDArray[np.float64]:
    """[row, knot]"""
    raw = find_raw(np.append(KNOT_LEVELS[knots], KNOT_LEVELS.take(SPREAD_KNOTS)))
    slopes = least_slope + SPREAD_SHARE * (raw[:, -1:] - raw[:, -2:-1])
    curves: NDArray[np.float64] = raw[:, :-2] + slopes * KNOTS[knots]
    return curves
