"""Batches from Parquet files."""

import errno
import glob
import json
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from fasttree._data.batches import Batches, cut_into_batches
from fasttree._data.categories import join_orders
from fasttree._data.declared import read_order
from fasttree._data.tables import list_names

# pandas and Dask store an unnamed index under these.
INDEX_NAME = re.compile(r"__index_level_\d+__|__null_dask_index__")


class Scan(NamedTuple):
    title: str
    frame: pl.LazyFrame
    names: list[str]
    n_rows: int

    def read_batches(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        for start, stop in cut_into_batches(self.n_rows, len(names)):
            with _naming(self.title):
                yield (
                    self.frame.select(pl.nth([self.names.index(name) for name in names]))
                    .slice(start, stop - start)
                    .collect()
                )


def open_parquet(paths: Any, target: str | Sequence[str] | None, columns: Sequence[str] | None) -> Batches:
    if isinstance(columns, str):
        raise TypeError(f"columns must be a list of names, such as [{columns!r}].")
    scans = scan_files(paths)
    targets = [target] if isinstance(target, str) else list(target or ())
    if columns is None:
        columns = list(dict.fromkeys(name for scan in scans for name in scan.names))
        columns = [name for name in columns if not INDEX_NAME.fullmatch(name)]
    features = [name for name in columns if name not in targets]
    if not features:
        raise ValueError("There are no columns to learn from, besides the target.")
    for scan in scans:
        if absent := [name for name in (*targets, *features) if name not in scan.names]:
            raise ValueError(f"{scan.title} lacks {list_names(absent)}. It has {list_names(scan.names)}.")

    def split(frame: pl.DataFrame) -> tuple[Any, Any]:
        return frame[:, : len(features)], frame[:, len(features) :] if targets else None

    def read() -> Iterator[tuple[Any, Any]]:
        for scan in scans:
            yield from map(split, scan.read_batches(features + targets))

    return Batches(read, sum(scan.n_rows for scan in scans))


def scan_files(paths: Any) -> list[Scan]:
    """Each file is scanned by itself, so that a column's type may differ among them.

    The exception is a folder whose own folders, such as year=2024, stand for columns.
    """
    scans = []
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        files = _list_files(path)
        if path.is_dir() and any("=" in str(file.parent.relative_to(path)) for file in files):
            scans.append(_scan(path, files, is_partitioned=True))
        else:
            scans += [_scan(file, [file], is_partitioned=False) for file in files]
    if not scans:
        raise ValueError("paths is empty.")
    return scans


def _scan(path: Path, files: list[Path], is_partitioned: bool) -> Scan:
    with _naming(title := repr(str(path))):
        frame = pl.scan_parquet(files, glob=False, hive_partitioning=is_partitioned)
        if is_partitioned:  # polars reads the folders above it too.
            frame = frame.drop([part.partition("=")[0] for part in path.parts if "=" in part], strict=False)
        frame = restore_orders(frame, files)
        return Scan(title, frame, frame.collect_schema().names(), frame.select(pl.len()).collect().item())


def restore_orders(frame: pl.LazyFrame, files: Sequence[Path]) -> pl.LazyFrame:
    """Make Enums of the ordered categories that pandas wrote, whose order polars alone would drop."""
    notes = json.loads(pl.read_parquet_metadata(files[0]).get("pandas", "{}"))
    types = frame.collect_schema()
    names = [
        name
        for column in notes.get("columns", ())
        if (column.get("metadata") or {}).get("ordered")
        and types.get(name := column.get("field_name")) == pl.Categorical
    ]
    if not names:
        return frame
    try:
        from pyarrow.parquet import ParquetFile
    except ImportError:
        warnings.warn(
            f"Reading the order of the categories in {list_names(names)} needs pyarrow.", stacklevel=2
        )
        return frame
    orders: dict[str, list[Sequence[Any]]] = {name: [] for name in names}
    for path in files:
        with ParquetFile(path) as file:
            for group in range(file.num_row_groups):
                rows = file.read_row_group(group, names)
                for name in rows.column_names:
                    if rows[name].null_count < len(rows):
                        orders[name].append(read_order(rows[name]) or ())
    joined = {name: join_orders(own) for name, own in orders.items() if own and all(own)}
    return frame.cast({name: pl.Enum(list(order)) for name, order in joined.items() if order})


def _list_files(path: Path) -> list[Path]:
    """In the order of the numbers in their names. Writers' own notes start with a dot or an underscore."""
    if path.is_file():
        return [path]
    if path.is_dir():
        found = [
            file
            for file in path.rglob("*")
            if not any(part.startswith((".", "_")) for part in file.relative_to(path).parts)
        ]
        found = [file for file in found if file.suffix.lower() in (".parquet", ".parq", ".pq", "")]
    else:
        found = list(map(Path, glob.glob(str(path), recursive=True)))
    if not (files := [file for file in found if file.is_file()]):
        raise FileNotFoundError(errno.ENOENT, "No Parquet file was found", str(path))
    return sorted(
        files, key=lambda file: [int(x) if i % 2 else x for i, x in enumerate(re.split(r"(\d+)", str(file)))]
    )


@contextmanager
def _naming(title: str) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"{title} cannot be read as Parquet: {str(error).splitlines()[0]}") from None
