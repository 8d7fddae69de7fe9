"""The flags of `fasttree train`."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from pathlib import Path

from fasttree._cli.flags import shared
from fasttree._cli.flags.show import FORMATS
from fasttree._cli.flags.values import alpha, penalty, share, whole

SUMMARY = "train a tree or a forest, and print it with its held-out score"
USAGE = "%(prog)s FILE --target COLUMN [--output MODEL] [options]\n       %(prog)s --example [options]"
DESCRIPTION = (
    "Train a model, by default a pruned tree, and score it on held-out rows beside a baseline. The model "
    "that is printed and saved is then fitted on all rows. Notes say how each column was read."
)
EXAMPLE = "fasttree train customers.csv --target churn --drop id --output churn.ftree"

DEFAULT_TEST_SIZE = 0.2
DEFAULT_SHOW_DEPTH = 4
READABLE_LEAVES = 50  # Their rules fill a page or two.
LEAVES_PER_CLASS = 2  # Where that makes more. Each class needs a leaf, and splits cut some classes in two.
CLASS_FLAGS = ("class_weight", "ccp_scoring")
SIZE_FLAGS = ("max_depth", "min_samples_leaf", "max_leaf_nodes", "ccp_alpha")
_GROWTH_FLAGS = (*SIZE_FLAGS, "max_bins", "class_weight")
_FOREST_FLAGS = (*_GROWTH_FLAGS, "criterion", "category_penalty", "trees")
FLAGS_BY_ALGORITHM = {
    "cart": (*_GROWTH_FLAGS, "criterion", "category_penalty", "ccp_scoring"),
    "id3": (*_GROWTH_FLAGS, "ccp_scoring"),
    "c45": ("min_samples_leaf", "max_bins", "confidence"),
    "forest": _FOREST_FLAGS,
    "extra-trees": _FOREST_FLAGS,
}


def add_flags(parser: ArgumentParser) -> None:
    shared.add_data_flags(parser, shared.TASKS)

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
    add("--max-depth", type=shared.max_depth, metavar="N", help="size: the greatest depth, or 'none'")
    add("--min-samples-leaf", type=whole(1), metavar="N", help="size: the fewest rows in a leaf")
    add("--max-leaf-nodes", type=whole(2), metavar="N", help="size: the most leaves, best splits first")
    add("--ccp-alpha", type=alpha, metavar="A", help="size: the price of a leaf in pruning, or 'cv'")
    add(
        "--ccp-scoring",
        choices=("brier", "accuracy", "log_loss"),
        metavar="NAME",
        help="what pruning by validation judges classes by: brier (default), accuracy or log_loss",
    )
    add("--criterion", metavar="NAME", help=shared.CRITERION_HELP)
    add(
        "--category-penalty",
        type=penalty,
        metavar="P",
        help="how much more a split of many categories must gain; 0 is the textbook search (default: 1)",
    )
    add("--class-weight", choices=("balanced",), help="make rare classes count as much as common ones")
    add(
        "--max-bins",
        type=shared.max_bins,
        metavar="N",
        help="the most bins per column, 'none' for an exact search, or 'auto' (default, but 'none' for c45): "
        "exact for a tree on a table that is held in memory, while a forest lets bins choose each column",
    )
    add("--trees", type=whole(1), metavar="N", help="the size of a forest (default: 100)")
    add("--confidence", type=share, metavar="SHARE", help="for c45; less prunes more (default: 0.25)")

    run = parser.add_argument_group("run")
    run.add_argument(
        "--test-size",
        type=share,
        default=DEFAULT_TEST_SIZE,
        metavar="SHARE",
        help="the share of rows held out for the score, or 0 for none (default: %(default)s)",
    )
    run.add_argument("--seed", type=shared.seed, default=0, metavar="N", help="default: %(default)s")
    shared.add_threads(run)

    output = parser.add_argument_group("output")
    output.add_argument("-o", "--output", type=Path, metavar="MODEL", help="save the model in this file")
    output.add_argument(
        "--show-depth",
        type=shared.show_depth,
        default=DEFAULT_SHOW_DEPTH,
        metavar="N",
        help="how many levels of the tree to print, or 'all' (default: %(default)s)",
    )
    shared.add_json(output)
    shared.add_text_flags(parser)


def check(parser: ArgumentParser, arguments: Namespace) -> None:
    shared.check_table(parser, arguments)
    for name in vars(arguments):
        takers = [algorithm for algorithm, names in FLAGS_BY_ALGORITHM.items() if name in names]
        if takers and arguments.algorithm not in takers:
            parser.error(f"--{name.replace('_', '-')} needs --algorithm {' or '.join(takers)}")
    given = vars(arguments)
    is_sized = arguments.algorithm != "cart" or given.keys() & SIZE_FLAGS
    if "ccp_scoring" in given and is_sized and given.get("ccp_alpha") != "cv":
        parser.error("--ccp-scoring needs --ccp-alpha cv, or --algorithm cart with no size flag")
    if arguments.output and arguments.output.suffix.lower() in (
        *FORMATS,
        ".csv",
        ".tsv",
        ".parquet",
        ".arff",
    ):
        parser.error(
            f"--output saves the model, which is not a {arguments.output.suffix} file. Name it like "
            "model.ftree, and give that to 'fasttree show' or 'fasttree predict'"
        )
