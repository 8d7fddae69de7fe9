"""`fasttree train`: read a table, fit a tree, and print it with its held-out score."""

from argparse import Namespace
from functools import partial
from pathlib import Path

import numpy as np

import fasttree
from fasttree._cli.arguments import SIZE_PARAMETERS, text_options
from fasttree._cli.depth import Model, choose_depth
from fasttree._cli.messages import UserError, counted, note
from fasttree._cli.problem import Problem, pose_problem
from fasttree._cli.reading.table import Roles, read_table
from fasttree._cli.scoring import describe_score
from fasttree._cli.summary import describe_table

EXAMPLE_FILE = Path(__file__).parent / "examples" / "penguins.csv"
EXAMPLE_TARGET = "species"
EXAMPLE_CREDIT = "Example data: Palmer penguins, by Kristen Gorman, Allison Horst and Alison Hill (CC0)."


def run(arguments: Namespace) -> None:
    problem = read_problem(arguments)
    random = np.random.default_rng(arguments.seed)
    training, held_out = (
        problem.hold_out(arguments.test_size, random) if arguments.test_size else (problem, None)
    )
    try:
        model = _fit(training, arguments, random)
    except (ValueError, TypeError) as error:
        # The estimators check parameters and columns, and their messages name the one at fault.
        raise UserError(str(error)) from error

    print(fasttree.export_text(model, max_depth=arguments.show_depth).rstrip("\n"), end="\n\n")
    print(_describe_size(model, len(training), arguments.show_depth))
    if held_out is not None:
        print(describe_score(model, training, held_out))


def read_problem(arguments: Namespace) -> Problem:
    path, target = arguments.file, arguments.target
    if arguments.example:
        note(EXAMPLE_CREDIT)
        path, target = EXAMPLE_FILE, target or EXAMPLE_TARGET
    roles = Roles(target, arguments.drop, arguments.categorical)
    table, roles = read_table(path, roles, text_options(arguments))
    describe_table(path, table)
    return pose_problem(table, roles, arguments.task)


def _fit(training: Problem, arguments: Namespace, random: np.random.Generator) -> Model:
    # A flag that is not given is absent from `arguments`, so that the estimator's own default holds.
    given = vars(arguments)
    parameters = {name: given[name] for name in (*SIZE_PARAMETERS, "criterion", "max_bins") if name in given}
    estimator = (
        fasttree.DecisionTreeClassifier if training.is_classification else fasttree.DecisionTreeRegressor
    )
    new_model = partial(estimator, n_jobs=arguments.threads, random_state=arguments.seed, **parameters)
    if parameters.keys() & SIZE_PARAMETERS:
        model = new_model()
    else:
        model = new_model(max_depth=choose_depth(training, lambda depth: new_model(max_depth=depth), random))
    return model.fit(training.features, training.target)


def _describe_size(model: Model, n_rows: int, show_depth: int | None) -> str:
    depth, leaves = model.get_depth(), counted(model.get_n_leaves(), "leaf", "leaves")
    size = f"Tree: depth {depth}, {leaves}, trained on {counted(n_rows, 'row')}"
    if show_depth is not None and show_depth < depth:
        return f"{size} (shown to depth {show_depth}; --show-depth all shows the rest)"
    return size
