"""X, y and the weights as futures that hold the same rows."""

from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.base import is_dask_collection
from distributed import Future
from numpy.typing import NDArray

from fasttree._data.batches import count_rows
from fasttree._data.columns import Vectors
from fasttree._data.indexes import find_index, warn_of_order
from fasttree._data.limits import check_size
from fasttree._data.vectors import join_vectors, read_vectors
from fasttree.dask._cluster import Cluster


class Part(NamedTuple):
    """A partition of X that has rows."""

    span: range  # Its rows' numbers in the whole table.
    X: Future
    y: Future
    weights: Future | None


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
    blocks = _list_blocks(cluster, given)
    lengths = _list_lengths(cluster, given, blocks)
    bounds = {name: [0, *accumulate(own)] for name, own in lengths.items()}
    check_size(bounds["X"][-1], 1)
    for name, own in bounds.items():
        if own[-1] != bounds["X"][-1]:
            raise ValueError(f"{name} has {own[-1]} values, but X has {bounds['X'][-1]} rows.")

    _compare_indexes(cluster, given, blocks, bounds)

    def cut(name: str, start: int, stop: int) -> Future:
        ends = np.array(bounds[name])
        numbers = np.flatnonzero((ends[:-1] < stop) & (ends[1:] > np.maximum(ends[:-1], start))).tolist()
        rows = [slice(max(start - bounds[name][i], 0), stop - bounds[name][i]) for i in numbers]
        if len(numbers) == 1 and bounds[name][numbers[0] : numbers[0] + 2] == [start, stop]:
            return blocks[name][numbers[0]]
        return cluster.submit(_splice, name, [blocks[name][i] for i in numbers], rows)

    return [
        Part(
            range(start, stop),
            block,
            cut("y", start, stop),
            None if sample_weight is None else cut("sample_weight", start, stop),
        )
        for block, (start, stop) in zip(blocks["X"], pairwise(bounds["X"]), strict=True)
        if start < stop
    ]


def _list_blocks(cluster: Cluster, given: dict[str, Any]) -> dict[str, list[Future]]:
    """What is computed apart need not have its rows in the same order, so like is computed with like."""
    blocks, arrays, frames = {}, {}, {}
    for name, data in given.items():
        if is_dask_collection(data) and not _count_axes(data):
            raise ValueError(f"{name} must be an array, series or frame, not {_describe(data)}.")
        if isinstance(data, da.Array):
            arrays[name] = data.rechunk(dict.fromkeys(range(1, data.ndim), -1)) if data.ndim > 1 else data
        elif is_dask_collection(data):
            frames[name] = data
        elif np.ndim(data) == 0:
            raise ValueError(f"With a Dask X, {name} must have a value for each row, not just {data!r}.")
        else:
            blocks[name] = [cluster.submit(read_vectors, name, data)]
    # The optimiser may give each frame a shuffle of its own, for just its columns and in another order.
    shares_shuffles = len(frames) > 1 and any(map(_may_shuffle, frames.values()))
    for group, compute in (
        (arrays, cluster.compute),
        (frames, cluster.compute_as_written if shares_shuffles else cluster.compute),
    ):
        if group:
            blocks.update(zip(group, compute(list(group.values())), strict=True))
    return blocks


def _may_shuffle(frame: Any) -> bool:
    """Whether any step does more than read, or work on each partition. Dask keeps these classes private."""
    lineages = ({kind.__name__ for kind in type(step).__mro__} for step in frame.expr.walk())
    return any(lineage.isdisjoint(("IO", "Blockwise")) for lineage in lineages)


def _list_lengths(
    cluster: Cluster, given: dict[str, Any], blocks: dict[str, list[Future]]
) -> dict[str, list[int]]:
    """Arrays that are chunked alike are taken at their word, which is checked as they are read.

    An empty chunk is never read, so its word is not enough.
    """
    chunks: set[Any] = {
        data.chunks[0] if isinstance(data, da.Array) else (np.nan,) for data in given.values()
    }
    declared = list(chunks.pop())
    if not chunks and all(n_rows > 0 for n_rows in declared):
        return dict.fromkeys(given, declared)
    counting = [cluster.submit(count_rows, block) for own in blocks.values() for block in own]
    counts = iter(cluster.fetch(counting, "lengths"))
    return {name: [next(counts) for _ in own] for name, own in blocks.items()}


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


def _splice(name: str, blocks: list[Any], rows: list[slice]) -> Vectors:
    return join_vectors([read_vectors(name, block, own) for block, own in zip(blocks, rows, strict=True)])
