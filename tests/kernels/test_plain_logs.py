"""The float32 screen must never change a split: a search that takes libm's log at every threshold agrees."""

import numpy as np
import pytest
from oracle import as_classes, assert_same_tree, candidate_sides, draw_weights, gains_of, mixed_table

from fasttree import Dataset, DecisionTreeClassifier, RandomForestClassifier
from fasttree._benchmark.contenders import PLAIN_LOG, Contender
from fasttree._benchmark.synthetic import synthetic_table
from fasttree._growth import grower


def assert_same_as_plain_logs(data, w=None, **parameters):
    fast = DecisionTreeClassifier(criterion="entropy", **parameters).fit(data, None, w).tree_
    grower.OPENS_EVERY_BIN = True  # The bounds on bins use the rough logarithm too.
    try:
        plain = Contender(criterion=PLAIN_LOG, **parameters).fit(data, None, w).tree_
    finally:
        grower.OPENS_EVERY_BIN = False
    assert fast.node_count > 1
    assert_same_tree(fast, plain)


@pytest.mark.parametrize("weights", ["none", "real"])
def test_plain_logs_find_the_best_split(weights):
    rng = np.random.default_rng(0)
    for _ in range(10):
        X, signal = mixed_table(rng, 300, 4, missing=0.1)
        y, w = as_classes(signal, 3), draw_weights(rng, 300, weights)
        tree = Contender(criterion=PLAIN_LOG, max_depth=1).fit(X, y, w).tree_
        w = np.ones(300) if w is None else w
        best = max(gains_of(candidate_sides(x, "threshold"), y, w, "entropy").max() for x in X.T)
        assert (tree.impurity * tree.weighted_n_node_samples) @ [1, -1, -1] == pytest.approx(best)


@pytest.mark.parametrize("n_classes", [2, 7, 100])
@pytest.mark.parametrize("weights", ["none", "whole", "spread"])
@pytest.mark.parametrize("max_bins", [255, 1000, None])
def test_full_trees(max_bins, weights, n_classes, isa):
    rng = np.random.default_rng(n_classes)
    X, signal = mixed_table(rng, 2000, 10, 1, missing=0.05)
    data = Dataset(X, as_classes(signal, n_classes), max_bins=max_bins, categorical_features=[10])
    assert_same_as_plain_logs(data, draw_weights(rng, 2000, weights))


def test_every_way_to_running_sums_under_limits(search_method):
    rng = np.random.default_rng(0)
    X, signal = mixed_table(rng, 1500, 12, missing=0.1)
    data = Dataset(X, as_classes(signal, 3), max_bins=1000)
    assert_same_as_plain_logs(data, min_samples_leaf=5, max_features=4, random_state=0)


@pytest.mark.parametrize("max_bins", [255, None])
def test_a_million_rows(max_bins):
    """Here a float32 score cannot tell neighbouring thresholds apart, least of all in columns of noise."""
    X, y = synthetic_table(1_000_000)
    assert_same_as_plain_logs(Dataset(X[:, [6, 20]], y, max_bins=max_bins), max_depth=2)
    assert_same_as_plain_logs(Dataset(X[:, 20:22], y, max_bins=max_bins), max_depth=1)


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("weights", ["none", "real"])
def test_intervals_without_a_bound(weights, n_classes):
    """It has no `excess_gain`, so it tries every interval."""
    rng = np.random.default_rng(n_classes)
    X, signal = mixed_table(rng, 400, 4, missing=0.1)
    data, w = Dataset(X, as_classes(signal, n_classes)), draw_weights(rng, 400, weights)
    assert_same_as_plain_logs(data, w, numeric_split="interval", max_depth=3)


def test_a_forest_keeps_impurities_that_it_cannot_work_out_from_the_leaves():
    class Forest(RandomForestClassifier):
        _CRITERIA = Contender._CRITERIA

    X, signal = mixed_table(np.random.default_rng(0), 300, 4)
    plain, fast = (
        Forest(2, criterion=criterion, random_state=0).fit(X, as_classes(signal, 3))
        for criterion in (PLAIN_LOG, "entropy")
    )
    np.testing.assert_allclose(plain.estimators_[0].tree_.impurity, fast.estimators_[0].tree_.impurity)


def test_the_estimators_do_not_offer_it():
    for name in (PLAIN_LOG, "plain_log_entropy"):
        with pytest.raises(ValueError, match="criterion must be one of"):
            DecisionTreeClassifier(criterion=name).fit([[0], [1]], [0, 1])
