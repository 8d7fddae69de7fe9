"""The default tree: small enough to read, and no larger than rows that it has not seen can justify."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._cli.flags.train import LEAVES_PER_CLASS, READABLE_LEAVES
from fasttree._cli.learning.problem import Mask, Problem, draw_rows
from fasttree._cli.messages import note
from fasttree._cli.progress import status
from fasttree._cli.reading.stored import hold
from fasttree._phrases import counted
from fasttree._pruning.cross_validation import find_smallest_within, validate_path

# Five folds' trees have so many fewer rows than the whole that they favour too small a size.
N_FOLDS = 10
VALIDATION_SHARE = 0.2
MAX_VALIDATION_ROWS = 50_000
# The most of the best tree's gain over a single leaf that is given up for a smaller tree.
TOLERANCE = 0.01


class PrunedByFolds:
    """Cross-validation, for a table that is quick to fit."""

    def __init__(self, problem: Problem, new_model: Callable[..., Any]) -> None:
        self._problem, self._new_model, self._max_leaves = problem, new_model, _limit_leaves(problem)

    def fit_part(self, rows: Mask) -> Any:
        return self._fit(self._problem.rows(rows))

    def fit_all(self) -> Any:
        return _announce(self._fit(self._problem), "cross-validation")

    def _fit(self, problem: Problem) -> Any:
        model = problem.fit(self._new_model(max_leaf_nodes=self._max_leaves, ccp_alpha="cv", ccp_cv=N_FOLDS))
        table = model.ccp_table_
        return model.prune(ccp_alpha=table["alpha"][_choose(table["cv_error"], table["cv_standard_error"])])


class PrunedByValidation:
    """For a large table. It is binned once, and the size that suits a part of it is used for all."""

    def __init__(self, problem: Problem, new_model: Callable[..., Any], random: np.random.Generator) -> None:
        self._problem, self._new_model, self._random = problem, new_model, random
        settings = new_model()
        self._binned = problem.bin(settings.max_bins, settings.n_jobs)
        self._n_leaves = self._max_leaves = _limit_leaves(problem)
        self._n_validation_rows = 0

    def fit_part(self, rows: Mask) -> Any:
        if rows.sum() < 2:  # None can be spared for validation.
            return self._grow(rows)
        share = min(VALIDATION_SHARE, MAX_VALIDATION_ROWS / rows.sum())
        is_validation = draw_rows(rows, share, self._random)
        validation, model = self._problem.rows(is_validation), self._grow(rows & ~is_validation)
        held_out = model._read_validation(
            model.tree_, hold(validation.features), validation.target, validation.weights
        )
        n_leaves, errors, standard_errors = validate_path(model.tree_, held_out, model._name_loss())
        self._n_leaves = int(n_leaves[_choose(errors, standard_errors)])
        self._n_validation_rows = len(validation)
        return model.prune(max_leaf_nodes=self._n_leaves)

    def fit_all(self) -> Any:
        if not self._n_validation_rows:
            self.fit_part(np.ones(len(self._problem), np.bool_))
        model = self._grow(None).prune(max_leaf_nodes=self._n_leaves)
        return _announce(model, counted(self._n_validation_rows, "validation row"))

    def _grow(self, rows: Mask | None) -> Any:
        model = self._new_model(max_leaf_nodes=self._max_leaves)
        n_rows = len(self._problem) if rows is None else int(rows.sum())
        weights: Any = self._problem.weights
        if rows is not None:
            weights = rows if weights is None else rows * weights
        with status(f"Training on {counted(n_rows, 'row')}"):
            return model.fit(self._binned, self._problem.target, sample_weight=weights)


def _limit_leaves(problem: Problem) -> int:
    return max(READABLE_LEAVES, LEAVES_PER_CLASS * problem.n_classes)


def _choose(errors: NDArray[np.float64], standard_errors: NDArray[np.float64]) -> int:
    """Of trees that run from the largest to one leaf, the smallest that is about as good as any.

    A standard error alone would not do: with a rare class it can exceed all that the best tree gains.
    """
    best = errors.argmin()
    allowance = min(standard_errors[best], TOLERANCE * (errors[-1] - errors[best]))
    return find_smallest_within(errors, errors[best] + allowance)


def _announce(model: Any, judge: str) -> Any:
    n_leaves, limit = model.get_n_leaves(), model.max_leaf_nodes
    if n_leaves == 1:
        advice = "no split beat a constant guess; --max-depth 3 shows some anyway"
    elif 2 * n_leaves > limit:  # More likely the limit than the data stopped the tree.
        advice = f"at most {limit:,}, to stay readable; --ccp-alpha cv seeks the best size"
    else:
        advice = "--max-depth or --max-leaf-nodes overrides"
    note(f"Pruned to {counted(n_leaves, 'leaf', 'leaves')} by {judge} ({advice}).")
    return model
