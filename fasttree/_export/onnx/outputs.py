"""From the matrix of cells to what `predict` and `predict_proba` give."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._export.onnx.graph import FIRST_CATEGORY, Graph
from fasttree._export.onnx.trees import add_tree
from fasttree._tree.decision import CLASS_TIE, COST_TIE, Decision
from fasttree._tree.tree import Tree


def add_values(graph: Graph, matrix: str, trees: list[Tree], is_forest: bool) -> str:
    """[row, output and class], by the same arithmetic as the model's own, so that ties fall the same way."""
    if trees[0]._blends:
        return _add_blending_tree(graph, matrix, trees[0])
    # Of two classes, a forest adds up only the second.
    skipped = int(is_forest and trees[0].n_classes.tolist() == [2])
    total = ""
    for tree in trees:
        values = add_tree(graph, matrix, tree, tree.value.reshape(tree.node_count, -1)[:, skipped:])
        total = graph.apply("Add", total, values) if total else values
    if not is_forest:
        return total
    n_trees = graph.constant(float(len(trees)))
    if skipped:
        total = graph.apply("Concat", graph.apply("Sub", n_trees, total), total, axis=1)
    return graph.apply("Div", total, n_trees)


def add_numbers(graph: Graph, values: str, n_outputs: int) -> None:
    if n_outputs == 1:
        graph.add_output("prediction", graph.take_columns(values, 0), np.float64, [])
    else:
        graph.add_output("prediction", values, np.float64, [n_outputs])


def add_classes(graph: Graph, values: str, decision: Decision, classes: list[NDArray[Any]]) -> None:
    width, regrets = max(map(len, classes)), decision.regrets
    for output, own in enumerate(classes):
        suffix, shares = "", values
        if len(classes) > 1:
            suffix, shares = (
                f"_{output}",
                graph.take_columns(values, output * width + np.arange(len(own))),
            )
        if regrets is not None:
            numbers = _choose_by_costs(graph, shares, regrets, decision.list_order(width))
        elif decision.order is None:
            numbers = graph.apply("ArgMax", shares, axis=1, keepdims=0)
        else:
            numbers = _choose_in_order(graph, shares, decision.order.tolist())
        labels = _as_tensor(own)
        graph.add_output(
            f"label{suffix}", graph.apply("Gather", graph.constant(labels), numbers), labels.dtype, []
        )
        graph.add_output(f"probabilities{suffix}", shares, np.float64, [len(own)])


def _as_tensor(classes: NDArray[Any]) -> NDArray[Any]:
    """Numbers and booleans keep their type. Anything else becomes text."""
    typed = np.array(classes.tolist()) if classes.dtype == object else classes
    if typed.dtype.kind in "biuf" and typed.tolist() == classes.tolist():
        return typed
    return np.array([str(label) for label in classes], object)


def _add_blending_tree(graph: Graph, matrix: str, tree: Tree) -> str:
    """[row, class]. TreeEnsemble follows one branch only, so this finds each row's share in every node."""
    parents, depths = tree.parent, tree.compute_node_depths()
    # Both ends are included. A categorical split has a branch for every category, which takes that one alone.
    lower, highs = tree.lower, tree.upper.copy()
    with np.errstate(over="ignore"):
        lows = np.where(np.isnan(lower), -np.inf, np.nextafter(lower, np.inf))
    by_category = np.flatnonzero(np.diff(tree.level_offsets))
    lows[by_category] = highs[by_category] = tree.levels + FIRST_CATEGORY

    order = np.argsort(depths, kind="stable")
    above, *layers = np.split(order, np.flatnonzero(np.diff(depths[order])) + 1)
    reached = total = ""
    for nodes in layers:
        x = graph.take_columns(matrix, tree.feature[parents[nodes]])
        is_taken = graph.apply(
            "And",
            graph.apply("GreaterOrEqual", x, graph.constant(lows[nodes])),
            graph.apply("LessOrEqual", x, graph.constant(highs[nodes])),
        )
        blend = graph.constant(tree._branch_shares[nodes])
        shares = graph.apply("Where", graph.apply("IsNaN", x), blend, graph.cast(is_taken, np.float64))
        if reached:
            shares = graph.apply(
                "Mul", shares, graph.take_columns(reached, above.searchsorted(parents[nodes]))
            )
        if len(leaves := np.flatnonzero(tree.is_leaf[nodes])):
            values = graph.constant(tree.value[nodes[leaves], 0])
            part = graph.apply("MatMul", graph.take_columns(shares, leaves), values)
            total = graph.apply("Add", total, part) if total else part
        reached, above = shares, nodes
    return total


def _choose_by_costs(graph: Graph, shares: str, regrets: NDArray[np.float64], order: list[int]) -> str:
    expected = graph.apply("MatMul", shares, graph.constant(regrets[:, order]))
    least = graph.apply("ReduceMin", expected, graph.constant([1], np.int64))
    # With all that are within rounding of the least made equal, ArgMin takes the first.
    levelled = graph.apply("Max", expected, graph.apply("Mul", least, graph.constant(COST_TIE)))
    places = graph.apply("ArgMin", levelled, axis=1, keepdims=0)
    return graph.apply("Gather", graph.constant(order, np.int64), places)


def _choose_in_order(graph: Graph, shares: str, order: list[int]) -> str:
    """Each row's class number, where a class must beat those before it by `CLASS_TIE`."""
    best, record, tie = graph.constant(order[0], np.int64), graph.constant(0.0), graph.constant(CLASS_TIE)
    for number in order:
        share = graph.take_columns(shares, number)
        is_better = graph.apply("Greater", graph.apply("Sub", share, record), tie)
        best = graph.apply("Where", is_better, graph.constant(number, np.int64), best)
        record = graph.apply("Where", is_better, share, record)
    return best
