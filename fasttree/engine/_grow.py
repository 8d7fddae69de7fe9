"""A whole tree, grown as the estimators grow theirs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fasttree._data.targets import Target, read_values
from fasttree._data.weights import read_weights
from fasttree._fitting.parameters import (
    Parameters,
    RandomState,
    check_criterion,
    check_parameters,
    check_target,
)
from fasttree._fitting.training import TrainingData, bin_data
from fasttree._growth.custom import Criterion
from fasttree._growth.params import CRITERIA, CriterionName
from fasttree.engine._arguments import (
    Rows,
    RowTargets,
    check_output,
    check_rows,
    read_count,
    read_leaf_weight,
    read_rows,
    read_target,
)
from fasttree.engine._bins import Codes, as_bins
from fasttree.engine._leaves import fill_leaves
from fasttree.engine._newton import grow_newton, read_l2, read_pairs
from fasttree.engine._tree import GrownTree

GROWN_CRITERIA: dict[str, CriterionName] = {**CRITERIA, "newton": "newton"}


def grow(
    codes: Codes,
    y: ArrayLike,
    *,
    criterion: str | Criterion | None = None,
    rows: Rows | None = None,
    sample_weight: ArrayLike | None = None,
    n_classes: int | None = None,
    max_depth: int | None = None,
    max_leaf_nodes: int | None = None,
    min_samples_leaf: int = 1,
    min_weight_leaf: float = 0.0,
    min_impurity_decrease: float = 0.0,
    max_features: float | str | None = None,
    category_penalty: float = 1.0,
    monotonic_cst: ArrayLike | Mapping[str, int] | None = None,
    l2: float = 0.0,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    leaves: NDArray[np.int64] | None = None,
) -> GrownTree:
    """The `tree_` that an estimator with these parameters would have. Exports and pictures take it.

    Its `apply` and `predict` take a matrix of values, such as `Bins.as_numbers` gives. The other arguments
    are as for `best_split`, except that all of `y` and `sample_weight` is checked, that a row listed twice
    weighs double but is one row to `min_samples_leaf`, and that `category_penalty` applies.

    Under `criterion="newton"`, `y` is [row, gradient or Hessian]. A node's value is -G / (H + l2) of their
    sums, and its weight is H, so `min_weight_leaf` is the least Hessian in a leaf. A split must raise
    the score G² / (H + l2), and `min_impurity_decrease` is the least rise over the root's H. Hessians may be
    0 but not negative, and sums must be below 1e99. Values and weights are within a millionth of what
    float64 sums give, and no leaf is more than a thousandth short of `min_weight_leaf`. float32 pairs are
    not copied, and the `Bins` keeps about 8 bytes a row of working memory for the next tree.

    `leaves`, an int64 array with an entry for each of the table's rows, gets the node that each ends in. That
    includes rows left out of the fit: if a threshold cuts through the bin of one, it goes right.
    """
    bins = as_bins(codes)
    table, n_rows = bins._binned, bins.shape[0]
    if isinstance(criterion, str):
        check_criterion(criterion, GROWN_CRITERIA)
    if criterion == "newton":
        given = read_pairs(n_rows, y, n_classes, sample_weight)
    elif isinstance(criterion, Criterion):
        given = read_target(n_rows, y, "squared_error", n_classes, sample_weight)  # As numbers, that is.
    else:
        given = read_target(n_rows, y, criterion, n_classes, sample_weight)
    l2 = read_l2(l2, given.criterion)
    parameters = Parameters(
        criteria=GROWN_CRITERIA,
        criterion=criterion if isinstance(criterion, Criterion) else given.criterion,
        max_depth=max_depth,
        max_leaf_nodes=max_leaf_nodes,
        min_samples_leaf=read_count("min_samples_leaf", min_samples_leaf, 1),
        min_weight_leaf=read_leaf_weight(min_weight_leaf),
        min_impurity_decrease=min_impurity_decrease,
        max_features=max_features,
        category_penalty=category_penalty,
        monotonic_cst=monotonic_cst,
        random_state=random_state,
        n_jobs=n_jobs,
    )
    check_parameters(parameters)
    if leaves is not None:
        check_output(
            "leaves", leaves, np.int64, (n_rows,), codes=codes, y=y, sample_weight=sample_weight, rows=rows
        )
    weights = _weigh(given.weights, rows, n_rows)
    if given.criterion == "newton":
        tree = grow_newton(bins, given, weights, l2, parameters, leaves)
    else:
        target = _check_values(given)
        check_target(given.criterion, target, weights)
        tree = bin_data(TrainingData(parameters, table, None, target, weights)).grow()
        if leaves is not None:
            fill_leaves(table, tree, leaves, n_jobs)
    return GrownTree._from_tree(tree, table.schema.with_missing(table.has_missing), parameters)


def _check_values(given: RowTargets) -> Target:
    values, n_classes = given.values, given.n_classes
    assert values is not None
    if not n_classes:
        read_values(values.reshape(-1))
        return Target(values)
    if values.view(np.uint64).max() >= n_classes:
        outside = values[values.view(np.uint64).argmax()]
        raise ValueError(f"y must hold class numbers from 0 to {n_classes - 1}, but one is {outside}.")
    return Target(values.astype(np.int32)[:, None], (np.arange(n_classes),))


def _weigh(sample_weight: NDArray[np.float64] | None, rows: Rows | None, n_rows: int) -> NDArray[Any] | None:
    """Each row's weight times how often it is listed. Bare counts are a bootstrap, which is faster."""
    weights = read_weights(sample_weight, n_rows)
    if rows is None:
        return weights
    counts = np.bincount(check_rows(read_rows(rows, n_rows), n_rows), minlength=n_rows)
    with np.errstate(over="ignore"):
        listed = counts if weights is None else weights * counts
        total = listed.sum()
    if not 0 < total < np.inf:
        raise ValueError(f"The listed rows weigh {total} in all. That must be positive and finite.")
    return listed
