"""A regression forest's quantiles: the training targets in each row's leaves, calibrated on held-out rows.

Raw quantiles are steps, which end at the targets in a row's leaves. So each row gets a curve from a score to
a target: through its raw quantiles at the levels of `KNOTS`, with a slope added so that it rises throughout
and reaches any target. A calibrated quantile is the curve at that quantile of the held-out rows' scores.

Saved models depend on the curve: see "Prediction" in docs/model-format.md.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import BinnedTable
from fasttree._data.cells import lay_out_by_rows, take_rows
from fasttree._data.schema import Table
from fasttree._data.targets import Target
from fasttree._forest.forest import ROWS_PER_TASK, Forest, read_in_blocks
from fasttree._forest.growth import Plan, grow_forest
from fasttree._forest.sampling import plan_bootstrap
from fasttree._kernels.forest.sampling import seed_of_tree, shuffle_rows
from fasttree._kernels.predict.forest import find_quantiles, group_by_leaf
from fasttree._threads import count_threads, map_tasks

# The training rows that a task meets in its rows' leaves: a fraction of a second's work.
NEIGHBOURS_PER_TASK = 1 << 24
# A fold is at most one row in so many, so that its forest is much like the whole table's.
N_FOLDS = 5
# So many held-out rows give any coverage with a standard error of at most half a point.
MOST_HELD_OUT = 10_000
# Fewer cannot place the ends of a 90% interval.
LEAST_HELD_OUT = 20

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


def _fit_calibration(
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


@dataclass(frozen=True, eq=False)
class LeafTargets:
    """Rows are known by their rank in `targets`, which ascend.

    Node i of tree t holds ranks[t, offsets[j]:offsets[j + 1]], where j = firsts[t] + i.
    """

    targets: NDArray[np.float64]
    weights: NDArray[np.float64] | None
    ranks: NDArray[np.uint32]
    offsets: NDArray[np.uint32]
    firsts: NDArray[np.int64]
    calibration: Calibration | None = None  # None for a handful of rows, and in a model of format 1.

    def __post_init__(self) -> None:
        n_rows = len(self.targets)  # The kernel trusts these, and they may come from a pickle.
        if not (
            self.ranks.shape == (len(self.firsts) - 1, n_rows)
            and self.firsts[-1] == len(self.offsets)
            and (self.weights is None or len(self.weights) == n_rows)
            and self.ranks.max() < n_rows
            and self.offsets.max() <= n_rows
        ):
            raise ValueError("The targets that this forest keeps for quantiles are damaged.")

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return LeafTargets, tuple(getattr(self, field.name) for field in fields(self))

    def find_quantiles(
        self, forest: Forest, table: Table, levels: NDArray[np.float64], n_jobs: int | None
    ) -> NDArray[np.float64]:
        """[row, level]"""
        find_raw = partial(self.find_raw_quantiles, forest, table, n_jobs=n_jobs)
        if self.calibration is None:
            return find_raw(levels)
        return self.calibration.find_quantiles(find_raw, levels).clip(self.targets[0], self.targets[-1])

    def find_raw_quantiles(
        self, forest: Forest, table: Table, levels: NDArray[np.float64], n_jobs: int | None
    ) -> NDArray[np.float64]:
        """[row, level], of the targets in each row's leaves."""
        if not np.array_equal(self.firsts, _find_firsts(forest)):
            raise ValueError("The targets that this forest keeps for quantiles are those of other trees.")
        order = levels.argsort()
        found = np.empty((table.n_rows, len(levels)))

        def work(start: int, stop: int) -> None:
            starts = np.empty((stop - start, len(forest.members)), np.int64)
            forest.predictor.find_leaves(table.cells, start, stop, starts)
            starts += self.firsts[:-1]
            find_quantiles(self, starts, levels[order], found[start:stop])

        n_neighbours = sum(1 + 2 * len(self.targets) // (tree.node_count + 1) for tree in forest.members)
        forest.share_out(work, table.n_rows, n_jobs, min(NEIGHBOURS_PER_TASK // n_neighbours, ROWS_PER_TASK))
        return found.take(order.argsort(), 1)


def _find_firsts(forest: Forest) -> NDArray[np.int64]:
    return np.cumsum([0, *(tree.node_count + 1 for tree in forest.members)], dtype=np.int64)


def collect_targets(
    forest: Forest,
    table: Table | BinnedTable,
    targets: NDArray[np.float64],
    weights: NDArray[np.float64] | None,
    n_jobs: int | None,
) -> LeafTargets:
    """Send every training row that has weight down every tree, whether or not the tree was grown on it."""
    order = targets.argsort(kind="stable")
    if weights is not None:
        weights = weights / weights.max()
        order = order[weights[order] > 0]
    n_trees = len(forest.members)
    leaves = np.empty((n_trees, table.n_rows), np.uint32)
    for first, block in read_in_blocks(table):

        def route(start: int, stop: int, first: int = first, block: Table = block) -> None:
            found = np.empty((stop - start, n_trees), np.int64)
            forest.predictor.find_leaves(block.cells, start, stop, found)
            leaves[:, first + start : first + stop] = found.T

        forest.share_out(route, block.n_rows, n_jobs)

    weights = None if weights is None else weights[order]
    return group_targets(forest, targets[order], weights, lambda tree: leaves[tree].take(order), n_jobs)


def group_targets(
    forest: Forest,
    targets: NDArray[np.float64],
    weights: NDArray[np.float64] | None,
    leaves_of: Callable[[int], NDArray[Any]],
    n_jobs: int | None,
) -> LeafTargets:
    """The targets ascend, and `leaves_of(tree)` gives the leaf of each."""
    firsts = _find_firsts(forest)
    ranks, offsets = np.empty((len(forest.members), len(targets)), np.uint32), np.zeros(firsts[-1], np.uint32)

    def group(_: int, tree: int) -> None:
        group_by_leaf(leaves_of(tree).astype(np.int64), offsets[firsts[tree] : firsts[tree + 1]], ranks[tree])

    map_tasks(group, range(len(ranks)), count_threads(n_jobs, ranks.size))
    return LeafTargets(targets, weights, ranks, offsets, firsts)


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
    """Grow the forest again without some rows. `table`, `target` and `weights` have all the caller's rows.

    Out-of-bag rows would not do. Extra trees have none, and in a random forest only a third of the trees
    leave a row out. So few trees have narrower leaves between them and err more, which calibrates to
    intervals too wide.
    """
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
        held_out = take_rows(table, fold) if isinstance(table, Table) else table.decode(fold)
        return kept.find_raw_quantiles(twin, lay_out_by_rows(held_out), KNOT_LEVELS, n_jobs)

    raw = np.concatenate([predict(number, fold) for number, fold in enumerate(folds)])
    held_out = np.concatenate(folds)
    return _fit_calibration(raw, targets[held_out], weights[held_out], len(forest.members))
