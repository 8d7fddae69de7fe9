"""A tree as cards: the one description from which every kind of picture is made."""

import math
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from fasttree._export.conditions import describe_split
from fasttree._export.subject import read_labels, read_tree
from fasttree._export.values import show_share
from fasttree._phrases import counted
from fasttree._pictures.content.colours import OUTLINE, PAPER, tint
from fasttree._pictures.content.options import Options, read_options
from fasttree._pictures.content.outcomes import Bar, ClassReader, Key, NumberReader, Outcome
from fasttree._pictures.content.palettes import read_fill_colors
from fasttree._pictures.content.selection import Place, select_places
from fasttree._pictures.content.words import label_branch, show_amount, show_name
from fasttree._tree.splits import Branch, list_branches

MOST_OUTPUTS = 4
LONGEST_TIP = 1000
MOST_NAMED_OTHERS, MOST_FOLLOWED_LEVELS = 6, 256
LEAF_TINT, RIBBON_TINT = 0.16, 0.38
UNMATCHED_NOTES = {
    "stop": "A value with no branch, missing or new, stops at the split and gets its class shares.",
    "blend": "A value with no branch, missing or new, takes all the split's branches, by their weights.",
}

Style: TypeAlias = Literal["title", "heading", "plain", "fact", "remark"]


class Line(NamedTuple):
    text: str
    style: Style


class Card(NamedTuple):
    node: int
    parent: int  # An index among the cards; -1 for the root.
    depth: int
    values: list[str]  # Those that lead here from the parent,
    remark: str  # and those among them that have no name.
    rows: list[Line | Bar]
    tip: str  # The exact condition and the class shares.
    flow: float  # Its share of the root's weight.
    fill: str
    outline: str
    ribbon: str
    is_cut: bool  # Whether it stands for nodes that are not shown.


class Content(NamedTuple):
    title: str
    cards: list[Card]  # In preorder.
    legend: list[list[Key]]  # For each output.
    notes: list[str]
    is_rounded: bool


def describe_tree(model: Any, caller: str, options: Options) -> Content:
    return _Describer(model, caller, read_options(options, caller)).describe()


class _Describer:
    def __init__(self, model: Any, caller: str, options: Options) -> None:
        self.tree = tree = read_tree(model, caller)
        self.options = options
        class_names: Any = options["class_names"]
        self.names, self.types, classes = read_labels(model, options["feature_names"], class_names)
        self.places = select_places(tree, options["max_depth"], options["max_nodes"])
        self.leaves_before = np.append(0, np.cumsum(tree.children_left < 0))
        self.branches: dict[int, tuple[list[str], str, str]] = {}
        # By node and column, the levels that the splits above let through.
        self.possible_levels: dict[int, dict[int, set[int]]] = {}

        pooled = [self._pool(place.nodes) for place in self.places]
        self.values = np.array(pooled)[:, :MOST_OUTPUTS]
        self.winners = tree._choose_classes(self.values)
        has_fills = options["filled"] and options["fill_colors"] is not None
        fills = {0: read_fill_colors(model, options["fill_colors"])} if has_fills else {}
        self.readers = [
            NumberReader(self.values[:, output, 0], options["precision"], fills.get(output))
            if classes is None
            else ClassReader(
                classes[output], self.values[0, output], self.winners[:, output], fills.get(output)
            )
            for output in range(self.values.shape[1])
        ]

    def describe(self) -> Content:
        cards = [self._describe_place(index, place) for index, place in enumerate(self.places)]
        legend = [reader.list_keys() for reader in self.readers]
        if len(legend) > 1:
            legend = [[Key(None, f"Output {i + 1}:"), *keys] for i, keys in enumerate(legend) if keys]
        title = self.options["title"]
        title = show_name(title) if title else ""
        return Content(title, cards, legend, self._list_notes(), self.options["rounded"])

    def _pool(self, nodes: list[int]) -> Any:
        weights = self.tree.weighted_n_node_samples[nodes]
        if len(nodes) == 1 or not weights.any():
            return self.tree.value[nodes[0]]
        return np.tensordot(weights / weights.sum(), self.tree.value[nodes], 1)

    def _describe_place(self, index: int, place: Place) -> Card:
        tree, node = self.tree, place.nodes[0]
        is_group = len(place.nodes) > 1
        is_leaf = not is_group and tree.children_left[node] < 0
        is_cut = not (is_leaf or place.is_open)
        if place.is_open:
            self._label_branches(node)
        values, remark, condition = self.branches.get(node, ([], "", "All rows"))
        if is_group:
            condition = remark = counted(len(place.nodes), "more branch", "more branches")
            values = []

        outcomes = [
            reader.read(value, winner)
            for reader, value, winner in zip(
                self.readers, self.values[index], self.winners[index].tolist(), strict=True
            )
        ]
        heading = show_name(self.names[tree.feature[node]]) if place.is_open else None
        is_named = self.options["label"] == "all" or (self.options["label"] == "root" and not index)
        size = self._show_size(place.nodes, is_named)
        rows = _arrange(heading, outcomes, size, is_named) + self._list_extras(place, is_cut, is_named)
        if self._borrows_answer(place):
            rows[2] = Line(f"{size} · as its parent", "fact")
        tip = [condition, self._show_size(place.nodes, True), *(outcome.in_full for outcome in outcomes)]
        if heading:
            tip.append(f"Splits on {heading}")

        colour = outcomes[0].colour if self.options["filled"] and tree.n_outputs == 1 else OUTLINE
        return Card(
            node,
            place.parent,
            place.depth,
            values,
            remark,
            rows,
            "\n".join(text[:LONGEST_TIP] + "…" * (len(text) > LONGEST_TIP) for text in tip),
            flow=float(tree.weighted_n_node_samples[place.nodes].sum() / tree.weighted_n_node_samples[0]),
            fill=tint(colour, LEAF_TINT) if is_leaf else PAPER,
            outline=OUTLINE if place.is_open else colour,
            ribbon=tint(colour, RIBBON_TINT) if colour != OUTLINE else OUTLINE,
            is_cut=is_cut,
        )

    def _label_branches(self, node: int) -> None:
        conditions = describe_split(self.tree, node, self.names, self.types)
        column = self.types[self.tree.feature[node]]
        for branch in self._name_other_levels(node):
            values, remark = label_branch(branch, column, self.options["precision"])
            self.branches[branch.child] = values, remark, show_name(conditions[branch.child])

    def _name_other_levels(self, node: int) -> list[Branch]:
        """The split's branches. A tree lists the levels on one side only; the other's are named if few."""
        branches, column = list_branches(self.tree, node), int(self.tree.feature[node])
        above = self.possible_levels.pop(node, {})
        n_levels = len(self.types[column].levels)
        is_followed = 0 < n_levels <= MOST_FOLLOWED_LEVELS
        others = above.get(column, set(range(n_levels))) if is_followed else set()
        others = others.difference(*(branch.categories for branch in branches))
        for index, branch in enumerate(branches):
            levels = {*branch.categories, *(others if branch.takes_other_categories else ())}
            self.possible_levels[branch.child] = above | {column: levels} if is_followed else above
            if len(branches) == 2 and not branch.categories and len(levels) <= MOST_NAMED_OTHERS:
                branches[index] = branch._replace(categories=tuple(sorted(levels)))
        return branches

    def _borrows_answer(self, place: Place) -> bool:
        """C4.5 has a branch for every level, even one that no training row took."""
        return self.tree.unmatched == "blend" and not self.tree.n_node_samples[place.nodes].any()

    def _show_size(self, nodes: list[int], is_named: bool) -> str:
        n_rows = int(self.tree.n_node_samples[nodes].sum())
        if self.options["proportion"]:
            return show_share(n_rows / self.tree.n_node_samples[0]) + " of rows" * is_named
        return counted(n_rows, "row") if is_named else f"{n_rows:,}"

    def _list_extras(self, place: Place, is_cut: bool, is_named: bool) -> list[Line | Bar]:
        tree, node, precision = self.tree, place.nodes[0], self.options["precision"]
        facts, weight = {}, tree.weighted_n_node_samples[place.nodes].sum()
        if not math.isclose(weight, tree.n_node_samples[place.nodes].sum()):
            facts["weight"] = show_amount(weight, precision)
        if self.options["impurity"] and len(place.nodes) == 1:
            facts["impurity"] = show_amount(tree.impurity[node], precision)
        if self.options["node_ids"] and len(place.nodes) == 1:
            facts["node"] = str(node)
        rows: list[Line | Bar] = [Line(f"{name} " * is_named + fact, "fact") for name, fact in facts.items()]
        if is_cut:
            n_leaves = sum(map(self._count_leaves, place.nodes))
            rows.append(Line(f"{counted(n_leaves, 'leaf', 'leaves')} not shown", "remark"))
        return rows

    def _count_leaves(self, node: int) -> int:
        return int(self.leaves_before[self.tree._last_below(node) + 1] - self.leaves_before[node])

    def _list_notes(self) -> list[str]:
        tree, notes = self.tree, []
        n_shown = sum(len(place.nodes) == 1 for place in self.places)
        if n_shown < tree.node_count:
            depth = max(place.depth for place in self.places)
            notes.append(
                f"Showing {n_shown:,} of {tree.node_count:,} nodes, to depth {depth:,} of {tree.max_depth:,}."
                " A dashed card sums up what is left out."
            )
        if tree.n_outputs > MOST_OUTPUTS:
            notes.append(f"Showing the first {MOST_OUTPUTS} of {tree.n_outputs:,} outputs.")
        if len(self.places) > 1 and tree.unmatched in UNMATCHED_NOTES:
            notes.append(UNMATCHED_NOTES[tree.unmatched])
        return notes


def _arrange(column: str | None, outcomes: list[Outcome], size: str, is_named: bool) -> list[Line | Bar]:
    """A split is headed by its column, and any other card by its answer."""
    if len(outcomes) == 1:
        answer, share, _, bar, _ = outcomes[0]
        detail = share if column is None else f"{share or 'value' * is_named} {answer}".lstrip()
        return [
            Line(column or answer, "heading"),
            bar,
            Line(f"{size} · {detail}" if detail else size, "fact"),
        ]
    rows: list[Line | Bar] = [] if column is None else [Line(column, "heading")]
    for answer, share, _, bar, _ in outcomes:
        rows += [Line(f"{share} {answer}".lstrip(), "plain"), bar]
    return [*rows, Line(size, "fact")]
