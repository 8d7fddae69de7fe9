"""By default no cut is lost to the bins, and no column is favoured by its place."""

import numpy as np
import pytest
from oracle import as_target, assert_same_tree, codes_of, cumulative_gains, draw_weights, goes_left, walk

import fasttree
from fasttree import Dataset, RandomForestClassifier, RandomForestRegressor


def rare_tail(n_rows, share=0.999):
    rng = np.random.default_rng(0)
    X, cut = rng.random((n_rows, 4)), share
    new = np.column_stack([rng.uniform(2 * cut - 1, 1, 4000), rng.random((4000, 3))])
    return X, X[:, 0] > cut, new, new[:, 0] > cut


@pytest.mark.parametrize("as_dataset", [False, True])
def test_a_tree_finds_a_rare_cut_at_any_size(as_dataset):
    X, y, new, truth = rare_tail(300_000)
    model = fasttree.DecisionTreeClassifier().fit(Dataset(X) if as_dataset else X, y)
    assert (model.max_bins_, model.get_n_leaves()) == (None, 2)
    assert model.score(new, truth) > 0.995


@pytest.mark.parametrize("family", ["RandomForest", "ExtraTrees"])
@pytest.mark.parametrize("share", [0.999, 0.9987, 0.5013])
def test_a_forest_finds_a_cut_inside_a_bin_as_an_exact_one_does(family, share):
    X, y, new, _ = rare_tail(20_000, share)
    new[:, 0] = share + np.linspace(-0.001, 0.001, len(new))
    found, exact = (
        getattr(fasttree, family + "Classifier")(60, random_state=0, **options)
        .fit(X, y)
        .score(new, new[:, 0] > share)
        for options in ({}, {"max_bins": None})
    )
    assert found > exact - 0.03


@pytest.mark.parametrize("max_features", [None, 2])
def test_a_forest_goes_on_cutting_inside_one_bin(max_features):
    rng = np.random.default_rng(0)
    X, new = rng.random((60_000, 3)), rng.random((2000, 3))
    new[:, 0] = rng.uniform(0.5, 0.503, 2000)

    def label(x):
        return (abs(x - 0.5015) < 0.0015) & (x * 2000 % 1 < 0.5)

    found, binned = (
        RandomForestClassifier(20, max_features=max_features, random_state=0, **options)
        .fit(X, label(X[:, 0]))
        .score(new, label(new[:, 0]))
        for options in ({}, {"max_bins": 255})
    )
    assert binned < 0.6 < 0.8 < found


@pytest.mark.parametrize("weights", ["none", "real"])
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
def test_each_split_beats_every_edge_and_every_cut_of_its_bin(criterion, weights):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((6000, 3))
    y = as_target(rng, np.sin(3 * X[:, 0]) + X[:, 1] + rng.standard_normal(6000) / 3, criterion, 3)
    X[rng.random(X.shape) < [0, 0.1, 0]] = np.nan
    w, codes = draw_weights(rng, 6000, weights), codes_of(Dataset(X, max_bins=255))
    make = RandomForestClassifier if criterion in ("gini", "entropy") else RandomForestRegressor
    forest = make(1, criterion=criterion, max_depth=6, bootstrap=False, max_features=None, min_samples_leaf=3)
    tree, w, n_inside = forest.fit(X, y, w)[0].tree_, np.ones(6000) if w is None else w, 0
    for node, _, rows in walk(tree, X):
        assert tree.n_node_samples[node] == len(rows)
        if tree.children_left[node] < 0:
            continue
        x, own = X[rows, tree.feature[node]], codes[rows, tree.feature[node]]
        left = goes_left(tree, node, x)
        gain = cumulative_gains(left[:, None], y[rows], w[rows], criterion)[0]
        assert gain >= cumulative_gains(codes[rows], y[rows], w[rows], criterion, 3).max() * (1 - 1e-9)
        for code in np.intersect1d(own[left], own[~left]):
            n_inside += 1
            opened = np.where(own < code, -9, np.where(own > code, 9, x))
            opened[np.isnan(x)] = -9 if tree.missing_go_to_left[node] else 9
            assert gain >= cumulative_gains(opened[:, None], y[rows], w[rows], criterion, 3)[0] * (1 - 1e-9)
    assert n_inside > 10


def test_a_number_of_bins_still_allows_only_their_edges():
    X, y, _, _ = rare_tail(20_000, 0.5013)
    forest = RandomForestClassifier(3, max_bins=255, random_state=0).fit(X, y)
    codes = codes_of(Dataset(X, max_bins=255))
    twins = np.array([X[codes[:, j] == codes[0, j], j].max() for j in range(4)])
    np.testing.assert_array_equal(forest.apply(X[:1]), forest.apply([twins]))
    binned = RandomForestClassifier(**forest.get_params()).fit(Dataset(X, y))
    for tree, other in zip(forest, binned, strict=True):
        assert_same_tree(tree.tree_, other.tree_)


@pytest.mark.parametrize("make", [RandomForestRegressor, fasttree.ExtraTreesRegressor])
def test_no_column_of_noise_is_favoured(make):
    rng = np.random.default_rng(0)
    importances = make(random_state=0).fit(rng.random((200, 500)), rng.random(200)).feature_importances_
    assert importances[:8].mean() < 1.5 * importances.mean()
    assert importances[0] < 3 * importances.mean()


@pytest.mark.parametrize("max_features", [1.0, 2])
@pytest.mark.parametrize("places", [(0, 1), (0, 2)])
def test_columns_in_the_same_order_share_their_importance(max_features, places):
    rng = np.random.default_rng(0)
    X = rng.random((1000, 3)) + 1
    X[:, places[1]] = np.log(X[:, 0])
    forest = RandomForestRegressor(max_features=max_features, random_state=0).fit(X, X[:, 0])
    np.testing.assert_allclose(forest.feature_importances_[list(places)], 0.5, atol=0.1)


def test_ties_among_any_number_of_columns_are_even():
    for n_columns in (2, 3, 9, 17):
        X = np.arange(400.0)[:, None].repeat(n_columns, axis=1)
        forest = RandomForestRegressor(20, random_state=0).fit(X, np.sin(X[:, 0]))
        features = np.concatenate([tree.tree_.feature for tree in forest])
        shares = np.bincount(features[features >= 0]) / np.count_nonzero(features >= 0)
        np.testing.assert_allclose(shares * n_columns, 1, atol=0.2)
