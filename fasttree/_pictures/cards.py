"""A tree as cards: the one description from which every kind of picture is made."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np

from fasttree._data.schema import ColumnType
from fasttree._export.conditions import describe_split
from fasttree._export.gaps import Gapless, find_gapless
from fasttree._export.names import Names
from fasttree._export.outcomes import read_outcomes
from fasttree._export.partitions import Region, list_regions
from fasttree._export.subject import as_model, check_count, read_labels, read_tree
from fasttree._export.values import show_share
from fasttree._phrases import counted
from fasttree._pictures.colours import BACKGROUND, OUTLINE, read_fill_colors, tint
from fasttree._pictures.predictions import (
    Bar,
    LegendEntry,
    Prediction,
    describe_classes,
    describe_risks,
    describe_values,
)
from fasttree._pictures.text import Line, label_branch, show_name, show_rounded
from fasttree._tree.splits import Branch, list_branches
from fasttree._tree.tree import Tree

# What can be read on one screen.
READABLE_NODES = 40
READABLE_DEPTH = 8
# The most that any picture holds. A page of that many is about 6 MB.
MAX_NODES = 25_000
# In a tree that does not fit, one split's branches may take this part of the room.
SPLIT_SHARE = 1 / 4

MAX_OUTPUTS = 4
MAX_TOOLTIP_LENGTH = 1000
MAX_NAMED_OTHERS = 100  # More than a label could hold.
# Of a leaf and of a ribbon. Where colour stands for an amount, it is stronger.
TINTS, RISK_TINTS = (0.16, 0.38), (0.36, 0.62)
NEW_CATEGORY_NOTE = "A category that training did not see counts as missing."
UNMATCHED_NOTES = {
    "stop": "A value with no branch, missing or new, stops at the split and gets its class shares.",
    "blend": "A value with no branch, missing or new, takes all the split's branches, by their weights.",
}


class Options(TypedDict, total=False):
    """The keyword arguments that every picture of a tree takes."""

    max_depth: int | None
    max_nodes: int | None
    feature_names: Names | None
    class_names: Names | bool | None
    focus: Any
    title: str | None
    label: Literal["all", "root", "none"]
    filled: bool
    fill_colors: Sequence[Any] | Mapping[Any, Any] | None
    rounded: bool
    impurity: bool
    node_ids: bool
    proportion: bool
    precision: int


DEFAULTS: Options = {
    "max_depth": None,
    "max_nodes": None,
    "feature_names": None,
    "class_names": None,
    "focus": None,
    "title": None,
    "label": "all",
    "filled": True,
    "fill_colors": None,
    "rounded": True,
    "impurity": False,
    "node_ids": False,
    "proportion": False,
    "precision": 3,
}


def _read_options(given: Options, caller: str) -> Options:
    for name in given:
        if name not in DEFAULTS:
            raise TypeError(f"{caller}() got an unexpected keyword argument {name!r}")
    options = DEFAULTS | given
    check_count("precision", options["precision"])
    for name, number in (("max_depth", options["max_depth"]), ("max_nodes", options["max_nodes"])):
        if number is not None:
            check_count(name, number)
    if options["label"] not in ("all", "root", "none"):
        raise ValueError(f"label must be 'all', 'root' or 'none', got {options['label']!r}.")
    if isinstance(options["class_names"], bool):  # scikit-learn's switch. Classes are always named here.
        options["class_names"] = None
    return options


class ShownNode(NamedTuple):
    nodes: list[int]  # One, or the small branches of a wide split, which share a card.
    parent: int  # An index among the shown nodes; -1 for the root.
    depth: int
    is_open: bool  # Whether its children are shown.


def _select_nodes(tree: Tree, max_depth: int | None, max_nodes: int | None) -> list[ShownNode]:
    """Whole depths from the top, and a wide split's largest branches. In preorder."""
    if max_nodes is not None and not 1 <= max_nodes <= MAX_NODES:
        raise ValueError(f"max_nodes must be from 1 to {MAX_NODES:,}, got {max_nodes!r}.")
    if max_depth is None and max_nodes is None:
        max_depth, max_nodes = READABLE_DEPTH, READABLE_NODES
    shown = _open_splits(tree, tree.max_depth if max_depth is None else max_depth, max_nodes or MAX_NODES)

    shown_nodes: list[ShownNode] = []
    stack = [([0], -1, 0)]
    while stack:
        nodes, parent, depth = stack.pop()
        children = shown.get(nodes[0], [])
        stack += [(group, len(shown_nodes), depth + 1) for group in reversed(children)]
        shown_nodes.append(ShownNode(nodes, parent, depth, bool(children)))
    return shown_nodes


def _open_splits(tree: Tree, max_depth: int, max_nodes: int) -> dict[int, list[list[int]]]:
    """The children of each split that is opened, grouped by card."""
    max_branches = max_nodes if tree.node_count <= max_nodes else max(2, int(max_nodes * SPLIT_SHARE))
    shown: dict[int, list[list[int]]] = {}
    frontier, room = [0], max_nodes - 1
    for _ in range(min(max_depth, tree.max_depth)):
        opened = {node: _group_children(tree, node, max_branches) for node in frontier}
        room -= sum(map(len, opened.values()))
        if room < 0:
            break
        shown |= opened
        frontier = [group[0] for groups in opened.values() for group in groups if len(group) == 1]
    return shown


def _group_children(tree: Tree, node: int, most: int) -> list[list[int]]:
    children = tree.children(node)
    if len(children) <= most:
        return [[child] for child in children]
    # The branch for missing values is always shown.
    takes_missing, weights = tree.takes_missing, tree.weighted_n_node_samples
    ranked = sorted(children, key=lambda child: (not takes_missing[child], -weights[child]))
    return [*([child] for child in sorted(ranked[: most - 1])), sorted(ranked[most - 1 :])]


class Card(NamedTuple):
    node: int
    parent: int  # An index among the cards; -1 for the root.
    depth: int
    values: list[str]  # Those that lead here from the parent,
    remark: str  # and those among them that have no name.
    rows: list[Line | Bar]
    tooltip: str  # The exact condition and the class shares.
    weight_share: float  # Of the root's weight.
    fill: str
    outline: str
    ribbon: str
    is_truncated: bool  # Whether it stands for nodes that are not shown.


class Content(NamedTuple):
    title: str
    cards: list[Card]  # In preorder.
    legend: list[list[LegendEntry]]  # For each output.
    notes: list[str]
    is_rounded: bool


def describe_tree(model: Any, caller: str, options: Options) -> Content:
    options = _read_options(options, caller)
    model = as_model(model)
    tree = read_tree(model, caller)
    class_names: Any = options["class_names"]
    names, types, classes = read_labels(model, options["feature_names"], class_names)
    shown_nodes = _select_nodes(tree, options["max_depth"], options["max_nodes"])

    values = np.array([_pool_values(tree, shown.nodes) for shown in shown_nodes])[:, :MAX_OUTPUTS]
    outcomes, gapless = read_outcomes(model, options["focus"]), find_gapless(tree, model._schema)
    describe = describe_classes if outcomes.focus is None else describe_risks
    has_fills = options["filled"] and options["fill_colors"] is not None
    fills = {0: read_fill_colors(model, options["fill_colors"])} if has_fills else {}
    outputs = [
        describe_values(values[:, output, 0], options["precision"], fills.get(output))
        if classes is None
        else describe(classes[output], values[:, output], outcomes, fills.get(output))
        for output in range(values.shape[1])
    ]
    maker = _CardMaker(tree, names, types, gapless.columns, options)
    cards = [maker.make(shown, [own[index] for own, _ in outputs]) for index, shown in enumerate(shown_nodes)]
    legend = [entries for _, entries in outputs]
    if len(legend) > 1:
        legend = [[LegendEntry(None, f"Output {i + 1}:"), *own] for i, own in enumerate(legend) if own]
    title = show_name(options["title"]) if options["title"] else ""
    notes = outcomes.list_notes(classes) + _list_notes(tree, shown_nodes, types, gapless)
    return Content(title, cards, legend, [*map(show_name, notes)], options["rounded"])


def _pool_values(tree: Tree, nodes: list[int]) -> Any:
    weights = tree.weighted_n_node_samples[nodes]
    if len(nodes) == 1 or not weights.any():
        return tree.value[nodes[0]]
    return np.tensordot(weights / weights.sum(), tree.value[nodes], 1)


class _CardMaker:
    """Takes the shown nodes in preorder, so that a split labels its branches before their cards are made."""

    def __init__(
        self,
        tree: Tree,
        names: Sequence[str],
        types: Sequence[ColumnType],
        gapless: frozenset[int],
        options: Options,
    ) -> None:
        self.tree, self.names, self.types, self.options = tree, names, types, options
        self.gapless = gapless
        self.leaves_before = np.append(0, np.cumsum(tree.children_left < 0))
        self.branches: dict[int, tuple[list[str], str, str]] = {}
        # By node and column, the categories that the splits above let through.
        self.reachable: dict[int, dict[int, Region]] = {}

    def make(self, shown: ShownNode, predictions: list[Prediction]) -> Card:
        tree, node = self.tree, shown.nodes[0]
        is_group = len(shown.nodes) > 1
        is_leaf = not is_group and tree.children_left[node] < 0
        is_truncated = not (is_leaf or shown.is_open)
        if shown.is_open:
            self._label_branches(node)
        values, remark, condition = self.branches.get(node, ([], "", "All rows"))
        if is_group:
            condition = remark = counted(len(shown.nodes), "more branch", "more branches")
            values = []

        n_rows = int(tree.n_node_samples[shown.nodes].sum())
        weight = tree.weighted_n_node_samples[shown.nodes].sum()
        heading = show_name(self.names[tree.feature[node]]) if shown.is_open else None
        is_named = self.options["label"] == "all" or (self.options["label"] == "root" and not shown.depth)
        size = self._show_size(n_rows, is_named)
        rows, has_focus = _arrange(heading, predictions, size, is_named), self.options["focus"] is not None
        # C4.5 has a branch for every category, even one that no training row took.
        if not n_rows:
            decided = f"{predictions[0].detail}, " if has_focus else ""
            rows[2] = Line(f"{size} · {decided}as its parent", "fact")
        for name, fact in self._list_facts(shown, n_rows, weight).items():
            rows.append(Line(f"{name} " * is_named + fact, "fact"))
        if is_truncated:
            n_leaves = sum(map(self._count_leaves, shown.nodes))
            rows.append(Line(f"{counted(n_leaves, 'leaf', 'leaves')} not shown", "remark"))
        tooltip = [condition, self._show_size(n_rows, True), *(own.tooltip for own in predictions)]
        if heading:
            tooltip.append(f"Splits on {heading}")

        colour = predictions[0].colour if self.options["filled"] and tree.n_outputs == 1 else OUTLINE
        leaf_tint, ribbon_tint = RISK_TINTS if has_focus else TINTS
        return Card(
            node,
            shown.parent,
            shown.depth,
            values,
            remark,
            rows,
            "\n".join(text[:MAX_TOOLTIP_LENGTH] + "…" * (len(text) > MAX_TOOLTIP_LENGTH) for text in tooltip),
            weight_share=float(weight / tree.weighted_n_node_samples[0]),
            fill=tint(colour, leaf_tint) if is_leaf or (is_truncated and has_focus) else BACKGROUND,
            outline=OUTLINE if shown.is_open else colour,
            ribbon=tint(colour, ribbon_tint) if colour != OUTLINE else OUTLINE,
            is_truncated=is_truncated,
        )

    def _label_branches(self, node: int) -> None:
        """A tree lists only one side of a split of categories. The other has all the rest that reach it."""
        tree, index = self.tree, int(self.tree.feature[node])
        column, above = self.types[index], self.reachable.pop(node, {})
        conditions = describe_split(tree, node, self.names, self.types, self.gapless)
        regions = list_regions(tree, node, self.types) if column.is_nominal else {}
        for branch in list_branches(tree, node):
            self.reachable[branch.child], n_unnamed = above, 0
            if (region := regions.get(branch.child)) is not None:
                region = region.intersect(above[index]) if index in above else region
                self.reachable[branch.child] = above | {index: region}
                if branch.takes_other_categories:
                    branch, n_unnamed = _name_others(branch, region, len(column.levels), len(regions) == 2)
            if index in self.gapless:
                branch = branch._replace(takes_missing=False)
            values, remark = label_branch(branch, n_unnamed, column, self.options["precision"])
            self.branches[branch.child] = values, remark, show_name(conditions[branch.child])

    def _show_size(self, n_rows: int, is_named: bool) -> str:
        if self.options["proportion"]:
            return show_share(n_rows / self.tree.n_node_samples[0]) + " of rows" * is_named
        return counted(n_rows, "row") if is_named else f"{n_rows:,}"

    def _list_facts(self, shown: ShownNode, n_rows: int, weight: float) -> dict[str, str]:
        facts, node, precision = {}, shown.nodes[0], self.options["precision"]
        if not math.isclose(weight, n_rows):
            facts["weight"] = show_rounded(weight, precision)
        if self.options["impurity"] and len(shown.nodes) == 1:
            facts["impurity"] = show_rounded(self.tree.impurity[node], precision)
        if self.options["node_ids"] and len(shown.nodes) == 1:
            facts["node"] = str(node)
        return facts

    def _count_leaves(self, node: int) -> int:
        return int(self.leaves_before[self.tree._last_below(node) + 1] - self.leaves_before[node])


def _name_others(branch: Branch, region: Region, n_categories: int, is_two_way: bool) -> tuple[Branch, int]:
    """The branch with the names of the categories that it takes, and the number that stay unnamed."""
    n_taken = n_categories - len(region.categories) if region.is_inverted else len(region.categories)
    # A branch of its own category, or of missing values, is only a default for those that no row brought.
    if branch.categories or not is_two_way or n_taken > MAX_NAMED_OTHERS:
        return branch, max(n_taken - len(branch.categories), 0)
    taken = set(range(n_categories)) - region.categories if region.is_inverted else region.categories
    return branch._replace(categories=tuple(sorted(taken))), 0


def _list_notes(
    tree: Tree, shown_nodes: list[ShownNode], types: Sequence[ColumnType], gapless: Gapless
) -> list[str]:
    notes = []
    n_shown = sum(len(shown.nodes) == 1 for shown in shown_nodes)
    if n_shown < tree.node_count:
        depth = max(shown.depth for shown in shown_nodes)
        notes.append(
            f"Showing {n_shown:,} of {tree.node_count:,} nodes, to depth {depth:,} of {tree.max_depth:,}."
            " A dashed card sums up what is left out."
        )
    if tree.n_outputs > MAX_OUTPUTS:
        notes.append(f"Showing the first {MAX_OUTPUTS} of {tree.n_outputs:,} outputs.")
    tested = {int(tree.feature[shown.nodes[0]]) for shown in shown_nodes if shown.is_open}
    if tested and tree.unmatched in UNMATCHED_NOTES:
        return [*notes, *gapless.notes, UNMATCHED_NOTES[tree.unmatched]]
    if tested & gapless.columns:
        notes += gapless.notes
    return notes + [NEW_CATEGORY_NOTE] * any(types[column].kind == "category" for column in tested)


def _arrange(
    column: str | None, predictions: list[Prediction], size: str, is_named: bool
) -> list[Line | Bar]:
    """A split is headed by its column, and any other card by its prediction."""
    if len(predictions) == 1:
        heading, detail, summary, _, bar, _ = predictions[0]
        if column is not None:
            heading, detail = column, "value " * (is_named and not detail) + summary
        return [Line(heading, "heading"), bar, Line(f"{size} · {detail}" if detail else size, "fact")]
    rows: list[Line | Bar] = [] if column is None else [Line(column, "heading")]
    for prediction in predictions:
        rows += [Line(prediction.summary, "plain"), prediction.bar]
    return [*rows, Line(size, "fact")]
