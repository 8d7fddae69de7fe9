"""Several outputs at the estimators' boundary. tests/kernels/test_criteria.py checks their splits."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import tree as sklearn_tree

from fasttree import Dataset, DecisionTreeClassifier, DecisionTreeRegressor, export_text

X = [[0], [1], [2], [3]]
COLUMNS = {"size": ["s", "s", "m", "l"], "sold": [0, 1, 1, 1]}
ROWS = [list(row) for row in zip(*COLUMNS.values(), strict=True)]


@pytest.mark.parametrize(
    "y",
    [ROWS, np.array(ROWS, object), pd.DataFrame(COLUMNS), pl.DataFrame(COLUMNS), pa.table(COLUMNS)],
    ids=type,
)
def test_each_output_keeps_its_own_classes(y):
    model = pickle.loads(pickle.dumps(DecisionTreeClassifier().fit(Dataset(X, y))))
    assert [classes.tolist() for classes in model.classes_] == [["l", "m", "s"], [0, 1]]
    assert model.n_classes_.tolist() == [3, 2]
    assert model.predict(X).tolist() == ROWS
    assert [shares.tolist() for shares in model.predict_proba([[0]])] == [[[0, 0, 1]], [[1, 0]]]
    assert model.score(X, y) == 1
    assert model.predict(np.empty((0, 1))).shape == (0, 2)


@pytest.mark.parametrize("class_weight", [None, "balanced", [{0: 3, 1: 1}, {0: 1, 1: 2.5, 2: 1}]])
def test_class_weights_and_scores_are_scikit_learns(class_weight):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 99, (600, 3)).astype(float)
    y = np.column_stack([X[:, 0] + rng.normal(0, 30, 600) > 70, (X[:, 1] + rng.normal(0, 30, 600) > 50) * 1])
    y[::7, 1] = 2
    ours, theirs = (
        make(max_depth=3, class_weight=class_weight).fit(X, y)
        for make in (DecisionTreeClassifier, sklearn_tree.DecisionTreeClassifier)
    )
    for own, other in zip(ours.predict_proba(X), theirs.predict_proba(X), strict=True):
        np.testing.assert_allclose(own, other, atol=1e-12)
    assert ours.score(X, y) == (theirs.predict(X) == y).all(axis=1).mean()
    assert ours.tree_.predict(X).shape == theirs.tree_.predict(X.astype(np.float32)).shape


def test_r2_is_the_mean_over_outputs():
    rng = np.random.default_rng(1)
    X, y = rng.integers(0, 99, (200, 2)), rng.standard_normal((200, 3)) * [1, 5, 0]
    ours, theirs = (
        make(max_depth=3).fit(X, y) for make in (DecisionTreeRegressor, sklearn_tree.DecisionTreeRegressor)
    )
    assert ours.score(X, y, X[:, 0]) == pytest.approx(theirs.score(X, y, X[:, 0]))


def test_among_equal_classes_the_first_is_predicted():
    y = [[2, 0], [1, 1], [0, 2]]
    assert DecisionTreeClassifier().fit([[0]] * 3, y).predict([[0]]).tolist() == [[0, 0]]


def test_a_column_vector_is_one_output():
    assert DecisionTreeRegressor().fit(X, [[1], [2], [3], [4]]).predict(X).tolist() == [1, 2, 3, 4]


def test_text():
    text = export_text(DecisionTreeClassifier(max_depth=1).fit(X, ROWS), show_weights=True)
    assert "class = (l, 1)  (3 rows, probability (0.333, 1.000), weights ([1, 1, 1], [0, 3]))" in text
    assert "value = (1.5, 10)" in export_text(DecisionTreeRegressor().fit([[0], [0]], [[1, 10], [2, 10]]))


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
def test_cross_validation_drops_the_splits_on_noise(criterion):
    rng = np.random.default_rng(2)
    X = rng.random((1500, 2))
    y = rng.poisson(np.where(X[:, :1] > 0.5, [20, 3], [4, 30]))
    model = DecisionTreeRegressor(criterion=criterion, ccp_alpha="cv", ccp_rule="1se").fit(X, y)
    assert model.get_n_leaves() == 2


def test_validation_with_class_weights():
    model = DecisionTreeClassifier(class_weight="balanced").fit(X, ROWS)
    assert model.prune(validation=(X, ROWS)).predict(X).tolist() == ROWS
    assert model.prune(validation=(X, [ROWS[1]] * 4)).get_n_leaves() == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: DecisionTreeClassifier(class_weight={0: 2}).fit(X, ROWS), "list of 2 dicts"),
        (
            lambda: DecisionTreeClassifier().fit(X, ROWS).score(X, [0, 1, 1, 1]),
            r"1 output\(s\), but the model has 2",
        ),
        (lambda: DecisionTreeRegressor().fit(X, [[1, 2], [3], [4, 5], [6, 7]]), "equal length"),
        (lambda: DecisionTreeRegressor().fit(X, np.ones((4, 2, 2))), "shape"),
        (lambda: DecisionTreeRegressor().fit(X, [[1, np.nan]] * 4), "4 missing"),
        (lambda: Dataset(X, np.ones((3, 2))), "3 values, but X has 4"),
    ],
)
def test_bad_outputs(call, message):
    with pytest.raises(ValueError, match=message):
        call()
