"""Weka's ARFF files. A nominal attribute becomes an enum, in its declared order."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise, repeat
from typing import NoReturn, TextIO

import polars as pl

from fasttree._cli.messages import UserError, quoted
from fasttree._cli.reading.csv import MAX_ROW_BYTES
from fasttree._cli.reading.layout import Layout

BLOCK_CELLS = 500_000
IN_QUOTES = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")
# Commas and spaces only part the tokens. The last choice takes a comment, or a quote that is never closed.
TOKEN = re.compile(rf"""[^\0- ,%{{}}'"]+|{IN_QUOTES.pattern}|[{{}}]|[%'"].*""")
EMPTY_VALUE = re.compile(r"(?:^|,)[\0- ]*+,")
ESCAPE = re.compile(r"((?:\\u[0-9a-fA-F]{4})++)|\\(?:([0-3]?[0-7]{1,2})|(.))")
ESCAPES = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
DEFAULT_DATE_PATTERN = "yyyy-MM-dd'T'HH:mm:ss"
NUMERIC_FIELD = re.compile(r"(?!MMM)[yMdDuHkhKmsS]")
ZONE = r"(?=.)(?:Z|UTC|GMT)?(?P<z>[-+]\d\d(?::?\d\d)?)?(?<=[\dZCT])"
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
OMITTED_DATE = "\0"  # Stands for the start of 1970, however the pattern would write it.
YEARS_BACK = 80  # Java puts a year of two digits in the century that began so long ago.


class _Dates:
    """A pattern of Java's SimpleDateFormat, whose fields strptime cannot all express."""

    def __init__(self, pattern: str) -> None:
        self.pattern, form = pattern, ""
        pieces = [found[0] for found in re.finditer(r"''|'(?:[^']|'')++'|([A-Za-z])\1*|.", pattern)]
        for piece, following in pairwise([*pieces, ""]):
            if NUMERIC_FIELD.match(piece):
                form += rf"(?P<{piece[0]}>\d{{{len(piece) if NUMERIC_FIELD.match(following) else '1,9'}}}+)"
            elif piece[0] in "MEa":
                form += f"(?P<{piece[0]}>{'[ap]m' if piece[0] == 'a' else '[a-z]{3,9}'})"
            elif piece[0] in "zZX":
                form += ZONE
            elif re.match("[A-Za-z]", piece):
                raise re.error(piece)
            else:
                form += re.escape(piece[1:-1].replace("''", "'") or piece[0])
        self._form, self._lacks_century = re.compile(form, re.I | re.A), bool({"y", "yy"} & set(pieces))
        fields = set(self._form.groupindex)
        timestamps = pl.Datetime("us", "UTC" if "z" in fields else None)
        self.dtype = timestamps if fields & set("aHkhKmsSz") else pl.Date()

    def read(self, text: str | None) -> datetime | None:
        if not (found := self._form.fullmatch(text or "")):
            return None
        words = found.groupdict("+00")
        field = {letter: int(word) for letter, word in words.items() if word.isdigit()}.get
        year = field("y", 1970)
        if self._lacks_century and len(words["y"]) == 2:
            year += (datetime.now().year - YEARS_BACK - year + 99) // 100 * 100
        hour = field("h", field("K", 0)) % 12 + 12 * (words.get("a", "").lower() == "pm")
        with suppress(ValueError, OverflowError):
            month = field("M", 0) or MONTHS.index(words.get("M", "jan")[:3].lower()) + 1
            clock = field("H", field("k", hour) % 24), field("m", 0), field("s", 0), 1000 * field("S", 0)
            timestamp = datetime(year, month, field("d", 1), *clock)
            timestamp += timedelta(0 if "d" in words else field("D", 1) - 1)
            if timestamp.year == year and field("h", field("K", 0)) <= 12 and field("k", 0) <= 24:
                zoned = datetime.fromisoformat(f"{timestamp}{words.get('z', 'Z')}")
                return zoned.astimezone(UTC).replace(tzinfo=None)
        return None


class ArffReader:
    def __init__(self, text: TextIO) -> None:
        self.weights: list[float] = []  # Of the rows of the latest block.
        self._lines, self._number, self._line, self._comment = self._tokenize(text), 0, "", ""
        self._types: dict[str, pl.DataType | _Dates] = {}
        self._zeros: list[str | None] = []  # What a sparse row omits.
        for keyword, *tokens in self._lines:
            if keyword.lower() == "@data" and self._types and not tokens:
                self.layout = Layout(list(self._types))
                return
            if keyword.lower() == "@attribute" and len(tokens) > 1:
                self._declare(_unquote(tokens[0]), tokens[1].lower(), tokens[2:])
            elif keyword.lower() != "@relation":
                self._refuse("is not valid ARFF")
        raise UserError("the ARFF file has no @data line.")

    def blocks(self, *text_options: object) -> Iterator[pl.DataFrame]:
        step = n_rows = BLOCK_CELLS // len(self._types) + 1
        while n_rows == step:
            self.weights.clear()
            rows = [(self._number, *self._read_row(tokens)) for tokens in islice(self._lines, step)]
            numbers, *columns = zip(*rows, strict=True) if rows else [()] * (len(self._types) + 1)
            yield pl.DataFrame(list(map(self._convert, self._types, columns, repeat(numbers))))
            n_rows = len(rows)

    def _tokenize(self, text: TextIO) -> Iterator[list[str]]:
        while line := text.readline(MAX_ROW_BYTES + 1):
            self._number, self._line = self._number + 1, line.removeprefix("\N{BYTE ORDER MARK}")
            if len(line) > MAX_ROW_BYTES:
                self._refuse(f"is longer than {MAX_ROW_BYTES:,} characters")
            tokens = TOKEN.findall(self._line)
            self._comment = tokens.pop() if tokens and tokens[-1][0] == "%" else ""
            if tokens and tokens[-1][0] in "'\"" and not IN_QUOTES.fullmatch(tokens[-1]):
                self._refuse("has a quote that is not closed")
            if tokens:
                yield tokens

    def _declare(self, name: str, kind: str, rest: list[str]) -> None:
        if name in self._types:
            self._refuse("repeats the name of an attribute")
        zero: str | None = ""
        if re.match(r"(numeric|real|integer)\b", kind):  # A range may follow.
            self._types[name], zero = pl.Float64(), "0"
        elif kind == "{" and "}" in rest:
            listed = [_unquote(token) for token in rest[: rest.index("}")] if token != "?"]
            self._types[name], zero = pl.Enum(list(dict.fromkeys(listed))), next(iter(listed), None)
        elif kind == "string":
            self._types[name] = pl.String()
        elif kind == "date":
            pattern = _unquote(rest[0]) if rest and rest[0] != "{" else DEFAULT_DATE_PATTERN
            try:
                self._types[name], zero = _Dates(pattern), OMITTED_DATE
            except re.error:
                self._refuse("has an unsupported date pattern")
        else:
            self._refuse("declares a type other than numeric, nominal, string or date")
        self._zeros.append(zero)

    def _read_row(self, tokens: list[str]) -> list[str | None]:
        if EMPTY_VALUE.search(self._line) and EMPTY_VALUE.search(TOKEN.sub("x", self._line)):
            self._refuse("has an empty value (write ? for a missing one)")
        weight = 1.0
        if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
            tokens, written, weight = tokens[:-3], _unquote(tokens[-2]), -1.0
            with suppress(ValueError):
                weight = float(written)
            if not 0 <= weight < float("inf"):
                self._refuse("has a weight that is not a finite number of at least 0")
        self.weights.append(weight)
        is_sparse = tokens[0] == "{" and tokens[-1] == "}"
        tokens = tokens[1:-1] if is_sparse else tokens
        cells = [None if own == "?" else _unquote(own) if own[0] in "'\"" else own for own in tokens]
        is_uneven = len(cells) % 2 if is_sparse else len(cells) != len(self._zeros)
        if is_uneven or "{" in tokens or "}" in tokens:
            self._refuse("does not have one value for each attribute (? if missing, quoted if it has spaces)")
        if not is_sparse:
            return cells
        row = self._zeros.copy()
        places = [int(index) if re.fullmatch("[0-9]{1,9}", index) else len(row) for index in tokens[::2]]
        if max(places, default=0) >= len(row) or len(set(places)) < len(places):
            self._refuse(f"has an index that is repeated or not from 0 to {len(row) - 1}")
        for place, cell in zip(places, cells[1::2], strict=True):
            row[place] = cell
        return row

    def _convert(self, name: str, values: Sequence[str | None], numbers: Sequence[int]) -> pl.Series:
        cells, kind = pl.Series(name, values, pl.String), self._types[name]
        if isinstance(kind, _Dates):
            known = {text: kind.read(text) for text in set(values)} | {OMITTED_DATE: datetime(1970, 1, 1)}
            column = pl.Series(name, [known[text] for text in values], pl.Datetime("us")).cast(kind.dtype)
            cause = f"a date that is not like {kind.pattern}"
        else:
            column = cells.cast(kind, strict=False)
            cause = "a word in a numeric column" if kind.is_float() else "a value the header does not declare"
        if column.null_count() > cells.null_count():
            row = (column.is_null() & cells.is_not_null()).arg_true()[0]
            raise UserError(f"line {numbers[row]} has {cause}: {quoted(cells[row])} in {name!r}.")
        return column

    def _refuse(self, cause: str) -> NoReturn:
        hint = self._comment and " % starts a comment, so quote a value that holds it."
        raise UserError(f"line {self._number} {cause}: {quoted(self._line.strip())}.{hint}")


def _unquote(token: str) -> str:
    def unescape(found: re.Match[str]) -> str:
        if found[1]:  # Java writes UTF-16, in which a character may take two escapes.
            return bytes.fromhex(found[1].replace("\\u", "")).decode("utf-16-be", "replace")
        return chr(int(found[2], 8)) if found[2] else ESCAPES.get(found[3], found[3])

    return ESCAPE.sub(unescape, token[1:-1]) if token[0] in "'\"" else token
