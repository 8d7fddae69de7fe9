"""What every classification tree does once it is grown."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fasttree._data.targets import Target, read_classes
from fasttree._data.weights import read_weights
from fasttree._estimators.base import BaseDecisionTree
from fasttree._estimators.sklearn_bases import UNUSED, ClassifierMixin
from fasttree._tree.prediction import look_up


class BaseTreeClassifier(ClassifierMixin, BaseDecisionTree):
    __metadata_request__predict_proba: ClassVar = {"check_input": UNUSED}

    class_weight: Any = None
    # With several outputs, a list of arrays and an array of counts.
    classes_: Any
    n_classes_: Any

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """The class with the most weight in each row's leaf; among equals, the first in `classes_`."""
        tree = self._fitted_tree()
        table = self._conform(X)
        if self.n_outputs_ == 1 and table.n_rows > tree.node_count:
            return look_up(tree, table, self.classes_.take(tree._majority[:, 0]), self.n_jobs)
        majority = look_up(tree, table, tree._majority, self.n_jobs)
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
