"""The second half of a single tree's fit: grow it, and prune it as the parameters ask."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from fasttree._fitting.parameters import (
    NEEDS_TARGETS,
    Parameters,
    Scoring,
    check_value,
    draw_seed,
    plan_params,
)
from fasttree._fitting.training import Training
from fasttree._growth.c45 import MANY_VALUES_PER_ROW
from fasttree._pruning.cross_validation import Fold, check_cv, deal_folds, prune_by_folds, read_folds
from fasttree._pruning.losses import CLASS_LOSSES
from fasttree._pruning.path import find_total_cost
from fasttree._pruning.rules import prune_to_alpha
from fasttree._tree.tree import Tree

# Shuffles the folds when random_state is None, so that the same data gives the same model.
DEFAULT_FOLD_SEED = 0
# More than a list of states or of weeks has.
MANY_CATEGORIES = 64
# With fewer than this, a column is not taken for an id however short the table is.
MIN_ID_CATEGORIES = 10
# With only ccp_alpha for a limit, lookahead gets the pruned greedy tree's leaves, but at least so many.
MIN_LOOKAHEAD_LEAVES = 8


def fit_tree(training: Training) -> dict[str, Any]:
    """The fitted attributes of an estimator."""
    training.check_room(training.table.n_rows)
    fitted = training.describe() | grow_pruned(training)
    _warn_of_many_categories(training)
    return fitted


def grow_pruned(training: Training) -> dict[str, Any]:
    """`tree_`, and the other fitted attributes that pruning sets."""
    parameters = training.parameters
    folds: Iterable[Fold] = _make_folds(training) if parameters.ccp_alpha == "cv" else ()
    if not (parameters.lookahead and parameters.ccp_alpha):
        return _grow_and_prune(training, folds)
    # Splits that were chosen for a larger tree may prune worse than greedy ones, so both trees are tried.
    folds = list(folds)
    greedy = _grow_and_prune(_vary(training, lookahead=0), folds)
    if not (parameters.max_depth or parameters.max_leaf_nodes):
        training = _vary(training, max_leaf_nodes=max(greedy["tree_"].n_leaves, MIN_LOOKAHEAD_LEAVES))
    return min(_grow_and_prune(training, folds), greedy, key=_find_pruned_cost)


def _vary(training: Training, **changes: Any) -> Training:
    parameters = training.parameters._replace(**changes)
    params_for = plan_params(parameters, training.table, training.target)
    return replace(training, parameters=parameters, params_for=params_for)


def _find_pruned_cost(fitted: dict[str, Any]) -> float:
    """What the pruning has minimised."""
    table = fitted["ccp_table_"]
    return (
        find_total_cost(fitted["tree_"], fitted["ccp_alpha_"]) if table is None else table["cv_error"].min()
    )


def _grow_and_prune(training: Training, folds: Iterable[Fold]) -> dict[str, Any]:
    parameters = training.parameters
    if parameters.ccp_alpha != "cv":
        return prune_grown(training.grow(), float(parameters.ccp_alpha))
    tree, alpha, table = prune_by_folds(training, folds, name_loss(parameters), parameters.ccp_rule)
    return {"tree_": tree, "ccp_alpha_": alpha, "ccp_table_": table}


def prune_grown(tree: Tree, alpha: float) -> dict[str, Any]:
    return {"tree_": prune_to_alpha(tree, alpha) if alpha else tree, "ccp_alpha_": alpha, "ccp_table_": None}


def name_loss(parameters: Parameters, scoring: Scoring | None = None) -> str:
    if parameters.is_custom:
        raise ValueError(f"Pruning by held-out rows {NEEDS_TARGETS}")
    if parameters.is_regression:
        return parameters.criterion_name
    name, scoring = ("ccp_scoring", parameters.ccp_scoring) if scoring is None else ("scoring", scoring)
    check_value(name, scoring, "ccp_scoring")
    return CLASS_LOSSES[scoring]


def _make_folds(training: Training) -> Iterator[Fold]:
    cv, random_state, weights = training.parameters.ccp_cv, training.parameters.random_state, training.weights
    check_cv(cv)
    has_weight = np.ones(training.table.n_rows, np.bool_) if weights is None else weights > 0
    if not isinstance(cv, Integral):
        return read_folds(cv, training.target, has_weight, training.kept)
    seed = DEFAULT_FOLD_SEED if random_state is None else draw_seed(random_state)
    return deal_folds(int(cv), training.target, has_weight, seed)


def _warn_of_many_categories(training: Training) -> None:
    """The textbook scores of ID3 and C4.5 favour such a column. Even pruned, it has displaced others."""
    schema = training.table.schema
    too_many = min(MANY_CATEGORIES, max(MIN_ID_CATEGORIES, MANY_VALUES_PER_ROW * training.table.n_rows))
    for column in sorted(training.winners):
        if schema.types[column].kind == "category" and len(schema.types[column].levels) >= too_many:
            # It gives no counts, so that the fits of a cross-validation repeat one message.
            warnings.warn(
                f"Column {schema.name(column)!r} won a split, but has so many categories that it could "
                "do so by chance, as an id does. Drop it, or use a CART tree, which allows for that.",
                stacklevel=4,
            )
