"""What a forest's rules for drawing columns and comparing subsets do to its accuracy."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from scipy import sparse

import fasttree
from fasttree import RandomForestClassifier


def one_hot_table(n_rows, n_measurements, n_indicators):
    rng = np.random.default_rng(0)
    numbers, groups = rng.random((n_rows, n_measurements)), rng.integers(n_indicators, size=n_rows)
    X = np.hstack([numbers, np.eye(n_indicators)[groups]])
    return X, (np.sin(9 * X[:, 0]) > X[:, 1] - 0.5 + groups % 2) * 1


def leaves(X, y, kind="RandomForestClassifier", **options):
    return [
        tree.tree_.feature.tolist()
        for tree in getattr(fasttree, kind)(2, random_state=0, **options).fit(X, y)
    ]


def test_skipping_constant_columns_helps_where_most_are():
    rng = np.random.default_rng(0)
    X = np.hstack([rng.random((3000, 6)), np.zeros((3000, 60))])
    y = np.sin(9 * X[:, 0]) > X[:, 1] - 0.5
    counting, skipping = (
        RandomForestClassifier(10, max_features=4, count_constant_features=counts, random_state=0)
        .fit(X[:1000], y[:1000])
        .score(X[1000:], y[1000:])
        for counts in (True, False)
    )
    assert skipping > counting + 0.02


@pytest.mark.parametrize("kind", ["RandomForestClassifier", "ExtraTreesClassifier"])
def test_the_default_beats_scikit_learn_beside_one_hot_columns(kind):
    X, y = one_hot_table(6000, 6, 30)
    ours, theirs = (
        getattr(module, kind)(20, random_state=0).fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])
        for module in (fasttree, sklearn.ensemble)
    )
    assert ours > theirs + 0.01


def test_the_default_gains_on_covertype(shared_data):
    X = pd.read_parquet(shared_data / "large/covertype.parquet").sample(40_000, random_state=0)
    y = X.pop("target").to_numpy()
    default, counting = (
        RandomForestClassifier(20, random_state=0, **options)
        .fit(X[:20_000], y[:20_000])
        .score(X[20_000:], y[20_000:])
        for options in ({}, {"count_constant_features": True})
    )
    assert default > counting + 0.008


@pytest.mark.parametrize(
    ("n_measurements", "n_indicators", "options", "counts"),
    [
        (6, 30, {}, False),
        (6, 122, {}, False),
        (6, 30, {"kind": "ExtraTreesRegressor", "max_features": "log2"}, False),
        (6, 30, {"max_features": 7}, True),
        (6, 123, {}, True),
        (0, 30, {}, True),
        (8, 8, {}, True),
    ],
)
def test_auto_goes_by_the_kind_of_table(n_measurements, n_indicators, options, counts):
    X, _ = one_hot_table(600, n_measurements, n_indicators)
    y = np.random.default_rng(1).integers(2, size=len(X))
    if not n_measurements:
        X = np.hstack([X, X[::-1]])
    found = leaves(X, y, **options)
    assert found == leaves(X, y, **options, count_constant_features=counts)
    assert found != leaves(X, y, **options, count_constant_features=not counts)


def test_auto_is_the_same_for_any_container():
    X, y = one_hot_table(600, 4, 120)
    assert fasttree.Dataset(X)._binned.sparse is not None
    expected = leaves(X, y, count_constant_features=False)
    for table in (X, sparse.csr_array(X), pd.DataFrame(X), fasttree.Dataset(X)):
        assert leaves(table, y) == expected


def test_a_stored_forest_goes_on_by_its_own_rule(tmp_path):
    X, y = one_hot_table(300, 6, 30)
    for rule in (True, False, "auto"):
        options = {"count_constant_features": rule, "random_state": 0}
        first = RandomForestClassifier(1, warm_start=True, **options).fit(X, y)
        first.save(tmp_path / "forest")
        expected = RandomForestClassifier(3, **options).fit(X, y).apply(X)
        for model in (fasttree.load(tmp_path / "forest"), pickle.loads(pickle.dumps(first))):
            np.testing.assert_array_equal(model.set_params(n_estimators=3).fit(X, y).apply(X), expected)


def test_a_label_fixed_by_thousands_of_levels_is_learned():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(18_000) // 6, rng.random(18_000)])
    y = rng.integers(0, 2, 3000).repeat(6)
    assert RandomForestClassifier(15, categorical_features=[0], random_state=0).fit(X, y).score(X, y) > 0.999


def test_a_raw_frame_scores_as_well_as_scikit_learn_on_codes(shared_data):
    X = pd.read_parquet(shared_data / "large/adult.parquet")
    y = X.pop("target").to_numpy()
    codes = X.assign(
        **{name: X[name].astype("category").cat.codes for name in X.select_dtypes(exclude="number")}
    )
    ours = RandomForestClassifier(random_state=0).fit(X[:32_561], y[:32_561])
    theirs = sklearn.ensemble.RandomForestClassifier(random_state=0, n_jobs=2).fit(codes[:32_561], y[:32_561])
    assert ours.score(X[32_561:], y[32_561:]) >= theirs.score(codes[32_561:], y[32_561:])
