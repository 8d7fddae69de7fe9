"""Parsers for the values of flags."""

import io
import math
from argparse import ArgumentTypeError
from collections.abc import Callable, Mapping
from pathlib import Path

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


def whole(
    least: int, most: int | None = None, words: Mapping[str, str | None] | None = None
) -> Callable[[str], int | str | None]:
    """A parser for a whole number within bounds, or one of a few words."""

    def parse(text: str) -> int | str | None:
        if words and text.lower() in words:
            return words[text.lower()]
        if text.isdecimal() and least <= int(text) and (most is None or int(text) <= most):
            return int(text)
        bounds = f"of at least {least}" if most is None else f"from {least} to {most}"
        expected = " or ".join([f"a whole number {bounds}", *map(repr, words or ())])
        raise ArgumentTypeError(f"expected {expected}, not {text!r}")

    return parse


def share(text: str) -> float:
    return _number(text, 1, "a share from 0 to below 1, such as 0.25")


def alpha(text: str) -> float | str:
    return "cv" if text.lower() == "cv" else _number(text, math.inf, "a number of at least 0, or 'cv'")


def penalty(text: str) -> float:
    return _number(text, math.inf, "a number of at least 0")


def _number(text: str, limit: float, expected: str) -> float:
    try:
        if 0 <= float(text) < limit:
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"expected {expected}, not {text!r}")


def json_file(name: str) -> Path:
    """The name is optional, so a table given after the flag would be taken for it and overwritten."""
    if not name.lower().endswith(".json"):
        raise ArgumentTypeError(f"expected a name that ends in .json, not {name!r}")
    return Path(name)


def encoding(name: str) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(), name).encoding
    except LookupError:
        raise ArgumentTypeError(f"{name!r} is not a text encoding; try cp1252, gbk or utf-16") from None


def separator(text: str) -> str:
    character = SEPARATOR_NAMES.get(text.lower(), text)
    if len(character) != 1 or not character.isascii() or character in '"\r\n':
        raise ArgumentTypeError(f"expected one ASCII character, 'tab' or 'space', not {text!r}")
    return character
