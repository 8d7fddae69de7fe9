"""Every split against brute force, by every method and instruction set."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from oracle import (
    as_classes,
    assert_optimal,
    candidate_sides,
    codes_of,
    draw_weights,
    gains_of,
    goes_left,
    mixed_table,
    tree_for,
)

from fasttree import Dataset, DecisionTreeClassifier, DecisionTreeRegressor

CRITERIA = ["gini", "entropy", "squared_error"]


def model_and_target(criterion, signal, n_classes, **parameters):
    if criterion == "squared_error":
        return DecisionTreeRegressor(**parameters), signal
    return DecisionTreeClassifier(criterion=criterion, **parameters), as_classes(signal, n_classes)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    seed=st.integers(0, 2**32 - 1),
    criterion=st.sampled_from(CRITERIA),
    weights=st.sampled_from(["none", "none", "whole", "real", "spread"]),
    categorical_split=st.sampled_from(["subset", "one_vs_rest"]),
)
def test_random_tables(isa, search_method, seed, criterion, weights, categorical_split):
    rng = np.random.default_rng(seed)
    n_rows, n_numeric, n_categorical = rng.integers(2, 70), rng.integers(1, 11), rng.integers(0, 3)
    X, signal = mixed_table(rng, n_rows, n_numeric, n_categorical, missing=rng.choice([0, 0.1, 0.6]))
    model, y = model_and_target(
        criterion,
        signal,
        rng.integers(2, 6),
        categorical_features=list(range(n_numeric, X.shape[1])),
        categorical_split=categorical_split,
        category_penalty=0,
        max_depth=rng.choice([None, 3]),
        min_samples_leaf=rng.choice([1, 1, 3]),
        min_samples_split=rng.choice([2, 9]),
        min_weight_fraction_leaf=rng.choice([0, 0, 0.07]),
        min_impurity_decrease=rng.choice([0, 0, 0.0123]),
    )
    w = draw_weights(rng, n_rows, weights)
    assert_optimal(model.fit(X, y, w), X, y, w)


@pytest.mark.parametrize("weights", ["none", "real"])
@pytest.mark.parametrize(
    ("criterion", "n_classes"), [("gini", 2), ("gini", 7), ("entropy", 3), ("squared_error", 0)]
)
def test_columns_with_more_values_than_a_byte(search_method, criterion, n_classes, weights):
    rng = np.random.default_rng(1)
    X, signal = mixed_table(rng, 700, 3, missing=0.1)
    X = np.column_stack(
        [X, signal + 3 * rng.standard_normal(700), np.where(signal > 1, np.nan, rng.random(700))]
    )
    model, y = model_and_target(criterion, signal, n_classes, max_depth=4, max_bins=1000)
    w = draw_weights(rng, 700, weights)
    assert_optimal(model.fit(X, y, w), X, y, w)


@pytest.mark.parametrize("weights", ["none", "spread"])
@pytest.mark.parametrize(("criterion", "n_classes"), [("gini", 2), ("entropy", 5), ("squared_error", 0)])
def test_binned_trees_with_subtraction_packing_and_threads(criterion, n_classes, weights):
    rng = np.random.default_rng(2)
    X, signal = mixed_table(rng, 20_000, 7, 2, missing=0.1, max_levels=4)
    dataset = Dataset(X, max_bins=8, categorical_features=[7, 8])
    model, y = model_and_target(criterion, signal, n_classes, max_depth=7, n_jobs=3)
    w = draw_weights(rng, len(X), weights)
    assert_optimal(model.fit(dataset, y, w), X, y, w, binned=codes_of(dataset))


@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_branch_far_lighter_than_its_parent_keeps_its_precision(criterion):
    rng = np.random.default_rng(3)
    X = rng.integers(0, 12, (4000, 3)).astype(float)
    heavy = X[:, 0] < 4
    model, y = model_and_target(criterion, np.sin(X[:, 1]) + rng.standard_normal(4000), 2, max_depth=4)
    if criterion == "squared_error":
        y, w = np.where(heavy, 1e12, y * 1e-3), None
    else:
        y, w = np.where(heavy, 2 + X[:, 0] % 2, y), np.where(heavy, 1.0, 1e-9 * (1 + rng.random(4000)))
    assert_optimal(model.fit(X, y, w), X, y, w)


def test_float64_decides_between_cuts_that_float32_cannot_tell_apart():
    y = np.arange(2_000_000) % 2
    almost, best = y.copy(), y.copy()
    almost[:200_002:2], best[:200_000:2] = 1, 1
    X = np.column_stack([almost, best]).astype(np.uint8)
    for criterion in ("gini", "entropy"):
        assert DecisionTreeClassifier(criterion=criterion, max_depth=1).fit(X, y).tree_.feature[0] == 1


@pytest.mark.parametrize(("criterion", "n_classes"), [("gini", 2), ("entropy", 2), ("squared_error", 0)])
def test_subsets_of_many_levels_are_exact_for_two_classes_and_regression(criterion, n_classes):
    rng = np.random.default_rng(4)
    x = rng.integers(0, 13, 150).astype(float)
    model, y = model_and_target(
        criterion, np.sin(5 * x) + rng.standard_normal(150), n_classes, categorical_features=[0], max_depth=2
    )
    x[rng.random(150) < 0.1] = np.nan
    assert_optimal(model.set_params(category_penalty=0).fit(x[:, None], y), x[:, None], y)


@pytest.mark.parametrize("seed", range(8))
def test_the_search_for_many_classes_beats_single_levels_and_nears_the_best(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 12, 300).astype(float)
    y = np.where(rng.random(300) < 0.4, rng.integers(0, 5, 12)[x.astype(int)], rng.integers(0, 5, 300))
    model = DecisionTreeClassifier(max_depth=1, categorical_features=[0], category_penalty=0)
    tree = model.fit(x[:, None], y).tree_
    found, single, best = (
        gains_of(sides, y, np.ones(300), "gini").max()
        for sides in (
            goes_left(tree, 0, x)[None],
            candidate_sides(x, "one_vs_rest"),
            candidate_sides(x, "subset"),
        )
    )
    assert found >= single - 1e-12
    assert found >= 0.98 * best


@pytest.mark.parametrize("criterion", ["squared_error", "poisson"])
@pytest.mark.parametrize("weight", [1e-17, 1e-25, 1e-60])
@pytest.mark.parametrize("first", [0, 1])
def test_the_first_column_wins_a_tie_however_little_a_row_weighs(
    isa, search_method, criterion, weight, first
):
    X = np.array([[first, 1 - first], [1 - first, first]])
    assert tree_for(criterion).fit(X, [1.3, 2.7], [1.1, weight]).tree_.feature[0] == 0
