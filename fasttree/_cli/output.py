"""Writing results: output files, aligned text, JSON, and tables that come a block at a time."""

import json
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from fasttree._cli.flags import STANDARD_STREAM
from fasttree._cli.messages import UserError, clear_bars
from fasttree._cli.reading.series import as_text, is_text
from fasttree._cli.reading.source import CODECS
from fasttree._data.out_of_core.parquet_files import list_parts, would_be_part
from fasttree._files import check_not_input, check_writable, is_stream, open_atomically

SEPARATORS = {".csv": ",", ".tsv": "\t"}
PARQUET = ".parquet"
# What a spreadsheet would compute. It does not compute a signed number, nor a sign that stands alone.
FORMULA = r"^(\s*[-+=@\u{ff0b}\u{ff0d}\u{ff1d}\u{ff20}]|[\t\r])"
HARMLESS = r"^\s*[-+](\p{Sc}?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?%?)?$"


def check_output(flag: str, path: Path, inputs: Sequence[Path | None]) -> None:
    if path == STANDARD_STREAM:
        raise UserError(f"{flag} takes the name of a file. Without the flag, results go to standard output.")
    with writing(flag, path):
        check_writable(path)
        for source in filter(None, inputs):
            check_not_input(path, _list_files(source))
            if source.is_dir() and would_be_part(path, source):
                raise UserError(f"{flag}: {path} would be read as a part of {source}. Write it elsewhere.")


def _list_files(source: Path) -> Sequence[Path | int]:
    with suppress(OSError, ValueError):  # The reader will say what is wrong with it.
        if source == STANDARD_STREAM:
            return [sys.stdin.fileno()]
        if source.is_dir():
            return [part.path for part in list_parts(source)]
    return [source]


@contextmanager
def writing(flag: str, path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UserError(f"{flag}: cannot write {path}: {error.strerror or error}.") from error
    except (ValueError, ImportError) as error:
        raise UserError(f"{flag}: {error}") from error


def print_json(result: Any) -> None:
    # The second pass makes null of infinity and NaN, which JSON lacks.
    plain = json.loads(json.dumps(result, default=str), parse_constant=lambda name: None)
    print(json.dumps(plain, indent=2))


def show_score(score: float | None) -> str:
    return "undefined" if score is None else f"{score:z.4f}"


def check_table_name(path: Path) -> None:
    if not (is_stream(path) or path.suffix.lower() == PARQUET or _text_suffix(path) in SEPARATORS):
        raise UserError(
            f"--output: {path} must end in .csv, .tsv or .parquet. The first two may be followed by "
            f"{', '.join(CODECS)}."
        )


def save_table(blocks: Iterable[pl.DataFrame], path: Path) -> None:
    suffix, separator = path.suffix.lower(), SEPARATORS.get(_text_suffix(path), ",")
    with open_atomically(path) as file:
        if suffix == PARQUET:
            _write_parquet(blocks, file, path)
        elif suffix in CODECS:
            with import_module(CODECS[suffix]).open(file, "wb") as packed:
                write_csv(blocks, packed, separator)
        else:
            write_csv(blocks, file, separator)


def print_json_rows(blocks: Iterable[pl.DataFrame]) -> None:
    """One array, with a row on each line."""
    before = b"[\n"
    for block in blocks:
        if block.height:
            rows = pl.DataFrame(
                [_as_cells(column) if column.dtype == pl.Binary else column for column in block]
            )
            clear_bars()
            sys.stdout.buffer.write(before + rows.write_ndjson().rstrip().replace("\n", ",\n").encode())
            before = b",\n"
    sys.stdout.buffer.write(b"[]\n" if before.startswith(b"[") else b"\n]\n")


def _text_suffix(path: Path) -> str:
    return (Path(path.stem) if path.suffix.lower() in CODECS else path).suffix.lower()


def write_csv(blocks: Iterable[pl.DataFrame], file: BinaryIO, separator: str = ",") -> None:
    """Always UTF-8, whatever the terminal's encoding."""
    for index, block in enumerate(blocks):
        cells = pl.DataFrame([_as_cells(column) for column in block])
        if index == 0:
            # As a row of cells, since two names may become one once they are escaped.
            header = pl.DataFrame([_keep_as_text(pl.Series(block.columns)).to_list()], orient="row")
            file.write(header.write_csv(separator=separator, include_header=False).encode())
        text = cells.write_csv(separator=separator, include_header=False)
        if file.isatty():
            clear_bars()
        file.write(text.encode())


def _as_cells(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        raise UserError(
            f"--keep: column {column.name!r} holds {column.dtype}, which needs a .parquet output."
        )
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if is_text(column.dtype) or column.dtype == pl.Duration:
        return _keep_as_text(as_text(column))
    return column


def _keep_as_text(cells: pl.Series) -> pl.Series:
    """An apostrophe in front stops a spreadsheet from computing a cell."""
    is_formula = cells.str.contains(FORMULA)
    if not is_formula.any():
        return cells
    is_formula &= ~cells.str.contains(HARMLESS)
    return ("'" + cells).zip_with(is_formula.fill_null(False), cells).alias(cells.name)


def _write_parquet(blocks: Iterable[pl.DataFrame], file: BinaryIO, path: Path) -> None:
    """polars cannot append to a Parquet file, but it can stream several into one."""
    # Beside the output, because the system's folder for temporary files may be held in memory.
    with tempfile.TemporaryDirectory(
        prefix=".fasttree-", dir=None if is_stream(path) else path.parent
    ) as folder:
        parts = []
        try:
            for index, block in enumerate(blocks):
                parts.append(Path(folder, f"{index}{PARQUET}").resolve())
                block.write_parquet(parts[-1], compression="lz4", statistics=False)
            pl.scan_parquet(parts, glob=False, hive_partitioning=False).sink_parquet(file)
        except pl.exceptions.ComputeError as error:  # How polars reports a full disk.
            raise OSError(str(error).splitlines()[0]) from error
