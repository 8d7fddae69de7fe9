"""Pair the names that a caller gives with a model's columns or classes."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

# A name for each in the model's order, or a dict from some of them to their names.
Names: TypeAlias = Sequence[Any] | Mapping[Any, Any]


class Originals:
    """A model's own columns or classes. A key finds one by value, by spelling, or by spelling in any case."""

    def __init__(self, own: Any, *aliases: Iterable[Any]) -> None:
        self.names = [str(name) for name in own]
        self._positions: dict[Hashable, int] = {}
        if isinstance(own, np.ndarray) and own.dtype.kind in "mM":  # They may not hash as Python's times do.
            aliases = *aliases, own.tolist(), own.astype(f"{own.dtype.kind}8[us]").tolist()
        for keys in (*aliases, self.names, own):
            self._positions.update((key, position) for position, key in enumerate(keys))
        self._folded = {name.casefold(): position for position, name in enumerate(self.names)}

    def find(self, key: Any) -> int | None:
        with suppress(KeyError, TypeError):
            return self._positions[key]
        return self._positions.get(str(key), self._folded.get(str(key).casefold()))

    def read_dict(self, parameter: str, given: Any) -> dict[int, Any]:
        """Its values by position."""
        found = {self.find(key): value for key, value in given.items()}
        chosen = {position: value for position, value in found.items() if position is not None}
        # Either alone is fine: one may be left out, and a fold may lack a class. Both suggest a typo.
        if None in found and len(chosen) < len(self.names):
            unknown = next(key for key in given if self.find(key) is None)
            left = next(name for position, name in enumerate(self.names) if position not in chosen)
            raise ValueError(
                f"{parameter} has the key {unknown!r}, which the model lacks, and none for {left!r}."
            )
        return chosen


def choose_names(parameter: str, given: Names | None, own: Originals, *, has_names: bool = True) -> list[str]:
    """Without `has_names`, the model has only stand-ins such as x0, which a list may give to any column."""
    if given is None:
        return own.names
    if isinstance(given, Mapping):
        chosen = own.read_dict(parameter, given)
        return [str(chosen.get(position, name)) for position, name in enumerate(own.names)]
    everyone = set(range(len(own.names)))
    is_list = hasattr(given, "__len__") and not isinstance(given, str)
    if not is_list or len(given) != len(everyone):
        raise ValueError(f"{parameter} must be a list of {len(everyone)} names, or a dict from old to new.")
    names = list(given)
    owners = [own.find(name) if has_names else None for name in names]
    if set(owners) == everyone:
        return [str(names[index]) for index in np.argsort(np.array(owners))]
    if hasattr(given, "items") and {own.find(key) for key, _ in given.items()} == everyone:
        return choose_names(parameter, dict(given.items()), own)  # A pandas Series, indexed by them.
    if isinstance(given, set | frozenset):
        raise ValueError(f"{parameter} is a set, which has no order. Give a list, or a dict from old to new.")
    for position, owner in enumerate(owners):
        # Numbers are exempt: classes 0 and 1 may well be called 1 and 2.
        if owner is not None and owners[owner] != owner and not own.names[owner].lstrip("-").isdecimal():
            raise ValueError(
                f"{parameter} would call {own.names[position]!r} by the name of {own.names[owner]!r}. "
                "If that is meant, give a dict from old to new."
            )
    return [str(name) for name in names]
