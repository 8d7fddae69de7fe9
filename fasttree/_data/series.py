"""One pandas, polars or Arrow column.

narwhals hides the differences between the libraries. They are called directly in two cases: for dictionary
encoding, which narwhals lacks, and for the commonest types, where wrapping costs more than reading a row.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
from narwhals import dependencies
from numpy.typing import NDArray

from fasttree._data.arrays import read_array
from fasttree._data.categories import factorize
from fasttree._data.columns import MISSING_CODE, Column
from fasttree._data.objects import kinds_of, read_objects, starts_with_text, unsupported_type

SeriesReader: TypeAlias = Callable[[str, Any], Column]

SHORT_COLUMN_ROWS = 64  # Up to here, a list of the values is cheaper than setting up a dictionary encoding.
POLARS_INTEGRAL_TYPES = {"Boolean", *(f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64))}


def find_series_reader(data: Any) -> SeriesReader | None:
    """The function that reads this series, or None if it is something else."""
    if dependencies.is_pandas_series(data):
        return read_pandas
    if dependencies.is_polars_series(data):
        return read_polars
    pyarrow = dependencies.get_pyarrow()
    if pyarrow is not None and isinstance(data, pyarrow.Array | pyarrow.ChunkedArray):
        return read_arrow
    return None


def read_pandas(title: str, native: Any) -> Column:
    pandas, dtype = dependencies.get_pandas(), native.dtype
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
        return read_arrow(title, dependencies.get_pyarrow().array(native.array))
    if not isinstance(dtype, pandas.CategoricalDtype | pandas.StringDtype | pandas.IntervalDtype):
        return _read_typed(title, native)
    array = native.array
    if len(array) <= SHORT_COLUMN_ROWS:
        return _short_category(title, list(array))
    is_encoded = isinstance(dtype, pandas.CategoricalDtype)
    codes, distinct = (array.codes, array.categories) if is_encoded else array.factorize()
    return Column(title, "category", codes, dictionary=distinct.tolist())


def read_polars(title: str, native: Any) -> Column:
    polars, dtype = dependencies.get_polars(), native.dtype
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
    pyarrow = dependencies.get_pyarrow()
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
    if dtype == nw.Decimal and _decimal_scale(native):
        # Through text, because a direct cast is not always the nearest float: 0.3 must equal 0.3.
        return read_array(title, series.cast(nw.String).cast(nw.Float64).to_numpy())
    return read_objects(title, series.to_list())


def _decimal_scale(native: Any) -> int:
    """A decimal column's digits after the point. With none, it holds integers that float64 might merge."""
    dtype: Any = native.dtype if dependencies.is_polars_series(native) else native.type
    return int(dtype.scale)


def _read_nullable(title: str, series: nw.Series[Any], filler: int) -> Column:
    if not series.null_count():
        return read_array(title, series.to_numpy())
    return read_array(title, series.fill_null(filler).to_numpy())._replace(mask=series.is_null().to_numpy())
