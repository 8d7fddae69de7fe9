"""Read the fields of a description that may hold anything, and say what is wrong with one."""

import sys
from collections.abc import Collection
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fasttree._data.schema import MAX_LISTED_COLUMNS

Wanted = TypeVar("Wanted")
LARGEST_FLOAT = sys.float_info.max


class ModelFileError(ValueError):
    """The file is not a model, or is cut short, damaged, or from a later release of fasttree."""

    __module__ = "fasttree"


class Flaw(Exception):
    """What is impossible about a description. Whoever knows where that came from reports it."""


def require(holds: object, flaw: str) -> None:
    if not holds:
        raise Flaw(flaw)


class Record:
    """A dict, each of whose fields is checked as it is read."""

    def __init__(self, fields: Any, name: str) -> None:
        require(type(fields) is dict, f"{name} is not a record")
        self.fields: dict[Any, Any] = fields
        self.name = name

    def has(self, field: str) -> bool:
        return self.fields.get(field) is not None

    def require(self, holds: object, field: str, flaw: str) -> None:
        if not holds:
            raise Flaw(f"{self.name}.{field} {flaw}")

    def get(self, field: str, kind: type[Wanted]) -> Wanted:
        self.require(field in self.fields, field, "is missing")
        value: Wanted = self.fields[field]
        is_right = isinstance(value, np.ndarray) if kind is np.ndarray else type(value) is kind
        self.require(is_right, field, f"is not of type {kind.__name__}")
        return value

    def record(self, field: str) -> "Record":
        return Record(self.get(field, dict), f"{self.name}.{field}")

    def records(self, field: str) -> list["Record"]:
        return [Record(item, f"{self.name}.{field}[{i}]") for i, item in enumerate(self.get(field, list))]

    def choice(self, field: str, options: Collection[str]) -> Any:
        value = self.get(field, str)
        self.require(value in options, field, f"is not one of {list(options)}")
        return value

    def integer(self, field: str, least: int, most: int) -> int:
        value = self.get(field, int)
        self.require(least <= value <= most, field, f"is not from {least} to {most}")
        return value

    def integers(self, field: str, least: int, most: int, length: int | None = None) -> NDArray[Any]:
        """In any integer type, so widen them before doing sums."""
        return self._read_vector(field, "iu", least, most, length)

    def flags(self, field: str) -> NDArray[np.bool_]:
        return self._read_vector(field, "b", None, None, None)

    def numbers(
        self, field: str, least: float | None = None, most: float | None = None, length: int | None = None
    ) -> NDArray[Any]:
        """Whole numbers may come in an integer type. Bounds, which come both or neither, rule out NaN."""
        return self._read_vector(field, "iuf", least, most, length)

    def _read_vector(
        self, field: str, kinds: str, least: float | None, most: float | None, length: int | None
    ) -> NDArray[Any]:
        if length is not None and type(self.fields.get(field)) is dict:
            return self.record(field)._spread(kinds, least, most, length)
        values = np.asarray(self.get(field, np.ndarray))
        self.require(values.ndim == 1 and values.dtype.kind in kinds, field, "is the wrong kind of array")
        self.require(length in (None, len(values)), field, f"has {len(values)} entries, not {length}")
        if least is not None and most is not None and len(values):
            is_within = least <= values.min().item() and values.max().item() <= most
            self.require(is_within, field, f"holds a number that is not from {least:.10g} to {most:.10g}")
        return values

    def _spread(self, kinds: str, least: float | None, most: float | None, length: int) -> NDArray[Any]:
        """Undo `condense`."""
        places = self.integers("places", 0, length - 1)
        self.get("values", np.ndarray)
        values = self._read_vector("values", kinds, least, most, len(places) + 1)
        spread = np.full(length, values[-1])
        spread[places] = values[:-1]
        return spread


def condense(by_column: NDArray[Any]) -> NDArray[Any] | dict[str, NDArray[Any]]:
    """Of a wide table whose columns mostly have one value, the others' places and values, and then that."""
    if not isinstance(by_column, np.ndarray) or by_column.ndim != 1 or len(by_column) <= MAX_LISTED_COLUMNS:
        return by_column
    usual = np.sort(by_column)[len(by_column) // 2]
    places = np.flatnonzero(by_column != usual)
    if 2 * len(places) >= len(by_column):
        return by_column
    return {"places": places.astype(np.int64), "values": np.append(by_column[places], usual)}


class Columns:
    """Vectors that hold one tree's entries after another's, from which each tree takes its own."""

    def __init__(self, record: Record, vectors: dict[str, NDArray[Any]]) -> None:
        self._record, self._left = record, vectors

    def expect(self, field: str, count: int | np.integer[Any]) -> NDArray[Any]:
        """All of a vector, which must be as long as the trees will take between them."""
        vector = self._left[field]
        excess = "short" if len(vector) < count else "long"
        self._record.require(len(vector) == count, field, f"is too {excess} for the trees' sizes")
        return vector

    def take(self, field: str, count: int | np.integer[Any]) -> NDArray[Any]:
        left = self._left[field]
        self._left[field] = left[count:]
        return left[:count]
