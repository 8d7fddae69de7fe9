"""From the flags to a fitted and scored model.

The default tree is small enough to read, and no larger than rows that it has not seen can justify.
"""

import math
import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import fasttree
from fasttree._cli.decisions import drop_absent_classes, read_class_flags
from fasttree._cli.flags import (
    CLASS_FLAGS,
    DEFAULT_SHOW_DEPTH,
    FLAGS_BY_ALGORITHM,
    LEAVES_PER_CLASS,
    READABLE_LEAVES,
    SIZE_FLAGS,
)
from fasttree._cli.messages import UserError, note, status
from fasttree._cli.metrics import HeldOutScore, score_held_out
from fasttree._cli.problem import Mask, Problem
from fasttree._cli.reading.parquet import DiskTable, collect
from fasttree._fitting.trees import MIN_LOOKAHEAD_LEAVES
from fasttree._phrases import counted
from fasttree._pruning.cross_validation import find_smallest_within, validate_path
from fasttree._pruning.path import find_total_cost

# Fits a model to some rows or, given `None`, the final model to all.
Fit = Callable[[Mask | None], Any]

# For classification and for regression.
ESTIMATORS = {
    "cart": ("DecisionTreeClassifier", "DecisionTreeRegressor"),
    "id3": ("ID3Classifier", None),
    "c45": ("C45Classifier", None),
    "forest": ("RandomForestClassifier", "RandomForestRegressor"),
    "extra-trees": ("ExtraTreesClassifier", "ExtraTreesRegressor"),
}
# With fewer rows than this, a handful of validation rows would pick the size by luck.
MIN_ROWS_TO_PRUNE = 50
SMALL_TABLE_DEPTH = 3
# From here one validation part is large enough to choose by, and saves twenty fits.
MIN_ROWS_FOR_ONE_VALIDATION = 50_000

# Five folds' trees have so many fewer rows than the whole that they favour too small a size.
N_FOLDS = 10
VALIDATION_SHARE = 0.2
MAX_VALIDATION_ROWS = 50_000
# The most of the best tree's gain over a single leaf that is given up for a smaller tree.
TOLERANCE = 0.01

# Lookahead's splits may gain nothing by themselves, and then are harder to read. So its tree must remove this
# share of the greedy tree's impurity, and as much as this many rows have at the root. Less is often luck.
MIN_LOOKAHEAD_GAIN = 0.02
MIN_LOOKAHEAD_GAIN_IN_ROWS = 20
# On two cores, so much work adds two or three seconds.
MAX_LOOKAHEAD_WORK = 40_000_000
MAX_LOOKAHEAD_ROWS = 500_000  # Past this, the trials on all rows outweigh those on samples.
# What a trial costs besides its columns and classes, in either. A numeric target costs as many classes.
FIXED_COST = 8
CATEGORIES_PER_COLUMN = 128  # So many cost a trial as much as one more column.
ROWS_PER_LEAF = 10  # Pruning seldom leaves fewer.


def train_model(problem: Problem, arguments: Namespace) -> tuple[Any, HeldOutScore | None]:
    """The model of all rows, and the score of one that was fitted without the held-out rows."""
    random, score = np.random.default_rng(arguments.seed), None
    fit = _choose_fit(problem, arguments, random)
    if arguments.test_size:
        held = draw_rows(np.ones(len(problem), np.bool_), arguments.test_size, random)
        score = score_held_out(fit(~held), problem, held)
    model = fit(None)
    if isinstance(problem.features, DiskTable) and model.max_bins == "auto" and model.max_bins_:
        note(
            f"The table is too large to hold, so each column has at most {model.max_bins_} bins "
            "(--max-bins none holds it, and searches every threshold)."
        )
    return model, score


def _choose_fit(problem: Problem, arguments: Namespace, random: np.random.Generator) -> Fit:
    new_model = _configure(problem, arguments)
    if arguments.algorithm != "cart" or vars(arguments).keys() & SIZE_FLAGS:
        return partial(_fit, problem, new_model)
    if len(problem) < MIN_ROWS_TO_PRUNE:
        depth = max(SMALL_TABLE_DEPTH, problem.n_classes - 1)  # Each split may part only one class.
        note(f"Too few rows to prune by, so the greatest depth is {depth} (--max-depth overrides).")
        return partial(_fit, problem, partial(new_model, max_depth=depth))
    most_leaves = max(READABLE_LEAVES, LEAVES_PER_CLASS * problem.n_classes)
    new_greedy = partial(new_model, max_leaf_nodes=most_leaves, lookahead=0)
    fit: Fit = partial(_fit_with_cross_validation, problem, new_greedy)
    if len(problem) >= MIN_ROWS_FOR_ONE_VALIDATION:
        fit = _ValidationPruner(problem, new_greedy, random).fit
    if "lookahead" not in arguments:
        return partial(_try_lookahead, problem, fit, new_greedy)
    return partial(_fit_with_lookahead, problem, fit, new_model) if arguments.lookahead else fit


def _fit_with_lookahead(
    problem: Problem, fit_greedy: Fit, new_model: Callable[..., Any], rows: Mask | None
) -> Any:
    """It is pruned afresh, since it may need fewer leaves than the greedy tree, or find what that missed."""
    limit = max(fit_greedy(rows).get_n_leaves(), MIN_LOOKAHEAD_LEAVES)
    model = _fit(problem, partial(new_model, max_leaf_nodes=limit, ccp_alpha="cv"), rows)
    if rows is None:
        note(f"Lookahead then tried up to {limit} leaves, and cross-validation chose {model.get_n_leaves()}.")
    return model


def _try_lookahead(
    problem: Problem, fit_greedy: Fit, new_model: Callable[..., Any], rows: Mask | None
) -> Any:
    """Greedy trees are cheap enough to choose the size by. Lookahead seeks a better tree of that size."""
    greedy = fit_greedy(rows)
    if greedy.get_n_leaves() <= 2 or not _is_quick_to_look_ahead(problem, greedy, new_model().max_leaf_nodes):
        return greedy
    size = {"max_leaf_nodes": greedy.get_n_leaves(), "max_depth": max(greedy.get_depth(), DEFAULT_SHOW_DEPTH)}
    model = _fit(problem, partial(new_model, lookahead=1, **size), rows)
    cost, of_one_row = (
        find_total_cost(greedy.tree_),
        greedy.tree_.impurity[0] / greedy.tree_.n_node_samples[0],
    )
    least_gain = max(MIN_LOOKAHEAD_GAIN * cost, MIN_LOOKAHEAD_GAIN_IN_ROWS * of_one_row)
    if cost - find_total_cost(model.tree_) < least_gain:
        return greedy
    if rows is None:
        note("Lookahead found a better tree within that size (--lookahead 0 keeps the greedy one).")
    return model


def _is_quick_to_look_ahead(problem: Problem, greedy: Any, most_leaves: int) -> bool:
    """Each leaf tries cuts of each column, and then moves the best, by trees that count all columns."""
    n_rows, n_columns = len(problem), greedy.n_features_in_
    n_categories = int(greedy._schema.tabulate(lambda column: len(column.levels), np.int64).sum())
    n_trials = min(most_leaves, n_rows // ROWS_PER_LEAF) * (n_columns + 1)
    width = FIXED_COST + n_columns + n_categories / CATEGORIES_PER_COLUMN
    n_sums = FIXED_COST + (problem.n_classes or FIXED_COST)
    return bool(
        n_trials * width * n_sums * math.sqrt(n_rows) <= MAX_LOOKAHEAD_WORK  # Most trials are on samples.
        and n_rows <= MAX_LOOKAHEAD_ROWS
        and greedy.criterion != "absolute_error"
        and greedy.numeric_split == "threshold"
        and greedy.categorical_split != "multiway"
    )


def _configure(problem: Problem, arguments: Namespace) -> Callable[..., Any]:
    algorithm, given = arguments.algorithm, vars(arguments)
    estimator = ESTIMATORS[algorithm][not problem.is_classification]
    for_classes = [name for name in CLASS_FLAGS if name in given]
    if estimator is None or (for_classes and not problem.is_classification):
        cause = f"--{for_classes[0].replace('_', '-')}" if estimator else f"--algorithm {algorithm}"
        raise UserError(
            f"{problem.target.name!r} holds amounts, but {cause} needs classes. Leave the flag out, or give "
            "--task classification to make each value a class."
        )
    renamed = {"trees": "n_estimators"} | ({"min_samples_leaf": "min_cases"} if algorithm == "c45" else {})
    parameters = {
        renamed.get(name, name): given[name] for name in FLAGS_BY_ALGORITHM[algorithm] if name in given
    }
    if costs := read_class_flags(problem, arguments):
        parameters["costs"] = costs
    if algorithm != "c45":
        parameters["random_state"] = arguments.seed
    if "trees" in FLAGS_BY_ALGORITHM[algorithm]:
        parameters["verbose"] = int(sys.stderr.isatty())
    return partial(getattr(fasttree, estimator), n_jobs=arguments.threads, **parameters)


def _fit(problem: Problem, new_model: Callable[..., Any], rows: Mask | None) -> Any:
    part, model = problem.rows(rows), new_model()
    drop_absent_classes(model, part.target)
    features = part.prepare(model.max_bins, model.n_jobs)
    with status(f"Training on {counted(len(part), 'row')}"):
        model.fit(features, part.target, sample_weight=part.weights)
    # The saved model must not depend on whether a terminal was watching.
    return model.set_params(verbose=0) if getattr(model, "verbose", 0) else model


def _fit_with_cross_validation(problem: Problem, new_model: Callable[..., Any], rows: Mask | None) -> Any:
    model = _fit(problem, partial(new_model, ccp_alpha="cv", ccp_cv=N_FOLDS), rows)
    table = model.ccp_table_
    model = model.prune(ccp_alpha=table["alpha"][_choose_size(table["cv_error"], table["cv_standard_error"])])
    return _note_pruning(model, "cross-validation") if rows is None else model


class _ValidationPruner:
    """For a large table. It is binned once, and the size that suits a part of it is used for all."""

    def __init__(self, problem: Problem, new_model: Callable[..., Any], random: np.random.Generator) -> None:
        self._problem, self._new_model, self._random = problem, new_model, random
        settings = new_model()
        self._binned = problem.bin(settings.max_bins, settings.n_jobs)
        self._n_leaves, self._n_validation_rows = settings.max_leaf_nodes, 0

    def fit(self, rows: Mask | None) -> Any:
        if rows is None:
            if not self._n_validation_rows:
                self.fit(np.ones(len(self._problem), np.bool_))
            model = self._grow(None).prune(max_leaf_nodes=self._n_leaves)
            return _note_pruning(model, counted(self._n_validation_rows, "validation row"))
        if rows.sum() < 2:  # No row can be spared for validation.
            return self._grow(rows)
        share = min(VALIDATION_SHARE, MAX_VALIDATION_ROWS / rows.sum())
        is_validation = draw_rows(rows, share, self._random)
        validation, model = self._problem.rows(is_validation), self._grow(rows & ~is_validation)
        held_out = model._read_validation(
            model.tree_, collect(validation.features), validation.target, validation.weights
        )
        n_leaves, errors, standard_errors = validate_path(model.tree_, held_out, model._name_loss())
        self._n_leaves = int(n_leaves[_choose_size(errors, standard_errors)])
        self._n_validation_rows = len(validation)
        return model.prune(max_leaf_nodes=self._n_leaves)

    def _grow(self, rows: Mask | None) -> Any:
        n_rows = len(self._problem) if rows is None else int(rows.sum())
        weights: Any = self._problem.weights
        if rows is not None:
            weights = rows if weights is None else rows * weights
        with status(f"Training on {counted(n_rows, 'row')}"):
            return self._new_model().fit(self._binned, self._problem.target, sample_weight=weights)


def _choose_size(errors: NDArray[np.float64], standard_errors: NDArray[np.float64]) -> int:
    """Of trees that run from the largest to one leaf, the smallest that is about as good as any.

    A standard error alone would not do: with a rare class it can exceed all that the best tree gains.
    """
    best = errors.argmin()
    allowance = min(standard_errors[best], TOLERANCE * (errors[-1] - errors[best]))
    return find_smallest_within(errors, errors[best] + allowance)


def _note_pruning(model: Any, method: str) -> Any:
    n_leaves, limit = model.get_n_leaves(), model.max_leaf_nodes
    if n_leaves == 1:
        advice = "no split beat a constant guess; --max-depth 3 shows some anyway"
    elif 2 * n_leaves > limit:  # More likely the limit than the data stopped the tree.
        advice = f"at most {limit:,}, to stay readable; --ccp-alpha cv seeks the best size"
    else:
        advice = "--max-depth or --max-leaf-nodes overrides"
    note(f"Pruned to {counted(n_leaves, 'leaf', 'leaves')} by {method} ({advice}).")
    return model


def draw_rows(among: Mask, share: float, random: np.random.Generator) -> Mask:
    """A random share of some rows: at least one of them, and never all."""
    n_rows = int(among.sum())
    drawn = np.zeros_like(among)
    drawn[among] = random.permutation(n_rows) < min(max(1, round(share * n_rows)), n_rows - 1)
    return drawn
