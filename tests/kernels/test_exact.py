"""The exact search, which opens only some bins, against searches that try every threshold."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from oracle import as_target, assert_best_gains, assert_same_tree, draw_weights, tree_for
from sklearn import tree as sklearn_tree

from fasttree import Dataset, DecisionTreeClassifier, DecisionTreeRegressor
from fasttree._growth import grower

BOUNDED_CRITERIA = ["gini", "entropy", "squared_error", "poisson"]
A_BIN_PER_VALUE = 65_535


def continuous_table(rng, n_rows, n_columns, missing=0.0):
    """Columns of more values than bins. Part of the signal is in stripes that are narrower than a bin."""
    makers = [
        lambda: rng.standard_normal(n_rows),
        lambda: rng.lognormal(0, 6, n_rows),
        lambda: rng.integers(0, 300 + n_rows // 4, n_rows),
        lambda: 1.7e9 + rng.random(n_rows),
        lambda: rng.standard_normal(n_rows) * (rng.random(n_rows) < 0.6),
        lambda: np.minimum(rng.standard_normal(n_rows), 1),
        lambda: np.where(
            rng.random(n_rows) < 0.02, rng.choice([-np.inf, np.inf], n_rows), rng.random(n_rows)
        ),
        lambda: rng.integers(0, 5, n_rows),
    ]
    X = np.column_stack([makers[rng.integers(len(makers))]() for _ in range(n_columns)]).astype(float)
    ranks = X.argsort(axis=0).argsort(axis=0) / n_rows
    signal = rng.choice([0, 1, 5]) * np.sin(4 * ranks[:, 0]) + rng.choice([0, 2]) * np.sin(999 * ranks[:, -1])
    signal += rng.choice([0.01, 1]) * rng.standard_t(rng.choice([2, 30]), n_rows)
    X[rng.random(X.shape) < missing * (rng.random(n_columns) < 0.7)] = np.nan
    return X, signal


def draw_case(seed, criterion, max_rows):
    rng = np.random.default_rng(seed)
    n_rows = int(260 * (max_rows / 260) ** rng.random())
    X, signal = continuous_table(rng, n_rows, rng.integers(1, 11), rng.choice([0, 0, 0.1, 0.5]))
    n_outputs = 1 if criterion == "gain_ratio" else rng.choice([1, 1, 1, 2])
    y = as_target(rng, signal, criterion, rng.choice([2, 2, 3, 12]), n_outputs)
    return rng, X, y, draw_weights(rng, n_rows, rng.choice(["none", "none", "whole", "real", "spread"]))


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=st.integers(0, 2**32 - 1), criterion=st.sampled_from(BOUNDED_CRITERIA))
def test_every_split_gains_the_most_there_is(isa, seed, criterion):
    rng, X, y, w = draw_case(seed, criterion, 3000)
    model = tree_for(criterion, max_bins=None, max_depth=5, min_samples_leaf=rng.choice([1, 1, 7, 60]))
    assert_best_gains(model.fit(X, y, w), X, y, w)


@settings(max_examples=80)
@given(
    seed=st.integers(0, 2**32 - 1),
    criterion=st.sampled_from([*BOUNDED_CRITERIA, "gain_ratio", "absolute_error"]),
)
def test_the_tree_is_that_of_a_bin_per_value(seed, criterion):
    rng, X, y, w = draw_case(seed, criterion, 6000)
    is_ordered = y.ndim == 1 and (y.dtype.kind == "f" or y.max() == 1) and rng.random() < 0.3
    parameters = {
        "max_depth": rng.choice([None, 3, 9]),
        "max_leaf_nodes": rng.choice([None, None, 150]),
        "max_features": rng.choice([None, None, 0.5]),
        "min_samples_leaf": rng.choice([1, 1, 20]),
        "min_weight_fraction_leaf": rng.choice([0, 0, 0.02]),
        "monotonic_cst": rng.integers(-1, 2, X.shape[1]) if is_ordered else None,
        "splitter": rng.choice(["best", "best", "best", "random"]),
        "random_state": 0,
    }
    exact = tree_for(criterion, max_bins=None, n_jobs=3, **parameters).fit(X, y, w).tree_
    wide = tree_for(criterion, max_bins=A_BIN_PER_VALUE, n_jobs=1, **parameters).fit(X, y, w).tree_
    np.testing.assert_array_equal(exact.feature, wide.feature)
    np.testing.assert_array_equal(exact.n_node_samples, wide.n_node_samples)
    np.testing.assert_array_equal(exact.threshold, wide.threshold)


@settings(max_examples=60)
@given(seed=st.integers(0, 2**32 - 1), criterion=st.sampled_from(BOUNDED_CRITERIA))
def test_intervals_are_those_of_a_bin_per_value(seed, criterion):
    rng, X, y, w = draw_case(seed, criterion, 12_000)
    parameters = {
        "numeric_split": "interval",
        "max_depth": rng.choice([2, 6]),
        "max_features": rng.choice([None, None, 0.5]),
        "min_samples_leaf": rng.choice([1, 1, 20]),
        "min_weight_fraction_leaf": rng.choice([0, 0, 0.02]),
        "random_state": 0,
    }
    exact = tree_for(criterion, max_bins=None, n_jobs=3, **parameters).fit(X, y, w)
    wide = tree_for(criterion, max_bins=A_BIN_PER_VALUE, n_jobs=1, **parameters).fit(X, y, w)
    assert_same_tree(exact.tree_, wide.tree_)


@pytest.mark.parametrize("criterion", BOUNDED_CRITERIA)
@pytest.mark.parametrize("first", [0, 20_010, 20_150, 39_970])
def test_an_interval_that_is_narrower_than_a_bin_is_found(criterion, first):
    X = np.random.default_rng(0).permuted(np.tile(np.arange(40_000.0), (3, 1)), axis=1).T
    is_inside = (first <= X[:, 2]) & (X[:, 2] < first + 30)
    y = 1 + (is_inside | (X[:, 2] % 400 == 200))
    leaves = tree_for(criterion, numeric_split="interval", max_depth=1).fit(X, y).apply(X)
    np.testing.assert_array_equal(leaves == leaves[is_inside][0], is_inside)


def test_rows_that_pair_up_do_not_make_every_interval_a_candidate():
    """All intervals gain nothing, and there are billions. The first wins."""
    x, y = np.arange(100_000.0).repeat(2), np.arange(200_000) % 2
    tree = DecisionTreeClassifier(numeric_split="interval", max_depth=1).fit(x[:, None], y).tree_
    assert tree.n_node_samples.tolist() == [200_000, 2, 199_998]


@pytest.mark.parametrize("weights", ["none", "spread"])
@pytest.mark.parametrize("criterion", BOUNDED_CRITERIA)
def test_bounds_change_nothing_with_sampled_bins_packing_and_threads(criterion, weights):
    rng = np.random.default_rng(5)
    X, signal = continuous_table(rng, 70_000, 9, missing=0.05)
    y, w = as_target(rng, signal, criterion, 3), draw_weights(rng, len(X), weights)
    bounded = tree_for(criterion, max_bins=None, max_depth=8, n_jobs=3).fit(X, y, w)
    grower.OPENS_EVERY_BIN = True
    try:
        opened = tree_for(criterion, max_bins=None, max_depth=8, n_jobs=1).fit(X, y, w)
    finally:
        grower.OPENS_EVERY_BIN = False
    assert_same_tree(bounded.tree_, opened.tree_)
    assert_best_gains(tree_for(criterion, max_bins=None, max_depth=2).fit(X, y, w), X, y, w)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=st.integers(0, 2**32 - 1), criterion=st.sampled_from([*BOUNDED_CRITERIA, "gain_ratio"]))
def test_slices_of_crowded_bins_change_nothing(isa, seed, criterion):
    """With one or two columns, deep nodes have all their rows in a few bins."""
    rng = np.random.default_rng(seed)
    X, signal = continuous_table(rng, 12_000, rng.integers(1, 3), rng.choice([0, 0.2]))
    y = as_target(rng, signal, criterion, rng.choice([2, 2, 3]))
    w = draw_weights(rng, len(X), rng.choice(["none", "none", "whole", "real", "spread"]))
    parameters = {"max_bins": None, "max_depth": 7, "min_samples_leaf": rng.choice([1, 1, 30, 700])}
    with patch.object(grower, "OPENS_EVERY_BIN", True):
        opened = tree_for(criterion, **parameters).fit(X, y, w)
    assert_same_tree(tree_for(criterion, **parameters).fit(X, y, w).tree_, opened.tree_)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_a_cut_hidden_in_a_bin_that_looks_like_the_rest_is_found(criterion):
    x = np.arange(100_000.0)
    y = np.arange(100_000) % 2
    y[50_100:50_140], y[50_140:50_180] = 0, 1
    tree = tree_for(criterion, max_bins=None, max_depth=1, min_samples_leaf=100).fit(x[:, None], y).tree_
    assert abs(tree.threshold[0] - 50_139.5) <= 1


def test_a_column_whose_sample_shows_few_values_is_still_exact():
    rng = np.random.default_rng(6)
    x = np.zeros(400_000)
    x[rng.choice(len(x), 2000, replace=False)] = rng.random(2000)
    y = x > 0.7
    tree = DecisionTreeClassifier(max_bins=None).fit(x[:, None], y).tree_
    assert tree.node_count == 3
    assert tree.threshold[0] == pytest.approx((x[~y].max() + x[y].min()) / 2, rel=1e-15)


def test_an_outlier_leaves_the_bounds_of_other_nodes_sound():
    rng = np.random.default_rng(7)
    X = rng.standard_normal((5000, 3))
    y = X[:, 1] + rng.standard_normal(5000)
    y[X[:, 0].argmax()] = 3e6
    assert_best_gains(DecisionTreeRegressor(max_bins=None, max_depth=5).fit(X, y), X, y)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("n_coarse", [1, 4])
def test_a_dataset_keeps_the_values_that_it_needs(order, n_coarse):
    rng = np.random.default_rng(8)
    X = np.array(rng.standard_normal((2000, 4)), np.float32, order=order)
    X[:, n_coarse:] = np.round(X[:, n_coarse:])
    y = X.sum(axis=1) + rng.standard_normal(2000)
    expected, dataset = DecisionTreeRegressor().fit(X, y).tree_, Dataset(X, y, max_bins=None)
    X[:] = 0
    assert_same_tree(DecisionTreeRegressor().fit(dataset).tree_, expected)


@pytest.mark.parametrize("criterion", [*BOUNDED_CRITERIA, "absolute_error"])
def test_the_tree_is_scikit_learns_where_no_splits_tie(criterion):
    rng = np.random.default_rng(9)
    X = rng.permuted(np.tile(np.arange(20_000.0), (6, 1)), axis=1).T / 64
    signal = np.sin(X[:, 0] / 50) + X[:, 1] / 200 + rng.standard_normal(len(X))
    y, w = as_target(rng, signal, criterion, 3), draw_weights(rng, len(X), "real")
    ours = tree_for(criterion, max_depth=6, min_samples_leaf=30).fit(X, y, w)
    make = getattr(sklearn_tree, type(ours).__name__)
    theirs = make(criterion=criterion, max_depth=6, min_samples_leaf=30).fit(X, y, w).tree_
    for name in ("feature", "threshold", "children_right", "n_node_samples", "impurity", "value"):
        np.testing.assert_allclose(getattr(ours.tree_, name), getattr(theirs, name), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    ("name", "criterion"),
    [
        ("adult", "entropy"),
        ("california_housing", "squared_error"),
        ("connect4", "gini"),
        ("covertype", "gini"),
        ("diabetes130", "gini"),
        ("fashion_mnist", "gini"),
        ("flights_delay", "gini"),
        ("flights_delay_minutes", "squared_error"),
    ],
)
def test_every_node_on_the_public_tables(shared_data, request, name, criterion):
    import pandas as pd

    frame = pd.read_parquet(shared_data / "large" / f"{name}.parquet")
    if not request.config.getoption("--all-rows"):
        frame = frame.sample(min(2000, 150_000 // frame.shape[1]), random_state=0)
    for column in frame.select_dtypes(exclude="number"):
        frame[column] = pd.factorize(frame[column], sort=True)[0]
    y, X = frame.pop("target").to_numpy(), frame.to_numpy(float)
    assert_best_gains(tree_for(criterion, max_bins=None).fit(X, y), X, y)


@pytest.mark.parametrize("min_rows", [1, 40])
@pytest.mark.parametrize("n_classes", [12, 60, 400])
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_many_classes(criterion, n_classes, min_rows):
    rng = np.random.default_rng(n_classes)
    X = rng.standard_normal((3000, 3))
    y = as_target(rng, X[:, 0] + X[:, 1] ** 2 + rng.standard_normal(3000) / 9, criterion, n_classes)
    X[rng.random(X.shape) < [0.1, 0, 0]] = np.nan
    assert_best_gains(tree_for(criterion, max_depth=3, min_samples_leaf=min_rows).fit(X, y), X, y)
