"""What each tree makes of the rows that it was not grown on."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import BinnedTable
from fasttree._data.schema import Table
from fasttree._forest.forest import Forest, read_in_blocks
from fasttree._forest.honesty import set_aside
from fasttree._forest.sampling import Sampler
from fasttree._kernels.forest.sampling import shuffle_rows
from fasttree._kernels.predict.forest import PermutationScorer
from fasttree._threads import TaskQueue, count_threads, map_tasks
from fasttree._tree.decision import COST_TIE, Decision

# Between looks at whether to stop. A row takes at most the square of the tree's depth.
STEPS_PER_RUN = 1 << 25
# A grown tree's leaves are enough to tell other rows apart. It takes a few stumps.
TREES_TO_CHECK = 4


def explains_trees(
    sampler: Sampler,
    honest_share: float,
    forest: Forest,
    table: Table | BinnedTable,
    weights: NDArray[np.float64] | None,
    n_jobs: int | None,
) -> bool:
    """Whether the trees were grown on what the sampler draws from this table, by their leaves' sizes."""
    numbers = np.unique(np.linspace(0, len(forest.members) - 1, TREES_TO_CHECK).astype(int))
    checked = Forest([forest.members[number] for number in numbers], forest.importances)
    leaves = np.concatenate([checked.find_leaves(block, n_jobs) for _, block in read_in_blocks(table)])
    for member, own in zip(checked.members, leaves.T, strict=True):
        nodes, is_drawn = member.restore_nodes(), sampler.count(member.seed) > 0
        if weights is not None:
            is_drawn &= weights > 0
        is_drawn[set_aside(is_drawn, honest_share, member.seed)] = False
        sizes = np.bincount(own[is_drawn], None, member.node_count)
        if not np.array_equal(sizes, np.where(nodes.feature < 0, nodes.n_rows, 0)):
            return False
    return True


def predict_out_of_bag(
    forest: Forest, sampler: Sampler, table: Table | BinnedTable, n_jobs: int | None
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """[row, output, class] averaged over the trees that left each row out, or NaN; and whether any did."""
    n_threads = count_threads(n_jobs, table.n_rows * len(forest.members))
    n_votes = np.zeros((n_threads, table.n_rows), np.int32)

    def mark(thread: int, seed: int) -> NDArray[np.uint8]:
        is_out = sampler.count(seed) == 0
        n_votes[thread] += is_out
        return np.packbits(is_out, bitorder="little")

    counted = np.stack(map_tasks(mark, [tree.seed for tree in forest.members], n_threads))
    sums = [forest.add_up(block, n_jobs, counted, start) for start, block in read_in_blocks(table)]
    totals = n_votes.sum(axis=0)
    return forest.to_means(np.concatenate(sums), np.where(totals, totals, np.nan)[:, None]), totals > 0


def permute_out_of_bag(
    forest: Forest,
    sampler: Sampler,
    table: Table | BinnedTable,
    truth: NDArray[Any],
    weights: NDArray[np.float64] | None,
    decision: Decision,
    n_jobs: int | None,
) -> NDArray[np.float64]:
    """For each feature, the mean over trees of the rise in out-of-bag error or cost when it is shuffled."""
    n_features, members = len(table.schema.types), forest.members
    if weights is not None:
        # A heavy row is left out less often, so it counts for more when it is.
        weights = weights / weights.max() / np.maximum(sampler.find_out_of_bag_chances(), 1 / len(members))
    whole = table if isinstance(table, Table) else table.decode(np.arange(table.n_rows), by_rows=False)
    scorer = PermutationScorer(
        forest.predictor, whole.cells, np.ascontiguousarray(truth), weights, decision.regrets, COST_TIE
    )
    found: dict[int, NDArray[np.float64]] = {}  # By tree, for the features that it tests.
    stops: list[bool] = []

    def runs(n_rows: int, depth: int) -> Iterator[tuple[int, int]]:
        step = max(STEPS_PER_RUN // (depth + 1) ** 2, 1)
        return ((start, min(start + step, n_rows)) for start in range(0, n_rows, step) if not stops)

    def work(_: int, number: int) -> tuple[()]:
        tree = members[number]
        is_out = sampler.count(tree.seed) == 0
        rows = np.flatnonzero(is_out if weights is None else is_out & (weights > 0)).astype(np.int64)
        if len(rows) > 1:
            shuffle_rows(rows, tree.seed)
            rises = np.zeros(n_features)
            for start, stop in runs(len(rows), tree.depth):
                scorer.add_rises(number, tree.depth, rows, start, stop, rises)
            total = len(rows) if weights is None else weights[rows].sum()
            found[number] = rises[tree.predictor.features] / total
        return ()

    TaskQueue(work, range(len(members)), lambda number: number, lambda: stops.append(True)).drain(
        min(count_threads(n_jobs, table.n_rows * sum(tree.depth for tree in members)), len(members))
    )
    if not found:
        return np.full(n_features, np.nan)
    sums = np.zeros(n_features)
    for number in sorted(found):
        sums[members[number].predictor.features] += found[number]
    return sums / len(found)
