"""Newton steps, held against brute force in NumPy, against squared error, and against LightGBM."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from newton_steps import PRECISION, assert_best_splits, assert_true_steps
from oracle import assert_same_tree, draw_weights, leaves_of, mixed_table

import fasttree
from fasttree import Dataset, engine
from fasttree._growth import grower


def grow(bins, pairs, **options):
    return engine.grow(bins, pairs, criterion="newton", **options)


def logistic_pairs(rng, signal):
    p = 1 / (1 + np.exp(-rng.normal(size=len(signal))))
    return np.column_stack([p - (signal > np.median(signal)), p * (1 - p)])


@pytest.mark.parametrize("seed", range(12))
def test_every_split_is_the_best_and_every_value_a_newton_step(isa, seed):
    rng = np.random.default_rng(seed)
    n_rows = [60, 400, 1500][seed % 3]
    X, signal = mixed_table(rng, n_rows, 4, 2, missing=0.1 * (seed % 2))
    X = np.round(X, 1)
    pairs, l2 = logistic_pairs(rng, signal), [0, 0.5, 30][seed // 4]
    min_rows, min_hessian = rng.choice([1, 9]), rng.choice([0, 3.0])
    bins = engine.Bins(X, max_bins=[1000, None][seed % 2], categorical_features=[4, 5])
    leaves = np.empty(n_rows, np.int64)
    limits = {"max_depth": 4, "min_samples_leaf": min_rows, "min_weight_leaf": min_hessian}
    tree = grow(bins, pairs, l2=l2, category_penalty=0, leaves=leaves, **limits)
    assert_best_splits(tree, X, pairs, l2, 4, (4, 5), min_rows, min_hessian)
    assert_true_steps(tree, X, pairs, l2)
    np.testing.assert_array_equal(leaves, leaves_of(tree, X))


@pytest.mark.parametrize("l2", [0, 0.1, 300])
@pytest.mark.parametrize("kind", [None, "one huge gradient", "some tiny rows", "an offset"])
def test_an_exact_table_has_every_value_tried(kind, l2):
    rng = np.random.default_rng(0)
    X, signal = mixed_table(rng, 30_000, 5, 0, missing=0.1)
    X[:, 0], X[:, 1] = rng.normal(size=len(X)), signal + rng.normal(size=len(X))
    pairs, leaves = logistic_pairs(rng, signal), np.empty(len(X), np.int64)
    if kind:
        spoil(kind, pairs, X)
    dataset, options = Dataset(X, max_bins=None), {"l2": l2, "max_depth": 9, "min_samples_leaf": 5}
    assert dataset._binned.coarse_features
    tree = grow(dataset, pairs, leaves=leaves, **options)
    assert_same_tree(tree, grow(Dataset(X, max_bins=65_535), pairs, **options))
    np.testing.assert_array_equal(leaves, tree.apply(X))


@pytest.mark.parametrize("limits", [{"max_depth": 5}, {"max_leaf_nodes": 20, "rows": slice(0, None, 2)}])
@pytest.mark.parametrize("kind", [None, "one huge gradient", "some tiny rows"])
def test_sparse_features_give_the_same_tree(kind, limits):
    rng = np.random.default_rng(0)
    X = rng.integers(-3, 4, (6000, 400)) * (rng.random((6000, 400)) < 0.02)
    X[:, 0] = rng.integers(-3, 4, len(X))
    pairs, leaves = (
        logistic_pairs(rng, X[:, :30].sum(1) + rng.normal(size=len(X))),
        np.empty(len(X), np.int64),
    )
    if kind:
        spoil(kind, pairs, X)
    sparse, dense = engine.Bins(X), engine.Bins(X)
    assert sparse._binned.sparse is not None
    dense.__setstate__(dense._binned.to_dense())
    tree = grow(sparse, pairs, l2=2, min_weight_leaf=1, leaves=leaves, **limits)
    assert_same_tree(tree, grow(dense, pairs, l2=2, min_weight_leaf=1, **limits))
    np.testing.assert_array_equal(leaves, tree.apply(X))


def spoil(kind, pairs, X):
    """Pairs of very different sizes."""
    is_low = X[:, 0] < 0
    if kind == "one huge gradient":
        pairs[7, 0] = 1e30
    elif kind == "two that cancel":
        pairs[[7, 8], 0] = 1e14, -1e14
    elif kind == "one huge row":
        pairs[7] *= 1e25
    elif kind == "tiny Hessians":
        pairs[:, 1] *= 1e-40
    elif kind == "some tiny Hessians":
        pairs[is_low, 1] *= 1e-18
    elif kind == "some tiny rows":
        pairs[is_low] *= 1e-30
    elif kind == "all sizes":
        pairs *= 10 ** (5 * X[:, :1])
    elif kind == "an offset":
        pairs[:, 0] += 1e5 * pairs[:, 1]
    else:
        pairs *= {"all huge": 1e90, "all tiny": 1e-90}[kind]


SPOILED = [
    *("one huge gradient", "two that cancel", "one huge row", "tiny Hessians", "some tiny Hessians"),
    *("some tiny rows", "all sizes", "an offset", "all huge", "all tiny"),
]


@pytest.mark.parametrize("l2", [0, 1])
@pytest.mark.parametrize("kind", SPOILED)
def test_rounding_spoils_no_step(kind, l2):
    rng = np.random.default_rng(0)
    X = rng.integers(-6, 7, (20_000, 3)) / 2
    pairs = logistic_pairs(rng, X[:, 1] + np.sin(X[:, 2]) + rng.normal(size=len(X)))
    spoil(kind, pairs, X)
    tree = grow(engine.Bins(X), pairs, l2=l2, max_depth=5)
    assert_true_steps(tree, X, pairs, l2)
    if kind not in ("one huge row", "some tiny Hessians"):  # There, some Hessians are lost beside the others.
        assert_best_splits(tree, X, pairs, l2, 5)
    assert tree.max_depth == 5 or l2


@pytest.mark.parametrize("size", [1, 1e8, 1e12, 1e14, 1e25])
@pytest.mark.parametrize("hessian", [0.1, 0.25])
def test_the_least_hessian_holds_beside_a_huge_one(hessian, size):
    """Five rows weigh just enough, and the first four would gain more."""
    X, pairs = np.arange(250.0)[:, None], np.full((250, 2), hessian)
    pairs[:4, 0] = -9
    pairs[-1] *= size
    tree = grow(engine.Bins(X), pairs, min_weight_leaf=5 * hessian)
    assert tree.weighted_n_node_samples.min() >= 5 * hessian * (1 - PRECISION)
    assert size > 1 or tree.n_node_samples.tolist() == [250, 5, 245]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("place", [0, 16_383, 16_384, -1])
def test_no_packed_field_overflows(sign, place):
    """Nearly all rows share a bin, and one of them holds nearly all of both sums."""
    X = (np.arange(70_000) % 9000 == 5)[:, None].astype(float)
    pairs = np.column_stack([np.where(X[:, 0], -sign, sign), np.ones(len(X))])
    pairs[place] = sign * 2.0**27 - sign * 70_001, 2.0**27 - 70_001
    tree = grow(engine.Bins(X), pairs, max_depth=1)
    assert tree.n_node_samples.tolist() == [70_000, 69_992, 8]
    assert tree.value[1:, 0, 0].tolist() == [-sign, sign]


def test_rows_without_a_hessian_are_never_left_alone():
    X = np.arange(6.0)[:, None]
    pairs = np.array([[1, 0], [1, 0], [1, 1], [-1, 1], [-1, 1], [-1, 0]], float)
    tree = grow(engine.Bins(X), pairs)
    assert (tree.weighted_n_node_samples > 0.5).all()
    assert_true_steps(tree, X, pairs, 0)
    assert_best_splits(grow(engine.Bins(X), pairs, l2=0.1), X, pairs, 0.1, 9)
    flat = grow(engine.Bins(X), pairs * [1, 0] + [1, 0])
    assert flat.value.tolist() == [[[0]]]
    assert grow(engine.Bins(X), pairs * [1, 0], l2=1, min_weight_leaf=1e-3).node_count == 1


@pytest.mark.parametrize("step", [0, 0.3, -1e9])
@pytest.mark.parametrize("share", [1, 0.1])
def test_rows_that_agree_are_not_split(step, share):
    rng = np.random.default_rng(0)
    hessians = (rng.random(5000) + 0.1) * (rng.random(5000) < share)
    tree = grow(engine.Bins(rng.normal(size=(5000, 3))), np.column_stack([-step * hessians, hessians]))
    assert tree.value.ravel().tolist() == [pytest.approx(step)]


@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 4},
        {"max_leaf_nodes": 12},
        {"max_depth": 4, "max_features": 2, "random_state": 1},
        {"max_depth": 4, "max_features": 5, "random_state": 1},
        {"min_impurity_decrease": 0.004},
        {"max_depth": 4, "monotonic_cst": [1, -1, 0, 1, 0, 0, 0]},
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_with_hessians_of_one_it_is_the_regression_tree(seed, limits):
    rng = np.random.default_rng(seed)
    X, y = mixed_table(rng, 2000, 5, 2, 0.1, max_levels=[5, 40, 600][seed])
    bins = engine.Bins(X, categorical_features=[5, 6])
    expected = engine.grow(bins, y, min_samples_leaf=10, **limits)
    tree = grow(bins, np.column_stack([-y, np.ones(len(y))]), min_samples_leaf=10, **limits)
    for name in ("feature", "threshold", "levels", "takes_missing", "n_node_samples"):
        np.testing.assert_array_equal(getattr(tree, name), getattr(expected, name), name)
    np.testing.assert_allclose(tree.value, expected.value, rtol=PRECISION)
    if "monotonic_cst" not in limits:
        np.testing.assert_allclose(
            tree.compute_feature_importances(), expected.compute_feature_importances(), 1e-6
        )


@pytest.mark.parametrize("share", [0.5, 0.0005])
def test_the_penalty_tells_categories_that_matter_from_noise(share):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 200, (200_000, 2))
    y = rng.random(len(X)) < share * np.where(rng.random(200) < 0.1, 1.9 if share > 0.1 else 10, 1)[X[:, 1]]
    pairs = np.column_stack([y.mean() - y, np.full(len(y), y.var())])
    noise = engine.Bins(X[:, :1], categorical_features=[0])
    honest, greedy = (grow(noise, pairs, max_depth=1, category_penalty=penalty) for penalty in (1, 0))
    assert honest.compute_feature_importances(False)[0] < greedy.compute_feature_importances(False)[0] / 5
    tree = grow(engine.Bins(X, categorical_features=[0, 1]), pairs, max_depth=1)
    assert tree.feature[0] == 1
    assert len(tree.levels) > 8


@pytest.mark.parametrize("criterion", ["newton", "squared_error", "gini"])
def test_monotonic_constraints_hold(criterion):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 3))
    signal = np.sin(3 * X[:, 0]) + X[:, 0] + np.cos(2 * X[:, 1]) - X[:, 1] + X[:, 2] * X[:, 0]
    y = {"newton": logistic_pairs(rng, signal), "gini": signal > 0}.get(criterion, signal)
    options = {"criterion": criterion, "max_depth": 7, "l2": 5 * (criterion == "newton")}
    bins, grid = engine.Bins(X), np.linspace(-3, 3, 60)

    def least_rise(tree, feature, direction):
        rows = X[:200].repeat(len(grid), axis=0)
        rows[:, feature] = np.tile(grid, 200)
        return (direction * np.diff(tree.predict(rows)[:, -1].reshape(200, -1))).min()

    tree = engine.grow(bins, y, monotonic_cst=[1, -1, 0], **options)
    assert least_rise(tree, 0, 1) == least_rise(tree, 1, -1) == 0
    assert set(tree.feature) == {-2, 0, 1, 2}
    assert least_rise(engine.grow(bins, y, **options), 0, 1) < 0


@pytest.mark.parametrize("seed", range(3))
def test_rows_and_weights_multiply_the_pairs(seed):
    rng = np.random.default_rng(seed)
    X, signal = mixed_table(rng, 3000, 4, 1, 0.1)
    bins = engine.Bins(np.round(X), categorical_features=[4])
    pairs, rows = logistic_pairs(rng, signal), rng.integers(0, 3000, 2000)
    weights = draw_weights(rng, 3000, ["none", "real", "spread"][seed])
    leaves = np.empty(3000, np.int64)
    options = {"l2": 1, "max_depth": 4, "category_penalty": 0}
    tree = grow(bins, pairs, rows=rows, sample_weight=weights, leaves=leaves, **options)
    factors = np.bincount(rows, minlength=3000) * (1 if weights is None else weights)
    numbers, weighted = bins.as_numbers(np.round(X)), (pairs * factors[:, None])[factors > 0]
    assert_true_steps(tree, numbers[factors > 0], weighted, 1)
    assert_best_splits(tree, numbers[factors > 0], weighted, 1, 4, [4])
    np.testing.assert_array_equal(leaves, tree.apply(numbers))


@pytest.mark.parametrize("limits", [{"max_depth": 5}, {"max_leaf_nodes": 40}, {"min_samples_leaf": 60}])
def test_the_tree_is_the_same_however_it_is_grown(isa, limits, monkeypatch):
    rng = np.random.default_rng(0)
    X, signal = mixed_table(rng, 140_000, 7, 2, 0.1, max_levels=300)
    pairs = logistic_pairs(rng, signal).astype(np.float32)
    pairs[X[:, 0] > 1] *= 1e-9
    bins = engine.Bins(X, categorical_features=[7, 8])
    leaves = np.empty(len(X), np.int64)
    tree = grow(bins, pairs, l2=0.1, n_jobs=1, **limits)
    assert_same_tree(tree, grow(bins, np.asfortranarray(pairs), l2=0.1, n_jobs=3, leaves=leaves, **limits))
    np.testing.assert_array_equal(leaves, tree.apply(X))
    monkeypatch.setattr(grower, "HISTOGRAM_BUDGET", 1)  # Every node then reads its rows.
    assert_same_tree(tree, grow(bins, pairs.astype(">f8"), l2=0.1, n_jobs=2, **limits))


def test_no_tree_depends_on_those_before_it_or_beside_it():
    rng = np.random.default_rng(0)
    X, signal = mixed_table(rng, 20_000, 6, 1)
    calls = [
        {"pairs": logistic_pairs(rng, signal), **options}
        for options in [
            {"max_depth": 3, "n_jobs": 1},
            {"max_depth": 5, "n_jobs": 3, "rows": slice(0, 900)},
            {"max_leaf_nodes": 7, "n_jobs": 3, "max_features": 1, "random_state": 0},
            {"max_depth": 4, "n_jobs": 2, "max_features": 4, "random_state": 0},
        ]
    ]
    expected = [grow(engine.Bins(X), **call) for call in calls]
    bins = engine.Bins(X)
    for n_threads in (1, 4):
        with ThreadPoolExecutor(n_threads) as pool:
            for tree, own in zip(
                pool.map(lambda call: grow(bins, **call), calls * 3), expected * 3, strict=True
            ):
                assert_same_tree(tree, own)


@pytest.mark.parametrize("max_bins", [255, None])
def test_the_workspace_goes_with_the_table(max_bins):
    dataset = Dataset(np.arange(900.0)[:, None], max_bins=max_bins)
    grow(dataset, np.ones((900, 2)))
    table = weakref.ref(dataset._binned)
    del dataset
    gc.collect()
    assert table() is None


def test_the_callers_arrays_are_not_kept():
    bins, pairs, weights = engine.Bins(np.arange(900.0)[:, None]), np.ones((900, 2)), np.ones(900)
    grow(bins, pairs, sample_weight=weights)
    given = weakref.ref(pairs), weakref.ref(weights)
    del pairs, weights
    assert [own() for own in given] == [None, None]


@pytest.mark.parametrize("l2", [0, 20])
def test_it_grows_lightgbms_tree(l2):
    lightgbm = pytest.importorskip("lightgbm")
    rng = np.random.default_rng(0)
    X = rng.integers(1, 40, (30_000, 6)).astype(float)
    signal = np.sin(X[:, 0] / 5) * X[:, 1] / 20 + X[:, 2] / 30 + rng.normal(size=len(X))
    X[rng.random(X.shape) < 0.05] = np.nan
    pairs = logistic_pairs(rng, signal).astype(np.float32)
    theirs = lightgbm.train(
        {
            "objective": lambda *_: tuple(pairs.T.copy()),
            "learning_rate": 1,
            "num_leaves": 31,
            "lambda_l2": l2,
            "min_data_in_leaf": 1,
            "min_sum_hessian_in_leaf": 25,
            "num_threads": 1,
            "verbose": -1,
        },
        lightgbm.Dataset(X, signal),
        1,
    )
    tree = grow(engine.Bins(X), pairs, l2=l2, max_leaf_nodes=31, min_weight_leaf=25)
    np.testing.assert_allclose(tree.predict(X)[:, 0], theirs.predict(X), rtol=PRECISION)


def test_exports_take_the_tree():
    X = np.arange(4.0)[:, None]
    tree = grow(engine.Bins(X), [[1, 1], [1, 1], [-3, 1], [-3, 1]], l2=2)
    assert tree.to_estimator().predict(X).tolist() == [-0.5, -0.5, 1.5, 1.5]
    assert "1.5" in fasttree.export_text(tree)


@pytest.mark.parametrize(
    ("pairs", "options", "error", "message"),
    [
        ([1, 2], {}, ValueError, r"shape \(2, 2\), a gradient and a Hessian"),
        ([["a", "b"]] * 2, {}, TypeError, "gradients and Hessians"),
        ([[1, 1], [np.nan, 1]], {}, ValueError, "row 1 has the gradient nan"),
        ([[1, np.inf], [1, 1]], {"rows": [1]}, ValueError, "row 0 has the Hessian inf"),
        ([[1, 1], [1, -2]], {}, ValueError, "Hessians must be at least 0, but row 1 of y has -2"),
        ([[1e99, 1], [-1e99, 1]], {}, ValueError, "add up to less than 1e\\+99"),
        ([[1e90, 1e-300]] * 2, {}, ValueError, "too large for float64"),
        *[([[1, 1]] * 2, {"l2": l2}, ValueError, "l2 must be") for l2 in (-1, np.nan, 10**400, None, "1")],
        ([[1, 1]] * 2, {"n_classes": 2}, ValueError, "no classes"),
        ([[1, 1]] * 2, {"sample_weight": [1, -1]}, ValueError, "sample_weight"),
        ([[1, 1]] * 2, {"monotonic_cst": [2]}, ValueError, "monotonic_cst must hold"),
        ([[1, 1]] * 2, {"criterion": "Newton"}, ValueError, "one of .*'newton'"),
        ([1.0, 2.0], {"criterion": None, "l2": 1}, ValueError, "l2 needs criterion='newton'"),
    ],
)
def test_refusals(pairs, options, error, message):
    with pytest.raises(error, match=message):
        engine.grow([[0], [1]], pairs, **{"criterion": "newton", **options})
