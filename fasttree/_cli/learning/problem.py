"""The rows, columns and target to learn from, and how they reach the library."""

from collections.abc import Container
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fasttree._cli.progress import status
from fasttree._cli.reading.stored import StoredTable, Table, read_batches
from fasttree._data.dataset import Dataset, MaxBins
from fasttree._phrases import counted

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Problem:
    features: Table
    kinds: dict[str, str]  # By feature, in words.
    target: pl.Series
    is_classification: bool
    weights: NDArray[np.float64] | None = None  # All above 0.
    numerals: Container[str] = ()  # The columns of numbers that a typed file holds as text.

    def __len__(self) -> int:
        return len(self.target)

    @property
    def task(self) -> str:
        return "classification" if self.is_classification else "regression"

    @property
    def n_classes(self) -> int:
        """0 for amounts."""
        return self.target.n_unique() if self.is_classification else 0

    def rows(self, chosen: Mask) -> "Problem":
        if chosen.all():
            return self
        mask = pl.Series(chosen)
        weights = None if self.weights is None else self.weights[chosen]
        return replace(
            self, features=self.features.filter(mask), target=self.target.filter(mask), weights=weights
        )

    def bin(self, max_bins: MaxBins, n_jobs: int | None) -> Dataset:
        """Without the target, of which a large table cannot spare the room for a copy."""
        if isinstance(self.features, StoredTable):
            batches = partial(read_batches, self.features, "Binning")
            return Dataset.from_batches(batches, n_rows=len(self), max_bins=max_bins, n_jobs=n_jobs)
        return Dataset(self.features, max_bins=max_bins, n_jobs=n_jobs)

    def prepare(self, max_bins: MaxBins, n_jobs: int | None) -> Any:
        """The features in a form that the library takes."""
        return self.bin(max_bins, n_jobs) if isinstance(self.features, StoredTable) else self.features

    def fit(self, model: Any) -> Any:
        features = self.prepare(model.max_bins, model.n_jobs)
        with status(f"Training on {counted(len(self), 'row')}"):
            return model.fit(features, self.target, sample_weight=self.weights)


def draw_rows(among: Mask, share: float, random: np.random.Generator) -> Mask:
    """A random share of some rows: at least one of them, and never all."""
    n_rows = int(among.sum())
    drawn = np.zeros_like(among)
    drawn[among] = random.permutation(n_rows) < min(max(1, round(share * n_rows)), n_rows - 1)
    return drawn
