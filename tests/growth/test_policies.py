import numpy as np
import pytest
from oracle import assert_same_tree, leaves_of, mixed_table

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor


@pytest.mark.parametrize("max_leaves", [2, 3, 17, 150])
def test_best_first_takes_the_full_trees_splits_in_order_of_gain(max_leaves):
    X, y = mixed_table(np.random.default_rng(0), 3000, 5, 2, missing=0.1)
    settings = {"categorical_features": [5, 6], "min_samples_leaf": 4}
    full = DecisionTreeRegressor(**settings).fit(X, y).tree_
    cost = full.impurity * full.n_node_samples
    gain = np.where(full.children_left < 0, -1, cost - cost[full.children_left] - cost[full.children_right])
    leaves = [0]
    while len(leaves) < max_leaves:
        node = max(leaves, key=gain.__getitem__)
        leaves.remove(node)
        leaves += [full.children_left[node], full.children_right[node]]
    leaves = np.sort(leaves)

    model = DecisionTreeRegressor(max_leaf_nodes=max_leaves, **settings).fit(X, y)
    assert model.get_n_leaves() == max_leaves
    expected = leaves[np.searchsorted(leaves, leaves_of(full, X), "right") - 1]
    np.testing.assert_array_equal(model.predict(X), full.value[expected, 0, 0])


def test_best_first_with_room_to_spare_is_the_full_tree():
    X, y = mixed_table(np.random.default_rng(1), 500, 5)
    assert_same_tree(
        DecisionTreeRegressor(max_leaf_nodes=10**30).fit(X, y).tree_, DecisionTreeRegressor().fit(X, y).tree_
    )


def test_sampled_features_are_even_and_follow_the_seed():
    X = np.tile(np.arange(4)[:, None], 10)
    roots = [
        DecisionTreeClassifier(max_features=3, random_state=seed).fit(X, [0, 0, 1, 1]).tree_.feature[0]
        for seed in [*range(1000), *range(1000)]
    ]
    assert roots[:1000] == roots[1000:]
    assert np.bincount(roots[:1000], minlength=10).min() > 70


def test_the_best_column_wins_as_often_as_it_is_drawn():
    X = np.random.default_rng(0).random((60, 20))
    fits = (DecisionTreeClassifier(max_features=5, max_depth=1, random_state=seed) for seed in range(800))
    wins = sum(model.fit(X, X[:, 13] > 0.5).tree_.feature[0] == 13 for model in fits)
    assert 160 < wins < 240


@pytest.mark.parametrize("seed", range(5))
def test_sampling_goes_on_past_constant_columns(seed):
    X = np.zeros((50, 30))
    X[:, 17] = np.arange(50)
    y = np.arange(50) // 3 % 2
    assert DecisionTreeClassifier(max_features=1, random_state=seed).fit(X, y).score(X, y) == 1
