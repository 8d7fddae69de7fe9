"""Cutting text into cells. polars parses them, once their quotes and spacing are those of RFC 4180."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

QUOTE, NEWLINE, SPACE, TAB = b'"\n \t'
UNCLOSED = "has a quotation mark that is not closed."
# When more than this share of a quoted cell's lines look like rows of the table, they are.
ROW_LIKE_SHARE = 0.8
Schema = dict[str, type[pl.DataType]]


class Rows:
    """The whole rows at the start of some lines. `rest` starts at a row whose quote is not closed."""

    def __init__(self, text: str, separator: str) -> None:
        """A space as the separator stands for any run of spaces and tabs."""
        self._separator = separator
        text, unclosed = _standardise_quotes(text, separator)
        data = np.frombuffer(text.encode(), np.uint8)
        is_bare = _find_bare(data) if '"' in text else np.ones(len(data), np.bool_)
        if separator == " ":
            is_gap = ((data == SPACE) | (data == TAB)) & is_bare
            is_kept = ~(is_gap & np.r_[True, (is_gap | (data == NEWLINE))[:-1]])
            data, is_bare = np.where(is_gap, np.uint8(SPACE), data)[is_kept], is_bare[is_kept]
            is_kept = ~(is_gap[is_kept] & np.r_[data[1:] == NEWLINE, False])
            data, is_bare = data[is_kept], is_bare[is_kept]
        self._is_end = data == NEWLINE  # Of a cell.
        line_ends = np.flatnonzero(self._is_end)
        self._is_end |= data == ord(separator)
        self._is_end &= is_bare
        self.starts = np.r_[0, line_ends[is_bare[line_ends]] + 1]  # Of each row, and of the rest.
        self._line_ends = line_ends[line_ends < self.starts[-1]]
        self._data, self._is_end = data[: self.starts[-1]], self._is_end[: self.starts[-1]]
        # polars pads a short row in silence, so the cells of each row are counted here.
        self.widths = np.add.reduceat(self._is_end, self.starts[:-1], dtype=np.int32)
        self.rest = data[self.starts[-1] :].tobytes().decode() + unclosed

    def find_cell_ends(self, row: int) -> np.ndarray:
        return int(self.starts[row]) + np.flatnonzero(self._is_end[self.starts[row] : self.starts[row + 1]])

    def to_lists(self) -> list[list[str]]:
        """Rows of any widths, without the spaces around their cells."""
        lines = np.where(self._is_end, np.uint8(NEWLINE), self._data)
        cells = self._parse(lines, {"cell": pl.String}, [""]).to_series()
        texts = cells.fill_null("").str.strip_chars().to_list()
        return [texts[start:stop] for start, stop in pairwise([0, *self.widths.cumsum()])]

    def to_frame(self, schema: Schema, na_values: Sequence[str], skip: int) -> pl.DataFrame:
        """The rows after the first `skip`, padded or cut to the width of the schema."""
        return self._parse(self._data[self.starts[skip] :], schema, na_values)

    def find_extra_cells(self, width: int, skip: int) -> int | None:
        """The first row after `skip` that holds anything past `width` cells."""
        for row in skip + np.flatnonzero(self.widths[skip:] > width):
            extra = self._data[self.find_cell_ends(int(row))[width - 1] : self.starts[row + 1]]
            if extra.tobytes().strip(f'{self._separator}" \t\n'.encode()):
                return int(row)
        return None

    def find_runaway_quote(self, width: int) -> int | None:
        """The first row whose lines look like rows: as wide, and with a cell of a form that rows have."""
        is_last = self._is_end[self._line_ends]  # For each line, whether it ends its row.
        if width < 2 or is_last.all():
            return None
        lines = pl.Series(self._data.tobytes().decode().split("\n")[:-1])
        forms = lines.str.replace_all(r'["-]|(\.)\d+', "$1").str.replace_all(r"\d", "0")
        cells = forms.str.split(self._separator)
        widths, rows = cells.list.len().to_numpy(), is_last.cumsum() - is_last
        forms, owners = cells.explode(), np.repeat(np.arange(len(lines)), widths)
        known = {*forms.filter(((np.bincount(rows)[rows] == 1) & (widths == width))[owners]).unique()} - {""}
        is_like = (widths >= width) & (np.bincount(owners, forms.is_in(known).to_numpy()) > 0)
        n_like, n_filled = np.bincount(rows, is_like), np.bincount(rows, (lines != "").to_numpy())
        return next(iter(np.flatnonzero((n_like > 1) & (n_like > ROW_LIKE_SHARE * n_filled)).tolist()), None)

    def _parse(self, data: np.ndarray, schema: Schema, na_values: Sequence[str]) -> pl.DataFrame:
        # Under a first row of the full width, polars skips no empty row and takes no text for packed data.
        top = self._separator.join(['""'] * len(schema)).encode() + b"\n"
        read = partial(pl.read_csv, has_header=False, separator=self._separator, truncate_ragged_lines=True)
        content = top + data.data
        # polars compares every cell with each of these, so those that cannot occur are left out.
        marks = [mark for mark in na_values if mark and all(byte in content for byte in mark.encode())]
        return read(content, schema=schema, null_values=["", *marks])[1:]


def _find_bare(data: np.ndarray) -> np.ndarray:
    """Whether the quotes up to each byte are even in number. Counting them takes 64 bytes at a step."""
    bits = np.packbits(data == QUOTE, bitorder="little")
    words = np.pad(bits, (0, -len(bits) % 8)).view("<u8")
    for shift in (1, 2, 4, 8, 16, 32):
        words ^= words << shift
    words[1:] ^= -np.bitwise_xor.accumulate(words[:-1] >> 63)
    return np.unpackbits(~words.view(np.uint8), count=len(data), bitorder="little").view(np.bool_)


def _standardise_quotes(text: str, separator: str) -> tuple[str, str]:
    """The text with quotes only around whole cells, up to one that is not closed, and the text from there."""
    end, pad = (r" \t\n", "") if separator == " " else (rf"\x{ord(separator):02x}\n", " *+")
    standard = rf'\A(?:(?:(?:"[^"]*")+|[^"{end}]*)[{end}])*\z'
    if '"' not in text or pl.Series([text]).str.contains(standard)[0]:
        return text, ""
    # No quantifier gives anything back, so the time is linear.
    parts = re.split(
        rf'(?<![^{end}])(?:{pad}("(?:[^"\\]++|\\"?+)*+"){pad}(?=[{end}])'  # With \" for a quote, as in R.
        rf'|{pad}((?:"[^"]*+")++){pad}(?=[{end}])'  # A quoted cell.
        rf'|({pad}(?:"[^"\n]*+")*+"(?s:.*))'  # An open quote, and all that follows.
        rf'|([^"{end}]*+"[^{end}]*+))',  # A cell in which quotes are text, such as 5" disk.
        text,
    )
    unclosed = "".join(filter(None, parts[3::5]))
    parts[1::5] = [cell and cell.replace('\\"', '""') for cell in parts[1::5]]
    parts[4::5] = [cell and '"' + cell.replace('"', '""') + '"' for cell in parts[4::5]]
    del parts[3::5]
    return "".join(filter(None, parts)), unclosed
