"""What the tests of both kinds of contribution share."""

import itertools
import math

import numpy as np

from fasttree._tree.splits import list_branches


def listed(outputs):
    return outputs if isinstance(outputs, list) else [outputs]


def choose_children(tree, node, x):
    """Each child that a value goes to, with its share."""
    branches = list_branches(tree, node)
    for child, lower, upper, levels, *_ in branches:
        is_above = not x <= lower and not np.isnan(x)
        if x in levels or ((is_above or x <= upper) if lower > upper else (is_above and x <= upper)):
            return [(child, 1)]
    if tree.unmatched == "blend":
        weights = {branch.child: tree.weighted_n_node_samples[branch.child] for branch in branches}
        return [(child, weight / sum(weights.values())) for child, weight in weights.items()]
    if tree.unmatched == "stop" and not np.isnan(x):
        return []
    return [(branch.child, 1) for branch in branches if branch.takes_missing]


def expect_for_subsets(tree, row, is_known):
    """[subset, output, class]: the mean answer if only some columns are known."""
    reach, expected = {0: np.ones(len(is_known))}, np.zeros((len(is_known), *tree.value.shape[1:]))
    for node in range(tree.node_count):
        here = reach.pop(node)
        if tree.is_leaf[node]:
            expected += here[:, None, None] * tree.value[node]
            continue
        children, known = tree.children(node), is_known[:, tree.feature[node]]
        taken = dict(choose_children(tree, node, row[tree.feature[node]]))
        weights = tree.weighted_n_node_samples[children]
        for child, share in zip(children, weights / weights.sum(), strict=True):
            reach[child] = here * np.where(known, taken.get(child, 0), share)
        if not taken:
            expected += (here * known)[:, None, None] * tree.value[node]
    return expected


def brute_force(trees, row):
    """The baseline, and Shapley's own sum over all subsets."""
    n = len(row)
    is_known = np.array(list(itertools.product([False, True], repeat=n)))[:, ::-1]
    worth = np.mean([expect_for_subsets(tree, row, is_known) for tree in trees], axis=0)
    values = np.zeros((n, *worth.shape[1:]))
    for column in range(n):
        without = np.flatnonzero(~is_known[:, column])
        weights = [1 / (n * math.comb(n - 1, size)) for size in is_known[without].sum(axis=1)]
        values[column] = np.tensordot(weights, worth[without + 2**column] - worth[without], 1)
    return worth[0], values
