"""Tidying text. A column is taken as its distinct values, so that slow work is done once for each."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import polars as pl

# `predict` puts an apostrophe before what a spreadsheet would compute. It is no part of the text.
ESCAPE = r"^'(\s*[-+=@\uff0b\uff0d\uff1d\uff20])"


def fold(name: str) -> str:
    """What is left of a name or a category without its spacing and letter case."""
    name = re.sub(ESCAPE, r"\1", name) if name.startswith("'") else name
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()


class Distinct:
    """`values` are tidied and not missing, in order of appearance. Two of them may be equal once tidied."""

    def __init__(self, cells: pl.Series, missing_marks: Sequence[str], tidies: bool = True) -> None:
        self.cells = cells
        # From polars 1.32 all categoricals share one dictionary by default, which would only ever grow.
        codes = cells.cast(pl.Categorical(pl.Categories.random())).to_physical()
        first_rows = codes.arg_unique()
        values = cells.gather(first_rows)
        values = values.str.strip_chars().str.replace(ESCAPE, "${1}") if tidies else values
        if tidies and (values.str.len_bytes() != values.str.len_chars()).any():
            values = values.str.normalize("NFC")
        is_mark = values.str.to_lowercase().is_in([mark.lower() for mark in missing_marks])
        is_present = values.is_not_null() & ~is_mark
        self.values = values.filter(is_present)

        used = codes.gather(first_rows.filter(is_present)).to_numpy()
        n_codes = int(codes.max() or 0) + 1  # type: ignore[arg-type]
        places = pl.repeat(None, n_codes, dtype=pl.UInt32, eager=True)
        self._indices = places.scatter(used, np.arange(len(used), dtype=np.uint32)).gather(codes)
        self.counts = pl.Series(np.bincount(self._indices.drop_nulls().to_numpy(), minlength=len(used)))

    def spread(self, per_value: pl.Series) -> pl.Series:
        """For each row, the entry of its value, or null."""
        return per_value.gather(self._indices).alias(self.cells.name)

    def rows_with(self, is_chosen: pl.Series) -> pl.Series:
        return self.spread(is_chosen).arg_true()
