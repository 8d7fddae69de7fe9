"""Settle every column's bins, and the groups that their codes are kept in.

Bins are planned on a sample. Encoding then shows what the sample missed, and the layout is revised.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.schema import Schema, SparseCells, Table
from fasttree._kernels.bins.edges import choose_edges, count_distinct, sort_values
from fasttree._kernels.bins.matrix import GROUP_SIZE
from fasttree._kernels.common.columns import read_column, read_sparse_column
from fasttree._threads import map_tasks

MAX_BINS = 65_535
NARROW_CODES = 256
# With 64 sampled rows a bin, bins come out even to about an eighth.
SAMPLE_ROWS_PER_BIN = 64
MIN_SAMPLE_ROWS = 16_384
# An exact search starts from bins that fit a byte, with a code to spare for missing values.
COARSE_BINS = NARROW_CODES - 1


@dataclass(slots=True)
class Bins:
    """A value belongs to the first bin whose `highest` is not below it, or else to the last.

    Both are values of the column, and are each bin's true extremes once the table is encoded, except that the
    last bin's `highest` is infinite only if the sample had such a value.
    """

    lowest: NDArray[np.float64]
    highest: NDArray[np.float64]
    has_missing: bool
    # Bins that are meant for one value alone. Others that land there are unseen: the sample missed them.
    single_valued: NDArray[np.bool_] | bool = False

    @property
    def n_codes(self) -> int:
        return len(self.highest) + self.has_missing

    @property
    def is_wide(self) -> bool:
        return self.n_codes > NARROW_CODES


class Group(NamedTuple):
    """Features that the kernels search together. Their codes start at `position` in each row."""

    features: tuple[int, ...]
    is_wide: bool
    is_categorical: bool
    is_coarse: bool  # The search is exact, and their bins merge values.
    position: int = 0


class Sample(NamedTuple):
    """What bins are planned on. Of a table that is not at hand, the cells hold the sampled rows alone."""

    table: Table
    rows: NDArray[np.uint32] | None  # None is all.
    max_bins: int | None


class ObservedValues(NamedTuple):
    """What encoding some rows has shown. Only bins that come from a sample need more than the first."""

    has_missing: NDArray[np.bool_]
    maxima: NDArray[np.float64]  # Each feature's highest finite value, or less if that is an unseen one.
    lowest: NDArray[np.float64] | None  # Of each bin.
    unseen_values: NDArray[np.float64]  # Rows of (feature, value).


@dataclass(frozen=True)
class Layout:
    schema: Schema
    bins: list[Bins]
    groups: list[Group]
    is_sampled: bool = False

    def flatten(self) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.float64]]:
        """Where each feature's bins start, and all bins' lowest and highest values."""
        return (
            np.array([0, *accumulate(len(column.highest) for column in self.bins)], np.int64),
            np.concatenate([column.lowest for column in self.bins] or [np.empty(0)]),
            np.concatenate([column.highest for column in self.bins] or [np.empty(0)]),
        )


def sample_rows(n_rows: int, max_bins: int) -> NDArray[np.uint32] | None:
    """A random row from each of many equal stretches, whatever their order or period. None is all."""
    n_samples = max(MIN_SAMPLE_ROWS, SAMPLE_ROWS_PER_BIN * max_bins)
    if n_rows <= 2 * n_samples:
        return None
    bounds = np.arange(n_samples + 1, dtype=np.int64) * n_rows // n_samples
    # RandomState, because NumPy never changes its stream.
    steps = np.random.RandomState(0).random_sample(n_samples) * np.diff(bounds)
    return bounds[:-1].astype(np.uint32) + steps.astype(np.uint32)


def plan_bins(sample: Sample, column: int, unseen: NDArray[np.float64] | None = None) -> Bins:
    table, rows, max_bins = sample.table, sample.rows, sample.max_bins or COARSE_BINS
    column_type = table.schema.types[column]
    if column_type.kind == "category":
        categories = np.arange(max(len(column_type.levels), 1), dtype=np.float64)
        return Bins(categories, categories, has_missing=False)

    n_read = table.n_rows if rows is None else len(rows)
    if isinstance(table.cells, SparseCells):
        values = read_sparse_column(table.cells, column, table.n_rows, rows)
    else:
        values = read_column(table.cells, column, table.n_rows, rows)
    n_zeros_left_out = n_read - len(values)
    sort_values(values)
    has_missing = bool(values[-1] != values[-1])
    values, counts = count_distinct(values)
    if n_zeros_left_out:
        counts[values.searchsorted(0.0)] += n_zeros_left_out
    bins = choose_bins(values, counts, n_read, table.n_rows, max_bins, unseen, rows is not None)
    bins.has_missing = has_missing
    return bins


def choose_bins(
    values: NDArray[np.float64],
    counts: NDArray[np.float64],
    n_read: int,
    n_rows: int,
    max_bins: int,
    unseen: NDArray[np.float64] | None,
    is_sampled: bool,
) -> Bins:
    """From the distinct values of `n_read` of a column's rows."""
    if unseen is not None:
        values, counts = _add_unseen(values, counts, unseen, n_read / n_rows)
    may_miss_values = is_sampled and unseen is None

    if not len(values):
        return Bins(np.array([np.inf]), np.array([-np.inf]), False, may_miss_values)
    if len(values) <= max_bins:
        values = values.copy()  # Lets go of the whole sample.
        return Bins(values, values, False, may_miss_values)
    is_even = unseen is None and len(values) == n_read
    firsts, lasts = _span_even_bins(n_read, max_bins) if is_even else _span_bins(counts, max_bins)
    lowest, highest = values[firsts], values[lasts]
    single_valued = (lowest == highest) & (counts[lasts] * max_bins >= n_read) if may_miss_values else False
    return Bins(lowest, highest, False, single_valued)


def _add_unseen(
    values: NDArray[np.float64], counts: NDArray[np.float64], unseen: NDArray[np.float64], weight: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """They are not among the sampled ones. A sampled row stands for many, and these only for themselves."""
    unseen = unseen.copy()
    sort_values(unseen)
    unseen, repeats = count_distinct(unseen)
    values = np.concatenate([values, unseen])
    order = values.argsort(kind="stable")
    return values[order], np.concatenate([counts, repeats * weight])[order]


def _span_bins(counts: NDArray[np.float64], max_bins: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each bin's first and last value."""
    lasts = choose_edges(counts, max_bins)
    return np.concatenate([[0], lasts[:-1] + 1]), lasts


@lru_cache(1)
def _span_even_bins(n_values: int, max_bins: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """All columns without a repeated value share these."""
    return _span_bins(np.ones(n_values), max_bins)


def plan_layout(sample: Sample, n_threads: int) -> Layout:
    schema = sample.table.schema
    bins = map_tasks(lambda _, column: plan_bins(sample, column), range(len(schema.types)), n_threads)
    return Layout(schema, bins, form_groups(schema, bins, sample.max_bins is None), sample.rows is not None)


def revise_layout(
    sample: Sample, layout: Layout, seen: Sequence[ObservedValues], n_threads: int
) -> tuple[Layout, Sequence[int]]:
    """The layout that suits what all rows have shown, and the columns that must be encoded again under it.

    After that, a second revision leaves none. The groups stay the same list unless all columns have to move.
    """
    with_missing = {column for own in seen for column in own.has_missing.nonzero()[0].tolist()}
    if not (with_missing or layout.is_sampled):
        return layout, []
    bins = list(layout.bins)
    stale: Sequence[int] = []
    for column in with_missing:
        bins[column] = Bins(bins[column].lowest, bins[column].highest, True)
    if layout.is_sampled:
        lowest = np.stack([own.lowest for own in seen if own.lowest is not None]).min(axis=0)
        offsets, _, highest = layout.flatten()
        lasts = offsets[1:] - 1
        highest[lasts] = np.max([highest[lasts], *(own.maxima for own in seen)], axis=0)
        bins = [
            Bins(lowest[start:stop], highest[start:stop], column.has_missing)
            for column, (start, stop) in zip(bins, pairwise(offsets.tolist()), strict=True)
        ]
        unseen = _sort_by_column(np.concatenate([own.unseen_values for own in seen]))
        stale = list(unseen)
        plans = map_tasks(lambda _, column: plan_bins(sample, column, unseen[column]), stale, n_threads)
        for column, plan in zip(stale, plans, strict=True):
            bins[column] = Bins(plan.lowest, plan.highest, bins[column].has_missing)

    is_exact, groups = sample.max_bins is None, layout.groups
    if any(
        (bins[column].is_wide, is_exact and _merges_values(bins[column])) != (group.is_wide, group.is_coarse)
        for group in groups
        for column in group.features
    ):
        groups, stale = form_groups(layout.schema, bins, is_exact), range(len(bins))
    return Layout(layout.schema, bins, groups, layout.is_sampled), stale


def _sort_by_column(unseen: NDArray[np.float64]) -> dict[int, NDArray[np.float64]]:
    unseen = unseen[unseen[:, 0].argsort(kind="stable")]
    features, starts = np.unique(unseen[:, 0], return_index=True)
    return dict(zip(map(int, features), np.split(unseen[:, 1], starts[1:]), strict=False))


def _merges_values(bins: Bins) -> bool:
    return len(bins.highest) == COARSE_BINS and bool((bins.lowest < bins.highest).any())


def form_groups(schema: Schema, bins: list[Bins], is_exact: bool) -> list[Group]:
    """A group costs what its feature with the most bins costs, so like goes with like.

    Ordered categories have groups of their own, which a Dataset can offer as either sort.
    """
    keys = sorted(
        (
            (column.is_wide, column_type.is_nominal, is_exact and _merges_values(column), column_type.is_cut),
            -(column.n_codes - 1).bit_length(),
            feature,
        )
        for feature, (column, column_type) in enumerate(zip(bins, schema.types, strict=True))
    )
    groups = []
    for (is_wide, is_categorical, is_coarse, _), run in groupby(keys, lambda key: key[0]):
        alike = [key[-1] for key in run]
        for start in range(0, len(alike), GROUP_SIZE):
            features = tuple(sorted(alike[start : start + GROUP_SIZE]))
            groups.append(Group(features, is_wide, is_categorical, is_coarse))
    return place_groups(groups)


def place_groups(groups: Sequence[Group]) -> list[Group]:
    """Give each its position. A narrow group takes a whole GROUP_SIZE of codes, however few it needs."""
    placed, positions = [], {False: 0, True: 0}
    for group in groups:
        placed.append(group._replace(position=positions[group.is_wide]))
        positions[group.is_wide] += len(group.features) if group.is_wide else GROUP_SIZE
    return placed
