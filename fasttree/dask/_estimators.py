"""The ordinary estimators, with methods that take Dask collections too."""

import os
from collections.abc import Callable
from functools import wraps
from typing import Any

from dask.base import is_dask_collection

import fasttree
from fasttree._estimators.base import get_unpruned_parameters, list_pruning_steps
from fasttree._estimators.forest import BaseForest, get_earlier_fit, keep_forest
from fasttree._estimators.model import get_parameters, keep_fit
from fasttree.dask._fitting import fit_forest, fit_tree
from fasttree.dask._prediction import map_rows, score_on_cluster

_ROW_METHODS = (
    "apply",
    "predict",
    "predict_interval",
    "predict_log_proba",
    "predict_proba",
    "predict_quantiles",
)
# NumPy would quietly bring the whole table to the client for these.
_LOCAL_METHODS = ("decision_path", "explain", "prune")


def _divert(method: Callable[..., Any], instead: Callable[..., Any]) -> Callable[..., Any]:
    """It keeps the method's signature, which scikit-learn reads."""

    @wraps(method)
    def call(self: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        return (instead if is_dask_collection(X) else method)(self, X, *arguments, **options)

    return call


def _fit(model: Any, X: Any, y: Any = None, sample_weight: Any = None, check_input: bool = True) -> Any:
    if isinstance(model, BaseForest):
        keep_forest(model, fit_forest(get_parameters(model), X, y, sample_weight, get_earlier_fit(model)))
    else:
        keep_fit(model, fit_tree(get_parameters(model), X, y, sample_weight))
    return model


def _score(model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    return score_on_cluster(model.to_local(), X, y, sample_weight)


def _trace_pruning(model: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
    return list_pruning_steps(fit_tree(get_unpruned_parameters(model), X, y, sample_weight)["tree_"])


def _keep_local(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def call(self: Any, *arguments: Any, **options: Any) -> Any:
        validation = options.get("validation")
        given = *arguments, *options.values(), *(validation if isinstance(validation, tuple | list) else ())
        if any(map(is_dask_collection, given)):
            raise TypeError(
                f"{method.__name__} is for rows in memory, not a Dask collection. Compute the rows first."
            )
        return method(self, *arguments, **options)

    return call


def _lazily(name: str) -> Callable[..., Any]:
    return lambda model, X, *arguments, **options: map_rows(model.to_local(), name, X, arguments, options)


class _OnDask:
    _LOCAL: type

    def __init_subclass__(cls, **options: Any) -> None:
        if _OnDask in cls.__bases__:
            cls._LOCAL = cls.__bases__[1]
            diversions = {name: _lazily(name) for name in _ROW_METHODS}
            diversions |= {"fit": _fit, "score": _score, "cost_complexity_pruning_path": _trace_pruning}
            for name, instead in diversions.items():
                if hasattr(cls, name):
                    setattr(cls, name, _divert(getattr(cls, name), instead))
            for name in _LOCAL_METHODS:
                if hasattr(cls, name):
                    setattr(cls, name, _keep_local(getattr(cls, name)))
        super().__init_subclass__(**options)

    def to_local(self) -> Any:
        """The ordinary estimator, with the same parameters and fit. It does not need Dask."""
        local: Any = object.__new__(self._LOCAL)
        vars(local).update(vars(self))
        return local

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the ordinary model to a file that `fasttree.load` opens."""
        self.to_local().save(path)


class DecisionTreeClassifier(_OnDask, fasttree.DecisionTreeClassifier):
    """`fasttree.DecisionTreeClassifier`, fitted on the current Dask client. Predictions are lazy."""


class DecisionTreeRegressor(_OnDask, fasttree.DecisionTreeRegressor):
    """`fasttree.DecisionTreeRegressor`, fitted on the current Dask client. Predictions are lazy."""


class RandomForestClassifier(_OnDask, fasttree.RandomForestClassifier):
    """`fasttree.RandomForestClassifier`, fitted on the current Dask client. Predictions are lazy."""


class RandomForestRegressor(_OnDask, fasttree.RandomForestRegressor):
    """`fasttree.RandomForestRegressor`, fitted on the current Dask client. Predictions are lazy."""


class ExtraTreesClassifier(_OnDask, fasttree.ExtraTreesClassifier):
    """`fasttree.ExtraTreesClassifier`, fitted on the current Dask client. Predictions are lazy."""


class ExtraTreesRegressor(_OnDask, fasttree.ExtraTreesRegressor):
    """`fasttree.ExtraTreesRegressor`, fitted on the current Dask client. Predictions are lazy."""
