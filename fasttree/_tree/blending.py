"""Answers from a tree that blends: a row that has no branch at a split follows all, by their weights."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fasttree._data.cells import read_block
from fasttree._data.schema import Cells
from fasttree._threads import count_threads, map_tasks

if TYPE_CHECKING:
    from fasttree._tree.tree import Tree

# A row can reach every node. A block's rows times that many steps take a fraction of a second at worst.
STEPS_PER_BLOCK = 1 << 23


def find_stopped(tree: "Tree", ends: NDArray[np.int64]) -> NDArray[np.intp]:
    """The rows that the router left at a split."""
    return np.flatnonzero(tree.children_left.take(ends) >= 0)


def blend_rows(tree: "Tree", cells: Cells, rows: NDArray[np.intp], n_jobs: int | None) -> NDArray[np.float64]:
    """[row, class]: the class shares of some rows, of which there is at least one."""
    blender = tree._blender
    return np.concatenate(
        map_tasks(
            lambda _, block: blender.blend(read_block(cells, block, blender.features)),
            _cut_into_blocks(tree, rows),
            count_threads(n_jobs, len(rows) * tree.max_depth),
        )
    )


def blend_values(
    tree: "Tree", cells: Cells, ends: NDArray[np.int64], n_jobs: int | None
) -> NDArray[np.float64]:
    """[row, class]: the class shares of all rows, given where the router left them."""
    values = tree.value[:, 0].take(ends, 0)
    if len(stopped := find_stopped(tree, ends)):
        values[stopped] = blend_rows(tree, cells, stopped, n_jobs)
    return values


def list_parts(
    tree: "Tree", cells: Cells, rows: NDArray[np.intp]
) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]]:
    """A block of rows at a time, for each part of a row in a leaf: the row, the leaf and the share."""
    blender = tree._blender
    for block in _cut_into_blocks(tree, rows):
        places, leaves, shares = blender.list_parts(read_block(cells, block, blender.features))
        yield block[places], leaves, shares


def weigh_arrivals(
    tree: "Tree",
    cells: Cells,
    rows: NDArray[np.intp],
    labels: NDArray[np.int64],
    weights: NDArray[np.float64],
) -> NDArray[np.float64]:
    """[node, label]: the weight that some rows bring to each leaf. Labels and weights are of all rows."""
    blender, arrivals = tree._blender, np.zeros((tree.node_count, int(labels.max()) + 1))
    for block in _cut_into_blocks(tree, rows):
        blender.add_arrivals(
            read_block(cells, block, blender.features), labels[block], weights[block], arrivals
        )
    return arrivals


def _cut_into_blocks(tree: "Tree", rows: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    step = max(STEPS_PER_BLOCK // tree.node_count, 1)
    return [rows[start : start + step] for start in range(0, len(rows), step)]
