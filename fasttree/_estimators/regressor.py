"""CART for a numeric target."""

from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from fasttree._data.dataset import MaxBins
from fasttree._data.targets import Target, read_numbers
from fasttree._data.weights import read_weights
from fasttree._estimators.base import BaseDecisionTree
from fasttree._estimators.sklearn_bases import RegressorMixin
from fasttree._growth.limits import CategoricalSplit, NumericSplit
from fasttree._tree.prediction import look_up


class DecisionTreeRegressor(RegressorMixin, BaseDecisionTree):
    """A regression tree with scikit-learn's interface, for arrays and data frames.

    The criterion is "squared_error" (also called "friedman_mse"), "absolute_error", whose leaves predict the
    median, or "poisson", for targets that are not negative. The other parameters and the attributes are those
    of `DecisionTreeClassifier`, less the ones about classes.
    """

    _CRITERIA: ClassVar = {
        "squared_error": "squared_error",
        "friedman_mse": "squared_error",
        "absolute_error": "absolute_error",
        "poisson": "poisson",
    }

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: Literal["best", "random"] = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float | Literal["cv"] = 0.0,
        monotonic_cst: Any = None,
        max_bins: MaxBins = "auto",
        categorical_features: Any = "auto",
        categorical_split: CategoricalSplit = "subset",
        numeric_split: NumericSplit = "threshold",
        max_branches: int = 10,
        ccp_cv: Any = 5,
        ccp_rule: Literal["min", "1se"] = "min",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def predict(self, X: Any, check_input: bool = True) -> NDArray[np.float64]:
        """The weighted mean target in each row's leaf or, under absolute error, the median."""
        tree = self._fitted_tree()
        by_node = tree.value[:, 0, 0] if self.n_outputs_ == 1 else tree.value[:, :, 0]
        return look_up(tree, self._conform(X), by_node, self.n_jobs)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over outputs. A constant output scores 1 if it is predicted exactly, and else 0."""
        predicted = self.predict(X).reshape(-1, self.n_outputs_)
        actual = self._read_truth(y, len(predicted))
        if len(actual) < 2:
            return float("nan")
        weights = read_weights(sample_weight, len(actual))
        errors = np.average((actual - predicted) ** 2, 0, weights)
        variances = np.average((actual - np.average(actual, 0, weights)) ** 2, 0, weights)
        unexplained = np.divide(errors, variances, out=np.sign(errors), where=variances > 0)
        return float(1 - unexplained.mean())

    def _read_target(self, y: Any) -> Target:
        return read_numbers(y)

    def _encode_truth(self, target: Target) -> NDArray[Any]:
        return target.values
