"""Honest forests: one part of a tree's rows chooses its splits, and the other gives its values."""

import pickle

import numpy as np
import pytest

import fasttree
from fasttree import Criterion, ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from fasttree._forest.honesty import set_aside

N_ROWS = 400


def make_table(seed=0):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=(N_ROWS, 3)), rng.integers(0, 5, N_ROWS)])
    y = X[:, 0] + X[:, 3] % 2 + rng.normal(size=N_ROWS)
    return np.where(rng.random(X.shape) < 0.05, np.nan, X), y


def divide(forest, number, weights, share):
    """The tree's weights for the rows that choose its splits, and for those that fill it."""
    counts = np.bincount(forest.estimators_samples_[number], minlength=N_ROWS).astype(float)
    counts = counts if forest.bootstrap or weights is None else weights
    is_aside = np.isin(np.arange(N_ROWS), set_aside(counts > 0, share, forest[number].random_state))
    return counts * ~is_aside, counts * is_aside


def find_mean(y, weights):
    return np.average(y, 0, weights)


def find_positive_mean(y, weights):
    return find_mean(y, weights) or np.nan


def find_median(y, weights):
    return np.median(np.repeat(y, weights.astype(int), 0), 0)


def find_shares(y, weights):
    return np.bincount(y, weights, 3) / weights.sum()


def find_ratio(y, weights):
    return (weights @ y[:, 1]) / (weights @ y[:, 0]) if y[:, 0].any() else np.nan


def ratio_gain(left, right):
    return (left[1] / left[0] - right[1] / right[0]) ** 2 * left[0] * right[0] / (left[0] + right[0])


RATIO = Criterion(ratio_gain, lambda sums: sums[1] / sums[0])
CASES = {
    "mean": (RandomForestRegressor, "squared_error", lambda y: np.column_stack([y, -(y**2)]), find_mean),
    "poisson": (RandomForestRegressor, "poisson", lambda y: np.maximum(y.round(), 0), find_positive_mean),
    "median": (RandomForestRegressor, "absolute_error", lambda y: y, find_median),
    "classes": (RandomForestClassifier, "gini", lambda y: np.digitize(y, [0, 1]), find_shares),
    "own": (RandomForestRegressor, RATIO, lambda y: np.column_stack([y > 0, np.maximum(y, 0)]), find_ratio),
}


@pytest.mark.parametrize(
    ("bootstrap", "is_weighted", "honest"), [(True, False, True), (True, True, 0.3), (False, True, 0.7)]
)
@pytest.mark.parametrize("case", CASES)
def test_one_part_sizes_the_nodes_and_the_other_fills_them(case, bootstrap, is_weighted, honest, tmp_path):
    kind, criterion, change, estimate = CASES[case]
    X, y = make_table()
    y, weights = change(y), np.arange(N_ROWS) % 4.0 if is_weighted else None
    forest = kind(2, criterion=criterion, bootstrap=bootstrap, honest=honest, max_depth=6, random_state=0)
    forest.set_params(categorical_features=[3]).fit(X, y, weights).save(tmp_path / "forest.ftree")
    share, n_inherited = 0.5 if honest is True else honest, 0
    for number, member in enumerate(fasttree.load(tmp_path / "forest.ftree")):
        (splitting, filling), tree = divide(forest, number, weights, share), member.tree_
        reaches = member.decision_path(X).toarray().T > 0
        assert np.mean(filling[splitting + filling > 0] > 0) == pytest.approx(share, abs=0.01)
        np.testing.assert_allclose(tree.weighted_n_node_samples, reaches @ splitting)
        for node, rows in enumerate(reaches & (filling > 0)):
            expected = estimate(y[rows], filling[rows]) if rows.any() else np.nan
            if np.isnan(expected).any():
                expected, n_inherited = tree.value[tree.parent[node]].ravel(), n_inherited + 1
            np.testing.assert_allclose(tree.value[node].ravel(), expected, atol=1e-12)
    assert n_inherited


def test_the_rows_that_are_set_aside_cannot_move_a_split():
    X, y = make_table()
    forest = RandomForestRegressor(1, honest=True, random_state=0)
    before = forest.fit(X, y)[0].tree_
    after = forest.fit(X, np.where(divide(forest, 0, None, 0.5)[1], y + 100, y))[0].tree_
    np.testing.assert_array_equal(after.threshold, before.threshold)
    np.testing.assert_allclose(after.value, before.value + 100)


def test_honesty_fits_less_noise_and_still_learns():
    (X, y), (new, new_y) = make_table(), make_table(1)
    plain, honest = (
        RandomForestRegressor(honest=own, random_state=0, oob_score=True) for own in (False, True)
    )
    assert honest.fit(X, y).score(new, new_y) > plain.fit(X, y).score(new, new_y) - 0.02
    assert honest.score(X, y) < plain.score(X, y) - 0.15
    assert honest.oob_score_ == pytest.approx(honest.score(new, new_y), abs=0.1)


def test_threads_warm_start_datasets_and_pickles_give_the_same_forest():
    X, y = make_table()
    options = {"honest": True, "random_state": 0, "oob_score": True, "max_bins": None}
    whole = RandomForestRegressor(40, n_jobs=1, **options).fit(X, y)
    warm = RandomForestRegressor(30, n_jobs=3, warm_start=True, **options).fit(X, y)
    warm = pickle.loads(pickle.dumps(warm)).set_params(n_estimators=40)
    warm.fit(fasttree.Dataset(X, y, max_bins=None))
    np.testing.assert_array_equal(warm.predict(X), whole.predict(X))
    np.testing.assert_array_equal(warm.oob_prediction_, whole.oob_prediction_)


@pytest.mark.parametrize("n_rows", [1, 2, 3])
def test_tiny_tables(n_rows):
    X = np.arange(n_rows)[:, None]
    assert (ExtraTreesRegressor(5, honest=0.9).fit(X, np.full(n_rows, 7.0)).predict(X) == 7).all()


def test_several_outputs_of_classes():
    X, y = make_table()
    labels = np.column_stack([y > 0, np.digitize(y, [0, 1])])
    forest = RandomForestClassifier(20, honest=True, class_weight="balanced_subsample", random_state=0)
    for shares in forest.fit(X, labels).predict_proba(X):
        np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert (forest.predict(X)[:, 0] == labels[:, 0]).mean() > 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"honest": 1}, "honest must be True, False or a float"),
        ({"honest": 1.0}, "honest must be"),
        ({"honest": True, "quantiles": True}, "honest does not go with quantiles"),
        ({"honest": True, "monotonic_cst": [1, 0, 0, 0]}, "honest does not go with monotonic_cst"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        RandomForestRegressor(**options).fit(*make_table())
