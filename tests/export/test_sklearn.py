import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from export_cases import CASES, load_case
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_iris

import fasttree as ft

# shap sets up its colours with calls that matplotlib means to drop.
pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")

MODELS = {
    "cart": lambda: ft.DecisionTreeClassifier(criterion="gain_ratio"),
    "medians": lambda: ft.DecisionTreeRegressor(criterion="absolute_error", max_depth=4),
    "intervals": lambda: ft.DecisionTreeClassifier(numeric_split="interval", max_depth=5),
    "bands": lambda: ft.DecisionTreeRegressor(numeric_split="multiway"),
    "subsets": lambda: ft.DecisionTreeRegressor(categorical_features=[0], max_depth=4),
    "levels": lambda: ft.DecisionTreeClassifier(categorical_features=[0], categorical_split="multiway"),
    "id3": lambda: ft.ID3Classifier(categorical_features=[0]),
    "forest": lambda: ft.RandomForestClassifier(5, random_state=0),
    "forest_regressor": lambda: ft.RandomForestRegressor(3, random_state=0),
    "extra": lambda: ft.ExtraTreesClassifier(4, random_state=0),
    "extra_regressor": lambda: ft.ExtraTreesRegressor(3, numeric_split="equal_width", random_state=0),
}


def answer(model, X):
    return np.asarray(model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X))


def check(model, converted, X):
    assert_allclose(answer(converted, X), answer(model, X), atol=1e-14)
    if hasattr(model, "classes_"):
        assert_array_equal(converted.predict(X), model.predict(X))


def fit_on_decimals(model, seed=0):
    """The model, and more rows than it saw: short decimals that meet thresholds, new levels and gaps."""
    rng = np.random.default_rng(seed)
    X = rng.integers([7, 30, 90, 400], size=(600, 4)) / [10, 10, 100, 1]
    y = (X[:, 0] * 10 + X[:, 1] + X[:, 2] * 2 + rng.random(600)) // 1 % 3
    X[rng.random(X.shape) < rng.choice([0.1, 0])] = np.nan
    X[-20:, 0], X[-40:-20, 1:] = 0.25, np.nan
    return model.fit(X[:120], y[:120]), X


@pytest.mark.parametrize("name", [name for name in CASES if not name.endswith("costs")])
def test_the_pipeline_predicts_the_same_on_every_table(name):
    model, X = load_case(name).model, load_case(name).X
    pipeline = pickle.loads(pickle.dumps(model.to_sklearn(encode=True, blend=False)))
    if name.startswith("c45"):
        ends = model.apply(X)
        assert_allclose(pipeline.predict_proba(X), model.tree_.value[ends, 0])
        X = X.filter(model.tree_.children_left[ends] < 0)
    check(model, pipeline, X)
    names = pipeline[0].get_feature_names_out()
    assert len(set(names)) == len(pipeline[0].sources_) == pipeline[-1].n_features_in_


@settings(max_examples=80)
@given(st.sampled_from(list(MODELS)), st.integers(0, 2**32))
def test_the_model_alone_predicts_the_same_on_numbers(name, seed):
    model, X = fit_on_decimals(MODELS[name](), seed)
    converted = model.to_sklearn()
    assert_allclose(answer(converted, X), answer(model, X), atol=1e-14)


@pytest.mark.parametrize("encode", [False, True])
@pytest.mark.parametrize("name", [*MODELS, "c45"])
def test_shap_values_add_up_to_our_prediction(name, encode):
    shap = pytest.importorskip("shap")
    model, X = fit_on_decimals(ft.C45Classifier() if name == "c45" else MODELS[name]())
    X = X[~np.isnan(X).any(axis=1)] if name == "c45" else X[-80:]
    converted = model.to_sklearn(encode=encode, blend=False)
    explainer = shap.TreeExplainer(converted[-1] if encode else converted)
    values = explainer.shap_values(converted[0].transform(X) if encode else X)
    assert_allclose(explainer.expected_value + values.sum(axis=1), answer(model, X), atol=1e-8)
    if name != "medians":
        assert_allclose(explainer.expected_value, model.explain(X).baseline, atol=1e-7)


def test_copies_of_subtrees_leave_shap_values_as_the_definition_has_them():
    shap = pytest.importorskip("shap")
    X = np.random.default_rng(0).normal(size=(300, 2)).astype(np.float32)
    model = ft.DecisionTreeRegressor(numeric_split="interval", max_depth=4).fit(X, np.cos(X * 2).prod(axis=1))
    tree, converted = model.tree_, model.to_sklearn()
    assert converted.tree_.node_count > tree.node_count

    def expect(row, known, node=0):
        if not (children := tree.children(node)):
            return tree.value[node, 0, 0]
        shares = tree.weighted_n_node_samples[children] / tree.weighted_n_node_samples[node]
        if tree.feature[node] in known:
            x, low, high = (
                row[tree.feature[node]],
                tree.branches.lower[children],
                tree.branches.upper[children],
            )
            shares = np.where(low > high, (x > low) | (x <= high), ~(x <= low) & (x <= high))
        return shares @ np.array([expect(row, known, child) for child in children])

    expected = [(expect(x, [0]) - expect(x, []) + expect(x, [0, 1]) - expect(x, [1])) / 2 for x in X[:20]]
    assert_allclose(shap.TreeExplainer(converted).shap_values(X[:20])[:, 0], expected, atol=1e-12)


@pytest.mark.parametrize("name", ["forest", "forest_two_classes", "forest_regressor", "forest_bands"])
def test_treelite_runs_a_forest(name):
    treelite = pytest.importorskip("treelite")
    model, X = load_case(name).model, load_case(name).X
    encoder, forest = model.to_sklearn(encode=True)
    found = treelite.gtil.predict(treelite.sklearn.import_model(forest), encoder.transform(X), nthread=1)
    assert_allclose(found.squeeze(), answer(model, X), atol=1e-6)


def test_it_is_the_tree_that_scikit_learn_would_grow():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    X = X.astype(np.float32)
    converted = ft.DecisionTreeRegressor(max_depth=3).fit(X, y).to_sklearn()
    grown = sklearn.tree.DecisionTreeRegressor(max_depth=3).fit(X, y)
    assert (type(converted), converted.get_params()) == (type(grown), grown.get_params())
    assert vars(converted).keys() == vars(grown).keys()
    assert sklearn.tree.export_graphviz(converted) == sklearn.tree.export_graphviz(grown)
    assert_allclose(converted.feature_importances_, grown.feature_importances_)
    assert_array_equal(converted.decision_path(X).toarray(), grown.decision_path(X).toarray())


@pytest.mark.parametrize("name", MODELS)
def test_scikit_learn_can_print_it_and_fit_it_again(name):
    model, X = fit_on_decimals(MODELS[name]())
    converted = model.to_sklearn()
    assert type(converted).__module__.startswith("sklearn.")
    assert type(converted).__name__ == type(model).__name__.replace("ID3", "DecisionTree")
    tree = getattr(converted, "estimators_", [converted])[0]
    assert "feature_" in sklearn.tree.export_text(tree)
    if name != "medians":
        assert_allclose(converted.feature_importances_, model.feature_importances_, atol=1e-6)
    assert clone(converted).fit(X[:50], np.arange(50) % 2).n_features_in_ == 4


def test_float32_rows_on_both_sides_of_every_threshold():
    X = np.random.default_rng(0).normal(size=(300, 1)).astype(np.float32)
    X = np.vstack([X, np.nextafter(X[:50], np.inf)])
    model = ft.DecisionTreeRegressor().fit(X, np.arange(350))
    near = model.tree_.threshold.astype(np.float32)[:, None]
    check(
        model,
        model.to_sklearn(),
        np.vstack([X, near, np.nextafter(near, -np.inf), np.nextafter(near, np.inf)]),
    )


def test_c45_is_refused_until_blending_is_given_up():
    X, y = load_iris(return_X_y=True)
    model = ft.C45Classifier().fit(X := X * np.pi, y)  # Its thresholds are values of X.
    with pytest.raises(ValueError, match=r"blends.*blend=False"):
        model.to_sklearn()
    check(model, model.to_sklearn(blend=False), X)


def test_c45_keeps_its_order_among_equal_classes():
    model = ft.C45Classifier().fit([[0], [0]], pd.Series(pd.Categorical(["a", "b"], ["b", "a"])))
    assert model.to_sklearn().predict([[0]]).tolist() == ["b"]


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        (["a", "b", "c"], {}, "'v' holds categories that are not numbers"),
        (pd.to_datetime([1, 2, 3], unit="D"), {}, "'v' holds datetimes"),
        ([20250303, 20250304, 20250305], {}, "cannot tell apart the values of column 'v'"),
        ([1, 1 + 1e-9, 1 + 2e-9], {}, "cannot tell apart"),
        ([1, 1e300, 2e300], {}, "cannot tell apart"),
        ([20250303, 20250304, 20250305], {"categorical_features": [0]}, "cannot hold the levels"),
    ],
)
def test_a_refusal_gives_a_way_that_works(column, options, message):
    X = pd.DataFrame({"v": column})
    model = ft.DecisionTreeClassifier(**options).fit(X, [0, 1, 0])
    with pytest.raises(ValueError, match=f"{message}.*encode=True"):
        model.to_sklearn()
    assert model.to_sklearn(encode=True).predict(X).tolist() == [0, 1, 0]


def test_large_thresholds_are_warned_of():
    model = ft.DecisionTreeClassifier().fit([[20250303], [20250304]], [0, 1])
    with pytest.warns(UserWarning, match="'x0' has thresholds so large") as caught:
        model.to_sklearn()
    assert caught[0].filename == __file__


def test_nested_intervals_are_refused_before_they_multiply():
    x = np.arange(400.0)[:, None]
    model = ft.DecisionTreeClassifier(numeric_split="interval").fit(x, x[:, 0] % 7 == 3)
    with pytest.raises(ValueError, match=r"copies.*encode=True"):
        model.to_sklearn()
    assert model.to_sklearn(encode=True)[-1].tree_.node_count == model.tree_.node_count


def test_the_pipeline_prints_briefly_and_can_be_fitted_again():
    model, X = fit_on_decimals(MODELS["bands"]())
    pipeline = clone(model.to_sklearn(encode=True)).fit(X, X[:, 0] > 0.3)
    assert "TreeEncoder(encoding=<4 to 4 columns>)" in repr(pipeline)
    assert pipeline.score(X, X[:, 0] > 0.3) == 1


def test_bad_calls():
    with pytest.raises(ValueError, match="not fitted"):
        ft.ExtraTreesRegressor().to_sklearn()
    with pytest.raises(ValueError, match="encode must be True or False"):
        load_case("cart").model.to_sklearn(encode="onehot")
    code = "import sys; sys.modules['sklearn'] = None; import fasttree\n"
    code += "fasttree.ID3Classifier().fit([[0]], [0]).to_sklearn()"
    errors = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert errors.strip().endswith("pip install scikit-learn")


def test_scikit_learn_prints_it_as_it_prints_its_own():
    X, y = load_iris(return_X_y=True)
    ours = ft.DecisionTreeClassifier(max_depth=2).fit(X[:, 3:], y).to_sklearn()
    theirs = sklearn.tree.DecisionTreeClassifier(max_depth=2).fit(X[:, 3:], y)
    assert sklearn.tree.export_graphviz(ours) == sklearn.tree.export_graphviz(theirs)
    assert sklearn.tree.export_text(ours, show_weights=True) == sklearn.tree.export_text(
        theirs, show_weights=True
    )
