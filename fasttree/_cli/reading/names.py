"""Finding the columns that the user names."""

import difflib
import unicodedata
from collections.abc import Iterable, Sequence

from fasttree._cli.messages import UserError, listed


def find_column(typed: str, names: Sequence[str], flag: str) -> str:
    """The column with this name, in any letter case, or else at this position, counted from 1."""
    if (name := _match(typed, names)) is not None:
        return name
    by_folded_name = {_fold(name): name for name in names}
    nearest = difflib.get_close_matches(_fold(typed), by_folded_name, n=1)
    hint = f"Did you mean {by_folded_name[nearest[0]]!r}?" if nearest else f"The columns are {listed(names)}."
    raise UserError(f"{flag}: there is no column {typed!r}. {hint}")


def find_columns(values: Iterable[str], names: Sequence[str], flag: str) -> list[str]:
    """The columns in a repeated flag. Each value is a name, or several with commas between them."""
    return [
        find_column(typed, names, flag)
        for value in values
        for typed in ([value] if _match(value, names) is not None else value.split(","))
        if typed.strip()
    ]


def _match(typed: str, names: Sequence[str]) -> str | None:
    if typed in names:
        return typed
    alike = [name for name in names if _fold(name) == _fold(typed)]
    if len(alike) == 1:
        return alike[0]
    return {str(position): name for position, name in enumerate(names, 1)}.get(typed.strip())


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()
