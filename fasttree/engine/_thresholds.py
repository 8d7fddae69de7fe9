"""The score of one column at every threshold."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fasttree._data.binning import bin_table
from fasttree._data.cells import take_rows
from fasttree._data.dataset import (
    MaxBins,
    check_max_bins,
    read_training_table,
    resolve_max_bins,
)
from fasttree._data.targets import read_classes, read_numbers
from fasttree._data.vectors import read_floats
from fasttree._data.weights import read_weights
from fasttree._estimators.parameters import check_target
from fasttree._growth.limits import Limits
from fasttree._growth.survey import open_fit, open_survey
from fasttree._inspection.criteria import (
    CRITERIA,
    NUMERIC_CRITERIA,
    REGRESSION_ADVICE,
    check_criterion,
    explaining_fractions,
)


class ThresholdScores(NamedTuple):
    thresholds: NDArray[np.float64]
    scores: NDArray[np.float64]


def score_thresholds(
    x: ArrayLike,
    y: ArrayLike,
    *,
    criterion: str = "gini",
    sample_weight: ArrayLike | None = None,
    max_bins: MaxBins = None,
) -> ThresholdScores:
    """Every threshold at which a tree could split `x`, in ascending order, and the score of each.

    Thresholds lie midway between neighbouring values, and `x <= threshold` goes left. Missing values (NaN)
    take the side that scores better, and a last, infinite threshold parts them from the rest. A threshold
    that the criterion forbids, as Poisson does one with only zeros on a side, is left out.

    Parameters
    ----------
    x : vector of numbers
    y : labels or numbers, as for `fit`
    criterion : str
        "gini", "entropy" or "gain_ratio" for classes; "squared_error", "absolute_error" or "poisson" for
        numbers. A score is the fall in impurity for each unit of weight, or the gain ratio.
    sample_weight : vector, optional
        Rows of weight 0 are left out.
    max_bins : int, None or "auto"
        Score only the thresholds between the bins that a tree with this limit has. None scores them all.
    """
    check_criterion(criterion)
    check_max_bins(max_bins)
    values = read_floats("x", x)
    with explaining_fractions(REGRESSION_ADVICE):
        target = read_numbers(y) if criterion in NUMERIC_CRITERIA else read_classes(y)
    if len(target.values) != len(values):
        raise ValueError(f"y has {len(target.values)} values, but x has {len(values)}.")
    if not len(values):
        raise ValueError("x and y are empty.")
    weights = read_weights(sample_weight, len(values))
    check_target(criterion, target, weights)

    # Integers go in as they are, so that the table warns of any that float64 merges.
    given = np.asarray(x)
    table = read_training_table((given if given.dtype.kind in "iu" else values).reshape(-1, 1), "auto")
    if weights is not None and not weights.all():  # Rows without weight must not shape the bins.
        rows = np.flatnonzero(weights)
        table, weights, target = (
            take_rows(table, rows),
            weights[rows],
            target._replace(values=target.values[rows]),
        )
    binned = bin_table(table, resolve_max_bins(max_bins, table.n_rows), n_jobs=1)
    limits = Limits(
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
    survey = open_survey(open_fit(binned, target, weights, limits))
    survey.load_group(0)
    return ThresholdScores(*survey.score_thresholds(0))
