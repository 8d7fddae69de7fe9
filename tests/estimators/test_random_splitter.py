import numpy as np
import pytest
from oracle import as_target, assert_prediction, assert_same_tree, mixed_table, tree_for, walk
from scipy import stats
from sklearn import tree as sklearn_tree

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor

CRITERIA = ["gini", "entropy", "squared_error", "absolute_error", "poisson"]


@pytest.mark.parametrize("categorical_split", ["subset", "one_vs_rest"])
@pytest.mark.parametrize("max_bins", [None, 16, 400])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_nodes_hold_the_rows_that_their_rules_send_them(criterion, max_bins, categorical_split):
    rng = np.random.default_rng(0)
    X, signal = mixed_table(rng, 700, 5, 2, missing=0.15)
    y = as_target(rng, signal, criterion, 3)
    model = tree_for(
        criterion,
        splitter="random",
        max_bins=max_bins,
        categorical_features=[5, 6],
        categorical_split=categorical_split,
        min_samples_leaf=6,
        random_state=1,
    ).fit(X, y)
    assert model.tree_.node_count > 50
    for node, _, rows in walk(model.tree_, X):
        assert model.tree_.n_node_samples[node] == len(rows) >= 6
        assert_prediction(model, node, y[rows], np.ones(len(rows)))


def test_thresholds_are_even_over_the_range_and_missing_values_take_either_side():
    x = np.append(np.random.default_rng(1).exponential(1, 600), np.nan)
    stumps = [
        DecisionTreeRegressor(splitter="random", max_depth=1, random_state=seed)
        .fit(x[:, None], range(601))
        .tree_
        for seed in range(400)
    ]
    shares = (np.array([stump.threshold[0] for stump in stumps]) - np.nanmin(x)) / np.ptp(x[:-1])
    assert stats.kstest(shares, "uniform").pvalue > 0.01
    assert 160 < sum(int(stump.missing_go_to_left[0]) for stump in stumps) < 240


def test_size_and_accuracy_are_scikit_learns_over_seeds():
    rng = np.random.default_rng(2)
    X = rng.standard_normal((4000, 6))
    y = X[:, 0] * X[:, 1] + X[:, 2] + 0.3 * rng.standard_normal(4000) > 0
    results = []
    for make in (DecisionTreeClassifier, sklearn_tree.DecisionTreeClassifier):
        models = [make(splitter="random", random_state=seed).fit(X[:2000], y[:2000]) for seed in range(40)]
        results.append([(model.get_n_leaves(), model.score(X[2000:], y[2000:])) for model in models])
    assert (stats.ttest_ind(*results).pvalue > 0.01).all()


def test_a_seed_gives_one_tree_on_any_number_of_threads():
    X, y = mixed_table(np.random.default_rng(3), 30_000, 9, 2, missing=0.1)
    first, second, other = (
        DecisionTreeRegressor(
            splitter="random", categorical_features=[9, 10], random_state=seed, n_jobs=n_jobs
        )
        .fit(X, y)
        .tree_
        for seed, n_jobs in [(0, 1), (0, 3), (1, 1)]
    )
    assert_same_tree(first, second)
    assert first.threshold[:9].tolist() != other.threshold[:9].tolist()


@pytest.mark.parametrize(
    "x",
    [
        [7, 7, np.nan, np.nan],
        [-np.inf, 0, 1, np.inf],
        [-1.7e308, 1e308, np.nextafter(1e308, np.inf), 1.7e308],
    ],
)
def test_awkward_values_are_separated(x):
    X, y = np.array(x)[:, None], [0, 0, 1, 1]
    for seed in range(10):
        assert DecisionTreeClassifier(splitter="random", random_state=seed).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("shape", ["threshold", "interval", "multiway"])
def test_drawn_cuts_always_part_bins_that_merge_values(shape):
    x = np.arange(100.0)
    model = DecisionTreeRegressor(splitter="random", numeric_split=shape, max_branches=2, max_bins=4)
    for seed in range(20):
        assert model.set_params(random_state=seed).fit(x[:, None], x).get_n_leaves() == 4
