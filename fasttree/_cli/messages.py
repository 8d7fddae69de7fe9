"""What the command says on standard error: errors, notes, and progress bars, which only a terminal gets."""

import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

MAX_LISTED = 30
MAX_QUOTED_LENGTH = 60

_open_bars: list[Any] = []


class UserError(Exception):
    """A mistake that the user can correct. It is printed without a traceback."""


class MissingFlagError(UserError):
    """Only the file could show that the flag is needed."""


@contextmanager
def as_user_errors() -> Iterator[None]:
    """The library checks parameters and columns, and its messages name the one at fault."""
    try:
        yield
    except (ValueError, TypeError, ImportError) as error:
        raise UserError(str(error)) from error


@dataclass
class RowCount:
    """Rows of one sort, counted over the blocks of a file so that one note can tell of them all."""

    count: int = 0
    first_row: int = 0
    example: str = ""

    def add(self, count: int, row: int, example: str = "") -> None:
        if not self.count:
            self.first_row, self.example = row, example
        self.count += count


def note(message: str) -> None:
    clear_bars()
    print(message, file=sys.stderr)


def clear_bars() -> None:
    """Make way for text. A bar comes back with its next step."""
    for bar in _open_bars:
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


@contextmanager
def progress(action: str, total: int | None, unit: str, **style: Any) -> Iterator[Callable[[int], object]]:
    """Gives a function that takes how much is done."""
    if not sys.stderr.isatty():
        yield lambda n_done: None
        return
    from tqdm import tqdm

    is_scaled = unit in ("B", " rows")
    with tqdm(desc=action, total=total, unit=unit, unit_scale=is_scaled, leave=False, **style) as bar:
        _open_bars.append(bar)
        try:
            yield lambda n_done: bar.update(n_done - bar.n)
        finally:
            _open_bars.remove(bar)


def status(action: str) -> AbstractContextManager[object]:
    """A line without a bar, for work of which no share is known."""
    return progress(action, None, "", bar_format="{desc} ...")
