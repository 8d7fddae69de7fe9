"""What the command says on standard error."""

import shlex
import sys
from collections.abc import Sequence

MAX_LISTED = 30
MAX_QUOTED_LENGTH = 60


class UserError(Exception):
    """A mistake that the user can mend. It is printed without a traceback."""


def note(message: str) -> None:
    print(message, file=sys.stderr)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Sequence[str]) -> str:
    shown = ", ".join(items[:MAX_LISTED])
    return shown if len(items) <= MAX_LISTED else f"{shown} and {len(items) - MAX_LISTED:,} more"


def quoted(cell: str) -> str:
    """A cell's text, shortened and with control characters made visible."""
    return repr(cell if len(cell) <= MAX_QUOTED_LENGTH else cell[:MAX_QUOTED_LENGTH] + "...")


def flag(name: str, value: str) -> str:
    """A flag with its value, ready to paste into a shell."""
    # After a space, argparse would take a value that starts with a dash for another flag.
    return f"{name}{'=' if value.startswith('-') else ' '}{shlex.quote(value)}"
