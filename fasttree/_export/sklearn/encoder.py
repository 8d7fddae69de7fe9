"""A pipeline's first step, which makes float32 that loses nothing the trees test; and the trees behind it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin

from fasttree._data.cells import read_block
from fasttree._data.reading.columns import FLOAT32_INTEGER_LIMIT
from fasttree._data.reading.tables import conform_table
from fasttree._data.schema import MAX_LISTED_COLUMNS, Schema
from fasttree._export.columns import drop_unused_columns
from fasttree._export.conditions import describe_split
from fasttree._export.partitions import Spans, list_spans
from fasttree._export.sklearn.binary import (
    BinaryTree,
    Split,
    find_irregular_splits,
    unfold,
)
from fasttree._export.subject import Labels
from fasttree._tree.tree import Tree

LARGEST_VALUE = 2.0**100  # scikit-learn refuses infinity, and looks for it in a float32 sum of all cells.
MAX_NAME_LENGTH = 100


class Recipe(NamedTuple):
    """One column of the output. A value in the i-th span of the cuts is clipped to lows[i] and highs[i]."""

    name: str
    source: int
    cuts: NDArray[np.float64]
    lows: NDArray[np.float32]
    highs: NDArray[np.float32]
    missing: float


@dataclass(frozen=True, eq=False)
class Encoding:
    schema: Schema
    recipes: Sequence[Recipe]

    def __repr__(self) -> str:
        """A pipeline prints its steps' parameters."""
        return f"<{len(self.schema.types):,} to {len(self.recipes):,} columns>"


class TreeEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Writes a table as the numbers that a converted model reads. `to_sklearn(encode=True)` makes it.

    The model's own columns come first, rounded to float32 but never across a threshold. Where that cannot be
    done, "name (rank)" counts the thresholds below the value. Then come conditions, as 0 or 1, and columns
    "name (branch)", with the number of the row's branch at one split.

    Attributes
    ----------
    sources_ : array of int
        For each column of the output, the position of the model's column that it comes from.
    """

    def __init__(self, encoding: Encoding) -> None:
        self.encoding = encoding

    def __sklearn_is_fitted__(self) -> bool:
        return True

    @property
    def n_features_in_(self) -> int:
        return len(self.encoding.schema.types)

    @property
    def sources_(self) -> NDArray[np.intp]:
        return np.array([recipe.source for recipe in self.encoding.recipes], np.intp)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Does nothing: the columns come from the converted model."""
        return self

    def transform(self, X: Any) -> NDArray[np.float32]:
        table = conform_table(X, self.encoding.schema, "the model")
        sources = np.unique(self.sources_).astype(np.int64)
        cells = read_block(table.cells, np.arange(table.n_rows), sources)
        columns = dict(zip(sources.tolist(), np.ascontiguousarray(cells.T), strict=True))
        encoded = np.empty((len(self.encoding.recipes), table.n_rows), np.float32)
        for own, (_, source, cuts, lows, highs, missing) in zip(encoded, self.encoding.recipes, strict=True):
            spans = cuts.searchsorted(values := columns[source])
            own[:] = np.where(np.isnan(values), missing, values.clip(lows[spans], highs[spans]))
        return np.ascontiguousarray(encoded.T)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        return np.array([recipe.name for recipe in self.encoding.recipes], object)


def unfold_encoded(trees: Sequence[Tree], labels: Labels) -> tuple[list[BinaryTree], list[Recipe]]:
    """The model's own columns come first, in order. Then comes one for each split that needs it.

    Of a wide table, the columns that no tree tests are left out.
    """
    sources: Sequence[int] = range(len(labels.types))
    if len(sources) > MAX_LISTED_COLUMNS:
        trees, labels, sources = drop_unused_columns(trees, labels)
    added = _AddedColumns(labels)
    unfolded = [
        unfold(tree, {node: added.read_split(tree, node) for node in find_irregular_splits(tree)})
        for tree in trees
    ]
    n_columns = len(sources)
    is_cut = [(own.feature >= 0) & (own.feature < n_columns) & (own.threshold < np.inf) for own in unfolded]
    features = np.concatenate([tree.feature[own] for tree, own in zip(unfolded, is_cut, strict=True)])
    thresholds = np.concatenate([tree.threshold[own] for tree, own in zip(unfolded, is_cut, strict=True)])

    recipes, starts = [], np.bincount(features, minlength=n_columns).cumsum()[:-1]
    for column, places in enumerate(np.split(features.argsort(), starts)):
        cuts, ranks = np.unique(thresholds[places], return_inverse=True)
        if (recipe := _keep_values(labels.columns[column], column, cuts)) is None:
            recipe = _rank_values(labels.columns[column], column, cuts)
            thresholds[places] = ranks + 0.5
        recipes.append(recipe)
    by_tree = np.split(thresholds, np.cumsum([own.sum() for own in is_cut])[:-1])
    for tree, own, values in zip(unfolded, is_cut, by_tree, strict=True):
        tree.threshold[own] = values
    return unfolded, _name_apart(
        [own._replace(source=sources[own.source]) for own in recipes + added.recipes]
    )


class _AddedColumns:
    """Columns that hold the number of a row's branch at a split. Splits that are alike share one."""

    def __init__(self, labels: Labels) -> None:
        self.types, self.names = labels.types, labels.columns
        self.recipes: list[Recipe] = []
        self._positions: dict[tuple[int, Spans], int] = {}

    def read_split(self, tree: Tree, node: int) -> Split:
        column, spans = int(tree.feature[node]), list_spans(tree, node)
        copies = spans.count_copies()
        is_question = len(copies) == 2 and (self.types[column].kind == "category" or len(spans.cuts) > 1)
        repeats = any(n > 1 and target != node and not tree.is_leaf[target] for target, n in copies.items())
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
                name = describe_split(tree, node, self.names, self.types)[targets[1]]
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
    if len(cuts) > FLOAT32_INTEGER_LIMIT:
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
