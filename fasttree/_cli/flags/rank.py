"""The flags of `fasttree rank`."""

from argparse import ArgumentParser

from fasttree._cli.flags import shared

SUMMARY = "rank the columns by how well each alone splits the target"
USAGE = "%(prog)s FILE --target COLUMN [options]\n       %(prog)s --example [options]"
DESCRIPTION = (
    "List the columns, best first, with the score of each one's best split of all the rows. A column of "
    "categories gets a branch for each level, as in textbooks."
)
EXAMPLE = "fasttree rank customers.csv --target churn --criterion gain_ratio"

check = shared.check_table


def add_flags(parser: ArgumentParser) -> None:
    shared.add_data_flags(parser, shared.TASKS)
    run = parser.add_argument_group("run")
    run.add_argument("--criterion", metavar="NAME", help=shared.CRITERION_HELP)
    shared.add_threads(run)
    shared.add_json(run)
    shared.add_text_flags(parser)
