"""Copy parts of a table's cells, whichever form they have."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.schema import Cells, SparseCells, Table
from fasttree._data.sparse import copy_sparse_columns, take_sparse_rows


def take_rows(table: Table, rows: NDArray[np.integer[Any]]) -> Table:
    if isinstance(table.cells, SparseCells):
        return Table(take_sparse_rows(table.cells, rows), len(rows), table.schema)
    cells = [column[rows] for column in table.cells] if isinstance(table.cells, list) else table.cells[rows]
    return Table(cells, len(rows), table.schema)


def copy_columns(cells: Cells, wanted: Collection[int]) -> Cells:
    """Cells that share no memory with these, and in which only the wanted columns may be read."""
    if isinstance(cells, SparseCells):
        return copy_sparse_columns(cells, wanted)
    if isinstance(cells, list) or 2 * len(wanted) < cells.shape[1]:
        columns = cells if isinstance(cells, list) else list(cells.T)
        return [column.copy() if j in wanted else column[:0].copy() for j, column in enumerate(columns)]
    return cells.copy("K")
