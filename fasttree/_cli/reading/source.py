"""A file of any format as column names and blocks of rows."""

import io
import sys
from collections.abc import Iterator, Sequence, Set
from contextlib import ExitStack, contextmanager
from pathlib import Path

import polars as pl

from fasttree._cli.messages import UserError, note
from fasttree._cli.progress import progress
from fasttree._cli.reading.arff import ArffReader
from fasttree._cli.reading.cells import TextReader
from fasttree._cli.reading.files import STANDARD_INPUT, explaining_faults, fingerprint, unpack
from fasttree._cli.reading.layout import ExpectedSchema, Layout
from fasttree._cli.reading.options import TextOptions
from fasttree._cli.reading.parquet import ParquetFiles, scan_file, scan_folder
from fasttree._data.out_of_core.parquet_files import PARQUET_MAGIC
from fasttree._phrases import counted

FOREIGN_FORMATS = dict.fromkeys((".xlsx", ".xls", ".ods"), "a workbook")
FOREIGN_FORMATS |= dict.fromkeys((".json", ".jsonl", ".ndjson"), "JSON")


class Source:
    def __init__(self, path: Path, options: TextOptions, expected: ExpectedSchema | None, stack: ExitStack):
        self.path, self._encoding = path, options.encoding
        self.reader: ParquetFiles | ArffReader | TextReader
        if path != STANDARD_INPUT and path.is_dir():
            self.reader = ParquetFiles(scan_folder(path))
        else:
            self._stored = (
                sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
            )
            self._fingerprint = fingerprint(self._stored)
            content, suffix = unpack(self._stored, path, stack)
            if suffix in FOREIGN_FORMATS:
                raise UserError(f"{path} is {FOREIGN_FORMATS[suffix]}. Save the table as CSV first.")
            if content.peek(len(PARQUET_MAGIC)).startswith(PARQUET_MAGIC):  # type: ignore[attr-defined]
                is_seekable = content is self._stored and path.is_file()
                self.reader = ParquetFiles([scan_file(path if is_seekable else content.read())])
            else:
                text = stack.enter_context(io.TextIOWrapper(content, options.encoding))
                self.reader = ArffReader(text) if suffix == ".arff" else TextReader(text, options, expected)
        if isinstance(self.reader, ParquetFiles) and options != TextOptions(missing=options.missing):
            note("Of the flags for text files, only --missing has an effect on a Parquet file.")
        reader = self.reader
        self.layout = Layout(reader.names) if isinstance(reader, ParquetFiles) else reader.layout
        self.weights = reader.weights if isinstance(reader, ArffReader) else None  # Of the latest block.

    def blocks(
        self, action: str, needed: Sequence[str], typed: Set[str], marks: Sequence[str], target: str = ""
    ) -> Iterator[pl.DataFrame]:
        """At least one block of rows, empty ones included, under a progress bar that is titled `action`.

        It has at least the `needed` columns. The `typed` ones need not stay text, and `marks` may be nulls.
        """
        if isinstance(self.reader, ParquetFiles):
            n_rows, blocks = self.reader.n_rows, self.reader.blocks(needed)
        else:
            n_rows, blocks = None, self.reader.blocks(typed, marks, target)
        counts_bytes = n_rows is None and self.path.is_file()
        total, unit = (self.path.stat().st_size, "B") if counts_bytes else (n_rows, " rows")
        n_done = 0
        with progress(action, total, unit) as show, explaining_faults(self.path, self._encoding):
            for block in blocks:
                if n_rows is None and fingerprint(self._stored) != self._fingerprint:
                    raise UserError(f"{self.path} was cut short or changed while it was read.")
                yield block
                n_done += block.height
                show(self._stored.tell() if counts_bytes else n_done)


def note_weights(n_weightless: int) -> None:
    left_out = f" Left out {counted(n_weightless, 'row')} of weight 0." if n_weightless else ""
    note(f"Each row counts by the weight that the file gives it.{left_out}")


@contextmanager
def open_source(path: Path, options: TextOptions, expected: ExpectedSchema | None = None) -> Iterator[Source]:
    with ExitStack() as stack:
        with explaining_faults(path, options.encoding):
            source = Source(path, options, expected, stack)
        yield source
