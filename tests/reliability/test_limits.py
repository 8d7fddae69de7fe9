"""What docs/limits.md promises: refusals past each limit, and whole service up to it."""

import copy
import os
import pickle
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fasttree
from fasttree import (
    C45Classifier,
    Dataset,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    RandomForestClassifier,
)
from fasttree._data import limits
from fasttree._forest.sampling import Sampler

CLASSIFIERS = [DecisionTreeClassifier, ID3Classifier, C45Classifier, RandomForestClassifier]
DEPTH = 3000

CAPPED = """
import resource, sys
import numpy as np, scipy.sparse
from fasttree import *

def ones(*shape):
    return np.broadcast_to(np.float16(1), shape)

rng = np.random.default_rng(0)
X, prices = rng.random((200_000, 2)), rng.lognormal(12, 1, 200_000)
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**29,) * 2)
for make in DecisionTreeClassifier, ID3Classifier, C45Classifier, RandomForestClassifier:
    for arguments in sys.argv[1:]:
        try:
            make(n_jobs=1).fit(*eval(arguments))
            print("fitted")
        except (ValueError, MemoryError) as error:
            print(f"{type(error).__name__}: {error}")
"""
REFUSALS = {
    "ones(2**30, 2), [0]": "ValueError: X has 1,073,741,824 rows. The limit is 1,073,741,823.",
    "ones(1, 2**28), [0]": "ValueError: X has 268,435,456 columns. The limit is 268,435,455.",
    "scipy.sparse.coo_array((2**30, 1)), [0]": "ValueError: X has 1,073,741,824 rows.",
    "scipy.sparse.coo_array((1, 2**28)), [0]": "ValueError: X has 268,435,456 columns.",
    "ones(200_000, 10_000), prices > 1e5": "MemoryError: X has 200,000 rows and 10,000 columns.",
    "X, np.arange(200_000) % 65_537": "ValueError: y has 65,537 classes. The limit is 65,536.",
    "X, (np.arange(200_000) % 65_537).astype(str)": "ValueError: y has 65,537 classes.",
    "X, np.arange(200_000) % 30_000": "MemoryError: y has 30,000 classes",
    "X, prices": "has fractional values. To predict a number, use a regressor",
    "X, prices.round()": "The limit is 65,536. To predict a number, use a regressor",
    "X[:5000], prices[:5000].round()": "distinct values in 5,000 rows. To predict a number, use a regressor",
    "Dataset(X[:5000], prices[:5000].astype(int)),": "ValueError: Unknown label type: continuous",
    "X[:100], prices[:100] > 1e5": "fitted",
}


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
@pytest.mark.skipif("san" in os.environ.get("LD_PRELOAD", ""), reason="sanitizers need it uncapped")
def test_refusals_come_under_a_memory_cap_and_leave_the_process_usable():
    command = [sys.executable, "-c", CAPPED, *REFUSALS]
    lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=300).stdout
    for line, wanted in zip(lines.splitlines(), [*REFUSALS.values()] * len(CLASSIFIERS), strict=True):
        assert wanted in line


def test_the_page_gives_the_limits_that_are_in_force():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text("utf-8")
    for limit in (limits.MAX_ROWS, limits.MAX_COLUMNS, limits.MAX_CLASSES, limits.MAX_RARE_CLASSES):
        assert f" {limit:,} " in page


def test_as_many_classes_as_the_limit(tmp_path):
    y = np.arange(2 * limits.MAX_CLASSES) // 2
    X = y[:, None] // 2**14
    DecisionTreeClassifier().fit(X, y).save(tmp_path / "model")
    shares = fasttree.load(tmp_path / "model").predict_proba([[3]])[0]
    np.testing.assert_array_equal(shares, (np.arange(limits.MAX_CLASSES) >= 3 * 2**14) / 2**14)


@pytest.mark.parametrize(
    "size",
    [{"max_depth": 2}, {"max_leaf_nodes": 4}, {"min_samples_leaf": 0.3}, {"min_impurity_decrease": 0.1}],
)
def test_a_small_tree_is_not_refused_for_the_room_that_a_full_one_needs(size, monkeypatch):
    monkeypatch.setattr(limits, "_fits", lambda n_bytes: False)
    y = np.arange(8000) // 2
    X = np.column_stack([y // 200, y % 200])
    with pytest.raises(MemoryError, match=r"4,000 classes.*4,000 leaves"):
        DecisionTreeClassifier().fit(X, y)
    assert DecisionTreeClassifier(**size).fit(X, y).get_n_leaves() <= 4


def test_rare_classes_are_taken_up_to_the_limit_as_text_and_in_a_score():
    y = np.arange(limits.MAX_RARE_CLASSES + 1)
    X, model = y[:, None] % 2, DecisionTreeClassifier()
    with pytest.raises(ValueError, match="1,001 distinct values in 1,001 rows"):
        model.fit(X, y)
    assert model.fit(X[1:], y[1:]).n_classes_ == 1000
    assert model.fit(X, y.astype(str)).n_classes_ == 1001
    assert model.fit(X.repeat(2, axis=0), y.repeat(2)).score(X, y) == 2 / 1001


@pytest.mark.parametrize("split", ["subset", "multiway"])
def test_more_levels_than_16_bits_hold(split, tmp_path):
    y = np.random.default_rng(0).integers(2, size=70_000)
    X = pd.DataFrame({"key": np.arange(len(y)).astype(str)})
    DecisionTreeClassifier(categorical_split=split).fit(X, y).save(tmp_path / "model")
    np.testing.assert_array_equal(fasttree.load(tmp_path / "model").predict(X), y)


@pytest.fixture(
    scope="module",
    params=[
        DecisionTreeClassifier(),
        DecisionTreeClassifier(categorical_split="multiway", max_leaf_nodes=10**6),
        DecisionTreeRegressor(),
        RandomForestClassifier(2, bootstrap=False, max_bins=None),
    ],
    ids=["classifier", "branches", "regressor", "forest"],
)
def deep(request):
    X, y = np.arange(DEPTH + 1.0)[:, None], np.arange(DEPTH + 1) % 2
    model = request.param.fit(X, y)
    assert getattr(model, "estimators_", [model])[0].get_depth() == DEPTH
    return model, X, y


def test_a_deep_tree_predicts_and_is_kept(deep, tmp_path):
    model, X, y = deep
    model.save(tmp_path / "model")
    kept = fasttree.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)
    for same in (model, *kept, model.to_sklearn()):
        np.testing.assert_array_equal(same.predict(X), y)
    assert model.feature_importances_.tolist() == [1]
    explanation = model.explain(X[-1:])
    answer = getattr(model, "predict_proba", model.predict)(X[-1:])
    np.testing.assert_allclose(
        explanation.baseline + explanation.contributions.sum(axis=1), answer, atol=1e-9
    )
    assert str(explanation[0])


def test_a_deep_tree_is_pruned(deep):
    model, X, y = deep
    model = getattr(model, "estimators_", [model])[0]
    assert model.decision_path(X[-1:]).nnz == DEPTH + 1
    assert model.prune(max_depth=DEPTH - 1).get_depth() == DEPTH - 1
    assert model.prune(max_leaf_nodes=2000).get_depth() == 1999
    assert model.prune(validation=(X, y)).get_depth() == DEPTH
    assert model.prune(ccp_alpha=1.0).get_depth() == 0
    assert model.cost_complexity_pruning_path(X, y).impurities[0] == 0


def test_a_deep_tree_is_exported(deep):
    model = getattr(deep[0], "estimators_", deep[:1])[0]
    last_cut = str(DEPTH - 0.5)
    assert last_cut in fasttree.export_text(model, spacing=1)
    assert fasttree.export_rules(model).count(" then ") == DEPTH + 1
    assert (DEPTH - 0.5).hex().partition("p")[0].rstrip("0") + "p" in fasttree.export_c(deep[0])
    assert last_cut in fasttree.export_graphviz(model, max_depth=DEPTH)
    assert "<svg" in fasttree.export_svg(model) and last_cut in fasttree.export_html(model)


def test_a_deep_tree_runs_as_sql(deep):
    sqlite3 = pytest.importorskip("sqlite3")
    model, X, y = deep
    rows = " UNION ALL ".join(f"SELECT {x} AS x" for x in X[-2:, 0])
    query = f"SELECT {fasttree.export_sql(model, dialect='sqlite', feature_names=['x'])} FROM ({rows})"
    with closing(sqlite3.connect(":memory:")) as connection:
        assert [answer for (answer,) in connection.execute(query)] == y[-2:].tolist()


def test_a_deep_tree_runs_as_onnx(deep):
    runtime = pytest.importorskip("onnxruntime")
    model, X, y = deep
    session = runtime.InferenceSession(fasttree.export_onnx(model).SerializeToString())
    np.testing.assert_array_equal(session.run(None, {session.get_inputs()[0].name: X})[0].ravel(), y)


def test_a_deep_c45_tree(tmp_path):
    x = np.arange(DEPTH // 2 * 30)
    X, y = x[:, None] // 30, x // 30 % 2
    model = C45Classifier().fit(X, y, 100)
    assert model.get_depth() == DEPTH // 2 - 1
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(fasttree.load(tmp_path / "model").predict(X), y)
    np.testing.assert_allclose(model.predict_proba([[np.nan]]), [[0.5, 0.5]])
    assert model.prune(max_depth=1200).get_depth() == 1200
    assert fasttree.export_rules(model).count(" then ") == DEPTH // 2
    with pytest.raises(ValueError, match="to a depth of 200"):
        fasttree.export_sql(model)


AGES = np.arange(1, 91)
BANDS = pd.cut(AGES, [0, 5, 18, 90, 120])


@pytest.mark.parametrize("make", CLASSIFIERS)
@pytest.mark.parametrize(
    "hold", [pd.Categorical, pd.Series, pd.DataFrame, pd.IntervalIndex, np.asarray, list]
)
@pytest.mark.filterwarnings("ignore:A column-vector y")
def test_labels_from_cut_are_their_text(make, hold, tmp_path):
    X, y = BANDS.codes[:, None], hold(BANDS)
    model = make().fit(X, y)
    assert model.classes_.tolist() == ["(0, 5]", "(18, 90]", "(5, 18]"]
    assert model.score(X, y) == model.score(X[:9], hold(BANDS[:9])) == 1
    model.save(tmp_path / "model")
    assert fasttree.load(tmp_path / "model").predict(X).tolist() == list(map(str, BANDS))


def test_labels_from_cut_elsewhere(tmp_path):
    X, y = AGES[:, None], pd.Series(BANDS)
    Dataset(X, y).save(tmp_path / "bins")
    assert DecisionTreeClassifier().fit(Dataset.load(tmp_path / "bins")).score(X, y) == 1
    assert DecisionTreeClassifier().fit(X, pd.qcut(AGES, 7)).get_n_leaves() == 7
    weighted = DecisionTreeClassifier(class_weight={pd.Interval(0, 5): 3}).fit(X, y)
    assert weighted.tree_.weighted_n_node_samples[0] == 100
    with pytest.raises(ValueError, match="y has 5 missing"):
        DecisionTreeClassifier().fit(X, pd.cut(AGES, [5, 18, 90]))
    with pytest.raises(ValueError, match="y must hold numbers"):
        DecisionTreeRegressor().fit(X, y)


def test_listing_or_showing_a_forest_draws_no_rows(monkeypatch):
    model = RandomForestClassifier(3)
    assert "estimators_samples_" not in dir(model)
    model.fit(AGES[:, None], AGES > 40)
    sizes, draw = [], Sampler.draw
    monkeypatch.setattr(Sampler, "draw", lambda self, seed: sizes.append(self.n_rows) or draw(self, seed))
    assert {"estimators_samples_", "classes_", "fit"} <= set(dir(model))
    assert "RandomForestClassifier" in model._repr_mimebundle_()["text/html"]
    assert not any(sizes)
    samples = model.estimators_samples_
    assert type(samples) is list and np.shape(samples) == (3, 90)
