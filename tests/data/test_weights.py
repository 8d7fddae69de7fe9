import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.utils import compute_sample_weight

from fasttree._data.targets import encode_labels
from fasttree._data.weights import class_weights, read_weights


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series])
def test_weights_are_a_private_copy(container):
    given = container([1.0, 0.0, 2.5])
    weights = read_weights(given, 3)
    assert weights.tolist() == [1, 0, 2.5]
    weights *= 2
    assert list(given) == [1, 0, 2.5]


def test_a_scalar_weighs_every_row():
    assert read_weights(None, 2) is None
    assert_array_equal(read_weights(3, 2), np.array([3.0, 3.0]), strict=True)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([3, -1], "1 negative"),
        (-1, "2 negative"),
        ([1, np.nan], "1 missing"),
        ([np.inf, -np.inf], "2 infinite"),
        ([0, 0], "zero for every row"),
        ([1e308, 1e308], "too large"),
        ([1, 1, 1], "3 values, but X has 2 rows"),
        (np.ones((2, 2)), "1d array"),
        (["a", "b"], "text"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(ValueError, match=f"sample_weight.*{message}"):
        read_weights(weights, 2)


@pytest.mark.parametrize(
    ("y", "class_weight"),
    [
        ([0, 0, 0, 1, 2], "balanced"),
        ([0, 1, 2], {}),
        ([0.0, 1.0, 2.0], {1: 5}),
        ([True, False], {0: 2, 1: 0}),
        (["a", "b"], {"a": 2, "b": 3, "absent": 4}),
    ],
)
def test_class_weights_agree_with_scikit_learn(y, class_weight):
    classes, codes = encode_labels(y)
    weights = class_weights(class_weight, classes, np.bincount(codes))
    assert_array_equal(weights[codes], compute_sample_weight(class_weight, y), strict=True)


@pytest.mark.parametrize(
    ("class_weight", "message"),
    [
        ("even", "must be None, 'balanced' or a dict"),
        ({0: 1, "1": 2}, r"The classes, \[1\], are not in class_weight"),
        ({0: -1}, "class_weight has 1 negative"),
        ({0: 0, 1: 0}, "class_weight is zero"),
    ],
)
def test_bad_class_weights_are_refused(class_weight, message):
    with pytest.raises(ValueError, match=message):
        class_weights(class_weight, np.array([0, 1]), np.ones(2))
