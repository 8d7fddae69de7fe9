"""Each column's part in a prediction: the changes of value along the path, at the splits that test it."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.schema import Table
from fasttree._explanation.ledgers import Ledger, open_ledgers
from fasttree._forest.forest import Forest
from fasttree._kernels.prediction.credit import credit_parts, credit_paths
from fasttree._threads import count_threads, map_tasks
from fasttree._tree.blending import blend_rows, find_stopped, list_parts
from fasttree._tree.prediction import ROWS_PER_TASK
from fasttree._tree.tree import Tree


class Account(NamedTuple):
    """The last two axes of each array are [output, class], as in `Tree.value`."""

    baseline: NDArray[np.float64]
    contributions: NDArray[np.float64]  # [row, column, ...]
    prediction: NDArray[np.float64]  # [row, ...]


def account_for_tree(tree: Tree, table: Table, n_jobs: int | None) -> Account:
    sums = np.zeros((table.n_rows, tree.n_features, *tree.value.shape[1:]))
    prediction = np.empty((table.n_rows, *tree.value.shape[1:]))

    def credit(start: int, stop: int) -> None:
        ends = tree._router.find_leaves(table.cells, start, stop)
        prediction[start:stop] = tree.value.take(ends, 0)
        if tree.unmatched == "blend" and len(stopped := find_stopped(tree, ends)):
            prediction[start + stopped, 0] = blend_rows(tree, table.cells, start + stopped, 1)
            for rows, leaves, shares in list_parts(tree, table.cells, start + stopped):
                credit_parts(tree, rows, leaves, shares, sums)
            ends[stopped] = 0
        credit_paths(tree, ends, sums[start:stop])

    n_threads = count_threads(n_jobs, table.n_rows * tree.max_depth)
    map_tasks(lambda _, run: credit(*run), _cut_into_runs(table.n_rows), n_threads)
    return Account(tree.value[0].copy(), sums, prediction)


def account_for_forest(forest: Forest, table: Table, n_jobs: int | None) -> Account:
    """The mean over the trees, added up in their order whatever the number of threads."""
    prediction, members = forest.average(table, n_jobs), forest.members
    baseline = np.zeros(prediction.shape[1:])
    sums = np.zeros((table.n_rows, members[0].n_features, *baseline.shape))

    def credit(ledgers: list[Ledger], _: int, run: tuple[int, int]) -> None:
        own_sums = sums[slice(*run)]
        for ledger in ledgers:
            credit_paths(ledger, ledger.router.find_leaves(table.cells, *run), own_sums)

    n_threads = count_threads(n_jobs, table.n_rows * sum(tree.depth for tree in members))
    # Many rows take the trees one by one, so that each stays in cache and Ctrl-C is soon heard.
    for ledgers in open_ledgers(forest, max(ROWS_PER_TASK // (table.n_rows or 1), 1), n_jobs):
        for ledger in ledgers:
            baseline += ledger.value[0]
        map_tasks(partial(credit, ledgers), _cut_into_runs(table.n_rows), n_threads)
    sums /= len(members)
    return Account(baseline / len(members), sums, prediction)


def _cut_into_runs(n_rows: int) -> list[tuple[int, int]]:
    return [(start, min(start + ROWS_PER_TASK, n_rows)) for start in range(0, n_rows or 1, ROWS_PER_TASK)]
