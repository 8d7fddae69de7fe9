"""Partitions are read as the whole table would be."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import fasttree
import fasttree.dask

RNG = np.random.default_rng(0)
RANKS, PRICES = np.sort(RNG.choice([0, 1, 3, 4], 600)), RNG.uniform(0, 100, 600)
X = pd.DataFrame(
    {
        "size": pd.Categorical.from_codes(RANKS, ["xs", "s", "m", "l", "xl"], ordered=True),
        "price": ["?", *PRICES[1:].astype(str)],
        "code": (np.arange(600) % 100).astype(str),
    }
)
Y = pd.Series((RANKS % 3 == 1) ^ (PRICES > 80))


@pytest.mark.parametrize("max_bins", [None, 16])
@pytest.mark.parametrize("shape", ["subset", "multiway"])
def test_orders_and_numbers_as_text(client, shape, max_bins):
    options = {"max_depth": 3, "max_bins": max_bins, "categorical_split": shape, "min_samples_leaf": 10}
    spread = fasttree.dask.DecisionTreeClassifier(**options).fit(dd.from_pandas(X, 6), dd.from_pandas(Y, 6))
    local = fasttree.DecisionTreeClassifier(**options).fit(X, Y)
    assert spread.is_categorical_.tolist() == [True, False, True]
    assert fasttree.export_text(spread) == fasttree.export_text(local)
    np.testing.assert_array_equal(spread.predict(dd.from_pandas(X, 2)).compute(), local.predict(X))


def test_an_index_in_another_order_gives_a_warning(client):
    model, table = fasttree.dask.DecisionTreeClassifier(max_depth=1), dd.from_pandas(X[["size"]], 3)
    for y in (Y[::-1], dd.from_pandas(Y[::-1], 2, sort=False)):
        with pytest.warns(UserWarning, match="index of y has the same labels as the index of X"):
            model.fit(table, y)
    model.fit(table, dd.from_pandas(Y, 2))
