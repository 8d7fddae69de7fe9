"""A Dataset's file: a description, then its large arrays as they lie in memory, ready to be mapped.

docs/scaling-out.md gives the layout.
"""

import json
import math
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.batches import Digest
from fasttree._data.codes import CACHE_LINE
from fasttree._files import open_atomically
from fasttree._storage.dataset_contents import describe_dataset, restore_dataset
from fasttree._storage.errors import Flaw, require
from fasttree._storage.records import Record
from fasttree._storage.values import Decoder, Encoder

SIGNATURE = b"\x89FTBIN\r\n"
FORMAT_VERSION = 2  # Format 1 lacks the columns' traits, which are then all false.
# The signature, the version, the file's size, and the sizes of the JSON and of its small arrays.
OPENING = struct.Struct("<8sIQQQ")
CHECKSUM = struct.Struct("<I")


def save_dataset(digest: Digest, max_bins: int | None, path: Path) -> None:
    write_file(*describe_dataset(digest, max_bins), path)


def write_file(description: dict[str, Any], arrays: list[NDArray[Any]], path: Path) -> None:
    encoder = Encoder()
    header = json.dumps(encoder.encode(description), allow_nan=False).encode()
    small = b"".join(encoder.blocks)
    size = OPENING.size + len(header) + len(small)
    blocks: list[Any] = [header, small]
    for array in arrays:
        stored = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)
        blocks += [bytes(-size % CACHE_LINE), stored]
        size += -size % CACHE_LINE + len(stored)
    checksum = 0
    with open_atomically(path) as file:
        opening = OPENING.pack(SIGNATURE, FORMAT_VERSION, size + CHECKSUM.size, len(header), len(small))
        for block in (opening, *blocks):
            file.write(block)
            checksum = zlib.crc32(block, checksum)
        file.write(CHECKSUM.pack(checksum))


def load_dataset(path: Path) -> tuple[Digest, int | None]:
    subject = repr(str(path))
    with path.open("rb") as file:
        opening = file.read(OPENING.size)
        if len(opening) < OPENING.size or not opening.startswith(SIGNATURE):
            raise ValueError(f"{subject} is not a saved Dataset.")
        content = np.asarray(np.memmap(file, np.uint8, "r"))
    _, version, size, header_size, small_size = OPENING.unpack(opening)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{subject} is from a later release of fasttree. Upgrade it, or bin the table again."
        )
    try:
        require(size == len(content), f"it has {len(content):,} bytes, and should have {size:,}")
        body, checksum = content[: -CHECKSUM.size], CHECKSUM.unpack(content[-CHECKSUM.size :].tobytes())[0]
        require(zlib.crc32(body.data) == checksum, "its checksum does not match")
        start, stop = OPENING.size + header_size, OPENING.size + header_size + small_size
        description = Decoder(body[start:stop].data).decode_all(body[OPENING.size : start].tobytes())
        return restore_dataset(Record(description, "dataset"), _Arrays(body, stop).take)
    except Flaw as flaw:
        raise ValueError(f"{subject} is damaged: {flaw}.") from None


class _Arrays:
    def __init__(self, body: NDArray[np.uint8], position: int) -> None:
        self._body, self._position = body, position

    def take(self, dtype: np.dtype[Any], shape: tuple[int, ...]) -> NDArray[Any]:
        start = self._position + -self._position % CACHE_LINE
        self._position = start + math.prod(shape) * dtype.itemsize
        require(self._position <= len(self._body), "its arrays are larger than the file")
        stored = self._body[start : self._position].view(dtype.newbyteorder("<"))
        return stored.astype(dtype, copy=False).reshape(shape)
