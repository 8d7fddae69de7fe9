"""Columns that are mostly zero: choosing them, and keeping only their other codes.

They get the bins that they would get as dense columns. Where the search is exact, each value is a bin.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning.layout import Bins, choose_bins, sample_rows
from fasttree._data.reading.sparse import as_sparse_cells
from fasttree._data.schema import Cells, SparseCells, Table
from fasttree._kernels.bins.encoder import rank_columns
from fasttree._threads import shared_property

# A column is sparse if at most this share of its rows is not zero.
MAX_COLUMN_SHARE = 0.1
# So are those up to this share, as a text's commonest words are, if they store less than those others do.
MAX_COMMON_SHARE = 0.4
# A table has sparse columns only if that spares this many cells of a row, at STORED_CELLS for a stored value.
MIN_SPARED_CELLS = 64
STORED_CELLS = 24
# A dense array is compared with zero in blocks that stay in cache, and whose counts fit a byte.
BLOCK_CELLS = 1 << 18
MAX_BLOCK_ROWS = 255


@dataclass(frozen=True)
class SparseCodes:
    """Row i has stored[row_offsets[i]:row_offsets[i + 1]], in order of feature, and zero codes otherwise.

    Feature f has the bins from bin_offsets[f] to bin_offsets[f + 1]. The last, of NaN, is for missing values.
    A dense feature has none.
    """

    row_offsets: NDArray[np.int64]
    stored: NDArray[np.uint32]  # [entry, feature or code]
    bin_offsets: NDArray[np.int64]
    zero_codes: NDArray[np.uint32]
    lowest: NDArray[np.floating[Any]]
    highest: NDArray[np.floating[Any]]
    is_exact: bool

    @property
    def n_rows(self) -> int:
        return len(self.row_offsets) - 1

    @shared_property
    def marks(self) -> NDArray[np.uint8]:
        """A bit for each sparse feature. Those of a million stay in cache."""
        return np.packbits(np.diff(self.bin_offsets) > 0, bitorder="little")

    @shared_property
    def dense_features(self) -> NDArray[np.intp]:
        return np.flatnonzero(np.diff(self.bin_offsets) == 0)

    def list_rows(self) -> NDArray[np.int32]:
        """Each entry's."""
        return np.arange(self.n_rows, dtype=np.int32).repeat(np.diff(self.row_offsets))

    def take_rows(self, rows: NDArray[np.integer[Any]]) -> "SparseCodes":
        starts = self.row_offsets[rows]
        lengths = self.row_offsets[1:][rows] - starts
        offsets = np.append(0, lengths.cumsum())
        entries = np.arange(offsets[-1]) + (starts - offsets[:-1]).repeat(lengths)
        return replace(self, row_offsets=offsets, stored=self.stored.take(entries, 0))

    def find_bins(self) -> NDArray[np.int64]:
        """Each entry's, among those of all features."""
        bins: NDArray[np.int64] = self.bin_offsets[self.stored[:, 0]]
        bins += self.stored[:, 1]
        return bins

    def count_rows(self) -> NDArray[np.float64]:
        """In each bin."""
        counts = np.bincount(self.find_bins(), minlength=len(self.highest)).astype(np.float64)
        features = np.flatnonzero(np.diff(self.bin_offsets))
        firsts = self.bin_offsets[features]
        counts[firsts + self.zero_codes[features]] = self.n_rows - np.add.reduceat(counts, firsts)
        return counts

    def decode(self, dense: dict[int, NDArray[np.float64]], by_rows: bool) -> SparseCells:
        """The highest value of each bin, along with the dense features' values."""
        from scipy.sparse import coo_array

        sparse = np.flatnonzero(np.diff(self.bin_offsets))
        zeros = self.highest[self.bin_offsets[sparse] + self.zero_codes[sparse]]
        fills = dict(zip(sparse[zeros != 0].tolist(), zeros[zeros != 0].tolist(), strict=True))
        n_rows = self.n_rows
        values = np.concatenate([self.highest[self.find_bins()], *dense.values()])
        rows = np.append(self.list_rows(), np.tile(np.arange(n_rows, dtype=np.int32), len(dense)))
        features = np.append(self.stored[:, 0].view(np.int32), np.array([*dense], np.int32).repeat(n_rows))
        matrix = coo_array((values, (rows, features)), (n_rows, len(self.zero_codes)))
        return as_sparse_cells(matrix.asformat("csr" if by_rows else "csc"), fills)

    def get_bins(self, feature: int, has_missing: bool) -> Bins:
        own = slice(self.bin_offsets[feature], self.bin_offsets[feature + 1] - 1)
        return Bins(self.lowest[own].astype(np.float64), self.highest[own].astype(np.float64), has_missing)


def choose_sparse_columns(table: Table) -> NDArray[np.bool_] | None:
    """A mask, or None for none. It goes by the values alone, whatever container they came in."""
    if len(table.schema.types) < MIN_SPARED_CELLS:
        return None
    limit, types = int(MAX_COLUMN_SHARE * table.n_rows), table.schema.types
    counts = _count_stored(table.cells, limit)
    counts[[j for j in table.schema.non_numeric_columns if types[j].kind == "category"]] = table.n_rows + 1
    is_sparse = counts <= limit
    n_stored = counts.sum(where=is_sparse)
    if np.count_nonzero(is_sparse) - STORED_CELLS * n_stored / table.n_rows < MIN_SPARED_CELLS:
        return None
    with_common = counts <= MAX_COMMON_SHARE * table.n_rows
    return is_sparse | with_common if counts.sum(where=with_common) <= 2 * n_stored else is_sparse


def _count_stored(cells: Cells, limit: int) -> NDArray[np.int64]:
    """Each column's values other than zero. Counting stops once too few columns are within the limit."""
    if isinstance(cells, SparseCells):
        zeros = cells.offsets.searchsorted(np.flatnonzero(cells.values == 0), "right") - 1
        return np.diff(cells.offsets) - np.bincount(zeros, minlength=cells.shape[1])
    if isinstance(cells, list) or _lies_by_columns(cells):
        columns = cells if isinstance(cells, list) else cells.T
        counts = np.array([np.count_nonzero(column[: 2 * limit + 1] != 0) for column in columns])
        if np.count_nonzero(counts <= limit) < MIN_SPARED_CELLS:
            return counts
        return np.array([np.count_nonzero(column != 0) for column in columns])
    counts, step = np.zeros(cells.shape[1], np.int64), _count_block_rows(cells)
    for start in range(0, len(cells), step):
        counts += (cells[start : start + step] != 0).view(np.uint8).sum(axis=0, dtype=np.uint8)
        if start > limit and np.count_nonzero(counts <= limit) < MIN_SPARED_CELLS:
            break
    return counts


def _lies_by_columns(array: NDArray[Any]) -> bool:
    return bool(abs(array.strides[0]) < abs(array.strides[1]))


def _count_block_rows(array: NDArray[Any]) -> int:
    return min(BLOCK_CELLS // array.shape[1] + 1, MAX_BLOCK_ROWS)


def _compress(
    cells: NDArray[Any] | list[NDArray[Any]], is_sparse: NDArray[np.bool_], n_rows: int
) -> SparseCells:
    """The sparse columns of a dense table. The others come out empty."""
    n_columns, rows, values = len(is_sparse), [], []
    if isinstance(cells, list) or _lies_by_columns(cells):
        columns, counts = cells if isinstance(cells, list) else cells.T, np.zeros(n_columns, np.int64)
        for j in np.flatnonzero(is_sparse):
            rows.append(np.flatnonzero(columns[j] != 0).astype(np.int32))
            values.append(columns[j][rows[-1]])
            counts[j] = len(rows[-1])
        order: Any = slice(None)
    else:
        step, owners = _count_block_rows(cells), []
        for start in range(0, n_rows, step):
            block = cells[start : start + step]
            own_rows, own_columns = np.divmod(np.flatnonzero((block != 0) & is_sparse), n_columns)
            values.append(block[own_rows, own_columns])
            rows.append((own_rows + start).astype(np.int32))
            owners.append(own_columns.astype(np.min_scalar_type(n_columns)))  # Narrow keys sort faster.
        owner = np.concatenate(owners)
        order, counts = owner.argsort(kind="stable"), np.bincount(owner, minlength=n_columns)
    stored = np.concatenate(values)[order], np.concatenate(rows)[order]
    return SparseCells(*stored, np.append(0, counts.cumsum()), (n_rows, n_columns), False, {})


def encode_sparse(table: Table, is_sparse: NDArray[np.bool_]) -> tuple[SparseCodes, NDArray[np.bool_]]:
    """Exact codes, and whether each sparse column has missing values."""
    cells = (
        table.cells
        if isinstance(table.cells, SparseCells)
        else _compress(table.cells, is_sparse, table.n_rows)
    )
    row_offsets, stored, bin_offsets, zero_codes, values = rank_columns(cells, is_sparse)
    has_missing = np.zeros(len(is_sparse), np.bool_)
    has_missing[cells.offsets.searchsorted(np.flatnonzero(np.isnan(cells.values)), "right") - 1] = True
    return SparseCodes(row_offsets, stored, bin_offsets, zero_codes, values, values, True), has_missing


def limit_bins(exact: SparseCodes, max_bins: int) -> SparseCodes:
    """Merge the bins of the columns that have too many. There is at most one for `max_bins` values."""
    offsets, values = exact.bin_offsets, exact.highest
    crowded = np.flatnonzero(np.diff(offsets) - 1 > max_bins)
    if not len(crowded):
        return replace(exact, is_exact=False)
    counts, rows = exact.count_rows(), sample_rows(exact.n_rows, max_bins)
    sampled = counts if rows is None else exact.take_rows(rows).count_rows()
    is_last, highest = np.ones(len(values), np.bool_), values.copy()
    for feature in crowded.tolist():
        own = slice(offsets[feature], offsets[feature + 1] - 1)
        edges = _plan_edges(
            values[own].astype(np.float64), counts[own], sampled[own], exact.n_rows, rows, max_bins
        )
        is_last[own][:-1] = False
        is_last[own][values[own].searchsorted(edges[:-1])] = True
        if highest[own][-1] == np.inf and edges[-1] < np.inf:
            highest[own][-1] = highest[own][-2]
    del counts, sampled

    merged = np.append(0, is_last.cumsum())  # Each old bin's new number.
    bin_offsets = merged[offsets]
    zero_codes = (merged[offsets[:-1] + exact.zero_codes] - bin_offsets[:-1]).astype(np.uint32)
    stored, features = exact.stored.copy(), exact.stored[:, 0]
    stored[:, 1] = merged[exact.find_bins()] - bin_offsets[features]
    dropped = np.flatnonzero(stored[:, 1] == zero_codes[features])  # They now share a bin with zero.
    return SparseCodes(
        exact.row_offsets - dropped.searchsorted(exact.row_offsets),
        np.delete(stored, dropped, 0) if len(dropped) else stored,
        bin_offsets,
        zero_codes,
        values[np.append(True, is_last[:-1])],
        highest[is_last],
        False,
    )


def _plan_edges(
    values: NDArray[np.float64],
    counts: NDArray[np.float64],
    sampled: NDArray[np.float64],
    n_rows: int,
    rows: NDArray[np.uint32] | None,
    max_bins: int,
) -> NDArray[np.float64]:
    """Each bin's highest value, after the revision that encoding a dense column would lead to."""
    is_seen, n_read = sampled > 0, n_rows if rows is None else len(rows)
    sample = values[is_seen], sampled[is_seen], n_read, n_rows, max_bins
    bins = choose_bins(*sample, None, rows is not None)
    if bins.single_valued is False:
        return bins.highest
    codes = bins.highest[:-1].searchsorted(values)
    is_unseen = (values < bins.lowest[codes]) | (values > bins.highest[codes])
    is_unseen &= np.broadcast_to(bins.single_valued, len(bins.highest))[codes]
    if is_unseen.any():
        bins = choose_bins(*sample, values[is_unseen].repeat(counts[is_unseen].astype(np.intp)), True)
    return bins.highest
