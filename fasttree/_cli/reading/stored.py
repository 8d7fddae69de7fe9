"""A table that stays on disk, and is read a few columns or a batch of rows at a time."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import polars as pl

from fasttree._cli.messages import UserError
from fasttree._cli.progress import progress
from fasttree._cli.reading.parquet import ParquetFiles, scan_file
from fasttree._data.out_of_core.parquet import Scan

# What is held at once, unless one column has more: up to 130 MB as float64.
BATCH_CELLS = 1 << 24
# Small beside a batch, so that little is decoded twice.
ROW_GROUP_ROWS = 1 << 16

Step: TypeAlias = Callable[[pl.Series], pl.Series]


@dataclass(frozen=True)
class StoredTable:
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
        return self._n_stored if self.is_kept is None else int(self.is_kept.sum())

    @property
    def _n_stored(self) -> int:
        return next(iter(self.files.values())).n_rows

    def get_column(self, name: str) -> pl.Series:
        return self._read([name], 0, self._n_stored).to_series()

    def filter(self, mask: pl.Series) -> "StoredTable":
        if self.is_kept is not None:
            mask = self.is_kept.clone().scatter(self.is_kept.arg_true(), mask)
        return replace(self, is_kept=mask)

    def __iter__(self) -> Iterator[pl.Series]:
        for group in self.read_groups():
            yield from group

    def read_groups(self) -> Iterator[pl.DataFrame]:
        """Whole columns, as many at a time as fit in a batch."""
        step = max(BATCH_CELLS // max(self._n_stored, 1), 1)
        with progress("Checking", self.width, " columns") as show:
            for start in range(0, self.width, step):
                show(start)
                yield self._read(self.columns[start : start + step], 0, self._n_stored)

    def read_batches(self, action: str) -> Iterator[pl.DataFrame]:
        """At least one. Any may be empty."""
        step = max(BATCH_CELLS // self.width, 1)
        with progress(action, self._n_stored, " rows") as show:
            for start in range(0, max(self._n_stored, 1), step):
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


Table: TypeAlias = pl.DataFrame | StoredTable


def select(table: Table, names: Iterable[str]) -> Table:
    if isinstance(table, StoredTable):
        return replace(table, files={name: table.files[name] for name in names})
    return pl.DataFrame([table.get_column(name) for name in names])


def map_cells(table: Table, step: Step) -> Table:
    if isinstance(table, StoredTable):
        return replace(table, steps=(*table.steps, step))
    return pl.DataFrame([step(column) for column in table])


def read_batches(table: Table, action: str) -> Iterable[pl.DataFrame]:
    return table.read_batches(action) if isinstance(table, StoredTable) else [table]


def hold(table: Table) -> pl.DataFrame:
    return pl.concat(read_batches(table, "Reading"), rechunk=False)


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
