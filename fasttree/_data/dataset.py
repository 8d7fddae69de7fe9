"""A table that is binned once and fitted many times."""

import copy
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal, TypeAlias

from fasttree._data.binning import bin_table
from fasttree._data.cells import copy_columns
from fasttree._data.declared import read_declarations
from fasttree._data.schema import Table
from fasttree._data.tables import read_table
from fasttree._data.vectors import read_vector, split_columns
from fasttree._threads import check_n_jobs

MaxBins: TypeAlias = int | Literal["auto"] | None

MAX_BINS = 65_535
AUTO_BINS = 255
AUTO_EXACT_ROWS = 100_000
# Rows are counted in 32 bits, and the router keeps a column's number in 28.
MAX_ROWS = 2**30 - 1
MAX_COLUMNS = 2**28 - 1


def check_max_bins(max_bins: object) -> None:
    if max_bins is None or (isinstance(max_bins, str) and max_bins == "auto"):
        return
    if not (isinstance(max_bins, Integral) and 2 <= int(max_bins) <= MAX_BINS):
        raise ValueError(
            f"max_bins must be 'auto', None or an integer from 2 to {MAX_BINS}, got {max_bins!r}."
        )


def resolve_max_bins(max_bins: MaxBins, n_rows: int) -> int | None:
    if max_bins == "auto":
        return None if n_rows <= AUTO_EXACT_ROWS else AUTO_BINS
    return None if max_bins is None else int(max_bins)


def check_length(n_targets: int, n_rows: int) -> None:
    if n_targets != n_rows:
        raise ValueError(f"y has {n_targets} values, but X has {n_rows} rows.")


def read_training_table(X: Any, categorical_features: Any) -> Table:
    table = read_table(X, categorical_features)
    if table.n_rows > MAX_ROWS or len(table.schema.types) > MAX_COLUMNS:
        raise ValueError(
            f"X has {table.n_rows:,} rows and {len(table.schema.types):,} columns. "
            f"The limits are {MAX_ROWS:,} and {MAX_COLUMNS:,}."
        )
    return table


class Dataset:
    """A table, binned once, that any `fit` accepts in place of X.

    It keeps the bins and a copy of `y`, and no reference to X. For an exact search, it also keeps a copy of
    the columns that have more than 255 distinct values.

    Parameters
    ----------
    X : array, list, sparse matrix, or pandas, polars or Arrow frame
    y : vector, optional
        Labels or numbers. A `y` given to `fit` takes its place.
    max_bins : int, None or "auto"
        The most bins for a numeric column. None searches every threshold, and "auto" does so up to
        100,000 rows and uses 255 bins above that.
    categorical_features : "auto", or names, indices or a mask
        Columns to treat as categories, besides those that hold text.
    n_jobs : int, optional
        Threads for binning. None is every core that the process may use.
    """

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
        table = read_training_table(X, categorical_features)
        if y is not None:
            check_length(len(read_vector("y", split_columns("y", y)[0]).values), table.n_rows)
        self._y = y.copy() if hasattr(y, "copy") else copy.copy(y)
        self._declarations = read_declarations(X)
        self._max_bins = resolve_max_bins(max_bins, table.n_rows)
        self._binned = bin_table(table, self._max_bins, n_jobs)
        if coarse := self._binned.coarse_features:
            self._binned = replace(self._binned, values=copy_columns(table.cells, coarse))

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
