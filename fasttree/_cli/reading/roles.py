"""Finding the columns that the user names, and what is to be done with them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import polars as pl

from fasttree._cli.messages import UserError, listed
from fasttree._cli.reading.layout import LIBSVM_LABEL
from fasttree._cli.reading.values import normalize
from fasttree._phrases import suggest


@dataclass(frozen=True)
class Roles:
    target: str
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    task: str | None = None
    weights: pl.Series | None = field(default=None, compare=False)  # Of the rows, if the file gave any.

    def resolve(self, names: Sequence[str]) -> "Roles":
        """The same roles under the names that the file uses."""
        target = find_column(self.target, names, "--target")
        drop = find_columns(self.drop, names, "--drop")
        if target in drop:
            raise UserError(f"--drop: {target!r} is the target.")
        refuse_patterns((name for name in names if name not in drop), "Rename or --drop it.")
        categorical = find_columns(self.categorical, names, "--categorical")
        numeric = find_columns(self.numeric, names, "--numeric")
        if both := [name for name in numeric if name in categorical]:
            raise UserError(f"{both[0]!r} is given to both --categorical and --numeric.")
        return Roles(target, drop, categorical, numeric, self.task)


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
    alike = [name for name in names if normalize(name) == normalize(typed)]
    if len(alike) == 1:
        return alike[0]
    by_position = {str(position): name for position, name in enumerate(names, 1)}
    return by_position.get(str(len(names)) if typed == "-1" else typed.strip())


def check_libsvm_target(target: str | None) -> None:
    if target is not None and target.lower() not in (LIBSVM_LABEL, "1"):
        raise UserError(f"--target: a libsvm file's target is the {LIBSVM_LABEL} that starts each row.")
