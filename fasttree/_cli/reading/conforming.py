"""Giving the cells of a new file the types that a model's columns had in training."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from fasttree._cli.messages import UserError, flag, note
from fasttree._cli.reading import kinds
from fasttree._cli.reading.categories import CategoryMatcher
from fasttree._cli.reading.distinct import Distinct
from fasttree._cli.reading.kinds import BOOLEAN, DATE, NUMBER, TIME, Kind, Readings
from fasttree._cli.reading.layout import Layout
from fasttree._cli.reading.numbers import without_nan
from fasttree._cli.reading.options import CsvDialect, TextOptions
from fasttree._cli.reading.table import without_marks
from fasttree._data.schema import ColumnType
from fasttree._data.spellings import MISSING_MARKS

KINDS = {"number": NUMBER, "boolean": BOOLEAN, "date": DATE, "datetime": DATE, "time": TIME}


@dataclass
class _Values:
    kind: Kind | None  # `None` for durations, which text cannot hold.
    trained_way: str | None
    marks: Sequence[str]
    way: str | None = None  # Set by the first block in which it matters, and then kept.


class Conformer:
    def __init__(self, layout: Layout, options: TextOptions, dialect: CsvDialect, target: str | None) -> None:
        self._layout, self._options, self._dialect, self._target = layout, options, dialect, target
        self._values: dict[str, _Values] = {}
        self.numbers: set[str] = set()
        self.matchers: dict[str, CategoryMatcher] = {}
        self._shown: dict[Kind, set[str]] = {kind: set() for kind in KINDS.values()}

    def expect(self, name: str, trained: ColumnType, trained_name: str | None) -> None:
        way = self._dialect.ways.get(trained_name or "")
        if trained.kind == "category":
            is_exact = self._layout.separator is None and self._dialect.separator is None
            self.matchers[name] = CategoryMatcher(trained.levels, self._options, way, is_exact)
        else:
            marks = [*self._options.missing_marks, *(MISSING_MARKS if trained.is_text else ())]
            self._values[name] = _Values(KINDS.get(trained.kind), way, marks)
            self.numbers.update([name] * (trained.kind == "number"))

    def conform(self, cells: pl.DataFrame, first_row: int, remarks: Sequence[str]) -> dict[str, pl.Series]:
        """The expected columns of one block. `remarks` are missing where they do not fit."""
        columns = {column.name: column for column in cells}
        for name in (*self._values, *self.matchers):
            if columns[name].dtype.is_nested() or columns[name].dtype == pl.Binary:
                raise UserError(f"column {name!r} holds {columns[name].dtype}, which a tree cannot split.")
        readings = {name: self._read(columns[name], first_row, remarks) for name in self._values}
        chosen = {name: self._choose(columns[name], readings[name], first_row) for name in readings}
        conformed = {name: without_marks(column, self._options.missing) for name, column in chosen.items()}
        for name, matcher in self.matchers.items():
            conformed[name] = matcher.match(columns[name], first_row, name == self._target)
        return conformed

    def _read(self, cells: pl.Series, first_row: int, remarks: Sequence[str]) -> Readings:
        values = self._values[cells.name]
        kind = values.kind
        if not isinstance(cells.dtype, pl.String | pl.Categorical | pl.Enum):
            cells = without_nan(cells)
            if self._layout.separator is None or values.way == "comma":
                return {values.way or "": cells}
            readings = {"point": cells}
        elif kind is None:
            raise UserError(f"column {cells.name!r} held durations in training, which only Parquet can hold.")
        else:
            cells = cells.cast(pl.String)
            for remark in remarks:
                if not any(parsed.count() for parsed in kind.read(pl.Series([remark])).values()):
                    cells = cells.set(cells.str.strip_chars().eq_missing(remark), None)
            readings = self._parse(cells, kind, values.way, first_row)
        if kind and len(readings) == 1 and not values.way:
            self._shown[kind].update(readings)
        return readings

    def _parse(self, cells: pl.Series, kind: Kind, way: str | None, first_row: int) -> Readings:
        plain = kind.read_plain(cells)
        if plain and (way is None or way in plain):
            return {way: plain[way]} if way else plain
        distinct = Distinct(cells, self._values[cells.name].marks)
        if distinct.values.is_empty():
            return dict.fromkeys(kind.read(distinct.values), cells.clear(len(cells)).cast(pl.Float64))
        readings = kind.read(distinct.values)
        allowed = {way: readings[way]} if way else readings
        if complete := kinds.keep_complete(distinct, allowed):
            return complete
        remedy, finding = kinds.find_strays(distinct, allowed, kind, first_row)
        if others := kinds.keep_complete(distinct, readings):
            raise UserError(
                f"column {finding}, though the rows above were read as with {flag(kind.flag, str(way))}. "
                f"Correct the file, or give {flag(kind.flag, next(iter(others)))}."
            )
        raise UserError(f"column {finding}. Correct the file{remedy and ', or give ' + remedy}.")

    def _choose(self, cells: pl.Series, readings: Readings, first_row: int) -> pl.Series:
        values = self._values[cells.name]
        kind, way = values.kind, next(iter(readings))
        if kind is None or not kind.flag or not way or values.way:
            return readings[way]
        if len(readings) > 1:
            unaided = kinds.settle_alone(cells, readings, kind, self._layout.separator, first_row)
            if unaided is None:
                return readings[way]
            if isinstance(chosen := self._find_convention(values, kind) or unaided, UserError):
                raise chosen
            way = chosen
        if values.trained_way not in (None, way):
            note(f"Column {cells.name!r} is read as with {flag(kind.flag, way)}, unlike in training.")
        values.way = way
        return readings[way]

    def _find_convention(self, values: _Values, kind: Kind) -> str | None:
        """The flag, then what this file's other columns show, and then the training file's way."""
        if given := self._options.decimal if kind is NUMBER else self._options.date_order:
            return given
        saved = values.trained_way
        # A file with another separator comes from elsewhere, and may well have another decimal mark.
        if kind is NUMBER and self._layout.separator != self._dialect.separator:
            saved = None
        shown = self._shown[kind]
        # Where the training file mixed its ways, one column says nothing of another.
        ways = {other.trained_way for other in self._values.values() if other.kind is kind} - {None}
        return next(iter(shown)) if len(shown) == 1 and not (len(ways) > 1 and saved) else saved
