"""The score of one column at every threshold."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fasttree._data.binning import bin_table
from fasttree._data.dataset import Dataset, MaxBins, check_max_bins, resolve_max_bins
from fasttree._data.reading.tables import read_table
from fasttree._data.reading.vectors import read_floats
from fasttree._data.targets import read_classes, read_numbers
from fasttree._data.weights import read_weights
from fasttree._fitting.parameters import check_criterion, check_target
from fasttree._fitting.training import REGRESSION_ADVICE, explaining_fractions
from fasttree._growth.grower import open_scorer
from fasttree._growth.params import CRITERIA, NUMERIC_CRITERIA, GrowthParams
from fasttree.engine._arguments import (
    Rows,
    check_output,
    check_rows,
    read_feature,
    read_node_rows,
    read_rows,
    read_target,
)
from fasttree.engine._bins import Bins, as_bins


class ThresholdScores(NamedTuple):
    thresholds: NDArray[np.float64]
    scores: NDArray[np.float64]


def score_thresholds(
    x: ArrayLike | Bins | Dataset,
    y: ArrayLike,
    *,
    criterion: str = "gini",
    sample_weight: ArrayLike | None = None,
    max_bins: MaxBins = None,
    rows: Rows | None = None,
    feature: int | None = None,
    n_classes: int | None = None,
    out: NDArray[np.float64] | None = None,
) -> ThresholdScores:
    """Every threshold at which a tree could split `x`, in ascending order, and the score of each.

    Thresholds lie midway between neighbouring values, and `x <= threshold` goes left. Missing values (NaN)
    take the side that scores better, and a last, infinite threshold parts them from the rest. A threshold
    that the criterion forbids, as Poisson does one with only zeros on a side, is left out.

    Parameters
    ----------
    x : vector of numbers, or a table as for `histogram` if `feature` is given
    y : labels or numbers, as for `fit`; beside a table, as for `histogram`
    criterion : str
        "gini", "entropy" or "gain_ratio" for classes; "squared_error", "absolute_error" or "poisson" for
        numbers. A score is the fall in impurity for each unit of weight, or the gain ratio.
    sample_weight : vector, optional
        Rows of weight 0 are left out.
    max_bins : int, None or "auto"
        Score only the thresholds between the bins that a tree with this limit has. None scores them all.
    rows : row numbers or a mask, optional
    feature, n_classes : int, optional
        The column of a table to score, and its number of classes as for `histogram`.
    out : float64 array of shape (2, n), optional
        The results are views of its two rows. n must be at least the number of bins or distinct values.
    """
    check_criterion(criterion)
    check_max_bins(max_bins)
    if out is not None:
        width = out.shape[-1] if isinstance(out, np.ndarray) and out.ndim else 1
        check_output("out", out, np.float64, (2, width), x=x, y=y, sample_weight=sample_weight, rows=rows)
    if feature is not None:
        if max_bins is not None:
            raise ValueError("max_bins is for a vector of numbers. A table has its bins already.")
        return _score_feature(as_bins(x), y, criterion, sample_weight, rows, feature, n_classes, out)
    if isinstance(x, Bins | Dataset):
        raise TypeError("x is a table, so give the column to score as feature=.")
    if n_classes is not None:
        raise ValueError("n_classes is for a table. Beside a vector, y may hold any labels.")
    scored = _score_vector(x, y, criterion, sample_weight, max_bins, rows)
    if out is None:
        return scored
    n = len(scored.scores)
    _check_room(out, n)[:, :n] = scored
    return ThresholdScores(out[0, :n], out[1, :n])


def _check_room(out: NDArray[np.float64], least: int) -> NDArray[np.float64]:
    if out.shape[1] < least:
        raise ValueError(f"out needs room for {least} thresholds, but its shape is {out.shape}.")
    return out


def _score_feature(
    bins: Bins,
    y: ArrayLike,
    criterion: str,
    sample_weight: ArrayLike | None,
    rows: Rows | None,
    feature: int,
    n_classes: int | None,
    out: NDArray[np.float64] | None,
) -> ThresholdScores:
    feature = read_feature(feature, bins.shape[1])
    size = int(bins.n_bins[feature])
    out = np.empty((2, size)) if out is None else _check_room(out, size)
    target = read_target(bins.shape[0], y, criterion, n_classes, sample_weight)
    n = bins._handle.score_thresholds(target, read_node_rows(rows, bins.shape[0]), feature, out)
    return ThresholdScores(out[0, :n], out[1, :n])


def _score_vector(
    x: ArrayLike,
    y: ArrayLike,
    criterion: str,
    sample_weight: ArrayLike | None,
    max_bins: MaxBins,
    rows: Rows | None,
) -> ThresholdScores:
    """As a fit would: unlike the C API, that takes several columns of labels and stops at Ctrl-C."""
    values = read_floats("x", x)
    with explaining_fractions(REGRESSION_ADVICE):
        target = read_numbers(y) if criterion in NUMERIC_CRITERIA else read_classes(y)
    if len(target.values) != len(values):
        raise ValueError(f"y has {len(target.values)} values, but x has {len(values)}.")
    if not len(values):
        raise ValueError("x and y are empty.")
    weights = read_weights(sample_weight, len(values))
    kept = None if rows is None else check_rows(read_rows(rows, len(values)), len(values))
    if weights is not None and not weights.all():  # Rows without weight must not shape the bins.
        kept = np.flatnonzero(weights) if kept is None else kept[weights[kept] > 0]

    # Integers go in as they are, so that the table warns of any that float64 merges.
    given = np.asarray(x)
    column = (given if given.dtype.kind in "iu" else values).reshape(-1, 1)
    if kept is not None:
        if not len(kept):
            return ThresholdScores(np.empty(0), np.empty(0))
        column, target = column[kept], target._replace(values=target.values[kept])
        weights = None if weights is None else weights[kept]
    check_target(criterion, target, weights)
    table = read_table(column, "auto")
    binned = bin_table(table, resolve_max_bins(max_bins), n_jobs=1)
    params = GrowthParams(
        CRITERIA[criterion],
        "subset",
        max_depth=1,
        max_leaves=None,
        max_features=1,
        min_rows_to_split=2,
        min_leaf_rows=1,
        min_leaf_weight=0.0,
        min_decrease=0.0,
    )
    scorer = open_scorer(binned, target, weights, params)()
    scorer.load_group(0)
    return ThresholdScores(*scorer.score_thresholds(0))
