"""A file of any format as column names and blocks of rows."""

import io
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import polars as pl

from fasttree._cli.messages import UserError, note
from fasttree._cli.progress import progress
from fasttree._cli.reading.arff import ArffReader
from fasttree._cli.reading.cells import TextReader
from fasttree._cli.reading.files import STANDARD_INPUT, explaining_faults, open_stored, unpack
from fasttree._cli.reading.layout import Familiar, Layout
from fasttree._cli.reading.options import TextOptions
from fasttree._cli.reading.parquet import PARQUET_MAGIC, ParquetFiles, scan_file, scan_folder

SPREADSHEETS = (".xlsx", ".xls", ".ods")
JSON_FILES = (".json", ".jsonl", ".ndjson")


class Source:
    def __init__(self, path: Path, options: TextOptions, familiar: Familiar | None, stack: ExitStack) -> None:
        self.path, self._encoding = path, options.encoding
        self.reader = self._open(options, familiar, stack)
        if not isinstance(self.reader, ParquetFiles):
            self.layout = self.reader.layout
            return
        self.layout = Layout(self.reader.names)
        if options != TextOptions(missing=options.missing):
            note("Of the flags for text files, only --missing has an effect on a Parquet file.")

    def _open(
        self, options: TextOptions, familiar: Familiar | None, stack: ExitStack
    ) -> ParquetFiles | ArffReader | TextReader:
        path = self.path
        if path != STANDARD_INPUT and path.is_dir():
            return ParquetFiles(scan_folder(path))
        self._stored = open_stored(path, stack)
        content, suffix = unpack(self._stored, path, stack)
        if suffix in SPREADSHEETS:
            raise UserError(f"{path} is a workbook. Save the sheet as CSV first.")
        if suffix in JSON_FILES:
            raise UserError(f"{path} is JSON. Save the table as CSV or Parquet first.")
        if content.peek(len(PARQUET_MAGIC)).startswith(PARQUET_MAGIC):  # type: ignore[attr-defined]
            is_seekable = content is self._stored and path.is_file()
            return ParquetFiles([scan_file(path if is_seekable else content.read())])
        text = stack.enter_context(io.TextIOWrapper(content, options.encoding))
        return ArffReader(text) if suffix == ".arff" else TextReader(text, options, familiar)

    def blocks(
        self, action: str, needed: Sequence[str], typed: Collection[str], marks: Sequence[str]
    ) -> Iterator[pl.DataFrame]:
        """At least one block of rows, empty ones included, under a progress bar that is titled `action`.

        It has at least the `needed` columns. The `typed` ones need not stay text, and `marks` may be nulls.
        """
        if isinstance(self.reader, ParquetFiles):
            n_rows, blocks = self.reader.n_rows, self.reader.blocks(needed)
        else:
            n_rows, blocks = None, self.reader.blocks(typed, marks)
        counts_bytes = n_rows is None and self.path.is_file()
        total, unit = (self.path.stat().st_size, "B") if counts_bytes else (n_rows, " rows")
        n_done = 0
        with progress(action, total, unit) as show, explaining_faults(self.path, self._encoding):
            for block in blocks:
                yield block
                n_done += block.height
                show(self._stored.tell() if counts_bytes else n_done)


@contextmanager
def open_source(path: Path, options: TextOptions, familiar: Familiar | None = None) -> Iterator[Source]:
    with ExitStack() as stack:
        with explaining_faults(path, options.encoding):
            source = Source(path, options, familiar, stack)
        yield source
