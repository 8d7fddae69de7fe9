import numpy as np
import pytest
from oracle import leaves_of, mixed_table, walk

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_leaves_with_missing_values_and_many_levels(n_jobs):
    rng = np.random.default_rng(0)
    X, y = mixed_table(rng, 40_000, 4, 3, missing=0.2, max_levels=900)
    model = DecisionTreeRegressor(categorical_features=[4, 5, 6], n_jobs=n_jobs).fit(X[:5000], y[:5000])
    numbered = X.copy()
    for j in (4, 5, 6):
        numbers = {level: number for number, level in enumerate(model.categories_[j])}
        numbered[:, j] = [numbers.get(value, np.nan) for value in X[:, j]]
    leaves = leaves_of(model.tree_, numbered)
    assert model.tree_.levels.max() > 256
    np.testing.assert_array_equal(model.apply(X), leaves)
    np.testing.assert_array_equal(model.tree_.apply(numbered), leaves)
    np.testing.assert_array_equal(model.predict(X), model.tree_.value[leaves, 0, 0])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", ">f8"]
)
def test_every_type_and_layout(dtype, order):
    rng = np.random.default_rng(1)
    X = np.asarray(rng.integers(-100, 100, (700, 5)) % (2 if dtype == "?" else 1000), order=order).astype(
        dtype
    )
    y = rng.integers(0, 3, 700)
    model = DecisionTreeClassifier().fit(X, y)
    expected = DecisionTreeClassifier().fit(X.astype(float), y).tree_
    np.testing.assert_array_equal(model.tree_.threshold, expected.threshold)
    np.testing.assert_array_equal(model.apply(X[::-2]), leaves_of(expected, X[::-2]))


def test_decision_path():
    X, y = mixed_table(np.random.default_rng(2), 300, 5, missing=0.3)
    model = DecisionTreeRegressor().fit(X, y)
    expected = np.zeros((300, model.tree_.node_count), int)
    for node, _, rows in walk(model.tree_, X):
        expected[rows, node] = 1
    np.testing.assert_array_equal(model.decision_path(X).toarray(), expected)
    assert model.decision_path(X[:0]).shape == (0, model.tree_.node_count)
