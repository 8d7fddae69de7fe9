"""Where the table lies in a text file: its separator, its header and its first row of data.

Rows are counted from 1 at the top of the file, as a spreadsheet shows them.
"""

import csv
import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest

from fasttree._cli.messages import UserError, note, quoted
from fasttree._cli.reading.names import fold
from fasttree._cli.reading.numbers import are_plain_decimals
from fasttree._cli.reading.options import TextOptions
from fasttree._phrases import counted

# The comma comes last so that it loses ties: it also occurs inside numbers.
SEPARATORS = "\t;|,"
SAMPLE_ROWS = 200
MAX_TITLE_ROWS = 30
# In a column with fewer numbers than this, a word at the top may be just another value.
NUMERIC_SHARE = 0.9
NUMBER_OR_DATE = re.compile(r"[-+]?[.,]?\d[-+\d.,/: eET]*")


@dataclass(frozen=True)
class Layout:
    names: list[str]
    separator: str | None = None  # `None` for the formats whose columns come with types.
    first_row: int = 1
    lines_above: int = 0  # Not always `first_row - 1`, since a quoted cell may hold line breaks.
    has_header: bool = True
    # Columns with no name, nor any value in the first rows, such as a separator at the end of each row makes.
    spare: frozenset[str] = frozenset()
    # Columns whose first rows hold numbers as programs write them, with a point that must be decimal.
    plain_decimals: frozenset[str] = frozenset()

    @property
    def used_names(self) -> list[str]:
        return [name for name in self.names if name not in self.spare]

    @property
    def needed_width(self) -> int:
        return self.names.index(self.used_names[-1]) + 1


@dataclass(frozen=True)
class Familiar:
    """What a model knows of its table, folded. It settles the layout of a file too short to show its own."""

    names: frozenset[str]
    levels: frozenset[str]
    n_features: int


@dataclass(frozen=True)
class _Row:
    number: int
    lines_above: int
    last_line: int
    cells: list[str]

    @property
    def n_filled(self) -> int:
        return sum(map(bool, self.cells))


def lines_of(text: str) -> Iterator[str]:
    """Lines on demand. `str.splitlines` would copy the whole text and also break at form feeds."""
    return (match.group() for match in re.finditer(r".*\n|.+", text))


def find_layout(text: str, options: TextOptions, familiar: Familiar | None = None) -> Layout:
    samples = {
        separator: _sample(text, separator, options.skip_rows or 0)
        for separator in options.separator or SEPARATORS
    }
    if not any(samples.values()):
        raise UserError("the file has no rows" + (" after --skip-rows." if options.skip_rows else "."))
    if familiar and options.header is not False and (found := _find_familiar_header(samples, familiar)):
        separator, start = found
        _note_titles(samples[separator], start)
        return _lay_out(samples[separator][start:], separator, True, options)

    separator = max(samples, key=lambda separator: _count_regular_rows(samples[separator]))
    rows = samples[separator]
    if _count_regular_rows(rows):
        start = _count_titles(rows, options) if options.skip_rows is None else 0
        _note_titles(rows, start)
        rows = rows[start:]
    elif not (rows and familiar and familiar.n_features == 1):
        raise UserError(
            "the file seems to have only one column. If it has more, name the character between them "
            "with --separator."
        )
    has_header = options.header
    if has_header is None:
        has_header = _is_unlike_data(rows[0], familiar) if familiar else _starts_with_header(rows, options)
    if has_header and len(rows) == 1 and not familiar:
        raise UserError("the file has a header but no rows of data.")
    return _lay_out(rows, separator, has_header, options)


def _lay_out(rows: list[_Row], separator: str, has_header: bool, options: TextOptions) -> Layout:
    top = rows[0]
    if "\0" in "".join(top.cells):
        raise UserError(f"row {top.number} holds zero bytes. If the file is text, name its --encoding.")
    if has_header:
        header, rows = [unicodedata.normalize("NFC", " ".join(cell.split())) for cell in top.cells], rows[1:]
    else:
        header = [""] * _usual_width(rows)
    names = [name or f"column_{position}" for position, name in enumerate(header, 1)]
    for name, count in Counter(names).items():
        if count > 1:
            raise UserError(
                f"{count} columns are named {name!r}. Rename them in the file, or give --no-header or "
                "--skip-rows if that row is not the header."
            )
    columns = zip_longest(names, zip_longest(*(row.cells for row in rows), fillvalue=""), fillvalue=())
    cells = {str(name): set(column) for name, column in islice(columns, len(names))}
    spare = {name for name, given in zip(names, header, strict=True) if not given and not any(cells[name])}
    decimals = {name for name in names if are_plain_decimals(cells[name].difference(options.missing_marks))}
    first_row, lines_above = (
        (rows[0].number, rows[0].lines_above) if rows else (top.number + 1, top.last_line)
    )
    return Layout(
        names,
        separator,
        first_row,
        lines_above,
        has_header,
        frozenset(spare if len(spare) < len(names) else ()),
        frozenset(decimals),
    )


def _find_familiar_header(samples: dict[str, list[_Row]], familiar: Familiar) -> tuple[str, int] | None:
    """The separator and the first row under which most of the model's column names appear."""
    n_known = {
        (separator, index): len(familiar.names.intersection(map(fold, row.cells)))
        for separator, rows in samples.items()
        for index, row in enumerate(rows[:MAX_TITLE_ROWS])
    }
    # With one column there is no separator to find, and the first is the least likely to occur in a cell.
    best = max(n_known, key=n_known.__getitem__)
    return best if 2 * n_known[best] > familiar.n_features else None


def _is_unlike_data(row: _Row, familiar: Familiar) -> bool:
    if _counts_columns(row):
        raise _unclear_header(row)
    return not any(NUMBER_OR_DATE.fullmatch(cell) or fold(cell) in familiar.levels for cell in row.cells)


def _counts_columns(row: _Row) -> bool:
    return len(row.cells) > 1 and row.cells == [str(position) for position in range(len(row.cells))]


def _unclear_header(row: _Row) -> UserError:
    return UserError(
        f"row {row.number} ({quoted(', '.join(row.cells))}) could be column names or data. "
        "Say which with --header or --no-header."
    )


def _sample(text: str, separator: str, skip_rows: int) -> list[_Row]:
    """The first rows that hold anything."""
    reader = csv.reader(lines_of(text), delimiter=separator, skipinitialspace=True)

    def rows() -> Iterator[_Row]:
        lines_above = 0
        try:
            for number, cells in enumerate(reader, 1):
                yield _Row(number, lines_above, reader.line_num, [cell.strip() for cell in cells])
                lines_above = reader.line_num
        except csv.Error:
            return  # If this is the right separator, reading the whole file reports the fault and its row.

    return list(islice((row for row in rows() if row.number > skip_rows and row.n_filled), SAMPLE_ROWS))


def _usual_width(rows: list[_Row]) -> int:
    return statistics.mode(len(row.cells) for row in rows)


def _count_regular_rows(rows: list[_Row]) -> int:
    """How many rows agree on a number of cells above one."""
    return max(Counter(len(row.cells) for row in rows if len(row.cells) > 1).values(), default=0)


def _count_titles(rows: list[_Row], options: TextOptions) -> int:
    """Titles, export details and group names fill at most half as many cells as a row of the table."""
    usual_filled = statistics.median_high(row.n_filled for row in rows if len(row.cells) > 1)
    start = next(index for index, row in enumerate(rows) if 2 * row.n_filled > usual_filled)
    # A header may start with "#" too, so such rows are comments only if another header follows.
    below = next((i for i in range(start, len(rows)) if not rows[i].cells[0].startswith("#")), start)
    if below > start and _has_words_above_numbers(rows[below:], options):
        return below
    # With no header between them, the rows just above may be data with many gaps.
    if start and any(map(NUMBER_OR_DATE.fullmatch, rows[start].cells)):
        is_header = options.header or _has_words_above_numbers(rows[start:], options)
        while start and not is_header and _is_gappy_data(rows[start - 1], rows[start]):
            start -= 1
    return start


def _is_gappy_data(row: _Row, below: _Row) -> bool:
    is_alike = (
        bool(NUMBER_OR_DATE.fullmatch(cell)) == bool(NUMBER_OR_DATE.fullmatch(other))
        for cell, other in zip(row.cells, below.cells, strict=True)
        if cell and other
    )
    return len(row.cells) == len(below.cells) and row.n_filled > 1 and all(is_alike)


def _note_titles(rows: list[_Row], start: int) -> None:
    if start:
        title = next(filter(None, rows[0].cells))
        note(
            f"Skipped {counted(rows[start].number - 1, 'row')} above the table, from {quoted(title)} "
            "(--skip-rows overrides)."
        )


def _compare_top_row(rows: list[_Row], options: TextOptions) -> tuple[list[str], list[bool]]:
    """The first row's cells that stand above numbers, and for its others whether they recur below."""
    marks = {mark.lower() for mark in options.missing_marks}
    above_numbers: list[str] = []
    words_recur: list[bool] = []
    is_repeat = [row.cells == rows[0].cells for row in rows[1:]]  # As a header is, in joined files.
    for top, *cells in zip_longest(*(row.cells for row in rows), fillvalue=""):
        values = [cell for cell in cells if cell.lower() not in marks]
        if top.lower() in marks or not values:
            continue
        others = [cell for cell, skips in zip(cells, is_repeat, strict=True) if not skips]
        judged = [cell for cell in others if cell.lower() not in marks] or values
        if statistics.fmean(bool(NUMBER_OR_DATE.fullmatch(value)) for value in judged) >= NUMERIC_SHARE:
            above_numbers.append(top)
        else:
            words_recur.append(top in values)
    return above_numbers, words_recur


def _has_words_above_numbers(rows: list[_Row], options: TextOptions) -> bool:
    return not all(map(NUMBER_OR_DATE.fullmatch, _compare_top_row(rows, options)[0]))


def _starts_with_header(rows: list[_Row], options: TextOptions) -> bool:
    """Whether the first row differs from the rows below it as names differ from values."""
    if _has_words_above_numbers(rows, options):
        return True
    above_numbers, words_recur = _compare_top_row(rows, options)
    if not above_numbers and 2 * sum(words_recur) <= len(words_recur):
        return True
    # Years and column positions are numbers that serve as names.
    if _counts_columns(rows[0]) or (words_recur and not any(words_recur)):
        raise _unclear_header(rows[0])
    note(f"Row {rows[0].number} looks like data, so the columns are named by position (--header overrides).")
    return False
