"""A tree grown on partitions is the tree that one machine grows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from mixed_tables import as_dask, assert_same_tree, make_table

import fasttree
import fasttree.dask
from fasttree.dask import _cluster, _counting, _grower, _pieces, _shards, _subtrees

pytestmark = pytest.mark.usefixtures("client")

X, LABELS, NUMBER = make_table(3000)
ENDS = [0, 10, 10, 1500, 2100, 2990]
WEIGHTS = np.random.default_rng(0).exponential(size=len(X)) * (np.arange(len(X)) % 7 > 0)
ROUNDING = 1e-9


def fit_both(kind, X, y, weights=None, ends=ENDS, **options):
    options = {"max_bins": 32, "max_depth": 5, "random_state": 0} | options
    # As a Dataset, because on a cluster too, rows without weight shape the bins.
    dataset = fasttree.Dataset(X, y, max_bins=options["max_bins"])
    local = getattr(fasttree, kind)(**options).fit(dataset, sample_weight=weights)
    parts = [None if data is None else as_dask(data, ends) for data in (X, y, weights)]
    return getattr(fasttree.dask, kind)(**options).fit(*parts), local


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"criterion": "entropy", "max_depth": 7},
        {"criterion": "gain_ratio", "min_samples_leaf": 0.01},
        {"max_features": 2, "min_impurity_decrease": 0.001},
        {"splitter": "random", "max_features": 3},
        {"max_leaf_nodes": 25, "max_depth": None},
        {"ccp_alpha": 0.004, "max_bins": 1000},
        {"categorical_split": "one_vs_rest", "min_samples_split": 100},
        {"categorical_split": "multiway", "numeric_split": "multiway", "max_depth": 2},
        {"numeric_split": "interval"},
        {"numeric_split": "equal_width", "max_branches": 3, "max_depth": 4},
    ],
    ids=str,
)
def test_classifier_is_the_local_one_bit_for_bit(options, subtrees):
    found, expected = fit_both("DecisionTreeClassifier", X, LABELS, **options)
    assert expected.tree_.node_count > 10
    assert_same_tree(found.tree_, expected.tree_)
    assert found.categories_ == expected.categories_
    np.testing.assert_array_equal(found.classes_, expected.classes_, strict=True)
    assert set(vars(found)) == set(vars(expected))


@pytest.mark.parametrize(
    ("kind", "y", "weights", "options"),
    [
        ("Regressor", NUMBER, None, {}),
        ("Regressor", NUMBER, WEIGHTS, {"min_weight_fraction_leaf": 0.01}),
        ("Regressor", NUMBER + 1e9, None, {"min_impurity_decrease": 0.003}),
        ("Regressor", np.maximum(NUMBER - 5, 0).round(), None, {"criterion": "poisson"}),
        ("Regressor", pd.concat([NUMBER, X["real"] ** 2], axis=1), WEIGHTS, {}),
        ("Regressor", NUMBER, None, {"monotonic_cst": {"real": 1, "count": -1}}),
        ("Regressor", NUMBER, None, {"splitter": "random"}),
        ("Classifier", LABELS, WEIGHTS, {"criterion": "entropy"}),
        ("Classifier", LABELS, WEIGHTS, {"class_weight": "balanced"}),
        ("Classifier", LABELS, None, {"class_weight": {"low": 0.0, "top": 2.5}}),
        ("Classifier", NUMBER > 5, None, {"monotonic_cst": {"real": 1, "gappy": -1}}),
        ("Classifier", pd.concat([LABELS, X["real"] > 1], axis=1), None, {"criterion": "entropy"}),
    ],
)
def test_real_sums_agree_to_rounding(kind, y, weights, options, subtrees):
    found, expected = fit_both(f"DecisionTree{kind}", X, y, weights, **options)
    assert expected.tree_.node_count > 10
    assert_same_tree(found.tree_, expected.tree_, 1e-6 if y is not NUMBER else ROUNDING)


@pytest.mark.parametrize(
    ("kind", "y", "weights", "options"),
    [
        ("DecisionTreeRegressor", NUMBER, None, {}),
        ("DecisionTreeClassifier", LABELS, WEIGHTS, {}),
        ("ExtraTreesClassifier", LABELS, WEIGHTS, {"n_estimators": 1, "class_weight": "balanced"}),
    ],
    ids=["targets", "weights", "class_weights"],
)
def test_no_bit_depends_on_which_worker_has_which_partition(
    kind, y, weights, options, client, small_workers, monkeypatch
):
    monkeypatch.setattr(_subtrees, "TINY_CELLS", 0)
    monkeypatch.setattr(_shards, "TOLERATED_LOAD", 10)
    monkeypatch.setattr(_cluster, "FAN_IN", 2)
    workers = sorted(client.nthreads())
    parts = [
        None if data is None else as_dask(data, [400, 900, 1500, 2100, 2700]) for data in (X, y, weights)
    ]

    def fit_at(homes):
        def who_has(pieces):
            return {piece.key: [workers[home]] for piece, home in zip(pieces, homes, strict=True)}

        monkeypatch.setattr(client, "who_has", who_has)
        model = getattr(fasttree.dask, kind)(max_bins=32, max_depth=6, random_state=0, **options).fit(*parts)
        return getattr(model, "estimators_", [model])[0].tree_

    expected = fit_at([0, 0, 1, 1, 2, 2])
    for homes in ([2, 1, 0, 2, 1, 0], [1] * 6):
        assert_same_tree(fit_at(homes), expected)


def test_nodes_are_counted_again_when_their_scale_is_too_coarse(subtrees, trips):
    y = NUMBER + 1e12 * X["flag"]
    weights = np.where(X["real"] > 0, 1e-12, 1.0)
    for own in (None, weights):
        found, expected = fit_both("DecisionTreeRegressor", X, y, own, max_depth=4)
        np.testing.assert_array_equal(found.tree_.threshold, expected.tree_.threshold)
    assert sum(trip.startswith("depth 1,") for trip in trips()) == 4


@settings(max_examples=12, suppress_health_check=list(HealthCheck))
@given(st.integers(0, 99), st.integers(1, 400), st.lists(st.floats(0, 1), max_size=12), st.integers(2, 300))
def test_any_partitioning(subtrees, seed, n_rows, shares, max_bins):
    rng = np.random.default_rng(seed)
    table = rng.integers(rng.integers(1, 50, 9), size=(n_rows, 9)).astype(np.float32)
    table[rng.random(table.shape) < rng.random(9) ** 4] = np.nan
    ends = sorted(int(share * n_rows) for share in shares)
    y = rng.integers(4, size=n_rows)
    found, expected = fit_both("DecisionTreeClassifier", table, y, ends=ends, max_bins=max_bins, max_depth=6)
    assert_same_tree(found.tree_, expected.tree_)


@pytest.mark.parametrize("ends", [[], [39_990], list(range(3000, 40_000, 3000))])
def test_sampled_bins_do_not_depend_on_the_partitions(ends, trips):
    table, labels, _ = make_table(40_000)
    table.loc[:29, "count"] = np.arange(100, 130)
    order = np.argsort(table["real"].to_numpy())
    table, labels = table.iloc[order], labels.iloc[order]
    found, expected = fit_both(
        "DecisionTreeClassifier", table, labels, ends=ends, max_bins=255, max_depth=None
    )
    assert_same_tree(found.tree_, expected.tree_)
    assert trips().count("codes") == 2  # The sample missed the rare values.


def test_a_deep_tree_takes_few_round_trips(trips):
    table, labels, _ = make_table(30_000)
    found, _ = fit_both("DecisionTreeClassifier", table, labels, ends=[10_000, 20_000], max_depth=None)
    assert found.tree_.node_count > 5000
    assert found.get_depth() > 20
    assert len(trips()) < 15


def test_small_batches_no_kept_histograms_and_merging_in_steps(monkeypatch, subtrees):
    monkeypatch.setattr(_grower, "REPORT_BYTES", 200_000)
    monkeypatch.setattr(_grower, "HISTOGRAM_BUDGET", 200_000)
    monkeypatch.setattr(_cluster, "FAN_IN", 2)
    for options in ({}, {"numeric_split": "equal_width", "max_depth": 2}):
        found, expected = fit_both("DecisionTreeClassifier", X, LABELS, **options)
        assert_same_tree(found.tree_, expected.tree_)


@pytest.mark.parametrize("mishap", ["moved", "ahead"])
def test_a_shard_cache_that_is_lost_or_too_far_on_starts_again(monkeypatch, subtrees, mishap):
    follow = _counting.ShardCache.follow

    def follow_after_a_mishap(cache, pieces, terms, history):
        if mishap == "moved":
            return follow(pickle.loads(pickle.dumps(cache)), pieces, terms, history)
        with follow(cache, pieces, terms, history + pickle.dumps([])):
            pass
        return follow(cache, pieces, terms, history)

    monkeypatch.setattr(_counting.ShardCache, "follow", follow_after_a_mishap)
    found, expected = fit_both("DecisionTreeClassifier", X, LABELS)
    assert_same_tree(found.tree_, expected.tree_)


def change_task(monkeypatch, work, wrapper):
    """In place of `work`, the workers call `wrapper` with it and its arguments."""
    submit = _cluster.Cluster.submit

    def submit_changed(cluster, own, *arguments, **options):
        return submit(cluster, *([wrapper, own] if own is work else [own]), *arguments, **options)

    monkeypatch.setattr(_cluster.Cluster, "submit", submit_changed)


def test_a_shard_cache_outlasts_pieces_that_come_back_in_another_order(monkeypatch):
    def load_reversed(load, pieces, terms, cache, *others):
        with cache.follow(pieces, terms, b""):
            pass
        turned = [own._replace(cells=own.cells._replace(narrow=own.cells.narrow[::-1])) for own in pieces]
        return load(turned, terms, cache, *others)

    change_task(monkeypatch, _subtrees._load, load_reversed)
    found, expected = fit_both("DecisionTreeClassifier", X, LABELS, ends=[], max_depth=None)
    assert_same_tree(found.tree_, expected.tree_)


@pytest.mark.parametrize(
    "change",
    [lambda X, y: (X[1:], y), lambda X, y: (X[1:], y[1:]), lambda X, y: (X, y.replace("top", "zenith"))],
)
def test_a_partition_that_changes_is_refused(change, monkeypatch):
    change_task(monkeypatch, _pieces.make_piece, lambda make, X, y, *others: make(*change(X, y), *others))
    with pytest.raises(ValueError, match="came out differently"):
        fit_both("DecisionTreeClassifier", X, LABELS, ends=[])


def test_counts_too_large_for_two_bytes():
    rng = np.random.default_rng(0)
    table = (rng.random((300_000, 3)) < [0.02, 0.1, 0.5]).astype(np.float32)
    labels = rng.random(len(table)) < 0.02 + table @ [0.3, 0.2, 0.01]
    found, expected = fit_both("DecisionTreeClassifier", table, labels, ends=[1000, 290_000])
    assert_same_tree(found.tree_, expected.tree_)


def test_a_class_and_a_category_that_one_partition_holds():
    labels = LABELS.where(X["town"] != "Aachen", "apart")
    found, expected = fit_both("DecisionTreeClassifier", X, labels, max_depth=None)
    assert found.classes_.tolist() == ["apart", "low", "mid", "top"]
    assert found.categories_[3][0] == "Aachen"
    assert found.predict(X[-3:]).tolist() == ["apart"] * 3
    assert_same_tree(found.tree_, expected.tree_)


@pytest.mark.parametrize(
    ("kind", "y", "options"),
    [
        ("Classifier", LABELS, {"max_bins": "auto"}),
        ("Classifier", LABELS, {"max_bins": None, "max_features": 3}),
        ("Classifier", LABELS, {"ccp_alpha": "cv", "random_state": 5}),
        ("Classifier", LABELS, {"ccp_alpha": "cv", "ccp_scoring": "log_loss", "class_weight": "balanced"}),
        ("Regressor", NUMBER, {"criterion": "absolute_error"}),
        ("Regressor", NUMBER, {"lookahead": 1, "max_depth": 3}),
    ],
)
def test_what_does_not_add_up_is_fitted_on_one_worker(kind, y, options, trips):
    found, expected = fit_both(f"DecisionTree{kind}", X, y, **options)
    assert_same_tree(found.tree_, expected.tree_)
    assert (found.max_bins_, found.ccp_alpha_) == (expected.max_bins_, expected.ccp_alpha_)
    assert trips()[-1] == "tree"


@pytest.mark.parametrize(
    "options", [{"max_bins": None}, {"ccp_alpha": "cv"}, {"criterion": "absolute_error"}]
)
def test_it_is_refused_before_encoding_if_no_worker_can_hold_it(options, small_workers, trips):
    with pytest.raises(ValueError, match=f"With {next(iter(options))}=.* must be on one worker"):
        fit_both("DecisionTreeRegressor", X, NUMBER, **options)
    assert "codes" not in trips()


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
def test_the_category_penalty_is_the_local_one(criterion, weights, subtrees):
    rng = np.random.default_rng(0)
    shop = rng.zipf(1.3, len(X)) % 400
    table = X.assign(shop=[f"s{code}" for code in shop], id=[f"r{row}" for row in range(len(X))])
    y = np.exp((NUMBER.clip(0, 9) + 2 * rng.standard_normal(400)[shop]) / 5)
    kind, y = ("Regressor", y) if criterion in ("squared_error", "poisson") else ("Classifier", y // 2 % 3)
    found, expected = fit_both("DecisionTree" + kind, table, y, weights, criterion=criterion, max_depth=4)
    assert expected.feature_importances_[4] > 0.05 > expected.feature_importances_[-1]
    assert_same_tree(found.tree_, expected.tree_, ROUNDING)
