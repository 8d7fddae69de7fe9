"""Forests of a caller's criterion, and the libraries that have those criteria built in.

Numba compiles in the fit that warms up. For uplift and survival, y has two columns: see `SIMULATIONS`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from setting import Setting, load_example

UPLIFT_OPTIONS = {"min_samples_leaf": 100, "max_features": 10}
# As in examples/uplift.py, which the peers' environment may be unable to import.
MIN_ARM_ROWS = 10
SURVIVAL_OPTIONS = {"min_samples_leaf": 50, "max_features": "sqrt"}


def squares(left: Any, right: Any) -> Any:
    return (left[1] / left[0] - right[1] / right[0]) ** 2 * left[0] * right[0] / (left[0] + right[0])


def mean(sums: Any) -> Any:
    return sums[1] / sums[0]


def make_forest(setting: Setting, criterion: Any, **options: Any) -> Any:
    import fasttree

    return fasttree.RandomForestRegressor(**setting.forest_options, criterion=criterion, **options)


class Forest:
    """Its prediction is the sum of a leaf's values."""

    _forest: Any

    def predict(self, X: Any) -> Any:
        return self._forest.predict(X).reshape(len(X), -1).sum(axis=1)


class Squares(Forest):
    def __init__(self, setting: Setting) -> None:
        import fasttree

        self._forest = make_forest(setting, fasttree.Criterion(squares, mean))

    def fit(self, X: Any, y: NDArray[Any]) -> None:
        self._forest.fit(X, np.column_stack([np.ones(len(y)), y]))


class Uplift(Forest):
    def __init__(self, setting: Setting) -> None:
        self._example = load_example("uplift")
        self._forest = make_forest(setting, self._example["UPLIFT"], **UPLIFT_OPTIONS)

    def fit(self, X: Any, y: NDArray[Any]) -> None:
        self._forest.fit(X, self._example["to_statistics"](y[:, 0] == 1, y[:, 1]))


class Causalml(Forest):
    def __init__(self, setting: Setting) -> None:
        from causalml.inference.tree import UpliftRandomForestClassifier

        options = setting.forest_options | UPLIFT_OPTIONS
        self._forest = UpliftRandomForestClassifier(
            0, evaluationFunction="ED", min_samples_treatment=MIN_ARM_ROWS, honesty=False, **options
        )

    def fit(self, X: Any, y: NDArray[Any]) -> None:
        self._forest.fit(X, treatment=y[:, 0].astype(int), y=y[:, 1].astype(int))


class Survival(Forest):
    def __init__(self, setting: Setting) -> None:
        self._example = load_example("survival")
        self._forest = make_forest(setting, self._example["LOG_RANK"], **SURVIVAL_OPTIONS)

    def fit(self, X: Any, y: NDArray[Any]) -> None:
        self._forest.fit(X, self._example["to_statistics"](y[:, 0], y[:, 1] == 1))


class Sksurv(Forest):
    """It has the times in days, where the example bins them into periods."""

    def __init__(self, setting: Setting) -> None:
        from sksurv.ensemble import RandomSurvivalForest

        self._forest = RandomSurvivalForest(**setting.forest_options, **SURVIVAL_OPTIONS)

    def fit(self, X: Any, y: NDArray[Any]) -> None:
        self._forest.fit(X, np.rec.fromarrays([y[:, 1] == 1, y[:, 0]]))
