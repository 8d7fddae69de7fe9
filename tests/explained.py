"""What the tests of both kinds of contribution share."""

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
