"""Cutting the text of a table into cells."""

import csv
import io
import re
from collections import Counter

import polars as pl

from fasttree._cli.messages import UserError, counted, note, quoted
from fasttree._cli.reading.layout import Layout, lines_of

MAX_FOOTER_ROWS = 10
TOTAL_LABEL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


def read_cells(text: str, layout: Layout, missing_marks: tuple[str, ...]) -> pl.DataFrame:
    """Every cell as text. Empty rows stay, so that row `i` of the frame is row `layout.first_row + i`."""
    body = text.split("\n", layout.lines_above)[-1]
    if body.endswith("\n\n"):  # Stripping copies the text, so a single line end stays.
        body = body.rstrip("\n")
    cells = _read_if_regular(body, layout, missing_marks)
    if cells is None:
        cells = _read_csv(_regularise(body, layout), layout.separator, missing_marks)
    return _name_columns(_without_footer(cells, layout.first_row), layout.names)


def _read_csv(body: str, separator: str, missing_marks: tuple[str, ...]) -> pl.DataFrame:
    return pl.read_csv(
        body.encode(),
        has_header=False,
        separator=separator,
        infer_schema=False,
        null_values=list(missing_marks),
    )


def _read_if_regular(body: str, layout: Layout, missing_marks: tuple[str, ...]) -> pl.DataFrame | None:
    """The cells straight from polars, or `None` if the text strays from RFC 4180, which polars assumes."""
    if '"' in body and f'{layout.separator} "' in body:
        return None
    try:
        cells = _read_csv(body, layout.separator, missing_marks)
    except pl.exceptions.PolarsError:
        return None
    if cells.width != len(layout.names):
        return None
    if cells[:, -1].has_nulls():
        # polars pads a short row with nulls in silence. Only a count of the separators reveals it.
        inside_cells = cells.select(pl.all().str.count_matches(layout.separator, literal=True).sum()).row(0)
        if body.count(layout.separator) - sum(inside_cells) != cells.height * (cells.width - 1):
            return None
    return cells


def _regularise(body: str, layout: Layout) -> str:
    """The same rows with equal widths and standard quotes. Slower than polars, but it knows its row."""
    width = len(layout.names)
    needed_width = max((position for position, name in enumerate(layout.names, 1) if name), default=width)
    body = re.sub(rf'" +(?={re.escape(layout.separator)}|$)', '"', body, flags=re.MULTILINE)
    reader = csv.reader(lines_of(body), delimiter=layout.separator, skipinitialspace=True, strict=True)
    regular = io.StringIO()
    writer = csv.writer(regular, delimiter=layout.separator, lineterminator="\n")
    short_rows = []
    row = layout.first_row
    try:
        for cells in reader:
            if "".join(cells[width:]).strip():
                raise UserError(
                    f"row {row} has {len(cells)} cells, but the table has {counted(width, 'column')}. "
                    f"Put quotes around any value that holds {layout.separator!r}, or give --separator "
                    "or --skip-rows if the table was misread."
                )
            if len(cells) < needed_width and "".join(cells).strip():
                short_rows.append(row)
            writer.writerow(cells[:width] + [""] * (width - len(cells)))
            row += 1
    except csv.Error as error:
        raise UserError(f"row {row} has a quotation mark that is not closed properly ({error}).") from error
    if short_rows:
        note(
            f"Found {counted(len(short_rows), 'row')} with fewer than {needed_width} cells, first at row "
            f"{short_rows[0]}. The last columns are read as missing there."
        )
    return regular.getvalue()


def _without_footer(cells: pl.DataFrame, first_row: int) -> pl.DataFrame:
    """Leaves out totals and remarks below the table."""
    end = cells.height
    for index in reversed(range(max(1, cells.height - MAX_FOOTER_ROWS), cells.height)):
        filled = [(column, cell) for column, cell in enumerate(cells.row(index)) if cell and cell.strip()]
        if not filled:
            continue
        column, label = filled[0]
        is_remark = column == 0 and len(filled) == 1 and cells.width > 2
        if not (is_remark or TOTAL_LABEL.fullmatch(label.strip())) or label in cells[:index, column]:
            break
        note(f"Left out row {first_row + index} ({quoted(label)}), a total or remark below the table.")
        end = index
    return cells.head(end)


def _name_columns(cells: pl.DataFrame, header: list[str]) -> pl.DataFrame:
    columns = [
        column.alias(name or f"column_{position}")
        for position, (column, name) in enumerate(zip(cells, header, strict=True), 1)
        # A separator at the end of each row makes a column with neither name nor values.
        if name or column.null_count() < len(column)
    ]
    for name, count in Counter(column.name for column in columns).items():
        if count > 1:
            raise UserError(
                f"{count} columns are named {name!r}. Rename them in the file, or give --no-header or "
                "--skip-rows if that row is not the header."
            )
    return pl.DataFrame(columns)
