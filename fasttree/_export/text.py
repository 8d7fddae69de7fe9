"""A tree as nested if/else."""

from functools import partial

import numpy as np

from fasttree._estimators.base import BaseDecisionTree
from fasttree._export.conditions import describe_split
from fasttree._export.names import Names
from fasttree._export.subject import as_model, check_count, read_labels, read_tree
from fasttree._export.values import round_number, show_outputs, show_text
from fasttree._tree.tree import Tree

UNMATCHED_NOTES = {
    "stop": "# A row that meets none of a split's conditions gets the class shares of all that split's rows.",
    "blend": "# A row that meets none of a split's conditions takes all its branches, by their weights.",
}


def export_text(
    model: BaseDecisionTree | Tree,
    *,
    feature_names: Names | None = None,
    class_names: Names | None = None,
    max_depth: int | None = None,
    spacing: int = 4,
    decimals: int = 4,
    show_weights: bool = False,
) -> str:
    """The tree as nested if/else, with its columns' names and categories and the way that missing values go.

    Parameters
    ----------
    model : a fitted tree
    feature_names, class_names : list or dict, optional
        Names to show in place of the model's own. With several outputs, `class_names` has one for each.
    max_depth : int, optional
        The depth to show. A subtree below it becomes one line.
    spacing : int
        Spaces of indent for each step down.
    decimals : int
        Decimal places for means and weights; a number below 1 gets as many significant digits. Thresholds
        are never rounded, so that the text says what `predict` does.
    show_weights : bool
        Also show each class's weight in a leaf.
    """
    model = as_model(model)
    tree = read_tree(model, "export_text")
    max_depth = tree.max_depth if max_depth is None else max_depth
    for name, number in {"max_depth": max_depth, "spacing": spacing, "decimals": decimals}.items():
        check_count(name, number)
    names, types, classes = read_labels(model, feature_names, class_names)
    is_weighted = not np.array_equal(tree.weighted_n_node_samples, tree.n_node_samples)

    lines = []
    stack: list[tuple[int, int, str | None]] = [(0, 0, None)]
    while stack:
        node, depth, heading = stack.pop()
        if heading is not None:
            lines.append(" " * (spacing * (depth - 1)) + heading)
        if not tree.is_leaf[node] and depth < max_depth:
            children, conditions = zip(*describe_split(tree, node, names, types).items(), strict=True)
            headings = [f"{'elif' if i else 'if'} {condition}:" for i, condition in enumerate(conditions)]
            if tree.unmatched == "missing":
                headings[-1] = f"else:  # {conditions[-1]}"
            stack += [(child, depth + 1, text) for child, text in zip(children, headings, strict=True)][::-1]
        else:
            lines.append(
                " " * (spacing * depth)
                + _describe_node(tree, node, classes, is_weighted, decimals, show_weights)
            )
    if len(lines) > 1 and tree.unmatched in UNMATCHED_NOTES:
        lines.append(UNMATCHED_NOTES[tree.unmatched])
    return "\n".join(lines) + "\n"


def _describe_node(
    tree: Tree,
    node: int,
    classes: list[list[str]] | None,
    is_weighted: bool,
    decimals: int,
    show_weights: bool,
) -> str:
    rounded = partial(round_number, decimals=decimals)
    value, weight, n_rows = tree.value[node], tree.weighted_n_node_samples[node], tree.n_node_samples[node]
    facts = [f"{n_rows:,} row{'s' * int(n_rows != 1)}"]
    if is_weighted:
        facts.append(f"weight {rounded(weight)}")
    if classes is None:
        outcome = f"value = {show_outputs(map(rounded, value[:, 0]))}"
    else:
        outputs = list(zip(classes, value, strict=True))
        labels = (names[number] for names, number in zip(classes, tree._majority[node], strict=True))
        outcome = f"class = {show_outputs(map(show_text, labels))}"
        facts.append(f"probability {show_outputs(f'{share:.3f}' for share in value.max(axis=1))}")
        if show_weights:
            lists = (", ".join(map(rounded, shares[: len(names)] * weight)) for names, shares in outputs)
            facts.append(f"weights {show_outputs(f'[{weights}]' for weights in lists)}")
    if tree.is_leaf[node]:
        return f"{outcome}  ({', '.join(facts)})"
    n_leaves = np.count_nonzero(tree.is_leaf[node : tree._last_below(node) + 1])
    return f"... {n_leaves:,} leaves; as one, {outcome}  ({', '.join(facts)})"
