"""The limits that Linux's control groups, and so containers, put on this process."""

import math
import re
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

PROCESS = Path("/proc/self")


def read_memory_limit() -> float:
    """In bytes. Infinite if there is none."""
    limits = [
        limit
        for folder in _list_groups("memory")
        for limit in _read_numbers(folder, "memory.max") or _read_numbers(folder, "memory.limit_in_bytes")
    ]
    return min(limits, default=math.inf)


@cache  # Every large enough prediction asks.
def read_cpu_quota() -> float:
    """In cores, perhaps a fraction. Infinite if there is none."""
    pairs = [
        _read_numbers(folder, "cpu.max") or _read_numbers(folder, "cpu.cfs_quota_us", "cpu.cfs_period_us")
        for folder in _list_groups("cpu")
    ]
    return min((quota / period for quota, period in filter(None, pairs)), default=math.inf)


def _read_numbers(folder: Path, *names: str) -> list[int]:
    """Empty for no limit, which version 2 writes as "max" and version 1 as -1."""
    with suppress(OSError, ValueError):
        numbers = [int(word) for name in names for word in (folder / name).read_bytes().split()]
        if min(numbers) > 0:
            return numbers
    return []


def _list_groups(controller: str) -> list[Path]:
    """The folders of the process's own group and of those above it, all of whose limits apply."""
    folders = []
    with suppress(OSError, ValueError):
        # By controller. Version 2 has one group for all, and names none.
        groups = {
            name: PurePosixPath(group)
            for _, names, group in (line.split(":", 2) for line in _read_lines("cgroup"))
            for name in names.split(",")
        }
        for line in _read_lines("mountinfo"):
            _, _, _, root, point, *_, kind, _, options = line.split(" ")
            is_first_version = kind == "cgroup" and controller in options.split(",")
            if (is_first_version or kind == "cgroup2") and (
                group := groups.get(controller * is_first_version)
            ):
                root, point = _unescape(root), _unescape(point)
                # A container sees only its own part of the tree, which may be named as the host names it.
                within = group.relative_to(root) if group.is_relative_to(root) else PurePosixPath()
                folders += [Path(point, own) for own in (within, *within.parents) if ".." not in own.parts]
    return folders


def _read_lines(name: str) -> list[str]:
    return (PROCESS / name).read_text("utf-8", "surrogateescape").splitlines()


def _unescape(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), field)
