"""The flags of `fasttree bench`."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path

from fasttree._benchmark import defaults as bench_defaults
from fasttree._cli.flags import shared
from fasttree._cli.flags.values import json_file, whole
from fasttree._cli.reading.options import TextOptions

SUMMARY = "compare Gini, entropy and gain ratio in speed and accuracy"
USAGE = "%(prog)s [FILE --target COLUMN] [options]"
DESCRIPTION = (
    "Compare Gini, entropy by plain log calls, entropy by fasttree's own method, and gain ratio: the scoring "
    "kernel alone, whole fits, and the trees. Without FILE it uses a synthetic table."
)
EXAMPLE = "fasttree bench customers.csv --target churn --chart bench.png"
STANDARD_OUTPUT = Path("-")


def add_flags(parser: ArgumentParser) -> None:
    shared.add_data_flags(parser, tasks=("classification",))
    add = parser.add_argument_group("run").add_argument
    add(
        "--rows",
        type=whole(1),
        metavar="N",
        help=f"the rows of the synthetic table (default: {bench_defaults.N_ROWS})",
    )
    add(
        "--max-depth",
        type=shared.max_depth,
        default=bench_defaults.MAX_DEPTH,
        metavar="N",
        help="the greatest depth, or 'none', with which gain ratio can take minutes (default: %(default)s)",
    )
    add(
        "--max-bins",
        type=shared.max_bins,
        default=bench_defaults.MAX_BINS,
        metavar="N",
        help="the most bins per column, 'none' for an exact search, or 'auto' (default: %(default)s)",
    )
    add(
        "--repeats",
        type=whole(1),
        default=bench_defaults.N_REPEATS,
        metavar="N",
        help="how often each time is measured (default: %(default)s)",
    )
    add(
        "--folds",
        type=whole(2),
        default=bench_defaults.N_FOLDS,
        metavar="N",
        help="for cross-validated accuracy (default: %(default)s)",
    )
    add("--seed", type=shared.seed, default=0, metavar="N", help="seeds the folds (default: 0)")
    add("--threads", type=whole(1), metavar="N", help="for each fit (default: 1, which times most steadily)")

    add = parser.add_argument_group("output").add_argument
    add(
        "--json",
        nargs="?",
        type=json_file,
        const=STANDARD_OUTPUT,
        metavar="FILE.json",
        help="write every measurement as JSON; with no name, print that in place of the tables",
    )
    add("--chart", type=Path, metavar="FILE", help="draw a .png, .svg or .pdf; needs matplotlib")
    shared.add_text_flags(parser)


def check(parser: ArgumentParser, arguments: Namespace) -> None:
    if arguments.example or arguments.file is not None:
        shared.check_table(parser, arguments)
        if arguments.rows is not None:
            parser.error("--rows is the size of the synthetic table, so it cannot be given with another")
        return
    for name in (
        "target",
        "task",
        "drop",
        "categorical",
        "numeric",
        *(field.name for field in fields(TextOptions)),
    ):
        if getattr(arguments, name) != parser.get_default(name):
            parser.error(f"--{name.replace('_', '-')} needs a FILE")
