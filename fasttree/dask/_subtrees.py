"""Move the binned rows of small nodes to one worker each, and finish their subtrees there."""

import heapq
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fasttree._data.binning import BinnedTable
from fasttree._data.codes import Codes, count_row_bytes, join_codes
from fasttree._growth.crew import Crew
from fasttree._growth.depth_first import SUBTREES_PER_THREAD, grow_depth_first
from fasttree._growth.limits import Limits
from fasttree._growth.response import Response
from fasttree._kernels.growth.records import Log
from fasttree._kernels.growth.worker import subtree_root
from fasttree._kernels.shards.chooser import SharedNode
from fasttree.dask._counting import Standing
from fasttree.dask._crew import ShardedCrew
from fasttree.dask._pieces import Piece, Terms

# The rows that one task takes in, and so also the largest node that is moved.
BATCH_BYTES = 1 << 27
# A node of this many cells grows in less time than a round trip takes, so it need not be cut finer.
TINY_CELLS = 1 << 15
# A label or target, a weight and a count.
RESPONSE_BYTES = 12
BATCHES_PER_SHARD = 2
# More levels than this make no difference to the choice.
MAX_LEVELS_AHEAD = 40


class Cargo(NamedTuple):
    codes: Codes
    response: Response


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
        return True

    def finish(self) -> list[Log]:
        """The subtrees' logs, which are numbered from 1."""
        crew, futures, first_log = self._crew, [], 1
        if not self._nodes:
            return []
        crew.send([], [])
        for rank, batch in enumerate(self._deal()):
            numbers, places = [node.number for node in batch], [node.place for node in batch]
            cargoes = [
                shard.submit(crew.cluster, _load, responses, standing, numbers, rank=rank)
                for shard, responses, standing in zip(
                    crew.shards, crew.responses, crew.standings, strict=True
                )
            ]
            arguments = cargoes, crew.binned.shared_terms, crew.limits, places, first_log
            near = crew.shards[rank % len(crew.shards)].worker
            futures.append(crew.cluster.submit(_grow_subtrees, *arguments, near=near, rank=rank))
            first_log += len(batch)
        purpose = f"{len(self._nodes)} subtrees of {sum(node.n_rows for node in self._nodes)} rows"
        return [log for logs in crew.cluster.fetch(futures, purpose) for log in logs]

    def _deal(self) -> list[list[SharedNode]]:
        n_bytes = sum(node.n_rows for node in self._nodes) * self._row_bytes
        n_batches = max(BATCHES_PER_SHARD * len(self._crew.shards), -(-n_bytes // BATCH_BYTES))
        batches: list[list[SharedNode]] = [[] for _ in range(min(n_batches, len(self._nodes)))]
        loads = [(0, number) for number in range(len(batches))]
        for node in sorted(self._nodes, key=lambda node: -node.n_rows):
            load, number = loads[0]
            batches[number].append(node)
            heapq.heapreplace(loads, (load + node.n_rows, number))
        return batches


def _load(
    pieces: list[Piece], responses: list[Response], standing: Standing, numbers: list[int]
) -> list[list[Cargo]]:
    """[node][piece]"""
    cargoes: list[list[Cargo]] = [[] for _ in numbers]
    for place, (piece, response) in enumerate(zip(pieces, responses, strict=True)):
        assert isinstance(piece.cells, Codes)
        for own, (start, stop) in zip(cargoes, standing.spans[numbers, place].tolist(), strict=True):
            if start == stop:
                continue
            rows = standing.rows[place][start:stop]
            if response.repeats is not None:
                rows = rows[np.append(True, rows[1:] != rows[:-1])]
            codes = Codes(piece.cells.narrow.take(rows, axis=0), piece.cells.wide.take(rows, axis=0), None)
            own.append(Cargo(codes, _map_arrays([response], lambda arrays: arrays[0].take(rows, axis=0))))  # noqa: B023
    return cargoes


def _grow_subtrees(
    shards: list[list[list[Cargo]]],
    terms: Terms,
    limits: Limits,
    places: list[tuple[Any, ...]],
    first_log: int,
) -> list[Log]:
    logs, blank = [], terms.table
    for number, place in enumerate(places):
        cargoes = [cargo for shard in shards for cargo in shard[number]]
        codes = join_codes([cargo.codes for cargo in cargoes], blank.groups)
        table: BinnedTable = replace(blank, n_rows=len(codes.narrow), **codes._asdict())
        response = _map_arrays([cargo.response for cargo in cargoes], np.concatenate)
        crew = Crew(table, response, limits, 1, first_log + number)
        grow_depth_first(crew, subtree_root(crew.fit, place))
        logs.append(crew.workers[0].log)
    return logs


def _map_arrays(responses: list[Response], make: Callable[[list[Any]], Any]) -> Response:
    names = [name for name in ("values", "weights", "repeats") if getattr(responses[0], name) is not None]
    return responses[0]._replace(**{name: make([getattr(own, name) for own in responses]) for name in names})
