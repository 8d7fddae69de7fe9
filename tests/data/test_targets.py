from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal

from fasttree._data.targets import encode_labels, read_values

CONTAINERS = [
    list,
    np.array,
    lambda values: np.array(values)[:, None],
    pd.Series,
    pd.Categorical,
    lambda values: pd.Series(values, dtype="category"),
    pd.DataFrame,
    pl.Series,
    pl.DataFrame,
    pa.array,
    lambda values: pa.table({"y": values}),
]


def assert_like_unique(y):
    classes, codes = encode_labels(y)
    labels = y.to_numpy() if isinstance(y, pl.Series) else np.asarray(y)
    expected_classes, expected_codes = np.unique(labels.ravel(), return_inverse=True)
    assert_array_equal(classes, expected_classes, strict=True)
    assert_array_equal(codes, expected_codes.astype(np.int32), strict=True)
    assert codes.flags.c_contiguous


@pytest.mark.parametrize("container", CONTAINERS[:-1])
@pytest.mark.parametrize("labels", [[3, -1, 3], [True, False], [2.0, 1e10], [1.0, -1.0], ["b", "a", "ccc"]])
@pytest.mark.parametrize("repeats", [1, 3000])
def test_labels_are_encoded_like_unique(container, labels, repeats):
    assert_like_unique(container(labels * repeats))


@given(
    arrays.arrays(arrays.integer_dtypes(endianness="=") | arrays.unsigned_integer_dtypes(endianness="="), 5)
)
def test_integers_of_any_size(y):
    assert_like_unique(y)


@given(st.integers(0, 9999), st.integers(1, 299))
def test_a_class_of_one_row_is_found(row, label):
    y = np.resize([0, label + 1], 10_000)
    y[row] = label
    assert_like_unique(y)


@pytest.mark.parametrize(
    "y",
    [
        np.array(["b", "a"], "T"),
        np.array([2, 1], "M8[D]"),
        np.array([2**64 - 1, 2**64 - 3], np.uint64),
        np.array([2, 1], np.float32),
        [2**60 + 1, 2**60],
    ],
)
def test_classes_keep_the_type_of_the_labels(y):
    assert_like_unique(y)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("label", [1, 1.0, True, "a"])
def test_missing_labels_are_counted(container, label):
    with pytest.raises(ValueError, match="y has 2 missing"):
        encode_labels(container([label, None, None]))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0.5, 1], "Unknown label type: continuous.*DecisionTreeRegressor"),
        ([1] * 5000 + [0.5], "Unknown label type: continuous"),
        (["a", 1], "Unknown label type: y mixes"),
        ([b"a"], "Unknown label type: y holds bytes"),
        (["a", np.nan], "1 missing"),
    ],
)
def test_bad_labels_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        encode_labels(y)


@pytest.mark.parametrize("read", [encode_labels, read_values])
@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "requires y to be passed, but the target y is None"),
        (3, "y should be a 1d array"),
        (np.ones((3, 2)), "1d array"),
        (pl.DataFrame({"a": [1], "b": [1]}), "1d array"),
        ([1, np.nan, np.nan], "y has 2 missing"),
        ([None], "y has 1 missing"),
        ([1, -np.inf], "y has 1 infinite"),
        ([1j], "Complex data not supported"),
    ],
)
def test_bad_targets_are_refused(read, y, message):
    with pytest.raises(ValueError, match=message):
        read(y)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("numbers", [[2, -1], [0.1, 1e150], [True, False], [Decimal("0.3"), Decimal("1.0")]])
def test_values_become_float64(container, numbers):
    values = read_values(container(numbers))
    assert_array_equal(values, np.array(numbers, np.float64), strict=True)
    assert values.flags.c_contiguous


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0, -1e151], "1 value.* beyond"),
        (["1.5"], "text such as '1.5'"),
        (np.ones(1, "M8[D]"), "holds dates"),
    ],
)
def test_bad_values_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        read_values(y)
