"""On the client: have the workers agree on bins and classes, and encode their partitions."""

from typing import NamedTuple

from distributed import Future

from fasttree._data.binning.layout import COARSE_BINS, sample_rows
from fasttree._data.out_of_core.parts import share_sample
from fasttree._data.targets import read_classes, read_numbers
from fasttree._fitting.parameters import Parameters
from fasttree.dask import _pieces
from fasttree.dask._cluster import Cluster
from fasttree.dask._partitions import Part
from fasttree.dask._pieces import Terms
from fasttree.dask._shards import Shard, deal_shards


class Binned(NamedTuple):
    terms: Terms
    shared_terms: Future
    pieces: list[Future]
    shards: list[Shard]
    n_rows: int


class Binner:
    """The sample stays on a worker: only the bins that it leads to come here."""

    def __init__(
        self, cluster: Cluster, parts: list[Part], parameters: Parameters, max_bins: int | None
    ) -> None:
        read_target = read_numbers if parameters.is_regression else read_classes
        self._cluster, self._parts, self._read_target = cluster, parts, read_target
        self._is_exact, self._lengths = max_bins is None, [len(part.span) for part in parts]
        max_bins = max_bins or COARSE_BINS
        sampled = sample_rows(sum(self._lengths), max_bins)
        glimpses = [
            cluster.submit(
                _pieces.glimpse,
                part.X,
                part.y,
                part.span,
                read_target,
                parameters.categorical_features,
                share_sample(sampled, part.span.start, len(part.span)),
            )
            for part in parts
        ]
        n_rows, is_multiway = sum(self._lengths), parameters.categorical_split == "multiway"
        self._pooled = cluster.submit(_pieces.pool_sample, glimpses, n_rows, max_bins, is_multiway)
        self._first_terms = cluster.submit(_pieces.plan_terms, self._pooled)
        self._first_pieces = self._make_pieces(self._first_terms)  # The workers need not wait for the client.
        self.draft: Terms = cluster.fetch([self._first_terms], "bins")[0]

    def encode(self) -> Binned:
        cluster, terms, shared, pieces = self._cluster, self.draft, self._first_terms, self._first_pieces
        del self._first_pieces
        while not self._is_exact:
            shards = deal_shards(cluster, pieces, self._lengths)
            seen = [shard.submit(cluster, _pieces.list_sightings) for shard in shards]
            shared = cluster.submit(_pieces.revise_terms, self._pooled, shared, seen)
            terms = cluster.fetch([shared], "codes")[0]
            if not terms.outdates_pieces:
                return Binned(terms, shared, pieces, shards, sum(self._lengths))
            del shards, pieces  # The workers need not hold the old codes beside the new.
            pieces = self._make_pieces(shared)
        return Binned(terms, shared, pieces, [], sum(self._lengths))

    def _make_pieces(self, terms: Future) -> list[Future]:
        common = terms, self._read_target, self._is_exact
        return [
            self._cluster.submit(
                _pieces.make_piece, part.X, part.y, part.weights, part.span, part.fingerprints, *common
            )
            for part in self._parts
        ]
