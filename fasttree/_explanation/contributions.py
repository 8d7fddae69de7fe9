"""Each column's part in a prediction: the changes of value along the path, at the splits that test it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from fasttree._data.cells import take_rows
from fasttree._data.schema import SparseCells, Table
from fasttree._forest.forest import Forest
from fasttree._forest.member import Member
from fasttree._kernels.predict.tree import Predictor
from fasttree._kernels.predict.walks import credit_parts, credit_paths
from fasttree._threads import count_threads, map_tasks
from fasttree._tree.prediction import ROWS_PER_TASK, blend_rows, find_stopped, list_parts
from fasttree._tree.tree import Tree

Source: TypeAlias = Tree | Forest
Part = TypeVar("Part")

# For each model and method: about eight million nodes. The trees past it are read again on every call.
MAX_CACHED_BYTES = 1 << 28
# Contributions to sparse rows are compressed after this many, 64 MB.
DENSE_CELLS = 1 << 23


class Contributions(NamedTuple):
    """The last two axes of each array are [output, class], as in `Tree.value`."""

    baseline: NDArray[np.float64]
    columns: NDArray[np.int64]  # Each has a slot, in this order. The others contribute nothing.
    by_slot: Any  # [row, slot, ...], or a CSR matrix that has the later axes flattened.
    prediction: NDArray[np.float64]  # [row, ...]

    def read(self, rows: slice) -> NDArray[np.float64]:
        """[row, slot, ...]"""
        if isinstance(taken := self.by_slot[rows], np.ndarray):
            return taken
        return np.reshape(taken.toarray(), (taken.shape[0], len(self.columns), *self.baseline.shape))

    def spread(self, rows: slice, n_columns: int) -> NDArray[np.float64]:
        """[row, column, ...]"""
        by_slot = self.read(rows)
        if len(self.columns) == n_columns:
            return by_slot
        by_column = np.zeros((len(by_slot), n_columns, *self.baseline.shape))
        by_column[:, self.columns] = by_slot
        return by_column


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
_CACHE: WeakKeyDictionary[Source, list[_NodeValues]] = WeakKeyDictionary()


def explain_paths(source: Source, table: Table, n_jobs: int | None) -> Contributions:
    """A path has few columns. So sparse rows, which may have very many, get sparse contributions."""
    explain: Any = _explain_tree if isinstance(source, Tree) else _explain_forest
    columns = choose_columns(source, table)
    if not isinstance(table.cells, SparseCells):
        return explain(source, table, columns, n_jobs)  # type: ignore[no-any-return]
    from scipy.sparse import csr_array, vstack

    width, blocks = len(columns) * len(source.n_classes) * int(source.n_classes.max()), []
    n_trees = 1 if isinstance(source, Tree) else len(source.members)
    for run in cut_into_runs(table.n_rows, DENSE_CELLS // (width + n_trees) + 1):
        found = explain(source, take_rows(table, np.arange(*run)), columns, n_jobs)
        blocks.append((csr_array(found.by_slot.reshape(len(found.by_slot), width)), found.prediction))
    by_slot, prediction = zip(*blocks, strict=True)
    return Contributions(found.baseline, columns, vstack(by_slot, "csr"), np.concatenate(prediction))


def choose_columns(source: Source, table: Table) -> NDArray[np.int64]:
    """Those that are tested or, where that would save little, all, which need no spreading later."""
    tested = (source._predictor if isinstance(source, Tree) else source.predictor).features
    return tested if 2 * len(tested) < (n_columns := len(table.schema.types)) else np.arange(n_columns)


def number_slots(columns: NDArray[np.int64]) -> NDArray[np.uint32]:
    """By column. Only these, which ascend, are set."""
    numbers = np.arange(len(columns), dtype=np.uint32)
    if not len(columns) or columns.item(-1) < len(columns):
        return numbers
    slots = np.empty(columns[-1] + 1, np.uint32)
    slots[columns] = numbers
    return slots


def cut_into_runs(n_rows: int, length: int) -> list[tuple[int, int]]:
    return [(start, min(start + length, n_rows)) for start in range(0, n_rows or 1, length)]


def prepare_in_batches(
    cache: WeakKeyDictionary[Source, list[Any]],
    source: Source,
    parts: Sequence[Part],
    prepare: Callable[[int, Part], Any],
    batch_size: int,
    n_threads: int,
) -> Iterator[list[Any]]:
    """Each part as prepared, in order: those that were cached by `batch_size`, and the rest one a thread."""
    cached = cache.get(source, [])
    for first in range(0, len(cached), batch_size):
        yield cached[first : first + batch_size]
    if not (rest := parts[len(cached) :]):
        return
    # A new list, since another thread may be reading the old one.
    cached, room = cached.copy(), MAX_CACHED_BYTES - sum(part.n_bytes for part in cached)
    for first in range(0, len(rest), n_threads):
        batch = map_tasks(prepare, rest[first : first + n_threads], n_threads)
        for part in batch:
            if (room := room - part.n_bytes) >= 0:
                cached.append(part)
        yield batch
    cache[source] = cached


def _explain_tree(tree: Tree, table: Table, columns: NDArray[np.int64], n_jobs: int | None) -> Contributions:
    sums, slots = np.zeros((table.n_rows, len(columns), *tree.value.shape[1:])), number_slots(columns)
    prediction = np.empty((table.n_rows, *tree.value.shape[1:]))

    def credit(start: int, stop: int) -> None:
        ends = tree._predictor.find_leaves(table.cells, start, stop)
        prediction[start:stop] = tree.value.take(ends, 0)
        if tree.unmatched == "blend" and len(stopped := find_stopped(tree, ends)):
            prediction[start + stopped, 0] = blend_rows(tree, table.cells, start + stopped, 1)
            for rows, leaves, shares in list_parts(tree, table.cells, start + stopped):
                credit_parts(tree, slots, rows, leaves, shares, sums)
            ends[stopped] = 0
        credit_paths(tree, slots, ends, sums[start:stop])

    n_threads = count_threads(n_jobs, table.n_rows * tree.max_depth)
    map_tasks(lambda _, run: credit(*run), cut_into_runs(table.n_rows, ROWS_PER_TASK), n_threads)
    return Contributions(tree.value[0].copy(), columns, sums, prediction)


def _explain_forest(
    forest: Forest, table: Table, columns: NDArray[np.int64], n_jobs: int | None
) -> Contributions:
    """The mean over the trees, added up in their order whatever the number of threads."""
    prediction, members = forest.average(table, n_jobs), forest.members
    baseline, slots = np.zeros(prediction.shape[1:]), number_slots(columns)
    sums = np.zeros((table.n_rows, len(columns), *baseline.shape))
    # A sparse row is spread out once for all trees.
    leaves = forest.find_leaves(table, n_jobs).T.copy() if isinstance(table.cells, SparseCells) else None

    def credit(trees: list[_NodeValues], first: int, _: int, run: tuple[int, int]) -> None:
        rows = slice(*run)
        for number, tree in enumerate(trees, first):
            ends = tree.predictor.find_leaves(table.cells, *run) if leaves is None else leaves[number, rows]
            credit_paths(tree, slots, ends, sums[rows])

    n_threads = count_threads(n_jobs, table.n_rows * sum(tree.depth for tree in members))
    n_readers = count_threads(n_jobs, sum(tree.node_count for tree in members))
    # Many rows take the trees one by one, so that each stays in cache and Ctrl-C is soon heard.
    batch_size, n_done = max(ROWS_PER_TASK // (table.n_rows or 1), 1), 0
    for trees in prepare_in_batches(_CACHE, forest, members, _read_values, batch_size, n_readers):
        for tree in trees:
            baseline += tree.value[0]
        map_tasks(partial(credit, trees, n_done), cut_into_runs(table.n_rows, ROWS_PER_TASK), n_threads)
        n_done += len(trees)
    sums /= len(members)
    return Contributions(baseline / len(members), columns, sums, prediction)


def _read_values(_: int, member: Member) -> _NodeValues:
    nodes = member.restore_nodes()
    return _NodeValues(nodes.parent, nodes.feature, nodes.value, member.predictor)
