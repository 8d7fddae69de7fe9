"""`fasttree rank`: the columns, by the best split that each offers."""

from argparse import Namespace
from contextlib import ExitStack

import fasttree
from fasttree._cli.flags import CRITERIA
from fasttree._cli.messages import as_user_errors
from fasttree._cli.output import print_json
from fasttree._cli.problem import read_problem
from fasttree._export.tables import align
from fasttree._inspection.splits import outline_split


def run(arguments: Namespace) -> None:
    with ExitStack() as stack:
        problem, _ = read_problem(arguments, stack)
        criterion = arguments.criterion or CRITERIA[problem.task][0]
        with as_user_errors():
            features = problem.prepare("auto", arguments.threads)
            ranking = fasttree.rank_features(
                features, problem.target, criterion, sample_weight=problem.weights, n_jobs=arguments.threads
            )
    names = [entry.feature if isinstance(entry.feature, str) else f"x{entry.feature}" for entry in ranking]
    if arguments.json:
        columns = [
            {
                "column": name,
                "score": entry.score,
                "branches": [branch.condition for branch in entry.split.branches] if entry.split else [],
            }
            for name, entry in zip(names, ranking, strict=True)
        ]
        print_json({"target": problem.target.name, "criterion": criterion, "columns": columns})
    else:
        rows = [
            (name, f"{entry.score:#.4g}", outline_split(entry.split))
            for name, entry in zip(names, ranking, strict=True)
        ]
        print(align([("Column", criterion, "Best split"), *rows], "<><"))
