"""Threads share one fitted model, and the work of one fit. ci/sanitize.py watches these tests for races."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pandas as pd
import pytest
from reliability.workloads import (
    FINE_TASKS,
    MODELS,
    SQUARES,
    list_uses,
    make_model,
    make_table,
    use_engine,
    use_sparse,
)
from scipy.sparse import csr_array

import fasttree

pytestmark = pytest.mark.filterwarnings("ignore:Some inputs do not have OOB")

N_THREADS = 4
# Kernels share out the partition of a node only from 131,072 rows.
SHARED_ROWS = 140_000


@pytest.fixture(autouse=True)
def frequent_switches():
    earlier = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(earlier)


@pytest.fixture
def fine_tasks(monkeypatch):
    for setting in FINE_TASKS:
        monkeypatch.setattr(*setting)


def call_at_once(calls, *arguments):
    start = Barrier(len(calls))

    def run(call):
        start.wait()
        return call(*arguments)

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))


@pytest.mark.parametrize("name", MODELS)
def test_threads_race_to_be_the_first_to_use_a_model(name, tmp_path, fine_tasks):
    def save(model):
        model.save(tmp_path / "model")
        return fasttree.load(tmp_path / "model").predict(X)

    X, y = make_table(1000)
    saved, sparse = pickle.dumps(make_model(name, n_jobs=2).fit(X, y)), csr_array(X)
    uses = [
        *list_uses(pickle.loads(saved), X, y).values(),
        save,
        lambda model: model.apply(sparse),
        lambda model: str(model.explain(X[:1])[0]),
        lambda model: fasttree.export_text(getattr(model, "estimators_", [model])[-1]),
        lambda model: model.feature_importances_,
    ]
    expected = [use(pickle.loads(saved)) for use in uses]
    for use, answer in zip(uses, expected, strict=True):
        np.testing.assert_equal(call_at_once([use] * N_THREADS, pickle.loads(saved)), [answer] * N_THREADS)
    np.testing.assert_equal(call_at_once(uses, pickle.loads(saved)), expected)


@pytest.mark.parametrize("name", ["exact", "c45", "forest"])
def test_threads_bring_frames_with_levels_of_their_own(name):
    X, y = make_table(1000)
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(f=np.array(list("tuvwxyz"))[X[:, 5].astype(int)])
    model = make_model(name).fit(frame, y)
    parts = [frame[X[:, 5] >= level].astype({"f": "category"}) for level in range(N_THREADS)]
    found = call_at_once([lambda part=part: model.predict_proba(part) for part in parts])
    expected = model.predict_proba(frame)
    np.testing.assert_equal(found, [expected[part.index] for part in parts])


@pytest.mark.parametrize("name", MODELS)
def test_fits_share_a_dataset_and_the_pool(name, fine_tasks):
    def fit(n_jobs):
        return make_model(name, n_jobs).fit(dataset).apply(X)

    X, y = make_table(3000)
    dataset = fasttree.Dataset(X, y, max_bins=make_model(name).max_bins, categorical_features=[5])
    np.testing.assert_equal(call_at_once([fit] * 2, 3), [fit(1)] * 2)


def use_own_criterion(X, y, n_jobs=1):
    options = {"criterion": SQUARES, "max_depth": 6, "categorical_features": [5], "n_jobs": n_jobs}
    models = fasttree.DecisionTreeRegressor(), fasttree.RandomForestRegressor(4, honest=True, random_state=0)
    statistics = np.column_stack([np.ones(len(y)), y])
    return [model.set_params(**options).fit(X, statistics).predict(X) for model in models]


@pytest.mark.parametrize("use", [use_engine, use_sparse, use_own_criterion])
def test_other_searches_on_several_threads(use, fine_tasks):
    X, y = make_table(3000)
    np.testing.assert_equal(call_at_once([use] * N_THREADS, X, y, 2), [use(X, y)] * N_THREADS)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("exact", {"max_depth": 3}),
        ("binned", {"max_depth": 3, "max_features": 2, "random_state": 0}),
        ("best first", {"max_leaf_nodes": 6, "max_bins": 1000}),
        ("id3", {"max_depth": 2}),
        ("c45", {"min_cases": 10_000}),
        ("extra classifier", {"max_depth": 2}),
    ],
)
def test_threads_share_large_nodes(name, parameters, is_weighted):
    def fit(n_jobs):
        return make_model(name, n_jobs).set_params(**parameters).fit(X, y, weights).predict(X)

    X, y = make_table(SHARED_ROWS)
    X = np.column_stack([X, X[::-1, :3]])  # A second group of columns.
    weights = np.random.default_rng(0).random(len(y)) if is_weighted else None
    np.testing.assert_array_equal(fit(N_THREADS), fit(1))
