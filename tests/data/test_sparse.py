"""Sparse input gives what its dense equivalent gives, without becoming dense."""

import dataclasses
import pickle

import numpy as np
import pytest
import sklearn.tree
from allocations import peak_bytes
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fasttree import Dataset, DecisionTreeClassifier, DecisionTreeRegressor
from fasttree._data import limits
from fasttree._data.binning import bin_table
from fasttree._data.binning.layout import sample_rows
from fasttree._data.cells import copy_columns, take_rows
from fasttree._data.reading.tables import conform_table, read_table
from fasttree._kernels.common.columns import read_column
from fasttree._tree.prediction import look_up

FORMATS = ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"]
SPECIAL = [0.0, -0.0, 1.0, -2.0, 0.1, 0.2, 0.7, 1e16, np.nan, np.inf]
seeds = st.integers(0, 2**32 - 1)


def mostly_zeros(n_rows, n_columns, density=0.3, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(0, 3, (n_rows, n_columns)) * (rng.random((n_rows, n_columns)) < density)


def labels(n_rows):
    return np.random.default_rng(1).integers(3, size=n_rows)


def arrays_of(X):
    return (X.data, *X.coords) if X.format == "coo" else (X.data, X.indices, X.indptr)


def untidy(rng, shape, n_stored, layout, values):
    """A read-only matrix with unsorted indices, duplicates and stored zeros."""
    rows, columns = (rng.integers(length, size=n_stored) for length in shape)
    data, index_type = rng.choice(values, n_stored), rng.choice([np.int32, np.int64])
    if layout == "coo":
        X = sparse.coo_array((data, (rows.astype(index_type), columns.astype(index_type))), shape)
    else:
        lines, indices = (rows, columns) if layout == "csr" else (columns, rows)
        indptr = np.sort(lines).searchsorted(np.arange(shape[layout == "csc"] + 1))
        parts = (data, indices.astype(index_type), indptr.astype(index_type))
        X = getattr(sparse, f"{layout}_array")(parts, shape)
    for array in arrays_of(X):
        array.setflags(write=False)
    return X


def assert_same_as_dense(X, y, sample_weight=None, unseen=(), **parameters):
    model = DecisionTreeClassifier(**parameters).fit(X, y, sample_weight)
    expected = DecisionTreeClassifier(**parameters).fit(X.toarray(), y, sample_weight)
    assert model._schema == expected._schema
    for field in dataclasses.fields(model.tree_):
        assert_array_equal(getattr(model.tree_, field.name), getattr(expected.tree_, field.name))
    for rows in (X, *unseen):
        assert_array_equal(model.apply(rows), expected.apply(rows.toarray()))


def assert_same_bins(dense, max_bins):
    found, expected = (bin_table(read_table(X), max_bins, 2) for X in (sparse.csc_array(dense), dense))
    assert found.groups == expected.groups
    for name in ("narrow", "bin_offsets", "bin_lowest", "bin_highest", "has_missing"):
        assert_array_equal(getattr(found, name), getattr(expected, name))
    assert_array_equal(found.wide[: len(dense)], expected.wide[: len(dense)])


@pytest.mark.parametrize("container", ["matrix", "array"])
@pytest.mark.parametrize("layout", FORMATS)
def test_every_format_and_every_method(layout, container):
    dense, y = mostly_zeros(60, 6), labels(60)
    dense[::7, 2] = np.nan
    X = getattr(sparse, f"{layout}_{container}")(dense)
    before = pickle.dumps(X)
    assert_same_as_dense(X, y, unseen=[type(X)((0, 6)), type(X)((3, 6))])
    model = DecisionTreeClassifier(max_depth=4).fit(Dataset(X, y))
    assert_array_equal(model.apply(X), DecisionTreeClassifier(max_depth=4).fit(dense, y).apply(dense))
    for method in (model.predict, model.predict_proba, model.tree_.apply, model.tree_.predict):
        assert_array_equal(method(X), method(dense))
    for method in (model.decision_path, model.tree_.decision_path):
        assert_array_equal(method(X).toarray(), method(dense).toarray())
    assert model.score(X, y) == model.score(dense, y)
    assert pickle.dumps(X) == before


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
@pytest.mark.parametrize("dtype", "?bBhHiIlLqQfdg")
def test_duplicates_add_up_in_every_type(dtype, layout):
    X = untidy(np.random.default_rng(0), (40, 4), 150, layout, np.array([0, 1, 3, 100]).astype(dtype))
    assert_same_as_dense(X, labels(40))


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_duplicates_round_as_in_toarray(layout):
    rng = np.random.default_rng(0)
    X = untidy(rng, (5, 4), 600, layout, rng.normal(size=100))
    cells = read_table(X).cells
    assert_array_equal([read_column(cells, j, 5) for j in range(4)], X.toarray().T)


@settings(max_examples=60)
@given(
    seeds,
    st.sampled_from(["csr", "csc", "coo"]),
    st.sampled_from([None, 3, 255]),
    st.sampled_from([0.05, 0.4, 3]),
    st.sampled_from(["auto", [0], [0, -1]]),
    st.booleans(),
)
def test_untidy_matrices_give_the_dense_tree(seed, layout, max_bins, density, categorical, is_weighted):
    rng = np.random.default_rng(seed)
    shape = n_rows, n_columns = int(rng.integers(1, 60)), int(rng.integers(1, 12))
    X = untidy(rng, shape, int(density * n_rows * n_columns), layout, SPECIAL)
    unseen = untidy(rng, (30, n_columns), 8 * n_columns, layout, [*SPECIAL, 5.0])
    weights = np.append(1, rng.integers(3, size=n_rows - 1)) if is_weighted else None
    assert_same_as_dense(
        X, labels(n_rows), weights, [unseen], max_bins=max_bins, categorical_features=categorical
    )


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csc_array])
def test_odd_buffers_and_stale_flags(container):
    X = container(mostly_zeros(50, 5))
    assert X.has_canonical_format
    X.data, X.indices = np.append(X.data, 9.0).repeat(2)[::2], np.append(X.indices, np.int32(99))
    assert_same_as_dense(X, labels(50))
    first = X.indptr[np.argmax(np.diff(X.indptr) > 1)]
    X.indices[[first, first + 1]] = X.indices[[first + 1, first]]
    assert_same_as_dense(X, labels(50))
    X.indices[first] = X.indices[first + 1]
    assert_same_as_dense(X, labels(50))


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
@pytest.mark.parametrize("dtype", [">f8", ">i2", np.float16])
def test_types_that_scipy_does_not_make_are_read(dtype, layout):
    X = sparse.csr_array(np.eye(3)).asformat(layout)
    X.data = X.data.astype(dtype)
    assert DecisionTreeClassifier().fit(X, [0, 1, 2]).predict(X).tolist() == [0, 1, 2]


def test_zero_is_a_level_like_any_other():
    X = sparse.csr_array([[-1, 4], [0, 5], [2, 4], [0, 5]])
    model = DecisionTreeClassifier(categorical_features=[0, 1]).fit(X, [0, 1, 0, 1])
    assert model.categories_ == [(-1, 0, 2), (4, 5)]
    assert conform_table(sparse.csr_array((1, 2)), model._schema, "Tree").cells.fills == {0: 1, 1: -1}


def test_numbers_do_not_stand_for_text():
    model = DecisionTreeClassifier().fit([["a"], ["b"]], [0, 1])
    with pytest.raises(ValueError, match="Column 0 holds numbers, but it held text"):
        model.predict(sparse.csr_array((2, 1)))


def test_values_that_float64_merges_are_reported():
    X = sparse.csr_array([[2**61, 2**60], [0, 2**60 + 1], [0, 0]])
    with pytest.warns(UserWarning, match="Column 1 has 1 distinct value"):
        read_table(X)
    assert read_table(X, [1]).schema.types[1].levels == (0, 2**60, 2**60 + 1)


@pytest.mark.parametrize("max_bins", [None, 4, 255, 300])
def test_bins_are_those_of_the_dense_table(max_bins, isa):
    n_rows = 40_000
    dense = mostly_zeros(n_rows, 8, [0, 0.0001, 0.005, 0.02, 0.3, 0.9, 1, 0.1])
    dense[::5000, 3] = np.nan
    dense[:, 7] = dense[:, 7].round()
    assert_same_bins(dense, max_bins)


def test_zeros_that_the_sample_misses_keep_their_weight():
    n_rows = 40_000
    dense, sample = np.zeros((n_rows, 2)), sample_rows(n_rows, 4)
    dense[sample, 0], dense[sample, 1] = np.resize([-2, -1, 1, 2], len(sample)), np.nan
    assert_same_bins(dense, 4)


@settings(max_examples=40)
@given(seeds, st.sampled_from([0, 0.02, 0.5, 1]), st.integers(1, 50))
def test_listed_rows_are_read_in_any_order(seed, density, n_runs):
    rng, dense = np.random.default_rng(seed), mostly_zeros(300, 2, density, seed)
    rows = np.concatenate(
        [np.sort(rng.integers(300, size=rng.integers(200 // n_runs))) for _ in range(n_runs)]
    )
    table = read_table(sparse.csc_array(dense))
    assert_array_equal(read_column(table.cells, 1, 300, rows.astype(np.uint32)), dense[rows, 1])
    assert_array_equal(read_column(take_rows(table, rows).cells, 1, len(rows)), dense[rows, 1])


def test_copied_columns_are_sparse_and_share_nothing():
    X = sparse.csc_array(mostly_zeros(50, 4))
    cells = read_table(X).cells
    assert np.shares_memory(cells.values, X.data)
    copied = copy_columns(cells, {1, 3})
    assert len(copied.values) == X[:, [1, 3]].nnz
    assert_array_equal(read_column(copied, 3, 50), X.toarray()[:, 3])
    assert not any(np.shares_memory(copied.values, array) for array in arrays_of(X))
    assert not len(copy_columns(cells, ()).values)


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "density"), [(20_000, 8, 0.3), (1500, 900, 0.01), (9, 1200, 1)]
)
def test_tall_wide_and_full_rows_are_routed(n_rows, n_columns, density):
    dense = mostly_zeros(n_rows, n_columns, density)
    model = DecisionTreeClassifier(max_bins=16, n_jobs=2).fit(dense[:1500], labels(n_rows)[:1500])
    X, expected = sparse.csr_array(dense), model.apply(dense)
    assert_array_equal(model.apply(X), expected)
    assert_array_equal(look_up(model.tree_, read_table(X), None, 2), expected)


def test_a_single_leaf_takes_sparse_rows():
    X = sparse.csr_array(np.eye(3))
    assert DecisionTreeRegressor().fit(X, [2, 2, 2]).predict(X).tolist() == [2, 2, 2]


def test_scikit_learn_grows_the_same_tree():
    X = sparse.csr_array(mostly_zeros(500, 30).astype(np.float32))
    y = X @ np.random.default_rng(2).normal(size=30)
    limits = {"max_depth": 4, "min_samples_leaf": 10}
    expected = sklearn.tree.DecisionTreeRegressor(**limits).fit(X, y)
    model = DecisionTreeRegressor(**limits).fit(X, y)
    assert_array_equal(model.apply(X), expected.apply(X))
    assert_allclose(model.predict(X), expected.predict(X))


@pytest.mark.parametrize("categorical", ["auto", [0]])
def test_no_dense_copy_is_made(categorical):
    X = sparse.csr_array(mostly_zeros(10_000, 400, 0.005).astype(np.float32))
    model = DecisionTreeClassifier(max_bins=255, max_depth=3, categorical_features=categorical)
    n_cells, weights = 10_000 * 400, np.arange(10_000) % 50
    assert peak_bytes(lambda: model.fit(X, labels(10_000), weights)) < n_cells / 2
    assert peak_bytes(lambda: model.predict(X)) < n_cells / 4


def test_memory_follows_the_stored_values():
    n = 300_000
    X, y = sparse.eye_array(n, format="csr"), np.arange(n) == 7
    model = DecisionTreeClassifier()
    assert peak_bytes(lambda: model.fit(Dataset(X, y))) < 200 * n
    assert model.tree_.feature[0] == 7


def test_codes_that_cannot_fit_are_refused_at_once():
    with pytest.raises(MemoryError, match="1,000,000 rows and 1,000,000 columns"):
        DecisionTreeClassifier(numeric_split="interval").fit(sparse.coo_array((10**6, 10**6)), labels(10**6))


def test_a_container_limit_counts(monkeypatch):
    monkeypatch.setattr(limits, "read_memory_limit", lambda: 100_000_000)
    read_table(np.broadcast_to(0.0, (10_000, 4_000)))
    with pytest.raises(MemoryError, match="Even if they were empty"):
        read_table(sparse.coo_array((10**8, 10**8)))
    with pytest.raises(MemoryError, match=r"0\.2 GB"):
        read_table(np.broadcast_to(0.0, (10_000, 10_000)))


@pytest.mark.parametrize(
    ("layout", "name", "value"),
    [
        *(
            (layout, *fault)
            for layout in ("csr", "csc", "bsr")
            for fault in [
                ("indices", [0, 1, 3]),
                ("indices", [0, -1, 2]),
                ("indices", [0, 1, 2**32]),
                ("indices", [0, 1]),
                ("indices", [0, 1, 1.5]),
                ("indptr", [0, 2, 1, 3]),
                ("indptr", [1, 1, 2, 3]),
                ("indptr", [0, 1, 2, 4]),
                ("indptr", [0, 1, 3]),
            ]
        ),
        ("coo", "row", [0, 1, 3]),
        ("coo", "col", [0, -1, 2]),
        ("coo", "data", [1.0]),
        ("dia", "offsets", [0, 1]),
        ("lil", "rows", np.fromiter([[0], [1], [3]], object)),
        ("lil", "data", np.fromiter([[1.0], [1.0], [1.0, 2.0]], object)),
    ],
)
def test_malformed_matrices_are_refused(layout, name, value):
    model = DecisionTreeClassifier().fit(np.eye(3), [0, 1, 2])
    X = sparse.csr_array(np.eye(3)).asformat(layout)
    setattr(X, name, np.array(value))
    for use in (Dataset, model.predict, model.tree_.apply):
        with pytest.raises(ValueError, match=f"X is a malformed {layout.upper()} matrix"):
            use(X)


def test_wrong_shapes_and_types_are_refused():
    model = DecisionTreeClassifier().fit(np.eye(3), [0, 1, 2])
    for use, X, message in [
        (Dataset, sparse.csr_array((0, 3)), r"0 sample\(s\)"),
        (Dataset, sparse.csr_array((3, 0)), r"0 feature\(s\)"),
        (Dataset, sparse.coo_array(np.ones(3)), "must be 2-D"),
        (Dataset, sparse.csr_array(np.eye(3) * 1j), "Complex data not supported"),
        (model.predict, sparse.coo_array(np.ones(3)), "must be 2-D"),
        (model.predict, sparse.csr_array((1, 4)), "X has 4 features, but .* is expecting 3"),
        (model.tree_.apply, sparse.csr_array((1, 2)), r"must have shape \(n, 3\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            use(X)
