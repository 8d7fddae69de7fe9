"""Random forests and extremely randomised trees for class labels."""

import copy
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fasttree._data.dataset import MaxBins
from fasttree._data.targets import Target
from fasttree._data.weights import read_weights
from fasttree._estimators.classifier import DecisionTreeClassifier
from fasttree._estimators.forest import BaseForest
from fasttree._estimators.outputs import BaseClassifier
from fasttree._forest.sampling import balance_classes
from fasttree._growth.limits import CategoricalSplit, NumericSplit


class BaseForestClassifier(BaseClassifier, BaseForest):
    _CRITERIA: ClassVar = DecisionTreeClassifier._CRITERIA
    _TREE: ClassVar = DecisionTreeClassifier

    oob_decision_function_: NDArray[np.float64]

    def predict(self, X: Any) -> NDArray[Any]:
        """The class that `predict_proba` puts highest; among equals, the first in `classes_`."""
        return self._name_classes(self._average(X).argmax(axis=2))

    def predict_proba(self, X: Any) -> Any:
        """The mean of the trees' class shares. With several outputs, a list of one matrix for each."""
        shares = self._average(X)
        if self.n_outputs_ == 1:
            return shares[:, 0]
        return [shares[:, output, :n_classes].copy() for output, n_classes in enumerate(self.n_classes_)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that are predicted rightly, in every output."""
        return self._score_numbers(self._average(X).argmax(axis=2), X, y, sample_weight)

    def _balances_samples(self) -> bool:
        return self.bootstrap and isinstance(self.class_weight, str) and self.class_weight != "balanced"

    def _weigh(self, sample_weight: Any, target: Target) -> NDArray[np.float64] | None:
        if not isinstance(self.class_weight, str):
            return super()._weigh(sample_weight, target)
        if self.class_weight not in ("balanced", "balanced_subsample"):
            raise ValueError(
                "class_weight must be None, 'balanced', 'balanced_subsample' or a dict, "
                f"not {self.class_weight!r}."
            )
        weights = read_weights(sample_weight, len(target.values))
        return weights if self._balances_samples() else balance_classes(target, weights)

    def _describe_out_of_bag(self, values: NDArray[np.float64]) -> dict[str, Any]:
        return {"oob_decision_function_": values[:, 0] if values.shape[1] == 1 else values.transpose(0, 2, 1)}

    def _score_out_of_bag(self, values: NDArray[np.float64], truth: Target) -> Any:
        predicted, classes = values.argmax(axis=2), truth.classes or ()
        if not callable(self.oob_score):
            return float((predicted == truth.values).all(axis=1).mean())
        twin = copy.copy(self)  # The estimator itself must not change until the fit has succeeded.
        twin.classes_, twin.n_outputs_ = classes[0] if len(classes) == 1 else list(classes), len(classes)
        return self.oob_score(twin._name_classes(truth.values), twin._name_classes(predicted))


class RandomForestClassifier(BaseForestClassifier):
    """A random forest with scikit-learn's interface, for arrays and data frames.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    bootstrap : bool
        Whether each tree gets rows drawn with replacement, by their weights, or else all rows.
    max_samples : int or float, optional
        How many rows to draw: a count, or a share of the rows that have weight. None is as many as those.
        Under very uneven class weights, fewer are drawn.
    class_weight : dict, list of dicts, "balanced" or "balanced_subsample", optional
        Multiplies `sample_weight`. The last balances each tree's own rows, after they are drawn.
    oob_score : bool or callable(y_true, y_pred)
        Score each row by the trees that were not grown on it. A callable gets labels.
    count_constant_features : bool
        Whether a drawn column that is constant in the node uses up one of `max_features`. False is often more
        accurate where many columns are one-hot.
    oob_importance : bool
        Measure how much each tree's out-of-bag error rises when a column is shuffled.
    warm_start : bool
        Keep the trees of the last fit, and add more.
    random_state : int, RandomState or Generator, optional
        Seeds the rows and columns that are drawn.
    max_bins : int, None or "auto"
        Under "auto", 255 bins choose each split's column, and the bins at its cut are then opened. None
        searches every threshold of every column, and a number allows only the bins' edges.
    verbose : int
        Show a progress bar.
    n_jobs : int, optional
        Threads. None is every core that the process may use. The forest does not depend on it.
    criterion, max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf, max_features,
    max_leaf_nodes, min_impurity_decrease, ccp_alpha, monotonic_cst, categorical_features,
    categorical_split, numeric_split, max_branches, category_penalty
        As in `DecisionTreeClassifier`, except that `ccp_alpha` must be a number.

    Attributes
    ----------
    estimators_, estimators_samples_, estimator_, classes_, n_classes_, n_outputs_, n_features_in_,
    feature_names_in_, feature_importances_, oob_score_, oob_decision_function_
        As in scikit-learn. `estimators_` is read-only, and builds each tree when it is asked for.
    oob_importances_ : array
        With `oob_importance`, each column's mean rise in the share of rows that a tree gets wrong.
    max_features_, max_bins_, categories_
        As in `DecisionTreeClassifier`.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[[Any, Any], float] = False,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        max_bins: MaxBins = "auto",
        categorical_features: Any = "auto",
        categorical_split: CategoricalSplit = "subset",
        numeric_split: NumericSplit = "threshold",
        max_branches: int = 10,
        category_penalty: float = 1.0,
        count_constant_features: bool = True,
        oob_importance: bool = False,
    ) -> None:
        self._keep_parameters(locals())


class ExtraTreesClassifier(BaseForestClassifier):
    """Extremely randomised trees: a column offers one random split, and by default no rows are drawn.

    The parameters and attributes are those of `RandomForestClassifier`.
    """

    splitter = "random"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | Callable[[Any, Any], float] = False,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        max_bins: MaxBins = "auto",
        categorical_features: Any = "auto",
        categorical_split: CategoricalSplit = "subset",
        numeric_split: NumericSplit = "threshold",
        max_branches: int = 10,
        category_penalty: float = 1.0,
        count_constant_features: bool = True,
        oob_importance: bool = False,
    ) -> None:
        self._keep_parameters(locals())
