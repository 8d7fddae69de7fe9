"""The splits that lookahead compares in a node: each column's best, and a few that gain less at once."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import BinnedTable
from fasttree._growth.params import GrowthParams
from fasttree._kernels.grow.trials import Candidate, Scout, TrialNode

# Of each numeric column, the cuts into twelfths. Of each categorical one, the commonest categories alone.
N_CUTS = 11
# A category that is tried alone has this share of the node's rows and repeats, so that it needs no penalty.
MIN_CATEGORY_SHARE = 1 / 16
MIN_CATEGORY_ROWS = 2
# Quantiles are those of at most so many rows. In a smaller node, each column's best cut is exact too.
MAX_SORTED_ROWS = 4096
# Each candidate's tree searches every column. So a wide table offers only the columns that gain most at once.
MAX_COLUMN_PAIRS = 1 << 14
MIN_COLUMNS = 8


class Candidates:
    def __init__(self, table: BinnedTable, weights: NDArray[np.float64] | None, params: GrowthParams) -> None:
        self._weights, self._params, self._types = weights, params, table.schema.types
        self._n_columns = max(MIN_COLUMNS, MAX_COLUMN_PAIRS // len(self._types))

    def list_all(self, scout: Scout, node: TrialNode, greedy: Candidate) -> list[Candidate]:
        """The greedy split comes first. A sparse column has too few values for more than its best."""
        best = scout.list_best(node, self._n_columns, node.n_rows <= MAX_SORTED_ROWS)
        listed = [greedy, *(split for split in best if split.feature != greedy.feature)]
        is_wide = len(self._types) > self._n_columns
        for feature in [split.feature for split in best] if is_wide else range(len(self._types)):
            if self._types[feature].is_nominal:
                if self._params.categorical_split != "multiway":
                    listed += self._single_out(scout, node, feature)
            elif self._params.numeric_split == "threshold" and not node.is_sparse(feature):
                listed += self._cut_evenly(scout, node, feature)
        return listed

    def list_near(self, scout: Scout, node: TrialNode, split: Candidate) -> NDArray[np.float64]:
        """In order, the values that a threshold could move to."""
        values = np.sort(scout.read_values(node, split.feature, min(node.n_rows, MAX_SORTED_ROWS))[0])
        return values[~np.isnan(values)]

    def _cut_evenly(self, scout: Scout, node: TrialNode, feature: int) -> Iterator[Candidate]:
        values, rows = scout.read_values(node, feature, min(node.n_rows, MAX_SORTED_ROWS))
        # Weights must add up in the same order on every processor.
        order = values.argsort(stable=self._weights is not None)[: np.count_nonzero(~np.isnan(values))]
        known = values[order]
        has_missing, cuts = len(known) < len(values), known[:-1][known[:-1] < known[1:]]
        if len(cuts) > N_CUTS:
            shares = np.cumsum(np.ones(len(known)) if self._weights is None else self._weights[rows[order]])
            places = shares.searchsorted(shares[-1] * np.arange(1, N_CUTS + 1) / (N_CUTS + 1))
            cuts = np.minimum(known[places], cuts[-1])
        for value in dict.fromkeys(cuts.tolist()):
            for missing_left in (False, True)[: 1 + has_missing]:
                yield node.cut(feature, value, missing_left)
        if has_missing and len(known):
            yield node.cut(feature, np.inf, False)

    def _single_out(self, scout: Scout, node: TrialNode, feature: int) -> Iterator[Candidate]:
        values, _ = scout.read_values(node, feature, node.n_rows)
        counts = np.bincount(values[~np.isnan(values)].astype(np.intp))
        least = max(MIN_CATEGORY_SHARE * node.n_rows, MIN_CATEGORY_ROWS)
        for category in np.argsort(-counts, kind="stable")[:N_CUTS].tolist():
            if least <= counts[category] < node.n_rows:
                # Where the node has no missing value, those and unseen categories follow the larger side.
                if 2 * counts[category] > node.n_rows == counts.sum():
                    yield node.part(feature, np.setdiff1d(np.flatnonzero(counts), category).tolist(), True)
                else:
                    yield node.part(feature, [category], False)
