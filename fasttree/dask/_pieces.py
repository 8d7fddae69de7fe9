"""On the workers: from partitions to pieces, which are their codes, targets and weights."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import BinnedTable
from fasttree._data.binning.codes import Codes, allocate_codes, encode, join_codes
from fasttree._data.binning.layout import Layout, ObservedValues, Sample, plan_layout, revise_layout
from fasttree._data.out_of_core.batches import count_rows
from fasttree._data.out_of_core.parts import (
    PartSummary,
    Rows,
    agree_on_sample,
    join_tables,
    read_part,
    summarize_part,
)
from fasttree._data.reading.vectors import read_floats
from fasttree._data.schema import Table
from fasttree._data.targets import Target, encode_labels, side_by_side
from fasttree._data.weights import check_each_weight
from fasttree.dask._partitions import CHANGED, Fingerprint, check_fingerprints

ReadTarget = Callable[[Any], Target]


class Piece(NamedTuple):
    first_row: int
    cells: Codes | Table  # The values themselves, if the search is to be exact.
    target: Target
    weights: NDArray[np.float64] | None
    seen: list[ObservedValues]


class Terms(NamedTuple):
    """What all pieces agree on. It holds no row."""

    layout: Layout
    target: Target
    outdates_pieces: bool = False  # They were made under earlier terms, and must be made again.

    @property
    def table(self) -> BinnedTable:
        return BinnedTable.from_codes(self.layout, allocate_codes(self.layout.groups, 0))


def glimpse(
    X: Any, y: Any, span: range, read_target: ReadTarget, categorical_features: Any, rows: Rows
) -> tuple[PartSummary, Target]:
    with _noting_rows(span):
        target = read_target(y)
    if count_rows(X) != len(span):  # A kernel reads the sampled rows. Making the piece checks the rest.
        raise ValueError(CHANGED)
    return summarize_part(X, categorical_features, rows), target._replace(values=target.values[:0].copy())


@contextmanager
def _noting_rows(span: range) -> Iterator[None]:
    """An error's count of bad values is not the whole table's."""
    try:
        yield
    except ValueError as error:
        error.add_note(f"This is in the partition of rows {span[0]:,} to {span[-1]:,}.")
        raise


def pool_sample(
    glimpses: list[tuple[PartSummary, Target]], n_rows: int, max_bins: int, is_multiway: bool
) -> tuple[Sample, Target]:
    targets = [target for _, target in glimpses]
    target = targets[0]
    if len({own.values.shape[1] for own in targets}) > 1:
        raise ValueError("The partitions of y differ in their number of columns.")
    if target.classes is not None:
        outputs = zip(*(own.classes or () for own in targets), strict=True)
        target = target._replace(classes=tuple(map(_join_classes, outputs)))
    sample = agree_on_sample([own for own, _ in glimpses], n_rows, max_bins)
    return sample._replace(table=sample.table.without_cuts()) if is_multiway else sample, target


def _join_classes(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    is_mixed = len({isinstance(own[0], str) for own in parts}) > 1  # NumPy would turn the numbers into text.
    return encode_labels(np.concatenate(parts, dtype=object if is_mixed else None))[0]


def plan_terms(pooled: tuple[Sample, Target]) -> Terms:
    return Terms(plan_layout(pooled[0], 1), pooled[1])


def revise_terms(pooled: tuple[Sample, Target], terms: Terms, seen: list[list[ObservedValues]]) -> Terms:
    layout, stale = revise_layout(pooled[0], terms.layout, [own for part in seen for own in part], 1)
    return terms._replace(layout=layout, outdates_pieces=bool(stale))


def make_piece(
    X: Any,
    y: Any,
    weights: Any,
    span: range,
    expected: Sequence[Fingerprint | None],
    terms: Terms,
    read_target: ReadTarget,
    is_exact: bool,
) -> Piece:
    """X and y have been glimpsed, but after a lost worker these are new ones, and kernels trust them."""
    check_fingerprints((X, y, weights), expected)
    target = read_target(y)
    if target.classes is not None and terms.target.classes is not None:
        numbers = map(_renumber, target.values.T, target.classes, terms.target.classes)
        target = Target(side_by_side(list(numbers)), terms.target.classes)
    if weights is not None:
        with _noting_rows(span):
            weights = read_floats("sample_weight", weights)
            check_each_weight("sample_weight", weights)
    table = read_part(X, terms.layout.schema)
    if is_exact:
        return Piece(span.start, table, target, weights, [])
    columns = range(len(terms.layout.bins))
    codes = allocate_codes(terms.layout.groups, table.n_rows, len(columns))
    return Piece(span.start, codes, target, weights, encode([table], terms.layout, codes, columns, 1))


def _renumber(codes: NDArray[Any], own: NDArray[Any], known: NDArray[Any]) -> NDArray[Any]:
    places = known.searchsorted(own).astype(np.int32)
    if (known.take(places, mode="clip") != own).any():
        raise ValueError(CHANGED)
    return codes if len(own) == len(known) else places[codes]


def list_sightings(pieces: list[Piece]) -> list[ObservedValues]:
    return [own for piece in pieces for own in piece.seen]


def join_pieces(pieces: list[Piece], terms: Terms) -> tuple[Table | BinnedTable, Target, Any]:
    """The whole table, its target and its sample weights."""
    target = terms.target._replace(values=np.concatenate([own.target.values for own in pieces]))
    weights = [own.weights for own in pieces if own.weights is not None]
    table: Table | BinnedTable
    if raw := [own.cells for own in pieces if isinstance(own.cells, Table)]:
        table = join_tables(raw)
    else:
        parts = [own.cells for own in pieces if isinstance(own.cells, Codes)]
        table = BinnedTable.from_codes(terms.layout, join_codes(parts, terms.layout.groups))
    return table, target, np.concatenate(weights) if weights else None
