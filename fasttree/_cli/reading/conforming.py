"""Giving the cells of a new file the types that a model's columns had in training."""

from dataclasses import dataclass

import polars as pl

from fasttree._cli.messages import UserError, flag, note
from fasttree._cli.reading.distinct import Distinct
from fasttree._cli.reading.habits import Habits
from fasttree._cli.reading.kinds import (
    BOOLEAN,
    DATE,
    NUMBER,
    TIME,
    Kind,
    Readings,
    ambiguity_error,
    find_ambiguity,
    find_strays,
    is_usual_point,
    keep_complete,
)
from fasttree._cli.reading.layout import Layout
from fasttree._cli.reading.levels import LevelMatcher
from fasttree._cli.reading.options import TextOptions
from fasttree._cli.reading.table import without_marks
from fasttree._data.schema import ColumnType

KINDS = {"number": NUMBER, "boolean": BOOLEAN, "date": DATE, "datetime": DATE, "time": TIME}


@dataclass
class _Values:
    kind: Kind | None  # `None` for durations, which text cannot hold.
    trained_way: str | None
    way: str | None = None  # Set by the first block in which it matters, and then kept.


class Conformer:
    def __init__(self, layout: Layout, options: TextOptions, habits: Habits) -> None:
        self._layout, self._options, self._habits = layout, options, habits
        self._values: dict[str, _Values] = {}
        self._matchers: dict[str, LevelMatcher] = {}
        self._shown: dict[Kind, set[str]] = {kind: set() for kind in KINDS.values()}

    @property
    def numbers(self) -> set[str]:
        return {name for name, values in self._values.items() if values.kind is NUMBER}

    def expect(
        self, name: str, trained: ColumnType, trained_name: str | None, is_target: bool = False
    ) -> None:
        way = self._habits.ways.get(trained_name or "")
        if trained.kind == "category":
            is_exact = self._layout.separator is None and self._habits.separator is None
            self._matchers[name] = LevelMatcher(trained.levels, self._options, way, is_exact, is_target)
        else:
            self._values[name] = _Values(KINDS.get(trained.kind), way)

    def conform(self, cells: pl.DataFrame, first_row: int) -> dict[str, pl.Series]:
        """The expected columns of one block."""
        columns = {column.name: column for column in cells}
        for name in (*self._values, *self._matchers):
            if columns[name].dtype.is_nested() or columns[name].dtype == pl.Binary:
                raise UserError(f"column {name!r} holds {columns[name].dtype}, which a tree cannot split.")
        readings = {name: self._read(columns[name], first_row) for name in self._values}
        chosen = {name: self._choose(columns[name], readings[name], first_row) for name in readings}
        return {
            **{name: without_marks(column, self._options.missing) for name, column in chosen.items()},
            **{name: matcher.match(columns[name], first_row) for name, matcher in self._matchers.items()},
        }

    def report(self) -> None:
        for name, matcher in self._matchers.items():
            matcher.report(name)

    def _read(self, cells: pl.Series, first_row: int) -> Readings:
        values = self._values[cells.name]
        kind = values.kind
        if not isinstance(cells.dtype, pl.String | pl.Categorical | pl.Enum):
            cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
            if self._layout.separator is None or values.way == "comma":
                return {values.way or "": cells}
            readings = {"point": cells}
        elif kind is None:
            raise UserError(f"column {cells.name!r} held durations in training, which only Parquet can hold.")
        else:
            readings = self._parse(cells.cast(pl.String), kind, values.way, first_row)
        if kind and len(readings) == 1 and not values.way:
            self._shown[kind].update(readings)
        return readings

    def _parse(self, cells: pl.Series, kind: Kind, way: str | None, first_row: int) -> Readings:
        plain = kind.read_plain(cells)
        if plain and (way is None or way in plain):
            return {way: plain[way]} if way else plain
        distinct = Distinct(cells, self._options.missing_marks)
        if distinct.values.is_empty():
            return dict.fromkeys(
                kind.read(distinct.values), pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)
            )
        readings = kind.read(distinct.values)
        allowed = {way: readings[way]} if way else readings
        if complete := keep_complete(distinct, allowed):
            return complete
        word, finding = find_strays(distinct, allowed, kind, first_row)
        if others := keep_complete(distinct, readings):
            raise UserError(
                f"column {finding}, though the rows above were read as with {flag(kind.flag, str(way))}. "
                f"Correct the file, or give {flag(kind.flag, next(iter(others)))}."
            )
        raise UserError(
            f"column {finding}. Correct the file, or give {flag('--missing', word)} to read it as missing."
        )

    def _choose(self, cells: pl.Series, readings: Readings, first_row: int) -> pl.Series:
        values = self._values[cells.name]
        kind, way = values.kind, next(iter(readings))
        if kind is None or not kind.flag or not way or values.way:
            return readings[way]
        if len(readings) > 1:
            if (index := find_ambiguity(readings)) is None:
                return readings[way]
            is_point = is_usual_point(cells[index], kind, self._layout.separator)
            if not (way := self._find_convention(values, kind) or "point" * is_point):
                raise ambiguity_error(cells, index, readings, kind, first_row)
        if values.trained_way not in (None, way):
            note(
                f"Column {cells.name!r} is read as with {flag(kind.flag, way)}, unlike in the training file."
            )
        values.way = way
        return readings[way]

    def _find_convention(self, values: _Values, kind: Kind) -> str | None:
        """The flag, then what this file's other columns show, and then the training file's way."""
        if given := self._options.decimal if kind is NUMBER else self._options.date_order:
            return given
        habit = values.trained_way
        # A file with another separator comes from elsewhere, and may well have another decimal mark.
        if kind is NUMBER and self._layout.separator != self._habits.separator:
            habit = None
        shown = self._shown[kind]
        # Where the training file mixed its ways, one column says nothing of another.
        is_mixed = (
            len({other.trained_way for other in self._values.values() if other.kind is kind} - {None}) > 1
        )
        return next(iter(shown)) if len(shown) == 1 and not (is_mixed and habit) else habit
