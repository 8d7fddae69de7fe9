"""Pieces of sentences that the command, the pictures and the benchmark share."""

import difflib
from collections.abc import Iterable


def suggest(typed: str, names: Iterable[str]) -> str:
    """A question that offers the nearest name, or nothing if none is near."""
    by_folded_name = {name.casefold(): name for name in names}
    nearest = difflib.get_close_matches(typed.casefold(), by_folded_name, n=1)
    return f"Did you mean {by_folded_name[nearest[0]]!r}?" if nearest else ""


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
