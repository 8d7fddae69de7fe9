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


def read_block(cells: Cells, rows: NDArray[np.intp], columns: NDArray[np.int64]) -> NDArray[np.float64]:
    """Some rows of some columns, which ascend, as a matrix. Sparse cells must be by rows."""
    if isinstance(cells, np.ndarray):
        return np.ascontiguousarray(cells[rows[:, None], columns], np.float64)
    block = np.empty((len(rows), len(columns)))
    if isinstance(cells, list):
        for place, column in enumerate(columns.tolist()):
            block[:, place] = cells[column].take(rows)
        return block
    block[:] = [cells.fills.get(column, 0) for column in columns.tolist()]
    starts, lengths = cells.offsets[rows], cells.offsets[rows + 1] - cells.offsets[rows]
    stored = np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    places = columns.searchsorted(cells.indices[stored])
    is_wanted = columns.take(places, mode="clip") == cells.indices[stored]
    block[np.repeat(np.arange(len(rows)), lengths)[is_wanted], places[is_wanted]] = cells.values[
        stored[is_wanted]
    ]
    return block


def copy_columns(cells: Cells, wanted: Collection[int]) -> Cells:
    """Cells that share no memory with these, and in which only the wanted columns may be read."""
    if isinstance(cells, SparseCells):
        return copy_sparse_columns(cells, wanted)
    if isinstance(cells, list) or 2 * len(wanted) < cells.shape[1]:
        columns = cells if isinstance(cells, list) else list(cells.T)
        return [column.copy() if j in wanted else column[:0].copy() for j, column in enumerate(columns)]
    return cells.copy("K")
