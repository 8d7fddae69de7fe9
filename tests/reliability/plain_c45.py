"""C4.5 in plain NumPy, slow and recursive, to hold `C45Classifier` against on tables that J48 never saw."""

from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any

import numpy as np

EPSILON = 1e-6
J48_GAP = 1e-5


@dataclass
class Node:
    weights: Any  # Of each class.
    feature: int = -1
    threshold: float = np.nan
    children: list = field(default_factory=list)

    def list_leaves(self):
        return [leaf for child in self.children for leaf in child.list_leaves()] or [self]


def x_log_x(x):
    return np.where(x < EPSILON, 0, x * np.log2(np.maximum(x, EPSILON)))


def information(weights):
    return x_log_x(weights.sum(axis=-1)) - x_log_x(weights).sum(axis=-1)


def first_best(values, tie=EPSILON):
    """A later value must win by more than `tie`. None if none is above 0 by that much."""
    best, record = None, 0
    for index, value in enumerate(values):
        if value - record > tie:
            best, record = index, value
    return best


def errors(weights):
    return weights.sum() - weights[first_best(weights) or 0]


class PlainC45:
    """X holds codes for categories. `n_levels` has their number, and None for a numeric column."""

    def __init__(self, X, y, n_levels, *, min_cases, confidence, prune, subtree_raising, min_gap=0.0):
        self.X, self.n_levels, self.min_cases, self.min_gap = X, n_levels, min_cases, min_gap
        self.confidence, self.prunes, self.raises = float(np.float32(confidence)), prune, subtree_raising
        self.classes = y[:, None] == np.unique(y)
        is_many = [count is not None and 0.3 * len(y) - count <= EPSILON for count in n_levels]
        self.is_averaged = ~np.array(is_many) | all(is_many)

    def fit(self, w):
        rows, w = np.arange(len(w)), w / min(w[w > 0].mean(), 1)
        root = self.grow(rows, w)
        self.collapse(root)
        if self.prunes:
            self.prune(root, rows, w)
        return root

    def grow(self, rows, w):
        node = Node(w @ self.classes[rows])
        if 2 * self.min_cases - w.sum() > EPSILON or errors(node.weights) < EPSILON:
            return node
        offers = {j: offer for j in range(self.X.shape[1]) if (offer := self.find_offer(j, rows, w))}
        if not (gains := [gain for j, (gain, *_) in offers.items() if self.is_averaged[j]]):
            return node
        ratios = [ratio * (gain >= np.mean(gains) - 1e-3) for gain, ratio, _ in offers.values()]
        if (best := first_best(ratios, self.tie(w.sum()))) is not None:
            node.feature = list(offers)[best]
            if self.n_levels[node.feature] is None:
                x = self.X[:, node.feature]
                node.threshold = x[x <= offers[node.feature][2]].max()
            node.children = [self.grow(*part) for part in self.divide(node, rows, w)]
        return node

    def tie(self, total):
        return EPSILON if self.min_gap == J48_GAP else np.clip(1 / total, 1e-10, EPSILON)

    def find_offer(self, feature, rows, w):
        """The gain, the ratio and the threshold, or None."""
        x, total = self.X[rows, feature], w.sum()
        known = ~np.isnan(x)
        x, cells = x[known], self.classes[rows[known]] * w[known, None]
        if self.n_levels[feature] is None:
            if not (cut := self.find_cut(x, cells, total)):
                return None
            gain, branches, threshold = cut
        else:
            branches = (x == np.arange(self.n_levels[feature])[:, None]) @ cells
            if np.count_nonzero(self.min_cases - branches.sum(axis=1) < EPSILON) < 2:
                return None
            gain, threshold = self.gain(branches, total), np.nan
        spread = x_log_x(total) - x_log_x(branches.sum(axis=1)).sum() - x_log_x(total - cells.sum())
        return gain, 0 if abs(spread) < EPSILON else gain * total / spread, threshold

    def gain(self, branches, total):
        fall = information(branches.sum(axis=-2)) - information(branches).sum(axis=-1)
        return np.where(abs(fall * branches.sum(axis=(-1, -2)) / total) < EPSILON, 0, fall / total)

    def find_cut(self, x, cells, total):
        least = 0.1 * cells.sum() / cells.shape[1]
        least = self.min_cases if least - self.min_cases < EPSILON else 25 if least - 25 > EPSILON else least
        if 2 * least - len(x) > EPSILON and (self.min_gap == J48_GAP or least == self.min_cases):
            return None
        order = x.argsort()
        x, left = x[order], cells[order].cumsum(axis=0)[:-1]
        sides = np.stack([left, cells.sum(axis=0) - left], axis=1)
        cuts = np.flatnonzero(
            (x[:-1] + self.min_gap < x[1:]) & (least - sides.sum(axis=2) < EPSILON).all(axis=1)
        )
        gains = self.gain(sides[cuts], total)
        if (best := first_best(gains.tolist(), self.tie(total))) is None:
            return None
        gain, (low, high) = gains[best] - np.log2(len(cuts)) / total, x[cuts[best] :][:2].tolist()
        middle = (low + high) / 2
        return (
            (gain, sides[cuts[best]], middle if middle < high else low) if gain >= self.tie(total) else None
        )

    def divide(self, node, rows, w):
        """Yield each branch's rows and their weights."""
        x, count = self.X[rows, node.feature], self.n_levels[node.feature]
        sides = np.array([x <= node.threshold, x > node.threshold] if count is None else x == np.c_[:count])
        sizes = sides @ w
        shares = sizes / sizes.sum() if sizes.sum() >= EPSILON else np.full(len(sides), 1 / len(sides))
        for side, share in zip(sides, shares, strict=True):
            taken = side | (np.isnan(x) & (share > EPSILON))
            yield rows[taken], np.where(side, w, w * share)[taken]

    def collapse(self, node):
        if sum(errors(leaf.weights) for leaf in node.list_leaves()) >= errors(node.weights) - 1e-3:
            node.children = []
        for child in node.children:
            self.collapse(child)

    def estimate(self, weights):
        total, wrong = weights.sum(), errors(weights)
        return 0 if total < EPSILON else wrong + self.margin(total, wrong)

    def margin(self, total, wrong):
        if wrong < 1:
            base = total * (1 - self.confidence ** (1 / total))
            return base + wrong * (self.margin(total, 1) - base)
        if wrong + 0.5 >= total:
            return max(total - wrong, 0)
        z, rate = -NormalDist().inv_cdf(self.confidence), (wrong + 0.5) / total
        root = np.sqrt(rate * (1 - rate) / total + z**2 / (4 * total**2))
        return total * (rate + z**2 / (2 * total) + z * root) / (1 + z**2 / total) - wrong

    def estimate_on(self, node, rows, w):
        if not node.children:
            return self.estimate(w @ self.classes[rows])
        parts = zip(node.children, self.divide(node, rows, w), strict=True)
        return sum(self.estimate_on(child, *part) for child, part in parts)

    def prune(self, node, rows, w):
        node.weights = w @ self.classes[rows]
        if not node.children:
            return
        largest, record = None, 0
        for child, part in zip(node.children, self.divide(node, rows, w), strict=True):
            self.prune(child, *part)
            if record - child.weights.sum() < EPSILON:
                largest, record = child, child.weights.sum()
        as_it_is = sum(self.estimate(leaf.weights) for leaf in node.list_leaves())
        raised = self.estimate_on(largest, rows, w) if self.raises else np.inf
        if self.estimate(node.weights) - min(as_it_is, raised) - 0.1 < EPSILON:
            node.children = []
        elif raised - as_it_is - 0.1 < EPSILON:
            vars(node).update(vars(largest))
            self.prune(node, rows, w)


def assert_same_nodes(tree, root):
    """Return their number."""
    pairs = [(0, root)]
    for number, node in pairs:
        weights = tree.value[number, 0] * tree.weighted_n_node_samples[number]
        assert abs(weights - node.weights).max() <= 1e-9 * node.weights.sum() + EPSILON
        assert len(tree.children(number)) == len(node.children)
        if node.children:
            assert tree.feature[number] == node.feature
            assert np.array_equal(tree.threshold[number], node.threshold, equal_nan=True)
        pairs += zip(tree.children(number), node.children, strict=True)
    return len(pairs)
