"""Notices that memory is about to run out. The kernel then sends SIGKILL, and memray writes nothing until it stops."""

from __future__ import annotations

import os
import re
from _io import FileIO
from collections.abc import Iterator
from typing import NamedTuple

_LARGEST_RESERVE = 500_000_000
_LEAST_RISE = 1_000_000  # between two readings of the limits
# For cgroups 2 and 1: the start of the line in /proc/self/cgroup, their folder, and the files of the limit and the use.
_CGROUPS = (
    (r"0::", "/sys/fs/cgroup", "memory.max", "memory.current"),
    (r"\d+:[^:]*memory[^:]*:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes"),
)


class Limit(NamedTuple):
    size: int
    left: int


def _read(path: str) -> str:
    try:
        with FileIO(path) as file:
            return file.readall().decode("utf-8", "replace").strip()
    except OSError:
        return ""


def _figures(path: str) -> dict[str, int]:
    return {name: int(number) for name, number in re.findall(r"^(\w+):? +(\d+)", _read(path), re.MULTILINE)}


def _folders_upwards(top: str, below: str) -> Iterator[str]:
    while below.strip("/"):
        yield top + below
        below = os.path.dirname(below)
    yield top


def limits(root: str) -> Iterator[Limit]:
    """Those of the machine and of each cgroup that this process is in. Cached files count as free."""
    machine = _figures(f"{root}/proc/meminfo")
    swap = machine.get("SwapFree", 0) * 1024
    if "MemAvailable" in machine:
        yield Limit(machine["MemTotal"] * 1024, machine["MemAvailable"] * 1024 + swap)
    groups = _read(f"{root}/proc/self/cgroup")
    for start, top, limit_file, use_file in _CGROUPS:
        own = re.search(f"^{start}(/.*)", groups, re.MULTILINE)
        for folder in _folders_upwards(root + top, own[1]) if own else ():
            size, used = _read(f"{folder}/{limit_file}"), _read(f"{folder}/{use_file}")
            if size.isdecimal() and used.isdecimal():
                parts = _figures(f"{folder}/memory.stat")
                cached = sum(
                    parts.get(f"total_{name}", parts.get(name, 0)) for name in ("active_file", "inactive_file")
                )
                own_swap = _read(f"{folder}/memory.swap.max")
                may_swap = min(swap, int(own_swap)) if own_swap.isdecimal() else swap
                yield Limit(int(size), int(size) - int(used) + cached + may_swap)


class Shortage:
    def __init__(self, resident: int, root: str = "") -> None:
        self.root = root  # of the file system
        self._highest = resident

    def is_near(self, resident: int) -> bool:
        """Call a few times a second. A process that has stopped growing is in no danger from itself."""
        rise = resident - self._highest
        if rise < _LEAST_RISE:
            return False
        self._highest = resident
        # One large allocation, as when a model is loaded, is no sign that more will follow.
        return any(
            left < min(size // 20, _LARGEST_RESERVE) + min(2 * rise, size // 10) for size, left in limits(self.root)
        )
