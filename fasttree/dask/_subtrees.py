"""Move the binned rows of small nodes to one worker each, and finish their subtrees there."""

import heapq
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import BinnedTable
from fasttree._data.binning.codes import Codes, count_row_bytes, join_codes
from fasttree._growth.crew import Crew
from fasttree._growth.depth_first import SUBTREES_PER_THREAD, grow_depth_first
from fasttree._growth.limits import Limits
from fasttree._growth.response import Response
from fasttree._kernels.grow.records import Log
from fasttree._kernels.growth.worker import subtree_root
from fasttree._kernels.shards.chooser import SharedNode
from fasttree.dask._counting import Cursor
from fasttree.dask._crew import ShardedCrew
from fasttree.dask._pieces import Piece, Terms

# The rows that one task takes in, and so also the largest node that is moved.
BATCH_BYTES = 1 << 27
# A node of this many cells grows in less time than a round trip takes, so it need not be cut finer.
TINY_CELLS = 1 << 15
# A label or target, a weight and a count.
RESPONSE_BYTES = 12
# A second batch for each shard evens out the load, which is worth its tasks from this size on.
BALANCED_BYTES = 1 << 25
# More levels than this make no difference to the choice.
MAX_LEVELS_AHEAD = 40


class Cargo(NamedTuple):
    """One piece's rows in some nodes."""

    codes: Codes
    response: Response
    counts: NDArray[np.int64]  # The rows of each node in turn.


class Mover:
    def __init__(self, crew: ShardedCrew, n_rows: int) -> None:
        self._crew, self._nodes = crew, list[SharedNode]()
        self._row_bytes = sum(count_row_bytes(crew.binned.terms.layout.groups)) + RESPONSE_BYTES
        even_rows = n_rows // (SUBTREES_PER_THREAD * len(crew.shards))
        self._most_rows = min(BATCH_BYTES // self._row_bytes, max(even_rows, TINY_CELLS // crew.n_features))

    def takes(self, node: SharedNode) -> bool:
        """Set the node aside if it is small, and its rows are fewer bytes than its subtree's histograms."""
        crew = self._crew
        if node.n_rows > self._most_rows or not crew.chooser.may_split(node):
            return False
        n_levels = min(crew.limits.max_depth - node.depth, MAX_LEVELS_AHEAD)
        n_counted = min(2**n_levels - 1, node.n_rows // crew.limits.min_leaf_rows) / 2
        if node.n_rows * self._row_bytes > n_counted * len(crew.shards) * crew.arithmetic.histogram_bytes:
            return False
        self._nodes.append(node)
        crew.update_history()
        return True

    def finish(self) -> list[Log]:
        """The subtrees' logs, which are numbered from 1."""
        crew, futures, first_log = self._crew, [], 1
        if not self._nodes:
            return []
        terms = crew.binned.shared_terms
        for rank, batch in enumerate(self._deal()):
            numbers, places = [node.number for node in batch], [node.place for node in batch]
            cargoes = [
                shard.submit(crew.cluster, _load, terms, cursor, crew.history, numbers, rank=rank)
                for shard, cursor in zip(crew.shards, crew.cursors, strict=True)
            ]
            arguments = cargoes, terms, crew.limits, places, first_log
            near = crew.shards[rank % len(crew.shards)].worker
            futures.append(crew.cluster.submit(_grow_subtrees, *arguments, near=near, rank=rank))
            first_log += len(batch)
        purpose = f"{len(self._nodes)} subtrees of {sum(node.n_rows for node in self._nodes)} rows"
        return [log for logs in crew.cluster.fetch(futures, purpose) for log in logs]

    def _deal(self) -> list[list[SharedNode]]:
        n_bytes = sum(node.n_rows for node in self._nodes) * self._row_bytes
        n_shards = len(self._crew.shards)
        n_batches = max(n_shards * (1 + (n_bytes > n_shards * BALANCED_BYTES)), -(-n_bytes // BATCH_BYTES))
        batches: list[list[SharedNode]] = [[] for _ in range(min(n_batches, len(self._nodes)))]
        loads = [(0, number) for number in range(len(batches))]
        for node in sorted(self._nodes, key=lambda node: -node.n_rows):
            load, number = loads[0]
            batches[number].append(node)
            heapq.heapreplace(loads, (load + node.n_rows, number))
        return batches


def _load(
    pieces: list[Piece], terms: Terms, cursor: Cursor, history: bytes, numbers: list[int]
) -> list[Cargo]:
    cargoes = []
    with cursor.follow(pieces, terms, history) as standing:
        for place, (piece, response) in enumerate(zip(standing.pieces, standing.responses, strict=True)):
            assert isinstance(piece.cells, Codes)
            rows, counts = standing.counter.list_rows(numbers, place)
            codes = Codes(piece.cells.narrow.take(rows, axis=0), piece.cells.wide.take(rows, axis=0), None)
            arrays = {name: own.take(rows, axis=0) for name, own in _list_arrays(response).items()}
            cargoes.append(Cargo(codes, response._replace(**arrays), counts))
    return cargoes


def _grow_subtrees(
    shards: list[list[Cargo]], terms: Terms, limits: Limits, places: list[tuple[Any, ...]], first_log: int
) -> list[Log]:
    logs, blank, cargoes = [], terms.table, [cargo for shard in shards for cargo in shard]
    bounds = [[0, *cargo.counts.cumsum().tolist()] for cargo in cargoes]
    for number, place in enumerate(places):
        runs = [
            (cargo, slice(*own[number : number + 2]))
            for cargo, own in zip(cargoes, bounds, strict=True)
            if own[number] < own[number + 1]
        ]
        parts = [Codes(cargo.codes.narrow[rows], cargo.codes.wide[rows], None) for cargo, rows in runs]
        codes, response = join_codes(parts, blank.groups), cargoes[0].response
        table: BinnedTable = replace(blank, n_rows=len(codes.narrow), **codes._asdict())
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(cargo.response, name)[rows] for cargo, rows in runs])
            for name in _list_arrays(response)
        }
        crew = Crew(table, response._replace(**arrays), limits, 1, first_log + number)
        grow_depth_first(crew, subtree_root(crew.fit, place))
        logs.append(crew.workers[0].log)
    return logs


def _list_arrays(response: Response) -> dict[str, Any]:
    return {name: own for name, own in response._asdict().items() if isinstance(own, np.ndarray)}
