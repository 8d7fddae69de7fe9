"""Refuse a fit whose bin codes or class shares cannot fit in memory, before any time is spent on it."""

import os
from contextlib import suppress

import numpy as np

from fasttree._cgroups import read_memory_limit
from fasttree._data.limits import USE_A_REGRESSOR

CODE_BYTES_PER_CELL = 2  # One by rows and one by columns.
SHARE_BYTES = 8
ALWAYS_FITS = 1 << 26  # Bytes. Below this, asking the system would slow a small fit.


def check_room_for_codes(n_rows: int, n_columns: int) -> None:
    n_bytes = CODE_BYTES_PER_CELL * int(n_rows) * int(n_columns)
    if n_bytes > ALWAYS_FITS and not _fits(n_bytes):
        raise MemoryError(
            f"X has {n_rows:,} rows and {n_columns:,} columns. Training keeps {CODE_BYTES_PER_CELL} bytes "
            f"for every cell, zero or not, and {n_bytes / 1e9:,.1f} GB is more than this process can have. "
            "Use fewer columns or fewer rows."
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
