"""A pandas frame whose columns are mostly of its sparse type, read without filling in their zeros."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.reading.arrays import read_array
from fasttree._data.reading.columns import Column
from fasttree._data.reading.frames import Frame, read_pandas
from fasttree._data.reading.sparse import as_sparse_cells
from fasttree._data.schema import SparseCells

# A narrower frame costs little to fill in.
MIN_COLUMNS = 64


class Condensed(NamedTuple):
    frame: Frame  # A sparse column reads as its stored values, and then one zero if any row stores none.
    stored_rows: dict[int, NDArray[np.int32]]  # Of the sparse columns.

    def stack(self, cells: list[NDArray[Any]], positions: list[int] | None, *, by_rows: bool) -> SparseCells:
        """From what was read of the columns at these positions, or of all."""
        from scipy.sparse import csc_array

        n_rows = self.frame.shape[0]
        every_row = np.arange(n_rows, dtype=np.int32)
        rows = [self.stored_rows.get(position, every_row) for position in positions or range(len(cells))]
        values = np.concatenate([column[: len(own)] for column, own in zip(cells, rows, strict=True)])
        fills = {j: float(own[-1]) for j, own in enumerate(cells) if len(own) > len(rows[j]) and own[-1] != 0}
        offsets = np.cumsum([0, *map(len, rows)])
        matrix = csc_array((values, np.concatenate(rows), offsets), (n_rows, len(cells)))
        return as_sparse_cells(matrix.tocsr() if by_rows else matrix, fills)


def condense_frame(frame: Frame) -> Condensed | None:
    """None for any other table."""
    if frame.read_series is not read_pandas or not frame.shape[0] or frame.shape[1] < MIN_COLUMNS:
        return None
    sparse = [j for j, dtype in enumerate(frame.native.dtypes.tolist()) if _leaves_out_zeros(dtype)]
    if 2 * len(sparse) <= frame.shape[1]:
        return None
    rows, values = {}, {}
    for position in sparse:
        array = frame.get_series(position).array
        rows[position] = array.sp_index.to_int_index().indices
        values[position] = np.append(
            array.sp_values, np.zeros(int(array.npoints < len(array)), array.dtype.subtype)
        )

    def get_series(position: int) -> Any:
        return values[position] if position in values else frame.get_series(position)

    return Condensed(frame._replace(get_series=get_series, read_series=_read_series), rows)


def _leaves_out_zeros(dtype: Any) -> bool:
    fill = getattr(dtype, "fill_value", None)
    return isinstance(fill, int | float | np.number | np.bool_) and fill == 0 and dtype.kind in "biuf"


def _read_series(title: str, series: Any) -> Column:
    return read_array(title, series) if isinstance(series, np.ndarray) else read_pandas(title, series)
