"""X, y and the weights as futures that hold the same rows, and still do if Dask computes them again."""

import zlib
from collections.abc import Sequence
from itertools import accumulate, islice, pairwise
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.base import is_dask_collection, tokenize
from distributed import Future
from numpy.typing import NDArray

from fasttree._data.limits import check_size
from fasttree._data.out_of_core.batches import count_rows
from fasttree._data.reading.columns import Vectors
from fasttree._data.reading.vectors import find_index, join_vectors, read_vectors, warn_of_order
from fasttree.dask._cluster import Cluster
from fasttree.dask._graphs import Computation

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


class Part(NamedTuple):
    """A partition of X that has rows."""

    span: range  # Its rows' numbers in the whole table.
    X: Future
    y: Future
    weights: Future | None
    # Of those three, for whatever reads them to check. None where there is nothing to check.
    fingerprints: tuple[Fingerprint | None, ...]


def check_table(X: Any) -> None:
    if _count_axes(X) != 2:
        raise ValueError(f"X must be a Dask data frame or a 2-D Dask array, not {_describe(X)}.")


def _count_axes(collection: Any) -> int:
    n_axes = getattr(collection, "ndim", 0)
    return n_axes if isinstance(n_axes, int) else 0  # A Delayed has every attribute.


def _describe(collection: Any) -> str:
    kind = f"{collection.ndim}-D array" if isinstance(collection, da.Array) else type(collection).__name__
    return f"a Dask {kind}"


def open_parts(cluster: Cluster, X: Any, y: Any, sample_weight: Any) -> list[Part]:
    """Rows are matched by position, however each argument is partitioned."""
    check_table(X)
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    given = {"X": X, "y": y} | ({} if sample_weight is None else {"sample_weight": sample_weight})
    blocks, prints = _compute_blocks(cluster, given)
    bounds = {name: [0, *accumulate(block.n_rows for block in own)] for name, own in prints.items()}
    check_size(bounds["X"][-1], 1)
    for name, own in bounds.items():
        if own[-1] != bounds["X"][-1]:
            raise ValueError(f"{name} has {own[-1]} values, but X has {bounds['X'][-1]} rows.")

    _compare_indexes(cluster, given, blocks, bounds)

    def cut(name: str, start: int, stop: int) -> tuple[Any, Fingerprint | None]:
        if name not in given:
            return None, None
        ends = np.array(bounds[name])
        numbers = np.flatnonzero((ends[:-1] < stop) & (ends[1:] > np.maximum(ends[:-1], start))).tolist()
        rows = [slice(max(start - bounds[name][i], 0), stop - bounds[name][i]) for i in numbers]
        own = [blocks[name][i] for i in numbers]
        expected = [prints[name][i] for i in numbers]
        if len(numbers) == 1 and bounds[name][numbers[0] : numbers[0] + 2] == [start, stop]:
            return own[0], expected[0]
        return cluster.submit(_splice, name, own, expected, rows), None

    parts = []
    for start, stop in pairwise(dict.fromkeys(bounds["X"])):
        futures, expected = zip(
            *(cut(name, start, stop) for name in ("X", "y", "sample_weight")), strict=True
        )
        parts.append(Part(range(start, stop), futures[0], futures[1], futures[2], expected))
    return parts


def _compute_blocks(
    cluster: Cluster, given: dict[str, Any]
) -> tuple[dict[str, list[Future]], dict[str, list[Fingerprint]]]:
    """Each argument's partitions, and their fingerprints as they were in one computation."""
    in_memory, collections = {}, {}
    for name, data in given.items():
        if is_dask_collection(data) and not _count_axes(data):
            raise ValueError(f"{name} must be an array, series or frame, not {_describe(data)}.")
        if isinstance(data, da.Array) and data.ndim > 1:
            collections[name] = data.rechunk(dict.fromkeys(range(1, data.ndim), -1))
        elif is_dask_collection(data):
            collections[name] = data
        elif not isinstance(data, list | tuple) and np.ndim(data) == 0:
            raise ValueError(f"With a Dask X, {name} must have a value for each row, not just {data!r}.")
        else:
            in_memory[name] = [cluster.submit(read_vectors, name, data)]
    computation, earlier = Computation(collections), None
    while True:
        last_loss = cluster.find_last_loss()
        computed = computation.start(cluster)
        blocks = computed | in_memory
        taking = [cluster.submit(take_fingerprint, block) for name in given for block in blocks[name]]
        found = cluster.fetch(taking, "lengths")
        # After a loss, X may come from a later run than y. That is harmless only if all runs are alike.
        if found == earlier or cluster.find_last_loss() == last_loss:
            remaining = iter(found)
            return blocks, {name: list(islice(remaining, len(blocks[name]))) for name in given}
        cluster.forget([*taking, *(block for own in computed.values() for block in own)])
        earlier = found


def _compare_indexes(
    cluster: Cluster, given: dict[str, Any], blocks: dict[str, list[Future]], bounds: dict[str, list[int]]
) -> None:
    """Warn of the same labels in another order. Checksums travel in place of the labels."""
    names = [name for name, data in given.items() if find_index(getattr(data, "_meta", data)) is not None]
    if len(names) < 2:
        return
    futures = [
        cluster.submit(_sum_labels, block if is_dask_collection(given[name]) else given[name], start)
        for name in names
        for block, start in zip(blocks[name], bounds[name], strict=False)
    ]
    parts = iter(cluster.fetch(futures, "indexes"))
    first, *others = (np.sum([next(parts) for _ in blocks[name]], axis=0) for name in names)
    for name, sums in zip(names[1:], others, strict=True):
        if sums[0] == first[0] and sums[1] != first[1]:
            warn_of_order(names[0], name)


def _sum_labels(block: Any, first_row: int) -> NDArray[np.uint64]:
    """Two sums of the labels' hashes, of which only the second depends on their order."""
    from pandas.util import hash_pandas_object

    hashes = hash_pandas_object(block.index).to_numpy()
    rows = np.arange(first_row, first_row + len(hashes), dtype=np.uint64)
    return np.array([hashes.sum(), (hashes * rows).sum()])


def _splice(name: str, blocks: list[Any], expected: list[Fingerprint | None], rows: list[slice]) -> Vectors:
    check_fingerprints(blocks, expected)
    return join_vectors([read_vectors(name, block, own) for block, own in zip(blocks, rows, strict=True)])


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
