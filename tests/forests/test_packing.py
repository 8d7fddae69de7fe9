"""The short ways into and down a forest's packed trees give what the long ways do."""

import pickle

import numpy as np
import pandas as pd
import pytest

import fasttree as ft
from fasttree._forest.growth import Plan
from fasttree._kernels.isa.dispatch import default_isa, use_isa


def make_frame(rng, n_rows, n_levels=(2, 31, 33, 70, 900)):
    """Columns on both sides of each limit of the sets and of the 16-bit codes, most with gaps."""
    numbers = {
        "real": rng.normal(size=n_rows),
        "small": rng.integers(-4, 5, n_rows),
        "edge": rng.choice([-32767, -32766, 0, 32766, 32767], n_rows),
        "below": rng.choice([-32768, -32767, 3], n_rows),
        "above": rng.choice([32768, 32767, 3], n_rows),
        "close": rng.choice([np.nextafter(3, 0), 3, -np.inf, np.inf], n_rows),
        "late": np.where(np.arange(n_rows) < n_rows - 3, rng.integers(0, 3, n_rows), 0.5),
    }
    frame = pd.DataFrame(numbers, dtype=float).mask(rng.random((n_rows, len(numbers))) < 0.1)
    for n in n_levels:
        codes = rng.integers(-1, n, n_rows)
        frame[f"of {n}"] = pd.Categorical.from_codes(codes, [f"{level:05}" for level in range(n)])
    return frame


def make_target(rng, frame, kind):
    score = frame["small"].fillna(9).to_numpy() + rng.normal(size=len(frame)) * 3
    for name in frame.select_dtypes("category"):
        score += 2 * rng.normal(size=len(frame[name].cat.categories) + 1)[frame[name].cat.codes]
    if kind == "outputs":
        return np.column_stack([score, score**2])
    return np.abs(score) if kind == "numbers" else score.argsort().argsort() * kind // len(score)


CASES = [
    (ft.RandomForestClassifier, 1, {}),
    (ft.RandomForestClassifier, 2, {}),
    (ft.RandomForestClassifier, 2, {"max_depth": 1, "criterion": "entropy"}),
    (ft.RandomForestClassifier, 7, {"min_samples_leaf": 2}),
    (ft.RandomForestClassifier, 7, {"class_weight": "balanced_subsample"}),
    (ft.ExtraTreesClassifier, 3, {"categorical_split": "one_vs_rest"}),
    (ft.RandomForestRegressor, "numbers", {"criterion": "poisson", "max_samples": 100_000}),
    (ft.ExtraTreesRegressor, "outputs", {}),
]


@pytest.mark.parametrize(("estimator", "kind", "parameters"), CASES)
def test_a_tree_packed_from_its_log_is_that_packed_from_its_arrays(estimator, kind, parameters, monkeypatch):
    rng = np.random.default_rng(1)
    X = make_frame(rng, 700)
    y = make_target(rng, X, kind)
    direct = estimator(3, random_state=0, n_jobs=1, **parameters).fit(X, y)
    monkeypatch.setattr(Plan, "_needs_no_tree", lambda plan, params: False)
    by_arrays = estimator(3, random_state=0, n_jobs=1, **parameters).fit(X, y)
    assert pickle.dumps(direct) == pickle.dumps(by_arrays)
    for one, other in zip(direct._forest.members, by_arrays._forest.members, strict=True):
        assert (one.depth, one.node_count, one.n_bytes) == (other.depth, other.node_count, other.n_bytes)
    np.testing.assert_array_equal(direct.apply(X), by_arrays.apply(X))


@pytest.fixture(params=["baseline", default_isa()])
def isa(request):
    use_isa(request.param)
    yield
    use_isa(default_isa())


def assert_agrees_with_its_trees(forest, X):
    """A single tree takes its rows in lockstep, and a forest takes so many through a sieve."""
    np.testing.assert_array_equal(forest.apply(X), np.column_stack([tree.apply(X) for tree in forest]))
    method = "predict_proba" if hasattr(forest, "classes_") else "predict"
    means = np.mean([getattr(tree, method)(X) for tree in forest], axis=0)
    np.testing.assert_allclose(getattr(forest, method)(X), means, atol=1e-12)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize(("estimator", "kind", "parameters"), CASES[1:])
def test_many_rows_end_where_each_would_alone(estimator, kind, parameters):
    rng = np.random.default_rng(2)
    X = make_frame(rng, 1200)
    forest = estimator(4, random_state=0, **parameters).fit(X, make_target(rng, X, kind))
    for n_rows in (32, 33, 497, 3000):
        new = make_frame(rng, n_rows)
        new["of 31"] = new["of 31"].cat.rename_categories({"00003": "unseen"})
        new["close"] = rng.integers(2, 5, n_rows)  # Codes, against a threshold just below one.
        assert_agrees_with_its_trees(forest, new)
    assert_agrees_with_its_trees(forest, X.iloc[[5] * 600])


@pytest.mark.parametrize("n_tested", [32_000, 40_000])
def test_more_categories_and_rows_than_a_sieve_has_codes_and_room_for(n_tested):
    rng = np.random.default_rng(3)
    X = pd.DataFrame({"id": pd.Categorical(np.arange(80_000) % 40_000), "few": rng.integers(0, 3, 80_000)})
    y = (rng.random(40_000) < 0.001)[X["id"].cat.codes] + X["few"] / 10
    forest = ft.RandomForestRegressor(2, max_depth=6, random_state=0, n_jobs=1).fit(X, y)
    assert 0 in forest.used_features_
    assert_agrees_with_its_trees(forest, X[X["id"].cat.codes < n_tested])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_matrix_with_many_gaps(dtype):
    rng = np.random.default_rng(4)
    X = np.where(rng.random((2000, 6)) < 0.4, np.nan, rng.normal(size=(2000, 6)).round(1)).astype(dtype)
    forest = ft.RandomForestRegressor(6, random_state=0).fit(X[:999], np.nansum(X[:999], axis=1))
    assert_agrees_with_its_trees(forest, X[::-1])


@pytest.mark.usefixtures("isa")
def test_a_full_sieve_and_groups_of_every_small_size():
    rng = np.random.default_rng(5)
    X = make_frame(rng, 300)
    forest = ft.RandomForestRegressor(3, random_state=0, n_jobs=1).fit(X, make_target(rng, X, "numbers"))
    new = make_frame(rng, 1 << 16)
    for n_rows in (*range(32, 41), len(new)):
        assert_agrees_with_its_trees(forest, new[:n_rows])
