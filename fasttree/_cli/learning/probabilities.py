"""How good a classifier's probabilities are: the area under the ROC curve, and the log loss."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

# The most probabilities that are predicted at once: 130 MB.
BLOCK_CELLS = 1 << 24
# As in scikit-learn, so that one certain and wrong answer does not make the log loss infinite.
LEAST_PROBABILITY = float(np.finfo(np.float64).eps)


class ProbabilityScorer:
    """Takes rows a batch at a time. A tree has few distinct probabilities, so they are kept as counts."""

    def __init__(self, model: Any) -> None:
        self._model, n_classes = model, len(model.classes_)
        self._truth: list[NDArray[Any]] = []
        self._of_truth: list[NDArray[np.float64]] = []  # Each row's probability of its own class.
        # By class, each block's distinct probabilities and their counts. Two classes have one curve.
        self._counts: dict[int, list[tuple[NDArray[np.float64], NDArray[np.intp]]]] = {
            number: [] for number in ([1] if n_classes == 2 else range(n_classes))
        }

    def add(self, features: pl.DataFrame, truth: NDArray[Any]) -> None:
        """`truth` holds class numbers, and -1 for a class that the model does not know."""
        step = max(BLOCK_CELLS // len(self._model.classes_), 1)
        for start in range(0, len(truth), step):
            shares = self._model.predict_proba(features.slice(start, step))
            own = truth[start : start + step]
            self._truth.append(own)
            self._of_truth.append(np.where(own >= 0, shares[np.arange(len(own)), own], 0))
            for number, counts in self._counts.items():
                counts.append(np.unique(shares[:, number], return_counts=True))

    def measure(self) -> dict[str, Any]:
        """The area is the mean of each class's against the rest, over the classes for which that exists."""
        truth, of_truth = np.concatenate(self._truth), np.concatenate(self._of_truth)
        areas = [
            _area_under_roc(positives, *map(np.concatenate, zip(*counts, strict=True)))
            for number, counts in self._counts.items()
            if 0 < len(positives := of_truth[truth == number]) < len(truth)
        ]
        return {"roc_auc": float(np.mean(areas)) if areas else None, "log_loss": log_loss(of_truth)}


def log_loss(of_truth: NDArray[np.float64]) -> float:
    """From each row's probability of its own class."""
    return float(np.mean(-np.log(np.maximum(of_truth, LEAST_PROBABILITY))))


def _area_under_roc(
    positives: NDArray[np.float64], values: NDArray[np.float64], counts: NDArray[np.intp]
) -> float:
    """The chance that a positive row ranks above another, with ties as half. `counts` are of all rows."""
    order = np.argsort(values)
    values, n_before = values[order], np.append(0.0, np.cumsum(counts[order]))
    n_below, n_up_to = (n_before[np.searchsorted(values, positives, side)] for side in ("left", "right"))
    # Among themselves, the positive rows win half of their pairs.
    return float((np.mean(n_below + n_up_to) - len(positives)) / 2 / (n_before[-1] - len(positives)))
