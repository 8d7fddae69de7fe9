"""Refuse a table or a target that is too large, to count or to fit in memory, before time is spent on it."""

import os
from contextlib import suppress

import numpy as np

from fasttree._cgroups import read_memory_limit

# Rows are counted in 32 bits, and prediction keeps a column's number in 28.
MAX_ROWS = 2**30 - 1
MAX_COLUMNS = 2**28 - 1
# Every node keeps a share for each class, so a leaf for each of this many takes 34 GB.
MAX_CLASSES = 2**16
# Up to here, numbers are taken as classes however few rows each has.
MAX_RARE_CLASSES = 1000
USE_A_REGRESSOR = "To predict a number, use a regressor such as DecisionTreeRegressor."

CODE_BYTES_PER_CELL = 2  # One by rows and one by columns.
SPARSE_LINE_BYTES = 64  # For each row and each column of a sparse table, even an empty one.
SHARE_BYTES = 8
ALWAYS_FITS = 1 << 26  # Bytes. Below this, asking the system would slow a small fit.


def check_size(n_rows: int, n_columns: int) -> None:
    if not n_rows:
        raise ValueError("X has no rows.")
    for count, limit, things in ((n_rows, MAX_ROWS, "rows"), (n_columns, MAX_COLUMNS, "columns")):
        if count > limit:
            raise ValueError(f"X has {count:,} {things}. The limit is {limit:,}.")


def check_length(n_targets: int, n_rows: int) -> None:
    if n_targets != n_rows:
        raise ValueError(f"y has {n_targets} values, but X has {n_rows} rows.")


def check_room_for_codes(n_rows: int, n_columns: int) -> None:
    n_bytes = CODE_BYTES_PER_CELL * int(n_rows) * int(n_columns)
    if n_bytes > ALWAYS_FITS and not _fits(n_bytes):
        raise MemoryError(
            f"X has {n_rows:,} rows and {n_columns:,} columns. This fit needs {CODE_BYTES_PER_CELL} bytes "
            f"for every cell, and {n_bytes / 1e9:,.1f} GB is more than this process can have. Use fewer "
            "columns or rows. Zeros cost nothing only in CART trees and forests that cut numbers at "
            "thresholds, without absolute error."
        )


def check_room_for_lines(n_rows: int, n_columns: int) -> None:
    n_bytes = SPARSE_LINE_BYTES * (int(n_rows) + int(n_columns))
    if n_bytes > ALWAYS_FITS and not _fits(n_bytes):
        raise MemoryError(
            f"X has {n_rows:,} rows and {n_columns:,} columns. Even if they were empty, training would "
            f"take {n_bytes / 1e9:,.1f} GB, which is more than this process can have."
        )


def check_room_for_shares(n_leaves: int, n_outputs: int, n_classes: int) -> None:
    n_bytes = SHARE_BYTES * n_leaves * n_outputs * n_classes
    if n_bytes > ALWAYS_FITS and not _fits(n_bytes):
        raise MemoryError(
            f"y has {n_classes:,} classes, and every node keeps a share for each. For {n_leaves:,} leaves "
            f"that is {n_bytes / 1e9:,.1f} GB, more than this process can have. Limit the tree's size, or "
            f"merge classes. {USE_A_REGRESSOR}"
        )


def _fits(n_bytes: int) -> bool:
    """Linux and macOS grant more than they have and kill the process later, so a trial is not enough."""
    limits = [read_memory_limit()]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    if any(0 < limit < n_bytes for limit in limits):
        return False
    try:
        np.empty(n_bytes, np.uint8)
    except (MemoryError, ValueError):
        return False
    return True
