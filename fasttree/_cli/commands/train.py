"""`fasttree train`: read a table, score a model on held-out rows, and fit it on all of them."""

from argparse import Namespace
from collections.abc import Container
from contextlib import ExitStack
from dataclasses import asdict, replace
from typing import Any

import fasttree
from fasttree._cli.fitting import train_model
from fasttree._cli.messages import as_user_errors, note
from fasttree._cli.metrics import HeldOutScore
from fasttree._cli.models import describe_importances, describe_size, record_model, write_words
from fasttree._cli.output import check_output, print_json, show_score, writing
from fasttree._cli.problem import read_problem
from fasttree._estimators.forest import BaseForest
from fasttree._export.values import show_text
from fasttree._inspection.tracing import trace_fit
from fasttree._phrases import counted


def run(arguments: Namespace) -> None:
    if arguments.output:
        check_output("--output", arguments.output, [arguments.file])
    with ExitStack() as stack:
        problem, dialect = read_problem(arguments, stack)
        with as_user_errors():
            model, score = train_model(problem, arguments)

        # The file comes first, so that a reader who closes the pipe early does not lose it.
        if arguments.output:
            if problem.numeric_text:
                _accept_text(model, problem.numeric_text)
            model._file_reading = dialect.to_saved()
            with writing("--output", arguments.output):
                model.save(arguments.output)
            note(f"Wrote {arguments.output}.")
        trace = None
        if arguments.trace:
            with as_user_errors():
                features = problem.prepare(model.max_bins, model.n_jobs)
                trace = trace_fit(
                    model, model.tree_, features, problem.target, problem.weights, arguments.show_depth
                )
    if arguments.json:
        print_json(
            {
                "target": problem.target.name,
                "n_rows": len(problem),
                "columns": problem.kinds,
                **record_model(model),
                "held_out": score and score._asdict(),
                "output": arguments.output,
                **({"trace": asdict(trace)} if trace else {}),
            }
        )
    else:
        if trace:
            print(trace, end="\n\n")
        _print_report(model, score, len(problem), arguments)


def _print_report(model: Any, score: HeldOutScore | None, n_rows: int, arguments: Namespace) -> None:
    size, show_depth = f"{describe_size(model)}, trained on {counted(n_rows, 'row')}", arguments.show_depth
    if not isinstance(model, BaseForest):
        print(write_words(fasttree.export_text, model, arguments, True, max_depth=show_depth))
        if show_depth is not None and show_depth < model.get_depth():
            size += f" (shown to depth {show_depth}; --show-depth all shows the rest)"
    print(describe_importances(model), size, sep="\n\n")
    if score is None:
        return
    metric, rows = "R²" if score.metric == "r2" else score.metric, counted(score.n_rows, "row")
    held_out, baseline = (
        f"{title} weighted" if score.is_weighted else title for title in ("Held-out", "Baseline")
    )
    if score.score is None:
        print(f"{held_out} {metric}: undefined on {rows} with a single value of the target")
        return
    guess = f"the mean, {score.guess:.6g}" if score.metric == "r2" else show_text(score.guess)
    print(f"{held_out} {metric}: {show_score(score.score)} on {rows}")
    print(f"{baseline} {metric}: {show_score(score.baseline)} (always {guess})")
    if score.log_loss is not None:
        print(f"{held_out} ROC AUC: {show_score(score.roc_auc)}")
        print(f"{held_out} log loss: {show_score(score.log_loss)}")
        print(f"{baseline} log loss: {show_score(score.baseline_log_loss)} (always the classes' shares)")
    if score.mean_cost is not None:
        print(f"{held_out} mean cost: {score.mean_cost:.4g}")
        print(
            f"{baseline} mean cost: {score.baseline_mean_cost:.4g} (always {show_text(score.cheapest_guess)})"
        )


def _accept_text(model: Any, names: Container[str]) -> None:
    """Let the model take these columns as their file has them, as it would after a fit on the text."""
    schema = model._schema
    types = (replace(own, is_text=name in names) for name, own in zip(schema.keys, schema.types, strict=True))
    model._schema = replace(schema, types=tuple(types))
