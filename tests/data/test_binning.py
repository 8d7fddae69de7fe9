import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import assert_same_tree, codes_of
from scipy import sparse

from fasttree import Dataset, DecisionTreeClassifier
from fasttree._data.binning import bin_table
from fasttree._data.binning.layout import sample_rows
from fasttree._data.reading.tables import read_table
from fasttree._kernels.bins.edges import sort_values

N = 50_000  # Enough to be planned on a sample.
COLUMNS = {
    "normal": lambda rng: rng.standard_normal(N),
    "skewed": lambda rng: rng.lognormal(0, 8, N),
    "every scale": lambda rng: rng.choice([-1, 1], N) * 10 ** rng.uniform(-320, 308, N),
    "one float32": lambda rng: 1e9 + rng.random(N),
    "infinite": lambda rng: np.where(rng.random(N) < 0.1, rng.choice([-np.inf, np.inf], N), rng.random(N)),
    "rare infinite": lambda rng: rng.permutation(np.append(rng.integers(0, 9, N - 2), [-np.inf, np.inf])),
    "signed zeros": lambda rng: rng.choice([-1.0, -0.0, 0.0, 5e-324], N),
    "mostly zero": lambda rng: rng.standard_normal(N) * (rng.random(N) < 0.002),
    "long tail": lambda rng: rng.zipf(2.2, N).astype(float),
    "256 values": lambda rng: rng.integers(0, 256, N).astype(float),
    "256 and one missing": lambda rng: np.append(rng.integers(0, 256, N - 1), np.nan),
    "mostly missing": lambda rng: rng.permutation(np.append(np.full(N - 3, np.nan), [-1, 2, 3])),
    "half missing": lambda rng: np.where(rng.random(N) < 0.5, -np.nan, rng.random(N)),
    "a few missing": lambda rng: np.where(
        rng.random(N) < 0.1, rng.choice([np.nan, -np.nan], N), rng.random(N)
    ),
    "a few float32 steps": lambda rng: 1 + rng.random(N) * 1e-4,
    "far apart": lambda rng: rng.standard_normal(N) + rng.choice([-1e6, 0, 1e3], N),
    "tiny, with zeros": lambda rng: rng.standard_normal(N) * 1e-42 * rng.choice([-0.0, 1], N, p=[0.05, 0.95]),
    "rounded, then not": lambda rng: np.append(rng.random(N // 2).round(3), rng.random(N - N // 2)),
    "ascending": lambda rng: np.sort(rng.standard_t(1, N)),
    "mostly one value": lambda rng: np.where(rng.random(N) < 0.8, 0.25, rng.random(N)),
    "mostly missing, smooth": lambda rng: np.where(rng.random(N) < 0.9, np.nan, rng.random(N)),
    "runs": lambda rng: rng.standard_normal(N // 1000).repeat(1000),
    "few values, and NaN of two signs": lambda rng: rng.choice([-np.inf, 0.1, 7, np.inf, np.nan, -np.nan], N),
    "few values, and late strays": lambda rng: np.append(rng.integers(0, 40, N - 3) / 10, [-1, 0.15, np.nan]),
    "steps, then a smooth tail": lambda rng: np.where(
        rng.random(N) < 0.7, rng.integers(0, 150, N), 200 + rng.random(N)
    ),
    "counts": lambda rng: rng.poisson(3, N).astype(float),
    "whole, of both signs": lambda rng: rng.normal(0, 700, N).round(),
    "whole, with gaps": lambda rng: np.where(rng.random(N) < 0.4, np.nan, 3.0 * rng.integers(-40, 40, N)),
    "whole, and late strays": lambda rng: np.append(
        rng.integers(1, 9, N - 8), [0, 9, 3 + 1e-12, 2.5, 1e-300, 2**32 + 3, -(2**24) + 3, np.nan]
    ),
    "whole, and far from zero": lambda rng: rng.integers(0, 50, N) + (2.0**21 - 50),
    "whole, and too far": lambda rng: rng.integers(0, 50, N) + 2.0**24,
    "300 values, some missing": lambda rng: np.where(rng.random(N) < 0.1, np.nan, rng.integers(0, 300, N)),
    "all missing": lambda rng: np.full(N, np.nan),
}


def assert_faithful(dataset, X, max_bins):
    table, codes = dataset._binned, codes_of(dataset)
    np.testing.assert_array_equal(np.isnan(codes), np.isnan(X))
    np.testing.assert_array_equal(table.has_missing, np.isnan(X).any(axis=0))
    for j, x in enumerate(X.T):
        own, known = slice(*table.bin_offsets[j : j + 2]), ~np.isnan(x)
        lowest, highest, values = table.bin_lowest[own], table.bin_highest[own], np.unique(x[known])
        if not len(values):
            continue
        np.testing.assert_array_equal(codes[known, j], np.searchsorted(highest[:-1], x[known]))
        assert len(lowest) == min(len(values), max_bins or 255)
        assert np.isin(highest, values).all()
        assert highest[-1] >= values[values < np.inf].max(initial=-np.inf)
        np.testing.assert_array_equal(
            lowest, values[np.append(0, np.searchsorted(values, highest[:-1], "right"))]
        )
    for group in table.groups:
        if not group.is_wide:
            rows = table.narrow[:, group.position : group.position + len(group.features)]
            np.testing.assert_array_equal(table.columns[list(group.features)].T, rows)


@pytest.mark.parametrize("max_bins", [2, 17, 255, 256, 300, 65_535, None])
def test_codes_and_bin_limits(isa, max_bins):
    rng = np.random.default_rng(0)
    X = np.column_stack([make(rng) for make in COLUMNS.values()])
    assert_faithful(Dataset(X, max_bins=max_bins, n_jobs=3), X, max_bins)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("order", "CF")
def test_codes_of_float32(isa, order):
    rng = np.random.default_rng(1)
    X = np.column_stack([make(rng) for make in COLUMNS.values()]).astype(np.float32, order)
    assert_faithful(Dataset(X, max_bins=255), X.astype(float), 255)


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
def test_codes_of_integers(isa, dtype):
    rng = np.random.default_rng(3)
    spans = [(0, 2), (-100, 100), (0, 5000), (-(2**30), 2**30), (2**25, 2**25 + 9), (0, 2**50)]
    X = np.column_stack([rng.integers(*span, N) for span in spans]).astype(dtype)
    X = X >> 12 if dtype == "u8" else X  # Within what float64 keeps apart.
    assert_faithful(Dataset(X, max_bins=255), X.astype(float), 255)


@pytest.mark.parametrize("n_copies", [1, 3])
@pytest.mark.parametrize("max_bins", [255, 300])
@pytest.mark.parametrize("container", [np.asarray, sparse.csc_array])
def test_codes_are_the_same_without_a_copy_by_columns(isa, n_copies, max_bins, container):
    rng = np.random.default_rng(4)
    table = read_table(container(np.column_stack([make(rng) for make in [*COLUMNS.values()] * n_copies])))
    with_copy, without = (bin_table(table, max_bins, 3, keeps_columns=keeps) for keeps in (True, False))
    assert without.columns is None
    np.testing.assert_array_equal(without.narrow, with_copy.narrow)
    np.testing.assert_array_equal(without.wide, with_copy.wide)


@pytest.mark.parametrize("layout", ["rows", "columns", "sparse"])
def test_many_bands_of_columns(isa, layout):
    rng = np.random.default_rng(2)
    X = rng.standard_normal((34_001, 131), np.float32) * (rng.random((34_001, 131)) < rng.random(131) ** 4)
    given = X if layout == "rows" else np.asfortranarray(X)
    if layout == "sparse":
        given = sparse.csc_array(X)
    assert_faithful(Dataset(given, max_bins=255, n_jobs=2), X.astype(float), 255)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_a_shallow_tree_on_many_columns_is_that_of_a_dataset(criterion):
    rng = np.random.default_rng(5)
    X = np.column_stack([make(rng) for make in COLUMNS.values()])
    y = (X[:, 0] > 0.3) ^ (np.isnan(X).sum(axis=1) > 4) ^ (rng.random(N) < 0.1)
    direct, by_dataset = (
        DecisionTreeClassifier(criterion=criterion, max_depth=4, max_bins=255).fit(table, y).tree_
        for table in (X, Dataset(X, max_bins=255))
    )
    assert_same_tree(direct, by_dataset)


def test_a_stray_weighs_the_same_alone_and_in_a_run():
    unsampled = np.setdiff1d(np.arange(N), sample_rows(N, 255))
    values = np.append(np.full(2000, 100.5), np.arange(1000))
    edges = []
    for rows in (unsampled[: len(values)], np.random.default_rng(0).choice(unsampled, len(values), False)):
        X = np.full((N, 1), np.nan)
        X[rows, 0] = values
        edges.append(Dataset(X, max_bins=255)._binned.bin_highest)
    np.testing.assert_array_equal(*edges)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("name", COLUMNS)
def test_sorting_a_sample(name):
    values = COLUMNS[name](np.random.default_rng(3))
    values[-9::2] = np.nan, -np.nan, np.inf, -0.0, -np.inf
    expected = np.sort(values)
    sort_values(values)
    np.testing.assert_array_equal(values, expected)


@given(st.floats(-1e39, 1e39), st.floats(-45, 39), st.sampled_from([1, 3, 30]), st.sampled_from([3, 255]))
def test_smooth_columns_of_any_place_and_scale(centre, exponent, freedom, max_bins):
    X = centre + 10**exponent * np.random.default_rng(0).standard_t(freedom, (33_333, 1))
    assert_faithful(Dataset(X, max_bins=max_bins), X, max_bins)


@given(st.lists(st.floats(), min_size=1, max_size=300), st.sampled_from([3, 255, 256]))
def test_any_floats_that_repeat(values, max_bins):
    X = np.random.default_rng(0).choice(values, (3000, 1))
    assert_faithful(Dataset(X, max_bins=max_bins), X, max_bins)


@given(st.lists(st.floats(), min_size=1, max_size=60), st.sampled_from([2, 3, 10, None]))
def test_any_floats(values, max_bins):
    X = np.array(values)[:, None]
    assert_faithful(Dataset(X, max_bins=max_bins), X, max_bins)


def bin_sizes(x):
    return np.bincount(codes_of(Dataset(x[:, None], max_bins=255))[:, 0].astype(int))


@pytest.mark.parametrize(
    "arrange", [np.random.default_rng(0).permutation, np.sort, lambda x: x.reshape(16, -1).T]
)
def test_order_and_period_do_not_spoil_the_bins(arrange):
    sizes = bin_sizes(arrange(np.arange(2**18)).ravel()) / 2**18
    assert sizes.max() < 2 / 255
    assert sizes[:3].sum() < 0.001
    assert sizes[-3:].sum() < 0.001


def test_a_frequent_value_has_a_bin_of_its_own():
    x = np.random.default_rng(0).standard_normal(200_000)
    x[:4000], x[4000:4010] = 0.5, np.nextafter(0.5, 0)
    codes = codes_of(Dataset(x[:, None], max_bins=255))[:, 0]
    assert np.count_nonzero(codes == codes[0]) == 4000


def test_the_top_of_a_column_can_be_split_off():
    x = np.arange(19_000)[:, None]
    y = x[:, 0] >= 18_980
    assert DecisionTreeClassifier().fit(x, y).tree_.threshold.tolist() == [18_979.5, -2, -2]
    assert DecisionTreeClassifier(max_bins=255).fit(x, y).predict(x)[-15:].all()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("rare", [1, -1])
def test_a_rare_value_is_not_lost(seed, rare):
    x = np.zeros(10**6, np.float32)
    x[np.random.default_rng(seed).choice(10**6, 25, replace=False)] = rare
    assert DecisionTreeClassifier().fit(x[:, None], x).tree_.threshold.tolist() == [rare / 2, -2, -2]


@pytest.mark.parametrize("factor", [1e-9, 0.1, 3e200])
def test_rescaling_a_column_keeps_the_tree(factor):
    rng = np.random.default_rng(0)
    X, y = rng.integers(-5000, 5000, (N, 3)), rng.integers(0, 2, N)
    plain, scaled = (DecisionTreeClassifier(max_bins=255).fit(table, y) for table in (X, X * factor))
    np.testing.assert_array_equal(plain.apply(X), scaled.apply(X * factor))


def test_rows_of_zero_weight_do_not_shape_the_bins():
    rng = np.random.default_rng(0)
    X, y, w = rng.random((900, 3)), rng.integers(0, 2, 900), rng.integers(0, 3, 900)
    whole = DecisionTreeClassifier(max_bins=8).fit(X, y, w)
    assert_same_tree(whole.tree_, DecisionTreeClassifier(max_bins=8).fit(X[w > 0], y[w > 0], w[w > 0]).tree_)
