import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import as_target, draw_weights, mixed_table, tree_for
from sklearn import tree as sklearn_tree

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor

CRITERIA = ["gini", "entropy", "squared_error", "absolute_error", "poisson"]


@settings(max_examples=80)
@given(seed=st.integers(0, 2**32 - 1), criterion=st.sampled_from(CRITERIA))
def test_predictions_move_one_way(seed, criterion):
    rng = np.random.default_rng(seed)
    X, signal = mixed_table(rng, rng.integers(10, 900), 4, 1, missing=rng.choice([0, 0.2]))
    directions = [*rng.integers(-1, 2, 4), 0]
    model = tree_for(
        criterion,
        monotonic_cst=directions,
        categorical_features=[4],
        max_bins=rng.choice([None, 12]),
        max_leaf_nodes=rng.choice([None, 25]),
        splitter=rng.choice(["best", "random"]),
        random_state=0,
    ).fit(X, as_target(rng, signal, criterion), draw_weights(rng, len(X), rng.choice(["none", "real"])))

    def predict(rows):
        return model.predict_proba(rows)[:, 1] if hasattr(model, "classes_") else model.predict(rows)

    for column, direction in enumerate(directions):
        moved = X.copy()
        moved[:, column] += rng.exponential(1, len(X)) * abs(direction)
        assert (direction * (predict(moved) - predict(X)) >= 0).all()


@pytest.mark.parametrize("max_bins", [None, 4000])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_the_tree_is_scikit_learns(search_method, criterion, max_bins):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 3000, (3000, 4)) / 1024
    y = as_target(
        rng, np.sin(3 * X[:, 0]) + X[:, 0] - X[:, 1] + X[:, 2] + rng.standard_normal(3000), criterion
    )
    parameters = {"max_depth": 5, "min_samples_leaf": 25, "monotonic_cst": [1, -1, 0, 1]}
    w = draw_weights(rng, len(X), "real")
    ours = tree_for(criterion, max_bins=max_bins, **parameters).fit(X, y, w)
    theirs = getattr(sklearn_tree, type(ours).__name__)(criterion=criterion, **parameters).fit(X, y, w)
    for name in ("feature", "threshold", "value"):
        np.testing.assert_allclose(getattr(ours.tree_, name), getattr(theirs.tree_, name), 1e-9, 1e-12)


def test_constraints_by_name():
    X = pd.DataFrame({"price": [1, 2, 3, 4], "size": [1, 1, 1, 1]})
    model = DecisionTreeRegressor(monotonic_cst={"price": -1}).fit(X, [9, 5, 7, 1])
    assert model.predict(X).tolist() == [9, 6, 6, 1]


def test_one_class_has_nothing_to_constrain():
    model = DecisionTreeClassifier(monotonic_cst=[1]).fit([[0], [1]], ["a", "a"])
    assert model.predict_proba([[5]]).tolist() == [[1]]


@pytest.mark.parametrize(
    ("constraints", "y", "message"),
    [
        ([1], [0, 1, 1], r"shape \(1,\), but X has 2"),
        ("up", [0, 1, 1], "shape"),
        ([2, 0], [0, 1, 1], "-1, 0 or 1, got 2 for a"),
        ([None, 0], [0, 1, 1], "-1, 0 or 1"),
        ([0, 1], [0, 1, 1], "'b', whose categories have no order"),
        ({"c": 1}, [0, 1, 1], r"lacks: \['c'\]"),
        ([1, 0], [0, 1, 2], "multiclass"),
        ([1, 0], [[0, 1], [1, 0], [1, 1]], "multiple outputs"),
    ],
)
def test_bad_constraints(constraints, y, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier(monotonic_cst=constraints).fit(
            pd.DataFrame({"a": [1, 2, 3], "b": list("xyz")}), y
        )
