"""A tree as nested if/else."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._estimators.base import BaseDecisionTree
from fasttree._export.conditions import describe_split
from fasttree._export.gaps import Gapless, find_gapless
from fasttree._export.names import Names
from fasttree._export.outcomes import Outcomes, read_outcomes
from fasttree._export.subject import as_model, check_count, read_labels, read_tree
from fasttree._export.values import count_decimals, round_number, show_outputs, show_text
from fasttree._phrases import counted
from fasttree._tree.tree import Tree

# In a deeper tree, a two-way split's larger branch goes on as `elif`. Nested, a chain would fill the square
# of its depth with spaces.
MAX_NESTED_DEPTH = 100
UNMATCHED_NOTES = {
    "stop": "A row that meets none of a split's conditions gets the class shares of all that split's rows.",
    "blend": "A row that meets none of a split's conditions takes all its branches, by their weights.",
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
    focus: Any = None,
    max_categories: int | None = None,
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
    focus : one of `classes_`, optional
        Show this class's probability in every leaf, in place of the predicted class's.
    max_categories : int, optional
        Fold a longer list of categories to its first few and a count.
    """
    model = as_model(model)
    tree = read_tree(model, "export_text")
    max_depth = tree.max_depth if max_depth is None else max_depth
    for name, number in {"max_depth": max_depth, "spacing": spacing, "decimals": decimals}.items():
        check_count(name, number)
    if max_categories is not None:
        check_count("max_categories", max_categories)
    names, types, classes = read_labels(model, feature_names, class_names)
    outcomes, gapless = read_outcomes(model, focus), find_gapless(tree, model._schema)
    chosen = tree._decide(outcomes.decision.costs)
    is_chained = min(max_depth, tree.max_depth) > MAX_NESTED_DEPTH and tree.unmatched == "missing"
    if is_chained:  # The rule for missing values speaks of branches in their own order.
        gapless = Gapless(frozenset(), [])

    lines = []
    # A node, its depth, its indent and its heading. One without a heading is the root, or continues a chain.
    stack: list[tuple[int, int, int, str | None]] = [(0, 0, 0, None)]
    while stack:
        node, depth, indent, heading = stack.pop()
        if heading is not None:
            lines.append(" " * (indent - spacing) + heading)
        if not tree.is_leaf[node] and depth < max_depth:
            described = describe_split(tree, node, names, types, gapless.columns, max_categories)
            larger = max(described, key=tree._subtree_sizes.__getitem__)
            goes_on = (
                is_chained and len(described) == 2 and depth + 1 < max_depth and not tree.is_leaf[larger]
            )
            if goes_on:
                del described[larger]
                stack.append((larger, depth + 1, indent, None))
            children, conditions = zip(*described.items(), strict=True)
            first = "elif" if node and heading is None else "if"
            headings = [f"{'elif' if i else first} {condition}:" for i, condition in enumerate(conditions)]
            if tree.unmatched == "missing" and not goes_on:
                headings[-1] = f"else:  # {conditions[-1]}"
            branches = zip(children, headings, strict=True)
            stack += [(child, depth + 1, indent + spacing, text) for child, text in branches][::-1]
        else:
            text = _describe_node(tree, node, chosen[node], classes, outcomes, decimals, show_weights)
            lines.append(" " * indent + text)
    notes = outcomes.list_notes(classes)
    if len(lines) > 1:
        notes += gapless.notes + ([UNMATCHED_NOTES[tree.unmatched]] if tree.unmatched != "missing" else [])
    return "\n".join([*lines, *(f"# {note}" for note in notes)]) + "\n"


def _show_probability(share: float) -> str:
    return f"{share:.{count_decimals(share)}f}"


def _describe_node(
    tree: Tree,
    node: int,
    chosen: NDArray[np.intp],
    classes: list[list[str]] | None,
    outcomes: Outcomes,
    decimals: int,
    show_weights: bool,
) -> str:
    rounded = partial(round_number, decimals=decimals)
    value, weight, n_rows = tree.value[node], tree.weighted_n_node_samples[node], tree.n_node_samples[node]
    facts = [counted(n_rows, "row")]
    if tree._has_weights:
        facts.append(f"weight {rounded(weight)}")
    if classes is None:
        outcome = f"value = {show_outputs(map(rounded, value[:, 0]))}"
    else:
        outputs = list(zip(classes, value, strict=True))
        labels = (names[number] for names, number in zip(classes, chosen, strict=True))
        outcome = f"class = {show_outputs(map(show_text, labels))}"
        if (focus := outcomes.focus) is None:
            shown = (_show_probability(shares[number]) for shares, number in zip(value, chosen, strict=True))
            facts.append(f"{outcomes.qualify('probability')} {show_outputs(shown)}")
        else:
            facts.append(
                f"{outcomes.name_probability(classes[0][focus])}: {_show_probability(value[0, focus])}"
            )
        if show_weights:
            lists = (", ".join(map(rounded, shares[: len(names)] * weight)) for names, shares in outputs)
            facts.append(f"weights {show_outputs(f'[{weights}]' for weights in lists)}")
    if tree.is_leaf[node]:
        return f"{outcome}  ({', '.join(facts)})"
    n_leaves = np.count_nonzero(tree.is_leaf[node : tree._last_below(node) + 1])
    return f"... {n_leaves:,} leaves; as one, {outcome}  ({', '.join(facts)})"
