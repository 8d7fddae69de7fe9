"""Tell whether a partition that Dask has computed again still has the same rows in the same order."""

import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from dask.base import tokenize

from fasttree._data.out_of_core.batches import count_rows
from fasttree._data.reading.columns import Vectors
from fasttree._data.reading.vectors import find_index

# Rows this far apart are added up before hashing, at the speed of memory. A prime is unlikely to divide the
# distance that rows move by. Of text, which is slow to hash, about this many rows are read.
N_SUMS = 4093

CHANGED = (
    "A partition was computed again, as after the loss of a worker, and came out differently. It must have "
    "the same rows in the same order each time: seed what is random, or write the table to Parquet first."
)


class Fingerprint(NamedTuple):
    n_rows: int
    checksum: Any


def take_fingerprint(block: Any) -> Fingerprint:
    if find_index(block) is not None:
        columns = [block] if block.ndim == 1 else [column for _, column in block.items()]
        return Fingerprint(len(block), tokenize([_sum_values(column.values) for column in columns]))
    if isinstance(block, Vectors):  # It was read from memory, and is the same each time.
        return Fingerprint(count_rows(block), None)
    is_array = isinstance(block, np.ndarray)
    return Fingerprint(count_rows(block), _sum_values(block) if is_array else tokenize(block))


def check_fingerprints(blocks: Sequence[Any], expected: Sequence[Fingerprint | None]) -> None:
    for block, own in zip(blocks, expected, strict=True):
        if own is not None and take_fingerprint(block) != own:
            raise ValueError(CHANGED)


def _sum_values(values: Any) -> int:
    """Of a NumPy or pandas array, whatever its layout in memory."""
    if not (isinstance(values, np.ndarray) and values.dtype.kind in "biufmM" and values.itemsize <= 8):
        return zlib.crc32(repr(values[:: len(values) // N_SUMS + 1].tolist()).encode())
    words = np.asarray(values).view(f"u{values.itemsize}")
    n_folds = len(words) // N_SUMS
    checksum = zlib.crc32(words[n_folds * N_SUMS :].tobytes())
    if not n_folds:
        return checksum
    folded = words[: n_folds * N_SUMS].reshape(n_folds, N_SUMS, *words.shape[1:])
    return zlib.crc32(folded.sum(axis=0, dtype=words.dtype).tobytes(), checksum)
