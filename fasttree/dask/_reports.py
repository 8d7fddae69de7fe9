"""What shards tell of the frontier's nodes, and how their reports add up."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning.codes import aligned_matrix

# The fields of `NodeTotals` in the kernels. The first four are sums, and so are classes' values.
# A row weight for each value follows the values.
N_ROWS, N_DISTINCT_ROWS, WEIGHT, N_ZEROS, IMPURITY, SPREAD, SPAN, VARIANCE, VALUES = range(9)


class Report(NamedTuple):
    totals: NDArray[np.float64]  # [piece, measured node, field], or one sum for all pieces if it is exact.
    histograms: NDArray[Any]  # [counted node, byte], or on their way [counted node, count] as uint16.


class Reducer(NamedTuple):
    """How one tree's histograms and totals add up."""

    runs: list[tuple[int, int, str]]  # The stretches of a histogram, and the type of number in each.
    n_values: int
    has_means: bool  # And not classes' weights.
    uses_deviance: bool
    impurity_unit: float
    has_exact_totals: bool  # They are counts. Others round, and wait to be merged in the table's order.

    @property
    def histogram_bytes(self) -> int:
        return self.runs[-1][1]

    @property
    def n_fields(self) -> int:
        return VALUES + 2 * self.n_values

    def combine(
        self, operation: np.ufunc, one: NDArray[np.uint8], other: NDArray[np.uint8], out: NDArray[np.uint8]
    ) -> None:
        """Add or subtract histograms. Their sums are exact, so the order makes no difference."""
        for start, stop, dtype in self.runs:
            operation(*(cells[..., start:stop].view(dtype) for cells in (one, other, out)))

    def shrink(self, histograms: NDArray[np.uint8]) -> NDArray[Any]:
        """Nodes are many only once they are small, and then their counts fit in half the bytes."""
        counts = histograms.view(np.int32)
        if len(self.runs) == 1 and counts.max(initial=0) <= np.iinfo(np.uint16).max:
            return counts.astype(np.uint16)
        return histograms

    def shrink_totals(self, parts: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.merge_totals(parts)[None] if self.has_exact_totals else parts

    def merge_totals(self, parts: NDArray[np.float64]) -> NDArray[np.float64]:
        """From [piece, node, field]. Impurity is that within pieces plus that between their means."""
        merged: NDArray[np.float64] = parts.sum(axis=0)
        values, row_weights = slice(VALUES, -self.n_values), slice(-self.n_values, None)
        weights, means = parts[..., WEIGHT], parts[..., values]
        shares = _find_shares(weights)
        channel_shares = shares[..., None] if self.has_means else _find_shares(parts[..., values])
        merged[:, row_weights] = (channel_shares * parts[..., row_weights]).sum(axis=0)
        if not self.has_means:
            return merged
        # Means far from zero keep their digits when measured from one of them.
        anchor = np.take_along_axis(means, weights.argmax(axis=0)[None, :, None], axis=0)
        means = np.where(weights[..., None] > 0, means, anchor)
        mean = anchor[0] + (shares[..., None] * (means - anchor)).sum(axis=0)
        gaps = np.where(weights[..., None] > 0, means - mean, 0)
        between = _find_deviances(gaps, mean) if self.uses_deviance else gaps**2
        merged[:, IMPURITY] = (
            shares * (parts[..., IMPURITY] + self.impurity_unit * between.sum(axis=2))
        ).sum(axis=0)
        merged[:, SPREAD] = (shares * (parts[..., SPREAD] + np.abs(gaps).sum(axis=2))).sum(axis=0)
        merged[:, SPAN] = (parts[..., SPAN] + np.abs(gaps).max(axis=2)).max(axis=0)
        merged[:, VARIANCE] = (shares * (parts[..., VARIANCE] + (gaps**2).sum(axis=2))).sum(axis=0)
        merged[:, values] = mean
        return merged


def _find_shares(weights: NDArray[np.float64]) -> NDArray[Any]:
    shares = np.zeros_like(weights)
    np.divide(weights, weights.sum(axis=0), out=shares, where=weights > 0)
    return shares


def _find_deviances(gaps: NDArray[np.float64], mean: NDArray[np.float64]) -> NDArray[Any]:
    excess = np.divide(gaps, mean, out=np.zeros_like(gaps), where=mean > 0)
    logs = np.log1p(excess, out=np.zeros_like(gaps), where=excess > -1)
    deviances: NDArray[Any] = np.maximum(mean * ((1 + excess) * logs - excess), 0)
    return deviances


def merge_reports(reports: list[Report], reducer: Reducer) -> Report:
    """The result shares no memory with them, as in one process they are the tasks' own results."""
    histograms = aligned_matrix(len(reports[0].histograms), reducer.histogram_bytes)
    counts = histograms.view(np.int32)
    for number, (_, own) in enumerate(reports):
        if not number:
            (histograms if own.dtype == np.uint8 else counts)[:] = own
        elif own.dtype == np.uint8:
            reducer.combine(np.add, histograms, own, histograms)
        else:
            counts += own
    return Report(reducer.shrink_totals(np.concatenate([report.totals for report in reports])), histograms)
