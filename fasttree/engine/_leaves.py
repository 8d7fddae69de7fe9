"""The leaf of each row of the table that a tree was grown on."""

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import BinnedTable
from fasttree._kernels.capi.functions import TableHandle, find_leaves
from fasttree._threads import count_threads, map_tasks
from fasttree._tree.tree import Tree

# Finding their leaves hides the Python around it.
ROWS_PER_TASK = 1 << 16
# Every block of rows looks into each run, which must not take longer than starting from the root.
MAX_RUNS = 1024


def fill_leaves(
    table: BinnedTable,
    tree: Tree,
    leaves: NDArray[np.int64],
    n_jobs: int | None,
    rows: NDArray[np.uint32] | None = None,
) -> None:
    """`rows` is the grower's list, if that has each row once. It spares most of the way down."""
    handle, n_rows = TableHandle(table), table.n_rows
    bounds = None
    if rows is not None and len(ends := np.flatnonzero(rows[1:] < rows[:-1])) < MAX_RUNS:
        bounds = np.concatenate([[0], ends + 1, [n_rows]])
    map_tasks(
        lambda _, start: find_leaves(
            handle, tree, start, min(start + ROWS_PER_TASK, n_rows), leaves, rows, bounds
        ),
        range(0, n_rows, ROWS_PER_TASK),
        count_threads(n_jobs, n_rows),
    )
