"""What the user wants done with which columns."""

from collections.abc import Sequence
from dataclasses import dataclass

from fasttree._cli.messages import UserError
from fasttree._cli.reading.names import find_column, find_columns, refuse_patterns


@dataclass(frozen=True)
class Roles:
    target: str
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    task: str | None = None

    def resolve(self, names: Sequence[str]) -> "Roles":
        """The same roles under the names that the file uses."""
        target = find_column(self.target, names, "--target")
        drop = find_columns(self.drop, names, "--drop")
        if target in drop:
            raise UserError(f"--drop: {target!r} is the target.")
        refuse_patterns((name for name in names if name not in drop), "Rename or --drop it.")
        categorical = find_columns(self.categorical, names, "--categorical")
        numeric = find_columns(self.numeric, names, "--numeric")
        for name in numeric:
            if name in categorical:
                raise UserError(f"{name!r} is given to both --categorical and --numeric.")
        return Roles(target, drop, categorical, numeric, self.task)
