"""histogram, best_split, partition and score_thresholds on a table, against brute force."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from oracle import CLASS_CRITERIA, as_target, candidate_sides, draw_weights, gains_of, mixed_table, tree_for

from fasttree import Dataset, engine

CRITERIA = (*CLASS_CRITERIA, "squared_error", "absolute_error", "poisson")


def draw_rows(rng, n_rows):
    """As the engine is given them, and as numbers."""
    mask = rng.random(n_rows) < 0.6
    choices = [None, mask, slice(3, None, 2), rng.integers(0, n_rows, n_rows), rng.permutation(n_rows)[:9]]
    rows = choices[rng.integers(len(choices))]
    return rows, np.arange(n_rows)[slice(None) if rows is None else rows]


def draw_sparse_weights(rng, n_rows):
    """As the engine is given them, and as numbers."""
    w = draw_weights(rng, n_rows, rng.choice(["none", "whole", "real"]))
    return (None, np.ones(n_rows)) if w is None else (w * (rng.random(n_rows) < 0.9),) * 2


def draw_problem(rng, criterion):
    n_rows, n_numeric, n_categorical = rng.integers(10, 90), rng.integers(1, 11), rng.integers(3)
    X, signal = mixed_table(rng, n_rows, n_numeric, n_categorical, rng.choice([0, 0.2]), max_levels=5)
    bins = engine.Bins(X, categorical_features=list(range(n_numeric, X.shape[1])))
    return X, as_target(rng, signal, criterion), bins, n_numeric


def count_slowly(codes, channels, n_codes):
    counts = np.zeros((codes.shape[1], n_codes, channels.shape[1]))
    for feature, column in enumerate(codes.T):
        np.add.at(counts[feature], column, channels)
    return counts


@pytest.mark.parametrize("seed", range(60))
def test_histogram(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_features = rng.choice([12, 300, 5000]), rng.choice([1, 5, 9, 41])
    n_bins = rng.choice([1, 2, 17, 255, 256, 700], n_features)
    codes = rng.integers(0, n_bins + rng.integers(2, size=n_features), (n_rows, n_features))
    bins = engine.Bins.from_codes(codes, n_bins=n_bins, categorical_features=rng.random(n_features) < 0.3)
    labels, values = rng.choice([0, 1, 3], n_rows), rng.normal(size=(n_rows, 2))
    y, n_classes, channels = [
        (None, None, np.ones((n_rows, 1))),
        (labels, 5, np.eye(5)[labels]),
        (values[:, 0], None, np.c_[np.ones(n_rows), values[:, 0]]),
        (values, None, np.c_[np.ones(n_rows), values]),
    ][seed % 4]
    (rows, kept), (given, w) = draw_rows(rng, n_rows), draw_sparse_weights(rng, n_rows)
    features = rng.integers(0, n_features, 3) if seed % 3 == 0 else None

    expected = count_slowly(codes[kept], (channels * w[:, None])[kept], bins.n_codes)
    expected = expected if features is None else expected[features]
    out = np.full(expected.shape, np.nan)
    found = engine.histogram(
        bins, y, rows=rows, features=features, sample_weight=given, n_classes=n_classes, out=out
    )
    assert found is out
    np.testing.assert_allclose(found, expected, atol=1e-9)
    np.testing.assert_array_equal(bins.codes, codes)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_best_split_gains_the_most(criterion, search_method):
    for seed in range(25):
        rng = np.random.default_rng(seed)
        X, y, bins, n_numeric = draw_problem(rng, criterion)
        (rows, kept), (given, w) = draw_rows(rng, len(y)), draw_sparse_weights(rng, len(y))
        kept = kept[w[kept] > 0]
        # Only these criteria's best subset is sure to be a run of the sorted levels, and then without limits.
        has_subsets = seed % 2 and criterion not in ("gain_ratio", "absolute_error", "poisson")
        features = None if has_subsets else rng.permutation(n_numeric)[: rng.integers(1, n_numeric + 1)]
        min_rows, min_weight = (1, 0.0) if has_subsets else (int(rng.integers(1, 5)), rng.choice([0, 3.5]))
        split = engine.best_split(
            bins,
            y,
            criterion=criterion,
            rows=rows,
            features=features,
            sample_weight=given,
            min_samples_leaf=min_rows,
            min_weight_leaf=min_weight,
        )

        def scores(sides):
            gains = gains_of(sides, y[kept], w[kept], criterion, min_rows, min_weight)  # noqa: B023
            return gains / (1 if criterion == "gain_ratio" else w[kept].sum())  # noqa: B023

        best = max(
            scores(candidate_sides(X[kept, j], "threshold" if j < n_numeric else "subset")).max(
                initial=-np.inf
            )
            for j in (range(X.shape[1]) if features is None else features)
        )
        if best == -np.inf or np.ptp(y[kept]) == 0:
            assert split is None
            continue
        left = split.goes_left[bins.codes[kept, split.feature]]
        assert split.score == pytest.approx(best, abs=1e-9)
        assert scores(left[None])[0] == pytest.approx(best, abs=1e-9)
        assert split.n_left == left.sum()
        if split.feature < n_numeric:
            x, codes = X[kept, split.feature], bins.codes[kept, split.feature]
            np.testing.assert_array_equal(
                left, np.where(np.isnan(x), split.missing_left, x <= split.threshold)
            )
            np.testing.assert_array_equal(left[~np.isnan(x)], codes[~np.isnan(x)] <= split.code)
        else:
            assert split.code is None


@pytest.mark.parametrize("max_bins", [31, 255, 1000, None])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_best_split_is_an_estimators_root(criterion, max_bins):
    rng = np.random.default_rng(3)
    X, signal = mixed_table(rng, 20_000 if criterion != "absolute_error" else 2000, 10, 2, 0.1, max_levels=12)
    y = as_target(rng, signal, criterion, n_classes=3)
    dataset = Dataset(X, max_bins=max_bins, categorical_features=[10, 11])
    tree = tree_for(criterion, max_depth=1).fit(dataset, y).tree_
    split = engine.best_split(dataset, y, criterion=criterion)
    np.testing.assert_equal(
        (split.feature, split.threshold, split.missing_left, split.n_left),
        (tree.feature[0], tree.threshold[0], tree.missing_go_to_left[0], tree.n_node_samples[1]),
    )


@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_features_thresholds_are_those_of_its_values(criterion):
    """The vector's are held against brute force in test_score_thresholds.py."""
    for seed in range(15):
        rng = np.random.default_rng(seed)
        X, y, bins, n_numeric = draw_problem(rng, criterion)
        (rows, kept), (given, w) = draw_rows(rng, len(y)), draw_sparse_weights(rng, len(y))
        if not y[kept] @ w[kept]:
            continue
        feature, outs = int(rng.integers(n_numeric)), np.empty((2, 2, len(y)))
        options = {"criterion": criterion, "rows": rows, "sample_weight": given}
        expected = engine.score_thresholds(
            X[kept, feature], y[kept], criterion=criterion, sample_weight=w[kept]
        )
        of_table = engine.score_thresholds(bins, y, feature=feature, out=outs[0], **options)
        of_vector = engine.score_thresholds(X[:, feature], y, out=outs[1], **options)
        for found, out in zip((of_table, of_vector), outs, strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-9)
            np.testing.assert_array_equal(out[:, : len(found.scores)], found)


@pytest.mark.parametrize("seed", range(20))
def test_partition_keeps_order(seed, isa):
    rng = np.random.default_rng(seed)
    n_rows, n_bins = rng.choice([10, 513, 3000]), rng.choice([1, 7, 256, 900])
    codes = rng.integers(0, n_bins, (n_rows, 11))
    bins, feature, flags = engine.Bins.from_codes(codes), int(rng.integers(11)), rng.random(n_bins) < 0.5
    rows, kept = draw_rows(rng, n_rows)
    is_left, in_place = flags[codes[kept, feature]], kept.copy()
    for options in ({"rows": rows}, {"rows": in_place[:], "out": in_place[:]}):
        left, right = engine.partition(bins, feature, flags, **options)
        np.testing.assert_array_equal(left, kept[is_left])
        np.testing.assert_array_equal(right, kept[~is_left])
    np.testing.assert_array_equal(in_place, np.r_[left, right])


@pytest.mark.parametrize("y", [np.array([0, 1, 1]), np.array([0.5, 1, 1])])
@pytest.mark.parametrize("nothing", [{"rows": []}, {"sample_weight": np.zeros(3)}])
def test_no_rows(y, nothing):
    codes = np.array([[0], [1], [2]])
    assert not engine.histogram(codes, y, **nothing).any()
    assert engine.best_split(codes, y, **nothing) is None
    assert engine.best_split(codes, y, features=[]) is None
    assert engine.histogram(codes, y, features=[]).shape == (0, 3, 2)
    assert not len(engine.score_thresholds(codes, y, feature=0, criterion="poisson", **nothing).scores)
    assert [len(side) for side in engine.partition(codes, 0, [True] * 3, rows=[])] == [0, 0]


@pytest.mark.parametrize("max_bins", [2, 40, 255, 2000, None])
def test_codes_follow_from_edges(max_bins):
    X, _ = mixed_table(np.random.default_rng(0), 6000, 14, missing=0.1)
    bins = engine.Bins(X, max_bins=max_bins)
    for x, codes, edges, n_bins in zip(X.T, bins.codes.T, bins.edges, bins.n_bins, strict=True):
        np.testing.assert_array_equal(codes, np.where(np.isnan(x), n_bins, np.searchsorted(edges, x)))
        assert len(edges) == n_bins - 1
    assert bins.n_codes == int(bins.codes.max()) + 1
    for array in (bins.codes, bins.n_bins, bins.edges[0]):
        assert not array.flags.writeable


def test_a_frames_names_and_levels():
    bins = engine.Bins(pd.DataFrame({"size": [1.5, 3, np.nan], "colour": ["red", None, "blue"]}))
    assert (bins.feature_names, bins.categories) == (("size", "colour"), (None, ("blue", "red")))
    assert bins.codes.tolist() == [[0, 1], [1, 2], [2, 0]]
    new = pd.DataFrame({"colour": ["red", "green"], "size": [7, 8]})
    np.testing.assert_array_equal(bins.as_numbers(new), [[7, 1], [8, np.nan]])


@pytest.mark.parametrize("dtype", ["u1", "i2", ">u4", "i8", "?"])
def test_any_layout_of_input(dtype):
    rng = np.random.default_rng(0)
    codes, y, rows = rng.integers(0, 2, (40, 6)), rng.normal(size=40), np.arange(20)
    expected = engine.histogram(codes[::-1, ::2].tolist(), y[::-1].tolist(), rows=rows[::2].tolist())
    unaligned = np.frombuffer(b"\0" + y[::-1].tobytes(), offset=1)
    for values in (y.astype(">f8")[::-1], unaligned):
        found = engine.histogram(codes.astype(dtype)[::-1, ::2], values, rows=rows.astype("u2")[::2])
        np.testing.assert_array_equal(found, expected)


AWKWARD_TABLES = {
    "all missing": np.array([[np.nan, 1], [np.nan, 2], [np.nan, 3], [np.nan, 4]]),
    "constant or missing": np.array([[7], [7], [np.nan], [np.nan]]),
    "infinite": np.array([[-np.inf], [1e308], [np.inf], [np.inf]]),
    "sparse": scipy.sparse.csr_matrix([[0, -1.0], [0, 0], [0, 2], [0, 2]]),
    "no levels": pd.DataFrame({"a": pd.Categorical([None] * 4), "b": list("xxyz")}),
    "dates": pd.DataFrame({"day": pd.to_datetime(["2020-01-01", "2020-01-02", "2021-01-01", None])}),
}


@pytest.mark.parametrize("max_bins", [255, None])
@pytest.mark.parametrize("X", AWKWARD_TABLES.values(), ids=AWKWARD_TABLES)
def test_awkward_tables(X, max_bins):
    bins, y, leaves = engine.Bins(X, max_bins=max_bins), np.array([0, 0, 1, 1]), np.empty(4, np.int64)
    expected = count_slowly(bins.codes, np.eye(2)[y], bins.n_codes)
    np.testing.assert_array_equal(engine.histogram(bins, y), expected)
    split = engine.best_split(bins, y)
    assert sorted(map(list, engine.partition(bins, split.feature, split.goes_left))) == [[0, 1], [2, 3]]
    for feature, edges in enumerate(bins.edges):
        if edges is not None:
            thresholds = engine.score_thresholds(bins, y, feature=feature).thresholds
            np.testing.assert_array_equal(thresholds[thresholds < np.inf], edges)
    tree = engine.grow(bins, y, leaves=leaves)
    np.testing.assert_array_equal(tree.apply(bins.as_numbers(X)), leaves)
    np.testing.assert_array_equal(tree.value[leaves, 0, 1], y)
