"""Check the types and shapes of the engine's arguments. The C API checks the values that it reads."""

from numbers import Integral, Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fasttree._data.reading.arrays import holds_text
from fasttree._fitting.parameters import check_criterion
from fasttree._growth.params import CRITERIA, NUMERIC_CRITERIA, CriterionName
from fasttree.engine.capi import MAX_CLASSES

Rows: TypeAlias = ArrayLike | slice


class RowTargets(NamedTuple):
    """Contiguous arrays with an entry for each of a table's rows."""

    values: NDArray[Any] | None  # int64 class numbers, float64 [row, output], or None for a single class.
    n_classes: int  # 0 for numbers.
    weights: NDArray[np.float64] | None
    criterion: CriterionName

    @property
    def n_outputs(self) -> int:
        return 1 if self.values is None or self.n_classes else int(self.values.shape[1])

    @property
    def n_channels(self) -> int:
        return self.n_classes or 1 + self.n_outputs


def as_typed_array(title: str, data: Any, kinds: str, wanted: str) -> NDArray[Any]:
    if isinstance(data, np.ma.MaskedArray) and data.mask.any():
        raise ValueError(f"{title} has masked entries, which the engine does not take.")
    if isinstance(data, list | tuple) and holds_text(data):  # NumPy would widen every cell to the longest.
        raise TypeError(f"{title} must hold {wanted}, but it holds text.")
    array = np.asarray(data)
    if array.dtype.kind not in kinds and array.size:
        raise TypeError(f"{title} must hold {wanted}, but its type is {array.dtype}.")
    return array


def _for_c(array: NDArray[Any], dtype: type[np.generic]) -> NDArray[Any]:
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.aligned else array.copy()


def read_count(title: str, value: Any, least: int, most: int | None = None) -> int:
    if not isinstance(value, int | Integral) or isinstance(value, bool):
        raise TypeError(f"{title} must be an integer, got {value!r}.")
    if int(value) < least or (most is not None and int(value) > most):
        wanted = f"at least {least}" if most is None else f"from {least} to {most:,}"
        raise ValueError(f"{title} must be {wanted}, got {value}.")
    return int(value)


def read_leaf_weight(value: Any) -> float:
    if not (isinstance(value, float | Real) and float(value) >= 0):
        raise ValueError(f"min_weight_leaf must be a number of at least 0, got {value!r}.")
    return float(value)


def read_rows(rows: Rows, n: int, title: str = "rows") -> NDArray[np.int64]:
    """Numbers, a mask or a slice, as numbers. Whether they are in range is yet to be checked."""
    if isinstance(rows, slice):
        return np.arange(*rows.indices(n), dtype=np.int64)
    array = as_typed_array(title, rows, "biu", "integers or booleans")
    if array.ndim != 1:
        raise ValueError(f"{title} must have one dimension, but its shape is {array.shape}.")
    if array.dtype.kind != "b":
        return _for_c(array, np.int64)
    if len(array) != n:
        raise ValueError(f"{title} is a mask of {len(array)} entries, but the table has {n}.")
    return _for_c(np.flatnonzero(array), np.int64)


def check_rows(rows: NDArray[np.int64], n: int, title: str = "rows") -> NDArray[np.int64]:
    # As unsigned numbers, negative ones are the largest.
    if len(rows) and rows.view(np.uint64).max() >= n:
        outside = rows[rows.view(np.uint64).argmax()]
        raise IndexError(f"{title} must be from 0 to {n - 1}, but one is {outside}.")
    return rows


def read_node_rows(rows: Rows | None, n_rows: int) -> NDArray[np.int64] | None:
    """None stands for all. The C API checks their range as it reads them."""
    return None if rows is None else read_rows(rows, n_rows)


def read_features(
    features: Rows | None, n_features: int, title: str = "features"
) -> NDArray[np.int64] | None:
    if features is None:
        return None
    return check_rows(read_rows(features, n_features, title).copy(), n_features, title)


def read_feature(feature: Any, n_features: int) -> int:
    if not isinstance(feature, int | Integral) or isinstance(feature, bool):
        raise TypeError(f"feature must be a column's number, got {feature!r}.")
    if not 0 <= int(feature) < n_features:
        raise IndexError(f"feature must be from 0 to {n_features - 1}, got {feature}.")
    return int(feature)


def read_row_weights(sample_weight: Any, n_rows: int) -> NDArray[np.float64] | None:
    if sample_weight is None:
        return None
    weights = as_typed_array("sample_weight", sample_weight, "biuf", "numbers")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must have shape ({n_rows},), but it has {weights.shape}.")
    return _for_c(weights, np.float64)


def read_target(
    n_rows: int, y: ArrayLike, criterion: str | None, n_classes: int | None, sample_weight: Any
) -> RowTargets:
    """Without a criterion, floats are numbers to predict, and integers and booleans are classes."""
    weights = read_row_weights(sample_weight, n_rows)
    values = as_typed_array("y", y, "biuf", "class numbers or floats")
    if criterion is None:
        criterion = "squared_error" if values.dtype.kind == "f" else "gini"
    check_criterion(criterion)

    if criterion in NUMERIC_CRITERIA:
        if n_classes is not None:
            raise ValueError("n_classes is given, but y holds floats or the criterion is one for numbers.")
        if values.ndim not in (1, 2) or len(values) != n_rows or not values.size:
            raise ValueError(
                f"y must have shape ({n_rows},) or ({n_rows}, outputs), but it has {values.shape}."
            )
        return RowTargets(_for_c(values, np.float64).reshape(n_rows, -1), 0, weights, CRITERIA[criterion])

    if values.shape != (n_rows,):
        raise ValueError(f"y must have shape ({n_rows},), but it has {values.shape}.")
    if values.dtype.kind == "f":
        raise TypeError(
            f"criterion={criterion!r} needs y to hold class numbers, but its type is {values.dtype}. "
            "To split on a number, give criterion='squared_error'."
        )
    if n_classes is None:
        n_classes = 2 if values.dtype.kind == "b" else max(int(values.max()), 0) + 1
        if n_classes > MAX_CLASSES:
            raise ValueError(
                f"y must hold class numbers below {MAX_CLASSES:,}, but one is {n_classes - 1:,}."
            )
    n_classes = read_count("n_classes", n_classes, 1, MAX_CLASSES)
    return RowTargets(_for_c(values, np.int64), n_classes, weights, CRITERIA[criterion])


def check_output(
    title: str, out: Any, dtype: type[np.generic], shape: tuple[int, ...], **inputs: Any
) -> NDArray[Any]:
    """`inputs` are the call's other arguments as the caller gave them, which writing must leave alone."""
    if not isinstance(out, np.ndarray) or out.dtype != dtype:
        found = f"an array of {out.dtype}" if isinstance(out, np.ndarray) else type(out).__name__
        raise TypeError(f"{title} must be a NumPy array of {np.dtype(dtype)}, not {found}.")
    if out.shape != shape:
        raise ValueError(f"{title} must have shape {shape}, but it has {out.shape}.")
    if not out.flags.carray:
        raise ValueError(f"{title} must be writeable, aligned and C-contiguous.")
    for name, given in inputs.items():
        is_array = hasattr(given, "dtype") or isinstance(given, memoryview)
        if is_array and np.shares_memory(out, given):
            raise ValueError(f"{title} must not overlap {name}.")
    return out
