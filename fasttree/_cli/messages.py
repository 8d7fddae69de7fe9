"""What the command says on standard error."""

import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

MAX_LISTED = 30
MAX_QUOTED_LENGTH = 60

open_bars: list[Any] = []


class UserError(Exception):
    """A mistake that the user can mend. It is printed without a traceback."""


@contextmanager
def relaying_refusals() -> Iterator[None]:
    """The library checks parameters and columns, and its messages name the one at fault."""
    try:
        yield
    except (ValueError, TypeError, ImportError) as error:
        raise UserError(str(error)) from error


@dataclass
class Tally:
    """Rows of one sort, counted over the blocks of a file so that one note can tell of them all."""

    count: int = 0
    first_row: int = 0
    example: str = ""

    def add(self, count: int, row: int, example: str = "") -> None:
        if not self.count:
            self.first_row, self.example = row, example
        self.count += count

    def __bool__(self) -> bool:
        return self.count > 0


def note(message: str) -> None:
    clear_bars()
    print(message, file=sys.stderr)


def clear_bars() -> None:
    """Make way for text. A bar comes back with its next step."""
    for bar in open_bars:
        bar.clear()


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
