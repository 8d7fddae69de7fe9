"""CART for class labels."""

from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from fasttree._data.dataset import MaxBins
from fasttree._data.targets import Target, read_classes
from fasttree._data.weights import read_weights
from fasttree._estimators.base import BaseDecisionTree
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
    splitter : "best" or "random"
        Whether each column offers its best split, or one drawn at random.
    random_state : int, RandomState or Generator, optional
        Seeds drawn columns, random splits and folds. Without those, nothing is random.
    class_weight : dict, "balanced" or, with several outputs, a list of dicts, optional
        Multiplies `sample_weight`.
    monotonic_cst : list or dict by name of 1, -1 or 0, optional
        Whether a column may only raise, only lower, or freely move the second of two classes' probability.
    ccp_alpha : float or "cv"
        The strength of cost-complexity pruning. "cv" picks it by cross-validation.
    ccp_cv : int, splitter or iterable of (train, test) indices
        The folds for that.
    ccp_rule : "min" or "1se"
        Take the tree of least held-out error, or the smallest within one standard error of it.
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
    ccp_alpha_ : float
        The strength of pruning that was used.
    ccp_table_ : dict of arrays or None
        With ccp_alpha="cv", each candidate tree's alpha, size and errors.
    categories_ : list
        The levels of each categorical column.
    """

    __metadata_request__predict_proba: ClassVar = {"check_input": UNUSED}
    _CRITERIA: ClassVar = {"gini": "gini", "entropy": "entropy", "log_loss": "entropy"}

    class_weight: Any
    # With several outputs, a list of arrays and an array of counts.
    classes_: Any
    n_classes_: Any

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: Literal["best", "random"] = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float | Literal["cv"] = 0.0,
        monotonic_cst: Any = None,
        max_bins: MaxBins = "auto",
        categorical_features: Any = "auto",
        categorical_split: Literal["subset", "one_vs_rest"] = "subset",
        ccp_cv: Any = 5,
        ccp_rule: Literal["min", "1se"] = "min",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """The class with the most weight in each row's leaf; among equals, the first in `classes_`."""
        tree = self._fitted_tree()
        majority = look_up(tree, self._conform(X), tree._majority, self.n_jobs)
        if self.n_outputs_ == 1:
            return self.classes_.take(majority.ravel())  # type: ignore[no-any-return]
        outputs = [classes.take(numbers) for classes, numbers in zip(self.classes_, majority.T, strict=True)]
        is_mixed = len({classes.dtype.kind for classes in self.classes_}) > 1
        return np.stack(outputs, axis=1, dtype=object if is_mixed else None)

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Each class's share of the weight in each row's leaf, in the order of `classes_`.

        With several outputs, a list of one such matrix for each.
        """
        tree = self._fitted_tree()
        if self.n_outputs_ == 1:
            return look_up(tree, self._conform(X), tree.value[:, 0], self.n_jobs)
        leaves = self.apply(X)
        return [tree.value[leaves, output, :n_classes] for output, n_classes in enumerate(tree.n_classes)]

    def predict_log_proba(self, X: Any) -> Any:
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return np.log(shares) if self.n_outputs_ == 1 else [np.log(output) for output in shares]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that are predicted rightly, in every output."""
        tree = self._fitted_tree()
        predicted = look_up(tree, self._conform(X), tree._majority, self.n_jobs)
        is_right = (predicted == self._read_truth(y, len(predicted))).all(axis=1)
        return float(np.average(is_right, weights=read_weights(sample_weight, len(predicted))))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _read_target(self, y: Any) -> Target:
        return read_classes(y)

    def _encode_truth(self, target: Target) -> NDArray[Any]:
        known = [self.classes_] if self.n_outputs_ == 1 else self.classes_
        outputs = []
        for classes, labels, codes in zip(known, target.classes or (), target.values.T, strict=True):
            if len(labels) and isinstance(labels[0], str) != isinstance(classes[0], str):
                raise ValueError(
                    f"y holds labels such as {labels[0]}, but the classes are such as {classes[0]}."
                )
            numbers = {label: number for number, label in enumerate(classes.tolist())}
            outputs.append(np.array([numbers.get(label, -1) for label in labels.tolist()], np.int32)[codes])
        return np.column_stack(outputs)
