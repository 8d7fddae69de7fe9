"""Explanations as sparse matrices, as shap's objects and as charts, and those of very wide tables."""

import tracemalloc
from functools import cache

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from explained import listed
from export_cases import load_case
from numpy.testing import assert_allclose, assert_array_equal

import fasttree as ft
from fasttree._explanation import contributions

# shap sets up its colours with calls that matplotlib means to drop.
pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning:shap")
METHODS = ["path", "shap"]
SHAPES = ["regressor", "regressor_outputs", "cart", "forest_two_classes", "outputs", "leaf"]
STRIDE = 50_000


@pytest.fixture
def pyplot():
    pytest.importorskip("matplotlib").use("Agg")
    from matplotlib import pyplot

    yield pyplot
    pyplot.close("all")


def to_dense(matrices):
    """A list becomes the last axis."""
    return (
        np.stack([matrix.toarray() for matrix in matrices], -1)
        if isinstance(matrices, list)
        else matrices.toarray()
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", SHAPES)
def test_the_sparse_form_has_the_same_numbers(name, method):
    case = load_case(name)
    found = case.model.explain(case.X[:30], method)
    outputs = found.to_sparse() if name == "outputs" else [found.to_sparse()]
    for matrices, expected in zip(outputs, listed(found.contributions), strict=True):
        assert_array_equal(to_dense(matrices), expected, strict=True)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", [ft.C45Classifier, ft.DecisionTreeRegressor, ft.RandomForestClassifier])
def test_sparse_rows_in_any_blocks_are_explained_as_dense_ones(kind, method, monkeypatch):
    monkeypatch.setattr(contributions, "DENSE_CELLS", 500)
    X = np.random.default_rng(1).choice([0, 0, 1, 2, np.nan], (90, 12)) * (np.arange(12) % 3 == 1)
    model = kind(categorical_features=[1]).fit(X, np.nansum(X, axis=1) // 2)
    for rows in (X, X[:0]):
        dense, sparse = model.explain(rows, method), model.explain(scipy.sparse.csr_array(rows), method)
        assert_array_equal(sparse.contributions, dense.contributions, strict=True)
        assert_array_equal(to_dense(sparse.to_sparse()), dense.contributions)
        assert_array_equal(sparse.importances, dense.importances)
        assert str(sparse) == str(dense)


@cache
def fit_narrow_and_wide(kind):
    """The same twenty columns, alone and among a million."""
    rng = np.random.default_rng(2)
    narrow = scipy.sparse.csr_array(rng.random((60, 20)) * (rng.random((60, 20)) < 0.4))
    wide = scipy.sparse.csr_array((narrow.data, narrow.indices * STRIDE, narrow.indptr), (60, 20 * STRIDE))
    y = narrow[:, :8].sum(axis=1) > 1.5
    options = {"n_estimators": 1, "max_features": None} if kind is ft.RandomForestClassifier else {}
    return kind(max_depth=4, random_state=0, **options).fit(wide, y), wide, narrow


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", [ft.DecisionTreeClassifier, ft.RandomForestClassifier])
def test_a_million_columns_cost_what_the_tested_ones_do(kind, method):
    model, wide, narrow = fit_narrow_and_wide(kind)
    model.explain(wide[:1], method)  # Imports are not to be counted.
    tracemalloc.start()
    found = model.explain(wide, method, focus=True)
    matrix, report, values = found.to_sparse(), str(found[3]), found[3].values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * wide.shape[1]  # The dense array would take 960 bytes a column.
    assert matrix.shape == wide.shape
    assert set(matrix.indices) == set(model.used_features_)
    assert_allclose(found.baseline[1] + matrix.sum(axis=1), model.predict_proba(wide)[:, 1], atol=1e-12)
    assert_array_equal(found[3].contributions[:, 1], matrix[[3]].toarray()[0])
    assert {name: float(text) for name, text in values.items()} == {
        f"x{j}": narrow[3, j // STRIDE] for j in model.used_features_
    }
    largest = f"x{np.abs(found[3].contributions[:, 1]).argmax()}"
    assert f"{largest} is {values[largest]}" in report


def test_a_wide_table_goes_to_shap_with_its_tested_columns():
    pytest.importorskip("shap")
    model, wide, _ = fit_narrow_and_wide(ft.DecisionTreeClassifier)
    found = model.explain(wide, "shap", focus=True)
    converted, used = found.to_shap(), model.used_features_
    assert converted.feature_names == [f"x{j}" for j in used]
    assert_array_equal(converted.values, found.to_sparse()[:, used].toarray())
    assert_array_equal(converted.data, wide[:, used].toarray())


@pytest.mark.parametrize("n_rows", [1, 3, 11])  # As many as there are classes, or columns.
@pytest.mark.parametrize("name", SHAPES)
def test_shap_gets_every_shape(name, n_rows):
    pytest.importorskip("shap")
    case = load_case(name)
    found = case.model.explain(case.X[:n_rows], "shap")
    parts = map(listed, (found.to_shap(), found.contributions, found.prediction))
    for converted, values, prediction in zip(*parts, strict=True):
        assert_array_equal(converted.values, values, strict=True)
        assert_allclose(converted.base_values + converted.values.sum(axis=1), prediction, atol=1e-12)
        assert_array_equal(converted[:, "job"].values, values[:, 4])
        assert converted[0].feature_names == case.rows.columns
    if name == "cart":
        assert_array_equal(converted[:, :, "low"].values, values[:, :, 1])
        assert_array_equal(
            case.model.explain(case.X[:n_rows], "shap", focus="low").to_shap().values, values[..., 1]
        )


def customers():
    rng = np.random.default_rng(3)
    X = pd.DataFrame(
        {
            "plan": rng.choice(["free", "pro", None], 200),
            "visits": np.where(rng.random(200) < 0.1, np.nan, rng.integers(20, size=200)),
            "joined": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(9, size=200), "D"),
            "is_new": rng.random(200) < 0.5,
        }
    )
    y = np.where((X.plan == "free") ^ (X.visits > 9) ^ (rng.random(200) < 0.2), "leaves", "stays")
    return ft.RandomForestClassifier(5, max_depth=4, random_state=0).fit(X, y), X


def test_shap_gets_the_values_as_people_know_them():
    pytest.importorskip("shap")
    model, X = customers()
    rows = X[:4].assign(plan=["pro", None, "gold", "tin"], visits=[1, 2, 3, 4.5], is_new=True)
    converted = model.explain(rows, "shap").to_shap()
    assert (len(set(converted.data[:, 0])), converted.data[:, 1].tolist()) == (4, [1, 2, 3, 4.5])
    data = converted.display_data
    assert data[:, :2].tolist() == [["pro", 1], ["missing", 2], ["gold", 3], ["tin", 4.5]]
    assert data[:, 2].tolist() == rows.joined.dt.strftime("%Y-%m-%d").tolist()


@pytest.mark.filterwarnings("ignore:.*:Warning:shap")
def test_shap_draws_it(pyplot):
    plots = pytest.importorskip("shap").plots
    model, X = customers()
    values = model.explain(X[:40].assign(plan="pro"), "shap", focus="leaves").to_shap()
    assert "pro = plan" in [
        label.get_text() for label in plots.waterfall(values[0], show=False).figure.axes[0].get_yticklabels()
    ]
    for plot in (plots.beeswarm, plots.bar):
        pyplot.figure()
        assert {label.get_text() for label in plot(values, show=False).get_yticklabels()} == set(X)
    plots.violin(values, show=False)
    assert plots.scatter(values[:, "visits"], color=values, show=False).get_xlabel() == "visits"


def test_the_chart_of_importances_has_mean_absolute_values(pyplot):
    case = load_case("forest")
    model, X = case.model, case.X[:50]
    sizes = np.abs(model.explain(X, "shap").contributions).mean(axis=0)
    for focus, expected in ((None, sizes.mean(axis=1)), ("mid", sizes[:, 2])):
        ax = ft.plot_importances(model, kind="shap", X=X, focus=focus)
        assert_allclose([bar.get_width() for bar in ax.patches], np.sort(expected)[::-1])
        assert ax.get_yticklabels()[0].get_text() == X.columns[expected.argmax()]
    assert ax.get_xlabel() == "Mean absolute SHAP value for the probability of mid"
    for options in ({"kind": "shap"}, {"kind": "shap", "X": X[:0]}, {"X": X}):
        with pytest.raises(ValueError, match="X"):
            ft.plot_importances(model, **options)


@pytest.mark.parametrize("method", METHODS)
def test_the_words_follow_the_focus_whatever_is_predicted(method):
    model = ft.DecisionTreeClassifier(max_depth=1).fit([[0]] * 5 + [[1]] * 5, list("nnnnnnnnyy"))
    assert "+0.200  x0 is 1" in str(model.explain([[1]], method, focus="y"))
    assert "-0.200  x0 is 1" in str(model.explain([[1]], method))
