"""Finding the columns that the user names."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from fasttree._cli.messages import UserError, listed
from fasttree._phrases import suggest

# `predict` puts an apostrophe before what a spreadsheet would compute. It is no part of the text.
ESCAPE = r"^'(\s*[-+=@\uff0b\uff0d\uff1d\uff20])"


def find_column(typed: str, names: Sequence[str], flag: str) -> str:
    """The column with this name, in any letter case, or else at this position: from 1, or -1 for the last."""
    if (name := _match(typed, names)) is not None:
        return name
    hint = suggest(typed, names) or f"The columns are {listed(names)}."
    raise UserError(f"{flag}: there is no column {typed!r}. {hint}")


def find_columns(values: Iterable[str], names: Sequence[str], flag: str) -> list[str]:
    """The columns in a repeated flag. Each value is a name, or several with commas between them."""
    return [
        find_column(typed, names, flag)
        for value in values
        for typed in ([value] if _match(value, names) is not None else value.split(","))
        if typed.strip()
    ]


def refuse_patterns(names: Iterable[str], remedy: str) -> None:
    for name in names:
        if name.startswith("^") and name.endswith("$"):
            raise UserError(f"polars takes the column name {name!r} for a pattern. {remedy}")


def _match(typed: str, names: Sequence[str]) -> str | None:
    if typed in names:
        return typed
    alike = [name for name in names if fold(name) == fold(typed)]
    if len(alike) == 1:
        return alike[0]
    by_position = {str(position): name for position, name in enumerate(names, 1)}
    return by_position.get(str(len(names)) if typed == "-1" else typed.strip())


def fold(name: str) -> str:
    name = re.sub(ESCAPE, r"\1", name) if name.startswith("'") else name
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()
