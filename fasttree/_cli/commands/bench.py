"""`fasttree bench`: compare Gini, entropy and gain ratio on this machine."""

from argparse import Namespace
from typing import Any

from fasttree._benchmark.comparison import compare_criteria
from fasttree._benchmark.report import check_chart
from fasttree._cli.flags import STANDARD_STREAM
from fasttree._cli.messages import UserError, as_user_errors, note
from fasttree._cli.output import check_output, writing
from fasttree._cli.problem import read_problem


def run(arguments: Namespace) -> None:
    prints_json = arguments.json == STANDARD_STREAM
    json_path, chart_path = None if prints_json else arguments.json, arguments.chart
    if json_path:
        check_output("--json", json_path, [arguments.file])
    if chart_path:
        with writing("--chart", chart_path):
            check_chart(chart_path)
        check_output("--chart", chart_path, [arguments.file])

    with as_user_errors():
        comparison = compare_criteria(
            *_read_classes(arguments),
            n_rows=arguments.rows,
            max_depth=arguments.max_depth,
            max_bins=arguments.max_bins,
            n_repeats=arguments.repeats,
            n_folds=arguments.folds,
            random_state=arguments.seed,
            n_jobs=arguments.threads or 1,
            verbose=True,
        )

    # The files come first, so that a reader who closes the pipe early does not lose them.
    try:
        for flag, path, save in (
            ("--json", json_path, comparison.save_json),
            ("--chart", chart_path, comparison.save_chart),
        ):
            if path:
                with writing(flag, path):
                    save(path)
                note(f"Wrote {path}.")
    finally:
        print(comparison.to_json().rstrip() if prints_json else comparison)


def _read_classes(arguments: Namespace) -> tuple[Any, Any]:
    if arguments.file is None and not arguments.example:
        return None, None
    problem, _ = read_problem(arguments)
    if not problem.is_classification:
        raise UserError(
            f"{problem.target.name!r} holds amounts, but Gini and entropy need classes. Choose another "
            "--target, or give --task classification to make each value a class."
        )
    if problem.weights is not None:
        raise UserError("the benchmark counts every row once, but the file gives weights. Remove them.")
    return problem.features, problem.target
