"""Plan one column's bins, from all of its values or from a sample."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from fasttree._data.schema import SparseCells, Table
from fasttree._kernels.common.columns import read_column, read_sparse_column
from fasttree._kernels.bins.edges import choose_edges, count_distinct, sort_values

MAX_BINS = 65_535
NARROW_CODES = 256
# With 64 sampled rows a bin, bins come out even to about an eighth.
SAMPLE_ROWS_PER_BIN = 64
MIN_SAMPLE_ROWS = 16_384


@dataclass(slots=True)
class Bins:
    """A value belongs to the first bin whose `highest` is not below it, or else to the last.

    Both are values of the column, and are each bin's true extremes once the table is encoded, except that the
    last bin's `highest` is infinite only if the sample had such a value.
    """

    lowest: NDArray[np.float64]
    highest: NDArray[np.float64]
    has_missing: bool
    # Bins that are meant for one value alone. Others that land there are strays, which the sample missed.
    watched: NDArray[np.bool_] | None = None

    @property
    def n_codes(self) -> int:
        return len(self.highest) + self.has_missing

    @property
    def is_wide(self) -> bool:
        return self.n_codes > NARROW_CODES


def sample_rows(n_rows: int, max_bins: int) -> NDArray[np.uint32] | None:
    """A random row from each of many equal stretches, whatever their order or period. None is all."""
    n_samples = max(MIN_SAMPLE_ROWS, SAMPLE_ROWS_PER_BIN * max_bins)
    if n_rows <= 2 * n_samples:
        return None
    bounds = np.arange(n_samples + 1, dtype=np.int64) * n_rows // n_samples
    # RandomState, because NumPy never changes its stream.
    steps = np.random.RandomState(0).random_sample(n_samples) * np.diff(bounds)
    return bounds[:-1].astype(np.uint32) + steps.astype(np.uint32)


def plan_bins(
    table: Table,
    column: int,
    max_bins: int,
    sample: NDArray[np.uint32] | None,
    strays: NDArray[np.float64] | None = None,
) -> Bins:
    column_type = table.schema.types[column]
    if column_type.kind == "category":
        levels = np.arange(max(len(column_type.levels), 1), dtype=np.float64)
        return Bins(levels, levels, has_missing=False)

    n_read = table.n_rows if sample is None else len(sample)
    if isinstance(table.cells, SparseCells):
        values = read_sparse_column(table.cells, column, table.n_rows, sample)
    else:
        values = read_column(table.cells, column, table.n_rows, sample)
    n_zeros_left_out = n_read - len(values)
    sort_values(values)
    has_missing = bool(values[-1] != values[-1])
    values, counts = count_distinct(values)
    if n_zeros_left_out:
        counts[values.searchsorted(0.0)] += n_zeros_left_out
    if strays is not None:
        values, counts = _add_strays(values, counts, strays, n_read / table.n_rows)
    is_watching = sample is not None and strays is None

    if not len(values):
        return Bins(np.array([np.inf]), np.array([-np.inf]), has_missing, np.array([is_watching]))
    if len(values) <= max_bins:
        values = values.copy()  # Lets go of the whole sample.
        return Bins(values, values, has_missing, np.ones(len(values), bool) if is_watching else None)
    is_even = strays is None and len(values) == n_read
    firsts, lasts = _span_even_bins(n_read, max_bins) if is_even else _span_bins(counts, max_bins)
    lowest, highest = values[firsts], values[lasts]
    watched = (lowest == highest) & (counts[lasts] * max_bins >= n_read) if is_watching else None
    return Bins(lowest, highest, has_missing, watched)


def _add_strays(
    values: NDArray[np.float64], counts: NDArray[np.float64], strays: NDArray[np.float64], weight: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """No stray is among the sampled values. A sampled row stands for many, and a stray only for itself."""
    strays = strays.copy()
    sort_values(strays)
    strays, repeats = count_distinct(strays)
    values = np.concatenate([values, strays])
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
