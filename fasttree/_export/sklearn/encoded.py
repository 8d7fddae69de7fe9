"""Trees for scikit-learn to run behind an encoder, and the columns that the encoder must make for them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fasttree._data.schema import Schema
from fasttree._export.conditions import describe_split
from fasttree._export.sklearn.binary import BinaryTree, Split, find_irregular_splits, unfold
from fasttree._export.sklearn.direct import EXACT_INTEGER_LIMIT
from fasttree._export.sklearn.encoder import Recipe
from fasttree._export.spans import Spans, list_spans
from fasttree._tree.tree import Tree

LARGEST_VALUE = 2.0**100  # scikit-learn refuses infinity, and looks for it in a float32 sum of all cells.
MAX_NAME_LENGTH = 100


def unfold_encoded(trees: Sequence[Tree], schema: Schema) -> tuple[list[BinaryTree], list[Recipe]]:
    """The model's own columns come first, in order. Then comes one for each split that needs it."""
    added = _AddedColumns(schema)
    unfolded = [
        unfold(tree, {node: added.read_split(tree, node) for node in find_irregular_splits(tree)})
        for tree in trees
    ]
    n_columns = len(schema.types)
    is_cut = [(own.feature >= 0) & (own.feature < n_columns) & (own.threshold < np.inf) for own in unfolded]
    features = np.concatenate([tree.feature[own] for tree, own in zip(unfolded, is_cut, strict=True)])
    thresholds = np.concatenate([tree.threshold[own] for tree, own in zip(unfolded, is_cut, strict=True)])

    recipes, starts = [], np.bincount(features, minlength=n_columns).cumsum()[:-1]
    for column, places in enumerate(np.split(features.argsort(), starts)):
        cuts, ranks = np.unique(thresholds[places], return_inverse=True)
        if (recipe := _keep_values(schema.name(column), column, cuts)) is None:
            recipe = _rank_values(schema.name(column), column, cuts)
            thresholds[places] = ranks + 0.5
        recipes.append(recipe)
    by_tree = np.split(thresholds, np.cumsum([own.sum() for own in is_cut])[:-1])
    for tree, own, values in zip(unfolded, is_cut, by_tree, strict=True):
        tree.threshold[own] = values
    return unfolded, _name_apart(recipes + added.recipes)


class _AddedColumns:
    """Columns that hold the number of a row's branch at a split. Splits that are alike share one."""

    def __init__(self, schema: Schema) -> None:
        self.types, self.names = schema.types, [schema.name(column) for column in range(len(schema.types))]
        self.recipes: list[Recipe] = []
        self._positions: dict[tuple[int, Spans], int] = {}

    def read_split(self, tree: Tree, node: int) -> Split:
        column, spans = int(tree.feature[node]), list_spans(tree, node)
        copies = spans.count_copies()
        is_question = len(copies) == 2 and (self.types[column].kind == "category" or len(spans.cuts) > 1)
        repeats = any(
            n > 1 and target != node and tree.children_left[target] >= 0 for target, n in copies.items()
        )
        if not (is_question or repeats):
            return Split(column, spans)

        targets = sorted(copies)
        numbers = {target: number for number, target in enumerate(targets)}
        assert spans.missing is not None
        own = Spans(spans.cuts, tuple(numbers[target] for target in spans.targets), numbers[spans.missing])
        if (column, own) not in self._positions:
            self._positions[column, own] = len(self.types) + len(self.recipes)
            name = f"{self.names[column]} (branch)"
            if is_question:
                name = dict(describe_split(tree, node, self.names, self.types))[targets[1]]
            if len(name) > MAX_NAME_LENGTH:
                name = name[:MAX_NAME_LENGTH] + "..."
            values = np.array(own.targets, np.float32)
            self.recipes.append(
                Recipe(name, column, np.array(own.cuts), values, values, numbers[spans.missing])
            )
        cuts = tuple(number + 0.5 for number in range(len(targets) - 1))
        return Split(self._positions[column, own], Spans(cuts, tuple(targets), spans.missing))


def _keep_values(name: str, column: int, cuts: NDArray[np.float64]) -> Recipe | None:
    """Values are rounded, but never across a cut. None if float32 has no value between two of them."""
    if (np.abs(cuts) >= LARGEST_VALUE).any():
        return None
    rounded, limit = cuts.astype(np.float32), np.float32(LARGEST_VALUE)
    floors = np.where(rounded > cuts, np.nextafter(rounded, -np.inf), rounded)
    lows, highs = np.append(-limit, np.nextafter(floors, np.inf)), np.append(floors, limit)
    return Recipe(name, column, cuts, lows, highs, np.nan) if (lows <= highs).all() else None


def _rank_values(name: str, column: int, cuts: NDArray[np.float64]) -> Recipe:
    if len(cuts) > EXACT_INTEGER_LIMIT:
        raise ValueError(f"Column {name!r} has more thresholds than float32 can count. Fit with max_bins.")
    ranks = np.arange(len(cuts) + 1, dtype=np.float32)
    return Recipe(f"{name} (rank)", column, cuts, ranks, ranks, np.nan)


def _name_apart(recipes: list[Recipe]) -> list[Recipe]:
    taken: set[str] = set()
    uses: Counter[str] = Counter()
    named = []
    for recipe in recipes:
        name = recipe.name
        while name in taken:
            uses[recipe.name] += 1
            name = f"{recipe.name} #{uses[recipe.name] + 1}"
        taken.add(name)
        named.append(recipe._replace(name=name))
    return named
