"""Predict a partition at a time."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed
from numpy.typing import NDArray

from fasttree._data.reading.vectors import read_floats
from fasttree._data.weights import check_each_weight, check_total_weight
from fasttree._estimators.model import read_truth
from fasttree._fitting.scores import r_squared_of_squares
from fasttree.dask._cluster import open_cluster
from fasttree.dask._partitions import Fingerprint, check_fingerprints, check_table, open_parts

Method = Callable[[Any, Any], NDArray[Any]]  # Of a model and a partition.


def map_rows(model: Any, name: str, X: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """A lazy array for an array, and a lazy series or frame with X's index for a frame."""
    check_table(X)
    is_array = isinstance(X, da.Array)
    if is_array:
        empty = np.empty((0, X.shape[1] if X.shape[1] == X.shape[1] else model.n_features_in_), X.dtype)
    else:
        empty = X._meta
    # This also raises at once for a model that is not fitted, or for the wrong columns.
    example = getattr(model, name)(empty, *arguments, **options)
    model.n_jobs = 1  # Dask has the threads.
    shared = delayed(model, traverse=False)

    def map_output(output: int | None, own: NDArray[Any]) -> Any:
        method = partial(_call, name, arguments, options, output)
        if is_array:
            axes, widths = ("i", {}) if own.ndim == 1 else ("ik", {"k": own.shape[1]})
            return da.blockwise(
                method, axes, shared, None, X, "ij", new_axes=widths, concatenate=True, meta=own
            )
        columns = None
        if name.endswith("proba"):
            columns = model.classes_ if output is None else model.classes_[output]
        meta = _label(empty, own, columns)
        return X.map_partitions(
            partial(_call_on_frame, method, columns), shared, meta=meta, enforce_metadata=False
        )

    if isinstance(example, list):
        return [map_output(output, own) for output, own in enumerate(example)]
    return map_output(None, example)


def _call(
    name: str, arguments: tuple[Any, ...], options: dict[str, Any], output: int | None, model: Any, X: Any
) -> Any:
    result = getattr(model, name)(X, *arguments, **options)
    return result if output is None else result[output]


def _call_on_frame(method: Method, columns: Any, X: Any, model: Any) -> Any:
    return _label(X, method(model, X), columns)


def _label(X: Any, result: NDArray[Any], columns: Any) -> Any:
    import pandas as pd

    if result.ndim == 1:
        return pd.Series(result, X.index, dtype=object if result.dtype.kind in "OU" else None)
    return pd.DataFrame(result, X.index, columns)


def score_on_cluster(model: Any, X: Any, y: Any, sample_weight: Any) -> float:
    """Accuracy, or R² averaged over outputs, as the ordinary `score` gives."""
    map_rows(model, "predict", X, (), {})
    with open_cluster() as cluster:
        shared = cluster.submit(_hold, model)
        parts = open_parts(cluster, X, y, sample_weight)
        futures = [
            cluster.submit(_measure_errors, shared, part.X, part.y, part.weights, part.fingerprints)
            for part in parts
        ]
        weights, errors, means, squares = np.stack(cluster.fetch(futures, "errors"), axis=1)
    check_total_weight(float(weights[:, 0].sum()), has_factors=False)
    if hasattr(model, "classes_"):
        return float(1 - errors.sum() / weights.sum())
    gaps = means - means[weights[:, 0].argmax()]
    variances = (squares + weights * (gaps - np.average(gaps, 0, weights)) ** 2).sum(axis=0)
    return r_squared_of_squares(errors.sum(axis=0), variances, parts[-1].span.stop)


def _hold(model: Any) -> Any:
    return model


def _measure_errors(
    model: Any, X: Any, y: Any, sample_weight: Any, expected: Sequence[Fingerprint | None]
) -> NDArray[np.float64]:
    """[weight, errors, the targets' mean, or their squares about it; output]"""
    check_fingerprints((X, y, sample_weight), expected)
    predicted = model.predict(X)
    actual = read_truth(model, y, len(predicted))
    weights = np.ones(len(actual)) if sample_weight is None else read_floats("sample_weight", sample_weight)
    check_each_weight("sample_weight", weights)
    total = weights.sum()
    if hasattr(model, "classes_"):
        is_wrong = (read_truth(model, predicted, len(actual)) != actual).any(axis=1)
        return np.array([[total], [weights @ is_wrong], [0], [0]])
    mean = actual[0] + weights @ (actual - actual[0]) / (total or 1)
    errors = weights @ (actual - predicted.reshape(actual.shape)) ** 2
    return np.stack([np.full(len(mean), total), errors, mean, weights @ (actual - mean) ** 2])
