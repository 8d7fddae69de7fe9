"""On the client: search and divide nodes whose rows are on the workers, a batch to a round trip."""

import pickle
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._growth.cancellation import CancelToken
from fasttree._growth.grower import HISTOGRAM_BUDGET
from fasttree._growth.params import GrowthParams
from fasttree._growth.targets import Targets
from fasttree._kernels.shards.data_parallel import ShardedNode, SplitFinder
from fasttree.dask._binning import Binned
from fasttree.dask._cluster import Cluster
from fasttree.dask._counting import Request, ShardCache, build_histograms, open_piece
from fasttree.dask._reports import Reducer, Report, merge_reports
from fasttree.dask._shards import find_table_order
from fasttree.dask._weighing import Weighing

# The histograms and totals in one report. A worker holds a few reports for each of its threads.
REPORT_BYTES = 1 << 26


class Siblings(NamedTuple):
    children: list[ShardedNode]
    histogram: NDArray[np.uint8] | None  # The parent's, if it was kept.


class DataParallelGrower:
    """All shards work on every node. Children must be searched before any more nodes are divided."""

    n_threads = 1

    def __init__(
        self, cluster: Cluster, binned: Binned, weighing: Weighing, blank: Targets, params: GrowthParams
    ) -> None:
        """`blank` is targets like the pieces', without rows."""
        self.cluster, self.binned, self.shards = cluster, binned, binned.shards
        self.caches = [
            cluster.submit(ShardCache, weighing, params, near=shard.worker) for shard in self.shards
        ]
        self.params, self.n_features = params, len(binned.terms.layout.bins)
        self.token = CancelToken()
        self.finder = SplitFinder(open_piece(binned.terms.table, blank, params, weighing), self.token)
        self._needs_scale = not blank.n_classes or blank.weights is not None
        self.reducer = Reducer(
            self.finder.list_runs(),
            blank.n_classes or blank.values.shape[1],
            not blank.n_classes,
            params.criterion in ("entropy", "poisson"),
            blank.impurity_unit,
            not (self._needs_scale or weighing.repeats_rows),
        )
        self.history = b""
        self.table_order = find_table_order(self.shards)
        n_parts = 1 if self.reducer.has_exact_totals else len(binned.pieces)
        # With each node that is counted, about two are measured.
        totals_bytes = 2 * n_parts * self.reducer.n_fields * np.dtype(np.float64).itemsize
        self._batch_nodes = max(REPORT_BYTES // (self.reducer.histogram_bytes + totals_bytes), 1)
        self._divisions: list[tuple[int, tuple[Any, ...]]] = []
        self._unsearched: list[Siblings] = []
        self._histograms: dict[ShardedNode, NDArray[np.uint8]] = {}

    def make_root(self, n_listed: int, seed: int) -> ShardedNode:
        root = ShardedNode(n_listed, seed)
        self._unsearched.append(Siblings([root], None))
        return root

    def is_shared(self, node: ShardedNode) -> bool:
        return True

    def search(self, nodes: list[ShardedNode], thread: None = None) -> list[ShardedNode]:
        """Those of the nodes that have a split."""
        wanted, found = set(nodes), []
        for batch in self._batch_siblings():
            measured = [child for siblings in batch for child in siblings.children if child in wanted]
            if measured:
                found += self._search_batch(batch, measured)
        return found

    def divide(self, nodes: list[ShardedNode], thread: None = None) -> list[ShardedNode]:
        """The children of each searched node in turn. The shards hear of it with the next request."""
        everyone = []
        for node in nodes:
            rule, children = self.finder.divide(node)
            histogram = self._histograms.pop(node, None)
            self._divisions.append((node.number, rule))
            if len(children) <= self._batch_nodes + 1:
                self._unsearched.append(Siblings(children, histogram))
            else:
                self._unsearched += [Siblings([child], None) for child in children]
            everyone += children
        return everyone

    def update_history(self) -> None:
        if self._divisions:
            self.history += pickle.dumps(self._divisions)
            self._divisions = []

    def _ask(self, measured: list[ShardedNode], counted: list[ShardedNode]) -> Report:
        self.update_history()
        request = Request(
            self.history,
            self.reducer,
            [node.number for node in measured],
            [(node.number, node.scale) for node in counted],
        )
        reports = [
            shard.submit(self.cluster, build_histograms, self.binned.shared_terms, cache, request)
            for shard, cache in zip(self.shards, self.caches, strict=True)
        ]
        reports = self.cluster.reduce(merge_reports, reports, self.reducer)
        depth = max(node.depth for node in (*measured, *counted))
        purpose = f"depth {depth}, {len(counted)} histograms"
        return merge_reports(self.cluster.fetch(reports, purpose), self.reducer)

    def _batch_siblings(self) -> Iterator[list[Siblings]]:
        batch: list[Siblings] = []
        n_counted = 0
        while self._unsearched:
            siblings = self._unsearched.pop()
            n_own = len(siblings.children) - (siblings.histogram is not None)
            if batch and n_counted + n_own > self._batch_nodes:
                yield batch
                batch, n_counted = [], 0
            batch.append(siblings)
            n_counted += n_own
        yield batch

    def _search_batch(self, batch: list[Siblings], measured: list[ShardedNode]) -> list[ShardedNode]:
        """The largest child gets its parent's histogram less the others', if their rows are fewer."""
        # The root has no scale to be counted in until it is measured.
        needed = {
            node for node in measured if self.finder.may_split(node) and (node.depth or not self._needs_scale)
        }
        known = {node: node.totals for node in measured if node.totals is not None}
        if not needed and len(known) == len(measured):
            return [node for node in measured if self.finder.search(node, known[node], None)]
        counted, subtracted = [], []
        for children, histogram in batch:
            largest = max(children, key=lambda child: child.n_rows)
            others = [child for child in children if child is not largest]
            if (
                histogram is not None
                and largest in needed
                and largest.n_rows >= sum(own.n_rows for own in others)
            ):
                counted += others
                subtracted.append((largest, histogram, others))
            else:
                counted += [child for child in children if child in needed]

        report = self._ask(measured, counted)
        histograms = dict(zip(counted, report.histograms, strict=True))
        for largest, histogram, others in subtracted:
            for other in others:
                self.reducer.combine(np.subtract, histogram, histograms[other], histogram)
            histograms[largest] = histogram
        parts = report.totals if self.reducer.has_exact_totals else report.totals[self.table_order]
        totals = dict(zip(measured, self.reducer.merge_totals(np.ascontiguousarray(parts)), strict=True))
        if rescaled := [node for node in measured if self.finder.rescale(node, totals[node])]:
            histograms.update(zip(rescaled, self._ask([], rescaled).histograms, strict=True))

        found = [node for node in measured if self.finder.search(node, totals[node], histograms.get(node))]
        n_kept = HISTOGRAM_BUDGET // self.reducer.histogram_bytes - len(self._histograms)
        self._histograms.update((node, histograms[node]) for node in found[: max(n_kept, 0)])
        return found
