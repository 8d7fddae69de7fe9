"""Move the binned rows of small nodes to one worker each, and finish their subtrees there."""

import heapq
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fasttree._data.binning.codes import Codes, count_row_bytes, join_codes
from fasttree._growth.depth_first import SUBTREES_PER_THREAD, grow_depth_first
from fasttree._growth.grower import Grower
from fasttree._growth.params import GrowthParams
from fasttree._growth.targets import Targets
from fasttree._kernels.grow.nodes import NodeHandle
from fasttree._kernels.grow.records import Log
from fasttree._kernels.shards.data_parallel import ShardedNode
from fasttree.dask._counting import ShardCache
from fasttree.dask._grower import DataParallelGrower
from fasttree.dask._pieces import Piece, Terms

# The rows that one task takes in, and so also the largest node that is moved.
BATCH_BYTES = 1 << 27
# A node of this many cells grows in less time than a round trip takes, so it need not be cut finer.
TINY_CELLS = 1 << 15
# A label or target, a weight and a count.
TARGET_BYTES = 12
# A second batch for each shard evens out the load, which is worth its tasks from this size on.
BALANCED_BYTES = 1 << 25
# More depth than this makes no difference to the choice.
MAX_DEPTH_AHEAD = 40


class NodeRows(NamedTuple):
    """One piece's rows in some nodes."""

    codes: Codes
    targets: Targets
    bounds: list[int]  # Node i has the rows from bounds[i] to bounds[i + 1].


class SubtreeScheduler:
    def __init__(self, grower: DataParallelGrower, n_rows: int) -> None:
        self._grower, self._nodes = grower, list[ShardedNode]()
        self._row_bytes = sum(count_row_bytes(grower.binned.terms.layout.groups)) + TARGET_BYTES
        even_rows = n_rows // (SUBTREES_PER_THREAD * len(grower.shards))
        self._most_rows = min(BATCH_BYTES // self._row_bytes, max(even_rows, TINY_CELLS // grower.n_features))

    def takes(self, node: ShardedNode) -> bool:
        """Set the node aside if it is small, and its rows are fewer bytes than its subtree's histograms."""
        grower = self._grower
        if node.n_rows > self._most_rows or not grower.finder.may_split(node):
            return False
        depth_ahead = min(grower.params.max_depth - node.depth, MAX_DEPTH_AHEAD)
        n_counted = min(2**depth_ahead - 1, node.n_rows // grower.params.min_leaf_rows) / 2
        if node.n_rows * self._row_bytes > n_counted * len(grower.shards) * grower.reducer.histogram_bytes:
            return False
        self._nodes.append(node)
        grower.update_history()
        return True

    def finish(self) -> list[Log]:
        """The subtrees' logs, which are numbered from 1."""
        grower, futures, first_log = self._grower, [], 1
        if not self._nodes:
            return []
        terms = grower.binned.shared_terms
        for rank, batch in enumerate(self._deal()):
            numbers, places = [node.number for node in batch], [(node.seed, node.place) for node in batch]
            moved = [
                shard.submit(grower.cluster, _load, terms, cache, grower.history, numbers, rank=rank)
                for shard, cache in zip(grower.shards, grower.caches, strict=True)
            ]
            arguments = moved, grower.table_order, terms, grower.params, places, first_log
            near = grower.shards[rank % len(grower.shards)].worker
            futures.append(grower.cluster.submit(_grow_subtrees, *arguments, near=near, rank=rank))
            first_log += len(batch)
        purpose = f"{len(self._nodes)} subtrees of {sum(node.n_rows for node in self._nodes)} rows"
        return [log for logs in grower.cluster.fetch(futures, purpose) for log in logs]

    def _deal(self) -> list[list[ShardedNode]]:
        n_bytes = sum(node.n_rows for node in self._nodes) * self._row_bytes
        n_shards = len(self._grower.shards)
        n_batches = max(n_shards * (1 + (n_bytes > n_shards * BALANCED_BYTES)), -(-n_bytes // BATCH_BYTES))
        batches: list[list[ShardedNode]] = [[] for _ in range(min(n_batches, len(self._nodes)))]
        loads = [(0, number) for number in range(len(batches))]
        for node in sorted(self._nodes, key=lambda node: -node.n_rows):
            load, number = loads[0]
            batches[number].append(node)
            heapq.heapreplace(loads, (load + node.n_rows, number))
        return batches


def _load(
    pieces: list[Piece], terms: Terms, cache: ShardCache, history: bytes, numbers: list[int]
) -> list[NodeRows]:
    moved = []
    with cache.follow(pieces, terms, history) as state:
        for place, (piece, targets) in enumerate(zip(state.pieces, state.targets, strict=True)):
            assert isinstance(piece.cells, Codes)
            rows, bounds = state.worker.list_rows(numbers, place)
            codes = Codes(piece.cells.narrow.take(rows, axis=0), piece.cells.wide.take(rows, axis=0), None)
            arrays = {name: own.take(rows, axis=0) for name, own in _list_arrays(targets).items()}
            moved.append(NodeRows(codes, targets._replace(**arrays), bounds.tolist()))
    return moved


def _grow_subtrees(
    shards: list[list[NodeRows]],
    table_order: list[int],
    terms: Terms,
    params: GrowthParams,
    places: list[tuple[Any, ...]],
    first_log: int,
) -> list[Log]:
    logs, blank, moved = [], terms.table, [own for shard in shards for own in shard]
    moved = [moved[i] for i in table_order]
    for number, (seed, place) in enumerate(places):
        runs = [
            (own, slice(*own.bounds[number : number + 2]))
            for own in moved
            if own.bounds[number] < own.bounds[number + 1]
        ]
        parts = [Codes(own.codes.narrow[rows], own.codes.wide[rows], None) for own, rows in runs]
        codes, targets = join_codes(parts, blank.groups), moved[0].targets
        table = replace(blank, n_rows=len(codes.narrow), **codes._asdict())
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(own.targets, name)[rows] for own, rows in runs])
            for name in _list_arrays(targets)
        }
        grower = Grower(table, targets._replace(**arrays), params, 1, first_log=first_log + number)
        grow_depth_first(grower, NodeHandle(grower.problem.n_rows, seed, place))
        logs.append(grower.workers[0].log)
    return logs


def _list_arrays(targets: Targets) -> dict[str, Any]:
    return {name: own for name, own in targets._asdict().items() if isinstance(own, np.ndarray)}
