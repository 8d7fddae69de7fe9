"""Each column's part in a prediction: the changes of value along the path, at the splits that test it."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from fasttree._data.schema import Table
from fasttree._forest.forest import Forest
from fasttree._forest.member import Member
from fasttree._kernels.predict.tree import Predictor
from fasttree._kernels.predict.walks import credit_parts, credit_paths
from fasttree._threads import count_threads, map_tasks
from fasttree._tree.prediction import ROWS_PER_TASK, blend_rows, find_stopped, list_parts
from fasttree._tree.tree import Tree

# For each forest: about eight million nodes of two classes. The trees past it are read again on every call.
MAX_CACHED_BYTES = 1 << 28


class Contributions(NamedTuple):
    """The last two axes of each array are [output, class], as in `Tree.value`."""

    baseline: NDArray[np.float64]
    contributions: NDArray[np.float64]  # [row, column, ...]
    prediction: NDArray[np.float64]  # [row, ...]


class _NodeValues(NamedTuple):
    """What `credit_paths` reads of a forest's tree."""

    parent: NDArray[np.int64]
    feature: NDArray[np.int64]
    value: NDArray[np.float64]
    predictor: Predictor

    @property
    def n_bytes(self) -> int:
        return self.parent.nbytes + self.feature.nbytes + self.value.nbytes


# A forest does not store the values of splits, and working them out takes far longer than explaining a row.
# So those of its first trees are cached. They go when it does, and are no part of its file or pickle.
_CACHE: WeakKeyDictionary[Forest, list[_NodeValues]] = WeakKeyDictionary()


def explain_tree(tree: Tree, table: Table, n_jobs: int | None) -> Contributions:
    sums = np.zeros((table.n_rows, tree.n_features, *tree.value.shape[1:]))
    prediction = np.empty((table.n_rows, *tree.value.shape[1:]))

    def credit(start: int, stop: int) -> None:
        ends = tree._predictor.find_leaves(table.cells, start, stop)
        prediction[start:stop] = tree.value.take(ends, 0)
        if tree.unmatched == "blend" and len(stopped := find_stopped(tree, ends)):
            prediction[start + stopped, 0] = blend_rows(tree, table.cells, start + stopped, 1)
            for rows, leaves, shares in list_parts(tree, table.cells, start + stopped):
                credit_parts(tree, rows, leaves, shares, sums)
            ends[stopped] = 0
        credit_paths(tree, ends, sums[start:stop])

    n_threads = count_threads(n_jobs, table.n_rows * tree.max_depth)
    map_tasks(lambda _, run: credit(*run), _cut_into_runs(table.n_rows), n_threads)
    return Contributions(tree.value[0].copy(), sums, prediction)


def explain_forest(forest: Forest, table: Table, n_jobs: int | None) -> Contributions:
    """The mean over the trees, added up in their order whatever the number of threads."""
    prediction, members = forest.average(table, n_jobs), forest.members
    baseline = np.zeros(prediction.shape[1:])
    sums = np.zeros((table.n_rows, members[0].predictor.n_features, *baseline.shape))

    def credit(trees: list[_NodeValues], _: int, run: tuple[int, int]) -> None:
        own_sums = sums[slice(*run)]
        for tree in trees:
            credit_paths(tree, tree.predictor.find_leaves(table.cells, *run), own_sums)

    n_threads = count_threads(n_jobs, table.n_rows * sum(tree.depth for tree in members))
    # Many rows take the trees one by one, so that each stays in cache and Ctrl-C is soon heard.
    for trees in _read_in_batches(forest, max(ROWS_PER_TASK // (table.n_rows or 1), 1), n_jobs):
        for tree in trees:
            baseline += tree.value[0]
        map_tasks(partial(credit, trees), _cut_into_runs(table.n_rows), n_threads)
    sums /= len(members)
    return Contributions(baseline / len(members), sums, prediction)


def _cut_into_runs(n_rows: int) -> list[tuple[int, int]]:
    return [(start, min(start + ROWS_PER_TASK, n_rows)) for start in range(0, n_rows or 1, ROWS_PER_TASK)]


def _read_in_batches(forest: Forest, batch_size: int, n_jobs: int | None) -> Iterator[list[_NodeValues]]:
    """Every tree's, in order: those that were cached by `batch_size`, and the rest one for each thread."""
    cached = _CACHE.get(forest, [])
    for first in range(0, len(cached), batch_size):
        yield cached[first : first + batch_size]
    if not (rest := forest.members[len(cached) :]):
        return
    # A new list, since another thread may be reading the old one.
    cached, room = cached.copy(), MAX_CACHED_BYTES - sum(tree.n_bytes for tree in cached)
    n_threads = count_threads(n_jobs, sum(member.node_count for member in rest))
    for first in range(0, len(rest), n_threads):
        trees = map_tasks(_read_values, rest[first : first + n_threads], n_threads)
        for tree in trees:
            if (room := room - tree.n_bytes) >= 0:
                cached.append(tree)
        yield trees
    _CACHE[forest] = cached


def _read_values(_: int, member: Member) -> _NodeValues:
    nodes = member.restore_nodes()
    return _NodeValues(nodes.parent, nodes.feature, nodes.value, member.predictor)
