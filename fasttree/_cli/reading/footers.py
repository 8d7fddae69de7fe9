"""Totals and remarks below a table."""

import math
import re
from collections.abc import Collection

import numpy as np
import polars as pl

from fasttree._cli.reading.distinct import fold
from fasttree._cli.reading.numbers import read_numbers

MAX_FOOTER_ROWS = 10
MAX_CHECKED_SUMS = 10
SUM_TOLERANCE = 1e-3  # A spreadsheet saves its numbers as they are shown, rounded.
TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
REMARK = re.compile(r"^[#*`]|[^\W\d]:\s")
WORDS = re.compile(r"[^\W\d]\s+\w|\w\s+[^\W\d]")


def find_footer(
    cells: pl.DataFrame, widths: np.ndarray, target: str, categories: Collection[str], is_whole: bool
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
        if fold(label) in categories or row[filled[0]] in cells[:index, filled[0]]:
            break
        sums = (_is_sum(cells[: index + 1, name], is_whole) for name in filled[1 : MAX_CHECKED_SUMS + 1])
        is_remark = is_alone and (widths[index] == 1 or REMARK.search(label))
        is_no_data = target and (target not in filled or is_remark or any(sums))
        footer.append((index, label, not is_no_data or any(is_kept for *_, is_kept in footer)))
    return footer


def _is_sum(cells: pl.Series, is_whole: bool) -> bool:
    """Whether the last cell sums the others or, where they are only the file's last, outweighs them all."""
    for numbers in read_numbers(cells.cast(pl.String).str.strip_chars()).values():
        last, above = numbers[-1], numbers[:-1].cast(pl.Float64)
        is_equal = last and math.isclose(last, above.sum(), rel_tol=SUM_TOLERANCE)
        if last and above.count() > 1 and (is_equal if is_whole else abs(last) > above.abs().sum() > 0):
            return True
    return False
