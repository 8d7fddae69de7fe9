"""Replace every value of a table by the number of its bin."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning.codes import Allocator, Codes, aligned_matrix, allocate_codes, copy_codes, encode
from fasttree._data.binning.layout import (
    COARSE_BINS,
    Bins,
    Group,
    Layout,
    Sample,
    form_groups,
    plan_bins,
    plan_layout,
    revise_layout,
    sample_rows,
)
from fasttree._data.binning.sparse import (
    STORED_CELLS,
    SparseCodes,
    choose_sparse_columns,
    encode_sparse,
    limit_bins,
)
from fasttree._data.limits import check_room_for_codes
from fasttree._data.schema import Cells, Schema, SparseCells, Table
from fasttree._kernels.bins.matrix import GROUP_SIZE
from fasttree._kernels.common.columns import read_column
from fasttree._threads import count_threads, map_tasks

# Cells turned back into values at a time: 32 MB of float64.
DECODED_CELLS = 1 << 22
NO_VALUES = np.empty(0)


@dataclass(frozen=True)
class BinnedTable:
    """A table's `Codes`, and their bins.

    Feature f has the bins from bin_offsets[f] to bin_offsets[f + 1], and the next code means missing.
    Those in `sparse` have no group, no bins here and no place in `columns`. `to_dense` gives them all three.
    """

    schema: Schema
    n_rows: int
    groups: list[Group]
    narrow: NDArray[np.uint8]
    wide: NDArray[np.uint32]
    columns: NDArray[np.uint8] | None
    bin_offsets: NDArray[np.int64]
    bin_lowest: NDArray[np.float64]
    bin_highest: NDArray[np.float64]
    has_missing: NDArray[np.bool_]
    values: Cells | None  # The table itself if any group is coarse. Only their columns are read.
    sparse: SparseCodes | None = None

    @classmethod
    def from_codes(cls, layout: Layout, codes: Codes, values: Cells | None = None) -> "BinnedTable":
        has_missing = np.array([column.has_missing for column in layout.bins], np.bool_)
        return cls(
            layout.schema, len(codes.narrow), layout.groups, *codes, *layout.flatten(), has_missing, values
        )

    @property
    def coarse_features(self) -> set[int]:
        return {feature for group in self.groups if group.is_coarse for feature in group.features}

    @property
    def width(self) -> int:
        """What a row costs a search, as a number of dense features."""
        if self.sparse is None:
            return len(self.has_missing)
        return len(self.sparse.dense_features) + STORED_CELLS * len(self.sparse.stored) // self.n_rows + 1

    def count_bins(self) -> NDArray[np.int64]:
        """Each feature's, sparse or not, without that of missing values."""
        counts = np.diff(self.bin_offsets)
        return (
            counts if self.sparse is None else np.where(counts, counts, np.diff(self.sparse.bin_offsets) - 1)
        )

    def list_sparse_features(self) -> list[int]:
        return np.flatnonzero(np.diff(self.bin_offsets) == 0).tolist()

    def find_dense_number(self, feature: int) -> int:
        return feature if self.sparse is None else int(self.sparse.dense_features.searchsorted(feature))

    def take_dense_part(self) -> "BinnedTable":
        """The features that are not sparse, as a table of their own. `join_sparse` undoes it."""
        if self.sparse is None:
            return self
        features, values = self.sparse.dense_features, self.values
        return replace(
            self,
            schema=Schema(tuple(self.schema.types[feature] for feature in features)),
            groups=[
                own._replace(features=tuple(map(self.find_dense_number, own.features))) for own in self.groups
            ],
            bin_offsets=np.append(0, self.bin_offsets[features + 1]),
            has_missing=self.has_missing[features],
            values=[values[feature] for feature in features] if isinstance(values, list) else None,
            sparse=None,
        )

    def to_dense(self) -> "BinnedTable":
        """The table as it would be if no feature were sparse, for what reads every row's code."""
        if self.sparse is None:
            return self
        check_room_for_codes(self.n_rows, len(self.has_missing))
        exact, bins = self.sparse if self.sparse.is_exact else None, self.list_bins()
        sparse = self.sparse if exact is None else limit_bins(exact, COARSE_BINS)
        for feature in self.list_sparse_features():
            bins[feature] = sparse.get_bins(feature, bins[feature].has_missing)
        code_type = np.min_scalar_type(max(own.n_codes for own in bins) - 1)
        matrix = np.empty((self.n_rows, len(bins)), code_type, order="F")
        matrix[:] = sparse.zero_codes
        matrix[sparse.list_rows(), sparse.stored[:, 0]] = sparse.stored[:, 1]
        for group in self.groups:
            for lane, feature in enumerate(group.features):
                matrix[:, feature] = self.view_codes(group, lane)
        groups = form_groups(self.schema, bins, exact is not None)
        table = BinnedTable.from_codes(Layout(self.schema, bins, groups), copy_codes(matrix, groups))
        if not (coarse := table.coarse_features):
            return table
        cells = self.decode(np.arange(self.n_rows), by_rows=False).cells
        return replace(table, values=_expand_columns(cells, coarse, self.n_rows))

    def with_coarse_bins(self) -> "BinnedTable":
        """An exact table as it would be under a limit of COARSE_BINS."""
        groups = [group._replace(is_coarse=False) for group in self.groups]
        return replace(
            self, groups=groups, values=None, sparse=self.sparse and limit_bins(self.sparse, COARSE_BINS)
        )

    def without_cuts(self, features: Collection[int] | None = None) -> "BinnedTable":
        """As `Schema.without_cuts`. Features that share a group with these go with them."""
        groups, schema = list(self.groups), self.schema
        wanted = {
            j
            for j in (schema.non_numeric_columns if features is None else features)
            if schema.types[j].is_cut
        }
        for number, group in enumerate(groups):
            if not wanted.isdisjoint(group.features):
                groups[number] = group._replace(is_categorical=True)
                wanted.update(group.features)
        return replace(self, groups=groups, schema=schema.without_cuts(wanted))

    def list_bins(self) -> list[Bins]:
        spans = zip(pairwise(self.bin_offsets), self.has_missing.tolist(), strict=True)
        return [Bins(self.bin_lowest[a:b], self.bin_highest[a:b], missing) for (a, b), missing in spans]

    def view_codes(self, group: Group, lane: int) -> NDArray[Any]:
        if group.is_wide or self.columns is None:
            return (self.wide if group.is_wide else self.narrow)[: self.n_rows, group.position + lane]
        return self.columns[self.find_dense_number(group.features[lane]), :]

    def find_ranges(self) -> NDArray[np.float64]:
        """[feature, low or high] of the finite values or, outside coarse groups, of the bins' limits."""
        ranges = np.empty((len(self.has_missing), 2))
        coarse = self.coarse_features
        for feature, (start, stop) in enumerate(pairwise(self.bin_offsets)):
            if feature in coarse and self.values is not None:
                values = read_column(self.values, feature, self.n_rows)
            else:
                values = np.append(self.bin_lowest[start:stop], self.bin_highest[start:stop])
            values = values[np.isfinite(values)]
            ranges[feature] = values.min(initial=np.inf), values.max(initial=-np.inf)
        return ranges

    def decode(self, rows: NDArray[np.integer[Any]], *, by_rows: bool = True) -> Table:
        """Some rows as values again. Outside coarse groups, each is the highest of its bin.

        If any feature is sparse, so are the cells: by rows to predict from, or else by columns.
        """
        cells: dict[int, NDArray[np.float64]] = {}
        for group in self.groups:
            for lane, feature in enumerate(group.features):
                if group.is_coarse and self.values is not None:
                    cells[feature] = read_column(self.values, feature, self.n_rows, rows.astype(np.uint32))
                    continue
                codes = self.view_codes(group, lane)[rows]
                highest = self.bin_highest[self.bin_offsets[feature] : self.bin_offsets[feature + 1]]
                cells[feature] = np.append(highest, np.nan)[codes]
        if self.sparse is not None:
            return Table(self.sparse.take_rows(rows).decode(cells, by_rows), len(rows), self.schema)
        return Table([cells[feature] for feature in range(len(cells))], len(rows), self.schema)


def bin_table(
    table: Table,
    max_bins: int | None,
    n_jobs: int | None,
    *,
    may_be_sparse: bool = True,
    keeps_columns: bool = True,
) -> BinnedTable:
    if may_be_sparse and (is_sparse := choose_sparse_columns(table)) is not None:
        features = np.flatnonzero(~is_sparse).tolist()
        check_room_for_codes(table.n_rows, len(features))
        sparse, has_missing = encode_sparse(table, is_sparse)
        sparse = sparse if max_bins is None else limit_bins(sparse, max_bins)
        dense = _bin_columns(table, features, max_bins, n_jobs)
        return join_sparse(table.schema, dense, sparse, has_missing)
    check_room_for_codes(table.n_rows, len(table.schema.types))
    sample = Sample(table, sample_rows(table.n_rows, max_bins or COARSE_BINS), max_bins)
    return bin_from_sample(sample, lambda: [table], n_jobs, aligned_matrix, keeps_columns=keeps_columns)


def _bin_columns(table: Table, features: list[int], max_bins: int | None, n_jobs: int | None) -> BinnedTable:
    """As a table of their own. There may be none."""
    schema, cells = Schema(tuple(table.schema.types[j] for j in features)), table.cells
    if not features:
        return BinnedTable.from_codes(Layout(schema, [], []), allocate_codes([], table.n_rows))
    if isinstance(cells, SparseCells):
        cells = _expand_columns(cells, features, table.n_rows)
    columns = [cells[j] if isinstance(cells, list) else cells[:, j] for j in features]
    return bin_table(Table(columns, table.n_rows, schema), max_bins, n_jobs, may_be_sparse=False)


def _expand_columns(cells: Cells, features: Collection[int], n_rows: int) -> list[NDArray[Any]]:
    """Some columns of sparse cells as arrays, in a list that has a place for each."""
    assert isinstance(cells, SparseCells)
    columns, dtype = [NO_VALUES] * cells.shape[1], np.result_type(cells.values.dtype, np.float32)
    for feature in features:
        columns[feature] = read_column(cells, feature, n_rows).astype(dtype, copy=False)
    return columns


def join_sparse(
    schema: Schema, dense: BinnedTable, sparse: SparseCodes, has_missing: NDArray[np.bool_]
) -> BinnedTable:
    """`dense` is a table of the other features alone. `has_missing` is of all, and is completed from it."""
    features, n_bins = sparse.dense_features, np.zeros(len(schema.types) + 1, np.int64)
    has_missing = has_missing.copy()
    n_bins[features + 1], has_missing[features] = np.diff(dense.bin_offsets), dense.has_missing
    values = None
    if isinstance(dense.values, list):
        values = [NO_VALUES] * len(schema.types)
        for number in dense.coarse_features:
            values[features[number]] = dense.values[number]
    return replace(
        dense,
        schema=schema,
        groups=[own._replace(features=tuple(features.take(own.features).tolist())) for own in dense.groups],
        bin_offsets=n_bins.cumsum(),
        has_missing=has_missing,
        values=values,
        sparse=sparse,
    )


def bin_from_sample(
    sample: Sample,
    read_tables: Callable[[], Iterable[Table]],
    n_jobs: int | None,
    allocate: Allocator,
    *,
    keeps_columns: bool,
) -> BinnedTable:
    """Plan bins and encode. A column where that turns up unseen values is planned and encoded again."""
    n_rows, n_columns = sample.table.n_rows, len(sample.table.schema.types)
    n_threads = count_threads(n_jobs, n_rows * n_columns)
    layout, codes = plan_layout(sample, n_threads), None
    stale: Sequence[int] = range(n_columns)
    while True:
        groups = layout.groups
        codes = codes or allocate_codes(groups, n_rows, n_columns if keeps_columns else 0, allocate)
        seen = encode(read_tables(), layout, codes, stale, n_threads)
        layout, stale = revise_layout(sample, layout, seen, n_threads)
        if not stale:
            break
        if layout.groups is not groups:
            codes = None  # They are freed before new ones are allocated.
    is_coarse = any(group.is_coarse for group in layout.groups)
    return BinnedTable.from_codes(layout, codes, sample.table.cells if is_coarse else None)


def lay_out_codes(schema: Schema, bins: list[Bins], matrix: NDArray[np.integer[Any]]) -> BinnedTable:
    """A table of codes that are already worked out and checked, as matrix[row, feature]."""
    groups = form_groups(schema, bins, is_exact=False)
    return BinnedTable.from_codes(Layout(schema, bins, groups), copy_codes(matrix, groups))


def split_coarse_bins(table: BinnedTable, n_jobs: int | None) -> BinnedTable:
    """The table with a bin for every value of its coarse features, for a search that visits every cut.

    They become wide groups. Their old codes stay in `narrow`, so its groups may not all be neighbours.
    """
    features, values, n_rows = sorted(table.coarse_features), table.values, table.n_rows
    if values is None:
        return table
    n_threads = count_threads(n_jobs, n_rows * len(features))
    whole = Sample(Table(values, n_rows, table.schema), None, max_bins=n_rows)
    bins = table.list_bins()
    planned = map_tasks(lambda _, feature: plan_bins(whole, feature), features, n_threads)
    for feature, exact in zip(features, planned, strict=True):
        bins[feature] = exact

    groups = [
        Group(tuple(features[start : start + GROUP_SIZE]), True, False, False, table.wide.shape[1] + start)
        for start in range(0, len(features), GROUP_SIZE)
    ]
    groups = [group for group in table.groups if not group.is_coarse] + groups
    wide_groups = [group for group in groups if group.is_wide]
    codes = allocate_codes(wide_groups, n_rows)
    codes.wide[:, : table.wide.shape[1]] = table.wide
    encode([whole.table], Layout(table.schema, bins, wide_groups), codes, features, n_threads)
    return BinnedTable.from_codes(
        Layout(table.schema, bins, groups), Codes(table.narrow, codes.wide, table.columns)
    )
