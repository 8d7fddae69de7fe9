"""Changing the import is all that a scikit-learn user does."""

import inspect
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
import sklearn.tree
from oracle import as_classes, assert_same_tree
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fasttree
from fasttree import DecisionTreeClassifier, DecisionTreeRegressor

NAMES = ["DecisionTreeClassifier", "DecisionTreeRegressor"]
SETTINGS = [
    {"max_depth": 4},
    {"min_samples_leaf": 0.02},
    {"min_samples_split": 0.15},
    {"min_weight_fraction_leaf": 0.03},
    {"min_impurity_decrease": 0.004},
]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((4000, 6)).astype(np.float32)
    signal = X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] * X[:, 3] + rng.standard_normal(4000)
    X[:, :2][rng.random((4000, 2)) < 0.1] = np.nan
    return X, signal, rng.random(4000) + 0.1


@parametrize_with_checks([DecisionTreeClassifier(), DecisionTreeRegressor()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", NAMES)
def test_parameters_have_the_same_defaults(name):
    ours, theirs = (
        inspect.signature(getattr(module, name)).parameters for module in (fasttree, sklearn.tree)
    )
    shared = theirs.keys() - {"categorical_features"}  # From scikit-learn 1.10. Our "auto" acts as None does.
    assert {key: ours[key].default for key in shared} == {key: theirs[key].default for key in shared}


@pytest.mark.parametrize("settings", SETTINGS, ids=lambda settings: next(iter(settings)))
@pytest.mark.parametrize("criterion", ["gini", "log_loss", "squared_error"])
def test_the_arrays_are_the_same(table, criterion, settings):
    X, y, w = table
    name = NAMES[criterion == "squared_error"]
    settings = {"criterion": criterion, "min_samples_leaf": 30} | settings
    if criterion != "squared_error":
        y, settings["class_weight"] = as_classes(y**2, 4) // 3 + (y > 0), "balanced"
    ours, theirs = (getattr(module, name)(**settings).fit(X, y, w) for module in (fasttree, sklearn.tree))
    for array in ("children_left", "children_right", "feature", "n_node_samples", "n_classes"):
        np.testing.assert_array_equal(getattr(ours.tree_, array), getattr(theirs.tree_, array))
    for array in ("threshold", "impurity", "weighted_n_node_samples", "value"):
        np.testing.assert_allclose(getattr(ours.tree_, array), getattr(theirs.tree_, array), atol=1e-9)
    np.testing.assert_array_equal(ours.tree_.compute_node_depths(), theirs.tree_.compute_node_depths())
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)
    np.testing.assert_array_equal(ours.apply(X), theirs.apply(X))
    assert ours.score(X, y, w) == pytest.approx(theirs.score(X, y, w))
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())


@pytest.mark.parametrize("name", NAMES)
def test_best_first_predicts_the_same(table, name):
    X, y, w = table
    y = y > 0 if "Classifier" in name else y
    ours, theirs = (
        getattr(module, name)(max_leaf_nodes=40, min_samples_leaf=20).fit(X, y, w)
        for module in (fasttree, sklearn.tree)
    )
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("max_features", [None, "sqrt", "log2", 0.5, 0.01, 3])
def test_max_features(max_features):
    X, y = np.eye(30), np.arange(30) % 2
    ours, theirs = (
        module.DecisionTreeClassifier(max_features=max_features) for module in (fasttree, sklearn.tree)
    )
    assert ours.fit(X, y).max_features_ == theirs.fit(X, y).max_features_


def test_searches_and_pipelines(table):
    X, y, _ = table
    pipeline = make_pipeline(StandardScaler(), DecisionTreeRegressor())
    search = GridSearchCV(pipeline, {"decisiontreeregressor__max_depth": [1, 5, None]}, cv=3).fit(X, y)
    assert search.best_params_ == {"decisiontreeregressor__max_depth": 5}


def test_metadata_routing_on_a_frame_of_strings():
    X = pd.DataFrame({"word": ["a", "b"] * 30})
    y = np.arange(60) % 2
    with sklearn.config_context(enable_metadata_routing=True):
        model = (
            DecisionTreeClassifier()
            .set_fit_request(sample_weight=True)
            .set_score_request(sample_weight=False)
        )
        result = cross_validate(
            model, X, y, params={"sample_weight": np.full(60, 2.0)}, return_estimator=True
        )
    assert result["test_score"].tolist() == [1] * 5
    assert result["estimator"][0].tree_.weighted_n_node_samples[0] == 96


def test_without_scikit_learn_pandas_or_scipy(table):
    X, y, _ = table
    code = """if True:
        import pickle, sys
        sys.modules.update(sklearn=None, scipy=None, pandas=None, pyarrow=None)
        from fasttree import DecisionTreeClassifier
        X, y = pickle.load(sys.stdin.buffer)
        model = DecisionTreeClassifier().set_params(max_depth=3)
        assert repr(model) == "DecisionTreeClassifier(max_depth=3)"
        pickle.dump((model.fit(X, y), model.score(X, y), model.get_params()), sys.stdout.buffer)
    """
    result = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps((X, y > 0)), capture_output=True, check=True
    )
    model, score, parameters = pickle.loads(result.stdout)
    expected = DecisionTreeClassifier(max_depth=3).fit(X, y > 0)
    assert_same_tree(model.tree_, expected.tree_)
    assert (score, parameters) == (expected.score(X, y > 0), expected.get_params())
