"""Rows' weights, where the totals that they depend on are spread over the workers."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.targets import Target
from fasttree._growth.params import GrowthParams
from fasttree._growth.targets import Targets, encode_targets
from fasttree._kernels.forest.sampling import draw_counts
from fasttree.dask._pieces import Piece

Factors = list[NDArray[np.float64]]  # [output][class]


class Weighing(NamedTuple):
    """Sample weights are multiplied by `factors`, replaced by a bootstrap, and multiplied by `balance`."""

    factors: Factors | None = None
    seed: int = 0
    draws_per_weight: float | None = None  # None is no bootstrap.
    balance: Factors | None = None
    repeats_rows: bool = False  # Whether the bootstrap's counts list a row again, and are not weights.

    def weigh(self, piece: Piece) -> NDArray[Any] | None:
        weights: NDArray[Any] | None = _multiply(piece.weights, self.factors, piece.target)
        if self.draws_per_weight is not None:
            n_rows = len(piece.target.values)
            means = (
                np.full(n_rows, self.draws_per_weight) if weights is None else weights * self.draws_per_weight
            )
            weights = draw_counts(self.seed, piece.first_row, means)
        return _multiply(weights, self.balance, piece.target)


class Totals(NamedTuple):
    n_rows: int  # That have weight.
    weight: float
    n_negative: int  # Targets below zero.
    n_positive: int  # Targets above zero, in rows that have weight.
    # [output][class], or empty.
    class_rows: Factors
    class_weights: Factors


def _multiply(weights: NDArray[Any] | None, factors: Factors | None, target: Target) -> NDArray[Any] | None:
    for own, codes in zip(factors or (), target.values.T, strict=False):
        weights = own[codes] if weights is None else weights * own[codes]
    return weights


def total_weights(pieces: list[Piece], weighing: Weighing) -> list[Totals]:
    parts = []
    for piece in pieces:
        weights, (values, classes) = weighing.weigh(piece), piece.target
        counted = values if weights is None else values[weights > 0]
        outputs = list(zip(values.T, map(len, classes or ()), strict=False))
        parts.append(
            Totals(
                len(counted),
                len(values) if weights is None else float(weights.sum()),
                int(np.count_nonzero(values < 0)),
                int(np.count_nonzero(counted > 0)),
                [np.bincount(codes, None, n_classes).astype(float) for codes, n_classes in outputs],
                [np.bincount(codes, weights, n_classes).astype(float) for codes, n_classes in outputs],
            )
        )
    return parts


def add_totals(parts: list[Totals]) -> Totals:
    fields: list[Any] = list(zip(*parts, strict=True))
    by_class = [[np.sum(output, axis=0) for output in zip(*field, strict=True)] for field in fields[4:]]
    return Totals(sum(fields[0]), sum(fields[1]), sum(fields[2]), sum(fields[3]), *by_class)


def make_targets(piece: Piece, weighing: Weighing, params: GrowthParams) -> Targets:
    """Unlike a whole table's, its form does not depend on the weights' values, so that all pieces agree."""
    targets, weights = encode_targets(piece.target, None, params), weighing.weigh(piece)
    if weights is None:
        return targets
    if weighing.repeats_rows:
        return targets._replace(repeats=weights.astype(np.uint8))
    return targets._replace(weights=weights.astype(float, copy=False), repeats=(weights > 0).view(np.uint8))
