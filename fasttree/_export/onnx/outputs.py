"""From the matrix of cells to what `predict` and `predict_proba` give."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._export.onnx.blending import add_blending_tree, choose_in_order
from fasttree._export.onnx.graph import Graph
from fasttree._export.onnx.trees import add_tree
from fasttree._tree.tree import Tree


def add_values(graph: Graph, matrix: str, trees: list[Tree], is_forest: bool) -> str:
    """[row, output and class], by the same arithmetic as the model's own, so that ties fall the same way."""
    if trees[0].unmatched == "blend" and trees[0].node_count > 1:
        return add_blending_tree(graph, matrix, trees[0])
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


def add_classes(graph: Graph, values: str, tree: Tree, classes: list[NDArray[Any]]) -> None:
    for output, own in enumerate(classes):
        suffix, shares = "", values
        if len(classes) > 1:
            suffix, shares = (
                f"_{output}",
                graph.take_columns(values, output * tree.max_n_classes + np.arange(len(own))),
            )
        if tree.class_order is None:
            numbers = graph.apply("ArgMax", shares, axis=1, keepdims=0)
        else:
            numbers = choose_in_order(graph, shares, tree.class_order.tolist())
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
