"""Exact path-dependent SHAP values. `_kernels/predict/shap_vector.pxi` has the method.

Trees are taken in groups that depend on the model alone, and the groups' values are added in order. So a
row's values are the same, bit for bit, whatever the threads and whichever rows come with it.
"""

import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from itertools import product
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from fasttree._data.cells import read_block
from fasttree._data.schema import Table
from fasttree._explanation.contributions import (
    Contributions,
    Source,
    choose_columns,
    cut_into_runs,
    number_slots,
    prepare_in_batches,
)
from fasttree._forest.member import Member
from fasttree._growth.cancellation import CancelToken
from fasttree._kernels.common.workspace import Worker
from fasttree._kernels.predict.shap import BLOCK_ROWS, VECTOR_ROWS, ShapTrees
from fasttree._threads import TaskQueue, count_threads
from fasttree._tree.prediction import blend_values, look_up
from fasttree._tree.tree import Tree

# A group has at least this many nodes, so that even one row takes longer than the Python around it.
GROUP_NODES = 1 << 15
# Work is counted in steps: one row at one node, which takes about a nanosecond.
STEPS_PER_TASK = 1 << 22
STEPS_PER_CELL = 4  # In the measure of `count_threads`.
CELLS_PER_TASK = 1 << 15  # Of its values, so that they stay in cache.
TASKS_PER_THREAD = 16  # Between two waits for the slowest.
PROGRESS_DELAY_SECONDS = 2
# With n points, the error for paths of d columns falls as exp(-2 n² / d). At n² = 21 d it is below rounding.
SQUARED_POINTS_PER_COLUMN = 21


class _Group(NamedTuple):
    trees: ShapTrees
    columns: NDArray[np.int64]  # Those that they test.
    baseline: NDArray[np.float64]  # The sum of theirs.
    n_nodes: int

    @property
    def n_bytes(self) -> int:
        return self.trees.n_bytes + self.columns.nbytes


_CACHE: WeakKeyDictionary[Source, list[_Group]] = WeakKeyDictionary()


def explain_shap(source: Source, table: Table, n_jobs: int | None, progress: bool | None) -> Contributions:
    trees: Sequence[Tree | Member] = [source] if isinstance(source, Tree) else source.members
    prediction, columns = _predict(source, table, n_jobs), choose_columns(source, table)
    shape = prediction.shape[1:]
    baseline, sums = np.zeros(math.prod(shape)), np.zeros((table.n_rows, len(columns), math.prod(shape)))
    # Of two class shares only the second is worked out, since the first moves against it.
    first_value = int(shape == (1, 2))

    parts, n_nodes = _cut_into_groups(trees), sum(tree.node_count for tree in trees)
    row_steps = n_nodes * (len(baseline) - first_value)
    n_steps = row_steps * max(table.n_rows, VECTOR_ROWS)
    n_threads, token, done = count_threads(n_jobs, n_steps // STEPS_PER_CELL), CancelToken(), [0]
    workers = [Worker(token) for _ in range(n_threads)]
    most_rows = min(STEPS_PER_TASK * len(parts) // row_steps, CELLS_PER_TASK // (sums[:1].size + 1))
    most_rows = min(most_rows, table.n_rows // n_threads)
    runs = cut_into_runs(table.n_rows, max(most_rows // BLOCK_ROWS, 1) * BLOCK_ROWS)

    def add(group: _Group, run: tuple[int, int], values: NDArray[np.float64]) -> None:
        slots = slice(None) if len(group.columns) == len(columns) else columns.searchsorted(group.columns)
        sums[slice(*run), slots, first_value:] += values

    def add_groups(groups: list[_Group], show: Callable[[float], None]) -> None:
        """Side by side. All but the first keep their values until it is their turn."""
        tasks, waiting = list(product(groups, runs)), {}

        def work(thread: int, index: int) -> tuple[()]:
            group, run = tasks[index]
            waiting[index] = _explain_rows(group, table, run, workers[thread])
            if index < len(runs):
                add(group, run, waiting.pop(index))
            done[0] += group.n_nodes * (run[1] - run[0])
            if thread == 0:  # Ctrl-C could leave the bar's lock held, and any other thread waiting for good.
                show(done[0] / n_nodes)
            return ()

        TaskQueue(work, range(len(tasks)), int, token.cancel).drain(min(n_threads, len(tasks)))
        for index in sorted(waiting):
            add(*tasks[index], waiting[index])
        for group in groups:
            baseline[first_value:] += group.baseline

    prepare, step = partial(_prepare_group, first_value), math.ceil(TASKS_PER_THREAD * n_threads / len(runs))
    with _progress_bar(table.n_rows, progress) as show:
        for groups in prepare_in_batches(_CACHE, source, parts, prepare, step, n_threads):
            for first in range(0, len(groups), step):
                add_groups(groups[first : first + step], show)
    baseline /= len(trees)
    sums /= len(trees)
    if first_value:
        baseline[0] = 1 - baseline[1]
        for start, stop in runs:
            sums[start:stop, :, 0] -= sums[start:stop, :, 1]
    return Contributions(baseline.reshape(shape), columns, sums.reshape(*sums.shape[:2], *shape), prediction)


def _predict(source: Source, table: Table, n_jobs: int | None) -> NDArray[np.float64]:
    if not isinstance(source, Tree):
        return source.average(table, n_jobs)
    if source.unmatched == "blend":
        return blend_values(source, table.cells, look_up(source, table, None, n_jobs), n_jobs)[:, None]
    return look_up(source, table, source.value, n_jobs)


def _cut_into_groups(trees: Sequence[Tree | Member]) -> list[list[Tree | Member]]:
    groups: list[list[Tree | Member]] = []
    n_nodes = GROUP_NODES
    for tree in trees:
        if n_nodes >= GROUP_NODES:
            groups.append([])
            n_nodes = 0
        groups[-1].append(tree)
        n_nodes += tree.node_count
    return groups


def _prepare_group(first_value: int, _: int, trees: list[Tree | Member]) -> _Group:
    predictors = [tree._predictor if isinstance(tree, Tree) else tree.predictor for tree in trees]
    columns = np.unique(np.concatenate([predictor.features for predictor in predictors]))
    n_values = len(trees[0].n_classes) * int(trees[0].n_classes.max()) - first_value
    prepared, baseline = ShapTrees(len(columns), n_values), np.zeros(n_values)
    slots, worker = number_slots(columns), Worker(CancelToken())
    for tree, predictor in zip(trees, predictors, strict=True):
        if isinstance(tree, Tree):
            parent, weight, value = tree.parent, tree.weighted_n_node_samples, tree.value
        else:
            nodes = tree.restore_nodes()
            parent, weight, value = nodes.parent, nodes.weight, nodes.value
        value = np.ascontiguousarray(value.reshape(len(value), -1)[:, first_value:])
        blends = isinstance(tree, Tree) and tree.unmatched == "blend"
        baseline += prepared.add(worker, predictor, parent, weight, value, slots, blends)
    return _Group(prepared, columns, baseline, sum(tree.node_count for tree in trees))


def _explain_rows(group: _Group, table: Table, run: tuple[int, int], worker: Worker) -> NDArray[np.float64]:
    """[row, the group's column, value]"""
    values = np.empty((run[1] - run[0], len(group.columns), len(group.baseline)))
    if values.size:
        cells = read_block(table.cells, np.arange(*run), group.columns)
        group.trees.explain(worker, cells, *_place_points(group.trees.path_columns), values)
    return values


@cache
def _place_points(n_columns: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Gauss-Legendre points and weights on [0, 1]. Half as many as a path has columns are exact."""
    n_points = math.ceil(min(n_columns / 2, math.sqrt(SQUARED_POINTS_PER_COLUMN * n_columns)))
    points, weights = np.polynomial.legendre.leggauss(n_points)
    return (points + 1) / 2, weights / 2


@contextmanager
def _progress_bar(n_rows: int, progress: bool | None) -> Iterator[Callable[[float], None]]:
    """Unasked, it appears in a terminal or notebook once the call has proved long, and goes afterwards."""
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    delay = 0 if progress else PROGRESS_DELAY_SECONDS if progress is None and is_watched else math.inf
    due, bar = time.monotonic() + delay, None

    def show(n_done: float) -> None:
        nonlocal bar
        if bar is not None:
            bar.update(int(n_done) - bar.n)
        elif time.monotonic() >= due:
            from tqdm.auto import tqdm

            bar = tqdm(
                total=n_rows, initial=int(n_done), desc="Explaining", unit=" rows", leave=bool(progress)
            )

    try:
        show(0)
        yield show
        show(n_rows)
    finally:
        if bar is not None:
            bar.close()
