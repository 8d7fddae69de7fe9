"""Weka's ARFF files, parsed by liac-arff. A nominal attribute becomes an enum, in its declared order."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, TextIO

import polars as pl

from fasttree._cli.messages import UserError, quoted
from fasttree._cli.reading.layout import Layout

BLOCK_CELLS = 500_000
ATTRIBUTE = re.compile(r"""@attribute\s+('.*?(?<!\\)'|".*?(?<!\\)"|[^\s{]+)\s*(.*)""", re.IGNORECASE)
NUMERIC_TYPE = re.compile(r"(numeric|real|integer)\b", re.IGNORECASE)
DATE_TYPE = re.compile(r"""date\b\s*(?:"(.*)"|'(.*)'|([^\s%]*))""", re.IGNORECASE)
DEFAULT_DATE_PATTERN = "yyyy-MM-dd'T'HH:mm:ss"
# The fields of Java's date patterns, each before any that it starts with.
DATE_FIELDS = {
    "yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "dd": "%d",
    "HH": "%H", "mm": "%M", "ss": "%S", "SSS": "%3f", "'": "",
}  # fmt: skip


class ArffReader:
    def __init__(self, text: TextIO) -> None:
        import arff

        self._line_number, self._line = 0, ""
        self._date_patterns: dict[str, str] = {}
        with self._explaining_faults():
            content = arff.load(self._lines(text), return_type=arff.DENSE_GEN)
        self._rows: Iterator[list[Any]] = content["data"]
        self._types: dict[str, str | list[str | None]] = dict(content["attributes"])
        self.layout = Layout(list(self._types))

    def blocks(self, typed: Collection[str], marks: Sequence[str]) -> Iterator[pl.DataFrame]:
        step, first_row = BLOCK_CELLS // len(self._types) + 1, 1
        while True:
            with self._explaining_faults():
                rows = list(islice(self._rows, step))
            yield pl.DataFrame(
                self._type_column(name, [row[position] for row in rows], first_row)
                for position, name in enumerate(self._types)
            )
            if len(rows) < step:
                return
            first_row += step

    def _type_column(self, name: str, values: list[Any], first_row: int) -> pl.Series:
        declared = self._types[name]
        if declared == "NUMERIC":
            return pl.Series(name, values, pl.Float64)
        cells = pl.Series(name, values, pl.String)
        if isinstance(declared, list):
            levels = [level for level in dict.fromkeys(declared) if level is not None]
            return cells.cast(pl.Enum(pl.Series(levels, dtype=pl.String)))
        return self._read_dates(cells, first_row) if name in self._date_patterns else cells

    def _read_dates(self, cells: pl.Series, first_row: int) -> pl.Series:
        pattern = self._date_patterns[cells.name]
        format = re.sub("|".join(DATE_FIELDS), lambda field: DATE_FIELDS[field[0]], pattern)
        try:
            dates = cells.str.strptime(pl.Datetime("us") if "%H" in format else pl.Date, format, strict=False)
        except pl.exceptions.PolarsError as error:
            raise UserError(f"column {cells.name!r} has the unsupported date pattern {pattern!r}.") from error
        for index in (dates.is_null() & cells.is_not_null()).arg_true():
            raise UserError(
                f"column {cells.name!r} holds dates like {pattern}, but data row {first_row + index} has "
                f"{quoted(cells[index])}."
            )
        return dates

    def _lines(self, text: TextIO) -> Iterator[str]:
        for self._line_number, line in enumerate(text, 1):
            self._line = line.removeprefix("\N{BYTE ORDER MARK}").strip()
            yield self._plain_declaration(self._line) if self._line.startswith("@") else self._line

    def _plain_declaration(self, line: str) -> str:
        """Weka takes ranges, dates, tabs and closing comments. liac-arff does not, and truncates integers."""
        if line.lower().startswith("@relation"):
            return "@relation table"
        if not (attribute := ATTRIBUTE.match(line)):
            return line
        name, declared = attribute.groups()
        if NUMERIC_TYPE.match(declared):
            declared = "numeric"
        elif date := DATE_TYPE.match(declared):
            self._date_patterns[name.strip("'\"")] = "".join(date.groups("")) or DEFAULT_DATE_PATTERN
            declared = "string"
        elif declared.startswith("{"):
            declared = declared[: declared.rfind("}") + 1]
        else:
            declared = declared.partition("%")[0]
        return f"@attribute {name} {declared}"

    @contextmanager
    def _explaining_faults(self) -> Iterator[None]:
        import arff

        causes = {
            arff.BadNumericalValue: "has a word in a numeric column",
            arff.BadNominalValue: "has a value that its attribute does not declare",
            arff.BadDataFormat: "does not have one value for each attribute",
            arff.BadAttributeName: "repeats the name of an attribute",
            arff.BadAttributeType: "declares a type other than numeric, nominal, string or date",
        }
        try:
            yield
        except UnicodeError:
            raise
        except (arff.ArffException, ValueError, IndexError) as error:
            cause = causes.get(type(error), "is not valid ARFF")
            raise UserError(f"line {self._line_number} {cause}: {quoted(self._line)}.") from error
