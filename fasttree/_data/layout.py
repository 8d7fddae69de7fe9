"""Settle every column's bins, and the groups that their codes are kept in.

Bins are planned on a sample. Encoding then shows what the sample missed, and the layout is revised.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.bins import NARROW_CODES, Bins, plan_bins
from fasttree._data.schema import Schema, Table
from fasttree._kernels.bins.matrix import GROUP_SIZE
from fasttree._threads import map_tasks

# An exact search starts from bins that fit a byte, with a code to spare for missing values.
COARSE_BINS = NARROW_CODES - 1


class Group(NamedTuple):
    """Features that the kernels search together. Their codes start at `position` in each row."""

    features: tuple[int, ...]
    is_wide: bool
    is_categorical: bool
    is_coarse: bool  # The search is exact, and their bins merge values.
    position: int


class Sample(NamedTuple):
    """What bins are planned on. Of a table that is not at hand, the cells hold the sampled rows alone."""

    table: Table
    rows: NDArray[np.uint32] | None  # None is all.
    max_bins: int | None

    def plan(self, column: int, strays: NDArray[np.float64] | None = None) -> Bins:
        return plan_bins(self.table, column, self.max_bins or COARSE_BINS, self.rows, strays)


class Sightings(NamedTuple):
    """What encoding some rows has shown. Only bins that come from a sample need more than the first."""

    has_missing: NDArray[np.bool_]
    tops: NDArray[np.float64]  # Each feature's highest finite value, or less if that is a stray.
    lowest: NDArray[np.float64] | None  # Of each bin.
    strays: NDArray[np.float64] | None  # Rows of (feature, value).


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
            np.concatenate([column.lowest for column in self.bins]),
            np.concatenate([column.highest for column in self.bins]),
        )


def plan_layout(sample: Sample, n_threads: int) -> Layout:
    schema = sample.table.schema
    bins = map_tasks(lambda _, column: sample.plan(column), range(len(schema.types)), n_threads)
    return Layout(schema, bins, form_groups(schema, bins, sample.max_bins is None), sample.rows is not None)


def revise_layout(
    sample: Sample, layout: Layout, seen: Sequence[Sightings], n_threads: int
) -> tuple[Layout, Sequence[int]]:
    """The layout that suits what all rows have shown, and the columns that must be encoded again under it.

    After that, a second revision leaves none. The groups stay the same list unless all columns have to move.
    """
    bins, replanned = list(layout.bins), {}
    for column in {column for own in seen for column in own.has_missing.nonzero()[0].tolist()}:
        bins[column] = Bins(bins[column].lowest, bins[column].highest, True)
    if layout.is_sampled:
        lowest = np.stack([own.lowest for own in seen if own.lowest is not None]).min(axis=0)
        offsets, _, highest = layout.flatten()
        lasts = offsets[1:] - 1
        highest[lasts] = np.max([highest[lasts], *(own.tops for own in seen)], axis=0)
        bins = [
            Bins(lowest[start:stop], highest[start:stop], column.has_missing)
            for column, (start, stop) in zip(bins, pairwise(offsets.tolist()), strict=True)
        ]
        strays = _sort_strays(np.concatenate([own.strays for own in seen if own.strays is not None]))
        plans = map_tasks(lambda _, column: sample.plan(column, strays[column]), list(strays), n_threads)
        replanned = dict(zip(strays, plans, strict=True))
    for column, plan in replanned.items():
        bins[column] = Bins(plan.lowest, plan.highest, bins[column].has_missing)

    is_exact, groups = sample.max_bins is None, layout.groups
    stale: Sequence[int] = list(replanned)
    if any(
        (bins[column].is_wide, is_exact and _merges_values(bins[column])) != (group.is_wide, group.is_coarse)
        for group in groups
        for column in group.features
    ):
        groups, stale = form_groups(layout.schema, bins, is_exact), range(len(bins))
    return Layout(layout.schema, bins, groups, layout.is_sampled), stale


def _sort_strays(strays: NDArray[np.float64]) -> dict[int, NDArray[np.float64]]:
    strays = strays[strays[:, 0].argsort(kind="stable")]
    features, starts = np.unique(strays[:, 0], return_index=True)
    return dict(zip(map(int, features), np.split(strays[:, 1], starts[1:]), strict=False))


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
    groups, positions = [], {False: 0, True: 0}
    for (is_wide, is_categorical, is_coarse, _), run in groupby(keys, lambda key: key[0]):
        alike = [key[-1] for key in run]
        for start in range(0, len(alike), GROUP_SIZE):
            features = tuple(sorted(alike[start : start + GROUP_SIZE]))
            groups.append(Group(features, is_wide, is_categorical, is_coarse, positions[is_wide]))
            positions[is_wide] += len(features) if is_wide else GROUP_SIZE
    return groups
