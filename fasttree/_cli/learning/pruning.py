"""The default tree: small enough to read, and no larger than rows that it has not seen can justify."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fasttree._cli.flags.train import READABLE_LEAVES
from fasttree._cli.learning.problem import Mask, Problem, draw_rows
from fasttree._cli.messages import note
from fasttree._cli.progress import status
from fasttree._cli.reading.stored import hold
from fasttree._phrases import counted

# If pruning leaves this many, it was more likely the limit than the data that stopped the tree.
CRAMPED_LEAVES = READABLE_LEAVES // 2
VALIDATION_SHARE = 0.2
MAX_VALIDATION_ROWS = 50_000
# The share of the best tree's gain over a single leaf that is given up for a smaller tree.
TOLERANCE = 0.01


class PrunedByFolds:
    """Cross-validation with the one-standard-error rule, for a table that is quick to fit."""

    def __init__(self, problem: Problem, new_model: Callable[..., Any]) -> None:
        self._problem, self._new_model = problem, new_model

    def fit_part(self, rows: Mask) -> Any:
        return self._fit(self._problem.rows(rows))

    def fit_all(self) -> Any:
        return _announce(self._fit(self._problem), "cross-validation")

    def _fit(self, problem: Problem) -> Any:
        model = problem.fit(self._new_model(max_leaf_nodes=READABLE_LEAVES, ccp_alpha="cv", ccp_rule="1se"))
        # A weak pattern is worth more to a reader than none.
        return problem.fit(model.set_params(ccp_rule="min")) if model.get_n_leaves() == 1 else model


class PrunedByValidation:
    """For a large table. It is binned once, and the size that suits a part of it is used for all."""

    def __init__(self, problem: Problem, new_model: Callable[..., Any], random: np.random.Generator) -> None:
        self._problem, self._new_model, self._random = problem, new_model, random
        settings = new_model()
        self._binned = problem.bin(settings.max_bins, settings.n_jobs)
        self._n_leaves, self._n_validation_rows = READABLE_LEAVES, 0

    def fit_part(self, rows: Mask) -> Any:
        if rows.sum() < 2:  # None can be spared for validation.
            return self._grow(rows)
        share = min(VALIDATION_SHARE, MAX_VALIDATION_ROWS / rows.sum())
        is_validation = draw_rows(rows, share, self._random)
        validation = self._problem.rows(is_validation)
        validation = replace(validation, features=hold(validation.features).rechunk())
        pruned = _prune(self._grow(rows & ~is_validation), validation)
        self._n_leaves, self._n_validation_rows = pruned.get_n_leaves(), len(validation)
        return pruned

    def fit_all(self) -> Any:
        if not self._n_validation_rows:
            self.fit_part(np.ones(len(self._problem), np.bool_))
        model = self._grow(None).prune(max_leaf_nodes=self._n_leaves)
        return _announce(model, counted(self._n_validation_rows, "validation row"))

    def _grow(self, rows: Mask | None) -> Any:
        model = self._new_model(max_leaf_nodes=READABLE_LEAVES)
        with status(f"Training on {counted(len(self._problem) if rows is None else rows.sum(), 'row')}"):
            return model.fit(self._binned, self._problem.target, sample_weight=rows)


def _prune(grown: Any, validation: Problem) -> Any:
    """The smallest subtree that scores about as well as any."""
    features, target, weights = validation.features, validation.target, None
    if getattr(grown, "class_weight", None):  # "balanced"
        weights = target.alias("label").to_frame().select(1 / pl.len().over("label")).to_series()
    subtrees = [grown.prune(max_leaf_nodes=size) for size in range(1, grown.get_n_leaves() + 1)]
    scores = np.nan_to_num([subtree.score(features, target, weights) for subtree in subtrees])
    enough = scores.max() - TOLERANCE * (scores.max() - scores[0])
    return subtrees[np.argmax(scores >= enough)]


def _announce(model: Any, judge: str) -> Any:
    n_leaves = model.get_n_leaves()
    if n_leaves == 1:
        advice = "no split beat a constant guess; --max-depth 3 shows some anyway"
    elif n_leaves >= CRAMPED_LEAVES:
        advice = f"at most {READABLE_LEAVES}, to stay readable; --ccp-alpha cv seeks the most accurate size"
    else:
        advice = "--max-depth or --max-leaf-nodes overrides"
    note(f"Pruned to {counted(n_leaves, 'leaf', 'leaves')} by {judge} ({advice}).")
    return model
