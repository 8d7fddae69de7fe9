"""A local file of any format, which may be compressed, as column names and blocks of rows."""

import io
import lzma
import os
import stat
import sys
import zipfile
import zlib
from collections.abc import Iterator, Sequence, Set
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast

import polars as pl

from fasttree._cli.flags import STANDARD_STREAM
from fasttree._cli.messages import UserError, listed, note, progress
from fasttree._cli.reading.arff import ArffReader
from fasttree._cli.reading.csv import CsvReader, Lines
from fasttree._cli.reading.layout import ExpectedSchema, Layout, is_libsvm
from fasttree._cli.reading.options import TextOptions
from fasttree._cli.reading.parquet import ParquetFiles, scan_file, scan_folder
from fasttree._data.out_of_core.parquet_files import PARQUET_MAGIC
from fasttree._phrases import counted

if TYPE_CHECKING:
    from fasttree._cli.reading.libsvm import LibsvmReader, SparseBlock

FOREIGN_FORMATS = dict.fromkeys((".xlsx", ".xls", ".ods"), "a workbook")
FOREIGN_FORMATS |= dict.fromkeys((".json", ".jsonl", ".ndjson"), "JSON")

# Each module has an `open` that takes a file and a mode.
CODECS = {
    ".gz": "gzip",
    ".bz2": "bz2",
    ".xz": "lzma",
    ".zst": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
}
DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


class Source:
    def __init__(self, path: Path, options: TextOptions, expected: ExpectedSchema | None, stack: ExitStack):
        self.path, self._encoding, self.is_libsvm = path, options.encoding, False
        self.reader: ParquetFiles | ArffReader | CsvReader | LibsvmReader
        if path != STANDARD_STREAM and path.is_dir():
            self.reader = ParquetFiles(scan_folder(path))
        else:
            self._raw = sys.stdin.buffer if path == STANDARD_STREAM else stack.enter_context(path.open("rb"))
            self._fingerprint = _fingerprint(self._raw)
            content, suffix = _unpack(self._raw, path, stack)
            if suffix in FOREIGN_FORMATS:
                raise UserError(f"{path} is {FOREIGN_FORMATS[suffix]}. Save the table as CSV first.")
            if content.peek(len(PARQUET_MAGIC)).startswith(PARQUET_MAGIC):  # type: ignore[attr-defined]
                is_seekable = content is self._raw and path.is_file()
                self.reader = ParquetFiles([scan_file(path if is_seekable else content.read())])
            else:
                text = stack.enter_context(io.TextIOWrapper(content, options.encoding))
                if suffix == ".arff":
                    self.reader = ArffReader(text)
                elif is_libsvm((lines := Lines(text)).head, options, expected):
                    from fasttree._cli.reading import libsvm  # Only it needs to load SciPy.

                    self.reader, self.is_libsvm = libsvm.LibsvmReader(lines, options.skip_rows or 0), True
                else:
                    self.reader = CsvReader(lines, options, expected)
        if isinstance(self.reader, ParquetFiles) and options != TextOptions(missing=options.missing):
            note("Of the flags for text files, only --missing has an effect on a Parquet file.")
        reader = self.reader
        self.layout = Layout(reader.names) if isinstance(reader, ParquetFiles) else reader.layout
        self.weights = reader.weights if isinstance(reader, ArffReader) else None  # Of the latest block.

    def blocks(
        self, action: str, needed: Sequence[str], typed: Set[str], na_values: Sequence[str], target: str = ""
    ) -> Iterator[pl.DataFrame]:
        """At least one block of rows, empty ones included, under a progress bar that is titled `action`.

        It has at least the `needed` columns. The `typed` ones may come as numbers, and `na_values` null.
        """
        if isinstance(self.reader, ParquetFiles):
            return self._watch(self.reader.blocks(needed), action, self.reader.n_rows)
        assert isinstance(self.reader, ArffReader | CsvReader)
        return self._watch(self.reader.blocks(typed, na_values, target), action)

    def sparse_blocks(self, action: str, na_values: Sequence[str]) -> Iterator["SparseBlock"]:
        """The same for a libsvm file."""
        return self._watch(cast("LibsvmReader", self.reader).blocks(na_values), action)

    def _watch(self, blocks: Iterator[Any], action: str, n_rows: int | None = None) -> Iterator[Any]:
        counts_bytes = n_rows is None and self.path.is_file()
        total, unit = (self.path.stat().st_size, "B") if counts_bytes else (n_rows, " rows")
        n_done = 0
        with progress(action, total, unit) as show, _explain_read_errors(self.path, self._encoding):
            for block in blocks:
                if n_rows is None and _fingerprint(self._raw) != self._fingerprint:
                    raise UserError(f"{self.path} was cut short or changed while it was read.")
                yield block
                n_done += block.height
                show(self._raw.tell() if counts_bytes else n_done)


def note_weights(n_zero_weight: int) -> None:
    left_out = f" Left out {counted(n_zero_weight, 'row')} of weight 0." if n_zero_weight else ""
    note(f"Each row counts by the weight that the file gives it.{left_out}")


@contextmanager
def open_source(path: Path, options: TextOptions, expected: ExpectedSchema | None = None) -> Iterator[Source]:
    with ExitStack() as stack:
        with _explain_read_errors(path, options.encoding):
            source = Source(path, options, expected, stack)
        yield source


def _fingerprint(raw: IO[bytes]) -> tuple[int, int] | None:
    """What changes when a file is written to. A pipe has nothing of the kind."""
    status = os.fstat(raw.fileno())
    return (status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None


def _unpack(raw: IO[bytes], path: Path, stack: ExitStack) -> tuple[IO[bytes], str]:
    """The content, and the extension that it has without the compression."""
    suffix = path.suffix.lower()
    if suffix in CODECS:
        content = stack.enter_context(import_module(CODECS[suffix]).open(raw, "rb"))
        return content, Path(path.stem).suffix.lower()
    if suffix != ".zip":
        return raw, suffix
    archive = stack.enter_context(zipfile.ZipFile(raw))
    # macOS adds a folder of its own to the archives that it makes.
    names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX/" not in name]
    if len(names) != 1:
        raise UserError(f"{path} holds {counted(len(names), 'file')} ({listed(names)}). Unpack the table.")
    try:
        return stack.enter_context(archive.open(names[0])), Path(names[0]).suffix.lower()
    except RuntimeError as error:  # A password, or a method of compression that Python lacks.
        raise UserError(f"cannot unpack {path}: {error}.") from error


@contextmanager
def _explain_read_errors(path: Path, encoding: str) -> Iterator[None]:
    damage = (*DAMAGE, import_module(CODECS[".zst"]).ZstdError) if path.suffix.lower() == ".zst" else DAMAGE
    try:
        yield
    except BrokenPipeError:  # From a note, not from the file.
        raise
    except OSError as error:
        raise UserError(f"cannot read the local file {str(path)!r}: {error.strerror or error}.") from error
    except damage as error:
        raise UserError(f"{path} is damaged or incomplete: {error}.") from error
    except UnicodeError as error:
        raise UserError(
            f"{path} is neither Parquet nor {encoding} text. If it is text in another encoding, name that "
            "with --encoding: for example cp1252 (Western Windows), gbk (Chinese Windows) or utf-16."
        ) from error
