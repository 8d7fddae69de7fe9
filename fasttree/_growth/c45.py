"""From a binned table and class labels to a C4.5 tree."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import BinnedTable, split_coarse_bins
from fasttree._data.schema import Schema
from fasttree._growth.cancellation import CancelToken
from fasttree._growth.descent import descend
from fasttree._growth.grower import open_problem
from fasttree._growth.params import GrowthParams
from fasttree._growth.targets import Targets
from fasttree._kernels.c45.worker import TOLERANCE, C45Worker, LinkedHandle, LinkedTree
from fasttree._pruning.c45 import CostWeights, PruningRule
from fasttree._threads import count_threads, share_step
from fasttree._tree.assembly import read_logs
from fasttree._tree.tree import Tree

# A category with this many declared values for each row is left out of the average gain.
MANY_VALUES_PER_ROW = 0.3
J48_MIN_GAP = 1e-5
# A histogram passes to the largest child. Each thread keeps about one alive for each halving of its rows.
MAX_HISTOGRAM_BYTES = 1 << 24
MAX_STORED_CODES = 1 << 13
MIN_STORED_ROWS = 64
# Subtrees are cut this fine, so that no thread is left with the last large piece.
SUBTREES_PER_THREAD = 16
# A child with fewer cells than this is finished sooner than it is handed to another thread.
MIN_TASK_CELLS = 1 << 11


class Settings(NamedTuple):
    min_cases: float
    min_gap: float
    pruning: PruningRule
    costs: CostWeights | None
    n_declared_classes: int
    class_order: NDArray[np.intp]  # The class numbers, in declared order.

    @property
    def follows_j48(self) -> bool:
        """J48's gap asks for J48's tree, and so for its other limits that ignore the size of the table."""
        return self.min_gap == J48_MIN_GAP


class Features(NamedTuple):
    """How each feature branches. The kernel's `C45Data` gives the layout."""

    n_branches: NDArray[np.int64]
    first_codes: NDArray[np.int64]
    branch_of: NDArray[np.uint32]
    is_averaged: NDArray[np.bool_]


@dataclass(slots=True)
class _Task:
    node: LinkedHandle
    parent: "_Task | None"
    # Counts down as its children finish. Popping is atomic, so only one thread gets the 0 and closes it.
    countdown: list[int]

    @property
    def n_rows(self) -> int:
        return self.node.n_rows


def grow_c45(
    table: BinnedTable,
    declared: Schema,
    labels: NDArray[np.int32],
    weights: NDArray[np.float64] | None,
    params: GrowthParams,
    settings: Settings,
    n_jobs: int | None,
) -> tuple[Tree, list[int]]:
    """The tree, and the features that won a split before it was pruned.

    The tree numbers categories as `declared` does. Rows of weight 0 stay in, and `params` play no part.
    """
    if weights is not None and ((weights := count_cases(weights)) == 1).all():
        weights = None  # Counting is faster than weighing.
    order, targets = settings.class_order, _order_targets(labels, weights, settings)
    problem = open_problem(split_coarse_bins(table, n_jobs), targets, params, MAX_STORED_CODES)
    if 0 < problem.histogram_bytes <= MAX_HISTOGRAM_BYTES:
        problem.store_histograms(MIN_STORED_ROWS)
    linked, token = LinkedTree(problem, settings, _describe_features(table, declared)), CancelToken()
    n_threads = count_threads(n_jobs, table.n_rows * len(declared.types))
    workers = [C45Worker(linked, token, n_threads) for _ in range(n_threads)]
    _build(linked.root(), workers, token, len(declared.types))
    winners = np.flatnonzero(np.any([worker.has_won for worker in workers], axis=0)).tolist()
    tree = read_logs(
        [workers[0].log_tree()], (), declared, np.array([len(order)], np.intp), False, "blend", order
    )
    return _summarise_nodes(tree, order), winners


def list_candidates(
    table: BinnedTable,
    declared: Schema,
    labels: NDArray[np.int32],
    weights: NDArray[np.float64],
    params: GrowthParams,
    settings: Settings,
) -> dict[int, dict[str, Any]]:
    """What each feature offers the rows whose weight, in cases, is not NaN. The table has no coarse bins."""
    targets = _order_targets(labels, weights, settings)._replace(repeats=np.isfinite(weights).view(np.uint8))
    linked = LinkedTree(
        open_problem(table, targets, params, 0), settings, _describe_features(table, declared)
    )
    return C45Worker(linked, CancelToken(), 1).list_candidates()


def _order_targets(
    labels: NDArray[np.int32], weights: NDArray[np.float64] | None, settings: Settings
) -> Targets:
    order = settings.class_order
    return Targets(order.argsort().astype(np.int32).take(labels), len(order), weights)


def _build(root: LinkedHandle, workers: list[C45Worker], token: CancelToken, n_features: int) -> None:
    """A node is opened on the way down, and closed once its children are. It depends only on its rows."""
    n_threads = len(workers)
    if n_threads == 1:
        workers[0].finish(root)
        return
    subtree_rows = root.n_rows // (SUBTREES_PER_THREAD * n_threads)
    min_task_rows = max(MIN_TASK_CELLS // n_features, 1)

    def team(n_tasks: int) -> None:
        share_step(workers, n_tasks, token.cancel)

    def advance(thread: int | None, task: _Task) -> list[_Task]:
        worker = workers[thread or 0]
        if task.n_rows <= subtree_rows:
            worker.finish(task.node)
        elif children := worker.open(task.node, min_task_rows, team if thread is None else None):
            task.countdown = list(range(len(children)))
            return [_Task(child, task, []) for child in children]
        elif worker.close(task.node):
            return [task]
        while task.parent is not None and task.parent.countdown.pop() == 0:
            task = task.parent
            if worker.close(task.node):
                return [task]
        return []

    top = _Task(root, None, [])
    descend(top, advance, lambda task: task.n_rows * n_threads > root.n_rows, token.cancel, n_threads)


def count_cases(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """Weights that average less than 1, as boosting's do, cannot be counts. They are scaled to average 1."""
    n_weighted = np.count_nonzero(weights)
    if weights.sum() >= n_weighted:
        return weights
    ratios: NDArray[np.float64] = weights / weights.max()  # So that equal weights become exactly 1.
    return ratios * (n_weighted / float(ratios.sum()))


def list_declared_codes(table: BinnedTable, declared: Schema, feature: int) -> list[int]:
    """For each category that the table holds, its place among those that were declared."""
    return [declared.types[feature].category_indices[name] for name in table.schema.types[feature].levels]


def _describe_features(table: BinnedTable, declared: Schema) -> Features:
    n_features = len(declared.types)
    n_branches, first_codes = np.full(n_features, 2, np.int64), np.zeros(n_features, np.int64)
    branch_of: list[int] = []
    is_many_valued = np.zeros(n_features, np.bool_)
    for feature in declared.non_numeric_columns:
        column = declared.types[feature]
        if column.is_nominal:
            n_branches[feature], first_codes[feature] = len(column.levels), len(branch_of)
            branch_of += list_declared_codes(table, declared, feature)
            branch_of.append(len(column.levels))
            is_many_valued[feature] = MANY_VALUES_PER_ROW * table.n_rows - len(column.levels) <= TOLERANCE
    return Features(
        n_branches, first_codes, np.array(branch_of, np.uint32), ~is_many_valued | is_many_valued.all()
    )


def _summarise_nodes(tree: Tree, class_order: NDArray[np.intp]) -> Tree:
    """The logged values are class weights, in declared order. An empty leaf answers as its parent does."""
    class_weights, nodes = tree.value[:, 0], np.arange(tree.node_count)
    weights = class_weights.sum(axis=1)
    is_filled = (weights >= TOLERANCE) | (nodes == 0)
    answering = np.where(is_filled, nodes, tree.parent)
    shares = class_weights[answering][:, class_order.argsort()] / weights[answering, None]
    entropies = 0.0 - (shares * np.log2(shares, out=np.zeros_like(shares), where=shares > 0)).sum(axis=1)
    return replace(
        tree,
        n_node_samples=tree.n_node_samples * is_filled,
        weighted_n_node_samples=weights * is_filled,
        impurity=entropies * is_filled,
        value=np.ascontiguousarray(shares)[:, None, :],
    )
