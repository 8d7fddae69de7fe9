"""Targets and weights in the form that the kernels take."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.limits import MAX_ROWS
from fasttree._data.targets import Target
from fasttree._growth.params import GrowthParams
from fasttree._kernels.criteria.newton import NewtonCriterion

MAX_REPEATS = 255
# Past this, the longer list of rows costs more than weighing does.
MAX_MEAN_REPEATS = 2


class Targets(NamedTuple):
    values: NDArray[Any]  # [row, output]: one output of int32 class numbers or, with n_classes = 0, float64.
    n_classes: int
    weights: NDArray[np.float64] | None = None
    repeats: NDArray[np.uint8] | None = None  # How often each row is listed, if not once.
    impurity_unit: float = 1.0  # For numeric outputs; it multiplies the sum of their impurities.
    newton: NewtonCriterion | None = None  # It holds the rows' pairs, and `values` has only their width.


def encode_targets(target: Target, weights: NDArray[Any] | None, params: GrowthParams) -> Targets:
    """Several outputs of classes become one-hot numbers, whose squared error is Gini and deviance entropy."""
    weights, repeats = _divide_weights(weights, params)
    n_rows, n_outputs = target.values.shape
    if target.classes is None:
        return Targets(target.values, 0, weights, repeats, 1 / n_outputs)
    if n_outputs == 1:
        return Targets(target.values, len(target.classes[0]), weights, repeats)

    starts = np.cumsum([0, *map(len, target.classes)])
    one_hot = np.zeros((n_rows, starts[-1]))
    np.put_along_axis(one_hot, target.values + starts[:-1], 1.0, axis=1)
    return Targets(
        one_hot, 0, weights, repeats, 1 / n_outputs / (math.log(2) if params.criterion == "entropy" else 1)
    )


def _divide_weights(
    weights: NDArray[Any] | None, params: GrowthParams
) -> tuple[NDArray[np.float64] | None, NDArray[np.uint8] | None]:
    """Counting is faster than weighing. So integers, which are a bootstrap, become repeats where they can."""
    if weights is None:
        return None, None
    is_bootstrap = (
        weights.dtype.kind != "f" and not params.counts_distinct_rows and weights.max() <= MAX_REPEATS
    )
    if is_bootstrap and weights.sum() <= min(MAX_MEAN_REPEATS * len(weights), MAX_ROWS):
        return None, weights.astype(np.uint8)
    included = weights > 0
    is_mask = np.array_equal(weights, included)
    return None if is_mask else weights.astype(np.float64, copy=False), included.view(np.uint8)
