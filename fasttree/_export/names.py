"""Pair the names that a caller gives with a model's columns or classes."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

# A name for each in the model's order, or a dict from some of them to their names.
Names: TypeAlias = Sequence[Any] | Mapping[Any, Any]


class Originals:
    """A model's own columns or classes. A key finds one by value, by spelling, or by spelling in any case."""

    def __init__(self, own: Any, *aliases: Iterable[Any]) -> None:
        self.names: Sequence[str] = [str(name) for name in own]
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

    def rename(self, chosen: dict[int, Any]) -> Sequence[str]:
        return [str(chosen.get(position, name)) for position, name in enumerate(self.names)]


@dataclass(frozen=True)
class StandIns(Sequence[str]):
    """x0, x1 and so on, but for those that are `renamed`. There may be millions, so none is stored."""

    n_columns: int
    renamed: dict[int, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.n_columns

    def __getitem__(self, index: Any) -> Any:
        column = range(self.n_columns)[index]
        if isinstance(column, range):
            return [self[each] for each in column]
        return str(self.renamed.get(column, f"x{column}"))


class Unnamed(Originals):
    """The columns of an array. A key finds one by its stand-in or, if `by_position`, by its number."""

    def __init__(self, n_columns: int, by_position: bool) -> None:
        self.names, self._by_position = StandIns(n_columns), by_position

    def find(self, key: Any) -> int | None:
        if self._by_position and isinstance(key, Real) and 0 <= float(key) < len(self.names):
            return int(float(key)) if float(key).is_integer() else None
        found = re.fullmatch("[xX](0|[1-9][0-9]{0,18})", str(key))
        return int(found[1]) if found and int(found[1]) < len(self.names) else None

    def rename(self, chosen: dict[int, Any]) -> Sequence[str]:
        return StandIns(len(self.names), chosen)


def choose_names(parameter: str, given: Names | None, own: Originals) -> Sequence[str]:
    if given is None:
        return own.names
    if isinstance(given, Mapping):
        return own.rename(own.read_dict(parameter, given))
    n_names = len(own.names)
    is_list = hasattr(given, "__len__") and not isinstance(given, str)
    if not is_list or len(given) != n_names:
        raise ValueError(f"{parameter} must be a list of {n_names} names, or a dict from old to new.")
    names = list(given)
    # A list may give a stand-in such as x0 to any column.
    owners = [] if isinstance(own, Unnamed) else [own.find(name) for name in names]
    if len(set(owners) - {None}) == n_names:
        return [str(names[index]) for index in np.argsort(np.array(owners))]
    if hasattr(given, "items") and len({own.find(key) for key, _ in given.items()} - {None}) == n_names:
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
    return list(map(str, names))
