"""Look up each row's leaf, on several threads if there are many rows.

In a tree that blends, a row that has no branch at a split follows all of them, by their weights.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.cells import read_block
from fasttree._data.schema import Cells, Table
from fasttree._threads import count_threads, map_tasks

if TYPE_CHECKING:
    from fasttree._tree.tree import Tree

# A task's leaves stay in cache until they are used, and it lasts a few tenths of a millisecond.
ROWS_PER_TASK = 1 << 14
# A blended row can reach every node. This many steps take a fraction of a second at worst.
STEPS_PER_BLOCK = 1 << 23


def look_up(tree: "Tree", table: Table, by_node: NDArray[Any] | None, n_jobs: int | None) -> NDArray[Any]:
    """`by_node[leaf]` for each row's leaf, or without it the leaf itself."""
    predictor, cells, n_rows = tree._predictor, table.cells, table.n_rows
    if n_rows <= ROWS_PER_TASK:
        leaves = predictor.find_leaves(cells, 0, n_rows)
        return leaves if by_node is None else by_node.take(leaves, 0)

    found = (
        np.empty(n_rows, np.int64)
        if by_node is None
        else np.empty((n_rows, *by_node.shape[1:]), by_node.dtype)
    )

    def fill(_: int, start: int) -> None:
        stop = min(start + ROWS_PER_TASK, n_rows)
        leaves = predictor.find_leaves(cells, start, stop)
        if by_node is None:
            found[start:stop] = leaves
        else:
            by_node.take(leaves, 0, found[start:stop], mode="clip")  # The default mode buffers its output.

    map_tasks(fill, range(0, n_rows, ROWS_PER_TASK), count_threads(n_jobs, n_rows * tree.max_depth))
    return found


def find_stopped(tree: "Tree", ends: NDArray[np.int64]) -> NDArray[np.intp]:
    """The rows that ended at a split."""
    return np.flatnonzero(tree.feature.take(ends) >= 0)


def blend_rows(tree: "Tree", cells: Cells, rows: NDArray[np.intp], n_jobs: int | None) -> NDArray[np.float64]:
    """[row, class]: the class shares of some rows, of which there is at least one."""
    predictor, shares = tree._predictor, tree._branch_shares
    return np.concatenate(
        map_tasks(
            lambda _, block: predictor.blend(
                read_block(cells, block, predictor.features), shares, tree.value
            ),
            _cut_into_blocks(tree, rows),
            count_threads(n_jobs, len(rows) * tree.max_depth),
        )
    )


def blend_values(
    tree: "Tree", cells: Cells, ends: NDArray[np.int64], n_jobs: int | None
) -> NDArray[np.float64]:
    """[row, class]: the class shares of all rows, given where they ended."""
    values = tree.value[:, 0].take(ends, 0)
    if len(stopped := find_stopped(tree, ends)):
        values[stopped] = blend_rows(tree, cells, stopped, n_jobs)
    return values


def list_parts(
    tree: "Tree", cells: Cells, rows: NDArray[np.intp]
) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]]:
    """A block of rows at a time, for each part of a row in a leaf: the row, the leaf and the share."""
    for block in _cut_into_blocks(tree, rows):
        tested = read_block(cells, block, tree._predictor.features)
        places, leaves, shares = tree._predictor.list_parts(tested, tree._branch_shares)
        yield block[places], leaves, shares


def weigh_arrivals(
    tree: "Tree",
    cells: Cells,
    rows: NDArray[np.intp],
    labels: NDArray[np.int64],
    weights: NDArray[np.float64],
) -> NDArray[np.float64]:
    """[node, label]: the weight that some rows bring to each leaf. Labels and weights are of all rows."""
    arrivals = np.zeros((tree.node_count, n_labels := int(labels.max()) + 1))
    for owners, leaves, shares in list_parts(tree, cells, rows):
        np.add.at(arrivals.ravel(), leaves * n_labels + labels[owners], shares * weights[owners])
    return arrivals


def _cut_into_blocks(tree: "Tree", rows: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    step = max(STEPS_PER_BLOCK // tree.node_count, 1)
    return [rows[start : start + step] for start in range(0, len(rows), step)]
