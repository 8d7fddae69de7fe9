"""y: class labels for a classifier, numbers for a regressor."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.limits import MAX_CLASSES, MAX_RARE_CLASSES, USE_A_REGRESSOR
from fasttree._data.reading.categories import (
    as_values,
    category_kinds,
    factorize,
    learn_categories,
    to_category,
)
from fasttree._data.reading.columns import MISSING_CODE, Column, find_missing
from fasttree._data.reading.vectors import read_floats, read_vector, split_columns
from fasttree._data.spellings import Spellings

TARGET_LIMIT = 1e150  # Larger values overflow float64 once they are squared and summed.
INT32_LIMIT = 2**31
# Characters. Each prediction of fixed-width text takes four bytes for each that the longest class has.
MAX_FIXED_WIDTH = 64


class Target(NamedTuple):
    values: NDArray[Any]  # [row, output]: int32 class numbers, or the float64 numbers to predict.
    classes: tuple[NDArray[Any], ...] | None = None  # Each output's.


def read_classes(y: Any) -> Target:
    classes, codes = zip(*map(encode_labels, split_columns("y", y)), strict=True)
    return Target(side_by_side(codes), classes)


def read_numbers(y: Any) -> Target:
    return Target(side_by_side([read_values(output) for output in split_columns("y", y)]))


def side_by_side(outputs: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return outputs[0][:, None] if len(outputs) == 1 else np.column_stack(outputs)


def encode_labels(y: Any) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """The sorted classes, and each row's index among them."""
    classes, codes = _find_classes(y)
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"y has {len(classes):,} classes. The limit is {MAX_CLASSES:,}. {USE_A_REGRESSOR}")
    return classes, codes


def match_classes(labels: NDArray[Any], classes: NDArray[Any]) -> NDArray[np.int32]:
    """Each label's index among a model's classes, or -1."""
    given, known = _list_labels(labels), _list_labels(classes)
    if given and category_kinds([type(given[0])]) != category_kinds([type(known[0])]):
        raise ValueError(
            f"y holds labels of type {type(given[0]).__name__}, such as {given[0]!r}, but the classes are of "
            f"type {type(known[0]).__name__}, such as {known[0]!r}."
        )
    if labels.dtype.kind in "mM" and classes.dtype.kind in "mM":  # Categories would drop their nanoseconds.
        given, known = (
            own.astype(np.promote_types(labels.dtype, classes.dtype)).tolist() for own in (labels, classes)
        )
    indices = {label: index for index, label in enumerate(known)}
    found = [indices.get(label) for label in given]
    if None in found:
        spellings = Spellings(known)
        found = [spellings.find("y", own) if i is None else i for own, i in zip(given, found, strict=True)]
    return np.array([-1 if index is None else index for index in found], np.int32)


def _list_labels(labels: NDArray[Any]) -> list[Any]:
    return list(map(to_category, labels)) if labels.dtype.kind in "mMO" else list(labels.tolist())


def refuse_measurements(target: Target) -> None:
    """Prices and counts are whole numbers, and pass for classes until one sees that they seldom repeat."""
    n_rows = len(target.values)
    for classes in target.classes or ():
        if classes.dtype.kind in "iufmM" and len(classes) > max(MAX_RARE_CLASSES, n_rows // 2):
            raise ValueError(
                f"Unknown label type: continuous. A classifier needs classes, but y has {len(classes):,} "
                f"distinct values in {n_rows:,} rows. {USE_A_REGRESSOR} "
                "If they are classes, give them as text."
            )


def _find_classes(y: Any) -> tuple[NDArray[Any], NDArray[np.int32]]:
    _require(y)
    column = as_values(read_vector("y", y))
    if column.kind == "category":
        return _encode_text(column, y)
    values = column.values
    if column.mask is not None or values.dtype.kind not in "biu":
        _refuse_missing(find_missing(column))
    if values.dtype.kind not in "fO" or not len(values):
        return factorize(values)

    floats = values.astype(np.float64) if values.dtype.kind == "O" else values
    largest = float(max(floats.max(), -floats.min()))
    if largest == np.inf:
        raise ValueError(f"y has {np.count_nonzero(np.isinf(floats))} infinite label(s).")
    if (np.rint(floats) != floats).any():
        raise ValueError(
            "Unknown label type: continuous. A classifier needs classes, but y has fractional values. "
            + USE_A_REGRESSOR
        )
    classes, codes = factorize(values.astype(np.int32) if largest < INT32_LIMIT else values)
    return np.array(classes.tolist()) if values.dtype.kind == "O" else classes.astype(values.dtype), codes


def read_values(y: Any) -> NDArray[np.float64]:
    """A regression target as contiguous float64. It may share memory with y."""
    _require(y)
    values = read_floats("y", y)
    if len(values) and not -TARGET_LIMIT <= values.min() <= values.max() <= TARGET_LIMIT:
        _refuse_missing(np.isnan(values))
        if n_infinite := np.count_nonzero(np.isinf(values)):
            raise ValueError(f"y has {n_infinite} infinite value(s).")
        n_large = np.count_nonzero(np.abs(values) > TARGET_LIMIT)
        raise ValueError(
            f"y has {n_large} value(s) beyond ±{TARGET_LIMIT:g}, too large to square. Rescale y."
        )
    return values


def _encode_text(column: Column, y: Any) -> tuple[NDArray[Any], NDArray[np.int32]]:
    column_type, codes = learn_categories(column, missing=MISSING_CODE)
    _refuse_missing(codes == MISSING_CODE)
    if column_type.category_types - {str}:
        raise ValueError("Unknown label type: y mixes text with other values. Convert it to one type.")
    if column.dictionary and any(isinstance(entry, bytes) for entry in column.dictionary):
        raise ValueError("Unknown label type: y holds bytes. Decode them to text.")
    # As in scikit-learn: an array keeps its type, a list gives fixed-width text and a series gives objects.
    is_short_list = (
        type(y) in (list, tuple) and max(map(len, column_type.levels), default=0) <= MAX_FIXED_WIDTH
    )
    dtype = y.dtype if isinstance(y, np.ndarray) else str if is_short_list else object
    return np.array(column_type.levels, dtype=dtype), codes


def _require(y: Any) -> None:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")


def _refuse_missing(missing: NDArray[np.bool_]) -> None:
    if n_missing := np.count_nonzero(missing):
        raise ValueError(f"y has {n_missing} missing value(s) (NaN or None). Drop or fill those rows.")
