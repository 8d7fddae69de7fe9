"""Look up each row's leaf, on several threads if there are many rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.schema import Table
from fasttree._threads import count_threads, map_tasks
from fasttree._tree.tree import Tree

# A task's leaves stay in cache until they are used, and it lasts a few tenths of a millisecond.
ROWS_PER_TASK = 1 << 14


def look_up(tree: Tree, table: Table, by_node: NDArray[Any] | None, n_jobs: int | None) -> NDArray[Any]:
    """`by_node[leaf]` for each row's leaf, or without it the leaf itself."""
    router, cells, n_rows = tree._router, table.cells, table.n_rows
    if n_rows <= ROWS_PER_TASK:
        leaves = router.find_leaves(cells, 0, n_rows)
        return leaves if by_node is None else by_node.take(leaves, 0)

    found = (
        np.empty(n_rows, np.int64)
        if by_node is None
        else np.empty((n_rows, *by_node.shape[1:]), by_node.dtype)
    )

    def fill(_: int, start: int) -> None:
        stop = min(start + ROWS_PER_TASK, n_rows)
        leaves = router.find_leaves(cells, start, stop)
        if by_node is None:
            found[start:stop] = leaves
        else:
            by_node.take(leaves, 0, found[start:stop], mode="clip")  # The default mode buffers its output.

    map_tasks(fill, range(0, n_rows, ROWS_PER_TASK), count_threads(n_jobs, n_rows * tree.max_depth))
    return found
