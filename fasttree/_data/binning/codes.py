"""The matrices that hold a table's bin codes, and writing them."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning.layout import Group, Layout, ObservedValues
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
# NumPy is slow to find the maxima of a few long columns, so it is given this many rows as one.
ROWS_ABREAST = 256

Allocator: TypeAlias = Callable[[int, int], NDArray[np.uint8]]  # From rows, and bytes in a row.


class Codes(NamedTuple):
    """A byte for each feature of up to 256 codes, and four for the others.

    A whole group can be loaded from any row: narrow groups are padded, and `wide` has spare rows.
    """

    narrow: NDArray[np.uint8]
    wide: NDArray[np.uint32]
    # The narrow codes again as [feature, row], where a few features are read sooner. It may be left out.
    columns: NDArray[np.uint8] | None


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


def copy_codes(matrix: NDArray[np.integer[Any]], groups: Sequence[Group]) -> Codes:
    """From codes that are already worked out, as matrix[row, feature]."""
    codes = allocate_codes(groups, *matrix.shape)
    assert codes.columns is not None
    for feature, output in enumerate(_list_outputs(groups, codes.columns, codes.wide)):
        output[: len(matrix)] = matrix[:, feature]
    codes.narrow[:] = codes.columns[_order_narrow(groups)].T
    return codes


def encode(
    tables: Iterable[Table], layout: Layout, codes: Codes, columns: Sequence[int], n_threads: int
) -> list[ObservedValues]:
    """Write some columns' codes, and leave the others' as they are.

    The tables hold one run of rows after another. None is kept while the next is read.
    """
    offsets, lowest, highest = layout.flatten()
    single_valued = None
    if layout.is_sampled:
        single_valued = np.concatenate([np.full(len(own.lowest), own.single_valued) for own in layout.bins])
    order, n_features = _order_narrow(layout.groups), len(layout.bins)
    states = [EncoderState(lowest if layout.is_sampled else None, n_features) for _ in range(n_threads)]

    def encode_run(table: Table, rows: slice) -> None:
        by_column = [None] * n_features if codes.columns is None else codes.columns[:, rows]
        outputs = _list_outputs(layout.groups, by_column, codes.wide[rows])
        encoder = Encoder(
            table.cells, columns, outputs, codes.narrow[rows], order, offsets, lowest, highest, single_valued
        )
        tasks = _cut_into_tasks(table.n_rows, len(columns), n_threads)
        map_tasks(lambda thread, task: encoder.encode(*task, states[thread]), tasks, n_threads)

    start = 0
    for table in tables:
        encode_run(table, slice(start, start + table.n_rows))
        start += table.n_rows
        del table
    return [ObservedValues(own.has_missing, own.maxima, own.lowest, own.unseen_values()) for own in states]


def find_highest_codes(codes: Codes, groups: Sequence[Group]) -> Iterator[tuple[int, int]]:
    """For each column of the two matrices, padding included: its feature, and its highest code."""
    narrow, wide = codes.narrow, codes.wide[: len(codes.narrow)]
    wide_order = [feature for group in groups if group.is_wide for feature in group.features]
    for matrix, features in (narrow, _order_narrow(groups)), (wide, wide_order):
        n_even, width = len(matrix) // ROWS_ABREAST * ROWS_ABREAST, matrix.shape[1]
        folded = matrix[:n_even].reshape(n_even // ROWS_ABREAST, ROWS_ABREAST * width).max(axis=0, initial=0)
        highest = np.concatenate([folded.reshape(ROWS_ABREAST, width), matrix[n_even:]]).max(axis=0)
        yield from zip(features, highest.tolist(), strict=True)


def _cut_into_tasks(n_rows: int, n_columns: int, n_threads: int) -> list[tuple[int, int]]:
    """Spans of whole tiles, as many for each thread. Those that run together lie on different pages."""
    wanted = max(CELLS_PER_TASK // n_columns, MIN_TILES_PER_TASK * ROWS_PER_TILE)
    n_turns = -(-n_rows // (min(wanted, MAX_CELLS_PER_TASK // n_columns + 1) * n_threads))
    step = -(-n_rows // (n_turns * n_threads * ROWS_PER_TILE)) * ROWS_PER_TILE
    spans = [(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]
    return [span for turn in range(n_turns) for span in spans[turn::n_turns]]


def _order_narrow(groups: Sequence[Group]) -> list[int]:
    return [
        group.features[lane % len(group.features)]
        for group in groups
        if not group.is_wide
        for lane in range(GROUP_SIZE)
    ]


def _list_outputs(groups: Sequence[Group], columns: Iterable[Any], wide: NDArray[Any]) -> list[Any]:
    outputs = list(columns)
    for group in groups:
        for position, feature in enumerate(group.features if group.is_wide else (), group.position):
            outputs[feature] = wide[:, position]
    return outputs
