"""Reading a local CSV, TSV or Parquet file."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from fasttree._cli.messages import UserError, counted, flag, note
from fasttree._cli.reading.cells import read_cells
from fasttree._cli.reading.columns import type_columns
from fasttree._cli.reading.layout import find_layout
from fasttree._cli.reading.names import find_column, find_columns
from fasttree._cli.reading.options import TextOptions

PARQUET_MAGIC = b"PAR1"


@dataclass(frozen=True)
class Roles:
    """What the user wants done with which columns."""

    target: str
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()

    def resolve(self, names: Sequence[str]) -> "Roles":
        """The same roles under the names that the file uses."""
        target = find_column(self.target, names, "--target")
        drop = find_columns(self.drop, names, "--drop")
        if target in drop:
            raise UserError(f"--drop: {target!r} is the target.")
        for name in names:
            if name.startswith("^") and name.endswith("$") and name not in drop:
                raise UserError(f"polars takes the column name {name!r} for a pattern. Rename or --drop it.")
        categorical = find_columns(self.categorical, names, "--categorical")
        return Roles(target, drop, [name for name in categorical if name not in drop])


def read_table(path: Path, roles: Roles, options: TextOptions) -> tuple[pl.DataFrame, Roles]:
    """The file's typed columns, less the dropped ones, and the roles under the file's own names."""
    content = _load(path, options.encoding)
    if isinstance(content, str):
        return _read_text(content, roles, options)
    if options != TextOptions():
        note("The flags for text files have no effect on a Parquet file.")
    return _read_parquet(content, roles)


def _load(path: Path, encoding: str) -> str | bytes:
    """The bytes of a Parquet file, or the text of any other."""
    # polars is never given the path: it would fetch a URL and expand a glob.
    try:
        with path.open("rb") as file:
            if file.peek(len(PARQUET_MAGIC)).startswith(PARQUET_MAGIC):
                return file.read()
            with io.TextIOWrapper(file, encoding) as text:
                return text.read().removeprefix("\N{BYTE ORDER MARK}")
    except OSError as error:
        raise UserError(f"cannot read the local file {str(path)!r}: {error.strerror}.") from error
    except UnicodeError as error:
        raise UserError(
            f"{path} is neither Parquet nor {encoding} text. If it is CSV in another encoding, name that "
            "with --encoding: for example cp1252 (Western Windows), gbk (Chinese Windows) or utf-16."
        ) from error


def _read_text(text: str, roles: Roles, options: TextOptions) -> tuple[pl.DataFrame, Roles]:
    layout = find_layout(text, options)
    cells = read_cells(text, layout, options.missing_marks)
    roles = roles.resolve(cells.columns)
    kept = pl.DataFrame([column for column in cells if column.name not in roles.drop])
    table = type_columns(kept, layout, options, roles.categorical)
    filled = table.filter(pl.any_horizontal(pl.all().is_not_null()))
    if filled.height < table.height:
        note(f"Left out {counted(table.height - filled.height, 'empty row')}.")
    return filled, roles


def _read_parquet(content: bytes, roles: Roles) -> tuple[pl.DataFrame, Roles]:
    try:
        table = pl.read_parquet(io.BytesIO(content))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise UserError(f"the Parquet file is damaged or incomplete: {error}") from error
    roles = roles.resolve(table.columns)
    columns = []
    for column in table:
        if column.name in roles.drop:
            continue
        if column.dtype.is_nested() or column.dtype == pl.Binary:
            raise UserError(
                f"column {column.name!r} holds {column.dtype}, which a tree cannot split. "
                f"Leave it out with {flag('--drop', column.name)}."
            )
        if column.dtype.is_float():
            column = column.fill_nan(None)
        columns.append(column.cast(pl.String) if column.name in roles.categorical else column)
    return pl.DataFrame(columns), roles
