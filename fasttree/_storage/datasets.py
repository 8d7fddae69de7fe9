"""A Dataset's file: a description, then its large arrays as they lie in memory, ready to be mapped.

docs/scaling-out.md gives the layout.
"""

import json
import math
import mmap
import os
import struct
import weakref
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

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


def load_dataset(path: Path) -> tuple[Digest, int | None, Callable[[], None]]:
    """Last comes a check to make before each use of the codes, which stay in the file."""
    subject = repr(str(path))
    with path.open("rb") as file:
        opening = file.read(OPENING.size)
        if len(opening) < OPENING.size or not opening.startswith(SIGNATURE):
            raise ValueError(f"{subject} is not a saved Dataset.")
        mapping = _Mapping(file, subject)
    content = mapping.content
    _, version, size, header_size, small_size = OPENING.unpack(opening)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{subject} is from a later release of fasttree. Upgrade it, or bin the table again."
        )
    try:
        require(size == len(content), f"it has {len(content):,} bytes, and should have {size:,}")
        require(mapping.is_whole(), "its checksum does not match")
        body = content[: -CHECKSUM.size]
        start, stop = OPENING.size + header_size, OPENING.size + header_size + small_size
        description = Decoder(body[start:stop].data).decode_all(body[OPENING.size : start].tobytes())
        digest, max_bins = restore_dataset(Record(description, "dataset"), _Arrays(body, stop).take)
    except Flaw as flaw:
        raise ValueError(f"{subject} is damaged: {flaw}.") from None
    if (y := digest.y) is not None:  # Copied, since a fitted forest may keep it.
        columns = [column._replace(values=column.values.copy()) for column in y.columns]
        digest = digest._replace(y=replace(y, columns=columns))
    return digest, max_bins, mapping.check


class _Mapping:
    """A file in memory. It outlasts being deleted or replaced, but not being written over, as `cp` does."""

    def __init__(self, file: BinaryIO, subject: str) -> None:
        self._subject, self._descriptor = subject, os.dup(file.fileno())
        weakref.finalize(self, os.close, self._descriptor)
        self._stamp = self._read_stamp()
        self.content = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
        self._checksum = self._read_checksum()

    def is_whole(self) -> bool:
        return zlib.crc32(self.content[: -CHECKSUM.size].data) == self._checksum

    def check(self) -> None:
        """The size comes first, since reading past the end would crash. Times alone are too coarse."""
        stamp = self._read_stamp()
        is_alike = stamp[0] == len(self.content) and self._read_checksum() == self._checksum
        if not (is_alike and (stamp == self._stamp or self.is_whole())):
            raise ValueError(f"{self._subject} was overwritten after this Dataset was loaded. Load it again.")
        self._stamp = stamp

    def _read_stamp(self) -> tuple[int, int, int]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _read_checksum(self) -> int:
        return int(CHECKSUM.unpack(self.content[-CHECKSUM.size :].tobytes())[0])


class _Arrays:
    def __init__(self, body: NDArray[np.uint8], position: int) -> None:
        self._body, self._position = body, position

    def take(self, dtype: np.dtype[Any], shape: tuple[int, ...]) -> NDArray[Any]:
        start = self._position + -self._position % CACHE_LINE
        self._position = start + math.prod(shape) * dtype.itemsize
        require(self._position <= len(self._body), "its arrays are larger than the file")
        stored = self._body[start : self._position].view(dtype.newbyteorder("<"))
        return stored.astype(dtype, copy=False).reshape(shape)
