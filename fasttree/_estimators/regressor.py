"""CART for a numeric target."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fasttree._data.dataset import MaxBins
from fasttree._estimators.base import BaseDecisionTree
from fasttree._estimators.outputs import BaseRegressor
from fasttree._growth.limits import CategoricalSplit, NumericSplit
from fasttree._tree.prediction import look_up


class DecisionTreeRegressor(BaseRegressor, BaseDecisionTree):
    """A regression tree with scikit-learn's interface, for arrays and data frames.

    The criterion is "squared_error" (also called "friedman_mse"), "absolute_error", whose leaves predict the
    median, or "poisson", for targets that are not negative. The other parameters and the attributes are those
    of `DecisionTreeClassifier`, less the ones about classes.
    """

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
        category_penalty: float = 1.0,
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
