import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracle import CLASS_CRITERIA, as_target, assert_same_tree, draw_weights, leaves_of, mixed_table, tree_for

from fasttree import Dataset, engine

LIMITS = [
    {},
    {"max_depth": 3},
    {"max_leaf_nodes": 9, "min_samples_leaf": 4},
    {"max_features": 3, "random_state": 5},
    {"min_impurity_decrease": 0.002},
]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("criterion", [*CLASS_CRITERIA, "squared_error", "absolute_error", "poisson"])
def test_it_grows_the_estimators_tree_and_finds_each_rows_leaf(criterion, seed):
    rng = np.random.default_rng(seed)
    X, signal = mixed_table(rng, 700, 8, 2, 0.1, max_levels=rng.choice([5, 600]))
    n_outputs = 1 if criterion in CLASS_CRITERIA else 1 + seed % 2
    y, w = (
        as_target(rng, signal, criterion, 3, n_outputs),
        draw_weights(rng, 700, rng.choice(["none", "real"])),
    )
    dataset = Dataset(X, max_bins=[16, 255, None][seed % 3], categorical_features=[8, 9])
    limits, leaves = LIMITS[seed % len(LIMITS)], np.full(700, -1)
    tree = engine.grow(dataset, y, criterion=criterion, sample_weight=w, leaves=leaves, **limits)
    assert_same_tree(tree, tree_for(criterion, **limits).fit(dataset, y, sample_weight=w).tree_)
    np.testing.assert_array_equal(leaves, leaves_of(tree, X))
    np.testing.assert_array_equal(leaves, tree.apply(engine.Bins(dataset).as_numbers(X)))


@pytest.mark.parametrize("max_bins", [255, None])
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_leaves_of_a_table_that_threads_share(n_jobs, max_bins):
    X, y = mixed_table(np.random.default_rng(0), 100_000, 6, 1, 0.1)
    bins, leaves = engine.Bins(X, max_bins=max_bins, categorical_features=[6]), np.full(len(y), -1)
    tree = engine.grow(bins, y, max_depth=7, n_jobs=n_jobs, leaves=leaves)
    np.testing.assert_array_equal(leaves, leaves_of(tree, X))


@pytest.mark.parametrize("weights", ["none", "whole"])
@pytest.mark.parametrize("repeats", [False, True])
def test_listed_rows_are_a_table_of_their_own(repeats, weights):
    rng = np.random.default_rng(2)
    codes = rng.integers(0, 30, (500, 5))
    y, w = (codes[:, 0] + rng.integers(0, 20, 500)) // 17, draw_weights(rng, 500, weights)
    rows, leaves = rng.choice(500, 300, replace=repeats), np.full(500, -1)
    tree = engine.grow(codes, y, rows=rows, sample_weight=w, max_depth=5, leaves=leaves)
    expected = engine.grow(codes[rows], y[rows], sample_weight=None if w is None else w[rows], max_depth=5)
    for name in ("feature", "threshold", "value", "weighted_n_node_samples"):
        np.testing.assert_allclose(getattr(tree, name), getattr(expected, name))
    np.testing.assert_array_equal(leaves, leaves_of(tree, codes))


def test_leaves_weigh_enough():
    rng = np.random.default_rng(0)
    codes, y, w = rng.integers(0, 30, (500, 5)), rng.normal(size=500), rng.random(500)
    tree = engine.grow(codes, y, sample_weight=w, min_weight_leaf=10)
    assert 10 <= tree.weighted_n_node_samples.min() < 12
    assert engine.grow(codes, y, min_weight_leaf=np.inf).node_count == 1


def test_many_threads_share_one_table():
    rng = np.random.default_rng(0)
    X, signal = mixed_table(rng, 8000, 9, 1, 0.1)
    dataset = Dataset(X, max_bins=None, categorical_features=[9])

    def work(bins, seed):
        rng = np.random.default_rng(seed)
        rows, leaves = rng.integers(0, len(X), rng.integers(100, 8000)), np.empty(len(X), np.int64)
        criterion = ["gini", "entropy", "squared_error"][seed % 3]
        y = as_target(rng, signal, criterion, 2 + seed % 4)
        split = engine.best_split(bins, y, criterion=criterion, rows=rows, min_samples_leaf=1 + seed)
        return [
            split.score,
            engine.histogram(bins, y, rows=rows, features=[seed % 10]),
            *engine.partition(bins, split.feature, split.goes_left, rows=rows),
            *engine.score_thresholds(bins, y, criterion=criterion, rows=rows, feature=seed % 9),
            engine.grow(bins, y, rows=rows, max_depth=3, n_jobs=2, leaves=leaves).value,
            leaves,
        ]

    shared, alone = engine.Bins(dataset), pickle.loads(pickle.dumps(engine.Bins(dataset)))
    with ThreadPoolExecutor(8) as pool:  # The first calls race to open the table, too.
        results = list(pool.map(work, [shared, dataset] * 24, range(48)))
    for seed, result in enumerate(results):
        np.testing.assert_equal(result, work(alone, seed))


@pytest.mark.parametrize("max_bins", [32, 400, None])
def test_datasets_from_batches_and_files_answer_as_one_in_memory(max_bins, tmp_path):
    def ask(dataset):
        bins, leaves = engine.Bins(dataset), np.empty(len(y), np.int64)
        split, tree = engine.best_split(bins, y), engine.grow(bins, y, rows=slice(600), leaves=leaves)
        sides = engine.partition(bins, split.feature, split.goes_left)
        scores = engine.score_thresholds(bins, y, feature=1, criterion="squared_error")
        return [bins.codes, engine.histogram(bins, y), split.score, *sides, *scores, tree.threshold, leaves]

    X, y = mixed_table(np.random.default_rng(0), 900, 6, 1, 0.1)
    options = {"max_bins": max_bins, "categorical_features": [6]}
    for path in (None, tmp_path / "bins"):
        batched = Dataset.from_batches([X[:200], X[200:]], save_to=path, **options)
        np.testing.assert_equal(ask(batched), ask(Dataset(X, **options)))
