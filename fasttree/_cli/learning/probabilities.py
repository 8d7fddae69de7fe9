"""How good a classifier's probabilities are: the area under the ROC curve, and the log loss."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Weights = NDArray[np.float64] | None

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
        self._weights: list[NDArray[np.float64]] = []  # Empty if the rows have none.
        # By class, each block's distinct probabilities and their counts. Two classes have one curve.
        self._counts: dict[int, list[tuple[NDArray[np.float64], NDArray[Any]]]] = {
            number: [] for number in ([1] if n_classes == 2 else range(n_classes))
        }

    def add(self, features: pl.DataFrame, truth: NDArray[Any], weights: Weights = None) -> None:
        """`truth` holds class numbers, and -1 for a class that the model does not know."""
        step = max(BLOCK_CELLS // len(self._model.classes_), 1)
        self._weights += [] if weights is None else [weights]
        for start in range(0, len(truth), step):
            shares = self._model.predict_proba(features.slice(start, step))
            own = truth[start : start + step]
            self._truth.append(own)
            self._of_truth.append(np.where(own >= 0, shares[np.arange(len(own)), own], 0))
            for number, counts in self._counts.items():
                if weights is None:
                    counts.append(np.unique(shares[:, number], return_counts=True))
                else:
                    distinct, places = np.unique(shares[:, number], return_inverse=True)
                    counts.append((distinct, np.bincount(places, weights[start : start + step])))

    def measure(self) -> dict[str, Any]:
        """The area is the mean of each class's against the rest, over the classes for which that exists."""
        truth, of_truth = np.concatenate(self._truth), np.concatenate(self._of_truth)
        weights = np.concatenate(self._weights) if self._weights else np.broadcast_to(1.0, len(truth))
        areas = [
            _area_under_roc(
                positives, weights[truth == number], *map(np.concatenate, zip(*counts, strict=True))
            )
            for number, counts in self._counts.items()
            if 0 < len(positives := of_truth[truth == number]) < len(truth)
        ]
        return {"roc_auc": float(np.mean(areas)) if areas else None, "log_loss": log_loss(of_truth, weights)}


def log_loss(of_truth: NDArray[np.float64], weights: Weights = None) -> float:
    """From each row's probability of its own class."""
    return float(np.average(-np.log(np.maximum(of_truth, LEAST_PROBABILITY)), weights=weights))


def _area_under_roc(
    positives: NDArray[np.float64], weights: NDArray[np.float64], values: NDArray[Any], counts: NDArray[Any]
) -> float:
    """The chance that a positive row ranks above another, with ties as half. `counts` are of all rows."""
    order = np.argsort(values)
    values, n_before = values[order], np.append(0.0, np.cumsum(counts[order]))
    n_below, n_up_to = (n_before[np.searchsorted(values, positives, side)] for side in ("left", "right"))
    # Among themselves, the positive rows win half of their pairs.
    total = weights.sum()
    return float((np.average(n_below + n_up_to, weights=weights) - total) / 2 / (n_before[-1] - total))
