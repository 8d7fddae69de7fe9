"""Targets and weights in the form that the kernels take, and their node values in the form of a Tree."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.targets import Target
from fasttree._growth.limits import Criterion


class Response(NamedTuple):
    values: NDArray[Any]  # [row, output]: one output of int32 class numbers or, with n_classes = 0, float64.
    n_classes: int
    weights: NDArray[np.float64] | None = None
    included: NDArray[np.bool_] | None = None
    impurity_unit: float = 1.0  # For numeric outputs; it multiplies the sum of their impurities.


def to_response(target: Target, weights: NDArray[np.float64] | None, criterion: Criterion) -> Response:
    """Several outputs of classes become one-hot numbers, whose squared error is Gini and deviance entropy."""
    included = None
    if weights is not None:
        included = weights > 0
        if np.array_equal(weights, included):  # Counting is faster than weighing.
            weights = None
    n_rows, n_outputs = target.values.shape
    if target.classes is None:
        return Response(target.values, 0, weights, included, 1 / n_outputs)
    if n_outputs == 1:
        return Response(target.values, len(target.classes[0]), weights, included)

    starts = np.cumsum([0, *map(len, target.classes)])
    one_hot = np.zeros((n_rows, starts[-1]))
    np.put_along_axis(one_hot, target.values + starts[:-1], 1.0, axis=1)
    return Response(
        one_hot, 0, weights, included, 1 / n_outputs / (math.log(2) if criterion == "entropy" else 1)
    )


def lay_out_values(
    target: Target, values: NDArray[np.float64]
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Each output's number of classes, and values[node, class or output] as [node, output, class]."""
    if target.classes is None:
        return np.ones(values.shape[1], np.intp), values[:, :, None]
    n_classes = np.array([len(classes) for classes in target.classes], np.intp)
    if len(n_classes) == 1:
        return n_classes, values[:, None, :]
    padded = np.zeros((len(values), len(n_classes), n_classes.max()))
    padded[:, np.arange(n_classes.max()) < n_classes[:, None]] = values
    return n_classes, padded
