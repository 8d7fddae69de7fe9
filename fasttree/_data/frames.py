"""pandas, polars and Arrow tables behind one small interface."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from narwhals import dependencies
from numpy.typing import NDArray

from fasttree._data.columns import CELL_DTYPES, Column
from fasttree._data.schema import Schema
from fasttree._data.series import SeriesReader, read_arrow, read_pandas, read_polars

BLOCK_ROWS_LIMIT = 1024  # Up to here, copying a pandas frame is cheaper than taking its columns one by one.


@dataclass(frozen=True)
class Frame:
    native: Any
    keys: list[Any]  # The column labels as the library knows them; in pandas they can be of any type.
    n_rows: int
    get_series: Callable[[int], Any]
    read_series: SeriesReader

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, len(self.keys)

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(map(str, self.keys))

    @property
    def is_named(self) -> bool:
        return any(isinstance(key, str) for key in self.keys)

    def read_column(self, title: str, position: int) -> Column:
        return self.read_series(title, self.get_series(position))

    def list_chunk_rows(self) -> list[int]:
        """The lengths of the arrays that hold the first column. Reading several as one takes a copy."""
        if not self.keys or self.read_series is read_pandas:
            return []
        first = self.get_series(0)
        if self.read_series is read_arrow:
            return list(map(len, getattr(first, "chunks", ())))
        # A column of objects takes its kind from its values, so its chunks could disagree.
        return [] if "Object" in map(str, self.native.dtypes) else list(first.chunk_lengths())

    def numeric_block(self) -> NDArray[Any] | None:
        """A short pandas frame of plain numbers as one array. polars would turn dates into numbers too."""
        if self.read_series is read_pandas and len(self.native) <= BLOCK_ROWS_LIMIT:
            block: NDArray[Any] = self.native.to_numpy()
            if block.dtype in CELL_DTYPES and block.flags.aligned:
                return block
        return None


def as_frame(data: Any, title: str) -> Frame | None:
    """The data as a frame, or None if it is something else."""
    if dependencies.is_narwhals_dataframe(data):
        data = data.to_native()
    if dependencies.is_pandas_dataframe(data):
        keys = data.columns.tolist()
        return Frame(data, keys, len(data), partial(_get_pandas_series, data, keys), read_pandas)
    if dependencies.is_polars_dataframe(data):
        return Frame(data, data.columns, len(data), data.to_series, read_polars)
    pyarrow = dependencies.get_pyarrow()
    if pyarrow is not None and isinstance(data, pyarrow.Table | pyarrow.RecordBatch):
        return Frame(data, data.schema.names, len(data), data.column, read_arrow)
    if dependencies.is_polars_lazyframe(data):
        raise TypeError(f"{title} is a lazy frame. Call its collect() first.")
    return None


def is_row(data: Any, schema: Schema) -> bool:
    """Whether it is a pandas Series whose index names the columns, as that of `frame.iloc[0]` does."""
    if not dependencies.is_pandas_series(data):
        return False
    if schema.names is None:  # Labels such as 0, 1, 2 are in the index of a column too.
        return set(map(str, data.index)) == set(schema.keys)
    return any(name in data.index for name in schema.names)


def _get_pandas_series(native: Any, keys: list[Any], position: int) -> Any:
    # A name is the quickest way in, but other labels may be read as a mask or a range.
    if isinstance(keys[position], str) and native.columns.is_unique:
        return native[keys[position]]
    return native.iloc[:, position]
