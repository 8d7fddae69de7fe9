"""Batches from Parquet files."""

import json
import os
import re
import warnings
import zoneinfo
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fasttree._data.out_of_core.batches import Batches, cut_into_batches
from fasttree._data.out_of_core.parquet_files import Part, type_partitions
from fasttree._data.reading.declared import join_orders, read_order
from fasttree._data.reading.tables import list_names

# pandas and Dask store an unnamed index under these.
INDEX_NAME = re.compile(r"__index_level_\d+__|__null_dask_index__")
# Without the first, polars panics at a file with a zone such as +05:30. It has no argument for either.
POLARS_SETTINGS = {
    "POLARS_IGNORE_TIMEZONE_PARSE_ERROR": "1",
    "POLARS_UNKNOWN_EXTENSION_TYPE_BEHAVIOR": "load_as_extension",
}
# polars 1 reads INT96 timestamps only as nanoseconds, which span the years 1678 to 2261.
WIDENS_INT96 = not pl.__version__.startswith("1.")

_list_zones = cache(zoneinfo.available_timezones)


class Scan:
    """One file's rows. `keys` are columns of one row that stand for all, unless the file has them itself."""

    def __init__(self, title: str, content: Path | bytes, keys: Mapping[str, pl.Series]) -> None:
        self.title, self._keys = title, keys
        # polars would fetch a path that looks like a URL, which an absolute one never does.
        source = content.absolute() if isinstance(content, Path) else content
        scan = partial(pl.scan_parquet, source, glob=False, hive_partitioning=False)
        self._repairs: dict[str, Callable[[pl.Series], pl.Series]] = {}
        with _reading(title):
            notes = pl.read_parquet_metadata(source if isinstance(source, Path) else BytesIO(source))
            described = json.loads(notes.get("pandas", "{}")).get("columns", ())
            periods = _find_periods(described)
            self._frame = scan()
            self.schema = dict(self._frame.collect_schema())
            self._places = {name: place for place, name in enumerate(self.schema)}
            self.n_rows: int = self._frame.select(pl.len()).collect().item()
            if "ARROW:schema" not in notes:
                self._widen_int96(scan)
            for name, dtype in self.schema.items():
                if name in periods:
                    self._repair(name, pl.Datetime("us"), partial(_start_periods, dtype=periods[name]))
                elif hasattr(dtype, "ext_storage"):
                    self._repair(name, dtype.ext_storage(), lambda column: column.ext.storage())
                elif (zone := getattr(dtype, "time_zone", None)) and zone not in _list_zones():
                    self._repair(name, pl.Datetime(getattr(dtype, "time_unit", "us"), "UTC"))
            for name, order in _read_orders(source, described, self.schema).items():
                self._repair(name, pl.Enum(list(order)))
        self.schema |= {name: key.dtype for name, key in keys.items() if name not in self._places}
        self.names = list(self.schema)

    def read(self, names: Sequence[str], start: int, stop: int) -> pl.DataFrame:
        places = [self._places[name] for name in names if name in self._places]
        with _reading(self.title):
            stored = self._frame.select(pl.nth(places)).slice(start, stop - start).collect() if places else ()
            columns = {own.name: self._repairs.get(own.name, lambda same: same)(own) for own in stored}
        for name in set(names).difference(columns):
            columns[name] = self._keys[name].new_from_index(0, stop - start)
        return pl.DataFrame([columns[name] for name in names])

    def _repair(
        self, name: str, dtype: pl.DataType, convert: Callable[[pl.Series], pl.Series] | None = None
    ) -> None:
        self.schema[name], self._repairs[name] = dtype, convert or (lambda column: column.cast(dtype))

    def _widen_int96(self, scan: Callable[..., pl.LazyFrame]) -> None:
        """Spark's and Hive's timestamps. Unlike true nanoseconds, polars reads them in any unit."""
        for name in [name for name, dtype in self.schema.items() if dtype == pl.Datetime("ns", None)]:
            if not WIDENS_INT96:
                self._repairs[name] = _refuse_overflow
                continue
            wider = self.schema | {name: pl.Datetime("us")}
            with suppress(pl.exceptions.SchemaError):
                scan(schema=wider).select(pl.nth(self._places[name])).head(1).collect()
                self.schema, self._frame = wider, scan(schema=wider)


def open_parquet(
    parts: Sequence[Part], target: str | Sequence[str] | None, columns: Sequence[str] | None
) -> Batches:
    if isinstance(columns, str):
        raise TypeError(f"columns must be a list of names, such as [{columns!r}].")
    scans = scan_parts(parts)
    targets = [target] if isinstance(target, str) else list(target or ())
    if columns is None:
        columns = list(dict.fromkeys(name for scan in scans for name in scan.names))
        columns = [name for name in columns if not INDEX_NAME.fullmatch(name)]
    features = [name for name in columns if name not in targets]
    if not features:
        raise ValueError("There are no columns to learn from, besides the target.")
    for scan in scans:
        if absent := [name for name in (*targets, *features) if name not in scan.schema]:
            raise ValueError(f"{scan.title} lacks {list_names(absent)}. It has {list_names(scan.names)}.")

    def split(frame: pl.DataFrame) -> tuple[Any, Any]:
        return frame[:, : len(features)], frame[:, len(features) :] if targets else None

    def read() -> Iterator[tuple[Any, Any]]:
        for scan in scans:
            for start, stop in cut_into_batches(scan.n_rows, len(features + targets)):
                yield split(scan.read(features + targets, start, stop))

    return Batches(read, sum(scan.n_rows for scan in scans))


def scan_parts(parts: Sequence[Part]) -> list[Scan]:
    """Each file is scanned by itself, so that a column's type may differ among them."""
    scans = [
        Scan(repr(str(part.path)), part.path, keys)
        for part, keys in zip(parts, type_partitions(parts), strict=True)
    ]
    return [scan for scan in scans if scan.n_rows] or scans[:1]  # An empty file may lack columns.


def _find_periods(described: Sequence[dict[str, Any]]) -> dict[str, str]:
    """The columns of pandas periods, and their types."""
    types = {column.get("field_name", ""): str(column.get("numpy_type")) for column in described}
    periods = {name: dtype for name, dtype in types.items() if dtype.startswith("period[")}
    if periods and not hasattr(pl, "Extension"):
        raise ValueError(f"the periods in {list_names(list(periods))} need a later release of polars.")
    return periods


def _start_periods(column: pl.Series, dtype: str) -> pl.Series:
    """The file numbers them from 1970, in steps that only pandas defines."""
    try:
        from pandas.arrays import PeriodArray
    except ImportError:
        raise ValueError(f"column {column.name!r} holds periods, and reading them needs pandas.") from None
    ordinals = column.to_physical().fill_null(np.iinfo(np.int64).min).to_numpy()  # The least is NaT.
    starts = PeriodArray(ordinals, dtype=dtype).to_timestamp().to_numpy()
    return pl.Series(column.name, starts.astype("M8[us]"))


def _refuse_overflow(column: pl.Series) -> pl.Series:
    """Spark's timestamps are whole microseconds, and no longer so once they have overflowed."""
    if (column.to_physical() % 1000 != 0).any():
        raise ValueError(
            f"column {column.name!r} may hold dates outside the years 1678 to 2261, which need polars 2."
        )
    return column


def _read_orders(
    source: Path | bytes, described: Sequence[dict[str, Any]], schema: Mapping[str, pl.DataType]
) -> dict[str, Sequence[Any]]:
    """Of the ordered categories that pandas wrote, whose order polars alone would drop."""
    names = [
        name
        for column in described
        if (column.get("metadata") or {}).get("ordered")
        and schema.get(name := column.get("field_name", "")) == pl.Categorical
    ]
    if not names:
        return {}
    try:
        from pyarrow.parquet import ParquetFile
    except ImportError:
        warnings.warn(
            f"Reading the order of the categories in {list_names(names)} needs pyarrow.", stacklevel=2
        )
        return {}
    orders: dict[str, list[Sequence[Any]]] = {name: [] for name in names}
    with ParquetFile(source if isinstance(source, Path) else BytesIO(source)) as file:
        for group in range(file.num_row_groups):
            rows = file.read_row_group(group, names)
            for name in rows.column_names:
                if rows[name].null_count < len(rows):
                    orders[name].append(read_order(rows[name]) or ())
    joined = {name: join_orders(own) for name, own in orders.items() if own and all(own)}
    return {name: order for name, order in joined.items() if order}


@contextmanager
def _reading(title: str) -> Iterator[None]:
    added = {name: value for name, value in POLARS_SETTINGS.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(
            f"{title} cannot be read as Parquet. It may be damaged or incomplete: {cause}"
        ) from None
    except ValueError as error:
        raise ValueError(f"{title} cannot be read: {error}") from None
    finally:
        for name in added:
            os.environ.pop(name, None)
