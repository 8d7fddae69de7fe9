"""X, y and the weights as futures that hold the same rows."""

from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.base import is_dask_collection
from distributed import Future

from fasttree._data.batches import count_rows
from fasttree._data.columns import Vectors
from fasttree._data.limits import check_size
from fasttree._data.vectors import join_vectors, read_vectors
from fasttree.dask._cluster import Cluster


class Part(NamedTuple):
    """A partition of X that has rows."""

    first_row: int
    n_rows: int
    X: Future
    y: Future
    weights: Future | None


def check_table(X: Any) -> None:
    if getattr(X, "ndim", None) != 2:
        raise ValueError(f"X must be a Dask data frame or a 2-D Dask array, not {X!r:.100}.")


def open_parts(cluster: Cluster, X: Any, y: Any, sample_weight: Any) -> list[Part]:
    """Rows are matched by position, however each argument is partitioned."""
    check_table(X)
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    given = {"X": X, "y": y} | ({} if sample_weight is None else {"sample_weight": sample_weight})
    blocks = {name: _list_blocks(cluster, name, data) for name, data in given.items()}
    lengths = _list_lengths(cluster, given, blocks)
    bounds = {name: [0, *accumulate(own)] for name, own in lengths.items()}
    check_size(bounds["X"][-1], 1)
    for name, own in bounds.items():
        if own[-1] != bounds["X"][-1]:
            raise ValueError(f"{name} has {own[-1]} values, but X has {bounds['X'][-1]} rows.")

    def cut(name: str, start: int, stop: int) -> Future:
        ends = np.array(bounds[name])
        numbers = np.flatnonzero((ends[:-1] < stop) & (ends[1:] > np.maximum(ends[:-1], start))).tolist()
        rows = [slice(max(start - bounds[name][i], 0), stop - bounds[name][i]) for i in numbers]
        if len(numbers) == 1 and bounds[name][numbers[0] : numbers[0] + 2] == [start, stop]:
            return blocks[name][numbers[0]]
        return cluster.submit(_splice, name, [blocks[name][i] for i in numbers], rows)

    return [
        Part(
            start,
            stop - start,
            block,
            cut("y", start, stop),
            None if sample_weight is None else cut("sample_weight", start, stop),
        )
        for block, (start, stop) in zip(blocks["X"], pairwise(bounds["X"]), strict=True)
        if start < stop
    ]


def _list_blocks(cluster: Cluster, name: str, data: Any) -> list[Future]:
    if not is_dask_collection(data):
        if np.ndim(data) == 0:
            raise ValueError(f"With a Dask X, {name} must have a value for each row, not just {data!r}.")
        return [cluster.submit(read_vectors, name, data)]
    if isinstance(data, da.Array):
        if data.ndim > 1:
            data = data.rechunk(dict.fromkeys(range(1, data.ndim), -1))
        return list(cluster.client.compute(data.to_delayed().ravel().tolist()))
    return list(cluster.client.compute(data.to_delayed()))


def _list_lengths(
    cluster: Cluster, given: dict[str, Any], blocks: dict[str, list[Future]]
) -> dict[str, list[int]]:
    """Arrays that are chunked alike are taken at their word, which is checked as they are read."""
    chunks: set[Any] = {
        data.chunks[0] if isinstance(data, da.Array) else (np.nan,) for data in given.values()
    }
    if len(chunks) == 1 and not np.isnan(declared := list(chunks.pop())).any():
        return dict.fromkeys(given, declared)
    counting = [cluster.submit(count_rows, block) for own in blocks.values() for block in own]
    counts = iter(cluster.fetch(counting, "lengths"))
    return {name: [next(counts) for _ in own] for name, own in blocks.items()}


def _splice(name: str, blocks: list[Any], rows: list[slice]) -> Vectors:
    return join_vectors([read_vectors(name, block, own) for block, own in zip(blocks, rows, strict=True)])
