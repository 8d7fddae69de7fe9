"""How good each contender's trees are, and how often two contenders choose the same split."""

import statistics
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._benchmark.contenders import CONTENDERS, GINI, PLAIN_LOG
from fasttree._benchmark.results import Agreement, Quality
from fasttree._data.reading.tables import conform_table
from fasttree._data.schema import Table
from fasttree._fitting.parameters import plan_params
from fasttree._fitting.training import Training
from fasttree._pruning.cross_validation import deal_folds
from fasttree._tree.prediction import look_up
from fasttree._tree.tree import Tree

# Each node costs every contender a pass over the table. This many put a share within seven points.
MAX_COMPARED_NODES = 200


def judge_trees(X: Any, training: Training, n_folds: int, seed: int) -> dict[str, Quality]:
    """All contenders share the bins of `training`, which are made without the labels, and the same folds."""
    table, labels = conform_table(X, training.table.schema, "compare_criteria"), training.target.values[:, 0]
    folds = list(deal_folds(n_folds, training.target, np.ones(table.n_rows, np.bool_), seed))
    trainings = {name: _retarget(training, criterion=name) for name in CONTENDERS}
    trees = {name: trainings[name].grow() for name in CONTENDERS}
    as_gini, as_plain_log = (_agree_with(trees[name], training, table, seed) for name in (GINI, PLAIN_LOG))

    qualities = {}
    for name, tree in trees.items():
        accuracies = []
        for fold in folds:
            fold_tree = trainings[name].grow(fold.train)
            predicted = look_up(fold_tree, table, fold_tree._majority[:, 0], training.parameters.n_jobs)
            accuracies.append(float(np.mean((predicted == labels)[fold.test])))
        qualities[name] = Quality(
            statistics.mean(accuracies),
            statistics.stdev(accuracies),
            tuple(accuracies),
            tree.n_leaves,
            int(tree.max_depth),
            as_gini[name],
            as_plain_log[name],
        )
    return qualities


def _retarget(training: Training, **changes: Any) -> Training:
    parameters = training.parameters._replace(**changes)
    return replace(training, params_for=plan_params(parameters, training.table, training.target))


def _agree_with(tree: Tree, training: Training, table: Table, seed: int) -> dict[str, Agreement]:
    """Give each contender the rows of this tree's nodes, since two trees part at their first difference."""
    stumps = {name: _retarget(training, criterion=name, max_depth=1) for name in CONTENDERS}
    n_same, n_nodes = dict.fromkeys(CONTENDERS, 0), 0
    for node, rows in _sample_nodes(tree, look_up(tree, table, None, training.parameters.n_jobs), seed):
        n_nodes += 1
        for name, stump in stumps.items():
            n_same[name] += _test_at(stump.grow(rows), 0) == _test_at(tree, node)
    return {name: Agreement(n_same[name], n_nodes) for name in CONTENDERS}


def _sample_nodes(
    tree: Tree, leaves: NDArray[np.int64], seed: int
) -> Iterator[tuple[int, NDArray[np.bool_]]]:
    splits = np.random.RandomState(seed).permutation(np.flatnonzero(tree.children_left >= 0))
    for node in splits[:MAX_COMPARED_NODES].tolist():
        yield node, (node <= leaves) & (leaves <= tree._last_below(node))


def _test_at(tree: Tree, node: int) -> tuple[Any, ...]:
    offsets = tree.level_offsets
    return (
        int(tree.feature[node]),
        tree.threshold[node].tobytes(),  # A split of categories has NaN, which does not equal itself.
        bool(tree.missing_go_to_left[node]),
        [tree.levels[offsets[child] : offsets[child + 1]].tolist() for child in tree.children(node)],
    )
