"""The training targets in each leaf, from which a regression forest gives quantiles."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import BinnedTable
from fasttree._data.schema import Table
from fasttree._forest.calibration import Calibration
from fasttree._forest.forest import ROWS_PER_TASK, Forest
from fasttree._forest.rows import read_in_blocks
from fasttree._kernels.forest.quantiles import find_quantiles, group_by_leaf
from fasttree._threads import count_threads, map_tasks

# The training rows that a task meets in its rows' leaves: a fraction of a second's work.
NEIGHBOURS_PER_TASK = 1 << 24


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
        return LeafTargets, (
            self.targets,
            self.weights,
            self.ranks,
            self.offsets,
            self.firsts,
            self.calibration,
        )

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
            forest.voters.find_leaves(table.cells, start, stop, starts)
            starts += self.firsts[:-1]
            find_quantiles(
                starts, self.offsets, self.ranks, self.targets, self.weights, levels[order], found[start:stop]
            )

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
    n_trees, firsts = len(forest.members), _find_firsts(forest)
    leaves = np.empty((n_trees, table.n_rows), np.uint32)
    for first, block in read_in_blocks(table):

        def route(start: int, stop: int, first: int = first, block: Table = block) -> None:
            found = np.empty((stop - start, n_trees), np.int64)
            forest.voters.find_leaves(block.cells, start, stop, found)
            leaves[:, first + start : first + stop] = found.T

        forest.share_out(route, block.n_rows, n_jobs)

    ranks, offsets = np.empty((n_trees, len(order)), np.uint32), np.zeros(firsts[-1], np.uint32)
    map_tasks(
        lambda _, tree: group_by_leaf(
            leaves[tree].take(order).astype(np.int64), offsets[firsts[tree] : firsts[tree + 1]], ranks[tree]
        ),
        range(n_trees),
        count_threads(n_jobs, ranks.size),
    )
    return LeafTargets(targets[order], None if weights is None else weights[order], ranks, offsets, firsts)
