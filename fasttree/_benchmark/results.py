"""What the benchmark measures. The names of these fields are also the keys of its JSON."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Spread:
    median: float
    low: float
    high: float
    repeats: tuple[float, ...]

    @classmethod
    def of(cls, measured: ArrayLike) -> Self:
        repeats = tuple(np.asarray(measured, np.float64).tolist())
        return cls(float(np.median(repeats)), min(repeats), max(repeats), repeats)


@dataclass(frozen=True)
class KernelTime:
    contender: str
    n_classes: int
    n_bins: int
    nanoseconds: Spread  # For one threshold.


@dataclass(frozen=True)
class FitTime:
    seconds: Spread
    over_gini: Spread  # Each repeat's time over Gini's in the same repeat.
    shares: dict[str, float]  # Of each stage.


@dataclass(frozen=True)
class Agreement:
    n_same: int
    n_nodes: int


@dataclass(frozen=True)
class Quality:
    accuracy: float
    accuracy_std: float
    fold_accuracies: tuple[float, ...]
    n_leaves: int  # Of the tree on all rows.
    depth: int
    same_as_gini: Agreement
    same_as_plain_log: Agreement


@dataclass(frozen=True)
class Setup:
    n_rows: int
    n_features: int
    n_classes: int
    is_synthetic: bool
    max_depth: int | None
    max_bins: int | None
    n_threads: int
    n_repeats: int
    n_folds: int
    random_state: int
    version: str
    processor: str
    system: str
    instructions: str


@dataclass(frozen=True)
class Results:
    setup: Setup
    kernels: list[KernelTime]
    fits: dict[str, FitTime]
    quality: dict[str, Quality]
