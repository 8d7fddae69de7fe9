"""Brute-force answers in plain NumPy, which share no code with the engine."""

import itertools
from dataclasses import fields

import numpy as np
import pytest


def assert_same_tree(one, other):
    for field in fields(one):
        np.testing.assert_array_equal(getattr(one, field.name), getattr(other, field.name), field.name)


def goes_left(tree, node, x):
    """The documented rule for one split, on a column in which categories are level numbers."""
    missing_left = bool(tree.missing_go_to_left[node])
    if not np.isnan(tree.threshold[node]):
        return np.where(np.isnan(x), missing_left, x <= tree.threshold[node])
    child = (tree.children_right if missing_left else tree.children_left)[node]
    return np.isin(x, tree.levels[tree.level_offsets[child] : tree.level_offsets[child + 1]]) != missing_left


def walk(tree, X):
    """Yield each node with its depth and the rows that reach it."""
    stack = [(0, 0, np.arange(len(X)))]
    while stack:
        node, depth, rows = stack.pop()
        yield node, depth, rows
        if tree.children_left[node] >= 0:
            left = goes_left(tree, node, X[rows, tree.feature[node]])
            stack.append((tree.children_right[node], depth + 1, rows[~left]))
            stack.append((tree.children_left[node], depth + 1, rows[left]))


def leaves_of(tree, X):
    leaves = np.empty(len(X), int)
    for node, _, rows in walk(tree, np.asarray(X, float)):
        leaves[rows] = node
    return leaves


def costs(sides, y, w, criterion):
    """Impurity times weight for each row of the boolean matrix `sides`."""
    weights = sides * w
    total = weights.sum(axis=1)
    if criterion == "squared_error":
        y = y - y[0]
        means = weights @ y / total
        return (weights * (y - means[:, None]) ** 2).sum(axis=1)
    shares = weights @ (y[:, None] == np.unique(y)) / total[:, None]
    if criterion == "gini":
        return total * (1 - (shares**2).sum(axis=1))
    return -total * (shares * np.log2(np.where(shares > 0, shares, 1))).sum(axis=1)


def candidate_sides(x, split):
    """Every way to divide a column, in the order that settles ties between thresholds."""
    missing = np.isnan(x)
    values = np.unique(x[~missing])
    if split == "threshold":
        known = x <= values[:, None]
    elif split == "one_vs_rest":
        known = np.vstack([x == values[:, None], ~missing])
    else:
        members = np.array(list(itertools.product([False, True], repeat=len(values))), bool)
        known = members.astype(int) @ (x == values[:, None]) > 0
    return np.stack([known, known | missing], axis=1).reshape(-1, len(x))


def gains_of(sides, y, w, criterion, min_rows=1, min_weight=0.0):
    """Each candidate's gain, or -inf if it is not legal."""
    is_legal = np.minimum(sides.sum(axis=1), (~sides).sum(axis=1)) >= min_rows
    is_legal &= np.minimum(sides @ w, ~sides @ w) >= min_weight * (1 - 1e-12)
    gains = np.full(len(sides), -np.inf)
    whole = costs(np.ones((1, len(y)), bool), y, w, criterion)
    gains[is_legal] = (
        whole - costs(sides[is_legal], y, w, criterion) - costs(~sides[is_legal], y, w, criterion)
    )
    return gains


def assert_optimal(model, X, y, w=None, binned=None):
    """Check every node of a depth-first tree: its figures, its split, and why it is a leaf if it is one.

    X holds level numbers for categories. If bins merge values, `binned` is X as bin numbers.
    """
    tree, criterion = model.tree_, model.criterion
    w = np.ones(len(y)) if w is None else w
    splits = ["threshold" if levels is None else model.categorical_split for levels in model.categories_]
    limits = model.min_samples_leaf, model.min_weight_fraction_leaf * w.sum()
    searched = X if binned is None else binned

    for node, depth, rows in walk(tree, X):
        node_y, node_w = y[rows], w[rows]
        cost = costs(np.ones((1, len(rows)), bool), node_y, node_w, criterion)[0]
        slack = 1e-9 * cost + (0 if criterion == "squared_error" else 1e-13 * node_w.sum())
        assert tree.n_node_samples[node] == len(rows)
        assert tree.weighted_n_node_samples[node] == pytest.approx(node_w.sum(), rel=1e-12, abs=0)
        assert abs(tree.impurity[node] * node_w.sum() - cost) <= slack + 1e-24 * node_w.sum() * np.max(
            node_y**2
        )
        if criterion == "squared_error":
            mean = np.average(node_y, weights=node_w)
            assert abs(tree.value[node, 0, 0] - mean) <= 1e-13 * np.abs(node_y).max()
        else:
            shares = node_w @ (node_y[:, None] == model.classes_) / node_w.sum()
            np.testing.assert_allclose(tree.value[node, 0], shares, rtol=1e-12)

        is_leaf = tree.children_left[node] < 0
        if depth == model.max_depth or len(rows) < model.min_samples_split or np.ptp(node_y) == 0:
            assert is_leaf
            continue
        sides = [candidate_sides(searched[rows, j], split) for j, split in enumerate(splits)]
        gains = [gains_of(candidates, node_y, node_w, criterion, *limits) for candidates in sides]
        best = max(column.max(initial=-np.inf) for column in gains)
        if is_leaf:
            assert best < model.min_impurity_decrease * w.sum()
            continue

        feature = tree.feature[node]
        x = X[rows, feature]
        left = goes_left(tree, node, x)
        gain = gains_of(left[None], node_y, node_w, criterion, *limits)[0]
        assert gain >= max(best, model.min_impurity_decrease * w.sum()) - slack
        if not np.isnan(x).any():
            assert tree.missing_go_to_left[node] == (2 * left.sum() > len(rows))
        if criterion == "gini" and (w == 1).all() and len(rows) <= 100:  # Here near-ties are true ties.
            assert feature == next(j for j, column in enumerate(gains) if (column > best - 1e-10).any())
            if splits[feature] == "threshold":
                np.testing.assert_array_equal(left, sides[feature][np.argmax(gains[feature] > best - 1e-10)])
        if binned is None and np.isfinite(tree.threshold[node]):
            low, high = np.nanmax(x[left]), np.nanmin(x[~left])
            if np.isfinite([low, high]).all():
                assert tree.threshold[node] == pytest.approx(low / 2 + high / 2, abs=1e-15 * max(high, -low))


def mixed_table(rng, n_rows, n_numeric, n_categorical=0, missing=0.0, max_levels=6):
    """Columns of many sorts, and a noisy signal. The categorical ones come last, as level numbers."""
    makers = [
        lambda: rng.standard_normal(n_rows),
        lambda: rng.integers(0, 2, n_rows),
        lambda: rng.integers(-3, 4, n_rows),
        lambda: np.round(rng.lognormal(0, 2, n_rows), 1),
        lambda: rng.standard_normal(n_rows) * (rng.random(n_rows) < 0.3),
    ]
    columns = [makers[rng.integers(len(makers))]() for _ in range(n_numeric)]
    columns += [rng.integers(0, rng.integers(2, max_levels + 1), n_rows) for _ in range(n_categorical)]
    X = np.column_stack(columns).astype(float)
    signal = np.sin(2 * X[:, :: max(1, len(columns) // 3)]).sum(axis=1) + rng.standard_normal(n_rows)
    X[rng.random(X.shape) < missing * (rng.random(len(columns)) < 0.7)] = np.nan
    for x in X.T[n_numeric:]:
        x[~np.isnan(x)] = np.unique(x[~np.isnan(x)], return_inverse=True)[1]
    return X, signal


def as_classes(signal, n_classes):
    return signal.argsort().argsort() * n_classes // len(signal)


def codes_of(dataset):
    """A Dataset's codes as a float matrix, with NaN for missing."""
    table = dataset._binned
    codes = np.empty(dataset.shape)
    for group in table.groups:
        matrix = table.wide if group.is_wide else table.narrow
        for lane, feature in enumerate(group.features):
            codes[:, feature] = matrix[: table.n_rows, group.position + lane]
    codes[codes == np.diff(table.bin_offsets)] = np.nan
    return codes
