"""Rows, weights, seeds and threads."""

import os
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from oracle import as_classes, assert_same_tree, mixed_table

from fasttree import (
    Dataset,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)


@pytest.fixture(scope="module")
def table():
    return mixed_table(np.random.default_rng(0), 8000, 9, missing=0.1)


def results(model, X):
    names = ("feature_importances_", "oob_prediction_", "oob_importances_")
    return model.predict(X), model.predict_interval(X[:500]), *(getattr(model, name) for name in names)


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB")
@pytest.mark.parametrize("make_seed", [int, np.random.RandomState, np.random.default_rng])
def test_the_same_bits_on_any_threads_and_under_warm_start(table, make_seed):
    def make(n_trees, **settings):
        extras = {"oob_score": True, "oob_importance": True, "quantiles": True, "max_features": 3}
        return RandomForestRegressor(n_trees, random_state=make_seed(1), **extras, **settings).fit(*table)

    expected = results(make(5, n_jobs=1), table[0])
    warm = make(2, n_jobs=5, warm_start=True).set_params(n_estimators=5).fit(*table)
    for model in (make(5, n_jobs=3), warm):
        np.testing.assert_equal(results(model, table[0]), expected)


def test_warm_start_refuses_what_does_not_fit_the_earlier_trees(table):
    X, y = table[0][:200], as_classes(table[1][:200], 3)
    model = RandomForestClassifier(3, warm_start=True).fit(X, y)
    with pytest.warns(UserWarning, match="without increasing"):
        model.fit(X, y)
    with pytest.raises(ValueError, match="n_estimators=2"):
        model.set_params(n_estimators=2).fit(X, y)
    for other in [(X[:, 1:], y), (X, y + 1), (X, np.column_stack([y, y]))]:
        with pytest.raises(ValueError, match="warm_start needs"):
            model.set_params(n_estimators=4).fit(*other)
    model.set_params(max_depth=1).fit(X[:100], y[:100])
    assert [tree.max_depth for tree in model] == [None, None, None, 1]


@pytest.mark.parametrize(
    ("max_samples", "weight", "n_draws"),
    [(None, 3, 100), (7, 3, 7), (0.5, 0.01, 50), (1.5, 2, 150), (1e-9, 1, 1)],
)
def test_max_samples(table, max_samples, weight, n_draws):
    model = RandomForestRegressor(2, max_samples=max_samples).fit(table[0][:100], table[1][:100], weight)
    assert [len(rows) for rows in model.estimators_samples_] == [n_draws] * 2
    assert model[0].tree_.weighted_n_node_samples[0] == n_draws


@pytest.mark.parametrize(
    "make", [RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor]
)
@pytest.mark.parametrize("settings", [{"bootstrap": False}, {"bootstrap": True, "max_samples": 0.5}], ids=str)
def test_the_scale_of_the_weights_changes_nothing(table, make, settings):
    X, y, new = table[0][:600], as_classes(table[1][:600], 4), table[0][600:1200]
    uneven = np.random.default_rng(0).lognormal(size=600)

    def predict(weights):
        return make(3, random_state=0, **settings).fit(X, y, weights).predict(new)

    for scale in (0.01, 1e7):
        np.testing.assert_allclose(predict(scale), predict(None), atol=1e-9)
        np.testing.assert_allclose(predict(scale * uneven), predict(uneven), atol=1e-9)


def test_many_draws_do_not_take_memory_each():
    model = RandomForestRegressor(1, max_samples=10**7, random_state=0)
    tracemalloc.start()
    try:
        model.fit([[0], [1], [2]], [0, 1, 2], [1e7, 4e6, 6e6])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 30e6
    weights = model[0].tree_.weighted_n_node_samples
    assert weights[0] == 1e7
    assert weights[model[0].apply([[0], [1], [2]])].tolist() == [*np.bincount(model.estimators_samples_[0])]


def test_ctrl_c_stops_every_thread_that_is_drawing_rows():
    code = """if True:
        import os, signal, threading, time, numpy as np
        from fasttree import RandomForestRegressor
        X = np.random.default_rng(0).random((50_000, 8))
        model = RandomForestRegressor(2, max_depth=1, n_jobs=2).fit(X, X[:, 0])
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        start = time.monotonic()
        try:
            model.set_params(max_samples=10**9).fit(X, X[:, 0], X[:, 1])
        except KeyboardInterrupt:
            print(time.monotonic() - start < 10)
    """
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True, timeout=60
    )
    assert result.stdout == "True\n"


@pytest.mark.parametrize("weights", [None, [0, 1, 0, 3, 6, 0]])
def test_rows_are_drawn_by_weight(weights):
    model = RandomForestRegressor(1, max_samples=100_000, random_state=0).fit(np.eye(6), range(6), weights)
    expected = np.full(6, 1 / 6) if weights is None else np.divide(weights, 10)
    np.testing.assert_allclose(
        np.bincount(model.estimators_samples_[0], minlength=6) / 1e5, expected, rtol=0.03
    )


@pytest.mark.parametrize("make", [RandomForestClassifier, ExtraTreesClassifier])
def test_a_row_without_weight_might_as_well_be_absent(table, make):
    X, y, is_kept = table[0], table[1] > 0, np.arange(8000) % 3 > 0
    weighted, dropped = (make(2, random_state=0) for _ in range(2))
    assert_same_tree(weighted.fit(X, y, is_kept)[1].tree_, dropped.fit(X[is_kept], y[is_kept])[1].tree_)


def test_heavy_rows_are_left_out_of_some_trees_and_still_drawn_by_weight():
    weights = np.where(np.arange(1000) < 100, 9.0, 1.0)
    model = RandomForestRegressor(200, max_depth=1, random_state=0).fit(np.zeros((1000, 1)), weights, weights)
    counts = np.array([np.bincount(rows, minlength=1000) for rows in model.estimators_samples_])
    assert (counts[:, :100] == 0).mean() == pytest.approx(0.2, abs=0.01)
    assert counts[:, :100].sum() / counts.sum() == pytest.approx(0.5, abs=0.01)
    np.testing.assert_allclose([tree.tree_.value[0, 0, 0] for tree in model], counts @ weights / 1000)
    loaded = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(loaded.estimators_samples_, model.estimators_samples_)


def test_all_weight_on_one_row():
    model = RandomForestRegressor(5).fit(np.eye(9), np.arange(9) + 2, np.eye(9)[0])
    assert model.predict(np.eye(9)).tolist() == [2] * 9
    assert model.feature_importances_.tolist() == [0] * 9


@pytest.mark.parametrize(
    ("class_weight", "bootstrap", "tolerance"),
    [("balanced", True, 0.04), ("balanced_subsample", True, 1e-12), ("balanced_subsample", False, 1e-12)],
)
def test_balanced_classes(table, class_weight, bootstrap, tolerance):
    X, y = table[0], np.minimum(as_classes(table[1], 10), 2)
    model = RandomForestClassifier(
        3, max_depth=2, class_weight=class_weight, bootstrap=bootstrap, random_state=0
    )
    for tree in model.fit(X, y, 1 + y):
        np.testing.assert_allclose(tree.tree_.value[0, 0], 1 / 3, atol=tolerance)


def test_one_class():
    model = RandomForestClassifier(3).fit(np.eye(4), ["a"] * 4)
    assert (model.predict_proba(np.eye(4)).tolist(), model.predict(np.eye(4)[:1])) == ([[1]] * 4, "a")


@pytest.mark.skipif(os.name != "posix", reason="sends itself SIGINT")
@pytest.mark.parametrize(("n_trees", "n_jobs"), [(4, 1), (4, 3), (2, 4)])
def test_ctrl_c_stops_every_tree_and_keeps_the_earlier_model(n_trees, n_jobs):
    # Alternating labels peel off one row a level, so any of these trees would outlast the time limit.
    code = f"""if True:
        import os, signal, sys, threading
        sys.modules["sklearn"] = None
        import numpy as np, fasttree
        signal.signal(signal.SIGINT, signal.default_int_handler)
        x = np.arange(400_000)
        dataset = fasttree.Dataset(np.column_stack([x, x]), x % 2, max_bins=None)
        model = fasttree.RandomForestClassifier(
            {n_trees}, bootstrap=False, max_features=None, max_bins=None, n_jobs={n_jobs}
        ).fit([[0], [1]], [0, 1])
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            model.fit(dataset)
        except KeyboardInterrupt:
            print(model.predict([[0], [1]]))
    """
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True, timeout=60
    )
    assert result.stdout == "[0 1]\n"


@pytest.mark.parametrize("limit", ["min_samples_leaf", "min_samples_split"])
def test_a_fraction_is_of_the_rows_that_have_weight(limit):
    X, weights = np.arange(200.0)[:, None], np.arange(200) % 2
    expected = RandomForestRegressor(3, random_state=0, **{limit: 10}).fit(X, X[:, 0], weights).apply(X[1::2])
    for table in (X, Dataset(X)):
        forest = RandomForestRegressor(3, random_state=0, **{limit: 0.1}).fit(table, X[:, 0], weights)
        np.testing.assert_array_equal(forest.apply(X[1::2]), expected)
