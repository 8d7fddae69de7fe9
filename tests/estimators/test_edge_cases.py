"""Ordinary inputs that tree libraries get wrong."""

import pickle
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from oracle import assert_same_tree, mixed_table

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor, export_text


def column(values):
    return np.array(values)[:, None]


@pytest.fixture(params=[None, 255])
def classifier(request):
    return DecisionTreeClassifier(max_bins=request.param)


@pytest.mark.parametrize(
    "x",
    [
        [1e-9, 5e-8],
        [20250303, 20250304, 20250305],
        [1e308, 1.7e308],
        [-1.7e308, 1.7e308],
        [1.0, np.nextafter(1, 2), np.nextafter(np.nextafter(1, 2), 2)],
        [-5e-324, 0, 5e-324, 1e-323],
        [1, 2, np.inf],
        [-np.inf, 1, 2],
        [-np.inf, np.inf],
    ],
)
def test_neighbours_are_separated_by_finite_thresholds(classifier, x):
    y = np.arange(len(x)) % 2
    assert classifier.fit(column(x), y).predict(column(x)).tolist() == y.tolist()
    assert np.isfinite(classifier.tree_.threshold).all()


def test_integers_that_float64_merges_give_a_warning(classifier):
    with pytest.warns(UserWarning, match="'id'"):
        classifier.fit(pd.DataFrame({"id": [2**60, 2**60 + 1]}), [0, 1])


@pytest.mark.parametrize(("offset", "step"), [(1e9, 1), (0, 1e-9), (0, 1e-300), (-1e150, 1e150)])
def test_a_step_of_any_size_is_one_cut(offset, step):
    x = np.arange(200)
    tree = DecisionTreeRegressor().fit(column(x), offset + step * (x >= 70)).tree_
    assert tree.threshold.tolist() == [69.5, -2, -2]
    assert tree.value[1:, 0, 0].tolist() == [offset, offset + step]
    assert (tree.impurity >= 0).all()


def test_a_constant_target_is_one_leaf():
    model = DecisionTreeRegressor().fit(column(range(50)), [3.3] * 50, np.linspace(0.1, 2, 50))
    assert (model.get_n_leaves(), model.predict([[7]])[0], model.feature_importances_[0]) == (1, 3.3, 0)


def test_few_values_are_searched_exactly(classifier):
    assert classifier.fit(column(range(1, 8)), np.arange(1, 8) == 7).tree_.threshold[0] == 6.5


def test_a_threshold_lies_between_the_values_in_its_node(classifier):
    X = [[0, 1], [0, 9], [1, 2], [1, 3], [1, 10], [1, 0]]
    assert classifier.fit(X, [0, 1, 2, 2, 2, 2]).tree_.threshold[:2].tolist() == [0.5, 5]


@pytest.mark.parametrize("y", [[0, 0, 0, 1], [0, 1, 1, 1]])
def test_missing_values_first_seen_later_follow_the_larger_child(classifier, y):
    assert classifier.fit(column([-1, 0, 1, 2]), y).predict([[np.nan]])[0] == y[1]
    assert (
        classifier.fit(pd.DataFrame({"c": np.where(y, "b", "a")}), y).predict(pd.DataFrame({"c": [None]}))[0]
        == y[1]
    )


def test_levels_are_matched_by_value_and_unseen_ones_are_missing(classifier):
    classifier.fit(pd.DataFrame({"c": ["a", "b", "c", "c", None]}), [0, 1, 2, 2, 3])
    reordered = pd.Categorical(["c", "a", "new"], categories=["new", "c", "a"])
    assert classifier.predict(pd.DataFrame({"c": reordered})).tolist() == [2, 0, 3]
    assert classifier.predict(pl.DataFrame({"c": ["c"]})).tolist() == [2]


@pytest.mark.parametrize("n_classes", [2, 20, 100])
def test_thousands_of_levels_are_learned_in_full(classifier, n_classes):
    X = pl.DataFrame({"level": [f"L{i % 3000}" for i in range(18_000)]})
    y = np.tile(np.random.default_rng(0).permutation(3000) % n_classes, 6)
    assert classifier.fit(X, y).score(X, y) == 1
    assert classifier.get_n_leaves() == n_classes


def test_empty_and_constant_columns_are_ignored(classifier):
    X = pl.DataFrame({"a": [np.nan] * 3, "b": [None] * 3, "c": [5] * 3, "d": ["x"] * 3, "e": [1, 2, 3]})
    assert classifier.fit(X, [0, 1, 0]).feature_importances_.tolist() == [0, 0, 0, 0, 1]
    assert classifier.fit(X.drop("e"), [0, 1, 0]).get_n_leaves() == 1


def test_frames_of_every_library_give_one_tree(classifier):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "text [a]": rng.choice(["x", "y", "z"], 200),
            'say "b":': rng.random(200) < 0.5,
            "年龄": [None if i % 7 == 0 else i % 13 for i in range(200)],
            "when": np.datetime64("2024-01-01", "ns") + rng.integers(0, 10**6, 200) * 10**9,
        }
    )
    y = rng.integers(0, 3, 200)
    expected = classifier.fit(frame, y).tree_
    predicted = classifier.predict(frame)
    for other in (frame.to_pandas(), frame.to_arrow()):
        assert_same_tree(classifier.fit(other, pa.array(y)).tree_, expected)
    shuffled = frame.select(reversed(frame.columns)).with_columns(
        pl.col("when").dt.cast_time_unit("ms"), extra=1
    )
    np.testing.assert_array_equal(classifier.predict(shuffled), predicted)
    with pytest.raises(ValueError, match="年龄"):
        classifier.predict(frame.drop("年龄"))


def test_time_zones_mean_the_same_instants(classifier):
    times = pd.Series(pd.date_range(datetime(2024, 3, 1, tzinfo=UTC), periods=6, freq="h"))
    classifier.fit(pd.DataFrame({"t": times}), [0, 0, 1, 1, 0, 0])
    elsewhere = pd.DataFrame({"t": times.dt.tz_convert("Asia/Tokyo").dt.as_unit("s")})
    assert classifier.predict(elsewhere).tolist() == [0, 0, 1, 1, 0, 0]


def test_any_container_gives_the_same_tree_and_is_left_alone(classifier, tmp_path):
    X, signal = mixed_table(np.random.default_rng(0), 400, 5)
    original, y = X.copy(), signal > 0
    np.save(tmp_path / "X.npy", X)
    expected = classifier.fit(X, y).tree_
    for other in (
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        np.asfortranarray(X),
        np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
        X.astype(">f8"),
        scipy.sparse.csr_array(X),
        X.tolist(),
    ):
        assert_same_tree(classifier.fit(other, y).tree_, expected)
        assert classifier.score(other, y) == 1
    np.testing.assert_array_equal(X, original)


def test_one_class_one_row_and_no_rows(classifier):
    classifier.fit([[1, 2]], ["only"])
    assert classifier.predict_proba([[0, 0], [5, 5]]).tolist() == [[1], [1]]
    assert classifier.get_depth() == 0
    assert classifier.predict(np.empty((0, 2))).shape == (0,)
    assert classifier.predict_proba(np.empty((0, 2))).shape == (0, 1)


def test_a_row_of_zero_weight_is_as_good_as_dropped(classifier):
    weighted = classifier.fit(column([1, 2, 8, 9]), [0, 0, 1, 1], [1, 1, 0, 1]).tree_
    assert_same_tree(weighted, classifier.fit(column([1, 2, 9]), [0, 0, 1]).tree_)


@pytest.mark.parametrize("size", [1e-310, 1e-30, 1e300])
def test_the_size_of_the_weights_does_not_matter(classifier, size):
    X, signal = mixed_table(np.random.default_rng(0), 100, 3)
    plain = classifier.fit(X, signal > 0).apply(X)
    np.testing.assert_array_equal(classifier.fit(X, signal > 0, np.full(100, size)).apply(X), plain)


def test_a_very_deep_tree():
    x = np.arange(2400)
    model = pickle.loads(pickle.dumps(DecisionTreeClassifier().fit(column(x), x % 2)))
    assert (model.get_depth(), model.score(column(x), x % 2)) == (2399, 1)
    assert export_text(model).count("class =") == 2400
    assert model.decision_path(column(x)).sum(axis=1).max() == 2400


def test_leaves_of_one_class_keep_their_probabilities(classifier):
    y = np.concatenate([np.arange(100) < 1, np.arange(100) < 40])
    classifier.fit(column([0] * 100 + [1] * 100), y)
    assert classifier.predict_proba([[0], [1]])[:, 1].tolist() == [0.01, 0.4]


@pytest.mark.parametrize(
    "setting",
    [
        {"criterion": "squared_error"},
        {"max_depth": 0},
        {"max_depth": 2.5},
        {"min_samples_split": 1},
        {"min_samples_leaf": 1.0},
        {"min_weight_fraction_leaf": 0.6},
        {"min_impurity_decrease": np.nan},
        {"max_features": "auto"},
        {"max_leaf_nodes": 1},
        {"random_state": -1},
        {"class_weight": "even"},
        {"max_bins": 65_536},
        {"categorical_split": "best"},
        {"categorical_features": [3]},
        {"n_jobs": 0},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named_and_the_earlier_fit_survives(setting):
    model = DecisionTreeClassifier().fit([[0], [1]], ["a", "b"])
    with pytest.raises(ValueError, match=next(iter(setting))):
        model.set_params(**setting).fit([[0], [1]], [1, 0])
    assert model.predict([[1]]).tolist() == ["b"]
