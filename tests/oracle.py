"""Brute-force answers in plain NumPy, which share no code with the engine, and tables to ask about."""

import itertools
from dataclasses import fields

import numpy as np
import pytest

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor
from fasttree._tree.tree import Tree

CLASS_CRITERIA = ("gini", "entropy", "gain_ratio")


def assert_same_tree(one, other):
    for field in fields(Tree):
        np.testing.assert_array_equal(getattr(one, field.name), getattr(other, field.name), field.name)


def goes_left(tree, node, x):
    """The documented rule for one split, on a column in which categories are level numbers."""
    missing_left = bool(tree.missing_go_to_left[node])
    if not np.isnan(tree.threshold[node]):
        return np.where(np.isnan(x), missing_left, x <= tree.threshold[node])
    child = (tree.children_right if missing_left else tree.children_left)[node]
    return np.isin(x, tree.levels[tree.level_offsets[child] : tree.level_offsets[child + 1]]) != missing_left


def children_taken(tree, node, x):
    """The documented rule for a split of any shape. A row that stops there takes the node itself."""
    if tree.branches is None:
        return np.where(goes_left(tree, node, x), tree.children_left[node], tree.children_right[node])
    children = np.flatnonzero(tree.branches.parent == node)
    missing_child = next((child for child in children if tree.branches.takes_missing[child]), node)
    taken = np.where(np.isnan(x) | (tree.branches.unmatched == "missing"), missing_child, node)
    for child in children:
        lower, upper = tree.branches.lower[child], tree.branches.upper[child]
        taken[(x > lower) | (x <= upper) if lower > upper else ~(x <= lower) & (x <= upper)] = child
        taken[np.isin(x, tree.levels[tree.level_offsets[child] : tree.level_offsets[child + 1]])] = child
    return taken


def walk(tree, X):
    """Yield each node with its depth and the rows that reach it."""
    stack = [(0, 0, np.arange(len(X)))]
    while stack:
        node, depth, rows = stack.pop()
        yield node, depth, rows
        if tree.children_left[node] >= 0:
            taken = children_taken(tree, node, X[rows, tree.feature[node]])
            stack += [(child, depth + 1, rows[taken == child]) for child in reversed(tree.children(node))]


def leaves_of(tree, X):
    leaves = np.empty(len(X), int)
    for node, _, rows in walk(tree, np.asarray(X, float)):
        leaves[rows] = node
    return leaves


def median(y, w):
    """Midway between the lowest and the highest target that leave at most half the weight on each side."""
    middle = [value for value in y if max(w[y < value].sum(), w[y > value].sum()) <= w.sum() * (0.5 + 1e-14)]
    return (min(middle) + max(middle)) / 2


def costs(sides, y, w, criterion):
    """Impurity times weight for each row of the boolean matrix `sides`."""
    if y.ndim == 2:
        return np.mean([costs(sides, output, w, criterion) for output in y.T], axis=0)
    weights = sides * w
    total = weights.sum(axis=1)
    if criterion == "absolute_error":  # Some target of the node is always a best prediction.
        return (weights @ np.abs(y[:, None] - y)).min(axis=1, initial=np.inf)
    if criterion == "poisson":
        ratios = y / np.maximum(weights @ y / total, 1e-200)[:, None]
        return (weights * y * np.log(np.where(y > 0, ratios, 1))).sum(axis=1)
    if criterion == "squared_error":
        y = y - y[0]
        means = weights @ y / total
        return (weights * (y - means[:, None]) ** 2).sum(axis=1)
    shares = weights @ (y[:, None] == np.unique(y)) / total[:, None]
    if criterion == "gini":
        return total * (1 - (shares**2).sum(axis=1))
    return -total * (shares * np.log2(np.where(shares > 0, shares, 1))).sum(axis=1)


def entropy_of_sizes(sizes):
    """Split information times weight, from the branches' weights along the first axis."""
    return (sizes * np.log2(sizes.sum(axis=0) / sizes)).sum(axis=0)


def assert_prediction(model, node, y, w):
    for output, truth in enumerate(y.reshape(len(y), -1).T):
        value = model.tree_.value[node, output]
        if hasattr(model, "classes_"):
            classes = model.classes_ if model.n_outputs_ == 1 else model.classes_[output]
            np.testing.assert_allclose(
                value[: len(classes)], w @ (truth[:, None] == classes) / w.sum(), rtol=1e-12
            )
        else:
            best = median(truth, w) if model.criterion == "absolute_error" else np.average(truth, weights=w)
            assert abs(value[0] - best) <= 1e-13 * np.abs(truth).max()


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
    """Each candidate's gain or gain ratio, or -inf if it is not legal."""
    is_legal = np.minimum(sides.sum(axis=1), (~sides).sum(axis=1)) >= min_rows
    is_legal &= np.minimum(sides @ w, ~sides @ w) >= min_weight * (1 - 1e-12)
    if criterion == "poisson":
        positive = (y > 0).reshape(len(y), -1)
        is_legal &= ((sides @ positive & ~sides @ positive) | ~positive.any(axis=0)).all(axis=1)
    gains = np.full(len(sides), -np.inf)
    whole = costs(np.ones((1, len(y)), bool), y, w, criterion)
    gains[is_legal] = (
        whole - costs(sides[is_legal], y, w, criterion) - costs(~sides[is_legal], y, w, criterion)
    )
    if criterion == "gain_ratio":
        gains[is_legal] /= entropy_of_sizes(np.array([sides[is_legal] @ w, ~sides[is_legal] @ w]))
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
        assert_prediction(model, node, node_y, node_w)

        is_leaf = tree.children_left[node] < 0
        if depth == model.max_depth or len(rows) < model.min_samples_split or (node_y == node_y[0]).all():
            assert is_leaf
            continue
        sides = [candidate_sides(searched[rows, j], split) for j, split in enumerate(splits)]
        gains = [gains_of(candidates, node_y, node_w, criterion, *limits) for candidates in sides]
        best = max(column.max(initial=-np.inf) for column in gains)
        if is_leaf:
            assert best - slack * (model.min_impurity_decrease > 0) < model.min_impurity_decrease * w.sum()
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


def cumulative_gains(X, y, w, criterion, min_rows=1):
    """The best gain in each column, from sorting it. Unlike gains_of, this copes with a million rows."""
    y = y.reshape(len(y), -1)
    if criterion in CLASS_CRITERIA:
        sums = np.hstack([output[:, None] == np.unique(output) for output in y.T]) * w[:, None]
    else:
        sums = (y if criterion == "poisson" else y - np.average(y, 0, w)) * w[:, None]

    def score(sums, weight):
        if criterion in ("gini", "squared_error"):
            return (sums**2).sum(axis=-1) / weight
        terms = sums * np.log(np.where(sums > 0, sums / weight[..., None], 1))
        return terms.sum(axis=-1) / (np.log(2) if criterion == "entropy" else 1)

    best = np.full(X.shape[1], -np.inf)
    step = max(1, 2_000_000 // sums.size)
    for start, sign in itertools.product(range(0, X.shape[1], step), [1, -1][: 1 + np.isnan(X).any()]):
        block = sign * X[:, start : start + step].astype(float)  # NaN sorts last either way.
        order = block.argsort(axis=0)
        block = np.take_along_axis(block, order, 0)
        left, right = sums[order].cumsum(0)[:-1], sums[order[::-1]].cumsum(0)[-2::-1]
        scores = score(left, w[order].cumsum(0)[:-1]) + score(right, w[order[::-1]].cumsum(0)[-2::-1])
        is_cut = (block[:-1] != block[1:]) & ~np.isnan(block[:-1])
        is_cut[: min_rows - 1] = is_cut[max(len(X) - min_rows, 0) :] = False
        if criterion == "poisson":
            is_cut &= ((left > 0) & (right > 0)).all(axis=-1)
        found = np.where(is_cut, scores, -np.inf).max(axis=0, initial=-np.inf)
        best[start : start + step] = np.maximum(best[start : start + step], found)
    return (best - score(sums.sum(axis=0), w.sum())) / y.shape[1]


def assert_best_gains(model, X, y, w=None):
    """Check that every numeric split gains the most there is, and lies midway between its node's values."""
    tree, w = model.tree_, np.ones(len(y)) if w is None else w
    for node, depth, rows in walk(tree, X):
        assert tree.n_node_samples[node] == len(rows)
        if depth == model.max_depth or (y[rows] == y[rows[0]]).all():
            assert tree.children_left[node] < 0
            continue
        best = cumulative_gains(X[rows], y[rows], w[rows], model.criterion, model.min_samples_leaf).max()
        if tree.children_left[node] < 0:
            assert best == -np.inf
            continue
        x = X[rows, tree.feature[node]].astype(float)
        left = goes_left(tree, node, x)
        gain = cumulative_gains(left[:, None], y[rows], w[rows], model.criterion)[0]
        assert abs(gain - best) <= 1e-9 * (tree.impurity[node] + 1e-5) * w[rows].sum()
        if np.isfinite(tree.threshold[node]):
            low, high = np.nanmax(x[left]), np.nanmin(x[~left])
            if np.isfinite([low, high]).all():
                assert abs(tree.threshold[node] - (low / 2 + high / 2)) <= 1e-15 * max(high, -low)


def draw_weights(rng, n_rows, kind):
    return {
        "none": None,
        "whole": rng.integers(1, 4, n_rows).astype(float),
        "real": rng.random(n_rows) + 0.01,
        "spread": 10 ** rng.uniform(-3, 3, n_rows),
    }[kind]


def as_target(rng, signal, criterion, n_classes=2, n_outputs=1):
    if n_outputs > 1:
        noisy = [signal + output * rng.standard_normal(len(signal)) for output in range(n_outputs)]
        return np.column_stack([as_target(rng, s, criterion, n_classes + k) for k, s in enumerate(noisy)])
    if criterion == "poisson":
        return rng.poisson(np.exp(np.clip(signal, -3, 3) / 2)) + (np.arange(len(signal)) == 0) * 0.5
    return as_classes(signal, n_classes) if criterion in CLASS_CRITERIA else signal


def tree_for(criterion, **parameters):
    make = DecisionTreeClassifier if criterion in CLASS_CRITERIA else DecisionTreeRegressor
    return make(criterion=criterion, **parameters)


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
