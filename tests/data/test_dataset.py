import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracle import assert_same_tree, mixed_table

from fasttree import Dataset, DecisionTreeClassifier, DecisionTreeRegressor


@pytest.fixture
def table():
    X, signal = mixed_table(np.random.default_rng(0), 600, 4, missing=0.1)
    return pd.DataFrame(X, columns=list("abcd")).assign(e=np.where(signal > 1, "high", "low")), signal


@pytest.mark.parametrize("max_bins", ["auto", 16])
def test_one_dataset_serves_many_fits(table, max_bins):
    X, signal = table
    dataset = pickle.loads(pickle.dumps(Dataset(X, pl.Series(signal > 0), max_bins=max_bins)))
    for make, y, given in [
        (DecisionTreeClassifier, signal > 0, None),
        (DecisionTreeRegressor, signal, signal),
    ]:
        binned, direct = make().fit(dataset, given), make(max_bins=max_bins).fit(X, y)
        assert_same_tree(binned.tree_, direct.tree_)
        assert binned.max_bins_ == direct.max_bins_ == dataset.max_bins
        np.testing.assert_array_equal(binned.predict(X), direct.predict(X))
    assert (dataset.shape, dataset.feature_names) == ((600, 5), tuple("abcde"))


def test_zero_weights_leave_rows_out(table):
    X, y = table
    w = np.arange(600) % 3
    assert_same_tree(
        DecisionTreeRegressor().fit(Dataset(X, y), sample_weight=w).tree_,
        DecisionTreeRegressor().fit(X[w > 0], y[w > 0], w[w > 0]).tree_,
    )


def test_later_changes_to_the_input_do_not_reach_it():
    X, y = np.arange(4.0)[:, None], np.array([0, 0, 1, 1])
    dataset = Dataset(X, y)
    X[:], y[:] = 0, 0
    assert DecisionTreeClassifier().fit(dataset).tree_.threshold[0] == 1.5


@pytest.mark.parametrize(("n_rows", "in_batches"), [(100_000, None), (100_001, 255)])
def test_auto_is_exact_in_memory_and_up_to_a_size_in_batches(n_rows, in_batches):
    X = np.zeros((n_rows, 1))
    assert Dataset(X).max_bins is None
    assert Dataset.from_batches([X]).max_bins == in_batches


def test_misuse_is_named(table):
    X, y = table
    dataset = Dataset(X, max_bins=16)
    with pytest.raises(ValueError, match="y has 599 values"):
        Dataset(X, y[1:])
    with pytest.raises(ValueError, match="max_bins must be"):
        Dataset(X, max_bins=1)
    with pytest.raises(ValueError, match="y is None"):
        DecisionTreeRegressor().fit(dataset)
    with pytest.raises(ValueError, match="was binned with max_bins=16"):
        DecisionTreeRegressor(max_bins=32).fit(dataset, y)
    with pytest.raises(ValueError, match="categorical_features"):
        DecisionTreeRegressor(categorical_features=["a"]).fit(dataset, y)
    with pytest.raises(TypeError, match="Dataset"):
        DecisionTreeRegressor().fit(dataset, y).predict(dataset)


@pytest.mark.parametrize("is_saved", [False, True])
def test_nothing_is_paired_by_position_with_batches_that_were_shuffled(is_saved, tmp_path):
    rng, table = np.random.default_rng(0), np.arange(50.0)[:, None]
    dataset = Dataset.from_batches(
        lambda: [(table[rows], rows > 9) for rows in [rng.permutation(50)]],
        save_to=tmp_path / "bins" if is_saved else None,
    )
    assert DecisionTreeClassifier().fit(dataset, sample_weight=2).tree_.threshold[0] == 9.5
    for options in ({"y": np.arange(50) % 2}, {"sample_weight": np.ones(50)}):
        with pytest.raises(ValueError, match="another order at each reading"):
            DecisionTreeClassifier().fit(dataset, **options)
