"""The forests as a scikit-learn user meets them."""

import inspect
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

import fasttree
from fasttree import ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor, export_text

NAMES = ["RandomForestClassifier", "RandomForestRegressor", "ExtraTreesClassifier", "ExtraTreesRegressor"]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((3000, 6))
    return X, X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] * X[:, 3] + rng.standard_normal(3000) / 2


def exemptions(model):
    """scikit-learn's random forests have these too."""
    reason = "A bootstrap of weighted rows is not that of repeated rows."
    checks = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
    return dict.fromkeys(checks, reason) if model.bootstrap else {}


@parametrize_with_checks([getattr(fasttree, name)(5) for name in NAMES], expected_failed_checks=exemptions)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", NAMES)
def test_parameters_have_the_same_defaults(name):
    ours, theirs = (
        inspect.signature(getattr(module, name)).parameters for module in (fasttree, sklearn.ensemble)
    )
    shared = theirs.keys() - {"categorical_features"}  # From scikit-learn 1.10. Our "auto" acts as None does.
    assert {key: ours[key].default for key in shared} == {key: theirs[key].default for key in shared}


@pytest.mark.parametrize("name", NAMES)
def test_scores_and_importances_are_those_of_scikit_learn(table, name):
    X, y = table
    y = y > 0 if "Classifier" in name else y
    settings = {"max_features": 3, "bootstrap": True, "oob_score": True, "random_state": 0}
    ours, theirs = (
        getattr(module, name)(40, **settings).fit(X[:1500], y[:1500])
        for module in (fasttree, sklearn.ensemble)
    )
    assert ours.score(X[1500:], y[1500:]) == pytest.approx(theirs.score(X[1500:], y[1500:]), abs=0.02)
    assert ours.oob_score_ == pytest.approx(theirs.oob_score_, abs=0.03)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.02)
    fitted = {key for key in vars(theirs) if key.endswith("_")} - {"is_categorical_"}  # From 1.10.
    assert not [key for key in fitted if not hasattr(ours, key)]


def test_the_trees_are_a_sequence_of_estimators():
    X = pd.DataFrame({"word": ["a", "b", "c"] * 20, "number": range(60)})
    model = RandomForestClassifier(3, max_features=None, random_state=0).fit(X, ["yes", "no", "no"] * 20)
    assert len(model) == len(list(model)) == len(model.estimators_[:5]) == 3
    assert model[-1] is model.estimators_[2]
    assert "word" in export_text(model[0])
    assert model[0].predict(X[:2]).tolist() == ["yes", "no"]
    assert not hasattr(model.estimator_, "tree_")
    with pytest.raises(IndexError):
        model[3]
    with pytest.raises(NotFittedError):
        len(RandomForestClassifier())


def test_apply_and_decision_path(table):
    X, y = table
    model = ExtraTreesRegressor(3, max_depth=6, random_state=0).fit(X, y)
    paths, starts = model.decision_path(X[:50])
    for number, tree in enumerate(model):
        np.testing.assert_array_equal(model.apply(X)[:, number], tree.apply(X))
        assert (paths[:, starts[number] : starts[number + 1]] != tree.decision_path(X[:50])).nnz == 0
    assert model.apply(X[:0]).shape == (0, 3)
    assert model.predict(X[:0]).shape == (0,)


@pytest.mark.parametrize(
    "settings",
    [
        {"n_estimators": 0},
        {"max_samples": 0.0},
        {"max_samples": 2**40},
        {"max_samples": 5, "bootstrap": False},
        {"oob_score": True, "bootstrap": False},
        {"oob_importance": True, "bootstrap": False},
        {"oob_score": "yes"},
        {"bootstrap": 1},
        {"count_constant_features": "never"},
        {"verbose": -1},
        {"ccp_alpha": "cv"},
        {"class_weight": "even"},
        {"max_depth": 0},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named_and_the_earlier_model_stays(table, settings):
    X, y = table[0][:100], table[1][:100] > 0
    model = RandomForestClassifier(3).fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match=next(iter(settings))):
        model.set_params(**settings).fit(X, ~y)
    np.testing.assert_array_equal(model.predict_proba(X), before)


def test_a_late_failure_leaves_the_earlier_model(table):
    X, y = table[0][:100], table[1][:100]
    model = RandomForestRegressor(30, oob_score=True, random_state=0).fit(X, y)
    before = model.predict(X), model.oob_score_
    with pytest.raises(ZeroDivisionError):
        model.set_params(oob_score=lambda *_: 1 / 0).fit(X, -y)
    np.testing.assert_equal((model.predict(X), model.oob_score_), before)
    assert not hasattr(model.set_params(oob_score=False).fit(X, y), "oob_prediction_")


def test_progress_bar(table, capsys):
    RandomForestRegressor(4, max_depth=2).fit(*table)
    assert capsys.readouterr().err == ""
    RandomForestRegressor(4, max_depth=2, verbose=1).fit(*table)
    assert "4/4" in capsys.readouterr().err


def test_without_scikit_learn_scipy_or_tqdm(table):
    settings = {"n_estimators": 30, "max_depth": 4, "oob_score": True, "quantiles": True, "random_state": 0}
    code = """if True:
        import pickle, sys
        sys.modules.update(sklearn=None, scipy=None, pandas=None, tqdm=None)
        from fasttree import RandomForestRegressor
        settings, X, y = pickle.load(sys.stdin.buffer)
        model = RandomForestRegressor(**settings).fit(X, y)
        pickle.dump((model, model[0].score(X, y)), sys.stdout.buffer)
    """
    result = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps((settings, *table)), capture_output=True, check=True
    )
    (model, score), expected = pickle.loads(result.stdout), RandomForestRegressor(**settings).fit(*table)
    assert (model.oob_score_, score) == (expected.oob_score_, expected[0].score(*table))
    np.testing.assert_array_equal(model.predict_interval(table[0]), expected.predict_interval(table[0]))
