"""The flags of `fasttree predict`."""

from argparse import ArgumentParser
from pathlib import Path

from fasttree._cli.flags import shared

SUMMARY = "predict each row of a file"
USAGE = "%(prog)s MODEL FILE [--output FILE] [options]"
DESCRIPTION = (
    "Predict each row of a file of any size, a block at a time. Columns are found by name and read as they "
    "were in training. The result is a table, in the file's order, with a column named prediction."
)
EXAMPLE = "fasttree predict churn.ftree new.csv --keep id --probabilities --output scored.csv"


def add_flags(parser: ArgumentParser) -> None:
    shared.add_model_and_file(parser)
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
    shared.add_json(output)
    shared.add_threads(parser.add_argument_group("run"))
    shared.add_text_flags(parser)
