"""Random forests and extremely randomised trees, for class labels and for numbers."""

from collections.abc import Callable
from functools import partialmethod
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from fasttree._data.dataset import MaxBins
from fasttree._estimators.forest import BaseForest
from fasttree._estimators.model import BaseClassifier, BaseRegressor
from fasttree._estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor
from fasttree._fitting.parameters import RandomState
from fasttree._fitting.scores import name_classes
from fasttree._forest.quantiles import LeafTargets
from fasttree._growth.custom import Criterion
from fasttree._growth.params import CategoricalSplit, NumericSplit


class _UnderFitCosts:
    """A fitted attribute that follows `predict`, and so holds only while the costs are those of the fit."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, model: BaseClassifier | None, owner: type | None = None) -> Any:
        if model is None:
            return self
        if self._name not in vars(model):
            raise AttributeError(f"{type(model).__name__!r} object has no attribute {self._name!r}")
        if model._has_new_costs():
            raise AttributeError(f"{self._name} was computed under other costs. Fit again, or set them back.")
        return vars(model)[self._name]

    def __set__(self, model: BaseClassifier, value: Any) -> None:
        vars(model)[self._name] = value


class BaseForestClassifier(BaseClassifier, BaseForest):
    _TREE: ClassVar = DecisionTreeClassifier

    oob_decision_function_: NDArray[np.float64]
    oob_score_: Any = _UnderFitCosts()
    oob_importances_: Any = _UnderFitCosts()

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
        random_state: RandomState = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        costs: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        max_bins: MaxBins = "auto",
        categorical_features: Any = "auto",
        categorical_split: CategoricalSplit = "subset",
        numeric_split: NumericSplit = "threshold",
        max_branches: int = 10,
        category_penalty: float = 1.0,
        count_constant_features: bool | Literal["auto"] = "auto",
        oob_importance: bool = False,
        honest: bool | float = False,
    ) -> None:
        self._keep_parameters(locals())

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class or, under `costs`, that of least expected cost; among equals, the first."""
        numbers = self._predict_numbers(X)
        return name_classes(self._list_classes(), numbers)

    def predict_proba(self, X: Any) -> Any:
        """The mean of the trees' class shares. With several outputs, a list of one matrix for each."""
        shares = self._average(X)
        if self.n_outputs_ == 1:
            return shares[:, 0]
        return [shares[:, output, :n_classes].copy() for output, n_classes in enumerate(self.n_classes_)]

    def _predict_numbers(self, X: Any) -> NDArray[np.intp]:
        shares = self._average(X)
        return self._decision().choose(shares)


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
    count_constant_features : bool or "auto"
        Whether a drawn column that is constant in the node uses up one of `max_features`, as in scikit-learn.
        Under "auto" it does, except in a table of up to 128 columns where one-hot ones outnumber measurements
        and `max_features` is at most "sqrt".
    oob_importance : bool
        Measure how much each tree's out-of-bag error rises when a column is shuffled.
    honest : bool or float
        Set half of each tree's rows aside, or this share of them. The others choose its splits, and these
        give its values. A leaf that gets none takes the value of the nearest node above it that does.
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
    max_leaf_nodes, min_impurity_decrease, costs, ccp_alpha, monotonic_cst, categorical_features,
    categorical_split, numeric_split, max_branches, category_penalty
        As in `DecisionTreeClassifier`, except that `ccp_alpha` must be a number.

    Attributes
    ----------
    estimators_, estimators_samples_, estimator_, classes_, n_classes_, n_outputs_, n_features_in_,
    feature_names_in_, feature_importances_, oob_score_, oob_decision_function_
        As in scikit-learn. `estimators_` is read-only, and builds each tree when it is asked for.
    oob_importances_ : array
        With `oob_importance`, each column's mean rise in the share of rows that a tree gets wrong or, under
        `costs`, in its mean cost.
    max_features_, max_bins_, categories_
        As in `DecisionTreeClassifier`.

    Notes
    -----
    - `estimators_samples_` draws the rows again at each use, so keep the list.
    - A tree from `estimators_` has its splits' values recomputed from its leaves, which can round otherwise.
    - `oob_score_` is unweighted, and `oob_importances_` goes by the weights that rows are drawn with. From a
      `Dataset`, both take each value to be the highest of its bin, and the second needs 8 bytes a cell.
    """


class ExtraTreesClassifier(BaseForestClassifier):
    """Extremely randomised trees: a column offers one random split, and by default no rows are drawn.

    The parameters and attributes are those of `RandomForestClassifier`.
    """

    splitter = "random"
    if not TYPE_CHECKING:  # scikit-learn and `help` read the defaults from the signature.
        __init__ = partialmethod(BaseForestClassifier.__init__, bootstrap=False)


class BaseForestRegressor(BaseRegressor, BaseForest):
    _TREE: ClassVar = DecisionTreeRegressor

    oob_prediction_: NDArray[np.float64]
    _leaf_targets: LeafTargets | None

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str | Criterion = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[[Any, Any], float] = False,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        max_bins: MaxBins = "auto",
        categorical_features: Any = "auto",
        categorical_split: CategoricalSplit = "subset",
        numeric_split: NumericSplit = "threshold",
        max_branches: int = 10,
        category_penalty: float = 1.0,
        count_constant_features: bool | Literal["auto"] = "auto",
        oob_importance: bool = False,
        quantiles: bool = False,
        honest: bool | float = False,
    ) -> None:
        self._keep_parameters(locals())

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The mean of the trees' predictions."""
        means = self._average(X)
        return means[:, 0, 0] if self.n_outputs_ == 1 else means[:, :, 0]

    def predict_quantiles(self, X: Any, q: Any) -> NDArray[np.float64]:
        """Quantiles of the target, given each row: one for a number `q`, or a column for each in a list.

        They are those of the training targets in the row's leaves (Meinshausen, 2006), calibrated so that a
        share `q` of held-out targets fall below. The forest must have been fitted with quantiles=True.
        """
        forest = self._fitted_forest()
        if self._leaf_targets is None:
            raise ValueError("Quantiles and intervals need a forest that was fitted with quantiles=True.")
        levels = np.asarray(q)
        if levels.ndim > 1 or levels.dtype.kind not in "iuf" or not ((levels >= 0) & (levels <= 1)).all():
            raise ValueError(f"q must be a number from 0 to 1, or a list of them, got {q!r}.")
        found = self._leaf_targets.find_quantiles(
            forest, self._conform(X), levels.astype(np.float64).ravel(), self.n_jobs
        )
        return found if levels.ndim else found[:, 0]

    def predict_interval(self, X: Any, coverage: float = 0.9) -> NDArray[np.float64]:
        """[row, lower or upper]: the quantiles that leave out as much below as above."""
        if not (isinstance(coverage, float | Real) and 0 < coverage <= 1):
            raise ValueError(f"coverage must be a number in (0, 1], got {coverage!r}.")
        return self.predict_quantiles(X, [(1 - float(coverage)) / 2, (1 + float(coverage)) / 2])


class RandomForestRegressor(BaseForestRegressor):
    """A random forest for numbers, with scikit-learn's interface, for arrays and data frames.

    The criteria are those of `DecisionTreeRegressor`. With quantiles=True the forest keeps the training
    targets of each leaf, for `predict_quantiles` and `predict_interval`, and calibrates them by growing up to
    five more forests. The other parameters and the attributes are those of `RandomForestClassifier`, less the
    ones about classes. Out-of-bag predictions are in `oob_prediction_`, and `oob_importances_` are rises in
    mean squared error.
    """


class ExtraTreesRegressor(BaseForestRegressor):
    """Extremely randomised trees: a column offers one random split, and by default no rows are drawn.

    The parameters and attributes are those of `RandomForestRegressor`.
    """

    splitter = "random"
    if not TYPE_CHECKING:  # scikit-learn and `help` read the defaults from the signature.
        __init__ = partialmethod(BaseForestRegressor.__init__, bootstrap=False)
