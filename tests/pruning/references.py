"""Pruning by definition, in plain Python, and trees to try it on."""

import itertools
import math

import numpy as np
import sklearn.tree
from hypothesis import strategies as st
from oracle import as_classes, mixed_table

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor
from fasttree._tree.tree import Tree

CRITERIA = ["gini", "entropy", "squared_error", "absolute_error", "poisson"]
# A criterion, and a loss to prune its trees by.
LOSSES = [
    ("gini", "brier"),
    ("gini", "log_loss"),
    ("entropy", "misclassification"),
    *((criterion, criterion) for criterion in CRITERIA[2:]),
]
SCORINGS = {"brier": "brier", "log_loss": "log_loss", "accuracy": "misclassification"}
seeds = st.integers(0, 2**32 - 1)


def loss_name(criterion):
    return "misclassification" if criterion in ("gini", "entropy") else criterion


def convert(tree):
    """One of scikit-learn's depth-first trees, which are in preorder, as a Tree."""
    parent, (lower, upper) = np.full(tree.node_count, -1), np.full((2, tree.node_count), np.nan)
    splits, takes_missing = np.flatnonzero(tree.children_left >= 0), np.zeros(tree.node_count, np.bool_)
    left, right = tree.children_left[splits], tree.children_right[splits]
    parent[left] = parent[right] = splits
    upper[left], lower[right], upper[right] = tree.threshold[splits], tree.threshold[splits], np.inf
    takes_missing[np.where(tree.missing_go_to_left[splits], left, right)] = True
    names = ("n_classes", "feature", "n_node_samples", "weighted_n_node_samples", "impurity", "value")
    return Tree(
        n_features=tree.n_features,
        parent=parent,
        lower=lower,
        upper=upper,
        takes_missing=takes_missing,
        level_offsets=np.zeros(tree.node_count + 1, np.int64),
        levels=np.zeros(0, np.uint32),
        **{name: getattr(tree, name).copy() for name in names},
    )


def rival_problem(rng, criterion, n_rows, n_outputs=1, **settings):
    """scikit-learn's estimator, with X, y as [row, output], and weights uneven enough to rule out ties."""
    X = rng.standard_normal((n_rows, 3)).astype(np.float32)
    y = X[:, :n_outputs] + rng.standard_normal((n_rows, n_outputs))
    if loss_name(criterion) == "misclassification":
        kind = sklearn.tree.DecisionTreeClassifier
        y = np.column_stack([as_classes(column, 3 - output) for output, column in enumerate(y.T)])
    else:
        kind = sklearn.tree.DecisionTreeRegressor
        y = np.exp(y) * (rng.random(y.shape) < 0.9) if criterion == "poisson" else y
    return kind(criterion=criterion, random_state=0, **settings), X, y, rng.random(n_rows) + 0.1


def own_problem(rng, is_classifier, n_rows, **settings):
    """One of our estimators, with a table that has categories and missing values."""
    X, signal = mixed_table(rng, n_rows, 2, 2, missing=0.1)
    kind = DecisionTreeClassifier if is_classifier else DecisionTreeRegressor
    return (
        kind(categorical_features=[2, 3], **settings),
        X,
        as_classes(signal, 3) if is_classifier else signal,
    )


def row_losses(loss, actual, predicted):
    """Both are [row, output]."""
    if loss == "poisson":
        logs = np.log(np.where(actual > 0, actual, 1) / np.where(actual > 0, predicted, 1))
        return (2 * (actual * logs - actual + predicted)).mean(axis=1)
    power = {"misclassification": 0, "absolute_error": 1, "squared_error": 2}[loss]
    return ((actual != predicted) * np.abs(actual - predicted) ** power).mean(axis=1)


def predict_nodes(tree, loss):
    return tree.value.argmax(axis=2) if loss == "misclassification" else tree.value[:, :, 0]


def node_losses(loss, tree, nodes, actual):
    """What each row loses if its node answers for it. `actual` is [row, output]."""
    nodes = np.broadcast_to(nodes, len(actual))
    if loss not in ("brier", "log_loss"):
        return row_losses(loss, actual, predict_nodes(tree, loss)[nodes])
    shares, is_actual = tree.value[nodes], actual[:, :, None] == np.arange(tree.value.shape[2])
    if loss == "brier":
        return np.square(shares - is_actual).sum(axis=2).mean(axis=1)
    sizes = tree.n_node_samples[nodes, None, None]
    smoothed = (sizes * shares + tree.value[0]) / (sizes + 1)
    return -np.log((smoothed * is_actual).sum(axis=2)).mean(axis=1)


def children_of(tree):
    return [[] if pair[0] < 0 else pair for pair in zip(tree.children_left, tree.children_right, strict=True)]


def costs_of(tree):
    return tree.impurity * tree.weighted_n_node_samples / tree.weighted_n_node_samples[0]


def all_subtrees(children, node=0):
    """Every pruning, as the tuple of its leaves."""
    found = [(node,)]
    if children[node]:
        choices = itertools.product(*(all_subtrees(children, child) for child in children[node]))
        found += [sum(choice, ()) for choice in choices]
    return found


def leaves_under(children, is_split, node=0):
    if not (children[node] and is_split[node]):
        return (node,)
    return sum((leaves_under(children, is_split, child) for child in children[node]), ())


def smallest_best(subtrees, score):
    least = min(map(score, subtrees))
    return min((leaves for leaves in subtrees if score(leaves) <= least + 1e-11), key=len)


def weakest_links(children, costs):
    """The textbook loop, as (alpha, cost, leaves) for each step. It is exact if the costs are fractions."""
    is_split = [bool(below) for below in children]
    steps, alpha = [], 0
    while True:
        leaves = leaves_under(children, is_split)
        steps.append((alpha, sum(costs[leaf] for leaf in leaves), leaves))
        alpha, weakest, stack = math.inf, None, [0]
        while stack:
            if is_split[node := stack.pop()]:
                below = leaves_under(children, is_split, node)
                strength = (costs[node] - sum(costs[leaf] for leaf in below)) / (len(below) - 1)
                if strength < alpha:
                    alpha, weakest = strength, node
                stack += reversed(children[node])
        if weakest is None:
            return steps
        is_split[weakest] = False


def multiway_tree(rng, n_splits):
    """Children lists, parents and whole-number costs with many ties, for nodes of two to four children."""
    children, parents, stack = [], [], [(-1, n_splits)]
    while stack:
        parent, size = stack.pop()
        if parent >= 0:
            children[parent].append(len(parents))
        if size:
            n_children = rng.integers(2, 5)
            stack += [
                (len(parents), part) for part in rng.multinomial(size - 1, [1 / n_children] * n_children)
            ]
        children.append([])
        parents.append(parent)
    costs = rng.integers(0, 4, len(parents))
    for node in range(len(parents) - 1, 0, -1):
        costs[parents[node]] += costs[node]
    return children, np.array(parents), costs.astype(float)


def assert_pruning_of(pruned, tree):
    """Walk both trees together, check every array, and return the leaves by their numbers in `tree`."""
    stack, leaves, n_seen, deepest = [(0, 0, 0)], [], 0, 0
    while stack:
        node, origin, depth = stack.pop()
        assert node == n_seen
        n_seen, deepest = n_seen + 1, max(deepest, depth)
        for name in ("n_node_samples", "weighted_n_node_samples", "impurity", "value"):
            assert np.array_equal(getattr(pruned, name)[node], getattr(tree, name)[origin])
        ours, theirs = (
            one.levels[one.level_offsets[at] : one.level_offsets[at + 1]].tolist()
            for one, at in ((pruned, node), (tree, origin))
        )
        assert ours == theirs
        split = [pruned.feature[node], pruned.threshold[node], pruned.missing_go_to_left[node]]
        if pruned.children_left[node] < 0:
            assert [pruned.children_left[node], pruned.children_right[node], *split] == [-1, -1, -2, -2, 0]
            leaves.append(origin)
            continue
        expected = [tree.feature[origin], tree.threshold[origin], tree.missing_go_to_left[origin]]
        assert np.array_equal(split, expected, equal_nan=True)
        stack.append((pruned.children_right[node], tree.children_right[origin], depth + 1))
        stack.append((pruned.children_left[node], tree.children_left[origin], depth + 1))
    assert (n_seen, deepest) == (pruned.node_count, pruned.max_depth)
    assert (len(pruned.level_offsets), pruned.level_offsets[-1]) == (n_seen + 1, len(pruned.levels))
    for name, array in vars(pruned).items():
        if isinstance(array, np.ndarray) and not name.startswith("_"):
            assert array.dtype == getattr(tree, name).dtype
    return tuple(leaves)
