"""How each engine spells names and values, and what it can take."""

import math
import re
import string
from abc import ABC, abstractmethod
from fractions import Fraction
from typing import Any

import numpy as np

from fasttree._data.schema import Kind
from fasttree._export.literals import MAX_FLOAT32

LOWER_ASCII = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
# Files and shells rewrite line ends, so text is written without these.
CONTROL_CHARACTERS = re.compile(r"[\x01-\x1f]+")
UNWRITABLE = re.compile(r"[\x00\ud800-\udfff]")


def check_writable(text: str) -> None:
    if UNWRITABLE.search(text):
        raise ValueError(f"{text!r} holds a NUL or a lone surrogate, which SQL text cannot.")


class Dialect(ABC):
    name: str
    name_quote = '"'
    character_function = "chr"
    # Where a column can hold NaN, it is greater than every number and equal to itself.
    has_nan = True
    has_durations = True  # Or they are stored as seconds.
    # The most CASEs, and the most sums, inside one another. DuckDB nests operators 1,000 deep, which a
    # forest's sum shares, and PostgreSQL rather more.
    max_nesting = 40
    max_brackets = 200
    votes_alias = "votes(column1, column2, column3)"

    @abstractmethod
    def write_real(self, number: float) -> str:
        """Something that the engine reads as exactly this float64."""

    @abstractmethod
    def read_microseconds(self, column: str, kind: Kind) -> str:
        """Of a duration, since midnight, or since 1970. A moment without a zone is in UTC."""

    def read_real(self, column: str) -> str:
        """Something that compares with `write_real`'s numbers in float64."""
        return column

    def write_threshold(self, column: str, threshold: float) -> str:
        """For a column that was not float32 in training."""
        return self.write_real(threshold)

    def write_category(self, column: str, number: float) -> str:
        return self.write_value(number)

    def fold_name(self, name: str) -> object:
        """Equal for names that the engine takes for the same."""
        return name.translate(LOWER_ASCII)

    def write_name(self, name: str) -> str:
        check_writable(name)
        if not name:
            raise ValueError("SQL needs a name for each column that the model tests. Pass feature_names.")
        return self.name_quote + name.replace(self.name_quote, 2 * self.name_quote) + self.name_quote

    def write_text(self, text: str) -> str:
        check_writable(text)

        def spell(run: re.Match[str]) -> str:
            codes = (f"{self.character_function}({ord(character)})" for character in run[0])
            return f"' || {' || '.join(codes)} || '"

        return "'" + CONTROL_CHARACTERS.sub(spell, text.replace("'", "''")) + "'"

    def write_value(self, value: Any) -> str:
        """A class or a category. A time becomes its ISO text."""
        if isinstance(value, bool | np.bool_):
            return "TRUE" if value else "FALSE"
        if isinstance(value, int) and (abs(value) < 2**63 or float(value) != value):
            return str(value)
        return (
            self.write_real(float(value)) if isinstance(value, int | float) else self.write_text(str(value))
        )


class SQLite(Dialect):
    name = "sqlite"
    name_quote = "`"  # In double quotes, a column that does not exist would be taken for a string.
    character_function = "char"
    has_nan = has_durations = False
    # Before 3.46 the parser has 100 slots, and a CASE takes 6. This leaves some for the caller's query.
    max_nesting = max_brackets = 5
    votes_alias = "votes"  # It has no syntax to name the columns, and these are their names anyway.

    # SQLite misreads digits that lie near halfway between two floats, and any digits of a tiny number.
    SAFE_ULPS = Fraction(2, 5)
    TINY = 2.0**-600

    def write_real(self, number: float) -> str:
        if math.isinf(number):
            return "9e999" if number > 0 else "-9e999"
        if 0 < abs(number) < self.TINY:
            return f"({self.write_real(number / self.TINY)} * {self.write_real(self.TINY)})"
        error = abs(Fraction(repr(number)) - Fraction(number))
        is_safe = not error or error < self.SAFE_ULPS * Fraction(math.ulp(math.nextafter(number, 0)))
        return repr(number) if is_safe else f"{number:#.18g}"

    def read_real(self, column: str) -> str:
        return f"CAST({column} AS REAL)"  # Or a large integer is not rounded, and text compares as text.

    def read_microseconds(self, column: str, kind: Kind) -> str:
        # SQLite's own functions round to milliseconds and know only Z and ±HH:MM, so they get just minutes.
        day, n_whole = ("'1970-01-01 ' || ", 5) if kind == "time" else ("", 16)
        minute = f"strftime('%s', {day}upper(substr({column}, 1, {n_whole})))"
        rest = f"substr({column}, {n_whole + 1})"
        seconds = f"CAST(replace('0' || ltrim({rest}, ':'), ',', '.') * 1e6 + 0.5 AS INTEGER)"
        if kind == "time":  # As in `predict`, its zone plays no part.
            return f"{minute} * 1000000 + {seconds}"
        zone = (
            f"ltrim({rest}, ':.,0123456789 UTCGM')"  # ±HH, ±HHMM, ±HH:MM or ±HH:MM:SS. Else it counts as 0.
        )
        hhmm = f"substr(replace({zone}, ':', '') || '00', 1, 5)"
        ss = f"(substr({zone}, 1, 1) || substr({zone}, 8, 2))"
        return f"({minute} - {hhmm} / 100 * 3600 - {hhmm} % 100 * 60 - {ss}) * 1000000 + {seconds}"


class DuckDB(Dialect):
    name = "duckdb"

    def write_real(self, number: float) -> str:
        if not math.isfinite(number):
            return f"'{number}'::DOUBLE"
        return repr(number) if "e" in repr(number) else f"{number!r}e0"  # Or it would be a DECIMAL.

    def read_microseconds(self, column: str, kind: Kind) -> str:
        return f"epoch_us({column}{'::TIME' * (kind == 'time')})"  # The cast drops a zone.


class PostgreSQL(Dialect):
    name = "postgresql"
    MAX_NAME_BYTES = 63
    QUARTER_DAY = 6 * 3600

    def write_real(self, number: float) -> str:
        return f"{number!r}::float8" if math.isfinite(number) else f"'{number}'::float8"

    def read_microseconds(self, column: str, kind: Kind) -> str:
        seconds = f"EXTRACT(EPOCH FROM {column}{'::time' * (kind == 'time')})"  # The cast drops a zone.
        if kind == "duration":  # A year is 365.25 days here, and 365 once Python has read it.
            seconds = f"({seconds} - EXTRACT(YEAR FROM {column}) * {self.QUARTER_DAY})"
        return f"{seconds} * 1000000"

    def write_threshold(self, column: str, threshold: float) -> str:
        """A REAL goes the way of the decimal that it prints as, which is what a driver reads."""
        if abs(threshold) < MAX_FLOAT32:
            single = np.float32(threshold)
            stored, printed = float(single), _print_real(single)
            if (stored <= threshold) != (printed <= threshold):
                limit = stored if printed <= threshold else math.nextafter(stored, -math.inf)
                return self._choose_by_type(column, limit, threshold)
        return self.write_real(threshold)

    def write_category(self, column: str, number: float) -> str:
        if abs(number) < MAX_FLOAT32 and float(single := np.float32(number)) != number == _print_real(single):
            return self._choose_by_type(column, float(single), number)
        return self.write_value(number)

    def _choose_by_type(self, column: str, if_real: float, otherwise: float) -> str:
        """Only beside a REAL is 0.1 rounded to float32. The planner works this out once, not for each row."""
        choices = f"THEN {self.write_real(float(otherwise))} ELSE {self.write_real(if_real)}"
        return f"CASE WHEN COALESCE(0.1, {column}) = 0.1::float8 {choices} END"

    def fold_name(self, name: str) -> object:
        return name.encode(errors="replace")[: self.MAX_NAME_BYTES].decode(errors="ignore")

    def write_text(self, text: str) -> str:
        check_writable(text)
        # An E string means the same whatever standard_conforming_strings is.
        escaped = re.sub(r"[\\\x01-\x1f]", lambda found: f"\\{ord(found[0]):03o}", text)
        return "E" * (escaped != text) + "'" + escaped.replace("'", "''") + "'"


def _print_real(single: np.float32) -> float:
    """The shortest decimal that rounds to it. Unlike NumPy, PostgreSQL takes none that lies just halfway."""
    low, high = (
        np.nextafter(single, np.array([-MAX_FLOAT32, MAX_FLOAT32], np.float32)).astype(float) + float(single)
    ) / 2
    decimals = (float(f"{float(single):.{n_digits}e}") for n_digits in range(9))
    return next((decimal for decimal in decimals if low < decimal < high), float(single))


DIALECTS = {dialect.name: dialect for dialect in (SQLite(), DuckDB(), PostgreSQL())}
