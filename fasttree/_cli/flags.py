"""The flags of every command. Nothing heavy is imported here, so that `--help` answers at once."""

import re
from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

from fasttree import __version__
from fasttree._benchmark.defaults import MAX_BINS, MAX_DEPTH, N_FOLDS, N_REPEATS, N_ROWS
from fasttree._cli import flag_values
from fasttree._cli.reading.options import DEFAULT_NA_VALUES, TextOptions
from fasttree._phrases import suggest

STANDARD_STREAM = Path("-")
TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".arff")
CRITERIA = {
    "classification": ("gini", "entropy", "gain_ratio", "log_loss"),
    "regression": ("squared_error", "absolute_error", "poisson"),
}
CRITERION_HELP = (
    "gini (default), entropy or gain_ratio; for regression, squared_error (default), "
    "absolute_error or poisson"
)
FILE_HELP = (
    "a local CSV, TSV, Parquet, ARFF or libsvm file, which may be compressed, or a folder of Parquet files; "
    "- is standard input"
)
MODEL_HELP = "a file from 'fasttree train --output' or model.save()"
FORMATS = {
    ".txt": "text",
    ".rules": "rules",
    ".sql": "sql",
    ".c": "c",
    ".h": "c",
    ".dot": "dot",
    ".gv": "dot",
    ".svg": "svg",
    ".html": "html",
    ".htm": "html",
    ".onnx": "onnx",
}


DEFAULT_TEST_SIZE = 0.2
DEFAULT_SHOW_DEPTH = 4
DEFAULT_SHOW_CATEGORIES = 30  # They take a few lines of a terminal.
READABLE_LEAVES = 50  # Their rules fill a page or two.
LEAVES_PER_CLASS = 2  # Where that makes more. Each class needs a leaf, and splits cut some classes in two.
TABLE_FLAGS = ("target", "task", "drop", "categorical", "numeric")
CLASS_FLAGS = ("class_weight", "ccp_scoring")
SIZE_FLAGS = ("max_depth", "min_samples_leaf", "max_leaf_nodes", "ccp_alpha")
_GROWTH_FLAGS = (*SIZE_FLAGS, "max_bins", "class_weight")
_SHAPE_FLAGS = ("categorical_split", "numeric_split", "max_branches")
_FOREST_FLAGS = (*_GROWTH_FLAGS, "criterion", "category_penalty", "trees", *_SHAPE_FLAGS)
FLAGS_BY_ALGORITHM = {
    "cart": (*_GROWTH_FLAGS, "criterion", "category_penalty", "ccp_scoring", "lookahead", *_SHAPE_FLAGS),
    "id3": (*_GROWTH_FLAGS, "ccp_scoring", "max_branches"),
    "c45": ("min_samples_leaf", "max_bins", "confidence"),
    "forest": _FOREST_FLAGS,
    "extra-trees": _FOREST_FLAGS,
}


# Refuses flags that do not go together.
Check = Callable[[ArgumentParser, Namespace], None]


def build_parser() -> tuple[ArgumentParser, dict[str, ArgumentParser]]:
    """The main parser, and each command's."""
    # Abbreviations are off because a new flag would break the scripts that use them.
    parser = ArgumentParser(
        prog="fasttree",
        description="Fast decision trees from CSV, TSV, Parquet, ARFF and libsvm files. Results go to "
        "standard output, and notes to standard error.",
        epilog="To see one at work: fasttree train --example",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"fasttree {__version__}")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND")
    for add_command in (_add_train, _add_predict, _add_evaluate, _add_show, _add_rank, _add_bench):
        add_command(commands)
    return parser, commands.choices


def parse_arguments(argv: Sequence[str] | None) -> Namespace:
    parser, commands = build_parser()
    arguments, unknown = parser.parse_known_args(argv)
    subparser = commands.get(arguments.command, parser)
    if unknown:
        hint = suggest(unknown[0].partition("=")[0], subparser._option_string_actions)
        if not unknown[0].startswith("-"):
            hint = "Give one file or folder, put commas between columns, and quote a name that has spaces."
        subparser.error(f"unrecognized arguments: {' '.join(unknown)}. {hint}".rstrip())
    if arguments.command is None:
        parser.error("name a command, as in: fasttree train --example")
    if arguments.check:
        arguments.check(subparser, arguments)
    return arguments


def _add_command(
    commands: Any, name: str, summary: str, example: str, check: Check | None = None, **texts: str
) -> ArgumentParser:
    parser: ArgumentParser = commands.add_parser(
        name, prog=f"fasttree {name}", help=summary, epilog=f"Example: {example}", allow_abbrev=False, **texts
    )
    parser.set_defaults(check=check, threads=None)
    return parser


def _add_train(commands: Any) -> None:
    parser = _add_command(
        commands,
        "train",
        summary="train a tree or a forest, and print it with its held-out score",
        usage="%(prog)s FILE --target COLUMN [--output MODEL] [options]\n       %(prog)s --example [options]",
        description="Train a model, by default a pruned tree, and score it on held-out rows beside a "
        "baseline. The model that is printed and saved is then fitted on all rows. Notes say how each column "
        "was read.",
        example="fasttree train customers.csv --target churn --drop id --output churn.ftree",
        check=_check_train,
    )
    _add_data_flags(parser)

    # A flag that is not given is absent from the result, so that the estimator's own default holds.
    add = parser.add_argument_group(
        "model",
        f"Without a size flag, CART is pruned by validation, to at most {READABLE_LEAVES} leaves or, if that "
        f"is more, {LEAVES_PER_CLASS} for each class.",
        argument_default=SUPPRESS,
    ).add_argument
    add(
        "--algorithm",
        type=lambda name: name.lower().replace(".", ""),
        choices=FLAGS_BY_ALGORITHM,
        default="cart",
        metavar="NAME",
        help="cart (default), id3, c45, forest or extra-trees",
    )
    add("--max-depth", type=flag_values.max_depth, metavar="N", help="size: the greatest depth, or 'none'")
    add(
        "--min-samples-leaf", type=flag_values.integer(1), metavar="N", help="size: the fewest rows in a leaf"
    )
    add(
        "--max-leaf-nodes",
        type=flag_values.integer(2),
        metavar="N",
        help="size: the most leaves, best splits first",
    )
    add(
        "--ccp-alpha",
        type=flag_values.alpha,
        metavar="A",
        help="size: the price of a leaf in pruning, or 'cv'",
    )
    add(
        "--ccp-scoring",
        choices=("brier", "accuracy", "log_loss"),
        metavar="NAME",
        help="what pruning by validation judges classes by: brier (default), accuracy or log_loss",
    )
    add(
        "--lookahead",
        type=int,
        choices=(0, 1, 2),
        nargs="?",
        const=1,
        metavar="N",
        help="judge each split by the tree that follows it: 1 if N is left out, 2 to look further, 0 for "
        "greedy splits (default: 1 with no size flag, unless the table is large)",
    )
    add("--criterion", metavar="NAME", help=CRITERION_HELP)
    add(
        "--category-penalty",
        type=flag_values.penalty,
        metavar="P",
        help="how much more a split of many categories must gain; 0 is the textbook search (default: 1)",
    )
    add(
        "--categorical-split",
        type=flag_values.option,
        choices=("subset", "one_vs_rest", "multiway"),
        metavar="SHAPE",
        help="subset (default: two sets of categories), one_vs_rest, or multiway (a branch for each)",
    )
    add(
        "--numeric-split",
        type=flag_values.option,
        choices=("threshold", "interval", "equal_width", "multiway"),
        metavar="SHAPE",
        help="threshold (default), interval, equal_width or multiway",
    )
    add(
        "--max-branches",
        type=flag_values.max_branches,
        metavar="N",
        help="the most branches into which equal_width, multiway and id3 cut a number (default: 10)",
    )
    add("--class-weight", choices=("balanced",), help="make rare classes count as much as common ones")
    add(
        "--max-bins",
        type=flag_values.max_bins,
        metavar="N",
        help="the most bins per column, 'none' for an exact search, or 'auto' (default, but 'none' for c45): "
        "exact for a tree on a table that is held in memory, while a forest lets bins choose each column",
    )
    add("--trees", type=flag_values.integer(1), metavar="N", help="the size of a forest (default: 100)")
    add(
        "--confidence",
        type=flag_values.share,
        metavar="SHARE",
        help="for c45; less prunes more (default: 0.25)",
    )

    _add_class_flags(parser)
    run = parser.add_argument_group("run")
    run.add_argument(
        "--test-size",
        type=flag_values.share,
        default=DEFAULT_TEST_SIZE,
        metavar="SHARE",
        help="the share of rows held out for the score, or 0 for none (default: %(default)s)",
    )
    run.add_argument("--seed", type=flag_values.seed, default=0, metavar="N", help="default: %(default)s")
    _add_threads(run)

    output = parser.add_argument_group("output")
    output.add_argument("-o", "--output", type=Path, metavar="MODEL", help="save the model in this file")
    output.add_argument(
        "--show-depth",
        type=flag_values.show_depth,
        default=DEFAULT_SHOW_DEPTH,
        metavar="N",
        help="how many levels of the tree to print, or 'all' (default: %(default)s)",
    )
    _add_show_categories(output, str(DEFAULT_SHOW_CATEGORIES))
    output.add_argument(
        "--trace", action="store_true", help="also print every column's best split and scores at each node"
    )
    _add_json(output)
    _add_text_flags(parser)


def _check_train(parser: ArgumentParser, arguments: Namespace) -> None:
    _check_table(parser, arguments)
    given = vars(arguments)
    for name in given:
        algorithms = [algorithm for algorithm, names in FLAGS_BY_ALGORITHM.items() if name in names]
        if algorithms and arguments.algorithm not in algorithms:
            parser.error(f"--{name.replace('_', '-')} needs --algorithm {' or '.join(algorithms)}")
    is_cut = arguments.algorithm == "id3" or given.get("numeric_split") in ("equal_width", "multiway")
    if "max_branches" in given and not is_cut:
        parser.error("--max-branches needs --numeric-split equal_width or multiway, or --algorithm id3")
    if arguments.trace and "trees" in FLAGS_BY_ALGORITHM[arguments.algorithm]:
        parser.error("--trace needs --algorithm cart or id3 or c45")
    is_sized = arguments.algorithm != "cart" or given.keys() & SIZE_FLAGS
    has_limit = given.get("max_depth") or given.get("max_leaf_nodes") or given.get("ccp_alpha")
    if given.get("lookahead") and is_sized and not has_limit:
        parser.error("--lookahead needs --max-depth, --max-leaf-nodes, --ccp-alpha, or no size flag")
    if "ccp_scoring" in given and is_sized and given.get("ccp_alpha") != "cv":
        parser.error("--ccp-scoring needs --ccp-alpha cv, or --algorithm cart with no size flag")
    if arguments.output and arguments.output.suffix.lower() in (*FORMATS, *TABLE_SUFFIXES):
        parser.error(
            f"--output saves the model, which is not a {arguments.output.suffix} file. Name it like "
            "model.ftree, and give that to 'fasttree show' or 'fasttree predict'"
        )


def _add_predict(commands: Any) -> None:
    parser = _add_command(
        commands,
        "predict",
        summary="predict each row of a file",
        usage="%(prog)s MODEL FILE [--output FILE] [options]",
        description="Predict each row of a file of any size, a block at a time. Columns are found by name "
        "and read as they were in training. The result is a table, in the file's order, with a column named "
        "prediction.",
        example="fasttree predict churn.ftree new.csv --keep id --probabilities --output scored.csv",
    )
    _add_model_and_file(parser)
    output = parser.add_argument_group("output")
    add = output.add_argument
    add(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="a .csv, .tsv or .parquet file, or .csv.gz and the like (default: CSV on standard output)",
    )
    add("--keep", action="append", default=[], metavar="COLUMNS", help="columns of FILE to copy, or 'all'")
    add("--probabilities", action="store_true", help="add a column for each class")
    add("--explain", action="store_true", help="add each row's reason in words, which is much slower")
    add("--shap", action="store_true", help="explain each row by its three largest SHAP values")
    _add_json(output)
    _add_class_flags(parser)
    _add_threads(parser.add_argument_group("run"))
    _add_text_flags(parser)


def _add_evaluate(commands: Any) -> None:
    parser = _add_command(
        commands,
        "evaluate",
        summary="score a model on a file that has the answers",
        usage="%(prog)s MODEL FILE [options]",
        description="Compare a model's predictions with a file's own target: accuracy, AUC, log loss, "
        "precision, recall and a confusion matrix for classes, and R² and the mean errors for numbers.",
        example="fasttree evaluate churn.ftree last-month.csv",
    )
    _add_model_and_file(parser)
    _add_class_flags(parser, has_focus=False)
    run = parser.add_argument_group("run")
    run.add_argument(
        "--target", metavar="COLUMN", help="the column with the answers (default: as in training)"
    )
    _add_threads(run)
    _add_json(run)
    _add_text_flags(parser)


def _add_show(commands: Any) -> None:
    parser = _add_command(
        commands,
        "show",
        summary="write a model as text, rules, SQL, C or a picture",
        usage="%(prog)s MODEL [--output FILE ...] [options]",
        description="Print a saved model, or write it to files whose extensions name the format: "
        + " ".join(FORMATS),
        example="fasttree show churn.ftree --output churn.rules churn.sql churn.svg",
        check=_check_show,
    )
    parser.add_argument("model", type=Path, metavar="MODEL", help=MODEL_HELP)
    output = parser.add_argument_group("output")
    add = output.add_argument
    add(
        "-o",
        "--output",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="one or more",
    )
    add(
        "--format",
        choices=dict.fromkeys(FORMATS.values()),
        metavar="NAME",
        help="text, rules, sql, c, dot, svg, html or onnx: for standard output, or in place of one extension",
    )
    add(
        "--show-depth",
        type=flag_values.show_depth,
        default=SUPPRESS,
        metavar="N",
        help="how many levels text and pictures show, or 'all' (default: all text, and what fits a picture)",
    )
    add(
        "--dialect",
        choices=("sqlite", "duckdb", "postgresql"),
        default="sqlite",
        help="of SQL (default: sqlite)",
    )
    add("--title", metavar="TEXT", help="a heading for pictures")
    add("--tree", type=flag_values.integer(1), metavar="N", help="show one tree of a forest, counted from 1")
    _add_show_categories(output, f"all in a file or with --format, and otherwise {DEFAULT_SHOW_CATEGORIES}")
    _add_json(output)
    _add_class_flags(parser)


def _check_show(parser: ArgumentParser, arguments: Namespace) -> None:
    if arguments.format and len(arguments.output) > 1:
        parser.error("--format is for one output. With several, their extensions name the formats")
    if arguments.format and arguments.json and not arguments.output:
        parser.error("--format and --json cannot both be printed. Give --output for the first")
    if arguments.format == "onnx" and not arguments.output:
        parser.error("--format onnx is not text, so it needs --output")
    for path in arguments.output:
        if not arguments.format and path.suffix.lower() not in FORMATS:
            parser.error(
                f"{path} has none of the extensions {' '.join(FORMATS)}. Choose one, or give --format"
            )


def _add_rank(commands: Any) -> None:
    parser = _add_command(
        commands,
        "rank",
        summary="rank the columns by how well each alone splits the target",
        usage="%(prog)s FILE --target COLUMN [options]\n       %(prog)s --example [options]",
        description="List the columns, best first, with the score of each one's best split of all the rows. "
        "A column of categories gets a branch for each level, as in textbooks.",
        example="fasttree rank customers.csv --target churn --criterion gain_ratio",
        check=_check_table,
    )
    _add_data_flags(parser)
    run = parser.add_argument_group("run")
    run.add_argument("--criterion", metavar="NAME", help=CRITERION_HELP)
    _add_threads(run)
    _add_json(run)
    _add_text_flags(parser)


def _add_bench(commands: Any) -> None:
    parser = _add_command(
        commands,
        "bench",
        summary="compare Gini, entropy and gain ratio in speed and accuracy",
        usage="%(prog)s [FILE --target COLUMN] [options]",
        description="Compare Gini, entropy by plain log calls, entropy by fasttree's own method, and gain "
        "ratio: the scoring kernel alone, whole fits, and the trees. Without FILE it uses a synthetic table.",
        example="fasttree bench customers.csv --target churn --chart bench.png",
        check=_check_bench,
    )
    _add_data_flags(parser, tasks=("classification",))
    add = partial(parser.add_argument_group("run").add_argument, metavar="N")
    add("--rows", type=flag_values.integer(1), help=f"the rows of the synthetic table (default: {N_ROWS})")
    add(
        "--max-depth",
        type=flag_values.max_depth,
        default=MAX_DEPTH,
        help="the greatest depth, or 'none', with which gain ratio can take minutes (default: %(default)s)",
    )
    add(
        "--max-bins",
        type=flag_values.max_bins,
        default=MAX_BINS,
        help="the most bins per column, 'none' for an exact search, or 'auto' (default: %(default)s)",
    )
    add(
        "--repeats",
        type=flag_values.integer(1),
        default=N_REPEATS,
        help="how often each time is measured (default: %(default)s)",
    )
    add(
        "--folds",
        type=flag_values.integer(2),
        default=N_FOLDS,
        help="for cross-validated accuracy (default: %(default)s)",
    )
    add("--seed", type=flag_values.seed, default=0, help="seeds the folds (default: 0)")
    add("--threads", type=flag_values.integer(1), help="for each fit (default: 1, which times most steadily)")

    output = parser.add_argument_group("output")
    output.add_argument(
        "--json",
        nargs="?",
        type=flag_values.json_file,
        const=STANDARD_STREAM,
        metavar="FILE.json",
        help="write every measurement as JSON; with no name, print that in place of the tables",
    )
    output.add_argument(
        "--chart", type=Path, metavar="FILE", help="draw a .png, .svg or .pdf; needs matplotlib"
    )
    _add_text_flags(parser)


def _check_bench(parser: ArgumentParser, arguments: Namespace) -> None:
    if arguments.example or arguments.file is not None:
        _check_table(parser, arguments)
        if arguments.rows is not None:
            parser.error("--rows is the size of the synthetic table, so it cannot be given with another")
        return
    for name in (*TABLE_FLAGS, *(field.name for field in fields(TextOptions))):
        if getattr(arguments, name, None) != parser.get_default(name):
            parser.error(f"--{name.replace('_', '-')} needs a FILE")


def _add_class_flags(parser: ArgumentParser, has_focus: bool = True) -> None:
    parser._negative_number_matcher = re.compile(r"-\.?\d")  # So that --costs -1=8 has a value, and no flag.
    add = parser.add_argument_group("classes").add_argument
    add(
        "--costs",
        type=flag_values.costs,
        action="extend",
        metavar="COSTS",
        help="predict the class of least expected cost. yes=8: missing a yes costs 8; a:b=2,b:a=5: taking an "
        "a for a b costs 2, and the reverse 5. Other mistakes cost 1. These replace a saved model's costs, "
        "and 'none' drops them",
    )
    if has_focus:
        add("--focus", metavar="CLASS", help="show this class's probability (default: the rarer of two)")
        add("--no-focus", dest="focus", action="store_const", const=False, help="show the predicted class's")


def _add_show_categories(group: Any, default: str) -> None:
    group.add_argument(
        "--show-categories",
        type=flag_values.integer(1, words={"all": None}),
        default=SUPPRESS,
        metavar="N",
        help=f"fold a list of more categories than this, or 'all' (default: {default})",
    )


def _add_json(group: Any) -> None:
    group.add_argument("--json", action="store_true", help="print the result as JSON")


def _add_threads(group: Any) -> None:
    group.add_argument("--threads", type=flag_values.integer(1), metavar="N", help="default: every core")


def _add_model_and_file(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("file", type=Path, metavar="FILE", help=FILE_HELP)
    parser.add_argument(
        "--first-index",
        type=int,
        choices=(0, 1),
        help="the index in a libsvm file of the first column of a model that was not trained on one",
    )


def _add_data_flags(parser: ArgumentParser, tasks: Sequence[str] = tuple(CRITERIA)) -> None:
    add = parser.add_argument_group(
        "data",
        "A column is a name or a position, counted from 1; -1 is the last. COLUMNS has commas between them.",
    ).add_argument
    add("file", nargs="?", type=Path, metavar="FILE", help=FILE_HELP)
    add("--example", action="store_true", help="use the bundled table of penguins, and predict their species")
    add("--target", metavar="COLUMN", help="the column to predict; a libsvm file needs none")
    add("--task", choices=tasks, help="default: judged from the target's values")
    add("--drop", action="append", default=[], metavar="COLUMNS", help="columns to leave out")
    add("--categorical", action="append", default=[], metavar="COLUMNS", help="columns to read as categories")
    add("--numeric", action="append", default=[], metavar="COLUMNS", help="columns to read as numbers")


def _check_table(parser: ArgumentParser, arguments: Namespace) -> None:
    if arguments.example == (arguments.file is not None):
        parser.error("give either FILE or --example")
    # Any other file may be libsvm's, which has only one target.
    if arguments.target is None and arguments.file and arguments.file.suffix.lower() in TABLE_SUFFIXES:
        parser.error("name the column to predict with --target")


def _add_text_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group(
        "text files", "Rarely needed: a message names the one to give."
    ).add_argument
    add(
        "--encoding",
        type=flag_values.encoding,
        default=TextOptions.encoding,
        metavar="NAME",
        help="default: %(default)s",
    )
    add(
        "--separator",
        type=flag_values.separator,
        metavar="CHAR",
        help="the character between cells, 'tab' or 'space'",
    )
    add("--header", action=BooleanOptionalAction, help="whether the first row names the columns")
    add("--skip-rows", type=flag_values.integer(0), metavar="N", help="the number of rows above the table")
    add("--decimal", choices=("point", "comma"), help="the decimal mark, which settles 1.234 and 1,234")
    add("--date-order", choices=("dmy", "mdy"), help="day or month first, which settles 01/02/2024")
    add(
        "--missing",
        action="append",
        default=[],
        metavar="TEXT",
        help=f"a cell that means 'missing', besides empty ones and {' '.join(DEFAULT_NA_VALUES)}; "
        "may be repeated; '' turns those usual marks off",
    )
