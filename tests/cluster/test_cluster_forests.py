import pickle

import numpy as np
import pytest
from mixed_tables import as_dask, assert_same_tree, make_table
from scipy import stats

import fasttree
import fasttree.dask
from fasttree._kernels.forest.sampling import draw_counts

pytestmark = pytest.mark.usefixtures("client")

X, LABELS, NUMBER = make_table(2000)
ENDS = [300, 300, 1200]
WEIGHTS = np.random.default_rng(0).uniform(0.1, 3, len(X))
OPTIONS = {"n_estimators": 3, "max_depth": 4, "max_bins": 255, "random_state": 1}


def fit(kind, y, weights=None, ends=ENDS, **options):
    parts = [None if data is None else as_dask(data, ends) for data in (X, y, weights)]
    return getattr(fasttree.dask, kind)(**OPTIONS | options).fit(*parts)


@pytest.mark.parametrize(
    ("kind", "y", "weights", "options"),
    [
        ("RandomForestClassifier", LABELS, None, {"n_estimators": 30, "max_depth": None}),
        ("RandomForestClassifier", LABELS, WEIGHTS, {"class_weight": "balanced_subsample", "max_bins": None}),
        ("RandomForestRegressor", NUMBER, WEIGHTS, {"max_samples": 0.3}),
        ("ExtraTreesClassifier", LABELS, None, {"class_weight": "balanced"}),
        ("ExtraTreesRegressor", NUMBER, None, {}),
        ("RandomForestRegressor", NUMBER, None, {"max_bins": "auto"}),
    ],
)
def test_a_table_that_fits_on_a_worker_gives_the_local_forest(kind, y, weights, options, trips):
    found = fit(kind, y, weights, **options)
    expected = getattr(fasttree, kind)(**OPTIONS | options).fit(X, y, weights)
    for own, other in zip(found, expected, strict=True):
        assert_same_tree(own.tree_, other.tree_)
        assert own.get_params() == other.get_params()
    np.testing.assert_array_equal(found.estimators_samples_, expected.estimators_samples_)
    np.testing.assert_array_equal(found.feature_importances_, expected.feature_importances_)
    assert set(vars(found)) == set(vars(expected))
    assert trips() == ["lengths", "indexes", "bins", *["codes"] * ("max_bins" not in options), "trees"]


def test_out_of_bag_figures_and_quantiles():
    options = {"n_estimators": 25, "oob_score": True, "oob_importance": True, "quantiles": True}
    found = fit("RandomForestRegressor", NUMBER, **options)
    expected = fasttree.RandomForestRegressor(**OPTIONS | options).fit(
        fasttree.Dataset(X, NUMBER, max_bins=255)
    )
    assert found.oob_score_ == expected.oob_score_
    np.testing.assert_array_equal(found.oob_importances_, expected.oob_importances_)
    intervals = found.predict_interval(as_dask(X, ENDS), coverage=0.8).compute()
    np.testing.assert_array_equal(intervals, expected.predict_interval(X, 0.8))


@pytest.mark.parametrize("is_sharded", [False, True])
def test_warm_start_adds_the_trees_of_one_fit(is_sharded, request):
    if is_sharded:
        request.getfixturevalue("small_workers")
    model = fit("RandomForestClassifier", LABELS, n_estimators=1, warm_start=True)
    model.set_params(n_estimators=3).fit(as_dask(X, ENDS), as_dask(LABELS, ENDS))
    np.testing.assert_array_equal(
        model.predict_proba(X), fit("RandomForestClassifier", LABELS).predict_proba(X)
    )


def test_warm_start_on_other_rows_has_no_out_of_bag_figures():
    model = fit("RandomForestClassifier", LABELS, n_estimators=25, warm_start=True)
    model.set_params(n_estimators=26, oob_score=True).fit(as_dask(X, ENDS), as_dask(LABELS, ENDS))
    assert (
        model.oob_score_ == fit("RandomForestClassifier", LABELS, n_estimators=26, oob_score=True).oob_score_
    )
    backwards = as_dask(X[::-1].reset_index(drop=True), ENDS), as_dask(np.asarray(LABELS)[::-1], ENDS)
    with pytest.raises(ValueError, match="warm_start needs the rows"):
        model.set_params(n_estimators=27).fit(*backwards)
    assert not hasattr(model.set_params(oob_score=False).fit(*backwards), "estimators_samples_")


@pytest.mark.parametrize("is_sharded", [False, True])
def test_the_scale_of_the_weights_changes_nothing(is_sharded, request):
    if is_sharded:
        request.getfixturevalue("small_workers")
    small, large = (
        fit("RandomForestRegressor", NUMBER, WEIGHTS * scale, max_samples=0.5, max_bins=255)
        for scale in (0.01, 1)
    )
    np.testing.assert_allclose(small.predict(X), large.predict(X))
    assert small[0].tree_.weighted_n_node_samples[0] == pytest.approx(1000, rel=0.1)


@pytest.mark.parametrize(("kind", "y"), [("ExtraTreesClassifier", LABELS), ("ExtraTreesRegressor", NUMBER)])
def test_without_a_bootstrap_a_spread_table_gives_the_local_forest(kind, y, small_workers, subtrees):
    for own, other in zip(fit(kind, y), getattr(fasttree, kind)(**OPTIONS).fit(X, y), strict=True):
        assert_same_tree(own.tree_, other.tree_, 1e-9)


def test_a_spread_table_of_one_hot_columns_skips_the_constant_ones(small_workers, subtrees):
    table = np.column_stack([NUMBER, np.eye(15)[np.arange(len(X)) % 15]])
    found = fasttree.dask.ExtraTreesClassifier(**OPTIONS).fit(as_dask(table, ENDS), as_dask(LABELS, ENDS))
    expected = fasttree.ExtraTreesClassifier(**OPTIONS, count_constant_features=False).fit(table, LABELS)
    for own, other in zip(found, expected, strict=True):
        assert_same_tree(own.tree_, other.tree_, 1e-9)


@pytest.mark.parametrize(
    ("weights", "options"),
    [
        (None, {}),
        (None, {"min_samples_leaf": 5}),
        (WEIGHTS, {"max_samples": 900}),
        (None, {"max_samples": 3.0}),
    ],
)
def test_a_spread_table_gets_a_poisson_bootstrap(weights, options, small_workers, subtrees):
    """Each tree is the local one on the same counts. It has no categories, whose gains a forest lowers."""
    table = X.drop(columns=["town", "shop"])
    parts = [None if data is None else as_dask(data, ENDS) for data in (table, LABELS, weights)]
    forest = fasttree.dask.RandomForestClassifier(**OPTIONS | options).fit(*parts)
    n_draws = {None: 2000, 900: 900, 3.0: 6000}[options.get("max_samples")]
    chances = np.ones(len(X)) if weights is None else weights
    for tree in forest:
        counts = draw_counts(tree.random_state, 0, chances * (n_draws / chances.sum()))
        expected = fasttree.DecisionTreeClassifier(**tree.get_params())
        expected.fit(fasttree.Dataset(table, LABELS, max_bins=255), sample_weight=counts)
        assert_same_tree(tree.tree_, expected.tree_, 1e-12)


def test_a_spread_forest_is_the_same_for_any_partitions_and_can_be_saved(small_workers, tmp_path):
    options = {"class_weight": "balanced_subsample", "n_estimators": 2}
    one, other = (fit("RandomForestClassifier", LABELS, ends=ends, **options) for ends in (ENDS, [1999]))
    np.testing.assert_allclose(one.predict_proba(X), other.predict_proba(X), atol=1e-12)
    np.testing.assert_allclose(one[0].tree_.value[0], [[1 / 3] * 3])
    one.save(tmp_path / "forest")
    for model in (fasttree.load(tmp_path / "forest"), pickle.loads(pickle.dumps(one))):
        np.testing.assert_array_equal(model.predict_proba(X), one.predict_proba(X))
        with pytest.raises(AttributeError, match="drawn on several machines"):
            _ = model.estimators_samples_
    with pytest.raises(ValueError, match="With oob_score, the whole table"):
        fit("RandomForestClassifier", LABELS, oob_score=True)


@pytest.mark.parametrize("mean", [0.05, 1.0, 7.5, 1000.0])
def test_counts_are_poisson(mean):
    counts = draw_counts(3, 0, np.full(20_000, mean))
    points = np.unique(counts)
    shares = np.searchsorted(np.sort(counts), points, "right") / len(counts)
    assert np.abs(shares - stats.poisson.cdf(points, mean)).max() < 0.012
    np.testing.assert_array_equal(draw_counts(3, 500, np.full(100, mean)), counts[500:600])


def test_a_criterion_of_ones_own_and_honesty_give_the_local_forest():
    criterion = fasttree.Criterion(
        lambda left, right: (left[1] / left[0] - right[1] / right[0]) ** 2 * left[0] * right[0],
        lambda sums: (sums[1] / sums[0], sums[0], 1.0),
    )
    statistics, options = np.column_stack([np.ones(len(X)), NUMBER]), {"criterion": criterion, "honest": True}
    found = fit("RandomForestRegressor", statistics, **options, max_bins=None)
    expected = fasttree.RandomForestRegressor(**OPTIONS | options | {"max_bins": None}).fit(X, statistics)
    np.testing.assert_array_equal(found.predict(X), expected.predict(X))
    assert found.n_outputs_ == 3
