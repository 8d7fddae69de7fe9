"""Matching the cells of a new file with a model's categories."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import polars as pl

from fasttree._cli.messages import Tally, note, quoted
from fasttree._cli.reading.dates import read_dates
from fasttree._cli.reading.distinct import Distinct, fold
from fasttree._cli.reading.kinds import as_text
from fasttree._cli.reading.numbers import read_numbers
from fasttree._cli.reading.options import TextOptions
from fasttree._phrases import counted

CODE = re.compile(r"0\d+|\d{16,}")  # As a float, it would lose digits.


class CategoryMatcher:
    """A cell is the category with its text, or else the only one that differs from it just in spelling."""

    def __init__(self, known: Sequence[Any], options: TextOptions, way: str | None, is_exact: bool) -> None:
        """`way` is that of the training file's numbers or dates.

        `is_exact` means that neither file is text, so that a space or an NA is a part of a value.
        """
        self._categories, self._way, self._is_exact, self._unseen = known, way, is_exact, Tally()
        # A model that was fitted in Python may have categories of any type.
        self._is_text = all(isinstance(category, str) for category in known)
        self._texts = [str(category) for category in known]
        self._by_text = {text: index for index, text in enumerate(self._texts)}
        self._by_fold = _index_unique([fold(text) for text in self._texts])
        usual = () if is_exact else options.missing_marks
        self._marks = [*options.missing, *(mark for mark in usual if fold(mark) not in self._by_fold)]

    def match(self, cells: pl.Series, first_row: int, is_target: bool) -> pl.Series:
        """The categories or, for a target, their text. A new one stays as it is written where it can."""
        gives_text = self._is_text or is_target
        if self._is_exact and not gives_text:
            return cells
        cells = as_text(cells)
        written = cells.unique().drop_nulls().to_list()
        # Most blocks hold nothing but the categories' own text.
        if gives_text and all(text in self._by_text and text not in self._marks for text in written):
            return cells

        distinct = Distinct(cells, self._marks, tidies=not self._is_exact)
        values = distinct.values.to_list()
        found = [self._by_text.get(value, self._by_fold.get(fold(value))) for value in values]
        if None in found and self._by_meaning:
            meanings = self._read_meanings(distinct.values, self._way)
            pairs = zip(found, meanings, strict=True)
            found = [self._by_meaning.get(meaning) if i is None else i for i, meaning in pairs]
        if None in found:
            rows = distinct.rows_with(pl.Series([index is None for index in found]))
            self._unseen.add(len(rows), first_row + rows[0], cells[rows[0]].strip())
        if gives_text:
            texts = [value if i is None else self._texts[i] for i, value in zip(found, values, strict=True)]
            return distinct.spread(pl.Series(texts, dtype=pl.String))
        is_uniform = len(set(map(type, self._categories))) == 1
        categories = [None if index is None else self._categories[index] for index in found]
        return distinct.spread(pl.Series(categories, dtype=None if is_uniform else pl.Object))

    @cached_property
    def _by_meaning(self) -> dict[Any, int]:
        """Empty unless every category is a number or a date."""
        if not self._texts or not all(re.search(r"\d", text) for text in self._texts):
            return {}
        meanings = self._read_meanings(pl.Series(self._texts), "point")
        return {} if None in meanings else _index_unique(meanings)

    def _read_meanings(self, texts: pl.Series, way: str | None) -> list[Any]:
        """1.0 is 1, but among codes 007 is not 7. What can be read in two ways means nothing."""
        readings = read_numbers(texts) | read_dates(texts)
        meanings = []
        for text, *parsed in zip(texts, *readings.values(), strict=True):
            by_way = {name: value for name, value in zip(readings, parsed, strict=True) if value is not None}
            choices = {by_way[way]} if way in by_way else set(by_way.values())
            is_code = self._is_text and CODE.fullmatch(text)
            meanings.append(choices.pop() if len(choices) == 1 and not is_code else None)
        return meanings

    def report(self, name: str, is_target: bool) -> None:
        if unseen := self._unseen:
            fate = "The model cannot get those right." if is_target else "It is treated as missing."
            n_rows = counted(unseen.count, "row")
            where = f"first {quoted(unseen.example)} at row {unseen.first_row}"
            note(f"Column {name!r} has a value that training never saw in {n_rows}, {where}. {fate}")


def _index_unique(keys: Sequence[Any]) -> dict[Any, int]:
    counts = Counter(keys)
    return {key: index for index, key in enumerate(keys) if counts[key] == 1}
