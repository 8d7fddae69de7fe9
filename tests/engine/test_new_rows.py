"""`Bins.transform`, against a search of the edges in NumPy."""

import numpy as np
import pandas as pd
import pytest
from oracle import mixed_table
from scipy import sparse

from fasttree import Dataset, engine


def search_edges(bins, X):
    columns = zip(bins.edges, bins.n_bins, np.asarray(X, np.float64).T, strict=True)
    return np.column_stack([np.where(np.isnan(x), n, edges.searchsorted(x)) for edges, n, x in columns])


@pytest.mark.parametrize("max_bins", [2, 255, 256, 1000, None])
@pytest.mark.parametrize("n_rows", [300, 40_000])
def test_the_tables_own_rows_get_its_codes(n_rows, max_bins):
    X, _ = mixed_table(np.random.default_rng(0), n_rows, 8, 2, 0.1, max_levels=300)
    bins = engine.Bins(X, max_bins=max_bins, categorical_features=[8, 9])
    np.testing.assert_array_equal(bins.transform(X), bins.codes)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(8))
def test_new_values_fall_between_the_edges(seed, dtype):
    rng = np.random.default_rng(seed)

    def draw(n):
        normal, few = rng.normal(size=n), rng.integers(0, 7, n)
        odd = rng.choice([-np.inf, -1e30, -0.0, 0.0, 1e-40, 1e30, np.inf, np.nan], n)
        return np.column_stack([normal, np.exp(9 * normal), few, odd, np.ones(n), np.full(n, np.nan)])

    bins = engine.Bins(draw([3, 200, 5000, 50_000][seed % 4]).astype(dtype), max_bins=[255, 256][seed // 4])
    edges = np.concatenate(bins.edges).astype(dtype)
    near = np.concatenate([edges, np.nextafter(edges, -np.inf), np.nextafter(edges, np.inf)])
    X = np.vstack([draw(60_000), rng.permuted(draw(999), axis=1), np.tile(near[:, None], 6)]).astype(dtype)
    codes = bins.transform(X, n_jobs=1 + seed % 2)
    np.testing.assert_array_equal(codes, search_edges(bins, X))
    assert codes.dtype == (np.uint32 if bins.n_bins.max() > 255 else np.uint8)


def test_frames_are_matched_by_name_and_new_categories_are_missing():
    sizes = pd.Categorical(["S", "L", "M"], ["S", "M", "L"], ordered=True)
    days = pd.to_datetime(["2020-01-01", "2020-01-03", "2020-01-05"])
    bins = engine.Bins(pd.DataFrame({"town": ["b", "c", "a"], "size": sizes, "day": days, "age": [1, 3, 5]}))
    new = pd.DataFrame(
        {
            "age": [9, None, 2],
            "extra": 0,
            "day": pd.to_datetime(["1999-01-01", "2020-01-03", None]),
            "size": ["L", "XL", "S"],
            "town": pd.Categorical(["z", "c", None]),
        }
    )
    assert bins.transform(new).tolist() == [[3, 2, 0, 2], [2, 3, 1, 3], [3, 0, 3, 0]]
    assert bins.transform({"age": 3, "day": days[2], "size": "M", "town": "q"}).tolist() == [[3, 1, 2, 1]]
    assert bins.transform(new[:0]).shape == (0, 4)
    with pytest.raises(ValueError, match="lacks columns that Bins was trained on: 'town'"):
        bins.transform(new.drop(columns="town"))


def test_sparse_rows_and_tables_of_codes():
    X = sparse.random(200, 9, 0.3, "csr", random_state=0)
    bins = engine.Bins(X[:100])
    np.testing.assert_array_equal(bins.transform(X), search_edges(bins, X.toarray()))
    bins = engine.Bins.from_codes([[0, 0], [2, 1]], categorical_features=[1])
    assert bins.transform([[1, 1], [7, 7], [np.nan, 0]]).tolist() == [[1, 1], [2, 2], [3, 0]]


def test_what_is_no_table_of_these_columns_is_refused():
    bins = engine.Bins([[1.0, 2], [3, 4]])
    with pytest.raises(ValueError, match="X has 1 features, but Bins is expecting 2"):
        bins.transform([[1.0]])
    with pytest.raises(TypeError, match="Pass the table itself"):
        bins.transform(Dataset([[1.0, 2]]))
    with pytest.raises(ValueError, match="n_jobs"):
        bins.transform([[1.0, 2]], n_jobs=0)
