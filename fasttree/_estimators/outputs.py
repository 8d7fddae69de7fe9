"""What classifiers share, be they trees or forests, and what regressors do."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fasttree._data.targets import Target, match_classes, read_classes, read_numbers
from fasttree._estimators.model import BaseModel
from fasttree._estimators.sklearn_bases import ClassifierMixin, RegressorMixin
from fasttree._growth.criteria import NUMERIC_CRITERIA
from fasttree._growth.limits import Criterion


class BaseClassifier(ClassifierMixin, BaseModel):
    class_weight: Any = None
    # With several outputs, a list of arrays and an array of counts.
    classes_: Any
    n_classes_: Any

    @abstractmethod
    def predict_proba(self, X: Any) -> Any: ...

    def predict_log_proba(self, X: Any) -> Any:
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return np.log(shares) if self.n_outputs_ == 1 else [np.log(output) for output in shares]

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
            outputs.append(match_classes(labels, classes)[codes])
        return np.column_stack(outputs)

    def _name_classes(self, numbers: NDArray[np.intp]) -> NDArray[Any]:
        """The labels for class numbers, which come as [row, output]."""
        if self.n_outputs_ == 1:
            return self.classes_.take(numbers.ravel())  # type: ignore[no-any-return]
        outputs = [classes.take(own) for classes, own in zip(self.classes_, numbers.T, strict=True)]
        is_mixed = len({classes.dtype.kind for classes in self.classes_}) > 1
        return np.stack(outputs, axis=1, dtype=object if is_mixed else None)

    def _score_numbers(self, predicted: NDArray[np.intp], X: Any, y: Any, sample_weight: Any) -> float:
        truth, weights = self._read_scoring(X, y, sample_weight, len(predicted))
        return float(np.average((predicted == truth).all(axis=1), weights=weights))


class BaseRegressor(RegressorMixin, BaseModel):
    _CRITERIA: ClassVar[Mapping[str, Criterion]] = NUMERIC_CRITERIA

    @abstractmethod
    def predict(self, X: Any) -> NDArray[np.float64]: ...

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over outputs. A constant output scores 1 if it is predicted exactly, and else 0."""
        predicted = self.predict(X).reshape(-1, self.n_outputs_)
        actual, weights = self._read_scoring(X, y, sample_weight, len(predicted))
        return r_squared(actual, predicted, weights)

    def _read_target(self, y: Any) -> Target:
        return read_numbers(y)

    def _encode_truth(self, target: Target) -> NDArray[Any]:
        return target.values


def r_squared(actual: NDArray[Any], predicted: NDArray[Any], weights: NDArray[np.float64] | None) -> float:
    if len(actual) < 2:
        return float("nan")
    errors = np.average((actual - predicted) ** 2, 0, weights)
    variances = np.average((actual - np.average(actual, 0, weights)) ** 2, 0, weights)
    unexplained = np.divide(errors, variances, out=np.sign(errors), where=variances > 0)
    return float(1 - unexplained.mean())
