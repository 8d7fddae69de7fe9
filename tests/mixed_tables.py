"""A table with every kind of column, ways to cut it up, and a comparison of trees."""

from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from fasttree._data.binning import sparse as sparse_binning

STRUCTURE = (
    "children_left",
    "children_right",
    "feature",
    "threshold",
    "missing_go_to_left",
    "level_offsets",
    "levels",
    "n_node_samples",
)
FIGURES = ("weighted_n_node_samples", "impurity", "value")


def make_table(n_rows, seed=0):
    """X, three classes, and a number. Rare values come last, so that only the last part has them."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "real": rng.standard_normal(n_rows),
            "gappy": np.where(rng.random(n_rows) < 0.2, np.nan, rng.exponential(size=n_rows)),
            "count": rng.poisson(2, n_rows),
            "town": rng.choice(np.array(["Ayr", "Bath", "Cork", "Derry", "Ely", None]), n_rows),
            "shop": rng.integers(300, size=n_rows).astype(str),
            "flag": rng.random(n_rows) < 0.3,
            "day": np.datetime64("2020-01-01", "s") + rng.integers(900, size=n_rows).astype("m8[D]"),
            "flat": np.zeros(n_rows, np.float32),
        }
    )
    X.loc[n_rows - 3 :, ["town", "count", "flat"]] = ["Aachen", 99, 1]
    signal = (
        X["real"] * (1 + X["flag"]) + X["gappy"].fillna(2) + X["town"].isin(["Bath", "Ely"]) + X["count"] / 3
    )
    number = (signal + X["shop"].str.len() + rng.standard_normal(n_rows)).rename("number")
    labels = pd.Series(np.array(["low", "mid", "top"])[np.digitize(number, [4, 6])], name="label")
    return X, labels, number


def cut(data, ends):
    return [data[start:stop] for start, stop in pairwise([0, *ends, len(data)])]


def as_dask(data, ends):
    """Partitioned at these rows, which may repeat."""
    import dask
    import dask.array as da
    import dask.dataframe as dd

    if isinstance(data, np.ndarray):
        return da.from_array(data, (tuple(map(len, cut(data, ends))), *data.shape[1:]))
    parts = [dask.delayed(part, traverse=False) for part in cut(data, ends)]
    return dd.from_delayed(parts, meta=data[:0], verify_meta=False)


def assert_same_tree(found, expected, rounding=0.0):
    for name in STRUCTURE:
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name), name)
    for name in FIGURES:
        own = getattr(expected, name)
        np.testing.assert_allclose(
            getattr(found, name), own, rounding, rounding * np.abs(own).max(), err_msg=name
        )
    assert (found.branches is None) == (expected.branches is None)
    for name in ("parent", "lower", "upper", "takes_missing") if expected.branches else ():
        np.testing.assert_array_equal(getattr(found.branches, name), getattr(expected.branches, name), name)


@contextmanager
def storing(share):
    """Columns with at most this share of values are sparse, however few they are. With None, no column is."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sparse_binning, "MAX_COLUMN_SHARE", share or 0)
        patch.setattr(sparse_binning, "MIN_SPARED_CELLS", 1 if share else 10**9)
        patch.setattr(sparse_binning, "STORED_CELLS", 0)
        yield
