"""Bin a table that is read a batch at a time, and is never held whole."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fasttree._data.binning import BinnedTable, bin_table
from fasttree._data.bins import sample_rows
from fasttree._data.codes import Allocator, Codes, allocate_codes, encode_runs
from fasttree._data.columns import Vectors
from fasttree._data.declared import Declarations, read_declarations
from fasttree._data.indexes import warn_if_reordered
from fasttree._data.layout import COARSE_BINS, Sample, plan_layout, revise_layout
from fasttree._data.limits import check_length, check_size
from fasttree._data.parts import (
    Glimpse,
    Rows,
    agree_on_sample,
    cut_into_runs,
    glimpse_part,
    join_tables,
    read_part,
    share_sample,
)
from fasttree._data.schema import Table
from fasttree._data.vectors import join_vectors, read_vectors
from fasttree._kernels.base.columns import read_column
from fasttree._threads import count_threads

# Up to 270 MB as float64. Smaller batches would have a Parquet row group decoded several times.
BATCH_CELLS = 1 << 25
# So many rows and columns of each batch are held against the sample, which shows a source that shuffles.
SPOT_CHECKS = 16


class Batches(NamedTuple):
    """`read` gives the same pairs (X, y) each time that it is called. y may be None."""

    read: Callable[[], Iterable[tuple[Any, Any]]]
    n_rows: int


class Digest(NamedTuple):
    table: BinnedTable
    y: Vectors | None
    declarations: Declarations


def count_rows(X: Any) -> int:
    if getattr(X, "shape", ()):
        return int(X.shape[0])
    if isinstance(X, Mapping):
        from fasttree._data.records import open_records

        return open_records(X).n_rows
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
    n_rows = batches.n_rows
    check_size(n_rows, 1)
    glimpses: list[Glimpse] = []
    targets: list[Vectors] = []
    declared = []
    sampled = sample_rows(n_rows, max_bins or COARSE_BINS)
    for start, X, y in _reread(batches):
        for run in cut_into_runs(X, glimpses[-1].schema if glimpses else None):
            rows = share_sample(sampled, start, count_rows(run))
            glimpses.append(glimpse_part(run, categorical_features, rows))
            start += count_rows(run)
        schema = glimpses[-1].schema
        declared.append({schema.name(j): levels for j, levels in read_declarations(X, schema).items()})
        if y is not None:
            warn_if_reordered({"X": X, "y": y})
            targets.append(read_vectors("y", y))
            check_length(targets[-1].shape[0], count_rows(X))
        del X, y, run
    if 0 < len(targets) < len(declared):
        raise ValueError("Some batches have a y, and others have none.")
    y = join_vectors(targets) if targets else None
    sample = agree_on_sample(glimpses, n_rows, max_bins or COARSE_BINS)
    schema = sample.table.schema
    del targets, glimpses

    read_tables = partial(_read_tables, batches, sample, sampled)
    if max_bins is None:
        table = bin_table(join_tables(list(read_tables())), None, n_jobs)
    else:
        table = _encode(read_tables, sample, count_threads(n_jobs, n_rows * len(schema.types)), allocate)
    names = [schema.name(column) for column in range(len(schema.types))]
    declarations = {
        column: list(dict.fromkeys(level for own in declared for level in own[name]))
        for column, name in enumerate(names)
        if all(name in own for own in declared)
    }
    return Digest(table, y, declarations)


def _encode(
    read_tables: Callable[[], Iterator[Table]], sample: Sample, n_threads: int, allocate: Allocator
) -> BinnedTable:
    layout, groups = plan_layout(sample, n_threads), None
    columns = range(len(layout.bins))
    stale: Sequence[int] = columns
    while stale:
        if layout.groups is not groups:
            codes = allocate_codes([], 0)  # Frees the earlier ones first.
            groups, codes = layout.groups, allocate_codes(layout.groups, sample.table.n_rows, 0, allocate)
        seen = encode_runs(_pair_with_codes(read_tables(), codes), layout, columns, n_threads)
        layout, stale = revise_layout(sample, layout, seen, n_threads)
    return BinnedTable.from_codes(layout, codes)


def _pair_with_codes(tables: Iterator[Table], codes: Codes) -> Iterator[tuple[Table, Codes]]:
    start = 0
    for table in tables:
        yield table, codes.take_run(start, start + table.n_rows, len(table.schema.types))
        start += table.n_rows
        del table


def _read_tables(batches: Batches, sample: Sample, sampled: Rows) -> Iterator[Table]:
    for start, X, _ in _reread(batches):
        for run in cut_into_runs(X, sample.table.schema):
            table = read_part(run, sample.table.schema)
            _check_order(table, start, sample, sampled)
            yield table
            start += table.n_rows
            del table
        del X, _, run


def _check_order(table: Table, start: int, sample: Sample, sampled: Rows) -> None:
    """y came with the sample, so rows that now come in another order would get the wrong targets."""
    columns = [column for column, own in enumerate(table.schema.types) if own.kind != "category"]
    rows = share_sample(sampled, start, table.n_rows)
    rows = np.arange(min(table.n_rows, SPOT_CHECKS), dtype=np.uint32) if rows is None else rows[:SPOT_CHECKS]
    places = start + rows if sampled is None else sampled.searchsorted(start + rows).astype(np.uint32)
    for column in columns[:SPOT_CHECKS]:
        now = read_column(table.cells, column, table.n_rows, rows)
        before = read_column(sample.table.cells, column, len(places), places)
        if not np.array_equal(now, before, equal_nan=True):
            raise ValueError(
                "The batches changed from one reading to the next. "
                "They must give the same rows in the same order each time."
            )


def _reread(batches: Batches) -> Iterator[tuple[int, Any, Any]]:
    """The batches that have rows, after the first row's number. None is kept while the next is read."""
    stop = 0
    for X, y in batches.read():
        start, stop = stop, stop + count_rows(X)
        if stop > batches.n_rows:
            break
        if start < stop:
            yield start, X, y
        del X, y
    if stop != batches.n_rows:
        raise ValueError(
            f"The batches should have {batches.n_rows:,} rows, but have "
            f"{'more' if stop > batches.n_rows else format(stop, ',')}. "
            "Either n_rows is wrong, or they changed from one reading to the next."
        )
