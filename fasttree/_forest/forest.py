"""A forest's trees, and prediction from all of them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import DECODED_CELLS, BinnedTable
from fasttree._data.cells import lay_out_by_rows
from fasttree._data.schema import Table
from fasttree._forest.member import Member
from fasttree._kernels.predict.forest import ForestPredictor
from fasttree._threads import count_threads, map_tasks

# A task takes its rows down one tree after another. It needs many to repay bringing a tree into cache.
ROWS_PER_TASK = 1 << 17
# But it must end soon after Ctrl-C: this many steps take a fraction of a second.
STEPS_PER_TASK = 1 << 27


class Forest:
    def __init__(self, members: Sequence[Member], importances: NDArray[np.float64]) -> None:
        self.members = tuple(members)
        self.importances = importances  # The sum of the trees' own.
        self.n_classes = members[0].n_classes
        self.predictor = ForestPredictor(
            [tree.predictor for tree in members], [tree.table for tree in members]
        )
        self._steps_per_row = sum(tree.depth + 1 for tree in members)
        self._has_two_classes = self.n_classes.tolist() == [2]
        self._value_shape = len(self.n_classes), int(self.n_classes.max())

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Forest, (self.members, self.importances)

    def average(self, table: Table, n_jobs: int | None) -> NDArray[np.float64]:
        """[row, output, class]: the mean of the trees' values."""
        return self.to_means(self.add_up(table, n_jobs), len(self.members))

    def add_up(
        self, table: Table, n_jobs: int | None, counted: NDArray[np.uint8] | None = None, first_bit: int = 0
    ) -> NDArray[np.float64]:
        """What the leaves carry, summed over all trees or over those with a row's bit set in `counted`."""
        sums = np.zeros((table.n_rows, self.predictor.width))
        self.share_out(
            lambda start, stop: self.predictor.add_values(
                table.cells, start, stop, sums[start:stop], counted, first_bit + start
            ),
            table.n_rows,
            n_jobs,
        )
        return sums

    def to_means(self, sums: NDArray[np.float64], n_votes: int | NDArray[Any]) -> NDArray[np.float64]:
        """[row, output, class]"""
        if self._has_two_classes:
            sums = np.concatenate([n_votes - sums, sums], axis=1)
        sums /= n_votes
        return sums.reshape(len(sums), *self._value_shape)

    def find_leaves(self, table: Table, n_jobs: int | None) -> NDArray[np.int64]:
        """[row, tree]"""
        leaves = np.empty((table.n_rows, len(self.members)), np.int64)
        self.share_out(
            lambda start, stop: self.predictor.find_leaves(table.cells, start, stop, leaves[start:stop]),
            table.n_rows,
            n_jobs,
        )
        return leaves

    def share_out(
        self,
        work: Callable[[int, int], None],
        n_rows: int,
        n_jobs: int | None,
        most_rows: int = ROWS_PER_TASK,
    ) -> None:
        """`work(start, stop)` over all rows, in equal runs, of which each thread gets as many."""
        n_threads = count_threads(n_jobs, n_rows * self._steps_per_row)
        most_rows = max(min(most_rows, STEPS_PER_TASK // self._steps_per_row), 1)
        n_tasks = min(-(-n_rows // (most_rows * n_threads)) * n_threads, n_rows)
        map_tasks(
            lambda _, task: work(n_rows * task // n_tasks, n_rows * (task + 1) // n_tasks),
            range(n_tasks),
            n_threads,
        )


def read_in_blocks(table: Table | BinnedTable) -> Iterator[tuple[int, Table]]:
    """Runs of training rows, each with the number of its first. A Dataset's are decoded from its bins."""
    if isinstance(table, Table):
        yield 0, lay_out_by_rows(table)
        return
    step = max(DECODED_CELLS // table.width, 1)
    for start in range(0, table.n_rows, step):
        yield start, table.decode(np.arange(start, min(start + step, table.n_rows)))
