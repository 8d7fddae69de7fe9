"""The matrices that hold a table's bin codes, and writing them."""

import os
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fasttree._data.layout import Group, Layout, Sightings
from fasttree._data.schema import Table
from fasttree._kernels.bins.encoder import ROWS_PER_TILE, Encoder, EncoderState
from fasttree._kernels.bins.matrix import GROUP_SIZE
from fasttree._threads import map_tasks

# About a millisecond of encoding: long enough to hide the hand-over, short enough to share out evenly.
CELLS_PER_TASK = 1 << 20
# A task of many columns takes this many tiles, to repay loading their tables, if Ctrl-C can wait.
MIN_TILES_PER_TASK = 8
MAX_CELLS_PER_TASK = 1 << 25
CACHE_LINE = 64

Allocator: TypeAlias = Callable[[int, int], NDArray[np.uint8]]  # From rows, and bytes in a row.


class Codes(NamedTuple):
    """A byte for each feature of up to 256 codes, and four for the others.

    A whole group can be loaded from any row: narrow groups are padded, and `wide` has spare rows.
    """

    narrow: NDArray[np.uint8]
    wide: NDArray[np.uint32]
    # The narrow codes again as [feature, row], which is faster to partition by. Large tables go without.
    columns: NDArray[np.uint8] | None

    def take_run(self, start: int, stop: int, n_features: int) -> "Codes":
        """A view of some rows to encode into, with columns of its own."""
        columns = np.empty((n_features, stop - start), np.uint8)
        return Codes(self.narrow[start:stop], self.wide[start:stop], columns)


def aligned_matrix(n_rows: int, row_bytes: int) -> NDArray[np.uint8]:
    """NumPy aligns to 16 bytes only, which would put half of all 32-byte rows across two cache lines."""
    block = np.empty(n_rows * row_bytes + CACHE_LINE, np.uint8)
    start = -block.ctypes.data % CACHE_LINE
    return block[start : start + n_rows * row_bytes].reshape(n_rows, row_bytes)


def mapped_matrix(folder: Path, n_rows: int, row_bytes: int) -> NDArray[np.uint8]:
    """In a nameless file, whose pages the system can write out when memory is short."""
    if not row_bytes:
        return aligned_matrix(n_rows, 0)
    with tempfile.TemporaryFile(dir=folder) as file:
        if hasattr(os, "posix_fallocate"):  # A full disk then raises here, where a later write would crash.
            os.posix_fallocate(file.fileno(), 0, n_rows * row_bytes)
        return np.asarray(np.memmap(file, np.uint8, "w+", shape=(n_rows, row_bytes)))


def count_row_bytes(groups: Sequence[Group]) -> tuple[int, int]:
    """In the narrow and the wide matrix."""
    wide = [len(group.features) for group in groups if group.is_wide]
    return GROUP_SIZE * (len(groups) - len(wide)), 4 * sum(wide)


def allocate_codes(
    groups: Sequence[Group], n_rows: int, n_columns: int = 0, allocate: Allocator = aligned_matrix
) -> Codes:
    narrow_bytes, wide_bytes = count_row_bytes(groups)
    wide = allocate(n_rows + GROUP_SIZE, wide_bytes).view(np.uint32)
    wide[n_rows:] = 0
    columns = np.empty((n_columns, n_rows), np.uint8) if n_columns else None
    return Codes(allocate(n_rows, narrow_bytes), wide, columns)


def join_codes(parts: Sequence[Codes], groups: Sequence[Group]) -> Codes:
    columns = [own.columns for own in parts if own.columns is not None]
    n_rows = sum(len(own.narrow) for own in parts)
    codes = allocate_codes(groups, n_rows)
    np.concatenate([own.narrow for own in parts], out=codes.narrow)
    np.concatenate([own.wide[: len(own.narrow)] for own in parts], out=codes.wide[:n_rows])
    return codes._replace(columns=np.concatenate(columns, axis=1)) if len(columns) == len(parts) else codes


def copy_codes(matrix: NDArray[np.integer[Any]], groups: Sequence[Group], codes: Codes) -> None:
    """Fill in codes that are already worked out, as matrix[row, feature]."""
    assert codes.columns is not None
    for feature, output in enumerate(_list_outputs(groups, codes)):
        output[: len(matrix)] = matrix[:, feature]
    codes.narrow[:] = codes.columns[_order_narrow(groups)].T


def encode(
    table: Table, layout: Layout, codes: Codes, columns: Sequence[int], n_threads: int
) -> list[Sightings]:
    """Write some columns' codes. Those of the other narrow ones must be in `codes.columns` already."""
    return encode_runs([(table, codes)], layout, columns, n_threads)


def encode_runs(
    runs: Iterable[tuple[Table, Codes]], layout: Layout, columns: Sequence[int], n_threads: int
) -> list[Sightings]:
    """As `encode`, for one run of rows after another. None is kept while the next is read."""
    offsets, lowest, highest = layout.flatten()
    watched = None
    if layout.is_sampled:
        watched = np.concatenate(
            [np.zeros(len(own.lowest), bool) if own.watched is None else own.watched for own in layout.bins]
        )
    order = _order_narrow(layout.groups)
    states = [EncoderState(lowest if layout.is_sampled else None, len(layout.bins)) for _ in range(n_threads)]

    def encode_run(table: Table, codes: Codes) -> None:
        outputs = _list_outputs(layout.groups, codes)
        encoder = Encoder(
            table.cells, columns, outputs, codes.narrow, order, offsets, lowest, highest, watched
        )
        tasks = _cut_into_tasks(table.n_rows, len(columns), n_threads)
        map_tasks(lambda thread, task: encoder.encode(*task, states[thread]), tasks, n_threads)

    for run in runs:
        encode_run(*run)
        del run
    return [
        Sightings(own.has_missing, own.maxima, own.lowest, own.unseen_values() if layout.is_sampled else None)
        for own in states
    ]


def _cut_into_tasks(n_rows: int, n_columns: int, n_threads: int) -> list[tuple[int, int]]:
    """Spans of whole tiles, as many for each thread."""
    wanted = max(CELLS_PER_TASK // n_columns, MIN_TILES_PER_TASK * ROWS_PER_TILE)
    n_turns = -(-n_rows // (min(wanted, MAX_CELLS_PER_TASK // n_columns + 1) * n_threads))
    step = -(-n_rows // (n_turns * n_threads * ROWS_PER_TILE)) * ROWS_PER_TILE
    return [(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def _order_narrow(groups: Sequence[Group]) -> list[int]:
    return [
        group.features[lane % len(group.features)]
        for group in groups
        if not group.is_wide
        for lane in range(GROUP_SIZE)
    ]


def _list_outputs(groups: Sequence[Group], codes: Codes) -> list[NDArray[Any]]:
    assert codes.columns is not None
    outputs: list[NDArray[Any]] = list(codes.columns)
    for group in groups:
        for position, feature in enumerate(group.features if group.is_wide else (), group.position):
            outputs[feature] = codes.wide[:, position]
    return outputs
