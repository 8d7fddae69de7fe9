"""pandas, polars and Arrow tables and columns, behind one small interface.

narwhals hides the differences between the libraries, and is imported only on need, so that arrays go without.
The libraries are called directly in two cases: for dictionary encoding, which narwhals lacks, and for the
commonest types, where wrapping costs more than reading a row.
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fasttree._data.reading.arrays import (
    as_cells,
    kinds_of,
    read_array,
    read_objects,
    starts_with_text,
    unsupported_type,
)
from fasttree._data.reading.categories import factorize
from fasttree._data.reading.columns import CELL_DTYPES, MISSING_CODE, Column
from fasttree._data.schema import Schema

SeriesReader: TypeAlias = Callable[[str, Any], Column]

SHORT_COLUMN_ROWS = 64  # Up to here, a list of the values is cheaper than setting up a dictionary encoding.
ENTRIES_PER_LOOKUP = 16  # Listing this many of pandas' categories costs what looking one up does.
POLARS_INTEGRAL_TYPES = {"Boolean", *(f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64))}
BLOCK_ROWS_LIMIT = 1024  # Up to here, copying a pandas frame is cheaper than taking its columns one by one.


class Frame(NamedTuple):
    """A table in any dense container, to be read column by column."""

    native: Any
    shape: tuple[int, ...]
    keys: Sequence[Any]  # The column labels, which in pandas can be of any type. An array has none.
    get_series: Callable[[int], Any]
    read_series: SeriesReader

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
        """An array or a short pandas frame of plain numbers. polars would turn dates into numbers too."""
        if type(self.native) is np.ndarray:
            return as_cells(self.native) if self.native.dtype.kind in "biuf" else None
        if self.read_series is read_pandas and len(self.native) <= BLOCK_ROWS_LIMIT:
            block: NDArray[Any] = self.native.to_numpy()
            if block.dtype in CELL_DTYPES and block.flags.aligned:
                return block
        return None

    def as_record(self) -> dict[Any, Any] | None:
        """A pandas frame's only row, if that keeps each cell's type. It is cheaper than its columns."""
        if self.read_series is not read_pandas or self.shape[0] != 1 or len(set(self.keys)) < self.shape[1]:
            return None
        try:
            row = self.native.iloc[0]
        except (TypeError, ValueError):  # pandas chose a common type that does not hold some cell.
            return None
        return dict(zip(self.keys, row.tolist(), strict=True)) if row.dtype == object else None


def as_frame(data: Any, title: str) -> Frame | None:
    """A pandas, polars or Arrow table as a frame. None for anything else."""
    if isinstance(data, np.ndarray | list | tuple):
        return None
    from narwhals import dependencies

    if dependencies.is_narwhals_dataframe(data):
        data = data.to_native()
    if dependencies.is_pandas_dataframe(data):
        keys = data.columns.tolist()
        return Frame(data, (len(data), len(keys)), keys, partial(_get_pandas_series, data, keys), read_pandas)
    if dependencies.is_polars_dataframe(data):
        return Frame(data, data.shape, data.columns, data.to_series, read_polars)
    pyarrow = dependencies.get_pyarrow()
    if pyarrow is not None and isinstance(data, pyarrow.Table | pyarrow.RecordBatch):
        return Frame(data, (len(data), data.num_columns), data.schema.names, data.column, read_arrow)
    if dependencies.is_polars_lazyframe(data):
        raise TypeError(f"{title} is a lazy frame. Call its collect() first.")
    return None


def find_series_reader(data: Any) -> SeriesReader | None:
    """The function that reads this series, or None if it is something else."""
    if isinstance(data, np.ndarray | list | tuple):
        return None
    from narwhals import dependencies

    if dependencies.is_pandas_series(data):
        return read_pandas
    if dependencies.is_polars_series(data):
        return read_polars
    pyarrow = dependencies.get_pyarrow()
    if pyarrow is not None and isinstance(data, pyarrow.Array | pyarrow.ChunkedArray):
        return read_arrow
    return None


def is_row(data: Any, schema: Schema) -> bool:
    """Whether it is a pandas Series whose index names the columns, as that of `frame.iloc[0]` does."""
    if find_series_reader(data) is not read_pandas:
        return False
    if schema.names is None:  # Labels such as 0, 1, 2 are in the index of a column too.
        return set(map(str, data.index)) == set(schema.keys)
    return any(name in data.index for name in schema.names)


def _get_pandas_series(native: Any, keys: list[Any], position: int) -> Any:
    # A name is the quickest way in, but other labels may be read as a mask or a range.
    if isinstance(keys[position], str) and native.columns.is_unique:
        return native[keys[position]]
    return native.iloc[:, position]


def read_pandas(title: str, native: Any) -> Column:
    pandas, dtype = sys.modules["pandas"], native.dtype
    if isinstance(dtype, np.dtype | pandas.SparseDtype):
        values = np.asarray(native.values)
        if values.dtype.kind != "O" or len(values) <= SHORT_COLUMN_ROWS or not starts_with_text(values):
            return read_array(title, values)
        try:
            codes, distinct = pandas.factorize(values)
        except TypeError:  # A cell that cannot be hashed, which the general reader names.
            return read_array(title, values)
        dictionary = distinct.tolist()
        kinds_of(title, dictionary)
        return Column(title, "category", codes, dictionary=dictionary)
    if isinstance(dtype, pandas.PeriodDtype):
        return read_array(title, native.array.to_timestamp().to_numpy())
    if isinstance(dtype, pandas.ArrowDtype):
        return read_arrow(title, sys.modules["pyarrow"].array(native.array))
    if not isinstance(dtype, pandas.CategoricalDtype | pandas.StringDtype | pandas.IntervalDtype):
        return _read_typed(title, native)
    array = native.array
    if isinstance(dtype, pandas.CategoricalDtype):
        codes, distinct = array.codes, array.categories
        if len(codes) <= min(len(distinct) // ENTRIES_PER_LOOKUP + 1, SHORT_COLUMN_ROWS):
            return _short_category(title, [None if code < 0 else distinct[code] for code in codes.tolist()])
    elif len(array) <= SHORT_COLUMN_ROWS:
        return _short_category(title, list(array))
    else:
        codes, distinct = array.factorize()
    return Column(title, "category", codes, dictionary=distinct.tolist())


def read_polars(title: str, native: Any) -> Column:
    polars, dtype = sys.modules["polars"], native.dtype
    type_name, is_short = type(dtype).__name__, len(native) <= SHORT_COLUMN_ROWS
    if type_name in ("Float64", "Float32"):
        needs_filling = not is_short and native.has_nulls()
        # to_numpy fills the gaps too, but several times more slowly.
        return read_array(title, (native.fill_null(np.nan) if needs_filling else native).to_numpy())
    if type_name in POLARS_INTEGRAL_TYPES and not native.has_nulls():
        return read_array(title, native.to_numpy())
    if type_name not in ("String", "Categorical", "Enum"):
        return _read_typed(title, native)
    if is_short:
        return _short_category(title, native.to_list())
    if type_name == "String":
        # From polars 1.32 all categoricals share one dictionary by default, and the caller's must not grow.
        private = [polars.Categories.random()] if hasattr(polars, "Categories") else []
        native = native.cast(polars.Categorical(*private))
    # The shared dictionary may be far larger than this column, so each entry is read from a row with it.
    physical = native.to_physical().cast(polars.Int32, wrap_numerical=True)
    _, codes = factorize(physical.fill_null(MISSING_CODE).to_numpy())
    rows = native.arg_unique().to_numpy()
    return Column(title, "category", codes, dictionary=native.gather(rows[codes[rows].argsort()]).to_list())


def read_arrow(title: str, native: Any) -> Column:
    pyarrow = sys.modules["pyarrow"]
    if isinstance(native, pyarrow.Array):
        native = pyarrow.chunked_array([native])
    types, dtype = pyarrow.types, native.type
    if types.is_floating(dtype) or (types.is_integer(dtype) and not native.null_count):
        return read_array(title, native.to_numpy())
    if not types.is_dictionary(dtype) and str(dtype) not in ("string", "large_string", "string_view"):
        return _read_typed(title, native)
    if len(native) <= SHORT_COLUMN_ROWS:
        return _short_category(title, native.to_pylist())
    # Chunk by chunk, because Arrow cannot unify dictionaries that hold a null.
    dictionary: list[Any] = []
    codes: list[NDArray[Any]] = []
    previous, offset = None, 0
    for chunk in (native if types.is_dictionary(dtype) else native.dictionary_encode()).chunks:
        if previous is None or not chunk.dictionary.equals(previous):
            previous, offset = chunk.dictionary, len(dictionary)
            dictionary += previous.to_pylist()
        codes.append(chunk.indices.cast(pyarrow.int32()).fill_null(MISSING_CODE - offset).to_numpy() + offset)
    return Column(title, "category", np.concatenate(codes), dictionary=dictionary)


def _short_category(title: str, values: list[Any]) -> Column:
    return Column(title, "category", np.arange(len(values)), dictionary=values)


def _read_typed(title: str, native: Any) -> Column:
    """Any column but text and categories."""
    import narwhals as nw

    series = nw.from_native(native, series_only=True)
    dtype = series.dtype
    if dtype.is_nested():
        raise unsupported_type(title, str(dtype))
    if isinstance(dtype, nw.Datetime):
        return read_array(title, series.to_numpy())._replace(time_zone=dtype.time_zone)
    if dtype == nw.Date:
        return Column(title, "date", series.to_numpy())
    if dtype == nw.Time:
        nanoseconds = _read_nullable(title, series.cast(nw.Time).cast(nw.Int64), 0)
        return nanoseconds._replace(kind="time", values=nanoseconds.values.view("m8[ns]"))
    if dtype == nw.Duration or dtype.is_float():
        return read_array(title, series.to_numpy())
    if dtype == nw.Boolean:
        return _read_nullable(title, series, False)
    if dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128):
        return _read_nullable(title, series, 0)
    # With no digits after the point, a decimal column holds integers that float64 might merge.
    if dtype == nw.Decimal and (native.type if hasattr(native, "type") else native.dtype).scale:
        # Through text, because a direct cast is not always the nearest float: 0.3 must equal 0.3.
        return read_array(title, series.cast(nw.String).cast(nw.Float64).to_numpy())
    return read_objects(title, series.to_list())


def _read_nullable(title: str, series: Any, filler: int) -> Column:
    if not series.null_count():
        return read_array(title, series.to_numpy())
    return read_array(title, series.fill_null(filler).to_numpy())._replace(mask=series.is_null().to_numpy())
