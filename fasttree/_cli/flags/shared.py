"""Flags that several commands have."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace, _ArgumentGroup
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

from fasttree._cli.flags.values import encoding, separator, whole
from fasttree._cli.reading.options import USUAL_MISSING_MARKS, TextOptions

TASKS = ("classification", "regression")
CRITERIA = {
    "classification": ("gini", "entropy", "gain_ratio", "log_loss"),
    "regression": ("squared_error", "absolute_error", "poisson"),
}
CRITERION_HELP = (
    "gini (default), entropy or gain_ratio; for regression, squared_error (default), "
    "absolute_error or poisson"
)
FILE_HELP = (
    "a local CSV, TSV, Parquet or ARFF file, which may be compressed, or a folder of Parquet files; "
    "- is standard input"
)
MODEL_HELP = "a file from 'fasttree train --output' or model.save()"
MAX_BINS = 65_535
MAX_SEED = 2**32 - 1

max_bins = whole(2, MAX_BINS, words={"auto": "auto", "none": None})
max_depth = whole(1, words={"none": None})
show_depth = whole(0, words={"all": None})
seed = whole(0, MAX_SEED)


def add_json(group: _ArgumentGroup) -> None:
    group.add_argument("--json", action="store_true", help="print the result as JSON")


def add_threads(group: _ArgumentGroup) -> None:
    group.add_argument("--threads", type=whole(1), metavar="N", help="default: every core")


def add_model_and_file(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("file", type=Path, metavar="FILE", help=FILE_HELP)


def add_data_flags(parser: ArgumentParser, tasks: Sequence[str]) -> None:
    add = parser.add_argument_group(
        "data",
        "A column is a name or a position, counted from 1; -1 is the last. COLUMNS has commas between them.",
    ).add_argument
    add("file", nargs="?", type=Path, metavar="FILE", help=FILE_HELP)
    add("--example", action="store_true", help="use the bundled table of penguins, and predict their species")
    add("--target", metavar="COLUMN", help="the column to predict")
    add("--task", choices=tasks, help="default: judged from the target's values")
    add("--drop", action="append", default=[], metavar="COLUMNS", help="columns to leave out")
    add("--categorical", action="append", default=[], metavar="COLUMNS", help="columns to read as categories")
    add("--numeric", action="append", default=[], metavar="COLUMNS", help="columns to read as numbers")


def check_table(parser: ArgumentParser, arguments: Namespace) -> None:
    if arguments.example == (arguments.file is not None):
        parser.error("give either FILE or --example")
    if arguments.target is None and not arguments.example:
        parser.error("name the column to predict with --target")


def add_text_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group(
        "text files", "Rarely needed: a message names the one to give."
    ).add_argument
    add(
        "--encoding",
        type=encoding,
        default=TextOptions.encoding,
        metavar="NAME",
        help="default: %(default)s",
    )
    add("--separator", type=separator, metavar="CHAR", help="the character between cells, 'tab' or 'space'")
    add("--header", action=BooleanOptionalAction, help="whether the first row names the columns")
    add("--skip-rows", type=whole(0), metavar="N", help="the number of rows above the table")
    add("--decimal", choices=("point", "comma"), help="the decimal mark, which settles 1.234 and 1,234")
    add("--date-order", choices=("dmy", "mdy"), help="day or month first, which settles 01/02/2024")
    add(
        "--missing",
        action="append",
        default=[],
        metavar="TEXT",
        help=f"a cell that means 'missing', besides empty ones and {' '.join(USUAL_MISSING_MARKS)}; "
        "may be repeated; '' turns those usual marks off",
    )


def text_options(arguments: Namespace) -> TextOptions:
    given = {field.name: getattr(arguments, field.name) for field in fields(TextOptions)}
    given["missing"] = tuple(given["missing"])
    return TextOptions(**given)
