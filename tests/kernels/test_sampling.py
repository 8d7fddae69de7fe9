"""Sampled features and repeated rows."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from oracle import (
    as_target,
    assert_same_tree,
    candidate_sides,
    draw_weights,
    gains_of,
    goes_left,
    mixed_table,
    tree_for,
    walk,
)

from fasttree._estimators.model import get_parameters
from fasttree._fitting.training import prepare
from fasttree._growth import grower
from fasttree._growth.grow import grow_tree

CRITERIA = ["gini", "entropy", "gain_ratio", "squared_error", "poisson"]


def grow(model, X, y, weights=None, seed=0, **params):
    training = prepare(get_parameters(model), X, y)
    own = training.params_for(len(y), len(y))._replace(**params)
    return grow_tree(training.table, training.target, weights, own, seed, model.n_jobs)


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=st.integers(0, 2**32 - 1), criterion=st.sampled_from(CRITERIA))
def test_picking_features_out_of_their_groups_changes_nothing(monkeypatch, isa, seed, criterion):
    rng = np.random.default_rng(seed)
    X, signal = mixed_table(rng, rng.choice([40, 3000, 30_000]), 27, 5, rng.choice([0, 0.1]), max_levels=40)
    y, w = as_target(rng, signal, criterion, 3), draw_weights(rng, len(X), rng.choice(["none", "real"]))
    model = tree_for(criterion, categorical_features=range(27, 32), max_depth=9, random_state=seed)
    model.set_params(max_features=rng.integers(1, 13), max_bins=rng.choice([None, 255, 400]))
    picked = model.fit(X, y, w).tree_
    with monkeypatch.context() as patch:
        patch.setattr(grower, "MIN_SHARE_TO_STORE", 0)
        assert_same_tree(picked, model.fit(X, y, w).tree_)


@pytest.mark.parametrize("max_bins", [255, None])
def test_skipping_constants_leaves_all_of_max_features_to_the_others(max_bins):
    rng = np.random.default_rng(0)
    X, signal = mixed_table(rng, 250, 3, missing=0.1)
    y, wide = as_target(rng, signal, "gini"), np.column_stack([np.ones((250, 300)), X])
    tree = grow(tree_for("gini", max_features=3, max_bins=max_bins), wide, y, counts_constants=False)
    for node, _, rows in walk(tree, wide):
        if tree.children_left[node] >= 0:
            ones = np.ones(len(rows))
            sides = np.vstack([candidate_sides(x, "threshold") for x in X[rows].T if not np.isnan(x).all()])
            best = gains_of(sides, y[rows], ones, "gini").max()
            left = goes_left(tree, node, wide[rows, tree.feature[node]])
            assert gains_of(left[None], y[rows], ones, "gini")[0] == pytest.approx(best)


def test_by_default_constants_use_up_draws_but_never_end_a_node():
    y = np.arange(40) % 2
    X = np.column_stack([np.zeros((40, 8)), y, np.arange(40)])
    trees = [grow(tree_for("gini", max_features=5), X, y, seed=seed) for seed in range(600)]
    assert all(tree.impurity[tree.feature < 0].max() == 0 for tree in trees)
    # Column 8 wins if it is among the five drawn, or if neither is and it then comes first.
    assert np.mean([tree.feature[0] == 8 for tree in trees]) == pytest.approx(1 / 2 + 2 / 9 / 2, abs=0.06)


@settings(max_examples=40)
@given(seed=st.integers(0, 2**32 - 1), criterion=st.sampled_from([*CRITERIA, "absolute_error"]))
def test_repeated_rows_grow_the_tree_of_their_weights(seed, criterion):
    rng = np.random.default_rng(seed)
    X, signal = mixed_table(rng, rng.choice([9, 700, 20_000]), 10, 2)
    y = as_target(rng, np.round(signal * 8), criterion, 3)
    counts = rng.poisson(1, len(y)) + 9 * (np.arange(len(y)) == 0)
    model = tree_for(criterion, categorical_features=[10, 11], max_depth=6, n_jobs=rng.integers(1, 4))
    model.set_params(max_features=rng.choice([None, 3]), max_bins=rng.choice([None, 255]))
    model.set_params(min_samples_leaf=rng.choice([1, 1, 4]), categorical_split="one_vs_rest")
    repeated, weighted = grow(model, X, y, counts), grow(model, X, y, counts.astype(float))
    for name in ("feature", "threshold", "n_node_samples", "weighted_n_node_samples"):
        np.testing.assert_array_equal(getattr(repeated, name), getattr(weighted, name))
    np.testing.assert_allclose(repeated.value, weighted.value, atol=1e-12)
