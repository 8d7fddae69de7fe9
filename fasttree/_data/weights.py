"""Sample weights and class weights, with the meaning that they have in scikit-learn."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.reading.arrays import is_interval
from fasttree._data.reading.vectors import read_floats
from fasttree._data.targets import Target


def read_weights(sample_weight: Any, n_rows: int) -> NDArray[np.float64] | None:
    """One contiguous float64 weight per row, in an array that the caller is free to change."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        weights = np.full(n_rows, float(sample_weight))
    else:
        weights = read_floats("sample_weight", sample_weight).copy()
    if len(weights) != n_rows:
        raise ValueError(f"sample_weight has {len(weights)} values, but X has {n_rows} rows.")
    _check_weights("sample_weight", weights)
    return weights


def weigh_rows(sample_weight: Any, class_weight: Any, target: Target) -> NDArray[np.float64] | None:
    """Each row's sample weight times the weights of its classes, one for each output."""
    weights = read_weights(sample_weight, len(target.values))
    if class_weight is None or target.classes is None:
        return weights
    n_outputs = len(target.classes)
    if n_outputs == 1 or isinstance(class_weight, str):
        class_weight = [class_weight] * n_outputs
    elif not isinstance(class_weight, list | tuple) or len(class_weight) != n_outputs:
        raise ValueError(
            f"y has {n_outputs} outputs, so class_weight must be 'balanced' or a list of {n_outputs} dicts."
        )
    with np.errstate(over="ignore", invalid="ignore"):
        for rule, classes, codes in zip(class_weight, target.classes, target.values.T, strict=True):
            factors = class_weights(rule, classes, np.bincount(codes, minlength=len(classes)))[codes]
            weights = factors if weights is None else weights * factors
        assert weights is not None
        total = weights.sum()
    check_total_weight(total, has_factors=True)
    return weights


def class_weights(class_weight: Any, classes: NDArray[Any], n_rows: NDArray[Any]) -> NDArray[np.float64]:
    """One weight per class. As in scikit-learn's tree, "balanced" counts rows and ignores sample weights."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        return float(n_rows.sum()) / (len(classes) * n_rows.astype(np.float64))
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}.")
    class_weight = {str(key) if is_interval(type(key)) else key: own for key, own in class_weight.items()}
    labels = classes.tolist()
    unweighted = [label for label in labels if label not in class_weight]
    # Either alone is fine: a class defaults to 1, and a fold may lack a class. Together they suggest a typo.
    if unweighted and len(labels) - len(unweighted) < len(class_weight):
        unknown = [key for key in class_weight if key not in labels]
        raise ValueError(
            f"The classes, {unweighted}, are not in class_weight, and its keys {unknown} are not in y."
        )
    weights = read_floats("class_weight", [class_weight.get(label, 1.0) for label in labels])
    _check_weights("class_weight", weights)
    return weights


def balance_totals(totals: NDArray[Any]) -> NDArray[np.float64]:
    """The factors that give every class that has any weight the same."""
    even = totals.sum() / max(np.count_nonzero(totals), 1)
    factors = np.zeros(len(totals))
    np.divide(even, totals, out=factors, where=totals > 0)
    return factors


def check_each_weight(parameter: str, weights: NDArray[np.float64]) -> None:
    causes = {"missing (NaN)": np.isnan(weights), "infinite": np.isinf(weights), "negative": weights < 0}
    for cause, found in causes.items():
        if found.any():
            raise ValueError(f"{parameter} has {np.count_nonzero(found)} {cause} value(s).")


def check_total_weight(total: float, has_factors: bool, parameter: str = "sample_weight") -> None:
    if 0 < total < np.inf:
        return
    if has_factors:
        raise ValueError(
            f"{parameter} times class_weight adds up to {total}. It must be positive and finite."
        )
    if total:
        raise ValueError(f"The sum of {parameter} is too large for float64. Rescale it.")
    raise ValueError(f"{parameter} is zero for every row. At least one weight must be positive.")


def _check_weights(parameter: str, weights: NDArray[np.float64]) -> None:
    with np.errstate(over="ignore", invalid="ignore"):
        total = weights.sum()
    if not (0 < total < np.inf and weights.min() >= 0):
        check_each_weight(parameter, weights)
        check_total_weight(total, False, parameter)
