"""libsvm's sparse rows: a label, then index:value for each cell that is not 0. Index i is column xi."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from fasttree._cli.messages import UserError, note, quoted
from fasttree._cli.reading.csv import Lines
from fasttree._cli.reading.layout import LIBSVM_LABEL, Layout
from fasttree._data.limits import MAX_COLUMNS

ADVICE = "If the file is not in libsvm's format, give --separator."


class SparseTable(csr_array):  # type: ignore[misc]
    """It takes rows as a polars frame does, so that the commands can hold either."""

    @property
    def height(self) -> int:
        return int(self.shape[0])

    def slice(self, start: int, length: int) -> "SparseTable":
        return SparseTable(self[start : start + length])

    def filter(self, chosen: pl.Series) -> "SparseTable":
        return SparseTable(self[chosen.to_numpy()])


class SparseBlock(NamedTuple):
    features: SparseTable  # As wide as its highest index needs.
    labels: pl.Series  # As they are written. Null in a row that has none.

    @property
    def height(self) -> int:
        return len(self.labels)


class LibsvmReader:
    def __init__(self, lines: Lines, skip_rows: int) -> None:
        self._lines, self.layout = lines, Layout([LIBSVM_LABEL], first_row=skip_rows + 1)

    def blocks(self, na_values: Sequence[str]) -> Iterator[SparseBlock]:
        text, first_row, has_queries = self._lines.head, 1, False
        marks = [mark.lower() for mark in na_values if mark]
        while text:
            lines = pl.DataFrame({"token": text.split("\n")[:-1]}).with_row_index("row", first_row)
            tokens = _split_tokens(lines.filter(pl.col("row") >= self.layout.first_row))
            has_queries |= bool((is_query := tokens["index"].eq_missing("qid")).any())
            yield _read_block(tokens.filter(~is_query), marks)
            text, first_row = self._lines.read(), first_row + lines.height
        if has_queries:
            note("Left out each row's qid.")


def join_blocks(blocks: Sequence[SparseBlock]) -> SparseBlock:
    width = max(block.features.shape[1] for block in blocks)
    for features, _ in blocks:
        features.resize(features.height, width)
    parts, labels = zip(*blocks, strict=True)
    return SparseBlock(SparseTable(vstack(parts, "csr")), pl.concat(labels))


def _split_tokens(lines: pl.DataFrame) -> pl.DataFrame:
    """A row for each word outside comments. A label has only an `index`."""
    words = pl.col("token").str.replace("#.*", "").str.extract_all(r"\S+")
    tokens = lines.with_columns(words).filter(pl.col("token").list.len() > 0).explode("token")
    parts = pl.col("token").str.splitn(":", 2).struct.rename_fields(["index", "value"]).alias("parts")
    return tokens.with_columns(parts).unnest("parts")


def _read_block(tokens: pl.DataFrame, marks: list[str]) -> SparseBlock:
    is_first = (pl.col("row") != pl.col("row").shift()).fill_null(True)
    tokens = tokens.with_columns(is_first=is_first, is_label=is_first & pl.col("value").is_null())
    firsts, cells = tokens.filter("is_first"), tokens.filter(~pl.col("is_label"))
    labels = firsts["token"].set(~firsts["is_label"] | firsts["token"].str.to_lowercase().is_in(marks), None)
    is_word = labels.is_not_null() & labels.cast(pl.Float64, strict=False).is_null()
    _refuse(firsts, is_word, "is not one number, as a label must be")

    indices, values = (
        cells["index"].cast(pl.UInt64, strict=False),
        cells["value"].cast(pl.Float64, strict=False),
    )
    if values.has_nulls() or any(mark.lstrip("+-.")[:1].isdigit() for mark in marks):
        values = values.set(cells["value"].str.to_lowercase().is_in(marks).fill_null(False), np.nan)
    _refuse(cells, indices.is_null() | values.is_null(), "is not index:value")
    _refuse(cells, indices >= MAX_COLUMNS, f"has an index above the limit of {MAX_COLUMNS - 1:,}")

    columns: NDArray[Any] = indices.to_numpy().astype(np.int32)
    offsets = np.append(cells["row"].to_numpy().searchsorted(firsts["row"].to_numpy()), cells.height)
    shape = firsts.height, int(columns.max(initial=0)) + 1
    features = SparseTable((values.to_numpy(writable=True), columns, offsets.astype(np.int32)), shape)
    if not features.has_canonical_format:
        is_new = cells.select(pl.struct("row", indices).is_first_distinct()).to_series()
        _refuse(cells, ~is_new, "repeats an index")
        features.sort_indices()
    return SparseBlock(features, labels.alias(LIBSVM_LABEL))


def _refuse(tokens: pl.DataFrame, is_wrong: pl.Series, finding: str) -> None:
    if is_wrong.any():
        row, token = tokens.filter(is_wrong).select("row", "token").row(0)
        raise UserError(f"row {row} has {quoted(token)}, which {finding}. {ADVICE}")
