"""How near predictions are to the truth. A figure that would divide by zero is `None`."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fasttree._cli.problem import Mask, Problem
from fasttree._cli.reading.parquet import read_batches
from fasttree._estimators.model import read_truth
from fasttree._fitting import scores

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
                    unique, places = np.unique(shares[:, number], return_inverse=True)
                    counts.append((unique, np.bincount(places, weights[start : start + step])))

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


class HeldOutScore(NamedTuple):
    metric: str
    score: float | None
    baseline: float | None
    guess: Any  # What the baseline always predicts.
    n_rows: int
    # For classes.
    roc_auc: float | None = None
    log_loss: float | None = None
    baseline_log_loss: float | None = None
    # Under costs.
    mean_cost: float | None = None
    baseline_mean_cost: float | None = None
    cheapest_guess: Any = None
    is_weighted: bool = False


def score_held_out(model: Any, problem: Problem, held: Mask) -> HeldOutScore:
    """Beside the score of the best constant for the other rows."""
    held_out, known = problem.rows(held), problem.target.filter(pl.Series(~held))
    weights, known_weights = held_out.weights, None if problem.weights is None else problem.weights[~held]
    batches = (batch for batch in read_batches(held_out.features, "Scoring") if batch.height)
    if problem.is_classification:
        return _score_classes(model, batches, held_out, known, known_weights)
    truth, mean = held_out.target.to_numpy(), float(np.average(known.to_numpy(), weights=known_weights))
    score = _scaled_r_squared(truth, np.concatenate([model.predict(batch) for batch in batches]), weights)
    return HeldOutScore(
        "r2",
        score,
        _scaled_r_squared(truth, mean, weights),
        mean,
        len(held_out),
        is_weighted=weights is not None,
    )


def _score_classes(
    model: Any, batches: Iterable[pl.DataFrame], held_out: Problem, known: pl.Series, known_weights: Weights
) -> HeldOutScore:
    target, weights = held_out.target, held_out.weights
    scorer, pairs, start = ProbabilityScorer(model), [], 0
    for batch in batches:
        truth = read_truth(model, target.slice(start, batch.height), batch.height)[:, 0]
        pairs.append((truth, model._predict_numbers(batch)[:, 0]))
        scorer.add(batch, truth, None if weights is None else weights[start : start + batch.height])
        start += batch.height
    truth, predicted = map(np.concatenate, zip(*pairs, strict=True))
    count = pl.len() if known_weights is None else pl.col("weight").sum()
    rows = pl.DataFrame({"label": known, "weight": known_weights})
    counts = rows.group_by("label").agg(count=count).sort("count", "label", descending=[True, False])
    guess = counts[0, "label"]
    n_alike = (
        target.alias("label")
        .to_frame()
        .join(counts, "label", "left", maintain_order="left")["count"]
        .fill_null(0)
    )
    return HeldOutScore(
        "accuracy",
        float(np.average(predicted == truth, weights=weights)),
        float(np.average((target == guess).to_numpy(), weights=weights)),
        guess,
        len(target),
        **scorer.measure(),
        baseline_log_loss=log_loss(n_alike.to_numpy() / counts["count"].sum(), weights),
        **measure_costs(model, truth, predicted, weights),
        is_weighted=weights is not None,
    )


def measure_costs(
    model: Any, truth: NDArray[Any], predicted: NDArray[Any], weights: Weights
) -> dict[str, Any]:
    """Beside that of the one answer that costs least on these rows. A class that the model lacks has none."""
    costs, is_known = model._read_costs(), truth >= 0
    if costs is None or not is_known.any():
        return {}
    shares = (np.ones(len(truth)) if weights is None else weights)[is_known]
    truth, predicted, shares = truth[is_known], predicted[is_known], shares / shares.sum()
    constant = np.bincount(truth, shares, len(costs)) @ costs
    return {
        "mean_cost": float(shares @ costs[truth, predicted]),
        "baseline_mean_cost": float(constant.min()),
        "cheapest_guess": model.classes_.tolist()[constant.argmin()],
    }


def _scaled_r_squared(
    truth: NDArray[np.float64], predicted: NDArray[np.float64] | float, weights: Weights = None
) -> float | None:
    span = np.ptp(truth)  # As the unit, it keeps the squares within float64.
    if not span:
        return None
    scaled, residuals = (truth - truth[0]) / span, (truth - predicted) / span
    return scores.r_squared(scaled[:, None], residuals[:, None], weights)


def regression_metrics(
    truth: NDArray[np.float64], predicted: NDArray[np.float64], weights: Weights = None
) -> dict[str, Any]:
    errors = np.abs(truth - predicted)
    unit = errors.max() or 1.0
    return {
        "r2": _scaled_r_squared(truth, predicted, weights),
        "rmse": float(unit * np.sqrt(np.average((errors / unit) ** 2, weights=weights))),
        "mae": float(np.average(errors, weights=weights)),
    }


def classification_metrics(confusion: NDArray[Any], labels: list[Any]) -> dict[str, Any]:
    """`confusion` has a row for each true class and a column for each predicted one."""
    right, actual, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    classes = [
        {
            "label": label,
            "precision": _ratio(right[index], predicted[index]),
            "recall": _ratio(right[index], actual[index]),
            "f1": _ratio(2 * right[index], actual[index] + predicted[index]),
            "n_rows": actual[index].item(),
        }
        for index, label in enumerate(labels)
    ]

    def mean(metric: str) -> float:
        return float(np.mean([entry[metric] for entry in classes if entry[metric] is not None]))

    return {
        "accuracy": _ratio(right.sum(), actual.sum()),
        "baseline": _ratio(actual.max(), actual.sum()),
        "balanced_accuracy": mean("recall"),
        "macro_f1": mean("f1"),
        "classes": classes,
        "confusion_matrix": confusion.tolist(),
    }


def _ratio(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None
