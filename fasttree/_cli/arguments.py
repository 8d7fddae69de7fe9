"""The flags of every command. Nothing heavy is imported here, so that `--help` answers at once."""

import io
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path

from fasttree import __version__
from fasttree._benchmark import defaults as bench_defaults
from fasttree._cli.reading.options import USUAL_MISSING_MARKS, TextOptions

SIZE_PARAMETERS = ("max_depth", "min_samples_leaf", "max_leaf_nodes")
DEFAULT_TEST_SIZE = 0.2
DEFAULT_SHOW_DEPTH = 4
MAX_BINS = 65_535
MAX_SEED = 2**32 - 1
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
STANDARD_OUTPUT = Path("-")


def parse_arguments(argv: Sequence[str] | None) -> Namespace:
    # Abbreviations are off because a new flag would break the scripts that use them.
    parser = ArgumentParser(
        prog="fasttree",
        description="Fast decision trees from CSV, TSV and Parquet files.",
        epilog="To see one at work: fasttree train --example",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"fasttree {__version__}")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND")
    train = commands.add_parser(
        "train",
        usage="%(prog)s FILE --target COLUMN [options]\n       %(prog)s --example [options]",
        prog="fasttree train",
        help="train a tree, and print it with its held-out score",
        description="Train a decision tree, and print it with its score on held-out rows. The result goes to "
        "standard output, and notes on how the file was read go to standard error.",
        allow_abbrev=False,
    )
    _add_data_flags(train, tasks=("classification", "regression"))
    _add_tree_flags(train)
    _add_run_flags(train)
    _add_text_flags(train)
    bench = commands.add_parser(
        "bench",
        usage="%(prog)s [FILE --target COLUMN] [options]",
        prog="fasttree bench",
        help="compare Gini, entropy and gain ratio in speed and accuracy",
        description="Compare Gini, entropy by plain log calls, entropy by fasttree's own method, and gain "
        "ratio: the scoring kernel alone, whole fits, and the trees. Without FILE it uses a synthetic table.",
        allow_abbrev=False,
    )
    _add_data_flags(bench, tasks=("classification",))
    _add_bench_flags(bench)
    _add_text_flags(bench)

    arguments = parser.parse_args(argv)
    if arguments.command is None:
        parser.error("name a command, as in: fasttree train --example")
    if arguments.command == "bench":
        _check_bench_table(bench, arguments)
    else:
        _check_table(train, arguments)
    return arguments


def text_options(arguments: Namespace) -> TextOptions:
    given = {field.name: getattr(arguments, field.name) for field in fields(TextOptions)}
    given["missing"] = tuple(given["missing"])
    return TextOptions(**given)


def _check_table(parser: ArgumentParser, arguments: Namespace) -> None:
    if arguments.example == (arguments.file is not None):
        parser.error("give either FILE or --example")
    if arguments.target is None and not arguments.example:
        parser.error("name the column to predict with --target")


def _check_bench_table(parser: ArgumentParser, arguments: Namespace) -> None:
    if arguments.example or arguments.file is not None:
        _check_table(parser, arguments)
        if arguments.rows is not None:
            parser.error("--rows is the size of the synthetic table, so it cannot be given with another")
        return
    for name in ("target", "task", "drop", "categorical", *(field.name for field in fields(TextOptions))):
        if getattr(arguments, name) != parser.get_default(name):
            parser.error(f"--{name.replace('_', '-')} needs a FILE")


def _add_data_flags(parser: ArgumentParser, tasks: Sequence[str]) -> None:
    add = parser.add_argument_group(
        "data", "A column is a name or a position, counted from 1. COLUMNS has commas between them."
    ).add_argument
    add("file", nargs="?", type=Path, metavar="FILE", help="a local CSV, TSV or Parquet file")
    add("--example", action="store_true", help="use the bundled table of penguins, and predict their species")
    add("--target", metavar="COLUMN", help="the column to predict")
    add("--task", choices=tasks, help="default: judged from the target's values")
    add("--drop", action="append", default=[], metavar="COLUMNS", help="columns to leave out")
    add("--categorical", action="append", default=[], metavar="COLUMNS", help="columns to read as categories")


def _add_tree_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group(
        "tree",
        "With none of the first three flags, the depth is chosen on a validation part of the training rows.",
        argument_default=SUPPRESS,
    ).add_argument
    add(
        "--max-depth", type=_whole(1, words={"none": None}), metavar="N", help="the greatest depth, or 'none'"
    )
    add("--min-samples-leaf", type=_whole(1), metavar="N", help="the fewest rows in a leaf")
    add("--max-leaf-nodes", type=_whole(2), metavar="N", help="the most leaves; the best splits come first")
    add(
        "--criterion",
        metavar="NAME",
        help="gini, entropy or gain_ratio; for regression, squared_error, absolute_error or poisson",
    )
    add(
        "--max-bins",
        type=_whole(2, MAX_BINS, words={"auto": "auto", "none": None}),
        metavar="N",
        help="the most bins per column, 'none' for an exact search, or 'auto' (default)",
    )


def _add_run_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("run").add_argument
    add(
        "--test-size",
        type=_share,
        default=DEFAULT_TEST_SIZE,
        metavar="SHARE",
        help="the share of rows held out for the score, or 0 for none (default: %(default)s)",
    )
    add("--seed", type=_whole(0, MAX_SEED), default=0, metavar="N", help="seeds the shuffle (default: 0)")
    add("--threads", type=_whole(1), metavar="N", help="default: every core")
    add(
        "--show-depth",
        type=_whole(0, words={"all": None}),
        default=DEFAULT_SHOW_DEPTH,
        metavar="N",
        help="how many levels of the tree to print, or 'all' (default: %(default)s)",
    )


def _add_bench_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("run").add_argument
    add(
        "--rows",
        type=_whole(1),
        metavar="N",
        help=f"the rows of the synthetic table (default: {bench_defaults.N_ROWS})",
    )
    add(
        "--max-depth",
        type=_whole(1, words={"none": None}),
        default=bench_defaults.MAX_DEPTH,
        metavar="N",
        help="the greatest depth, or 'none', with which gain ratio can take minutes (default: %(default)s)",
    )
    add(
        "--max-bins",
        type=_whole(2, MAX_BINS, words={"auto": "auto", "none": None}),
        default=bench_defaults.MAX_BINS,
        metavar="N",
        help="the most bins per column, 'none' for an exact search, or 'auto' (default: %(default)s)",
    )
    add(
        "--repeats",
        type=_whole(1),
        default=bench_defaults.N_REPEATS,
        metavar="N",
        help="how often each time is measured (default: %(default)s)",
    )
    add(
        "--folds",
        type=_whole(2),
        default=bench_defaults.N_FOLDS,
        metavar="N",
        help="for cross-validated accuracy (default: %(default)s)",
    )
    add("--seed", type=_whole(0, MAX_SEED), default=0, metavar="N", help="seeds the folds (default: 0)")
    add("--threads", type=_whole(1), metavar="N", help="for each fit (default: 1, which times most steadily)")

    add = parser.add_argument_group("output").add_argument
    add(
        "--json",
        nargs="?",
        type=_json_file,
        const=STANDARD_OUTPUT,
        metavar="FILE.json",
        help="write every measurement as JSON; with no name, print that in place of the tables",
    )
    add("--chart", type=Path, metavar="FILE", help="draw a .png, .svg or .pdf; needs matplotlib")


def _add_text_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group(
        "text files", "Rarely needed: a message names the one to give."
    ).add_argument
    add(
        "--encoding",
        type=_encoding,
        default=TextOptions.encoding,
        metavar="NAME",
        help="default: %(default)s",
    )
    add("--separator", type=_separator, metavar="CHAR", help="the character between cells, 'tab' or 'space'")
    add("--header", action=BooleanOptionalAction, help="whether the first row names the columns")
    add("--skip-rows", type=_whole(0), metavar="N", help="the number of rows above the table")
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


def _whole(
    least: int, most: int | None = None, words: Mapping[str, str | None] | None = None
) -> Callable[[str], int | str | None]:
    """A parser for a whole number within bounds, or one of a few words."""

    def parse(text: str) -> int | str | None:
        if words and text.lower() in words:
            return words[text.lower()]
        if text.isdecimal() and least <= int(text) and (most is None or int(text) <= most):
            return int(text)
        bounds = f"of at least {least}" if most is None else f"from {least} to {most}"
        expected = " or ".join([f"a whole number {bounds}", *map(repr, words or ())])
        raise ArgumentTypeError(f"expected {expected}, not {text!r}")

    return parse


def _share(text: str) -> float:
    try:
        if 0 <= float(text) < 1:
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"expected a share from 0 to below 1, such as 0.25, not {text!r}")


def _json_file(name: str) -> Path:
    """The name is optional, so a table given after the flag would be taken for it and overwritten."""
    if not name.lower().endswith(".json"):
        raise ArgumentTypeError(f"expected a name that ends in .json, not {name!r}")
    return Path(name)


def _encoding(name: str) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(), name).encoding
    except LookupError:
        raise ArgumentTypeError(f"{name!r} is not a text encoding; try cp1252, gbk or utf-16") from None


def _separator(text: str) -> str:
    separator = SEPARATOR_NAMES.get(text.lower(), text)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise ArgumentTypeError(f"expected one ASCII character, 'tab' or 'space', not {text!r}")
    return separator
