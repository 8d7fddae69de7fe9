"""Rank a table's columns by the best split that each offers at the root."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fasttree._data.dataset import MaxBins
from fasttree._fitting.parameters import Parameters, check_criterion
from fasttree._fitting.training import (
    REGRESSION_ADVICE,
    Training,
    check_unchanged,
    explaining_fractions,
    prepare,
)
from fasttree._growth.grower import open_scorer
from fasttree._growth.params import CategoricalSplit, NumericSplit
from fasttree._inspection.splits import Split, read_split, read_stump
from fasttree._kernels.grow.records import Log
from fasttree._kernels.grow.scorer import FeatureScorer
from fasttree._threads import count_threads, map_tasks


@dataclass(frozen=True)
class RankedFeature:
    feature: str | int  # The column's name or, if X has no names, its position.
    score: float
    split: Split | None  # None if the column offers no split.


def rank_features(
    X: Any,
    y: Any = None,
    criterion: str = "gini",
    *,
    categorical_split: CategoricalSplit | Literal["auto"] = "auto",
    numeric_split: NumericSplit = "threshold",
    max_branches: int = 10,
    min_samples_leaf: float = 1,
    sample_weight: Any = None,
    max_bins: MaxBins = "auto",
    categorical_features: Any = "auto",
    n_jobs: int | None = None,
) -> list[RankedFeature]:
    """Every column with its best split of all the rows, best first.

    The scores are the textbook's, which favour columns of many categories. The first entry is the root split
    of a tree with the same parameters and `category_penalty=0`. Ties go to the earlier column, and columns
    that offer no split come last, with a score of 0 and None for a split.

    Parameters
    ----------
    X, y, sample_weight
        As for `fit`. X may be a `Dataset`.
    criterion : str
        "gini", "entropy" or "gain_ratio" for classes; "squared_error", "absolute_error" or "poisson" for
        numbers. A score is the fall in impurity for each unit of weight, or the gain ratio.
    categorical_split : "auto", "multiway", "subset" or "one_vs_rest"
        "auto" gives each category a branch, as textbooks do when they score a column. Absolute error allows
        only two branches, so there it is "subset".
    numeric_split, max_branches, min_samples_leaf, max_bins, categorical_features, n_jobs
        As in `DecisionTreeClassifier`.

    Returns
    -------
    A list of entries with `.feature`, `.score` and `.split`. A split prints as its conditions, and has
    `.threshold`, `.thresholds` and `.branches`.
    """
    check_criterion(criterion)
    if isinstance(categorical_split, str) and categorical_split == "auto":
        categorical_split = "subset" if criterion == "absolute_error" else "multiway"
    parameters = Parameters(
        criterion=criterion,
        categorical_split=categorical_split,
        numeric_split=numeric_split,
        max_branches=max_branches,
        min_samples_leaf=min_samples_leaf,
        max_bins=max_bins,
        categorical_features=categorical_features,
        n_jobs=n_jobs,
    )
    with explaining_fractions(REGRESSION_ADVICE):
        training = prepare(parameters, X, y, sample_weight)
    stumps, tie = search_features(training, training.weights)
    check_unchanged(X)

    table, schema = training.table, training.table.schema
    ranking = []
    for column in _best_first({column: score for column, (score, _) in stumps.items()}, tie):
        score, log = stumps.pop(column)
        split = read_split(read_stump(log, schema), schema, bool(table.has_missing[column]))
        ranking.append((column, score, split))
    ranked = {column for column, _, _ in ranking}
    unsplit = [(column, 0.0, None) for column in range(len(schema.types)) if column not in ranked]
    return [
        RankedFeature(column if schema.names is None else schema.names[column], score, split)
        for column, score, split in [*ranking, *unsplit]
    ]


def search_features(
    training: Training, weights: NDArray[np.float64] | None
) -> tuple[dict[int, tuple[float, Log]], float]:
    """The score and stump of each column that has a split, and the margin within which scores tie."""
    table = training.table
    make_scorer = open_scorer(table, training.target, weights, training.params_under(training.weights))
    scorers: dict[int, FeatureScorer] = {}
    stumps = {}

    def search_group(thread: int, g: int) -> None:
        if thread not in scorers:
            scorers[thread] = make_scorer()
        if g < len(table.groups):
            scorers[thread].load_group(g)
        for column in table.groups[g].features if g < len(table.groups) else table.list_sparse_features():
            if stump := scorers[thread].split_by(column):
                stumps[column] = stump

    n_threads = count_threads(training.parameters.n_jobs, table.n_rows * table.width)
    map_tasks(search_group, range(len(table.groups) + (table.sparse is not None)), n_threads)
    return stumps, next(iter(scorers.values())).tie


def _best_first(scores: dict[int, float], tie: float) -> list[int]:
    leader, keys = float("inf"), []
    for column in sorted(scores, key=scores.__getitem__, reverse=True):
        if scores[column] < leader - tie:
            leader = scores[column]
        keys.append((-leader, column))
    return [column for _, column in sorted(keys)]
