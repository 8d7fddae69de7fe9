"""A file of any format as column names and blocks of rows."""

import io
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Protocol

import polars as pl

from fasttree._cli.messages import UserError, note
from fasttree._cli.progress import progress
from fasttree._cli.reading.arff import ArffReader
from fasttree._cli.reading.cells import TextReader
from fasttree._cli.reading.files import explaining_faults, open_stored, unpack
from fasttree._cli.reading.layout import Familiar, Layout
from fasttree._cli.reading.options import TextOptions
from fasttree._cli.reading.parquet import PARQUET_MAGIC, ParquetReader

SPREADSHEETS = (".xlsx", ".xls", ".ods")


class Reader(Protocol):
    layout: Layout

    def blocks(self, typed: Collection[str], marks: Sequence[str]) -> Iterator[pl.DataFrame]:
        """At least one block. The `typed` columns need not stay text, and `marks` may become nulls."""


class Source:
    def __init__(self, path: Path, options: TextOptions, familiar: Familiar | None, stack: ExitStack) -> None:
        self.path, self._encoding = path, options.encoding
        self._stored = open_stored(path, stack)
        content, suffix = unpack(self._stored, path, stack)
        if suffix in SPREADSHEETS:
            raise UserError(f"{path} is a workbook. Save the sheet as CSV first.")
        self._reader: Reader
        if content.peek(len(PARQUET_MAGIC)).startswith(PARQUET_MAGIC):  # type: ignore[attr-defined]
            if options != TextOptions(missing=options.missing):
                note("Of the flags for text files, only --missing has an effect on a Parquet file.")
            self._reader = ParquetReader(
                path if content is self._stored and path.is_file() else content.read()
            )
        else:
            text = stack.enter_context(io.TextIOWrapper(content, options.encoding))
            self._reader = ArffReader(text) if suffix == ".arff" else TextReader(text, options, familiar)
        self.layout = self._reader.layout

    def blocks(self, action: str, typed: Collection[str], marks: Sequence[str]) -> Iterator[pl.DataFrame]:
        """The rows, empty ones included, under a progress bar that is titled with `action`."""
        n_rows = self._reader.n_rows if isinstance(self._reader, ParquetReader) else None
        counts_bytes = n_rows is None and self.path.is_file()
        total, unit = (self.path.stat().st_size, "B") if counts_bytes else (n_rows, " rows")
        n_done = 0
        with progress(action, total, unit) as show, explaining_faults(self.path, self._encoding):
            for block in self._reader.blocks(typed, marks):
                yield block
                n_done += block.height
                show(self._stored.tell() if counts_bytes else n_done)


@contextmanager
def open_source(path: Path, options: TextOptions, familiar: Familiar | None = None) -> Iterator[Source]:
    with ExitStack() as stack:
        with explaining_faults(path, options.encoding):
            source = Source(path, options, familiar, stack)
        yield source
