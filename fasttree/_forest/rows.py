"""The training rows for trees to route: as they were given or, of a Dataset, decoded from bins."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import DECODED_CELLS, BinnedTable
from fasttree._data.cells import take_rows
from fasttree._data.schema import Table


def read_in_blocks(table: Table | BinnedTable) -> Iterator[tuple[int, Table]]:
    """Runs of rows, each with the number of its first."""
    if isinstance(table, Table):
        yield 0, table
        return
    step = max(DECODED_CELLS // len(table.schema.types), 1)
    for start in range(0, table.n_rows, step):
        yield start, table.decode(np.arange(start, min(start + step, table.n_rows)))


def read_rows(table: Table | BinnedTable, rows: NDArray[np.int64]) -> Table:
    return take_rows(table, rows) if isinstance(table, Table) else table.decode(rows)


def read_whole(table: Table | BinnedTable) -> Table:
    return table if isinstance(table, Table) else table.decode(np.arange(table.n_rows))
