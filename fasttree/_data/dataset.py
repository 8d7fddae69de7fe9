"""A table that is binned once and fitted many times."""

import copy
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from fasttree._data.binning.codes import Allocator, aligned_matrix, mapped_matrix
from fasttree._data.binning.layout import COARSE_BINS, MAX_BINS
from fasttree._data.binning.table import BinnedTable, bin_table
from fasttree._data.cells import copy_columns
from fasttree._data.limits import check_length
from fasttree._data.out_of_core.batches import Batches, DatasetContents, bin_batches, open_mapped, open_source
from fasttree._data.reading.columns import Vectors
from fasttree._data.reading.declared import read_declarations
from fasttree._data.reading.tables import read_table
from fasttree._data.reading.vectors import (
    find_index,
    read_vector,
    read_vectors,
    split_columns,
    warn_if_reordered,
)
from fasttree._files import check_not_input, check_writable
from fasttree._threads import check_n_jobs

MaxBins: TypeAlias = int | Literal["auto"] | None
FilePath: TypeAlias = str | os.PathLike[str]

AUTO_BINS = 255
# Up to this many rows, a table that comes in parts is brought together for an exact search.
AUTO_EXACT_ROWS = 100_000


def check_max_bins(max_bins: object) -> None:
    if max_bins is None or (isinstance(max_bins, str) and max_bins == "auto"):
        return
    if not (isinstance(max_bins, Integral) and 2 <= int(max_bins) <= MAX_BINS):
        raise ValueError(
            f"max_bins must be 'auto', None or an integer from 2 to {MAX_BINS}, got {max_bins!r}."
        )


def resolve_max_bins(max_bins: MaxBins, n_rows_in_parts: int = 0) -> int | None:
    """The limit on bins, or None for an exact search. Give the rows of a table that is not in memory."""
    if max_bins == "auto":
        return None if n_rows_in_parts <= AUTO_EXACT_ROWS else AUTO_BINS
    return None if max_bins is None else int(max_bins)


def _list_mapped_files(data: Any) -> tuple[Path, ...]:
    """Those behind an array, or behind the arrays of a list of batches."""
    if isinstance(data, list | tuple):
        arrays_or_pairs = (own for own in data if not isinstance(own, list) or len(own) == 2)
        return tuple(path for own in arrays_or_pairs for path in _list_mapped_files(own))
    while isinstance(data, np.ndarray) and not isinstance(data, np.memmap):
        data = data.base
    return (Path(data.filename),) if isinstance(data, np.memmap) and data.filename else ()


class Dataset:
    """A table, binned once, that any `fit` accepts in place of X.

    It keeps the bins and a copy of `y`, and no reference to X. For an exact search, it also keeps a copy of
    the columns that have more than 255 distinct values.

    Parameters
    ----------
    X : array, list, sparse matrix, or pandas, polars or Arrow frame
        A large memory-mapped array is read in batches.
    y : vector, optional
        Labels or numbers. A `y` given to `fit` takes its place.
    max_bins : int, None or "auto"
        The most bins for a numeric column. None searches every threshold. So does "auto", except that more
        than 100,000 rows that are read in batches get 255 bins.
    categorical_features : "auto", or names, indices or a mask
        Columns to treat as categories, besides those that hold text.
    n_jobs : int, optional
        Threads for binning. None is every core that the process may use.
    """

    _index: Any = None  # A copy of a pandas X's, to hold against that of a later y.
    _inputs: tuple[Path, ...] = ()  # The files that it was read from, which `save` must not replace.
    _file_check: Callable[[], None] | None = None  # If the codes are mapped from a file.

    def __init__(
        self,
        X: Any,
        y: Any = None,
        *,
        max_bins: MaxBins = "auto",
        categorical_features: Any = "auto",
        n_jobs: int | None = None,
    ) -> None:
        check_max_bins(max_bins)
        check_n_jobs(n_jobs)
        source = open_mapped(X) or read_table(X, categorical_features)
        if y is not None:
            check_length(len(read_vector("y", split_columns("y", y)[0]).values), source.n_rows)
            warn_if_reordered({"X": X, "y": y})
        if isinstance(source, Batches):
            self._max_bins = resolve_max_bins(max_bins, source.n_rows)
            binned = bin_batches(source, self._max_bins, categorical_features, n_jobs, aligned_matrix).table
        else:
            self._max_bins = resolve_max_bins(max_bins)
            binned = bin_table(source, self._max_bins, n_jobs)
            if binned.values is not None:
                binned = replace(binned, values=copy_columns(binned.values, binned.coarse_features))
        self._binned, self._declarations = binned, read_declarations(X, binned.schema)
        if (index := find_index(X)) is not None:
            self._index = index.copy(deep=True)
        self._y = y.copy() if hasattr(y, "copy") else copy.copy(y)
        self._inputs = _list_mapped_files([own for own in (X, y) if isinstance(own, np.ndarray)])

    @classmethod
    def from_batches(
        cls,
        source: Any,
        *,
        n_rows: int | None = None,
        max_bins: MaxBins = "auto",
        categorical_features: Any = "auto",
        n_jobs: int | None = None,
        save_to: FilePath | None = None,
    ) -> Self:
        """Bin a table a batch at a time. The bins are those that it would get in one piece.

        Parameters
        ----------
        source : a list, or a function that returns an iterator
            Of tables X, or of pairs (X, y). It is read several times, and must give the same rows each time.
            Pairs may come in any order.
        n_rows : int, optional
            The rows of all batches. It spares the reading that counts them.
        save_to : path, optional
            Write the bins to this file as they are made, and map them from it, so that they need not fit in
            memory either.
        """
        opener = partial(open_source, source, n_rows)
        return cls._from(opener, _list_mapped_files(source), max_bins, categorical_features, n_jobs, save_to)

    @classmethod
    def from_parquet(
        cls,
        paths: FilePath | Sequence[FilePath],
        target: str | Sequence[str] | None = None,
        *,
        columns: Sequence[str] | None = None,
        max_bins: MaxBins = "auto",
        categorical_features: Any = "auto",
        n_jobs: int | None = None,
        save_to: FilePath | None = None,
    ) -> Self:
        """As `from_batches`, from a Parquet file, a folder, a pattern such as "2024-*.parquet", or a list.

        `target` names the column or columns of y. `columns` names those of X, by default all the others.
        """
        from fasttree._data.out_of_core.parquet import open_parquet
        from fasttree._data.out_of_core.parquet_files import list_parts

        parts = list_parts(paths)
        opener = partial(open_parquet, parts, target, columns)
        inputs = [part.path.absolute() for part in parts]
        return cls._from(opener, inputs, max_bins, categorical_features, n_jobs, save_to)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Open a file that `save` wrote. One over 256 MiB is mapped, and must then not be written over."""
        from fasttree._storage.datasets import load_dataset

        contents, check = load_dataset(Path(path))
        dataset = cls._hold(contents)
        dataset._file_check = check
        return dataset

    def save(self, path: FilePath) -> None:
        """Write the bins and `y` to one file. If that fails, a file that was there stays whole."""
        from fasttree._storage.datasets import save_dataset

        check_not_input(Path(path), self._inputs)
        self._check_file()
        y = self._y if self._y is None or isinstance(self._y, Vectors) else read_vectors("y", self._y)
        save_dataset(DatasetContents(self._binned, y, self._declarations, self._max_bins), Path(path))

    @classmethod
    def _from(
        cls,
        open_batches: Callable[[], Batches],
        inputs: Sequence[Path],
        max_bins: MaxBins,
        categorical_features: Any,
        n_jobs: int | None,
        save_to: FilePath | None,
    ) -> Self:
        check_max_bins(max_bins)
        check_n_jobs(n_jobs)
        allocate: Allocator = aligned_matrix
        if save_to is not None:
            check_writable(Path(save_to))
            check_not_input(Path(save_to), inputs)
            allocate = partial(mapped_matrix, Path(save_to).resolve().parent)
        batches = open_batches()
        limit = resolve_max_bins(max_bins, batches.n_rows)
        dataset = cls._hold(bin_batches(batches, limit, categorical_features, n_jobs, allocate))
        if save_to is not None:
            dataset.save(save_to)
            del dataset
            dataset = cls.load(save_to)
        dataset._inputs = tuple(inputs)
        return dataset

    @classmethod
    def _hold(cls, contents: DatasetContents) -> Self:
        dataset = object.__new__(cls)
        dataset._binned, dataset._y, dataset._declarations, dataset._max_bins = contents
        return dataset

    def _check_file(self) -> None:
        """Call it before reading the codes."""
        if self._file_check is not None:
            self._file_check()

    def __getstate__(self) -> dict[str, Any]:
        """A pickle or a deep copy holds the codes themselves."""
        self._check_file()
        return {name: value for name, value in vars(self).items() if name != "_file_check"}

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def _bin_as(self, max_bins: int | None) -> BinnedTable:
        """An exact search starts from the bins that one limit gives, so it can serve that limit too."""
        self._check_file()
        if max_bins == self._max_bins:
            return self._binned
        if self._max_bins is None and max_bins == COARSE_BINS:
            return self._binned.with_coarse_bins()
        raise ValueError(f"max_bins={max_bins}, but the Dataset was binned with max_bins={self._max_bins}.")

    @property
    def shape(self) -> tuple[int, int]:
        return self._binned.n_rows, len(self._binned.schema.types)

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return self._binned.schema.names

    @property
    def max_bins(self) -> int | None:
        """The limit that was used; None if the search is exact."""
        return self._max_bins

    def __repr__(self) -> str:
        return f"<Dataset of {self.shape[0]:,} rows and {self.shape[1]:,} columns, max_bins={self._max_bins}>"
