"""Copy parts of a table's cells, whichever form they have."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.reading.sparse import as_sparse_cells, to_scipy
from fasttree._data.schema import Cells, SparseCells, Table


def take_rows(table: Table, rows: NDArray[np.integer[Any]]) -> Table:
    cells = table.cells
    if isinstance(cells, SparseCells):
        taken = to_scipy(cells)[rows]
        taken.sort_indices()
        cells = as_sparse_cells(taken, cells.fills)
    else:
        cells = [column[rows] for column in cells] if isinstance(cells, list) else cells[rows]
    return Table(cells, len(rows), table.schema)


def lay_out_by_rows(table: Table) -> Table:
    """A training table as prediction reads it best. Sparse columns would cost it every cell."""
    cells = table.cells
    if not isinstance(cells, SparseCells) or cells.by_rows:
        return table
    return Table(as_sparse_cells(to_scipy(cells).tocsr(), cells.fills), table.n_rows, table.schema)


def read_block(cells: Cells, rows: NDArray[np.intp], columns: NDArray[np.int64]) -> NDArray[np.float64]:
    """Some rows of some columns, which ascend, as a matrix. Sparse cells must be by rows."""
    if isinstance(cells, np.ndarray):
        return np.ascontiguousarray(cells[rows[:, None], columns], np.float64)
    block = np.empty((len(rows), len(columns)))
    if isinstance(cells, list):
        for place, column in enumerate(columns.tolist()):
            block[:, place] = cells[column].take(rows)
        return block
    block[:] = [cells.fills.get(column, 0) for column in columns.tolist()] if cells.fills else 0
    if not block.size:
        return block
    starts, lengths = cells.offsets[rows], cells.offsets[rows + 1] - cells.offsets[rows]
    stored = np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    places = columns.searchsorted(cells.indices[stored])
    is_wanted = columns.take(places, mode="clip") == cells.indices[stored]
    block_rows = np.repeat(np.arange(len(rows)), lengths)
    block[block_rows[is_wanted], places[is_wanted]] = cells.values[stored[is_wanted]]
    return block


def copy_columns(cells: Cells, wanted: Collection[int]) -> Cells:
    """A copy in which only the wanted columns may be read. Sparse cells must be by columns."""
    if isinstance(cells, SparseCells):
        is_wanted, lengths = np.isin(np.arange(cells.shape[1]), list(wanted)), np.diff(cells.offsets)
        kept, offsets = is_wanted.repeat(lengths), np.append(0, np.cumsum(lengths * is_wanted))
        return replace(cells, values=cells.values[kept], indices=cells.indices[kept], offsets=offsets)
    if isinstance(cells, list) or 2 * len(wanted) < cells.shape[1]:
        columns = cells if isinstance(cells, list) else list(cells.T)
        blank = np.empty(0)
        return [column.copy() if j in wanted else blank for j, column in enumerate(columns)]
    return cells.copy("K")
