"""Intervals, equal widths, bands and a branch per level, against brute force."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import (
    as_target,
    assert_prediction,
    assert_same_tree,
    children_taken,
    draw_weights,
    gains_of,
    leaves_of,
    mixed_table,
    tree_for,
    walk,
)
from partitions import banded, by_equal_width, by_value, interval_sides, score_of, support_for

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor

CRITERIA = ["gini", "entropy", "gain_ratio", "squared_error", "poisson"]
SHAPES = ["threshold", "interval", "equal_width", "multiway"]
AWKWARD_PAIRS = [[1e-9, 5e-8], [1e308, 1.7e308], [-1.7e308, 1.7e308], [1, np.nextafter(1, 2)], [0, 5e-324]]
AWKWARD_PAIRS += [[1, np.inf], [-np.inf, 1], [-np.inf, np.inf], [7, np.nan]]
cases = given(seed=st.integers(0, 2**32 - 1), criterion=st.sampled_from(CRITERIA))


def draw_case(seed, criterion, n_rows, n_numeric, n_categorical=0):
    rng = np.random.default_rng(seed)
    X, signal = mixed_table(rng, n_rows, n_numeric, n_categorical, rng.choice([0, 0.2]))
    y = as_target(rng, signal, criterion, rng.choice([2, 2, 4]))
    return rng, X, y, draw_weights(rng, n_rows, rng.choice(["none", "none", "whole", "real"]))


def assert_best_everywhere(model, X, y, w, best_in_column):
    tree, w = model.tree_, np.ones(len(y)) if w is None else w
    np.testing.assert_array_equal(model.apply(X), leaves_of(tree, X))
    for node, depth, rows in walk(tree, X):
        assert tree.n_node_samples[node] == len(rows) >= model.min_samples_leaf
        assert_prediction(model, node, y[rows], w[rows])
        if depth == model.max_depth or (y[rows] == y[rows[0]]).all():
            assert tree.children(node) == []
            continue
        best = max(best_in_column(j, X[rows, j], y[rows], w[rows]) for j in range(X.shape[1]))
        if tree.children(node):
            partition = children_taken(tree, node, X[rows, tree.feature[node]])
            assert score_of(partition, y[rows], w[rows], model.criterion) == pytest.approx(best, abs=1e-9)
        else:
            assert best == -np.inf


@settings(max_examples=60)
@cases
def test_the_interval_is_the_best_of_all(seed, criterion):
    rng, X, y, w = draw_case(seed, criterion, 20 + seed % 80, 3)
    min_rows = rng.choice([1, 1, 6])
    model = tree_for(criterion, numeric_split="interval", max_depth=3, min_samples_leaf=min_rows).fit(X, y, w)

    def best(j, x, y, w):
        return gains_of(interval_sides(x), y, w, criterion, min_rows).max(initial=-np.inf)

    assert_best_everywhere(model, X, y, w, best)


@settings(max_examples=40)
@cases
def test_bounds_lose_no_interval_among_many_values(seed, criterion):
    rng = np.random.default_rng(seed)
    x = rng.permutation(700)
    signal = rng.choice([0, 0.5, 3]) * np.sin(x / rng.choice([3, 30, 200])) + rng.standard_normal(700)
    y, w = as_target(rng, signal, criterion, rng.choice([2, 5])), rng.random(700) + 0.1
    model = tree_for(criterion, numeric_split="interval", max_depth=1).fit(x[:, None], y, w)

    sums = (y[:, None] if criterion in ("squared_error", "poisson") else y[:, None] == np.unique(y)) * w[
        :, None
    ]
    before = np.vstack([np.zeros(sums.shape[1] + 1), np.column_stack([sums, w])[x.argsort()].cumsum(axis=0)])
    low, high = np.triu_indices(700, 1)

    def term(side):
        if criterion in ("gini", "squared_error"):
            return (side[..., :-1] ** 2).sum(axis=-1) / side[..., -1]
        return (side[..., :-1] * np.log(np.maximum(side[..., :-1] / side[..., -1:], 1e-300))).sum(axis=-1)

    inside = before[high] - before[low]
    outside = before[-1] - inside
    scores = term(inside) + term(outside) - term(before[-1])
    if criterion == "gain_ratio":
        scores /= -sum(side[:, -1] * np.log(side[:, -1] / w.sum()) for side in (inside, outside))
    if criterion == "poisson":
        scores[np.minimum(inside[:, 0], outside[:, 0]) < 1e-9] = -np.inf
    best = scores.argmax()
    expected = score_of((low[best] <= x) & (x < high[best]), y, w, criterion)
    assert score_of(model.apply(x[:, None]), y, w, criterion) == pytest.approx(expected, rel=1e-9)


@settings(max_examples=60)
@given(seed=st.integers(0, 2**32 - 1), criterion=st.sampled_from(CRITERIA[:-1]))
def test_a_branch_for_each_level_or_equal_width(seed, criterion):
    rng, X, y, w = draw_case(seed, criterion, 30 + seed % 700, 3, 2)
    n_parts = rng.integers(2, 12)
    model = tree_for(criterion, numeric_split="equal_width", categorical_split="multiway", max_depth=3)
    model.set_params(max_branches=n_parts, categorical_features=[3, 4], category_penalty=0).fit(X, y, w)

    def best(j, x, y, w):
        return score_of(by_value(x) if j >= 3 else by_equal_width(x, n_parts), y, w, criterion)

    assert_best_everywhere(model, X, y, w, best)


@settings(max_examples=150)
@cases
def test_bands_are_the_best_of_their_number_and_that_has_the_most_support(seed, criterion):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 8, 120)
    y = as_target(
        rng, rng.choice([0.5, 3]) * rng.standard_normal(8)[x] + rng.standard_normal(120), criterion, 3
    )
    x = np.where(rng.random(120) < rng.choice([0, 0.15]), np.nan, x)
    w, min_rows = rng.random(120) + 0.1, rng.choice([1, 20])
    model = tree_for(
        criterion, numeric_split="multiway", max_branches=4, max_depth=1, min_samples_leaf=min_rows
    )
    found = model.fit(x[:, None], y, w).apply(x[:, None])

    def gain(partition):
        return score_of(partition, y, w, "entropy" if criterion == "gain_ratio" else criterion, min_rows)

    plans = [max(banded(x, n_branches), key=gain) for n_branches in (2, 3, 4)]
    expected = max((p for p in plans if gain(p) > -np.inf), key=lambda p: support_for(p, y, w, criterion))
    assert model.get_n_leaves() == len(np.unique(expected))
    assert gain(found) == pytest.approx(gain(expected), rel=1e-9)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(
    ("n_rows", "max_bins"), [(6, None), (90, 255), (5000, None), (5000, 255), (300_000, 255)]
)
@pytest.mark.parametrize("labels", [[1, 2, 1], [1, 2, 3], [1, 100, 101]])
def test_three_clean_bands_give_three_branches(criterion, n_rows, max_bins, labels):
    is_exact = max_bins is None or n_rows < max_bins
    if not is_exact and labels[1] == 100:  # There, the bin that holds the large step would be a band.
        labels = [1, 5, 7]
    x = np.random.default_rng(0).permutation(n_rows)[:, None] + 0.5
    y = np.take(labels, (x[:, 0] * 3 // n_rows).astype(int))
    tree = tree_for(criterion, numeric_split="multiway", max_bins=max_bins).fit(x, y).tree_
    cuts = tree.branches.upper[tree.children(0)]
    assert cuts == pytest.approx([n_rows / 3, n_rows * 2 / 3, np.inf], abs=0.5 if is_exact else n_rows / 100)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_noise_earns_no_extra_branch(criterion):
    rng = np.random.default_rng(0)
    X = rng.random((4000, 1))
    y = as_target(rng, 2 * (X[:, 0] > 0.4) + rng.standard_normal(4000), criterion)
    assert tree_for(criterion, numeric_split="multiway", max_depth=1).fit(X, y).get_n_leaves() == 2


@settings(max_examples=150)
@given(seed=st.integers(0, 2**32 - 1), criterion=st.sampled_from(CRITERIA), shape=st.sampled_from(SHAPES))
def test_limits_hold_and_training_rows_go_where_they_went(seed, criterion, shape):
    rng, X, y, w = draw_case(seed, criterion, 10 + seed % 1500, 4, 2)
    X[rng.random(len(X)) < 0.02, 0] = rng.choice([-np.inf, np.inf, 1.7e308, -1.7e308])
    if criterion != "gain_ratio" and rng.random() < 0.2:
        y = np.column_stack([y, y[::-1]])
    model = tree_for(
        criterion,
        numeric_split=shape,
        categorical_split="multiway" if shape == "threshold" else rng.choice(["subset", "multiway"]),
        categorical_features=[4, 5],
        max_branches=rng.choice([2, 3, 10, 300]),
        max_bins=rng.choice([None, 7, 255, 1000]),
        min_samples_leaf=rng.choice([1, 9]),
        min_weight_fraction_leaf=rng.choice([0, 0.03]),
        max_leaf_nodes=rng.choice([None, 2, 13]),
        max_features=rng.choice([None, 2]),
        splitter=rng.choice(["best", "random"]),
        random_state=0,
    )
    tree = model.fit(X, y, w).tree_
    np.testing.assert_array_equal(model.apply(X), leaves_of(tree, X))
    np.testing.assert_array_equal(model.decision_path(X).sum(axis=0).A1, tree.n_node_samples)
    weights = tree.weighted_n_node_samples
    assert tree.n_node_samples.min() >= model.min_samples_leaf
    assert weights.min() >= model.min_weight_fraction_leaf * weights[0] * (1 - 1e-9)
    assert tree.n_leaves <= (model.max_leaf_nodes or len(X))
    assert criterion != "poisson" or y.ndim == 2 or tree.value.min() > 0
    for node in np.flatnonzero((tree.feature >= 0) & (tree.feature < 4)):
        most = {"equal_width": model.max_branches + 1, "multiway": model.max_branches}.get(shape, 2)
        assert len(tree.children(node)) <= most


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("criterion", ["gain_ratio", "squared_error"])
def test_threads_and_growth_order_change_nothing(shape, criterion):
    _, X, y, w = draw_case(1, criterion, 40_000, 9, 3)
    model = tree_for(criterion, numeric_split=shape, categorical_split="multiway", max_depth=3, n_jobs=1)
    one = model.set_params(categorical_features=[9, 10, 11]).fit(X, y, w).tree_
    assert_same_tree(one, model.set_params(n_jobs=3).fit(X, y, w).tree_)
    assert_same_tree(one, model.set_params(max_leaf_nodes=10**6).fit(X, y, w).tree_)


@pytest.mark.parametrize("shape", SHAPES[1:])
@pytest.mark.parametrize("max_branches", [2, 10])
@pytest.mark.parametrize("x", AWKWARD_PAIRS)
def test_any_two_values_are_separated(shape, max_branches, x):
    model = DecisionTreeClassifier(numeric_split=shape, max_branches=max_branches)
    assert model.fit(np.c_[x], [0, 1]).predict(np.c_[x]).tolist() == [0, 1]


def test_small_levels_share_a_branch():
    X, y = np.c_[list("aaabbbcde")], [0, 0, 0, 1, 1, 1, 2, 2, 2]
    model = DecisionTreeClassifier(categorical_split="multiway", min_samples_leaf=3).fit(X, y)
    assert model.apply(X).tolist() == [1, 1, 1, 2, 2, 2, 3, 3, 3]
    assert model.fit(X[:-1], [0, 0, 0, 1, 1, 1, 1, 1]).apply(X[:-1]).tolist() == [1, 1, 1, 2, 2, 2, 2, 2]


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (
            DecisionTreeRegressor(criterion="absolute_error", numeric_split="interval"),
            [0, 1],
            "absolute_error",
        ),
        (DecisionTreeRegressor(numeric_split="multiway", monotonic_cst=[1]), [0, 1], "monotonic_cst"),
        (DecisionTreeClassifier(criterion="gain_ratio"), [[0, 1], [1, 0]], "multiple outputs"),
        (DecisionTreeClassifier(numeric_split="bands"), [0, 1], "numeric_split"),
        (DecisionTreeClassifier(max_branches=1), [0, 1], "max_branches"),
    ],
)
def test_what_does_not_apply_is_refused(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit([[0], [1]], y)
