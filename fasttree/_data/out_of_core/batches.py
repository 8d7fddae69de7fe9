"""Bin a table a batch at a time, from a caller's source or a mapped array, without holding it whole."""

import mmap
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from numbers import Integral
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from fasttree._data.binning.codes import Allocator
from fasttree._data.binning.layout import COARSE_BINS, Sample, sample_rows
from fasttree._data.binning.sparse import MIN_SPARED_CELLS, STORED_CELLS
from fasttree._data.binning.table import BinnedTable, bin_from_sample, bin_table
from fasttree._data.limits import check_length, check_size
from fasttree._data.out_of_core.parts import (
    PartSummary,
    Rows,
    agree_on_sample,
    cut_into_runs,
    join_tables,
    read_part,
    read_sampled_rows,
    share_sample,
    summarize_part,
)
from fasttree._data.reading.columns import Vectors
from fasttree._data.reading.declared import Declarations, read_declarations
from fasttree._data.reading.records import open_records
from fasttree._data.reading.sparse import is_sparse, read_sparse, to_scipy
from fasttree._data.reading.tables import read_table
from fasttree._data.reading.vectors import join_vectors, read_vectors, warn_if_reordered
from fasttree._data.schema import UNSEEN_CATEGORY, Table

# Up to 270 MB as float64. Smaller batches would have a Parquet row group decoded several times.
BATCH_CELLS = 1 << 25
MIXED_TARGETS = "Some batches have a y, and others have none."
UNPAIRED_ROWS = (
    "The batches changed from one reading to the next, so no y could be paired with their rows. "
    "Give the same rows in the same order each time, or give pairs (X, y)."
)


class Batches(NamedTuple):
    """`read` gives pairs (X, y) of the same rows each time. If y is None, they come in the same order."""

    read: Callable[[], Iterable[tuple[Any, Any]]]
    n_rows: int


class DatasetContents(NamedTuple):
    """What a Dataset holds, and its file."""

    table: BinnedTable
    y: Vectors | None
    declarations: Declarations
    max_bins: int | None


def open_source(source: Any, n_rows: int | None) -> Batches:
    """Without `n_rows`, it is read once to count them."""
    if n_rows is not None and (isinstance(n_rows, bool) or not isinstance(n_rows, Integral) or n_rows < 0):
        raise ValueError(f"n_rows must be None or the number of rows in all batches, got {n_rows!r}.")
    if isinstance(source, Iterator):
        raise TypeError(
            "The batches are read several times, and an iterator gives them only once. "
            "Pass a function that makes a new one."
        )
    if (
        hasattr(source, "shape")
        or isinstance(source, str)
        or not (callable(source) or isinstance(source, Iterable))
    ):
        raise TypeError(f"source must be a list of batches or a function, not a {type(source).__name__}.")

    def read() -> Iterator[tuple[Any, Any]]:
        return map(_as_pair, source() if callable(source) else source)

    if n_rows is None:  # Unlike a loop, map lets go of each batch before it asks for the next.
        n_rows = sum(map(count_rows, map(itemgetter(0), read())))
    return Batches(read, int(n_rows))


def _as_pair(batch: Any) -> tuple[Any, Any]:
    if isinstance(batch, list) and len(batch) == 2 and len(getattr(batch[0], "shape", ())) == 2:
        return batch[0], batch[1]  # A row of X would have one axis.
    if not isinstance(batch, tuple):
        return batch, None
    if len(batch) != 2:
        raise ValueError(f"A batch must be X or a pair (X, y), not a tuple of {len(batch)}.")
    return batch


def open_mapped(X: Any) -> Batches | None:
    """None unless X is a large matrix whose pages can be given back to its file as they are read."""
    if not (isinstance(X, np.memmap) and X.ndim == 2 and X.size > BATCH_CELLS and X.mode != "c"):
        return None
    mapping: Any = X
    while isinstance(mapping, np.ndarray):
        mapping = mapping.base
    if mapping is None:
        return None

    def read() -> Iterator[tuple[Any, Any]]:
        for start, stop in cut_into_batches(*X.shape):
            yield np.asarray(X[start:stop]), None
            if hasattr(mmap, "MADV_DONTNEED"):
                mapping.madvise(mmap.MADV_DONTNEED)

    return Batches(read, len(X))


def count_rows(X: Any) -> int:
    if getattr(X, "shape", ()):
        return int(X.shape[0])
    if isinstance(X, Mapping):
        return open_records(X).shape[0]
    if not isinstance(X, list | tuple):
        raise ValueError(f"A part of X must be a 2-D array or a data frame, not {type(X).__name__}.")
    return len(X)


def cut_into_batches(n_rows: int, n_columns: int) -> list[tuple[int, int]]:
    step = max(BATCH_CELLS // max(n_columns, 1), 1)
    return [(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def bin_batches(
    batches: Batches, max_bins: int | None, categorical_features: Any, n_jobs: int | None, allocate: Allocator
) -> DatasetContents:
    """The bins are those of the table in one piece. It is read twice, and again if a sample missed values."""
    n_rows = batches.n_rows
    check_size(n_rows, 1)
    summaries: list[PartSummary] = []
    declared, has_targets = [], set()
    sampled = sample_rows(n_rows, max_bins or COARSE_BINS)
    for start, X, y in _reread(batches):
        if not start and is_sparse(X) and X.shape[-1] - STORED_CELLS * X.nnz / X.shape[0] >= MIN_SPARED_CELLS:
            del X, y
            return _bin_sparse_batches(batches, max_bins, categorical_features, n_jobs)
        for run in cut_into_runs(X, summaries[-1].schema if summaries else None):
            rows = share_sample(sampled, start, count_rows(run))
            summaries.append(summarize_part(run, categorical_features, rows))
            start += count_rows(run)
        schema = summaries[-1].schema
        declared.append(
            {schema.name(j): categories for j, categories in read_declarations(X, schema).items()}
        )
        has_targets.add(y is not None)
        warn_if_reordered({"X": X, "y": y})
        del X, y, run
    if len(has_targets) > 1:
        raise ValueError(MIXED_TARGETS)
    sample = agree_on_sample(summaries, n_rows, max_bins or COARSE_BINS)
    schema, reader = sample.table.schema, _Reader(batches, sample, sampled)
    del summaries

    if max_bins is None:
        table = bin_table(join_tables(reader.read_tables()), None, n_jobs)
    else:
        if sample.rows is None:  # Even a sample of all rows is of another reading, so the bins are revised.
            sample = sample._replace(rows=np.arange(n_rows, dtype=np.uint32))
        table = bin_from_sample(sample, reader.read_tables, n_jobs, allocate, keeps_columns=False)
    y = reader.join_targets() if True in has_targets else None
    names = [schema.name(column) for column in range(len(schema.types))]
    declarations = {
        column: list(dict.fromkeys(category for own in declared for category in own[name]))
        for column, name in enumerate(names)
        if all(name in own for own in declared)
    }
    return DatasetContents(table, y, declarations, max_bins)


def _bin_sparse_batches(
    batches: Batches, max_bins: int | None, categorical_features: Any, n_jobs: int | None
) -> DatasetContents:
    """Their stored values take no more room than their codes will, so they are brought together."""
    from scipy.sparse import csr_array, vstack

    def read_matrix(X: Any) -> Any:
        if not is_sparse(X):
            table = read_table(X)
            if not table.schema.is_numeric:
                raise ValueError("The first batch is a sparse matrix, so all must hold only numbers.")
            X = csr_array(read_sampled_rows(table, None).T)
        if X.ndim != 2:
            raise ValueError(f"X must be 2-D, but a batch has the shape {X.shape}.")
        return to_scipy(read_sparse(X, by_rows=True))

    parts, targets = [], []
    for _, X, y in _reread(batches):
        parts.append(read_matrix(X).copy())  # The source may fill the same arrays again.
        if parts[-1].shape[1] != parts[0].shape[1]:
            raise ValueError(
                f"One part of X has {parts[0].shape[1]} columns, and another {parts[-1].shape[1]}."
            )
        if y is not None:
            targets.append(read_vectors("y", y))
            check_length(targets[-1].shape[0], count_rows(X))
    if 0 < len(targets) < len(parts):
        raise ValueError(MIXED_TARGETS)
    is_shuffled = _digest(parts) != _digest(read_matrix(X) for _, X, _ in _reread(batches))
    if is_shuffled and not targets:
        raise ValueError(UNPAIRED_ROWS)
    whole = vstack(parts, format="csr")
    del parts
    table = read_table(whole, categorical_features)
    del whole
    y = replace(join_vectors(targets), is_shuffled=is_shuffled) if targets else None
    return DatasetContents(bin_table(table, max_bins, n_jobs), y, {}, max_bins)


def _digest(matrices: Iterable[Any]) -> list[int]:
    """Checksums of CSR matrices, which do not depend on where one ends and the next begins."""
    sums = [0, 0, 0]
    for matrix in matrices:
        arrays = np.diff(matrix.indptr), matrix.indices, matrix.data
        sums = [
            zlib.crc32(own.astype(np.float64).data, before) for own, before in zip(arrays, sums, strict=True)
        ]
    return sums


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
                    raise ValueError(UNPAIRED_ROWS)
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
        if schema.types[column].kind == "category" and (cells[column] == UNSEEN_CATEGORY).any():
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
