"""Which files make up a Parquet table, and the columns that the names of their folders give."""

import errno
import glob
import os
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import polars as pl

PARQUET_MAGIC = b"PAR1"
# A file so named is a part whatever it holds, so that a damaged one is reported and not skipped.
PART_NAME = re.compile(
    r"^[^.]*$|\.(parquet|parq|pq)(\.(snappy|gz|gzip|zstd?|lz4|brotli))?$|[-.]c\d{3}$", re.IGNORECASE
)
# These keep dead files beside live ones, and a log that tells which is which.
LOGS = {
    "Delta Lake": "_delta_log",
    "Apache Iceberg": "metadata/[v0-9]*.metadata.json*",
    "Apache Hudi": ".hoodie",
}
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# Two digits, as in month=01, are a number. Longer ones that start with a zero are a code.
PARTITION_TYPES: dict[str, Any] = {
    r"-?([1-9]\d*|0\d?)": lambda cells: cells.cast(pl.Int64, strict=False),
    r"-?([1-9]\d{0,14}|0)(\.\d+)?([eE][-+]?\d+)?": lambda cells: cells.cast(pl.Float64, strict=False),
    r"(?i:true|false)": lambda cells: cells.str.to_lowercase() == "true",
    r"\d{4}-\d\d-\d\d": lambda cells: cells.str.to_date("%F", strict=False),
    r"\d{4}-\d\d-\d\d[T ][\d:.]+": lambda cells: _read_moments(cells, ""),
    r"\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[-+][\d:]+)": lambda cells: _read_moments(cells, "%#z"),
}


class Part(NamedTuple):
    path: Path
    keys: dict[str, str | None]  # From the folders between the table's own and the file.


def list_parts(paths: Any) -> list[Part]:
    """From a file, a folder, a pattern, or a list of them."""
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not listed:
        raise ValueError("paths is empty.")
    return [part for path in listed for part in _list_one(Path(path))]


def would_be_part(path: Path, folder: Path) -> bool:
    """Whether its name alone would put a new file in the folder's table."""
    path, folder = Path(os.path.realpath(path)), Path(os.path.realpath(folder))
    is_inside = folder in path.parents and not _is_hidden(path, folder)
    return is_inside and bool(PART_NAME.search(path.name))


def type_partitions(parts: Sequence[Part]) -> list[dict[str, pl.Series]]:
    """Each part's keys as columns of one row. A key is text unless another type keeps its values apart."""
    columns = {}
    for name in dict.fromkeys(name for part in parts for name in part.keys):
        cells = columns[name] = pl.Series(name, [part.keys.get(name) for part in parts], pl.String)
        for form, convert in PARTITION_TYPES.items():
            if cells.count() and cells.str.contains(f"^({form})$").all():
                typed = convert(cells)
                if typed.count() == cells.count() and typed.n_unique() == cells.n_unique():
                    columns[name] = typed
                break
    return [{name: columns[name].slice(row, 1) for name in part.keys} for row, part in enumerate(parts)]


def _read_moments(cells: pl.Series, zone: str) -> pl.Series:
    return cells.str.replace("T", " ").str.to_datetime(f"%F %T%.f{zone}", time_unit="us", strict=False)


def _list_one(path: Path) -> list[Part]:
    if path.is_file():
        return [Part(path, {})]
    root, matches = path, [path]
    if not path.is_dir():
        root = Path(*takewhile(lambda name: glob.escape(name) == name, path.parts))
        matches = list(map(Path, glob.glob(str(path), recursive=True)))
        if not _is_hidden(path, root):  # A pattern may ask for such names.
            matches = [match for match in matches if not _is_hidden(match, root)]
    entered: set[Path] = set()
    files = {file for match in sorted(matches) for file in _walk(match, root.resolve(), entered)}
    _refuse_logs(entered | {folder.resolve() for folder in {file.parent for file in files}})
    if not files:
        raise FileNotFoundError(errno.ENOENT, "No Parquet file was found", str(path))
    return [Part(file, _read_keys(file.parent.relative_to(root))) for file in sorted(files, key=_by_numbers)]


def _walk(path: Path, root: Path, entered: set[Path]) -> Iterator[Path]:
    """Links are followed, but no folder is entered twice."""
    pending = [path]
    while pending:
        path = pending.pop()
        if not path.is_dir():
            if PART_NAME.search(path.name) or (path.is_file() and _starts_as_parquet(path)):
                yield path
            continue
        real = path.resolve()
        is_alias = path.is_symlink() and (root in real.parents or real in root.parents)
        if not (is_alias or real in entered):
            entered.add(real)
            pending += [entry for entry in path.iterdir() if not _is_hidden(entry, path)]


def _starts_as_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(PARQUET_MAGIC)) == PARQUET_MAGIC


def _is_hidden(path: Path, root: Path) -> bool:
    """Writers' own notes start with a dot or an underscore. So may a partition's key."""
    names = path.relative_to(root).parts
    return any(name.startswith(".") or (name.startswith("_") and "=" not in name) for name in names)


def _refuse_logs(folders: set[Path]) -> None:
    for folder in sorted({above for own in folders for above in (own, *own.parents)}):
        for kind, log in LOGS.items():
            if glob.glob(log, root_dir=folder):
                raise ValueError(
                    f"{str(folder)!r} is a table of {kind}, whose files may hold rows that were deleted or "
                    "replaced. Read it with a library for that format, and save its rows as plain Parquet."
                )


def _read_keys(folder: Path) -> dict[str, str | None]:
    pairs = (name.split("=", 1) for name in folder.parts if "=" in name[1:])
    return {unquote(key): None if value in ("", NULL_PARTITION) else unquote(value) for key, value in pairs}


def _by_numbers(file: Path) -> tuple[list[int | str], Path]:
    """So that part-10 follows part-9."""
    return [int(x) if i % 2 else x for i, x in enumerate(re.split(r"(\d+)", str(file)))], file
