"""The first step of a pipeline: from the model's own table to float32 that loses nothing the trees test."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin

from fasttree._data.cells import read_block
from fasttree._data.reading.tables import conform_table
from fasttree._data.schema import Schema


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
        cells = read_block(table.cells, np.arange(table.n_rows), np.arange(self.n_features_in_))
        columns = np.ascontiguousarray(cells.T)
        encoded = np.empty((len(self.encoding.recipes), table.n_rows), np.float32)
        for own, (_, source, cuts, lows, highs, missing) in zip(encoded, self.encoding.recipes, strict=True):
            spans = cuts.searchsorted(values := columns[source])
            own[:] = np.where(np.isnan(values), missing, values.clip(lows[spans], highs[spans]))
        return np.ascontiguousarray(encoded.T)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        return np.array([recipe.name for recipe in self.encoding.recipes], object)
