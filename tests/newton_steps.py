"""Newton steps by brute force in NumPy."""

import math

import numpy as np
import pytest
from oracle import candidate_sides, walk

PRECISION = 1e-6


def score(sums, l2):
    return sums[..., 0] ** 2 / (sums[..., 1] + l2)


def assert_true_steps(tree, X, pairs, l2):
    """At every node, against sums with no rounding."""
    for node, _, rows in walk(tree, X):
        gradient, hessian = map(math.fsum, pairs[rows].T)
        cancelled = 1e-13 * np.abs(pairs[rows, 0]).sum() / (hessian + l2)
        assert tree.value[node, 0, 0] == pytest.approx(
            -gradient / (hessian + l2), rel=PRECISION, abs=cancelled
        )
        assert tree.weighted_n_node_samples[node] == pytest.approx(hessian, rel=PRECISION, abs=0)
        assert tree.n_node_samples[node] == len(rows)


def assert_best_splits(tree, X, pairs, l2, max_depth, categorical=(), min_rows=1, min_hessian=0.0):
    for node, depth, rows in walk(tree, X):
        if depth == max_depth:
            continue
        own, best = pairs[rows], 0.0
        unsplit = score(own.sum(0), l2)
        for feature, x in enumerate(X[rows].T):
            sides = candidate_sides(x, "subset" if feature in categorical else "threshold")
            sides = sides[np.minimum(sides.sum(1), (~sides).sum(1)) >= min_rows]
            left, right = sides @ own, ~sides @ own
            is_legal = np.minimum(left[:, 1], right[:, 1]) >= min_hessian
            best = max(best, (score(left, l2) + score(right, l2) - unsplit)[is_legal].max(initial=0))
        children = tree.children(node)
        losses = tree.impurity * tree.weighted_n_node_samples
        gain = losses[node] - losses[children].sum() if children else 0
        assert gain == pytest.approx(best, rel=1e-5, abs=1e-5 * unsplit)
        assert (tree.n_node_samples[children] >= min_rows).all()
        assert (tree.weighted_n_node_samples[children] >= min_hessian).all()
