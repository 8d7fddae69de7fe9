"""Batches from a caller's own source, or from a memory-mapped array."""

import mmap
from collections.abc import Iterable, Iterator
from numbers import Integral
from operator import itemgetter
from typing import Any

import numpy as np

from fasttree._data.batches import BATCH_CELLS, Batches, count_rows, cut_into_batches


def open_source(source: Any, n_rows: int | None) -> Batches:
    """Without `n_rows`, it is read once to count them."""
    if n_rows is not None and (isinstance(n_rows, bool) or not isinstance(n_rows, Integral) or n_rows < 0):
        raise ValueError(f"n_rows must be None or the number of rows in all batches, got {n_rows!r}.")
    if isinstance(source, Iterator):
        raise TypeError(
            "The batches are read several times, and an iterator gives them only once. "
            "Pass a function that makes a new one."
        )
    if (
        hasattr(source, "shape")
        or isinstance(source, str)
        or not (callable(source) or isinstance(source, Iterable))
    ):
        raise TypeError(f"source must be a list of batches or a function, not a {type(source).__name__}.")

    def read() -> Iterator[tuple[Any, Any]]:
        return map(_as_pair, source() if callable(source) else source)

    if n_rows is None:  # Unlike a loop, map lets go of each batch before it asks for the next.
        n_rows = sum(map(count_rows, map(itemgetter(0), read())))
    return Batches(read, int(n_rows))


def _as_pair(batch: Any) -> tuple[Any, Any]:
    if isinstance(batch, list) and len(batch) == 2 and len(getattr(batch[0], "shape", ())) == 2:
        return batch[0], batch[1]  # A row of X would have one axis.
    if not isinstance(batch, tuple):
        return batch, None
    if len(batch) != 2:
        raise ValueError(f"A batch must be X or a pair (X, y), not a tuple of {len(batch)}.")
    return batch


def open_mapped(X: Any) -> Batches | None:
    """None unless X is a large matrix whose pages can be given back to its file as they are read."""
    if not (isinstance(X, np.memmap) and X.ndim == 2 and X.size > BATCH_CELLS and X.mode != "c"):
        return None
    mapping: Any = X
    while isinstance(mapping, np.ndarray):
        mapping = mapping.base
    if mapping is None:
        return None

    def read() -> Iterator[tuple[Any, Any]]:
        for start, stop in cut_into_batches(*X.shape):
            yield np.asarray(X[start:stop]), None
            if hasattr(mmap, "MADV_DONTNEED"):
                mapping.madvise(mmap.MADV_DONTNEED)

    return Batches(read, len(X))
