"""A description as JSON, with the elements of its arrays set apart as bytes.

What JSON has no word for is an object whose "$" names a type. Only the types listed here are ever built.
"""

import datetime as dt
import json
import math
import sys
from collections.abc import Callable, Mapping, Set
from fractions import Fraction
from operator import index
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._storage.arrays import STORED_DTYPES, decode_array, encode_array
from fasttree._storage.records import Flaw, Record, require

TAG = "$"
MAX_NESTING = 32
MAX_DIMENSIONS = 8
MAX_ARRAY_SIDE = 2**40
_PLAIN_TYPES = (type(None), bool, int, str)
# Types that are built from a list of plain values.
_BUILDERS: dict[str, Callable[[list[Any]], Any]] = {
    "tuple": tuple,
    "set": set,
    "dict": lambda items: dict(zip(items[::2], items[1::2], strict=True)),
    "range": lambda items: range(*items),
    "fraction": lambda items: Fraction(*map(index, items)),  # From text, it would work out "1e999999999".
    "timedelta": lambda items: dt.timedelta(*items),
}
# Types that are read from text.
_PARSERS: dict[str, Callable[[str], Any]] = {
    "float": float,
    "date": dt.date.fromisoformat,
    "datetime": dt.datetime.fromisoformat,
    "time": dt.time.fromisoformat,
}
RANDOM_ALGORITHMS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
MT19937_WORDS = 624
PHILOX_WORDS = 4


class Unstorable(Exception):
    """The keys that lead to a value that a file cannot hold, and what it is, in words."""


class Encoder:
    def __init__(self) -> None:
        self.blocks: list[bytes] = []
        self._size = 0
        self._keys: list[str] = []

    def encode(self, value: Any, depth: int = 0) -> Any:
        if type(value) in _PLAIN_TYPES:
            return value
        if depth > MAX_NESTING:
            raise self._refuse(f"values nested more than {MAX_NESTING} deep")

        def listing(tag: str, items: Any) -> dict[str, Any]:
            return {TAG: tag, "items": [self.encode(item, depth + 1) for item in items]}

        match value:
            case str():
                return str.__str__(value)
            case np.generic():
                return self._encode_array(np.asarray(value), depth) | {TAG: "scalar"}
            case int():
                return int(value)
            case float():
                return float(value) if math.isfinite(value) else {TAG: "float", "text": repr(float(value))}
            case list():
                return listing("list", value)["items"]
            case tuple():
                return listing("tuple", value)
            case Mapping() if all(isinstance(key, str) and key != TAG for key in value):
                return {str.__str__(key): self._encode_field(key, item, depth) for key, item in value.items()}
            case Mapping():
                return listing("dict", [part for pair in value.items() for part in pair])
            case Set():
                return listing("set", sorted(value, key=repr))  # A set's own order changes from run to run.
            case range():
                return listing("range", (value.start, value.stop, value.step))
            case Fraction():
                return listing("fraction", (value.numerator, value.denominator))
            case dt.timedelta():
                return listing("timedelta", (value.days, value.seconds, value.microseconds))
            case dt.datetime():
                return {TAG: "datetime", "text": dt.datetime.isoformat(value)}
            case dt.date() | dt.time():
                return {TAG: "date" if isinstance(value, dt.date) else "time", "text": value.isoformat()}
            case np.random.RandomState() | np.random.Generator() if state := _describe_generator(value):
                tag = "generator" if isinstance(value, np.random.Generator) else "random_state"
                return {TAG: tag, "state": self.encode(state, depth + 1)}
            case _ if hasattr(type(value), "__array__"):  # Also a frame's index or column.
                return self._encode_array(np.asarray(value), depth)
        raise self._refuse(f"a {type(value).__name__}")

    def _refuse(self, what: str) -> Unstorable:
        return Unstorable(tuple(self._keys), what)

    def _encode_field(self, key: str, value: Any, depth: int) -> Any:
        self._keys.append(key)
        encoded = self.encode(value, depth + 1)
        self._keys.pop()
        return encoded

    def _encode_array(self, array: NDArray[Any], depth: int) -> dict[str, Any]:
        if array.ndim > MAX_DIMENSIONS:
            raise self._refuse(f"an array of {array.ndim} dimensions")
        fields: dict[str, Any] = {TAG: "array", "dtype": array.dtype.name, "shape": list(array.shape)}
        if array.dtype.kind in "OT":
            items = [self.encode(item, depth + 1) for item in array.flat]
            return fields | {"dtype": "object" if array.dtype.kind == "O" else "string", "items": items}
        if array.dtype.kind == "U":
            width = max(array.itemsize // 4, 1)
            fields.update(dtype="unicode", width=width)
            array = array.astype(f"=U{width}").ravel().view(np.uint32)
        elif not STORED_DTYPES.fullmatch(array.dtype.name):
            raise self._refuse(f"values of type {array.dtype}")
        coding, block = encode_array(array)
        fields.update(coding, offset=self._size)
        self.blocks.append(block)
        self._size += len(block)
        return fields


class Decoder:
    """Arrays must follow each other without overlap, so that no bytes are read twice."""

    def __init__(self, data: memoryview) -> None:
        self._data, self._position = data, 0

    def decode_all(self, header: bytes) -> Any:
        try:
            parsed = json.loads(header.decode())
        except (ValueError, RecursionError) as error:
            raise Flaw("its header is not JSON") from error
        description = self._decode(parsed, "model", 0)
        require(self._position == len(self._data), "it holds bytes that belong to no array")
        return description

    def _decode(self, value: Any, name: str, depth: int) -> Any:
        if type(value) not in (list, dict):
            return value
        require(depth <= MAX_NESTING, f"values are nested more than {MAX_NESTING} deep")
        if type(value) is list:
            return [self._decode(item, name, depth + 1) for item in value]
        if TAG not in value:
            return {key: self._decode(item, f"{name}.{key:.40}", depth + 1) for key, item in value.items()}
        record = Record(value, name)
        tag = record.choice(TAG, (*_BUILDERS, *_PARSERS, "array", "scalar", "random_state", "generator"))
        try:
            if tag in _BUILDERS:
                return _BUILDERS[tag](self._decode(record.get("items", list), name, depth))
            if tag in _PARSERS:
                return _PARSERS[tag](record.get("text", str))
            if tag in ("array", "scalar"):
                array = self._decode_array(record, depth)
                return array if tag == "array" else array.reshape(())[()]
        except (ArithmeticError, TypeError, ValueError) as error:
            raise Flaw(f"{name} is an impossible {tag}") from error
        state = self._decode(record.get("state", dict), name, depth + 1)
        return _restore_generator(Record(state, name), tag == "random_state")

    def _decode_array(self, record: Record, depth: int) -> NDArray[Any]:
        shape, dtype = record.get("shape", list), record.get("dtype", str)
        is_shape = all(type(side) is int and 0 <= side <= MAX_ARRAY_SIDE for side in shape)
        record.require(is_shape and len(shape) <= MAX_DIMENSIONS, "shape", "is impossible")
        if dtype in ("object", "string"):
            items = self._decode(record.get("items", list), record.name, depth)
            if dtype == "object":
                return np.fromiter(items, object, len(items)).reshape(shape)
            record.require(all(type(item) is str for item in items), "items", "is not all text")
            return np.array(items, np.dtypes.StringDType()).reshape(shape)
        if dtype == "unicode":
            width = record.integer("width", 1, MAX_ARRAY_SIDE)
            points = self._decode_elements(record, np.dtype(np.uint32), math.prod(shape) * width)
            require(points.max(initial=0) <= sys.maxunicode, f"{record.name} is not text")
            return points.view(f"U{width}").reshape(shape)
        record.require(STORED_DTYPES.fullmatch(dtype), "dtype", "is unknown")
        return self._decode_elements(record, np.dtype(dtype), math.prod(shape)).reshape(shape)

    def _decode_elements(self, record: Record, dtype: np.dtype[Any], count: int) -> NDArray[Any]:
        is_next = record.get("offset", int) == self._position
        record.require(is_next, "offset", "is not where the array before it ends")
        elements, size = decode_array(record, dtype, count, self._data[self._position :])
        self._position += size
        return elements


def _describe_generator(generator: np.random.RandomState | np.random.Generator) -> Any:
    """The state of a `random_state`. None if its algorithm is not one of NumPy's own."""
    if isinstance(generator, np.random.RandomState):
        state: Any = generator.get_state(legacy=False)
    else:
        state = generator.bit_generator.state
    return state if state.get("bit_generator") in RANDOM_ALGORITHMS else None


def _restore_generator(state: Record, is_legacy: bool) -> np.random.RandomState | np.random.Generator:
    algorithm = state.choice("bit_generator", RANDOM_ALGORITHMS)
    # NumPy indexes by these positions without a check.
    if algorithm == "MT19937":
        state.record("state").integer("pos", 0, MT19937_WORDS)
    elif algorithm == "Philox":
        state.integer("buffer_pos", 0, PHILOX_WORDS)
    source = getattr(np.random, algorithm)(0)
    try:
        if is_legacy:
            legacy = np.random.RandomState(source)
            legacy.set_state(state.fields)
            return legacy
        source.state = state.fields
    except (ArithmeticError, LookupError, TypeError, ValueError, Warning) as error:
        raise Flaw(f"{state.name} is not a generator's state") from error
    return np.random.Generator(source)
