"""From a flag's text to its value. argparse prints what these raise."""

import io
import math
import re
from argparse import ArgumentTypeError
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
BINS_LIMIT = 65_535
MAX_SEED = 2**32 - 1
# Names and their cost, up to a comma or the end. A name may hold commas and signs, as "<=50K" does.
COST = re.compile(r"\s*(.+?)\s*=\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(?:,|$)")


def integer(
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


def option(text: str) -> str:
    return text.lower().replace("-", "_")


def costs(text: str) -> list[tuple[str, float]]:
    if text.lower() != "none" and (not text or COST.sub("", text)):
        raise ArgumentTypeError(f"expected CLASS=COST or TRUE:PREDICTED=COST, such as yes=8, not {text!r}")
    return [(names, float(cost)) for names, cost in COST.findall(text)]


def share(text: str) -> float:
    return _float(text, 1, "a share from 0 to below 1, such as 0.25")


def alpha(text: str) -> float | str:
    return "cv" if text.lower() == "cv" else _float(text, math.inf, "a number of at least 0, or 'cv'")


def penalty(text: str) -> float:
    return _float(text, math.inf, "a number of at least 0")


def _float(text: str, limit: float, expected: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < limit:
            return float(text)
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


max_bins = integer(2, BINS_LIMIT, words={"auto": "auto", "none": None})
max_depth = integer(1, words={"none": None})
show_depth = integer(0, words={"all": None})
seed = integer(0, MAX_SEED)
max_branches = integer(2, BINS_LIMIT)
