"""What a forest's rules for drawing columns and comparing subsets do to its accuracy."""

import numpy as np
import pandas as pd
import sklearn.ensemble

from fasttree import RandomForestClassifier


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
