"""Cutting the text of a table into cells, a block of rows at a time."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from typing import TextIO

import polars as pl

from fasttree._cli.messages import Tally, UserError, note, quoted
from fasttree._cli.reading.layout import Familiar, find_layout, lines_of
from fasttree._cli.reading.names import fold
from fasttree._cli.reading.options import TextOptions
from fasttree._phrases import counted

# Enough for polars to share among threads. The first block also has to show the layout.
BLOCK_CHARACTERS = 4_000_000
MAX_FOOTER_ROWS = 10
TOTAL_LABEL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
# What tells a remark from a row that holds nothing but its identifier.
REMARK = re.compile(r"^\W|\w:|\S\s+\S")
VALUE = re.compile(r"[\W\d]*\d[\W\d]*([AP]M)?", re.IGNORECASE)


class TextReader:
    """Empty rows stay, so that row `i` of all the blocks is row `layout.first_row + i` of the file."""

    def __init__(self, text: TextIO, options: TextOptions, familiar: Familiar | None) -> None:
        self._text = text
        self._head = self._read_lines().removeprefix("\N{BYTE ORDER MARK}")
        self.layout = find_layout(self._head, options, familiar)
        self._separator = self.layout.separator or ""
        self._levels = familiar.levels if familiar else frozenset()
        self._short_rows, self._headers = Tally(), Tally()

    def blocks(self, typed: Collection[str], marks: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Cells are text, except that polars parses a `typed` column of plain decimals where it can."""
        layout = self.layout
        as_text: dict[str, type[pl.DataType]] = dict.fromkeys(layout.names, pl.String)
        schema = as_text | dict.fromkeys(layout.plain_decimals.intersection(typed), pl.Float64)
        row, unfinished = layout.first_row, ""
        for body, is_last in self._bodies():
            body, unfinished = unfinished + body, ""
            cells = self._read_if_regular(body, schema, marks)
            if cells is None and schema != as_text:
                cells = self._read_if_regular(body, as_text, marks)
            if cells is None:
                body, unfinished = self._regularise(body, row, is_last)
                cells = self._read_csv(body, as_text, marks)
            cells = self._blank_headers(cells, row)
            yield _without_footer(cells, row, self._levels) if is_last else cells
            row += cells.height
        if self._short_rows:
            note(
                f"Found {counted(self._short_rows.count, 'row')} with fewer than {layout.needed_width} "
                f"cells, first at row {self._short_rows.first_row}. Their last columns are read as missing."
            )
        if self._headers:
            note(
                f"Found the header again in {counted(self._headers.count, 'row')}, first at row "
                f"{self._headers.first_row}. Such a row is read as empty."
            )

    def _blank_headers(self, cells: pl.DataFrame, first_row: int) -> pl.DataFrame:
        """Files that were joined end to end bring a header each."""
        names = self.layout.used_names
        if not self.layout.has_header or len(names) < 2 or set(cells.dtypes) != {pl.String()}:
            return cells
        is_header = pl.repeat(True, cells.height, eager=True)
        for name in names:
            is_header &= cells.get_column(name).eq_missing(name)
            if not is_header.any():
                return cells
        rows = is_header.arg_true()
        self._headers.add(len(rows), first_row + rows[0])
        return pl.DataFrame(column.set(is_header, None) for column in cells)

    def _read_lines(self) -> str:
        return self._text.read(BLOCK_CHARACTERS) + self._text.readline()

    def _bodies(self) -> Iterator[tuple[str, bool]]:
        """Runs of whole lines, and whether each is the last. That one is long enough to hold any footer."""
        body = "".join(self._head.split("\n", self.layout.lines_above)[self.layout.lines_above :])
        while len(following := self._read_lines()) >= BLOCK_CHARACTERS:
            yield body, False
            body = following
        body = (body + following).rstrip("\n")
        yield body and body + "\n", True

    def _read_csv(
        self, body: str, schema: dict[str, type[pl.DataType]], marks: Sequence[str]
    ) -> pl.DataFrame:
        if not body:
            return pl.DataFrame(schema=schema)
        return pl.read_csv(
            body.encode(), has_header=False, separator=self._separator, schema=schema, null_values=list(marks)
        )

    def _read_if_regular(
        self, body: str, schema: dict[str, type[pl.DataType]], marks: Sequence[str]
    ) -> pl.DataFrame | None:
        """The cells straight from polars, or `None` if the text strays from the RFC 4180 it assumes."""
        if (
            body.startswith("\n")
            or self._separator == " "
            or ('"' in body and not self._quotes_are_regular(body))
        ):
            return None
        try:
            cells = self._read_csv(body, schema, marks)
        except (pl.exceptions.PolarsError, OSError):  # The second if the text starts as compressed data does.
            return None
        if cells[:, -1].has_nulls():
            # polars pads a short row with nulls in silence. Only a count of the separators reveals it.
            n_separators = body.count(self._separator)
            if '"' in body:
                texts = (column for column in cells if column.dtype == pl.String)
                n_separators -= sum(
                    int(t.str.count_matches(self._separator, literal=True).sum()) for t in texts
                )
            if n_separators != cells.height * (cells.width - 1):
                return None
        return cells

    def _quotes_are_regular(self, body: str) -> bool:
        """Whether quotes only ever enclose whole cells. A stray one could make polars join two rows."""
        end = rf"\x{ord(self._separator):02x}\n"
        return bool(pl.Series([body]).str.contains(rf'\A(?:(?:(?:"[^"]*")+|[^"{end}]*)[{end}])*\z')[0])

    def _regularise(self, body: str, row: int, is_last: bool) -> tuple[str, str]:
        """The rows with equal widths and standard quotes, and the start of one that the next block ends.

        This is slower than polars, but it knows its row.
        """
        separator, width = self._separator, len(self.layout.names)
        needed_width = self.layout.needed_width
        if separator != " ":
            body = re.sub(rf'" +(?={re.escape(separator)}|$)', '"', body, flags=re.MULTILINE)
        reader = csv.reader(lines_of(body), delimiter=separator, skipinitialspace=True, strict=True)
        regular = io.StringIO()
        writer = csv.writer(regular, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_ALL)
        n_lines = 0
        try:
            for cells in reader:
                if "".join(cells[width:]).strip():
                    raise UserError(
                        f"row {row} has {len(cells)} cells, but the table has {counted(width, 'column')}. "
                        f"Put quotes around any value that holds {separator!r}, or give --separator "
                        "or --skip-rows if the table was misread."
                    )
                if len(cells) < needed_width and "".join(cells).strip():
                    self._short_rows.add(1, row)
                writer.writerow(cells[:width] + [""] * (width - len(cells)))
                row, n_lines = row + 1, reader.line_num
        except csv.Error as error:
            # The csv module's limit on the length of a cell ends the wait for a quote that never comes.
            if is_last or "end of data" not in str(error):
                raise UserError(
                    f"row {row} has a quotation mark that is not closed properly ({error})."
                ) from error
            return regular.getvalue(), body.split("\n", n_lines)[-1]
        return regular.getvalue(), ""


def _without_footer(cells: pl.DataFrame, first_row: int, levels: Collection[str]) -> pl.DataFrame:
    """Leaves out totals and remarks below the table, but nothing that a model knows among its `levels`."""
    end = cells.height
    for index in reversed(range(max(1, cells.height - MAX_FOOTER_ROWS), cells.height)):
        row = enumerate(cells.row(index))
        filled = [(column, cell) for column, cell in row if cell is not None and str(cell).strip()]
        if not filled:
            continue
        column, label = filled[0]
        if not isinstance(label, str) or fold(label) in levels or VALUE.fullmatch(label.strip()):
            break
        is_remark = column == 0 and len(filled) == 1 and cells.width > 2 and REMARK.search(label.strip())
        if not (is_remark or TOTAL_LABEL.fullmatch(label.strip())) or label in cells[:index, column]:
            break
        note(f"Left out row {first_row + index} ({quoted(label)}), a total or remark below the table.")
        end = index
    return cells.head(end)
