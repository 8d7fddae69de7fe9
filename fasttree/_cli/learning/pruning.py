"""The default tree: the smallest on the cost-complexity path that validation finds about as good as any."""

from collections.abc import Callable
from typing import Any

import numpy as np

import fasttree
from fasttree._cli.learning.problem import Mask, Problem, draw_rows
from fasttree._cli.messages import counted, note
from fasttree._pruning.cross_validation import _score_path
from fasttree._pruning.losses import choose_unit

VALIDATION_SHARE = 0.2
MAX_VALIDATION_ROWS = 50_000
# The share of the best tree's gain over a single leaf that is given up for a smaller tree.
TOLERANCE = 0.01
# Most of a full tree's time goes into tiny nodes that pruning removes. So only nodes with these shares of
# the rows are split, and the next share is tried only if the tree may have been too coarse.
SPLIT_SHARES = (1 / 1000, 1 / 16_000, 0)
# A tree is fine enough if pruning leaves at most this share of its leaves.
MAX_KEPT_SHARE = 0.4
MANY_LEAVES = 100


class PrunedByFolds:
    """Cross-validation with the one-standard-error rule, for a table that is quick to fit."""

    def __init__(self, problem: Problem, new_model: Callable[..., Any]) -> None:
        self._problem, self._new_model = problem, new_model

    def fit_part(self, rows: Mask) -> Any:
        return self._fit(self._problem.rows(rows))

    def fit_all(self) -> Any:
        return _announce(self._fit(self._problem), "cross-validation")

    def _fit(self, problem: Problem) -> Any:
        model = self._new_model(ccp_alpha="cv", ccp_rule="1se").fit(problem.features, problem.target)
        if model.get_n_leaves() == 1:  # A weak pattern is worth more to a reader than none.
            model.set_params(ccp_rule="min").fit(problem.features, problem.target)
        return model


class PrunedByValidation:
    """For a large table. It is binned once, and the size that suits a part of it is used for all."""

    def __init__(self, problem: Problem, new_model: Callable[..., Any], random: np.random.Generator) -> None:
        self._problem, self._new_model, self._random = problem, new_model, random
        settings = new_model()
        self._binned = fasttree.Dataset(
            problem.features, problem.target, max_bins=settings.max_bins, n_jobs=settings.n_jobs
        )
        self._size: dict[str, Any] = {}
        self._n_validation_rows = 0

    def fit_part(self, rows: Mask) -> Any:
        if rows.sum() < 2:  # None can be spared for validation.
            return self._new_model().fit(self._binned, sample_weight=rows)
        share = min(VALIDATION_SHARE, MAX_VALIDATION_ROWS / rows.sum())
        is_validation = draw_rows(rows, share, self._random)
        validation, fitting = self._problem.rows(is_validation), rows & ~is_validation
        for split_share in SPLIT_SHARES:
            least_rows = max(2, int(split_share * fitting.sum()))
            grown = self._new_model(min_samples_split=least_rows).fit(self._binned, sample_weight=fitting)
            pruned = _prune(grown, validation)
            is_perfect = not grown.tree_.impurity[grown.tree_.children_left < 0].any()
            if (
                least_rows == 2
                or is_perfect
                or pruned.get_n_leaves() <= MAX_KEPT_SHARE * grown.get_n_leaves()
            ):
                break
        self._size = {"min_samples_split": least_rows, "ccp_alpha": pruned.ccp_alpha_}
        self._n_validation_rows = len(validation)
        return pruned

    def fit_all(self) -> Any:
        if not self._size:
            self.fit_part(np.ones(len(self._problem), np.bool_))
        model = self._new_model(**self._size).fit(self._binned)
        return _announce(model, counted(self._n_validation_rows, "validation row"))


def _prune(grown: Any, validation: Problem) -> Any:
    tree, loss = grown.tree_, grown._name_loss()
    rows = grown._read_validation(tree, validation.features, validation.target)
    path, (losses, _) = _score_path(tree, rows, loss, choose_unit(tree, loss))
    alphas = np.unique(path.alphas)
    losses = losses[path.step_at(alphas)]
    enough = losses.min() + TOLERANCE * (losses[-1] - losses.min())
    return grown.prune(ccp_alpha=float(alphas[losses <= enough][-1]))


def _announce(model: Any, judge: str) -> Any:
    n_leaves = model.get_n_leaves()
    if n_leaves == 1:
        advice = "no split beat a constant guess; --max-depth 3 shows some anyway"
    elif n_leaves > MANY_LEAVES:
        advice = "--max-leaf-nodes 20 gives up accuracy for a tree that fits a page"
    else:
        advice = "--max-depth or --max-leaf-nodes overrides"
    note(f"Pruned to {counted(n_leaves, 'leaf', 'leaves')} by {judge} ({advice}).")
    return model
