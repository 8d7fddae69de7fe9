"""A tree as nested if/else."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from fasttree._estimators.base import BaseDecisionTree
from fasttree._export.conditions import describe_split, show_number, show_text
from fasttree._tree.tree import Tree


def export_text(
    model: BaseDecisionTree,
    *,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[str] | None = None,
    max_depth: int | None = None,
    spacing: int = 4,
    decimals: int = 4,
    show_weights: bool = False,
) -> str:
    """The tree as nested if/else, with its columns' names and levels and the way that missing values go.

    Parameters
    ----------
    model : a fitted tree
    feature_names, class_names : sequence of str, optional
        Names to show in place of the model's own.
    max_depth : int, optional
        The most levels of splits to show. A subtree below them becomes one line.
    spacing : int
        Spaces of indent per level.
    decimals : int
        Decimal places for means and weights; a number below 1 gets as many significant digits. Thresholds
        are never rounded, so that the text says what `predict` does.
    show_weights : bool
        Also show each class's weight in a leaf.
    """
    if not isinstance(model, BaseDecisionTree):
        raise TypeError(
            f"export_text takes a fasttree tree, not {type(model).__module__}.{type(model).__name__}."
        )
    tree, schema = model._fitted_tree(), model._schema
    max_depth = tree.max_depth if max_depth is None else max_depth
    for name, number in {"max_depth": max_depth, "spacing": spacing, "decimals": decimals}.items():
        if not isinstance(number, Integral) or number < 0:
            raise ValueError(f"{name} must be an integer of at least 0, got {number!r}.")
    names = _choose_names("feature_names", feature_names, [schema.name(j) for j in range(tree.n_features)])
    classes = (
        _choose_names("class_names", class_names, model.classes_) if hasattr(model, "classes_") else None
    )
    is_weighted = not np.array_equal(tree.weighted_n_node_samples, tree.n_node_samples)

    lines = []
    stack: list[tuple[int, int, str | None]] = [(0, 0, None)]
    while stack:
        node, depth, heading = stack.pop()
        if heading is not None:
            lines.append(" " * (spacing * (depth - 1)) + heading)
        if tree.children_left[node] >= 0 and depth < max_depth:
            left, right = describe_split(tree, node, names, schema.types)
            stack.append((tree.children_right[node], depth + 1, f"else:  # {right}"))
            stack.append((tree.children_left[node], depth + 1, f"if {left}:"))
        else:
            lines.append(
                " " * (spacing * depth)
                + _describe_node(tree, node, classes, is_weighted, decimals, show_weights)
            )
    return "\n".join(lines) + "\n"


def _choose_names(parameter: str, given: Sequence[str] | None, own: Any) -> list[str]:
    if given is not None and (isinstance(given, str) or len(given) != len(own)):
        raise ValueError(f"{parameter} must be a list of {len(own)} names.")
    return [str(name) for name in (own if given is None else given)]


def _describe_node(
    tree: Tree, node: int, classes: list[str] | None, is_weighted: bool, decimals: int, show_weights: bool
) -> str:
    def rounded(number: float) -> str:
        return show_number(
            round(float(number), decimals) if abs(number) >= 1 else float(f"{number:.{decimals}g}")
        )

    value, weight, n_rows = tree.value[node, 0], tree.weighted_n_node_samples[node], tree.n_node_samples[node]
    facts = [f"{n_rows:,} row{'s' * int(n_rows != 1)}"]
    if is_weighted:
        facts.append(f"weight {rounded(weight)}")
    if classes is None:
        outcome = f"value = {rounded(value[0])}"
    else:
        outcome = f"class = {show_text(classes[value.argmax()])}"
        facts.append(f"probability {value.max():.3f}")
        if show_weights:
            facts.append(f"weights [{', '.join(map(rounded, value * weight))}]")
    if tree.children_left[node] < 0:
        return f"{outcome}  ({', '.join(facts)})"
    last = node
    while tree.children_right[last] >= 0:
        last = tree.children_right[last]
    return f"... {(last - node) // 2 + 1:,} leaves; as one, {outcome}  ({', '.join(facts)})"
