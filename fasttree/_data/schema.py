"""What a model remembers of its training table, and a table in the form that the kernels read."""

import copy
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fasttree._data.spellings import Spellings

UNSEEN_CATEGORY = -1  # No split lists it. It goes with the missing values, except at ID3's nodes.
# The time zone of categories that are times without one. In a model of format 1, theirs is not known.
NO_ZONE = ""
# Of a table with more columns than this, exports and files list only those that the model uses.
MAX_LISTED_COLUMNS = 10_000

Kind: TypeAlias = Literal["number", "boolean", "date", "datetime", "time", "duration", "category"]


@dataclass(frozen=True, eq=False)
class SparseCells:
    """A checked CSC matrix to train on, or a CSR matrix to predict from. Its arrays are contiguous.

    Line i, a column or a row, has the `values` and `indices` from offsets[i] to offsets[i + 1]. No line
    repeats an index, and a column's indices ascend.
    """

    values: NDArray[Any]
    indices: NDArray[np.int32]
    offsets: NDArray[np.int64]
    shape: tuple[int, int]
    by_rows: bool
    # A cell that is not stored holds 0, except in these columns: categories, in which 0 has an index.
    fills: dict[int, float]


# A 2-D array with any strides, one 1-D array per column, or sparse. Values are aligned, in native byte order,
# and of type bool, (u)int8 to (u)int64, float32 or float64. NaN is the only missing value.
Cells: TypeAlias = NDArray[Any] | list[NDArray[Any]] | SparseCells


@dataclass(frozen=True)
class ColumnType:
    """How a column's values map to numbers.

    A date or datetime is seconds since 1970 (UTC where it has a zone), a time is seconds since midnight,
    a duration is seconds, and a category is its index in `levels`.
    """

    kind: Kind = "number"
    # Its categories: the values seen in training, sorted; if ordered or for C4.5, those declared.
    levels: tuple[Any, ...] = ()
    time_zone: str | None = None
    is_ordered: bool = False
    is_cut: bool = False  # It is ordered, and trees test its index against thresholds, as they do a number.
    is_text: bool = False  # Numbers that came as text, and may again.
    is_blank: bool = field(default=False, compare=False)  # It had no value, so its kind is a library's guess.
    is_float32: bool = field(default=False, compare=False)  # Its 0.1 was float32's, and not the decimal.

    @property
    def is_nominal(self) -> bool:
        """Whether splits list its categories."""
        return self.kind == "category" and not self.is_cut

    @property
    def unseen_cell(self) -> float:
        return math.nan if self.is_cut else UNSEEN_CATEGORY

    @cached_property
    def spellings(self) -> Spellings:
        return Spellings(self.levels)

    @cached_property
    def category_indices(self) -> dict[Any, int]:
        return {category: index for index, category in enumerate(self.levels)}

    @cached_property
    def category_types(self) -> frozenset[type]:
        return frozenset(map(type, self.levels))


@dataclass(frozen=True)
class Schema:
    types: tuple[ColumnType, ...]
    names: tuple[str, ...] | None = None
    # The text of pandas labels that are not strings, such as 0, 1, 2: no names, yet they reveal a reordering.
    labels: tuple[str, ...] | None = None
    # By column, whether training had a missing value. Only a fitted model knows, and none of format 1.
    has_missing: NDArray[np.bool_] | None = field(default=None, compare=False)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Schema":
        return self  # It never changes, and a copy would visit every column.

    @cached_property
    def non_numeric_columns(self) -> list[int]:
        is_other = self.tabulate(lambda column: column.kind not in ("number", "boolean"), np.bool_)
        return np.flatnonzero(is_other).tolist()

    @cached_property
    def nominal_flags(self) -> bytes:
        return self.tabulate(lambda column: column.is_nominal, np.bool_).tobytes()

    @cached_property
    def is_numeric(self) -> bool:
        """Whether an array of numbers means the same to the model as it stands."""
        return not self.non_numeric_columns

    @cached_property
    def keys(self) -> tuple[str, ...]:
        """The columns' keys in a dict."""
        return self.labels or tuple(map(self.name, range(len(self.types))))

    @cached_property
    def row_plan(self) -> list[tuple[str, ColumnType, dict[Any, int] | None]]:
        """Each column's key, type and, unless it takes a number as it is, its categories' indices."""
        return [
            (key, column, None if column.kind in ("number", "boolean") else column.category_indices)
            for key, column in zip(self.keys, self.types, strict=True)
        ]

    @cached_property
    def _runs(self) -> list[tuple[ColumnType, int]]:
        """Neighbours that share a type's very object, as a wide table's do, and their number."""
        return [(next(run), 1 + len(list(run))) for _, run in groupby(self.types, id)]

    def tabulate(self, read: Callable[[ColumnType], Any], dtype: DTypeLike) -> NDArray[Any]:
        """`read` of each column's type, with one call for a run of columns."""
        return np.array([read(column) for column, _ in self._runs], dtype).repeat([n for _, n in self._runs])

    def name(self, column: int) -> str:
        return f"x{column}" if self.names is None else self.names[column]

    def with_missing(self, has_missing: NDArray[np.bool_] | None) -> "Schema":
        twin = copy.copy(self)  # It keeps what is cached.
        vars(twin)["has_missing"] = has_missing
        return twin

    def without_cuts(self, columns: Collection[int] | None = None) -> "Schema":
        """For splits that give each category a branch, in these columns or in all."""
        types = list(self.types)
        for column in self.non_numeric_columns if columns is None else columns:
            types[column] = replace(types[column], is_cut=False)
        return replace(self, types=tuple(types))


@dataclass(frozen=True, init=False)
class Table:
    cells: Cells
    n_rows: int
    schema: Schema

    def __init__(self, cells: Cells, n_rows: int, schema: Schema) -> None:
        # The generated one takes three times as long, which shows when predicting a single row.
        fields = self.__dict__
        fields["cells"], fields["n_rows"], fields["schema"] = cells, n_rows, schema

    def without_cuts(self) -> "Table":
        return Table(self.cells, self.n_rows, self.schema.without_cuts())
