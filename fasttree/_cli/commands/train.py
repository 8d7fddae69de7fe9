"""`fasttree train`: read a table, score a model on held-out rows, and fit it on all of them."""

from argparse import Namespace
from contextlib import ExitStack
from typing import Any

import numpy as np

import fasttree
from fasttree._cli.commands.inputs import read_problem
from fasttree._cli.learning.fitting import choose_learner
from fasttree._cli.learning.metrics import HeldOutScore, score_held_out
from fasttree._cli.learning.numerals import accept_text
from fasttree._cli.learning.problem import Problem, draw_rows
from fasttree._cli.messages import note, relaying_refusals
from fasttree._cli.reading.stored import StoredTable
from fasttree._cli.writing.destinations import check_destination, writing
from fasttree._cli.writing.models import describe_importances, describe_size, record_model
from fasttree._cli.writing.reports import print_json, show_score
from fasttree._estimators.forest import BaseForest
from fasttree._export.values import show_text
from fasttree._phrases import counted


def run(arguments: Namespace) -> None:
    if arguments.output:
        check_destination("--output", arguments.output, [arguments.file])
    with ExitStack() as stack:
        problem, dialect = read_problem(arguments, stack)
        with relaying_refusals():
            model, score = _train(problem, arguments)

    # The file comes first, so that a reader who closes the pipe early does not lose it.
    if arguments.output:
        accept_text(model, problem.numerals)
        model._file_reading = dialect.to_saved()
        with writing("--output", arguments.output):
            model.save(arguments.output)
        note(f"Wrote {arguments.output}.")
    if arguments.json:
        print_json(
            {
                "target": problem.target.name,
                "n_rows": len(problem),
                "columns": problem.kinds,
                **record_model(model),
                "held_out": score and score._asdict(),
                "output": arguments.output,
            }
        )
    else:
        _print_report(model, score, len(problem), arguments.show_depth)


def _train(problem: Problem, arguments: Namespace) -> tuple[Any, HeldOutScore | None]:
    random, score = np.random.default_rng(arguments.seed), None
    learner = choose_learner(problem, arguments, random)
    if arguments.test_size:
        held = draw_rows(np.ones(len(problem), np.bool_), arguments.test_size, random)
        score = score_held_out(learner.fit_part(~held), problem, held)
    model = learner.fit_all()
    if isinstance(problem.features, StoredTable) and model.max_bins == "auto" and model.max_bins_:
        note(
            f"The table is too large to hold, so each column has at most {model.max_bins_} bins "
            "(--max-bins none holds it, and searches every threshold)."
        )
    return model, score


def _print_report(model: Any, score: HeldOutScore | None, n_rows: int, show_depth: int | None) -> None:
    size = f"{describe_size(model)}, trained on {counted(n_rows, 'row')}"
    if not isinstance(model, BaseForest):
        print(fasttree.export_text(model, max_depth=show_depth))
        if show_depth is not None and show_depth < model.get_depth():
            size += f" (shown to depth {show_depth}; --show-depth all shows the rest)"
    print(describe_importances(model), size, sep="\n\n")
    if score is None:
        return
    metric, rows = "R²" if score.metric == "r2" else score.metric, counted(score.n_rows, "row")
    if score.score is None:
        print(f"Held-out {metric}: undefined on {rows} with a single value of the target")
        return
    guess = f"the mean, {score.guess:.6g}" if score.metric == "r2" else show_text(score.guess)
    print(f"Held-out {metric}: {show_score(score.score)} on {rows}")
    print(f"Baseline {metric}: {show_score(score.baseline)} (always {guess})")
    if score.log_loss is not None:
        print(f"Held-out ROC AUC: {show_score(score.roc_auc)}")
        print(f"Held-out log loss: {show_score(score.log_loss)}")
        print(f"Baseline log loss: {show_score(score.baseline_log_loss)} (always the classes' shares)")
