"""How near predictions are to the truth. A figure that would divide by zero is `None`."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fasttree._cli.learning.probabilities import ProbabilityScorer, log_loss
from fasttree._cli.learning.problem import Mask, Problem
from fasttree._cli.reading.stored import read_batches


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


def score_held_out(model: Any, problem: Problem, held: Mask) -> HeldOutScore:
    """Beside the score of the best constant for the other rows."""
    held_out, known = problem.rows(held), problem.target.filter(pl.Series(~held))
    batches = (batch for batch in read_batches(held_out.features, "Scoring") if batch.height)
    if problem.is_classification:
        return _score_classes(model, batches, held_out.target, known)
    truth, mean = held_out.target.to_numpy(), float(known.to_numpy().mean())
    score = r_squared(truth, np.concatenate([model.predict(batch) for batch in batches]))
    return HeldOutScore("r2", score, r_squared(truth, mean), mean, len(held_out))


def _score_classes(
    model: Any, batches: Iterable[pl.DataFrame], target: pl.Series, known: pl.Series
) -> HeldOutScore:
    scorer, n_right, start = ProbabilityScorer(model), 0, 0
    for batch in batches:
        labels = target.slice(start, batch.height)
        n_right += round(model.score(batch, labels) * batch.height)
        scorer.add(batch, model._read_truth(labels, batch.height)[:, 0])
        start += batch.height
    counts = known.alias("label").value_counts().sort("count", "label", descending=[True, False])
    guess = counts[0, "label"]
    n_alike = (
        target.alias("label")
        .to_frame()
        .join(counts, "label", "left", maintain_order="left")["count"]
        .fill_null(0)
    )
    return HeldOutScore(
        "accuracy",
        n_right / len(target),
        float((target == guess).sum() / len(target)),
        guess,
        len(target),
        **scorer.measure(),
        baseline_log_loss=log_loss(n_alike.to_numpy() / len(known)),
    )


def r_squared(truth: NDArray[np.float64], predicted: NDArray[np.float64] | float) -> float | None:
    span = np.ptp(truth)  # As the unit, it keeps the squares within float64.
    if not span:
        return None
    return float(1 - np.mean(((truth - predicted) / span) ** 2) / np.var((truth - truth[0]) / span))


def measure_amounts(truth: NDArray[np.float64], predicted: NDArray[np.float64]) -> dict[str, Any]:
    errors = np.abs(truth - predicted)
    unit = errors.max() or 1.0
    return {
        "r2": r_squared(truth, predicted),
        "rmse": float(unit * np.sqrt(np.mean((errors / unit) ** 2))),
        "mae": float(errors.mean()),
    }


def measure_classes(confusion: NDArray[np.int64], labels: list[Any]) -> dict[str, Any]:
    """`confusion` has a row for each true class and a column for each predicted one."""
    right, actual, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    classes = [
        {
            "label": label,
            "precision": _ratio(right[index], predicted[index]),
            "recall": _ratio(right[index], actual[index]),
            "f1": _ratio(2 * right[index], actual[index] + predicted[index]),
            "n_rows": int(actual[index]),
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
