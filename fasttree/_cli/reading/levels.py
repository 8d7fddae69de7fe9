"""Matching the cells of a new file with a model's categories."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from fasttree._cli.messages import Tally, counted, note, quoted
from fasttree._cli.reading.distinct import Distinct
from fasttree._cli.reading.names import fold
from fasttree._cli.reading.numbers import read_numbers
from fasttree._cli.reading.options import TextOptions
from fasttree._cli.reading.table import as_text

PADDED_CODE = r"^0\d"


class LevelMatcher:
    """A cell is the level with its text, or else the only one that differs from it just in spelling."""

    def __init__(self, levels: Sequence[Any], options: TextOptions, is_exact: bool, is_target: bool) -> None:
        """`is_exact`: neither file was text, so that a space or an NA is a part of a value."""
        self._is_exact, self._is_target, self._unseen = is_exact, is_target, Tally()
        self._texts = pl.Series([str(level) for level in levels], dtype=pl.String)
        # A model that was fitted in Python may have levels of any type.
        self._is_text = all(isinstance(level, str) for level in levels)
        self._levels = pl.Series(list(levels), dtype=None if len(set(map(type, levels))) == 1 else pl.Object)
        self._by_text = {text: index for index, text in enumerate(self._texts)}
        self._by_fold = _index_unique(list(self._by_text), fold)
        numbers = _as_numbers(self._texts, self._is_text)
        self._by_number = {} if None in numbers else _index_unique(numbers, lambda number: number)
        self._marks = [
            mark
            for mark in options.missing_marks
            if mark in options.missing or fold(mark) not in self._by_fold
        ]

    def match(self, cells: pl.Series, first_row: int) -> pl.Series:
        """The levels or, for a target, their text. A new one stays as it is written where it can."""
        if self._is_exact and not (self._is_text or self._is_target):
            return cells
        distinct = Distinct(as_text(cells), () if self._is_exact else self._marks, tidies=not self._is_exact)
        values = distinct.values
        found = [self._by_text.get(value, self._by_fold.get(fold(value))) for value in values]
        if self._by_number and None in found:
            numbers = _as_numbers(values, self._is_text)
            found = [self._by_number.get(n) if i is None else i for i, n in zip(found, numbers, strict=True)]
        indices = pl.Series(found, dtype=pl.UInt32)
        if indices.has_nulls():
            rows = distinct.rows_with(indices.is_null())
            self._unseen.add(len(rows), first_row + rows[0], distinct.cells[rows[0]].strip())
        if self._is_text or self._is_target:
            return distinct.spread(self._texts.gather(indices).fill_null(values))
        return distinct.spread(self._levels.gather(indices))

    def report(self, name: str) -> None:
        if unseen := self._unseen:
            note(
                f"Column {name!r} has a value that training never saw in {counted(unseen.count, 'row')}, "
                f"first {quoted(unseen.example)} at row {unseen.first_row}. "
                + ("The model cannot get those right." if self._is_target else "It is treated as missing.")
            )


def _index_unique(items: Sequence[Any], key: Callable[[Any], Any]) -> dict[Any, int]:
    positions = defaultdict(list)
    for index, item in enumerate(items):
        positions[key(item)].append(index)
    return {shared: indices[0] for shared, indices in positions.items() if len(indices) == 1}


def _as_numbers(texts: pl.Series, are_codes: bool) -> list[Any]:
    """1.0 is 1, but among codes 007 is not 7."""
    if texts.is_empty():
        return []
    point, comma = read_numbers(texts).values()
    numbers = point.fill_null(comma)
    return (numbers.set(texts.str.contains(PADDED_CODE), None) if are_codes else numbers).to_list()
