"""The flags of `fasttree show`."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from pathlib import Path

from fasttree._cli.flags import shared
from fasttree._cli.flags.values import whole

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

SUMMARY = "write a model as text, rules, SQL, C or a picture"
USAGE = "%(prog)s MODEL [--output FILE ...] [options]"
DESCRIPTION = (
    f"Print a saved model, or write it to files whose extensions name the format: {' '.join(FORMATS)}"
)
EXAMPLE = "fasttree show churn.ftree --output churn.rules churn.sql churn.svg"


def add_flags(parser: ArgumentParser) -> None:
    parser.set_defaults(threads=None)
    parser.add_argument("model", type=Path, metavar="MODEL", help=shared.MODEL_HELP)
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
        type=shared.show_depth,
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
    add("--tree", type=whole(1), metavar="N", help="show one tree of a forest, counted from 1")
    shared.add_json(output)


def check(parser: ArgumentParser, arguments: Namespace) -> None:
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
