"""From the flags to an estimator, and to the way in which it is fitted."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import numpy as np

import fasttree
from fasttree._cli.flags.train import CLASS_FLAGS, FLAGS_BY_ALGORITHM, SIZE_FLAGS
from fasttree._cli.learning.problem import Mask, Problem
from fasttree._cli.learning.pruning import PrunedByFolds, PrunedByValidation
from fasttree._cli.messages import UserError, note
from fasttree._cli.progress import is_watched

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
# From here one validation part is large enough to judge by, and saves twenty fits.
MIN_ROWS_FOR_ONE_VALIDATION = 50_000


class Learner(Protocol):
    def fit_part(self, rows: Mask) -> Any:
        """A model to score, which has not seen the other rows' target."""

    def fit_all(self) -> Any:
        """The model to keep."""


class AsGiven:
    def __init__(self, problem: Problem, new_model: Callable[..., Any]) -> None:
        self._problem, self._new_model = problem, new_model

    def fit_part(self, rows: Mask) -> Any:
        return self._fit(self._problem.rows(rows))

    def fit_all(self) -> Any:
        return self._fit(self._problem)

    def _fit(self, problem: Problem) -> Any:
        model = problem.fit(self._new_model())
        # The saved model must not depend on whether a terminal was watching.
        return model.set_params(verbose=0) if getattr(model, "verbose", 0) else model


def choose_learner(problem: Problem, arguments: Namespace, random: np.random.Generator) -> Learner:
    new_model = _configure(problem, arguments)
    if arguments.algorithm != "cart" or vars(arguments).keys() & SIZE_FLAGS:
        return AsGiven(problem, new_model)
    if len(problem) < MIN_ROWS_TO_PRUNE:
        depth = max(SMALL_TABLE_DEPTH, problem.n_classes - 1)  # Each split may part only one class.
        note(f"Too few rows to prune by, so the greatest depth is {depth} (--max-depth overrides).")
        return AsGiven(problem, partial(new_model, max_depth=depth))
    if len(problem) < MIN_ROWS_FOR_ONE_VALIDATION:
        return PrunedByFolds(problem, new_model)
    return PrunedByValidation(problem, new_model, random)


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
    if algorithm != "c45":
        parameters["random_state"] = arguments.seed
    if "trees" in FLAGS_BY_ALGORITHM[algorithm]:
        parameters["verbose"] = int(is_watched())
    return partial(getattr(fasttree, estimator), n_jobs=arguments.threads, **parameters)
