"""Arrays as bytes, in the shortest of three codings.

Nothing is compressed by a library, whose output would depend on its version. Every element takes at least one
bit, so a small file cannot ask for much memory.
"""

import math
import re
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._storage.records import Record, require

WIDTHS = (1, 2, 4, 8, 16, 24, 32, 40, 48, 56)  # In bits.
LARGEST_WHOLE = 2**53
STORED_DTYPES = re.compile(
    r"bool|u?int(8|16|32|64)|float(16|32|64)|(datetime|timedelta)64(\[([1-9]\d{0,5})?([YMWDhms]|[munpfa]s)])?"
)


def encode_array(array: NDArray[Any]) -> tuple[dict[str, Any], bytes]:
    """The fields that say how the elements are coded, and their bytes."""
    values = array.astype(array.dtype.newbyteorder("="), copy=False).ravel()
    if values.dtype.kind == "f" and (is_nan := np.isnan(values)).any():
        values = np.where(is_nan, values.dtype.type(np.nan), values)  # Processors differ on a NaN's sign.
    patterns = values.view(f"u{values.itemsize}")
    bits, plain_bits = _count_whole_bits(values), 8 * values.itemsize
    if values.itemsize > 1 and (bits is None or bits > 8) and len(values):
        ordered = np.sort(patterns)
        entries = ordered[np.append(True, ordered[1:] != ordered[:-1])]
        index_bits = _count_bits(len(entries) - 1)
        if len(entries) * plain_bits + len(values) * index_bits < len(values) * (bits or plain_bits):
            indices = np.empty(len(values), np.min_scalar_type(len(entries)))
            indices[patterns.argsort()] = entries.searchsorted(ordered)
            fields = {"coding": "table", "entries": len(entries), "bits": index_bits}
            return fields, _to_little_endian(entries) + _pack(indices, index_bits)
    if bits is None:
        return {"coding": "plain"}, _to_little_endian(patterns)
    return {"coding": "whole", "bits": bits}, _pack(values, bits)


def decode_array(
    record: Record, dtype: np.dtype[Any], count: int, data: memoryview
) -> tuple[NDArray[Any], int]:
    """The elements at the start of `data`, as a vector of their own, and how many bytes they took."""
    coding = record.choice("coding", ("whole",) if dtype.kind == "b" else ("plain", "whole", "table"))
    n_entries = record.integer("entries", 1, sys.maxsize) if coding == "table" else 0
    bits = (
        0 if coding == "plain" else record.integer("bits", 1, 1 if dtype.kind == "b" else 8 * dtype.itemsize)
    )
    record.require(coding == "plain" or bits in WIDTHS, "bits", f"is not one of {WIDTHS}")
    n_plain = count if coding == "plain" else n_entries
    start = n_plain * dtype.itemsize
    size = start + (count * bits + 7) // 8
    require(size <= len(data), f"{record.name} is larger than the file")

    plain = np.frombuffer(data[:start], f"<u{dtype.itemsize}").astype(f"=u{dtype.itemsize}").view(dtype)
    if coding == "plain":
        return plain, size
    numbers = _unpack(np.frombuffer(data[start:size], np.uint8), bits, count)
    largest = int(numbers.max(initial=0))
    if coding == "table":
        require(largest < n_entries, f"{record.name} names an entry that its table lacks")
        return plain[numbers], size
    require(largest <= _find_largest_whole(dtype), f"{record.name} holds a number too large for its type")
    return numbers.astype(dtype), size


def _find_largest_whole(dtype: np.dtype[Any]) -> int:
    """Up to here a type holds every whole number. Times have none."""
    if dtype.kind == "f":
        return int(2 ** (np.finfo(dtype).nmant + 1))
    return (
        min(int(np.iinfo(dtype).max), LARGEST_WHOLE) if dtype.kind in "iu" else 1 if dtype.kind == "b" else -1
    )


def _count_whole_bits(values: NDArray[Any]) -> int | None:
    """None unless all are whole numbers from 0 up."""
    if values.dtype.kind in "mM":
        return None
    largest = values.max(initial=0).item()
    if not (values.min(initial=0) >= 0 and largest <= _find_largest_whole(values.dtype)):
        return None
    if values.dtype.kind == "f" and (np.signbit(values).any() or (np.floor(values) != values).any()):
        return None
    return _count_bits(int(largest))


def _count_bits(largest: int) -> int:
    return next(bits for bits in WIDTHS if largest < 1 << bits)


def _to_little_endian(patterns: NDArray[Any]) -> bytes:
    return patterns.astype(patterns.dtype.newbyteorder("<"), copy=False).tobytes()


def _holder_bytes(bits: int) -> int:
    return 1 << math.ceil(math.log2(bits // 8))


def _pack(numbers: NDArray[Any], bits: int) -> bytes:
    """Lowest bits first."""
    if bits >= 8:
        holder = _holder_bytes(bits)
        return numbers.astype(f"<u{holder}").view(np.uint8).reshape(-1, holder)[:, : bits // 8].tobytes()
    packed, per_byte = np.zeros((len(numbers) * bits + 7) // 8, np.uint8), 8 // bits
    for place in range(per_byte):
        part = numbers[place::per_byte].astype(np.uint8)
        packed[: len(part)] |= part << (place * bits)
    return packed.tobytes()


def _unpack(packed: NDArray[np.uint8], bits: int, count: int) -> NDArray[Any]:
    if bits >= 8:
        spread = np.zeros((count, _holder_bytes(bits)), np.uint8)
        spread[:, : bits // 8] = packed.reshape(count, bits // 8)
        return spread.view(f"<u{spread.shape[1]}").ravel()
    spread = np.empty((len(packed), 8 // bits), np.uint8)
    for place in range(8 // bits):
        spread[:, place] = packed >> (place * bits) & ((1 << bits) - 1)
    return spread.ravel()[:count]
