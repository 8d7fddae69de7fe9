"""Bin a table that is read a batch at a time, and is never held whole."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from fasttree._data.binning import BinnedTable, bin_table
from fasttree._data.codes import Allocator, allocate_codes, encode
from fasttree._data.columns import Vectors
from fasttree._data.declared import Declarations, read_declarations
from fasttree._data.layout import COARSE_BINS, Sample, plan_layout, revise_layout
from fasttree._data.limits import check_length, check_size
from fasttree._data.parts import Glimpse, agree_on_sample, glimpse_part, join_tables, read_part, share_sample
from fasttree._data.vectors import join_vectors, read_vectors
from fasttree._threads import count_threads

# Up to 270 MB as float64. Smaller batches would have a Parquet row group decoded several times.
BATCH_CELLS = 1 << 25


class Batches(NamedTuple):
    """`read` gives the same pairs (X, y) each time that it is called. y may be None."""

    read: Callable[[], Iterable[tuple[Any, Any]]]
    lengths: list[int]


class Digest(NamedTuple):
    table: BinnedTable
    y: Vectors | None
    declarations: Declarations


def count_rows(X: Any) -> int:
    if getattr(X, "shape", ()):
        return int(X.shape[0])
    if not isinstance(X, list | tuple):
        raise ValueError(f"A part of X must be a 2-D array or a data frame, not {type(X).__name__}.")
    return len(X)


def cut_into_batches(n_rows: int, n_columns: int) -> list[tuple[int, int]]:
    step = max(BATCH_CELLS // max(n_columns, 1), 1)
    return [(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def bin_batches(
    batches: Batches, max_bins: int | None, categorical_features: Any, n_jobs: int | None, allocate: Allocator
) -> Digest:
    """The bins are those of the table in one piece. It is read twice, and again if a sample missed values."""
    lengths = [length for length in batches.lengths if length]
    n_rows = sum(lengths)
    check_size(n_rows, 1)
    glimpses: list[Glimpse] = []
    targets: list[Vectors] = []
    declared = []
    shares = iter(share_sample(lengths, max_bins or COARSE_BINS))
    for X, y in _reread(batches):
        glimpses.append(glimpse_part(X, categorical_features, next(shares)))
        declared.append({glimpses[-1].schema.name(j): levels for j, levels in read_declarations(X).items()})
        if y is not None:
            targets.append(read_vectors("y", y))
            check_length(targets[-1].shape[0], count_rows(X))
        del X, y
    if 0 < len(targets) < len(lengths):
        raise ValueError("Some batches have a y, and others have none.")
    y = join_vectors(targets) if targets else None
    sample = agree_on_sample(glimpses, n_rows, max_bins or COARSE_BINS)
    schema = sample.table.schema
    del targets, glimpses

    if max_bins is None:
        table = bin_table(join_tables([read_part(X, schema) for X, _ in _reread(batches)]), None, n_jobs)
    else:
        table = _encode(batches, sample, count_threads(n_jobs, n_rows * len(schema.types)), allocate)
    names = [schema.name(column) for column in range(len(schema.types))]
    declarations = {
        column: list(dict.fromkeys(level for own in declared for level in own[name]))
        for column, name in enumerate(names)
        if all(name in own for own in declared)
    }
    return Digest(table, y, declarations)


def _encode(batches: Batches, sample: Sample, n_threads: int, allocate: Allocator) -> BinnedTable:
    layout, groups = plan_layout(sample, n_threads), None
    columns = range(len(layout.bins))
    stale: Sequence[int] = columns
    while stale:
        if layout.groups is not groups:
            codes = allocate_codes([], 0)  # Frees the earlier ones first.
            groups, codes = layout.groups, allocate_codes(layout.groups, sample.table.n_rows, 0, allocate)
        seen, start = [], 0
        for X, _ in _reread(batches):
            table = read_part(X, layout.schema)
            run = codes.take_run(start, start + table.n_rows, len(columns))
            seen += encode(table, layout, run, columns, n_threads)
            start += table.n_rows
            del X, _, table, run
        layout, stale = revise_layout(sample, layout, seen, n_threads)
    return BinnedTable.from_codes(layout, codes)


def _reread(batches: Batches) -> Iterator[tuple[Any, Any]]:
    """The batches that have rows. No reference to one is kept while the next is read."""
    lengths = iter(batches.lengths)
    changed = ValueError("The batches changed from one reading to the next. They must be the same each time.")
    for batch in batches.read():
        if count_rows(batch[0]) != next(lengths, None):
            raise changed
        if count_rows(batch[0]):
            yield batch
        del batch
    if next(lengths, None) is not None:
        raise changed
