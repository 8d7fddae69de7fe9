"""Replace every value of a table by the number of its bin."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.bins import NARROW_CODES, Bins, plan_bins, sample_rows
from fasttree._data.schema import Cells, Schema, Table
from fasttree._kernels.base.columns import read_column
from fasttree._kernels.binning.encoder import Encoder, Findings
from fasttree._kernels.growth.job import GROUP_SIZE
from fasttree._threads import count_threads, map_tasks

# About a millisecond of encoding: long enough to hide the hand-over, short enough to share out evenly.
CELLS_PER_TASK = 1 << 20
MIN_ROWS_PER_TASK = 1024
CACHE_LINE = 64
# Cells turned back into values at a time: 32 MB of float64.
DECODED_CELLS = 1 << 22
# An exact search starts from bins that fit a byte, with a code to spare for missing values.
COARSE_BINS = NARROW_CODES - 1


class Group(NamedTuple):
    """Features that the kernels search together. Their codes start at `position` in each row."""

    features: tuple[int, ...]
    is_wide: bool
    is_categorical: bool
    is_coarse: bool  # The search is exact, and their bins merge values.
    position: int


@dataclass(frozen=True)
class BinnedTable:
    """Row-major codes: a byte for each feature of up to 256 codes, and four for the others.

    Feature f has the bins from bin_offsets[f] to bin_offsets[f + 1], and the next code means missing.
    A whole group can be loaded from any row: narrow groups are padded, and `wide` has spare rows.
    """

    schema: Schema
    n_rows: int
    groups: list[Group]
    narrow: NDArray[np.uint8]
    wide: NDArray[np.uint32]
    columns: NDArray[np.uint8]  # The narrow codes again as [feature, row], which is faster to partition by.
    bin_offsets: NDArray[np.int64]
    bin_lowest: NDArray[np.float64]
    bin_highest: NDArray[np.float64]
    has_missing: NDArray[np.bool_]
    values: Cells | None  # The table itself if any group is coarse. Only their columns are read.

    @property
    def coarse_features(self) -> set[int]:
        return {feature for group in self.groups if group.is_coarse for feature in group.features}

    def list_bins(self) -> list[Bins]:
        spans = zip(pairwise(self.bin_offsets), self.has_missing.tolist(), strict=True)
        return [Bins(self.bin_lowest[a:b], self.bin_highest[a:b], missing) for (a, b), missing in spans]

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

    def decode(self, rows: NDArray[np.integer[Any]]) -> Table:
        """Some rows as values again. Outside coarse groups, each is the highest of its bin."""
        cells: dict[int, NDArray[np.float64]] = {}
        for group in self.groups:
            for lane, feature in enumerate(group.features):
                if group.is_coarse and self.values is not None:
                    cells[feature] = read_column(self.values, feature, self.n_rows, rows.astype(np.uint32))
                    continue
                codes = (
                    self.wide[rows, group.position + lane] if group.is_wide else self.columns[feature, rows]
                )
                highest = self.bin_highest[self.bin_offsets[feature] : self.bin_offsets[feature + 1]]
                cells[feature] = np.append(highest, np.nan)[codes]
        return Table([cells[feature] for feature in range(len(cells))], len(rows), self.schema)


def bin_table(table: Table, max_bins: int | None, n_jobs: int | None) -> BinnedTable:
    """Plan bins on a sample and encode. A column where that turns up strays is planned and encoded again."""
    columns = range(len(table.schema.types))
    n_threads = count_threads(n_jobs, table.n_rows * len(columns))
    is_exact, max_bins = max_bins is None, max_bins or COARSE_BINS
    sample = sample_rows(table.n_rows, max_bins)
    bins = map_tasks(lambda _, column: plan_bins(table, column, max_bins, sample), columns, n_threads)
    codes = _Codes(table, bins, _form_groups(table.schema, bins, is_exact), sample is not None, n_threads)

    strays = codes.encode(columns)
    for column, found in zip(
        strays,
        map_tasks(lambda _, j: plan_bins(table, j, max_bins, sample, strays[j]), list(strays), n_threads),
        strict=True,
    ):
        bins[column] = found
    if any(
        (bins[column].is_wide, is_exact and _merges_values(bins[column])) != (group.is_wide, group.is_coarse)
        for group in codes.groups
        for column in group.features
    ):
        codes = _Codes(table, bins, _form_groups(table.schema, bins, is_exact), sample is not None, n_threads)
        codes.encode(columns)
    elif strays:
        codes.encode(list(strays))

    return BinnedTable(
        table.schema,
        table.n_rows,
        codes.groups,
        codes.narrow,
        codes.wide,
        codes.columns,
        *_flatten(bins),
        np.array([column.has_missing for column in bins]),
        table.cells if any(group.is_coarse for group in codes.groups) else None,
    )


def lay_out_codes(schema: Schema, bins: list[Bins], matrix: NDArray[np.integer[Any]]) -> BinnedTable:
    """A table of codes that are already worked out and checked, as matrix[row, feature]."""
    groups = _form_groups(schema, bins, is_exact=False)
    codes = _Codes(Table(matrix, len(matrix), schema), bins, groups, False, 1)
    codes.copy(matrix)
    has_missing = np.array([column.has_missing for column in bins])
    return BinnedTable(
        schema,
        len(matrix),
        groups,
        codes.narrow,
        codes.wide,
        codes.columns,
        *_flatten(bins),
        has_missing,
        None,
    )


def split_coarse_bins(table: BinnedTable, n_jobs: int | None) -> BinnedTable:
    """The table with a bin for every value of its coarse features, for a search that visits every cut.

    They become wide groups. Their old codes stay in `narrow`, so its groups may not all be neighbours.
    """
    features, values, n_rows = sorted(table.coarse_features), table.values, table.n_rows
    if values is None:
        return table
    n_threads = count_threads(n_jobs, n_rows * len(features))
    whole = Table(values, n_rows, table.schema)
    bins = table.list_bins()
    planned = map_tasks(lambda _, feature: plan_bins(whole, feature, n_rows, None), features, n_threads)
    for feature, exact in zip(features, planned, strict=True):
        bins[feature] = exact

    groups = [
        Group(tuple(features[start : start + GROUP_SIZE]), True, False, False, table.wide.shape[1] + start)
        for start in range(0, len(features), GROUP_SIZE)
    ]
    groups = [group for group in table.groups if not group.is_coarse] + groups
    codes = _Codes(whole, bins, [group for group in groups if group.is_wide], False, n_threads)
    codes.wide[:, : table.wide.shape[1]] = table.wide
    codes.encode(features)
    offsets, lowest, highest = _flatten(bins)
    return replace(
        table,
        groups=groups,
        wide=codes.wide,
        bin_offsets=offsets,
        bin_lowest=lowest,
        bin_highest=highest,
        values=None,
    )


def _flatten(bins: list[Bins]) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.float64]]:
    return (
        np.array([0, *accumulate(len(column.highest) for column in bins)], np.int64),
        np.concatenate([column.lowest for column in bins]),
        np.concatenate([column.highest for column in bins]),
    )


def _merges_values(bins: Bins) -> bool:
    return len(bins.highest) == COARSE_BINS and bool((bins.lowest < bins.highest).any())


def _form_groups(schema: Schema, bins: list[Bins], is_exact: bool) -> list[Group]:
    """A group costs what its feature with the most bins costs, so like goes with like."""
    keys = sorted(
        (
            (column.is_wide, column_type.kind == "category", is_exact and _merges_values(column)),
            -(column.n_codes - 1).bit_length(),
            feature,
        )
        for feature, (column, column_type) in enumerate(zip(bins, schema.types, strict=True))
    )
    groups, positions = [], {False: 0, True: 0}
    for (is_wide, is_categorical, is_coarse), run in groupby(keys, lambda key: key[0]):
        alike = [key[-1] for key in run]
        for start in range(0, len(alike), GROUP_SIZE):
            features = tuple(sorted(alike[start : start + GROUP_SIZE]))
            groups.append(Group(features, is_wide, is_categorical, is_coarse, positions[is_wide]))
            positions[is_wide] += len(features) if is_wide else GROUP_SIZE
    return groups


def _aligned_matrix(n_rows: int, row_bytes: int) -> NDArray[np.uint8]:
    """NumPy aligns to 16 bytes only, which would put half of all 32-byte rows across two cache lines."""
    block = np.empty(n_rows * row_bytes + CACHE_LINE, np.uint8)
    start = -block.ctypes.data % CACHE_LINE
    return block[start : start + n_rows * row_bytes].reshape(n_rows, row_bytes)


class _Codes:
    """The code matrices for a list of bins, which `encode` keeps up to date with what it sees."""

    def __init__(
        self, table: Table, bins: list[Bins], groups: list[Group], is_sampled: bool, n_threads: int
    ) -> None:
        self._table, self._bins, self._is_sampled, self._n_threads = table, bins, is_sampled, n_threads
        self.groups = groups
        self._narrow_order = [
            group.features[lane % len(group.features)]
            for group in self.groups
            if not group.is_wide
            for lane in range(GROUP_SIZE)
        ]
        wide_order = [feature for group in self.groups if group.is_wide for feature in group.features]
        self.narrow = _aligned_matrix(table.n_rows, len(self._narrow_order))
        self.wide = _aligned_matrix(table.n_rows + GROUP_SIZE, 4 * len(wide_order)).view(np.uint32)
        self.columns = np.empty((len(bins), table.n_rows), np.uint8)
        self._outputs: list[NDArray[Any]] = list(self.columns)
        for position, feature in enumerate(wide_order):
            self._outputs[feature] = self.wide[:, position]

    def copy(self, matrix: NDArray[np.integer[Any]]) -> None:
        for feature, output in enumerate(self._outputs):
            output[: len(matrix)] = matrix[:, feature]
        self.narrow[:] = self.columns[self._narrow_order].T

    def encode(self, columns: Sequence[int]) -> dict[int, NDArray[np.float64]]:
        """Write the columns' codes, and return the strays of those that have any."""
        bins, n_rows = self._bins, self._table.n_rows
        offsets, lowest, highest = _flatten(bins)
        watched = None
        if self._is_sampled:
            watched = np.concatenate(
                [
                    np.zeros(len(column.lowest), bool) if column.watched is None else column.watched
                    for column in bins
                ]
            )
        encoder = Encoder(
            self._table.cells,
            columns,
            self._outputs,
            self.narrow,
            self._narrow_order,
            offsets,
            highest,
            watched,
        )
        findings = [Findings(lowest if self._is_sampled else None, len(bins)) for _ in range(self._n_threads)]
        step = max(min(CELLS_PER_TASK // len(columns), -(-n_rows // self._n_threads)), MIN_ROWS_PER_TASK)
        map_tasks(
            lambda thread, start: encoder.encode(start, min(start + step, n_rows), findings[thread]),
            range(0, n_rows, step),
            self._n_threads,
        )

        for seen in findings:
            for column in seen.has_missing.nonzero()[0].tolist():
                bins[column].has_missing = True
        if not self._is_sampled:
            return {}
        lowest = np.min([seen.lowest for seen in findings], axis=0)
        for column in columns:
            bins[column].lowest, bins[column].watched = lowest[offsets[column] : offsets[column + 1]], None
        strays = np.concatenate([seen.strays() for seen in findings])
        strays = strays[strays[:, 0].argsort()]
        features, starts = np.unique(strays[:, 0], return_index=True)
        return dict(zip(map(int, features), np.split(strays[:, 1], starts[1:]), strict=False))
