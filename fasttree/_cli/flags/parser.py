"""The parser, put together from a module of flags for each command."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from fasttree import __version__
from fasttree._cli.flags import bench, evaluate, predict, rank, show, train
from fasttree._phrases import suggest

COMMANDS = {
    "train": train,
    "predict": predict,
    "evaluate": evaluate,
    "show": show,
    "rank": rank,
    "bench": bench,
}


def parse_arguments(argv: Sequence[str] | None) -> Namespace:
    # Abbreviations are off because a new flag would break the scripts that use them.
    parser = ArgumentParser(
        prog="fasttree",
        description="Fast decision trees from CSV, TSV, Parquet and ARFF files. Results go to standard "
        "output, and notes to standard error.",
        epilog="To see one at work: fasttree train --example",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"fasttree {__version__}")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND")
    for name, flags in COMMANDS.items():
        flags.add_flags(
            commands.add_parser(
                name,
                prog=f"fasttree {name}",
                usage=flags.USAGE,
                help=flags.SUMMARY,
                description=flags.DESCRIPTION,
                epilog=f"Example: {flags.EXAMPLE}",
                allow_abbrev=False,
            )
        )

    arguments, unknown = parser.parse_known_args(argv)
    command = commands.choices.get(arguments.command, parser)
    if unknown:
        hint = suggest(unknown[0].partition("=")[0], command._option_string_actions)
        if not unknown[0].startswith("-"):
            hint = "Give one file or folder, put commas between columns, and quote a name that has spaces."
        command.error(f"unrecognized arguments: {' '.join(unknown)}. {hint}".rstrip())
    if arguments.command is None:
        parser.error("name a command, as in: fasttree train --example")
    if check := getattr(COMMANDS[arguments.command], "check", None):
        check(command, arguments)
    return arguments
