"""What the commands start from: a table to learn from, or a saved model."""

from argparse import Namespace
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

import fasttree
from fasttree._cli.flags.shared import CRITERIA, text_options
from fasttree._cli.learning.numerals import as_numbers, find_numerals
from fasttree._cli.learning.problem import Problem
from fasttree._cli.learning.summary import describe_table
from fasttree._cli.learning.task import define_problem
from fasttree._cli.messages import UserError, note
from fasttree._cli.reading.options import CsvDialect
from fasttree._cli.reading.roles import Roles
from fasttree._cli.reading.stored import map_cells
from fasttree._cli.reading.table import as_categorical, read_table
from fasttree._phrases import suggest

EXAMPLE_FILE = Path(__file__).parents[1] / "examples" / "penguins.csv"
EXAMPLE_TARGET = "species"
EXAMPLE_CREDIT = "Example data: Palmer penguins, by Kristen Gorman, Allison Horst and Alison Hill (CC0)."


def read_problem(arguments: Namespace, stack: ExitStack | None = None) -> tuple[Problem, CsvDialect]:
    """Given a `stack`, a large table stays on disk until the stack closes."""
    criterion = getattr(arguments, "criterion", None)
    known = [name for names in CRITERIA.values() for name in names]
    if criterion not in (None, *known):
        hint = suggest(str(criterion), known) or f"The criteria are {', '.join(known)}."
        raise UserError(f"--criterion: there is no criterion {criterion!r}. {hint}")

    path, target = arguments.file, arguments.target
    if arguments.example:
        note(EXAMPLE_CREDIT)
        path, target = EXAMPLE_FILE, target or EXAMPLE_TARGET
    roles = Roles(target, arguments.drop, arguments.categorical, arguments.numeric, arguments.task)
    is_c45 = getattr(arguments, "algorithm", None) == "c45"  # It takes an Enum as a nominal attribute.
    table, roles, dialect = read_table(path, roles, text_options(arguments), stack, drops_enums=not is_c45)
    numerals = find_numerals(table, roles) if dialect.separator is None else set()
    if numerals:
        table = map_cells(table, partial(as_numbers, names=numerals))
    describe_table(path, table)
    problem = define_problem(table, roles, dialect.has_header)
    if criterion not in (None, *CRITERIA[problem.task]):
        raise UserError(
            f"--criterion {criterion} is not for {problem.task}. Choose from "
            f"{', '.join(CRITERIA[problem.task])}, or give another --task."
        )
    features = map_cells(problem.features, partial(as_categorical, dtype=pl.String, names=problem.kinds))
    return replace(problem, features=features, numerals=numerals), dialect


def load_model(path: Path) -> Any:
    try:
        return fasttree.load(path)
    except OSError as error:
        raise UserError(f"cannot read the model {str(path)!r}: {error.strerror or error}.") from error
    except fasttree.ModelFileError as error:
        raise UserError(str(error)) from error


def load_predictor(arguments: Namespace) -> tuple[Any, CsvDialect]:
    model = load_model(arguments.model)
    if model.n_outputs_ != 1:
        raise UserError(
            f"the model has {model.n_outputs_} outputs, and the command takes one. Use it in Python."
        )
    model.n_jobs = arguments.threads
    return model, CsvDialect.from_saved(getattr(model, "_file_reading", None))
