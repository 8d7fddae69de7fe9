"""What a model remembers of its training table, and a table in the form that the kernels read."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

from numpy.typing import NDArray

Kind: TypeAlias = Literal["number", "boolean", "date", "datetime", "time", "duration", "category"]

# A 2-D array with any strides, or one 1-D array per column. Every array is aligned, in native byte order,
# and of type bool, (u)int8 to (u)int64, float32 or float64. NaN is the only missing value.
Cells: TypeAlias = NDArray[Any] | list[NDArray[Any]]


@dataclass(frozen=True)
class ColumnType:
    """How a column's values map to numbers.

    A date or datetime is seconds since 1970 (UTC where it has a zone), a time is seconds since midnight,
    a duration is seconds, and a category is its index in `levels`.
    """

    kind: Kind = "number"
    levels: tuple[Any, ...] = ()  # The values seen in training, sorted.
    time_zone: str | None = None

    @cached_property
    def level_indices(self) -> dict[Any, int]:
        return {level: index for index, level in enumerate(self.levels)}

    @cached_property
    def level_types(self) -> frozenset[type]:
        return frozenset(map(type, self.levels))


@dataclass(frozen=True)
class Schema:
    types: tuple[ColumnType, ...]
    names: tuple[str, ...] | None = None
    # The text of pandas labels that are not strings, such as 0, 1, 2: no names, yet they reveal a reordering.
    labels: tuple[str, ...] | None = None

    @cached_property
    def is_numeric(self) -> bool:
        """Whether an array of numbers means the same to the model as it stands."""
        return all(column.kind in ("number", "boolean") for column in self.types)

    def name(self, column: int) -> str:
        return f"x{column}" if self.names is None else self.names[column]


@dataclass(frozen=True, init=False)
class Table:
    cells: Cells
    n_rows: int
    schema: Schema

    def __init__(self, cells: Cells, n_rows: int, schema: Schema) -> None:
        # The generated one takes three times as long, which shows when predicting a single row.
        fields = self.__dict__
        fields["cells"], fields["n_rows"], fields["schema"] = cells, n_rows, schema
