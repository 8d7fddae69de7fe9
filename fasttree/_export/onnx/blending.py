"""A C4.5 tree as arithmetic on matrices, since TreeEnsemble sends a row down one branch only."""

import numpy as np

from fasttree._export.onnx.graph import FIRST_LEVEL, Graph
from fasttree._tree.tree import CLASS_TIE, Tree


def add_blending_tree(graph: Graph, matrix: str, tree: Tree) -> str:
    """[row, class]. Level by level, it finds each row's share in every node."""
    assert tree.branches is not None
    parents, weights, depths = tree.parent, tree.weighted_n_node_samples, tree.compute_node_depths()
    sibling_weights = np.bincount(parents[1:], weights[1:])
    # Both ends are included. A categorical split has a branch for every level, which takes that one alone.
    lower, highs = tree.branches.lower, tree.branches.upper.copy()
    with np.errstate(over="ignore"):
        lows = np.where(np.isnan(lower), -np.inf, np.nextafter(lower, np.inf))
    by_level = np.flatnonzero(np.diff(tree.level_offsets))
    lows[by_level] = highs[by_level] = tree.levels + FIRST_LEVEL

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
        blend = graph.constant(weights[nodes] / sibling_weights[parents[nodes]])
        shares = graph.apply("Where", graph.apply("IsNaN", x), blend, graph.cast(is_taken, np.float64))
        if reached:
            shares = graph.apply(
                "Mul", shares, graph.take_columns(reached, above.searchsorted(parents[nodes]))
            )
        if len(leaves := np.flatnonzero(tree.children_left[nodes] < 0)):
            values = graph.constant(tree.value[nodes[leaves], 0])
            part = graph.apply("MatMul", graph.take_columns(shares, leaves), values)
            total = graph.apply("Add", total, part) if total else part
        reached, above = shares, nodes
    return total


def choose_in_order(graph: Graph, shares: str, order: list[int]) -> str:
    """Each row's class number, where a class must beat those before it by `CLASS_TIE`."""
    best, record, tie = graph.constant(order[0], np.int64), graph.constant(0.0), graph.constant(CLASS_TIE)
    for number in order:
        share = graph.take_columns(shares, number)
        is_better = graph.apply("Greater", graph.apply("Sub", share, record), tie)
        best = graph.apply("Where", is_better, graph.constant(number, np.int64), best)
        record = graph.apply("Where", is_better, share, record)
    return best
