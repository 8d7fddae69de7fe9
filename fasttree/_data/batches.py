"""Bin a table that is read a batch at a time, and is never held whole."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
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
    read_sampled_rows,
    share_sample,
)
from fasttree._data.schema import UNSEEN_LEVEL, Table
from fasttree._data.vectors import join_vectors, read_vectors
from fasttree._threads import count_threads

# Up to 270 MB as float64. Smaller batches would have a Parquet row group decoded several times.
BATCH_CELLS = 1 << 25


class Batches(NamedTuple):
    """`read` gives pairs (X, y) of the same rows each time. If y is None, they come in the same order."""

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
    declared, has_targets = [], set()
    sampled = sample_rows(n_rows, max_bins or COARSE_BINS)
    for start, X, y in _reread(batches):
        for run in cut_into_runs(X, glimpses[-1].schema if glimpses else None):
            rows = share_sample(sampled, start, count_rows(run))
            glimpses.append(glimpse_part(run, categorical_features, rows))
            start += count_rows(run)
        schema = glimpses[-1].schema
        declared.append({schema.name(j): levels for j, levels in read_declarations(X, schema).items()})
        has_targets.add(y is not None)
        warn_if_reordered({"X": X, "y": y})
        del X, y, run
    if len(has_targets) > 1:
        raise ValueError("Some batches have a y, and others have none.")
    sample = agree_on_sample(glimpses, n_rows, max_bins or COARSE_BINS)
    schema, reader = sample.table.schema, _Reader(batches, sample, sampled)
    del glimpses

    if max_bins is None:
        table = bin_table(join_tables(list(reader.read_tables())), None, n_jobs)
    else:
        if sample.rows is None:  # Even a sample of all rows is of another reading, so the bins are revised.
            sample = sample._replace(rows=np.arange(n_rows, dtype=np.uint32))
        n_threads = count_threads(n_jobs, n_rows * len(schema.types))
        table = _encode(reader.read_tables, sample, n_threads, allocate)
    y = reader.join_targets() if True in has_targets else None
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


class _Reader:
    """Reads the batches after their sample is taken. X and y come from one reading, so any order will do."""

    def __init__(self, batches: Batches, sample: Sample, sampled: Rows) -> None:
        self._batches, self._sample, self._sampled = batches, sample.table, sampled
        self._targets: list[Vectors] = []
        self._is_shuffled = False

    def read_tables(self) -> Iterator[Table]:
        self._targets = []
        schema = self._sample.schema
        uncut = schema.without_cuts()  # Under which a new category is not taken for a missing one.
        for start, X, y in _reread(self._batches):
            if y is not None:
                self._targets.append(read_vectors("y", y))
                check_length(self._targets[-1].shape[0], count_rows(X))
            for run in cut_into_runs(X, schema):
                table = read_part(run, uncut)
                _refuse_new_categories(table)
                self._is_shuffled = self._is_shuffled or not self._matches_sample(table, start)
                if self._is_shuffled and y is None:
                    raise ValueError(
                        "The batches changed from one reading to the next, so no y could be paired with "
                        "their rows. Give the same rows in the same order each time, or give pairs (X, y)."
                    )
                yield Table(table.cells, table.n_rows, schema)
                start += table.n_rows
                del table
            del X, y, run

    def join_targets(self) -> Vectors:
        """Those of the last reading."""
        check_length(sum(own.shape[0] for own in self._targets), self._batches.n_rows)
        return replace(join_vectors(self._targets), is_shuffled=self._is_shuffled)

    def _matches_sample(self, table: Table, start: int) -> bool:
        now = read_sampled_rows(table, share_sample(self._sampled, start, table.n_rows))
        first = start if self._sampled is None else int(self._sampled.searchsorted(np.uint32(start)))
        assert isinstance(self._sample.cells, np.ndarray)
        before = self._sample.cells[first : first + now.shape[1]].T
        return np.array_equal(now, before) or bool(
            ((now == before) | (np.isnan(now) & np.isnan(before))).all()
        )


def _refuse_new_categories(table: Table) -> None:
    schema, cells = table.schema, table.cells
    for column in schema.non_numeric_columns:
        assert isinstance(cells, list)
        if schema.types[column].kind == "category" and (cells[column] == UNSEEN_LEVEL).any():
            raise ValueError(
                f"The batches changed from one reading to the next: column {schema.name(column)!r} has a new "
                "category. They must give the same rows each time."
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
