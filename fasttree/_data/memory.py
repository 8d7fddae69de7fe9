"""Refuse a table whose bin codes cannot fit in memory, before any time is spent on it."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np

CODE_BYTES_PER_CELL = 2  # One by rows and one by columns.
ALWAYS_FITS = 1 << 26  # Bytes. Below this, asking the system would slow a small fit.
# A container's limit, under cgroups 2 and 1.
LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def check_room_for_codes(n_rows: int, n_columns: int) -> None:
    n_bytes = CODE_BYTES_PER_CELL * int(n_rows) * int(n_columns)
    if n_bytes > ALWAYS_FITS and not _fits(n_bytes):
        raise MemoryError(
            f"X has {n_rows:,} rows and {n_columns:,} columns. Training keeps {CODE_BYTES_PER_CELL} bytes "
            f"for every cell, zero or not, and {n_bytes / 1e9:,.1f} GB is more than this process can have. "
            "Use fewer columns or fewer rows."
        )


def _fits(n_bytes: int) -> bool:
    """Linux and macOS grant more than they have and kill the process later, so a trial is not enough."""
    limits = []
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for name in LIMIT_FILES:
        with suppress(ValueError, OSError):
            limits.append(int(Path(name).read_text()))
    if any(0 < limit < n_bytes for limit in limits):
        return False
    try:
        np.empty(n_bytes, np.uint8)
    except (MemoryError, ValueError):
        return False
    return True
