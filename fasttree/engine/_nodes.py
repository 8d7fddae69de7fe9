"""The steps of growing one node: count its rows, find its split, and divide them."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fasttree.engine._arguments import (
    Rows,
    RowTargets,
    as_typed_array,
    check_output,
    read_count,
    read_feature,
    read_features,
    read_leaf_weight,
    read_node_rows,
    read_row_weights,
    read_target,
)
from fasttree.engine._bins import Codes, as_bins


@dataclass(frozen=True, eq=False, kw_only=True)
class Split:
    feature: int
    score: float  # The fall in impurity for each unit of weight, or the gain ratio.
    threshold: float  # `x <= threshold` goes left. NaN for a categorical column.
    code: int | None  # The last bin that goes left. None for a categorical column.
    missing_left: bool  # If the rows have no missing value, it names the larger side.
    n_left: int  # How many of the rows that have weight go left.
    goes_left: NDArray[np.bool_] = field(repr=False)  # For each code, as `partition` takes it.


def histogram(
    codes: Codes,
    y: ArrayLike | None = None,
    *,
    rows: Rows | None = None,
    features: Rows | None = None,
    sample_weight: ArrayLike | None = None,
    n_classes: int | None = None,
    out: NDArray[np.float64] | None = None,
) -> NDArray[np.float64]:
    """Sums over the rows that have each code, as float64 [feature, code, channel].

    For classes, a channel is a class's weight. For numbers, the first is the weight, and then come the
    weighted sums of `y`'s columns. Without `y` there is only the weight. Unless weighted, a row weighs 1.

    Parameters
    ----------
    codes : Bins, Dataset, or matrix of integer codes
        A matrix goes through `Bins.from_codes` at every call.
    y : array with an entry for each of the table's rows, optional
        Integers or booleans are class numbers. Floats, in one column or several, are numbers.
    rows, features : numbers, a mask or a slice, optional
        The default is all. Rows may come in any order, and count as often as they are listed.
    sample_weight : vector with an entry for each of the table's rows, optional
    n_classes : int, optional
        The default is one more than the highest label, which takes a pass over all of `y`.
    out : C-contiguous float64 array, optional
        It is overwritten and returned. It may not overlap another argument.
    """
    bins = as_bins(codes)
    n_rows, n_features = bins.shape
    if y is not None:
        target = read_target(n_rows, y, None, n_classes, sample_weight)
    elif n_classes is None:
        target = RowTargets(None, 1, read_row_weights(sample_weight, n_rows), "gini")
    else:
        raise ValueError("n_classes is given, but y is not.")
    listed = read_features(features, n_features)
    shape = (n_features if listed is None else len(listed), bins.n_codes, target.n_channels)
    if out is None:
        out = np.empty(shape)
    else:
        check_output(
            "out", out, np.float64, shape, y=y, sample_weight=sample_weight, rows=rows, features=features
        )
    bins._handle.histogram(target, read_node_rows(rows, n_rows), listed, out)
    return out


def best_split(
    codes: Codes,
    y: ArrayLike,
    *,
    criterion: str | None = None,
    rows: Rows | None = None,
    features: Rows | None = None,
    sample_weight: ArrayLike | None = None,
    n_classes: int | None = None,
    min_samples_leaf: int = 1,
    min_weight_leaf: float = 0.0,
) -> Split | None:
    """The two-way split that a tree would make of these rows, or None if they are pure or allow none.

    `criterion` is any of the estimators'. The default is "gini" for classes and "squared_error" for floats.
    Each side must have `min_samples_leaf` rows and weigh `min_weight_leaf`. The rest is as for `histogram`.
    """
    bins = as_bins(codes)
    target = read_target(bins.shape[0], y, criterion, n_classes, sample_weight)
    listed = read_features(features, bins.shape[1])
    limits = read_count("min_samples_leaf", min_samples_leaf, 1), read_leaf_weight(min_weight_leaf)
    goes_left = np.empty(bins.n_codes, np.bool_)
    found = bins._handle.best_split(target, read_node_rows(rows, bins.shape[0]), listed, *limits, goes_left)
    if found["feature"] < 0:
        return None
    found.update(code=None if found["code"] < 0 else found["code"], missing_left=bool(found["missing_left"]))
    return Split(**found, goes_left=goes_left)


def partition(
    codes: Codes,
    feature: int,
    goes_left: ArrayLike,
    *,
    rows: Rows | None = None,
    out: NDArray[np.int64] | None = None,
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The rows that go left and those that go right, each in the order given.

    `goes_left` has a boolean for each of the feature's codes, and any more are ignored. The results are views
    of `out`, an int64 array as long as the rows. It may be `rows` itself.
    """
    bins = as_bins(codes)
    feature = read_feature(feature, bins.shape[1])
    flags = as_typed_array("goes_left", goes_left, "b", "booleans")
    n_codes = bins.n_bins[feature] + bins._binned.has_missing[feature]
    if flags.ndim != 1 or len(flags) < n_codes:
        raise ValueError(
            f"goes_left needs a flag for each of {n_codes} codes, but its shape is {flags.shape}."
        )
    listed = read_node_rows(rows, bins.shape[0])
    n_rows = bins.shape[0] if listed is None else len(listed)
    if out is None:
        out = np.empty(n_rows, np.int64)
    else:
        others = None if _is_same_memory(out, rows) else rows
        check_output("out", out, np.int64, (n_rows,), codes=codes, goes_left=goes_left, rows=others)
    n_left = bins._handle.partition(listed, feature, np.ascontiguousarray(flags), out)
    return out[:n_left], out[n_left:]


def _is_same_memory(one: object, other: object) -> bool:
    """As two equal slices of one array are."""
    if not (isinstance(one, np.ndarray) and isinstance(other, np.ndarray)):
        return False
    return one.__array_interface__ == other.__array_interface__
