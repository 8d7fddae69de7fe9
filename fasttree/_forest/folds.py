"""Calibrate a forest's quantiles by growing it again without some of its rows.

Out-of-bag rows would not do. Extra trees have none, and in a random forest only a third of the trees leave a
row out. So few trees have narrower leaves between them and err more, which calibrates to intervals too wide.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import BinnedTable
from fasttree._data.schema import Table
from fasttree._data.targets import Target
from fasttree._forest.calibration import KNOT_LEVELS, Calibration, fit_calibration
from fasttree._forest.forest import Forest
from fasttree._forest.growth import Plan, grow_forest
from fasttree._forest.quantiles import collect_targets
from fasttree._forest.rows import read_rows
from fasttree._forest.sampling import plan_bootstrap
from fasttree._kernels.forest.bootstrap import seed_of_tree
from fasttree._kernels.forest.permutation import shuffle_rows

# A fold is at most one row in so many, so that its forest is much like the whole table's.
N_FOLDS = 5
# So many held-out rows give any coverage with a standard error of at most half a point.
MOST_HELD_OUT = 10_000
# Fewer cannot place the ends of a 90% interval.
LEAST_HELD_OUT = 20


def calibrate(
    forest: Forest,
    plan: Plan,
    table: Table | BinnedTable,
    target: Target,
    weights: NDArray[np.float64] | None,
    max_samples: float | None,
    n_jobs: int | None,
    shows_progress: bool,
) -> Calibration | None:
    """`table`, `target` and `weights` have all of the caller's rows, as the plan's sampler does."""
    weights = np.ones(table.n_rows) if weights is None else weights / weights.max()
    rows, targets = np.flatnonzero(weights).astype(np.int64), target.values[:, 0]
    if len(rows) < LEAST_HELD_OUT:
        return None
    shuffle_rows(rows, forest.members[0].seed)
    held_out = rows[:MOST_HELD_OUT]
    folds = [
        np.sort(fold) for fold in np.array_split(held_out, math.ceil(N_FOLDS * len(held_out) / len(rows)))
    ]

    def predict(number: int, fold: NDArray[np.int64]) -> NDArray[np.float64]:
        rest = weights.copy()
        rest[fold] = 0
        own = replace(plan, weights=rest if plan.kept is None else rest[plan.kept])
        if plan.sampler.n_draws is not None:
            own = replace(own, sampler=plan_bootstrap(target, rest, max_samples))
        seeds = [seed_of_tree(tree.seed, number) for tree in forest.members]
        twin = grow_forest(own, seeds, None, n_jobs, shows_progress)
        kept = collect_targets(twin, table, targets, rest, n_jobs)
        return kept.find_raw_quantiles(twin, read_rows(table, fold), KNOT_LEVELS, n_jobs)

    raw = np.concatenate([predict(number, fold) for number, fold in enumerate(folds)])
    held_out = np.concatenate(folds)
    return fit_calibration(raw, targets[held_out], weights[held_out], len(forest.members))
