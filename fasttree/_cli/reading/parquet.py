"""Parquet files, and a table that stays in them and is read a few columns or a batch of rows at a time."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import polars as pl

from fasttree._cli.messages import UserError, as_user_errors, progress
from fasttree._cli.reading.series import is_text
from fasttree._data.out_of_core.parquet import Scan, scan_parts
from fasttree._data.out_of_core.parquet_files import list_parts

# polars decodes a row group again for each block that cuts into it, so blocks are large.
BLOCK_CELLS = 8_000_000

# What is held at once, unless one column has more: up to 130 MB as float64.
BATCH_CELLS = 1 << 24
# Small beside a batch, so that little is decoded twice.
ROW_GROUP_ROWS = 1 << 16

Step: TypeAlias = Callable[[pl.Series], pl.Series]


class ParquetFiles:
    """The rows of one file after another's. Columns are matched by name, and take a type that suits all."""

    def __init__(self, scans: Sequence[Scan], mixes_text: bool = False) -> None:
        """With `mixes_text`, a column that is text in any file is text, whatever it is in the others."""
        self._scans, self._mixes_text = [scan for scan in scans if scan.n_rows] or scans[:1], mixes_text
        self._types: dict[str, pl.DataType] = {}
        self.names = list(dict.fromkeys(name for scan in self._scans for name in scan.names))
        self.n_rows = sum(scan.n_rows for scan in scans)

    @as_user_errors()
    def read(self, names: Sequence[str], start: int, stop: int) -> pl.DataFrame:
        for name in set(names).difference(self._types):
            self._types[name] = self._agree_on_type(name)
        parts = []
        for scan in self._scans:
            if start < scan.n_rows and stop > 0:
                part = scan.read(names, max(start, 0), min(stop, scan.n_rows))
                parts.append(pl.DataFrame([_convert(column, self._types[column.name]) for column in part]))
            start, stop = start - scan.n_rows, stop - scan.n_rows
        parts = parts or [pl.DataFrame(schema={name: self._types[name] for name in names})]
        return pl.concat(parts, rechunk=False)

    def blocks(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        step = BLOCK_CELLS // max(len(names), 1) + 1
        for start in range(0, max(self.n_rows, 1), step):
            yield self.read(names, start, start + step)

    def _agree_on_type(self, name: str) -> pl.DataType:
        for scan in self._scans:
            if name not in scan.schema:
                raise UserError(f"{scan.title} lacks the column {name!r}, which other files have.")
        types = [scan.schema[name] for scan in self._scans]
        if len(set(types)) == 1:
            return types[0]
        if self._mixes_text:
            return pl.String()
        # Where a column has no values, its type is whatever the file's writer guessed.
        titles = {
            own: scan.title
            for scan, own in zip(self._scans, types, strict=True)
            if scan.read([name], 0, scan.n_rows).to_series().count()
        }
        first, *others = titles or types[:1]
        for other in others:
            if _find_family(other) != _find_family(first):
                raise UserError(
                    f"column {name!r} holds {first} in {titles[first]} and {other} in {titles[other]}. "
                    "Give it one type."
                )
        if others and _find_family(first) == "text":
            return pl.String()
        empty = [pl.DataFrame(schema={"": own}) for own in (first, *others)]
        return pl.concat(empty, how="vertical_relaxed").dtypes[0]


@as_user_errors()
def scan_file(content: Path | bytes) -> Scan:
    return Scan(repr(str(content)) if isinstance(content, Path) else "the file", content, {})


@as_user_errors()
def scan_folder(folder: Path) -> list[Scan]:
    return scan_parts(list_parts(folder))


def _convert(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    if column.dtype != dtype and not column.count():
        return pl.Series(column.name, dtype=dtype).clear(len(column))
    try:
        return column.cast(dtype)
    except pl.exceptions.PolarsError as error:
        raise UserError(
            f"column {column.name!r} has values that do not fit {dtype}, its type in other files."
        ) from error


def _find_family(dtype: pl.DataType) -> object:
    """Types of one family convert to each other and keep their meaning."""
    if dtype.is_numeric():
        return "numbers"
    if is_text(dtype):
        return "text"
    if isinstance(dtype, pl.Date | pl.Datetime):
        return "timestamps", getattr(dtype, "time_zone", None)
    return "durations" if isinstance(dtype, pl.Duration) else dtype


@dataclass(frozen=True)
class DiskTable:
    """Its members mean what those of a polars frame do."""

    files: dict[str, ParquetFiles]  # By column. All have the same rows.
    steps: tuple[Step, ...] = ()  # Applied to whatever is read, so each must treat a cell by itself.
    is_kept: pl.Series | None = None

    @property
    def columns(self) -> list[str]:
        return list(self.files)

    @property
    def width(self) -> int:
        return len(self.files)

    @property
    def height(self) -> int:
        return self._n_on_disk if self.is_kept is None else int(self.is_kept.sum())

    @property
    def _n_on_disk(self) -> int:
        return next(iter(self.files.values())).n_rows

    def get_column(self, name: str) -> pl.Series:
        return self._read([name], 0, self._n_on_disk).to_series()

    def filter(self, mask: pl.Series) -> "DiskTable":
        if self.is_kept is not None:
            mask = self.is_kept.clone().scatter(self.is_kept.arg_true(), mask)
        return replace(self, is_kept=mask)

    def __iter__(self) -> Iterator[pl.Series]:
        for group in self.read_groups():
            yield from group

    def read_groups(self) -> Iterator[pl.DataFrame]:
        """Whole columns, as many at a time as fit in a batch."""
        step = max(BATCH_CELLS // max(self._n_on_disk, 1), 1)
        with progress("Checking", self.width, " columns") as show:
            for start in range(0, self.width, step):
                show(start)
                yield self._read(self.columns[start : start + step], 0, self._n_on_disk)

    def read_batches(self, action: str) -> Iterator[pl.DataFrame]:
        """At least one. Any may be empty."""
        step = max(BATCH_CELLS // self.width, 1)
        with progress(action, self._n_on_disk, " rows") as show:
            for start in range(0, max(self._n_on_disk, 1), step):
                show(start)
                yield self._read(self.columns, start, start + step)

    def _read(self, names: Sequence[str], start: int, stop: int) -> pl.DataFrame:
        by_files: dict[ParquetFiles, list[str]] = {}
        for name in names:
            by_files.setdefault(self.files[name], []).append(name)
        columns = {own.name: own for files, held in by_files.items() for own in files.read(held, start, stop)}
        rows = pl.DataFrame([columns[name] for name in names])
        if self.is_kept is not None:
            rows = rows.filter(self.is_kept[start:stop])
        for step in self.steps:
            rows = pl.DataFrame([step(column) for column in rows])
        return rows


Table: TypeAlias = pl.DataFrame | DiskTable


def select(table: Table, names: Iterable[str]) -> Table:
    if isinstance(table, DiskTable):
        return replace(table, files={name: table.files[name] for name in names})
    return pl.DataFrame([table.get_column(name) for name in names])


def map_cells(table: Table, step: Step) -> Table:
    if isinstance(table, DiskTable):
        return replace(table, steps=(*table.steps, step))
    return pl.DataFrame([step(column) for column in table])


def read_batches(table: Table, action: str) -> Iterable[pl.DataFrame]:
    return table.read_batches(action) if isinstance(table, DiskTable) else [table]


def collect(table: Table) -> pl.DataFrame:
    return pl.concat(table.read_batches("Reading"), rechunk=False) if isinstance(table, DiskTable) else table


def write_temporary(rows: pl.DataFrame, stack: ExitStack) -> Scan:
    """As a Parquet file that lasts as long as `stack`."""
    try:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fasttree-")), "rows.parquet")
        rows.write_parquet(path, compression="lz4", statistics=False, row_group_size=ROW_GROUP_ROWS)
    except (OSError, pl.exceptions.ComputeError) as error:  # The second is polars's for a full disk.
        raise UserError(
            f"cannot keep the large table in {tempfile.gettempdir()}: {str(error).splitlines()[0]}. "
            "Set TMPDIR to a folder with more room."
        ) from error
    return scan_file(path)
