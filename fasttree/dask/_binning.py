"""On the client: have the workers agree on bins and classes, and encode their partitions."""

from typing import Any, NamedTuple

from distributed import Future

from fasttree._data.layout import COARSE_BINS
from fasttree._data.parts import share_sample
from fasttree.dask import _pieces
from fasttree.dask._cluster import Cluster
from fasttree.dask._partitions import Part
from fasttree.dask._pieces import ReadTarget, Terms


class Binned(NamedTuple):
    terms: Terms
    shared_terms: Future
    pieces: list[Future]
    lengths: list[int]


class Binner:
    """The sample stays on a worker: only the bins that it leads to come here."""

    def __init__(
        self,
        cluster: Cluster,
        parts: list[Part],
        read_target: ReadTarget,
        categorical_features: Any,
        max_bins: int | None,
    ) -> None:
        self._cluster, self._parts, self._read_target = cluster, parts, read_target
        self._is_exact, self._lengths = max_bins is None, [part.n_rows for part in parts]
        max_bins = max_bins or COARSE_BINS
        glimpses = [
            cluster.submit(_pieces.glimpse, part.X, part.y, read_target, categorical_features, rows)
            for part, rows in zip(parts, share_sample(self._lengths, max_bins), strict=True)
        ]
        self._pooled = cluster.submit(_pieces.pool_sample, glimpses, sum(self._lengths), max_bins)
        self._first_terms = cluster.submit(_pieces.plan_terms, self._pooled)
        self.draft: Terms = cluster.fetch([self._first_terms], "bins")[0]

    def encode(self) -> Binned:
        cluster, terms, shared, is_stale = self._cluster, self.draft, self._first_terms, True
        while is_stale:
            common = shared, self._read_target, self._is_exact
            pieces = [
                cluster.submit(_pieces.make_piece, part.X, part.y, part.weights, part.first_row, *common)
                for part in self._parts
            ]
            if self._is_exact:
                break
            seen = [cluster.submit(_pieces.list_sightings, piece) for piece in pieces]
            revised = cluster.submit(_pieces.revise_terms, self._pooled, shared, seen)
            shared = cluster.submit(_take_terms, revised)
            terms, is_stale = cluster.fetch([revised], "codes")[0]
        return Binned(terms, shared, pieces, self._lengths)


def _take_terms(revised: tuple[Terms, bool]) -> Terms:
    return revised[0]
