"""CART for class labels."""

from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from fasttree._data.dataset import MaxBins
from fasttree._data.targets import encode_labels
from fasttree._data.weights import class_weights, read_weights
from fasttree._estimators.base import BaseDecisionTree, Target, check_length
from fasttree._estimators.sklearn_bases import UNUSED, ClassifierMixin
from fasttree._tree.prediction import look_up


class DecisionTreeClassifier(ClassifierMixin, BaseDecisionTree):
    """A classification tree with scikit-learn's interface, for arrays and data frames.

    Parameters
    ----------
    criterion : "gini", "entropy" or "log_loss"
        The impurity that splits lower. The last two are the same, in bits.
    max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf, min_impurity_decrease
        Limits on growth, as in scikit-learn.
    max_leaf_nodes : int, optional
        Grow best-first, up to this many leaves.
    max_features : int, float, "sqrt" or "log2", optional
        How many columns each node draws to search.
    random_state : int, RandomState or Generator, optional
        Seeds those draws. With all columns in play, nothing is random.
    class_weight : dict or "balanced", optional
        Multiplies `sample_weight`.
    splitter, ccp_alpha, monotonic_cst
        Only the defaults are supported.
    max_bins : int, None or "auto"
        The most bins for a numeric column. None searches every threshold, and "auto" does so up to 100,000
        rows and uses 255 bins above that.
    categorical_features : "auto", or names, indices or a mask
        Columns to treat as categories, besides those that hold text.
    categorical_split : "subset" or "one_vs_rest"
        Whether a split may send any set of levels one way, or a single level.
    n_jobs : int, optional
        Threads. None is every core that the process may use. The tree does not depend on it.

    Attributes
    ----------
    tree_, classes_, n_classes_, feature_importances_, n_features_in_, feature_names_in_, max_features_
        As in scikit-learn.
    max_bins_ : int or None
        The limit on bins that was used.
    categories_ : list
        The levels of each categorical column.
    """

    __metadata_request__predict_proba: ClassVar = {"check_input": UNUSED}
    _CRITERIA: ClassVar = {"gini": "gini", "entropy": "entropy", "log_loss": "entropy"}

    class_weight: Any
    classes_: NDArray[Any]
    n_classes_: int

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        max_bins: MaxBins = "auto",
        categorical_features: Any = "auto",
        categorical_split: Literal["subset", "one_vs_rest"] = "subset",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """The class with the most weight in each row's leaf; among equals, the first in `classes_`."""
        tree = self._fitted_tree()
        majority = look_up(tree, self._conform(X), tree._majority, self.n_jobs)
        return self.classes_.take(majority)

    def predict_proba(self, X: Any, check_input: bool = True) -> NDArray[np.float64]:
        """Each class's share of the weight in each row's leaf, in the order of `classes_`."""
        tree = self._fitted_tree()
        return look_up(tree, self._conform(X), tree.value[:, 0], self.n_jobs)

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that are predicted rightly."""
        tree = self._fitted_tree()
        predicted = look_up(tree, self._conform(X), tree._majority, self.n_jobs)
        labels, codes = encode_labels(y)
        check_length(len(codes), len(predicted))
        if isinstance(labels[0], str) != isinstance(self.classes_[0], str):
            raise ValueError(
                f"y holds labels such as {labels[0]}, but the classes are such as {self.classes_[0]}."
            )
        numbers = {label: number for number, label in enumerate(self.classes_.tolist())}
        actual = np.array([numbers.get(label, -1) for label in labels.tolist()])[codes]
        return float(np.average(predicted == actual, weights=read_weights(sample_weight, len(codes))))

    def _read_target(self, y: Any) -> Target:
        classes, codes = encode_labels(y)
        if self.class_weight is None:
            return Target(codes, classes)
        return Target(codes, classes, class_weights(self.class_weight, classes, codes)[codes])
