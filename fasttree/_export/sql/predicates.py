"""Conditions on a model's columns. Each is true for just the values of a region, and else false or NULL."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from fasttree._data.schema import Kind
from fasttree._export.literals import (
    TIME_KINDS,
    count_microseconds,
    find_aliases,
    find_last_microsecond,
    find_value_kind,
    to_seconds,
)
from fasttree._export.names import StandIns
from fasttree._export.partitions import Region
from fasttree._export.sql.dialects import Dialect
from fasttree._export.subject import Labels
from fasttree._export.values import show_threshold

# A run of operators is as deep as it is long, so longer ones are put in brackets.
MAX_RUN = 50


def join_terms(operator: str, terms: Sequence[str]) -> str:
    while len(terms) > MAX_RUN:
        terms = [f"({operator.join(terms[at : at + MAX_RUN])})" for at in range(0, len(terms), MAX_RUN)]
    return operator.join(terms)


class Predicates:
    def __init__(self, dialect: Dialect, labels: Labels) -> None:
        self.dialect, self.names, self.types = dialect, labels.columns, labels.types
        # Stand-ins differ from each other, so each is entered only when it is written.
        self._namesakes: dict[object, dict[int, str]] = defaultdict(dict)
        for column in self.names.renamed if isinstance(self.names, StandIns) else range(len(self.names)):
            self._enter_name(column)
        self._written: dict[tuple[int, Region], str] = {}
        self._write_aliases = cache(self._list_aliases)

    def write(self, column: int, region: Region) -> str:
        """It can be joined to others by AND as it stands."""
        if (column, region) not in self._written:
            parts = self._list_alternatives(column, region) or ["FALSE"]
            self._written[column, region] = parts[0] if len(parts) == 1 else f"({join_terms(' OR ', parts)})"
        return self._written[column, region]

    def _list_alternatives(self, column: int, region: Region) -> list[str]:
        dialect, column_type = self.dialect, self.types[column]
        name, kind = self._write_name(column), find_value_kind(self.names[column], column_type)
        nan = dialect.write_real(math.nan) if kind == "number" and dialect.has_nan else None
        if kind == "duration" and not dialect.has_durations:
            value = dialect.read_real(name)
        elif kind in TIME_KINDS:
            value = dialect.read_microseconds(name, kind)
        elif kind == "boolean":
            value = f"CAST({name} AS INTEGER)"
        else:
            value = dialect.read_real(name) if column_type.kind == "number" else name

        if column_type.kind == "category":
            codes = sorted(region.categories)
            categories = [self._write_category(column, code, kind) for code in codes]
            categories += [own for code in codes for own in self._write_aliases(column).get(code, ())]
            tests = [(_test_categories(value, categories, region.is_inverted), region.is_inverted)]
        elif kind == "boolean":
            tests = [(_test_categories(value, [str(n) for n in (0, 1) if region.holds(n)], False), False)]
        else:
            tests = [
                (self._test_range(column, value, lower, upper), upper is None)
                for lower, upper in region.list_limits()
            ]
        parts = [
            f"{test} AND {name} <> {nan}" if nan and takes_nan and not region.has_missing else test
            for test, takes_nan in tests
            if test
        ]
        if region.has_missing:
            parts.append(f"{name} IS NULL")
            if nan and not any(takes_nan for _, takes_nan in tests):
                parts.append(f"{name} = {nan}")
        return parts

    def _enter_name(self, column: int) -> list[str]:
        """The names so far that the engine would take for this column's."""
        namesakes = self._namesakes[self.dialect.fold_name(self.names[column])]
        namesakes[column] = self.names[column]
        return list(namesakes.values())

    def _write_name(self, column: int) -> str:
        if len(namesakes := self._enter_name(column)) > 1:
            raise ValueError(
                f"{self.dialect.name} takes the columns {namesakes[0]!r} and {namesakes[1]!r} for one. "
                "Pass feature_names."
            )
        return self.dialect.write_name(self.names[column])

    def _write_category(self, column: int, code: int, kind: Kind) -> str:
        category = self.types[column].levels[code]
        if kind in TIME_KINDS:
            return f"{self._write_time(count_microseconds(category), kind)} /* {category} */"
        if kind == "number" and not isinstance(category, bool):
            return self.dialect.write_category(self._write_name(column), category)
        return self.dialect.write_value(int(category) if isinstance(category, bool) else category)

    def _list_aliases(self, column: int) -> dict[int, list[str]]:
        written = defaultdict(list)
        for alias, code in find_aliases(self.types[column]).items():
            written[code].append(self.dialect.write_real(alias))
        return written

    def _test_range(self, column: int, value: str, lower: float | None, upper: float | None) -> str:
        limits = (">", lower), ("<=", upper)
        tests = [f"{value} {sign} {self._write_limit(column, at)}" for sign, at in limits if at is not None]
        return " AND ".join(tests) or f"{value} IS NOT NULL"

    def _write_limit(self, column: int, threshold: float) -> str:
        if (column_type := self.types[column]).is_float32:
            return self.dialect.write_real(threshold)
        if column_type.kind == "number":
            return self.dialect.write_threshold(self._write_name(column), threshold)
        last = self._write_time(find_last_microsecond(threshold), column_type.kind)
        return f"{last} /* {show_threshold(threshold, column_type)} */"

    def _write_time(self, microseconds: int, kind: Kind) -> str:
        if kind == "duration" and not self.dialect.has_durations:
            return self.dialect.write_real(to_seconds(microseconds))
        return str(microseconds)


def _test_categories(value: str, categories: list[str], is_inverted: bool) -> str:
    """Empty if no value passes."""
    if not categories:
        return f"{value} IS NOT NULL" if is_inverted else ""
    if len(categories) == 1:
        return f"{value} {'<>' if is_inverted else '='} {categories[0]}"
    return f"{value} {'NOT IN' if is_inverted else 'IN'} ({', '.join(categories)})"
