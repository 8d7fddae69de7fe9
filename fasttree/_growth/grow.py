"""From a binned table and a target to a Tree."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import BinnedTable
from fasttree._data.schema import Schema
from fasttree._data.targets import Target
from fasttree._growth.best_first import grow_best_first
from fasttree._growth.cancellation import CancelToken
from fasttree._growth.depth_first import grow_depth_first
from fasttree._growth.grower import Grower
from fasttree._growth.lookahead.plan import look_ahead
from fasttree._growth.params import GrowthParams
from fasttree._growth.targets import encode_targets
from fasttree._kernels.criteria.custom import add_up_subtrees
from fasttree._kernels.grow.records import Log
from fasttree._pruning.path import find_total_cost
from fasttree._tree.assembly import read_logs
from fasttree._tree.tree import Tree, Unmatched


def grow_tree(
    table: BinnedTable,
    target: Target,
    weights: NDArray[Any] | None,
    params: GrowthParams,
    seed: int,
    n_jobs: int | None,
    token: CancelToken | None = None,
) -> Tree:
    """Rows of weight 0 are left out. Integer weights say how often each row was drawn."""
    targets = encode_targets(target, weights, params)
    grower = Grower(table, targets, params, n_jobs, token)
    logs, undone = fill_logs(grower, params, seed)
    del grower  # Frees the row lists and scratch space before the tree's arrays are made.
    greedy = assemble_tree(logs, undone, table.schema, target, params)
    if not params.lookahead:
        return greedy
    logs = look_ahead(table, targets, params, n_jobs, token)
    tree = assemble_tree(logs, [], table.schema, target, params)
    # Lookahead also weighs right labels and the penalty on categories, and those may not cost impurity.
    return min(tree, greedy, key=find_total_cost)


def fill_logs(grower: Grower, params: GrowthParams, seed: int) -> tuple[list[Log], list[int]]:
    """Grow the tree. Return the threads' logs, and the records of the splits that are to be undone."""
    grower.token.check()
    undone: list[int] = []
    if params.max_leaves is None:
        grow_depth_first(grower, grower.make_root(seed))
    else:
        undone = grow_best_first(grower, grower.make_root(seed), params.max_leaves)
    return [worker.log for worker in grower.workers], undone


def count_values(target: Target, params: GrowthParams) -> NDArray[np.intp]:
    """A tree's `n_classes`."""
    n_outputs = target.values.shape[1] if params.functions is None else params.functions.n_outputs
    return np.array([1] * n_outputs if target.classes is None else list(map(len, target.classes)), np.intp)


def assemble_tree(
    logs: list[Log], undone: list[int], schema: Schema, target: Target, params: GrowthParams
) -> Tree:
    unmatched: Unmatched = "stop" if params.stops_unmatched else "missing"
    tree = read_logs(logs, undone, schema, count_values(target, params), not params.has_branches, unmatched)
    return tree if params.functions is None else _turn_gains_into_impurities(tree)


def _turn_gains_into_impurities(tree: Tree) -> Tree:
    """A node's impurity becomes all that the splits from it down gain, so a split's fall is its gain."""
    gains = np.where(tree.is_leaf, 0, tree.impurity)
    add_up_subtrees(tree.parent, gains)
    with np.errstate(over="ignore"):
        impurity = gains / tree.weighted_n_node_samples
    if not np.isfinite(impurity).all():
        raise ValueError(
            "The Criterion's gains, added up and over their rows' weight, are too large for float64."
        )
    return replace(tree, impurity=impurity)
