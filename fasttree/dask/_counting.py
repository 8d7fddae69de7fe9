"""On the workers: one round of a tree's growth, for one shard."""

import io
import pickle
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fasttree._data.binning import BinnedTable
from fasttree._data.binning.codes import Codes, aligned_matrix
from fasttree._growth.cancellation import CancelToken
from fasttree._growth.grower import open_problem
from fasttree._growth.params import GrowthParams
from fasttree._growth.targets import Targets
from fasttree._kernels.grow.problem import Problem
from fasttree._kernels.shards.data_parallel import ShardWorker
from fasttree.dask._pieces import Piece, Terms
from fasttree.dask._reports import Reducer, Report
from fasttree.dask._weighing import Weighing, make_targets


class Request(NamedTuple):
    """Nodes go by their numbers."""

    history: bytes  # Every division so far: pickled lists of (node, rule), one after another.
    reducer: Reducer
    measured: list[int]
    counted: list[tuple[int, tuple[Any, ...]]]  # With their scales.


class ShardState(NamedTuple):
    """Where a shard's rows are in the tree."""

    worker: ShardWorker
    pieces: list[Piece]  # The worker's own. One that was computed again may have its rows in another order.
    targets: list[Targets]
    n_followed: int  # Bytes of the history.


def open_piece(table: BinnedTable, targets: Targets, params: GrowthParams, weighing: Weighing) -> Problem:
    """The client's has no rows."""
    problem = open_problem(table, targets, params, 0)
    problem.join_shards(weighing.repeats_rows)
    return problem


class ShardCache:
    """It keeps a `ShardState`, which spares each round a copy of the row lists.

    No result depends on it: moved to another worker it arrives empty, and follows the history from the start.
    """

    def __init__(self, weighing: Weighing, params: GrowthParams) -> None:
        self.weighing, self.params = weighing, params
        self._state: ShardState | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return ShardCache, (self.weighing, self.params)

    @contextmanager
    def follow(self, pieces: list[Piece], terms: Terms, history: bytes) -> Iterator[ShardState]:
        with self._lock:
            state, self._state = self._state, None  # A failure leaves nothing half done.
            if state is None or state.n_followed > len(history):
                state = self._start(pieces, terms)
            stream = io.BytesIO(history)
            stream.seek(state.n_followed)
            while stream.tell() < len(history):
                for division in pickle.load(stream):
                    state.worker.divide(*division)
            yield state
            self._state = state._replace(n_followed=len(history))

    def _start(self, pieces: list[Piece], terms: Terms) -> ShardState:
        blank, problems = terms.table, []
        targets = [make_targets(piece, self.weighing, self.params) for piece in pieces]
        for piece, own in zip(pieces, targets, strict=True):
            assert isinstance(piece.cells, Codes)
            table = replace(blank, n_rows=len(piece.cells.narrow), **piece.cells._asdict())
            problems.append(open_piece(table, own, self.params, self.weighing))
        return ShardState(ShardWorker(problems, CancelToken()), pieces, targets, 0)


def build_histograms(pieces: list[Piece], terms: Terms, cache: ShardCache, request: Request) -> Report:
    reducer = request.reducer
    totals = np.zeros((len(request.measured), len(pieces), reducer.n_fields))
    histograms = aligned_matrix(len(request.counted), reducer.histogram_bytes)
    with cache.follow(pieces, terms, request.history) as (worker, *_):
        for node, own in zip(request.measured, totals, strict=True):
            worker.measure(node, own)
        for (node, scale), histogram in zip(request.counted, histograms, strict=True):
            histogram[:] = 0
            worker.count(node, scale, histogram)
    return Report(reducer.shrink_totals(totals.swapaxes(0, 1)), reducer.shrink(histograms))
