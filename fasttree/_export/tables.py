"""A table of text, lined up for a terminal."""

import unicodedata
from collections.abc import Sequence

from fasttree._export.values import show_text


def align(rows: Sequence[Sequence[str]], sides: str) -> str:
    """A table. `sides` has a < or a > for each column."""
    cells = [[cell and show_text(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            f"{cell:{side}{width - _width(cell) + len(cell)}}"
            for cell, side, width in zip(row, sides, widths, strict=True)
        ).rstrip()
        for row in cells
    )


def _width(text: str) -> int:
    """On a terminal, a Chinese character takes two places and an accent none."""
    return sum(
        2 if unicodedata.east_asian_width(letter) in "WF" else not unicodedata.combining(letter)
        for letter in text
    )
