"""On the workers: one round of a tree's growth, for one shard."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.codes import Codes, aligned_matrix
from fasttree._growth.limits import Limits
from fasttree._growth.response import Response
from fasttree._kernels.growth.job import Fit
from fasttree._kernels.shards.counter import Counter
from fasttree.dask._pieces import Piece, Terms
from fasttree.dask._reports import VALUES, Arithmetic, Report


class Request(NamedTuple):
    """Nodes go by their numbers."""

    limits: Limits
    arithmetic: Arithmetic
    repeats_rows: bool
    n_nodes: int
    divisions: list[tuple[int, int, tuple[Any, ...]]]  # A node, its first child and its rule.
    measured: list[int]
    counted: list[tuple[int, tuple[Any, ...]]]  # With their scales.


class Standing(NamedTuple):
    """Where a shard's rows are in the tree, as `Counter` takes it, and its report on the latest request."""

    rows: list[NDArray[np.uint32]]
    spans: NDArray[np.int64]
    report: Report


def advance(
    pieces: list[Piece], terms: Terms, responses: list[Response], before: Standing | None, request: Request
) -> Standing:
    blank, fits, rows = terms.table, [], []
    for number, (piece, response) in enumerate(zip(pieces, responses, strict=True)):
        assert isinstance(piece.cells, Codes)
        table = replace(blank, **piece.cells._asdict())
        fits.append(Fit(table, response._replace(repeats=None), request.limits, 0))
        if before is None:
            whole = Fit(replace(table, n_rows=len(table.narrow)), response, request.limits, 0)
            rows.append(whole.rows[: whole.n_rows])
        else:
            rows.append(before.rows[number].copy() if request.divisions else before.rows[number])
    spans = np.zeros((request.n_nodes, len(pieces), 2), np.int64)
    if before is None:
        spans[0, :, 1] = list(map(len, rows))
    else:
        spans[: len(before.spans)] = before.spans

    counter, arithmetic = Counter(fits, rows, spans, request.repeats_rows), request.arithmetic
    for division in request.divisions:
        counter.divide(*division)
    figures = np.zeros((len(request.measured), len(pieces), VALUES + arithmetic.n_values))
    for node, own in zip(request.measured, figures, strict=True):
        counter.measure(node, own)
    histograms = aligned_matrix(len(request.counted), arithmetic.histogram_bytes)
    for (node, scale), histogram in zip(request.counted, histograms, strict=True):
        histogram[:] = 0
        counter.count(node, scale, histogram)
    return Standing(rows, spans, Report(arithmetic.merge_figures(figures.swapaxes(0, 1)), histograms))


def take_report(standing: Standing) -> Report:
    return standing.report
