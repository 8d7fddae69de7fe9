"""`fasttree rank`: the columns, by the best split that each offers."""

import textwrap
from argparse import Namespace
from contextlib import ExitStack

import fasttree
from fasttree._cli.flags import CRITERIA
from fasttree._cli.messages import as_user_errors
from fasttree._cli.output import align, print_json
from fasttree._cli.problem import read_problem
from fasttree._inspection.splits import Split

MAX_SPLIT_WIDTH = 70


def run(arguments: Namespace) -> None:
    with ExitStack() as stack:
        problem, _ = read_problem(arguments, stack)
        criterion = arguments.criterion or CRITERIA[problem.task][0]
        with as_user_errors():
            features = problem.prepare("auto", arguments.threads)
            ranking = fasttree.rank_features(
                features, problem.target, criterion, sample_weight=problem.weights, n_jobs=arguments.threads
            )
    if arguments.json:
        columns = [
            {
                "column": entry.feature,
                "score": entry.score,
                "branches": [branch.condition for branch in entry.split.branches] if entry.split else [],
            }
            for entry in ranking
        ]
        print_json({"target": problem.target.name, "criterion": criterion, "columns": columns})
    else:
        rows = [(str(entry.feature), f"{entry.score:#.4g}", _outline(entry.split)) for entry in ranking]
        print(align([("Column", criterion, "Best split"), *rows], "<><"))


def _outline(split: Split | None) -> str:
    if split is None:
        return "none"
    if len(split.branches) > 2:
        return f"{len(split.branches):,} branches"
    return textwrap.shorten(split.branches[0].condition, MAX_SPLIT_WIDTH, placeholder=" ...")
