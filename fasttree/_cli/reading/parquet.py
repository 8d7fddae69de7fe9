"""A Parquet file or a folder of them, whose columns keep their own types."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from fasttree._cli.messages import UserError, relaying_refusals
from fasttree._data.out_of_core.parquet import Scan, scan_parts
from fasttree._data.out_of_core.parquet_files import list_parts

# polars decodes a row group again for each block that cuts into it, so blocks are large.
BLOCK_CELLS = 8_000_000


class ParquetFiles:
    """The rows of one file after another's. Columns are matched by name, and take a type that suits all."""

    def __init__(self, scans: Sequence[Scan], mixes_text: bool = False) -> None:
        """With `mixes_text`, a column that is text in any file is text, whatever it is in the others."""
        self._scans, self._mixes_text = [scan for scan in scans if scan.n_rows] or scans[:1], mixes_text
        self._types: dict[str, pl.DataType] = {}
        self.names = list(dict.fromkeys(name for scan in self._scans for name in scan.names))
        self.n_rows = sum(scan.n_rows for scan in scans)

    @relaying_refusals()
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


def scan_file(content: Path | bytes) -> Scan:
    with relaying_refusals():
        return Scan(repr(str(content)) if isinstance(content, Path) else "the file", content, {})


@relaying_refusals()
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
    if isinstance(dtype, pl.String | pl.Categorical | pl.Enum):
        return "text"
    if isinstance(dtype, pl.Date | pl.Datetime):
        return "moments", getattr(dtype, "time_zone", None)
    return "durations" if isinstance(dtype, pl.Duration) else dtype
