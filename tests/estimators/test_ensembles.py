"""scikit-learn's ensembles, around our trees and around its own."""

import numpy as np
import pytest
import sklearn.tree
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor, BaggingClassifier, BaggingRegressor

import fasttree


@pytest.fixture(scope="module")
def problem():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 6)).astype(np.float32)
    return X, X[:, 0] * X[:, 1] + X[:, 2] + 0.3 * rng.normal(size=len(X))


@pytest.mark.parametrize(
    ("ensemble", "options"),
    [
        (AdaBoostClassifier, {}),
        (AdaBoostRegressor, {}),
        (BaggingClassifier, {"oob_score": True}),
        (BaggingClassifier, {"max_features": 0.7, "max_samples": 0.5, "bootstrap": False}),
        (BaggingRegressor, {"oob_score": True}),
    ],
)
def test_they_predict_alike(problem, ensemble, options):
    X, y = problem
    is_classifier = ensemble.__name__.endswith("Classifier")
    y = np.array(["low", "middle", "high"])[np.digitize(y, [-0.5, 0.5])] if is_classifier else y
    name = "DecisionTreeClassifier" if is_classifier else "DecisionTreeRegressor"
    ours, theirs = (
        ensemble(getattr(module, name)(max_depth=3), n_estimators=30, random_state=0, **options)
        for module in (fasttree, sklearn.tree)
    )
    for model in (ours, theirs):
        model.fit(X[:1000], y[:1000])
    assert [type(tree) for tree in ours.estimators_] == [getattr(fasttree, name)] * 30
    assert ours.score(X[1000:], y[1000:]) == pytest.approx(theirs.score(X[1000:], y[1000:]), abs=0.02)
    assert ours.score(X[1000:], theirs.predict(X[1000:])) > 0.95
    if "oob_score" in options:
        assert ours.oob_score_ == pytest.approx(theirs.oob_score_, abs=0.01)
    if (
        ensemble is AdaBoostClassifier
    ):  # The regressor draws rows by weight, so one tie changes all later trees.
        np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.03)
