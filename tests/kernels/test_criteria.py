"""Absolute error, Poisson deviance, gain ratio and several outputs, against brute force and scikit-learn."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from oracle import (
    as_target,
    assert_optimal,
    codes_of,
    draw_weights,
    gains_of,
    goes_left,
    median,
    mixed_table,
    tree_for,
)
from sklearn import tree as sklearn_tree

from fasttree import Dataset, DecisionTreeRegressor

CASES = [("absolute_error", 1), ("poisson", 1)]
CASES += [(criterion, 3) for criterion in ("gini", "entropy", "squared_error", "absolute_error", "poisson")]


@settings(max_examples=35, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    seed=st.integers(0, 2**32 - 1),
    case=st.sampled_from([*CASES, ("gain_ratio", 1), ("gain_ratio", 1)]),
    weights=st.sampled_from(["none", "none", "whole", "real", "spread"]),
)
def test_random_tables(isa, search_method, seed, case, weights):
    rng, (criterion, n_outputs) = np.random.default_rng(seed), case
    n_rows, n_numeric, n_categorical = rng.integers(2, 50), rng.integers(1, 10), rng.integers(0, 3)
    X, signal = mixed_table(rng, n_rows, n_numeric, n_categorical, missing=rng.choice([0, 0.1, 0.6]))
    y = as_target(rng, np.round(signal, rng.choice([0, 9])), criterion, 2, n_outputs)
    model = tree_for(
        criterion,
        categorical_features=list(range(n_numeric, X.shape[1])),
        categorical_split="one_vs_rest" if criterion == "absolute_error" or rng.integers(2) else "subset",
        category_penalty=0,
        max_depth=rng.choice([None, 3]),
        min_samples_leaf=rng.choice([1, 1, 3]),
        min_weight_fraction_leaf=rng.choice([0, 0, 0.07]),
        min_impurity_decrease=0 if criterion == "gain_ratio" else rng.choice([0, 0, 0.0123]),
    )
    w = draw_weights(rng, n_rows, weights)
    assert_optimal(model.fit(X, y, w), X, y, w)


@pytest.mark.parametrize(("criterion", "n_outputs"), [*CASES, ("gain_ratio", 1)])
def test_binned_trees(criterion, n_outputs):
    rng = np.random.default_rng(1)
    X, signal = mixed_table(rng, 400 if criterion == "absolute_error" else 9000, 9, missing=0.1)
    dataset, y = Dataset(X, max_bins=6), as_target(rng, signal, criterion, 2, n_outputs)
    model = tree_for(criterion, max_depth=4, n_jobs=2).fit(dataset, y)
    assert_optimal(model, X, y, binned=codes_of(dataset))


@pytest.mark.parametrize(("criterion", "n_outputs"), CASES)
def test_the_tree_is_scikit_learns(criterion, n_outputs):
    rng = np.random.default_rng(2)
    X = rng.integers(0, 1000, (1500, 4)).astype(float)
    y = as_target(
        rng, np.sin(X[:, 0] / 200) + X[:, 1] / 500 + rng.standard_normal(1500), criterion, 2, n_outputs
    )
    X[rng.random(X.shape) < 0.1] = np.nan
    w = draw_weights(rng, len(X), "real")
    ours = tree_for(criterion, max_depth=4, min_samples_leaf=25).fit(X, y, w)
    make = getattr(sklearn_tree, type(ours).__name__)
    theirs = make(criterion=criterion, max_depth=4, min_samples_leaf=25)
    if not fits_missing(theirs):
        pytest.skip("this scikit-learn takes no missing values here")
    theirs.fit(X, y, w)
    for name in ("feature", "threshold", "n_node_samples", "n_classes", "impurity", "value"):
        np.testing.assert_allclose(getattr(ours.tree_, name), getattr(theirs.tree_, name), rtol=1e-9)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-9)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, rtol=1e-9)


def fits_missing(model):
    try:
        model.fit([[0.0], [np.nan]], [1, 2])
    except ValueError:
        return False
    return True


@pytest.mark.parametrize("seed", range(5))
def test_absolute_error_tries_every_cut_of_the_levels_by_median(seed):
    rng = np.random.default_rng(seed)
    x, w = rng.integers(0, 15, 200).astype(float), draw_weights(rng, 200, "real")
    y = np.sin(5 * x) + rng.standard_cauchy(200)
    model = DecisionTreeRegressor(criterion="absolute_error", max_depth=1, categorical_features=[0])
    left = goes_left(model.set_params(category_penalty=0).fit(x[:, None], y, w).tree_, 0, x)
    medians = np.array([median(y[x == level], w[x == level]) for level in x])
    best = gains_of(medians <= np.unique(medians)[:, None], y, w, "absolute_error").max()
    assert gains_of(left[None], y, w, "absolute_error")[0] == pytest.approx(best)


def test_equal_weights_that_halve_exactly_give_the_midpoint():
    model = DecisionTreeRegressor(criterion="absolute_error").fit(
        np.zeros((10, 1)), range(10), np.full(10, 0.1)
    )
    assert model.predict([[0]]) == [4.5]


@pytest.mark.parametrize("criterion", ["absolute_error", "poisson"])
@pytest.mark.parametrize(("base", "step"), [(1e9, 1), (1e-9, 1e-9), (1e140, 1e140)])
def test_a_step_is_found_at_any_scale(criterion, base, step):
    x = np.arange(200.0)
    tree = DecisionTreeRegressor(criterion=criterion).fit(x[:, None], base + step * (x >= 70)).tree_
    assert tree.threshold.tolist() == [69.5, -2, -2]
    assert tree.impurity[0] > 0 and not tree.impurity[1:].any()


def test_poisson_never_predicts_zero():
    rng = np.random.default_rng(3)
    X = rng.standard_normal((3000, 3))
    model = DecisionTreeRegressor(criterion="poisson").fit(X, rng.poisson(0.3, 3000) * (X[:, 0] > 0))
    assert model.tree_.node_count > 500
    assert model.tree_.value.min() > 0


@pytest.mark.parametrize(
    ("y", "w", "message"),
    [([1, -1], None, "1 negative"), ([0, 0], None, "not positive"), ([0, 1], [1, 0], "not positive")],
)
def test_poisson_refuses_targets_without_a_rate(y, w, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeRegressor(criterion="poisson").fit([[0], [1]], y, w)


@pytest.mark.parametrize("numeric_split", ["threshold", "interval", "multiway"])
@pytest.mark.parametrize("categorical_features", [[], [0]])
def test_gain_ratio_leaves_min_impurity_decrease_to_the_gain(numeric_split, categorical_features):
    X, y = np.c_[[0] * 10 + [1] * 30], np.array([0] * 15 + [1] * 25)
    gain = gains_of(X.T == 0, y, np.ones(40), "entropy")[0] / 40
    model = tree_for("gain_ratio", numeric_split=numeric_split, categorical_features=categorical_features)
    for factor, n_leaves in [(0.999, 2), (1.001, 1)]:
        assert model.set_params(min_impurity_decrease=gain * factor).fit(X, y).get_n_leaves() == n_leaves


def test_one_huge_count_does_not_stop_a_poisson_tree():
    X = np.random.default_rng(0).random((3000, 1))
    y = np.append(1e15, 2 + 2 * (X[1:, 0] > 0.5))
    np.testing.assert_allclose(tree_for("poisson").fit(X, y).predict(X), y)
