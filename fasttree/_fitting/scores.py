"""What scoring and predicting share: the labels of class numbers, and R²."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def name_classes(classes: Sequence[NDArray[Any]], numbers: NDArray[np.intp]) -> NDArray[Any]:
    """The labels for class numbers, which come as [row, output]."""
    if len(classes) == 1:
        return classes[0].take(numbers.ravel())
    outputs = [labels.take(own) for labels, own in zip(classes, numbers.T, strict=True)]
    is_mixed = len({labels.dtype.kind for labels in classes}) > 1
    return np.stack(outputs, axis=1, dtype=object if is_mixed else None)


def r_squared(actual: NDArray[Any], residuals: NDArray[Any], weights: NDArray[np.float64] | None) -> float:
    """Of targets and their distances from the predictions, both as [row, output]."""
    variances = np.average((actual - np.average(actual, 0, weights)) ** 2, 0, weights)
    return r_squared_of_squares(np.average(residuals**2, 0, weights), variances, len(actual))


def r_squared_of_squares(errors: NDArray[np.float64], variances: NDArray[np.float64], n_rows: int) -> float:
    """Averaged over outputs. A constant output scores 1 if it is predicted exactly, and else 0."""
    unexplained = np.divide(errors, variances, out=np.sign(errors), where=variances > 0)
    return float(1 - unexplained.mean()) if n_rows > 1 else float("nan")
