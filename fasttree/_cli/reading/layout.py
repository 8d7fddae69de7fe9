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

from fasttree._cli.messages import UserError, counted, note, quoted
from fasttree._cli.reading.options import TextOptions

# The comma comes last so that it loses ties: it also occurs inside numbers.
SEPARATORS = "\t;|,"
SAMPLE_ROWS = 200
# In a column with fewer numbers than this, a word at the top may be just another value.
NUMERIC_SHARE = 0.9
NUMBER_OR_DATE = re.compile(r"[-+]?[.,]?\d[-+\d.,/: eET]*")


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]  # Empty for a column that the file does not name.
    first_row: int
    lines_above: int  # Not always `first_row - 1`, since a quoted cell may hold line breaks.


@dataclass(frozen=True)
class _Row:
    number: int
    lines_above: int
    cells: list[str]

    @property
    def n_filled(self) -> int:
        return sum(map(bool, self.cells))


def lines_of(text: str) -> Iterator[str]:
    """Lines on demand. `str.splitlines` would copy the whole text and also break at form feeds."""
    return (match.group() for match in re.finditer(r".*\n|.+", text))


def find_layout(text: str, options: TextOptions) -> Layout:
    samples = {
        separator: _sample(text, separator, options.skip_rows or 0)
        for separator in options.separator or SEPARATORS
    }
    separator = max(samples, key=lambda separator: _count_regular_rows(samples[separator]))
    rows = samples[separator]
    if not any(samples.values()):
        raise UserError("the file has no rows" + (" after --skip-rows." if options.skip_rows else "."))
    if not _count_regular_rows(rows):
        raise UserError(
            "the file seems to have only one column. If it has more, name the character between them "
            "with --separator."
        )
    if options.skip_rows is None:
        rows = _skip_titles(rows)

    has_header = _starts_with_header(rows, options) if options.header is None else options.header
    if not has_header:
        return Layout(separator, [""] * _usual_width(rows), rows[0].number, rows[0].lines_above)
    if len(rows) == 1:
        raise UserError("the file has a header but no rows of data.")
    names = [unicodedata.normalize("NFC", " ".join(cell.split())) for cell in rows[0].cells]
    return Layout(separator, names, rows[1].number, rows[1].lines_above)


def _sample(text: str, separator: str, skip_rows: int) -> list[_Row]:
    """The first rows that hold anything."""
    reader = csv.reader(lines_of(text), delimiter=separator, skipinitialspace=True)

    def rows() -> Iterator[_Row]:
        lines_above = 0
        try:
            for number, cells in enumerate(reader, 1):
                yield _Row(number, lines_above, [cell.strip() for cell in cells])
                lines_above = reader.line_num
        except csv.Error:
            return  # If this is the right separator, reading the whole file reports the fault and its row.

    return list(islice((row for row in rows() if row.number > skip_rows and row.n_filled), SAMPLE_ROWS))


def _usual_width(rows: list[_Row]) -> int:
    return statistics.mode(len(row.cells) for row in rows)


def _count_regular_rows(rows: list[_Row]) -> int:
    """How many rows agree on a number of cells above one."""
    return max(Counter(len(row.cells) for row in rows if len(row.cells) > 1).values(), default=0)


def _skip_titles(rows: list[_Row]) -> list[_Row]:
    """Titles, export details and group names fill at most half as many cells as a row of the table."""
    usual_filled = statistics.median_high(row.n_filled for row in rows if len(row.cells) > 1)
    start = next(index for index, row in enumerate(rows) if 2 * row.n_filled > usual_filled)
    if start:
        title = next(filter(None, rows[0].cells))
        note(
            f"Skipped {counted(rows[start].number - 1, 'row')} above the table, from {quoted(title)} "
            "(--skip-rows overrides)."
        )
    return rows[start:]


def _starts_with_header(rows: list[_Row], options: TextOptions) -> bool:
    """Whether the first row differs from the rows below it as names differ from values."""
    marks = {mark.lower() for mark in options.missing_marks}
    above_numbers: list[str] = []
    words_recur: list[bool] = []
    for top, *cells in zip_longest(*(row.cells for row in rows), fillvalue=""):
        values = [cell for cell in cells if cell.lower() not in marks]
        if top.lower() in marks or not values:
            continue
        if statistics.fmean(bool(NUMBER_OR_DATE.fullmatch(value)) for value in values) >= NUMERIC_SHARE:
            above_numbers.append(top)
        else:
            words_recur.append(top in values)

    if not all(NUMBER_OR_DATE.fullmatch(top) for top in above_numbers):
        return True
    if not above_numbers and 2 * sum(words_recur) <= len(words_recur):
        return True
    # Years and column positions are numbers that serve as names.
    counts_columns = rows[0].cells == [str(position) for position in range(len(rows[0].cells))]
    if counts_columns or (words_recur and not any(words_recur)):
        raise UserError(
            f"row {rows[0].number} ({quoted(', '.join(rows[0].cells))}) could be column names or data. "
            "Say which with --header or --no-header."
        )
    note(f"Row {rows[0].number} looks like data, so the columns are named by position (--header overrides).")
    return False
