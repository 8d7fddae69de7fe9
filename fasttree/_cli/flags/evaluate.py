"""The flags of `fasttree evaluate`."""

from argparse import ArgumentParser

from fasttree._cli.flags import shared

SUMMARY = "score a model on a file that has the answers"
USAGE = "%(prog)s MODEL FILE [options]"
DESCRIPTION = (
    "Compare a model's predictions with a file's own target: accuracy, AUC, log loss, precision, recall and "
    "a confusion matrix for classes, and R² and the mean errors for numbers."
)
EXAMPLE = "fasttree evaluate churn.ftree last-month.csv"


def add_flags(parser: ArgumentParser) -> None:
    shared.add_model_and_file(parser)
    run = parser.add_argument_group("run")
    run.add_argument(
        "--target", metavar="COLUMN", help="the column with the answers (default: as in training)"
    )
    shared.add_threads(run)
    shared.add_json(run)
    shared.add_text_flags(parser)
