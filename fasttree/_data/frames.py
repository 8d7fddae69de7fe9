"""pandas, polars and Arrow tables behind one small interface."""

from dataclasses import dataclass
from typing import Any

from narwhals import dependencies
from numpy.typing import NDArray

from fasttree._data.columns import CELL_DTYPES, Column
from fasttree._data.series import read_series

BLOCK_ROWS_LIMIT = 1024  # Up to here, copying a pandas frame is cheaper than taking its columns one by one.


@dataclass(frozen=True)
class Frame:
    native: Any
    keys: list[Any]  # The column labels as the library knows them; in pandas they can be of any type.

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.native), len(self.keys)

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(map(str, self.keys))

    @property
    def is_named(self) -> bool:
        return any(isinstance(key, str) for key in self.keys)

    def read_column(self, title: str, position: int) -> Column:
        native = self.native
        if dependencies.is_pandas_dataframe(native):
            key = self.keys[position]
            # A string is the quickest way in, but other labels may be read as a mask or a range.
            return read_series(
                title,
                native[key]
                if isinstance(key, str) and native.columns.is_unique
                else native.iloc[:, position],
            )
        if dependencies.is_polars_dataframe(native):
            return read_series(title, native.to_series(position))
        return read_series(title, native.column(position))

    def numeric_block(self) -> NDArray[Any] | None:
        """A short pandas frame of plain numbers as one array. polars would turn dates into numbers too."""
        if dependencies.is_pandas_dataframe(self.native) and len(self.native) <= BLOCK_ROWS_LIMIT:
            block: NDArray[Any] = self.native.to_numpy()
            if block.dtype in CELL_DTYPES and block.flags.aligned:
                return block
        return None


def as_frame(data: Any, title: str) -> Frame | None:
    """The data as a frame, or None if it is something else."""
    if dependencies.is_narwhals_dataframe(data):
        data = data.to_native()
    if dependencies.is_pandas_dataframe(data):
        return Frame(data, data.columns.tolist())
    if dependencies.is_polars_dataframe(data):
        return Frame(data, data.columns)
    pyarrow = dependencies.get_pyarrow()
    if pyarrow is not None and isinstance(data, pyarrow.Table | pyarrow.RecordBatch):
        return Frame(data, data.schema.names)
    if dependencies.is_polars_lazyframe(data):
        raise TypeError(f"{title} is a lazy frame. Call its collect() first.")
    return None
