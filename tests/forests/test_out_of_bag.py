import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.ensemble
from oracle import as_classes, mixed_table
from sklearn.metrics import accuracy_score, balanced_accuracy_score, r2_score, roc_auc_score

from fasttree import Dataset, RandomForestClassifier, RandomForestRegressor
from fasttree._kernels.forest.sampling import shuffle_rows

SHAPES = pytest.mark.parametrize(("n_classes", "n_outputs"), [(0, 1), (0, 2), (2, 1), (4, 1), (2, 2)])


def make_case(n_classes, n_outputs, n_trees, **settings):
    X, y = mixed_table(np.random.default_rng(0), 500, 4, 1, missing=0.1)
    outputs = [as_classes(own, n_classes) if n_classes else own for own in (y, y**2)[:n_outputs]]
    make = RandomForestClassifier if n_classes else RandomForestRegressor
    model = make(n_trees, categorical_features=[4], random_state=0, **settings)
    return model, X, np.column_stack(outputs).squeeze()


@SHAPES
def test_predictions_are_those_of_the_trees_that_left_a_row_out(n_classes, n_outputs):
    model, X, y = make_case(n_classes, n_outputs, 30, oob_score=True, max_bins=16)
    model.fit(X, y, np.arange(500) % 5 > 0)
    is_out = np.array([~np.isin(np.arange(500), rows) for rows in model.estimators_samples_])
    answers = np.array([tree.predict_proba(X) if n_classes else tree.predict(X) for tree in model])
    if n_classes and n_outputs > 1:
        answers = answers.transpose(0, 2, 3, 1)
    expected = np.einsum("tr,tr...->r...", is_out / is_out.sum(axis=0), answers)
    found = model.oob_decision_function_ if n_classes else model.oob_prediction_
    np.testing.assert_allclose(found, expected, atol=1e-12)
    score = accuracy_score(y, found.argmax(axis=1)) if n_classes else r2_score(y, found)
    assert model.oob_score_ == pytest.approx(score)
    model.set_params(oob_score=accuracy_score if n_classes else r2_score).fit(X, y, np.arange(500) % 5 > 0)
    assert model.oob_score_ == pytest.approx(score)


@pytest.mark.parametrize("n_classes", [0, 2])
def test_the_warning_points_at_the_caller(n_classes):
    model, X, y = make_case(n_classes, 1, 1, oob_score=True)
    with pytest.warns(UserWarning, match="do not have OOB") as caught:
        model.fit(X, y)
    assert [warning.filename for warning in caught] == [__file__]


@SHAPES
def test_rows_that_every_tree_drew_are_nan_and_not_scored(n_classes, n_outputs):
    model, X, y = make_case(n_classes, n_outputs, 1, oob_score=True)
    with pytest.warns(UserWarning, match="do not have OOB"):
        model.fit(X, y)
    is_out = ~np.isin(np.arange(500), model.estimators_samples_[0])
    found = model.oob_decision_function_ if n_classes else model.oob_prediction_
    assert np.isnan(found[~is_out]).all()
    assert np.isfinite(found[is_out]).all()
    assert model.oob_score_ == pytest.approx(model.score(X[is_out], y[is_out]))


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB")
@pytest.mark.parametrize("score", [True, r2_score])
def test_few_trees_and_a_target_far_from_zero(score):
    X = np.random.default_rng(0).random((1000, 1))
    model = RandomForestRegressor(10, oob_score=score, random_state=0).fit(X, 1000 + 10 * X[:, 0])
    assert model.oob_score_ > 0.999
    assert np.isnan(model.fit([[0]], [1]).oob_score_)


@pytest.mark.parametrize("labels", [[1, 2], ["no", "yes"], [False, True]], ids=str)
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_a_function_is_given_labels(labels, n_outputs):
    model, X, y = make_case(2, n_outputs, 30, oob_score=lambda *pair: pair)
    truth, predicted = model.fit(X, np.take(labels, y)).oob_score_
    np.testing.assert_array_equal(truth, np.take(labels, y), strict=True)
    np.testing.assert_array_equal(predicted, np.take(labels, model.oob_decision_function_.argmax(axis=1)))


def rare_class(n_rows):
    """2% are positive, and only the first column tells of them."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, 4))
    signal = 3 * X[:, 0] + rng.standard_normal(n_rows)
    return X, (signal > np.quantile(signal, 0.98)).astype(int)


@pytest.mark.parametrize("weighing", ["balanced", {0: 1, 1: 50}, "sample_weight"], ids=str)
def test_a_heavy_rare_class(weighing):
    X, y = rare_class(30_000)
    (X, new), (y, truth) = np.split(X, [6000]), np.split(y, [6000])
    class_weight, weights = (None, 1 + 49 * y) if weighing == "sample_weight" else (weighing, None)
    model = RandomForestClassifier(
        class_weight=class_weight, oob_score=balanced_accuracy_score, oob_importance=True, random_state=0
    )
    held_out = balanced_accuracy_score(truth, model.fit(X, y, weights).predict(new))
    assert model.oob_score_ == pytest.approx(held_out, abs=0.05)

    shuffled = np.column_stack([new[::-1, 0], new[:, 1:]])
    rises = [
        balanced_accuracy_score(truth, tree.predict(new))
        - balanced_accuracy_score(truth, tree.predict(shuffled))
        for tree in model[:20]
    ]
    np.testing.assert_allclose(model.oob_importances_, [np.mean(rises), 0, 0, 0], atol=0.04)

    peer = sklearn.ensemble.RandomForestClassifier(class_weight=class_weight, random_state=0).fit(
        X, y, weights
    )
    assert held_out > balanced_accuracy_score(truth, peer.predict(new)) - 0.01
    ours, theirs = (roc_auc_score(truth, own.predict_proba(new)[:, 1]) for own in (model, peer))
    assert ours > theirs - 0.005


@pytest.mark.parametrize("form", ["dataset", "sparse", "frame"])
def test_every_form_of_table(form, monkeypatch):
    monkeypatch.setattr("fasttree._forest.forest.DECODED_CELLS", 500)
    rng = np.random.default_rng(0)
    X = rng.integers(0, 9, (600, 4)) * (rng.random((600, 4)) < 0.6)
    y = X[:, 0] - X[:, 1] + rng.random(600)
    other = {
        "dataset": Dataset(X, max_bins=255),
        "sparse": scipy.sparse.csr_array(X),
        "frame": pd.DataFrame(X),
    }
    settings = {"oob_score": True, "oob_importance": True, "quantiles": True, "random_state": 0}
    plain, model = (RandomForestRegressor(30, **settings).fit(table, y) for table in (X * 1.0, other[form]))
    np.testing.assert_array_equal(model.oob_prediction_, plain.oob_prediction_)
    np.testing.assert_array_equal(model.oob_importances_, plain.oob_importances_)
    np.testing.assert_array_equal(model.predict_interval(X), plain.predict_interval(X))


@SHAPES
@pytest.mark.parametrize("shape", ["threshold", "multiway"])
def test_importance_is_that_of_predicting_from_shuffled_columns(n_classes, n_outputs, shape):
    model, X, y = make_case(n_classes, n_outputs, 3, oob_importance=True, numeric_split=shape, max_depth=7)
    weights = np.arange(500) % 4
    model.fit(X, y, weights)
    # Over the chance of being left out, which is taken as at least one tree's share.
    weights = weights / np.maximum(np.exp(-weights / 2), 1 / 3)

    def error(tree, table, rows):
        misses = tree.predict(table) - y[rows]
        return np.average((misses != 0 if n_classes else misses**2).T, -1, weights[rows]).mean()

    rises = np.zeros(5)
    for tree, drawn in zip(model, model.estimators_samples_, strict=True):
        rows = np.setdiff1d(np.flatnonzero(weights), drawn).astype(np.int64)
        shuffle_rows(rows, tree.random_state)
        for column in range(5):
            shuffled = X[rows]
            shuffled[:, column] = np.roll(shuffled[:, column], -1 - column)
            rises[column] += error(tree, shuffled, rows) - error(tree, X[rows], rows)
    np.testing.assert_allclose(model.oob_importances_, rises / 3, atol=1e-12)


@pytest.mark.parametrize("costs", [[[0, 1], [4, 0]], [[0, 1, 2], [3, -1, 1], [2, 2, 0]]])
def test_under_costs_the_figures_follow_the_decision(costs):
    model, X, y = make_case(len(costs), 1, 25, oob_importance=True, oob_score=True, min_samples_leaf=5)
    model.set_params(costs=costs).fit(X, y)
    costs, rises = np.array(costs), np.zeros(5)
    for tree, drawn in zip(model, model.estimators_samples_, strict=True):
        rows = np.setdiff1d(np.arange(len(y)), drawn).astype(np.int64)
        shuffle_rows(rows, tree.random_state)
        for column in range(5):
            shuffled = X[rows]
            shuffled[:, column] = np.roll(shuffled[:, column], -1 - column)
            changes = costs[y[rows], tree.predict(shuffled)] - costs[y[rows], tree.predict(X[rows])]
            rises[column] += changes.mean()
    np.testing.assert_allclose(model.oob_importances_, rises / 25, atol=1e-12)
    decided = (model.oob_decision_function_ @ costs).round(10).argmin(axis=1)
    assert (
        model.oob_score_ == (decided == y).mean() != (model.oob_decision_function_.argmax(axis=1) == y).mean()
    )


def test_a_random_id_comes_last_where_impurity_puts_it_first():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.permutation(4000), rng.integers(0, 2, (4000, 3))])
    y = X[:, 1:] @ [2, 1.5, 1] + rng.standard_normal(4000) * 1.5 > 2.25
    model = RandomForestClassifier(30, oob_importance=True, random_state=0).fit(X, y)
    assert model.feature_importances_.argmax() == 0
    assert model.oob_importances_.argsort().tolist() == [0, 3, 2, 1]
    assert abs(model.oob_importances_[0]) < 0.01
