"""Reading the cells of a text table, a block of rows at a time, down to any totals and remarks below it."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from typing import TextIO

import numpy as np
import polars as pl

from fasttree._cli.messages import RowCount, UserError, note, quoted
from fasttree._cli.reading.layout import ExpectedSchema, find_layout
from fasttree._cli.reading.options import TextOptions
from fasttree._cli.reading.tokenizer import UNCLOSED, Rows, Schema
from fasttree._cli.reading.values import normalize, read_numbers
from fasttree._phrases import counted

# Enough for polars to share among threads. The first block also has to show the layout.
BLOCK_CHARACTERS = 4_000_000
MAX_CELL_BYTES = 1_000_000
MAX_ROW_BYTES = 16_000_000
LIMITS = f"The limits are {MAX_CELL_BYTES:,} bytes for a cell and {MAX_ROW_BYTES:,} for a row."

MAX_FOOTER_ROWS = 10
MAX_CHECKED_SUMS = 10
SUM_TOLERANCE = 1e-3  # A spreadsheet saves its numbers as they are shown, rounded.
TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
REMARK = re.compile(r"^[#*`]|[^\W\d]:\s")
WORDS = re.compile(r"[^\W\d]\s+\w|\w\s+[^\W\d]")


class Lines:
    """A text in blocks of whole lines. `head` is the first, and `read` gives the others."""

    def __init__(self, text: TextIO) -> None:
        self._text, self.is_ended = text, True
        self.head = self.read().removeprefix("\N{BYTE ORDER MARK}") + self.read()

    def read(self) -> str:
        text = self._text.read(BLOCK_CHARACTERS) + self._text.readline(MAX_ROW_BYTES + 1)
        if len(text) - text.rfind("\n") - 1 > MAX_ROW_BYTES:
            raise UserError(f"a line of the file is too long. {LIMITS}")
        text = text.rstrip("\x1a\0")  # Old programs end a file with Ctrl-Z, or pad it.
        if text and not text.endswith("\n"):
            text, self.is_ended = text + "\n", False
        return text


class CsvReader:
    """Empty rows stay, so that row `i` of all the blocks is row `layout.first_row + i` of the file."""

    def __init__(self, lines: Lines, options: TextOptions, expected: ExpectedSchema | None) -> None:
        self._lines, self.layout = lines, find_layout(lines.head, options, expected)
        self._categories = expected.categories if expected else frozenset()
        self._width = self.layout.names.index(self.layout.used_names[-1]) + 1
        self._short_rows, self._headers = RowCount(), RowCount()
        # Of the latest block: the lines that are no rows, and the labels of the totals and remarks in it.
        self.is_blank, self.remarks = np.zeros(0, np.bool_), list[str]()

    def blocks(self, typed: Collection[str], na_values: Sequence[str], target: str) -> Iterator[pl.DataFrame]:
        """Cells are text, except that polars parses a `typed` column of plain decimals where it can.

        With no `target`, every row stays. With one, a footer that cannot be data is left out.
        """
        layout, separator = self.layout, self.layout.separator or ""
        as_text: Schema = dict.fromkeys(layout.names, pl.String)
        schema = as_text | dict.fromkeys(layout.plain_decimals.intersection(typed), pl.Float64)
        first_row, skip, text = layout.first_row, layout.first_row - 1, self._lines.head
        while text:
            following = self._lines.read()
            if is_last := len(following) < BLOCK_CHARACTERS:  # So the last block holds all of any footer.
                text, following = text + following, ""
            rows = Rows(text.rstrip("\n") + "\n" if is_last and self._width > 1 else text, separator)
            self._check(rows, first_row - skip, skip, is_last)
            try:
                cells = rows.to_frame(schema, na_values, skip)
            except pl.exceptions.ComputeError:  # A word among the decimals.
                cells = rows.to_frame(as_text, na_values, skip)
            widths, n_kept = rows.widths[skip:], cells.height
            self.is_blank = (widths == 1) & (self._width > 1)
            alone = cells.to_series().filter(self.is_blank).cast(pl.String).str.strip_chars()
            self.is_blank[self.is_blank.copy()] = alone.fill_null("") == ""
            is_short = (widths < self._width) & ~self.is_blank
            if is_last and self._width > 1:
                footer = _find_footer(cells, widths, target, self._categories, first_row == layout.first_row)
                for index, label, is_kept in reversed(footer):
                    fate, finding = ("Kept", "though it looks like ") if is_kept else ("Left out", "")
                    note(f"{fate} row {first_row + index} ({quoted(label)}), {finding}a total or remark.")
                    is_short[index], n_kept = False, n_kept if is_kept else min(n_kept, index)
                self.remarks = [label for _, label, _ in footer]
            self._count_short_rows(np.flatnonzero(is_short), first_row, len(widths) - 1 if is_last else -1)
            yield self._blank_headers(cells.head(n_kept), first_row)
            first_row, skip, text = first_row + len(widths), 0, rows.rest + following
        for found, finding, fate in (
            (self._short_rows, f"with fewer than {self._width} cells", "Their last columns"),
            (self._headers, "with the header again", "Their cells"),
        ):
            if found.count:
                n_rows = counted(found.count, "row")
                note(f"Found {n_rows} {finding}, first at row {found.first_row}. {fate} are read as missing.")

    def _check(self, rows: Rows, top_row: int, skip: int, is_last: bool) -> None:
        width = len(self.layout.names)
        if (index := rows.find_runaway_quote(self._width)) is not None:
            raise UserError(
                f"row {top_row + index} has a quotation mark that takes the rows below it into one cell. "
                "Remove it, or double it and put quotes around its cell."
            )
        if (index := rows.find_extra_cells(width, skip)) is not None:
            raise UserError(
                f"row {top_row + index} has {rows.widths[index]} cells, but the table has "
                f"{counted(width, 'column')}. Put quotes around any value that holds "
                f"{self.layout.separator!r}, or give --separator or --skip-rows if the table was misread."
            )
        for row in np.flatnonzero(np.diff(rows.starts) > MAX_CELL_BYTES).tolist():
            sizes = np.diff(rows.find_cell_ends(row), prepend=rows.starts[row] - 1) - 1
            if sizes.max() > MAX_CELL_BYTES or sizes.sum() > MAX_ROW_BYTES:
                raise UserError(f"row {top_row + row} is too long. {LIMITS}")
        if rows.rest and (is_last or len(rows.rest) > MAX_ROW_BYTES):
            raise UserError(f"row {top_row + len(rows.widths)} {UNCLOSED}")

    def _count_short_rows(self, indices: np.ndarray, first_row: int, last_index: int) -> None:
        if not len(indices):
            return
        finding = f"row {first_row + indices[0]} has fewer than {self._width} cells"
        if self.layout.separator == " ":
            raise UserError(f"{finding}, and spaces do not show which is missing. Write NA in its place.")
        if indices[0] == last_index and not (self._lines.is_ended or self._short_rows.count):
            raise UserError(f"the file seems cut short: {finding} and no line end. If it is whole, add one.")
        self._short_rows.add(len(indices), first_row + int(indices[0]))

    def _blank_headers(self, cells: pl.DataFrame, first_row: int) -> pl.DataFrame:
        """Files that were joined end to end bring a header each."""
        if not self.layout.has_header or self._width < 2 or set(cells.dtypes) != {pl.String()}:
            return cells
        is_header = pl.repeat(True, cells.height, eager=True)
        for name in self.layout.used_names:
            is_header &= cells.get_column(name).eq_missing(name)
            if not is_header.any():
                return cells
        self._headers.add(int(is_header.sum()), first_row + is_header.arg_true()[0])
        return pl.DataFrame([column.set(is_header, None) for column in cells])


def _find_footer(
    cells: pl.DataFrame, widths: np.ndarray, target: str, categories: Collection[str], is_whole_file: bool
) -> list[tuple[int, str, bool]]:
    """Each row's index, its label and whether it stays, from the last up."""
    footer: list[tuple[int, str, bool]] = []
    for index in reversed(range(max(1, cells.height - MAX_FOOTER_ROWS), cells.height)):
        row = cells.row(index, named=True)
        filled = [name for name, cell in row.items() if cell is not None and str(cell).strip()]
        if not filled:
            continue
        label = str(row[filled[0]]).strip()
        is_total, is_alone = TOTAL.fullmatch(label), len(filled) == 1
        if not (is_total or (is_alone and (REMARK.search(label) or WORDS.search(label)))):
            break
        if normalize(label) in categories or row[filled[0]] in cells[:index, filled[0]]:
            break
        sums = (_is_sum(cells[: index + 1, name], is_whole_file) for name in filled[1 : MAX_CHECKED_SUMS + 1])
        is_remark = is_alone and (widths[index] == 1 or REMARK.search(label))
        is_no_data = target and (target not in filled or is_remark or any(sums))
        footer.append((index, label, not is_no_data or any(is_kept for *_, is_kept in footer)))
    return footer


def _is_sum(cells: pl.Series, is_whole_file: bool) -> bool:
    """Whether the last cell sums the others or, where they are only the file's last, outweighs them all."""
    for numbers in read_numbers(cells.cast(pl.String).str.strip_chars()).values():
        last, above = numbers[-1], numbers[:-1].cast(pl.Float64)
        is_equal = last and math.isclose(last, above.sum(), rel_tol=SUM_TOLERANCE)
        if last and above.count() > 1 and (is_equal if is_whole_file else abs(last) > above.abs().sum() > 0):
            return True
    return False
