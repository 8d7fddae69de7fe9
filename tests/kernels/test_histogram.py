"""Counting, subtraction and partitioning, node by node."""

import numpy as np
import pytest
from oracle import as_classes, assert_same_tree, codes_of, mixed_table

from fasttree import Dataset, DecisionTreeClassifier, DecisionTreeRegressor
from fasttree._growth.grower import Grower
from fasttree._growth.params import GrowthParams
from fasttree._growth.targets import Targets


def expected_channels(kind, y, w):
    """Each channel's value for every row, up to a positive factor."""
    ones = np.ones(len(y))
    if kind == "counts":
        return [y == label for label in np.unique(y)]
    if kind == "weights":
        return [ones, *(w * (y == label) for label in np.unique(y))]
    return [ones, y] if kind == "means" else [ones, w * y, w]


def read_histogram(node, table, kind, classes, n_classes):
    """Each group's [bin, lane, channel], by the layout that histogram.pxd states."""
    n_real = {"counts": 0, "weights": n_classes, "means": 1, "weighted means": 2}[kind]
    n_slots = 1 + 2 * n_real if n_real else n_classes
    slots = {"counts": classes, "weights": [0, *(1 + 2 * classes)]}.get(kind, [0, 1, 3][: 1 + n_real])
    n_codes, start = np.diff(table.bin_offsets) + table.has_missing, 0
    for group in table.groups:
        n_bins = n_codes[list(group.features)].max()
        plane_bytes = 32 * ((n_bins + 3) // 4 * 4 + 2)
        planes = [
            np.frombuffer(
                node.histogram, "f8" if n_real and slot else "i4", 8 * n_bins, start + slot * plane_bytes
            )
            for slot in slots
        ]
        yield np.stack(planes, axis=1).reshape(n_bins, 8, -1)[:, : len(group.features)]
        start += n_slots * plane_bytes


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("kind", ["counts", "weights", "means", "weighted means"])
def test_histograms_and_row_lists(isa, kind, n_jobs):
    rng = np.random.default_rng(0)
    X, signal = mixed_table(rng, 140_000, 11, 1, missing=0.1)
    dataset = Dataset(X, max_bins=300, categorical_features=[11])
    table = dataset._binned
    codes = codes_of(dataset)
    codes = np.where(np.isnan(codes), np.diff(table.bin_offsets), codes).astype(int)
    w = rng.random(len(X)) + 0.5 if "weight" in kind else None
    n_classes = 0 if "means" in kind else 3
    y = as_classes(signal, 3).astype(np.int32) if n_classes else signal
    if not n_classes:  # The engine measures targets from the one nearest to their mean.
        y = y - y[np.abs(y - np.average(y, weights=w)).argmin()]
    params = GrowthParams("gini", "subset", 99, None, 12, 2, 1, 0.0, 0.0)
    grower = Grower(table, Targets(y[:, None], n_classes, w), params, n_jobs)
    assert {group.is_wide for group in table.groups} == {False, True}

    def rows_of(node):
        return grower.problem.rows[node.first_row : node.first_row + node.n_rows].copy()

    frontier = grower.search([grower.make_root(0)], None)
    for _ in range(2):
        parents = [rows_of(node) for node in frontier]
        frontier = grower.divide(frontier, None)
        for parent, left, right in zip(parents, frontier[::2], frontier[1::2], strict=True):
            is_left = np.isin(parent, rows_of(left))
            np.testing.assert_array_equal(rows_of(left), parent[is_left])
            np.testing.assert_array_equal(rows_of(right), parent[~is_left])
        for node in frontier:
            rows = rows_of(node)
            channels = expected_channels(kind, y[rows], None if w is None else w[rows])
            histogram = read_histogram(node, table, kind, np.unique(y[rows]), n_classes)
            for group, found in zip(table.groups, histogram, strict=True):
                n_codes = codes[:, group.features].max() + 1
                assert found.shape == (n_codes, len(group.features), len(channels))
                for k, channel in enumerate(channels):
                    sums = np.column_stack(
                        [np.bincount(codes[rows, j], channel, n_codes) for j in group.features]
                    )
                    if kind == "counts" or k == 0:
                        np.testing.assert_array_equal(found[..., k], sums)
                    else:
                        scale = 2 ** np.round(np.log2(np.abs(sums).sum() / np.abs(found[..., k]).sum()))
                        np.testing.assert_allclose(found[..., k] * scale, sums, atol=1e-4)
        frontier = grower.search(frontier, None)


@pytest.mark.parametrize("n_columns", [1, 4, 5, 8, 13, 28, 29, 32, 33, 70])
def test_every_lane_of_a_band_is_counted(isa, n_columns):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 256, (4000, n_columns)), rng.integers(0, 2, (4000, 1), np.int32)
    table = Dataset(X, max_bins=256)._binned
    grower = Grower(
        table, Targets(y, 2, None), GrowthParams("gini", "subset", 9, None, n_columns, 2, 1, 0.0, 0.0), 1
    )
    (root,) = grower.search([grower.make_root(0)], None)
    for group, found in zip(
        table.groups, read_histogram(root, table, "counts", np.arange(2), 2), strict=True
    ):
        expected = [np.bincount(2 * X[:, j] + y[:, 0], minlength=512).reshape(256, 2) for j in group.features]
        np.testing.assert_array_equal(found, np.stack(expected, axis=1))


@pytest.mark.parametrize("n_rows", [511, 512, 2049, 6000])
@pytest.mark.parametrize("n_columns", [3, 8, 13, 37])
@pytest.mark.parametrize("kind", ["weights", "means", "weighted means"])
def test_counts_and_real_sums_of_every_lane(kind, n_columns, n_rows):
    """Small whole numbers stay exact in the engine's scale. One class is too rare to fill a tile."""
    rng = np.random.default_rng(0)
    X = rng.permuted(np.arange(n_rows)[:, None].repeat(n_columns, axis=1) % 256, axis=0)
    w = rng.integers(1, 9, n_rows).astype(float) if "weight" in kind else None
    n_classes = 3 if kind == "weights" else 0
    y = rng.choice(3, n_rows, p=[0.6, 0.02, 0.38]).astype(np.int32)
    y = y if n_classes else y - 1.0  # The engine measures targets from the one nearest to their mean.
    table = Dataset(X, max_bins=256)._binned
    params = GrowthParams("gini", "subset", 9, None, n_columns, 2, 1, 0.0, 0.0)
    grower = Grower(table, Targets(y[:, None], n_classes, w), params, 1)
    (root,) = grower.search([grower.make_root(0)], None)
    for group, found in zip(table.groups, read_histogram(root, table, kind, np.arange(3), 3), strict=True):
        for k, channel in enumerate(expected_channels(kind, y, w)):
            sums = np.column_stack([np.bincount(X[:, j], channel, 256) for j in group.features])
            scale = np.abs(sums).max() / np.abs(found[..., k]).max() if k else 1
            np.testing.assert_array_equal(found[..., k] * scale, sums)


def test_a_bin_may_hold_more_rows_than_sixteen_bits_count(isa, monkeypatch):
    monkeypatch.setattr("fasttree._growth.grower.HISTOGRAM_BUDGET", 1)  # Nodes are then counted in one go.
    x = np.repeat(np.arange(40), [70_000] + [1000] * 39)
    y = (x > 20) | ((x == 0) & (np.arange(len(x)) < 4000))
    tree = DecisionTreeClassifier(max_depth=1).fit(x[:, None], y).tree_
    assert tree.threshold[0] == 20.5
    expected = 2 * 4000 * 86_000 / 90_000**2
    np.testing.assert_allclose(tree.impurity[1:], [expected, 0])


@pytest.mark.parametrize("kind", ["weights", "means", "weighted means", "three outputs"])
@pytest.mark.parametrize("n_rows", [600, 16_384, 50_000])
def test_packed_sums_give_the_tree_that_sorting_rows_does(kind, n_rows, monkeypatch):
    """One bin has nearly every row, and a few rows have most of each sum."""
    rng = np.random.default_rng(0)
    X = rng.integers(0, 9, (n_rows, 11)) * (rng.random((n_rows, 11)) < [0.002] + [0.9] * 10)
    sizes = np.where(np.arange(n_rows) % 20_000 == 77, 1e7, rng.random(n_rows))
    w = sizes if "weight" in kind else None
    y = rng.normal(X[:, 1 : 4 if kind == "three outputs" else 2]) * (sizes[:, None] if w is None else 1)
    model = DecisionTreeClassifier if kind == "weights" else DecisionTreeRegressor
    y = y > 4 if kind == "weights" else y
    packed = model(max_depth=4).fit(X, y, w).tree_
    monkeypatch.setattr("fasttree._growth.grower.SEARCH_METHOD", "sorting")
    assert_same_tree(packed, model(max_depth=4).fit(X, y, w).tree_)


@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize("options", [{}, {"max_leaf_nodes": 5}, {"monotonic_cst": [1, -1, 0, 0, 0]}])
def test_last_leaves_from_bins_are_those_from_rows(depth, options, monkeypatch):
    rng = np.random.default_rng(depth)
    X, signal = mixed_table(rng, 30_000, 4, 1, missing=0.1)
    y = as_classes(signal + X[:, 4] % 2 if "max_leaf_nodes" in options else signal, 2 if options else 4)
    model = DecisionTreeClassifier(max_depth=depth, max_bins=32, categorical_features=[4], **options)
    from_bins = model.fit(X, y).tree_
    monkeypatch.setattr("fasttree._growth.grower.HISTOGRAM_BUDGET", 1)
    assert_same_tree(from_bins, model.fit(X, y).tree_)
