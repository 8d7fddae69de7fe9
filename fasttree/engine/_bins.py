"""A table as bin codes, which is what every function of the engine works on."""

from collections.abc import Callable
from itertools import compress
from typing import Any, Self, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fasttree._data.binning import BinnedTable, lay_out_codes, layout, split_coarse_bins
from fasttree._data.binning.codes import allocate_codes, encode
from fasttree._data.dataset import AUTO_BINS, Dataset, MaxBins
from fasttree._data.limits import MAX_COLUMNS, MAX_ROWS
from fasttree._data.reading.tables import categorical_positions, conform_table
from fasttree._data.schema import UNSEEN_CATEGORY, ColumnType, Schema, Table
from fasttree._kernels.capi.functions import TableHandle
from fasttree._kernels.common.columns import read_column
from fasttree._threads import check_n_jobs, count_threads, shared_property
from fasttree.engine._arguments import as_typed_array
from fasttree.engine.capi import MAX_BINS


class Bins:
    """A table as bin codes. It never changes, so threads may share it.

    A column with n bins has the codes 0 to n - 1, and code n means missing. A category's code is its place
    among the column's `categories`.

    Parameters
    ----------
    X : Dataset, or any table that `Dataset` takes
        A Dataset brings its own bins. If it is exact, every distinct value is a bin.
    max_bins, categorical_features, n_jobs
        As for `Dataset`, but "auto" is 255 bins however few the rows.
    """

    _file_check: Callable[[], None] | None = None  # A loaded Dataset's.

    def __init__(
        self,
        X: Any,
        *,
        max_bins: MaxBins = "auto",
        categorical_features: Any = "auto",
        n_jobs: int | None = None,
    ) -> None:
        is_auto = isinstance(max_bins, str) and max_bins == "auto"
        if not isinstance(X, Dataset):
            limit = AUTO_BINS if is_auto else max_bins
            X = Dataset(X, max_bins=limit, categorical_features=categorical_features, n_jobs=n_jobs)
        elif not (is_auto and isinstance(categorical_features, str) and categorical_features == "auto"):
            raise ValueError("X is a Dataset, so its max_bins and categorical_features are already settled.")
        self.__setstate__(X._binned)
        self._file_check = X._file_check
        self._check_file()

    @classmethod
    def from_codes(
        cls, codes: ArrayLike, *, n_bins: ArrayLike | None = None, categorical_features: Any = "auto"
    ) -> Self:
        """Check and copy a matrix of integer codes. Thresholds then fall between codes.

        `n_bins` is one number, or one for each column. Without it, a column's highest code is its last bin
        and nothing is missing. `categorical_features` lists or masks the columns whose codes have no order.
        """
        matrix = as_typed_array("codes", codes, "biu", "integers (engine.Bins(X) makes them from values)")
        if matrix.ndim != 2 or not (0 < len(matrix) <= MAX_ROWS and 0 < matrix.shape[1] <= MAX_COLUMNS):
            raise ValueError(
                f"codes must be a matrix of 1 to {MAX_ROWS:,} rows and 1 to {MAX_COLUMNS:,} columns, "
                f"but its shape is {matrix.shape}."
            )
        matrix = np.array(matrix, order="F")  # What is checked must not change before it is used.
        counts, has_missing = _count_bins(matrix, n_bins)
        categorical = categorical_positions(categorical_features, None, len(counts))
        types = tuple(
            ColumnType("category", tuple(range(count))) if column in categorical else ColumnType()
            for column, count in enumerate(counts)
        )
        values = np.arange(max(counts), dtype=np.float64)
        bins = [
            layout.Bins(values[:count], values[:count], missing)
            for count, missing in zip(counts, has_missing, strict=True)
        ]
        made = cls.__new__(cls)
        made.__setstate__(lay_out_codes(Schema(types), bins, matrix))
        return made

    def _check_file(self) -> Self:
        if self._file_check is not None:
            self._file_check()
        return self

    def __getstate__(self) -> BinnedTable:
        self._check_file()
        return self._binned

    def __setstate__(self, binned: BinnedTable) -> None:
        self._binned = binned
        self._opened: dict[str, tuple[BinnedTable, TableHandle]] = {}

    def __repr__(self) -> str:
        return f"<Bins of {self.shape[0]:,} rows and {self.shape[1]:,} columns>"

    @property
    def shape(self) -> tuple[int, int]:
        return self._binned.n_rows, len(self._binned.schema.types)

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return self._binned.schema.names

    @shared_property
    def codes(self) -> NDArray[np.uint8] | NDArray[np.uint32]:
        """[row, column], read-only. It is uint32 if a column has more than 256 codes, and otherwise uint8."""
        return _read_only(_gather_codes(self._open()[0]))

    @shared_property
    def n_bins(self) -> NDArray[np.int64]:
        """For each column. It is also the column's code for a missing value."""
        return _read_only(np.diff(self._open()[0].bin_offsets))

    @property
    def n_codes(self) -> int:
        """The most bins of any column, counting one for missing values where it has some."""
        return self._handle.n_codes

    @shared_property
    def edges(self) -> tuple[NDArray[np.float64] | None, ...]:
        """For each numeric column, `x <= edges[k]` if its code is at most k. None for the others."""
        return tuple(
            None if column.kind == "category" else _read_only(self._handle.find_edges(feature))
            for feature, column in enumerate(self._binned.schema.types)
        )

    @property
    def categories(self) -> tuple[tuple[Any, ...] | None, ...]:
        """For each categorical column, its categories in the order of their codes. None for the others."""
        return tuple(
            column.levels if column.kind == "category" else None for column in self._binned.schema.types
        )

    @property
    def address(self) -> int:
        """Its `fasttree_table *`, for `capi`. It lasts as long as this object, and is not to be freed."""
        return self._handle.address

    def as_numbers(self, X: Any) -> NDArray[np.float64]:
        """New rows as the matrix that a grown tree's `apply` and `predict` take.

        Columns are matched as by an estimator. Dates become seconds and categories their codes, with NaN
        for a category that is new.
        """
        table = self._conform(X)
        matrix = np.empty((table.n_rows, self.shape[1]))
        for feature in range(self.shape[1]):
            matrix[:, feature] = read_column(table.cells, feature, table.n_rows)
        return matrix

    def transform(self, X: Any, *, n_jobs: int | None = None) -> NDArray[np.uint8] | NDArray[np.uint32]:
        """New rows as codes, by `edges` and `categories`. Columns are matched as by an estimator.

        A missing value or a new category gets the column's `n_bins`, even if the table had none. So the
        codes are uint32 if a column has more than 255 bins, and otherwise uint8.
        """
        check_n_jobs(n_jobs)
        table, plan, n_columns = self._conform(X), self._layout_of_edges, self.shape[1]
        codes = allocate_codes(plan.groups, table.n_rows, n_columns)
        if table.n_rows:
            encode([table], plan, codes, range(n_columns), count_threads(n_jobs, table.n_rows * n_columns))
        return _gather_codes(BinnedTable.from_codes(plan, codes))

    def _conform(self, X: Any) -> Table:
        """With NaN for a category that is new."""
        if isinstance(X, Dataset | Bins):
            raise TypeError(f"A {type(X).__name__} holds only codes of its own. Pass the table itself.")
        schema = self._binned.schema
        table = conform_table(X, schema, "Bins", is_dense=True)
        if schema.is_numeric:
            return table
        cells = [read_column(table.cells, feature, table.n_rows) for feature in range(self.shape[1])]
        for values in compress(cells, schema.nominal_flags):
            values[values == UNSEEN_CATEGORY] = np.nan
        return Table(cells, table.n_rows, schema)

    @shared_property
    def _layout_of_edges(self) -> layout.Layout:
        """Bins that reach up to the edges, and leave a code for missing values."""
        table = self._open()[0]
        bins = [
            layout.Bins(own.lowest, own.highest if edges is None else np.append(edges, np.inf), True)
            for own, edges in zip(table.list_bins(), self.edges, strict=True)
        ]
        return layout.Layout(table.schema, bins, layout.form_groups(table.schema, bins, is_exact=False))

    @property
    def _handle(self) -> TableHandle:
        return self._open()[1]

    def _open(self) -> tuple[BinnedTable, TableHandle]:
        """The table with no bin to look inside. Growing a tree does without, so it is made on first use."""
        self._check_file()
        if not self._opened:
            table = self._binned.to_dense()
            if table.coarse_features:
                table = split_coarse_bins(table, None)
                table = lay_out_codes(table.schema, table.list_bins(), _gather_codes(table))
            # Threads that race here must all get the same address.
            self._opened.setdefault("table", (table, TableHandle(table, self)))
        return self._opened["table"]


Codes: TypeAlias = Bins | Dataset | ArrayLike

_BINS_OF_DATASETS: WeakKeyDictionary[Dataset, Bins] = WeakKeyDictionary()


def as_bins(codes: Codes) -> Bins:
    if isinstance(codes, Bins):
        return codes._check_file()
    if isinstance(codes, Dataset):
        return as_bins(_BINS_OF_DATASETS.get(codes) or _BINS_OF_DATASETS.setdefault(codes, Bins(codes)))
    return Bins.from_codes(codes)


def _table_address(bins: object) -> int:
    if not isinstance(bins, Bins):
        raise TypeError(f"Expected a fasttree.engine.Bins, not {type(bins).__name__}.")
    return bins.address


def _count_bins(matrix: NDArray[Any], n_bins: ArrayLike | None) -> tuple[list[int], list[bool]]:
    """Each column's number of bins, and whether it has the code for missing values."""
    lowest, highest = matrix.min(0).tolist(), matrix.max(0).tolist()
    if n_bins is None:
        counts = [min(code + 1, MAX_BINS) for code in highest]
    else:
        given = as_typed_array("n_bins", n_bins, "iu", "integers")
        if given.shape not in ((), (len(highest),)) or not 1 <= given.min() <= given.max() <= MAX_BINS:
            raise ValueError(f"n_bins must be a number from 1 to {MAX_BINS:,}, or {len(highest)} of them.")
        counts = np.broadcast_to(given, len(highest)).tolist()
    for column, (low, high, count) in enumerate(zip(lowest, highest, counts, strict=True)):
        most = MAX_BINS - 1 if n_bins is None else count
        if low < 0 or high > most:
            wrong = low if low < 0 else high
            raise ValueError(f"Column {column} has the code {wrong}, but its codes must be from 0 to {most}.")
    return counts, [high == count for high, count in zip(highest, counts, strict=True)]


def _gather_codes(table: BinnedTable) -> NDArray[Any]:
    is_wide = any(group.is_wide for group in table.groups)
    if not is_wide and table.columns is not None:
        return table.columns.T
    columns = np.empty((len(table.has_missing), table.n_rows), np.uint32 if is_wide else np.uint8)
    for group in table.groups:
        for lane, feature in enumerate(group.features):
            columns[feature] = table.view_codes(group, lane)
    return columns.T


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array
