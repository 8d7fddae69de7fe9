"""`fasttree evaluate`: compare a model's predictions with a file's own target."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from fasttree._cli.messages import UserError, as_user_errors, note
from fasttree._cli.metrics import (
    ProbabilityScorer,
    Weights,
    classification_metrics,
    measure_costs,
    regression_metrics,
)
from fasttree._cli.models import load_predictor
from fasttree._cli.output import print_json, show_score
from fasttree._cli.problem import check_finite
from fasttree._cli.reading.new_rows import NewRows, open_new_rows
from fasttree._cli.reading.options import TextOptions
from fasttree._cli.reading.source import note_weights
from fasttree._export.subject import list_classes
from fasttree._export.tables import align
from fasttree._phrases import counted

MAX_PRINTED_CLASSES = 30
MAX_CLASSES = 2000
TITLES = {
    "accuracy": "Accuracy",
    "baseline": "Baseline (the most common class)",
    "mean_cost": "Mean cost",
    "baseline_mean_cost": "Baseline (the cheapest single answer)",
    "balanced_accuracy": "Balanced accuracy",
    "macro_f1": "Macro F1",
    "roc_auc": "Area under the ROC curve",
    "log_loss": "Log loss",
    "r2": "R²",
    "rmse": "Root mean squared error",
    "mae": "Mean absolute error",
}
HEADING = "Precision", "Recall", "F1", "Rows"
WEIGHTED_HEADING = "Weighted precision", "Weighted recall", "Weighted F1", "Weight"
AMOUNTS = ("rmse", "mae", "mean_cost", "baseline_mean_cost")  # They have the user's units, and so any size.


def run(arguments: Namespace) -> None:
    model, dialect = load_predictor(arguments)
    target = arguments.target or dialect.target
    if target is None:
        raise UserError("the model was fitted in Python, so name the column with the answers with --target.")
    is_classifier = hasattr(model, "classes_")
    with (
        open_new_rows(arguments.file, model, dialect, TextOptions.from_flags(arguments), target) as rows,
        as_user_errors(),
    ):
        result = (_evaluate_classification if is_classifier else _evaluate_regression)(model, rows)
    if arguments.json:
        print_json(
            {"target": rows.target, "task": "classification" if is_classifier else "regression", **result}
        )
        return
    figures = [
        (
            title + ", weighted" * result["is_weighted"],
            f"{result[key]:.6g}" if key in AMOUNTS else show_score(result[key]),
        )
        for key, title in TITLES.items()
        if key in result
    ]
    print(align([("Rows", f"{result['n_rows']:,}"), *figures], "<>"))
    if is_classifier:
        _print_classes(result["classes"], result["confusion_matrix"], result["is_weighted"])


def _labelled_blocks(rows: NewRows) -> Iterator[tuple[pl.DataFrame, pl.Series, Weights]]:
    n_unlabelled, n_zero_weight, is_weighted = 0, 0, False
    for features, truth, _ in rows.blocks("Evaluating", ()):
        assert truth is not None
        n_unlabelled += truth.null_count()
        is_used, weights = truth.is_not_null(), None
        if rows.source.weights is not None:
            given = pl.Series(rows.source.weights, dtype=pl.Float64)
            n_zero_weight += int((is_used & (given == 0)).sum())
            is_used, is_weighted = is_used & (given > 0), is_weighted or (given != 1).any()
            weights = given.filter(is_used).to_numpy()
        yield features.filter(is_used), truth.filter(is_used), weights
    if is_weighted:
        note_weights(n_zero_weight)
    if n_unlabelled + n_zero_weight == rows.n_rows:
        raise UserError(f"no row has a value for {rows.target!r}.")
    if n_unlabelled:
        note(f"Left out {counted(n_unlabelled, 'row')} with no value for {rows.target!r}.")


def _evaluate_regression(model: Any, rows: NewRows) -> dict[str, Any]:
    blocks = [
        (truth.cast(pl.Float64).to_numpy(), model.predict(features), *([] if weights is None else [weights]))
        for features, truth, weights in _labelled_blocks(rows)
    ]
    truth, predicted, *weights = map(np.concatenate, zip(*blocks, strict=True))
    check_finite(truth, rows.target)
    is_weighted = any((own != 1).any() for own in weights)
    return {
        "n_rows": len(truth),
        "is_weighted": is_weighted,
        **regression_metrics(truth, predicted, *weights),
    }


def _evaluate_classification(model: Any, rows: NewRows) -> dict[str, Any]:
    labels = {str(label): label for label in list_classes(model)[0]}  # The truth comes as this text.
    names = list(labels)
    counts: dict[tuple[str, str], float] = defaultdict(float)
    scorer, n_rows, is_weighted = ProbabilityScorer(model), 0, False
    for features, truth, weights in _labelled_blocks(rows):
        predicted = pl.Series(names).gather(np.searchsorted(model.classes_, model.predict(features)))
        weighed = np.ones(len(truth)) if weights is None else weights
        is_weighted |= bool((weighed != 1).any())
        pairs = pl.DataFrame({"truth": truth, "predicted": predicted, "weight": weighed})
        pairs, n_rows = pairs.group_by("truth", "predicted").sum(), n_rows + len(truth)
        for actual, guess, count in pairs.iter_rows():
            counts[actual, guess] += count
        labels |= {name: name for name in sorted(set(pairs["truth"]).difference(labels))}
        if len(labels) > MAX_CLASSES:
            raise UserError(
                f"{rows.target!r} has over {MAX_CLASSES:,} classes, too many for a confusion matrix."
            )
        scorer.add(
            features, truth.replace_strict(names, list(range(len(names))), default=-1).to_numpy(), weights
        )

    position = {name: index for index, name in enumerate(labels)}
    is_whole = all(count.is_integer() for count in counts.values()) and sum(counts.values()) < 2**53
    confusion = np.zeros((len(labels), len(labels)), np.int64 if is_whole else np.float64)
    for (actual, guess), count in counts.items():
        confusion[position[actual], position[guess]] = count
    truths, guesses = confusion.nonzero()
    known = np.where(truths < len(names), truths, -1)
    costs = measure_costs(model, known, guesses, confusion[truths, guesses].astype(np.float64))
    if costs and len(labels) > len(names):
        note("The mean cost leaves out the rows of classes that the model lacks.")
    figures = scorer.measure() | costs | classification_metrics(confusion, list(labels.values()))
    return {"n_rows": n_rows, "is_weighted": is_weighted, **figures}


def _print_classes(classes: list[dict[str, Any]], confusion: list[list[int]], is_weighted: bool) -> None:
    names = [str(entry["label"]) for entry in classes]
    scores = [
        (name, *(show_score(entry[key]) for key in ("precision", "recall", "f1")), f"{entry['n_rows']:,.12g}")
        for name, entry in zip(names, classes, strict=True)
    ]
    heading = WEIGHTED_HEADING if is_weighted else HEADING
    print("\n" + align([("Class", *heading), *scores], "<>>>>"))
    if len(names) > MAX_PRINTED_CLASSES:
        note(f"The confusion matrix of {len(names):,} classes is too wide to print. --json gives it.")
        return
    matrix = [
        (name, *(f"{count:,.12g}" for count in row)) for name, row in zip(names, confusion, strict=True)
    ]
    print("\n" + align([("Actual \\ predicted", *names), *matrix], "<" + ">" * len(names)))
