"""On the client: search and divide nodes whose rows are on the workers, a batch to a round trip."""

import pickle
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._growth.grower import HISTOGRAM_BUDGET
from fasttree._growth.limits import Limits
from fasttree._growth.response import Response
from fasttree._kernels.growth.job import Fit
from fasttree._kernels.shards.chooser import Chooser, SharedNode
from fasttree.dask._binning import Binned
from fasttree.dask._cluster import Cluster
from fasttree.dask._counting import Cursor, Request, advance
from fasttree.dask._reports import Arithmetic, Report, merge_reports
from fasttree.dask._weighing import Weighing

# The histograms in one shard's report. A worker holds a few reports for each of its threads.
REPORT_BYTES = 1 << 26


class Family(NamedTuple):
    children: list[SharedNode]
    histogram: NDArray[np.uint8] | None  # The parent's, if it was kept.


class ShardedCrew:
    """A crew whose every node is shared. Children must be searched before any more nodes are divided."""

    n_threads = 1

    def __init__(
        self, cluster: Cluster, binned: Binned, weighing: Weighing, blank: Response, limits: Limits
    ) -> None:
        """`blank` is a response like the pieces', without rows."""
        self.cluster, self.binned, self.shards = cluster, binned, binned.shards
        self.cursors = [cluster.submit(Cursor, weighing, limits, near=shard.worker) for shard in self.shards]
        self.limits, self.n_features = limits, len(binned.terms.layout.bins)
        self.fit = Fit(binned.terms.table, blank, limits, 0)
        self.chooser = Chooser(self.fit, weighing.repeats_rows)
        self.arithmetic = Arithmetic(
            self.chooser.list_runs(),
            blank.n_classes or blank.values.shape[1],
            not blank.n_classes,
            limits.criterion in ("entropy", "poisson"),
            blank.impurity_unit,
        )
        self.history = b""
        self._needs_scale = self.arithmetic.has_means or blank.weights is not None
        self._batch_nodes = max(REPORT_BYTES // self.arithmetic.histogram_bytes, 1)
        self._divisions: list[tuple[int, tuple[Any, ...]]] = []
        self._families: list[Family] = []
        self._histograms: dict[SharedNode, NDArray[np.uint8]] = {}

    def make_root(self, n_listed: int, seed: int) -> SharedNode:
        root = self.chooser.make_root(n_listed, seed)
        self._families.append(Family([root], None))
        return root

    def is_shared(self, node: SharedNode) -> bool:
        return True

    def search(self, nodes: list[SharedNode], thread: None = None) -> list[SharedNode]:
        """Those of the nodes that have a split."""
        wanted, found = set(nodes), []
        for families in self._batch_families():
            measured = [child for family in families for child in family.children if child in wanted]
            if measured:
                found += self._search_batch(families, measured)
        return found

    def divide(self, nodes: list[SharedNode], thread: None = None) -> list[SharedNode]:
        """The children of each searched node in turn. The shards hear of it with the next request."""
        everyone = []
        for node in nodes:
            rule, children = self.chooser.divide(node)
            histogram = self._histograms.pop(node, None)
            self._divisions.append((node.number, rule))
            if len(children) <= self._batch_nodes + 1:
                self._families.append(Family(children, histogram))
            else:
                self._families += [Family([child], None) for child in children]
            everyone += children
        return everyone

    def update_history(self) -> None:
        if self._divisions:
            self.history += pickle.dumps(self._divisions)
            self._divisions = []

    def _ask(self, measured: list[SharedNode], counted: list[SharedNode]) -> Report:
        self.update_history()
        request = Request(
            self.history,
            self.arithmetic,
            [node.number for node in measured],
            [(node.number, node.scale) for node in counted],
        )
        reports = [
            shard.submit(self.cluster, advance, self.binned.shared_terms, cursor, request)
            for shard, cursor in zip(self.shards, self.cursors, strict=True)
        ]
        reports = self.cluster.reduce(merge_reports, reports, self.arithmetic)
        depth = max(node.depth for node in (*measured, *counted))
        purpose = f"depth {depth}, {len(counted)} histograms"
        return merge_reports(self.cluster.fetch(reports, purpose), self.arithmetic)

    def _batch_families(self) -> Iterator[list[Family]]:
        batch: list[Family] = []
        n_counted = 0
        while self._families:
            family = self._families.pop()
            n_own = len(family.children) - (family.histogram is not None)
            if batch and n_counted + n_own > self._batch_nodes:
                yield batch
                batch, n_counted = [], 0
            batch.append(family)
            n_counted += n_own
        yield batch

    def _search_batch(self, families: list[Family], measured: list[SharedNode]) -> list[SharedNode]:
        """The largest child gets its parent's histogram less the others', if their rows are fewer."""
        # The root has no scale to be counted in until it is measured.
        needed = {
            node
            for node in measured
            if self.chooser.may_split(node) and (node.depth or not self._needs_scale)
        }
        known = {node: node.figures for node in measured if node.figures is not None}
        if not needed and len(known) == len(measured):
            return [node for node in measured if self.chooser.search(node, known[node], None)]
        counted, heirs = [], []
        for children, histogram in families:
            largest = max(children, key=lambda child: child.n_rows)
            others = [child for child in children if child is not largest]
            if (
                histogram is not None
                and largest in needed
                and largest.n_rows >= sum(own.n_rows for own in others)
            ):
                counted += others
                heirs.append((largest, histogram, others))
            else:
                counted += [child for child in children if child in needed]

        report = self._ask(measured, counted)
        histograms = dict(zip(counted, report.histograms, strict=True))
        for largest, histogram, others in heirs:
            for other in others:
                self.arithmetic.combine(np.subtract, histogram, histograms[other], histogram)
            histograms[largest] = histogram
        figures = dict(zip(measured, report.figures, strict=True))
        if rescaled := [node for node in measured if self.chooser.rescale(node, figures[node])]:
            histograms.update(zip(rescaled, self._ask([], rescaled).histograms, strict=True))

        found = [node for node in measured if self.chooser.search(node, figures[node], histograms.get(node))]
        n_kept = HISTOGRAM_BUDGET // self.arithmetic.histogram_bytes - len(self._histograms)
        self._histograms.update((node, histograms[node]) for node in found[: max(n_kept, 0)])
        return found
