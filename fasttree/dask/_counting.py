"""On the workers: one round of a tree's growth, for one shard."""

import io
import pickle
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fasttree._data.binning.codes import Codes, aligned_matrix
from fasttree._growth.limits import Limits
from fasttree._growth.response import Response
from fasttree._kernels.growth.job import Fit
from fasttree._kernels.shards.counter import Counter
from fasttree.dask._pieces import Piece, Terms
from fasttree.dask._reports import VALUES, Arithmetic, Report
from fasttree.dask._weighing import Weighing, make_response


class Request(NamedTuple):
    """Nodes go by their numbers."""

    history: bytes  # Every division so far: pickled lists of (node, rule), one after another.
    arithmetic: Arithmetic
    measured: list[int]
    counted: list[tuple[int, tuple[Any, ...]]]  # With their scales.


class Standing(NamedTuple):
    """Where a shard's rows are in the tree."""

    counter: Counter
    pieces: list[Piece]  # The counter's own. One that was computed again may have its rows in another order.
    responses: list[Response]
    n_followed: int  # Bytes of the history.


class Cursor:
    """A cache of one shard's `Standing`, which spares each round a copy of the row lists.

    No result depends on it: moved to another worker it arrives empty, and follows the history from the start.
    """

    def __init__(self, weighing: Weighing, limits: Limits) -> None:
        self.weighing, self.limits = weighing, limits
        self._standing: Standing | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Cursor, (self.weighing, self.limits)

    @contextmanager
    def follow(self, pieces: list[Piece], terms: Terms, history: bytes) -> Iterator[Standing]:
        with self._lock:
            standing, self._standing = self._standing, None  # A failure leaves nothing half done.
            if standing is None or standing.n_followed > len(history):
                standing = self._start(pieces, terms)
            stream = io.BytesIO(history)
            stream.seek(standing.n_followed)
            while stream.tell() < len(history):
                for division in pickle.load(stream):
                    standing.counter.divide(*division)
            yield standing
            self._standing = standing._replace(n_followed=len(history))

    def _start(self, pieces: list[Piece], terms: Terms) -> Standing:
        blank, fits = terms.table, []
        responses = [make_response(piece, self.weighing, self.limits) for piece in pieces]
        for piece, response in zip(pieces, responses, strict=True):
            assert isinstance(piece.cells, Codes)
            table = replace(blank, n_rows=len(piece.cells.narrow), **piece.cells._asdict())
            fits.append(Fit(table, response, self.limits, 0))
        return Standing(Counter(fits, self.weighing.repeats_rows), pieces, responses, 0)


def advance(pieces: list[Piece], terms: Terms, cursor: Cursor, request: Request) -> Report:
    arithmetic = request.arithmetic
    figures = np.zeros((len(request.measured), len(pieces), VALUES + 2 * arithmetic.n_values))
    histograms = aligned_matrix(len(request.counted), arithmetic.histogram_bytes)
    with cursor.follow(pieces, terms, request.history) as (counter, *_):
        for node, own in zip(request.measured, figures, strict=True):
            counter.measure(node, own)
        for (node, scale), histogram in zip(request.counted, histograms, strict=True):
            histogram[:] = 0
            counter.count(node, scale, histogram)
    return Report(arithmetic.merge_figures(figures.swapaxes(0, 1)), arithmetic.shrink(histograms))
